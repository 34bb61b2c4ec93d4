//! How components and resources join the saved state, entity references included.
//!
//! An `Entity` in a field marked `#[entities]` is written as its target's stable id.

use std::any::type_name;
use std::marker::PhantomData;

use bevy_app::App;
use bevy_ecs::component::RequiredComponentsError;
use bevy_ecs::entity::EntityMapper;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use super::id::{SimId, SimIds, sorted};
use super::parts::{Parts, Retired, SavedPart, reader};

/// A component or resource that can be saved: one that is `Clone` and works with serde.
pub trait Savable: Component + Clone + Serialize + DeserializeOwned {}
impl<T: Component + Clone + Serialize + DeserializeOwned> Savable for T {}

/// Says what is part of the state. Whatever is saved is hashed too.
///
/// A key names its part in saves for good, so choose one that survives renaming the type, such as
/// `"farm.crop"`. To add a field, give it `#[serde(default)]`. For any other change, take a new
/// key and migrate the old one. All of these panic if the key is taken.
pub trait SaveAppExt {
    /// Saves `C`, and makes it require a [`SimId`]. Mark `Entity` fields with `#[entities]`.
    ///
    /// # Panics
    /// If an entity already has a `C`.
    fn save_component<C: Savable>(&mut self, key: &'static str) -> &mut Self;

    /// Saves `R`, and adds its default value if the world has none. A save without the key, and a
    /// reset, bring the default back.
    fn save_resource<R: Savable + Resource + FromWorld>(&mut self, key: &'static str) -> &mut Self;

    /// Saves state of any other shape.
    fn save_part<P: SavedPart>(&mut self, key: &'static str) -> &mut Self;

    /// Declares that `C` is a cache or a view, which a load may drop.
    fn transient<C: Component>(&mut self) -> &mut Self;

    /// Reads components that were saved under `old_key`, and converts them to those of `key`.
    fn migrate_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        key: &'static str,
        convert: fn(Old) -> C,
    ) -> &mut Self;

    /// Reads a resource that was saved under `old_key`, and converts it to that of `key`.
    fn migrate_resource<Old: DeserializeOwned + 'static, R: Savable + Resource + FromWorld>(
        &mut self,
        old_key: &'static str,
        key: &'static str,
        convert: fn(Old) -> R,
    ) -> &mut Self {
        self.migrate_part::<Old, Single<R>>(old_key, key, convert)
    }

    /// Reads a part that was saved under `old_key`, and converts it to that of `key`.
    fn migrate_part<Old: DeserializeOwned, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        key: &'static str,
        convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self;

    /// Lets a load skip `old_key`. Otherwise a save with a part that the app doesn't know is
    /// refused, so that nothing is lost unnoticed.
    fn drop_saved(&mut self, old_key: &'static str) -> &mut Self;
}

fn parts(app: &mut App) -> Mut<'_, Parts> {
    app.world_mut().get_resource_or_init::<Parts>()
}

pub(super) fn save_column<C: Savable>(app: &mut App, key: &'static str) {
    parts(app.transient::<C>()).add::<Column<C>>(key, true);
}

impl SaveAppExt for App {
    fn save_component<C: Savable>(&mut self, key: &'static str) -> &mut Self {
        match self.try_register_required_components::<C, SimId>() {
            Ok(()) | Err(RequiredComponentsError::DuplicateRegistration(..)) => {}
            Err(error) => panic!("register {} before spawning one: {error}", type_name::<C>()),
        }
        save_column::<C>(self, key);
        self
    }

    fn save_resource<R: Savable + Resource + FromWorld>(&mut self, key: &'static str) -> &mut Self {
        self.init_resource::<R>().save_part::<Single<R>>(key)
    }

    fn save_part<P: SavedPart>(&mut self, key: &'static str) -> &mut Self {
        parts(self).add::<P>(key, false);
        self
    }

    fn transient<C: Component>(&mut self) -> &mut Self {
        let component = self.world_mut().register_component::<C>();
        parts(self).accounted.insert(component);
        self
    }

    fn migrate_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        key: &'static str,
        convert: fn(Old) -> C,
    ) -> &mut Self {
        self.migrate_part::<Vec<(SimId, Old)>, Column<C>>(old_key, key, move |rows| {
            rows.into_iter().map(|(id, old)| (id, convert(old))).collect()
        })
    }

    fn migrate_part<Old: DeserializeOwned, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        key: &'static str,
        convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self {
        let read = reader::<P, Old>(convert);
        parts(self).retire(old_key, Retired::Migrated { into: key, read });
        self
    }

    fn drop_saved(&mut self, old_key: &'static str) -> &mut Self {
        parts(self).retire(old_key, Retired::Dropped);
        self
    }
}

/// Maps entities with a function.
struct Mapper<F>(F);

impl<F: Fn(Entity) -> Option<Entity>> EntityMapper for Mapper<F> {
    fn get_mapped(&mut self, source: Entity) -> Entity {
        (self.0)(source).unwrap_or(Entity::PLACEHOLDER)
    }

    fn set_mapped(&mut self, _: Entity, _: Entity) {}
}

/// A copy of `value` whose entities hold the bits of their targets' ids. A target that is gone, or
/// outside the simulation, becomes `Entity::PLACEHOLDER`.
fn with_ids<C: Savable>(value: &C, world: &World) -> C {
    let mut copy = value.clone();
    let to_id = |entity| Entity::try_from_bits(id_to_bits(*world.get::<SimId>(entity)?)?);
    C::map_entities(&mut copy, &mut Mapper(to_id));
    copy
}

fn with_entities<C: Savable>(mut value: C, ids: &SimIds) -> C {
    C::map_entities(&mut value, &mut Mapper(|entity: Entity| ids.entity(bits_to_id(entity))));
    value
}

/// The low half of an entity's bits is never 0, and is 1 in the placeholder. So it takes the id's
/// low 31 bits under a set top bit, and the high half takes the rest.
fn id_to_bits(id: SimId) -> Option<u64> {
    (id.get() != 0).then(|| (id.get() >> 31) << 32 | 1 << 31 | id.get() & 0x7fff_ffff)
}

fn bits_to_id(entity: Entity) -> SimId {
    let bits = entity.to_bits();
    SimId::from_raw(if bits & 1 << 31 == 0 { 0 } else { (bits >> 32) << 31 | bits & 0x7fff_ffff })
}

/// All components of one type, as `[id, value]` pairs by rising id.
struct Column<C>(PhantomData<C>);

struct Rows<'a, C>(Vec<(SimId, &'a C)>, &'a World);

impl<C: Savable> Serialize for Rows<'_, C> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|&(id, value)| (id, with_ids(value, self.1))))
    }
}

impl<C: Savable> SavedPart for Column<C> {
    type Saved = Vec<(SimId, C)>;

    fn save(world: &World) -> Option<impl Serialize> {
        let mut query = world.try_query_filtered::<(&SimId, &C), Allow<Disabled>>()?;
        let rows = query.iter(world).filter(|(id, _)| id.get() != 0);
        let rows: Vec<_> = sorted(rows).collect();
        (!rows.is_empty()).then_some(Rows(rows, world))
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        let ids = world.resource::<SimIds>();
        let rows: Vec<(Entity, C)> = (saved.into_iter().flatten())
            .filter_map(|(id, value)| Some((ids.entity(id)?, with_entities(value, ids))))
            .collect();
        if let Err(error) = world.try_insert_batch(rows) {
            tracing::warn!("a hook despawned an entity that was being restored: {error}");
        }
    }
}

/// One resource.
struct Single<R>(PhantomData<R>);

impl<R: Savable + Resource + FromWorld> SavedPart for Single<R> {
    type Saved = R;

    fn save(world: &World) -> Option<impl Serialize> {
        Some(with_ids(world.get_resource::<R>()?, world))
    }

    fn restore(world: &mut World, saved: Option<R>) {
        let value = match saved {
            Some(value) => with_entities(value, world.resource::<SimIds>()),
            None => R::from_world(world),
        };
        world.insert_resource(value);
    }
}

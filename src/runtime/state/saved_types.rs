//! How components, relationships and resources join the saved state.

pub(super) mod assembly;
mod columns;
mod references;

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use bevy_app::App;
use bevy_ecs::component::RequiredComponentsError;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::id::{SimId, SimIds};
use super::parts::{Parts, Retired, SavedPart, reader};
use crate::runtime::sealed::Sealed;
use columns::{Column, Related};
use references::{with_entities, with_ids};

/// A component or resource that can be saved: one that is `Clone` and works with serde.
pub trait Savable: Component + Clone + Serialize + DeserializeOwned {}
impl<T: Component + Clone + Serialize + DeserializeOwned> Savable for T {}

/// Says what is part of the state. Whatever is saved is hashed too.
///
/// A key names its part in saves for good, so choose one that survives renaming the type, such as
/// `"farm.crop"`. To add a field, give it `#[serde(default)]`. For any other change, take a new
/// key and migrate each old one straight to the current type.
/// All of these panic if the key is taken.
pub trait SaveAppExt: Sealed {
    /// Saves `C`, and makes it require a [`SimId`]. Mark `Entity` fields with `#[entities]`.
    ///
    /// # Panics
    /// If an entity already has a `C`.
    fn save_component<C: Savable>(&mut self, key: &'static str) -> &mut Self;

    /// Saves the relationship `R` wherever both ends are in the simulation, with the order in
    /// which each target lists its sources. `ChildOf` is saved already.
    fn save_relationship<R: Savable + Relationship>(&mut self, key: &'static str) -> &mut Self;

    /// Saves `R`, and adds its default value if the world has none. A save without the key, and a
    /// reset, bring the default back. To mark `Entity` fields with `#[entities]`, derive
    /// `MapEntities` too.
    fn save_resource<R: Savable + Resource + FromWorld>(&mut self, key: &'static str) -> &mut Self;

    /// Saves state of any other shape.
    fn save_part<P: SavedPart>(&mut self, key: &'static str) -> &mut Self;

    /// Declares that `C` is a cache or a view, which a load may drop.
    fn transient<C: Component>(&mut self) -> &mut Self;

    /// Reads components that were saved under `old_key`, and converts each to a `C`.
    fn migrate_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> C + Send + Sync + 'static,
    ) -> &mut Self;

    /// Reads a resource that was saved under `old_key`, and converts it to an `R`.
    fn migrate_resource<Old: DeserializeOwned + 'static, R: Savable + Resource + FromWorld>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> R + Send + Sync + 'static,
    ) -> &mut Self {
        self.migrate_part::<Old, Single<R>>(old_key, convert)
    }

    /// Reads a part that was saved under `old_key`, and converts it to the part `P`.
    fn migrate_part<Old: DeserializeOwned, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self;

    /// Lets a load skip `old_key`. Otherwise a save with a part that the app doesn't know is
    /// refused, so that nothing is lost unnoticed.
    fn drop_saved(&mut self, old_key: &'static str) -> &mut Self;
}

fn parts(app: &mut App) -> Mut<'_, Parts> {
    app.world_mut().get_resource_or_init::<Parts>()
}

fn save_column<C: Savable>(app: &mut App, key: &'static str) {
    parts(app.transient::<C>()).add::<Column<C>>(key, true);
}

/// None of these brings an entity into the simulation, but they are saved with those that are.
pub(super) fn save_bevys_components(app: &mut App) {
    save_column::<Name>(app, "name");
    app.save_relationship::<ChildOf>("child_of");
    parts(app.transient::<Disabled>()).add::<Disabled>("disabled", true);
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

    fn save_relationship<R: Savable + Relationship>(&mut self, key: &'static str) -> &mut Self {
        parts(self.transient::<R>().transient::<R::RelationshipTarget>())
            .add::<Related<R>>(key, true);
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
        convert: impl Fn(Old) -> C + Send + Sync + 'static,
    ) -> &mut Self {
        self.migrate_part::<Vec<(SimId, Old)>, Column<C>>(old_key, move |rows| {
            rows.into_iter().map(|(id, old)| (id, convert(old))).collect()
        })
    }

    fn migrate_part<Old: DeserializeOwned, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self {
        let read = reader::<P, Old>(convert);
        parts(self).retire(old_key, Retired::Migrated { into: TypeId::of::<P>(), read });
        self
    }

    fn drop_saved(&mut self, old_key: &'static str) -> &mut Self {
        parts(self).retire(old_key, Retired::Dropped);
        self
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

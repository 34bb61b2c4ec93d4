//! How components, relationships and resources join the saved state.

mod columns;
mod migrations;
mod tables;

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use bevy_app::App;
use bevy_ecs::component::{ComponentId, RequiredComponentsError};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parts::{Part, Parts, Retired, SavedPart};
use super::references::{with_entities, with_ids};
use super::system_paths::RenamedSystems;
use crate::runtime::resources::DefaultResources;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::id::SimId;
use crate::runtime::unwind::repair::Repairs;
pub(crate) use columns::Wrapper;

/// A component or resource that can be saved: one that is `Clone` and works with serde.
pub trait Savable: Component + Clone + Serialize + DeserializeOwned {}
impl<T: Component + Clone + Serialize + DeserializeOwned> Savable for T {}

/// Says what is part of the state. Whatever is saved is hashed too.
///
/// A key names its part in saves for good, so choose one that survives renaming the type, such as
/// `"farm.crop"`. To add a field, give it `#[serde(default)]`. For any other change, take a new
/// key and migrate the old one. A type that is given several keys is written under the first, and
/// read from any. All of these panic if the key is taken.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, Snapshot, prelude::*};
/// # use serde::{Deserialize, Serialize};
/// #[derive(Component, Clone, Serialize, Deserialize)]
/// struct Height { cm: u32 }
/// let mut old = Harness::new();
/// old.save_component::<Height>("farm.height").world_mut().spawn(Height { cm: 150 });
/// let save = Snapshot::capture(old.finish_loading().world())?;
///
/// // The next version of the game measures in metres.
/// #[derive(Component, Clone, Serialize, Deserialize)]
/// struct Crop { height_m: f64 }
/// let mut new = Harness::new();
/// new.save_component::<Crop>("farm.crop")
///     .migrate_component("farm.height", |old: Height| Crop { height_m: f64::from(old.cm) / 100.0 });
/// save.restore(new.finish_loading().world_mut())?;
/// assert_eq!(new.world().by_id::<Crop>().next().unwrap().1.height_m, 1.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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

    /// Reads components that were saved under `old_key`, and converts each to a `C`. If `C` is no
    /// longer saved either, the migration whose `Old` it is goes on from there.
    ///
    /// A save in which one entity would get two `C`s is refused; see
    /// [`merge_component`](Self::merge_component).
    fn migrate_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> C + Send + Sync + 'static,
    ) -> &mut Self;

    /// Like [`migrate_component`](Self::migrate_component), for a component that became a part of
    /// another. `merge` also gets the entity's `C`, if the save or another migration has given it
    /// one. Merges run last, in the order of these calls.
    fn merge_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        merge: impl Fn(Old, Option<C>) -> C + Send + Sync + 'static,
    ) -> &mut Self;

    /// Reads a resource that was saved under `old_key`, and converts it to an `R`. These chain as
    /// those of components do. A save that would give two `R`s is refused.
    fn migrate_resource<Old: DeserializeOwned + 'static, R: Savable + Resource + FromWorld>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> R + Send + Sync + 'static,
    ) -> &mut Self;

    /// Like [`merge_component`](Self::merge_component), for a resource.
    fn merge_resource<Old: DeserializeOwned + 'static, R: Savable + Resource + FromWorld>(
        &mut self,
        old_key: &'static str,
        merge: impl Fn(Old, Option<R>) -> R + Send + Sync + 'static,
    ) -> &mut Self;

    /// Reads a part that was saved under `old_key`, and converts it to the part `P`. If `P` is no
    /// longer saved either, [`migrate_from_part`](Self::migrate_from_part) goes on from there.
    fn migrate_part<Old: DeserializeOwned, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self;

    /// Like [`migrate_part`](Self::migrate_part), but it names the part that was saved under
    /// `old_key`. So it also converts what other migrations have made into an `Old`.
    fn migrate_from_part<Old: SavedPart, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old::Saved) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self;

    /// Lets a load skip `old_key`. Otherwise a save with a part that the app doesn't know is
    /// refused, so that nothing is lost unnoticed.
    fn drop_saved(&mut self, old_key: &'static str) -> &mut Self;

    /// Says that older saves and journals know the function `system` as `old_path`, such as
    /// `"farm::barn::store"`. It then keeps its unread step messages and its quarantine.
    fn rename_system<S>(&mut self, old_path: &'static str, system: S) -> &mut Self;
}

fn add_part(app: &mut App, part: Part) -> &mut App {
    app.resource_or_default::<Parts>().add(part);
    app
}

fn retire<'a>(app: &'a mut App, key: &'static str, how: Retired) -> &'a mut App {
    app.resource_or_default::<Parts>().retire(key, how);
    app
}

fn account_for(app: &mut App, component: ComponentId) -> &mut App {
    app.resource_or_default::<Parts>().accounted.push(component);
    app
}

fn check_id_is_required(component: &str, outcome: Result<(), RequiredComponentsError>) {
    match outcome {
        Ok(()) | Err(RequiredComponentsError::DuplicateRegistration(..)) => {}
        Err(error) => panic!("register {component} before spawning one: {error}"),
    }
}

/// None of these brings an entity into the simulation, but they are saved with those that are.
pub(super) fn save_bevys_components(app: &mut App) {
    add_part(app.transient::<Name>(), columns::column::<Name>("name"));
    app.save_relationship::<ChildOf>("child_of");
    add_part(app.transient::<Disabled>(), columns::disabled("disabled"));
}

/// Saves `C` with the entities that are in the simulation, and brings none into it.
pub(crate) fn save_wrapper<C: Wrapper>(app: &mut App, key: &'static str) {
    add_part(app.transient::<C>(), columns::wrapped::<C>(key));
}

/// Does what [`SaveAppExt::save_part`] does, for a caller that has only the world.
#[cfg(feature = "scenario")]
pub(crate) fn save_part_in<P: SavedPart>(world: &mut World, key: &'static str) {
    world.get_resource_or_init::<Parts>().add(Part::of::<P>(key));
}

impl SaveAppExt for App {
    fn save_component<C: Savable>(&mut self, key: &'static str) -> &mut Self {
        check_id_is_required(type_name::<C>(), self.try_register_required_components::<C, SimId>());
        add_part(self.transient::<C>(), columns::column::<C>(key))
    }

    fn save_relationship<R: Savable + Relationship>(&mut self, key: &'static str) -> &mut Self {
        self.transient::<R>().transient::<R::RelationshipTarget>();
        self.resource_or_default::<Repairs>().after_each(columns::relink::<R>);
        add_part(self, columns::relationship::<R>(key))
    }

    fn save_resource<R: Savable + Resource + FromWorld>(&mut self, key: &'static str) -> &mut Self {
        let part = Part { on_any_thread: true, ..Part::of::<Single<R>>(key) };
        add_part(self.ensure_resource::<R>().transient::<R>(), part)
    }

    fn save_part<P: SavedPart>(&mut self, key: &'static str) -> &mut Self {
        add_part(self, Part::of::<P>(key))
    }

    fn transient<C: Component>(&mut self) -> &mut Self {
        let component = self.world_mut().register_component::<C>();
        account_for(self, component)
    }

    fn migrate_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> C + Send + Sync + 'static,
    ) -> &mut Self {
        let migration = migrations::of_components(false, move |old, _| convert(old));
        retire(self, old_key, Retired::Migrated(migration))
    }

    fn merge_component<Old: DeserializeOwned + 'static, C: Savable>(
        &mut self,
        old_key: &'static str,
        merge: impl Fn(Old, Option<C>) -> C + Send + Sync + 'static,
    ) -> &mut Self {
        retire(self, old_key, Retired::Migrated(migrations::of_components(true, merge)))
    }

    fn migrate_resource<Old: DeserializeOwned + 'static, R: Savable + Resource + FromWorld>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> R + Send + Sync + 'static,
    ) -> &mut Self {
        let (from, convert) = (TypeId::of::<Single<Old>>(), move |old, _| convert(old));
        let migration = migrations::of_value::<Old, Single<R>>(from, false, convert);
        retire(self, old_key, Retired::Migrated(migration))
    }

    fn merge_resource<Old: DeserializeOwned + 'static, R: Savable + Resource + FromWorld>(
        &mut self,
        old_key: &'static str,
        merge: impl Fn(Old, Option<R>) -> R + Send + Sync + 'static,
    ) -> &mut Self {
        let from = TypeId::of::<Single<Old>>();
        let migration = migrations::of_value::<Old, Single<R>>(from, true, merge);
        retire(self, old_key, Retired::Migrated(migration))
    }

    fn migrate_part<Old: DeserializeOwned, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self {
        retire(self, old_key, Retired::Migrated(migrations::of_part::<Old, P>(convert)))
    }

    fn migrate_from_part<Old: SavedPart, P: SavedPart>(
        &mut self,
        old_key: &'static str,
        convert: impl Fn(Old::Saved) -> P::Saved + Send + Sync + 'static,
    ) -> &mut Self {
        let (from, convert) = (TypeId::of::<Old>(), move |old, _| convert(old));
        let migration = migrations::of_value::<Old::Saved, P>(from, false, convert);
        retire(self, old_key, Retired::Migrated(migration))
    }

    fn drop_saved(&mut self, old_key: &'static str) -> &mut Self {
        retire(self, old_key, Retired::Dropped)
    }

    fn rename_system<S>(&mut self, old_path: &'static str, _: S) -> &mut Self {
        self.resource_or_default::<RenamedSystems>().add(old_path, type_name::<S>());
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
            Some(value) => with_entities(value, world),
            None => R::from_world(world),
        };
        world.insert_resource(value);
    }
}

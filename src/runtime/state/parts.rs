//! The registry of named parts that make up the state. The hash and the save both come from it,
//! so the hash covers exactly what is saved.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::id::{Preview, SimId};
use super::save_file::decode;

/// A piece of state that is not simply one component or one resource. Register it with
/// [`save_part`](crate::SaveAppExt::save_part).
pub trait SavedPart: 'static {
    /// What is read back.
    type Saved: DeserializeOwned + Send + 'static;

    /// Whether the hash covers it. Say `false` only for what no step reads, such as a limit on
    /// which commands are accepted.
    const HASHED: bool = true;

    /// The state, or `None` if there is none. Equal states must give equal output, so take care
    /// with the order of hash maps.
    fn save(world: &World) -> Option<impl Serialize>;

    /// Refuses what cannot be restored. It runs before anything in the world has changed.
    fn check(_world: &World, _saved: &Self::Saved) -> Result<(), String> {
        Ok(())
    }

    /// Replaces the state. `None` means that the save has no such part, or a reset.
    fn restore(world: &mut World, saved: Option<Self::Saved>);
}

/// A part that was read and checked, and waits to be put into the world.
pub(super) type Staged = Box<dyn FnOnce(&mut World) + Send>;
pub(super) type Reader = Arc<dyn Fn(&World, &[u8]) -> Result<Staged, String> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Part {
    pub(super) type_id: TypeId,
    /// Writes nothing if the world has no such state.
    pub(super) write: fn(&World, &mut dyn Write) -> Result<(), rmp_serde::encode::Error>,
    pub(super) read: Reader,
    pub(super) clear: fn(&mut World),
    /// Components are restored before all else, so that what their hooks do to resources is
    /// overwritten by the saved values.
    pub(super) is_component: bool,
    pub(super) hashed: bool,
}

/// How a key that is no longer written is read.
#[derive(Clone)]
pub(super) enum Retired {
    Dropped,
    Migrated { into: TypeId, read: Reader },
}

#[derive(Resource, Clone, Default)]
pub(super) struct Parts {
    pub(super) current: BTreeMap<&'static str, Part>,
    pub(super) retired: BTreeMap<&'static str, Retired>,
    /// The components that are saved or declared transient.
    pub(super) accounted: HashSet<ComponentId>,
}

impl Parts {
    pub(super) fn add<P: SavedPart>(&mut self, key: &'static str, is_component: bool) {
        let part = Part {
            type_id: TypeId::of::<P>(),
            write: |world, mut out| match P::save(world) {
                Some(state) => rmp_serde::encode::write_named(&mut out, &state),
                None => Ok(()),
            },
            read: reader::<P, P::Saved>(|saved| saved),
            clear: |world| P::restore(world, None),
            is_component,
            hashed: P::HASHED,
        };
        self.assert_free(key);
        self.current.insert(key, part);
    }

    pub(super) fn retire(&mut self, key: &'static str, how: Retired) {
        self.assert_free(key);
        self.retired.insert(key, how);
    }

    fn assert_free(&self, key: &str) {
        let taken = self.current.contains_key(key) || self.retired.contains_key(key);
        assert!(!taken && key != super::snapshot::ENTITIES, "two saved parts are called `{key}`");
    }
}

pub(super) fn reader<P: SavedPart, Old: DeserializeOwned>(
    convert: impl Fn(Old) -> P::Saved + Send + Sync + 'static,
) -> Reader {
    Arc::new(move |world, bytes| {
        let saved = convert(decode(bytes)?);
        P::check(world, &saved)?;
        Ok(Box::new(move |world| P::restore(world, Some(saved))))
    })
}

/// The names of the components on the simulation's entities that are neither saved nor declared
/// transient. A load loses them.
pub fn unsaved_components(world: &World) -> Vec<String> {
    let accounted = &world.resource::<Parts>().accounted;
    let (id, preview) = (world.component_id::<SimId>(), world.component_id::<Preview>());
    let mut names: Vec<String> = (world.archetypes().iter())
        .filter(|archetype| !archetype.is_empty() && id.is_some_and(|id| archetype.contains(id)))
        .filter(|archetype| !preview.is_some_and(|preview| archetype.contains(preview)))
        .flat_map(|archetype| archetype.iter_components())
        .filter(|component| !accounted.contains(component))
        .filter_map(|component| Some(world.components().get_name(component)?.to_string()))
        .collect();
    names.sort();
    names.dedup();
    names
}

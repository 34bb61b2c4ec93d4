//! The registry of named parts that make up the state. The hash and the save both come from it,
//! so the hash covers exactly what is saved.

use std::any::{Any, TypeId};
use std::collections::BTreeSet;

use bevy_ecs::component::ComponentId;
use bevy_ecs::intern::Interner;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::assembly::Column;
use super::buffers::Buffers;
use super::detached::Detached;
use super::msgpack::{Error, Writer, decode};
use crate::runtime::state::id::{Preview, SimId};

/// The key of the part that lists the living entities.
pub(super) const ENTITIES: &str = "entities";

/// A piece of state that is not simply one component or one resource. Register it with
/// [`save_part`](crate::SaveAppExt::save_part).
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, SavedPart, prelude::*};
/// /// Only the seed is saved. The heights follow from it.
/// #[derive(Resource, Default)]
/// struct Terrain { seed: u8, heights: Vec<u8> }
///
/// impl SavedPart for Terrain {
///     type Saved = u8;
///
///     fn save(world: &World) -> Option<impl serde::Serialize> {
///         Some(world.resource::<Self>().seed)
///     }
///
///     fn restore(world: &mut World, saved: Option<u8>) {
///         let seed = saved.unwrap_or_default();
///         world.insert_resource(Self { seed, heights: vec![seed; 64] });
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.init_resource::<Terrain>().save_part::<Terrain>("farm.terrain");
/// assert!(sim.hash().parts().any(|(key, _)| key == "farm.terrain"));
/// ```
pub trait SavedPart: 'static {
    /// What is read back.
    type Saved: DeserializeOwned + Send + 'static;

    /// Whether the hash covers it. Say `false` only for what no step reads, such as a limit on
    /// which commands are accepted.
    const HASHED: bool = true;

    /// The state, or `None` if there is none. Equal states must give equal output, so take care
    /// with the order of hash maps.
    fn save(world: &World) -> Option<impl Serialize>;

    /// A copy that is encoded off the stepping thread, for a large part that is cheaper to copy or
    /// to share than to write. With `None`, [`save`](Self::save) is called. [`verify`](crate::verify)
    /// checks that the two agree.
    ///
    /// ```
    /// # use bevy_ecs::prelude::*;
    /// # use bevy_simloop::{Detached, SavedPart, prelude::*, verify};
    /// # use std::sync::Arc;
    /// /// Systems change it through `Arc::make_mut`.
    /// #[derive(Resource, Default)]
    /// struct Terrain(Arc<Vec<f32>>);
    ///
    /// impl SavedPart for Terrain {
    ///     type Saved = Arc<Vec<f32>>;
    ///
    ///     fn save(world: &World) -> Option<impl serde::Serialize> {
    ///         Some(&world.resource::<Self>().0)
    ///     }
    ///
    ///     fn detach(world: &World) -> Option<Detached> {
    ///         Some(Detached::new(world.resource::<Self>().0.clone()))
    ///     }
    ///
    ///     fn restore(world: &mut World, saved: Option<Self::Saved>) {
    ///         world.insert_resource(Self(saved.unwrap_or_default()));
    ///     }
    /// }
    ///
    /// let verdict = verify(30, |app| {
    ///     app.init_resource::<Terrain>().save_part::<Terrain>("farm.terrain");
    ///     Ok(())
    /// })?;
    /// assert!(verdict.passed());
    /// # Ok::<(), bevy_simloop::VerifyError>(())
    /// ```
    fn detach(_world: &World) -> Option<Detached> {
        None
    }

    /// Refuses what cannot be restored. It runs before anything in the world has changed.
    fn check(_world: &World, _saved: &Self::Saved) -> Result<(), String> {
        Ok(())
    }

    /// Replaces the state. `None` means that the save has no such part, or a reset.
    fn restore(world: &mut World, saved: Option<Self::Saved>);
}

/// A part that was read and checked, and waits to be put into the world.
pub(super) enum Staged {
    /// Components that each entity gets all at once.
    Column(Column),
    /// Components that are inserted one by one in the order of their rows, before those.
    InOrder(Column),
    Other(Box<dyn FnOnce(&mut World) + Send>),
}

/// A part's value as it was read: a [`SavedPart::Saved`], or the rows of a component.
pub(super) type Value = Box<dyn Any>;
pub(super) type PartReader = fn(&[u8]) -> Result<Box<dyn Any + Send>, String>;
type PartWriter = fn(&World, &mut Writer) -> Result<(), Error>;
type PartStager = fn(&World, Value) -> Result<Staged, String>;

/// Calls a closure on some of the world's threads at once. It gets true on the calling thread.
pub(crate) type Threads = fn(&World, &(dyn Fn(bool) + Sync));

/// Takes the value of a part whose type is known.
pub(super) fn unbox<T: 'static>(value: Value) -> T {
    *value.downcast().expect("a part's value should have the type that it is registered with")
}

pub(super) struct Part {
    pub(super) key: &'static str,
    /// Tells what is saved. A migration names the part that it leads to by this.
    pub(super) type_id: TypeId,
    /// Writes nothing if the world has no such state.
    pub(super) write: PartWriter,
    /// A copy that gives the same bytes as `write`, if there is a cheap one.
    pub(super) detach: fn(&World) -> Option<Detached>,
    /// Whether a later step could change that copy, so that it must be encoded at once.
    pub(super) copy_may_change: bool,
    /// False for a user's own part, which may read non-send data.
    pub(super) on_any_thread: bool,
    pub(super) read: PartReader,
    pub(super) stage: PartStager,
    pub(super) clear: fn(&mut World),
    /// Components are restored before all else, so that what their hooks do to resources is
    /// overwritten by the saved values.
    pub(super) is_component: bool,
    pub(super) hashed: bool,
}

impl Part {
    pub(super) fn of<P: SavedPart>(key: &'static str) -> Self {
        Self {
            key,
            type_id: TypeId::of::<P>(),
            write: |world, out| match P::save(world) {
                Some(state) => state.serialize(out),
                None => Ok(()),
            },
            detach: P::detach,
            copy_may_change: false,
            on_any_thread: false,
            read: |bytes| Ok(Box::new(decode::<P::Saved>(bytes)?)),
            stage: |world, value| {
                let saved: P::Saved = unbox(value);
                P::check(world, &saved)?;
                Ok(Staged::Other(Box::new(move |world| P::restore(world, Some(saved)))))
            },
            clear: |world| P::restore(world, None),
            is_component: false,
            hashed: P::HASHED,
        }
    }

    /// Components need no clearing, since they go with their entities.
    pub(super) fn for_components(
        key: &'static str,
        type_id: TypeId,
        write: PartWriter,
        (read, stage): (PartReader, PartStager),
    ) -> Self {
        Self {
            key,
            type_id,
            write,
            detach: |_| None,
            copy_may_change: false,
            on_any_thread: true,
            read,
            stage,
            clear: |_| {},
            is_component: true,
            hashed: true,
        }
    }
}

/// Reads what was saved under a key that is no longer written.
pub(super) struct Migration {
    /// The [`Part::type_id`] that the old part had. Other migrations may lead there.
    pub(super) from: Option<TypeId>,
    pub(super) into: TypeId,
    /// Whether it joins its value to what the others have made, and so runs after them.
    pub(super) merges: bool,
    pub(super) read: Box<dyn Fn(&[u8]) -> Result<Value, String> + Send + Sync>,
    /// Takes the old value, and what the new part holds so far.
    pub(super) convert: Box<dyn Fn(Value, Option<Value>) -> Result<Value, String> + Send + Sync>,
}

/// How a key that is not written is read.
pub(super) enum Retired {
    Dropped,
    Migrated(Migration),
    /// It is a second key for the type that is saved under this one.
    SameAs(&'static str),
}

#[derive(Resource, Default)]
pub(crate) struct Parts {
    /// Sorted by key.
    current: Vec<Part>,
    /// In the order of their registration.
    pub(super) retired: Vec<(&'static str, Retired)>,
    /// The components that are saved or declared transient, and the resources that are saved.
    pub(crate) accounted: Vec<ComponentId>,
    pub(super) buffers: Buffers,
    /// The pool belongs to a layer above, which lends it through this.
    pub(crate) threads: Option<Threads>,
}

impl Parts {
    /// The parts that are written, in the order of their keys.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Part> {
        self.current.iter()
    }

    #[cfg(feature = "lockstep")]
    pub(crate) fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.iter().map(|part| part.key)
    }

    pub(super) fn retired(&self, key: &str) -> Option<&Retired> {
        self.retired.iter().find(|(retired, _)| *retired == key).map(|(_, how)| how)
    }

    /// A type is written under the first key that it is given. Any later one is only read.
    pub(super) fn add(&mut self, part: Part) {
        if let Some(first) = self.current.iter().find(|other| other.type_id == part.type_id) {
            return self.retire(part.key, Retired::SameAs(first.key));
        }
        self.assert_free(part.key);
        let index = self.current.partition_point(|other| other.key < part.key);
        self.current.insert(index, part);
    }

    pub(super) fn retire(&mut self, key: &'static str, how: Retired) {
        self.assert_free(key);
        self.retired.push((key, how));
    }

    fn assert_free(&self, key: &str) {
        let taken = self.iter().any(|part| part.key == key) || self.retired(key).is_some();
        assert!(!taken && key != ENTITIES, "two saved parts are called `{key}`");
    }
}

/// The names of the components on the simulation's entities that are neither saved nor declared
/// transient. A load loses them.
pub fn unsaved_components(world: &World) -> Vec<String> {
    let accounted = &world.resource::<Parts>().accounted;
    let (id, preview) = (world.component_id::<SimId>(), world.component_id::<Preview>());
    let mut names = BTreeSet::new();
    for archetype in world.archetypes().iter().filter(|archetype| !archetype.is_empty()) {
        let has =
            |component: Option<ComponentId>| component.is_some_and(|id| archetype.contains(id));
        if has(id) && !has(preview) {
            let unsaved = archetype.iter_components().filter(|id| !accounted.contains(id));
            names.extend(
                unsaved.filter_map(|id| Some(world.components().get_name(id)?.to_string())),
            );
        }
    }
    names.into_iter().collect()
}

/// Gives a key that is put together at run time the lifetime that a part's key needs. Each is kept
/// once, however many apps a process builds, as a sweep does.
pub(crate) fn lasting_key(key: &str) -> &'static str {
    static KEYS: Interner<str> = Interner::new();
    KEYS.intern(key).0
}

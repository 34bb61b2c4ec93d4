//! A copy of the whole state, taken between two steps, and the way back into a world.
//!
//! A restore reads and checks every part before it changes anything.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::clock::SimClock;
use super::id::{SimId, SimIds};
use super::journal;
use super::parts::{Parts, Reader, Retired, Staged, unsaved_components};
use super::save_file::decode;
use super::saved_types::assembly::{Waiting, assemble};

/// The key of the part that lists the living entities.
pub(super) const ENTITIES: &str = "entities";

/// An empty array, in MessagePack.
const NO_ROWS: &[u8] = &[0x90];

/// A part of more bytes than this is read on a thread of its own.
const LARGE_PART: usize = 1 << 20;

/// Why the state could not be captured or written.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum SaveError {
    /// A save never runs loading steps, so it cannot be taken before they are done.
    #[error("the world is still loading")]
    Loading,
    /// A type's `Serialize` failed.
    #[error("the part `{part}` cannot be written: {cause}")]
    #[non_exhaustive]
    Part {
        /// The part's key.
        part: String,
        /// What serde said.
        cause: String,
    },
    /// The file could not be written. An earlier file of that name is untouched.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Why a save or a journal was refused. The world is unchanged.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It doesn't begin with the magic number of the expected kind of file.
    #[error("this is not a simloop {0}")]
    Foreign(&'static str),
    /// A later release wrote it.
    #[error("it has format {found}, and this release reads formats up to {known}")]
    #[non_exhaustive]
    Newer {
        /// The file's format version.
        found: u32,
        /// The latest one that this release knows.
        known: u32,
    },
    /// It ends too early.
    #[error("it is cut off")]
    CutOff,
    /// Its contents contradict its checksum or its own structure.
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// It holds state that no plugin of this app has registered.
    #[error("it has a part `{0}`, which this program doesn't know")]
    UnknownPart(String),
    /// A part doesn't fit the type that is registered for it.
    #[error("its part `{part}` cannot be read: {cause}")]
    #[non_exhaustive]
    Part {
        /// The part's key.
        part: String,
        /// What didn't fit.
        cause: String,
    },
}

/// Tells hooks and observers whether an entity is being restored or really spawned or despawned.
#[derive(Resource, Debug, Default)]
pub struct Restoring {
    active: bool,
    /// Like `active`, until the observers of [`Restored`] are done too.
    unfinished: bool,
    /// Each restored component, with the entities that had it in the save.
    pub(super) columns: Vec<(ComponentId, Vec<SimId>)>,
    pub(super) waiting: Vec<Waiting>,
}

impl Restoring {
    /// True while a load or a reset replaces the state.
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// After a panic: returns whether it cut a restore short.
    pub(crate) fn abandon(&mut self) -> bool {
        std::mem::take(self).unfinished
    }
}

/// Raised when a load or a reset has replaced the whole state. Rebuild caches here.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Restored;

#[derive(Serialize, Deserialize, Default)]
struct Entities {
    last_id: u64,
    ids: Vec<SimId>,
}

impl Entities {
    fn read(bytes: &[u8]) -> Result<Self, String> {
        let this: Self = decode(bytes)?;
        let handed_out = |id: &SimId| (1..=this.last_id).contains(&id.get());
        if this.ids.is_sorted_by(|earlier, later| earlier < later)
            && this.ids.iter().all(handed_out)
        {
            Ok(this)
        } else {
            Err("its ids are out of order or out of range".to_owned())
        }
    }
}

/// The whole state of a simulation, as named parts. Capture it between two steps, and compress
/// and write it on any thread.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// A component that no entity has is listed with no bytes. That tells it from one that the
    /// writer didn't know, whose default a restore may add as a required component.
    pub(super) parts: BTreeMap<String, Vec<u8>>,
    unsaved: Vec<String>,
}

/// Hands each part's writer to `sink`, by key.
pub(super) fn write_parts(
    world: &World,
    mut sink: impl FnMut(
        &'static str,
        &dyn Fn(&mut dyn Write) -> Result<(), String>,
    ) -> Result<(), String>,
) -> Result<(), SaveError> {
    let failed = |part: &str, cause| SaveError::Part { part: part.to_owned(), cause };
    let ids = world.resource::<SimIds>();
    let entities = Entities { last_id: ids.last, ids: ids.iter().map(|(id, _)| id).collect() };
    sink(ENTITIES, &|mut out| {
        rmp_serde::encode::write_named(&mut out, &entities).map_err(|error| error.to_string())
    })
    .map_err(|cause| failed(ENTITIES, cause))?;
    for (key, part) in &world.resource::<Parts>().current {
        sink(key, &|out| (part.write)(world, out).map_err(|error| error.to_string()))
            .map_err(|cause| failed(key, cause))?;
    }
    Ok(())
}

impl Snapshot {
    /// Copies the state of `world`. Components that it cannot hold are logged, and listed by
    /// [`unsaved`](Self::unsaved).
    pub fn capture(world: &World) -> Result<Self, SaveError> {
        if world.resource::<SimClock>().loading_steps_left() > 0 {
            return Err(SaveError::Loading);
        }
        let mut parts = BTreeMap::new();
        write_parts(world, |key, write| {
            let mut bytes = Vec::new();
            write(&mut bytes)?;
            let part = world.resource::<Parts>().current.get(key);
            if !bytes.is_empty() || part.is_some_and(|part| part.is_component) {
                parts.insert(key.to_owned(), bytes);
            }
            Ok(())
        })?;
        let unsaved = unsaved_components(world);
        for name in &unsaved {
            tracing::warn!("{name} is neither saved nor declared transient; a load will lose it");
        }
        Ok(Self { parts, unsaved })
    }

    /// The components that [`capture`](Self::capture) found neither saved nor declared transient.
    pub fn unsaved(&self) -> &[String] {
        &self.unsaved
    }

    /// Replaces the state of `world`, then raises [`Restored`]. No loading steps follow.
    pub fn restore(&self, world: &mut World) -> Result<(), LoadError> {
        self.replace_state(world)?;
        journal::note_load(world, self);
        Ok(())
    }

    /// With no parts at all, this is a reset.
    pub(crate) fn replace_state(&self, world: &mut World) -> Result<(), LoadError> {
        let parts = world.resource::<Parts>().clone();
        let (entities, mut staged) = self.stage(&parts, world)?;

        *world.resource_mut() =
            Restoring { active: true, unfinished: true, ..Restoring::default() };
        let old: Vec<Entity> = world.resource::<SimIds>().iter().map(|(_, it)| it).collect();
        for entity in old {
            // A relationship may have taken it along with an earlier one.
            let _ = world.try_despawn(entity);
        }
        world.resource_mut::<SimIds>().last = entities.last_id;
        world.spawn_batch(entities.ids);
        for components in [true, false] {
            for (key, part) in parts.current.iter().filter(|it| it.1.is_component == components) {
                match staged.remove(key) {
                    Some(restore) => restore(world),
                    None => (part.clear)(world),
                }
            }
            let waiting = std::mem::take(&mut world.resource_mut::<Restoring>().waiting);
            if !waiting.is_empty() {
                assemble(world, waiting);
            }
            world.flush();
            remove_additions(world);
        }
        world.resource_mut::<Restoring>().active = false;
        world.trigger(Restored);
        world.flush();
        world.resource_mut::<Restoring>().unfinished = false;
        Ok(())
    }

    fn stage(
        &self,
        parts: &Parts,
        world: &World,
    ) -> Result<(Entities, BTreeMap<&'static str, Staged>), LoadError> {
        let mut entities = Entities::default();
        let mut wanted = Vec::new();
        for (key, bytes) in &self.parts {
            let failed = |cause: String| LoadError::Part { part: key.clone(), cause };
            let current = parts.current.get_key_value(key.as_str());
            let bytes = match current {
                _ if key == ENTITIES => {
                    entities = Entities::read(bytes).map_err(failed)?;
                    continue;
                }
                Some((_, part)) if bytes.is_empty() && part.is_component => NO_ROWS,
                _ if bytes.is_empty() => continue,
                _ => bytes,
            };
            let (into, read) = if let Some((&into, part)) = current {
                (into, &part.read)
            } else {
                match parts.retired.get(key.as_str()) {
                    Some(Retired::Migrated { into, read }) => {
                        let into = parts.current.iter().find(|it| it.1.type_id == *into);
                        let unsaved = || failed("it migrates to a type that is not saved".into());
                        (*into.ok_or_else(unsaved)?.0, read)
                    }
                    Some(Retired::Dropped) => continue,
                    None => return Err(LoadError::UnknownPart(key.clone())),
                }
            };
            wanted.push((key, into, read, bytes));
        }
        let read = |&(key, into, read, bytes): &(&String, _, &Reader, _)| match read(world, bytes) {
            Ok(staged) => Ok((into, staged)),
            Err(cause) => Err(LoadError::Part { part: key.clone(), cause }),
        };
        // The pool belongs to a layer above, and a load is too rare to need it.
        let staged: Result<_, _> = std::thread::scope(|scope| {
            let aside =
                wanted.iter().map(|it| (it.3.len() > LARGE_PART).then(|| scope.spawn(|| read(it))));
            let joined =
                wanted.iter().zip(aside.collect::<Vec<_>>()).map(|(part, thread)| match thread {
                    Some(thread) => {
                        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    }
                    None => read(part),
                });
            joined.collect()
        });
        Ok((entities, staged?))
    }
}

/// Removes the saved components that restoring others has added, as required components or from
/// hooks, to entities that didn't have them.
fn remove_additions(world: &mut World) {
    for (component, mut saved) in std::mem::take(&mut world.resource_mut::<Restoring>().columns) {
        let archetypes = world.archetypes().iter().filter(|it| it.contains(component));
        if archetypes.map(|it| it.len() as usize).sum::<usize>() == saved.len() {
            continue;
        }
        saved.sort_unstable();
        let others = world.resource::<SimIds>().iter();
        let others = others.filter(|(id, _)| saved.binary_search(id).is_err());
        for (_, entity) in others.collect::<Vec<_>>() {
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                entity.remove_by_id(component);
            }
        }
    }
}

//! Puts a snapshot into a world.
//!
//! Every part is read and checked before anything changes. What can still go wrong after that is a
//! panic in a hook, an observer or a part's own `restore`. The load then goes on to its end, since
//! only a whole world can be replaced cleanly, and is taken back from a copy of the old state.

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;

use super::assembly::{Assembler, Column};
use super::capture::{Capture, Effort};
use super::error::LoadError;
use super::parts::{Parts, Staged};
use super::snapshot::Snapshot;
use super::staging::{Staging, stage};
use crate::runtime::state::id::{SimId, SimIds};
use crate::runtime::unwind::catch::catch_panic;
use crate::runtime::unwind::catch_failure;
use crate::runtime::unwind::incidents::{Failure, with_own_handler};
use crate::runtime::unwind::repair::{despawn_regardless, repair};

/// What is despawned may leave debris, which may leave more. After this many rounds it is endless.
const MOST_ROUNDS_OF_DESPAWNS: usize = 16;

/// Tells hooks and observers whether an entity is being restored or really spawned or despawned.
#[derive(Resource, Debug, Default)]
pub struct Restoring {
    active: bool,
    taking_back: bool,
    listeners: Vec<fn(&mut World, &Snapshot)>,
    reporter: Option<Reporter>,
}

/// It gets the message of a failure in a load, and whether the world is whole after it.
type Reporter = fn(&mut World, &str, bool);

impl Restoring {
    /// True while a load or a reset replaces the state.
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// Whether the state that is being restored is the one from before a load that has failed.
    pub(crate) fn is_taking_back(&self) -> bool {
        self.taking_back
    }

    /// Calls `listener` with each snapshot that has been loaded. A reset is no load.
    pub(crate) fn listen(&mut self, listener: fn(&mut World, &Snapshot)) {
        self.listeners.push(listener);
    }

    pub(crate) fn report_with(&mut self, reporter: Reporter) {
        self.reporter = Some(reporter);
    }

    fn report(world: &mut World, message: &str, whole: bool) {
        if let Some(report) = world.resource::<Self>().reporter {
            report(world, message, whole);
        }
    }
}

/// Raised when a load or a reset has replaced the whole state. Rebuild caches here.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Restored;

impl Snapshot {
    /// Replaces the state of `world`, then raises [`Restored`]. No loading steps follow.
    ///
    /// If it fails, the old state is whole, unless the error is [`LoadError::HalfDone`].
    pub fn restore(&self, world: &mut World) -> Result<(), LoadError> {
        self.replace_state(world)?;
        for listener in world.resource::<Restoring>().listeners.clone() {
            listener(world, self);
        }
        Ok(())
    }

    /// Says whether [`restore`](Self::restore) would refuse, and changes nothing.
    #[cfg(feature = "server")]
    pub(crate) fn check(&self, world: &World) -> Result<(), LoadError> {
        stage(self, world).map(drop)
    }

    /// Restores without telling the journal. For a snapshot with no parts, this is a reset.
    pub(crate) fn replace_state(&self, world: &mut World) -> Result<(), LoadError> {
        let staging = stage(self, world)?;
        let old = copy_state(world);
        let Load { fatal, survived, .. } = Load::run(world, staging);
        let Some(Failure { message: cause, .. }) = fatal else {
            survived.inspect(|failure| Restoring::report(world, &failure.message, true));
            return Ok(());
        };
        if old.is_some_and(|old| take_back(old, world)) {
            return Err(LoadError::Interrupted { cause });
        }
        Restoring::report(world, &cause, false);
        Err(LoadError::HalfDone { cause })
    }
}

/// Encoding the copy is put off, since it is seldom needed.
fn copy_state(world: &World) -> Option<Capture> {
    catch_panic(|| Capture::with(world, Effort::Copy)).ok()?.ok()
}

/// Returns whether the state is exactly `old` again.
fn take_back(old: Capture, world: &mut World) -> bool {
    let Ok(old) = old.into_snapshot() else { return false };
    let Ok(staging) = stage(&old, world) else { return false };
    world.resource_mut::<Restoring>().taking_back = true;
    Load::run(world, staging);
    world.resource_mut::<Restoring>().taking_back = false;
    copy_state(world).is_some_and(|now| now.into_snapshot().is_ok_and(|now| now.parts == old.parts))
}

/// The replacing of a world's state, and what has failed in it.
#[derive(Default)]
struct Load {
    /// A panic while the new state was built.
    fatal: Option<Failure>,
    /// An error, or a panic while the old entities went. Neither harms the new state.
    survived: Option<Failure>,
    /// Each restored component, with the entities that had it in the save.
    owners: Vec<(ComponentId, Vec<SimId>)>,
}

impl Load {
    fn run(world: &mut World, staging: Staging) -> Self {
        let (mut load, mut staging) = (Self::default(), Some(staging));
        with_own_handler(world, &mut |world| {
            staging.take().into_iter().for_each(|staging| load.replace(world, staging));
        });
        load
    }

    fn replace(&mut self, world: &mut World, Staging { entities, mut parts }: Staging) {
        world.resource_mut::<Restoring>().active = true;
        self.despawn_all(world);
        world.resource_mut::<SimIds>().last = entities.last_id;
        for id in entities.ids {
            self.attempt(world, &mut |world| _ = world.spawn(id));
        }
        self.restore_components(world, &mut parts);
        self.fatal.iter().for_each(|failure| repair(world, failure));

        let all = world.resource::<Parts>().iter();
        let clears: Vec<_> = all.map(|part| (!part.is_component).then_some(part.clear)).collect();
        for (clear, mut staged) in clears.into_iter().zip(parts) {
            self.attempt(world, &mut |world| match staged.take() {
                Some(Staged::Other(restore)) => restore(world),
                _ => clear.into_iter().for_each(|clear| clear(world)),
            });
        }
        world.resource_mut::<Restoring>().active = false;
        self.attempt(world, &mut |world| world.trigger(Restored));
        self.fatal.iter().for_each(|failure| repair(world, failure));
    }

    fn attempt(&mut self, world: &mut World, work: &mut dyn FnMut(&mut World)) {
        if let Err(failure) = catch_failure(world, work) {
            let first = if failure.panicked { &mut self.fatal } else { &mut self.survived };
            first.get_or_insert(failure);
        }
    }

    fn despawn_all(&mut self, world: &mut World) {
        for round in 1.. {
            let old: Vec<(SimId, Entity)> = world.resource::<SimIds>().iter().collect();
            if old.is_empty() {
                break;
            }
            for (_, entity) in old {
                // A relationship may have taken it along with an earlier one.
                let despawn = &mut |world: &mut World| _ = world.try_despawn(entity);
                if round <= MOST_ROUNDS_OF_DESPAWNS {
                    let Err(failure) = catch_failure(world, despawn) else { continue };
                    self.survived =
                        self.survived.take().into_iter().chain([failure]).reduce(Failure::and);
                }
                let _ = catch_failure(world, &mut |world| despawn_regardless(world, entity));
            }
            if round > 2 * MOST_ROUNDS_OF_DESPAWNS {
                let cause = "hooks spawn new entities as fast as the old ones are despawned";
                self.fatal = Some(Failure::panic(cause.to_owned()));
                break;
            }
        }
        self.survived.iter().for_each(|failure| repair(world, failure));
    }

    /// Takes the components out of `parts`, and gives them to their entities.
    fn restore_components(&mut self, world: &mut World, parts: &mut [Option<Staged>]) {
        let mut columns: Vec<Column> = Vec::new();
        for staged in parts.iter_mut().filter(|staged| !matches!(staged, Some(Staged::Other(_)))) {
            let (column, is_ordered) = match staged.take() {
                Some(Staged::Column(column)) => (column, false),
                Some(Staged::InOrder(column)) => (column, true),
                _ => continue,
            };
            let component = column.register(world);
            self.owners.push((component, column.ids().to_vec()));
            if is_ordered {
                let ids = column.ids().to_vec();
                let mut assembler = Assembler::new(vec![column]);
                for id in ids {
                    self.attempt(world, &mut |world| assembler.insert_next_row(world, id));
                }
            } else {
                columns.push(column);
            }
        }
        let mut assembler = Assembler::new(columns);
        for (id, entity) in world.resource::<SimIds>().iter().collect::<Vec<_>>() {
            self.attempt(world, &mut |world| assembler.insert_all(world, id, entity));
        }
        self.remove_additions(world);
    }

    /// Removes the saved components that restoring others has added, as required components or from
    /// hooks, to entities that didn't have them.
    fn remove_additions(&mut self, world: &mut World) {
        for (component, mut saved) in std::mem::take(&mut self.owners) {
            let holders =
                world.archetypes().iter().filter(|archetype| archetype.contains(component));
            if holders.map(|archetype| archetype.len() as usize).sum::<usize>() == saved.len() {
                continue;
            }
            saved.sort_unstable();
            let others = world.resource::<SimIds>().iter();
            let others = others.filter(|(id, _)| saved.binary_search(id).is_err());
            for (_, entity) in others.collect::<Vec<_>>() {
                self.attempt(world, &mut |world| {
                    if let Ok(mut entity) = world.get_entity_mut(entity) {
                        entity.remove_by_id(component);
                    }
                });
            }
        }
    }
}

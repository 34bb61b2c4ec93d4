//! The wrapper around each system of a guarded schedule: it catches, skips and times.
//!
//! This is the crate's only `unsafe`: `System` has one unsafe method, which a wrapper must forward.
#![expect(unsafe_code, reason = "implementing `System` takes one forwarding unsafe fn")]

use std::any::TypeId;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bevy_ecs::change_detection::{CheckChangeTicks, Tick};
use bevy_ecs::error::Severity;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedSystemSet, SystemWithAccess};
use bevy_ecs::system::{RunSystemError, SystemAccess, SystemStateFlags};
use bevy_ecs::world::DeferredWorld;
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;
use bevy_utils::prelude::DebugName;

use super::board::{Board, Cadence, Slot};
use super::catch::catch;
use super::faults::Faults;

pub(super) struct Guard {
    inner: SystemWithAccess,
    slot: Arc<Slot>,
    board: Arc<Board>,
    /// What `Board::running` holds while this system runs.
    mark: usize,
    /// The board's epoch when `skipped` and `failing` were last looked up.
    epoch: Option<u32>,
    skipped: bool,
    /// Whether a run of failures may be open, which a success must end.
    failing: bool,
    /// Set from a run without failure until its commands are applied, which may still fail.
    ran_well: bool,
    /// Whether a system that runs only once has succeeded.
    done: bool,
}

impl Guard {
    pub(super) fn new(inner: SystemWithAccess, slot: Slot, board: Arc<Board>) -> Self {
        let slot = Arc::new(slot);
        let mark = {
            let mut slots = board.slots();
            slots.push(slot.clone());
            slots.len()
        };
        let (skipped, failing, ran_well, done) = (false, false, false, false);
        Self { inner, slot, board, mark, epoch: None, skipped, failing, ran_well, done }
    }

    #[cold]
    fn look_up_standing(&mut self, world: &World, epoch: u32) {
        let (faults, slot) = (world.resource::<Faults>(), &self.slot);
        self.epoch = Some(epoch);
        self.failing = faults.is_failing(slot);
        self.skipped = self.done
            || faults.is_quarantined(&slot.name, &slot.schedule)
            || slot.manager.is_some_and(|manager| faults.manager_is_quarantined(manager));
    }

    /// Runs a part of the system's work with the board marked, panics caught and time taken.
    #[inline]
    fn watch<R>(
        &mut self,
        runs: u64,
        work: impl FnOnce(&mut SystemWithAccess) -> R,
    ) -> Result<R, String> {
        let outer = self.board.running.load(Relaxed);
        self.board.running.store(self.mark, Relaxed);
        let started = self.board.profiling.load(Relaxed).then(Instant::now);
        let result = catch(|| work(&mut self.inner));
        if let Some(started) = started {
            let nanoseconds = started.elapsed().as_nanos() as u64;
            self.slot.runs.fetch_add(runs, Relaxed);
            self.slot.total_ns.fetch_add(nanoseconds, Relaxed);
            self.slot.longest_ns.fetch_max(nanoseconds, Relaxed);
        }
        self.board.running.store(outer, Relaxed);
        result
    }

    fn fail(&mut self, world: &mut World, message: &str) {
        self.failing = true;
        Faults::system_failed(world, &self.slot, message.trim_end());
    }
}

impl System for Guard {
    type In = ();
    type Out = ();

    fn run_without_applying_deferred(
        &mut self,
        (): (),
        world: &mut World,
    ) -> Result<(), RunSystemError> {
        let epoch = self.board.epoch.load(Relaxed);
        if self.epoch != Some(epoch) {
            self.look_up_standing(world, epoch);
        }
        if self.skipped {
            return Ok(());
        }
        match self.watch(1, |inner| inner.run_without_applying_deferred((), world)) {
            Err(panic) => self.fail(world, &panic),
            Ok(Err(RunSystemError::Failed(error)))
                if matches!(error.severity(), Severity::Error | Severity::Panic) =>
            {
                self.fail(world, &error.to_string());
            }
            // A system that Bevy skips, or that only warns, has not failed.
            Ok(result) => {
                self.ran_well = true;
                return result;
            }
        }
        Ok(())
    }

    fn apply_deferred(&mut self, world: &mut World) {
        let ran_well = std::mem::take(&mut self.ran_well);
        if self.inner.has_deferred()
            && let Err(panic) = self.watch(0, |inner| inner.apply_deferred(world))
        {
            if ran_well {
                self.fail(world, &panic);
            }
        } else if ran_well {
            if std::mem::take(&mut self.failing) {
                world.resource_mut::<Faults>().succeeded(&self.slot.name, &self.slot.schedule);
            }
            self.done = self.slot.cadence == Cadence::Once;
            self.skipped = self.done;
        }
    }

    unsafe fn run_unsafe(&mut self, (): (), world: UnsafeWorldCell) -> Result<(), RunSystemError> {
        // SAFETY: this system reports exactly the inner one's access and flags, so what the
        // caller guarantees for it holds for the inner one.
        unsafe { self.inner.run_unsafe((), world) }
    }

    fn name(&self) -> DebugName {
        self.inner.name()
    }

    fn system_type(&self) -> TypeId {
        self.inner.system_type()
    }

    fn flags(&self) -> SystemStateFlags {
        self.inner.flags()
    }

    fn queue_deferred(&mut self, world: DeferredWorld) {
        self.inner.queue_deferred(world);
    }

    fn initialize(&mut self, world: &mut World) -> SystemAccess {
        self.inner.initialize(world)
    }

    fn check_change_tick(&mut self, check: CheckChangeTicks) {
        self.inner.check_change_tick(check);
    }

    fn default_system_sets(&self) -> Vec<InternedSystemSet> {
        self.inner.default_system_sets()
    }

    fn get_last_run(&self) -> Tick {
        self.inner.get_last_run()
    }

    fn set_last_run(&mut self, last_run: Tick) {
        self.inner.set_last_run(last_run);
    }
}

//! The wrapper around each system of a guarded schedule: it catches, skips and times.
//!
//! `System` has one unsafe method, which a wrapper must forward.
#![expect(unsafe_code, reason = "implementing `System` takes one forwarding unsafe fn")]

use std::any::{Any, TypeId};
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
use super::catch::{catch_within, describe};
use super::faults::Faults;

pub(super) struct Guard {
    inner: SystemWithAccess,
    /// The inner system's. The executor asks for both on every run.
    system_type: TypeId,
    flags: SystemStateFlags,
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
    /// Whether it runs only until it has succeeded, and whether it has.
    once: bool,
    done: bool,
}

impl Guard {
    pub(super) fn new(inner: SystemWithAccess, slot: Slot, board: Arc<Board>) -> Self {
        let (once, slot) = (slot.cadence == Cadence::Once, Arc::new(slot));
        let mark = {
            let mut slots = board.slots();
            slots.push(slot.clone());
            slots.len()
        };
        let (skipped, failing, ran_well, done) = (false, false, false, false);
        let (system_type, flags, epoch) = (inner.system_type(), inner.flags(), None);
        Self {
            inner,
            system_type,
            flags,
            slot,
            board,
            mark,
            epoch,
            skipped,
            failing,
            ran_well,
            once,
            done,
        }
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
    #[inline(always)]
    fn watch<R>(
        &mut self,
        runs: u64,
        work: impl FnOnce(&mut SystemWithAccess) -> R,
    ) -> Result<R, Box<dyn Any + Send>> {
        let (board, inner) = (&*self.board, &mut self.inner);
        let outer = board.running.load(Relaxed);
        board.running.store(self.mark, Relaxed);
        let started = board.profiling.load(Relaxed).then(Instant::now);
        let result = catch_within(|| work(inner));
        if let Some(started) = started {
            self.slot.record(runs, started);
        }
        board.running.store(outer, Relaxed);
        result
    }

    /// Deals with a run that didn't end in `Ok`.
    #[cold]
    fn judge(&mut self, world: &mut World, error: RunSystemError) -> Result<(), RunSystemError> {
        match error {
            RunSystemError::Failed(error)
                if matches!(error.severity(), Severity::Error | Severity::Panic) =>
            {
                self.fail(world, &error.to_string());
                Ok(())
            }
            // A system that Bevy skips, or that only warns, has not failed.
            mild => {
                self.ran_well = true;
                Err(mild)
            }
        }
    }

    #[cold]
    fn fail(&mut self, world: &mut World, message: &str) {
        self.failing = true;
        Faults::system_failed(world, &self.slot, message.trim_end());
    }

    #[cold]
    fn succeed(&mut self, world: &mut World) {
        if std::mem::take(&mut self.failing) {
            world.resource_mut::<Faults>().succeeded(&self.slot.name, &self.slot.schedule);
        }
        self.done = self.once;
        self.skipped = self.once;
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
        // The error is large, and copying it out of the catch would stall even a run without one.
        let mut error = None;
        let run = |inner: &mut SystemWithAccess| {
            if let Err(found) = inner.run_without_applying_deferred((), world) {
                error = Some(found);
            }
        };
        match self.watch(1, run) {
            Err(panic) => self.fail(world, &describe(&*panic)),
            Ok(()) if let Some(error) = error => return self.judge(world, error),
            Ok(()) => self.ran_well = true,
        }
        Ok(())
    }

    fn apply_deferred(&mut self, world: &mut World) {
        let ran_well = std::mem::take(&mut self.ran_well);
        if self.flags.contains(SystemStateFlags::DEFERRED)
            && let Err(panic) = self.watch(0, |inner| inner.apply_deferred(world))
        {
            let message = describe(&*panic);
            if ran_well {
                self.fail(world, &message);
            }
        } else if ran_well && (self.failing || self.once) {
            self.succeed(world);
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
        self.system_type
    }

    fn flags(&self) -> SystemStateFlags {
        self.flags
    }

    fn queue_deferred(&mut self, world: DeferredWorld) {
        self.inner.queue_deferred(world);
    }

    fn initialize(&mut self, world: &mut World) -> SystemAccess {
        let access = self.inner.initialize(world);
        self.flags = self.inner.flags();
        access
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

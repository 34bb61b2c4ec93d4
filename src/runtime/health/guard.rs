//! The wrapper around each system of a guarded schedule: it catches, skips and times.
//!
//! `System` has one unsafe method, which a wrapper must forward.
#![expect(unsafe_code, reason = "implementing `System` takes one forwarding unsafe fn")]

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bevy_ecs::change_detection::{CheckChangeTicks, Tick};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedSystemSet, SystemWithAccess};
use bevy_ecs::system::{RunSystemError, SystemAccess, SystemStateFlags};
use bevy_ecs::world::DeferredWorld;
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;
use bevy_utils::prelude::DebugName;

use super::activity::{ActivityState, Cadence, GuardedSystem};
use super::faults::Faults;
use super::schedules::Guards;
use crate::runtime::unwind::catch::{catch_panic, catch_within, describe};
use crate::runtime::unwind::incidents::{Failure, Listening, Mark, is_severe};
use crate::runtime::unwind::repair::repair;

type Caught = Result<(), Box<dyn Any + Send>>;

pub(super) struct Guard {
    inner: SystemWithAccess,
    /// Copies of the inner system's type and flags, since the executor asks for both on every run.
    system_type: TypeId,
    flags: SystemStateFlags,
    system: Arc<GuardedSystem>,
    activity: Arc<ActivityState>,
    /// What `ActivityState::running` holds while this system runs.
    number: usize,
    /// The activity's epoch when `skipped`, `failing` and `traced` were last looked up.
    epoch: Option<u32>,
    skipped: bool,
    /// Whether a run of failures may be open, which a success must end.
    failing: bool,
    traced: bool,
    /// Set from a run without failure until its commands are applied, which may still fail.
    ran_well: bool,
    /// The failure of a run beside other systems. It is listed when the commands are applied.
    unlisted: Option<Box<str>>,
    /// Whether it runs only until it has succeeded, and whether it has.
    once: bool,
    done: bool,
}

impl Guard {
    pub(super) fn new(
        inner: SystemWithAccess,
        system: GuardedSystem,
        activity: Arc<ActivityState>,
    ) -> Self {
        let system = Arc::new(system);
        let number = {
            let mut systems = activity.systems();
            systems.push(system.clone());
            systems.len()
        };
        Self {
            system_type: inner.system_type(),
            flags: inner.flags(),
            once: system.cadence == Cadence::Once,
            inner,
            system,
            activity,
            number,
            epoch: None,
            skipped: false,
            failing: false,
            traced: false,
            ran_well: false,
            unlisted: None,
            done: false,
        }
    }

    #[inline(always)]
    fn is_skipped(&mut self) -> bool {
        let epoch = self.activity.epoch.load(Relaxed);
        if self.epoch != Some(epoch) {
            self.look_up_faults(epoch);
        }
        self.skipped
    }

    #[cold]
    fn look_up_faults(&mut self, epoch: u32) {
        self.epoch = Some(epoch);
        self.failing = self.system.failing.load(Relaxed);
        self.skipped = self.done || self.system.quarantined.load(Relaxed);
        self.traced = self.activity.tracing.load(Relaxed);
    }

    /// Runs a part of the system's work while it shows as running, with panics caught and time taken.
    #[inline(always)]
    fn run_watched(&mut self, runs: u64, work: impl FnOnce(&mut SystemWithAccess)) -> Caught {
        let (activity, inner) = (&*self.activity, &mut self.inner);
        let outer = activity.running.load(Relaxed);
        activity.running.store(self.number, Relaxed);
        let started = activity.profiling.load(Relaxed).then(Instant::now);
        let result = catch_within(|| work(inner));
        if let Some(started) = started {
            self.system.record(runs, started);
        }
        activity.running.store(outer, Relaxed);
        result
    }

    /// Deals with a run that may not have gone well. An error that is no fault is handed back.
    #[cold]
    fn conclude_run(
        &mut self,
        world: &mut World,
        (mark, caught): (Mark, Caught),
        error: Option<RunSystemError>,
    ) -> Result<(), RunSystemError> {
        let (own, mild) = sort_error(error);
        // No other system can spawn or despawn as it runs.
        let may_be_half_done = self.inner.access().is_exclusive();
        match self.take_failure(world, mark, caught, may_be_half_done).or(own) {
            Some(message) => self.fail(world, &message),
            None => self.ran_well = true,
        }
        self.trace(world);
        mild
    }

    #[cold]
    fn conclude_commands(&mut self, world: &mut World, mark: Mark, caught: Caught) {
        if let Some(message) = self.take_failure(world, mark, caught, true)
            && std::mem::take(&mut self.ran_well)
        {
            self.fail(world, &message);
        }
        self.trace(world);
    }

    /// The message of what has failed since `mark`, if anything has.
    fn take_failure(
        &self,
        world: &mut World,
        mark: Mark,
        caught: Caught,
        may_be_half_done: bool,
    ) -> Option<String> {
        let panic = caught.err().map(|panic| describe(&*panic));
        for (condition, message) in mark.take_conditions() {
            let place = format!("a schedule that {} runs", self.system.name);
            Faults::report_now(world, &condition, &place, &message);
        }
        let failure = mark.take_failure(panic);
        if may_be_half_done && !mark.is_clean() {
            // With no failure, the system has caught a panic itself, which does the same harm.
            let caught = || Failure::panic(format!("{} has caught a panic", self.system.name));
            repair(world, &failure.clone().unwrap_or_else(caught));
        }
        failure.map(|failure| failure.message)
    }

    fn trace(&self, world: &mut World) {
        if self.traced {
            Guards::trace(world, &self.system, self.inner.access());
        }
    }

    #[cold]
    fn fail(&mut self, world: &mut World, message: &str) {
        self.failing = true;
        Faults::system_failed(world, &self.system, message.trim_end());
    }

    #[cold]
    fn succeed(&mut self, world: &mut World) {
        if std::mem::take(&mut self.failing) {
            self.system.failing.store(false, Relaxed);
            world.resource_mut::<Faults>().succeeded(&self.system.name, &self.system.schedule);
        }
        self.done = self.once;
        self.skipped = self.once;
    }
}

/// Returns the message of an error that is a fault. A system that Bevy skips, or that only warns,
/// has not failed, and its error goes on to the executor.
fn sort_error(error: Option<RunSystemError>) -> (Option<String>, Result<(), RunSystemError>) {
    match error {
        Some(RunSystemError::Failed(error)) if is_severe(&error) => {
            (Some(error.to_string()), Ok(()))
        }
        mild => (None, mild.map_or(Ok(()), Err)),
    }
}

impl System for Guard /* With Bevy's `hotpatching`, turn on this crate's too. */ {
    type In = ();
    type Out = ();

    fn run_without_applying_deferred(
        &mut self,
        (): (),
        world: &mut World,
    ) -> Result<(), RunSystemError> {
        if self.is_skipped() {
            return Ok(());
        }
        // The error is large, and copying it out of the catch would stall even a run without one.
        let (mut error, mark) = (None, Mark::now());
        let caught = self.run_watched(1, |inner| {
            if let Err(found) = inner.run_without_applying_deferred((), world) {
                error = Some(found);
            }
        });
        if caught.is_err() || error.is_some() || !mark.is_clean() || self.traced {
            return self.conclude_run(world, (mark, caught), error);
        }
        self.ran_well = true;
        Ok(())
    }

    fn apply_deferred(&mut self, world: &mut World) {
        if let Some(message) = self.unlisted.take() {
            self.fail(world, &message);
        }
        if self.flags.contains(SystemStateFlags::DEFERRED) {
            let mark = Mark::now();
            let caught = self.run_watched(0, |inner| inner.apply_deferred(world));
            if caught.is_err() || !mark.is_clean() || self.traced {
                self.conclude_commands(world, mark, caught);
            }
        }
        if std::mem::take(&mut self.ran_well) && (self.failing || self.once) {
            self.succeed(world);
        }
    }

    /// Runs the system beside others, on any thread, and so touches the world only through it.
    unsafe fn run_unsafe(&mut self, (): (), world: UnsafeWorldCell) -> Result<(), RunSystemError> {
        if self.is_skipped() {
            return Ok(());
        }
        let (_listening, mark) = (Listening::to(world.id()), Mark::now());
        let started = self.activity.profiling.load(Relaxed).then(Instant::now);
        self.system.runs_beside.store(true, Relaxed);
        // SAFETY: The caller guarantees that nothing conflicts with this system's access, and that
        // it is on the right thread for its flags. `initialize` and `flags` report exactly the
        // inner system's, so the same holds for that one.
        let caught = catch_panic(|| unsafe { self.inner.run_unsafe((), world) }.err());
        self.system.runs_beside.store(false, Relaxed);
        if let Some(started) = started {
            self.system.record(1, started);
        }
        let (error, panic) = caught.map_or_else(|panic| (None, Some(panic)), |error| (error, None));
        let (own, mild) = sort_error(error);
        let failure = mark.take_failure(panic).map(|failure| failure.message).or(own);
        (self.ran_well, self.unlisted) = (failure.is_none(), failure.map(Box::from));
        mild
    }

    #[cfg(feature = "hotpatching")]
    fn refresh_hotpatch(&mut self) {
        self.inner.refresh_hotpatch();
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

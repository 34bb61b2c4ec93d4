//! What the serial executor meets in place of a system, and before each list of run conditions.
#![expect(unsafe_code, reason = "implementing `System` takes an unsafe fn")]

use std::any::TypeId;
use std::sync::Arc;
use std::time::Instant;

use bevy_ecs::change_detection::{CheckChangeTicks, Tick};
use bevy_ecs::prelude::*;
use bevy_ecs::system::{RunSystemError, SystemAccess, SystemStateFlags};
use bevy_ecs::world::DeferredWorld;
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;
use bevy_utils::prelude::DebugName;

use super::waiting::{Member, Trial, Waiting};

/// Reading the clock costs as much as a trivial system, so only one run in this many is timed. It
/// is a prime, so as not to keep missing a system that does its work at an interval.
const RUNS_PER_SAMPLE: u32 = 13;

/// Runs a system at once, or leaves it waiting.
pub(super) struct StandIn {
    member: Arc<Member>,
    waiting: Arc<Waiting>,
    may_wait: bool,
    always_waits: bool,
    runs_to_sample: u32,
    /// Copies of the system's type and flags, since the executor asks for both on every run.
    system_type: TypeId,
    flags: SystemStateFlags,
}

impl StandIn {
    pub(super) fn new(member: Member, may_wait: bool, waiting: Arc<Waiting>) -> Self {
        let system_type = member.system().system_type();
        let flags = member.system().flags();
        let member = Arc::new(member);
        let (always_waits, runs_to_sample) = (false, 0);
        Self { member, waiting, may_wait, always_waits, runs_to_sample, system_type, flags }
    }
}

impl System for StandIn {
    type In = ();
    type Out = ();

    fn run_without_applying_deferred(
        &mut self,
        (): (),
        world: &mut World,
    ) -> Result<(), RunSystemError> {
        let is_held_up = self.waiting.holds_up(self.member.number);
        if self.may_wait && (is_held_up || self.always_waits || self.member.is_costly()) {
            self.waiting.add(self.member.clone());
            return Ok(());
        } else if is_held_up {
            self.waiting.run_all(world);
        }
        let started = (self.runs_to_sample == 0).then(Instant::now);
        self.runs_to_sample = self.runs_to_sample.checked_sub(1).unwrap_or(RUNS_PER_SAMPLE - 1);
        let result = self.member.system().run_without_applying_deferred((), world);
        started.inspect(|&started| self.member.note_run(started));
        result
    }

    fn apply_deferred(&mut self, world: &mut World) {
        self.waiting.run_all(world);
        self.member.system().apply_deferred(world);
    }

    /// Only an executor that a user has put in place of ours calls this.
    unsafe fn run_unsafe(&mut self, (): (), world: UnsafeWorldCell) -> Result<(), RunSystemError> {
        // SAFETY: `initialize` and `flags` report exactly the inner system's, so what the caller
        // guarantees for this one holds for that one.
        unsafe { self.member.system().run_unsafe((), world) }
    }

    #[cfg(feature = "hotpatching")]
    fn refresh_hotpatch(&mut self) {
        self.member.system().refresh_hotpatch();
    }

    fn name(&self) -> DebugName {
        self.member.system().name()
    }

    fn system_type(&self) -> TypeId {
        self.system_type
    }

    fn flags(&self) -> SystemStateFlags {
        self.flags
    }

    fn queue_deferred(&mut self, world: DeferredWorld) {
        self.member.system().queue_deferred(world);
    }

    fn initialize(&mut self, world: &mut World) -> SystemAccess {
        self.always_waits = Trial::Reversed.is_on(world);
        self.member.system().initialize(world)
    }

    fn check_change_tick(&mut self, check: CheckChangeTicks) {
        self.member.system().check_change_tick(check);
    }

    fn get_last_run(&self) -> Tick {
        self.member.system().get_last_run()
    }

    fn set_last_run(&mut self, last_run: Tick) {
        self.member.system().set_last_run(last_run);
    }
}

/// A condition that is always true. It first runs the systems that wait, if the conditions after it
/// need one of them. The serial executor hands a condition the whole world, which allows that.
pub(super) struct BeforeConditions {
    number: usize,
    waiting: Arc<Waiting>,
}

impl BeforeConditions {
    pub(super) fn new(number: usize, waiting: Arc<Waiting>) -> Self {
        Self { number, waiting }
    }
}

// SAFETY: A read-only system may not write through the world that `run_unsafe` gets, and this one
// doesn't touch that world.
unsafe impl ReadOnlySystem for BeforeConditions {}

impl System for BeforeConditions {
    type In = ();
    type Out = bool;

    fn run(&mut self, (): (), world: &mut World) -> Result<bool, RunSystemError> {
        if self.waiting.holds_up_conditions(self.number) {
            self.waiting.run_all(world);
        }
        Ok(true)
    }

    unsafe fn run_unsafe(&mut self, (): (), _: UnsafeWorldCell) -> Result<bool, RunSystemError> {
        Ok(true)
    }

    #[cfg(feature = "hotpatching")]
    fn refresh_hotpatch(&mut self) {}

    fn name(&self) -> DebugName {
        DebugName::type_name::<Self>()
    }

    fn flags(&self) -> SystemStateFlags {
        SystemStateFlags::empty()
    }

    fn initialize(&mut self, _: &mut World) -> SystemAccess {
        SystemAccess::None
    }

    fn apply_deferred(&mut self, _: &mut World) {}

    fn queue_deferred(&mut self, _: DeferredWorld) {}

    fn check_change_tick(&mut self, _: CheckChangeTicks) {}

    fn get_last_run(&self) -> Tick {
        Tick::new(0)
    }

    fn set_last_run(&mut self, _: Tick) {}
}

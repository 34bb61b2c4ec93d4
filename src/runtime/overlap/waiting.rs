//! The systems of one schedule whose turn has come, and that have not run yet.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bevy_ecs::error::ErrorContext;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{FixedBitSet, SystemWithAccess};
use bevy_ecs::system::RunSystemError;

use super::side_by_side::Batch;
use crate::runtime::pool::{Pool, lock};
use crate::runtime::unwind::catch::catch_panic;

/// How `verify` runs an app that asks for overlap.
#[derive(Resource, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trial {
    /// One system at a time, which defines the result.
    Serial,
    /// Every system that can wait does, and the latest runs first.
    Reversed,
}

impl Trial {
    pub(super) fn is_on(self, world: &World) -> bool {
        world.get_resource() == Some(&self)
    }
}

/// A system that takes less is not worth handing to another thread.
const COSTLY: Duration = Duration::from_micros(10);

/// A guarded system, with what it costs.
pub(super) struct Member {
    pub(super) number: usize,
    system: Mutex<SystemWithAccess>,
    /// A running mean, in which the last run that was timed counts for half.
    cost_ns: AtomicU64,
}

impl Member {
    pub(super) fn new(number: usize, system: SystemWithAccess) -> Self {
        Self { number, system: Mutex::new(system), cost_ns: AtomicU64::new(0) }
    }

    pub(super) fn system(&self) -> MutexGuard<'_, SystemWithAccess> {
        lock(&self.system)
    }

    pub(super) fn cost(&self) -> Duration {
        Duration::from_nanos(self.cost_ns.load(Relaxed))
    }

    pub(super) fn is_costly(&self) -> bool {
        self.cost() >= COSTLY
    }

    pub(super) fn note_run(&self, started: Instant) {
        self.cost_ns.store(((self.cost() + started.elapsed()) / 2).as_nanos() as u64, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    /// Whether any system waits, for a look that takes no lock.
    any: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each system, by number, those that it must follow if they wait. Every two systems whose
    /// access conflicts are in each other's set.
    joined_to_systems: Vec<FixedBitSet>,
    joined_to_conditions: Vec<FixedBitSet>,
    numbers: FixedBitSet,
    batch: Batch<Arc<Member>>,
}

impl Waiting {
    pub(super) fn set_joins(&self, of_systems: Vec<FixedBitSet>, of_conditions: Vec<FixedBitSet>) {
        let mut state = lock(&self.state);
        state.numbers.grow(of_systems.len());
        (state.joined_to_systems, state.joined_to_conditions) = (of_systems, of_conditions);
    }

    /// Whether the system with this number is joined to one that waits.
    pub(super) fn holds_up(&self, system: usize) -> bool {
        self.any.load(Relaxed) && {
            let state = lock(&self.state);
            !state.joined_to_systems[system].is_disjoint(&state.numbers)
        }
    }

    pub(super) fn holds_up_conditions(&self, number: usize) -> bool {
        self.any.load(Relaxed) && {
            let state = lock(&self.state);
            !state.joined_to_conditions[number].is_disjoint(&state.numbers)
        }
    }

    pub(super) fn add(&self, member: Arc<Member>) {
        let State { joined_to_systems, numbers, batch, .. } = &mut *lock(&self.state);
        let joined = &joined_to_systems[member.number];
        numbers.insert(member.number);
        batch.push(member.cost(), member, &|earlier| joined.contains(earlier.number));
        self.any.store(true, Relaxed);
    }

    /// Runs every system that waits. Their commands are left for the executor to apply.
    #[inline]
    pub(super) fn run_all(&self, world: &mut World) {
        if self.any.load(Relaxed) {
            self.run_batch(world);
        }
    }

    fn run_batch(&self, world: &mut World) {
        self.any.store(false, Relaxed);
        let mut state = lock(&self.state);
        state.numbers.clear();
        let (pool, reversed) = (world.resource::<Pool>().clone(), Trial::Reversed.is_on(world));
        let (log, world) = (world.fallback_error_handler(), world.as_unsafe_world_cell());
        state.batch.run(&pool, reversed, &|member| {
            let (mut system, started) = (member.system(), Instant::now());
            // SAFETY: Nothing that conflicts with this system's access may run meanwhile, and it
            // must be free to run on any thread. This function holds the whole world until the
            // batch has ended, and the batch never runs two joined systems at once, as all are whose
            // access conflicts. Only systems that are `Send` and not exclusive may wait.
            #[expect(unsafe_code, reason = "Bevy has no safe way to run two systems at once")]
            let result = unsafe { system.run_unsafe((), world) };
            member.note_run(started);
            // The guard has caught any panic or fault, so this is a remark for the log at most.
            if let Err(RunSystemError::Failed(remark)) = result {
                let (name, last_run) = (system.name(), system.get_last_run());
                let _ = catch_panic(|| log(remark, ErrorContext::System { name, last_run }));
            }
        });
    }
}

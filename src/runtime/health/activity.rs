//! What the guards share with the rest of the program, and with other threads.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bevy_ecs::prelude::*;

use super::spans::{self, Work};

/// How a schedule's runs relate to the simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cadence {
    /// Part of a step. Its systems' failures and quarantine are saved state.
    Step,
    /// Once a frame, or by wall time.
    Frame,
    /// Each system runs until it has succeeded once. A failure quarantines its whole manager.
    Once,
}

/// One guarded system.
#[derive(Debug)]
pub(crate) struct GuardedSystem {
    /// The system's name, numbered if its schedule has several of that name.
    pub(crate) name: String,
    pub(crate) schedule: String,
    pub(super) cadence: Cadence,
    pub(super) manager: Option<&'static str>,
    pub(crate) phase: Option<&'static str>,
    pub(super) critical: bool,
    /// What the list of faults says of it, for a guard that has no access to the world.
    pub(super) quarantined: AtomicBool,
    pub(super) failing: AtomicBool,
    /// Whether it runs now, on any thread, beside other systems.
    pub(super) runs_beside: AtomicBool,
    pub(super) runs: AtomicU64,
    pub(super) total_ns: AtomicU64,
    pub(super) longest_ns: AtomicU64,
}

impl GuardedSystem {
    /// Adds the time since `started` to the profile, and to this thread's part of a trace. With
    /// no `runs`, it is the time of the system's commands.
    #[cold]
    pub(super) fn record(self: &Arc<Self>, runs: u64, started: Instant) {
        let nanoseconds = started.elapsed().as_nanos() as u64;
        self.runs.fetch_add(runs, Ordering::Relaxed);
        self.total_ns.fetch_add(nanoseconds, Ordering::Relaxed);
        self.longest_ns.fetch_max(nanoseconds, Ordering::Relaxed);
        if spans::are_on() {
            let work = if runs == 0 { Work::Commands } else { Work::System };
            spans::note(work(self.clone()), started);
        }
    }
}

/// What every clone of an [`Activity`] shares.
#[derive(Debug, Default)]
pub(crate) struct ActivityState {
    /// Rises whenever quarantine or a halt changes, or a schedule breaks, so that the guards and
    /// the driver look those up only then.
    pub(super) epoch: AtomicU32,
    pub(super) profiling: AtomicBool,
    /// Whether guards call the [tracer](super::schedules::Guards::trace_with).
    pub(super) tracing: AtomicBool,
    /// The number of the system that is running, counted from 1 in `systems`; 0 if none is.
    pub(super) running: AtomicUsize,
    systems: Mutex<Vec<Arc<GuardedSystem>>>,
    /// What the stepping thread does that is no guarded system.
    task: Mutex<Option<String>>,
}

impl ActivityState {
    pub(super) fn systems(&self) -> MutexGuard<'_, Vec<Arc<GuardedSystem>>> {
        self.systems.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn task(&self) -> MutexGuard<'_, Option<String>> {
        self.task.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Names what the stepping thread does, until it is dropped.
#[must_use]
pub(crate) struct Task {
    activity: Activity,
    outer: Option<String>,
}

impl Drop for Task {
    fn drop(&mut self) {
        *self.activity.0.task() = self.outer.take();
    }
}

/// Tells any thread which system is running, even while that system is stuck. Clone it.
#[derive(Resource, Clone, Debug, Default)]
pub struct Activity(pub(super) Arc<ActivityState>);

impl Activity {
    #[inline]
    pub(crate) fn epoch(&self) -> u32 {
        self.0.epoch.load(Ordering::Relaxed)
    }

    pub(super) fn raise_epoch(&self) {
        self.0.epoch.fetch_add(1, Ordering::Relaxed);
    }

    /// The cadence of the guarded system that is running now.
    pub(super) fn running_cadence(&self) -> Option<Cadence> {
        let index = self.0.running.load(Ordering::Relaxed).checked_sub(1)?;
        Some(self.0.systems().get(index)?.cadence)
    }

    pub(super) fn manager_of(&self, system: &str, schedule: &str) -> Option<&'static str> {
        self.0
            .systems()
            .iter()
            .find(|known| known.name == system && known.schedule == schedule)?
            .manager
    }

    /// Notes work that may take long and is no guarded system. `what` follows "waits for".
    pub(crate) fn begin(&self, what: impl Into<String>) -> Task {
        Task { activity: self.clone(), outer: self.0.task().replace(what.into()) }
    }

    /// The innermost task that has begun, or else the running system.
    pub(crate) fn busy_in(&self) -> Option<String> {
        let task = self.0.task().clone();
        task.or_else(|| self.running_system())
    }

    /// The guarded system that is running now, as "system in schedule". Of several that run side by
    /// side, it is one.
    pub fn running_system(&self) -> Option<String> {
        let systems = self.0.systems();
        let beside = systems.iter().find(|system| system.runs_beside.load(Ordering::Relaxed));
        let alone = || systems.get(self.0.running.load(Ordering::Relaxed).checked_sub(1)?);
        beside.or_else(alone).map(|system| format!("{} in {}", system.name, system.schedule))
    }
}

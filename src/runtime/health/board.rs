//! What the guards share with the rest of the program, and with other threads.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bevy_ecs::prelude::*;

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
pub(crate) struct Slot {
    /// The system's name, numbered if its schedule has several of that name.
    pub(super) name: String,
    pub(super) schedule: String,
    pub(super) cadence: Cadence,
    pub(super) manager: Option<&'static str>,
    pub(super) phase: Option<&'static str>,
    pub(super) critical: bool,
    pub(super) runs: AtomicU64,
    pub(super) total_ns: AtomicU64,
    pub(super) longest_ns: AtomicU64,
}

impl Slot {
    /// Adds the time since `started` to the profile.
    #[cold]
    pub(super) fn record(&self, runs: u64, started: Instant) {
        let nanoseconds = started.elapsed().as_nanos() as u64;
        self.runs.fetch_add(runs, Ordering::Relaxed);
        self.total_ns.fetch_add(nanoseconds, Ordering::Relaxed);
        self.longest_ns.fetch_max(nanoseconds, Ordering::Relaxed);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Board {
    /// Rises whenever quarantine or a halt changes, or a schedule breaks, so that the guards and
    /// the driver look those up only then.
    pub(super) epoch: AtomicU32,
    pub(super) profiling: AtomicBool,
    /// One more than the index of the slot that is running, or 0.
    pub(super) running: AtomicUsize,
    slots: Mutex<Vec<Arc<Slot>>>,
}

impl Board {
    pub(super) fn slots(&self) -> MutexGuard<'_, Vec<Arc<Slot>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells any thread which system is running, even while that system is stuck. Clone it.
#[derive(Resource, Clone, Debug, Default)]
pub struct Activity(pub(super) Arc<Board>);

impl Activity {
    #[inline]
    pub(crate) fn epoch(&self) -> u32 {
        self.0.epoch.load(Ordering::Relaxed)
    }

    pub(super) fn raise_epoch(&self) {
        self.0.epoch.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn manager_of(&self, system: &str, schedule: &str) -> Option<&'static str> {
        self.0.slots().iter().find(|it| it.name == system && it.schedule == schedule)?.manager
    }

    /// The guarded system that is running now, as "system in schedule".
    pub fn running_system(&self) -> Option<String> {
        let index = self.0.running.load(Ordering::Relaxed).checked_sub(1)?;
        self.0.slots().get(index).map(|slot| format!("{} in {}", slot.name, slot.schedule))
    }
}

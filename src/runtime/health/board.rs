//! What the guards share with the rest of the program, and with other threads.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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

#[derive(Debug, Default)]
pub(crate) struct Board {
    /// Rises whenever quarantine changes, so that guards look up their standing only then.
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
    /// The guarded system that is running now, as "system in schedule".
    pub fn running_system(&self) -> Option<String> {
        let index = self.0.running.load(Ordering::Relaxed).checked_sub(1)?;
        self.0.slots().get(index).map(|slot| format!("{} in {}", slot.name, slot.schedule))
    }
}

//! Where a command comes from, and what that means while a record is played.
//!
//! Steps that are played again send their commands again, and the record holds those already. So
//! what the simulation sends must be told from what a person does, though both use one queue.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Where a command comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommandOrigin {
    /// A person: HTTP, the console, another thread, or a system outside the simulation's schedules,
    /// as in `Update`.
    Outside,
    /// A system in one of the simulation's schedules, or a manager, with or without a thread.
    Simulation,
    /// The [`Agenda`](crate::Agenda).
    Agenda,
    /// A journal or the history, as it is played.
    Journal,
}

/// What becomes of commands that would change a world whose steps follow a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Playback {
    /// No record is played.
    #[default]
    Off,
    /// All are dropped.
    Journal,
    /// The simulation's are dropped. A person's is applied, and ends the playback.
    Past,
    /// The simulation's are dropped, and a person's is refused.
    Seeking,
}

thread_local! {
    static IS_SIMULATING: Cell<bool> = const { Cell::new(false) };
    static IS_MANAGER: Cell<bool> = const { Cell::new(false) };
}

/// Counts all that this thread sends as the simulation's own.
pub(crate) fn become_manager_thread() {
    IS_MANAGER.set(true);
}

/// Whether this thread is running the simulation's schedules now.
pub(crate) fn is_simulating() -> bool {
    IS_SIMULATING.get()
}

/// Whether a thread that hands out work is the simulation's own at that moment.
#[derive(Clone, Copy)]
pub(crate) struct Caller(bool);

impl Caller {
    pub(crate) fn this_thread() -> Self {
        Self(is_simulating() || IS_MANAGER.get())
    }
}

/// Runs `work` on a thread that helps `caller`, so that a command has the same origin whichever of
/// them sends it.
pub(crate) fn on_behalf_of(caller: Caller, work: impl FnOnce()) {
    let before = IS_SIMULATING.replace(caller.0);
    work();
    IS_SIMULATING.set(before);
}

/// What the senders of one world know of it.
#[derive(Default)]
pub(super) struct Circumstances {
    /// As [`IS_SIMULATING`], for a system that runs on another thread than the stepping one.
    is_simulating: AtomicBool,
    pub(super) is_playing: AtomicBool,
}

impl Circumstances {
    /// The origin of a command that is sent now, through the world's own sender or a clone of it.
    pub(super) fn origin(&self, is_worlds_own: bool) -> CommandOrigin {
        let in_schedule = self.is_simulating.load(Relaxed) && (is_worlds_own || is_simulating());
        match in_schedule || IS_MANAGER.get() {
            true => CommandOrigin::Simulation,
            false => CommandOrigin::Outside,
        }
    }

    pub(super) fn act_as(self: &Arc<Self>, origin: CommandOrigin) -> Acting {
        let is_simulating = origin != CommandOrigin::Outside;
        Acting {
            circumstances: self.clone(),
            world_before: self.is_simulating.swap(is_simulating, Relaxed),
            thread_before: IS_SIMULATING.replace(is_simulating),
        }
    }
}

/// Decides the origin of what the stepping thread sends, until it is dropped.
#[must_use]
pub(crate) struct Acting {
    circumstances: Arc<Circumstances>,
    world_before: bool,
    thread_before: bool,
}

impl Drop for Acting {
    fn drop(&mut self) {
        self.circumstances.is_simulating.store(self.world_before, Relaxed);
        IS_SIMULATING.set(self.thread_before);
    }
}

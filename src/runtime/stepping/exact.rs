//! Steps that are asked for by number. They run flat out, past the plan and most holds.

use bevy_ecs::prelude::*;

/// Steps that were asked for by number, and where the running step stands in its frame.
#[derive(Resource, Clone, Copy, Debug, Default)]
pub struct Stepper {
    owed: u64,
    allowed: Option<u64>,
    pub(super) index_in_batch: u64,
    /// How many steps the app has run. Unlike the frame index, no load or seek turns it back.
    pub(crate) done: u64,
    /// Whether a frame ends after the step that asks the app to exit. Otherwise it goes on for its
    /// budget, and wall time decides the last state.
    pub(crate) stops_at_exit: bool,
    /// From this frame index on, no step runs until the visitors have been called.
    pub(super) visit_at: Option<u64>,
}

impl Stepper {
    /// Asks for `steps` more steps. They run flat out from the next frame on, even while paused,
    /// and wait for a late job instead of slowing down. Only a halt, or having no running world,
    /// stops them. Frames go on meanwhile, each as long as the frame budget.
    pub fn request(&mut self, steps: u64) {
        self.owed = self.owed.saturating_add(steps);
    }

    /// How many requested steps have not run yet.
    pub fn owed(&self) -> u64 {
        self.owed
    }

    /// Drops the requested steps that have not run yet.
    pub fn cancel(&mut self) {
        self.owed = 0;
    }

    /// Lets only `steps` more steps of any kind run, or any number with `None`, so that a paced
    /// run can end on an exact step.
    pub fn allow(&mut self, steps: Option<u64>) {
        self.allowed = steps;
    }

    /// What is left of that allowance.
    pub fn allowed(&self) -> Option<u64> {
        self.allowed
    }

    /// The running step's index among those of its frame, from 0. Wall time decides it, so use it
    /// only for presentation, such as refreshing a view once a batch.
    pub fn index_in_batch(&self) -> u64 {
        self.index_in_batch
    }

    #[inline]
    pub(super) fn is_visit_due(&self, frame: u64) -> bool {
        self.visit_at.is_some_and(|due| frame >= due)
    }

    /// Books a finished step, and returns what is left.
    #[inline]
    pub(super) fn count_step(&mut self) -> Self {
        self.owed = self.owed.saturating_sub(1);
        self.allowed = self.allowed.map(|steps| steps.saturating_sub(1));
        self.index_in_batch += 1;
        self.done += 1;
        *self
    }
}

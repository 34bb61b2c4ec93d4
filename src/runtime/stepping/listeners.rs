//! How the layers above learn that a step has ended, or the last one, and act between two steps,
//! without being imported here.

use bevy_ecs::prelude::*;

use super::exact::Stepper;

/// Why the world is visited between two steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visit {
    /// A frame has begun, or its steps are done. The world may be left standing here.
    AtRest,
    /// A step would run next.
    BeforeStep,
}

/// Returns the frame index past which no step may run until it has been called again.
type Visitor = fn(&mut World, Visit) -> Option<u64>;

/// Plain functions, since an observer for each step would cost as much as several systems.
#[derive(Resource, Default)]
pub(crate) struct StepListeners {
    /// Only the journal listens to steps, and only once something is recorded.
    after_step: Option<fn(&mut World, u64)>,
    visitors: Vec<Visitor>,
    shutdown: Vec<fn(&mut World)>,
}

impl StepListeners {
    /// Calls `listener` with the frame index after each step, once `AfterStep` has run.
    pub(crate) fn after_each_step(&mut self, listener: fn(&mut World, u64)) {
        self.after_step = Some(listener);
    }

    /// Calls `visitor` before and after each frame's steps, and before any step that it has asked
    /// to see. It may apply commands. Visitors that are added later are called first.
    pub(crate) fn visit_with(&mut self, visitor: Visitor) {
        self.visitors.insert(0, visitor);
    }

    /// Has the visitors called before the next step.
    pub(crate) fn ask_for_visit(world: &mut World) {
        world.resource_mut::<Stepper>().visit_at = Some(0);
    }

    pub(crate) fn visit(world: &mut World, visit: Visit) {
        let mut next = None;
        for index in 0..world.resource::<Self>().visitors.len() {
            let asked = world.resource::<Self>().visitors[index](world, visit);
            next = next.into_iter().chain(asked).min();
        }
        world.resource_mut::<Stepper>().visit_at = next;
    }

    /// Calls `listener` when the app exits, after the observers of `Shutdown`.
    pub(crate) fn on_shutdown(&mut self, listener: fn(&mut World)) {
        self.shutdown.push(listener);
    }

    #[inline]
    pub(super) fn step_ended(world: &mut World, frame: u64) {
        if let Some(listener) = world.resource::<Self>().after_step {
            listener(world, frame);
        }
    }

    pub(super) fn shut_down(world: &mut World) {
        for listener in world.resource::<Self>().shutdown.clone() {
            listener(world);
        }
    }
}

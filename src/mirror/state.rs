//! What travels from the simulation's thread to the window.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bevy_ecs::prelude::*;

use super::status::SimStatus;
use crate::SimId;
use crate::runtime::save::assembly::Column;

/// One mirrored type, on the simulation's thread.
pub(super) trait Source: Send + Sync {
    /// What to call it in a fault.
    fn name(&self) -> &'static str;

    /// Called once, before the app starts.
    fn prepare(&mut self, _: &mut World) -> Result<(), String> {
        Ok(())
    }

    /// Whether [`after_step`](Self::after_step) does anything.
    fn follows_steps(&self) -> bool {
        false
    }

    /// A step that is not shown only leads to the frame of a seek.
    fn after_step(&mut self, _: &mut World, _is_shown: bool) {}

    /// What has changed since the last call.
    fn capture(&mut self, world: &mut World, moment: &mut Moment) -> Option<Box<dyn Change>>;
}

/// What the sources of one capture share.
#[derive(Default)]
pub(super) struct Moment {
    /// Whether a tick, a command or a load lies between it and the last.
    #[cfg_attr(not(feature = "scenario"), expect(dead_code, reason = "only map layers ask"))]
    pub(super) is_eventful: bool,
    /// The entities that have lost a mirrored component, perhaps by being despawned.
    pub(super) diminished: Vec<SimId>,
}

/// The stretch of simulated time from one state to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub(super) from_s: f64,
    pub(super) to_s: f64,
}

/// How one mirrored type differs from the state before.
pub(super) trait Change: Send + Sync {
    /// The clock has entered the interval that ends with this state.
    fn begin(&mut self, _: &mut World, _: Interval) {}

    /// The clock is on its way through that interval.
    fn pass(&mut self, _: &mut World, _now_s: f64) {}

    /// Names the entities that [`apply`](Self::apply) needs, which are spawned if they are new.
    fn entities(&self, _each: &mut dyn FnMut(SimId)) {}

    /// The clock has reached this state. Components that are new on their entities go into
    /// `arrivals`, to be inserted together.
    fn apply(self: Box<Self>, world: &mut World, arrivals: &mut Vec<Column>);
}

pub(super) struct State {
    pub(super) time_s: f64,
    /// The wall time that the way from the state before should take.
    pub(super) lasts_s: f64,
    /// The wall time that really passed since that one, if the world was running.
    pub(super) gap_s: f64,
    /// Whether it doesn't follow from the state before, as after a load.
    pub(super) snaps: bool,
    pub(super) changes: Vec<Box<dyn Change>>,
    pub(super) despawned: Vec<SimId>,
}

/// The lock is held only to move these in or out, never during a step or a frame.
#[derive(Default)]
pub(super) struct Mail {
    pub(super) states: VecDeque<State>,
    pub(super) status: Option<SimStatus>,
}

pub(super) type Mailbox = Arc<Mutex<Mail>>;

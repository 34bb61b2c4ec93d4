//! The gap between two steps: commands, holds and late jobs are dealt with here, and nowhere else.
//!
//! Most gaps of a flat-out run are empty, and a resource look-up costs as much as a small system.
//! So [`Gap::skip`] reads only what a step can change, and leaves all else to [`Gap::cross`].

use std::time::Duration;

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;

use super::agenda::Agenda;
use super::apply::apply_queued;
use super::driver::{Driver, settle_holds};
use super::exact::Stepper;
use super::holds::Holds;
use super::life_cycle::{LifeCycle, Mode, WorldState};
use super::settings::SimSettings;
use crate::runtime::health::board::Activity;
use crate::runtime::health::faults::Faults;
use crate::runtime::health::schedules::Guards;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::inbox::{Inbox, Letter};

/// How a frame decides its number of steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Loading,
    Exact,
    Planned(u64),
}

/// Why a batch has no further step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Held,
    LateJob,
}

/// What the gaps of one frame share.
pub(super) struct Gap {
    pace: Pace,
    /// Whether the batch runs steps that were asked for by number, and so ends with the last.
    requested: bool,
    /// How long to wait for a late job.
    patience: Duration,
    letters: Receiver<Letter>,
    activity: Activity,
    /// The board's epoch after the last crossing. A halt, a load or a broken schedule raises it.
    epoch: u32,
}

impl Gap {
    pub(super) fn new(world: &World, pace: Pace) -> Self {
        Self {
            pace,
            requested: world.resource::<Stepper>().owed() > 0,
            patience: world.resource::<SimSettings>().frame_budget,
            letters: world.resource::<Inbox>().letters.clone(),
            activity: world.resource::<Activity>().clone(),
            epoch: 0,
        }
    }

    /// The mode of the next step, if there is nothing to do before it. `clock` and `stepper` are
    /// as the last step left them.
    #[inline]
    pub(super) fn skip(
        &self,
        world: &mut World,
        clock: &SimClock,
        stepper: &Stepper,
    ) -> Option<Mode> {
        let life_cycle = *world.resource::<LifeCycle>();
        let empty = !matches!(self.pace, Pace::Planned(_))
            && self.letters.is_empty()
            && self.activity.epoch() == self.epoch
            && self.batch_goes_on(clock, stepper)
            && life_cycle.state() == WorldState::Running
            && !world.resource::<Holds>().has_notices()
            && !Agenda::is_due(world, clock)
            && world.resource_mut::<Jobs>().poll() != Some(0);
        empty.then(|| life_cycle.mode())
    }

    /// Does what belongs between two steps, and returns the mode of the next, if it may run.
    pub(super) fn cross(&mut self, world: &mut World) -> Result<Mode, Stop> {
        world.resource_mut::<Driver>().in_step = false;
        apply_queued(world);
        // Commands from the agenda may hold the world, so look again after each lot.
        loop {
            if !self.may_step(world) {
                return Err(Stop::Held);
            }
            if !Agenda::apply_due(world) {
                break;
            }
        }
        let mut jobs = world.resource_mut::<Jobs>();
        let waits = !matches!(self.pace, Pace::Planned(_));
        if jobs.poll() == Some(0) && !(waits && jobs.catch_up(self.patience)) {
            return Err(Stop::LateJob);
        }
        self.epoch = self.activity.epoch();
        world.resource_mut::<Driver>().in_step = true;
        Ok(world.resource::<LifeCycle>().mode())
    }

    #[inline]
    fn batch_goes_on(&self, clock: &SimClock, stepper: &Stepper) -> bool {
        stepper.allowed() != Some(0)
            && (!self.requested || stepper.owed() > 0)
            && (clock.loading_steps_left() > 0) == (self.pace == Pace::Loading)
    }

    fn may_step(&self, world: &mut World) -> bool {
        settle_holds(world);
        let held = match self.pace {
            Pace::Planned(_) => world.resource::<Holds>().is_paused(),
            _ => world.resource::<LifeCycle>().state() != WorldState::Running,
        };
        !held
            && self.batch_goes_on(world.resource(), world.resource())
            && !world.resource::<Faults>().is_halted()
            && world.resource::<Guards>().broken.is_none()
    }
}

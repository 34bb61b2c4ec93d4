//! What happens between two steps: commands, holds and late jobs are dealt with here, and nowhere
//! else.
//!
//! In a flat-out run there is seldom anything to do, and a resource look-up costs as much as a
//! small system. So what only a command, a hold or a fault can change is looked up after one of
//! those, and remembered until the next.

use std::time::Duration;

use bevy_ecs::prelude::*;
use crossbeam_channel::Receiver;

use super::derived_holds::settle_holds;
use super::exact::Stepper;
use super::holds::Holds;
use super::life_cycle::{LifeCycle, Mode, WorldState};
use super::listeners::{StepListeners, Visit};
use super::settings::SimSettings;
use super::tick::ticks_done;
use crate::runtime::command::agenda::Agenda;
use crate::runtime::command::apply::{CommandGate, apply_queued};
use crate::runtime::command::queue::{CommandQueue, QueuedCommand};
use crate::runtime::health::activity::Activity;
use crate::runtime::health::faults::Faults;
use crate::runtime::health::lost::Losses;
use crate::runtime::health::schedules::Guards;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::state::clock::SimClock;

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

/// Decides before each step of one frame whether it may run.
pub(super) struct BetweenSteps {
    pace: Pace,
    /// Whether the batch runs steps that were asked for by number, and so ends with the last.
    requested: bool,
    /// How long to wait for a late job.
    longest_wait: Duration,
    queued: Receiver<QueuedCommand>,
    activity: Activity,
    /// The epoch when `held` was looked up. A halt, a load or a broken schedule raises it.
    epoch: u32,
    /// Whether a hold, a halt or a broken schedule stops this batch.
    held: bool,
}

impl BetweenSteps {
    pub(super) fn new(world: &World, pace: Pace) -> Self {
        Self {
            pace,
            requested: world.resource::<Stepper>().owed() > 0,
            longest_wait: world.resource::<SimSettings>().frame_budget,
            queued: world.resource::<CommandQueue>().commands.clone(),
            activity: world.resource::<Activity>().clone(),
            epoch: 0,
            held: false,
        }
    }

    /// Returns the mode of the batch's first step, if it may run.
    pub(super) fn first_step(&mut self, world: &mut World) -> Result<Mode, Stop> {
        let (clock, stepper) = self.take_commands(world, apply_queued);
        self.decide(world, clock, stepper)
    }

    /// Returns the mode of the next step, if it may run. `clock` and `stepper` are as the last
    /// step left them.
    #[inline]
    pub(super) fn next_step(
        &mut self,
        world: &mut World,
        clock: SimClock,
        stepper: Stepper,
    ) -> Result<Mode, Stop> {
        // A paced batch stops at any hold, and those that follow from other state give no sign.
        let is_outdated = self.is_paced()
            || !self.queued.is_empty()
            || self.activity.epoch() != self.epoch
            || world.resource::<Holds>().has_notices();
        if is_outdated { self.first_step(world) } else { self.decide(world, clock, stepper) }
    }

    /// Lets commands in again, once the batch is over.
    pub(super) fn end(self, world: &mut World) {
        CommandGate::open(world);
        Losses::check(world);
    }

    fn is_paced(&self) -> bool {
        matches!(self.pace, Pace::Planned(_))
    }

    /// The rules by which a step runs.
    #[inline]
    fn decide(
        &mut self,
        world: &mut World,
        mut clock: SimClock,
        mut stepper: Stepper,
    ) -> Result<Mode, Stop> {
        let mode = loop {
            let life_cycle = *world.resource::<LifeCycle>();
            let may_step = !self.held
                && life_cycle.state() == WorldState::Running
                && stepper.allowed() != Some(0)
                && (!self.requested || stepper.owed() > 0)
                && (clock.loading_steps_left() > 0) == (self.pace == Pace::Loading);
            if !may_step {
                return Err(Stop::Held);
            }
            if stepper.is_visit_due(clock.frame_index()) {
                (clock, stepper) = self
                    .take_commands(world, |world| StepListeners::visit(world, Visit::BeforeStep));
                if stepper.is_visit_due(clock.frame_index()) {
                    return Err(Stop::Held);
                }
                continue;
            }
            if !Agenda::is_due(world, &clock, ticks_done) {
                break life_cycle.mode();
            }
            // The agenda's commands may hold the world, so the rules apply again after them.
            (clock, stepper) =
                self.take_commands(world, |world| Agenda::apply_due(world, ticks_done));
        };
        let mut jobs = world.resource_mut::<Jobs>();
        if jobs.poll() == Some(0) && (self.is_paced() || !jobs.catch_up(self.longest_wait)) {
            return Err(Stop::LateJob);
        }
        Ok(mode)
    }

    /// Lets `apply` apply commands, and then looks up all that they may have changed.
    fn take_commands(&mut self, world: &mut World, apply: fn(&mut World)) -> (SimClock, Stepper) {
        CommandGate::open(world);
        apply(world);
        Losses::check(world);
        settle_holds(world);
        CommandGate::close(world);
        self.epoch = self.activity.epoch();
        self.held = (self.is_paced() && world.resource::<Holds>().is_paused())
            || world.resource::<Faults>().is_halted()
            || world.resource::<Guards>().broken.is_some();
        (*world.resource(), *world.resource())
    }
}

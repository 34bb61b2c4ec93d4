//! One step, from the frame index rising to the journal's hash.

use std::time::{Duration, Instant};

use bevy_app::FixedMainScheduleOrder;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_time::{Fixed, Time};

use super::life_cycle::{LifeCycle, Mode};
use super::schedules::Labels;
use super::{loading, tick};
use crate::runtime::health::profile::Profile;
use crate::runtime::health::schedules::run_guarded;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::journal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StepKind {
    Loading,
    Editor,
    Game,
}

/// What the steps of one frame share.
pub(super) struct Batch {
    pub(super) labels: Labels,
    /// The schedules of a game step.
    fixed: Vec<InternedScheduleLabel>,
    timed: bool,
}

impl Batch {
    /// `fixed` is a buffer to reuse.
    pub(super) fn new(
        world: &World,
        labels: Labels,
        mut fixed: Vec<InternedScheduleLabel>,
    ) -> Self {
        fixed.clear();
        // All that Bevy's own system in `FixedMain` does is to run the listed schedules. Unless
        // another has joined it, running them from here is the same, and skips the empty ones.
        let main = world.resource::<Schedules>().get(labels.fixed_main);
        if main.is_some_and(|main| main.graph().systems.len() > 1) {
            fixed.push(labels.fixed_main);
        } else {
            fixed.extend(&world.resource::<FixedMainScheduleOrder>().labels);
        }
        Self { labels, fixed, timed: world.resource::<Profile>().is_running() }
    }

    pub(super) fn into_buffer(self) -> Vec<InternedScheduleLabel> {
        self.fixed
    }

    pub(super) fn run_step(&self, world: &mut World) -> StepKind {
        let started = self.timed.then(Instant::now);
        let mode = world.resource::<LifeCycle>().mode();
        let mut clock = world.resource_mut::<SimClock>();
        let kind = match mode {
            _ if clock.loading_steps_left() > 0 => StepKind::Loading,
            Mode::Editor => StepKind::Editor,
            Mode::Game => StepKind::Game,
        };
        clock.advance(kind != StepKind::Editor);
        let clock = *clock;

        let mut time = world.resource_mut::<Time<Fixed>>();
        let delta = if kind == StepKind::Editor { Duration::ZERO } else { clock.timestep() };
        time.advance_by(delta);
        *world.resource_mut::<Time>() = time.as_generic();

        Jobs::apply_due(world, clock.frame_index());
        run_guarded(world, self.labels.transition);
        match kind {
            StepKind::Loading => {
                run_guarded(world, self.labels.load);
                loading::follow(world);
            }
            StepKind::Editor => run_guarded(world, self.labels.editor),
            StepKind::Game => {
                for &label in &self.fixed {
                    run_guarded(world, label);
                }
                if clock.tick_is_due() {
                    tick::run(world, &self.labels);
                }
            }
        }
        if let Some(started) = started {
            world.resource_mut::<Profile>().record_step(started.elapsed());
        }
        run_guarded(world, self.labels.after_step);
        journal::note_step(world, clock.frame_index());
        kind
    }
}

//! One step, from the frame index rising to the journal's hash.

use std::time::{Duration, Instant};

use bevy_app::FixedMainScheduleOrder;
use bevy_ecs::change_detection::Tick;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_time::{Fixed, Time};

use super::life_cycle::Mode;
use super::listeners::StepListeners;
use super::schedules::Labels;
use super::{loading, tick};
use crate::runtime::health::activity::Cadence;
use crate::runtime::health::profile::Profile;
use crate::runtime::health::schedules::{Guards, build_all, run_guarded, with_systems};
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::state::clock::SimClock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StepKind {
    Loading,
    Editor,
    Game,
}

/// Runs steps, and knows which schedules they have.
#[derive(Default)]
pub(super) struct StepRunner {
    pub(super) labels: Labels,
    /// The schedules of a game step, each with whether it has systems. Most have none, and looking
    /// them all up in every step would cost as much as several systems.
    game: Vec<(InternedScheduleLabel, bool)>,
    after_step_has_systems: bool,
    /// When `Schedules` had last changed, as those two were worked out.
    known_as_of: Option<Tick>,
    /// Whether the profile takes the time of each step.
    timed: bool,
}

impl StepRunner {
    /// Looks up what may have changed since the last frame.
    pub(super) fn begin_batch(&mut self, world: &mut World) {
        guard_fixed_schedules(world);
        let (schedules, labels) = (world.resource::<Schedules>(), &self.labels);
        // All that Bevy's own system in `FixedMain` does is to run the listed schedules. Unless
        // another has joined it, running them from here is the same, and skips the empty ones.
        let fixed = match schedules.get(labels.fixed_main) {
            Some(main) if main.graph().systems.len() > 1 => &[labels.fixed_main][..],
            _ => &world.resource::<FixedMainScheduleOrder>().labels,
        };
        self.game.clear();
        self.game.extend([labels.transition].iter().chain(fixed).map(|&label| (label, false)));
        self.known_as_of = None;
        self.timed = world.resource::<Profile>().is_running();
    }

    /// Finds out again which schedules have systems, if any may have gained some.
    #[inline]
    fn follow_schedules(&mut self, world: &mut World) {
        let schedules = world.resource_ref::<Schedules>();
        if self.known_as_of.replace(schedules.last_changed()) != self.known_as_of {
            for (label, has_systems) in &mut self.game {
                *has_systems = with_systems(&schedules, *label).is_some();
            }
            self.after_step_has_systems =
                with_systems(&schedules, self.labels.after_step).is_some();
            // A later change must get a later tick, or it would not show.
            world.increment_change_tick();
        }
    }

    /// Runs the schedules of a game step, and then the tick if it is due. Any of them may add
    /// systems to a later one.
    #[inline]
    fn run_game_schedules(&mut self, world: &mut World, clock: &SimClock) {
        self.follow_schedules(world);
        for index in 0..self.game.len() {
            if let (label, true) = self.game[index] {
                run_guarded(world, label);
                self.follow_schedules(world);
            }
        }
        if clock.tick_is_due() {
            tick::run(world, &self.labels, self.timed);
            self.follow_schedules(world);
        }
    }

    /// Returns what kind of step it was, and the clock that it ran under.
    #[inline]
    pub(super) fn run_step(&mut self, world: &mut World, mode: Mode) -> (StepKind, SimClock) {
        let started = self.timed.then(Instant::now);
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
        let Labels { transition, load, editor, .. } = self.labels;
        match kind {
            StepKind::Loading => {
                run_guarded(world, transition);
                run_guarded(world, load);
                loading::follow(world);
            }
            StepKind::Editor => {
                run_guarded(world, transition);
                run_guarded(world, editor);
            }
            StepKind::Game => self.run_game_schedules(world, &clock),
        }
        if let Some(started) = started {
            world.resource_mut::<Profile>().record_step(clock.frame_index(), started);
        }
        if kind != StepKind::Game || self.after_step_has_systems {
            run_guarded(world, self.labels.after_step);
        }
        StepListeners::step_ended(world, clock.frame_index());
        (kind, clock)
    }
}

/// Guards those of Bevy's fixed schedules that aren't yet: an app may list more at any time.
pub(super) fn guard_fixed_schedules(world: &mut World) {
    let (order, guards) = (world.resource::<FixedMainScheduleOrder>(), world.resource::<Guards>());
    let new: Vec<_> = order.labels.iter().copied().filter(|&label| !guards.covers(label)).collect();
    if !new.is_empty() {
        new.into_iter().for_each(|label| Guards::want(world, label, Cadence::Step));
        // A failure is kept in `Guards`, where it stops every step.
        let _ = build_all(world);
    }
}

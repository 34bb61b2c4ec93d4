//! One step, from the frame index rising to the journal's hash.

use std::time::{Duration, Instant};

use bevy_app::FixedMainScheduleOrder;
use bevy_ecs::change_detection::Tick;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_time::{Fixed, Time};

use super::life_cycle::Mode;
use super::schedules::Labels;
use super::{loading, tick};
use crate::runtime::health::board::Cadence;
use crate::runtime::health::profile::Profile;
use crate::runtime::health::schedules::{Guards, build_all, run_all_guarded, run_guarded};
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
    labels: Labels,
    /// The schedules of a game step.
    game: Vec<InternedScheduleLabel>,
    timed: bool,
    /// Whether a game step has had no system to run so far, and how `Schedules` stood then.
    idle: bool,
    idle_as_of: Option<Tick>,
}

impl Batch {
    /// `game` is a buffer to reuse.
    pub(super) fn new(
        world: &mut World,
        labels: Labels,
        mut game: Vec<InternedScheduleLabel>,
    ) -> Self {
        guard_fixed_schedules(world);
        let schedules = world.resource::<Schedules>();
        let systems = |label| schedules.get(label).map_or(0, |it| it.graph().systems.len());
        game.clear();
        game.extend((systems(labels.transition) > 0).then_some(labels.transition));
        // All that Bevy's own system in `FixedMain` does is to run the listed schedules. Unless
        // another has joined it, running them from here is the same, and skips the empty ones.
        if systems(labels.fixed_main) > 1 {
            game.push(labels.fixed_main);
        } else {
            game.extend(&world.resource::<FixedMainScheduleOrder>().labels);
        }
        let timed = world.resource::<Profile>().is_running();
        Self { labels, game, timed, idle: true, idle_as_of: None }
    }

    pub(super) fn into_buffer(self) -> Vec<InternedScheduleLabel> {
        self.game
    }

    /// Whether a game step with no tick has no system to run, as in a station. Looking each empty
    /// schedule up would be most of such a step.
    #[inline]
    fn is_idle(&mut self, world: &mut World) -> bool {
        if !self.idle {
            return false;
        }
        let schedules = world.resource_ref::<Schedules>();
        if self.idle_as_of.replace(schedules.last_changed()) != self.idle_as_of {
            let all = self.game.iter().chain([&self.labels.after_step]);
            self.idle =
                all.filter_map(|&it| schedules.get(it)).all(|it| it.graph().systems.is_empty());
            // So that the next change shows.
            world.increment_change_tick();
        }
        self.idle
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
        let idle = kind == StepKind::Game && !clock.tick_is_due() && self.is_idle(world);
        match kind {
            _ if idle => {}
            StepKind::Loading => {
                run_all_guarded(world, &[transition, load]);
                loading::follow(world);
            }
            StepKind::Editor => run_all_guarded(world, &[transition, editor]),
            StepKind::Game => {
                run_all_guarded(world, &self.game);
                if clock.tick_is_due() {
                    tick::run(world, &self.labels);
                }
            }
        }
        if let Some(started) = started {
            world.resource_mut::<Profile>().record_step(started.elapsed());
        }
        if !idle {
            run_guarded(world, self.labels.after_step);
        }
        journal::note_step(world, clock.frame_index());
        (kind, clock)
    }
}

/// Guards those of Bevy's fixed schedules that aren't yet: an app may list more at any time.
pub(super) fn guard_fixed_schedules(world: &mut World) {
    let (order, guards) = (world.resource::<FixedMainScheduleOrder>(), world.resource::<Guards>());
    let new: Vec<_> = order.labels.iter().copied().filter(|&it| !guards.covers(it)).collect();
    if !new.is_empty() {
        new.into_iter().for_each(|label| Guards::want(world, label, Cadence::Step));
        // A failure is kept in `Guards`, where it stops every step.
        let _ = build_all(world);
    }
}

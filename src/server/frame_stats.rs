//! The few figures that cost nothing to take, and so are published after every frame.

use std::time::Instant;

use bevy_ecs::prelude::*;
use serde::{Serialize, Serializer};

use super::history_stats::HistoryStats;
use crate::lockstep::LockstepStatus;
use crate::{
    Hold, Holds, LifeCycle, Limit, Preference, SimClock, SimSettings, SimSpeed, Stepper,
    TickCounter, TickState,
};

/// Where the simulation stands at one moment. Each field that is serialised is a key of the status.
#[derive(Serialize, Clone, Debug)]
pub(super) struct FrameStats {
    pub(super) frame: u64,
    pub(super) tick: u64,
    pub(super) selected_speed: f64,
    pub(super) smooth_speed: f64,
    pub(super) limited_by: Option<Limit>,
    #[serde(serialize_with = "by_name")]
    pub(super) paused_by: Vec<Hold>,
    pub(super) tick_state: TickState,
    #[serde(flatten)]
    pub(super) life_cycle: LifeCycle,
    preference: Preference,
    pub(super) simulated_seconds: f64,
    steps_per_tick: u32,
    steps_owed: u64,
    #[serde(skip)]
    pub(super) ticks_due: u64,
    #[serde(skip)]
    pub(super) history: Option<HistoryStats>,
    #[serde(skip)]
    pub(super) lockstep: Option<LockstepStatus>,
    #[serde(skip)]
    pub(super) taken: Instant,
}

fn by_name<S: Serializer>(holds: &[Hold], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(holds.iter().map(ToString::to_string))
}

impl FrameStats {
    pub(super) fn of(world: &World) -> Self {
        let (clock, speed) = (world.resource::<SimClock>(), world.resource::<SimSpeed>());
        let (holds, ticks) = (world.resource::<Holds>(), world.resource::<TickCounter>());
        let smooth_speed = match speed.smooth_speed() {
            _ if holds.is_paused() => 0.0,
            // The frame that ends a pause is fed no time, so its plan leaves the speed at 0.
            0.0 if speed.limited_by().is_none() => speed.selected_speed(),
            smooth => smooth,
        };
        Self {
            frame: clock.frame_index(),
            tick: ticks.count(),
            selected_speed: speed.selected_speed(),
            smooth_speed,
            limited_by: speed.limited_by().filter(|_| !holds.is_paused()),
            paused_by: holds.paused_by().to_vec(),
            tick_state: ticks.state(),
            life_cycle: *world.resource(),
            preference: world.resource::<SimSettings>().preference,
            simulated_seconds: clock.elapsed_s(),
            steps_per_tick: clock.steps_per_tick(),
            steps_owed: world.resource::<Stepper>().owed(),
            ticks_due: clock.game_steps() / u64::from(clock.steps_per_tick()),
            history: HistoryStats::of(world),
            lockstep: world.get_resource().cloned(),
            taken: Instant::now(),
        }
    }

    /// The statistics in the middle of a frame. The frame's plan has not yet seen a new speed or a
    /// released hold, so any such change since the `last` frame is carried into the smooth speed
    /// here.
    pub(super) fn since(last: &Self, world: &World) -> Self {
        let mut now = Self::of(world);
        if now.paused_by.is_empty() {
            now.smooth_speed =
                (last.smooth_speed + now.wanted_speed() - last.wanted_speed()).max(0.0);
        }
        now
    }

    fn wanted_speed(&self) -> f64 {
        if self.paused_by.is_empty() { self.selected_speed } else { 0.0 }
    }

    /// Whether only a command can change the world now.
    pub(super) fn is_still(&self) -> bool {
        let blocked = self.paused_by.iter().any(Hold::stops_exact_steps);
        let seeks = self.history.as_ref().is_some_and(|history| history.seeking.is_some());
        !self.paused_by.is_empty() && (self.steps_owed == 0 || blocked) && !seeks
    }
}

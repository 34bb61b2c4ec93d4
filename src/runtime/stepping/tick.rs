//! The tick: its counter, and control of it apart from the steps.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::schedules::Labels;
use crate::runtime::command::registry::{CommandResult, Reply, SimCommand};
use crate::runtime::health::profile::Profile;
use crate::runtime::health::schedules::run_guarded;
use crate::runtime::input::InputError;
use crate::runtime::jobs::wall_clock::WallClock;

/// Whether ticks run. Steps go on either way.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TickState {
    /// They run.
    #[default]
    Running,
    /// They are skipped until resumed, and the count is kept.
    Paused,
    /// They are skipped until started, which resets the count.
    Stopped,
}

/// A change of the [`TickState`].
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TickControl {
    /// Run, and count from 0.
    Start,
    /// Stop.
    Stop,
    /// Pause a running tick.
    Pause,
    /// Go on after a pause.
    Resume,
}

/// How many ticks are done, and whether more run. Saved.
#[derive(Resource, Reflect, Serialize, Deserialize, Clone, Debug, Default)]
#[reflect(Resource)]
pub struct TickCounter {
    count: u64,
    state: TickState,
    /// During a tick, what was asked for in it.
    #[serde(skip)]
    asked: Option<Vec<TickControl>>,
}

impl TickCounter {
    /// How many ticks are done. During a tick, that one isn't counted yet.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether ticks run.
    pub fn state(&self) -> TickState {
        self.state
    }

    /// Whether a tick is running now.
    pub fn in_tick(&self) -> bool {
        self.asked.is_some()
    }

    /// Changes the state, from inside the simulation; from outside, send a [`ControlTick`]. During
    /// a tick, the change lands when that tick ends. A stopped tick can only be started.
    pub fn control(&mut self, control: TickControl) {
        if let Some(asked) = &mut self.asked {
            return asked.push(control);
        }
        self.state = match (control, self.state) {
            (TickControl::Start, _) => {
                self.count = 0;
                TickState::Running
            }
            (TickControl::Stop, _) | (_, TickState::Stopped) => TickState::Stopped,
            (TickControl::Pause, _) => TickState::Paused,
            (TickControl::Resume, _) => TickState::Running,
        };
        tracing::info!("the tick is {:?}, at count {}", self.state, self.count);
    }
}

/// The wall time of ticks. Step systems must not act on it.
#[derive(Resource, Clone, Copy, Debug, Default)]
pub struct TickTime {
    last: Duration,
    pub(super) total: Duration,
    begun: u64,
}

impl TickTime {
    /// How long the last tick took.
    pub fn last(&self) -> Duration {
        self.last
    }

    /// How many ticks this app has begun. Unlike the count, no load or restart turns it back.
    pub fn begun(&self) -> u64 {
        self.begun
    }
}

/// The `tick` command: starts, stops, pauses or resumes the tick alone.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ControlTick {
    /// The change.
    pub value: TickControl,
}

impl ControlTick {
    /// Makes this change.
    pub fn new(value: TickControl) -> Self {
        Self { value }
    }
}

impl SimCommand for ControlTick {
    const NAME: &'static str = "tick";
    const HELP: &'static str = "value: start, stop, pause or resume the tick alone";

    fn apply(self, world: &mut World) -> CommandResult {
        let mut counter = world.resource_mut::<TickCounter>();
        let needs_start = matches!(self.value, TickControl::Pause | TickControl::Resume);
        if counter.state == TickState::Stopped && needs_start {
            return Err(InputError::new("the tick is stopped; `start` it first"));
        }
        counter.control(self.value);
        Ok(Reply::default())
    }
}

pub(crate) fn ticks_done(world: &World) -> u64 {
    world.resource::<TickCounter>().count
}

/// Runs the tick that is due, unless ticks are paused or stopped.
pub(super) fn run(world: &mut World, labels: &Labels, is_profiled: bool) {
    let mut counter = world.resource_mut::<TickCounter>();
    if counter.state != TickState::Running {
        return;
    }
    counter.asked = Some(Vec::new());
    world.resource_mut::<TickTime>().begun += 1;
    let started = world.resource::<WallClock>().now();
    let profiled_since = is_profiled.then(Instant::now);

    run_guarded(world, labels.tick);

    if let Some(started) = profiled_since {
        let ticks_done = ticks_done(world);
        world.resource_mut::<Profile>().record_tick(ticks_done, started);
    }
    let took = world.resource::<WallClock>().now() - started;
    let mut time = world.resource_mut::<TickTime>();
    time.last = took;
    time.total += took;
    let mut counter = world.resource_mut::<TickCounter>();
    counter.count += 1;
    for control in counter.asked.take().unwrap_or_default() {
        counter.control(control);
    }
    run_guarded(world, labels.after_tick);
}

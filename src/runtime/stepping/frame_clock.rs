//! The wall time of a frame: how much has passed since the last, and how long its steps took.

use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_time::{Real, Time};

use super::tick::TickTime;
use crate::runtime::jobs::barrier::FrameBarrier;
use crate::runtime::jobs::wall_clock::WallClock;

/// The time that a headless runner feeds to one frame, in place of `Time<Real>`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FedTime {
    pub(crate) dt_s: f64,
    /// Time that has passed too, but that the runner has given up on.
    pub(crate) dropped_s: f64,
    /// How long the runner slept before this frame.
    pub(crate) idle: Duration,
}

/// What the plan needs to know of wall time.
#[derive(Clone, Copy)]
pub(super) struct FrameTime {
    pub(super) dt_s: f64,
    pub(super) dropped_s: f64,
    /// How long the host has worked on other things since the last batch of steps.
    pub(super) outside: Duration,
    /// The time of one step of the last batch, with its barrier jobs and without the tick.
    pub(super) last_step: Option<Duration>,
}

/// A batch of steps that is being timed.
#[derive(Clone, Copy)]
pub(super) struct Stopwatch {
    pub(super) started: Instant,
    ticks_before: Duration,
}

/// A batch of steps that has ended, though its barrier jobs may not have.
#[derive(Clone, Copy)]
struct TimedBatch {
    started: Instant,
    ended: Instant,
    in_ticks: Duration,
    steps: u64,
}

#[derive(Resource, Default)]
pub(crate) struct FrameClock {
    fed: Option<FedTime>,
    last_batch: Option<TimedBatch>,
}

impl FrameClock {
    /// Gives the next frame its time.
    pub(crate) fn feed(&mut self, time: FedTime) {
        self.fed = Some(time);
    }

    /// Waits for the last frame's barrier jobs, and reads the time.
    pub(super) fn begin_frame(world: &mut World) -> FrameTime {
        let Self { fed, last_batch } = std::mem::take(&mut *world.resource_mut::<Self>());
        let FedTime { dt_s, dropped_s, idle } = fed.unwrap_or_else(|| FedTime {
            dt_s: world.resource::<Time<Real>>().delta_secs_f64(),
            ..FedTime::default()
        });
        let now = world.resource::<WallClock>().now();
        let jobs_ended = FrameBarrier::join(world);
        let since = last_batch.map(|batch| now.saturating_duration_since(batch.ended));
        let last_step = last_batch.filter(|batch| batch.steps > 0).map(|batch| {
            let stopped = jobs_ended.map_or(batch.ended, |ended| ended.max(batch.ended));
            (stopped - batch.started).saturating_sub(batch.in_ticks).div_f64(batch.steps as f64)
        });
        let outside = since.unwrap_or_default().saturating_sub(idle);
        FrameTime { dt_s, dropped_s, outside, last_step }
    }

    pub(super) fn begin_batch(world: &World) -> Stopwatch {
        let started = world.resource::<WallClock>().now();
        Stopwatch { started, ticks_before: world.resource::<TickTime>().total }
    }

    /// Even a batch of no steps marks the moment from which time outside the simulation counts.
    pub(super) fn end_batch(world: &mut World, stopwatch: Stopwatch, steps: u64) {
        let Stopwatch { started, ticks_before } = stopwatch;
        let in_ticks = world.resource::<TickTime>().total - ticks_before;
        let ended = world.resource::<WallClock>().now();
        let batch = TimedBatch { started, ended, in_ticks, steps };
        world.resource_mut::<Self>().last_batch = Some(batch);
    }

    /// Forgets the last batch, whose times say nothing about a world that was loaded since.
    pub(super) fn forget_batch(&mut self) {
        self.last_batch = None;
    }
}

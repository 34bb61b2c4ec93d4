//! The one fixed clock. It counts steps, so simulated time cannot drift.

use std::num::NonZeroU32;
use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use bevy_time::{Fixed, Time};
use serde::{Deserialize, Serialize};

use super::id::SimId;

/// How many turns [`SimClock::is_turn_of`] spreads entities over.
pub const BUCKETS: u64 = 16;

/// The step counts, and the rates that turn them into time. Saved.
///
/// To change the rates, insert a clock made with [`SimClock::new`] before the first frame.
#[derive(Resource, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[reflect(Resource)]
pub struct SimClock {
    steps_per_second: NonZeroU32,
    steps_per_tick: NonZeroU32,
    /// How many loading steps a new game starts with.
    loading_steps: u32,
    frame_index: u64,
    step: u64,
}

impl Default for SimClock {
    /// 60 steps a second, a tick every 500 ms, and 1,024 loading steps.
    fn default() -> Self {
        Self::new(60, 30)
    }
}

impl SimClock {
    /// A clock at the start of a new game.
    ///
    /// # Panics
    /// If a rate is zero.
    pub fn new(steps_per_second: u32, steps_per_tick: u32) -> Self {
        let rate = |rate| NonZeroU32::new(rate).expect("a clock's rates should not be zero");
        Self {
            steps_per_second: rate(steps_per_second),
            steps_per_tick: rate(steps_per_tick),
            loading_steps: 1024,
            frame_index: 0,
            step: 0,
        }
    }

    /// Sets how many loading steps warm a new game up. Zero suits a world with nothing to settle.
    #[must_use]
    pub fn with_loading_steps(self, loading_steps: u32) -> Self {
        Self { loading_steps, ..self }
    }

    /// How many steps of any kind have begun: loading, game and editor steps.
    pub fn frame_index(&self) -> u64 {
        self.frame_index
    }

    /// How many loading and game steps have begun. Intervals and randomness follow this count.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// How many game steps have begun.
    pub fn game_steps(&self) -> u64 {
        self.step.saturating_sub(self.loading_steps.into())
    }

    /// How many loading steps have yet to begin.
    pub fn loading_steps_left(&self) -> u64 {
        u64::from(self.loading_steps).saturating_sub(self.step)
    }

    /// The share of the loading steps that have begun; 1 when not loading.
    pub(crate) fn loading_progress(&self) -> f32 {
        1.0 - self.loading_steps_left() as f32 / self.loading_steps.max(1) as f32
    }

    /// Simulated time since loading ended.
    pub fn elapsed_s(&self) -> f64 {
        self.game_steps() as f64 / f64::from(self.steps_per_second.get())
    }

    /// Steps in a simulated second.
    pub fn steps_per_second(&self) -> u32 {
        self.steps_per_second.get()
    }

    /// Game steps from one tick to the next.
    pub fn steps_per_tick(&self) -> u32 {
        self.steps_per_tick.get()
    }

    /// The length of a tick.
    pub fn tick_s(&self) -> f64 {
        f64::from(self.steps_per_tick.get()) / f64::from(self.steps_per_second.get())
    }

    /// The length of a step, to the nearest nanosecond.
    pub(crate) fn timestep(&self) -> Duration {
        let rate = u64::from(self.steps_per_second.get());
        Duration::from_nanos(((1_000_000_000 + rate / 2) / rate).max(1))
    }

    /// Bevy's fixed clock, as the last step left it.
    pub(crate) fn fixed_time(&self) -> Time<Fixed> {
        let mut time = Time::<Fixed>::from_duration(self.timestep());
        let earlier_ns = self.timestep().as_nanos() * u128::from(self.step.saturating_sub(1));
        time.advance_by(Duration::from_nanos(earlier_ns.try_into().unwrap_or(u64::MAX)));
        time.advance_by(if self.step == 0 { Duration::ZERO } else { self.timestep() });
        time
    }

    /// How many game steps it takes until `ticks` more ticks have fallen due.
    pub fn steps_until_ticks(&self, ticks: u64) -> u64 {
        let period = u64::from(self.steps_per_tick.get());
        ticks.saturating_mul(period).saturating_sub(self.game_steps() % period)
    }

    /// Whether this step is the turn of `id`. Each entity gets one step in [`BUCKETS`].
    #[inline]
    pub fn is_turn_of(&self, id: SimId) -> bool {
        self.is_turn_of_every(id, 1)
    }

    /// [`is_turn_of`](Self::is_turn_of) for a system that runs every `interval` steps: each entity
    /// gets one of its runs in [`BUCKETS`].
    #[inline]
    pub fn is_turn_of_every(&self, id: SimId, interval: u32) -> bool {
        self.step / u64::from(interval.max(1)) % BUCKETS == id.get() % BUCKETS
    }

    /// Begins a step. Editor steps pass `false`: they take no simulated time.
    pub(crate) fn advance(&mut self, simulated: bool) {
        self.frame_index += 1;
        self.step += u64::from(simulated);
    }

    /// A clock with the same rates, at the start of a new game.
    pub(crate) fn rewound(&self) -> Self {
        Self { frame_index: 0, step: 0, ..*self }
    }

    pub(crate) fn tick_is_due(&self) -> bool {
        self.game_steps().is_multiple_of(self.steps_per_tick.get().into())
    }
}

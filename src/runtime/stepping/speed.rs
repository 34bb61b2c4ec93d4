//! The selected speed, the speed achieved, and what holds it back.

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use thiserror::Error;

use super::plan::{Carry, Limit, Plan};

/// The highest speed that can be selected.
pub const MAX_SPEED: f64 = 1024.0;

/// A limit stays named this long after it last took time, so that a reader never misses one
/// that bites only on ticks.
const LIMIT_SHOWN_S: f64 = 1.0;

/// Why the speed was not changed.
#[derive(Error, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum SpeedError {
    /// It is NaN.
    #[error("the speed is not a number")]
    NotANumber,
    /// It is below 0.
    #[error("the speed {0} is negative")]
    Negative(f64),
    /// It is above [`MAX_SPEED`].
    #[error("the speed {0} is past the limit of 1,024")]
    TooFast(f64),
    /// Changes are ignored until loading is done.
    #[error("the speed cannot change while the world is loading")]
    Loading,
}

/// The speed of the simulation against the wall clock. Step systems must not act on it.
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*};
/// let mut sim = Harness::new();
/// sim.finish_loading().get_mut::<SimSpeed>().select(4.0)?;
/// assert_eq!(sim.frame(std::time::Duration::from_millis(20)), 4);
/// # Ok::<(), bevy_simloop::SpeedError>(())
/// ```
#[derive(Resource, Reflect, Clone, Debug, Default)]
#[reflect(Resource)]
pub struct SimSpeed {
    pub(super) selected: f64,
    pub(super) carry: Carry,
    pub(super) loading: bool,
    frame_duration: Option<Duration>,
    limited_by: Option<Limit>,
    limit_age_s: f64,
    given_up_s: [f64; 4],
    /// The multiple of the selected speed that steps are planned at, while lockstep sets one.
    pace: Option<f64>,
}

impl SimSpeed {
    /// Refuses a speed that cannot be selected.
    pub fn check(speed: f64) -> Result<(), SpeedError> {
        match speed {
            _ if speed.is_nan() => Err(SpeedError::NotANumber),
            _ if speed < 0.0 => Err(SpeedError::Negative(speed)),
            _ if speed > MAX_SPEED => Err(SpeedError::TooFast(speed)),
            _ => Ok(()),
        }
    }

    /// Selects a speed: simulated seconds per second. 0 is a hold of its own. For the speed to
    /// start with, see [`SimSettings::speed`](crate::SimSettings::speed).
    pub fn select(&mut self, speed: f64) -> Result<(), SpeedError> {
        Self::check(speed)?;
        if self.loading {
            return Err(SpeedError::Loading);
        }
        self.selected = speed;
        Ok(())
    }

    /// The speed that was asked for.
    pub fn selected_speed(&self) -> f64 {
        self.selected
    }

    /// The speed achieved, for display. It shows a user's change at once and eases one caused by
    /// load, with a half-life of 1 s. It is 0 while paused.
    pub fn smooth_speed(&self) -> f64 {
        self.carry.smooth_speed
    }

    /// How far the host is into the next step, from 0 to 1, for interpolation.
    pub fn frame_time(&self) -> f64 {
        self.carry.timer
    }

    /// Wall time per step in the last batch, with its barrier jobs and without the tick.
    pub fn frame_duration(&self) -> Option<Duration> {
        self.frame_duration
    }

    /// What has cost simulated time within the last second, if anything. A pause ends it.
    pub fn limited_by(&self) -> Option<Limit> {
        self.limited_by
    }

    /// The simulated time that `limit` has cost so far.
    pub fn given_up_s(&self, limit: Limit) -> f64 {
        self.given_up_s[limit as usize]
    }

    /// Takes the time of a step in the last batch, if that had any steps.
    pub(super) fn note_step_time(&mut self, time: Option<Duration>) {
        self.frame_duration = time.or(self.frame_duration);
    }

    /// Books a frame of `dt_s`, whose steps each last `step_s`.
    pub(super) fn follow(&mut self, plan: &Plan, dt_s: f64, step_s: f64) {
        self.carry = plan.carry;
        for (total_s, steps) in self.given_up_s.iter_mut().zip(plan.given_up) {
            *total_s += steps * step_s;
        }
        let cost = |limit: &Limit| plan.given_up[*limit as usize];
        let worst = Limit::all().max_by(|a, b| cost(a).total_cmp(&cost(b)));
        self.note_limit(worst.filter(|limit| cost(limit) > 0.0), dt_s);
    }

    /// Books `lost_s` that `limit` has taken outside the plan.
    pub(crate) fn wait_for(&mut self, limit: Limit, lost_s: f64) {
        self.given_up_s[limit as usize] += lost_s;
        self.note_limit(Some(limit), 0.0);
    }

    #[cfg(feature = "lockstep")]
    pub(crate) fn set_pace(&mut self, pace: Option<f64>) {
        self.pace = pace;
    }

    /// The speed that steps are planned at.
    pub(crate) fn paced_speed(&self) -> f64 {
        self.selected * self.pace.unwrap_or(1.0)
    }

    /// Whether even steps that were asked for by number have to wait for a follower.
    pub(crate) fn stands_still(&self) -> bool {
        self.pace == Some(0.0)
    }

    fn note_limit(&mut self, limit: Option<Limit>, dt_s: f64) {
        self.limit_age_s += dt_s;
        match (self.limited_by, limit) {
            (None, Some(limit)) => tracing::info!("slowed by the {limit}"),
            (Some(_), None) if self.limit_age_s >= LIMIT_SHOWN_S => self.end_limit(),
            _ => {}
        }
        if limit.is_some() {
            (self.limited_by, self.limit_age_s) = (limit, 0.0);
        }
    }

    pub(super) fn end_limit(&mut self) {
        if let Some(limit) = self.limited_by.take() {
            let total_s = self.given_up_s(limit);
            tracing::info!("no longer slowed by the {limit}, which has cost {total_s:.2} s");
        }
    }

    /// Forgets timers and smoothing.
    pub(super) fn reset(&mut self) {
        *self = Self { given_up_s: self.given_up_s, ..Self::default() };
    }
}

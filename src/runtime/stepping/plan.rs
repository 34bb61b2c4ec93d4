//! The step plan: a pure function from one frame's circumstances to its number of steps.

use std::fmt;

use bevy_reflect::Reflect;
use serde::Serialize;

use super::settings::Preference;

/// With less slack than this, the speed eases down in proportion.
const RAMP_STEPS: f64 = 48.0;

/// What holds the speed back.
#[derive(Reflect, Serialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// An unfinished job is close to its deadline.
    #[serde(rename = "job backlog")]
    JobBacklog,
    /// The steps take longer than the time that there is for them.
    #[serde(rename = "frame budget")]
    FrameBudget,
    /// A frame was so long that catching up would take more steps than one frame may run.
    #[serde(rename = "step cap")]
    StepCap,
    /// A lockstep follower cannot keep up with this host.
    #[serde(rename = "follower")]
    Follower,
}

impl Limit {
    /// The limits that any world may meet. Only a lockstep host has [`Follower`](Self::Follower) too.
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::JobBacklog, Self::FrameBudget, Self::StepCap].into_iter()
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What one frame hands to the next.
#[derive(Reflect, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Carry {
    /// Time owed, in steps, from 0 to 1.
    pub(crate) timer: f64,
    pub(crate) smooth_speed: f64,
    /// The selected speed of that frame; 0 if it was paused.
    pub(crate) speed: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub(crate) dt_s: f64,
    /// Wall time that the runner has dropped, because it could not catch up on it.
    pub(crate) dropped_s: f64,
    pub(crate) steps_per_second: f64,
    /// The selected speed; 0 if paused.
    pub(crate) speed: f64,
    /// Steps until an unfinished job is due.
    pub(crate) slack: Option<u64>,
    pub(crate) budget_cap: Option<u64>,
    pub(crate) max_steps: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Plan {
    pub(crate) steps: u64,
    pub(crate) carry: Carry,
    /// The steps that each of [`Limit::all`] took.
    pub(crate) given_up: [f64; 3],
}

/// The most steps that fit into `spare_s` at `step_s` each, as `preference` counts them.
pub(crate) fn budget_cap(preference: Preference, spare_s: f64, step_s: Option<f64>) -> Option<u64> {
    let headroom = spare_s / step_s.filter(|&step_s| step_s > 0.0)?;
    match preference {
        Preference::FrameRate => Some(headroom.floor().max(1.0) as u64),
        Preference::Balanced => Some(headroom.ceil().max(1.0) as u64),
        Preference::SimulationSpeed => None,
    }
}

/// The most steps that a frame runs at `speed`: twice what a frame of one step's length needs.
pub(crate) fn hard_cap(speed: f64, max_steps: u32) -> f64 {
    (2.0 * speed).ceil().clamp(1.0, f64::from(max_steps.max(1)))
}

pub(crate) fn plan(before: Carry, frame: Frame) -> Plan {
    if frame.speed == 0.0 {
        return Plan {
            carry: Carry { timer: before.timer, ..Carry::default() },
            ..Plan::default()
        };
    }
    let unbounded = |limit: Option<u64>| limit.map_or(f64::INFINITY, |steps| steps as f64);
    let (slack, budget) = (unbounded(frame.slack), unbounded(frame.budget_cap));
    let backlog_factor = (slack / RAMP_STEPS).min(1.0);
    let wanted = frame.steps_per_second * frame.dt_s * frame.speed;
    let earned = wanted * backlog_factor;
    let cap = hard_cap(frame.speed * backlog_factor, frame.max_steps);

    let timer = before.timer + earned;
    let debited = timer.floor().min(slack).min(budget);
    let steps = debited.min(cap);
    let left = (timer - debited).min(1.0);

    let overflow = timer - debited - left;
    let mut given_up = [wanted - earned, 0.0, debited - steps];
    given_up[usize::from(budget < slack)] += overflow;
    let dropped = frame.steps_per_second * frame.dropped_s * frame.speed;
    given_up[0] += dropped * (1.0 - backlog_factor);
    given_up[1] += dropped * backlog_factor;

    let mut carry = Carry { timer: left, ..before };
    let passed_s = frame.dt_s + frame.dropped_s;
    if passed_s > 0.0 {
        let reached = earned.min(slack).min(budget).min(cap) / (frame.steps_per_second * passed_s);
        carry.smooth_speed = smooth(before, frame.speed, reached, passed_s);
        carry.speed = frame.speed;
    }
    Plan { steps: steps as u64, carry, given_up }
}

/// Follows a change of the selected speed at once, and one caused by load with a half-life of 1 s.
fn smooth(before: Carry, speed: f64, reached: f64, dt_s: f64) -> f64 {
    let eased = reached + (before.smooth_speed - reached) * libm::exp2(-dt_s);
    let jumped = before.smooth_speed + speed - before.speed;
    if reached > before.smooth_speed {
        reached.min(jumped).max(eased)
    } else {
        reached.max(jumped).min(eased)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(speed: f64, dt_s: f64) -> Frame {
        let (slack, budget_cap) = (None, None);
        Frame {
            dt_s,
            dropped_s: 0.0,
            steps_per_second: 60.0,
            speed,
            slack,
            budget_cap,
            max_steps: 8,
        }
    }

    #[test]
    fn gives_the_designed_steps_frame_time_and_smooth_speed() {
        let rows = [
            (0.0, 1.0, 0.02, None, None, 1, 0.2, 1.0),
            (1.0, 4.0, 0.02, None, None, 4, 0.8, 4.0),
            (1.0, 1.0, 0.11, None, None, 2, 0.6, 0.94883),
            (4.0, 4.0, 0.02, Some(24), None, 2, 0.4, 3.97247),
            (4.0, 4.0, 0.02, Some(0), None, 0, 0.0, 3.94493),
            (4.0, 4.0, 0.02, None, Some(2), 2, 1.0, 3.96788),
            (8.0, 8.0, 0.02, None, None, 8, 0.6, 7.98164),
        ];
        for (was, speed, dt_s, slack, budget_cap, steps, timer, smooth) in rows {
            let before = Carry { timer: 0.0, smooth_speed: was, speed: was };
            let plan = plan(before, Frame { slack, budget_cap, ..frame(speed, dt_s) });
            assert_eq!(plan.steps, steps, "{plan:?}");
            assert!((plan.carry.timer - timer).abs() < 1e-9, "{plan:?}");
            assert!((plan.carry.smooth_speed - smooth).abs() < 5e-6, "{plan:?}");
            let accounted = steps as f64 + timer + plan.given_up.iter().sum::<f64>();
            assert!((accounted - 60.0 * dt_s * speed).abs() < 1e-9, "{plan:?}");
        }
    }

    #[test]
    fn lost_time_goes_to_the_limit_that_took_it() {
        let lost = |frame| plan(Carry::default(), frame).given_up.map(|steps| steps > 0.0);
        assert_eq!(lost(frame(1.0, 0.02)), [false; 3]);
        assert_eq!(lost(Frame { slack: Some(24), ..frame(4.0, 0.02) }), [true, false, false]);
        assert_eq!(lost(Frame { budget_cap: Some(2), ..frame(4.0, 0.02) }), [false, true, false]);
        assert_eq!(lost(Frame { dropped_s: 0.1, ..frame(1.0, 0.02) }), [false, true, false]);
        assert_eq!(lost(frame(1.0, 0.11)), [false, false, true]);
    }

    #[test]
    fn a_pause_keeps_the_timer_and_an_empty_frame_keeps_the_speed() {
        let before = Carry { timer: 0.7, smooth_speed: 3.0, speed: 4.0 };
        assert_eq!(plan(before, frame(0.0, 0.5)).carry, Carry { timer: 0.7, ..Carry::default() });
        assert_eq!(plan(before, frame(4.0, 0.0)).carry, before);
    }

    #[test]
    fn the_preference_rounds_the_headroom() {
        let cap = |preference, spare_s| budget_cap(preference, spare_s, Some(0.004));
        assert_eq!(cap(Preference::FrameRate, 0.010), Some(2));
        assert_eq!(cap(Preference::Balanced, 0.010), Some(3));
        assert_eq!(cap(Preference::FrameRate, -0.010), Some(1));
        assert_eq!(cap(Preference::SimulationSpeed, 0.010), None);
        assert_eq!(budget_cap(Preference::FrameRate, 0.010, None), None);
    }
}

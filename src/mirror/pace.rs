//! How long the window should take from one state to the next, as the simulation's thread sees it.
//!
//! A simulation that keeps up is even in simulated time, however it stalls and hurries, so its
//! states are spaced by the selected speed. One that doesn't is spaced by the speed that it achieves.

use std::collections::VecDeque;

/// The achieved speed is measured over this long, or over two ticks if those take longer.
const MEASURED_OVER_S: f64 = 2.0;

/// A moment at the end of a frame of the simulation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    pub(super) wall_s: f64,
    pub(super) simulated_s: f64,
    pub(super) ticks: u64,
    /// The selected speed, if the world runs by it.
    pub(super) speed: Option<f64>,
}

#[derive(Default)]
pub(super) struct Pace {
    /// Since the speed last changed, oldest first.
    recent: VecDeque<Sample>,
}

impl Pace {
    pub(super) fn note(&mut self, now: Sample) {
        if self.recent.back().is_some_and(|last| last.speed != now.speed) {
            self.forget();
        }
        let is_old = |then: &Sample| {
            let age_s = now.wall_s - then.wall_s;
            age_s > MEASURED_OVER_S
                && (then.ticks + 2 <= now.ticks || age_s > 5.0 * MEASURED_OVER_S)
        };
        while self.recent.get(1).is_some_and(is_old) {
            self.recent.pop_front();
        }
        self.recent.push_back(now);
    }

    pub(super) fn forget(&mut self) {
        self.recent.clear();
    }

    /// Simulated seconds in a second, once there are two samples.
    pub(super) fn achieved(&self) -> Option<f64> {
        let (first, last) = self.recent.front().zip(self.recent.back())?;
        let wall_s = last.wall_s - first.wall_s;
        (wall_s > 0.0).then(|| (last.simulated_s - first.simulated_s) / wall_s)
    }

    /// The wall time for the way from `before` to `now`.
    pub(super) fn lasts_s(&self, before: Sample, now: Sample, is_limited: bool) -> f64 {
        let simulated_s = now.simulated_s - before.simulated_s;
        let took_s = now.wall_s - before.wall_s;
        let achieved = self.achieved().filter(|&achieved| is_limited && achieved > 0.0);
        match now.speed.or(before.speed) {
            _ if simulated_s <= 0.0 => 0.0,
            Some(speed) => simulated_s / achieved.map_or(speed, |achieved| achieved.min(speed)),
            // These are single steps, or steps that run flat out.
            None => took_s.min(simulated_s),
        }
    }
}

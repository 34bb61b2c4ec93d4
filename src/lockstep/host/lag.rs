//! How far behind a follower is, in time.
//!
//! Steps would not do, since a second may hold sixty of them or half a million. Nor would plain wall
//! time: a host that waits for a follower would see it fall ever further behind. So this clock runs
//! only as far as the world does.

use std::collections::VecDeque;

/// A longer frame counts as this, since a hitch of the host's is no fault of a follower's.
const LONGEST_FRAME_S: f64 = 0.25;

#[derive(Default)]
pub(super) struct LagClock {
    now_s: f64,
    /// Positions that have been sent, with the time at which they were.
    marks: VecDeque<(u64, f64)>,
}

impl LagClock {
    /// Books `dt_s` of wall time, in which the world ran at `share` of its speed.
    pub(super) fn advance(&mut self, dt_s: f64, share: f64) {
        self.now_s += dt_s.min(LONGEST_FRAME_S) * share;
    }

    pub(super) fn mark(&mut self, position: u64) {
        if self.marks.back().is_none_or(|&(last, _)| last < position) {
            self.marks.push_back((position, self.now_s));
        }
    }

    /// For how long the host has run since it sent the step after `position`.
    pub(super) fn lag_s(&self, position: u64) -> f64 {
        let next = self.marks.partition_point(|&(marked, _)| marked <= position);
        self.marks.get(next).map_or(0.0, |(_, sent_s)| self.now_s - sent_s)
    }

    pub(super) fn forget_up_to(&mut self, position: u64) {
        self.marks.drain(..self.marks.partition_point(|&(marked, _)| marked <= position));
    }
}

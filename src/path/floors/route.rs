//! A way across a plan, kept as the cells where it turns.

use std::f64::consts::SQRT_2;

use super::Spot;

/// A way across a [`FloorPlan`](super::FloorPlan), in straight, diagonal and upright legs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    waypoints: Vec<Spot>,
    cost: u64,
}

impl Route {
    pub(super) fn new(waypoints: Vec<Spot>, cost: u64) -> Self {
        Self { waypoints, cost }
    }

    /// The start, each cell where the route turns, and the goal. A route that stays put has one.
    pub fn waypoints(&self) -> &[[i32; 3]] {
        &self.waypoints
    }

    /// Every cell on the way, the start and the goal included.
    pub fn cells(&self) -> impl Iterator<Item = [i32; 3]> {
        let mut ahead = self.waypoints.iter().peekable();
        std::iter::successors(Some(self.waypoints[0]), move |at| {
            ahead.next_if_eq(&at);
            ahead.peek().map(|to| [0, 1, 2].map(|axis| at[axis] + to[axis].cmp(&at[axis]) as i32))
        })
    }

    /// The length in cells, with a diagonal move as √2 and a climb as 1.
    pub fn length(&self) -> f64 {
        let legs = self.waypoints.windows(2).map(|leg| {
            let [x, y, z] = [0, 1, 2].map(|axis| leg[0][axis].abs_diff(leg[1][axis]));
            f64::from(x.abs_diff(y) + z) + f64::from(x.min(y)) * SQRT_2
        });
        legs.fold(0.0, |sum, leg| sum + leg)
    }

    /// The sum of the costs of the cells that it enters.
    pub fn cost(&self) -> u64 {
        self.cost
    }
}

//! One opening of the network, and what it passes.

use crate::station::gas::flow::orifice::{Orifice, Side};

/// An opening, with what it passes. Each flow is positive from the first room to the second.
#[derive(Clone, Copy, Default)]
pub(in crate::station::gas::flow) struct Link {
    /// The second may be the outside.
    pub rooms: [usize; 2],
    pub orifice: Orifice,
    /// Its place in the matrix, unless it leads outside.
    pub(super) entry: Option<u32>,
    /// The watts that each kPa of either room sends to the other, in the next solve.
    pub(super) rates: [f64; 2],
    pub(super) flow_w: f64,
    pub(super) first_stage_w: f64,
    /// What it has passed in this tick from each room to the other.
    pub passed: [Passed; 2],
}

/// The gas that has gone one way through an opening.
#[derive(Clone, Copy, Default)]
pub(in crate::station::gas::flow) struct Passed {
    pub work_j: f64,
    pub enthalpy_j: f64,
    /// Its volume in the room that it left, and in the one that it entered.
    pub left: f64,
    pub entered: f64,
}

impl Link {
    pub fn new(rooms: [usize; 2], orifice: Orifice, entry: Option<u32>) -> Self {
        Self { rooms, orifice, entry, ..Self::default() }
    }

    #[inline]
    pub(super) fn sides(&self, sides: &[Side]) -> [Side; 2] {
        [sides[self.rooms[0]], sides[self.rooms[1]]]
    }

    #[inline]
    pub(super) fn gap_kpa(&self, sides: &[Side]) -> f64 {
        sides[self.rooms[0]].kpa - sides[self.rooms[1]].kpa
    }

    /// The rooms that a flow of this sign leaves and enters.
    #[inline]
    pub(super) fn ends(&self, flow: f64) -> (usize, usize) {
        let from = usize::from(flow < 0.0);
        (self.rooms[from], self.rooms[1 - from])
    }
}

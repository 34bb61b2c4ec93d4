//! A position on a street map.

use std::fmt;

use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

/// A position on a street map, from 0 at the top left. It is written as `[x, y]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
#[type_path = "bevy_simloop::city::streets::cell"]
#[serde(from = "[u32; 2]", into = "[u32; 2]")]
pub struct Cell {
    /// The column.
    pub x: u32,
    /// The row.
    pub y: u32,
}

impl Cell {
    /// The cell in column `x` of row `y`.
    #[inline]
    pub const fn new(x: u32, y: u32) -> Self {
        Self { x, y }
    }

    /// The neighbour that is one move nearer to `target`, or this cell if it is the target.
    #[inline]
    #[must_use]
    pub fn towards(self, target: Self) -> Self {
        let nearer = |from: u32, to: u32| from + u32::from(from < to) - u32::from(from > to);
        Self::new(nearer(self.x, target.x), nearer(self.y, target.y))
    }

    /// How many moves away another cell is, with nothing in the way.
    #[inline]
    pub(crate) fn moves_to(self, other: Self) -> u32 {
        self.x.abs_diff(other.x).max(self.y.abs_diff(other.y))
    }

    /// How many of those moves are diagonal.
    #[inline]
    pub(crate) fn diagonals_to(self, other: Self) -> u32 {
        self.x.abs_diff(other.x).min(self.y.abs_diff(other.y))
    }
}

impl From<[u32; 2]> for Cell {
    fn from([x, y]: [u32; 2]) -> Self {
        Self { x, y }
    }
}

impl From<Cell> for [u32; 2] {
    fn from(cell: Cell) -> Self {
        [cell.x, cell.y]
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]", self.x, self.y)
    }
}

//! Where a cell is. Positions are signed and unbounded, and no arithmetic on them panics.

use std::cmp::Ordering;
use std::fmt;

use bevy_reflect::Reflect;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The position of a cell, ordered by deck, then row, then column.
///
/// In files it is `[x, y]` or `[x, y, deck]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect)]
pub struct Pos {
    /// The column, growing to the right.
    pub x: i32,
    /// The row, growing down the page.
    pub y: i32,
    /// The deck, growing upward.
    pub z: i32,
}

impl Pos {
    /// The cell in column `x` and row `y` of deck `z`.
    pub const fn new(x: i32, y: i32, z: i32) -> Self {
        Self { x, y, z }
    }

    /// The position this far away, unless that is past the range of `i32`.
    pub fn offset(self, dx: i32, dy: i32, dz: i32) -> Option<Self> {
        Some(Self::new(self.x.checked_add(dx)?, self.y.checked_add(dy)?, self.z.checked_add(dz)?))
    }

    /// The cells that share a side with this one on its deck, in order.
    pub fn neighbours(self) -> impl Iterator<Item = Self> {
        let steps = [(0, -1), (-1, 0), (1, 0), (0, 1)];
        steps.into_iter().filter_map(move |(dx, dy)| self.offset(dx, dy, 0))
    }

    /// The lowest and the highest corner of the box that holds both positions.
    pub(super) fn corners(self, other: Self) -> (Self, Self) {
        let pick = |f: fn(i32, i32) -> i32| {
            Self::new(f(self.x, other.x), f(self.y, other.y), f(self.z, other.z))
        };
        (pick(i32::min), pick(i32::max))
    }

    /// Every cell of the box with these two opposite corners, both included, in order.
    pub fn box_to(self, other: Self) -> impl Iterator<Item = Self> {
        let (low, high) = self.corners(other);
        (low.z..=high.z).flat_map(move |z| {
            (low.y..=high.y).flat_map(move |y| (low.x..=high.x).map(move |x| Self::new(x, y, z)))
        })
    }
}

impl Ord for Pos {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.z, self.y, self.x).cmp(&(other.z, other.y, other.x))
    }
}

impl PartialOrd for Pos {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<[i32; 2]> for Pos {
    fn from([x, y]: [i32; 2]) -> Self {
        Self::new(x, y, 0)
    }
}

impl From<[i32; 3]> for Pos {
    fn from([x, y, z]: [i32; 3]) -> Self {
        Self::new(x, y, z)
    }
}

impl fmt::Display for Pos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { x, y, z: 0 } => write!(f, "[{x}, {y}]"),
            Self { x, y, z } => write!(f, "[{x}, {y}, {z}]"),
        }
    }
}

impl Serialize for Pos {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self.x, self.y, self.z][..if self.z == 0 { 2 } else { 3 }].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Pos {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match *Vec::<i32>::deserialize(deserializer)? {
            [x, y] => Ok(Self::new(x, y, 0)),
            [x, y, z] => Ok(Self::new(x, y, z)),
            ref other => Err(D::Error::invalid_length(other.len(), &"[x, y] or [x, y, deck]")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Pos;

    #[test]
    fn reads_two_or_three_numbers() {
        for (text, pos) in [("[1,-2]", Pos::new(1, -2, 0)), ("[1,2,3]", Pos::new(1, 2, 3))] {
            assert_eq!(serde_json::from_str::<Pos>(text).unwrap(), pos);
            assert_eq!(serde_json::to_string(&pos).unwrap(), text);
        }
        let error = serde_json::from_str::<Pos>("[1]").unwrap_err();
        assert!(error.to_string().contains("[x, y] or [x, y, deck]"));
    }

    #[test]
    fn boxes_come_in_order_even_at_the_ends_of_the_range() {
        let corner = Pos::new(i32::MAX, i32::MIN, i32::MAX);
        let cells: Vec<_> = corner.box_to(corner.offset(-1, 1, -1).unwrap()).collect();
        assert!(cells.len() == 8 && cells.is_sorted());
        assert_eq!(corner.neighbours().count(), 2);
    }
}

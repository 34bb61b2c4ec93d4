//! A path, kept as the cells where it turns.

use std::f64::consts::SQRT_2;

use bevy_reflect::{Reflect, ReflectDeserialize, ReflectSerialize};
use serde::{Deserialize, Serialize};

use crate::path::streets::{Cell, StreetMap};

/// A way from one cell to another, in straight and diagonal legs.
///
/// It holds its start, the cells where it turns and its goal, and is written as that list. To walk
/// it, go [`towards`](Cell::towards) each waypoint in turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
#[reflect(opaque, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[type_path = "bevy_simloop::city::search::path"]
#[serde(try_from = "Vec<Cell>", into = "Vec<Cell>")]
pub struct Path {
    /// This is never empty. Each cell is in line with the one before, and no leg is a continuation
    /// of the last.
    waypoints: Box<[Cell]>,
}

/// A list of cells is not a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    /// The list is empty.
    #[error("a path needs at least one cell")]
    Empty,
    /// Two cells in a row share no row, column or diagonal.
    #[error("a path cannot go from {0} to {1} in one straight or diagonal line")]
    Crooked(Cell, Cell),
}

impl Path {
    /// The path through these cells, which may be all that it visits or just those where it turns.
    ///
    /// # Errors
    /// If there is no cell, or one shares no row, column or diagonal with the one before.
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Result<Self, PathError> {
        let mut cells = cells.into_iter();
        let mut last = cells.next().ok_or(PathError::Empty)?;
        let mut waypoints = vec![last];
        for cell in cells {
            if ![0, last.moves_to(cell)].contains(&last.diagonals_to(cell)) {
                return Err(PathError::Crooked(last, cell));
            }
            Self::extend(&mut waypoints, cell);
            last = cell;
        }
        Ok(Self::from_turns(waypoints.into()))
    }

    /// Adds a cell that is in line with the last, keeping only the turns.
    pub(super) fn extend(waypoints: &mut Vec<Cell>, cell: Cell) {
        let way = |from: Cell, to: Cell| (from.x.cmp(&to.x), from.y.cmp(&to.y));
        match waypoints.as_mut_slice() {
            [.., last] if *last == cell => {}
            [.., before, last] if way(*before, *last) == way(*last, cell) => *last = cell,
            _ => waypoints.push(cell),
        }
    }

    /// Takes a list that [`Self::extend`] has built, or its reverse.
    pub(super) fn from_turns(waypoints: Box<[Cell]>) -> Self {
        Self { waypoints }
    }

    /// The start, each cell where the path turns, and the goal. A path that stays put has one.
    #[inline]
    pub fn waypoints(&self) -> &[Cell] {
        &self.waypoints
    }

    /// The first cell.
    pub fn start(&self) -> Cell {
        self.waypoints[0]
    }

    /// The last cell.
    pub fn goal(&self) -> Cell {
        self.waypoints[self.waypoints.len() - 1]
    }

    /// The length in cells, with a diagonal move as √2. Equally long paths give the same bits.
    pub fn length(&self) -> f64 {
        let (mut moves, mut diagonals) = (0, 0);
        for leg in self.waypoints.windows(2) {
            moves += u64::from(leg[0].moves_to(leg[1]));
            diagonals += u64::from(leg[0].diagonals_to(leg[1]));
        }
        (moves - diagonals) as f64 + diagonals as f64 * SQRT_2
    }

    /// Every cell on the way, the start and the goal included.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        let mut ahead = self.waypoints.iter().peekable();
        std::iter::successors(Some(self.start()), move |&at| {
            ahead.next_if_eq(&&at);
            ahead.peek().map(|&&waypoint| at.towards(waypoint))
        })
    }

    /// Whether a map allows every move of the path.
    pub fn is_walkable(&self, map: &StreetMap) -> bool {
        map.is_open(self.start())
            && self.cells().zip(self.cells().skip(1)).all(|(from, to)| map.can_move(from, to))
    }
}

impl TryFrom<Vec<Cell>> for Path {
    type Error = PathError;

    fn try_from(cells: Vec<Cell>) -> Result<Self, PathError> {
        Self::new(cells)
    }
}

impl From<Path> for Vec<Cell> {
    fn from(path: Path) -> Self {
        path.waypoints.into()
    }
}

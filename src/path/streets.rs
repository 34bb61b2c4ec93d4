//! The street map: a grid of open and closed cells.
//!
//! The origin is at the top left. A move goes to one of 8 neighbours, a diagonal costs √2, and no
//! move cuts a corner. Everything that a map holds follows from which cells are open, so two maps
//! with the same cells give the same paths and the same bytes, however each came about.

mod bits;
mod cell;
mod grid;
mod runs;
mod saved;
#[cfg(test)]
pub(super) mod tests;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use cell::Cell;
pub(crate) use grid::{Grid, Heading};
use runs::Runs;

use crate::SimRng;

/// A grid of open and closed cells, with the indexes that make searches on it fast.
///
/// Share it between threads in an [`Arc`], and edit it through [`Arc::make_mut`], so that searches
/// under way keep the version that they started with. A copy takes under 2 bytes a cell.
#[derive(Clone)]
pub struct StreetMap {
    grid: Grid,
    /// The index of open cells. An edit drops it and the next use builds it, so that a batch of
    /// edits pays for it once.
    runs: OnceLock<Arc<Runs>>,
}

/// A street map would have no cells, or too many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a street map of {width} by {height} is outside the limit of 1 to {} cells",
    StreetMap::MAX_CELLS
)]
pub struct MapSizeError {
    width: u64,
    height: u64,
}

impl MapSizeError {
    pub(crate) fn check(width: u64, height: u64) -> Result<(u32, u32), Self> {
        if (1..=u64::from(StreetMap::MAX_CELLS)).contains(&width.saturating_mul(height)) {
            Ok((width as u32, height as u32))
        } else {
            Err(Self { width, height })
        }
    }
}

/// A cell is not on the street map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cell} is outside the street map, which is {width} by {height}")]
pub struct OutsideMapError {
    cell: Cell,
    width: u32,
    height: u32,
}

impl StreetMap {
    /// The most cells that a map can have, open or not.
    pub const MAX_CELLS: u32 = 1 << 24;

    /// Builds a map by asking whether each cell is open, row by row from the top left.
    ///
    /// # Errors
    /// If there would be no cells, or more than [`Self::MAX_CELLS`].
    pub fn from_fn(
        width: u32,
        height: u32,
        is_open: impl FnMut(Cell) -> bool,
    ) -> Result<Self, MapSizeError> {
        MapSizeError::check(width.into(), height.into())?;
        Ok(Self { grid: Grid::new(width, height, is_open), runs: OnceLock::new() })
    }

    /// The number of columns.
    pub fn width(&self) -> u32 {
        self.grid.width()
    }

    /// The number of rows.
    pub fn height(&self) -> u32 {
        self.grid.height()
    }

    /// Checks that a cell is on the map.
    ///
    /// # Errors
    /// If it is not.
    pub fn check(&self, cell: Cell) -> Result<(), OutsideMapError> {
        let (width, height) = (self.width(), self.height());
        let inside = cell.x < width && cell.y < height;
        inside.then_some(()).ok_or(OutsideMapError { cell, width, height })
    }

    /// Whether a cell can be walked on. Beyond the map, none can.
    #[inline]
    pub fn is_open(&self, cell: Cell) -> bool {
        self.check(cell).is_ok() && self.grid.is_open(self.grid.index(cell))
    }

    /// Whether one move leads from one cell to the other: they are neighbours, both are open, and
    /// so are the two beside a diagonal.
    #[inline]
    pub fn can_move(&self, from: Cell, to: Cell) -> bool {
        from.moves_to(to) == 1
            && [from, to, Cell::new(from.x, to.y), Cell::new(to.x, from.y)]
                .into_iter()
                .all(|cell| self.is_open(cell))
    }

    /// Opens or closes a cell, and returns whether that changed it.
    ///
    /// The edit touches only the rows and columns beside the cell. The next search, or the next
    /// question about open cells, then takes one pass over the map's rows.
    ///
    /// # Errors
    /// If the cell is not on the map.
    pub fn set_open(&mut self, cell: Cell, open: bool) -> Result<bool, OutsideMapError> {
        self.check(cell)?;
        let changed = self.is_open(cell) != open;
        if changed {
            self.grid.set_open(cell, open);
            self.runs.take();
        }
        Ok(changed)
    }

    /// The number of open cells.
    pub fn open_count(&self) -> u32 {
        self.runs().open_count()
    }

    /// The open cell with `n` others before it, row by row from the top left.
    pub fn nth_open(&self, n: u32) -> Option<Cell> {
        self.runs().nth_open(n).map(|index| self.grid.cell(index))
    }

    /// Draws one of the open cells, each as likely as the next, unless there is none.
    pub fn pick_open(&self, random: &mut SimRng) -> Option<Cell> {
        self.nth_open(random.below(self.open_count().into()) as u32)
    }

    /// Whether both cells are open and some path joins them. It takes no search.
    pub fn connects(&self, a: Cell, b: Cell) -> bool {
        self.is_open(a) && self.is_open(b) && self.component(a) == self.component(b)
    }

    /// Names the set of connected cells that an open cell is in, by the number of its first run.
    #[inline]
    pub(super) fn component(&self, cell: Cell) -> u32 {
        self.runs().component(cell.y, self.grid.index(cell))
    }

    /// Each run of open cells along a row, in order: its first cell, its length and its component.
    pub(super) fn open_runs(&self) -> impl Iterator<Item = (Cell, u32, u32)> {
        self.runs()
            .iter()
            .map(|(start, length, component)| (self.grid.cell(start), length, component))
    }

    pub(super) fn grid(&self) -> &Grid {
        &self.grid
    }

    fn runs(&self) -> &Runs {
        self.runs.get_or_init(|| Arc::new(Runs::new(&self.grid)))
    }
}

impl PartialEq for StreetMap {
    fn eq(&self, other: &Self) -> bool {
        self.grid == other.grid
    }
}

impl Eq for StreetMap {}

impl fmt::Debug for StreetMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreetMap")
            .field("width", &self.width())
            .field("height", &self.height())
            .finish_non_exhaustive()
    }
}

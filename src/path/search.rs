//! Shortest paths on a street map, and the trait that lets another solver take over.

mod frontier;
mod jump;
pub(super) mod length;
mod path;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use frontier::Frontier;
pub use path::{Path, PathError};

use super::streets::{Cell, StreetMap};

/// Finds paths on a street map. Many threads call one solver at once.
///
/// A run gives the same bits every time only if the answer depends on nothing but the arguments.
pub trait PathSolver: Send + Sync + 'static {
    /// A walkable path from `start` to `goal`, or `None` if there is none, as when either of them is
    /// closed or off the map.
    fn find_path(&self, map: &StreetMap, start: Cell, goal: Cell) -> Option<Path>;
}

/// The built-in solver: a jump point search that cuts no corner and finds exactly shortest paths.
///
/// A goal that cannot be reached is answered without a search. Each thread that searches keeps a
/// work space of 4 bytes a cell and up, so once that has grown a query allocates only its result.
///
/// ```
/// use bevy_simloop::path::{Cell, JumpPointSearch, PathSolver, StreetMap};
///
/// let map = StreetMap::from_fn(3, 3, |cell| cell != Cell::new(1, 1))?;
/// let path = JumpPointSearch::default().find_path(&map, Cell::new(0, 0), Cell::new(2, 2));
/// assert_eq!(path.map(|path| path.length()), Some(4.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct JumpPointSearch;

impl PathSolver for JumpPointSearch {
    fn find_path(&self, map: &StreetMap, start: Cell, goal: Cell) -> Option<Path> {
        thread_local! {
            static FRONTIER: RefCell<Frontier> = RefCell::default();
        }
        if !map.connects(start, goal) {
            return None;
        }
        FRONTIER.with_borrow_mut(|frontier| jump::search(map.grid(), frontier, start, goal))
    }
}

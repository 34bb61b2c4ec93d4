//! Grids on top of each other, with stairs between them and a cost for each cell.
//!
//! All that a plan answers follows from its floors, never from the order of its edits.

mod cheapest;
mod floor;
mod regions;
mod route;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::search::{JumpPointSearch, PathSolver};
use super::streets::{Cell, StreetMap};
use crate::SimRng;
use floor::Floor;
use regions::Regions;
pub use route::Route;

/// A position on a plan: `[x, y, floor]`.
type Spot = [i32; 3];

/// Floors of open and closed cells. Positions are `[x, y, floor]`, and may be negative.
///
/// On a floor, moves are those of a [`StreetMap`]. Two open cells with stairs, one right above the
/// other, are one move apart. A clone shares the floors, and an edit copies only the one that it
/// changes, so a job's snapshot is cheap. The [module](super) has an example.
#[derive(Clone, Default)]
pub struct FloorPlan {
    /// From the lowest up.
    floors: Vec<Floor>,
    /// An edit drops this and the next use builds it, so that a batch of edits pays for it once.
    regions: Arc<OnceLock<Regions>>,
}

impl FloorPlan {
    /// The cost of a cell that nobody enters, or passes between two of. Whoever is among such cells
    /// may cross them to get out.
    pub const FORBIDDEN: u16 = u16::MAX;

    /// Adds a floor whose top left cell is at `origin`, in place of any at that height.
    ///
    /// # Panics
    /// If the floor would reach past the range of `i32`.
    pub fn insert_floor(&mut self, origin: [i32; 3], map: StreetMap) {
        let floor = Floor::new(origin, map).expect("a floor should lie within the range of i32");
        match self.floor_index(origin[2]) {
            Ok(index) => self.floors[index] = floor,
            Err(index) => self.floors.insert(index, floor),
        }
        self.regions = Arc::default();
    }

    /// Whether a position lies on one of the floors, open or not. Edits elsewhere do nothing.
    pub fn contains(&self, at: [i32; 3]) -> bool {
        self.locate(at).is_some()
    }

    /// Whether a cell can be walked on.
    pub fn is_open(&self, at: [i32; 3]) -> bool {
        self.locate(at).is_some_and(|(floor, cell)| self.floors[floor].map.is_open(cell))
    }

    /// Whether a cell has stairs.
    pub fn has_stairs(&self, at: [i32; 3]) -> bool {
        self.locate(at).is_some_and(|(floor, cell)| self.floors[floor].has_stairs(cell))
    }

    /// What entering a cell costs on top of the move, in lengths of a cell.
    pub fn cost(&self, at: [i32; 3]) -> u16 {
        self.locate(at).map_or(0, |(floor, cell)| self.floors[floor].cost(cell))
    }

    /// Opens or closes a cell.
    pub fn set_open(&mut self, at: [i32; 3], open: bool) {
        if let Some((floor, cell)) = self.locate(at).filter(|_| self.is_open(at) != open) {
            // The cell is on the map, so this cannot fail.
            let _ = Arc::make_mut(&mut self.floors[floor].map).set_open(cell, open);
            self.regions = Arc::default();
        }
    }

    /// Gives a cell stairs, or takes them away.
    pub fn set_stairs(&mut self, at: [i32; 3], stairs: bool) {
        if let Some((floor, cell)) = self.locate(at).filter(|_| self.has_stairs(at) != stairs) {
            self.floors[floor].toggle_stairs(cell);
            self.regions = Arc::default();
        }
    }

    /// Sets a cell's [`cost`](Self::cost): a route goes up to that many cells out of its way to
    /// avoid it.
    pub fn set_cost(&mut self, at: [i32; 3], cost: u16) {
        if let Some((floor, cell)) = self.locate(at).filter(|_| self.cost(at) != cost) {
            self.floors[floor].set_cost(cell, cost);
        }
    }

    /// Whether one move leads from a cell to another. The first may be closed, so that whoever has
    /// been walled in can step out.
    pub fn can_move(&self, from: [i32; 3], to: [i32; 3]) -> bool {
        let may_enter = |at| self.cost(at) != Self::FORBIDDEN || self.cost(from) == Self::FORBIDDEN;
        let is_clear = match [0, 1, 2].map(|axis| from[axis].abs_diff(to[axis])) {
            [0, 1, 0] | [1, 0, 0] => true,
            [1, 1, 0] => {
                let sides = [[from[0], to[1], to[2]], [to[0], from[1], to[2]]];
                sides.iter().all(|&side| self.is_open(side)) && sides.into_iter().any(may_enter)
            }
            [0, 0, 1] => self.has_stairs(from) && self.has_stairs(to),
            _ => false,
        };
        is_clear && self.is_open(to) && may_enter(to)
    }

    /// Whether both cells are open and joined, whatever the costs are. It takes no search.
    pub fn connects(&self, a: [i32; 3], b: [i32; 3]) -> bool {
        self.region(a).is_some_and(|region| self.region(b) == Some(region))
    }

    /// Draws one of the cells that the plan [`connects`](Self::connects) to `from`, each as likely
    /// as the next, unless that is closed.
    pub fn pick_connected(&self, from: [i32; 3], random: &mut SimRng) -> Option<[i32; 3]> {
        Some(self.regions().pick(self.region(from)?, random))
    }

    /// A route whose length and costs have the least sum, if there is any.
    ///
    /// A jump point search answers whenever the shortest way on the floor meets no cost, and no
    /// stairs could make it shorter. Otherwise it takes an A* search over single cells.
    pub fn find_route(&self, start: [i32; 3], goal: [i32; 3]) -> Option<Route> {
        let is_barred = self.cost(goal) == Self::FORBIDDEN && self.cost(start) != Self::FORBIDDEN;
        if is_barred || !self.connects(start, goal) {
            return None;
        }
        let (from, to) = self.locate(start).zip(self.locate(goal))?;
        self.free_route(from, to).or_else(|| cheapest::search(self, from, to))
    }

    /// The shortest way on one floor, if no other route can be cheaper.
    fn free_route(&self, from: (usize, Cell), to: (usize, Cell)) -> Option<Route> {
        let floor = Some(&self.floors[from.0]).filter(|_| from.0 == to.0)?;
        let path = JumpPointSearch.find_path(&floor.map, from.1, to.1)?;
        let is_free_move = |(from, to)| floor.cost(to) == 0 && !floor.is_fenced_off(from, to);
        let is_free =
            !floor.has_costs() || path.cells().zip(path.cells().skip(1)).all(is_free_move);
        (is_free && !floor.stairs_may_shorten(&path))
            .then(|| Route::new(path.waypoints().iter().map(|&cell| floor.spot(cell)).collect(), 0))
    }

    fn floor_index(&self, height: i32) -> Result<usize, usize> {
        self.floors.binary_search_by_key(&height, |floor| floor.origin[2])
    }

    #[inline]
    fn locate(&self, at: Spot) -> Option<(usize, Cell)> {
        let floor = self.floor_index(at[2]).ok()?;
        Some((floor, self.floors[floor].cell(at)?))
    }

    /// The open cell that stairs lead to from an open one, with a `rise` of 1 or -1.
    fn climb(&self, (floor, cell): (usize, Cell), rise: i32) -> Option<(usize, Cell)> {
        let [x, y, z] = self.floors[floor].spot(cell);
        let other = [x, y, z.checked_add(rise)?];
        self.locate(other).filter(|_| self.has_stairs(other) && self.is_open(other))
    }

    fn regions(&self) -> &Regions {
        self.regions.get_or_init(|| Regions::new(self))
    }

    fn region(&self, at: Spot) -> Option<u32> {
        let (floor, cell) = self.locate(at).filter(|_| self.is_open(at))?;
        Some(self.regions().of(floor, self.floors[floor].map.component(cell)))
    }
}

impl Serialize for FloorPlan {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.floors.serialize(out)
    }
}

impl<'de> Deserialize<'de> for FloorPlan {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let floors = Vec::<Floor>::deserialize(input)?;
        if !floors.is_sorted_by(|lower, upper| lower.origin[2] < upper.origin[2]) {
            return Err(D::Error::custom("a plan's floors are repeated or out of order"));
        }
        Ok(Self { floors, regions: Arc::default() })
    }
}

impl fmt::Debug for FloorPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FloorPlan").field("floors", &self.floors.len()).finish_non_exhaustive()
    }
}

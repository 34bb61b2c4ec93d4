//! One floor of a plan: where it lies, its cells, its stairs and its costs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FloorPlan, Spot};
use crate::path::search::{Path, length};
use crate::path::streets::{Cell, StreetMap};

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub(super) struct Floor {
    pub origin: Spot,
    pub map: Arc<StreetMap>,
    /// The [`index`](Self::index) of each cell with stairs, rising.
    stairs: Vec<u32>,
    /// The cost of each cell by its index. It is empty until a cell has one.
    costs: Arc<Vec<u16>>,
    costly_cells: usize,
}

impl Floor {
    /// Gives `None` if some cell would have no position.
    pub fn new(origin: Spot, map: StreetMap) -> Option<Self> {
        origin[0].checked_add_unsigned(map.width() - 1)?;
        origin[1].checked_add_unsigned(map.height() - 1)?;
        let (stairs, costs) = Default::default();
        Some(Self { origin, map: Arc::new(map), stairs, costs, costly_cells: 0 })
    }

    /// The cell at the `x` and `y` of a position, unless that is beyond the edge.
    #[inline]
    pub fn cell(&self, at: Spot) -> Option<Cell> {
        let [x, y] = [0, 1].map(|axis| at[axis].wrapping_sub(self.origin[axis]) as u32);
        (x < self.map.width() && y < self.map.height()).then_some(Cell::new(x, y))
    }

    #[inline]
    pub fn spot(&self, cell: Cell) -> Spot {
        let [x, y, z] = self.origin;
        [x + cell.x as i32, y + cell.y as i32, z]
    }

    /// Numbers the cells row by row.
    #[inline]
    pub fn index(&self, cell: Cell) -> u32 {
        cell.y * self.map.width() + cell.x
    }

    pub fn area(&self) -> u32 {
        self.map.width() * self.map.height()
    }

    fn cell_with(&self, index: u32) -> Cell {
        Cell::new(index % self.map.width(), index / self.map.width())
    }

    pub fn stairs(&self) -> impl ExactSizeIterator<Item = Cell> {
        self.stairs.iter().map(|&index| self.cell_with(index))
    }

    #[inline]
    pub fn has_stairs(&self, cell: Cell) -> bool {
        self.stairs.binary_search(&self.index(cell)).is_ok()
    }

    pub fn toggle_stairs(&mut self, cell: Cell) {
        match self.stairs.binary_search(&self.index(cell)) {
            Ok(place) => _ = self.stairs.remove(place),
            Err(place) => self.stairs.insert(place, self.index(cell)),
        }
    }

    /// Whether a way over another floor could be shorter than `path`, were nothing in the way.
    pub fn stairs_may_shorten(&self, path: &Path) -> bool {
        let nearest = |end: Cell| self.stairs().map(|stairs| length::between(end, stairs)).min();
        let Some((first, last)) = nearest(path.start()).zip(nearest(path.goal())) else {
            return false;
        };
        let legs = path.waypoints().windows(2).map(|leg| length::between(leg[0], leg[1]));
        first + 2 * length::STRAIGHT + last < legs.sum()
    }

    pub fn has_costs(&self) -> bool {
        self.costly_cells > 0
    }

    #[inline]
    pub fn cost(&self, cell: Cell) -> u16 {
        self.costs.get(self.index(cell) as usize).copied().unwrap_or(0)
    }

    /// Whether a move is a diagonal between two forbidden cells.
    #[inline]
    pub fn is_fenced_off(&self, from: Cell, to: Cell) -> bool {
        let sides = [Cell::new(from.x, to.y), Cell::new(to.x, from.y)];
        sides.into_iter().all(|side| self.cost(side) == FloorPlan::FORBIDDEN)
    }

    pub fn set_cost(&mut self, cell: Cell, cost: u16) {
        let (index, area) = (self.index(cell) as usize, self.area() as usize);
        let costs = Arc::make_mut(&mut self.costs);
        costs.resize(area, 0);
        let old = std::mem::replace(&mut costs[index], cost);
        self.costly_cells = self.costly_cells + usize::from(cost > 0) - usize::from(old > 0);
    }
}

/// A floor as it is saved and hashed. Each floor has exactly one such form.
#[derive(Serialize, Deserialize)]
struct Saved {
    origin: Spot,
    map: Arc<StreetMap>,
    stairs: Vec<u32>,
    /// The index and the cost of each cell that has one.
    costs: Vec<[u32; 2]>,
}

impl From<Floor> for Saved {
    fn from(Floor { origin, map, stairs, costs, .. }: Floor) -> Self {
        let costs = (0..).zip(costs.iter()).map(|(index, &cost)| [index, cost.into()]);
        Self { origin, map, stairs, costs: costs.filter(|&[_, cost]| cost > 0).collect() }
    }
}

impl TryFrom<Saved> for Floor {
    type Error = &'static str;

    fn try_from(Saved { origin, map, stairs, costs }: Saved) -> Result<Self, Self::Error> {
        let floor = Self::new(origin, Arc::unwrap_or_clone(map));
        let mut floor = floor.ok_or("a floor reaches past the range of positions")?;
        let mut indices = stairs.iter().chain(costs.iter().map(|[index, _]| index));
        if indices.any(|&index| index >= floor.area()) || !stairs.is_sorted_by(|a, b| a < b) {
            return Err("a floor has stairs or costs that are misplaced");
        }
        floor.stairs = stairs;
        for [index, cost] in costs {
            let cost = cost.try_into().map_err(|_| "a cell's cost is too high")?;
            floor.set_cost(floor.cell_with(index), cost);
        }
        Ok(floor)
    }
}

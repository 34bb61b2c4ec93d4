//! Where gas goes that is let out at a position, as from a pipe. A wall has no room for it.

use super::Atmosphere;
use super::air::Air;
use super::cells::Cells;
use super::grid::CellId;
use super::tile::Tile;
use crate::station::pos::Pos;

impl Atmosphere {
    /// The cells that gas reaches from `at`, those in space included: its own, or from a wall
    /// those beside it that are no walls.
    pub(in crate::station) fn outlets(&self, at: Pos) -> [Option<CellId>; 4] {
        let open = |pos| Some(self.cell(pos)).filter(|&cell| self.tile_in(cell) != Tile::Wall);
        let mut beside = at.neighbours().map(open);
        match open(at) {
            Some(own) => [Some(own), None, None, None],
            None => std::array::from_fn(|_| beside.next().flatten()),
        }
    }

    /// Whether gas that is let out at `at` reaches space at once.
    pub(in crate::station) fn leads_outside(&self, at: Pos) -> bool {
        self.outlets(at).into_iter().flatten().any(|cell| self.tile_in(cell) == Tile::Space)
    }

    /// Shares gas from elsewhere in the station equally among the [outlets](Self::outlets) of `at`.
    /// With none, it is locked in the wall until that goes.
    pub(in crate::station) fn spill(&mut self, at: Pos, air: &Air) {
        let outlets = self.outlets(at).into_iter().flatten();
        match outlets.clone().count() {
            0 => {
                let (chunk, cell) = self.cell(at).split();
                self.write(chunk, Cells::one(cell), &(self.grid.chunks[chunk].held(cell) + *air));
            }
            count => outlets.for_each(|cell| self.put(cell, &air.scaled(1.0 / count as f64))),
        }
    }
}

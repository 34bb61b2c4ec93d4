//! Edits to the air of a whole room. Gas and fire spread from the cell where they were made, so
//! it takes the room to remove them again.
//!
//! A room is a zone, or a shut door by itself. These edits cost in proportion to the map.

use super::{Air, Atmosphere, CellId};
use crate::station::pos::Pos;

impl Atmosphere {
    /// The cells of the room around `pos`, in an order that follows from their positions alone.
    fn room(&mut self, pos: Pos) -> Vec<CellId> {
        self.rebuild_zones();
        let (own, cell) = self.cell(pos).split();
        let Some(zone) = self.grid.chunks[own].zone(cell) else {
            return Vec::from_iter(self.tile(pos).holds_gas().then(|| self.cell(pos)));
        };
        let mut cells = Vec::new();
        for id in self.grid.in_order() {
            let chunk = &self.grid.chunks[id];
            let members = chunk.gas_cells().iter().filter(|&cell| chunk.zone(cell) == Some(zone));
            cells.extend(members.map(|cell| CellId::new(id, cell)));
        }
        cells
    }

    /// Destroys the moles of `wanted` in the room around `pos`, as far as it has that many, and
    /// books them as negative added gas. Every cell gives the same share of what it holds.
    pub(in crate::station) fn remove_from_room(&mut self, pos: Pos, wanted: &Air) -> Air {
        let cells = self.room(pos);
        let held = cells.iter().fold(Air::EMPTY, |sum, &cell| sum + self.air_in(cell));
        let mut removed = Air::EMPTY;
        for cell in cells {
            let mut portion = self.air_in(cell);
            for gas in self.table.gases().filter(|&gas| held.moles(gas) > 0.0) {
                let share = (wanted.moles(gas) / held.moles(gas)).min(1.0);
                portion.set_moles(gas, portion.moles(gas) * share);
            }
            removed += self.draw(cell, &portion);
        }
        self.ledger.book_removed(&removed);
        removed
    }

    /// Removes the sparks and flames of the room around `pos`, and returns whether there were any.
    /// A room that was burning is cooled to `cool_to_k`, since its heat would light it again.
    pub(in crate::station) fn extinguish(&mut self, pos: Pos, cool_to_k: f64) -> bool {
        let cells = self.room(pos);
        let (mut sparked, mut burning) = (false, false);
        for (id, cell) in cells.iter().map(|cell| cell.split()) {
            let chunk = &mut self.grid.chunks[id];
            let (spark, flame) = (chunk.sparks.contains(cell), chunk.burning.contains(cell));
            if spark || flame {
                chunk.sparks.set(cell, false);
                chunk.burning.set(cell, false);
                self.grid.stamp(id);
            }
            (sparked, burning) = (sparked || spark, burning || flame);
        }
        if burning {
            cells.into_iter().for_each(|cell| self.cool(cell, f64::INFINITY, cool_to_k));
        }
        sparked || burning
    }
}

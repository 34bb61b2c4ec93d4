//! Building the map, editing it, and moving gas in and out of cells. All but set-up conserves.

use std::array::from_fn;

use super::air::Air;
use super::cells::Cells;
use super::chunk::Chunk;
use super::grid::{CellId, VOID};
use super::table::GasTable;
use super::tile::Tile;
use super::tile_log::TileChanged;
use super::{Atmosphere, CELL_VOLUME_L};
use crate::Pool;
use crate::station::pos::Pos;

/// The origin of each chunk that a box touches, in order.
fn origins(low: Pos, high: Pos) -> impl Iterator<Item = Pos> {
    let coarse = |pos: Pos| Pos::new(pos.x >> 4, pos.y >> 4, pos.z);
    coarse(low).box_to(coarse(high)).map(|at| Pos::new(at.x << 4, at.y << 4, at.z))
}

/// The cells of a chunk that are in a box.
fn cells_in_box(origin: Pos, low: Pos, high: Pos) -> Cells {
    let end = Pos::new(origin.x + 15, origin.y + 15, origin.z);
    let (first, last) = (origin.corners(low).1, end.corners(high).0);
    if (first, last) == (origin, end) {
        return Cells::ALL;
    }
    let mut cells = Cells::NONE;
    if first.corners(last) == (first, last) {
        first.box_to(last).for_each(|pos| cells.set(Chunk::locate(pos).1, true));
    }
    cells
}

impl Atmosphere {
    /// A map with the tiles that `tile` gives for the box between two corners, both included, and
    /// `air` in every floor, door and hatch.
    ///
    /// # Panics
    /// If `air` has a gas that `table` lacks. So does every other method that is given air.
    pub fn from_tiles(
        table: GasTable,
        from: Pos,
        to: Pos,
        mut tile: impl FnMut(Pos) -> Tile,
        air: &Air,
    ) -> Self {
        let mut this = Self::new(table);
        let (low, high) = from.corners(to);
        for origin in origins(low, high) {
            let (mut chunk, cells) = (Chunk::new(origin), cells_in_box(origin, low, high));
            cells.iter().for_each(|cell| chunk.set_tile(cell, tile(chunk.pos(cell))));
            if chunk.built.any() {
                this.grid.insert(chunk);
            }
        }
        for id in 1..this.grid.chunks.len() {
            this.write(id, this.grid.chunks[id].gas_cells(), air);
        }
        this.join_chunks();
        this
    }

    /// Finds the faces and zones of a map that was made of whole chunks.
    pub(super) fn join_chunks(&mut self) {
        for id in 1..self.grid.chunks.len() {
            self.grid.find_faces(id);
            self.zones.note_edit(id);
        }
        self.rebuild_zones();
        self.zones.free_scratch();
    }

    /// Replaces the air of every floor, door and hatch in the box between two corners, both
    /// included. This is for setting up a start: the ledger is not told.
    pub fn fill(&mut self, from: Pos, to: Pos, air: &Air) {
        let (low, high) = from.corners(to);
        // Go through the box's chunks or the map's, whichever are fewer.
        let count = self.grid.chunks.len();
        let mut ids: Vec<_> =
            origins(low, high).take(count).map(|origin| self.cell(origin).split().0).collect();
        if ids.len() == count {
            ids = (1..count).collect();
        }
        for id in ids {
            let chunk = &self.grid.chunks[id];
            self.write(id, cells_in_box(chunk.origin, low, high) & chunk.gas_cells(), air);
        }
    }

    /// Makes each of `cells` hold `air`, and tells all that depends on it.
    pub(super) fn write(&mut self, id: usize, cells: Cells, air: &Air) {
        assert!(self.table.covers(air), "the air has a gas that this atmosphere's table lacks");
        if !cells.any() {
            return;
        }
        let (chunk, quantities) = (&mut self.grid.chunks[id], air.quantities());
        chunk.add_planes(quantities);
        chunk.write(cells, air);
        let pressures = &mut self.grid.pressures[id];
        (cells & chunk.gas_cells()).fill(pressures, air.pressure_kpa(&self.table, CELL_VOLUME_L));
        (cells & !chunk.gas_cells()).fill(pressures, 0.0);
        for patch in chunk.patches.iter().filter(|patch| (patch.cells & cells).any()) {
            self.zones.wake(patch.zone as usize);
            self.zones.note_quantities(patch.zone as usize, quantities);
        }
        self.fire.watch(&self.table, id, chunk.present);
        self.grid.stamp(id);
    }

    /// Does what [`write`](Self::write) does, for one cell that has air. It is a fast path, because
    /// things write cells by the thousand.
    fn write_cell(&mut self, at: CellId, air: &Air) {
        let (id, cell) = at.split();
        let (chunk, quantities) = (&mut self.grid.chunks[id], air.quantities());
        if chunk.present | quantities != chunk.present {
            return self.write(id, Cells::one(cell), air);
        }
        self.grid.pressures[id][cell] = chunk.write_one(&self.table, cell, air);
        if let Some(zone) = chunk.zone(cell) {
            self.zones.wake(zone);
            self.zones.note_quantities(zone, quantities);
        }
        self.fire.watch(&self.table, id, chunk.present);
        self.grid.stamp(id);
    }

    /// Changes a tile, anywhere: the map grows as needed.
    ///
    /// Floors, doors and hatches keep their gas when changed into each other. A new wall pushes
    /// its gas equally through its open faces, and with none keeps it locked in until it goes.
    /// What a cell held when it became space is vented.
    pub fn set_tile(&mut self, pos: Pos, tile: Tile) {
        let old = self.tile(pos);
        if old == tile {
            return;
        }
        self.tile_log.note(TileChanged { at: pos, from: old, to: tile });
        if old == Tile::Floor || tile == Tile::Floor {
            self.floor_counts.take();
        }
        let (origin, cell) = Chunk::locate(pos);
        let id = match self.grid.cell(pos).split().0 {
            VOID => self.grid.insert(Chunk::new(origin)),
            id => id,
        };
        let around: [CellId; 6] = from_fn(|face| self.grid.beside(CellId::new(id, cell), face));
        // A door that opens or shuts is by far the most common edit, and needs no look at its gas.
        let keeps_air = old.holds_gas() && tile.holds_gas();
        let mut air = if keeps_air { Air::EMPTY } else { self.grid.chunks[id].held(cell) };
        let faces = self.grid.chunks[id].faces.map(|open| open.contains(cell));
        let outlets = faces.iter().filter(|&&open| open).count();
        if tile == Tile::Space {
            self.ledger.vented.add(&std::mem::take(&mut air).0, 1.0);
        } else if tile == Tile::Wall && outlets > 0 {
            let share = std::mem::take(&mut air).scaled(1.0 / outlets as f64);
            (0..6).filter(|&face| faces[face]).for_each(|face| self.put(around[face], &share));
        }

        let chunk = &mut self.grid.chunks[id];
        let was_hatch = chunk.hatches.contains(cell);
        chunk.set_tile(cell, tile);
        chunk.burning = chunk.burning & chunk.gas_cells();
        chunk.sparks = chunk.sparks & chunk.gas_cells();
        if keeps_air {
            self.fire.watch(&self.table, id, chunk.present);
            self.grid.stamp(id);
        } else {
            self.write(id, Cells::one(cell), &air);
        }
        if !tile.is_open() {
            self.winds.set(CellId::new(id, cell), [0.0; 3]);
        }

        let reach = if was_hatch || tile == Tile::Hatch { 6 } else { 4 };
        for (face, other) in around[..reach].iter().chain([&CellId::new(id, cell)]).enumerate() {
            let (other, cell) = other.split();
            let chunk = &self.grid.chunks[other];
            let other_deck = (4..reach).contains(&face);
            if let Some(zone) = chunk.zone(cell)
                && (!other_deck || chunk.hatches.contains(cell))
            {
                self.zones.invalidate(zone);
            }
            if other != VOID && (other != id || face == reach) {
                self.grid.find_faces(other);
            }
        }
        self.zones.note_edit(id);
        self.wall_pass.iter_mut().for_each(|pass| pass.note_edit(&self.grid, pos));
    }

    /// Brings zones up to date after edits. Whatever needs them does this itself; call it to
    /// choose when the cost is paid. It changes no result.
    pub fn rebuild_zones(&mut self) {
        self.rebuild_zones_on(&Pool::new(1));
    }

    /// Like [`rebuild_zones`](Self::rebuild_zones), in parallel.
    pub(in crate::station) fn rebuild_zones_on(&mut self, pool: &Pool) {
        self.zones.rebuild(pool, &mut self.grid);
    }

    /// Sets the air around the station, as one cell's worth, and wakes everything. Under 1e-6 mol
    /// counts as vacuum.
    pub fn set_outside(&mut self, air: &Air) {
        assert!(self.table.covers(air), "the air has a gas that this atmosphere's table lacks");
        self.outside = super::vent::as_outside(air);
        self.wall_pass.iter_mut().for_each(|pass| pass.wake_all());
        let zones = self.zones.zones.iter().enumerate();
        zones.filter(|(_, zone)| zone.cells > 0).for_each(|(id, _)| self.zones.wake(id));
    }

    /// Puts gas that came from elsewhere in the station, such as a pipe, into a cell. The ledger
    /// is not told, except that gas put in a wall or in space is vented.
    pub fn put(&mut self, cell: CellId, air: &Air) {
        let (id, local) = cell.split();
        let chunk = &self.grid.chunks[id];
        if !chunk.gas_cells().contains(local) {
            self.ledger.vented.add(&air.0, 1.0);
        } else if *air != Air::EMPTY {
            self.write_cell(cell, &(chunk.held(local) + *air));
        }
    }

    /// Takes gas from a cell as [`Air::take`] does, and returns it. The ledger is not told.
    pub fn take(&mut self, cell: CellId, wanted: &Air) -> Air {
        self.take_with(cell, |air, _| air.take(wanted))
    }

    /// Takes gas from a cell as [`Air::draw`] does, and returns it. The ledger is not told.
    pub fn draw(&mut self, cell: CellId, wanted: &Air) -> Air {
        self.take_with(cell, |air, table| air.draw(table, wanted))
    }

    fn take_with(&mut self, cell: CellId, take: impl FnOnce(&mut Air, &GasTable) -> Air) -> Air {
        let mut air = self.air_in(cell);
        let taken = take(&mut air, &self.table);
        if taken != Air::EMPTY {
            self.write_cell(cell, &air);
        }
        taken
    }

    /// Takes up to `joules` of heat from a cell, without going below `floor_k`, and books it.
    pub fn cool(&mut self, cell: CellId, joules: f64, floor_k: f64) {
        let mut air = self.air_in(cell);
        let taken_j = air.cool(&self.table, joules, floor_k);
        if taken_j != 0.0 {
            self.write_cell(cell, &air);
        }
        self.ledger.book_heat(-taken_j);
    }

    /// Gives a cell that has air some heat from elsewhere in the station. The ledger is not told.
    pub(in crate::station) fn warm(&mut self, at: Pos, joules: f64) {
        let cell = self.cell(at);
        let mut air = self.air_in(cell);
        if air.warm(joules) != 0.0 {
            self.write_cell(cell, &air);
        }
    }

    /// Destroys all the air of floors, doors and hatches, and books it as negative added gas.
    pub fn clear_air(&mut self) {
        let before = self.totals().air;
        for id in 1..self.grid.chunks.len() {
            self.write(id, self.grid.chunks[id].gas_cells(), &Air::EMPTY);
        }
        self.winds.clear();
        let locked_in = self.totals().air;
        self.ledger.book_removed(&before);
        self.ledger.book_added(&locked_in);
    }

    /// Makes new gas in a cell, and books it as added.
    pub fn add_gas(&mut self, cell: CellId, air: &Air) {
        self.put(cell, air);
        self.ledger_mut().book_added(air);
    }

    /// Destroys gas that [`take`](Self::take) finds, books it as negative added gas, and returns it.
    pub fn remove_gas(&mut self, cell: CellId, wanted: &Air) -> Air {
        let taken = self.take(cell, wanted);
        self.ledger_mut().book_removed(&taken);
        taken
    }
}

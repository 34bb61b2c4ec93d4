//! Reading cells, zones and the whole map. Sums go in the order of positions, so they have the
//! same bits on every run and after a load.

use super::air::Air;
use super::cells::AREA;
use super::equalise::sum_over;
use super::grid::CellId;
use super::lanes::{Isa, Portable};
use super::ledger::Account;
use super::tile::Tile;
use super::zones::ZoneId;
use super::{Atmosphere, CELL_VOLUME_L};
use crate::station::pos::Pos;

/// The state of the whole map, in sum.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GasTotals {
    /// Floors, doors and hatches.
    pub cells: usize,
    /// Sets of cells joined by open faces.
    pub zones: usize,
    /// The cells of the zones that are awake.
    pub awake_cells: usize,
    /// The cells that burned in the last tick.
    pub burning_cells: usize,
    /// The lowest pressure of a cell, or 0 if there is none.
    pub min_pressure_kpa: f64,
    /// The highest pressure of a cell, or 0 if there is none.
    pub max_pressure_kpa: f64,
    /// All the gas, with what is locked in walls.
    pub air: Air,
}

impl Atmosphere {
    /// The slot of a cell, or [`CellId::VOID`] for space that has none.
    pub fn cell(&self, pos: Pos) -> CellId {
        self.grid.cell(pos)
    }

    /// Changes whenever the map grows, after which a position that gave [`CellId::VOID`] may have
    /// a slot. No two atmospheres share a version, so it also tells of a load, which voids all slots.
    pub fn cells_version(&self) -> u64 {
        self.grid.version
    }

    /// The pressure of every cell in kPa, by [`CellId::index`]. Walls and space have 0.
    #[inline]
    pub fn pressures(&self) -> &[f64] {
        self.grid.pressures.as_flattened()
    }

    /// The tile at a position. Beyond the map is space.
    pub fn tile(&self, pos: Pos) -> Tile {
        self.tile_in(self.cell(pos))
    }

    /// Like [`tile`](Self::tile), by slot.
    pub fn tile_in(&self, cell: CellId) -> Tile {
        let (chunk, cell) = cell.split();
        self.grid.chunks[chunk].tile(cell)
    }

    /// Whether a cell is a door. It reads less of its chunk than [`tile`](Self::tile) does.
    #[inline]
    pub(in crate::station) fn has_door(&self, at: Pos) -> bool {
        let (chunk, cell) = self.cell(at).split();
        self.grid.chunks[chunk].doors.contains(cell)
    }

    /// The air of a cell. Walls and space read as empty.
    pub fn air(&self, pos: Pos) -> Air {
        self.air_in(self.cell(pos))
    }

    /// Like [`air`](Self::air), by slot.
    #[inline]
    pub fn air_in(&self, cell: CellId) -> Air {
        let (chunk, cell) = cell.split();
        self.grid.chunks[chunk].air(cell)
    }

    /// The pressure of a cell.
    pub fn pressure_kpa(&self, pos: Pos) -> f64 {
        self.air(pos).pressure_kpa(&self.table, CELL_VOLUME_L)
    }

    /// The temperature of a cell, or 0 if it is empty.
    pub fn temperature_k(&self, pos: Pos) -> f64 {
        self.air(pos).temperature_k(&self.table)
    }

    /// One cell's worth of the air around the station.
    pub fn outside(&self) -> &Air {
        &self.outside
    }

    /// The zone of a cell. Walls, space and shut doors are in none. It borrows mutably to carry
    /// out a pending [rebuild](Self::rebuild_zones).
    pub fn zone(&mut self, cell: CellId) -> Option<ZoneId> {
        self.rebuild_zones();
        self.rebuilt_zone(cell)
    }

    /// The zone of a cell as of the last rebuild.
    pub(in crate::station) fn rebuilt_zone(&self, cell: CellId) -> Option<ZoneId> {
        let (chunk, cell) = cell.split();
        self.grid.chunks[chunk].zone(cell).map(|zone| ZoneId(zone as u32))
    }

    /// How many cells a zone has.
    pub fn zone_cells(&self, zone: ZoneId) -> usize {
        let (zones, id) = (&self.zones, zone.0 as usize);
        zones.small.patches(id).map_or_else(|| zones.zones[id].cells, |(_, cells)| cells)
    }

    /// The mean of a zone's cell pressures. It costs in proportion to the zone.
    pub fn zone_pressure_kpa(&self, zone: ZoneId) -> f64 {
        if let Some((patches, cells)) = self.zones.small.patches(zone.0 as usize) {
            let sums = patches.map(|(id, groups)| sum_of(groups, &self.grid.pressures[id]));
            return sums.sum::<f64>() / cells as f64;
        }
        let zone = &self.zones.zones[zone.0 as usize];
        let patches = zone.members(&self.grid.chunks).zip(&zone.patches);
        let sums = patches
            .map(|(patch, at)| sum_over(Portable, patch, &self.grid.pressures[at.0 as usize]));
        sums.sum::<f64>() / zone.cells.max(1) as f64
    }

    /// All the gas of a zone. It costs in proportion to the zone. With [`Air::share_to_reach`] it
    /// tells how much gas brings the zone to a pressure.
    pub fn zone_air(&self, zone: ZoneId) -> Air {
        let mut air = Air::EMPTY;
        if let Some((patches, _)) = self.zones.small.patches(zone.0 as usize) {
            for (id, groups) in patches {
                let chunk = &self.grid.chunks[id];
                for (quantity, plane) in chunk.present.iter().zip(&chunk.planes) {
                    air.0[quantity] += sum_of(groups.clone(), &plane.0);
                }
            }
            return air;
        }
        let zone = &self.zones.zones[zone.0 as usize];
        for (patch, at) in zone.members(&self.grid.chunks).zip(&zone.patches) {
            let chunk = &self.grid.chunks[at.0 as usize];
            for (quantity, plane) in chunk.present.iter().zip(&chunk.planes) {
                air.0[quantity] += sum_over(Portable, patch, &plane.0);
            }
        }
        air
    }

    /// How many cells have been flooded into zones since this value was made or loaded.
    pub fn rebuilt_cells(&self) -> u64 {
        self.zones.flooded_cells
    }

    /// The lowest and highest corners of the box around all but space.
    pub fn bounds(&self) -> Option<(Pos, Pos)> {
        let boxes = self.grid.chunks.iter().filter_map(|chunk| {
            let (first, last) = chunk.built.corners()?;
            Some((chunk.pos(first), chunk.pos(last)))
        });
        boxes.reduce(|all, one| (all.0.corners(one.0).0, all.1.corners(one.1).1))
    }

    /// Whether there is no tile but space.
    pub fn is_empty(&self) -> bool {
        !self.grid.chunks.iter().any(|chunk| chunk.built.any())
    }

    /// The whole map in sum. It costs in proportion to the map.
    pub fn totals(&self) -> GasTotals {
        let (mut cells, mut awake_cells, mut burning_cells) = (0, 0, 0);
        let (mut lowest, mut highest, mut held) = (f64::INFINITY, 0.0f64, Account::default());
        for id in self.grid.in_order() {
            let chunk = &self.grid.chunks[id];
            cells += chunk.gas_cells().len();
            awake_cells += self.zones.awake_cells(chunk).len();
            burning_cells += chunk.burning.len();
            for kpa in chunk.gas_cells().iter().map(|cell| self.grid.pressures[id][cell]) {
                (lowest, highest) = (lowest.min(kpa), highest.max(kpa));
            }
            let mut air = Air::EMPTY;
            for (quantity, plane) in chunk.present.iter().zip(&chunk.planes) {
                let lane = |lane| (lane..AREA).step_by(4).map(|cell| plane.0[cell]).sum::<f64>();
                air.0[quantity] = (lane(0) + lane(1)) + (lane(2) + lane(3));
            }
            held.add(&air.0, 1.0);
        }
        GasTotals {
            cells,
            zones: self.zones.count(&self.grid),
            awake_cells,
            burning_cells,
            min_pressure_kpa: lowest.min(highest),
            max_pressure_kpa: highest,
            air: Air(held.amounts()),
        }
    }
}

/// The same bits as [`sum_over`] gives for the patch that has these groups and lanes.
fn sum_of(groups: impl Iterator<Item = (usize, usize)>, values: &[f64; AREA]) -> f64 {
    let own = groups.map(|(group, lanes)| Portable.load(values, group * 4) & Portable.mask(lanes));
    own.fold(Portable.splat(0.0), |sum, values| sum + values).sum()
}

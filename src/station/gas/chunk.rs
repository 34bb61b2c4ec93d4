//! 16 × 16 cells of one deck: their tiles as bit sets, and a plane for each quantity present.
//!
//! Space holds no gas. A wall may hold gas that was locked in, which no reading shows.

use super::CELL_VOLUME_L;
use super::air::{Air, Amounts, ENERGY, QUANTITIES, Quantities, pressure_kpa};
use super::cells::{AREA, Cells, SIDE};
use super::table::GasTable;
use super::tile::Tile;
use crate::station::pos::Pos;

/// The label of a cell that is in no patch.
pub(super) const NO_PATCH: u8 = u8::MAX;
/// The zone of a patch that has none yet, and of an unused patch.
pub(super) const NO_ZONE: u32 = u32::MAX;

/// One quantity for every cell of a chunk.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Plane(pub [f64; AREA]);

/// The pressure of every cell of a chunk.
pub(super) type Pressures = [f64; AREA];

/// Open cells of one chunk that are joined within it. A zone is a set of patches.
///
/// The order of the fields keeps what a tick touches in few cache lines.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Patch {
    /// The patch's cells. An unused patch has none.
    pub cells: Cells,
    pub groups: u64,
    pub zone: u32,
    /// Whether the last diffusion found a face that is not settled.
    pub unsettled: bool,
    /// This and `amounts` hold what the last pass summed over the cells, for the zone to gather.
    pub kpa: f64,
    pub amounts: Amounts,
}

impl Patch {
    pub fn new(cells: Cells) -> Self {
        let (groups, amounts) = (cells.groups(), [0.0; QUANTITIES]);
        Self { cells, groups, zone: NO_ZONE, unsettled: false, kpa: 0.0, amounts }
    }
}

/// A square of cells on one deck. The fields that passes read come first, and prefetching relies on
/// that order.
#[repr(C, align(64))]
pub(super) struct Chunk {
    /// A plane for each quantity of `present`, in order, so the energy is the first if there is
    /// any.
    pub planes: Vec<Plane>,
    /// The chunk's patches. Each keeps its index for as long as its zone lasts.
    pub patches: Vec<Patch>,
    /// The groups that have an open cell.
    pub open_groups: u64,
    pub present: Quantities,
    /// A bit for each of the chunk's six faces that gas can cross.
    pub crossed: u8,
    /// Whether any open cell has a face to space.
    pub is_breached: bool,
    /// Floors, open doors and hatches.
    pub open: Cells,
    /// Doors, open or shut.
    pub doors: Cells,
    /// The zones of the first patches, as of the last rebuild. For an unused patch it is any zone.
    /// They are repeated here because that saves fetching the patches for a cell's zone.
    pub first_zones: [u32; 16],
    /// The chunk behind each face, or the void.
    pub neighbours: [u32; 6],
    /// The cells in which each face is open.
    pub faces: [Cells; 6],
    /// Each cell's patch, as of the last rebuild.
    pub labels: [u8; AREA],
    /// The hatches that are open.
    pub hatches: Cells,
    /// Gas cannot tell these from floors.
    pub shut_hatches: Cells,
    /// Every cell that is not space.
    pub built: Cells,
    /// The cells that burned in the last tick, and those that have a spark for the next.
    pub burning: Cells,
    pub sparks: Cells,
    /// The extent of each reaction in the last tick: how many times its equation took place.
    pub burned: Vec<f64>,
    /// The position of the first cell.
    pub origin: Pos,
}

impl Chunk {
    pub fn new(origin: Pos) -> Self {
        Self {
            planes: Vec::new(),
            patches: Vec::new(),
            open_groups: 0,
            present: Quantities::default(),
            crossed: 0,
            is_breached: false,
            first_zones: [0; 16],
            neighbours: [0; 6],
            open: Cells::NONE,
            doors: Cells::NONE,
            faces: [Cells::NONE; 6],
            labels: [NO_PATCH; AREA],
            hatches: Cells::NONE,
            shut_hatches: Cells::NONE,
            built: Cells::NONE,
            burning: Cells::NONE,
            sparks: Cells::NONE,
            burned: Vec::new(),
            origin,
        }
    }

    /// The origin of the chunk that `pos` is in, and its cell there.
    pub fn locate(pos: Pos) -> (Pos, usize) {
        let last = SIDE as i32 - 1;
        let cell = (pos.y & last) as usize * SIDE + (pos.x & last) as usize;
        (Pos::new(pos.x & !last, pos.y & !last, pos.z), cell)
    }

    pub fn pos(&self, cell: usize) -> Pos {
        Self::pos_in(self.origin, cell)
    }

    /// The position of a cell in the chunk with this origin.
    pub fn pos_in(Pos { x, y, z }: Pos, cell: usize) -> Pos {
        Pos::new(x + (cell % SIDE) as i32, y + (cell / SIDE) as i32, z)
    }

    pub fn tile(&self, cell: usize) -> Tile {
        match (self.open.contains(cell), self.doors.contains(cell)) {
            (true, true) => Tile::OpenDoor,
            (false, true) => Tile::ShutDoor,
            (true, false) if self.hatches.contains(cell) => Tile::Hatch,
            (true, false) if self.shut_hatches.contains(cell) => Tile::ShutHatch,
            (true, false) => Tile::Floor,
            (false, false) if self.built.contains(cell) => Tile::Wall,
            (false, false) => Tile::Space,
        }
    }

    #[inline]
    pub fn set_tile(&mut self, cell: usize, tile: Tile) {
        self.built.set(cell, tile != Tile::Space);
        self.open.set(cell, tile.is_open());
        self.doors.set(cell, matches!(tile, Tile::OpenDoor | Tile::ShutDoor));
        self.hatches.set(cell, tile == Tile::Hatch);
        self.shut_hatches.set(cell, tile == Tile::ShutHatch);
    }

    /// The cells that have air of their own.
    #[inline(always)]
    pub fn gas_cells(&self) -> Cells {
        self.open | self.doors
    }

    #[inline]
    pub fn holds_gas(&self, cell: usize) -> bool {
        self.open.contains(cell) | self.doors.contains(cell)
    }

    /// The zone of a cell as of the last rebuild.
    #[inline]
    pub fn zone(&self, cell: usize) -> Option<usize> {
        let label = usize::from(self.labels[cell]);
        let zone = self.first_zones.get(label).or_else(|| Some(&self.patches.get(label)?.zone));
        zone.map(|&zone| zone as usize)
    }

    /// Adds a plane of zeros for each of `wanted` that has none.
    pub fn add_planes(&mut self, wanted: Quantities) {
        let all = self.present | wanted;
        if all == self.present {
            return;
        }
        self.planes.reserve_exact(all.len() - self.planes.len());
        for quantity in all.iter().filter(|&quantity| !self.present.contains(quantity)) {
            self.planes.insert(all.rank(quantity), Plane([0.0; AREA]));
        }
        self.present = all;
    }

    /// Frees the planes that hold nothing and are not `needed`.
    pub fn drop_planes(&mut self, needed: Quantities) {
        let kept = needed | self.quantities_in(Cells::ALL);
        let mut quantities = self.present.iter();
        self.planes.retain(|_| quantities.next().is_some_and(|quantity| kept.contains(quantity)));
        self.planes.shrink_to_fit();
        self.present =
            Quantities::of(self.present.iter().filter(|&quantity| kept.contains(quantity)));
    }

    /// The quantities of which `cells` hold any.
    pub fn quantities_in(&self, cells: Cells) -> Quantities {
        let planes = self.present.iter().zip(&self.planes);
        let held = planes.filter(|(_, plane)| cells.iter().any(|cell| plane.0[cell] != 0.0));
        Quantities::of(held.map(|(quantity, _)| quantity))
    }

    /// The heat capacity of each plane's gas.
    #[inline(always)]
    pub fn cv(&self, table: &GasTable) -> Amounts {
        let mut cv = [0.0; QUANTITIES];
        for (cv, quantity) in cv.iter_mut().zip(self.present.iter()) {
            *cv = table.cv[quantity];
        }
        cv
    }

    /// Sets the quantities of `air` that have planes to what a cell holds.
    #[inline(always)]
    pub fn read_into(&self, cell: usize, air: &mut Air) {
        for (quantity, plane) in self.present.iter().zip(&self.planes) {
            air.0[quantity] = plane.0[cell];
        }
    }

    /// What a cell holds, even if it is locked in a wall.
    #[inline]
    pub fn held(&self, cell: usize) -> Air {
        let mut air = Air::EMPTY;
        self.read_into(cell, &mut air);
        air
    }

    /// The air that readings show for a cell, which is none for a wall or for space.
    #[inline]
    pub fn air(&self, cell: usize) -> Air {
        let mut air = Air::EMPTY;
        if self.holds_gas(cell) {
            self.read_into(cell, &mut air);
        }
        air
    }

    /// Makes a cell that has air hold `air`, whose quantities must have planes. Returns its pressure.
    #[inline]
    pub fn write_one(&mut self, table: &GasTable, cell: usize, air: &Air) -> f64 {
        let (mut moles, mut capacity) = (0.0, 0.0);
        for (quantity, plane) in self.present.iter().zip(&mut self.planes) {
            let amount = air.0[quantity];
            plane.0[cell] = amount;
            if quantity != ENERGY {
                moles += amount;
                capacity += amount * table.cv[quantity];
            }
        }
        pressure_kpa(moles, capacity, air.energy_j(), CELL_VOLUME_L)
    }

    /// Makes each of `cells` hold `air`, whose quantities must have planes.
    pub fn write(&mut self, cells: Cells, air: &Air) {
        for (quantity, plane) in self.present.iter().zip(&mut self.planes) {
            cells.fill(&mut plane.0, air.0[quantity]);
        }
    }
}

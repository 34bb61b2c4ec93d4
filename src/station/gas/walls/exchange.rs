//! What the walls around one chunk do to its air in a tick.
//!
//! A face passes `conductance × (wall's temperature − air's)`. That conductance is never more than a
//! quarter of the air's heat capacity, so a cell ends between its own temperature and those of its four
//! walls, however thin the air or long the tick.

use super::layout::{Layout, NO_AIR, SLOTS, Wall};
use super::{IN_BALANCE, STEFAN_BOLTZMANN, Walls};
use crate::station::gas::air::{Air, ENERGY, LEAST_MOLES};
use crate::station::gas::cells::{AREA, Bits, Cells};
use crate::station::gas::chunk::{Chunk, Plane, Pressures};
use crate::station::gas::lanes::{Isa, unrolled};
use crate::station::gas::prefetch::{Prefetcher, prefetch_bytes};
use crate::station::gas::pressure::GroupState;
use crate::station::gas::table::GasTable;
use crate::station::gas::vent::FACE_M2;
use crate::station::gas::zones::Zones;

/// The most of its heat capacity that the air at one face may have as its conductance.
const MOST_SHARE: f64 = 0.25;

/// One thread's working memory.
#[repr(align(128))]
pub(super) struct Scratch {
    /// By slot: the conductance of a face over the tick, in J/K, that times the air's temperature, and
    /// the heat that the air gains.
    conductance: [f64; SLOTS],
    drive_j: [f64; SLOTS],
    gained_j: [f64; SLOTS],
    /// By wall, of which there are fewer than slots. The conductance is then turned into its reciprocal.
    wall_k: [f64; SLOTS],
    wall_conductance: [f64; SLOTS],
    /// By cell.
    moles: Plane,
    capacity: Plane,
}

impl Default for Scratch {
    fn default() -> Self {
        let (slots, cells) = ([0.0; SLOTS], || Plane([0.0; AREA]));
        Self {
            conductance: slots,
            drive_j: slots,
            gained_j: slots,
            wall_k: slots,
            wall_conductance: slots,
            moles: cells(),
            capacity: cells(),
        }
    }
}

/// The new state of a chunk's cells, until no other chunk needs the old.
#[repr(align(64))]
pub(super) struct Update {
    /// The energies and then the pressures of each of `groups`, one after another.
    values: [[f64; 8]; AREA / 4],
    groups: u64,
    pub changed: Cells,
    /// What the chunk's air gave to walls of the hull, less what it got from them.
    pub lost_j: f64,
}

impl Default for Update {
    fn default() -> Self {
        Self { values: [[0.0; 8]; AREA / 4], groups: 0, changed: Cells::NONE, lost_j: 0.0 }
    }
}

impl Update {
    /// Stores it in its chunk, and wakes the zones that it changes.
    pub fn store(&self, chunk: &mut Chunk, pressures: &mut Pressures, zones: &Zones) {
        if !self.changed.any() {
            return;
        }
        for (group, values) in Bits(self.groups).zip(&self.values) {
            chunk.planes[ENERGY].0[group * 4..][..4].copy_from_slice(&values[..4]);
            pressures[group * 4..][..4].copy_from_slice(&values[4..]);
        }
        if zones.any_asleep_in(chunk) {
            for patch in chunk.patches.iter().filter(|patch| (patch.cells & self.changed).any()) {
                zones.wake(patch.zone as usize);
            }
        }
    }
}

/// What all walls have in common in one tick.
#[derive(Clone, Copy)]
pub(super) struct Exchange<'a> {
    table: &'a GasTable,
    /// The conductance of a face to dense air, in J/K.
    face_j_per_k: f64,
    /// The temperature of the outside air, if there is any.
    outside_k: Option<f64>,
    /// What a face in vacuum radiates, in J/K⁴.
    radiance: f64,
}

impl<'a> Exchange<'a> {
    pub fn new(walls: Walls, table: &'a GasTable, outside: &Air, dt_s: f64) -> Self {
        let face_j_per_k = Air::asked(walls.w_per_m2_k * FACE_M2 * dt_s);
        Self {
            table,
            // Less than this passes nothing that a cell could show, and its reciprocal could overflow.
            face_j_per_k: if face_j_per_k > 1e-100 { face_j_per_k } else { 0.0 },
            outside_k: (*outside != Air::EMPTY).then(|| outside.temperature_k(table)),
            radiance: Air::asked(walls.emissivity * STEFAN_BOLTZMANN * FACE_M2 * dt_s),
        }
    }

    /// Works out the `update` of the chunk `id`.
    #[inline(always)]
    pub fn run<I: Isa>(
        self,
        isa: I,
        scratch: &mut Scratch,
        (chunks, id): (&[Chunk], usize),
        layout: &Layout,
        update: &mut Update,
        mut prefetcher: Prefetcher,
    ) {
        let chunk = &chunks[id];
        (update.groups, update.changed, update.lost_j) = (layout.groups, Cells::NONE, 0.0);
        if chunk.planes.is_empty() || layout.walls.is_empty() {
            return;
        }
        for (other, cell) in layout.foreign.iter().map(|cell| cell.split()) {
            for plane in &chunks[other].planes {
                prefetch_bytes(isa, &plane.0[cell], 0..1);
            }
        }
        let (cv, zero) = (chunk.cv(self.table), isa.splat(0.0));
        unrolled!(chunk.planes.len(), |count| for group in Bits(layout.groups) {
            prefetcher.step::<4>(isa, count);
            let state = GroupState::read(isa, &chunk.planes[..count], &cv, group);
            let share =
                isa.splat(self.face_j_per_k) / state.capacity.max(isa.splat(f64::MIN_POSITIVE));
            let share =
                share.min(isa.splat(MOST_SHARE)) & state.moles.above(isa.splat(LEAST_MOLES));
            (state.capacity * share).store(&mut scratch.conductance, group * 4);
            (state.energy * share).store(&mut scratch.drive_j, group * 4);
            zero.store(&mut scratch.gained_j, group * 4);
            state.moles.store(&mut scratch.moles.0, group * 4);
            state.capacity.store(&mut scratch.capacity.0, group * 4);
        });

        self.read_foreign(scratch, chunks, layout);
        self.find_temperatures(scratch, layout);
        let (inner, hull) = layout.walls.split_at(layout.inner_walls);
        for (at, wall) in inner.iter().enumerate() {
            prefetcher.step::<2>(isa, chunk.planes.len());
            scratch.pass(wall, at);
        }
        for (at, wall) in (inner.len()..).zip(hull) {
            let gained_j = scratch.pass(wall, at);
            // Each chunk books its own cells' part, so that all the parts are the wall's loss.
            let own = |face: usize| only_if(usize::from(wall.slots[face]) < NO_AIR, gained_j[face]);
            update.lost_j -= sum([own(0), own(1), own(2), own(3)]);
        }
        prefetcher.finish(isa, chunk.planes.len());

        let gas_cells = chunk.gas_cells();
        for (group, values) in Bits(layout.groups).zip(&mut update.values) {
            let gained_j = isa.load(&scratch.gained_j, group * 4);
            update.changed.add_lanes(group, (gained_j.above(zero) | zero.above(gained_j)).bits());
            let state = GroupState {
                energy: (isa.load(&chunk.planes[ENERGY].0, group * 4) + gained_j).max(zero),
                moles: isa.load(&scratch.moles.0, group * 4),
                capacity: isa.load(&scratch.capacity.0, group * 4),
            };
            state.energy.store(values, 0);
            (state.pressure(isa) & isa.mask(gas_cells.lanes(group))).store(values, 4);
        }
    }

    /// Fills the slots of other chunks' cells, with the same bits as those chunks find for them.
    fn read_foreign(self, scratch: &mut Scratch, chunks: &[Chunk], layout: &Layout) {
        for (slot, cell) in (NO_AIR + 1..).zip(&layout.foreign) {
            let (id, cell) = cell.split();
            let mut planes = chunks[id].present.iter().zip(&chunks[id].planes);
            let energy = planes.next().map_or(0.0, |(_, plane)| plane.0[cell]);
            let (mut moles, mut capacity) = (0.0, 0.0_f64);
            for (quantity, plane) in planes {
                moles += plane.0[cell];
                capacity += plane.0[cell] * self.table.cv[quantity];
            }
            let share = (self.face_j_per_k / capacity.max(f64::MIN_POSITIVE)).min(MOST_SHARE);
            let share = if moles > LEAST_MOLES { share } else { 0.0 };
            (scratch.conductance[slot], scratch.drive_j[slot]) = (capacity * share, energy * share);
        }
    }

    /// Finds the temperature of each wall. The divisions and roots have loops of their own, which
    /// vectorise, since each wall's would otherwise wait for the one before.
    #[inline(always)]
    fn find_temperatures(self, scratch: &mut Scratch, layout: &Layout) {
        let (count, inner) = (layout.walls.len(), layout.inner_walls);
        for (at, wall) in layout.walls.iter().enumerate() {
            let faces = scratch.faces(wall);
            scratch.wall_k[at % SLOTS] = sum(faces.drive_j);
            scratch.wall_conductance[at % SLOTS] = sum(faces.conductance);
        }
        let wall_k = &mut scratch.wall_k[..count];
        let conductances = &mut scratch.wall_conductance[..count];
        let hull = &layout.walls[inner..];
        if let Some(outside_k) = self.outside_k {
            for (at, wall) in (inner..).zip(hull) {
                let outward = f64::from(wall.outside_faces) * self.face_j_per_k;
                wall_k[at] += outward * outside_k;
                conductances[at] += outward;
            }
        }
        for (wall_k, conductance) in wall_k.iter_mut().zip(&mut *conductances) {
            *conductance = conductance.recip();
            *wall_k *= *conductance;
        }
        if self.outside_k.is_none() {
            for (resistance, wall) in conductances[inner..].iter_mut().zip(hull) {
                *resistance *= f64::from(wall.outside_faces) * self.radiance;
            }
            // A multiple of four leaves no walls for a slower loop. What lies past the last is never read.
            let padded = inner..inner + hull.len().next_multiple_of(4);
            let ratios = &scratch.wall_conductance[padded.clone()];
            for (wall_k, &ratio) in scratch.wall_k[padded].iter_mut().zip(ratios) {
                *wall_k = radiating_k(*wall_k, ratio);
            }
        }
    }
}

/// The temperature of a wall that radiates, given that of the air beside it, and the ratio of what it
/// radiates for each K⁴ to what that air conducts.
#[inline(always)]
fn radiating_k(air_k: f64, ratio: f64) -> f64 {
    // As a share x of the air's temperature, the wall's solves a·x⁴ + x = 1. The first guess is within a
    // tenth of it for any a, and two of Newton's steps leave less than 2e-4 of that.
    let a = (ratio * (air_k * air_k * air_k)).min(1e100);
    let mut x = ((1.0 + a) / (1.0 + a * (5.0 + a))).sqrt().sqrt();
    for _ in 0..2 {
        let cubic = a * (x * x * x);
        x = (1.0 + 3.0 * cubic * x) / (1.0 + 4.0 * cubic);
    }
    air_k * x
}

/// The conductance and the drive of each of a wall's faces. A face with no air has neither.
#[derive(Clone, Copy)]
struct Faces {
    conductance: [f64; 4],
    drive_j: [f64; 4],
}

/// Adds opposite faces first, which gives the same bits in a mirrored or turned map.
#[inline(always)]
fn sum([west, east, north, south]: [f64; 4]) -> f64 {
    (west + east) + (north + south)
}

/// `value` or 0, with no branch, since which it is cannot be predicted.
#[inline(always)]
fn only_if(wanted: bool, value: f64) -> f64 {
    f64::from_bits(value.to_bits() & u64::from(wanted).wrapping_neg())
}

impl Scratch {
    /// The remainder changes no slot, but saves a check of bounds.
    #[inline(always)]
    fn faces(&self, wall: &Wall) -> Faces {
        let [a, b, c, d] = wall.slots;
        let read = |all: &[f64; SLOTS]| {
            let one = |slot: u16| all[usize::from(slot) % SLOTS];
            [one(a), one(b), one(c), one(d)]
        };
        Faces { conductance: read(&self.conductance), drive_j: read(&self.drive_j) }
    }

    /// Gives the air at each face its heat from the wall with this index, and returns those. A wall with no
    /// air at any face has a temperature that is not a number, and counts as in balance.
    #[inline(always)]
    fn pass(&mut self, wall: &Wall, index: usize) -> [f64; 4] {
        let (faces, wall_k) = (self.faces(wall), self.wall_k[index % SLOTS]);
        let (mut gained_j, mut passes) = ([0.0; 4], false);
        for (face, gained_j) in gained_j.iter_mut().enumerate() {
            *gained_j = faces.conductance[face] * wall_k - faces.drive_j[face];
            passes |= gained_j.abs() > IN_BALANCE * faces.drive_j[face];
        }
        for (&slot, gained_j) in wall.slots.iter().zip(&mut gained_j) {
            *gained_j = only_if(passes, *gained_j);
            self.gained_j[usize::from(slot) % SLOTS] += *gained_j;
        }
        gained_j
    }
}

//! The first pass of a tick: diffusion of one chunk, in place, and the test for being settled.
//!
//! A cell becomes (4·itself + its four neighbours) / 8, where the neighbour behind a shut face is
//! the cell itself. That leaves a sealed cell exactly as it was, and gives the same bits in a
//! mirrored or rotated map.

use super::air::{ENERGY, QUANTITIES};
use super::cells::{AREA, Bits, Cells, DOWN, EAST, NORTH, SIDE, SOUTH, UP, WEST};
use super::chunk::{Chunk, NO_ZONE, Patch, Pressures};
use super::halo::GhostFace;
use super::lanes::{Isa, Lanes, unrolled};
use super::prefetch::Prefetcher;
use super::pressure::{GroupState, compute_pressures};
use super::table::GasTable;
use super::zones::Zones;

/// A face is settled when each gas differs by no more than this share of the cell's moles, and
/// the energy by no more than this share of itself.
const SETTLED: f64 = 1e-5;

/// The length of a padded row. The four spare places hold the cells to its east and west.
const STRIDE: usize = SIDE + 4;
/// Where the first cell is in a padded plane.
const FIRST: usize = STRIDE + 4;

/// A plane as it was when the pass began, with the neighbours' ghost cells around it.
#[derive(Clone)]
#[repr(align(64))]
struct Padded([f64; FIRST + (SIDE + 1) * STRIDE]);

#[inline(always)]
fn padded(cell: usize) -> usize {
    FIRST + cell + cell / SIDE * (STRIDE - SIDE)
}

/// One thread's working memory.
#[repr(align(128))]
pub(super) struct DiffusionScratch {
    before: Box<[Padded]>,
    /// A zone that is known not to be settled in this tick, so its other patches need no test.
    pub unsettled_zone: u32,
}

impl Default for DiffusionScratch {
    fn default() -> Self {
        Self { before: vec![Padded([0.0; _]); QUANTITIES].into(), unsettled_zone: NO_ZONE }
    }
}

/// What a chunk reads while it diffuses.
#[derive(Clone, Copy)]
pub(super) struct Diffusion<'a> {
    pub table: &'a GasTable,
    /// The ghost cells behind each of the chunk's faces.
    pub ghosts: [&'a GhostFace; 6],
    pub zones: &'a Zones,
}

/// Whether a patch takes part in this tick's passes over chunks.
#[inline(always)]
pub(super) fn mixes(zones: &Zones, patch: &Patch) -> bool {
    let status = zones.status.get(patch.zone as usize);
    status.is_some_and(|status| status.mixing && !status.small && !status.stirred)
}

impl Diffusion<'_> {
    /// Diffuses the chunk's waking patches. With `pressures`, also finds whether each was settled,
    /// and the pressures that diffusion leaves.
    #[inline(always)]
    pub fn run<I: Isa>(
        self,
        isa: I,
        scratch: &mut DiffusionScratch,
        chunk: &mut Chunk,
        pressures: Option<&mut Pressures>,
        mut prefetcher: Prefetcher,
    ) {
        let (mut live, mut groups) = (Cells::NONE, 0);
        for patch in chunk.patches.iter().filter(|patch| mixes(self.zones, patch)) {
            live |= patch.cells;
            groups |= patch.groups;
        }
        // Most chunks of a large hall have every face open and a zone already known to be
        // unsettled. They need neither masks nor the test for being settled, and so no padded copy
        // either.
        let [west, east, north, south, ..] = chunk.faces;
        if west & east & north & south & live == Cells::ALL
            && chunk.crossed >> DOWN == 0
            && let Some(patch) = chunk.patches.iter_mut().find(|patch| patch.groups != 0)
            && (pressures.is_none() || patch.zone == scratch.unsettled_zone)
        {
            patch.unsettled = true;
            return self.run_open(isa, chunk, pressures, prefetcher);
        }
        let before = &mut scratch.before[..chunk.planes.len()];
        self.pad(isa, before, chunk, groups);
        if pressures.is_some() {
            for at in 0..chunk.patches.len() {
                let patch = &chunk.patches[at];
                let unsettled = mixes(self.zones, patch)
                    && (patch.zone == scratch.unsettled_zone
                        || is_unsettled(isa, before, chunk, patch)
                        || self.has_unsettled_hatch(chunk, patch));
                if unsettled {
                    scratch.unsettled_zone = patch.zone;
                }
                chunk.patches[at].unsettled = unsettled;
            }
        }

        let faces = [west & live, east & live, north & live, south & live];
        let sweep = Sweep { before, faces, groups };
        unrolled!(before.len(), |count| {
            sweep.run(isa, count, chunk, &mut prefetcher);
        });

        if chunk.crossed >> DOWN != 0 {
            self.swap_through_hatches(before, chunk, live);
        }
        if let Some(pressures) = pressures {
            compute_pressures(isa, (self.table, chunk), groups, pressures, prefetcher);
        }
    }

    /// Diffuses a chunk whose every face is open, with the row before held in registers.
    #[inline(always)]
    fn run_open<I: Isa>(
        self,
        isa: I,
        chunk: &mut Chunk,
        pressures: Option<&mut Pressures>,
        mut prefetcher: Prefetcher,
    ) {
        for (plane, quantity) in chunk.planes.iter_mut().zip(chunk.present.iter()) {
            let (west, east) = (self.ghosts[WEST].side(quantity), self.ghosts[EAST].side(quantity));
            let (top, bottom) =
                (self.ghosts[NORTH].side(quantity), self.ghosts[SOUTH].side(quantity));
            let rows = plane.0.as_chunks_mut::<SIDE>().0;
            let mut above =
                [isa.load(top, 0), isa.load(top, 4), isa.load(top, 8), isa.load(top, 12)];
            for y in 0..SIDE {
                prefetcher.row(isa);
                let (row, below) = (&rows[y], rows.get(y + 1).unwrap_or(bottom));
                let mut new = above;
                for group in 0..4 {
                    let (x, here) = (group * 4, isa.load(row, group * 4));
                    let w = if x == 0 { here.shifted_east(west[y]) } else { isa.load(row, x - 1) };
                    let e = if x == 12 { here.shifted_west(east[y]) } else { isa.load(row, x + 1) };
                    new[group] = blend(isa, here, [w, e, above[group], isa.load(below, x)]);
                    above[group] = here;
                }
                for (group, new) in new.into_iter().enumerate() {
                    new.store(&mut rows[y], group * 4);
                }
            }
        }
        let (Some(pressures), cv) = (pressures, chunk.cv(self.table)) else { return };
        unrolled!(chunk.planes.len(), |count| for group in 0..AREA / 4 {
            prefetcher.pressures(isa);
            let state = GroupState::read(isa, &chunk.planes[..count], &cv, group);
            state.pressure(isa).store(pressures, group * 4);
        });
    }

    /// Copies `groups` and the ghost cells into the padded planes. The rest of those keeps stale
    /// values, which is safe because it lies behind shut faces.
    #[inline(always)]
    fn pad<I: Isa>(self, isa: I, before: &mut [Padded], chunk: &Chunk, groups: u64) {
        unrolled!(before.len(), |count| {
            let (before, planes) = (&mut before[..count], &chunk.planes[..count]);
            for cell in Bits(groups).map(|group| group * 4) {
                for plane in 0..count {
                    isa.load(&planes[plane].0, cell).store(&mut before[plane].0, padded(cell));
                }
            }
        });
        for (Padded(to), quantity) in before.iter_mut().zip(chunk.present.iter()) {
            for (face, start) in [(WEST, FIRST - 1), (EAST, FIRST + SIDE)] {
                if chunk.crossed >> face & 1 != 0 {
                    let side = self.ghosts[face].side(quantity);
                    (0..SIDE).for_each(|row| to[start + row * STRIDE] = side[row]);
                }
            }
            for (face, start) in [(NORTH, FIRST - STRIDE), (SOUTH, FIRST + SIDE * STRIDE)] {
                if chunk.crossed >> face & 1 != 0 {
                    let side = self.ghosts[face].side(quantity);
                    to[start..start + SIDE].copy_from_slice(side);
                }
            }
        }
    }

    fn has_unsettled_hatch(self, chunk: &Chunk, patch: &Patch) -> bool {
        let unsettled = |face: usize, cell| {
            let (here, there) = (chunk.held(cell), self.ghosts[face].hatch(cell));
            let moles = here.total_moles();
            chunk.present.iter().any(|quantity| {
                let scale = if quantity == ENERGY { here.energy_j() } else { moles };
                (here.0[quantity] - there.0[quantity]).abs() > SETTLED * scale
            })
        };
        let any = |face: usize| {
            (chunk.faces[face] & patch.cells).iter().any(|cell| unsettled(face, cell))
        };
        chunk.crossed >> DOWN != 0 && (any(DOWN) || any(UP))
    }

    fn swap_through_hatches(self, before: &[Padded], chunk: &mut Chunk, live: Cells) {
        for face in [DOWN, UP] {
            for cell in (chunk.faces[face] & live).iter() {
                let there = self.ghosts[face].hatch(cell);
                for (at, quantity) in chunk.present.iter().enumerate() {
                    let amount = &mut chunk.planes[at].0[cell];
                    let gain = (there.0[quantity] - before[at].0[padded(cell)]) * 0.125;
                    // Rounding of subnormal amounts could otherwise take one below zero.
                    *amount = (*amount + gain).max(0.0);
                }
            }
        }
    }
}

/// What a cell becomes, from itself and its neighbours to the west, east, north and south.
#[inline(always)]
pub(super) fn blend<I: Isa>(isa: I, here: Lanes<I>, [w, e, n, s]: [Lanes<I>; 4]) -> Lanes<I> {
    (((w + e) + (n + s)) + here * isa.splat(4.0)) * isa.splat(0.125)
}

/// The stencil over some groups of a chunk.
struct Sweep<'a> {
    before: &'a [Padded],
    faces: [Cells; 4],
    groups: u64,
}

impl Sweep<'_> {
    #[inline(always)]
    fn run<I: Isa>(&self, isa: I, count: usize, chunk: &mut Chunk, prefetcher: &mut Prefetcher) {
        let [west, east, north, south] = &self.faces;
        let (before, planes) = (&self.before[..count], &mut chunk.planes[..count]);
        for group in Bits(self.groups) {
            prefetcher.step::<4>(isa, count);
            let (cell, at) = (group * 4, padded(group * 4));
            let (to_west, to_east) = (isa.mask(west.lanes(group)), isa.mask(east.lanes(group)));
            let (to_north, to_south) = (isa.mask(north.lanes(group)), isa.mask(south.lanes(group)));
            for plane in 0..count {
                let old = &before[plane].0;
                let here = isa.load(old, at);
                let w = to_west.select(isa.load(old, at - 1), here);
                let e = to_east.select(isa.load(old, at + 1), here);
                let n = to_north.select(isa.load(old, at - STRIDE), here);
                let s = to_south.select(isa.load(old, at + STRIDE), here);
                let new = blend(isa, here, [w, e, n, s]);
                new.store(&mut planes[plane].0, cell);
            }
        }
    }
}

/// Whether any face of the patch, within its deck, is not settled.
#[inline(always)]
fn is_unsettled<I: Isa>(isa: I, before: &[Padded], chunk: &Chunk, patch: &Patch) -> bool {
    for group in Bits(patch.groups) {
        let (at, lanes) = (padded(group * 4), patch.cells.lanes(group));
        let [west, east, north, south, ..] = &chunk.faces;
        let (west, east) =
            (isa.mask(west.lanes(group) & lanes), isa.mask(east.lanes(group) & lanes));
        let (north, south) = (north.lanes(group) & lanes, south.lanes(group) & lanes);
        let (open, mut gaps) = ([west, east, isa.mask(north), isa.mask(south)], Gaps::new(isa));
        for (plane, Padded(old)) in before.iter().enumerate() {
            let (w, e) = (isa.load(old, at - 1), isa.load(old, at + 1));
            let around = [w, e, isa.load(old, at - STRIDE), isa.load(old, at + STRIDE)];
            gaps.add(isa, plane, isa.load(old, at), around, open);
        }
        if gaps.are_unsettled(isa) {
            return true;
        }
    }
    false
}

/// How much the cells of a group differ from those behind their open faces.
pub(super) struct Gaps<I> {
    energy_unsettled: Lanes<I>,
    moles: Lanes<I>,
    /// The most that any gas differs by.
    widest: Lanes<I>,
}

impl<I: Isa> Gaps<I> {
    #[inline(always)]
    pub fn new(isa: I) -> Self {
        let zero = isa.splat(0.0);
        Self { energy_unsettled: zero, moles: zero, widest: zero }
    }

    /// Adds a plane's amounts, with those behind the four faces and the masks of the open ones.
    #[inline(always)]
    pub fn add(
        &mut self,
        isa: I,
        plane: usize,
        here: Lanes<I>,
        around: [Lanes<I>; 4],
        open: [Lanes<I>; 4],
    ) {
        let mut gap = isa.splat(0.0);
        for face in 0..4 {
            gap = gap.max((here - around[face]).max(around[face] - here) & open[face]);
        }
        if plane == ENERGY {
            self.energy_unsettled = gap.above(here * isa.splat(SETTLED));
        } else {
            (self.moles, self.widest) = (self.moles + here, self.widest.max(gap));
        }
    }

    #[inline(always)]
    pub fn are_unsettled(&self, isa: I) -> bool {
        (self.energy_unsettled | self.widest.above(self.moles * isa.splat(SETTLED))).bits() != 0
    }
}

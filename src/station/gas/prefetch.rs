//! Prefetches the next chunk into the cache while a pass works on the current one.
//!
//! A chunk's planes are too short for the processor to guess them, and a large map waits on
//! memory more than it computes. These are hints: no address is read, and no result can change.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::null;

use super::Atmosphere;
use super::air::Air;
use super::batches::IdBatch;
use super::chunk::{Chunk, Plane, Pressures};
use super::grid::{CellId, Grid};
use super::lanes::Isa;
use super::zones::{Zone, ZoneId};
use crate::Pool;
use crate::station::pos::Pos;

/// The bytes of a cache line. In a plane, one line holds two groups of four cells.
const LINE: usize = 64;

/// Prefetches the cache lines that hold some bytes of a value. The range may run past the value's
/// end.
#[inline(always)]
pub(super) fn prefetch_bytes<I: Isa, T: ?Sized>(isa: I, value: &T, bytes: Range<usize>) {
    let (start, mut at) = (std::ptr::from_ref(value).cast::<u8>(), bytes.start);
    while at < bytes.end {
        isa.prefetch(start.wrapping_add(at));
        at += LINE;
    }
}

/// Prefetches the next chunk a little at a time. A pass advances it for each group that it works
/// on, so that memory and arithmetic overlap evenly.
pub(super) struct Prefetcher {
    planes: *const u8,
    pressures: *const u8,
    /// The cache lines that are left to prefetch, as a bit for the first group of each.
    lines: u64,
    /// How many times [`step`](Self::step) has been called.
    steps: u32,
}

impl Prefetcher {
    /// A prefetcher with nothing left to do.
    pub const NOTHING: Self = Self { planes: null(), pressures: null(), lines: 0, steps: 0 };

    /// Prepares to prefetch the chunk at the index `next` of `chunks` and `pressures`, while the
    /// pass works on the one at `at`. It also prefetches the header of the chunk `after` that,
    /// which the following call reads.
    #[inline(always)]
    pub fn new<I: Isa>(
        isa: I,
        chunks: &[Chunk],
        pressures: Option<&[Pressures]>,
        at: usize,
        [next, after]: [Option<usize>; 2],
    ) -> Self {
        if let Some(after) = after {
            prefetch_bytes(isa, &chunks[after], 0..offset_of!(Chunk, labels));
        }
        let planes = chunks[next.unwrap_or(at)].planes.as_ptr().cast();
        let pressures = pressures.map_or(planes, |all| all[next.unwrap_or(at)].as_ptr().cast());
        let nothing = Self { planes, pressures, ..Self::NOTHING };
        let Some(next) = next.map(|next| &chunks[next]) else { return nothing };
        for patch in &next.patches {
            prefetch_bytes(isa, patch, 0..2 * LINE);
        }
        nothing.only(next.open_groups)
    }

    /// Prepares to prefetch some groups of a chunk, and nothing else of it.
    #[inline(always)]
    pub fn of(chunk: &Chunk, pressures: &Pressures, groups: u64) -> Self {
        let (planes, pressures) = (chunk.planes.as_ptr().cast(), pressures.as_ptr().cast());
        Self { planes, pressures, ..Self::NOTHING }.only(groups)
    }

    /// Limits the prefetching to the cache lines that hold these groups.
    #[inline(always)]
    fn only(self, groups: u64) -> Self {
        Self { lines: (groups | groups >> 1) & 0x5555_5555_5555_5555, ..self }
    }

    /// Prefetches one more [`line`](Self::line) on every `EVERY`th call. A pass calls this for each
    /// group in each of its loops, and a line holds two groups, so `EVERY` should be twice the
    /// number of loops. The lines are then spread over the whole pass.
    #[inline(always)]
    pub fn step<const EVERY: u32>(&mut self, isa: impl Isa, count: usize) {
        if self.lines != 0 {
            if self.steps.is_multiple_of(EVERY) {
                self.line(isa, count);
            }
            self.steps += 1;
        }
    }

    /// Prefetches one more line of the pressures and of each plane. It guesses that the next chunk
    /// has `count` planes, as the current one does.
    #[inline(always)]
    pub fn line<I: Isa>(&mut self, isa: I, count: usize) {
        if self.lines != 0 {
            let at = self.lines.trailing_zeros() as usize * LINE / 2;
            self.lines &= self.lines - 1;
            isa.prefetch(self.pressures.wrapping_add(at));
            for plane in 0..count {
                isa.prefetch(self.planes.wrapping_add(plane * size_of::<Plane>() + at));
            }
        }
    }

    /// Prefetches all the lines that are left.
    #[inline(always)]
    pub fn finish<I: Isa>(&mut self, isa: I, count: usize) {
        while self.lines != 0 {
            self.line(isa, count);
        }
    }

    /// Prefetches the next row's worth of the planes, whichever groups are open there. It is for a
    /// pass that goes over whole planes row by row.
    #[inline(always)]
    pub fn row<I: Isa>(&mut self, isa: I) {
        (0..2).for_each(|line| isa.prefetch(self.planes.wrapping_add(line * LINE)));
        self.planes = self.planes.wrapping_add(2 * LINE);
    }

    /// Prefetches the next group's worth of the pressures, for a pass that goes over all of them.
    #[inline(always)]
    pub fn pressures<I: Isa>(&mut self, isa: I) {
        isa.prefetch(self.pressures);
        self.pressures = self.pressures.wrapping_add(LINE / 2);
    }
}

/// Prefetches the zones that a chunk's patches belong to.
#[inline(always)]
pub(super) fn prefetch_zones<I: Isa>(isa: I, zones: &[Zone], chunk: Option<&Chunk>) {
    for patch in chunk.map_or(&[][..], |chunk| &chunk.patches) {
        if let Some(zone) = zones.get(patch.zone as usize) {
            prefetch_bytes(isa, zone, 0..2 * LINE);
        }
    }
}

/// Prefetches the sums in the patches of a batch of zones, unless the pass is small enough to stay
/// in the cache.
#[inline(always)]
pub(super) fn prefetch_patches<I: Isa>(isa: I, chunks: &[Chunk], zones: &[Zone], batch: IdBatch) {
    for (_, at) in batch.iter().filter(|_| !batch.is_cached()) {
        for patch in zones[at].members(chunks) {
            prefetch_bytes(isa, patch, 0..2 * LINE);
        }
    }
}

/// How many turns before a single cell is used its air is prefetched. Its chunk, which leads to that,
/// is prefetched twice as early. A processor drops hints that come faster than it can serve them, so
/// they are given one cell at a time.
pub(in crate::station) const CELLS_AHEAD: usize = 5;

/// Prefetches what leads to the air and the zone of a chunk's cell.
#[inline(always)]
pub(super) fn prefetch_chunk(pool: &Pool, chunk: Option<&Chunk>, cell: Option<usize>) {
    if let Some(chunk) = chunk {
        pool.prefetch(&chunk.planes);
        pool.prefetch(&chunk.open);
        if let Some(cell) = cell {
            pool.prefetch(&chunk.first_zones);
            pool.prefetch(&chunk.labels[cell]);
        }
    }
}

/// Prefetches the air and the pressure of the cell of the chunk at the index `at`.
#[inline(always)]
pub(super) fn prefetch_air(
    pool: &Pool,
    chunks: &[Chunk],
    pressures: &[Pressures],
    (at, cell): (usize, usize),
) {
    if let Some((chunk, pressures)) = chunks.get(at).zip(pressures.get(at)) {
        chunk.planes.iter().for_each(|plane| pool.prefetch(&plane.0[cell]));
        pool.prefetch(&pressures[cell]);
    }
}

impl Air {
    pub(in crate::station) fn prefetch(&self, pool: &Pool) {
        self.0.iter().step_by(LINE / size_of::<f64>()).for_each(|amount| pool.prefetch(amount));
    }
}

impl Atmosphere {
    /// Prefetches what tells a door from a floor, for the chunk of a position.
    #[inline]
    pub(in crate::station) fn prefetch_tiles(&self, pool: &Pool, at: Pos) {
        pool.prefetch(&self.grid.chunks[self.cell(at).split().0].doors);
    }

    /// Prefetches the pressures of a small zone, and with `air` all that it holds.
    pub(in crate::station) fn prefetch_zone(&self, pool: &Pool, zone: ZoneId, air: bool) {
        let Grid { chunks, pressures, .. } = &self.grid;
        for cell in self.zones.small.first_cells(zone.0 as usize).map(CellId::split) {
            match air {
                true => prefetch_air(pool, chunks, pressures, cell),
                false => pool.prefetch(&pressures[cell.0][cell.1]),
            }
        }
    }

    /// Prefetches for reading the air of `next` in [`CELLS_AHEAD`] turns, and of `later` after as many
    /// more.
    #[inline]
    pub(in crate::station) fn prefetch(&self, pool: &Pool, next: CellId, later: CellId) {
        let Grid { chunks, pressures, .. } = &self.grid;
        prefetch_chunk(pool, chunks.get(later.split().0), None);
        prefetch_air(pool, chunks, pressures, next.split());
    }
}

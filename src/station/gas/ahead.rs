//! Fetching the next chunk into the cache while a pass works on this one.
//!
//! A chunk's planes are too short for the processor to guess them, and a large map waits on
//! memory more than it computes. These are hints: no address is read, and no result can change.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::null;

use super::Atmosphere;
use super::batches::Batch;
use super::chunk::{Chunk, Plane, Pressures};
use super::grid::{CellId, Grid};
use super::lanes::{Isa, vectorized};
use super::zones::Zone;
use crate::Pool;

/// The bytes of a cache line. In a plane, that is two groups.
const LINE: usize = 64;

/// Asks for the cache lines of some bytes of a value.
#[inline(always)]
pub(super) fn fetch<I: Isa, T: ?Sized>(isa: I, value: &T, bytes: Range<usize>) {
    let (start, mut at) = (std::ptr::from_ref(value).cast::<u8>(), bytes.start);
    while at < bytes.end {
        isa.prefetch(start.wrapping_add(at));
        at += LINE;
    }
}

/// What is left to fetch of the next chunk. It moves on a little for each group that a pass works
/// on, so that memory and arithmetic overlap evenly.
pub(super) struct Ahead {
    planes: *const u8,
    pressures: *const u8,
    /// The first group of each line.
    lines: u64,
    steps: u32,
}

impl Ahead {
    pub const NOTHING: Self = Self { planes: null(), pressures: null(), lines: 0, steps: 0 };

    /// Starts on the first of the two chunks that come after the one `at` hand, by their places in
    /// `chunks` and `pressures`. The second's header is asked for, to be there in its turn.
    #[inline(always)]
    pub fn new<I: Isa>(
        isa: I,
        chunks: &[Chunk],
        pressures: Option<&[Pressures]>,
        at: usize,
        [next, after]: [Option<usize>; 2],
    ) -> Self {
        if let Some(after) = after {
            fetch(isa, &chunks[after], 0..offset_of!(Chunk, labels));
        }
        let planes = chunks[next.unwrap_or(at)].planes.as_ptr().cast();
        let pressures = pressures.map_or(planes, |all| all[next.unwrap_or(at)].as_ptr().cast());
        let nothing = Self { planes, pressures, ..Self::NOTHING };
        let Some(next) = next.map(|next| &chunks[next]) else { return nothing };
        for patch in &next.patches {
            fetch(isa, patch, 0..2 * LINE);
        }
        nothing.only(next.open_groups)
    }

    /// Fetches only the lines with these groups.
    #[inline(always)]
    pub fn only(self, groups: u64) -> Self {
        Self { lines: (groups | groups >> 1) & 0x5555_5555_5555_5555, ..self }
    }

    /// Like [`line`](Self::line) in one call of `EVERY`. A line holds two groups, so that is twice
    /// the number of loops that a pass has over them.
    #[inline(always)]
    pub fn step<const EVERY: u32>(&mut self, isa: impl Isa, count: usize) {
        if self.lines != 0 {
            if self.steps.is_multiple_of(EVERY) {
                self.line(isa, count);
            }
            self.steps += 1;
        }
    }

    /// Asks for one more line of the pressures and of each plane, guessing that there are `count`
    /// as in the chunk at hand.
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

    /// Asks for all that is left.
    #[inline(always)]
    pub fn finish<I: Isa>(&mut self, isa: I, count: usize) {
        while self.lines != 0 {
            self.line(isa, count);
        }
    }

    /// For a pass over whole planes: asks for as many bytes as a row has, whatever they hold.
    #[inline(always)]
    pub fn row<I: Isa>(&mut self, isa: I) {
        (0..2).for_each(|line| isa.prefetch(self.planes.wrapping_add(line * LINE)));
        self.planes = self.planes.wrapping_add(2 * LINE);
    }

    /// The same for a group of pressures.
    #[inline(always)]
    pub fn pressures<I: Isa>(&mut self, isa: I) {
        isa.prefetch(self.pressures);
        self.pressures = self.pressures.wrapping_add(LINE / 2);
    }
}

/// Asks for the zones of a chunk's patches.
#[inline(always)]
pub(super) fn fetch_zones<I: Isa>(isa: I, zones: &[Zone], chunk: Option<&Chunk>) {
    for patch in chunk.map_or(&[][..], |chunk| &chunk.patches) {
        if let Some(zone) = zones.get(patch.zone as usize) {
            fetch(isa, zone, 0..2 * LINE);
        }
    }
}

/// Asks for the sums of the patches of a batch of zones.
#[inline(always)]
pub(super) fn fetch_patches<I: Isa>(isa: I, chunks: &[Chunk], zones: &[Zone], batch: Batch) {
    for (_, at) in batch.iter().filter(|_| !batch.is_cached()) {
        for patch in zones[at].members(chunks) {
            fetch(isa, patch, 0..2 * LINE);
        }
    }
}

impl Atmosphere {
    /// Asks the cache for cells that are about to be changed one by one, so that their waits for
    /// memory overlap.
    pub(in crate::station) fn fetch_cells(
        &self,
        pool: &Pool,
        cells: impl Iterator<Item = CellId> + Clone,
    ) {
        let Grid { chunks, pressures, .. } = &self.grid;
        vectorized!(pool, |isa| {
            for (id, cell) in cells.clone().map(CellId::split) {
                fetch(isa, &chunks[id], 0..offset_of!(Chunk, faces));
                fetch(isa, &chunks[id].labels[cell], 0..1);
                fetch(isa, &pressures[id][cell], 0..1);
            }
            for (id, cell) in cells.map(CellId::split) {
                let chunk = &chunks[id];
                chunk.planes.iter().for_each(|plane| fetch(isa, &plane.0[cell], 0..1));
                if let Some(patch) = chunk.patches.get(usize::from(chunk.labels[cell])) {
                    fetch(isa, patch, 0..1);
                }
            }
        });
    }
}

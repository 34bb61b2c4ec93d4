//! Fetching the next chunk into the cache while a pass works on this one.
//!
//! A chunk's planes are too short for the processor to guess them, and a large map waits on
//! memory more than it computes. These are hints: no address is read, and no result can change.

use std::mem::offset_of;
use std::ops::Range;

use super::Atmosphere;
use super::batches::Batch;
use super::chunk::{Chunk, Plane, Pressures};
use super::grid::{CellId, Grid};
use super::lanes::{Isa, vectorized};
use super::zones::Zone;
use crate::Pool;

/// The bytes of a cache line, and of a group in one plane.
const LINE: usize = 64;
const GROUP: usize = size_of::<[f64; 4]>();

/// Asks for the cache lines of some bytes of a value.
#[inline(always)]
pub(super) fn fetch<I: Isa, T: ?Sized>(isa: I, value: &T, bytes: Range<usize>) {
    let (start, mut at) = (std::ptr::from_ref(value).cast::<u8>(), bytes.start);
    while at < bytes.end {
        isa.prefetch(start.wrapping_add(at));
        at += LINE;
    }
}

/// How far the next chunk has been fetched. It moves a group's worth for each group that a pass
/// works on, so that memory and arithmetic overlap evenly.
pub(super) struct Ahead {
    planes: *const u8,
    pressures: *const u8,
}

impl Ahead {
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
        let next = next.unwrap_or(at);
        for patch in &chunks[next].patches {
            fetch(isa, patch, 0..2 * LINE);
        }
        let planes = chunks[next].planes.as_ptr().cast();
        Self { planes, pressures: pressures.map_or(planes, |all| all[next].as_ptr().cast()) }
    }

    /// Asks for the next bytes, guessing that there are `count` planes as in the chunk at hand.
    #[inline(always)]
    pub fn step<I: Isa>(&mut self, isa: I, count: usize) {
        self.pressures(isa);
        self.planes(isa, count * GROUP);
    }

    /// Asks for as many bytes as a row of one plane has.
    #[inline(always)]
    pub fn row<I: Isa>(&mut self, isa: I) {
        self.planes(isa, 4 * GROUP);
    }

    /// Asks for the next group's pressures.
    #[inline(always)]
    pub fn pressures<I: Isa>(&mut self, isa: I) {
        isa.prefetch(self.pressures);
        self.pressures = self.pressures.wrapping_add(GROUP);
    }

    #[inline(always)]
    fn planes<I: Isa>(&mut self, isa: I, bytes: usize) {
        for line in 0..bytes.div_ceil(LINE) {
            isa.prefetch(self.planes.wrapping_add(line * LINE));
        }
        self.planes = self.planes.wrapping_add(bytes);
    }

    /// Asks at once for just one group of `count` planes.
    #[inline(always)]
    pub fn group<I: Isa>(&self, isa: I, count: usize, group: usize) {
        isa.prefetch(self.pressures.wrapping_add(group * GROUP));
        for plane in 0..count {
            isa.prefetch(self.planes.wrapping_add(plane * size_of::<Plane>() + group * GROUP));
        }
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
    for (_, at) in batch.iter() {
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

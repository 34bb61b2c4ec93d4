//! Copies of the cells that a chunk diffuses with, as they were when the pass began.
//!
//! They let every chunk diffuse in place. Two neighbours in one batch swap theirs just before the
//! earlier one diffuses, so those copies never leave the cache. Only the faces between batches
//! need a pass of their own beforehand.

use std::mem::offset_of;

use super::ahead::fetch;
use super::air::{Air, Quantities};
use super::batches::{Batch, IdSet};
use super::cells::{AREA, Bits, DOWN, EAST, NORTH, SIDE, SOUTH, WEST};
use super::chunk::{Chunk, Plane};
use super::lanes::Isa;

/// For each face of a chunk, which of its batch's rims it meets. Between passes all are 0, which
/// is a rim with nothing in it.
pub(super) type Inbox = [u32; 6];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Side([f64; SIDE]);

/// What a chunk has at one of its faces.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Rim {
    present: Quantities,
    /// By plane.
    sides: Vec<Side>,
    /// The hatches that lead through the face, in order.
    hatches: Vec<(u8, Air)>,
}

impl Rim {
    #[inline(always)]
    fn copy_from(&mut self, chunk: &Chunk, face: usize) {
        if face >= DOWN {
            return self.copy_hatches(chunk, face);
        }
        self.present = chunk.present;
        if self.sides.len() < chunk.planes.len() {
            self.sides.resize(chunk.planes.len(), Side([0.0; SIDE]));
        }
        for (Side(side), plane) in self.sides.iter_mut().zip(&chunk.planes) {
            match face {
                WEST => (0..SIDE).for_each(|row| side[row] = plane.0[row * SIDE]),
                EAST => (0..SIDE).for_each(|row| side[row] = plane.0[row * SIDE + SIDE - 1]),
                NORTH => side.copy_from_slice(&plane.0[..SIDE]),
                _ => side.copy_from_slice(&plane.0[AREA - SIDE..]),
            }
        }
    }

    fn copy_hatches(&mut self, chunk: &Chunk, face: usize) {
        self.hatches.clear();
        self.hatches.extend(chunk.faces[face].iter().map(|cell| (cell as u8, chunk.held(cell))));
    }

    /// One quantity along the side.
    #[inline(always)]
    pub fn side(&self, quantity: usize) -> &[f64; SIDE] {
        if self.present.contains(quantity) {
            &self.sides[self.present.rank(quantity)].0
        } else {
            &[0.0; SIDE]
        }
    }

    /// The air in a hatch that leads through the face.
    pub fn hatch(&self, cell: usize) -> &Air {
        &self.hatches[self.hatches.partition_point(|hatch| usize::from(hatch.0) < cell)].1
    }
}

/// The rims of one batch.
#[repr(align(128))]
pub(super) struct Halo {
    rims: Vec<Rim>,
    /// The last one freed is used first, since it is still in the cache.
    free: Vec<u32>,
}

impl Default for Halo {
    fn default() -> Self {
        Self { rims: vec![Rim::default()], free: Vec::new() }
    }
}

impl Halo {
    #[inline(always)]
    fn copy(&mut self, chunk: &Chunk, face: usize) -> u32 {
        let rim = self.free.pop().unwrap_or_else(|| {
            self.rims.push(Rim::default());
            self.rims.len() as u32 - 1
        });
        self.rims[rim as usize].copy_from(chunk, face);
        rim
    }

    /// Copies what `batch` meets in other batches. `chunks` are the whole map's.
    #[inline(always)]
    pub fn surround<I: Isa>(
        &mut self,
        isa: I,
        (batch, active): (Batch, &IdSet),
        chunks: &[Chunk],
        inboxes: &mut [Inbox],
    ) {
        let outside = |id: usize| {
            let Chunk { crossed, neighbours, .. } = &chunks[id];
            let around = Bits((*crossed).into()).map(|face| (face, neighbours[face] as usize));
            around.filter(|&(_, other)| batch.place(other).is_none() && active.contains(other))
        };
        // Each loop asks the cache for what the next one reads, so that the waits overlap.
        for (id, _) in batch.iter() {
            fetch(isa, &chunks[id], 0..offset_of!(Chunk, open));
        }
        for (id, _) in batch.iter() {
            for (face, other) in outside(id) {
                fetch_row(isa, &chunks[other], face ^ 1);
            }
        }
        for (id, at) in batch.iter() {
            for (face, other) in outside(id) {
                inboxes[at][face] = self.copy(&chunks[other], face ^ 1);
            }
        }
    }

    /// Has the chunk `at` hand swap rims with its neighbours that come later in its batch.
    #[inline(always)]
    pub fn swap(
        &mut self,
        (batch, active): (Batch, &IdSet),
        chunks: &[Chunk],
        inboxes: &mut [Inbox],
        at: usize,
    ) {
        let chunk = &chunks[at];
        for face in Bits(chunk.crossed.into()) {
            let other = chunk.neighbours[face] as usize;
            if let Some(later) = batch.place(other).filter(|&it| it > at && active.contains(other))
            {
                inboxes[at][face] = self.copy(&chunks[later], face ^ 1);
                inboxes[later][face ^ 1] = self.copy(chunk, face);
            }
        }
    }

    /// The rims at a chunk's faces. They hold until the next [`swap`](Self::swap).
    #[inline(always)]
    pub fn take(&mut self, inbox: &mut Inbox) -> [&Rim; 6] {
        let inbox = std::mem::take(inbox);
        self.free.extend(inbox.into_iter().filter(|&rim| rim != 0));
        inbox.map(|rim| &self.rims[rim as usize])
    }
}

/// Asks the cache for the row south of the `next` chunk, and for the header of the chunk south of
/// the one `after` it. In the usual order, those are all that a swap finds far away.
#[inline(always)]
pub(super) fn fetch_south<I: Isa>(
    isa: I,
    batch: Batch,
    chunks: &[Chunk],
    [next, after]: [Option<usize>; 2],
) {
    let south = |at: Option<usize>| {
        let chunk = Some(&chunks[at?]).filter(|chunk| chunk.crossed >> SOUTH & 1 != 0)?;
        Some(&chunks[batch.place(chunk.neighbours[SOUTH] as usize)?])
    };
    if let Some(chunk) = south(after) {
        fetch(isa, chunk, 0..offset_of!(Chunk, crossed));
    }
    if let Some(chunk) = south(next) {
        fetch_row(isa, chunk, NORTH);
    }
}

/// Asks the cache for a chunk's last row if `face` is to the south, and else for its first.
#[inline(always)]
fn fetch_row<I: Isa>(isa: I, chunk: &Chunk, face: usize) {
    let start = if face == SOUTH { size_of::<Plane>() - size_of::<Side>() } else { 0 };
    for plane in &chunk.planes {
        fetch(isa, plane, start..start + size_of::<Side>());
    }
}

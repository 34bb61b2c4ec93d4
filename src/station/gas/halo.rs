//! Ghost cells: copies of the neighbouring cells that a chunk diffuses with, as they were when the
//! pass began.
//!
//! They let every chunk diffuse in place. Two neighbours in one batch exchange theirs just before
//! the earlier one diffuses, so those copies never leave the cache. Only the faces between batches
//! need a pass of their own beforehand.

use std::mem::offset_of;

use super::air::{Air, Quantities};
use super::batches::{IdBatch, IdSet};
use super::cells::{AREA, Bits, DOWN, EAST, NORTH, SIDE, SOUTH, WEST};
use super::chunk::{Chunk, Plane};
use super::lanes::Isa;
use super::prefetch::prefetch_bytes;

/// For each face of a chunk, the index of its [`GhostFace`] in its batch's [`Halo`]. Between passes
/// all are 0, the index of a ghost face that is always empty.
pub(super) type GhostSlots = [u32; 6];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Side([f64; SIDE]);

/// A copy of the cells along one face of a chunk, for the neighbour behind that face to read.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct GhostFace {
    present: Quantities,
    /// The row or column along the face, for each of the chunk's planes.
    sides: Vec<Side>,
    /// The hatches that lead through the face, in order.
    hatches: Vec<(u8, Air)>,
}

impl GhostFace {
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

/// The ghost faces of one batch.
#[repr(align(128))]
pub(super) struct Halo {
    ghosts: Vec<GhostFace>,
    /// The indices of the unused ghost faces. The last one freed is used first, since it is still
    /// in the cache.
    free: Vec<u32>,
}

impl Default for Halo {
    fn default() -> Self {
        Self { ghosts: vec![GhostFace::default()], free: Vec::new() }
    }
}

impl Halo {
    #[inline(always)]
    fn copy(&mut self, chunk: &Chunk, face: usize) -> u32 {
        let ghost = self.free.pop().unwrap_or_else(|| {
            self.ghosts.push(GhostFace::default());
            self.ghosts.len() as u32 - 1
        });
        self.ghosts[ghost as usize].copy_from(chunk, face);
        ghost
    }

    /// Copies the faces that `batch` shares with active chunks of other batches. It must run before
    /// any batch diffuses. `chunks` are the whole map's.
    #[inline(always)]
    pub fn copy_from_other_batches<I: Isa>(
        &mut self,
        isa: I,
        (batch, active): (IdBatch, &IdSet),
        chunks: &[Chunk],
        ghost_slots: &mut [GhostSlots],
    ) {
        let outside = |id: usize| {
            let Chunk { crossed, neighbours, .. } = &chunks[id];
            let around = Bits((*crossed).into()).map(|face| (face, neighbours[face] as usize));
            around.filter(|&(_, other)| batch.place(other).is_none() && active.contains(other))
        };
        // Each loop prefetches what the next one reads, so that the waits overlap.
        for (id, _) in batch.iter() {
            prefetch_bytes(isa, &chunks[id], 0..offset_of!(Chunk, faces));
        }
        for (id, _) in batch.iter() {
            for (face, other) in outside(id) {
                prefetch_row(isa, &chunks[other], face ^ 1);
            }
        }
        for (id, at) in batch.iter() {
            for (face, other) in outside(id) {
                ghost_slots[at][face] = self.copy(&chunks[other], face ^ 1);
            }
        }
    }

    /// Exchanges ghost faces between the chunk at the place `at` and its neighbours that come later
    /// in its batch, while neither has diffused yet.
    #[inline(always)]
    pub fn exchange(
        &mut self,
        (batch, active): (IdBatch, &IdSet),
        chunks: &[Chunk],
        ghost_slots: &mut [GhostSlots],
        at: usize,
    ) {
        let chunk = &chunks[at];
        for face in Bits(chunk.crossed.into()) {
            let other = chunk.neighbours[face] as usize;
            if let Some(later) =
                batch.place(other).filter(|&place| place > at && active.contains(other))
            {
                ghost_slots[at][face] = self.copy(&chunks[later], face ^ 1);
                ghost_slots[later][face ^ 1] = self.copy(chunk, face);
            }
        }
    }

    /// Takes the ghost faces around a chunk and frees their slots. They stay valid until the next
    /// [`exchange`](Self::exchange).
    #[inline(always)]
    pub fn take(&mut self, slots: &mut GhostSlots) -> [&GhostFace; 6] {
        let slots = std::mem::take(slots);
        self.free.extend(slots.into_iter().filter(|&ghost| ghost != 0));
        slots.map(|ghost| &self.ghosts[ghost as usize])
    }
}

/// Prefetches the row south of the `next` chunk, and the header of the chunk south of the one
/// `after` it. In the usual order of chunks, those are all that an exchange reads from far away in
/// memory.
#[inline(always)]
pub(super) fn prefetch_south<I: Isa>(
    isa: I,
    batch: IdBatch,
    chunks: &[Chunk],
    [next, after]: [Option<usize>; 2],
) {
    let south = |at: Option<usize>| {
        let chunk = Some(&chunks[at?]).filter(|chunk| chunk.crossed >> SOUTH & 1 != 0)?;
        Some(&chunks[batch.place(chunk.neighbours[SOUTH] as usize)?])
    };
    if let Some(chunk) = south(after) {
        prefetch_bytes(isa, chunk, 0..offset_of!(Chunk, crossed));
    }
    if let Some(chunk) = south(next) {
        prefetch_row(isa, chunk, NORTH);
    }
}

/// Prefetches a chunk's last row if `face` is to the south, and else for its first.
#[inline(always)]
fn prefetch_row<I: Isa>(isa: I, chunk: &Chunk, face: usize) {
    let start = if face == SOUTH { size_of::<Plane>() - size_of::<Side>() } else { 0 };
    for plane in &chunk.planes {
        prefetch_bytes(isa, plane, start..start + size_of::<Side>());
    }
}

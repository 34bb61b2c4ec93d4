//! A chunk's copy of the cells that its neighbours diffuse with.
//!
//! Rims let every chunk diffuse in place at the same time. A pass writes a rim while the chunk
//! is still in the cache, and only the sides that gas can cross are kept current.

use std::ops::Range;

use super::ahead::fetch;
use super::air::{Air, ENERGY, Quantities};
use super::cells::{AREA, DOWN, EAST, NORTH, SIDE, SOUTH, UP, WEST};
use super::chunk::Chunk;
use super::lanes::Isa;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Side([f64; SIDE]);

#[derive(Default)]
#[repr(align(64))]
pub(super) struct Rim {
    present: Quantities,
    /// By face, then by plane, so that a neighbour reads one run of memory.
    sides: Vec<Side>,
    /// The hatches that lead somewhere, in order.
    hatches: Vec<(u8, Air)>,
}

impl Rim {
    #[inline(always)]
    pub fn copy_from(&mut self, chunk: &Chunk) {
        let count = chunk.planes.len();
        self.present = chunk.present;
        self.hatches.clear();
        if chunk.crossed == 0 {
            return;
        }
        self.sides.resize(4 * count, Side([0.0; SIDE]));
        for (at, plane) in chunk.planes.iter().enumerate() {
            for (face, column) in [(WEST, 0), (EAST, SIDE - 1)] {
                if chunk.crossed >> face & 1 != 0 {
                    let side = &mut self.sides[face * count + at].0;
                    (0..SIDE).for_each(|row| side[row] = plane.0[row * SIDE + column]);
                }
            }
            for (face, start) in [(NORTH, 0), (SOUTH, AREA - SIDE)] {
                if chunk.crossed >> face & 1 != 0 {
                    self.sides[face * count + at].0.copy_from_slice(&plane.0[start..][..SIDE]);
                }
            }
        }
        if chunk.crossed >> DOWN != 0 {
            let linked = (chunk.faces[DOWN] | chunk.faces[UP]).iter();
            self.hatches.extend(linked.map(|cell| (cell as u8, chunk.held(cell))));
        }
    }

    /// Follows a change to one cell's energy. A rim that is out of date stays so.
    #[inline]
    pub fn set_energy(&mut self, cell: usize, energy: f64) {
        let (row, column, count) = (cell / SIDE, cell % SIDE, self.present.len());
        let mut set = |face: usize, along: usize| {
            if let Some(side) = self.sides.get_mut(face * count) {
                side.0[along] = energy;
            }
        };
        if column == 0 || column == SIDE - 1 {
            set(if column == 0 { WEST } else { EAST }, row);
        }
        if row == 0 || row == SIDE - 1 {
            set(if row == 0 { NORTH } else { SOUTH }, column);
        }
        if let Ok(at) = self.hatches.binary_search_by_key(&(cell as u8), |hatch| hatch.0) {
            self.hatches[at].1.0[ENERGY] = energy;
        }
    }

    /// One quantity along a side that gas can cross.
    #[inline(always)]
    pub fn side(&self, face: usize, quantity: usize) -> &[f64; SIDE] {
        if self.present.contains(quantity) {
            &self.sides[face * self.present.len() + self.present.rank(quantity)].0
        } else {
            &[0.0; SIDE]
        }
    }

    /// Asks the cache for the sides at these faces.
    #[inline(always)]
    pub fn fetch<I: Isa>(&self, isa: I, faces: Range<usize>) {
        let bytes = size_of_val(&self.sides[..]) / 4;
        fetch(isa, &self.sides[..], faces.start * bytes..faces.end * bytes);
    }

    /// The air in a hatch that leads somewhere.
    pub fn hatch(&self, cell: usize) -> &Air {
        &self.hatches[self.hatches.partition_point(|hatch| usize::from(hatch.0) < cell)].1
    }
}

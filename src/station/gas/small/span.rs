//! The part of the map that one batch of small zones may change.

use std::ops::Range;

use super::layout::Group;
use crate::station::gas::cells::AREA;
use crate::station::gas::chunk::{Chunk, Plane, Pressures};
use crate::station::gas::lanes::Isa;

/// The chunks that a batch owns, which begin with the number `first`.
pub(super) struct Span<'a> {
    pub first: usize,
    pub chunks: &'a mut [Chunk],
    pub pressures: &'a mut [Pressures],
}

impl Span<'_> {
    /// Prefetches the header of a group's chunk, if that is one of these.
    #[inline(always)]
    pub fn prefetch_chunk<I: Isa>(&self, isa: I, group: &Group) {
        let at = group.first_cell.split().0.wrapping_sub(self.first);
        isa.prefetch(self.chunks.as_ptr().wrapping_add(at).cast());
    }

    #[inline(always)]
    pub fn prefetch_pressures<I: Isa>(&self, isa: I, group: &Group) {
        let at = group.first_cell.index().wrapping_sub(self.first * AREA);
        isa.prefetch(self.pressures.as_ptr().cast::<f64>().wrapping_add(at).cast());
    }

    /// Prefetches a group in some planes of its chunk, which need not have them.
    #[inline(always)]
    pub fn prefetch_planes<I: Isa>(&self, isa: I, group: &Group, planes: Range<usize>) {
        let (id, cell) = group.first_cell.split();
        if let Some(chunk) = self.chunks.get(id.wrapping_sub(self.first)) {
            let first = chunk.planes.as_ptr().cast::<f64>().wrapping_add(cell).cast::<Plane>();
            for plane in planes {
                isa.prefetch(first.wrapping_add(plane).cast());
            }
        }
    }
}

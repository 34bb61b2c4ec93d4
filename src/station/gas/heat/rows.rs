//! A block of things, and the heat of their devices as plain numbers.

use std::array::from_fn;
use std::hint::black_box;

use super::device_state::DeviceState;
use crate::station::gas::grid::CellId;
use crate::station::gas::lanes::Isa;

/// The cells and devices of at most [`DeviceState::BLOCK`] things, in slices of the same length.
#[derive(Clone, Copy)]
pub(in crate::station) struct Rows<'a, C> {
    pub cells: &'a [C],
    pub device_states: &'a [DeviceState],
    /// Whether each row gives its heat in this tick.
    pub given: &'a [bool],
}

impl<C: Copy + Into<CellId>> Rows<'_, C> {
    /// Writes the heat that each row gives into `heats`, and returns the bitwise OR of those. It is
    /// in quanta, unless [`DeviceState::is_large`].
    #[inline(always)]
    pub(super) fn heats(self, heats: &mut [u64]) -> u64 {
        let mut union = 0;
        for ((heat, state), &given) in heats.iter_mut().zip(self.device_states).zip(self.given) {
            *heat = state.heat_bits() & u64::from(given).wrapping_neg();
            union |= *heat;
        }
        union
    }

    /// Prefetches what the next block has in place of the row `row`.
    #[inline(always)]
    pub(super) fn prefetch_next<I: Isa>(self, isa: I, row: usize) {
        let next = DeviceState::BLOCK + row;
        isa.prefetch(self.cells.as_ptr().wrapping_add(next).cast());
        isa.prefetch(self.device_states.as_ptr().wrapping_add(next).cast());
    }

    /// Whether many rows seem to share each cell, judged by two samples.
    #[inline(always)]
    pub(super) fn seem_crowded(self) -> bool {
        let cell = |row: usize| self.cells.get(row).map(|&cell| cell.into());
        [8, 128].into_iter().any(|row| cell(row + 4).is_some() && cell(row) == cell(row + 4))
    }

    /// A bit for each row that ends a run of rows whose cells have the same `key`. Where those end
    /// cannot be predicted, so they are found with no branch.
    #[inline(always)]
    pub(super) fn ends<I: Isa>(
        self,
        isa: I,
        key: impl Fn(CellId) -> usize,
    ) -> [u64; DeviceState::BLOCK / 64] {
        let key = |cell: C| key(cell.into()) as u32;
        let mut ends = [0_u8; DeviceState::BLOCK / 8];
        // `black_box` hides that the two slices overlap. If the compiler saw that, it would shuffle
        // in place of the second load, which is slower.
        let (own, next) =
            (self.cells.as_chunks::<8>().0, black_box(&self.cells[1..]).as_chunks::<8>().0);
        for (end, (own, next)) in ends.iter_mut().zip(own.iter().zip(next)) {
            *end = isa.differing(from_fn(|at| key(own[at])), from_fn(|at| key(next[at])));
        }
        for row in next.len() * 8..self.cells.len() {
            let following = self.cells.get(row + 1);
            let ends_run = following.is_none_or(|&next| key(next) != key(self.cells[row]));
            ends[row / 8] |= u8::from(ends_run) << (row % 8);
        }
        from_fn(|word| u64::from_le_bytes(ends.as_chunks().0[word]))
    }
}

//! Sums the doses of devices that follow each other in one cell.
//!
//! Where such a run ends cannot be predicted, so it is found with no branch, and its sum comes from
//! running totals.

use std::array::from_fn;
use std::hint::black_box;

use super::dose::Dose;
use crate::station::gas::ahead::fetch;
use crate::station::gas::grid::CellId;
use crate::station::gas::lanes::Isa;

/// The totals that run side by side, each over every fourth row.
const LANES: usize = 4;
/// The rows between two requests to the cache.
const STRETCH: usize = 16;

/// The rows of at most one [`Dose::BLOCK`].
#[derive(Clone, Copy)]
pub(in crate::station) struct Rows<'a, C, D> {
    pub cells: &'a [C],
    pub doses: &'a [D],
    /// Whether each row gives its dose.
    pub given: &'a [bool],
}

impl<C: Copy + Into<CellId>, D: Copy + Into<Dose>> Rows<'_, C, D> {
    /// A bit for each row that ends a run.
    #[inline(always)]
    pub(super) fn ends<I: Isa>(self, isa: I) -> [u64; Dose::BLOCK / 64] {
        let id = |cell: C| cell.into().index() as u32;
        let mut ends = [0_u8; Dose::BLOCK / 8];
        // If the compiler sees that these overlap, it shuffles in place of a load, which is slower.
        let (own, next) =
            (self.cells.as_chunks::<8>().0, black_box(&self.cells[1..]).as_chunks::<8>().0);
        for (end, (own, next)) in ends.iter_mut().zip(own.iter().zip(next)) {
            *end = isa.differing(from_fn(|at| id(own[at])), from_fn(|at| id(next[at])));
        }
        for row in next.len() * 8..self.cells.len() {
            let ends_run = self.cells.get(row + 1).is_none_or(|&it| id(it) != id(self.cells[row]));
            ends[row / 8] |= u8::from(ends_run) << (row % 8);
        }
        from_fn(|word| u64::from_le_bytes(ends.as_chunks().0[word]))
    }
}

/// For each row of a block, after four zeros: its dose and those of every fourth row before it.
#[repr(align(32))]
pub(super) struct Totals([u64; LANES + Dose::BLOCK]);

impl Default for Totals {
    fn default() -> Self {
        Self([0; LANES + Dose::BLOCK])
    }
}

impl Totals {
    /// Returns every bit that a given dose has. Meanwhile it fetches the next block. `all` says
    /// that every dose is given.
    #[inline(always)]
    pub fn fill<I: Isa, C, D: Copy + Into<Dose>>(
        &mut self,
        isa: I,
        rows: Rows<C, D>,
        all: bool,
    ) -> u64 {
        let (doses, rest) = rows.doses.as_chunks::<STRETCH>();
        let (mut sums, mut bits) = ([0_u64; LANES], [0; LANES]);
        let totals = self.0[LANES..].as_chunks_mut::<STRETCH>().0;
        let parts = totals.iter_mut().zip(doses.iter().zip(rows.given.as_chunks::<STRETCH>().0));
        for (part, (totals, (doses, given))) in parts.enumerate() {
            let next = Dose::BLOCK + part * STRETCH;
            fetch(isa, rows.cells, next * size_of::<C>()..(next + STRETCH) * size_of::<C>());
            fetch(isa, rows.doses, next * size_of::<D>()..(next + STRETCH) * size_of::<D>());
            for (at, totals) in totals.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let doses = from_fn(|lane| doses[at * LANES + lane].into().0);
                isa.add_given(
                    &mut sums,
                    &mut bits,
                    doses,
                    if all { [true; LANES] } else { given.as_chunks().0[at] },
                );
                *totals = sums;
            }
        }
        for row in rows.doses.len() - rest.len()..rows.doses.len() {
            let dose = if rows.given[row] { rows.doses[row].into().0 } else { 0 };
            bits[0] |= dose;
            self.0[LANES + row] = self.0[row].wrapping_add(dose);
        }
        bits[0] | bits[1] | bits[2] | bits[3]
    }

    /// The sum of the doses as far as `row`, in its low bits.
    #[inline(always)]
    pub fn through(&self, row: u8) -> u64 {
        self.0[usize::from(row) + 1..][..LANES].iter().fold(0, |sum, it| sum.wrapping_add(*it))
    }
}

//! Running totals of a block's heat, from which the sum of any run of its rows follows at once.

use super::device_state::DeviceState;
use super::rows::Rows;
use crate::station::gas::grid::CellId;
use crate::station::gas::lanes::Isa;

/// The totals that run side by side, each over every fourth row.
const LANES: usize = 4;
/// The rows between two prefetches, whose devices fill one cache line.
const STRETCH: usize = 8;

/// After four zeros, each row has its heat and that of every fourth row before it.
#[repr(align(32))]
pub(super) struct Totals([i64; LANES + DeviceState::BLOCK]);

impl Default for Totals {
    fn default() -> Self {
        Self([0; LANES + DeviceState::BLOCK])
    }
}

impl Totals {
    /// Returns the bitwise OR of the heat that the rows give. The totals mean nothing if that
    /// [is large](DeviceState::is_large).
    #[inline(always)]
    pub fn fill<I: Isa, C: Copy + Into<CellId>>(&mut self, isa: I, rows: Rows<C>) -> u64 {
        let (states, rest) = rows.device_states.as_chunks::<STRETCH>();
        let given = rows.given.as_chunks::<STRETCH>().0;
        let totals = self.0[LANES..].as_chunks_mut::<STRETCH>().0;
        let (mut sums, mut union) = ([0; LANES], [0; LANES]);
        for (stretch, (totals, (states, given))) in
            totals.iter_mut().zip(states.iter().zip(given)).enumerate()
        {
            rows.prefetch_next(isa, stretch * STRETCH);
            let fours = states.as_chunks::<LANES>().0.iter().zip(given.as_chunks::<LANES>().0);
            for (totals, (states, &given)) in totals.as_chunks_mut().0.iter_mut().zip(fours) {
                let heats = std::array::from_fn(|lane| states[lane].heat_bits() as i64);
                isa.add_given(&mut sums, &mut union, heats, given);
                *totals = sums;
            }
        }
        let mut union = union[0] | union[1] | union[2] | union[3];
        for row in rows.given.len() - rest.len()..rows.given.len() {
            let heat = if rows.given[row] { rows.device_states[row].heat_bits() as i64 } else { 0 };
            union |= heat;
            self.0[LANES + row] = self.0[row].wrapping_add(heat);
        }
        union as u64
    }

    /// The quanta of all rows as far as `row`, that one included.
    #[inline(always)]
    pub fn through(&self, row: u8) -> i64 {
        self.0[usize::from(row) + 1..][..LANES].iter().sum()
    }
}

//! Computes pressures from a chunk's planes, a group of four cells at a time.
//!
//! The operations and their order are those of the scalar formula, so a stored pressure has the
//! same bits as one that is worked out from the cell's air.

use super::CELL_VOLUME_L;
use super::air::{Amounts, GAS_CONSTANT};
use super::cells::Bits;
use super::chunk::{Chunk, Plane, Pressures};
use super::lanes::{Isa, Lanes, unrolled};
use super::prefetch::Prefetcher;
use super::table::GasTable;

/// The energy, moles and heat capacity of a group's four cells, from which their pressures follow.
#[derive(Clone, Copy)]
pub(super) struct GroupState<I> {
    pub energy: Lanes<I>,
    pub moles: Lanes<I>,
    pub capacity: Lanes<I>,
}

impl<I: Isa> GroupState<I> {
    /// The state of cells that hold nothing.
    #[inline(always)]
    pub fn new(isa: I) -> Self {
        let zero = isa.splat(0.0);
        Self { energy: zero, moles: zero, capacity: zero }
    }

    /// Adds what the cells hold in a plane. The planes must come in order. `cv` holds the molar heat
    /// capacity of each plane's gas.
    #[inline(always)]
    pub fn add(&mut self, isa: I, plane: usize, amount: Lanes<I>, cv: &Amounts) {
        let capacity = amount * isa.splat(cv[plane]);
        match plane {
            0 => self.energy = amount,
            1 => (self.moles, self.capacity) = (amount, capacity),
            _ => (self.moles, self.capacity) = (self.moles + amount, self.capacity + capacity),
        }
    }

    /// Sums one group over `planes`.
    #[inline(always)]
    pub fn read(isa: I, planes: &[Plane], cv: &Amounts, group: usize) -> Self {
        let mut state = Self::new(isa);
        for (at, plane) in planes.iter().enumerate() {
            state.add(isa, at, isa.load(&plane.0, group * 4), cv);
        }
        state
    }

    /// The same bits as [`pressure_kpa`](super::air::pressure_kpa) gives for a cell.
    #[inline(always)]
    pub fn pressure(self, isa: I) -> Lanes<I> {
        let per_capacity = self.moles / self.capacity.max(isa.splat(f64::MIN_POSITIVE));
        per_capacity * self.energy * isa.splat(GAS_CONSTANT / CELL_VOLUME_L)
    }
}

/// Computes the pressures of some groups, and finishes the prefetching. This is a loop of its own
/// so that several divisions are under way at once.
#[inline(always)]
pub(super) fn compute_pressures<I: Isa>(
    isa: I,
    (table, chunk): (&GasTable, &Chunk),
    groups: u64,
    pressures: &mut Pressures,
    mut prefetcher: Prefetcher,
) {
    let (cv, gas_cells) = (chunk.cv(table), chunk.gas_cells());
    unrolled!(chunk.planes.len(), |count| {
        for group in Bits(groups) {
            prefetcher.step::<4>(isa, count);
            let kpa = GroupState::read(isa, &chunk.planes[..count], &cv, group).pressure(isa);
            (kpa & isa.mask(gas_cells.lanes(group))).store(pressures, group * 4);
        }
        prefetcher.finish(isa, count);
    });
}

//! The pressures of groups of cells, from their planes.

use super::CELL_VOLUME_L;
use super::ahead::Ahead;
use super::air::{Amounts, GAS_CONSTANT};
use super::cells::Bits;
use super::chunk::{Chunk, Plane, Pressures};
use super::lanes::{Isa, Lanes, unrolled};
use super::table::GasTable;

/// What a group's pressure depends on.
#[derive(Clone, Copy)]
pub(super) struct Gauge<I> {
    pub energy: Lanes<I>,
    pub moles: Lanes<I>,
    pub capacity: Lanes<I>,
}

impl<I: Isa> Gauge<I> {
    /// `cv` is by plane.
    #[inline(always)]
    pub fn read(isa: I, planes: &[Plane], cv: &Amounts, group: usize) -> Self {
        let zero = isa.splat(0.0);
        let (mut energy, mut moles, mut capacity) = (zero, zero, zero);
        for (at, plane) in planes.iter().enumerate() {
            let amount = isa.load(&plane.0, group * 4);
            match at {
                0 => energy = amount,
                1 => (moles, capacity) = (amount, amount * isa.splat(cv[at])),
                _ => (moles, capacity) = (moles + amount, capacity + amount * isa.splat(cv[at])),
            }
        }
        Self { energy, moles, capacity }
    }

    /// The same bits as [`pressure_kpa`](super::air::pressure_kpa) gives for a cell.
    #[inline(always)]
    pub fn pressure(self, isa: I) -> Lanes<I> {
        let per_capacity = self.moles / self.capacity.max(isa.splat(f64::MIN_POSITIVE));
        per_capacity * self.energy * isa.splat(GAS_CONSTANT / CELL_VOLUME_L)
    }
}

/// Works out the pressures of some groups, and fetches what is left `ahead`. In a loop of their
/// own, several divisions are under way at once.
#[inline(always)]
pub(super) fn measure<I: Isa>(
    isa: I,
    (table, chunk): (&GasTable, &Chunk),
    groups: u64,
    pressures: &mut Pressures,
    mut ahead: Ahead,
) {
    let (cv, airy) = (chunk.cv(table), chunk.airy());
    unrolled!(chunk.planes.len(), |count| {
        for group in Bits(groups) {
            ahead.step::<4>(isa, count);
            let kpa = Gauge::read(isa, &chunk.planes[..count], &cv, group).pressure(isa);
            (kpa & isa.mask(airy.lanes(group))).store(pressures, group * 4);
        }
        ahead.finish(isa, count);
    });
}

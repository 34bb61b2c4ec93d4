//! Which zones are calm, and how those level out with no wind to work out.
//!
//! In a calm zone, gas moves by a sliver of a cell. That squeezes or thins the air all over the zone,
//! and takes none of it far. So cells give and take only the *common gas*, the mix of which every cell
//! has some, along with its enthalpy. What is in just one part of the zone stays there.

use crate::station::gas::air::{Air, Amounts, ENERGY, GAS_CONSTANT, QUANTITIES, Quantities};
use crate::station::gas::cells::Bits;
use crate::station::gas::chunk::{Chunk, Pressures};
use crate::station::gas::diffuse::mixes;
use crate::station::gas::equalise::{LEAST_DEFICIT_KPA, sum_over};
use crate::station::gas::grid::Grid;
use crate::station::gas::lanes::{Isa, Lanes, unrolled};
use crate::station::gas::prefetch::Prefetcher;
use crate::station::gas::pressure::compute_pressures;
use crate::station::gas::table::GasTable;
use crate::station::gas::vent::STOPPED;
use crate::station::gas::zones::{Zone, Zones};

/// In a second, no cell of a calm zone has to give or take more than this share of its gas. It is a
/// wind of 2 cm/s at one face.
const CELL_SHARE_PER_S: f64 = 0.01;
/// In a second, its cells together give no more than so many cells' worth, and this share of all. That
/// lets a zone of any size be lived in.
const ZONE_CELLS_PER_S: f64 = 0.025;
const ZONE_SHARE_PER_S: f64 = 8e-5;
/// The widest gap to the mean pressure that a tick closes, as a share of that.
const WIDEST: f64 = 0.01;

/// How uneven a calm zone may be when a tick begins.
#[derive(Clone, Copy)]
pub(in crate::station::gas) struct Limits {
    dt_s: f64,
    outside_kpa: f64,
}

/// How far some cells' pressures are from their mean.
pub(in crate::station::gas) struct Unevenness<I> {
    mean_kpa: f64,
    mean: Lanes<I>,
    widest: Lanes<I>,
    sum: Lanes<I>,
}

impl<I: Isa> Unevenness<I> {
    #[inline(always)]
    pub fn new(isa: I, mean_kpa: f64) -> Self {
        Self { mean_kpa, mean: isa.splat(mean_kpa), widest: isa.splat(0.0), sum: isa.splat(0.0) }
    }

    #[inline(always)]
    pub fn add(&mut self, kpa: Lanes<I>, mask: Lanes<I>) {
        let gap = (kpa - self.mean).max(self.mean - kpa) & mask;
        (self.widest, self.sum) = (self.widest.max(gap), self.sum + gap);
    }
}

impl Limits {
    pub(super) fn new(dt_s: f64, outside_kpa: f64) -> Self {
        Self { dt_s, outside_kpa }
    }

    /// Whether a zone of so many cells is calm.
    #[inline(always)]
    pub fn allow<I: Isa>(self, gaps: &Unevenness<I>, cells: f64, has_hole: bool) -> bool {
        let given_cells = (ZONE_CELLS_PER_S + ZONE_SHARE_PER_S * cells) * self.dt_s;
        let flows = (gaps.mean_kpa - self.outside_kpa).abs() > STOPPED * self.outside_kpa;
        gaps.widest.most() <= (CELL_SHARE_PER_S * self.dt_s).min(WIDEST) * gaps.mean_kpa
            && gaps.sum.sum() / 2.0 <= given_cells * gaps.mean_kpa
            && !(has_hole && flows)
    }

    /// Whether a large zone is calm.
    #[inline(always)]
    pub(super) fn hold_in<I: Isa>(self, isa: I, zone: &Zone, has_hole: bool, grid: &Grid) -> bool {
        let mut all_kpa = 0.0;
        for (patch, &(id, _)) in zone.members(&grid.chunks).zip(&zone.patches) {
            all_kpa += sum_over(isa, patch, &grid.pressures[id as usize]);
        }
        let mut gaps = Unevenness::new(isa, all_kpa / zone.cells as f64);
        for (patch, &(id, _)) in zone.members(&grid.chunks).zip(&zone.patches) {
            for group in Bits(patch.groups) {
                let kpa = isa.load(&grid.pressures[id as usize], group * 4);
                gaps.add(kpa, isa.mask(patch.cells.lanes(group)));
            }
        }
        self.allow(&gaps, zone.cells as f64, has_hole)
    }
}

/// The pressure that cells lack, which is negative for those above the mean.
#[inline(always)]
pub(in crate::station::gas) fn lack<I: Isa>(isa: I, kpa: Lanes<I>, mean_kpa: f64) -> Lanes<I> {
    let widest = mean_kpa * WIDEST;
    (isa.splat(mean_kpa) - kpa).min(isa.splat(widest)).max(isa.splat(-widest))
}

/// What a cell gains for each kPa that it lacks, given the `least` that any of the zone's cells holds
/// and what all have `held`. These and `cv` begin with the energy, and go on with the same gases.
#[inline]
pub(in crate::station::gas) fn common_gas(
    cv: &[f64],
    (least, held): (&Amounts, &Amounts),
    cells: f64,
    mean_kpa: f64,
) -> Amounts {
    let [mut common_moles, mut common_capacity, mut moles, mut capacity] = [0.0; 4];
    for (at, cv) in cv.iter().enumerate().skip(1) {
        (common_moles, common_capacity) =
            (common_moles + least[at], common_capacity + least[at] * cv);
        (moles, capacity) = (moles + held[at], capacity + held[at] * cv);
    }
    let enthalpy = (common_capacity + GAS_CONSTANT * common_moles) * (held[ENERGY] / capacity);
    // Squeezed air warms, so it takes only 1/γ of a cell's moles for each cell's worth of pressure.
    let wanted = moles / ((1.0 + GAS_CONSTANT * moles / capacity) * cells * common_moles);
    // With little in common, less moves, so that no cell gives more than half of anything. The gaps
    // then grow until the zone is stirred.
    let most = 0.25 / WIDEST * (least[ENERGY] / enthalpy).min(1.0);
    let mut draw = [0.0; QUANTITIES];
    if mean_kpa > LEAST_DEFICIT_KPA && enthalpy > 0.0 && enthalpy.is_finite() {
        let times = wanted.min(most) / mean_kpa;
        (1..cv.len()).for_each(|at| draw[at] = least[at] * times);
        draw[ENERGY] = enthalpy * times;
    }
    draw
}

/// Finds the least that a cell of each patch holds, and sums the pressure that its cells lack.
#[inline(always)]
pub(in crate::station::gas) fn find_least<I: Isa>(
    isa: I,
    zones: &Zones,
    chunk: &mut Chunk,
    pressures: &Pressures,
    mut prefetcher: Prefetcher,
) {
    let none = isa.splat(f64::MAX);
    unrolled!(chunk.planes.len(), |count| {
        let planes = &chunk.planes[..count];
        for patch in chunk.patches.iter_mut().filter(|patch| mixes(zones, patch)) {
            let mean_kpa = zones.zones[patch.zone as usize].mean_kpa;
            let (mut least, mut lacks) = ([none; QUANTITIES], isa.splat(0.0));
            for group in Bits(patch.groups) {
                prefetcher.step::<2>(isa, count);
                let mask = isa.mask(patch.cells.lanes(group));
                lacks = lacks + (lack(isa, isa.load(pressures, group * 4), mean_kpa) & mask);
                for plane in 0..count {
                    let amounts = isa.load(&planes[plane].0, group * 4);
                    least[plane] = least[plane].min(mask.select(amounts, none));
                }
            }
            patch.kpa = lacks.sum();
            for (quantity, least) in chunk.present.iter().zip(&least[..count]) {
                patch.amounts[quantity] = least.least();
            }
        }
        prefetcher.finish(isa, count);
    });
}

impl Zone {
    /// Gathers what [`find_least`] found. The zone's `held` must be up to date.
    pub(in crate::station::gas) fn gather_common_gas(
        &mut self,
        table: &GasTable,
        chunks: &[Chunk],
        present: Quantities,
    ) {
        let (mut least, mut lacks) = (Air::EMPTY.0, 0.0);
        present.iter().for_each(|at| least[at] = f64::MAX);
        for patch in self.members(chunks) {
            lacks += patch.kpa;
            present.iter().for_each(|at| least[at] = least[at].min(patch.amounts[at]));
        }
        let cells = self.cells as f64;
        self.mean_lack_kpa = lacks / cells;
        self.draw.0 = common_gas(&table.cv, (&least, &self.held.0), cells, self.mean_kpa);
    }
}

/// Moves the common gas, and finds the pressures that this leaves. Each cell's lack is taken less the
/// mean of all, so that what some give is what the others take.
#[inline(always)]
pub(in crate::station::gas) fn share_common_gas<I: Isa>(
    isa: I,
    (table, zones): (&GasTable, &Zones),
    chunk: &mut Chunk,
    pressures: &mut Pressures,
    mut prefetcher: Prefetcher,
) {
    let mut groups = 0;
    unrolled!(chunk.planes.len(), |count| {
        let planes = &mut chunk.planes[..count];
        for patch in chunk.patches.iter().filter(|patch| mixes(zones, patch)) {
            let (zone, mut draw) = (&zones.zones[patch.zone as usize], [0.0; QUANTITIES]);
            draw.iter_mut()
                .zip(chunk.present.iter())
                .for_each(|(draw, at)| *draw = zone.draw.0[at]);
            groups |= patch.groups;
            for group in Bits(patch.groups) {
                prefetcher.step::<4>(isa, count);
                let lack = lack(isa, isa.load(pressures, group * 4), zone.mean_kpa);
                let lack =
                    (lack - isa.splat(zone.mean_lack_kpa)) & isa.mask(patch.cells.lanes(group));
                for plane in 0..count {
                    let new = isa.load(&planes[plane].0, group * 4) + lack * isa.splat(draw[plane]);
                    new.store(&mut planes[plane].0, group * 4);
                }
            }
        }
    });
    compute_pressures(isa, (table, chunk), groups, pressures, prefetcher);
}

//! Levelling the pressure of zones: sums over patches, gathered by zones, then applied to cells.
//!
//! A patch sums in four fixed lanes, and a zone adds its patches in the order of their positions,
//! so no sum depends on threads, vector width or history.
//!
//! Each cell above its zone's mean pressure gives its *surplus* to the zone's pool. Each cell below
//! the mean draws from that pool in proportion to its *deficit*.

use super::air::{Air, Amounts, QUANTITIES, Quantities};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Patch, Plane, Pressures};
use super::diffuse::mixes;
use super::lanes::{Isa, Lanes, unrolled};
use super::prefetch::Prefetcher;
use super::pressure::compute_pressures;
use super::table::GasTable;
use super::vent::Flow;
use super::zones::{Zone, Zones};

/// A zone whose deficits sum to less than this counts as level. Dividing by less could overflow.
pub(super) const LEAST_DEFICIT_KPA: f64 = 1e-150;

/// Runs a loop body for each group of a patch, with which of its lanes are members. A patch that
/// fills its chunk gets a loop of its own, in which the masks are constants and cost nothing.
macro_rules! for_groups {
    ($patch:expr, |$group:ident, $lanes:ident| $body:block) => {
        if $patch.cells == Cells::ALL {
            for $group in 0..AREA / 4 {
                let $lanes = 15;
                $body
            }
        } else {
            for $group in Bits($patch.groups) {
                let $lanes = $patch.cells.lanes($group);
                $body
            }
        }
    };
}

/// The sum of `values` over a patch.
#[inline(always)]
pub(super) fn sum_over<I: Isa>(isa: I, patch: &Patch, values: &Pressures) -> f64 {
    let mut sum = isa.splat(0.0);
    for_groups!(patch, |group, lanes| {
        sum = sum + (isa.load(values, group * 4) & isa.mask(lanes));
    });
    sum.sum()
}

/// Sums each patch's pressures, and what it holds if its zone has a hole or `all_held` is set.
#[inline(always)]
pub(super) fn sum_pressures<I: Isa>(
    isa: I,
    zones: &Zones,
    chunk: &mut Chunk,
    pressures: &Pressures,
    all_held: bool,
) {
    for patch in chunk.patches.iter_mut().filter(|patch| mixes(zones, patch)) {
        patch.kpa = sum_over(isa, patch, pressures);
        if all_held || zones.status[patch.zone as usize].venting {
            for (quantity, plane) in chunk.present.iter().zip(&chunk.planes) {
                patch.amounts[quantity] = sum_over(isa, patch, &plane.0);
            }
        }
    }
}

impl Zone {
    /// Gathers what [`sum_pressures`] found, and returns whether any patch is unsettled.
    pub fn gather_pressure(&mut self, chunks: &[Chunk]) -> bool {
        let (mut kpa, mut unsettled) = (0.0, false);
        for patch in self.members(chunks) {
            kpa += patch.kpa;
            unsettled |= patch.unsettled;
        }
        self.mean_kpa = kpa / self.cells as f64;
        unsettled
    }

    /// The sum of the patches' amounts.
    pub fn gather_amounts(&self, chunks: &[Chunk], present: Quantities) -> Air {
        let mut sum = Air::EMPTY;
        for patch in self.members(chunks) {
            present.iter().for_each(|quantity| sum.0[quantity] += patch.amounts[quantity]);
        }
        sum
    }

    /// The flow through its holes in a tick of `dt_s`, while it holds `held`.
    pub fn flow_of(&self, table: &GasTable, outside: &Air, held: &Air, dt_s: f64) -> Flow {
        Flow::of(table, outside, held, self.cells, (self.hole_m2 * dt_s).min(f64::MAX))
    }

    /// Gathers what [`sum_surpluses`] found.
    pub fn gather_pool(&mut self, chunks: &[Chunk], present: Quantities) {
        let deficit: f64 = self.members(chunks).map(|patch| patch.kpa).sum();
        self.levels = deficit > LEAST_DEFICIT_KPA;
        if self.levels {
            let pool = self.gather_amounts(chunks, present);
            present.iter().for_each(|quantity| self.draw.0[quantity] = pool.0[quantity] / deficit);
        }
    }

    pub fn members<'a>(&'a self, chunks: &'a [Chunk]) -> impl Iterator<Item = &'a Patch> {
        self.patches.iter().map(|&(chunk, at)| &chunks[chunk as usize].patches[usize::from(at)])
    }
}

/// For the cells in `mask`: the share of its gas that each gives to the pool, and the pressure that
/// each lacks.
#[inline(always)]
pub(super) fn surplus_and_deficit<I: Isa>(
    isa: I,
    kpa: Lanes<I>,
    mean: Lanes<I>,
    mask: Lanes<I>,
) -> [Lanes<I>; 2] {
    let higher = kpa.max(mean);
    let surplus = (higher - mean) / higher.max(isa.splat(f64::MIN_POSITIVE));
    [surplus & mask, (higher - kpa) & mask]
}

/// What cells hold once they have given their surplus and drawn `draw` for each kPa of their deficit.
#[inline(always)]
pub(super) fn levelled<I: Isa>(
    old: Lanes<I>,
    [surplus, deficit]: [Lanes<I>; 2],
    draw: Lanes<I>,
) -> Lanes<I> {
    old + (deficit * draw - old * surplus)
}

/// Sums what each patch would give to its zone's pool, and the pressure that it lacks.
#[inline(always)]
pub(super) fn sum_surpluses<I: Isa>(
    isa: I,
    zones: &Zones,
    chunk: &mut Chunk,
    pressures: &Pressures,
    mut prefetcher: Prefetcher,
) {
    unrolled!(chunk.planes.len(), |count| {
        let planes = &chunk.planes[..count];
        for patch in chunk.patches.iter_mut().filter(|patch| mixes(zones, patch)) {
            let mean = isa.splat(zones.zones[patch.zone as usize].mean_kpa);
            let (mut surpluses, mut deficits) = ([isa.splat(0.0); QUANTITIES], isa.splat(0.0));
            for_groups!(patch, |group, lanes| {
                prefetcher.step::<2>(isa, planes.len());
                let kpa = isa.load(pressures, group * 4);
                let [surplus, deficit] = surplus_and_deficit(isa, kpa, mean, isa.mask(lanes));
                deficits = deficits + deficit;
                for plane in 0..count {
                    surpluses[plane] =
                        surpluses[plane] + isa.load(&planes[plane].0, group * 4) * surplus;
                }
            });
            patch.kpa = deficits.sum();
            let mut quantities = chunk.present.iter();
            for surplus in &surpluses[..count] {
                patch.amounts[quantities.next().unwrap_or_default()] = surplus.sum();
            }
        }
        prefetcher.finish(isa, count);
    });
}

/// Moves gas to and from the pools, vents it, and finds the pressures that this leaves.
#[inline(always)]
pub(super) fn redistribute<I: Isa>(
    isa: I,
    (table, outside): (&GasTable, &Air),
    zones: &Zones,
    chunk: &mut Chunk,
    pressures: &mut Pressures,
    mut prefetcher: Prefetcher,
) {
    let mut groups = 0;
    unrolled!(chunk.planes.len(), |count| {
        for patch in chunk.patches.iter().filter(|patch| mixes(zones, patch)) {
            let zone = &zones.zones[patch.zone as usize];
            let (mut draw, mut inflow) = ([0.0; QUANTITIES], [0.0; QUANTITIES]);
            let mut quantities = chunk.present.iter();
            for plane in 0..count {
                let quantity = quantities.next().unwrap_or_default();
                draw[plane] = zone.draw.0[quantity];
                inflow[plane] = outside.0[quantity] * zone.flow.inflow;
            }
            groups |= patch.groups;
            let update = PatchUpdate { zone, patch, draw: &draw, inflow: &inflow };
            if zone.flow != Flow::NONE {
                update.run::<I, true>(isa, &mut chunk.planes[..count], pressures, &mut prefetcher);
            } else if zone.levels {
                update.run::<I, false>(isa, &mut chunk.planes[..count], pressures, &mut prefetcher);
            }
        }
    });
    compute_pressures(isa, (table, chunk), groups, pressures, prefetcher);
}

/// What [`redistribute`] does to one patch. `draw` and `inflow` are indexed by plane, and not by
/// quantity.
struct PatchUpdate<'a> {
    zone: &'a Zone,
    patch: &'a Patch,
    draw: &'a Amounts,
    inflow: &'a Amounts,
}

impl PatchUpdate<'_> {
    #[inline(always)]
    fn run<I: Isa, const VENTS: bool>(
        &self,
        isa: I,
        planes: &mut [Plane],
        kpas: &Pressures,
        prefetcher: &mut Prefetcher,
    ) {
        let (mean, keep) = (isa.splat(self.zone.mean_kpa), isa.splat(self.zone.flow.keep));
        let levels = isa.mask(if self.zone.levels { 15 } else { 0 });
        for_groups!(self.patch, |group, lanes| {
            prefetcher.step::<4>(isa, planes.len());
            let cell = group * 4;
            let (kpa, mask) = (isa.load(kpas, cell), isa.mask(lanes));
            let shares =
                surplus_and_deficit(isa, kpa, mean, if VENTS { mask & levels } else { mask });
            for (at, plane) in planes.iter_mut().enumerate() {
                let old = isa.load(&plane.0, cell);
                let mut new = levelled(old, shares, isa.splat(self.draw[at]));
                if VENTS {
                    new = (new * keep + isa.splat(self.inflow[at])).over(old, lanes);
                }
                new.store(&mut plane.0, cell);
            }
        });
    }
}

//! Levelling the pressure of zones: sums over patches, gathered by zones, then applied to cells.
//!
//! A patch sums in four fixed lanes, and a zone adds its patches in the order of their positions,
//! so no sum depends on threads, vector width or history.

use super::ahead::Ahead;
use super::air::{Air, Amounts, QUANTITIES};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Patch, Plane, Pressures};
use super::diffuse::mixes;
use super::gauge::measure;
use super::lanes::{Isa, Lanes, unrolled};
use super::table::GasTable;
use super::vent::Flow;
use super::zones::{Zone, Zones};

/// A zone that lacks less than this in all is level. Dividing by less could overflow.
const LEAST_LACK_KPA: f64 = 1e-150;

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

/// Sums each patch's pressures, and what it holds if its zone has a hole.
#[inline(always)]
pub(super) fn weigh<I: Isa>(isa: I, zones: &Zones, chunk: &mut Chunk, pressures: &Pressures) {
    for patch in chunk.patches.iter_mut().filter(|patch| mixes(zones, patch)) {
        patch.kpa = sum_over(isa, patch, pressures);
        if zones.status[patch.zone as usize].venting {
            for (quantity, plane) in chunk.present.iter().zip(&chunk.planes) {
                patch.amounts[quantity] = sum_over(isa, patch, &plane.0);
            }
        }
    }
}

impl Zone {
    /// Gathers what [`weigh`] found, and returns whether any patch is restless.
    pub fn gather_pressure(&mut self, chunks: &[Chunk]) -> bool {
        let (mut kpa, mut restless) = (0.0, false);
        for patch in self.members(chunks) {
            kpa += patch.kpa;
            restless |= patch.restless;
        }
        self.mean_kpa = kpa / self.cells as f64;
        restless
    }

    /// The sum of the patches' amounts.
    pub fn gather_amounts(&self, chunks: &[Chunk]) -> Air {
        let mut sum = Air::EMPTY;
        for patch in self.members(chunks) {
            self.present.iter().for_each(|quantity| sum.0[quantity] += patch.amounts[quantity]);
        }
        sum
    }

    /// Gathers what [`offer`] found.
    pub fn gather_pool(&mut self, chunks: &[Chunk]) {
        let lack: f64 = self.members(chunks).map(|patch| patch.kpa).sum();
        self.levels = lack > LEAST_LACK_KPA;
        if self.levels {
            let pool = self.gather_amounts(chunks);
            self.present.iter().for_each(|it| self.draw.0[it] = pool.0[it] / lack);
        }
    }

    pub fn members<'a>(&'a self, chunks: &'a [Chunk]) -> impl Iterator<Item = &'a Patch> {
        self.patches.iter().map(|&(chunk, at)| &chunks[chunk as usize].patches[usize::from(at)])
    }
}

/// The share that each cell in `mask` gives to the pool, and the pressure that each lacks.
#[inline(always)]
fn give_and_lack<I: Isa>(isa: I, kpa: Lanes<I>, mean: Lanes<I>, mask: Lanes<I>) -> [Lanes<I>; 2] {
    let higher = kpa.max(mean);
    let give = (higher - mean) / higher.max(isa.splat(f64::MIN_POSITIVE));
    [give & mask, (higher - kpa) & mask]
}

/// Sums what each patch would give to its zone's pool, and the pressure that it lacks.
#[inline(always)]
pub(super) fn offer<I: Isa>(
    isa: I,
    zones: &Zones,
    chunk: &mut Chunk,
    pressures: &Pressures,
    mut ahead: Ahead,
) {
    unrolled!(chunk.planes.len(), |count| {
        let planes = &chunk.planes[..count];
        for patch in chunk.patches.iter_mut().filter(|patch| mixes(zones, patch)) {
            let mean = isa.splat(zones.zones[patch.zone as usize].mean_kpa);
            let (mut gifts, mut lacks) = ([isa.splat(0.0); QUANTITIES], isa.splat(0.0));
            for_groups!(patch, |group, lanes| {
                ahead.step::<2>(isa, planes.len());
                let kpa = isa.load(pressures, group * 4);
                let [give, lack] = give_and_lack(isa, kpa, mean, isa.mask(lanes));
                lacks = lacks + lack;
                for plane in 0..count {
                    gifts[plane] = gifts[plane] + isa.load(&planes[plane].0, group * 4) * give;
                }
            });
            patch.kpa = lacks.sum();
            let mut quantities = chunk.present.iter();
            for gift in &gifts[..count] {
                patch.amounts[quantities.next().unwrap_or_default()] = gift.sum();
            }
        }
        ahead.finish(isa, count);
    });
}

/// Moves gas to and from the pools, vents it, and finds the pressures that this leaves.
#[inline(always)]
pub(super) fn settle<I: Isa>(
    isa: I,
    (table, outside): (&GasTable, &Air),
    zones: &Zones,
    chunk: &mut Chunk,
    pressures: &mut Pressures,
    mut ahead: Ahead,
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
            let step = Step { zone, patch, draw: &draw, inflow: &inflow };
            if zone.flow != Flow::NONE {
                step.run::<I, true>(isa, &mut chunk.planes[..count], pressures, &mut ahead);
            } else if zone.levels {
                step.run::<I, false>(isa, &mut chunk.planes[..count], pressures, &mut ahead);
            }
        }
    });
    measure(isa, (table, chunk), groups, pressures, ahead);
}

/// What [`settle`] does to one patch. The amounts are by plane.
struct Step<'a> {
    zone: &'a Zone,
    patch: &'a Patch,
    draw: &'a Amounts,
    inflow: &'a Amounts,
}

impl Step<'_> {
    #[inline(always)]
    fn run<I: Isa, const VENTS: bool>(
        &self,
        isa: I,
        planes: &mut [Plane],
        kpas: &Pressures,
        ahead: &mut Ahead,
    ) {
        let (mean, keep) = (isa.splat(self.zone.mean_kpa), isa.splat(self.zone.flow.keep));
        let levels = isa.mask(if self.zone.levels { 15 } else { 0 });
        for_groups!(self.patch, |group, lanes| {
            ahead.step::<4>(isa, planes.len());
            let cell = group * 4;
            let (kpa, mask) = (isa.load(kpas, cell), isa.mask(lanes));
            let [give, lack] =
                give_and_lack(isa, kpa, mean, if VENTS { mask & levels } else { mask });
            for (at, plane) in planes.iter_mut().enumerate() {
                let old = isa.load(&plane.0, cell);
                let mut new = old + (lack * isa.splat(self.draw[at]) - old * give);
                if VENTS {
                    new = (new * keep + isa.splat(self.inflow[at])).over(old, lanes);
                }
                new.store(&mut plane.0, cell);
            }
        });
    }
}

//! Applies heat from many things at once. It is summed in fixed point, so the order cannot matter.

mod sums;

use std::sync::{Mutex, PoisonError};

pub use sums::HeatSums;
pub(in crate::station) use sums::{Dose, Heating};
use sums::{QUANTA_PER_J, ROUNDER, to_quanta};

use super::Atmosphere;
use super::ahead::{Ahead, fetch};
use super::air::{Amounts, LEAST_MOLES};
use super::batches::{CHUNK_BATCH, batches};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Plane, Pressures};
use super::lanes::{Gauge, Isa, unrolled, vectorized};
use crate::Pool;

/// Sums of fewer quanta than this become an `f64` by their bits alone.
const SMALL_QUANTA: i64 = 1 << 51;

impl Atmosphere {
    /// Adds the gathered heat to the cells, books it, and leaves `sums` empty.
    ///
    /// Heat for a wall, for space or for a cell with under 1e-12 mol is dropped and not booked.
    /// Cooling stops at 0 K.
    pub fn apply_heat(&mut self, pool: &Pool, sums: &mut [HeatSums]) {
        self.apply_heat_above(pool, sums, -1.0);
    }

    /// Like [`apply_heat`](Self::apply_heat), and also drops the heat for cells whose pressure is
    /// not above `least_kpa`.
    pub(in crate::station) fn apply_heat_above(
        &mut self,
        pool: &Pool,
        sums: &mut [HeatSums],
        least_kpa: f64,
    ) {
        sums.iter().flat_map(HeatSums::heated).for_each(|chunk| self.heated.insert(chunk));
        if !self.heated.ids().is_empty() {
            self.heat_chunks(pool, sums, least_kpa);
        }
        sums.iter_mut().for_each(HeatSums::mark_applied);
    }

    fn heat_chunks(&mut self, pool: &Pool, sums: &[HeatSums], least_kpa: f64) {
        self.rebuild_zones();
        let Self { table, grid, zones, heated, ledger, fire, .. } = self;
        heated.sort();
        let booked = Mutex::new(0i128);
        let columns = (&mut grid.chunks[..], &mut grid.pressures[..], &mut grid.rims[..]);
        // Backwards, because mixing ends at the back and begins at the front.
        let work = batches(heated.ids(), CHUNK_BATCH, columns).rev();
        pool.for_each(work, |(batch, (chunks, pressures, rims))| {
            let (mut heat, mut quanta) = (ChunkHeat::new(least_kpa), 0i128);
            vectorized!(pool, |isa| for (id, at, next) in batch.looking_ahead() {
                let ahead = Ahead::new(isa, chunks, Some(pressures), at, next);
                if let Some(next) = next[0] {
                    fetch_heated(isa, &ahead, sums, id - at + next, &chunks[next]);
                }
                heat.collect(sums, id);
                let (chunk, pressures) = (&mut chunks[at], &mut pressures[at]);
                let cv = chunk.cv(table);
                let (changed, joules) =
                    unrolled!(chunk.planes.len(), |n| heat.apply(isa, n, &cv, chunk, pressures));
                quanta = quanta.wrapping_add(to_quanta(joules));
                for patch in chunk.patches.iter().filter(|patch| (patch.cells & changed).any()) {
                    zones.wake(patch.zone as usize);
                }
                for cell in (changed & chunk.border).iter() {
                    rims[at].set_energy(cell, chunk.planes[0].0[cell]);
                }
            });
            let mut booked = booked.lock().unwrap_or_else(PoisonError::into_inner);
            *booked = booked.wrapping_add(quanta);
        });
        let booked = booked.into_inner().unwrap_or_else(PoisonError::into_inner);
        ledger.book_heat(booked as f64 / QUANTA_PER_J);
        fire.watch_all(heated.ids());
        grid.stamp_all(heated.ids());
        heated.clear();
    }
}

/// Asks the cache for the lines of a chunk that have heat, and for their sums.
#[inline(always)]
fn fetch_heated<I: Isa>(isa: I, ahead: &Ahead, sums: &[HeatSums], id: usize, chunk: &Chunk) {
    let mut all = 0;
    for (page, lines) in sums.iter().filter_map(|sums| sums.page(id)) {
        all |= lines;
        for line in Bits(lines) {
            fetch(isa, &page[line * 2], 0..1);
        }
    }
    for line in Bits(all) {
        ahead.group(isa, chunk.planes.len(), line * 2);
    }
}

/// The heat of all threads for the chunk at hand.
struct ChunkHeat {
    least_kpa: f64,
    /// The groups that have any, whichever threads added it.
    groups: u64,
    /// Holds only for `groups`.
    joules: Plane,
    /// Zeros, between chunks.
    quanta: [[i64; 4]; AREA / 4],
}

impl ChunkHeat {
    #[inline(always)]
    fn new(least_kpa: f64) -> Self {
        Self { least_kpa, groups: 0, joules: Plane([0.0; AREA]), quanta: [[0; 4]; _] }
    }

    /// Adds up the threads' sums for a chunk. While every partial sum is small, 64 bits hold it
    /// and an `f64` holds the total exactly.
    #[inline(always)]
    fn collect(&mut self, sums: &[HeatSums], chunk: usize) {
        let (mut spread, mut large, mut all) = ([0; 8], false, 0);
        let totals = self.quanta.as_flattened_mut().as_chunks_mut::<8>().0;
        for sums in sums {
            let Some((page, lines)) = sums.page(chunk) else { continue };
            all |= lines;
            large |= sums.large(chunk).is_some();
            for line in Bits(lines) {
                let (mut sum, more) = (totals[line], page.as_flattened().as_chunks::<8>().0[line]);
                for lane in 0..8 {
                    sum[lane] = sum[lane].wrapping_add(more[lane]);
                    spread[lane] |= sum[lane].wrapping_add(SMALL_QUANTA) as u64;
                }
                totals[line] = sum;
            }
        }
        self.groups = 0;
        for line in Bits(all) {
            let quanta = std::mem::take(&mut totals[line]);
            for (joules, quanta) in self.joules.0[line * 8..][..8].iter_mut().zip(quanta) {
                *joules = f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(quanta)) - ROUNDER;
            }
            let any = |at: usize| {
                u64::from(quanta[at] | quanta[at + 1] | quanta[at + 2] | quanta[at + 3] != 0)
            };
            self.groups |= (any(0) | any(4) << 1) << (line * 2);
        }
        if large || spread.iter().fold(0, |all, bits| all | bits) >= 2 * SMALL_QUANTA as u64 {
            self.collect_wide(sums, chunk);
        }
    }

    #[cold]
    fn collect_wide(&mut self, sums: &[HeatSums], chunk: usize) {
        self.groups = u64::MAX;
        for (cell, joules) in self.joules.0.iter_mut().enumerate() {
            let pages = sums.iter().filter_map(|sums| sums.page(chunk));
            let small = pages.map(|(page, _)| i128::from(page.as_flattened()[cell]));
            let large = sums.iter().filter_map(|sums| Some(sums.large(chunk)?[cell]));
            *joules = small.chain(large).fold(0, i128::wrapping_add) as f64 / QUANTA_PER_J;
        }
    }

    /// Heats a chunk of `count` planes. Returns the cells that changed, and the heat they took.
    #[inline(always)]
    fn apply<I: Isa>(
        &self,
        isa: I,
        count: usize,
        cv: &Amounts,
        chunk: &mut Chunk,
        pressures: &mut Pressures,
    ) -> (Cells, f64) {
        let (airy, planes) = (chunk.airy(), &mut chunk.planes[..count]);
        let (zero, mut changed) = (isa.splat(0.0), Cells::NONE);
        let mut taken = zero;
        for group in Bits(if count == 0 { 0 } else { self.groups }) {
            let (cell, mut gauge) = (group * 4, Gauge::new(isa));
            for (at, plane) in planes.iter().enumerate() {
                gauge.add(at, isa.load(&plane.0, cell), cv[at]);
            }
            let airy = isa.mask(airy.lanes(group));
            let dense = isa.load(pressures, cell).above(isa.splat(self.least_kpa));
            let offered = isa.load(&self.joules.0, cell).max(zero - gauge.energy);
            let heat =
                isa.splat(LEAST_MOLES).above(gauge.moles).select(zero, offered) & airy & dense;
            taken = taken + heat;
            changed.add_lanes(group, (heat.above(zero) | zero.above(heat)).bits());
            gauge.energy = gauge.energy + heat;
            gauge.energy.store(&mut planes[0].0, cell);
            (gauge.pressure() & airy).store(pressures, cell);
        }
        (changed, taken.sum())
    }
}

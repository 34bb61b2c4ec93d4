//! Applies heat from many things at once. It is summed in fixed point, so the order cannot matter.

mod dose;
mod runs;
mod sums;

use std::sync::{Mutex, PoisonError};

pub(in crate::station) use dose::Dose;
use dose::{QUANTA_PER_J, sum_to_quanta};
pub(in crate::station) use runs::Rows;
pub(in crate::station) use sums::HeatSums;

use super::Atmosphere;
use super::ahead::{Ahead, fetch};
use super::air::{Amounts, LEAST_MOLES};
use super::batches::{CHUNK_BATCH, batches};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Plane, Pressures};
use super::gauge::Gauge;
use super::grid::CellId;
use super::lanes::{Isa, unrolled, vectorized};
use crate::Pool;
use crate::runtime::jobs::pool::shares::Begin;

impl Atmosphere {
    /// Adds so many joules to each of some cells, or takes them if negative, and books that. Each
    /// amount is rounded to 2⁻³² J and the sums are exact, so their order doesn't matter.
    ///
    /// Heat for a wall, for space or for a cell with under 1e-12 mol is dropped and not booked, and
    /// so is an amount that is not finite. Cooling stops at 0 K.
    pub fn add_heat(&mut self, pool: &Pool, heat: impl IntoIterator<Item = (CellId, f64)>) {
        let mut sums = [HeatSums::default()];
        heat.into_iter().for_each(|(cell, joules)| sums[0].add(cell, joules));
        self.apply_heat(pool, &mut sums, -1.0);
    }

    /// Like [`add_heat`](Self::add_heat), for the cells whose pressure is above `least_kpa`. It
    /// leaves `sums` empty.
    pub(in crate::station) fn apply_heat(
        &mut self,
        pool: &Pool,
        sums: &mut [HeatSums],
        least_kpa: f64,
    ) {
        sums.iter().flat_map(HeatSums::heated).for_each(|chunk| self.heated.insert(chunk));
        if !self.heated.ids().is_empty() {
            self.heat_chunks(pool, sums, least_kpa);
            HeatSums::clear(sums, self.grid.chunks.len());
        }
    }

    fn heat_chunks(&mut self, pool: &Pool, sums: &[HeatSums], least_kpa: f64) {
        self.rebuild_zones();
        let Self { table, grid, zones, heated, ledger, fire, .. } = self;
        heated.sort();
        let booked = Mutex::new(0i128);
        let columns = (&mut grid.chunks[..], &mut grid.pressures[..]);
        // Backwards, because mixing ends at the back and begins at the front.
        let work = batches(heated.ids(), CHUNK_BATCH, columns);
        pool.for_each_near(Begin::Back, work, |(batch, (chunks, pressures))| {
            let (mut heat, mut quanta) = (ChunkHeat::new(least_kpa), 0i128);
            vectorized!(pool, |isa| for (id, at, next) in batch.looking_ahead() {
                let mut ahead = Ahead::new(isa, chunks, Some(pressures), at, next);
                ahead = ahead.only(next[0].map_or(0, |next| fetch_heat(isa, sums, id - at + next)));
                heat.collect(sums, id);
                let (chunk, pressures) = (&mut chunks[at], &mut pressures[at]);
                let cv = chunk.cv(table);
                let (changed, joules) = unrolled!(chunk.planes.len(), |n| heat
                    .apply(isa, n, &cv, chunk, pressures, ahead));
                quanta = quanta.wrapping_add(sum_to_quanta(joules));
                for patch in chunk.patches.iter().filter(|patch| (patch.cells & changed).any()) {
                    zones.wake(patch.zone as usize);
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

/// Asks the cache for a chunk's heat, and returns the groups that have any.
#[inline(always)]
fn fetch_heat<I: Isa>(isa: I, sums: &[HeatSums], chunk: usize) -> u64 {
    for block in sums.iter().flat_map(|sums| sums.blocks(chunk)) {
        fetch(isa, block, 0..size_of_val(block));
    }
    sums.iter().fold(0, |groups, sums| groups | sums.groups(chunk))
}

/// The heat of all threads for the chunk at hand.
struct ChunkHeat {
    least_kpa: f64,
    /// The groups that have any, whichever threads added it.
    groups: u64,
    /// Holds only for `groups`.
    joules: Plane,
    /// Zeros, between chunks.
    quanta: [i64; AREA],
}

impl ChunkHeat {
    #[inline(always)]
    fn new(least_kpa: f64) -> Self {
        Self { least_kpa, groups: 0, joules: Plane([0.0; AREA]), quanta: [0; AREA] }
    }

    /// Adds up the threads' heat for a chunk, in 64 bits if that is enough.
    #[inline(always)]
    fn collect(&mut self, sums: &[HeatSums], chunk: usize) {
        let (mut groups, mut large) = (0, false);
        for sums in sums {
            groups |= sums.groups(chunk);
            large |= sums.large(chunk).is_some();
            sums.for_each(chunk, |cell, quanta| match self.quanta[cell].checked_add(quanta) {
                Some(sum) => self.quanta[cell] = sum,
                None => large = true,
            });
        }
        self.groups = groups;
        for cell in Bits(groups).map(|group| group * 4) {
            for cell in cell..cell + 4 {
                self.joules.0[cell] = std::mem::take(&mut self.quanta[cell]) as f64 / QUANTA_PER_J;
            }
        }
        if large {
            self.collect_wide(sums, chunk);
        }
    }

    #[cold]
    fn collect_wide(&mut self, sums: &[HeatSums], chunk: usize) {
        let mut all = [0_i128; AREA];
        let mut add = |cell: usize, quanta: i128| all[cell] = all[cell].wrapping_add(quanta);
        for sums in sums {
            sums.for_each(chunk, |cell, quanta| add(cell, quanta.into()));
            sums.large(chunk).into_iter().flatten().enumerate().for_each(|(at, it)| add(at, *it));
        }
        self.joules.0 = all.map(|quanta| quanta as f64 / QUANTA_PER_J);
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
        mut ahead: Ahead,
    ) -> (Cells, f64) {
        let (airy, planes) = (chunk.airy(), &mut chunk.planes[..count]);
        let (zero, mut changed) = (isa.splat(0.0), Cells::NONE);
        let mut taken = zero;
        for group in Bits(if count == 0 { 0 } else { self.groups }) {
            ahead.line(isa, count);
            let (cell, mut gauge) = (group * 4, Gauge::read(isa, planes, cv, group));
            let airy = isa.mask(airy.lanes(group));
            let dense = isa.load(pressures, cell).above(isa.splat(self.least_kpa));
            let offered = isa.load(&self.joules.0, cell).max(zero - gauge.energy);
            let heat =
                isa.splat(LEAST_MOLES).above(gauge.moles).select(zero, offered) & airy & dense;
            taken = taken + heat;
            changed.add_lanes(group, (heat.above(zero) | zero.above(heat)).bits());
            gauge.energy = gauge.energy + heat;
            gauge.energy.store(&mut planes[0].0, cell);
            (gauge.pressure(isa) & airy).store(pressures, cell);
        }
        ahead.finish(isa, count);
        (changed, taken.sum())
    }
}

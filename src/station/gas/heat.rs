//! Applies heat from many things at once. It is summed in fixed point, so the order cannot matter.

mod device_state;
mod fixed_point;
mod rows;
mod sums;
mod totals;

use std::mem::offset_of;
use std::sync::{Mutex, PoisonError};

pub(in crate::station) use device_state::DeviceState;
use fixed_point::{QUANTA_PER_J, sum_to_quanta, to_joules};
pub(in crate::station) use rows::Rows;
pub(in crate::station) use sums::HeatSums;
use sums::{NARROW_WEIGHT, Sheet};

use super::Atmosphere;
use super::air::{Amounts, LEAST_MOLES};
use super::batches::{CHUNK_BATCH, batches};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Plane, Pressures};
use super::grid::CellId;
use super::lanes::{Isa, Lanes, Portable, unrolled, vectorized};
use super::prefetch::{Prefetcher, prefetch_bytes};
use super::pressure::GroupState;
use crate::Pool;
use crate::runtime::pool::affinity::Begin;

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
        sums.iter_mut().for_each(HeatSums::forget_applied);
        sums.iter().flat_map(HeatSums::heated).for_each(|chunk| self.heated.insert(chunk));
        if !self.heated.ids().is_empty() {
            self.heat_chunks(pool, sums, least_kpa);
            HeatSums::clear(sums, self.grid.chunks.len());
        }
    }

    fn heat_chunks(&mut self, pool: &Pool, sums: &[HeatSums], least_kpa: f64) {
        self.rebuild_zones_on(pool);
        let Self { table, grid, zones, heated, ledger, fire, .. } = self;
        heated.sort();
        let booked = Mutex::new(0i128);
        let columns = (&mut grid.chunks[..], &mut grid.pressures[..]);
        // This pass runs backwards, because mixing ends at the back and begins at the front. Each
        // then starts with chunks that are still in the cache.
        let work = batches(heated.ids(), CHUNK_BATCH, columns);
        pool.for_each_near(Begin::Back, work, |(batch, (chunks, pressures))| {
            let (mut heat, mut quanta) = (ChunkHeat::new(least_kpa), 0i128);
            vectorized!(pool, |isa| for (id, at, [_, next, _, after]) in batch.with_lookahead() {
                // A chunk with few things takes less time than memory does to answer, so this
                // prefetches the cells of the chunk two ahead, and the header of the one four ahead.
                if let Some(after) = after {
                    prefetch_bytes(isa, &chunks[after], 0..offset_of!(Chunk, neighbours));
                }
                let prefetcher = next.map_or(Prefetcher::NOTHING, |next| {
                    let groups = heated_groups(sums, id - at + next, &chunks[next]);
                    Prefetcher::of(&chunks[next], &pressures[next], groups)
                });
                let (chunk, pressures) = (&mut chunks[at], &mut pressures[at]);
                heat.collect(isa, sums, id, chunk);
                let cv = chunk.cv(table);
                let (changed, joules) = unrolled!(chunk.planes.len(), |n| heat
                    .apply(isa, n, &cv, chunk, pressures, prefetcher));
                quanta = quanta.wrapping_add(sum_to_quanta(joules));
                if zones.any_asleep_in(chunk) {
                    for patch in chunk.patches.iter().filter(|own| (own.cells & changed).any()) {
                        zones.wake(patch.zone as usize);
                    }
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

/// The groups of a chunk that may have heat.
#[inline(always)]
fn heated_groups(sums: &[HeatSums], id: usize, chunk: &Chunk) -> u64 {
    let (mut groups, mut anywhere) = (0, false);
    for tally in sums.iter().filter_map(|sums| sums.tally(id)) {
        groups |= tally.groups;
        anywhere |= tally.has_sheet() | tally.wide;
    }
    if anywhere { groups | chunk.gas_cells().groups() } else { groups }
}

/// The heat of all threads for the chunk that is being heated.
struct ChunkHeat<'a> {
    least_kpa: f64,
    groups: u64,
    /// One thread's sheet, and the sum of all else. Applying the heat sets that to 0 again.
    sheet: &'a Sheet,
    rest: Sheet,
    /// Whether the sums need more than 64 bits. Then the heat is in `joules` instead.
    wide: bool,
    joules: Plane,
}

impl<'a> ChunkHeat<'a> {
    #[inline(always)]
    fn new(least_kpa: f64) -> Self {
        let (sheet, rest, joules) = (&Sheet::EMPTY, Sheet::EMPTY, Plane([0.0; AREA]));
        Self { least_kpa, groups: 0, sheet, rest, wide: false, joules }
    }

    /// Adds up the threads' heat for a chunk, in 64 bits if that is enough.
    #[inline(always)]
    fn collect<I: Isa>(&mut self, isa: I, all: &'a [HeatSums], id: usize, chunk: &Chunk) {
        let (mut first_sheet, mut weight) = (None, 0_u64);
        (self.groups, self.wide) = (heated_groups(all, id, chunk), false);
        for sums in all {
            let Some(tally) = sums.tally(id) else { continue };
            weight += u64::from(tally.weight);
            self.wide |= tally.wide;
            let rest = &mut self.rest.0;
            for (cell, quanta) in sums.entries(isa, tally) {
                rest[cell] = rest[cell].wrapping_add(quanta);
            }
            if let Some(earlier) = sums.sheet(tally).and_then(|own| first_sheet.replace(own)) {
                for cell in Bits(self.groups).flat_map(|group| group * 4..group * 4 + 4) {
                    rest[cell] = rest[cell].wrapping_add(earlier.0[cell]);
                }
            }
        }
        self.sheet = first_sheet.unwrap_or(&Sheet::EMPTY);
        self.wide |= weight >= NARROW_WEIGHT.into();
        if self.wide {
            self.collect_wide(all, id);
        }
    }

    #[cold]
    fn collect_wide(&mut self, all: &[HeatSums], id: usize) {
        let mut wide = [0_i128; AREA];
        let mut add = |(cell, quanta): (usize, i128)| wide[cell] = wide[cell].wrapping_add(quanta);
        for sums in all {
            let Some(tally) = sums.tally(id) else { continue };
            let sheet = sums.sheet(tally).into_iter().flat_map(|sheet| sheet.0).enumerate();
            let narrow = sums.entries(Portable, tally).chain(sheet);
            narrow.for_each(|(cell, quanta)| add((cell, quanta.into())));
            sums.wide(id).into_iter().flatten().copied().enumerate().for_each(&mut add);
        }
        self.joules.0 = wide.map(|quanta| quanta as f64 / QUANTA_PER_J);
    }

    /// Takes the heat for a group.
    #[inline(always)]
    fn take<I: Isa>(&mut self, isa: I, group: usize) -> Lanes<I> {
        let rest = std::mem::take(&mut self.rest.0.as_chunks_mut::<4>().0[group]);
        if self.wide {
            return isa.load(&self.joules.0, group * 4);
        }
        to_joules(isa, isa.add_whole(rest, self.sheet.0.as_chunks().0[group]))
    }

    /// Heats a chunk of `count` planes. Returns the cells that changed, and the heat they took.
    #[inline(always)]
    fn apply<I: Isa>(
        &mut self,
        isa: I,
        count: usize,
        cv: &Amounts,
        chunk: &mut Chunk,
        pressures: &mut Pressures,
        mut prefetcher: Prefetcher,
    ) -> (Cells, f64) {
        let (gas_cells, planes) = (chunk.gas_cells(), &mut chunk.planes[..count]);
        let (zero, mut changed) = (isa.splat(0.0), Cells::NONE);
        let mut taken = zero;
        if count == 0 {
            self.rest = Sheet::EMPTY;
            return (changed, 0.0);
        }
        for group in Bits(self.groups) {
            prefetcher.line(isa, count);
            let (cell, mut state) = (group * 4, GroupState::read(isa, planes, cv, group));
            let gas_cells = isa.mask(gas_cells.lanes(group));
            let dense = isa.load(pressures, cell).above(isa.splat(self.least_kpa));
            let offered = self.take(isa, group).max(zero - state.energy);
            let heat =
                isa.splat(LEAST_MOLES).above(state.moles).select(zero, offered) & gas_cells & dense;
            taken = taken + heat;
            changed.add_lanes(group, (heat.above(zero) | zero.above(heat)).bits());
            state.energy = state.energy + heat;
            state.energy.store(&mut planes[0].0, cell);
            (state.pressure(isa) & gas_cells).store(pressures, cell);
        }
        prefetcher.finish(isa, count);
        (changed, taken.sum())
    }
}

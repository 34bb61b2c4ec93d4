//! Heat from many things at once, summed in fixed point so that the order cannot matter.

use std::borrow::BorrowMut;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use bevy_platform::collections::HashMap;

use super::Atmosphere;
use super::ahead::{Ahead, fetch};
use super::air::{Amounts, LEAST_MOLES};
use super::batches::{CHUNK_BATCH, batches};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Plane, Pressures};
use super::grid::CellId;
use super::lanes::{Gauge, Isa, unrolled, vectorized};
use crate::Pool;

const QUANTA_PER_J: f64 = (1u64 << 32) as f64;
/// Adding this to a small amount leaves its quanta, rounded, in the low bits of the sum.
const ROUNDER: f64 = (3 << 19) as f64;
/// The heat below which that works, in joules and in quanta.
const SMALL_J: f64 = (1 << 19) as f64;
const SMALL_QUANTA: i64 = 1 << 51;
/// The most heat in one call. 2^35 such calls fit in an `i128`.
const MOST_J: f64 = (1u64 << 60) as f64;

/// One chunk's sums, in quanta, by group.
#[repr(align(64))]
struct Page([[i64; 4]; AREA / 4]);

#[derive(Default)]
struct Entry {
    page: Option<Box<Page>>,
    /// A bit for each group that was added to. With none, the chunk is not in `touched`.
    groups: u64,
    /// The groups that were applied. The thread that adds clears them, so that only it writes.
    spent: u64,
}

/// Heat for cells, gathered by one thread until [`Atmosphere::apply_heat`].
///
/// Each amount is rounded to 2⁻³² J and the sums are exact, so the result is the same however
/// the amounts were ordered or shared among several `HeatSums`. Adding is quickest in the order
/// of the cells' ids. It keeps 2 KiB for each chunk that it has ever heated.
#[derive(Default)]
#[repr(align(128))]
pub struct HeatSums {
    /// By chunk.
    entries: Vec<Entry>,
    touched: Vec<u32>,
    /// What is too large for a page, by chunk.
    large: HashMap<usize, Box<[i128; AREA]>>,
}

impl HeatSums {
    /// Adds heat for a cell, or takes it if negative. An amount that is not finite is ignored,
    /// and one beyond 2⁶⁰ J counts as that.
    #[inline(always)]
    pub fn add(&mut self, cell: CellId, joules: f64) {
        let (chunk, local) = cell.split();
        let entry = self.entries.get_mut(chunk).filter(|entry| entry.groups != 0);
        if !entry.is_some_and(|entry| entry.add_small(local, joules)) {
            self.add_slowly(cell, joules);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(&mut self, cell: CellId, joules: f64) {
        if !joules.is_finite() {
            return;
        }
        let (chunk, local) = cell.split();
        if chunk >= self.entries.len() {
            self.entries.resize_with(chunk + 1, Entry::default);
        }
        let entry = &mut self.entries[chunk];
        if entry.groups == 0 {
            self.touched.push(chunk as u32);
            let page = entry.page.get_or_insert_with(|| Box::new(Page([[0; 4]; _])));
            Bits(entry.spent).for_each(|group| page.0[group] = [0; 4]);
        }
        if !entry.add_small(local, joules) {
            let sum = &mut self.large.entry(chunk).or_insert_with(|| Box::new([0; AREA]))[local];
            *sum = sum.wrapping_add(to_quanta(joules.clamp(-MOST_J, MOST_J)));
            entry.groups |= 1 << (local / 4);
        }
    }

    fn clear(&mut self) {
        for chunk in self.touched.drain(..) {
            let entry = &mut self.entries[chunk as usize];
            entry.spent = std::mem::take(&mut entry.groups);
        }
        self.large.clear();
    }

    /// The sums for a chunk, and the groups that have any.
    #[inline(always)]
    fn page(&self, chunk: usize) -> Option<(&Page, u64)> {
        let entry = self.entries.get(chunk).filter(|entry| entry.groups != 0)?;
        Some((entry.page.as_deref()?, entry.groups))
    }
}

impl fmt::Debug for HeatSums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeatSums").field("chunks", &self.touched.len()).finish_non_exhaustive()
    }
}

impl Entry {
    #[inline(always)]
    fn add_small(&mut self, cell: usize, joules: f64) -> bool {
        let Some(page) = &mut self.page else { return false };
        let quanta = (joules + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
        let sum = &mut page.0.as_flattened_mut()[cell];
        match sum.checked_add(quanta) {
            Some(more) if joules.abs() < SMALL_J => {
                *sum = more;
                self.groups |= 1 << (cell / 4);
                true
            }
            _ => false,
        }
    }
}

/// The sums of every thread.
trait AllSums<'a>: Iterator<Item = &'a HeatSums> + Clone {}

impl<'a, I: Iterator<Item = &'a HeatSums> + Clone> AllSums<'a> for I {}

fn to_quanta(joules: f64) -> i128 {
    (joules * QUANTA_PER_J).round_ties_even() as i128
}

impl Atmosphere {
    /// Adds the gathered heat to the cells, books it, and leaves `sums` empty.
    ///
    /// Heat for a wall, for space or for a cell with under 1e-12 mol is dropped and not booked.
    /// Cooling stops at 0 K.
    pub fn apply_heat(&mut self, pool: &Pool, sums: &mut [impl BorrowMut<HeatSums> + Sync]) {
        let touched = sums.iter().map(|sums| sums.borrow()).flat_map(|sums| &sums.touched);
        touched.for_each(|&chunk| self.heated.insert(chunk as usize));
        if self.heated.ids().is_empty() {
            return;
        }
        self.rebuild_zones();
        let Self { table, grid, zones, heated, ledger, fire, .. } = self;
        heated.sort();
        let (shared, booked) = (sums.iter().map(|sums| sums.borrow()), Mutex::new(0i128));
        let columns = (&mut grid.chunks[..], &mut grid.pressures[..], &mut grid.rims[..]);
        // Backwards, because mixing ends at the back and begins at the front.
        let work = batches(heated.ids(), 2 * CHUNK_BATCH, columns).rev();
        pool.for_each(work, |(batch, (chunks, pressures, rims))| {
            let (mut heat, mut quanta) = (ChunkHeat::new(), 0i128);
            vectorized!(pool, |isa| for (id, at, next) in batch.looking_ahead() {
                let ahead = Ahead::new(isa, chunks, Some(pressures), at, next);
                if let Some(next) = next[0] {
                    fetch_heated(isa, &ahead, shared.clone(), id - at + next, &chunks[next]);
                }
                heat.collect(shared.clone(), id);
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
        sums.iter_mut().for_each(|sums| sums.borrow_mut().clear());
    }
}

/// Asks the cache for the groups of a chunk that have heat, and for their sums.
#[inline(always)]
fn fetch_heated<'a, I: Isa>(
    isa: I,
    ahead: &Ahead,
    sums: impl AllSums<'a>,
    id: usize,
    chunk: &Chunk,
) {
    let mut all = 0;
    for (page, groups) in sums.filter_map(|sums| sums.page(id)) {
        all |= groups;
        for group in Bits(lines(groups)) {
            fetch(isa, &page.0[group], 0..1);
        }
    }
    for group in Bits(lines(all)) {
        ahead.group(isa, chunk.planes.len(), group);
    }
}

/// The first of each two groups that share a cache line, if either is in `groups`.
#[inline(always)]
fn lines(groups: u64) -> u64 {
    (groups | groups >> 1) & 0x5555_5555_5555_5555
}

/// The heat of all threads for the chunk at hand.
struct ChunkHeat {
    groups: u64,
    /// Holds only for `groups`.
    joules: Plane,
    /// Zeros, between chunks.
    quanta: Page,
}

impl ChunkHeat {
    #[inline(always)]
    fn new() -> Self {
        Self { groups: 0, joules: Plane([0.0; AREA]), quanta: Page([[0; 4]; _]) }
    }

    /// Adds up the threads' sums for a chunk. While every partial sum is small, 64 bits hold it
    /// and an `f64` holds the total exactly.
    #[inline(always)]
    fn collect<'a>(&mut self, sums: impl AllSums<'a>, chunk: usize) {
        let (mut spread, mut large) = ([0; 4], false);
        self.groups = 0;
        for sums in sums.clone() {
            let Some((page, groups)) = sums.page(chunk) else { continue };
            self.groups |= groups;
            large |= sums.large.contains_key(&chunk);
            for group in Bits(groups) {
                let (mut sum, more) = (self.quanta.0[group], page.0[group]);
                for lane in 0..4 {
                    sum[lane] = sum[lane].wrapping_add(more[lane]);
                    spread[lane] |= sum[lane].wrapping_add(SMALL_QUANTA) as u64;
                }
                self.quanta.0[group] = sum;
            }
        }
        for group in Bits(self.groups) {
            let quanta = std::mem::take(&mut self.quanta.0[group]);
            for (joules, quanta) in self.joules.0[group * 4..][..4].iter_mut().zip(quanta) {
                *joules = f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(quanta)) - ROUNDER;
            }
        }
        if large || spread.iter().any(|&bits| bits >= 2 * SMALL_QUANTA as u64) {
            self.collect_wide(sums, chunk);
        }
    }

    #[cold]
    fn collect_wide<'a>(&mut self, sums: impl AllSums<'a>, chunk: usize) {
        for (cell, joules) in self.joules.0.iter_mut().enumerate() {
            let pages = sums.clone().filter_map(|sums| sums.page(chunk));
            let small = pages.map(|(page, _)| i128::from(page.0.as_flattened()[cell]));
            let large = sums.clone().filter_map(|sums| Some(sums.large.get(&chunk)?[cell]));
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
            let offered = isa.load(&self.joules.0, cell).max(zero - gauge.energy);
            let heat = isa.splat(LEAST_MOLES).above(gauge.moles).select(zero, offered) & airy;
            taken = taken + heat;
            changed.add_lanes(group, (heat.above(zero) | zero.above(heat)).bits());
            gauge.energy = gauge.energy + heat;
            gauge.energy.store(&mut planes[0].0, cell);
            (gauge.pressure() & airy).store(pressures, cell);
        }
        (changed, taken.sum())
    }
}

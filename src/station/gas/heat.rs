//! Heat from many things at once, summed in fixed point so that the order cannot matter.

use std::fmt;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::Atmosphere;
use super::air::LEAST_MOLES;
use super::batches::{CHUNK_BATCH, batches};
use super::cells::{AREA, Bits, Cells};
use super::chunk::{Chunk, Pressures};
use super::grid::CellId;
use super::lanes::{Gauge, Isa, vectorized};
use super::table::GasTable;
use crate::runtime::jobs::Pool;

const QUANTA_PER_J: f64 = (1u64 << 32) as f64;
/// Adding this leaves a smaller number's quanta, rounded, in the low bits of the sum.
const ROUNDER: f64 = (3 << 19) as f64;
/// The heat below which that works.
const SMALL_J: f64 = (1 << 19) as f64;
/// The most heat in one call. 2^35 such calls fit in an `i128`.
const MOST_J: f64 = (1u64 << 60) as f64;

/// One chunk's sums. They are atomic only so that any thread can read and clear them: each has
/// one user at a time, and sees plain loads and stores.
#[repr(C, align(64))]
struct Page {
    quanta: [AtomicI64; AREA],
    /// A bit for each group that was added to.
    groups: AtomicU64,
    /// Sums that are too large for `quanta`.
    large: Option<Box<[i128; AREA]>>,
}

/// Heat for cells, gathered by one thread until [`Atmosphere::apply_heat`].
///
/// Each amount is rounded to 2⁻³² J and the sums are exact, so the result is the same however
/// the amounts were ordered or shared among several `HeatSums`.
#[derive(Default)]
#[repr(align(128))]
pub struct HeatSums {
    /// By chunk, for those in `touched`.
    pages: Vec<Option<Box<Page>>>,
    touched: Vec<u32>,
    /// Pages of zeros.
    spare: Vec<Option<Box<Page>>>,
    any_large: bool,
}

impl HeatSums {
    /// Adds heat for a cell, or takes it if negative. An amount that is not finite is ignored,
    /// and one beyond 2⁶⁰ J counts as that.
    #[inline(always)]
    pub fn add(&mut self, cell: CellId, joules: f64) {
        let (chunk, local) = cell.split();
        if let Some(Some(page)) = self.pages.get_mut(chunk)
            && page.add_small(local, joules)
        {
            return;
        }
        self.add_slowly(cell, joules);
    }

    #[cold]
    #[inline(never)]
    fn add_slowly(&mut self, cell: CellId, joules: f64) {
        let (chunk, local) = cell.split();
        if chunk >= self.pages.len() {
            self.pages.resize_with(chunk + 1, || None);
        }
        let page = self.pages[chunk].get_or_insert_with(|| {
            self.touched.push(chunk as u32);
            self.spare.pop().flatten().unwrap_or_else(|| {
                let quanta = [const { AtomicI64::new(0) }; AREA];
                Box::new(Page { quanta, groups: AtomicU64::new(0), large: None })
            })
        });
        if !page.add_small(local, joules) && joules.is_finite() {
            let sum = &mut page.large.get_or_insert_with(|| Box::new([0; AREA]))[local];
            *sum = sum.wrapping_add(to_quanta(joules.clamp(-MOST_J, MOST_J)));
            *page.groups.get_mut() |= 1 << (local / 4);
            self.any_large = true;
        }
    }

    /// Takes back the pages, whose small sums have been cleared.
    fn recycle(&mut self) {
        for chunk in self.touched.drain(..).rev() {
            let mut page = self.pages[chunk as usize].take();
            if let Some(page) = page.as_mut().filter(|_| self.any_large) {
                page.large = None;
            }
            self.spare.push(page);
        }
        self.any_large = false;
    }
}

impl fmt::Debug for HeatSums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeatSums").field("chunks", &self.touched.len()).finish_non_exhaustive()
    }
}

impl Page {
    #[inline(always)]
    fn add_small(&mut self, cell: usize, joules: f64) -> bool {
        let quanta = (joules + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
        let sum = self.quanta[cell].get_mut();
        match sum.checked_add(quanta) {
            Some(more) if joules.abs() < SMALL_J => {
                *sum = more;
                *self.groups.get_mut() |= 1 << (cell / 4);
                true
            }
            _ => false,
        }
    }
}

fn to_quanta(joules: f64) -> i128 {
    (joules * QUANTA_PER_J).round_ties_even() as i128
}

#[inline(always)]
fn to_joules(quanta: i128) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(quanta: i128) -> f64 {
        quanta as f64
    }
    i64::try_from(quanta).map_or_else(|_| wide(quanta), |quanta| quanta as f64) / QUANTA_PER_J
}

impl Atmosphere {
    /// Adds the gathered heat to the cells, books it, and leaves `sums` empty.
    ///
    /// Heat for a wall, for space or for a cell with under 1e-12 mol is dropped and not booked.
    /// Cooling stops at 0 K.
    pub fn apply_heat(&mut self, pool: &Pool, sums: &mut [HeatSums]) {
        let touched = sums.iter().flat_map(|sums| &sums.touched);
        touched.for_each(|&chunk| self.heated.insert(chunk as usize));
        if self.heated.ids().is_empty() {
            return;
        }
        self.rebuild_zones();
        let Self { table, grid, zones, heated, .. } = self;
        heated.sort();
        let (shared, booked) = (&*sums, Mutex::new(0i128));
        let columns = (&mut grid.chunks[..], &mut grid.pressures[..], &mut grid.rims[..]);
        let work = batches(heated.ids(), 2 * CHUNK_BATCH, columns);
        pool.for_each(work, |(batch, (chunks, pressures, rims))| {
            let mut tally = Tally { quanta: [0; AREA], booked: 0 };
            vectorized!(pool, |isa| for (id, at) in batch.iter() {
                let (chunk, groups) = (&mut chunks[at], tally.collect(shared, id));
                let changed = tally.apply(isa, table, chunk, &mut pressures[at], groups);
                for patch in chunk.patches.iter().filter(|patch| (patch.cells & changed).any()) {
                    zones.wake(patch.zone as usize);
                }
                for cell in (changed & chunk.border).iter() {
                    rims[at].set_energy(cell, chunk.planes[0].0[cell]);
                }
            });
            let mut booked = booked.lock().unwrap_or_else(PoisonError::into_inner);
            *booked = booked.wrapping_add(tally.booked);
        });
        self.ledger
            .book_heat(to_joules(booked.into_inner().unwrap_or_else(PoisonError::into_inner)));
        self.fire.watch_all(heated.ids());
        grid.stamp_all(heated.ids());
        heated.clear();
        sums.iter_mut().for_each(HeatSums::recycle);
    }
}

/// The heat of all threads for the chunk at hand, and what the cells of a batch took.
struct Tally {
    quanta: [i128; AREA],
    booked: i128,
}

impl Tally {
    /// Moves a chunk's heat out of `sums`, and returns the groups that have any.
    #[inline(always)]
    fn collect(&mut self, sums: &[HeatSums], chunk: usize) -> u64 {
        let mut all = 0;
        for page in sums.iter().filter_map(|sums| sums.pages.get(chunk)?.as_deref()) {
            let groups = page.groups.load(Relaxed);
            page.groups.store(0, Relaxed);
            all |= groups;
            for group in Bits(groups) {
                for cell in group * 4..group * 4 + 4 {
                    let quanta = page.quanta[cell].load(Relaxed).into();
                    self.quanta[cell] = self.quanta[cell].wrapping_add(quanta);
                    page.quanta[cell].store(0, Relaxed);
                }
            }
            if let Some(large) = &page.large {
                let pairs = self.quanta.iter_mut().zip(large.iter());
                pairs.for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
            }
        }
        all
    }

    /// Moves the collected heat into the chunk, and returns the cells that took any.
    #[inline(always)]
    fn apply<I: Isa>(
        &mut self,
        isa: I,
        table: &GasTable,
        chunk: &mut Chunk,
        pressures: &mut Pressures,
        groups: u64,
    ) -> Cells {
        let (cv, airy, mut changed) = (chunk.cv(table), chunk.airy(), Cells::NONE);
        for group in Bits(groups) {
            let (cell, mut gauge) = (group * 4, Gauge::new(isa));
            for (at, plane) in chunk.planes.iter().enumerate() {
                gauge.add(at, isa.load(&plane.0, cell), cv[at]);
            }
            let takers = airy.lanes(group) & !isa.splat(LEAST_MOLES).above(gauge.moles).bits();
            let mut joules = [0.0; 4];
            for (lane, joules) in joules.iter_mut().enumerate() {
                let offered = std::mem::take(&mut self.quanta[cell + lane]);
                let taken = offered & -((takers >> lane & 1) as i128);
                self.booked = self.booked.wrapping_add(taken);
                *joules = to_joules(taken);
            }
            let Some(plane) = chunk.planes.first_mut() else { continue };
            let (zero, heat) = (isa.splat(0.0), isa.load(&joules, 0));
            let energy = gauge.energy + heat;
            for lane in Bits(zero.above(energy).bits() as u64) {
                let overdrawn = to_quanta(plane.0[cell + lane] + joules[lane]);
                self.booked = self.booked.wrapping_sub(overdrawn);
            }
            let before = std::mem::replace(&mut gauge.energy, energy.max(zero));
            let differs = before.above(gauge.energy) | gauge.energy.above(before);
            changed.add_lanes(group, differs.bits());
            gauge.energy.store(&mut plane.0, cell);
            (gauge.pressure() & isa.mask(airy.lanes(group))).store(pressures, cell);
        }
        changed
    }
}

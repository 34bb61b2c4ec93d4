//! One thread's heat for each cell, in fixed point.

use std::fmt;

use bevy_platform::collections::HashMap;

use crate::station::gas::cells::{AREA, Bits};
use crate::station::gas::grid::CellId;

pub(super) const QUANTA_PER_J: f64 = (1u64 << 32) as f64;
/// Adding this to a small amount leaves its quanta, rounded, in the low bits of the sum.
pub(super) const ROUNDER: f64 = (3 << 19) as f64;
/// The heat below which that works.
const SMALL_J: f64 = (1 << 19) as f64;
/// The most heat in one call. 2^35 such calls fit in an `i128`.
const MOST_J: f64 = (1u64 << 60) as f64;
/// The cells in a cache line of sums.
const LINE: usize = 8;

pub(super) fn to_quanta(joules: f64) -> i128 {
    (joules * QUANTA_PER_J).round_ties_even() as i128
}

/// An amount of heat that is converted once and added in every tick. Its lowest two bits are free
/// for the owner's use.
#[derive(Clone, Copy, Debug)]
pub(in crate::station) struct Dose(pub u64);

impl Dose {
    /// Set if the rest is the bits of an `f64`, instead of quanta.
    const LARGE: u64 = 4;

    /// `joules` is not negative or NaN.
    pub fn new(joules: f64) -> Self {
        match to_quanta(joules) {
            quanta @ 0..0x1000_0000_0000_0000 => Self((quanta as u64) << 3),
            _ => Self(joules.min(MOST_J).to_bits() & !7 | Self::LARGE),
        }
    }
}

/// Heat for cells, gathered by one thread until
/// [`Atmosphere::apply_heat`](crate::station::Atmosphere::apply_heat).
///
/// Each amount is rounded to 2⁻³² J and the sums are exact, so the result is the same however the
/// amounts were ordered or shared among several `HeatSums`. It keeps 8 bytes for each cell of the
/// parts of the map that it has heated.
#[derive(Default)]
#[repr(align(128))]
pub struct HeatSums {
    /// By cell, from the first element that begins a cache line.
    quanta: Vec<i64>,
    notes: Notes,
    /// Whether there may be sums that are not applied yet. Those that are applied are cleared by
    /// the next to add, which is usually the thread whose cache they are in.
    pending: bool,
}

/// What is kept beside the sums, and seldom touched.
#[derive(Default)]
struct Notes {
    /// By chunk: a bit for each line that was added to.
    lines: Vec<u32>,
    /// The chunks that have any.
    chunks: Vec<u32>,
    /// What is too large for 64 bits, by chunk.
    large: HashMap<usize, Box<[i128; AREA]>>,
}

/// Adds to a [`HeatSums`] in a few instructions.
pub(in crate::station) struct Heating<'a> {
    quanta: &'a mut [i64],
    notes: &'a mut Notes,
    /// The cell of the last dose, and the doses that it has had since another cell did. Keeping
    /// them here spares neighbours in a table from waiting for each other's stores.
    run: (CellId, i64),
}

impl HeatSums {
    /// Adds heat for a cell, or takes it if negative. An amount that is not finite is ignored,
    /// and one beyond 2⁶⁰ J counts as that.
    #[inline]
    pub fn add(&mut self, cell: CellId, joules: f64) {
        self.open(cell.index() + 1).add(cell, joules);
    }

    /// Gets ready to add for the cells whose index is below `cells`.
    #[inline]
    pub(in crate::station) fn open(&mut self, cells: usize) -> Heating<'_> {
        let count = cells.div_ceil(AREA);
        if !self.pending || self.notes.lines.len() < count {
            self.prepare(count);
        }
        let start = self.start();
        Heating {
            quanta: &mut self.quanta[start..],
            notes: &mut self.notes,
            run: (CellId::VOID, 0),
        }
    }

    #[inline(always)]
    fn start(&self) -> usize {
        self.quanta.as_ptr().addr().wrapping_neg() / size_of::<i64>() % LINE
    }

    #[cold]
    fn prepare(&mut self, count: usize) {
        let (start, had) = (self.start(), self.notes.lines.len());
        if !std::mem::replace(&mut self.pending, true) {
            for chunk in self.notes.chunks.drain(..).map(|chunk| chunk as usize) {
                for line in Bits(std::mem::take(&mut self.notes.lines[chunk]).into()) {
                    self.quanta[start + chunk * AREA + line * LINE..][..LINE].fill(0);
                }
            }
            self.notes.large.clear();
        }
        if had < count {
            // Memory that is asked for as zeros is not taken until it is written to.
            let count = count.max(had * 2);
            let old = std::mem::replace(&mut self.quanta, vec![0; count * AREA + LINE]);
            let new_start = self.start();
            for at in self.notes.chunks.iter().map(|&chunk| chunk as usize * AREA) {
                self.quanta[new_start + at..][..AREA].copy_from_slice(&old[start + at..][..AREA]);
            }
            self.notes.lines.resize(count, 0);
            self.notes.chunks.reserve(count);
        }
    }

    /// The chunks that have sums.
    pub(super) fn heated(&self) -> impl Iterator<Item = usize> {
        let chunks = if self.pending { &self.notes.chunks[..] } else { &[] };
        chunks.iter().map(|&chunk| chunk as usize)
    }

    pub(in crate::station) fn is_pending(&self) -> bool {
        self.pending
    }

    pub(super) fn mark_applied(&mut self) {
        self.pending = false;
    }

    /// The sums for a chunk, by group, and a bit for each line of two groups that may have any.
    #[inline(always)]
    pub(super) fn page(&self, chunk: usize) -> Option<(&[[i64; 4]], u64)> {
        let lines = *self.notes.lines.get(chunk).filter(|lines| self.pending && **lines != 0)?;
        let quanta = &self.quanta[self.start() + chunk * AREA..][..AREA];
        Some((quanta.as_chunks().0, lines.into()))
    }

    #[inline(always)]
    pub(super) fn large(&self, chunk: usize) -> Option<&[i128; AREA]> {
        let large = Some(&self.notes.large).filter(|large| self.pending && !large.is_empty())?;
        large.get(&chunk).map(|it| &**it)
    }
}

impl fmt::Debug for HeatSums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeatSums").field("chunks", &self.heated().count()).finish_non_exhaustive()
    }
}

impl Heating<'_> {
    /// Like [`HeatSums::add`].
    #[inline(always)]
    pub fn add(&mut self, cell: CellId, joules: f64) {
        if joules.abs() < SMALL_J {
            self.add_quanta(
                cell,
                (joules + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64,
            );
        } else if joules.is_finite() {
            self.notes.add_large(cell, to_quanta(joules.clamp(-MOST_J, MOST_J)));
        }
    }

    #[inline(always)]
    pub fn add_dose(&mut self, cell: CellId, Dose(bits): Dose) {
        if bits & Dose::LARGE != 0 {
            return self.notes.add_large_dose(cell, bits);
        }
        let quanta = (bits >> 3) as i64;
        match self.run.1.checked_add(quanta) {
            Some(more) if cell == self.run.0 => self.run.1 = more,
            _ => self.begin_run(cell, quanta),
        }
    }

    #[inline(always)]
    fn begin_run(&mut self, cell: CellId, quanta: i64) {
        let (cell, quanta) = std::mem::replace(&mut self.run, (cell, quanta));
        if quanta != 0 {
            self.add_quanta(cell, quanta);
        }
    }

    /// A sum that is not 0 has been noted already.
    #[inline(always)]
    fn add_quanta(&mut self, cell: CellId, quanta: i64) {
        let sum = &mut self.quanta[cell.index()];
        if *sum == 0 {
            self.notes.note(cell);
        }
        match sum.checked_add(quanta) {
            Some(more) => *sum = more,
            None => self.notes.add_large(cell, quanta.into()),
        }
    }
}

impl Drop for Heating<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.begin_run(CellId::VOID, 0);
    }
}

impl Notes {
    #[cold]
    #[inline(never)]
    fn note(&mut self, cell: CellId) {
        let (chunk, local) = cell.split();
        if self.lines[chunk] == 0 {
            self.chunks.push(chunk as u32);
        }
        self.lines[chunk] |= 1 << (local / LINE);
    }

    #[cold]
    #[inline(never)]
    fn add_large_dose(&mut self, cell: CellId, bits: u64) {
        self.add_large(cell, to_quanta(f64::from_bits(bits & !7)));
    }

    #[cold]
    #[inline(never)]
    fn add_large(&mut self, cell: CellId, quanta: i128) {
        self.note(cell);
        let (chunk, local) = cell.split();
        let sum = &mut self.large.entry(chunk).or_insert_with(|| Box::new([0; AREA]))[local];
        *sum = sum.wrapping_add(quanta);
    }
}

//! One thread's heat, as a list for each chunk.
//!
//! A list is a chain of short blocks, all in one buffer. So adding writes few cache lines however
//! large the map is, and memory follows the number of things.

use bevy_platform::collections::HashMap;

use super::dose::{Dose, to_quanta};
use super::runs::{Rows, Totals};
use crate::Pool;
use crate::station::gas::cells::{AREA, Bits};
use crate::station::gas::grid::CellId;
use crate::station::gas::lanes::{Isa, vectorized};

/// The entries in a block.
const BLOCK: usize = 32;

/// A cell of a chunk in the low byte, and quanta in the rest.
type Entry = i64;

#[derive(Clone, Copy, Default)]
struct List {
    /// A bit for each group that has an entry.
    groups: u64,
    /// Where its last block ends so far, or 0.
    end: usize,
}

/// Heat for cells, gathered by one thread until it is applied.
///
/// Each amount is rounded to 2⁻³² J and the sums are exact, so the result is the same however the
/// amounts were ordered or shared among threads.
#[derive(Default)]
#[repr(align(128))]
pub(in crate::station) struct HeatSums {
    /// By chunk.
    lists: Vec<List>,
    /// The chunks that have a list.
    chunks: Vec<u32>,
    entries: Vec<Entry>,
    /// For each block in use: where the block before it in its list ends, or 0.
    links: Vec<usize>,
    totals: Totals,
    /// What is too large for an entry, by chunk.
    large: HashMap<usize, Box<[i128; AREA]>>,
}

impl HeatSums {
    /// Adds heat for a cell, or takes it if negative. An amount that is not finite is ignored,
    /// and one beyond 2⁶⁰ J counts as that.
    pub fn add(&mut self, cell: CellId, joules: f64) {
        self.add_quanta(cell, to_quanta(joules));
    }

    pub fn add_dose(&mut self, cell: CellId, dose: Dose) {
        self.add_quanta(cell, dose.quanta());
    }

    fn add_quanta(&mut self, cell: CellId, quanta: i128) {
        let (chunk, local) = cell.split();
        let small = i64::try_from(quanta).ok().filter(|it| it << 8 >> 8 == *it);
        if small.is_none() {
            let sum = &mut self.large.entry(chunk).or_insert_with(|| Box::new([0; AREA]))[local];
            *sum = sum.wrapping_add(quanta);
        }
        if quanta != 0 {
            let mut list = self.open(chunk);
            self.push(&mut list, local, small.unwrap_or(0));
            self.lists[chunk] = list;
        }
    }

    /// Adds each dose that is given to its cell.
    pub fn add_doses<C, D>(&mut self, pool: &Pool, rows: Rows<C, D>)
    where
        C: Copy + Into<CellId>,
        D: Copy + Into<Dose>,
    {
        vectorized!(pool, |isa| self.add_runs(isa, rows));
    }

    /// Doses that follow each other in one cell become one entry.
    #[inline(always)]
    fn add_runs<I: Isa, C, D>(&mut self, isa: I, rows: Rows<C, D>)
    where
        C: Copy + Into<CellId>,
        D: Copy + Into<Dose>,
    {
        let Rows { cells, doses, given } = rows;
        let either = |(any, all), given| (any | given, all & given);
        let bits = match given.iter().copied().fold((false, true), either) {
            (false, _) => return,
            (true, true) => self.totals.fill(isa, rows, true),
            (true, false) => self.totals.fill(isa, rows, false),
        };
        if bits & Dose::LARGE != 0 {
            let rows = (0..cells.len()).filter(|&row| given[row]);
            return rows.for_each(|row| self.add_dose(cells[row].into(), doses[row].into()));
        } else if bits % Dose::LARGE == 0 {
            return;
        }
        let (mut before, mut chunk) = (0, cells[0].into().split().0);
        let mut list = self.open(chunk);
        for (word, ends) in rows.ends(isa).into_iter().enumerate() {
            for row in Bits(ends).map(|bit| word * 64 + bit) {
                let (next, local) = cells[row].into().split();
                let total = self.totals.through(row as u8);
                if next != chunk {
                    self.lists[chunk] = list;
                    (chunk, list) = (next, self.open(next));
                }
                let sum = total.wrapping_sub(std::mem::replace(&mut before, total));
                self.push(&mut list, local, (sum % Dose::LARGE) as i64);
            }
        }
        self.lists[chunk] = list;
    }

    #[inline(always)]
    fn open(&mut self, chunk: usize) -> List {
        if chunk >= self.lists.len() {
            self.add_lists(chunk + 1);
        }
        if self.lists[chunk].end == 0 {
            self.chunks.push(chunk as u32);
        }
        self.lists[chunk]
    }

    #[inline(always)]
    fn push(&mut self, list: &mut List, cell: usize, quanta: i64) {
        if list.end.is_multiple_of(BLOCK) {
            list.end = self.new_block(list.end);
        }
        self.entries[list.end] = quanta << 8 | cell as i64;
        *list = List { groups: list.groups | 1 << (cell / 4), end: list.end + 1 };
    }

    /// Returns the place of its first entry.
    #[cold]
    fn new_block(&mut self, end_before: usize) -> usize {
        let start = self.links.len() * BLOCK;
        self.links.push(end_before);
        self.entries.resize(self.entries.len().max(start + BLOCK), 0);
        start
    }

    #[cold]
    fn add_lists(&mut self, count: usize) {
        self.lists.resize(count, List::default());
        self.chunks.reserve(count - self.chunks.len());
    }

    /// The chunks that have heat.
    pub(super) fn heated(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().map(|&chunk| chunk as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// A bit for each group of a chunk that has heat.
    #[inline(always)]
    pub(super) fn groups(&self, chunk: usize) -> u64 {
        self.lists.get(chunk).map_or(0, |list| list.groups)
    }

    /// A chunk's blocks, the last first.
    #[inline(always)]
    pub(super) fn blocks(&self, chunk: usize) -> impl Iterator<Item = &[Entry]> {
        let mut next = self.lists.get(chunk).map_or(0, |list| list.end);
        std::iter::from_fn(move || {
            let block = next.checked_sub(1)? / BLOCK;
            Some(&self.entries[block * BLOCK..std::mem::replace(&mut next, self.links[block])])
        })
    }

    /// Calls `visit` with each cell of a chunk and some of its quanta, unless they are large.
    #[inline(always)]
    pub(super) fn for_each(&self, chunk: usize, mut visit: impl FnMut(usize, i64)) {
        for block in self.blocks(chunk) {
            block.iter().for_each(|&entry| visit(usize::from(entry as u8), entry >> 8));
        }
    }

    #[inline(always)]
    pub(super) fn large(&self, chunk: usize) -> Option<&[i128; AREA]> {
        Some(&self.large).filter(|large| !large.is_empty())?.get(&chunk).map(|it| &**it)
    }

    /// Empties them all. Which thread takes which things varies, so each gets room for several
    /// threads' heat, and a steady tick allocates nothing.
    pub(super) fn clear(all: &mut [Self], chunks: usize) {
        let room = all.iter().map(|sums| sums.links.len()).sum::<usize>() * 4 / all.len().max(2);
        for sums in all {
            sums.chunks.drain(..).for_each(|chunk| sums.lists[chunk as usize] = List::default());
            sums.large.clear();
            sums.links.clear();
            if sums.lists.len() < chunks {
                sums.add_lists(chunks);
            }
            if sums.links.capacity() < room || sums.entries.capacity() < room * BLOCK {
                sums.links.reserve(room + room / 2);
                sums.entries.reserve((room + room / 2) * BLOCK);
            }
        }
    }
}

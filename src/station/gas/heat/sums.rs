//! One thread's heat, by chunk.
//!
//! A chunk with few things has a list of their amounts, and one with many a *sheet* with a sum for
//! each cell. So adding writes few cache lines, and memory follows the number of things.

use bevy_platform::collections::HashMap;

use super::device_state::DeviceState;
use super::fixed_point::{SMALL_QUANTA, to_quanta};
use super::rows::Rows;
use super::totals::Totals;
use crate::Pool;
use crate::station::gas::cells::{AREA, Bits};
use crate::station::gas::grid::CellId;
use crate::station::gas::lanes::{Isa, vectorized};

/// A chunk gets a sheet when its amounts weigh this much. Each weighs 1, and 1 more for each
/// [`SMALL_QUANTA`] in it.
const SHEET_WEIGHT: u32 = 48;
/// Amounts that weigh less than this in all cannot overflow an `i64`.
pub(super) const NARROW_WEIGHT: u32 = (i64::MAX as u64 / SMALL_QUANTA) as u32;
/// One amount that would weigh more than this goes to the wide sums at once.
const HEAVIEST: u32 = DeviceState::BLOCK as u32;
/// A block of devices with at most this many runs in one chunk is added to sheets, a run at a time.
const FEW_RUNS: u32 = 8;

/// The quanta for each cell of a chunk.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Sheet(pub [i64; AREA]);

impl Sheet {
    pub const EMPTY: Self = Self([0; AREA]);
}

#[derive(Clone, Copy)]
struct Entry {
    quanta: i64,
    /// The number of the entry before it in its list.
    before: u32,
    cell: u8,
}

/// What a thread has for one chunk. Entries and sheets are numbered from 1, and 0 stands for none.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// A bit for each group that has an entry.
    pub groups: u64,
    last_entry: u32,
    sheet: u32,
    /// What its entries and its sheet weigh. It is 0 only if the chunk has no heat at all.
    pub weight: u32,
    /// Whether it has wide sums as well.
    pub wide: bool,
}

impl Tally {
    #[inline(always)]
    pub fn has_sheet(&self) -> bool {
        self.sheet != 0
    }
}

/// Heat for cells, gathered by one thread until it is applied.
///
/// Each amount is rounded to 2⁻³² J and the sums are exact, so the result is the same however the
/// amounts were ordered or shared among threads.
#[derive(Default)]
#[repr(align(128))]
pub(in crate::station) struct HeatSums {
    /// By chunk.
    tallies: Vec<Tally>,
    /// The chunks that have heat.
    chunks: Vec<u32>,
    entries: Vec<Entry>,
    sheets: Vec<Sheet>,
    /// For each cell of a chunk, the sum of what would not fit 64 bits.
    wide: HashMap<usize, Box<[i128; AREA]>>,
    /// Whether `tallies` and `chunks` are of heat that was applied. The thread that adds next clears
    /// them, since they are in its cache.
    applied: bool,
    /// Working memory, which is kept so that no block has to clear it.
    totals: Totals,
}

impl HeatSums {
    /// Adds heat for a cell, or takes it if negative. An amount that is not finite is ignored,
    /// and one beyond 2⁶⁰ J counts as that.
    pub fn add(&mut self, cell: CellId, joules: f64) {
        self.add_quanta(cell, to_quanta(joules));
    }

    /// Adds one device's heat to a cell.
    pub fn add_device(&mut self, cell: CellId, device_state: DeviceState) {
        self.add_quanta(cell, device_state.heat_quanta());
    }

    fn add_quanta(&mut self, cell: CellId, quanta: i128) {
        self.forget_applied();
        let weight = quanta.unsigned_abs() / u128::from(SMALL_QUANTA) + 1;
        if weight > HEAVIEST.into() {
            let (chunk, local) = cell.split();
            let sum = &mut self.wide_sums(chunk)[local];
            *sum = sum.wrapping_add(quanta);
        } else if quanta != 0 {
            self.add_narrow(cell, quanta as i64, weight as u32);
        }
    }

    #[inline(always)]
    fn add_narrow(&mut self, cell: CellId, quanta: i64, weight: u32) {
        let (chunk, cell) = cell.split();
        if let Some(tally) = self.tallies.get_mut(chunk)
            && tally.weight + weight < SHEET_WEIGHT
        {
            let Tally { groups, last_entry: before, weight: so_far, .. } = *tally;
            self.entries.push(Entry { quanta, before, cell: cell as u8 });
            (tally.groups, tally.weight) = (groups | 1 << (cell / 4), so_far + weight);
            tally.last_entry = self.entries.len() as u32;
            if so_far == 0 {
                self.chunks.push(chunk as u32);
            }
        } else if chunk >= self.tallies.len() {
            self.add_to_new_chunk(CellId::new(chunk, cell), quanta, weight);
        } else {
            self.weigh(chunk, weight);
            self.sheet_for(chunk).0[cell] += quanta;
        }
    }

    #[cold]
    #[inline(never)]
    fn add_to_new_chunk(&mut self, cell: CellId, quanta: i64, weight: u32) {
        self.add_tallies(cell.split().0 + 1);
        self.add_narrow(cell, quanta, weight);
    }

    /// Adds the heat of each row that gives it to that row's cell.
    pub fn add_devices<C>(&mut self, pool: &Pool, rows: Rows<C>)
    where
        C: Copy + Into<CellId>,
    {
        vectorized!(pool, |isa| self.add_rows(isa, rows));
    }

    #[inline(always)]
    fn add_rows<I: Isa, C: Copy + Into<CellId>>(&mut self, isa: I, rows: Rows<C>) {
        if !rows.given.iter().fold(false, |any, &given| any | given) {
            return;
        }
        self.forget_applied();
        if rows.seem_crowded() {
            let union = self.totals.fill(isa, rows);
            if self.needs_summing(rows, union) {
                self.add_cell_by_cell(isa, rows);
            }
        } else {
            let heats = &mut [0; DeviceState::BLOCK][..rows.cells.len()];
            if self.needs_summing(rows, rows.heats(heats)) {
                self.add_chunk_by_chunk(isa, rows, heats);
            }
        }
    }

    /// Whether a block, whose heats have the bitwise OR `union`, is still to be summed as quanta.
    /// One with a large amount is added here instead, row by row.
    #[inline(always)]
    fn needs_summing<C: Copy + Into<CellId>>(&mut self, rows: Rows<C>, union: u64) -> bool {
        if DeviceState::is_large(union) {
            for row in (0..rows.cells.len()).filter(|&row| rows.given[row]) {
                self.add_device(rows.cells[row].into(), rows.device_states[row]);
            }
            return false;
        }
        union != 0
    }

    /// Adds each long run of rows in one chunk to its sheet, and the other rows one by one.
    #[inline(always)]
    fn add_chunk_by_chunk<I: Isa, C: Copy + Into<CellId>>(
        &mut self,
        isa: I,
        rows: Rows<C>,
        heats: &[u64],
    ) {
        let cells = rows.cells;
        let ends = rows.ends(isa, |cell| cell.split().0);
        if ends.iter().map(|ends| ends.count_ones()).sum::<u32>() > FEW_RUNS {
            for row in 0..cells.len() {
                if row % 8 == 0 {
                    rows.prefetch_next(isa, row);
                }
                self.add_narrow(cells[row].into(), heats[row] as i64, 1);
            }
            return;
        }
        let mut start = 0;
        for (word, ends) in ends.into_iter().enumerate() {
            for end in Bits(ends).map(|bit| word * 64 + bit + 1) {
                let (run, heats) = (&cells[start..end], &heats[start..end]);
                let chunk = run[0].into().split().0;
                if run.len() < 8 {
                    for (&cell, &heat) in run.iter().zip(heats) {
                        self.add_narrow(cell.into(), heat as i64, 1);
                    }
                } else {
                    self.weigh(chunk, SHEET_WEIGHT.max(run.len() as u32));
                    let Sheet(sheet) = self.sheet_for(chunk);
                    let mut add = |cells: &[C], heats: &[u64]| {
                        for (&cell, &heat) in cells.iter().zip(heats) {
                            sheet[cell.into().split().1] += heat as i64;
                        }
                    };
                    let ((eights, rest), (their_heats, other_heats)) =
                        (run.as_chunks::<8>(), heats.as_chunks::<8>());
                    for (at, (cells, heats)) in eights.iter().zip(their_heats).enumerate() {
                        rows.prefetch_next(isa, start + at * 8);
                        add(cells, heats);
                    }
                    rows.prefetch_next(isa, end - 1);
                    add(rest, other_heats);
                }
                start = end;
            }
        }
    }

    /// Adds one amount for each run of rows in a cell. Added one by one, each row would have to wait
    /// for the store of the row before it.
    #[inline(always)]
    fn add_cell_by_cell<I: Isa, C: Copy + Into<CellId>>(&mut self, isa: I, rows: Rows<C>) {
        // Most such blocks lie in one chunk, whose sheet is then looked up only once.
        let first_chunk = rows.cells[0].into().split().0;
        self.weigh(first_chunk, SHEET_WEIGHT.max(rows.cells.len() as u32));
        self.sheet_for(first_chunk);
        let sheet = self.tallies[first_chunk].sheet as usize - 1;
        let (mut start, mut before) = (0, 0);
        for (word, ends) in rows.ends(isa, CellId::index).into_iter().enumerate() {
            for row in Bits(ends).map(|bit| word * 64 + bit) {
                let (cell, total) = (rows.cells[row].into(), self.totals.through(row as u8));
                if cell.split().0 == first_chunk {
                    self.sheets[sheet].0[cell.split().1] += total - before;
                } else {
                    self.add_narrow(cell, total - before, (row + 1 - start) as u32);
                }
                (start, before) = (row + 1, total);
            }
        }
    }

    /// Makes room in a chunk's tally for amounts of this weight.
    #[inline(always)]
    fn weigh(&mut self, chunk: usize, weight: u32) {
        if chunk >= self.tallies.len() {
            self.add_tallies(chunk + 1);
        }
        let before = self.tallies[chunk].weight;
        self.tallies[chunk].weight += weight;
        if before == 0 {
            self.chunks.push(chunk as u32);
        } else if before + weight >= NARROW_WEIGHT {
            self.widen(chunk, weight);
        }
    }

    #[inline(always)]
    fn sheet_for(&mut self, chunk: usize) -> &mut Sheet {
        if !self.tallies[chunk].has_sheet() {
            self.sheets.resize_with(self.sheets.len() + 1, || Sheet([0; AREA]));
            self.tallies[chunk].sheet = self.sheets.len() as u32;
        }
        &mut self.sheets[self.tallies[chunk].sheet as usize - 1]
    }

    /// Empties a sheet that is about to get `weight` more than it can hold into the wide sums.
    #[cold]
    fn widen(&mut self, chunk: usize, weight: u32) {
        self.tallies[chunk].weight = SHEET_WEIGHT + weight;
        let sheet = std::mem::replace(self.sheet_for(chunk), Sheet::EMPTY);
        for (sum, quanta) in self.wide_sums(chunk).iter_mut().zip(sheet.0) {
            *sum = sum.wrapping_add(quanta.into());
        }
    }

    #[cold]
    fn wide_sums(&mut self, chunk: usize) -> &mut [i128; AREA] {
        if !self.tally(chunk).is_some_and(|tally| tally.wide) {
            if self.tally(chunk).is_none() {
                self.weigh(chunk, 1);
            }
            self.tallies[chunk].wide = true;
        }
        self.wide.entry(chunk).or_insert_with(|| Box::new([0; AREA]))
    }

    #[cold]
    fn add_tallies(&mut self, count: usize) {
        self.tallies.resize(count, Tally::default());
        self.chunks.reserve(count - self.chunks.len());
    }

    /// The chunks that have heat.
    pub(super) fn heated(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().map(|&chunk| chunk as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.applied || self.chunks.is_empty()
    }

    /// Clears what is left of heat that was applied. That must be done before it is read again.
    #[inline(always)]
    pub(super) fn forget_applied(&mut self) {
        if std::mem::take(&mut self.applied) {
            self.chunks.drain(..).for_each(|chunk| self.tallies[chunk as usize] = Tally::default());
        }
    }

    /// The tally of a chunk, if that has heat.
    #[inline(always)]
    pub(super) fn tally(&self, chunk: usize) -> Option<&Tally> {
        self.tallies.get(chunk).filter(|tally| tally.weight != 0)
    }

    #[inline(always)]
    pub(super) fn sheet(&self, tally: &Tally) -> Option<&Sheet> {
        self.sheets.get((tally.sheet as usize).wrapping_sub(1))
    }

    /// The cell and the quanta of each entry of a tally.
    #[inline(always)]
    pub(super) fn entries<I: Isa>(
        &self,
        isa: I,
        tally: &Tally,
    ) -> impl Iterator<Item = (usize, i64)> {
        let mut next = tally.last_entry;
        std::iter::from_fn(move || {
            let entry = self.entries.get((next as usize).wrapping_sub(1))?;
            // Things mostly come in the order of the map, so those of the next chunks lie behind it.
            isa.prefetch(std::ptr::from_ref(entry).wrapping_add(16).cast());
            next = entry.before;
            Some((entry.cell.into(), entry.quanta))
        })
    }

    pub(super) fn wide(&self, chunk: usize) -> Option<&[i128; AREA]> {
        self.wide.get(&chunk).map(|sums| &**sums)
    }

    /// Empties every thread's sums. Which thread takes which things varies, so each gets room for
    /// several threads' heat, and a steady tick allocates nothing.
    pub(super) fn clear(all: &mut [Self], chunks: usize) {
        fn make_room<T>(list: &mut Vec<T>, room: usize) {
            list.clear();
            if list.capacity() < room {
                list.reserve(room + room / 2);
            }
        }
        let room =
            |used: fn(&Self) -> usize| all.iter().map(used).sum::<usize>() * 4 / all.len().max(2);
        let (entries, sheets) = (room(|sums| sums.entries.len()), room(|sums| sums.sheets.len()));
        // Where chunks have sheets, the few entries that are left vary most with the threads' shares.
        let entries = entries.max(sheets * 4);
        for sums in all {
            sums.applied = true;
            sums.wide.clear();
            if sums.tallies.len() < chunks {
                sums.add_tallies(chunks);
            }
            make_room(&mut sums.entries, entries);
            make_room(&mut sums.sheets, sheets);
        }
    }
}

//! Finds the effects that meet at a cell or a network of pipes, whichever threads asked for them.
//!
//! Each thread's queue gets an index that is sorted by vessel. Whoever has a range of vessels then
//! finds its part of every index by binary search.

use std::ops::Range;

use super::effects::{QueueSlot, TurnId, Vessel};
use crate::station::gas::CellId;

/// The low bits of an entry, which say where its effect is. The vessel is above them.
const SLOT_BITS: u32 = 31;
/// Pipes are numbered after all cells.
const FIRST_PIPE: u64 = 1 << 32;

/// The vessels of some effects of one thread's queue, each with its place in that queue.
#[derive(Default)]
pub(super) struct Index(Vec<u64>);

impl Index {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds the effect at the place `index`. The index must then be [sorted](Self::sort).
    #[inline]
    pub fn add(&mut self, index: usize, vessel: Vessel) {
        let number = match vessel {
            Vessel::Cell(cell) => cell.index() as u64,
            Vessel::Pipe(network) => FIRST_PIPE + u64::from(network),
        };
        self.0.push(number << SLOT_BITS | index as u64);
    }

    pub fn sort(&mut self) {
        self.0.sort_unstable();
    }

    /// Lists a whole queue anew, from the vessel of each of its effects.
    pub fn fill(&mut self, vessels: impl Iterator<Item = Vessel>) {
        self.clear();
        vessels.enumerate().for_each(|(index, vessel)| self.add(index, vessel));
        self.sort();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn within(&self, numbers: &Range<u64>) -> &[u64] {
        let before = |number: u64| self.0.partition_point(|entry| entry >> SLOT_BITS < number);
        &self.0[before(numbers.start)..before(numbers.end)]
    }
}

/// The effects of all threads on a range of vessels. It is one thread's working memory.
#[derive(Default)]
pub(super) struct Gathered {
    /// As in an [`Index`], with the thread's number in the upper `thread_bits` of the slot.
    entries: Vec<u64>,
    thread_bits: u32,
    slots: Vec<QueueSlot>,
}

/// A place in the entries of a [`Gathered`].
#[derive(Default)]
pub(super) struct Cursor(usize);

impl Gathered {
    /// Gathers the effects on the cells with these indices. `indices` has one for each thread.
    pub fn gather_cells<'a>(
        &mut self,
        indices: impl ExactSizeIterator<Item = &'a Index>,
        cells: Range<usize>,
    ) {
        self.gather(indices, cells.start as u64..cells.end as u64);
    }

    /// Gathers the effects on these networks.
    pub fn gather_pipes<'a>(
        &mut self,
        indices: impl ExactSizeIterator<Item = &'a Index>,
        networks: Range<usize>,
    ) {
        self.gather(indices, FIRST_PIPE + networks.start as u64..FIRST_PIPE + networks.end as u64);
    }

    fn gather<'a>(&mut self, indices: impl ExactSizeIterator<Item = &'a Index>, range: Range<u64>) {
        self.entries.clear();
        self.thread_bits = indices.len().next_power_of_two().ilog2();
        let index_bits = SLOT_BITS - self.thread_bits;
        let mut sorted = true;
        for (thread, index) in (0_u64..).zip(indices) {
            assert!(index.0.len() <= 1 << index_bits, "one phase has too many effects");
            let part = index.within(&range);
            let ends = self.entries.last().zip(part.first());
            sorted &= ends.is_none_or(|(last, next)| last >> SLOT_BITS <= next >> SLOT_BITS);
            self.entries.extend(part.iter().map(|entry| entry | thread << index_bits));
        }
        if !sorted {
            self.entries.sort_unstable();
        }
    }

    /// The cell of the effect at `position`, or of the last. Some cells must have been gathered.
    #[inline]
    pub fn cell(&self, position: usize) -> CellId {
        CellId::from_index((self.entries[position.min(self.entries.len() - 1)] >> SLOT_BITS) as u32)
    }

    /// The thread of the effect at `position`, and its place in that thread's queue.
    #[inline]
    pub fn slot(&self, position: usize) -> Option<(usize, usize)> {
        let slot = *self.entries.get(position)? as usize % (1 << SLOT_BITS);
        let index_bits = SLOT_BITS - self.thread_bits;
        Some((slot >> index_bits, slot % (1 << index_bits)))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The index of the next cell or network, and its effects in the order of their turns. `turn_id`
    /// finds an effect's turn from its thread and its place in that thread's queue.
    #[inline]
    pub fn next(
        &mut self,
        cursor: &mut Cursor,
        turn_id: impl Fn(usize, usize) -> TurnId,
    ) -> Option<(u32, &mut [QueueSlot])> {
        let number = self.entries.get(cursor.0)? >> SLOT_BITS;
        self.slots.clear();
        while let Some((thread, index)) = self.slot(cursor.0)
            && self.entries[cursor.0] >> SLOT_BITS == number
        {
            self.slots.push(QueueSlot::new(turn_id(thread, index), thread as u32, index as u32));
            cursor.0 += 1;
        }
        if self.slots.len() > 1 {
            self.slots.sort_unstable();
        }
        Some((number as u32, &mut self.slots))
    }
}

impl Cursor {
    /// How many effects lie before it.
    pub fn position(&self) -> usize {
        self.0
    }
}

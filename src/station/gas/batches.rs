//! Parallel passes over some elements of a few slices, at a cost in proportion to those elements.

use std::mem;

/// Chunks in a batch: enough to dwarf the cost of handing it over.
pub(super) const CHUNK_BATCH: usize = 16;
/// Zones in a batch.
pub(super) const ZONE_BATCH: usize = 128;
/// With fewer batches than this, waking another thread costs more than it saves.
const FEWEST_BATCHES: usize = 4;
/// With more than this, batches grow: each one starts with a cold cache.
const ENOUGH_BATCHES: usize = 64;

/// A set of small numbers that can be listed and cleared in proportion to its size.
#[derive(Default)]
pub(super) struct IdSet {
    ids: Vec<u32>,
    members: Vec<bool>,
}

impl IdSet {
    #[inline]
    pub fn insert(&mut self, id: usize) {
        if id >= self.members.len() {
            self.members.resize(id + 1, false);
        }
        if !mem::replace(&mut self.members[id], true) {
            self.ids.push(id as u32);
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        self.ids.retain(|&id| {
            self.members[id as usize] = keep(id as usize);
            self.members[id as usize]
        });
    }

    pub fn clear(&mut self) {
        self.retain(|_| false);
    }

    /// Puts the ids in the order that [`batches`] needs.
    pub fn sort(&mut self) {
        // When most ids are members, reading them off is cheaper than comparing them.
        if self.ids.len() * 8 > self.members.len() {
            self.ids.clear();
            self.ids.extend((0..).zip(&self.members).filter(|(_, is)| **is).map(|(id, _)| id));
        } else {
            self.ids.sort_unstable();
        }
    }

    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.ids.iter().map(|&id| id as usize)
    }
}

/// Slices that are indexed alike, and so are split alike.
pub(super) trait Columns: Default + Send {
    fn split(self, at: usize) -> (Self, Self);
}

impl<T: Send> Columns for &mut [T] {
    fn split(self, at: usize) -> (Self, Self) {
        self.split_at_mut(at)
    }
}

impl<A: Columns, B: Columns, C: Columns> Columns for (A, B, C) {
    fn split(self, at: usize) -> (Self, Self) {
        let (a, b, c) = (self.0.split(at), self.1.split(at), self.2.split(at));
        ((a.0, b.0, c.0), (a.1, b.1, c.1))
    }
}

/// Some ids of a pass.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    ids: &'a [u32],
    first: usize,
}

impl Batch<'_> {
    /// Each id, and its place in the part of the columns that came with the batch.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, usize)> {
        self.ids.iter().map(move |&id| (id as usize, id as usize - self.first))
    }

    /// Like [`iter`](Self::iter), with the places of the two ids that follow each.
    #[inline(always)]
    pub fn looking_ahead(self) -> impl Iterator<Item = (usize, usize, [Option<usize>; 2])> {
        let place = move |index: usize| self.ids.get(index).map(|&id| id as usize - self.first);
        self.iter()
            .enumerate()
            .map(move |(index, (id, at))| (id, at, [place(index + 1), place(index + 2)]))
    }
}

/// Cuts ascending `ids` into batches, each with the part of `columns` that covers it.
pub(super) fn batches<C: Columns>(ids: &[u32], size: usize, columns: C) -> Batches<'_, C> {
    let size = if ids.len() < size * FEWEST_BATCHES {
        size * FEWEST_BATCHES
    } else {
        (ids.len() / ENOUGH_BATCHES).clamp(size, 4 * size)
    };
    Batches { runs: ids.chunks(size), columns, first: 0 }
}

/// The batches not yet handed out, and what is left of the columns, which begin at id `first`.
pub(super) struct Batches<'a, C> {
    runs: std::slice::Chunks<'a, u32>,
    columns: C,
    first: usize,
}

impl<'a, C: Columns> Iterator for Batches<'a, C> {
    type Item = (Batch<'a>, C);

    fn next(&mut self) -> Option<Self::Item> {
        let ids = self.runs.next()?;
        let first = mem::replace(&mut self.first, *ids.last()? as usize + 1);
        let part;
        (part, self.columns) = mem::take(&mut self.columns).split(self.first - first);
        Some((Batch { ids, first }, part))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.runs.size_hint()
    }
}

impl<C: Columns> DoubleEndedIterator for Batches<'_, C> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let ids = self.runs.next_back()?;
        let first = *ids.first()? as usize;
        let part;
        (self.columns, part) = mem::take(&mut self.columns).split(first - self.first);
        Some((Batch { ids, first }, part))
    }
}

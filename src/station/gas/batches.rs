//! Parallel passes over some elements of a few slices, at a cost in proportion to those elements.

use std::array::from_fn;
use std::mem;

/// The chunks in a batch, which are enough work to dwarf the cost of handing it to a thread.
pub(super) const CHUNK_BATCH: usize = 16;
/// The zones in a batch.
pub(super) const ZONE_BATCH: usize = 128;
/// With fewer batches than this, waking another thread costs more than it saves.
const FEWEST_BATCHES: usize = 4;
/// With more batches than this, each is made larger, because every batch starts with a cold cache.
const ENOUGH_BATCHES: usize = 64;

/// A pass of fewer batches than this fits the cache of one core, and so is not worth prefetching
/// for.
const CACHED_BATCHES: usize = 3;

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

    #[inline]
    pub fn contains(&self, id: usize) -> bool {
        self.members.get(id) == Some(&true)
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

impl<A: Columns, B: Columns> Columns for (A, B) {
    fn split(self, at: usize) -> (Self, Self) {
        let (a, b) = (self.0.split(at), self.1.split(at));
        ((a.0, b.0), (a.1, b.1))
    }
}

/// The ascending ids that one thread takes at a time. They come with the part of the columns that
/// covers them, so an id's *place* in that part differs from the id.
#[derive(Clone, Copy)]
pub(super) struct IdBatch<'a> {
    ids: &'a [u32],
    /// The id at which its part of the columns begins.
    first: usize,
    /// Whether its pass is small enough to stay in the cache from tick to tick.
    cached: bool,
}

impl IdBatch<'_> {
    /// Each id, and its place in the part of the columns that came with the batch.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, usize)> {
        self.ids.iter().map(move |&id| (id as usize, id as usize - self.first))
    }

    /// Like [`iter`](Self::iter), with the places of the `N` ids that follow each, for prefetching
    /// them. A pass that stays in the cache has none.
    #[inline(always)]
    pub fn with_lookahead<const N: usize>(
        self,
    ) -> impl Iterator<Item = (usize, usize, [Option<usize>; N])> {
        let upcoming = if self.cached { &[] } else { self.ids };
        let place = move |index: usize| upcoming.get(index).map(|&id| id as usize - self.first);
        let with_next = move |(index, (id, at))| (id, at, from_fn(|step| place(index + step + 1)));
        self.iter().enumerate().map(with_next)
    }

    #[inline(always)]
    pub fn is_cached(self) -> bool {
        self.cached
    }

    /// The place of any id, if it is no later than this batch's last and in its columns.
    #[inline(always)]
    pub fn place(self, id: usize) -> Option<usize> {
        id.checked_sub(self.first)
            .filter(|_| self.ids.last().is_some_and(|&last| id <= last as usize))
    }
}

/// Cuts ascending `ids` into even batches, each with the part of `columns` that covers it.
pub(super) fn batches<C: Columns>(ids: &[u32], size: usize, columns: C) -> Batches<'_, C> {
    let cached = ids.len() < size * CACHED_BATCHES;
    let size = if ids.len() < size * FEWEST_BATCHES {
        size * FEWEST_BATCHES
    } else {
        (ids.len() / ENOUGH_BATCHES).clamp(size, 4 * size)
    };
    Batches { ids, size, share: usize::MAX, parts: usize::MAX, columns, first: 0, cached }
}

/// Cuts chunks into as few batches as keep `threads` evenly loaded, because diffusion copies the
/// faces between batches in a pass of its own. Within each thread's share, a batch takes a fixed
/// fraction of what is left, so the batches shrink towards the end.
pub(super) fn long_batches<C: Columns>(ids: &[u32], threads: usize, columns: C) -> Batches<'_, C> {
    let alone = threads == 1 || ids.len() < CHUNK_BATCH * FEWEST_BATCHES;
    let (share, parts) = if alone { (usize::MAX, 1) } else { (ids.len().div_ceil(threads), 3) };
    Batches { size: CHUNK_BATCH, share, parts, ..batches(ids, CHUNK_BATCH, columns) }
}

/// The batches not yet handed out, and what is left of the columns, which begin at id `first`.
pub(super) struct Batches<'a, C> {
    ids: &'a [u32],
    /// A batch has `size` ids, or one in `parts` of those left of a `share` if that is more.
    size: usize,
    share: usize,
    parts: usize,
    columns: C,
    first: usize,
    cached: bool,
}

impl<C> Batches<'_, C> {
    fn next_size(&self) -> usize {
        let left = self.ids.len().checked_sub(1).map_or(0, |last| last % self.share + 1);
        self.size.max(left / self.parts).min(left)
    }
}

impl<'a, C: Columns> Iterator for Batches<'a, C> {
    type Item = (IdBatch<'a>, C);

    fn next(&mut self) -> Option<Self::Item> {
        let ids = self.ids.split_off(..self.next_size())?;
        let first = mem::replace(&mut self.first, *ids.last()? as usize + 1);
        let part;
        (part, self.columns) = mem::take(&mut self.columns).split(self.first - first);
        Some((IdBatch { ids, first, cached: self.cached }, part))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(1 + self.ids.len() - self.next_size()))
    }
}

//! Where the cells of each small zone are, and how they touch, worked out once for each zone.

use super::Key;
use super::slots::{Slots, lay_out};
use crate::Pool;
use crate::runtime::pool::affinity::Begin;
use crate::station::gas::chunk::Chunk;
use crate::station::gas::grid::CellId;
use crate::station::gas::zones::Zone;

/// The most groups of a small zone, which also lies on one deck. Its copies then fit the second level
/// of any cache.
pub(in crate::station::gas) const MOST_GROUPS: usize = 1024;
/// The zones that a thread lays out at a time.
const BATCH: usize = 64;
/// The start of a layout whose groups have not been worked out yet.
const UNPLACED: u32 = u32::MAX;

/// Four cells in a row, of which some are in a patch of the zone.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(super) struct Group {
    pub first_cell: CellId,
    /// Four times its number when the zone's groups are counted in reading order, so that those to its
    /// west and east lie beside it. Then the same for the groups to its north and south.
    pub slot: u16,
    pub north: u16,
    pub south: u16,
    /// How many groups its patch has.
    pub in_patch: u8,
    /// Which of its cells are in the patch.
    pub lanes: u8,
    /// Which of those are open to the west, east, north and south.
    pub faces: [u8; 4],
}

/// Where a zone's groups are among all. They come patch by patch, in the order of the zone's sums.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub start: u32,
    /// This is 0 for a zone that has no layout.
    pub count: u32,
    pub cells: u32,
    pub first_chunk: u32,
    pub last_chunk: u32,
}

/// The layouts of the small zones that have been awake, and the list of those that are.
#[derive(Default)]
pub(in crate::station::gas) struct Layouts {
    /// By zone.
    pub(super) layouts: Vec<Layout>,
    /// The groups of all layouts. They are mostly in the order in which a pass needs them, so that it
    /// can prefetch by looking a fixed distance ahead.
    pub(super) groups: Vec<Group>,
    /// How many of `groups` belong to zones that are gone.
    unused_groups: usize,
    /// The zones of this tick, sorted, and how many groups they have.
    awake: Vec<Key>,
    awake_groups: usize,
    /// The zones that are about to join `awake`.
    woken: Vec<u64>,
    /// Those of them that have no groups yet, and each thread's working memory for those.
    unplaced: Vec<u64>,
    slots: Vec<Vec<Slots>>,
}

impl Layouts {
    /// The zones of this tick, and how many groups they have.
    pub(super) fn awake(&self) -> (&[Key], usize) {
        (&self.awake, self.awake_groups)
    }

    /// A zone's patches, each as its chunk and its groups with their lanes, and then the number of its
    /// cells. They are quicker to reach here than through the zone, if that has a layout.
    pub fn patches(
        &self,
        zone: usize,
    ) -> Option<(impl Iterator<Item = (usize, impl Iterator<Item = (usize, usize)> + Clone)>, usize)>
    {
        let layout = self.layouts.get(zone).filter(|layout| layout.count > 0)?;
        let mut rest = &self.groups[layout.start as usize..][..layout.count as usize];
        let patches = std::iter::from_fn(move || {
            let own = rest.split_off(..usize::from(rest.first()?.in_patch))?;
            let groups =
                own.iter().map(|group| (group.first_cell.split().1 / 4, group.lanes.into()));
            Some((own[0].first_cell.split().0, groups))
        });
        Some((patches, layout.cells as usize))
    }

    /// The first cell of each of a zone's groups, if it has a layout.
    pub fn first_cells(&self, zone: usize) -> impl Iterator<Item = CellId> {
        let Layout { start, count, .. } = self.layouts.get(zone).copied().unwrap_or_default();
        self.groups[start as usize..][..count as usize].iter().map(|group| group.first_cell)
    }

    #[cfg(test)]
    pub fn stored_groups(&self) -> usize {
        self.groups.len()
    }

    /// Drops the layout of a zone that is gone. It leaves this tick's zones with the next `retain`.
    pub fn forget(&mut self, zone: usize, was_listed: bool) {
        let count = self.layouts.get_mut(zone).map_or(0, |own| std::mem::take(own).count as usize);
        self.unused_groups += count;
        self.awake_groups -= if was_listed { count } else { 0 };
    }

    /// Drops from this tick's zones those that `keep` refuses.
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        self.awake.retain(|key| {
            let kept = keep(key.zone());
            if !kept {
                self.awake_groups -= self.layouts[key.zone()].count as usize;
            }
            kept
        });
    }

    /// Adds a zone to this tick's, from the next [`tidy`](Self::tidy) on.
    pub fn wake(&mut self, id: usize, zone: &Zone) {
        if id >= self.layouts.len() {
            self.layouts.resize(id + 1, Layout::default());
        }
        let layout = &mut self.layouts[id];
        if layout.count == 0 {
            let own_chunks = zone.patches.iter().map(|&(chunk, _)| chunk);
            *layout = Layout {
                start: UNPLACED,
                count: zone.groups as u32,
                cells: zone.cells as u32,
                first_chunk: own_chunks.clone().min().unwrap_or(0),
                last_chunk: own_chunks.max().unwrap_or(0),
            };
            self.unplaced.push(Key::new(layout.first_chunk, id as u32).0);
        }
        self.awake_groups += layout.count as usize;
        self.woken.push(Key::new(layout.first_chunk, id as u32).0);
    }

    /// Merges the zones that woke into this tick's, drops unused groups if they are many, and lays
    /// out the zones that are new.
    pub fn tidy(&mut self, pool: &Pool, zones: &[Zone], chunks: &[Chunk]) {
        self.woken.sort_unstable();
        let mut old = self.awake.len();
        self.awake.resize(old + self.woken.len(), Key(0));
        while let Some(key) = self.woken.pop() {
            let (at, shift) =
                (self.awake[..old].partition_point(|own| own.0 < key), self.woken.len());
            self.awake.copy_within(at..old, at + shift + 1);
            (self.awake[at + shift], old) = (Key(key), at);
        }
        if self.unused_groups > self.groups.len() / 2 + MOST_GROUPS {
            self.compact();
        }
        if !self.unplaced.is_empty() {
            self.place(pool, zones, chunks);
        }
    }

    fn compact(&mut self) {
        let kept =
            (0..).zip(&self.layouts).filter(|(_, own)| own.count > 0 && own.start != UNPLACED);
        let mut keys: Vec<_> =
            kept.map(|(id, layout)| Key::new(layout.first_chunk, id).0).collect();
        keys.sort_unstable();
        // The zones that took the place of those that are gone mostly have as many groups.
        let mut groups = Vec::with_capacity(self.groups.len());
        for key in keys {
            let Layout { start, count, .. } = &mut self.layouts[Key(key).zone()];
            let old = std::mem::replace(start, groups.len() as u32) as usize;
            groups.extend_from_slice(&self.groups[old..][..*count as usize]);
        }
        (self.groups, self.unused_groups) = (groups, 0);
    }

    /// Gives the new zones their groups, in the order in which a pass needs them. Where people walk
    /// through doors, that is most of the station in every tick.
    fn place(&mut self, pool: &Pool, zones: &[Zone], chunks: &[Chunk]) {
        let Self { layouts, groups, unplaced, slots, .. } = self;
        unplaced.sort_unstable();
        let (first, mut end) = (groups.len(), groups.len());
        for &key in &*unplaced {
            let layout = &mut layouts[Key(key).zone()];
            (layout.start, end) = (end as u32, end + layout.count as usize);
        }
        groups.resize(end, Group::default());
        slots.resize_with(pool.threads(), Vec::new);

        let (count_of, mut rest) =
            (|key| layouts[Key(key).zone()].count as usize, &mut groups[first..]);
        let batches = unplaced.chunks(BATCH).map(|keys| {
            let count: usize = keys.iter().copied().map(count_of).sum();
            (keys, rest.split_off_mut(..count).unwrap_or_default())
        });
        pool.for_each_near_with(slots, Begin::Front, batches, |slots, (keys, mut groups)| {
            for &key in keys {
                let own = groups.split_off_mut(..count_of(key)).unwrap_or_default();
                lay_out(&zones[Key(key).zone()], chunks, slots, own);
            }
        });
        unplaced.clear();
    }
}

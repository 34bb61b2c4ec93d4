//! Zones as sets of patches, their sleep, and their lazy rebuilding.
//!
//! An edit wakes and *dooms* every zone that it could change. A rebuild floods the patches of
//! doomed zones again, and no others, and what it makes is awake. So whether a cell is awake
//! never depends on whether a rebuild is pending.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bevy_platform::collections::HashMap;

use super::air::{Air, Quantities};
use super::batches::IdSet;
use super::cells::{Cells, DOWN};
use super::chunk::{Chunk, NO_PATCH, NO_ZONE, Patch};
use super::grid::Grid;
use super::vent::Flow;
use crate::station::pos::Pos;

/// A zone: cells joined by open faces. It holds until the next edit of a tile.
///
/// Its order is arbitrary and differs after a load, so let no result depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ZoneId(pub(super) u32);

/// The order of the fields keeps what a tick touches in few cache lines.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Zone {
    /// Chunk and patch, by the position of the chunk and then of the patch's first cell.
    /// Empty if the zone is unused.
    pub patches: Vec<(u32, u8)>,
    pub cells: usize,
    /// At least the quantities that it holds. All its chunks have planes for them when it mixes.
    pub present: Quantities,
    /// Whether equalising moves anything in this tick.
    pub levels: bool,
    /// The area open to the outside in this tick. It is 0 between ticks.
    pub hole_m2: f64,
    pub flow: Flow,
    pub mean_kpa: f64,
    /// What a cell draws from the pool for each kPa that it lacks.
    pub draw: Air,
    /// What it held before it vented in this tick.
    pub held: Air,
    pub faces_to_space: usize,
    /// The first cell of its first patch, which orders zones whatever their numbers.
    pub first: Pos,
}

/// What serial code needs to know of every zone, packed so that it is quick to scan.
#[derive(Default)]
pub(super) struct Status {
    pub awake: AtomicBool,
    /// Whether it is in `mixing`. A zone that settles stays there until the next tick begins,
    /// so one that a device wakes in every tick costs no bookkeeping.
    pub mixing: bool,
    /// Whether it has a face to space, and whether it is in `venting`.
    pub breached: bool,
    pub venting: bool,
    doomed: bool,
}

#[derive(Default)]
pub(super) struct Zones {
    /// These two are indexed alike.
    pub zones: Vec<Zone>,
    pub status: Vec<Status>,
    unused: Vec<u32>,
    /// The zones of this tick, ascending, and those of them with a hole.
    pub mixing: Vec<u32>,
    pub venting: Vec<u32>,
    /// The chunks of those zones, and for each chunk how many of its patches are theirs.
    pub active: IdSet,
    load: Vec<u8>,
    /// Zones that woke while not in `mixing`.
    woken: Mutex<Vec<u32>>,
    /// Zones that gained a gas for which some of their chunks may have no plane.
    enriched: IdSet,
    doomed: Vec<u32>,
    edited: IdSet,
    /// How many cells all rebuilds have flooded.
    pub flooded_cells: u64,
}

impl Zones {
    #[inline]
    pub fn is_awake(&self, zone: usize) -> bool {
        self.status[zone].awake.load(Relaxed)
    }

    #[inline]
    pub fn wake(&self, zone: usize) {
        let status = &self.status[zone];
        if !status.awake.load(Relaxed) {
            status.awake.store(true, Relaxed);
            if !status.mixing {
                self.woken.lock().unwrap_or_else(PoisonError::into_inner).push(zone as u32);
            }
        }
    }

    /// Notes that a zone may now hold these quantities.
    pub fn enrich(&mut self, zone: usize, quantities: Quantities) {
        let present = &mut self.zones[zone].present;
        if *present | quantities != *present {
            *present |= quantities;
            self.enriched.insert(zone);
        }
    }

    pub fn doom(&mut self, zone: usize) {
        self.wake(zone);
        if !std::mem::replace(&mut self.status[zone].doomed, true) {
            self.doomed.push(zone as u32);
        }
    }

    /// Notes that a chunk's tiles changed.
    pub fn note_edit(&mut self, chunk: usize) {
        self.edited.insert(chunk);
    }

    pub fn awake_cells(&self, chunk: &Chunk) -> Cells {
        let asleep = |patch: &&Patch| patch.zone != NO_ZONE && !self.is_awake(patch.zone as usize);
        chunk.patches.iter().filter(asleep).fold(chunk.open, |awake, patch| awake & !patch.cells)
    }

    /// How many zones there are, or will be after a pending rebuild.
    pub fn count(&self, grid: &Grid) -> usize {
        let mut count = self.zones.len() - self.unused.len() - self.doomed.len();
        let patches = self.doomed.iter().flat_map(|&zone| &self.zones[zone as usize].patches);
        let ids: Vec<_> = self.edited.iter().chain(patches.map(|it| it.0 as usize)).collect();
        let lasts = |it: &&Patch| it.zone != NO_ZONE && !self.status[it.zone as usize].doomed;
        let loose = |chunk: &Chunk| {
            chunk.patches.iter().filter(lasts).fold(chunk.open, |loose, patch| loose & !patch.cells)
        };
        let mut left: HashMap<_, _> = ids.iter().map(|&id| (id, loose(&grid.chunks[id]))).collect();
        for id in ids {
            while let Some(cell) = left[&id].iter().next() {
                count += 1;
                let mut front = vec![(id, Cells::one(cell))];
                while let Some((id, seeds)) = front.pop() {
                    if let Some(left) = left.get_mut(&id).filter(|left| (**left & seeds).any()) {
                        let reached = (seeds & *left).flood(*left);
                        *left = *left & !reached;
                        front.extend(grid.beyond(id, reached));
                    }
                }
            }
        }
        count
    }

    /// Brings patches and zones up to date with the tiles.
    #[inline]
    pub fn rebuild(&mut self, grid: &mut Grid) {
        if !self.edited.ids().is_empty() {
            self.flood_again(grid);
        }
    }

    fn flood_again(&mut self, grid: &mut Grid) {
        self.load.resize(grid.chunks.len(), 0);
        let mut loose = Vec::new();
        while let Some(id) = self.doomed.pop() {
            let zone = std::mem::take(&mut self.zones[id as usize]);
            let status = std::mem::take(&mut self.status[id as usize]);
            for &(chunk, patch) in &zone.patches {
                grid.chunks[chunk as usize].patches[usize::from(patch)].zone = NO_ZONE;
                self.load[chunk as usize] -= u8::from(status.mixing);
            }
            loose.extend(zone.patches);
            self.unused.push(id);
        }
        for id in self.edited.iter() {
            relabel(&mut grid.chunks[id], |patch| loose.push((id as u32, patch)));
        }
        self.edited.clear();
        for seed in loose {
            let patch = &grid.chunks[seed.0 as usize].patches[usize::from(seed.1)];
            if patch.zone == NO_ZONE && patch.cells.any() {
                self.flood(grid, seed);
            }
        }
    }

    /// Makes a zone of all that is joined to a patch.
    fn flood(&mut self, grid: &mut Grid, seed: (u32, u8)) {
        let id = self.unused.pop().unwrap_or_else(|| {
            self.zones.push(Zone::default());
            self.status.push(Status::default());
            self.zones.len() as u32 - 1
        });
        let mut zone = Zone { patches: vec![seed], ..Zone::default() };
        grid.chunks[seed.0 as usize].patches[usize::from(seed.1)].zone = id;
        let mut done = 0;
        while let Some(&(chunk, patch)) = zone.patches.get(done) {
            done += 1;
            let chunk = chunk as usize;
            let cells = grid.chunks[chunk].patches[usize::from(patch)].cells;
            zone.cells += cells.len();
            zone.present |= grid.chunks[chunk].quantities_in(cells);
            for face in 0..DOWN {
                zone.faces_to_space += (cells & !grid.facing(chunk, face, |it| it.built)).len();
            }
            for (other, mut reached) in grid.beyond(chunk, cells) {
                let Chunk { labels, patches, .. } = &mut grid.chunks[other];
                while let Some(cell) = reached.iter().next() {
                    let patch = &mut patches[usize::from(labels[cell])];
                    reached = reached & !patch.cells;
                    if std::mem::replace(&mut patch.zone, id) != id {
                        zone.patches.push((other as u32, labels[cell]));
                    }
                }
            }
        }
        let first = |&(chunk, patch): &(u32, u8)| {
            let chunk = &grid.chunks[chunk as usize];
            let cell = chunk.patches[usize::from(patch)].cells.iter().next();
            (chunk.origin, chunk.pos(cell.unwrap_or_default()))
        };
        zone.patches.sort_by_cached_key(first);
        zone.first = first(&zone.patches[0]).1;
        self.flooded_cells += zone.cells as u64;
        self.status[id as usize].breached = zone.faces_to_space > 0;
        self.zones[id as usize] = zone;
        self.enriched.insert(id as usize);
        self.wake(id as usize);
    }

    /// Makes `mixing` the zones that are awake, and `active` their chunks.
    pub fn list_awake(&mut self) {
        let Self { zones, status, mixing, load, active, .. } = self;
        let listed = mixing.len();
        mixing.retain(|&id| {
            let status = &mut status[id as usize];
            if status.mixing && !*status.awake.get_mut() {
                status.mixing = false;
                zones[id as usize].patches.iter().for_each(|it| load[it.0 as usize] -= 1);
            }
            status.mixing
        });
        let woken = self.woken.get_mut().unwrap_or_else(PoisonError::into_inner);
        if woken.is_empty() && mixing.len() == listed {
            return;
        }
        for id in woken.drain(..) {
            let status = &mut status[id as usize];
            if *status.awake.get_mut() && !std::mem::replace(&mut status.mixing, true) {
                mixing.push(id);
                for &(chunk, _) in &zones[id as usize].patches {
                    load[chunk as usize] += 1;
                    active.insert(chunk as usize);
                }
            }
        }
        mixing.sort_unstable();
        active.retain(|chunk| load[chunk] > 0);
        active.sort();
    }

    /// Gives every chunk of a zone a plane for all that the zone holds.
    pub fn spread_planes(&mut self, grid: &mut Grid) {
        for zone in self.enriched.iter().map(|id| &self.zones[id]) {
            for &(chunk, _) in &zone.patches {
                grid.chunks[chunk as usize].add_planes(zone.present);
            }
        }
        self.enriched.clear();
    }

    /// Frees the planes that only a zone that is now empty had a use for.
    pub fn release_planes(&mut self, grid: &mut Grid, id: usize) {
        (self.zones[id].present, self.zones[id].draw) = Default::default();
        for &(chunk, _) in &self.zones[id].patches {
            let chunk = &mut grid.chunks[chunk as usize];
            let zones = chunk.patches.iter().filter_map(|it| self.zones.get(it.zone as usize));
            chunk.drop_planes(zones.fold(Quantities::default(), |all, zone| all | zone.present));
        }
    }
}

/// Cuts the open cells that are in no zone into new patches, and reports each.
fn relabel(chunk: &mut Chunk, mut report: impl FnMut(u8)) {
    let mut left = chunk.open;
    for patch in &mut chunk.patches {
        if patch.zone == NO_ZONE {
            patch.cells.fill(&mut chunk.labels, NO_PATCH);
            *patch = Patch::new(Cells::NONE);
        }
        left = left & !patch.cells;
    }
    let mut place = 0;
    while let Some(cell) = left.iter().next() {
        let cells = if left == Cells::ALL { left } else { Cells::one(cell).flood(left) };
        left = left & !cells;
        place += chunk.patches[place..].iter().take_while(|patch| patch.cells.any()).count();
        match chunk.patches.get_mut(place) {
            Some(unused) => *unused = Patch::new(cells),
            None => chunk.patches.push(Patch::new(cells)),
        }
        cells.fill(&mut chunk.labels, place as u8);
        report(place as u8);
    }
    chunk.patches.shrink_to_fit();
}

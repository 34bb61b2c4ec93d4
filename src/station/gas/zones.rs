//! Zones as sets of patches, their sleep, and their lazy rebuilding.
//!
//! An edit wakes and *invalidates* every zone that it could change. A rebuild joins the patches of
//! invalidated zones again, and no others, and what it makes is awake. So whether a cell is awake
//! never depends on whether a rebuild is pending.

mod rebuild;
mod survey;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bevy_platform::collections::HashMap;

use super::active::ActiveChunks;
use super::air::{Air, Quantities};
use super::batches::IdSet;
use super::cells::Cells;
use super::chunk::{Chunk, NO_ZONE, Patch};
use super::flow::Plan;
use super::grid::Grid;
use super::small::Layouts;
use super::vent::Flow;
use crate::Pool;
use crate::station::pos::Pos;

/// A zone: cells joined by open faces. It holds until the next edit of a tile.
///
/// Its order is arbitrary and differs after a load, so let no result depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ZoneId(pub(super) u32);

impl ZoneId {
    pub(in crate::station) fn number(self) -> u32 {
        self.0
    }
}

/// Open cells that are joined, and so level out together. The order of the fields keeps what a tick
/// touches in few cache lines.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Zone {
    /// The zone's patches, each as its chunk and its index there. They are ordered by the position
    /// of the chunk and then of the patch's first cell, which fixes the order of sums. An unused
    /// zone has none.
    pub patches: Vec<(u32, u8)>,
    pub cells: usize,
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
    /// The sum of its patches' groups.
    pub groups: usize,
    pub faces_to_space: usize,
    /// The first cell of its first patch, which orders zones whatever their numbers.
    pub first: Pos,
    /// With finite flow: whether a large zone is calm in this tick, and the mean of what its cells lack.
    pub calm: bool,
    pub mean_lack_kpa: f64,
    /// Its shape as finite flow needs it, if it has been stirred since it last woke.
    pub plan: Option<Box<Plan>>,
}

/// What is asked of every zone in every tick, packed so that it is quick to scan.
#[derive(Default)]
pub(super) struct ZoneStatus {
    pub awake: AtomicBool,
    /// The quantities that the zone holds, and perhaps more. All its chunks have planes for them
    /// when it mixes.
    pub present: Quantities,
    /// Whether it is one of this tick's zones. A zone that settles stays one until the next tick begins,
    /// so one that a device wakes in every tick costs no bookkeeping.
    pub mixing: bool,
    /// Whether it has a face to space, and whether it is in `venting`.
    pub breached: bool,
    pub venting: bool,
    /// Whether it is mixed by itself, and not by the passes over chunks.
    pub small: bool,
    /// Whether it is in `stirred`.
    pub stirred: bool,
    invalidated: bool,
}

#[derive(Default)]
pub(super) struct Zones {
    /// The zones. `status` has the same indices.
    pub zones: Vec<Zone>,
    pub status: Vec<ZoneStatus>,
    unused: Vec<u32>,
    /// The zones of this tick: the small ones, and the others in ascending order.
    pub small: Layouts,
    pub large: Vec<u32>,
    /// Those of them with a face to space, and those with a hole of any kind.
    pub breached: Vec<u32>,
    pub venting: Vec<u32>,
    /// Those of them that finite flow mixes, and all other passes leave out. It is empty between ticks.
    pub stirred: Vec<u32>,
    /// The chunks of all this tick's zones, and of the large ones.
    pub active: ActiveChunks,
    pub large_chunks: ActiveChunks,
    /// The zones that woke while not `mixing`. It has a lock because parallel passes wake zones.
    woken: Mutex<Vec<u32>>,
    /// Zones that gained a gas for which some of their chunks may have no plane.
    needing_planes: IdSet,
    invalidated: Vec<u32>,
    edited: IdSet,
    /// How many cells all rebuilds have put into zones.
    pub flooded_cells: u64,
    scratch: rebuild::Scratch,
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
                self.note_woken(zone);
            }
        }
    }

    #[cold]
    fn note_woken(&self, zone: usize) {
        self.woken.lock().unwrap_or_else(PoisonError::into_inner).push(zone as u32);
    }

    /// Adds a zone to the `stirred` ones, if it is one of this tick's.
    pub fn stir(&mut self, zone: usize) {
        let status = &mut self.status[zone];
        if status.mixing && !std::mem::replace(&mut status.stirred, true) {
            self.stirred.push(zone as u32);
        }
    }

    /// Whether any of these quantities would be new to a zone.
    #[inline]
    pub fn lacks(&self, zone: usize, quantities: Quantities) -> bool {
        let present = self.status[zone].present;
        present | quantities != present
    }

    /// Whether any zone in a chunk may be asleep. It mostly has no need to fetch the patches.
    #[inline]
    pub fn any_asleep_in(&self, chunk: &Chunk) -> bool {
        let Some(zones) = chunk.first_zones.get(..chunk.patches.len()) else { return true };
        zones.iter().any(|&zone| !self.is_awake(zone as usize))
    }

    /// Notes that a zone may now hold these quantities.
    pub fn note_quantities(&mut self, zone: usize, quantities: Quantities) {
        if self.lacks(zone, quantities) {
            self.status[zone].present |= quantities;
            self.needing_planes.insert(zone);
        }
    }

    /// Wakes a zone, and marks it to be replaced by the next rebuild.
    pub fn invalidate(&mut self, zone: usize) {
        self.wake(zone);
        if !std::mem::replace(&mut self.status[zone].invalidated, true) {
            self.invalidated.push(zone as u32);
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
        let mut count = self.zones.len() - self.unused.len() - self.invalidated.len();
        let patches = self.invalidated.iter().flat_map(|&zone| &self.zones[zone as usize].patches);
        let ids: Vec<_> =
            self.edited.iter().chain(patches.map(|&(chunk, _)| chunk as usize)).collect();
        let lasts =
            |patch: &&Patch| patch.zone != NO_ZONE && !self.status[patch.zone as usize].invalidated;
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

    /// Makes the zones that are awake those of this tick, and lists their chunks.
    pub fn list_awake(&mut self, pool: &Pool, chunks: &[Chunk]) {
        let Self { zones, status, small, large, breached, active, large_chunks, .. } = self;
        let mut stays = |id: usize| {
            let status = &mut status[id];
            if status.mixing && !*status.awake.get_mut() {
                (status.mixing, zones[id].plan) = (false, None);
                active.remove(&zones[id].patches);
                large_chunks.remove(if status.small { &[] } else { &zones[id].patches });
            }
            status.mixing
        };
        small.retain(&mut stays);
        large.retain(|&id| stays(id as usize));
        breached.retain(|&id| status[id as usize].mixing);
        for id in self.woken.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let (status, zone) = (&mut status[id as usize], &zones[id as usize]);
            if *status.awake.get_mut() && !std::mem::replace(&mut status.mixing, true) {
                active.add(&zone.patches);
                breached.extend(status.breached.then_some(id));
                if status.small {
                    small.wake(id as usize, zone);
                } else {
                    large.push(id);
                    large_chunks.add(&zone.patches);
                }
            }
        }
        small.tidy(pool, zones, chunks);
        large.sort_unstable();
        active.tidy();
        large_chunks.tidy();
    }

    /// Gives every chunk of a zone a plane for all that the zone holds.
    pub fn spread_planes(&mut self, grid: &mut Grid) {
        for id in self.needing_planes.iter() {
            for &(chunk, _) in &self.zones[id].patches {
                grid.chunks[chunk as usize].add_planes(self.status[id].present);
            }
        }
        self.needing_planes.clear();
    }

    /// Frees the planes that only a zone that is now empty had a use for.
    pub fn release_planes(&mut self, grid: &mut Grid, id: usize) {
        (self.status[id].present, self.zones[id].draw) = Default::default();
        for &(chunk, _) in &self.zones[id].patches {
            let chunk = &mut grid.chunks[chunk as usize];
            let zones =
                chunk.patches.iter().filter_map(|patch| self.status.get(patch.zone as usize));
            chunk.drop_planes(zones.fold(Quantities::default(), |all, zone| all | zone.present));
        }
    }
}

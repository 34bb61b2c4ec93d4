//! Parts of the map whose cells different threads change at the same time.
//!
//! What a change means beyond its own chunk, for the zones, fire and the ledger, waits in the
//! thread's [`Notes`] until the pass has ended.

use std::ops::Range;

use super::Atmosphere;
use super::air::Quantities;
use super::cells::AREA;
use super::chunk::{Chunk, Pressures};
use super::grid::CellId;
use super::ledger::Bookings;
use super::parcels::Volume;
use super::prefetch::{prefetch_air, prefetch_chunk};
use super::table::GasTable;
use super::zones::Zones;
use crate::Pool;

/// Some chunks with consecutive numbers.
pub(in crate::station) struct Region<'a> {
    pub table: &'a GasTable,
    zones: &'a Zones,
    /// The number of the first.
    first: usize,
    chunks: &'a mut [Chunk],
    pressures: &'a mut [Pressures],
}

/// What one thread's changes to regions mean for the rest of the atmosphere.
#[derive(Default)]
pub(in crate::station) struct Notes {
    pub bookings: Bookings,
    changed_chunks: Vec<u32>,
    /// The quantities that were put into any cell.
    gained: Quantities,
    /// The zones that got quantities that they lacked.
    gained_by_zones: Vec<(u32, Quantities)>,
}

impl Region<'_> {
    /// The indices of its cells.
    pub fn cells(&self) -> Range<usize> {
        self.first * AREA..(self.first + self.chunks.len()) * AREA
    }

    /// Prefetches for changing two of its cells, as [`Atmosphere::prefetch`] does for reading them.
    #[inline]
    pub fn prefetch(&self, pool: &Pool, next: CellId, later: CellId) {
        let ((next, next_cell), (later, later_cell)) = (next.split(), later.split());
        prefetch_chunk(pool, self.chunks.get(later - self.first), Some(later_cell));
        prefetch_air(pool, self.chunks, self.pressures, (next - self.first, next_cell));
    }

    /// Whether a cell has air of its own, which a wall and space have not.
    #[inline]
    pub fn holds_gas(&self, cell: CellId) -> bool {
        let (id, cell) = cell.split();
        self.chunks[id - self.first].holds_gas(cell)
    }

    /// Makes `volume` the air of a cell, to change and then [`write`](Self::write). A wall and space
    /// read as empty.
    #[inline]
    pub fn read(&self, cell: CellId, volume: &mut Volume) {
        let (id, cell) = cell.split();
        let chunk = &self.chunks[id - self.first];
        volume.empty(chunk.present);
        if chunk.holds_gas(cell) {
            chunk.read_into(cell, &mut volume.air);
        }
    }

    /// Stores what was [`read`](Self::read), if it has changed. The cell must then hold gas.
    #[inline]
    pub fn write(&mut self, cell: CellId, volume: &Volume, notes: &mut Notes) {
        if !volume.changed {
            return;
        }
        let (id, cell) = cell.split();
        let chunk = &mut self.chunks[id - self.first];
        if chunk.present | volume.gained != chunk.present {
            chunk.add_planes(volume.gained);
        }
        self.pressures[id - self.first][cell] = chunk.write_one(self.table, cell, &volume.air);
        if let Some(zone) = chunk.zone(cell) {
            self.zones.wake(zone);
            if volume.gained != Quantities::default() && self.zones.lacks(zone, volume.gained) {
                notes.gained_by_zones.push((zone as u32, volume.gained));
            }
        }
        notes.gained |= volume.gained;
        if notes.changed_chunks.last() != Some(&(id as u32)) {
            notes.changed_chunks.push(id as u32);
        }
    }
}

impl Atmosphere {
    /// Cuts the map into exactly `count` regions, of which some may be empty.
    pub(in crate::station) fn regions(&mut self, count: usize) -> impl Iterator<Item = Region<'_>> {
        let Self { table, grid, zones, .. } = self;
        let (mut chunks, mut pressures) = (&mut grid.chunks[..], &mut grid.pressures[..]);
        let (table, zones, all) = (&*table, &*zones, chunks.len());
        (0..count).map(move |region| {
            let (first, end) = (all * region / count, all * (region + 1) / count);
            let chunks = chunks.split_off_mut(..end - first).unwrap_or_default();
            let pressures = pressures.split_off_mut(..end - first).unwrap_or_default();
            Region { table, zones, first, chunks, pressures }
        })
    }

    /// Acts on what all threads have noted, and leaves their notes empty.
    pub(in crate::station) fn act_on<'a>(&mut self, all: impl Iterator<Item = &'a mut Notes>) {
        let mut bookings: Option<&mut Bookings> = None;
        for notes in all {
            for (zone, quantities) in notes.gained_by_zones.drain(..) {
                self.zones.note_quantities(zone as usize, quantities);
            }
            self.fire.note(&self.table, std::mem::take(&mut notes.gained));
            self.fire.watch_all(&notes.changed_chunks);
            self.grid.stamp_all(&notes.changed_chunks);
            notes.changed_chunks.clear();
            match &mut bookings {
                Some(bookings) => bookings.take_from(&mut notes.bookings),
                None => bookings = Some(&mut notes.bookings),
            }
        }
        if let Some(bookings) = bookings {
            bookings.move_to(&mut self.ledger);
        }
    }
}

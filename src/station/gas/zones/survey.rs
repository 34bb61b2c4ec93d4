//! The part of a rebuild that needs only one chunk: finding its patches that are in no zone.
//!
//! What joining them needs is copied out into a few compact lists, because fetching a chunk again
//! for each of its neighbours would cost several times the rest of the rebuild.

use std::ops::Range;

use super::ZoneStatus;
use crate::station::gas::air::Quantities;
use crate::station::gas::cells::{Cells, DOWN, UP};
use crate::station::gas::chunk::{Chunk, NO_PATCH, NO_ZONE, Patch};
use crate::station::pos::Pos;

/// A patch that is in no zone.
#[derive(Clone, Copy)]
pub(super) struct LoosePatch {
    pub cells: Cells,
    /// The quantities that it holds, and perhaps more.
    pub present: Quantities,
    /// Its index in its chunk, and its first cell there.
    pub index: u8,
    pub first_cell: u8,
    pub groups: u8,
    pub leaves_deck: bool,
}

/// A copy of a chunk's fields of these names, and where its loose patches are listed.
#[derive(Clone)]
pub(super) struct SurveyedChunk {
    pub id: u32,
    pub origin: Pos,
    pub neighbours: [u32; 6],
    pub present: Quantities,
    pub crossed: u8,
    pub is_breached: bool,
    pub patches: Range<usize>,
}

/// Some chunks, and their loose patches. Those of one chunk are in the order of their first cells.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Survey {
    pub chunks: Vec<SurveyedChunk>,
    pub patches: Vec<LoosePatch>,
}

impl Survey {
    /// Takes a chunk's patches out of their invalidated zones, cuts them anew where the tiles have
    /// changed, and lists them.
    pub fn add(&mut self, id: usize, chunk: &mut Chunk, status: &[ZoneStatus]) {
        let start = self.patches.len();
        let (mut uncovered, mut with_every_plane) = (chunk.open, Cells::NONE);
        for index in 0..chunk.patches.len() {
            let Patch { cells, zone, .. } = chunk.patches[index];
            let Some(old) = status.get(zone as usize) else { continue };
            if old.invalidated {
                if old.present | chunk.present == old.present {
                    with_every_plane |= cells;
                }
                if cells.widened() & chunk.open != cells {
                    cells.fill(&mut chunk.labels, NO_PATCH);
                    let patch = &mut chunk.patches[index];
                    (patch.cells, patch.groups, patch.zone) = (Cells::NONE, 0, NO_ZONE);
                    continue;
                }
                self.list(chunk, index);
            }
            uncovered = uncovered & !cells;
        }
        self.cut(chunk, uncovered);

        let patches = &mut self.patches[start..];
        patches.sort_unstable_by_key(|patch| patch.first_cell);
        // Where a zone had all the chunk's gases, reading its planes would most likely confirm that.
        for patch in patches.iter_mut().filter(|patch| !(patch.cells & with_every_plane).any()) {
            patch.present = chunk.quantities_in(patch.cells);
        }
        let &mut Chunk { origin, neighbours, present, crossed, is_breached, .. } = chunk;
        let (id, patches) = (id as u32, start..self.patches.len());
        let chunk =
            SurveyedChunk { id, origin, neighbours, present, crossed, is_breached, patches };
        self.chunks.push(chunk);
    }

    /// Cuts open cells that are in no patch into new ones, and lists those.
    fn cut(&mut self, chunk: &mut Chunk, mut left: Cells) {
        let mut index = 0;
        while let Some(cell) = left.iter().next() {
            let cells = if left == Cells::ALL { left } else { Cells::one(cell).flood(left) };
            left = left & !cells;
            index += chunk.patches[index..].iter().take_while(|patch| patch.cells.any()).count();
            match chunk.patches.get_mut(index) {
                Some(unused) => *unused = Patch::new(cells),
                None => chunk.patches.push(Patch::new(cells)),
            }
            cells.fill(&mut chunk.labels, index as u8);
            self.list(chunk, index);
        }
        chunk.patches.shrink_to_fit();
    }

    fn list(&mut self, chunk: &Chunk, index: usize) {
        let Patch { cells, groups, .. } = chunk.patches[index];
        self.patches.push(LoosePatch {
            cells,
            present: chunk.present,
            index: index as u8,
            first_cell: cells.iter().next().unwrap_or_default() as u8,
            groups: groups.count_ones() as u8,
            leaves_deck: chunk.crossed >> DOWN != 0
                && ((chunk.faces[DOWN] | chunk.faces[UP]) & cells).any(),
        });
    }

    /// Moves all that `other` lists to the end of this.
    pub fn append(&mut self, other: &mut Self) {
        let shift = self.patches.len();
        self.chunks.extend(other.chunks.drain(..).map(|chunk| SurveyedChunk {
            patches: chunk.patches.start + shift..chunk.patches.end + shift,
            ..chunk
        }));
        self.patches.append(&mut other.patches);
    }
}

//! The chunks of the map, found by position or by number.
//!
//! Chunks are never moved or removed, so a [`CellId`] lasts. Chunk 0 is the *void*: all space,
//! at no position, and the neighbour of every chunk that has no other. Open faces and pressures
//! follow each edit at once; zones catch up before the next pass.

use std::sync::atomic::{AtomicU64, Ordering};

use bevy_platform::collections::HashMap;

use super::cells::{AREA, Cells, DOWN, SIDE, STEPS};
use super::chunk::{Chunk, Pressures};
use super::halo::GhostSlots;
use crate::station::pos::Pos;

pub(super) const VOID: usize = 0;

/// The slot of a cell in one [`Atmosphere`](super::Atmosphere), for access with no look-up.
///
/// It lasts through edits and growth, but is not saved: keep the [`Pos`] too, and resolve it again
/// when [`cells_version`](super::Atmosphere::cells_version) changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId(u32);

impl CellId {
    /// Stands for every cell of space that has no slot. It reads as vacuum.
    pub const VOID: Self = Self(0);

    /// Its place in [`pressures`](super::Atmosphere::pressures).
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) fn new(chunk: usize, cell: usize) -> Self {
        Self((chunk * AREA + cell) as u32)
    }

    /// The slot whose [`index`](Self::index) this is.
    #[inline(always)]
    pub(in crate::station) const fn from_index(index: u32) -> Self {
        Self(index)
    }

    /// The chunk, and the cell within it.
    #[inline(always)]
    pub(super) const fn split(self) -> (usize, usize) {
        (self.index() / AREA, self.index() % AREA)
    }
}

/// A number that no other call in this process returns, and never 0. No result depends on it.
fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(super) struct Grid {
    by_origin: HashMap<Pos, u32>,
    /// The chunks. `pressures`, `ghost_slots` and `stamps` have the same indices.
    pub chunks: Vec<Chunk>,
    pub pressures: Vec<Pressures>,
    pub ghost_slots: Vec<GhostSlots>,
    /// The `clock` at each chunk's last change.
    pub stamps: Vec<u64>,
    /// A count of changes, which lets a reader ask what has changed since it last looked.
    pub clock: u64,
    /// Tells this grid from any other, such as the one that a load replaced.
    pub identity: u64,
    /// Changes whenever a chunk is added.
    pub version: u64,
    /// The lowest and highest corners of the box around all chunks' origins.
    pub origin_bounds: Option<(Pos, Pos)>,
}

impl Grid {
    pub fn new() -> Self {
        let mut grid = Self {
            by_origin: HashMap::default(),
            chunks: Vec::new(),
            pressures: Vec::new(),
            ghost_slots: Vec::new(),
            stamps: Vec::new(),
            clock: 0,
            identity: unique(),
            version: 0,
            origin_bounds: None,
        };
        grid.push(Chunk::new(Pos::default()));
        grid
    }

    fn push(&mut self, chunk: Chunk) {
        self.chunks.push(chunk);
        self.pressures.push([0.0; AREA]);
        self.ghost_slots.push(GhostSlots::default());
        self.stamps.push(0);
        self.version = unique();
    }

    /// Adds a chunk where there is none.
    pub fn insert(&mut self, mut chunk: Chunk) -> usize {
        let id = self.chunks.len();
        assert!(u32::try_from(id * AREA).is_ok(), "a map has room for 2^24 chunks");
        for (face, [dx, dy, dz]) in STEPS.into_iter().enumerate() {
            let origin = chunk.origin.offset(dx * SIDE as i32, dy * SIDE as i32, dz);
            if let Some(&other) = origin.and_then(|origin| self.by_origin.get(&origin)) {
                chunk.neighbours[face] = other;
                self.chunks[other as usize].neighbours[face ^ 1] = id as u32;
            }
        }
        self.by_origin.insert(chunk.origin, id as u32);
        let (low, high) = self.origin_bounds.unwrap_or((chunk.origin, chunk.origin));
        self.origin_bounds = Some((low.corners(chunk.origin).0, high.corners(chunk.origin).1));
        self.push(chunk);
        self.stamp(id);
        id
    }

    pub fn cell(&self, pos: Pos) -> CellId {
        let (origin, cell) = Chunk::locate(pos);
        self.by_origin.get(&origin).map_or(CellId::VOID, |&id| CellId::new(id as usize, cell))
    }

    pub fn stamp(&mut self, chunk: usize) {
        self.clock += 1;
        self.stamps[chunk] = self.clock;
    }

    pub fn stamp_all(&mut self, chunks: &[u32]) {
        self.clock += u64::from(!chunks.is_empty());
        chunks.iter().for_each(|&chunk| self.stamps[chunk as usize] = self.clock);
    }

    /// The cells of a chunk that have a member of `set` behind `face`.
    pub fn facing(&self, id: usize, face: usize, set: impl Fn(&Chunk) -> Cells) -> Cells {
        let chunk = &self.chunks[id];
        let other = &self.chunks[chunk.neighbours[face] as usize];
        set(chunk).step(face ^ 1) | set(other).cross(face ^ 1)
    }

    /// The cell behind a face of another. Where there is no chunk, it is a cell of the void.
    pub fn beside(&self, at: CellId, face: usize) -> CellId {
        let ((id, cell), [dx, dy, dz]) = (at.split(), STEPS[face]);
        let (x, y) = ((cell % SIDE) as i32 + dx, (cell / SIDE) as i32 + dy);
        let stays = dz == 0 && [x, y].iter().all(|along| (0..SIDE as i32).contains(along));
        let id = if stays { id } else { self.chunks[id].neighbours[face] as usize };
        CellId::new(id, y as usize % SIDE * SIDE + x as usize % SIDE)
    }

    /// Works out which faces of a chunk's cells are open.
    pub fn find_faces(&mut self, id: usize) {
        let faces: [Cells; 6] = std::array::from_fn(|face| {
            let passable = |chunk: &Chunk| if face < DOWN { chunk.open } else { chunk.hatches };
            passable(&self.chunks[id]) & self.facing(id, face, passable)
        });
        let built = |face| self.facing(id, face, |chunk| chunk.built);
        let enclosed = (0..DOWN).fold(Cells::ALL, |enclosed, face| enclosed & built(face));
        let chunk = &mut self.chunks[id];
        chunk.is_breached = (chunk.open & !enclosed).any();
        (chunk.faces, chunk.crossed, chunk.open_groups) = (faces, 0, chunk.open.groups());
        for (face, cells) in faces.into_iter().enumerate() {
            chunk.crossed |= u8::from(cells.cross(face).any()) << face;
        }
    }

    /// The cells of other chunks that have an open face to one of `cells`.
    pub fn beyond(&self, id: usize, cells: Cells) -> [(usize, Cells); 6] {
        let Chunk { neighbours, faces, .. } = &self.chunks[id];
        std::array::from_fn(|face| (neighbours[face] as usize, (cells & faces[face]).cross(face)))
    }

    /// The chunks that are not all space, in the order of their positions.
    pub fn in_order(&self) -> Vec<usize> {
        let built = |&id: &usize| self.chunks[id].built.any();
        let mut ids: Vec<_> = (0..self.chunks.len()).filter(built).collect();
        ids.sort_unstable_by_key(|&id| self.chunks[id].origin);
        ids
    }
}

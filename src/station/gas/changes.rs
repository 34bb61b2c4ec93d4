//! Looking at the map a chunk at a time: all of it, or what changed since the last look.

use std::fmt;

use super::Atmosphere;
use super::cells::SIDE;
use super::chunk::Chunk;
use super::grid::CellId;
use super::tile::Tile;
use crate::station::pos::Pos;

/// How far one reader has followed the changes. Keep one in a `Local`.
///
/// It is not saved. A new one, or one from before a load, sees every chunk as changed.
#[derive(Clone, Debug, Default)]
pub struct ChangeCursor {
    grid: u64,
    clock: u64,
}

/// A square of cells on one deck.
#[derive(Clone, Copy)]
pub struct ChunkView<'a> {
    id: usize,
    chunk: &'a Chunk,
}

impl<'a> ChunkView<'a> {
    /// The cells along each side.
    pub const SIDE: usize = SIDE;

    /// The position of its top left cell.
    pub fn origin(self) -> Pos {
        self.chunk.origin
    }

    /// Its cells that are not space, in order.
    pub fn cells(self) -> impl Iterator<Item = (Pos, CellId, Tile)> + 'a {
        let Self { id, chunk } = self;
        chunk
            .built
            .iter()
            .map(move |cell| (chunk.pos(cell), CellId::new(id, cell), chunk.tile(cell)))
    }
}

impl fmt::Debug for ChunkView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChunkView").field("origin", &self.origin()).finish_non_exhaustive()
    }
}

impl Atmosphere {
    /// The chunks that are not all space, in the order of their positions.
    pub fn chunks(&self) -> impl Iterator<Item = ChunkView<'_>> {
        self.grid.in_order().into_iter().map(|id| ChunkView { id, chunk: &self.grid.chunks[id] })
    }

    /// The chunks whose tiles, air or fire may have changed since `cursor` was last passed here,
    /// in no fixed order. With no change it costs nothing, and otherwise a comparison a chunk.
    pub fn changed_chunks<'a>(
        &'a self,
        cursor: &mut ChangeCursor,
    ) -> impl Iterator<Item = ChunkView<'a>> + use<'a> {
        let grid = &self.grid;
        let seen = if cursor.grid == grid.identity { cursor.clock } else { 0 };
        *cursor = ChangeCursor { grid: grid.identity, clock: grid.clock };
        let ids = 1..if seen < grid.clock { grid.chunks.len() } else { 1 };
        ids.filter(move |&id| grid.stamps[id] > seen)
            .map(|id| ChunkView { id, chunk: &grid.chunks[id] })
    }
}

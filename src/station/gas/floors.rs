//! Numbers the floor cells in the map's order, so that picking one takes no pass over the map.

use super::Atmosphere;
use super::cells::Cells;
use super::chunk::Chunk;
use crate::station::pos::Pos;

/// The chunks in the order of their positions, each with the count of floors up to its last cell.
pub(super) type FloorCounts = Vec<(usize, u64)>;

fn floors(chunk: &Chunk) -> Cells {
    chunk.open & !(chunk.doors | chunk.hatches | chunk.shut_hatches)
}

impl Atmosphere {
    fn floor_counts(&self) -> &FloorCounts {
        self.floor_counts.get_or_init(|| {
            let count = |total: &mut u64, id: usize| {
                *total += floors(&self.grid.chunks[id]).len() as u64;
                Some((id, *total))
            };
            self.grid.in_order().into_iter().scan(0, count).collect()
        })
    }

    /// How many cells are [`Floor`](super::Tile::Floor).
    pub(in crate::station) fn floor_count(&self) -> u64 {
        self.floor_counts().last().map_or(0, |&(_, count)| count)
    }

    /// The floor that has `number` others before it in the order of [`chunks`](Self::chunks).
    pub(in crate::station) fn floor(&self, number: u64) -> Option<Pos> {
        let counts = self.floor_counts();
        let &(id, end) = counts.get(counts.partition_point(|&(_, end)| end <= number))?;
        let (chunk, from_end) = (&self.grid.chunks[id], (end - number) as usize);
        let floors = floors(chunk);
        floors.iter().nth(floors.len() - from_end).map(|cell| chunk.pos(cell))
    }
}

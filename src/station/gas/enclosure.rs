//! A room as people mean it: the floor that walls and doors enclose, whatever is open or shut.

use bevy_platform::collections::HashMap;

use super::Atmosphere;
use super::cells::{Cells, DOWN};
use crate::station::pos::Pos;

impl Atmosphere {
    /// The cells of the room around `pos`, in order. It costs in proportion to the room.
    ///
    /// A room is the floors and hatches of one deck that are joined with no door between them. A
    /// door, open or shut, is a room by itself, and a wall or space is in none.
    pub fn room_cells(&self, pos: Pos) -> Vec<Pos> {
        let (chunks, (first, cell)) = (&self.grid.chunks, self.cell(pos).split());
        if chunks[first].doors.contains(cell) {
            return vec![pos];
        }
        let (mut room, mut front) = (HashMap::new(), vec![(first, Cells::one(cell))]);
        while let Some((id, seeds)) = front.pop() {
            let (chunk, known) = (&chunks[id], room.entry(id).or_insert(Cells::NONE));
            let left = chunk.open & !chunk.doors & !*known;
            let reached = (seeds & left).flood(left);
            *known |= reached;
            let beyond = self.grid.beyond(id, reached).into_iter().take(DOWN);
            front.extend(beyond.filter(|(_, cells)| cells.any()));
        }
        let mut all = Vec::new();
        for (id, cells) in room {
            all.extend(cells.iter().map(|cell| chunks[id].pos(cell)));
        }
        all.sort_unstable();
        all
    }
}

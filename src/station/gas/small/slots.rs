//! Numbers the groups of a small zone in reading order, with no sort and no search among them.
//!
//! A zone's patches come by the position of their chunks. So the chunks of one *band*, which lie in
//! a row of the map, follow each other from west to east.

use super::layout::Group;
use crate::station::gas::cells::{Bits, EAST, NORTH, SIDE, SOUTH, WEST};
use crate::station::gas::chunk::Chunk;
use crate::station::gas::grid::CellId;
use crate::station::gas::zones::Zone;

/// The groups in one row of a chunk, and in all of it.
const ROW: usize = SIDE / 4;
const ALL: usize = ROW * SIDE;

/// The slots of a zone's groups in one chunk.
pub(super) struct Slots {
    chunk: u32,
    /// The row and the column of the chunk's origin.
    origin: (i32, i32),
    groups: u64,
    /// By group, after the last row of the chunk to the north, and before the first of the one to
    /// the south. A group that is not there lies behind shut faces, so slot 0 stands for it.
    slots: [u16; ROW + ALL + ROW],
}

/// Fills `groups`, which has room for just those of `zone`. `tables` is working memory.
pub(super) fn lay_out(
    zone: &Zone,
    chunks: &[Chunk],
    tables: &mut Vec<Slots>,
    groups: &mut [Group],
) {
    tables.clear();
    for (patch, &(chunk, _)) in zone.members(chunks).zip(&zone.patches) {
        match tables.last_mut().filter(|last| last.chunk == chunk) {
            Some(last) => last.groups |= patch.groups,
            None => {
                let origin = chunks[chunk as usize].origin;
                let origin = (origin.y, origin.x);
                tables.push(Slots { chunk, origin, groups: patch.groups, slots: [0; _] });
            }
        }
    }
    number(tables);
    join_bands(tables);

    let (mut out, mut table) = (groups.iter_mut(), 0);
    for (patch, &(chunk, _)) in zone.members(chunks).zip(&zone.patches) {
        table += usize::from(tables[table].chunk != chunk);
        let (slots, faces) = (&tables[table].slots, &chunks[chunk as usize].faces);
        let open = |face: usize| faces[face] & patch.cells;
        let (west, east, north, south) = (open(WEST), open(EAST), open(NORTH), open(SOUTH));
        let in_patch = patch.groups.count_ones() as u8;
        for (group, out) in Bits(patch.groups).zip(&mut out) {
            *out = Group {
                first_cell: CellId::new(chunk as usize, group * 4),
                slot: slots[ROW + group],
                north: slots[group],
                south: slots[2 * ROW + group],
                in_patch,
                lanes: patch.cells.lanes(group) as u8,
                faces: [
                    west.lanes(group) as u8,
                    east.lanes(group) as u8,
                    north.lanes(group) as u8,
                    south.lanes(group) as u8,
                ],
            };
        }
    }
}

fn number(tables: &mut [Slots]) {
    let mut next = 0;
    for band in tables.chunk_by_mut(|a, b| a.origin.0 == b.origin.0) {
        // Each entry counts its row's slots at first, and then holds the next that is free.
        let mut rows = [0; SIDE];
        for table in &*band {
            let pairs = table.groups - (table.groups >> 1 & 0x5555_5555_5555_5555);
            let counts = (pairs & 0x3333_3333_3333_3333) + (pairs >> 2 & 0x3333_3333_3333_3333);
            for (row, slots) in rows.iter_mut().enumerate() {
                *slots += 4 * (counts >> (ROW * row) & 15) as u16;
            }
        }
        for row in &mut rows {
            next += std::mem::replace(row, next);
        }
        for table in band {
            for group in Bits(table.groups) {
                table.slots[ROW + group] = rows[group / ROW];
                rows[group / ROW] += 4;
            }
        }
    }
}

/// Lets each two chunks that lie north and south of each other know of the other's nearest row.
fn join_bands(tables: &mut [Slots]) {
    let mut upper = 0;
    for lower in 0..tables.len() {
        let (y, x) = tables[lower].origin;
        let Some(y) = y.checked_sub(SIDE as i32) else { continue };
        while tables[upper].origin < (y, x) {
            upper += 1;
        }
        if tables[upper].origin == (y, x) {
            let (above, below) = tables.split_at_mut(lower);
            let (north, south) = (&mut above[upper].slots, &mut below[0].slots);
            south[..ROW].copy_from_slice(&north[ALL..][..ROW]);
            north[ROW + ALL..].copy_from_slice(&south[ROW..][..ROW]);
        }
    }
}

//! The shape of a stirred zone: its cells, its rooms, and the openings that join those.
//!
//! It is worked out when the zone is first stirred, and kept until the zone changes or falls asleep. All
//! its orders follow from positions, so it is the same after a load.

use super::network::{Link, Network, Room};
use super::orifice::Orifice;
use crate::station::elimination::Elimination;
use crate::station::gas::air::Air;
use crate::station::gas::cells::{DOWN, EAST, SOUTH, UP};
use crate::station::gas::grid::{CellId, Grid};
use crate::station::gas::vent::FACE_M2;
use crate::station::gas::zones::Zone;

/// A larger leak counts as this. It empties any room in no time, and more would only cost precision.
const LARGEST_LEAK_M2: f64 = 1e4;

/// An open face within a room, from a cell to the next along an axis.
#[derive(Clone, Copy)]
pub(super) struct Face {
    pub cells: [u32; 2],
    pub axis: u8,
}

/// Where a link of the network is.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    /// The second is one past the last cell if the opening leads outside.
    pub cells: [usize; 2],
    /// The face of the first cell that it is in. A leak has none.
    pub face: Option<usize>,
}

/// What a tick has made of the zone, until that is stored.
#[derive(Default)]
pub(super) struct Outcome {
    /// For each cell, each of the zone's quantities.
    pub amounts: Vec<f64>,
    pub winds: Vec<[f64; 3]>,
    /// What left through holes, less what came in. So its amounts may be negative.
    pub vented: Air,
    pub emptied: bool,
}

pub(in crate::station::gas) struct Plan {
    /// In the order of the rows of `potentials`. All else names a cell by its index here.
    pub(super) cells: Vec<CellId>,
    /// Each cell's slot in the upper half and its index in the lower, sorted.
    indices: Vec<u64>,
    pub(super) room_of: Vec<u32>,
    pub(super) faces: Vec<Face>,
    /// The cells as a network of equal conductances, with each room by itself.
    pub(super) potentials: Elimination,
    /// One for each link of `network`. Those after the first `fixed_openings` are this tick's leaks.
    pub(super) openings: Vec<Opening>,
    fixed_openings: usize,
    pub(super) network: Network,
    pub(super) outcome: Outcome,
}

impl Plan {
    pub(super) fn of(zone: &Zone, grid: &Grid) -> Self {
        let mut placed = Vec::with_capacity(zone.cells);
        for (patch, &(id, _)) in zone.members(&grid.chunks).zip(&zone.patches) {
            placed.extend(patch.cells.iter().map(|cell| {
                let pos = grid.chunks[id as usize].pos(cell);
                (CellId::new(id as usize, cell), [pos.x, pos.y])
            }));
        }
        dissect(&mut placed);
        let cells: Vec<CellId> = placed.into_iter().map(|(cell, _)| cell).collect();
        let mut indices: Vec<u64> =
            (0..).zip(&cells).map(|(index, cell)| (cell.index() as u64) << 32 | index).collect();
        indices.sort_unstable();

        let is_door = |cell: CellId| grid.chunks[cell.split().0].doors.contains(cell.split().1);
        let (mut faces, mut openings) = (Vec::new(), Vec::new());
        for (index, &cell) in cells.iter().enumerate() {
            for face in 0..6 {
                let ((id, local), other) = (cell.split(), grid.beside(cell, face));
                let is_built = grid.chunks[other.split().0].built.contains(other.split().1);
                if face < DOWN && !is_built {
                    openings.push(Opening { cells: [index, cells.len()], face: Some(face) });
                } else if matches!(face, EAST | SOUTH | UP)
                    && grid.chunks[id].faces[face].contains(local)
                {
                    let ends = [index, index_of(&indices, other)];
                    if face == UP || is_door(cell) || is_door(other) {
                        openings.push(Opening { cells: ends, face: Some(face) });
                    } else {
                        faces
                            .push(Face { cells: ends.map(|end| end as u32), axis: face as u8 / 2 });
                    }
                }
            }
        }
        let mut potentials =
            Elimination::in_order(cells.len(), faces.iter().map(|face| face.cells));
        let entries: Vec<_> =
            faces.iter().filter_map(|face| potentials.entry(face.cells)).collect();
        potentials.factor(entries.into_iter().map(|entry| (entry, 1.0)));

        let mut room_of = potentials.connected_sets();
        let is_doorway = |index: usize| cells.get(index).is_some_and(|&cell| is_door(cell));
        let network = join_rooms(&mut room_of, &openings, &is_doorway);
        let (fixed_openings, outcome) = (openings.len(), Outcome::default());
        Self {
            cells,
            indices,
            room_of,
            faces,
            potentials,
            openings,
            fixed_openings,
            network,
            outcome,
        }
    }

    /// Replaces the leaks, each of which must be in one of the zone's cells.
    pub(super) fn set_leaks(&mut self, leaks: impl Iterator<Item = (CellId, f64)>) {
        let Self { cells, indices, room_of, openings, fixed_openings, network, .. } = self;
        openings.truncate(*fixed_openings);
        network.links.truncate(*fixed_openings);
        for (cell, area_m2) in leaks {
            // The order in which they come may differ after a load, so they are kept in that of the cells.
            // Those of one cell add up in the order of their areas, which is how they are given.
            let index = index_of(indices, cell);
            let earlier = openings[*fixed_openings..].partition_point(|leak| leak.cells[0] < index);
            let at = *fixed_openings + earlier;
            if openings.get(at).is_none_or(|leak| leak.cells[0] != index) {
                let rooms = [room_of[index] as usize, network.outside()];
                openings.insert(at, Opening { cells: [index, cells.len()], face: None });
                network.links.insert(at, Link::new(rooms, Orifice::default(), None));
            }
            let orifice = &mut network.links[at].orifice;
            orifice.area_m2 = (orifice.area_m2 + area_m2).min(LARGEST_LEAK_M2);
        }
    }
}

fn index_of(indices: &[u64], cell: CellId) -> usize {
    indices[indices.partition_point(|&entry| entry >> 32 < cell.index() as u64)] as u32 as usize
}

/// Makes the network of the rooms, and renumbers `room_of` to match it.
fn join_rooms(
    room_of: &mut [u32],
    openings: &[Opening],
    is_doorway: &dyn Fn(usize) -> bool,
) -> Network {
    let count = room_of.iter().max().map_or(0, |last| last + 1);
    // An edge from each room to itself joins nothing, and tells which row the room gets.
    let mut edges: Vec<_> = (0..count).map(|room| [room; 2]).collect();
    let inner =
        |opening: &Opening| Some([room_of[opening.cells[0]], *room_of.get(opening.cells[1])?]);
    edges.extend(openings.iter().filter_map(inner));
    let matrix = Elimination::new(count as usize, &mut edges, usize::MAX);
    let matrix = matrix.expect("with no limit, elimination does not give up");

    let mut rooms = vec![Room::new(0.0, false); count as usize];
    for (index, room) in room_of.iter_mut().enumerate() {
        *room = edges[*room as usize][0];
        let own = &mut rooms[*room as usize];
        *own = Room::new(own.cells + 1.0, is_doorway(index));
    }
    rooms.push(Room::new(1.0, false));
    let links = openings.iter().map(|opening| {
        let ends = opening.cells.map(|cell| room_of.get(cell).copied().unwrap_or(count));
        let [first, second] = opening.cells.map(is_doorway);
        let orifice = Orifice { area_m2: FACE_M2, is_free: [second && !first, first && !second] };
        let entry = (ends[1] != count).then(|| matrix.entry(ends)).flatten();
        Link::new(ends.map(|room| room as usize), orifice, entry)
    });
    let links = links.collect();
    Network::new(rooms, links, matrix)
}

/// Orders cells by nested dissection: those on either side of a line across the middle, each ordered in
/// the same way, and then those on the line. Eliminating them in that order joins few pairs.
fn dissect(cells: &mut [(CellId, [i32; 2])]) {
    if cells.len() < 3 {
        return;
    }
    let [(left, width), (top, height)] = [0, 1].map(|axis| {
        let along = || cells.iter().map(|(_, at)| i64::from(at[axis]));
        let low = along().min().unwrap_or(0);
        (low, along().max().unwrap_or(0) - low)
    });
    let (axis, line) = if width >= height { (0, left + width / 2) } else { (1, top + height / 2) };
    let mut done = 0;
    for side in [std::cmp::Ordering::Less, std::cmp::Ordering::Greater] {
        let start = done;
        for at in start..cells.len() {
            if i64::from(cells[at].1[axis]).cmp(&line) == side {
                cells.swap(at, done);
                done += 1;
            }
        }
        dissect(&mut cells[start..done]);
    }
}

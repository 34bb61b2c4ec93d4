//! Which walls touch the air of a chunk, and what lies at their faces. It follows from the tiles.

use crate::station::gas::cells::{AREA, Cells, DOWN, EAST, NORTH, SOUTH, WEST};
use crate::station::gas::chunk::Chunk;
use crate::station::gas::grid::{CellId, Grid};

/// A *slot* stands for the air at a face. The chunk's own cells come first, then this for a face with
/// no air, and then the cells of other chunks.
pub(super) const NO_AIR: usize = AREA;
/// A wall that touches a chunk reaches at most two cells beyond it, so there are fewer slots than this.
pub(super) const SLOTS: usize = 2 * AREA;

/// A wall or a shut door with two or more faces to air or to the outside.
#[derive(Clone, Copy)]
pub(super) struct Wall {
    /// What is to its west, east, north and south.
    pub slots: [u16; 4],
    /// How many of its faces are to space.
    pub outside_faces: u8,
}

pub(super) struct Layout {
    /// The walls with no face to space, and then the others. Each part is in an order that follows from
    /// positions alone.
    pub walls: Vec<Wall>,
    pub inner_walls: usize,
    /// The cells of the slots after [`NO_AIR`].
    pub foreign: Vec<CellId>,
    /// The groups with a cell that touches one of the walls.
    pub groups: u64,
}

/// A chunk and the eight around it. One at a corner counts only if a chunk beside both joins them,
/// since no wall can otherwise.
pub(super) fn around(grid: &Grid, id: usize) -> [u32; 9] {
    let beyond = |id: u32, face: usize| grid.chunks[id as usize].neighbours[face];
    let own = id as u32;
    let corner = |a, b| beyond(beyond(own, a), b).max(beyond(beyond(own, b), a));
    let [west, east, north, south] = [WEST, EAST, NORTH, SOUTH].map(|face| beyond(own, face));
    let (north_west, north_east) = (corner(NORTH, WEST), corner(NORTH, EAST));
    [
        own,
        west,
        east,
        north,
        south,
        north_west,
        north_east,
        corner(SOUTH, WEST),
        corner(SOUTH, EAST),
    ]
}

impl Layout {
    #[inline(never)]
    pub fn of(grid: &Grid, id: usize) -> Self {
        let solid = |chunk: &Chunk| chunk.built & !chunk.open;
        let chunk = &grid.chunks[id];
        let beyond =
            (0..DOWN).map(|face| (chunk.neighbours[face] as usize, chunk.open.cross(face)));
        let (mut walls, mut hull, mut foreign) = (Vec::new(), Vec::new(), Vec::new());
        let mut touched = Cells::NONE;
        for (owner, near) in [(id, chunk.open.widened())].into_iter().chain(beyond) {
            for cell in (near & solid(&grid.chunks[owner])).iter() {
                let sides = [WEST, EAST, NORTH, SOUTH]
                    .map(|face| grid.beside(CellId::new(owner, cell), face).split());
                let has_air =
                    |&(other, cell): &(usize, usize)| grid.chunks[other].open.contains(cell);
                let is_space = |side: &&(usize, usize)| !grid.chunks[side.0].built.contains(side.1);
                let outside_faces = sides.iter().filter(is_space).count();
                if sides.into_iter().filter(has_air).count() + outside_faces < 2 {
                    continue;
                }
                let slots = sides.map(|side| match side {
                    _ if !has_air(&side) => NO_AIR as u16,
                    (other, cell) if other == id => {
                        touched.set(cell, true);
                        cell as u16
                    }
                    (other, cell) => foreign_slot(&mut foreign, CellId::new(other, cell)),
                });
                let list = if outside_faces == 0 { &mut walls } else { &mut hull };
                list.push(Wall { slots, outside_faces: outside_faces as u8 });
            }
        }
        let inner_walls = walls.len();
        walls.append(&mut hull);
        Self { walls, inner_walls, foreign, groups: touched.groups() }
    }
}

fn foreign_slot(foreign: &mut Vec<CellId>, cell: CellId) -> u16 {
    let index = foreign.iter().position(|&known| known == cell).unwrap_or_else(|| {
        foreign.push(cell);
        foreign.len() - 1
    });
    (NO_AIR + 1 + index) as u16
}

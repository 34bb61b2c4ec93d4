//! The cells of a street map, and the tables that let a search cross many of them at once.
//!
//! Cells are indexed row by row inside a closed border, so every cell has eight neighbours. A
//! *jump point* for a heading is an open cell where a wall beside the way has just ended: only
//! there can a shortest path need to turn. Each table entry depends on the cells around it and on
//! one straight line, so an edit repairs the tables locally.

use super::Cell;
use super::bits::Bits;

/// East, south, west or north. It also names the diagonal between it and the heading to its right.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Heading(u8);

impl Heading {
    pub const ALL: [Self; 4] = [Self(0), Self(1), Self(2), Self(3)];

    #[inline]
    pub fn right(self) -> Self {
        Self((self.0 + 1) & 3)
    }

    #[inline]
    pub fn left(self) -> Self {
        Self((self.0 + 3) & 3)
    }

    #[inline]
    fn number(self) -> usize {
        usize::from(self.0 & 3)
    }

    #[inline]
    fn unit(self) -> [i32; 2] {
        [[1, 0], [0, 1], [-1, 0], [0, -1]][self.number()]
    }

    /// The cell `moves` further on. Beyond the top or left edge, it wraps to a very large one.
    #[inline]
    pub fn ahead(self, cell: Cell, moves: u32) -> Cell {
        let [x, y] = self.unit().map(|unit| unit * moves as i32);
        Cell::new(cell.x.wrapping_add_signed(x), cell.y.wrapping_add_signed(y))
    }

    /// How far `to` lies beyond `from` in this heading.
    #[inline]
    pub fn distance(self, from: Cell, to: Cell) -> i32 {
        let [x, y] = self.unit();
        x * (to.x as i32 - from.x as i32) + y * (to.y as i32 - from.y as i32)
    }

    /// The hint that a straight run from a cell meets a jump point before a wall.
    #[inline]
    pub fn jump_hint(self) -> u8 {
        1 << self.number()
    }

    /// The hint that the diagonal move from a cell is allowed.
    #[inline]
    pub fn diagonal_hint(self) -> u8 {
        16 << self.number()
    }
}

/// Where straight runs in one heading stop: at closed cells, the border and jump points.
#[derive(Clone, PartialEq, Eq)]
struct StopTable {
    /// A bit for each cell at which a run stops. The next cell in the heading is the next bit, so a
    /// run is scanned a word at a time.
    stops: Bits,
    origin: isize,
    per_x: isize,
    per_y: isize,
    /// What a move in the heading adds to a cell's index.
    step: isize,
}

impl StopTable {
    #[inline]
    fn bit(&self, cell: Cell) -> usize {
        (self.origin + self.per_x * cell.x as isize + self.per_y * cell.y as isize) as usize
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Grid {
    width: u32,
    height: u32,
    /// For each index, whether its cell is open.
    open: Bits,
    /// For each index, the jump and diagonal hints of all four [`Heading`]s. A closed cell has
    /// none.
    hints: Box<[u8]>,
    /// One table for each heading.
    stop_tables: [StopTable; 4],
}

impl Grid {
    pub(super) fn new(width: u32, height: u32, mut is_open: impl FnMut(Cell) -> bool) -> Self {
        let (w, h) = (width as isize, height as isize);
        // One closed column serves as the border of both the row before it and the row after.
        let len = ((w + 1) * (h + 2) + 1) as usize;
        let table = |origin, per_x, per_y, step| StopTable {
            stops: Bits::new(((w + 1) * (h + 1)) as usize, true),
            origin,
            per_x,
            per_y,
            step,
        };
        let mut grid = Self {
            width,
            height,
            open: Bits::new(len, false),
            hints: vec![0; len].into(),
            stop_tables: [
                table(0, 1, w + 1, 1),
                table(0, h + 1, 1, w + 1),
                table(w - 1, -1, w + 1, -1),
                table(h - 1, h + 1, -1, -w - 1),
            ],
        };
        for y in 0..height {
            for cell in (0..width).map(|x| Cell::new(x, y)) {
                grid.open.set(grid.index(cell), is_open(cell));
            }
        }
        // A cell's hints need those of the cell ahead of it.
        let [east, south, west, north] = Heading::ALL;
        for y in 0..height {
            for cell in (0..width).map(|x| Cell::new(x, y)) {
                if grid.is_open(grid.index(cell)) {
                    grid.refresh(cell, west);
                    grid.refresh(cell, north);
                }
            }
        }
        for y in (0..height).rev() {
            for cell in (0..width).rev().map(|x| Cell::new(x, y)) {
                if grid.is_open(grid.index(cell)) {
                    grid.refresh(cell, east);
                    grid.refresh(cell, south);
                }
            }
        }
        grid
    }

    #[inline]
    pub(super) fn width(&self) -> u32 {
        self.width
    }

    #[inline]
    pub(super) fn height(&self) -> u32 {
        self.height
    }

    /// One more than the largest index.
    pub fn index_count(&self) -> usize {
        self.hints.len()
    }

    #[inline]
    pub fn index(&self, cell: Cell) -> usize {
        (cell.y as usize + 1) * (self.width as usize + 1) + cell.x as usize + 1
    }

    pub(super) fn cell(&self, index: u32) -> Cell {
        Cell::new(index % (self.width + 1) - 1, index / (self.width + 1) - 1)
    }

    /// What a move adds to a cell's index.
    #[inline]
    pub fn step(&self, heading: Heading) -> isize {
        self.stop_tables[heading.number()].step
    }

    #[inline]
    pub(super) fn is_open(&self, index: usize) -> bool {
        self.open.get(index)
    }

    /// The first index of each run of open cells, and the index after its last, in turn.
    pub(super) fn run_bounds(&self) -> impl Iterator<Item = u32> {
        self.open.changes()
    }

    #[inline]
    pub fn hints(&self, index: usize) -> u8 {
        self.hints[index]
    }

    /// The moves from a cell to the next closed cell or jump point.
    #[inline]
    pub fn moves_to_stop(&self, cell: Cell, heading: Heading) -> u32 {
        let table = &self.stop_tables[heading.number()];
        1 + table.stops.zeros_from(table.bit(cell) + 1)
    }

    /// Whether a wall on one `side` of the way ends at this cell, for one who comes in `heading`.
    #[inline]
    pub fn opens_out(&self, index: usize, heading: Heading, side: Heading) -> bool {
        let beside = index.wrapping_add_signed(self.step(side));
        self.is_open(beside) & !self.is_open(beside.wrapping_add_signed(-self.step(heading)))
    }

    pub(super) fn set_open(&mut self, cell: Cell, open: bool) {
        self.open.set(self.index(cell), open);
        for heading in Heading::ALL {
            let ahead = heading.ahead(cell, 1);
            for mut at in [heading.left().ahead(ahead, 1), ahead, heading.right().ahead(ahead, 1)] {
                // The edit shows directly in three cells of each lane. Behind them, a change is
                // passed on for as long as it makes one.
                for behind in 0.. {
                    let inside = at.x < self.width && at.y < self.height;
                    if !(inside && self.refresh(at, heading)) && behind >= 2 {
                        break;
                    }
                    at = heading.left().left().ahead(at, 1);
                }
            }
        }
    }

    /// Works out a cell's entries for one heading. Returns whether its hints changed.
    #[inline(always)]
    fn refresh(&mut self, cell: Cell, heading: Heading) -> bool {
        let index = self.index(cell);
        let (step, right) = (self.step(heading), self.step(heading.right()));
        let open = |offset| self.is_open(index.wrapping_add_signed(offset));
        let stop = !open(0)
            | self.opens_out(index, heading, heading.left())
            | self.opens_out(index, heading, heading.right());
        let (mut hints, ahead) = (0, index.wrapping_add_signed(step));
        if open(0) & open(step) {
            let table = &self.stop_tables[heading.number()];
            let next_is_jump = table.stops.get(table.bit(cell) + 1);
            hints |= self.hints[ahead] & heading.jump_hint();
            hints |= u8::from(next_is_jump) * heading.jump_hint();
            hints |= u8::from(open(right) & open(step + right)) * heading.diagonal_hint();
        }
        let table = &mut self.stop_tables[heading.number()];
        table.stops.set(table.bit(cell), stop);
        hints |= self.hints[index] & !(heading.jump_hint() | heading.diagonal_hint());
        std::mem::replace(&mut self.hints[index], hints) != hints
    }
}

//! Sets of a chunk's 16 × 16 cells, as 256 bits in reading order.
//!
//! Four cells in a row make a *group*, which is what one vector holds.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

use serde::{Deserialize, Serialize};

/// The cells along one side of a chunk.
pub(super) const SIDE: usize = 16;
/// The cells of a chunk.
pub(super) const AREA: usize = SIDE * SIDE;

/// The six faces of a cell or a chunk. `face ^ 1` is the opposite one.
pub(super) const WEST: usize = 0;
pub(super) const EAST: usize = 1;
pub(super) const NORTH: usize = 2;
pub(super) const SOUTH: usize = 3;
pub(super) const DOWN: usize = 4;
pub(super) const UP: usize = 5;
/// The step through each face.
pub(super) const STEPS: [[i32; 3]; 6] =
    [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]];

const WEST_COLUMN: u64 = 0x0001_0001_0001_0001;
const EAST_COLUMN: u64 = WEST_COLUMN << 15;

/// The places of a word's set bits, lowest first.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub u64);

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let place = self.0.trailing_zeros() as usize & 63;
        self.0 &= self.0 - 1;
        Some(place)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cells([u64; 4]);

impl Cells {
    pub const NONE: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub fn one(cell: usize) -> Self {
        let mut cells = Self::NONE;
        cells.set(cell, true);
        cells
    }

    #[inline(always)]
    pub fn contains(&self, cell: usize) -> bool {
        self.0[cell / 64] >> (cell % 64) & 1 != 0
    }

    #[inline(always)]
    pub fn set(&mut self, cell: usize, member: bool) {
        let word = &mut self.0[cell / 64];
        *word = *word & !(1 << (cell % 64)) | u64::from(member) << (cell % 64);
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] != 0
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        let mut word = 0;
        std::iter::from_fn(move || {
            while *self.0.get(word)? == 0 {
                word += 1;
            }
            let place = self.0[word].trailing_zeros() as usize;
            self.0[word] &= self.0[word] - 1;
            Some((word * 64 + place) % AREA)
        })
    }

    /// Gives each member's place in `values` the same value.
    #[inline(always)]
    pub fn fill<T: Copy>(self, values: &mut [T; AREA], value: T) {
        for (word, values) in self.0.into_iter().zip(values.as_chunks_mut::<64>().0) {
            if word == u64::MAX {
                values.fill(value);
            } else {
                Bits(word).for_each(|cell| values[cell] = value);
            }
        }
    }

    /// The first and last cell of the rectangle around the members.
    pub fn corners(self) -> Option<(usize, usize)> {
        let first_row = self.iter().next()? / SIDE;
        let last_row = SIDE - 1 - self.groups().leading_zeros() as usize / 4;
        let rows = self.0[0] | self.0[1] | self.0[2] | self.0[3];
        let columns = (rows | rows >> 16 | rows >> 32 | rows >> 48) as u16;
        let (left, right) = (columns.trailing_zeros() as usize, columns.ilog2() as usize);
        Some((first_row * SIDE + left, last_row * SIDE + right))
    }

    /// Which of a group's four cells are members, as four bits.
    #[inline(always)]
    pub fn lanes(&self, group: usize) -> usize {
        (self.0[group / 16 % 4] >> (group % 16 * 4)) as usize & 15
    }

    #[inline(always)]
    pub fn add_lanes(&mut self, group: usize, lanes: usize) {
        self.0[group / 16 % 4] |= (lanes as u64) << (group % 16 * 4);
    }

    /// A bit for each group that has a member.
    pub fn groups(self) -> u64 {
        (0..4).fold(0, |groups, word| {
            let mut bits = self.0[word] | self.0[word] >> 2;
            bits = (bits | bits >> 1) & 0x1111_1111_1111_1111;
            bits = (bits | bits >> 3) & 0x0303_0303_0303_0303;
            bits = (bits | bits >> 6) & 0x000f_000f_000f_000f;
            bits = (bits | bits >> 12) & 0x0000_00ff_0000_00ff;
            groups | ((bits | bits >> 24) & 0xffff) << (word * 16)
        })
    }

    /// Where the members that stay in the chunk land, after a step through `face`.
    #[inline(always)]
    pub fn step(self, face: usize) -> Self {
        let [a, b, c, d] = self.0;
        Self(match face {
            WEST => self.0.map(|word| (word & !WEST_COLUMN) >> 1),
            EAST => self.0.map(|word| (word & !EAST_COLUMN) << 1),
            NORTH => [a >> 16 | b << 48, b >> 16 | c << 48, c >> 16 | d << 48, d >> 16],
            SOUTH => [a << 16, b << 16 | a >> 48, c << 16 | b >> 48, d << 16 | c >> 48],
            _ => [0; 4],
        })
    }

    /// Where the members that leave the chunk land in the next one, after a step through `face`.
    #[inline(always)]
    pub fn cross(self, face: usize) -> Self {
        Self(match face {
            WEST => self.0.map(|word| (word & WEST_COLUMN) << 15),
            EAST => self.0.map(|word| (word & EAST_COLUMN) >> 15),
            NORTH => [0, 0, 0, self.0[0] << 48],
            SOUTH => [self.0[3] >> 48, 0, 0, 0],
            _ => self.0,
        })
    }

    /// The members and the cells beside them.
    #[inline(always)]
    pub fn widened(self) -> Self {
        self | self.step(WEST) | self.step(EAST) | self.step(NORTH) | self.step(SOUTH)
    }

    /// The cells of `within` that a path in it joins to a member.
    pub fn flood(mut self, within: Self) -> Self {
        loop {
            let wider = self.widened() & within;
            if wider == self {
                return self;
            }
            self = wider;
        }
    }
}

impl BitAnd for Cells {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, Self([a, b, c, d]): Self) -> Self {
        Self([self.0[0] & a, self.0[1] & b, self.0[2] & c, self.0[3] & d])
    }
}

impl BitOr for Cells {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, Self([a, b, c, d]): Self) -> Self {
        Self([self.0[0] | a, self.0[1] | b, self.0[2] | c, self.0[3] | d])
    }
}

impl BitOrAssign for Cells {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Not for Cells {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self([!self.0[0], !self.0[1], !self.0[2], !self.0[3]])
    }
}

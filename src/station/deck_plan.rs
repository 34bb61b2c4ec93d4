//! The text of a station's decks, as tiles.
//!
//! A plan's size is checked before any memory is taken for its tiles, so a small file cannot ask
//! for a huge map.

use thiserror::Error;

use super::gas::{ChunkView, Tile};
use super::pos::Pos;

const MOST_CELLS: u64 = 1 << 24;
/// The most chunks in a map. Gas is stored in whole chunks, so a very thin map costs far more than
/// its cells.
const MOST_CHUNKS: u64 = 1 << 18;

/// Why a deck was refused.
#[derive(Error, Debug, PartialEq, Eq)]
pub(super) enum DeckError {
    #[error("the map's bounding box is past the limit of 16,777,216 cells")]
    TooLarge,
    #[error("the map is so thin that it is past the limit of 262,144 chunks of 16 × 16 cells")]
    TooThin,
    #[error("{}", describe(*.glyph))]
    Glyph {
        glyph: char,
        /// The line of the deck, counted from 1.
        line: usize,
        /// The column, counted from 0.
        column: usize,
    },
}

fn describe(glyph: char) -> String {
    match glyph {
        '\t' => "a tab has no fixed width in a map; use blanks".to_owned(),
        '\r' => "a line ends in a carriage return alone; save the map with LF or CRLF".to_owned(),
        _ => format!("{glyph:?} is no tile; expected `#`, `.`, `D`, `O`, `H`, `h` or a blank"),
    }
}

/// Decks of tiles, repeated with one cell of space between the copies of their box.
pub(super) struct DeckPlan {
    decks: Vec<Vec<Box<[Tile]>>>,
    size: [u64; 2],
    repeat: [u64; 2],
}

impl DeckPlan {
    /// A plan with no deck yet. Each of `repeat` is at least 1.
    pub fn new(repeat: [u32; 2]) -> Self {
        Self { decks: Vec::new(), size: [0, 0], repeat: repeat.map(u64::from) }
    }

    /// Adds a deck on top. The limit is checked before memory is taken for it.
    pub fn add_deck(&mut self, text: &str) -> Result<(), DeckError> {
        let width = text.lines().map(|line| line.chars().count()).max().unwrap_or(0);
        self.size = [self.size[0].max(width as u64), self.size[1].max(text.lines().count() as u64)];
        let [width, height] = self.repeated_size();
        Self::check_size([width, height, self.decks.len() as u64 + 1])?;
        let row = |(index, row): (usize, &str)| {
            let tile = |(column, glyph)| {
                Tile::from_glyph(glyph).ok_or(DeckError::Glyph { glyph, line: index + 1, column })
            };
            row.chars().enumerate().map(tile).collect()
        };
        self.decks.push(text.lines().enumerate().map(row).collect::<Result<_, _>>()?);
        Ok(())
    }

    /// Refuses a box of this many columns, rows and decks if it is past a limit.
    pub fn check_size(size: [u64; 3]) -> Result<(), DeckError> {
        let [width, height, decks] = size.map(|span| u128::from(span.max(1)));
        let side = ChunkView::SIDE as u128;
        if (width * height).saturating_mul(decks) > MOST_CELLS.into() {
            Err(DeckError::TooLarge)
        } else if width.div_ceil(side) * height.div_ceil(side) * decks > MOST_CHUNKS.into() {
            Err(DeckError::TooThin)
        } else {
            Ok(())
        }
    }

    fn repeated_size(&self) -> [u64; 2] {
        [0, 1].map(|axis| (self.size[axis] + 1) * self.repeat[axis] - 1)
    }

    /// The highest corner of the box, unless there is no cell in it.
    pub fn last(&self) -> Option<Pos> {
        let [width, height] = self.repeated_size().map(|span| span as i32);
        let last = Pos::new(width - 1, height - 1, self.decks.len() as i32 - 1);
        (!self.size.contains(&0)).then_some(last)
    }

    /// The tile at a position in the box.
    pub fn tile(&self, pos: Pos) -> Tile {
        let [column, row] =
            [(pos.x, 0), (pos.y, 1)].map(|(at, axis)| at as u64 % (self.size[axis] + 1));
        let row = self.decks[pos.z as usize].get(row as usize);
        row.and_then(|row| row.get(column as usize)).copied().unwrap_or_default()
    }
}

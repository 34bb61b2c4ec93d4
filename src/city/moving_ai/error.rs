//! What can be wrong with a map or a query file, and where.

use std::path::PathBuf;

use super::MAX_BYTES;
use crate::path::{MapSizeError, OutsideMapError};
use crate::scenario::FileError;

/// A street map or a query file cannot be read. It is shown as the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct MovingAiError {
    line: usize,
    cause: Cause,
}

impl MovingAiError {
    /// The number of the line at fault, from 1. If the file ends early, it is one past the last.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What is wrong, without the line.
    pub fn reason(&self) -> impl std::fmt::Display {
        &self.cause
    }

    /// The same error with the name of the `file`, and the line at fault from its `text`.
    pub fn in_file(&self, file: impl Into<PathBuf>, text: &str) -> FileError {
        FileError::new(file, &self.cause).at(text, self.line, None)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("the file is over the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the lines end in a carriage return alone; save the file with LF or CRLF line ends")]
    LoneReturns,
    #[error("expected {what}, found {found}")]
    Expected { what: &'static str, found: String },
    #[error(transparent)]
    Size(MapSizeError),
    #[error(
        "{} in column {column} is not a tile: `.`, `G` and `S` are open; `@`, `O`, `T` and `W` are \
         closed",
        name(*tile)
    )]
    Tile { tile: char, column: usize },
    #[error("the row has {found} tiles, but the map's width is {width}")]
    RowWidth { found: usize, width: u32 },
    #[error("the file ends after {found} rows, but the map's height is {height}")]
    FewRows { found: u32, height: u32 },
    #[error("there are more rows than the map's height of {height}")]
    ManyRows { height: u32 },
    #[error(
        "a query has 9 fields (bucket, map, width, height, start x, start y, goal x, goal y, \
         length), but this has {found}"
    )]
    FewFields { found: usize },
    #[error(
        "the query is for a map of {} by {}, but the map is {} by {}",
        listed[0], listed[1], actual[0], actual[1]
    )]
    OtherMap { listed: [u32; 2], actual: [u32; 2] },
    #[error(transparent)]
    Outside(OutsideMapError),
}

fn name(tile: char) -> String {
    match tile {
        '\t' => "a tab".into(),
        ' ' => "a space".into(),
        _ => format!("{tile:?}"),
    }
}

impl Cause {
    /// Quotes the start of what was found, with control characters escaped.
    pub(super) fn expected(what: &'static str, found: Option<&str>) -> Self {
        let found = match found {
            None => "the end of the file".into(),
            Some(text) => match text.char_indices().nth(40) {
                Some((end, _)) => format!("{:?}...", &text[..end]),
                None => format!("{text:?}"),
            },
        };
        Self::Expected { what, found }
    }

    pub(super) fn on(self, line: usize) -> MovingAiError {
        MovingAiError { line, cause: self }
    }
}

//! Reads the street maps (`.map`) and query files (`.scen`) of the Moving AI benchmarks.
//!
//! A byte order mark, CRLF, blanks at the end of a line, blank lines at the end and a missing final
//! newline make no difference. A map is checked in full before any memory is taken for it.

mod error;
mod precision;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use error::Cause;
pub use error::MovingAiError;
use precision::Digits;

use crate::path::{Cell, MapSizeError, StreetMap};

/// The size of the largest file that is read.
const MAX_BYTES: usize = 64 << 20;

const OPEN: [u8; 3] = *b".GS";
const CLOSED: [u8; 4] = *b"@OTW";

/// One line of a query file.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathQuery {
    /// The number of the line, from 1.
    pub line: usize,
    /// Where the path starts. It is on the map, but may be closed.
    pub start: Cell,
    /// Where the path ends. It is on the map, but may be closed.
    pub goal: Cell,
    /// The length that the file gives for a shortest path.
    pub length: f64,
    /// How far the true length may be from that, given how the file rounds: from 1e-4 to 0.05.
    pub tolerance: f64,
}

/// Reads a map: the lines `type octile`, `height H`, `width W` and `map`, then its rows.
///
/// Ground (`.`, `G`) and swamp (`S`) are open. `@`, `O`, trees (`T`) and water (`W`) are closed.
///
/// ```
/// use bevy_simloop::city::{Cell, parse_map};
///
/// let map = parse_map("type octile\nheight 2\nwidth 3\nmap\n.@.\n...\n")?;
/// assert_eq!(map.open_count(), 5);
/// assert!(!map.is_open(Cell::new(1, 0)));
/// # Ok::<(), bevy_simloop::city::MovingAiError>(())
/// ```
///
/// # Errors
/// If the text is malformed or over 64 MiB, or the map has over [`StreetMap::MAX_CELLS`] cells.
pub fn parse_map(text: &str) -> Result<StreetMap, MovingAiError> {
    parse_tiles(text, &OPEN)
}

/// Reads a map with only its water open. The format lets a path cross water, but neither enter nor
/// leave it.
#[cfg(feature = "cli")]
pub(crate) fn parse_waterways(text: &str) -> Result<StreetMap, MovingAiError> {
    parse_tiles(text, b"W")
}

fn parse_tiles(text: &str, open: &[u8]) -> Result<StreetMap, MovingAiError> {
    let mut lines = Lines::new(text)?;
    lines.header("`type octile`", "type", |kind| {
        kind.eq_ignore_ascii_case("octile").then_some(())
    })?;
    let height = lines.header("`height` and a whole number", "height", |n| n.parse().ok())?;
    let width = lines.header("`width` and a whole number", "width", |n| n.parse().ok())?;
    let size_line = lines.number;
    let bad_size = |error| Cause::Size(error).on(size_line);
    let (width, height) = MapSizeError::check(width, height).map_err(bad_size)?;
    lines.header("`map`", "map", |rest| rest.is_empty().then_some(()))?;

    let mut tiles = lines.clone().flat_map(str::bytes);
    for found in 0..height {
        let row = lines.next().ok_or(Cause::FewRows { found, height });
        row.and_then(|row| check_row(row, width)).map_err(|cause| cause.on(lines.number))?;
    }
    if lines.any(|line| !line.is_empty()) {
        return Err(Cause::ManyRows { height }.on(lines.number));
    }
    StreetMap::from_fn(width, height, |_| tiles.next().is_some_and(|tile| open.contains(&tile)))
        .map_err(bad_size)
}

fn check_row(row: &str, width: u32) -> Result<(), Cause> {
    let is_tile = |tile| u8::try_from(tile).is_ok_and(|t| OPEN.contains(&t) || CLOSED.contains(&t));
    match row.char_indices().find(|&(_, tile)| !is_tile(tile)) {
        Some((before, tile)) => Err(Cause::Tile { tile, column: before + 1 }),
        None if row.len() != width as usize => Err(Cause::RowWidth { found: row.len(), width }),
        None => Ok(()),
    }
}

/// Reads the queries for a map: the line `version 1`, then a query a line.
///
/// A query is a bucket, the map's name, width and height, the start's x and y, the goal's x and y,
/// and the length, split by tabs or spaces. The name may hold spaces, and is not checked.
///
/// ```
/// use bevy_simloop::city::{JumpPointSearch, PathSolver, parse_map, parse_queries};
///
/// let map = parse_map("type octile\nheight 2\nwidth 3\nmap\n.@.\n...\n")?;
/// let query = parse_queries("version 1\n0 town.map 3 2 0 0 2 0 4\n", &map)?[0];
/// let path = JumpPointSearch::default().find_path(&map, query.start, query.goal);
/// assert_eq!(path.map(|path| path.length()), Some(query.length));
/// # Ok::<(), bevy_simloop::city::MovingAiError>(())
/// ```
///
/// # Errors
/// If the text is malformed or over 64 MiB, or a query does not fit `map`.
pub fn parse_queries(text: &str, map: &StreetMap) -> Result<Vec<PathQuery>, MovingAiError> {
    let mut lines = Lines::new(text)?;
    lines.header("`version 1`", "version", |n| (n.parse() == Ok(1.0)).then_some(()))?;
    let (mut queries, digits): (Vec<PathQuery>, Vec<Digits>) =
        (lines.zip(2..).filter(|(text, _)| !text.is_empty()))
            .map(|(text, line)| parse_query(text, line, map).map_err(|cause| cause.on(line)))
            .collect::<Result<_, _>>()?;
    let usual = Digits::usual(&digits);
    for (query, digits) in queries.iter_mut().zip(digits) {
        query.tolerance = digits.tolerance(usual);
    }
    Ok(queries)
}

/// Reads a query, whose tolerance is left for the whole file to decide, and its length's digits.
fn parse_query(text: &str, line: usize, map: &StreetMap) -> Result<(PathQuery, Digits), Cause> {
    let found = text.split_whitespace().count();
    if found < 9 {
        return Err(Cause::FewFields { found });
    }
    // The name is whatever lies between the first field and the last seven.
    let mut fields = text.split_whitespace();
    field::<u64>(fields.next(), "a whole number for the bucket")?;
    let mut fields = fields.skip(found - 8);
    let mut whole = |what| field::<u32>(fields.next(), what);
    let size = [whole("a whole number for the width")?, whole("a whole number for the height")?];
    let start = Cell::new(
        whole("a whole number for the start's x")?,
        whole("a whole number for the start's y")?,
    );
    let goal = Cell::new(
        whole("a whole number for the goal's x")?,
        whole("a whole number for the goal's y")?,
    );
    let (listed, a_length) = (fields.next(), "a length of 0 or more");
    let length: f64 = field(listed, a_length)?;
    if !(0.0..f64::INFINITY).contains(&length) {
        return Err(Cause::expected(a_length, listed));
    }
    if size != [map.width(), map.height()] {
        return Err(Cause::OtherMap { listed: size, actual: [map.width(), map.height()] });
    }
    map.check(start).and(map.check(goal)).map_err(Cause::Outside)?;
    let query = PathQuery { line, start, goal, length, tolerance: 0.0 };
    Ok((query, Digits::of(listed.unwrap_or_default())))
}

fn field<T: FromStr>(text: Option<&str>, what: &'static str) -> Result<T, Cause> {
    text.and_then(|text| text.parse().ok()).ok_or_else(|| Cause::expected(what, text))
}

/// The lines of a file, without the blanks at their ends or the blank lines at its end.
#[derive(Clone)]
struct Lines<'a> {
    lines: std::str::Lines<'a>,
    /// The number of the line last asked for, even if the file had ended, so that an error can name
    /// it.
    number: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Result<Self, MovingAiError> {
        if text.len() > MAX_BYTES {
            return Err(Cause::TooLarge.on(1));
        }
        let lines = text.trim_start_matches('\u{feff}').trim_end().lines();
        if lines.clone().next().is_some_and(|first| first.trim().contains('\r')) {
            return Err(Cause::LoneReturns.on(1));
        }
        Ok(Self { lines, number: 0 })
    }

    /// Reads a line that starts with `key`, and gives the rest of it to `value`.
    fn header<T>(
        &mut self,
        what: &'static str,
        key: &str,
        value: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, MovingAiError> {
        let line = self.next().map(str::trim_start);
        line.map(|line| line.split_once([' ', '\t']).unwrap_or((line, "")))
            .filter(|(first, _)| first.eq_ignore_ascii_case(key))
            .and_then(|(_, rest)| value(rest.trim_start()))
            .ok_or_else(|| Cause::expected(what, line).on(self.number))
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        self.number += 1;
        self.lines.next().map(str::trim_end)
    }
}

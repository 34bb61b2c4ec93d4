//! Lengths as integers that compare exactly as the real ones do.
//!
//! `DIAGONAL / STRAIGHT` is a convergent of the continued fraction of √2, so no fraction with a
//! smaller denominator lies between the two. Hence `a + b·√2` and `a·STRAIGHT + b·DIAGONAL` have the
//! same sign whenever `|b| < STRAIGHT`, and no path on the largest map has half that many moves.

use crate::path::streets::{Cell, StreetMap};

pub(in crate::path) const STRAIGHT: u64 = 38_613_965;
pub(in crate::path) const DIAGONAL: u64 = 54_608_393;

const _: () = assert!((DIAGONAL * DIAGONAL).abs_diff(2 * STRAIGHT * STRAIGHT) == 1);
const _: () = assert!(STRAIGHT > 2 * StreetMap::MAX_CELLS as u64);

/// The length of a shortest path between two cells with nothing in the way.
#[inline]
pub(in crate::path) fn between(a: Cell, b: Cell) -> u64 {
    u64::from(a.moves_to(b)) * STRAIGHT + u64::from(a.diagonals_to(b)) * (DIAGONAL - STRAIGHT)
}

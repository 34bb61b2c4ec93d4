//! A station's decks as the floors of a plan.

use crate::path::{FloorPlan, StreetMap};
use crate::station::gas::{Atmosphere, ChunkView, Tile};
use crate::station::pos::Pos;

const LAST_IN_CHUNK: i32 = ChunkView::SIDE as i32 - 1;

/// A position as a [`FloorPlan`] takes it.
#[inline]
pub(super) fn spot(at: Pos) -> [i32; 3] {
    [at.x, at.y, at.z]
}

/// The cells where a route from `at` can start: that one, or else those that a walker steps out to
/// who is in a wall, a locked door or space.
pub(super) fn ways_out(plan: &FloorPlan, at: Pos) -> impl Iterator<Item = [i32; 3]> {
    let is_open = plan.is_open(spot(at));
    let sides = at.neighbours().map(spot);
    let sides = sides.filter(move |&side| !is_open && plan.can_move(spot(at), side));
    is_open.then_some(spot(at)).into_iter().chain(sides)
}

/// Adds the floor for the chunks of one deck, with no regard to marks, unless it would be too large.
pub(super) fn add_deck(plan: &mut FloorPlan, deck: &[ChunkView]) -> bool {
    let around = |(low, high): (Pos, Pos), chunk: &ChunkView| {
        (low.corners(chunk.origin()).0, high.corners(chunk.origin()).1)
    };
    let (low, high) = deck.iter().fold((deck[0].origin(), deck[0].origin()), around);
    let span = |low: i32, high: i32| u64::from((high + LAST_IN_CHUNK).abs_diff(low)) + 1;
    let (width, height) = (span(low.x, high.x), span(low.y, high.y));
    if width.saturating_mul(height) > StreetMap::MAX_CELLS.into() {
        return false;
    }
    let (mut open, mut hatches) = (vec![false; (width * height) as usize], Vec::new());
    for (at, _, tile) in deck.iter().flat_map(|chunk| chunk.cells()) {
        open[(at.y - low.y) as usize * width as usize + (at.x - low.x) as usize] = tile.holds_gas();
        hatches.extend((tile.opened() == Tile::Hatch).then_some(at));
    }
    let mut open = open.into_iter();
    let map = StreetMap::from_fn(width as u32, height as u32, |_| open.next() == Some(true));
    plan.insert_floor(spot(low), map.expect("its size has been checked"));
    hatches.sort_unstable();
    hatches.into_iter().for_each(|at| plan.set_stairs(spot(at), true));
    true
}

pub(super) fn is_chunk_empty(atmosphere: &Atmosphere, at: Pos) -> bool {
    let first = Pos::new(at.x & !LAST_IN_CHUNK, at.y & !LAST_IN_CHUNK, at.z);
    let last = Pos::new(at.x | LAST_IN_CHUNK, at.y | LAST_IN_CHUNK, at.z);
    first.box_to(last).all(|at| atmosphere.tile(at) == Tile::Space)
}

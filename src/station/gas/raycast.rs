//! Casts rays across a deck, to find the shade. The arithmetic is in whole numbers, so that
//! skipping empty chunks changes no answer.

use super::Atmosphere;
use super::cells::SIDE;
use super::grid::VOID;
use super::tile::Tile;
use crate::station::pos::Pos;

/// Each component of a direction is multiplied by this and rounded to a whole number.
const DIRECTION_SCALE: f64 = (1 << 24) as f64;

impl Atmosphere {
    /// Whether a wall stands on the ray from the middle of `from` along `direction`, a unit vector
    /// on its deck. The cell's own tile doesn't count. A ray through a corner passes it along x
    /// first, so two walls that touch there stop it.
    pub(in crate::station) fn wall_along(&self, from: Pos, direction: [f64; 2]) -> bool {
        let Some((low, high)) = self.grid.origin_bounds else { return false };
        let side = SIDE as i64;
        let (start, low, high) = ([from.x, from.y], [low.x, low.y], [high.x, high.y]);
        let rate =
            direction.map(|component| (component.abs().min(1.0) * DIRECTION_SCALE).round() as i64);
        let sign = direction.map(|component| if component < 0.0 { -1 } else { 1 });
        if rate == [0, 0] {
            return false;
        }
        // The ray crosses its nth line of an axis at the time (2n - 1) / rate.
        let mut crossed_lines = [0_i64; 2];
        let (mut chunk, mut leaves) = (VOID, [0; 2]);
        loop {
            let at = [0, 1].map(|axis| i64::from(start[axis]) + sign[axis] * crossed_lines[axis]);
            if crossed_lines[0] >= leaves[0] || crossed_lines[1] >= leaves[1] {
                let past = |axis: usize| match sign[axis] {
                    1 => at[axis] >= i64::from(high[axis]) + side,
                    _ => at[axis] < i64::from(low[axis]),
                };
                if past(0) || past(1) {
                    return false;
                }
                chunk = self.cell(Pos::new(at[0] as i32, at[1] as i32, from.z)).split().0;
                let left = |axis: usize| match (sign[axis], at[axis].rem_euclid(side)) {
                    (1, within) => side - within,
                    (_, within) => within + 1,
                };
                leaves = [0, 1].map(|axis| crossed_lines[axis] + left(axis));
            }
            let cell = (at[1].rem_euclid(side) * side + at[0].rem_euclid(side)) as usize;
            if crossed_lines != [0, 0] && self.grid.chunks[chunk].tile(cell) == Tile::Wall {
                return true;
            }
            let next =
                if chunk == VOID { leaves } else { crossed_lines.map(|crossed| crossed + 1) };
            let (x_time, y_time) = ((2 * next[0] - 1) * rate[1], (2 * next[1] - 1) * rate[0]);
            crossed_lines = match (x_time <= y_time, chunk == VOID) {
                (true, false) => [next[0], crossed_lines[1]],
                (false, false) => [crossed_lines[0], next[1]],
                (true, true) => [next[0], (x_time + rate[0] - 1) / (2 * rate[0])],
                (false, true) => [(y_time + rate[1]) / (2 * rate[1]), next[1]],
            };
        }
    }
}

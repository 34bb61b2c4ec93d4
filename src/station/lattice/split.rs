//! Finds what the removal of a cell has cut off, without walking the part that is left.
//!
//! A search starts from each neighbour, and they take turns. Those that meet are in one part. Once
//! all parts but one are walked to their ends, the last is known to be the rest.

use std::collections::VecDeque;

use bevy_platform::collections::HashMap;

use crate::station::pos::Pos;

struct Search {
    start: Pos,
    frontier: VecDeque<Pos>,
    /// Searches that have met have the same number here.
    part: usize,
}

/// A cell of each part that lies around `removed`, except for about the largest.
pub(super) fn parted(removed: Pos, is_laid: &dyn Fn(Pos) -> bool) -> Vec<Pos> {
    let starts = removed.neighbours().filter(|&pos| is_laid(pos)).enumerate();
    let mut searches: Vec<Search> =
        starts.map(|(part, start)| Search { start, frontier: [start].into(), part }).collect();
    let mut finders: HashMap<Pos, usize> =
        searches.iter().map(|one| (one.start, one.part)).collect();
    let (mut cut_off, mut open_parts) = (Vec::new(), searches.len());
    for turn in (0..searches.len()).cycle() {
        if open_parts == 1 {
            break;
        }
        let Some(pos) = searches[turn].frontier.pop_front() else { continue };
        let part = searches[turn].part;
        for next in pos.neighbours().filter(|&next| is_laid(next)) {
            let finder = *finders.entry(next).or_insert_with(|| {
                searches[turn].frontier.push_back(next);
                turn
            });
            let met = searches[finder].part;
            if met != part {
                searches.iter_mut().filter(|one| one.part == met).for_each(|one| one.part = part);
                open_parts -= 1;
            }
        }
        let is_done = searches.iter().all(|one| one.part != part || one.frontier.is_empty());
        if is_done && open_parts > 1 {
            cut_off.push(searches[turn].start);
            open_parts -= 1;
        }
    }
    cut_off
}

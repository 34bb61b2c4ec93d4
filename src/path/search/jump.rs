//! Jump point search, after Harabor and Grastien, for moves that cut no corner.
//!
//! Of the shortest paths it follows only those that take their diagonal moves as early as they can.
//! Such a path leaves a straight line only at a jump point, so no other cell is queued, not even one
//! where a diagonal turns straight.

use super::frontier::{Frontier, Node, START};
use super::length::{DIAGONAL, STRAIGHT};
use super::path::Path;
use crate::path::streets::{Cell, Grid, Heading};

/// A shortest path between two open cells.
pub(super) fn search(
    grid: &Grid,
    frontier: &mut Frontier,
    start: Cell,
    goal: Cell,
) -> Option<Path> {
    let first = frontier.restart(grid, start, goal);
    if start == goal {
        return Some(frontier.path_to(START));
    }
    let mut scan = Scan { grid, frontier, goal, parent: START };
    for heading in Heading::ALL {
        scan.straight(&first, heading);
        scan.diagonal(&first, heading);
    }
    loop {
        let (number, node) = scan.frontier.take()?;
        if node.cell == goal {
            return Some(scan.frontier.path_to(number));
        }
        scan.parent = number;
        let heading = node.heading;
        scan.straight(&node, heading);
        for (side, diagonal) in [(heading.left(), heading.left()), (heading.right(), heading)] {
            if grid.opens_out(node.index as usize, heading, side) {
                scan.straight(&node, side);
                scan.diagonal(&node, diagonal);
            }
        }
    }
}

/// Looks outwards from one node, and offers the frontier what it finds.
struct Scan<'a> {
    grid: &'a Grid,
    frontier: &'a mut Frontier,
    goal: Cell,
    parent: u32,
}

impl Scan<'_> {
    #[inline(always)]
    fn straight(&mut self, from: &Node, heading: Heading) {
        if heading.right().distance(from.cell, self.goal) == 0 {
            self.try_goal(from.cell, from.length, heading);
        }
        if self.grid.hints(from.index as usize) & heading.jump_hint() != 0 {
            self.jump(from.cell, from.length, heading);
        }
    }

    /// Follows the diagonal between `first` and the heading to its right.
    #[inline(always)]
    fn diagonal(&mut self, from: &Node, first: Heading) {
        let second = first.right();
        let after = |moves: u32| {
            let cell = second.ahead(first.ahead(from.cell, moves), moves);
            (cell, from.length + u64::from(moves) * DIAGONAL)
        };
        let step = self.grid.step(first) + self.grid.step(second);
        let (mut index, mut moves) = (from.index as usize, 0);
        let mut hints = self.grid.hints(index);
        while hints & first.diagonal_hint() != 0 {
            index = index.wrapping_add_signed(step);
            moves += 1;
            hints = self.grid.hints(index);
            for heading in [first, second] {
                if hints & heading.jump_hint() != 0 {
                    let (cell, length) = after(moves);
                    self.jump(cell, length, heading);
                }
            }
        }
        let [along, across] = [first, second].map(|heading| heading.distance(from.cell, self.goal));
        if (1..=moves as i32).contains(&along.min(across)) {
            let (cell, length) = after(along.min(across) as u32);
            self.try_goal(cell, length, if along > across { first } else { second });
        }
    }

    /// Offers the jump point that the hints promise.
    #[inline(always)]
    fn jump(&mut self, from: Cell, length: u64, heading: Heading) {
        self.offer(from, length, heading, self.grid.moves_to_stop(from, heading));
    }

    /// Offers the goal, which is in line with `from`, if it is ahead and nothing comes before it.
    #[cold]
    fn try_goal(&mut self, from: Cell, length: u64, heading: Heading) {
        if let Ok(moves) = u32::try_from(heading.distance(from, self.goal))
            && moves <= self.grid.moves_to_stop(from, heading)
        {
            self.offer(from, length, heading, moves);
        }
    }

    #[inline(always)]
    fn offer(&mut self, from: Cell, length: u64, heading: Heading, moves: u32) {
        let cell = heading.ahead(from, moves);
        self.frontier.offer(Node {
            cell,
            index: self.grid.index(cell) as u32,
            heading,
            parent: self.parent,
            length: length + u64::from(moves) * STRAIGHT,
        });
    }
}

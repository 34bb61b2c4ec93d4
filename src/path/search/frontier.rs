//! The work space of a search: the jump points found so far, and which to look at next.
//!
//! Nothing that an earlier search left here can affect a later one, though nothing is wiped: an
//! entry of `latest` counts only if the node that it names is of this search and points back.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Path, length};
use crate::path::streets::{Cell, Grid, Heading};

/// A way to a cell: from its parent's cell, diagonal moves and then straight ones.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub cell: Cell,
    /// The cell's index in the grid.
    pub index: u32,
    /// The heading of the straight moves that end at the cell.
    pub heading: Heading,
    pub parent: u32,
    /// The length of the way from the start to the cell.
    pub length: u64,
}

/// The number of the node at the start, which is its own parent.
pub(super) const START: u32 = 0;

#[derive(Default)]
pub(super) struct Frontier {
    goal: Cell,
    nodes: Vec<Node>,
    /// For each grid index, the number of the node with the shortest way found to that cell.
    latest: Vec<u32>,
    /// The open nodes, ordered by the least length of a path through them, and then newest first.
    queue: BinaryHeap<Reverse<u128>>,
    /// The open nodes whose least length is `bound`. Nothing in the queue can beat them, so they
    /// skip it.
    ready: Vec<u32>,
    bound: u64,
    waypoints: Vec<Cell>,
}

impl Frontier {
    /// Forgets the last search, and returns the node at the start of a new one.
    pub(super) fn restart(&mut self, grid: &Grid, start: Cell, goal: Cell) -> Node {
        if self.latest.len() < grid.index_count() {
            self.latest = vec![START; grid.index_count()];
        }
        self.nodes.clear();
        self.queue.clear();
        self.ready.clear();
        (self.goal, self.bound) = (goal, length::between(start, goal));
        let index = grid.index(start) as u32;
        let node = Node { cell: start, index, heading: Heading::ALL[0], parent: START, length: 0 };
        self.latest[index as usize] = START;
        self.nodes.push(node);
        node
    }

    /// Adds a node, unless a way to its cell is known that is as short.
    #[inline]
    pub(super) fn offer(&mut self, node: Node) {
        let latest = &mut self.latest[node.index as usize];
        if let Some(known) = self.nodes.get(*latest as usize)
            && known.index == node.index
            && known.length <= node.length
        {
            return;
        }
        *latest = self.nodes.len() as u32;
        self.nodes.push(node);
        let least = node.length + length::between(node.cell, self.goal);
        if least == self.bound {
            self.ready.push(*latest);
        } else {
            self.queue.push(Reverse(u128::from(least) << 64 | u128::from(!*latest)));
        }
    }

    /// Takes the most promising node, with its number.
    #[inline]
    pub(super) fn take(&mut self) -> Option<(u32, Node)> {
        loop {
            let number = match self.ready.pop() {
                Some(number) => number,
                None => {
                    let Reverse(key) = self.queue.pop()?;
                    self.bound = (key >> 64) as u64;
                    !(key as u32)
                }
            };
            let node = self.nodes[number as usize];
            if self.latest[node.index as usize] == number {
                return Some((number, node));
            }
        }
    }

    /// The path from the start to a node.
    pub(super) fn path_to(&mut self, mut number: u32) -> Path {
        self.waypoints.clear();
        self.waypoints.push(self.nodes[number as usize].cell);
        while number != START {
            let Node { cell, heading, parent, .. } = self.nodes[number as usize];
            let from = self.nodes[parent as usize].cell;
            let straight = from.moves_to(cell) - from.diagonals_to(cell);
            Path::extend(&mut self.waypoints, heading.left().left().ahead(cell, straight));
            Path::extend(&mut self.waypoints, from);
            number = parent;
        }
        Path::from_turns(self.waypoints.iter().rev().copied().collect())
    }
}

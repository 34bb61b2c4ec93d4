//! What is known of a network as a whole, kept true as its cells come and go.
//!
//! Its first and its weakest cell are running minima. Only a network that has lost one of them
//! gets queues of those that come next, so one that is never cut takes no memory for that.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bevy_platform::collections::HashSet;

use crate::station::pos::Pos;

/// What a cell of a lattice holds.
pub(in crate::station) trait Rating: Copy + Default + PartialEq {
    fn rank(self) -> Rank;
}

/// A number that is lower for a weaker cell, or none for a cell that never fails.
pub(super) type Rank = Option<u64>;

impl Rating for () {
    fn rank(self) -> Rank {
        None
    }
}

impl Rating for f64 {
    /// The bits of numbers that are not negative are in the numbers' order.
    fn rank(self) -> Rank {
        self.is_finite().then(|| self.max(0.0).abs().to_bits())
    }
}

#[derive(Default)]
pub(super) struct Summary {
    /// The network's cell with the lowest z, y, x, which names it whatever its label.
    pub first: Pos,
    pub weakest: Option<(u64, Pos)>,
    /// How many cells the network has. A label that is free has none.
    pub cells: usize,
    queues: Option<Box<Queues>>,
}

/// Every cell of a network, among entries for cells that have since left it or changed.
#[derive(Default)]
struct Queues {
    by_position: BinaryHeap<Reverse<Pos>>,
    by_rank: BinaryHeap<Reverse<(u64, Pos)>>,
}

impl Summary {
    pub fn add(&mut self, pos: Pos, rank: Rank) {
        self.first = if self.cells == 0 { pos } else { self.first.min(pos) };
        self.cells += 1;
        self.note(pos, rank);
    }

    /// Adds cells that follow one which is there, in its row and with its rank.
    pub fn add_followers(&mut self, cells: usize) {
        self.cells += cells;
        self.queues = None;
    }

    /// Notes the rank that a cell of the network has from now on.
    pub fn note(&mut self, pos: Pos, rank: Rank) {
        self.weakest = self.weakest.into_iter().chain(rank.map(|rank| (rank, pos))).min();
        // Queues that are mostly stale are dropped, so that endless edits take no endless memory.
        self.queues
            .take_if(|queues| queues.by_position.len().max(queues.by_rank.len()) > 2 * self.cells);
        if let Some(queues) = &mut self.queues {
            queues.push(pos, rank);
        }
    }

    /// Finds the first and the weakest cell again, if either has left or changed. `rank_of` gives
    /// the rank of each cell that is in the network, as `member` is.
    pub fn refresh(&mut self, member: Pos, rank_of: &dyn Fn(Pos) -> Option<Rank>) {
        let is_there = |pos| rank_of(pos).is_some();
        let is_current = |(rank, pos)| rank_of(pos) == Some(Some(rank));
        if is_there(self.first) && self.weakest.is_none_or(is_current) {
            return;
        }
        let queues = self.queues.get_or_insert_with(|| Box::new(Queues::gather(member, rank_of)));
        self.first = least(&mut queues.by_position, is_there).unwrap_or(member);
        self.weakest = least(&mut queues.by_rank, is_current);
    }
}

impl Queues {
    fn gather(member: Pos, rank_of: &dyn Fn(Pos) -> Option<Rank>) -> Self {
        let (mut queues, mut seen, mut waiting) = (Self::default(), HashSet::new(), vec![member]);
        while let Some(pos) = waiting.pop() {
            if let Some(rank) = rank_of(pos).filter(|_| seen.insert(pos)) {
                queues.push(pos, rank);
                waiting.extend(pos.neighbours());
            }
        }
        queues
    }

    fn push(&mut self, pos: Pos, rank: Rank) {
        self.by_position.push(Reverse(pos));
        self.by_rank.extend(rank.map(|rank| Reverse((rank, pos))));
    }
}

/// The least entry that is still true. Those before it are dropped.
fn least<T: Ord + Copy>(
    queue: &mut BinaryHeap<Reverse<T>>,
    is_true: impl Fn(T) -> bool,
) -> Option<T> {
    while !is_true(queue.peek()?.0) {
        queue.pop();
    }
    queue.peek().map(|entry| entry.0)
}

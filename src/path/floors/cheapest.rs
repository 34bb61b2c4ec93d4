//! A* over single cells, for routes that costs or stairs keep a jump point search from finding.
//!
//! Nothing that an earlier search left in the work space can affect a later one: an entry of
//! `latest` counts only if the node that it names is of this search and points back.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::route::Route;
use super::{FloorPlan, Spot};
use crate::path::search::length::{DIAGONAL, STRAIGHT};
use crate::path::streets::Cell;

/// On a floor with more stairs than this, it costs more to aim for them than it saves.
const MOST_STAIRS_AIMED_AT: usize = 16;
const MOVES: [[i32; 2]; 8] = [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];

/// The index of a floor, and a cell on it.
type Place = (usize, Cell);

#[derive(Clone, Copy)]
struct Node {
    place: Place,
    parent: u32,
    /// The length and the costs of the way from the start.
    spent: u64,
}

#[derive(Default)]
struct WorkSpace {
    nodes: Vec<Node>,
    /// For each floor that a search has reached and each cell, its node with the cheapest way.
    latest: Vec<Vec<u32>>,
    /// The open nodes, ordered by the least that a route through them costs, and then newest first.
    queue: BinaryHeap<Reverse<u128>>,
}

pub(super) fn search(plan: &FloorPlan, start: Place, goal: Place) -> Option<Route> {
    thread_local! {
        static SPACE: RefCell<WorkSpace> = RefCell::default();
    }
    SPACE.with_borrow_mut(|space| {
        space.nodes.clear();
        space.queue.clear();
        space.latest.resize(space.latest.len().max(plan.floors.len()), Vec::new());
        Search { plan, goal: plan.floors[goal.0].spot(goal.1), space }.run(start)
    })
}

struct Search<'a> {
    plan: &'a FloorPlan,
    goal: Spot,
    space: &'a mut WorkSpace,
}

impl Search<'_> {
    fn run(mut self, start: Place) -> Option<Route> {
        self.offer(Node { place: start, parent: 0, spent: 0 });
        loop {
            let number = !(self.space.queue.pop()?.0 as u32);
            let Node { place: (index, cell), spent, .. } = self.space.nodes[number as usize];
            let floor = &self.plan.floors[index];
            if *self.latest((index, cell)) != number {
                continue;
            } else if floor.spot(cell) == self.goal {
                return Some(self.route_to(number));
            }
            let (plan, may_trespass) = (self.plan, floor.cost(cell) == FloorPlan::FORBIDDEN);
            let mut enter = |place: Place, length: u64| {
                let cost = plan.floors[place.0].cost(place.1);
                if cost != FloorPlan::FORBIDDEN || may_trespass {
                    let spent = spent.saturating_add(length + u64::from(cost) * STRAIGHT);
                    self.offer(Node { place, parent: number, spent });
                }
            };
            for [x, y] in MOVES {
                let to = Cell::new(cell.x.wrapping_add_signed(x), cell.y.wrapping_add_signed(y));
                if floor.map.can_move(cell, to) && (may_trespass || !floor.is_fenced_off(cell, to))
                {
                    enter((index, to), if x * y == 0 { STRAIGHT } else { DIAGONAL });
                }
            }
            if floor.has_stairs(cell) {
                let ends = [1, -1].into_iter().filter_map(|rise| plan.climb((index, cell), rise));
                ends.for_each(|end| enter(end, STRAIGHT));
            }
        }
    }

    fn latest(&mut self, (index, cell): Place) -> &mut u32 {
        let (floor, latest) = (&self.plan.floors[index], &mut self.space.latest[index]);
        if latest.len() < floor.area() as usize {
            *latest = vec![0; floor.area() as usize];
        }
        &mut latest[floor.index(cell) as usize]
    }

    /// Adds a node, unless a way to its cell is known that is as cheap.
    fn offer(&mut self, node: Node) {
        let (known, number) = (*self.latest(node.place), self.space.nodes.len() as u32);
        let known = self.space.nodes.get(known as usize);
        if known.is_none_or(|known| known.place != node.place || known.spent > node.spent) {
            *self.latest(node.place) = number;
            self.space.nodes.push(node);
            let least = node.spent.saturating_add(self.least_left(node.place));
            self.space.queue.push(Reverse(u128::from(least) << 64 | u128::from(!number)));
        }
    }

    /// The length of the way to the goal, were nothing in the way.
    fn least_left(&self, (index, cell): Place) -> u64 {
        let floor = &self.plan.floors[index];
        let at = floor.spot(cell);
        if at[2] == self.goal[2] || floor.stairs().len() > MOST_STAIRS_AIMED_AT {
            return between(at, self.goal);
        }
        let by = |stairs: Spot| between(at, stairs) + between(stairs, self.goal);
        floor.stairs().map(|stairs| by(floor.spot(stairs))).min().unwrap_or(0)
    }

    fn route_to(&self, mut number: u32) -> Route {
        let way = |from: Spot, to: Spot| [0, 1, 2].map(|axis| from[axis].cmp(&to[axis]));
        let (mut waypoints, mut cost) = (Vec::new(), 0);
        loop {
            let Node { place: (index, cell), parent, .. } = self.space.nodes[number as usize];
            let floor = &self.plan.floors[index];
            let at = floor.spot(cell);
            match waypoints.as_mut_slice() {
                [.., before, last] if way(*before, *last) == way(*last, at) => *last = at,
                _ => waypoints.push(at),
            }
            if number == 0 {
                waypoints.reverse();
                return Route::new(waypoints, cost);
            }
            (number, cost) = (parent, cost + u64::from(floor.cost(cell)));
        }
    }
}

fn between(a: Spot, b: Spot) -> u64 {
    let [x, y, z] = [0, 1, 2].map(|axis| u64::from(a[axis].abs_diff(b[axis])));
    (x.max(y) + z) * STRAIGHT + x.min(y) * (DIAGONAL - STRAIGHT)
}

//! Path queries, and the `pathfinding` crate's A* to answer them.

use std::f64::consts::SQRT_2;

use bevy_simloop::Random;
use bevy_simloop::city::{Cell, JumpPointSearch, PathSolver, StreetMap, parse_map, parse_queries};

use super::data::outside;

/// A map, and pairs of a start and a goal.
pub struct Queries {
    /// The streets.
    pub map: StreetMap,
    /// Each start and goal.
    pub ends: Vec<(Cell, Cell)>,
}

impl Queries {
    /// Berlin's 930 queries, or else 1,000 seeded ones on the project's own city.
    pub fn load() -> Self {
        let names = ["Berlin_0_256.map", "Berlin_0_256.map.scen"];
        if let [Some(map), Some(queries)] = names.map(|name| outside(name, "assets/city.map")) {
            let map = parse_map(&map).unwrap();
            let queries = parse_queries(&queries, &map).unwrap();
            return Self { map, ends: queries.iter().map(|it| (it.start, it.goal)).collect() };
        }
        let map = parse_map(include_str!("../../assets/city.map")).unwrap();
        let mut random = Random::new(0).stream("queries").clone();
        let mut pick = || map.nth_open(random.below(map.open_count().into()) as u32).unwrap();
        let ends = (0..1000).map(|_| (pick(), pick())).collect();
        Self { map, ends }
    }

    /// Each length that `search` gives, or -1 where it finds no path.
    pub fn lengths(&self, search: impl Fn(Cell, Cell) -> Option<f64>) -> Vec<f64> {
        self.ends.iter().map(|&(start, goal)| search(start, goal).unwrap_or(-1.0)).collect()
    }

    /// The lengths that our search gives.
    pub fn ours(&self, solver: &JumpPointSearch) -> Vec<f64> {
        self.lengths(|start, goal| Some(solver.find_path(&self.map, start, goal)?.length()))
    }

    /// The lengths that A* gives.
    pub fn by_astar(&self, astar: &AStar) -> Vec<f64> {
        self.lengths(|start, goal| astar.length(start, goal))
    }
}

/// A* at its best: nodes are integers, costs are fixed-point, the estimate is the octile distance,
/// and each cell's moves are worked out beforehand, so that listing them allocates nothing.
pub struct AStar {
    width: u32,
    /// By cell: a bit for each of `MOVES` that is allowed.
    allowed: Vec<u8>,
}

impl AStar {
    const MOVES: [(i32, i32); 8] =
        [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)];
    const STRAIGHT: u64 = 1 << 32;
    const DIAGONAL: u64 = (Self::STRAIGHT as f64 * SQRT_2) as u64;

    /// Prepares the search.
    pub fn new(map: &StreetMap) -> Self {
        let allowed = |at: Cell| {
            Self::MOVES.iter().rev().fold(0, |bits, &(x, y)| {
                let to = Cell::new(at.x.wrapping_add_signed(x), at.y.wrapping_add_signed(y));
                bits << 1 | u8::from(map.can_move(at, to))
            })
        };
        let cells = (0..map.height()).flat_map(|y| (0..map.width()).map(move |x| Cell::new(x, y)));
        Self { width: map.width(), allowed: cells.map(allowed).collect() }
    }

    /// The length of the shortest path.
    pub fn length(&self, start: Cell, goal: Cell) -> Option<f64> {
        let [start, end] = [start, goal].map(|cell| cell.y * self.width + cell.x);
        let successors = |&at: &u32| {
            let mut allowed = self.allowed[at as usize];
            std::iter::from_fn(move || {
                let number = allowed.trailing_zeros() as usize;
                let (x, y) = Self::MOVES.get(number)?;
                allowed &= allowed - 1;
                let cost = if number < 4 { Self::STRAIGHT } else { Self::DIAGONAL };
                Some((at.wrapping_add_signed(y * self.width as i32 + x), cost))
            })
        };
        let estimate = |at: &u32| {
            let (x, y) = ((at % self.width).abs_diff(goal.x), (at / self.width).abs_diff(goal.y));
            u64::from(x.abs_diff(y)) * Self::STRAIGHT + u64::from(x.min(y)) * Self::DIAGONAL
        };
        let found = pathfinding::prelude::astar(&start, successors, estimate, |&at| at == end);
        found.map(|(_, cost)| cost as f64 / Self::STRAIGHT as f64)
    }
}

//! Path queries on one thread, against the `pathfinding` crate's A*, and the cost of an edit.
//!
//! `SIMLOOP_PATHS_MAP` names a Moving AI map, whose queries are in that name plus `.scen`. Without
//! it, the queries are seeded ones on the project's own city.

use std::f64::consts::SQRT_2;
use std::hint::black_box;

use bevy_simloop::city::{Cell, JumpPointSearch, PathSolver, StreetMap, parse_map, parse_queries};
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

fn workload() -> (StreetMap, Vec<(Cell, Cell)>) {
    let Ok(name) = std::env::var("SIMLOOP_PATHS_MAP") else {
        println!("SIMLOOP_PATHS_MAP is not set: 1000 seeded queries on assets/city.map");
        let map = parse_map(include_str!("../assets/city.map")).unwrap();
        let mut random = Pcg64Mcg::seed_from_u64(0);
        let mut pick = || map.nth_open(random.next_u32() % map.open_count()).unwrap();
        let queries = (0..1000).map(|_| (pick(), pick())).collect();
        return (map, queries);
    };
    let read = |name: &str| std::fs::read_to_string(name).unwrap_or_else(|e| panic!("{name}: {e}"));
    let map = parse_map(&read(&name)).unwrap_or_else(|e| panic!("{name}: {e}"));
    let name = name + ".scen";
    let queries = parse_queries(&read(&name), &map).unwrap_or_else(|e| panic!("{name}: {e}"));
    println!("{} queries from {name}", queries.len());
    (map, queries.iter().map(|query| (query.start, query.goal)).collect())
}

/// A* at its best: nodes are integers, costs are fixed-point, the estimate is the octile distance,
/// and each cell's moves are worked out beforehand, so that listing them allocates nothing.
struct AStar {
    width: u32,
    /// By cell: a bit for each of `MOVES` that is allowed.
    allowed: Vec<u8>,
}

impl AStar {
    const MOVES: [(i32, i32); 8] =
        [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)];
    const STRAIGHT: u64 = 1 << 32;
    const DIAGONAL: u64 = (Self::STRAIGHT as f64 * SQRT_2) as u64;

    fn new(map: &StreetMap) -> Self {
        let allowed = |at: Cell| {
            Self::MOVES.iter().rev().fold(0, |bits, &(x, y)| {
                let to = Cell::new(at.x.wrapping_add_signed(x), at.y.wrapping_add_signed(y));
                bits << 1 | u8::from(map.can_move(at, to))
            })
        };
        let cells = (0..map.height()).flat_map(|y| (0..map.width()).map(move |x| Cell::new(x, y)));
        Self { width: map.width(), allowed: cells.map(allowed).collect() }
    }

    fn length(&self, start: Cell, goal: Cell) -> Option<f64> {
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

fn paths(criterion: &mut Criterion) {
    let (map, queries) = workload();
    let (solver, astar) = (JumpPointSearch::default(), AStar::new(&map));
    let ours = |&(start, goal): &(Cell, Cell)| Some(solver.find_path(&map, start, goal)?.length());
    let theirs = |&(start, goal): &(Cell, Cell)| astar.length(start, goal);
    for query in &queries {
        let lengths = [ours(query), theirs(query)].map(|length| length.unwrap_or(-1.0));
        assert!((lengths[0] - lengths[1]).abs() < 1e-4, "{query:?} has lengths {lengths:?}");
    }

    let mut group = criterion.benchmark_group("paths");
    group.throughput(Throughput::Elements(queries.len() as u64));
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.bench_function("simloop", |b| b.iter(|| queries.iter().filter_map(ours).sum::<f64>()));
    group.bench_function("astar", |b| b.iter(|| queries.iter().filter_map(theirs).sum::<f64>()));
    group.finish();

    // A new version of the map, up to the point where it can be searched.
    let street = map.nth_open(map.open_count() / 2).unwrap();
    criterion.bench_function("set_street", |b| {
        b.iter(|| {
            let mut edited = black_box(&map).clone();
            edited.set_open(street, false).unwrap();
            (edited.open_count(), edited)
        });
    });
}

criterion_group!(benches, paths);
criterion_main!(benches);

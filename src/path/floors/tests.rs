//! Routes against the `pathfinding` crate's Dijkstra, on seeded plans.

use std::f64::consts::SQRT_2;

use super::{FloorPlan, Spot};
use crate::Random;
use crate::path::streets::StreetMap;
use crate::path::streets::tests::TestRng;

const SIDE: u32 = 9;

fn spot(rng: &mut TestRng) -> Spot {
    [rng.below(SIDE) as i32 - 4, rng.below(SIDE) as i32, rng.below(3) as i32 - 1]
}

/// Three floors that don't quite lie on top of each other.
fn plan(rng: &mut TestRng) -> FloorPlan {
    let (mut plan, walls) = (FloorPlan::default(), rng.below(40));
    for z in [1, -1, 0] {
        let map = StreetMap::from_fn(SIDE, SIDE, |_| rng.below(100) >= walls).unwrap();
        plan.insert_floor([z - 4, 0, z], map);
    }
    for _ in 0..[0, 2, 6, 60][rng.below(4) as usize] {
        let [x, y, z] = spot(rng);
        [z, z + 1].into_iter().for_each(|z| plan.set_stairs([x, y, z], true));
    }
    for _ in 0..[0, 5, 120][rng.below(3) as usize] {
        plan.set_cost(spot(rng), [0, 1, 7, FloorPlan::FORBIDDEN][rng.below(4) as usize]);
    }
    plan
}

fn oracle(plan: &FloorPlan, start: Spot, goal: Spot) -> Option<f64> {
    const ONE: f64 = (1u64 << 32) as f64;
    let successors = |&at: &Spot| {
        let near =
            (0..27).map(move |n| [at[0] + n % 3 - 1, at[1] + n / 3 % 3 - 1, at[2] + n / 9 - 1]);
        near.filter(move |&to| plan.can_move(at, to)).map(move |to| {
            let length = if to[0] != at[0] && to[1] != at[1] { SQRT_2 } else { 1.0 };
            (to, ((length + f64::from(plan.cost(to))) * ONE) as u64)
        })
    };
    let found = pathfinding::prelude::dijkstra(&start, successors, |&at| at == goal);
    found.filter(|_| plan.is_open(start)).map(|(_, cost)| cost as f64 / ONE)
}

#[test]
fn routes_are_walkable_and_the_cheapest() {
    let mut climbs = 0;
    for mut rng in (0..150).map(TestRng::new) {
        let mut plan = plan(&mut rng);
        for _ in 0..6 {
            plan.set_open(spot(&mut rng), rng.below(2) == 0);
            let (start, goal) = (spot(&mut rng), spot(&mut rng));
            let (found, wanted) = (plan.find_route(start, goal), oracle(&plan, start, goal));
            assert_eq!(found.is_some(), wanted.is_some(), "{start:?} to {goal:?}");
            let Some((route, wanted)) = found.zip(wanted) else { continue };
            let cells: Vec<_> = route.cells().collect();
            assert_eq!((cells[0], cells[cells.len() - 1]), (start, goal));
            assert!(cells.windows(2).all(|pair| plan.can_move(pair[0], pair[1])));
            assert_eq!(
                route.cost(),
                cells[1..].iter().map(|&at| u64::from(plan.cost(at))).sum::<u64>()
            );
            assert!((route.length() + route.cost() as f64 - wanted).abs() < 1e-6, "{route:?}");
            climbs += usize::from(start[2] != goal[2]);
        }
    }
    assert!(climbs > 100, "{climbs}");
}

#[test]
fn a_saved_plan_gives_the_same_routes_and_the_same_bytes() {
    for mut rng in (0..40).map(TestRng::new) {
        let plan = plan(&mut rng);
        let bytes = rmp_serde::to_vec_named(&plan).unwrap();
        let back: FloorPlan = rmp_serde::from_slice(&bytes).unwrap();
        assert_eq!(rmp_serde::to_vec_named(&back).unwrap(), bytes);
        let (start, goal) = (spot(&mut rng), spot(&mut rng));
        assert_eq!(back.find_route(start, goal), plan.find_route(start, goal));
    }
}

#[test]
fn every_connected_cell_is_picked_and_no_other() {
    let mut plan = FloorPlan::default();
    for z in 0..2 {
        plan.insert_floor([0, 0, z], StreetMap::from_fn(5, 2, |cell| cell.x != 2).unwrap());
        plan.set_stairs([4, 1, z], true);
    }
    let mut random = Random::new(1).stream("picks").clone();
    let mut picks: Vec<_> =
        (0..200).flat_map(|_| plan.pick_connected([3, 0, 1], &mut random)).collect();
    picks.sort_unstable();
    picks.dedup();
    assert!(picks.len() == 8 && picks.iter().all(|at| at[0] > 2), "{picks:?}");
    assert_eq!(plan.pick_connected([2, 0, 0], &mut random), None);
}

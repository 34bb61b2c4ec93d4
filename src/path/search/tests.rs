//! The search against the `pathfinding` crate's A*, and paths by themselves.

use std::f64::consts::SQRT_2;

use super::{Cell, JumpPointSearch, Path, PathError, PathSolver, StreetMap, length};
use crate::path::streets::tests::TestRng;

fn oracle(map: &StreetMap, start: Cell, goal: Cell) -> Option<f64> {
    const ONE: u64 = 1 << 40;
    let successors = |&at: &Cell| {
        let near = |v: u32| v.saturating_sub(1)..=v + 1;
        let cells = near(at.x).flat_map(move |x| near(at.y).map(move |y| (x, y)));
        let open = move |&(x, y): &(u32, u32)| {
            [(x, y), (at.x, y), (x, at.y)].iter().all(|&(x, y)| map.is_open(Cell::new(x, y)))
        };
        cells.filter(open).map(move |(x, y)| {
            let cost = if x != at.x && y != at.y { (ONE as f64 * SQRT_2) as u64 } else { ONE };
            (Cell::new(x, y), cost)
        })
    };
    let estimate = |at: &Cell| ONE * u64::from(at.x.abs_diff(goal.x).max(at.y.abs_diff(goal.y)));
    let found = pathfinding::prelude::astar(&start, successors, estimate, |at| *at == goal);
    found.filter(|_| map.is_open(start)).map(|(_, cost)| cost as f64 / ONE as f64)
}

/// Returns whether there is a path.
fn check(map: &StreetMap, start: Cell, goal: Cell) -> bool {
    let (found, want) = (JumpPointSearch.find_path(map, start, goal), oracle(map, start, goal));
    assert_eq!(map.connects(start, goal), want.is_some(), "{start} to {goal}");
    assert_eq!(found.is_some(), want.is_some(), "{start} to {goal}");
    let Some((path, want)) = found.zip(want) else { return false };
    assert!((path.length() - want).abs() < 1e-8, "{path:?} is not {want} long");
    assert_eq!((path.start(), path.goal()), (start, goal));
    assert!(path.is_walkable(map), "{path:?}");
    assert_eq!(Path::new(path.cells()), Ok(path));
    true
}

#[test]
fn paths_are_shortest_and_walkable_before_and_after_edits() {
    let mut outcomes = [0; 2];
    for mut rng in (0..500).map(TestRng::new) {
        let mut map = rng.map();
        for _ in 0..20 {
            outcomes[usize::from(check(&map, rng.cell(&map), rng.cell(&map)))] += 1;
            rng.edit(&mut map);
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn every_street_of_the_shipped_city_can_be_reached() {
    let rows: Vec<_> = include_str!("../../../assets/city.map").lines().skip(4).collect();
    let is_open = |cell: Cell| b".G".contains(&rows[cell.y as usize].as_bytes()[cell.x as usize]);
    let map = StreetMap::from_fn(rows[0].len() as u32, rows.len() as u32, is_open).unwrap();
    let open: Vec<_> = (0..).map_while(|n| map.nth_open(n)).collect();
    assert!(open.iter().all(|&cell| map.connects(open[0], cell)));
    let mut rng = TestRng::new(0);
    let mut pick = || open[rng.below(map.open_count()) as usize];
    assert!((0..40).all(|_| check(&map, pick(), pick())));
}

#[test]
fn earlier_searches_do_not_change_a_path() {
    for mut rng in (0..200).map(TestRng::new) {
        let map = rng.map();
        let (start, goal) = (rng.cell(&map), rng.cell(&map));
        let find = || JumpPointSearch.find_path(&map, start, goal);
        assert_eq!(find(), std::thread::scope(|scope| scope.spawn(find).join().unwrap()));
    }
}

#[test]
fn no_corner_is_cut() {
    let (start, goal) = (Cell::new(0, 0), Cell::new(1, 1));
    let one_side = StreetMap::from_fn(2, 2, |cell| cell != Cell::new(1, 0)).unwrap();
    let path = JumpPointSearch.find_path(&one_side, start, goal).unwrap();
    assert_eq!(path.waypoints(), [start, Cell::new(0, 1), goal]);
    assert!(!Path::new([start, goal]).unwrap().is_walkable(&one_side));
    let no_side = StreetMap::from_fn(2, 2, |cell| cell.x == cell.y).unwrap();
    assert_eq!(JumpPointSearch.find_path(&no_side, start, goal), None);
}

#[test]
fn a_cell_off_the_map_has_no_path() {
    let map = StreetMap::from_fn(2, 2, |_| true).unwrap();
    for outside in [Cell::new(2, 0), Cell::new(0, 2), Cell::new(u32::MAX, u32::MAX)] {
        assert_eq!(JumpPointSearch.find_path(&map, Cell::new(0, 0), outside), None);
        assert_eq!(JumpPointSearch.find_path(&map, outside, outside), None);
    }
}

#[test]
fn the_closest_lengths_on_the_largest_map_compare_correctly() {
    let (mut straight, mut diagonal) = (1u64, 1u64);
    while diagonal <= u64::from(StreetMap::MAX_CELLS) {
        let exact = (straight * straight).cmp(&(2 * diagonal * diagonal));
        assert_eq!((straight * length::STRAIGHT).cmp(&(diagonal * length::DIAGONAL)), exact);
        (straight, diagonal) = (straight + 2 * diagonal, straight + diagonal);
    }
}

#[test]
fn a_path_is_saved_as_its_turns_and_checked_when_read() {
    let path = Path::new([[0, 0], [1, 1], [1, 1], [2, 2], [5, 2], [3, 2]].map(Cell::from)).unwrap();
    let json = serde_json::to_string(&path).unwrap();
    assert_eq!(json, "[[0,0],[2,2],[5,2],[3,2]]");
    assert_eq!((path.length(), path.cells().count()), (5.0 + 2.0 * SQRT_2, 8));
    assert_eq!(serde_json::from_str::<Path>(&json).unwrap(), path);
    assert_eq!(Path::new([]), Err(PathError::Empty));
    let error = serde_json::from_str::<Path>("[[0,0],[2,1]]").unwrap_err().to_string();
    assert!(error.contains("from [0, 0] to [2, 1]"), "{error}");
}

//! The contests. Each checks afterwards that both sides did the same work.

use std::hint::black_box;

use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor};
use bevy_simloop::StateHash;
use bevy_simloop::city::{Cell, JumpPointSearch};
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, Tile};
use grid_pathfinding::PathingGrid;
use grid_util::grid::ValueGrid;
use grid_util::point::Point;

use crate::data::{assert_close, real_station};
use crate::devices::{Boxed, Ours, Side};
use crate::flecs::Flecs;
use crate::hall::{Copies, Entities, TICK_S, amounts, floor, restless_hall, station};
use crate::hecs::Hecs;
use crate::plain_air::Adding;
use crate::race::{Race, race};
use crate::steps::{STEPS, Stepped};
use crate::streets::{AStar, Queries};
use crate::world;

/// Each figure's name, the least that is aimed at, and its result.
type Figures = Vec<(&'static str, f64, Race)>;
type Contest = fn() -> Figures;

/// The last is run only when it is named.
pub const ALL: [(&str, Contest); 6] = [
    ("steps", steps),
    ("things", || things(2)),
    ("gas", gas),
    ("paths", paths),
    ("threads", threads),
    ("things-spread-out", || things(10)),
];

/// The race against whichever way of the other side did best.
fn fastest<const N: usize>(ways: [Race; N]) -> Race {
    ways.into_iter().min_by(|a, b| a.ratio.total_cmp(&b.ratio)).unwrap()
}

fn steps() -> Figures {
    let against = |mut stock: Stepped| {
        let mut ours = Stepped::ours(41);
        let result = race(STEPS, || ours.run(), || stock.run());
        assert_eq!(ours.runs(), stock.runs());
        result
    };
    vec![
        ("step_vs_bevy_single", 0.9, against(Stepped::stock(41, SingleThreadedExecutor::new()))),
        ("step_vs_bevy_multi", 30.0, against(Stepped::stock(41, MultiThreadedExecutor::new()))),
    ]
}

/// The devices stand on the real station, `times` × `times` over.
fn things(times: u32) -> Figures {
    fn against<S: Side>(
        (count, times, ticks): (usize, u32, u32),
        new: impl Fn(&Ours) -> S,
    ) -> Race {
        let mut ours = Ours::new(count, times);
        let mut theirs = new(&ours);
        let result = race(ticks, || ours.run(ticks.into()), || theirs.run(ticks.into()));
        assert_close(&ours.output(), &theirs.output(), 1e-9);
        result
    }
    let (few, many) = ((1 << 15, times, 128), (1 << 20, times, 12));
    vec![
        ("things_32k_vs_boxed", 1.5, against(few, Boxed::new)),
        ("things_1m_vs_boxed", 8.0, against(many, Boxed::new)),
        (
            "things_1m_vs_hecs",
            1.0,
            fastest(Adding::ALL.map(|it| against(many, |ours| Hecs::new(ours, it)))),
        ),
        (
            "things_1m_vs_flecs",
            1.0,
            fastest(Adding::ALL.map(|it| against(many, |ours| Flecs::new(ours, it)))),
        ),
    ]
}

fn gas() -> Figures {
    const PASSES: u32 = 6;
    fn passes(mut pass: impl FnMut()) -> impl FnMut() {
        move || (0..PASSES).for_each(|_| pass())
    }
    let (pool, mut hall) = (Pool::default(), restless_hall());
    let (mut entities, mut copies) = (Entities::new(&hall), Copies::new(&hall));
    let start = amounts(&hall);
    let diffuse = race(PASSES, passes(|| hall.diffuse(&pool)), passes(|| entities.diffuse()));
    assert!(entities.amounts() == amounts(&hall), "both sides should compute the same");
    let copy = race(PASSES, passes(|| hall.diffuse(&pool)), passes(|| copies.copy(&pool)));
    let mix = race(PASSES, passes(|| hall.mix(&pool, TICK_S, &[])), passes(|| copies.copy(&pool)));
    assert!(copies.0.iter().all(|copy| *copy == start));

    // Whole ticks, with their 30 steps.
    let [mut settled, mut awake] = [station(|_| Tile::Floor), hall].map(|atmosphere| {
        let mut app = world::app(pool.clone(), 30);
        app.insert_resource(atmosphere);
        app
    });
    let ticks = u64::from(PASSES);
    let sleep =
        race(PASSES, || settled.run_ticks(ticks).unwrap(), || awake.run_ticks(ticks).unwrap());
    let awake_cells =
        [settled, awake].map(|app| app.world().resource::<Atmosphere>().totals().awake_cells);
    assert_eq!(awake_cells, [0, floor().count()]);
    vec![
        ("diffuse_vs_entities", 6.0, diffuse),
        ("diffuse_vs_copy", 0.5, copy),
        ("mix_vs_copy", 0.25, mix),
        ("settled_vs_awake", 100.0, sleep),
    ]
}

fn paths() -> Figures {
    let queries = Queries::load();
    let (map, solver, astar) = (&queries.map, JumpPointSearch::default(), AStar::new(&queries.map));
    let (count, lengths) = (queries.ends.len() as u32, queries.ours(&solver));
    let ours = || _ = black_box(queries.ours(&solver));
    let astar = race(count, ours, || assert_close(&lengths, &queries.by_astar(&astar), 1e-7));

    let point = |cell: Cell| Point::new(cell.x as i32, cell.y as i32);
    let mut grid = PathingGrid::new(map.width() as usize, map.height() as usize, false);
    for cell in (0..map.height()).flat_map(|y| (0..map.width()).map(move |x| Cell::new(x, y))) {
        grid.grid.set_point(point(cell), !map.is_open(cell));
    }
    grid.initialize();
    grid.generate_components();
    // It gets whichever of its two kinds of pruning is faster here.
    let jps = [false, true].map(|improved| {
        grid.improved_pruning = improved;
        let search = |start, goal| grid.get_waypoints_single_goal(point(start), point(goal), false);
        race(count, ours, || {
            let found = queries.lengths(|start, goal| Some(search(start, goal)?.len() as f64));
            assert!(found.iter().zip(&lengths).all(|(theirs, ours)| *theirs > 0.0 || *ours < 0.0));
        })
    });
    vec![("paths_vs_astar", 20.0, astar), ("paths_vs_jps", 5.0, fastest(jps))]
}

fn threads() -> Figures {
    const TICKS: u32 = 30;
    let scenario = world::heated(real_station(10), 32_768);
    let [mut two, mut one] = [2, 1].map(|threads| {
        let mut app = world::app(Pool::new(threads), 30);
        world::set_up(&mut app, &scenario);
        app
    });
    let ticks = u64::from(TICKS);
    let result = race(TICKS, || two.run_ticks(ticks).unwrap(), || one.run_ticks(ticks).unwrap());
    assert_eq!(StateHash::of(two.world()).unwrap(), StateHash::of(one.world()).unwrap());
    let totals = two.world().resource::<Atmosphere>().totals();
    assert!(totals.awake_cells * 10 > totals.cells * 8, "most of the station should be awake");
    vec![("threads_2_vs_1", 1.6, result)]
}

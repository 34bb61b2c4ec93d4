//! The contests. Each checks afterwards that both sides did the same work.

use std::hint::black_box;

use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor, SystemExecutor};
use bevy_simloop::city::{Cell, JumpPointSearch};
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, Tile};
use grid_pathfinding::PathingGrid;
use grid_util::grid::ValueGrid;
use grid_util::point::Point;

use crate::data::assert_close;
use crate::devices::{Boxed, Ours, Side};
use crate::flecs::Flecs;
use crate::hall::{Copies, Entities, TICK_S, amounts, floor, restless_hall, station};
use crate::hecs::Hecs;
use crate::plain_air::Adding;
use crate::race::{Race, race};
use crate::steps::{Stepped, Systems};
use crate::streets::{AStar, Queries};
use crate::{large_station, world};

/// Each figure's name, the least that is aimed at, and its result.
pub type Figures = Vec<(&'static str, f64, Race)>;
type Contest = fn() -> Figures;

pub const ALL: [(&str, Contest); 9] = [
    ("steps", steps),
    ("overlap", overlap),
    ("things", spread_things),
    ("crowded", crowded_things),
    ("gas", gas),
    ("rooms", large_station::small_rooms),
    ("paths", paths),
    ("threads", large_station::threads),
    ("changes", large_station::one_change),
];

/// The race against whichever way of the other side did best.
fn fastest<const N: usize>(ways: [Race; N]) -> Race {
    ways.into_iter().min_by(|a, b| a.ratio.total_cmp(&b.ratio)).unwrap()
}

fn against_stock(systems: Systems, executor: impl SystemExecutor + 'static) -> Race {
    let (mut ours, mut stock) = (Stepped::ours(systems), Stepped::stock(systems, executor));
    let result = race(systems.steps(), || ours.run(), || stock.run());
    assert!(ours.output() == stock.output(), "both sides should compute the same");
    result
}

fn steps() -> Figures {
    vec![
        ("step_vs_bevy_single", 0.9, against_stock(41.into(), SingleThreadedExecutor::new())),
        ("step_vs_bevy_multi", 30.0, against_stock(41.into(), MultiThreadedExecutor::new())),
    ]
}

fn overlap() -> Figures {
    let (alone, mixed) = (Systems { trivial: 0, costly: 16 }, Systems { trivial: 41, costly: 4 });
    let both_executors = [
        against_stock(mixed, SingleThreadedExecutor::new()),
        against_stock(mixed, MultiThreadedExecutor::new()),
    ];
    vec![
        ("overlap_16_vs_bevy", 1.0, against_stock(alone, MultiThreadedExecutor::new())),
        ("overlap_4_vs_bevy", 1.2, fastest(both_executors)),
    ]
}

/// The devices are spread over a quarter of a million cells.
fn spread_things() -> Figures {
    let names =
        ["things_32k_vs_boxed", "things_1m_vs_boxed", "things_1m_vs_hecs", "things_1m_vs_flecs"];
    things(10, names, [2.0, 8.0, 0.8, 0.8])
}

/// The cells stay in the cache here, so this measures dispatch alone.
fn crowded_things() -> Figures {
    let names = [
        "crowded_32k_vs_boxed",
        "crowded_1m_vs_boxed",
        "crowded_1m_vs_hecs",
        "crowded_1m_vs_flecs",
    ];
    things(2, names, [1.5, 8.0, 1.0, 1.0])
}

/// The devices stand on the real station, `times` × `times` over.
fn things(times: u32, names: [&'static str; 4], aims: [f64; 4]) -> Figures {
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
    let races = [
        against(few, Boxed::new),
        against(many, Boxed::new),
        fastest(Adding::ALL.map(|adding| against(many, |ours| Hecs::new(ours, adding)))),
        fastest(Adding::ALL.map(|adding| against(many, |ours| Flecs::new(ours, adding)))),
    ];
    (0..races.len()).map(|row| (names[row], aims[row], races[row])).collect()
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

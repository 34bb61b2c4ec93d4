//! What finite flow and walls add to a tick of the lived-in station, and what one large room in a
//! draught costs.
//!
//! Each station takes turns with the same one without them, and each figure is the median of the rounds.
//! An argument runs only the rows whose names contain it.

#[path = "scenes/data.rs"]
pub mod data;
#[path = "scenes/lived_in.rs"]
pub mod lived_in;
#[path = "scenes/world.rs"]
pub mod world;

use std::time::Instant;

use bevy_app::App;
use bevy_simloop::prelude::*;
use bevy_simloop::station::commands::SetTile;
use bevy_simloop::station::{Atmosphere, Pos, Tile};

const ROUNDS: usize = 9;
const TICKS: u64 = 10;
const WARM_UP_TICKS: u64 = 10;
const COPIES_A_SIDE: u32 = 10;

const FINITE: &str = "flow = 'finite'";
const WALLS: &str = "walls = { w_per_m2_k = 10, emissivity = 0.9 }";

#[derive(Clone, Copy, PartialEq)]
enum Doors {
    AsBuilt,
    Open,
}

/// Each row's name, its keys of `[station]`, its doors, whether it is breached, and its aim.
const ROWS: [(&str, &str, Doors, bool, f64); 5] = [
    ("finite flow", FINITE, Doors::AsBuilt, false, 1.25),
    ("finite flow, doors open", FINITE, Doors::Open, false, 1.25),
    ("breaches", FINITE, Doors::AsBuilt, true, 3.0),
    ("breaches, doors open", FINITE, Doors::Open, true, 3.0),
    ("walls", WALLS, Doors::AsBuilt, false, 1.25),
];

fn cells_of(atmosphere: &Atmosphere, tile: Tile) -> Vec<Pos> {
    let cells = atmosphere.chunks().flat_map(|chunk| chunk.cells());
    cells.filter(|cell| cell.2 == tile).map(|cell| cell.0).collect()
}

/// The floors beside a cell, if space is beside it too.
fn floors_behind_hull(atmosphere: &Atmosphere, at: Pos) -> Vec<Pos> {
    let beside = [(-1, 0), (1, 0), (0, -1), (0, 1)].map(|(x, y)| at.offset(x, y, 0).unwrap());
    let is_hull = beside.iter().any(|&pos| atmosphere.tile(pos) == Tile::Space);
    beside.into_iter().filter(|&pos| is_hull && atmosphere.tile(pos) == Tile::Floor).collect()
}

/// In every tenth copy of the map, a wall between space and that copy's largest zone.
fn weak_walls(atmosphere: &mut Atmosphere, station: &str, last: [usize; 2]) -> Vec<Pos> {
    let repeat = station.split_once("repeat = [").and_then(|(_, rest)| rest.split_once(','));
    let copies: i32 = repeat.unwrap().0.parse().unwrap();
    let [width, height] = last.map(|last| (last as i32 + 2) / copies);
    let mut walls = cells_of(atmosphere, Tile::Wall);
    walls.retain(|at| at.x < width && at.y < height);
    let behind = |at: &Pos| {
        let zone = atmosphere.zone(atmosphere.cell(*floors_behind_hull(atmosphere, *at).first()?));
        Some((atmosphere.zone_cells(zone?), *at))
    };
    let (_, wall) = walls.iter().filter_map(behind).max().unwrap();
    // Each row of copies has its breach in another column.
    let copy = |index: i32| (index / copies, (index + index / copies) % copies);
    let breached = (0..copies * copies).step_by(10).map(copy);
    breached.map(|(row, column)| wall.offset(column * width, row * height, 0).unwrap()).collect()
}

fn set_tiles(app: &mut App, cells: Vec<Pos>, tile: Tile) {
    for at in cells {
        app.world_mut().apply_command(SetTile::new(at, tile)).unwrap();
    }
}

fn lived_in_station(keys: &str, doors: Doors, is_breached: bool) -> App {
    let (station, last) = data::real_station(COPIES_A_SIDE);
    let mut app =
        lived_in::busy(Pool::default(), &(lived_in::scenario((station.clone(), last)) + keys));
    if doors == Doors::Open {
        let atmosphere = app.world().resource::<Atmosphere>();
        let mut inner = cells_of(atmosphere, Tile::ShutDoor);
        inner.retain(|&at| floors_behind_hull(atmosphere, at).is_empty());
        set_tiles(&mut app, inner, Tile::OpenDoor);
    }
    app.run_ticks(WARM_UP_TICKS).unwrap();
    if is_breached {
        let walls = weak_walls(&mut app.world_mut().resource_mut::<Atmosphere>(), &station, last);
        set_tiles(&mut app, walls, Tile::Space);
    }
    app
}

fn ms_a_tick(app: &mut App, ticks: u64) -> f64 {
    let start = Instant::now();
    app.run_ticks(ticks).unwrap();
    start.elapsed().as_secs_f64() * 1e3 / ticks as f64
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn windy_cells(app: &App) -> usize {
    let atmosphere = app.world().resource::<Atmosphere>();
    let cells = atmosphere.chunks().flat_map(|chunk| chunk.cells());
    cells.filter(|cell| atmosphere.wind_in(cell.1).step().is_some()).count()
}

fn compare(is_wanted: &dyn Fn(&str) -> bool) {
    println!(
        "{:<26}without ms  with ms  ratio  first round   aim  windy cells",
        "lived-in station"
    );
    for (name, keys, doors, is_breached, aim) in ROWS.into_iter().filter(|row| is_wanted(row.0)) {
        // The other side has no breach either, so the ratio has all that a breach costs.
        let mut apps =
            [lived_in_station("", doors, false), lived_in_station(keys, doors, is_breached)];
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| apps.each_mut().map(|app| ms_a_tick(app, TICKS))).collect();
        let [without, with] = [0, 1].map(|side| median(rounds.iter().map(|ms| ms[side]).collect()));
        let ratios: Vec<_> = rounds.iter().map(|[without, with]| with / without).collect();
        let (first, ratio, windy) = (ratios[0], median(ratios), windy_cells(&apps[1]));
        println!(
            "{name:<26}{without:>10.2}{with:>9.2}{ratio:>7.2}{first:>13.2}{aim:>6.2}{windy:>13}"
        );
        assert!(windy > 0 || !is_breached, "the breaches should still blow");
    }
}

/// A hall with a leak. Its first tick also works out its shape.
fn halls() {
    println!("{:<26}first tick ms  later ms", "a hall with a leak");
    for side in [32, 100, 316, 1000] {
        let mut app = world::app(Pool::default(), 1);
        let leak = "thing = [{ kind = 'leak', at = [1, 1], area_m2 = 1 }]";
        world::set_up(&mut app, &format!("{leak}\n{}{FINITE}", world::hall(side).0));
        let first = ms_a_tick(&mut app, 1);
        let later = median((0..ROUNDS).map(|_| ms_a_tick(&mut app, 1)).collect());
        println!("{:<26}{first:>13.1}{later:>10.2}", format!("{} cells", side * side));
    }
}

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_wanted = |name: &str| filter.as_ref().is_none_or(|filter| name.contains(filter));
    compare(&is_wanted);
    if is_wanted("halls") {
        halls();
    }
}

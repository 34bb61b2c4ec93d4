//! The cost of each phase in a large base and in ten of them, and of opening one door.
//!
//! A base is 100 modules. Each has four rooms, 350 things of every kind, 150 cables in three
//! networks that transformers join, and four pipe networks. The two sizes take turns, and each
//! figure is a median.

#[path = "scenes/world.rs"]
pub mod world;

use std::fmt::Write;
use std::time::Instant;

use bevy_app::App;
use bevy_simloop::Profile;
use bevy_simloop::prelude::*;
use bevy_simloop::station::commands::SetTile;
use bevy_simloop::station::{Atmosphere, Cables, Pipes, Pos, Things, Tile};

const ROUNDS: usize = 15;
const TICKS: u32 = 40;

/// A module is 52 × 14 cells, with a row of cable in each of its three bands of rooms.
fn scenario([columns, rows]: [i32; 2]) -> String {
    let wall = "#".repeat(52);
    let room = format!("#{0}#{1}#\n", ".".repeat(24), ".".repeat(25));
    let door = format!("#{0}D{1}#\n", ".".repeat(24), ".".repeat(25));
    let half = format!("{room}{room}{door}{room}{room}");
    let mut text = format!(
        "max_things = {}\n[station]\nrepeat = [{columns}, {rows}]\noutside = {{ pressure_kpa = 5 }}
        layout = '''\n\n{wall}\n{half}{wall}\n{half}{wall}'''\n",
        350 * columns * rows
    );
    for (left, top) in (0..rows).flat_map(|row| (0..columns).map(move |it| (it * 53, row * 15))) {
        module(&mut text, |x, y| format!("[{}, {}]", left + x, top + y));
    }
    text
}

fn module(text: &mut String, at: impl Fn(i32, i32) -> String) {
    for (y, rating_w) in [(0, 1e6), (3, 1e5), (9, 1e5)] {
        let (from, to) = (at(1, y), at(50, y));
        writeln!(text, "[[cable]]\nfrom = {from}\nto = {to}\nrating_w = {rating_w}").unwrap();
    }
    for (x, y) in [(2, 3), (28, 3), (2, 9), (28, 9)] {
        writeln!(text, "[[pipe]]\nfrom = {}\nto = {}", at(x, y), at(x + 20, y)).unwrap();
    }
    let mut thing = |kind: &str, place: String, keys: &str| {
        writeln!(text, "[[thing]]\nkind = '{kind}'\n{place}\n{}", keys.replace("; ", "\n"))
            .unwrap();
    };
    let one = |x, y| format!("at = {}", at(x, y));
    let two = |from: (i32, i32), to: (i32, i32)| {
        format!("from = {}\nto = {}", at(from.0, from.1), at(to.0, to.1))
    };
    (0..16).for_each(|it| thing("solar", one(2 + 3 * it, 0), "watts = 1500"));
    thing("turbine", one(1, 0), "watts = 20000");
    thing("generator", one(3, 0), "watts = 22000");
    (0..4).for_each(|it| {
        thing("battery", one(4 + 3 * it, 0), "capacity_j = 1e7; charge_j = 5e6; max_w = 1000")
    });
    thing("pump", two((22, 3), (28, 3)), "litres_per_s = 5; watts = 100; priority = 2");
    thing("valve", two((22, 9), (28, 9)), "");
    thing("regulator", two((48, 3), (48, 9)), "target_kpa = 2000");
    thing("leak", one(50, 12), "area_m2 = 1e-6");
    for y in [3, 9] {
        thing("transformer", two((1, 0), (1, y)), "max_w = 20000");
        for x in [2, 28] {
            thing("tank", one(x, y), "volume_l = 2000; air = { pressure_kpa = 3000 }");
            thing(
                "vent",
                one(x + 2, y),
                "litres_per_s = 20; target_kpa = 101; watts = 50; priority = 2",
            );
            thing(
                "scrubber",
                one(x + 4, y),
                "litres_per_s = 200; gases = ['co2']; watts = 50; priority = 2",
            );
            thing(
                "cooler",
                one(x + 6, y),
                "cooling_w = 2000; target_k = 293; watts = 100; priority = 2",
            );
            thing("recycler", one(x + 8, y), "mol_per_s = 0.02; watts = 100; priority = 2");
            thing("crew", one(x + 10, y + 2), "");
            (0..4).for_each(|it| thing("sensor", one(x + 5 * it, y + 1), ""));
            (0..10).for_each(|it| thing("food", one(x + 2 * it, y + 3), "shelf_life_s = 1e6"));
            (0..60).for_each(|it| {
                thing("load", one(x + it % 20, y), &format!("watts = 120; priority = {}", it % 2))
            });
        }
    }
    (0..2).for_each(|it| thing("sensor", one(2, 3 + 6 * it), "reads = 'pipe'"));
}

fn rebuilt(app: &App) -> [u64; 3] {
    let world = app.world();
    let zones = world.resource::<Atmosphere>().rebuilt_cells();
    [zones, world.resource::<Cables>().rebuilt_cells(), world.resource::<Pipes>().rebuilt_cells()]
}

/// The microseconds that a tick spends in each phase and in all, and that a door takes.
fn measure(app: &mut App) -> Vec<(&'static str, f64)> {
    let before = rebuilt(app);
    app.world_mut().resource_mut::<Profile>().start();
    let start = Instant::now();
    app.run_ticks(TICKS.into()).unwrap();
    let mut times = Profile::phases(app.world());
    times.push(("whole tick", start.elapsed()));
    assert_eq!(rebuilt(app), before, "a tick with no edit should rebuild nothing");

    let start = Instant::now();
    for tile in [Tile::OpenDoor, Tile::ShutDoor].into_iter().cycle().take(TICKS as usize) {
        app.world_mut().apply_command(SetTile::new(Pos::new(25, 4, 0), tile)).unwrap();
        app.world_mut().resource_mut::<Atmosphere>().rebuild_zones();
    }
    times.push(("one door", start.elapsed()));
    times.into_iter().map(|(name, time)| (name, (time / TICKS).as_secs_f64() * 1e6)).collect()
}

fn main() {
    let pool = Pool::default();
    let mut apps = [[10, 10], [25, 40]].map(|modules| {
        let mut app = world::app(pool.clone(), 30);
        world::set_up(&mut app, &scenario(modules));
        app.run_ticks(20).unwrap();
        let (things, cables) = (app.world().resource::<Things>(), app.world().resource::<Cables>());
        let awake = app.world().resource::<Atmosphere>().totals().awake_cells;
        let counts = [things.len(), cables.cells().count(), cables.network_count(), awake];
        println!("things, cables, networks and awake cells: {counts:?}");
        app
    });
    let rounds: Vec<_> = (0..ROUNDS).map(|_| apps.each_mut().map(measure)).collect();
    println!("{:<12}{:>12}{:>12}{:>8}", "µs", "one base", "ten", "ratio");
    for (row, (name, _)) in rounds[0][0].iter().enumerate() {
        let [one, ten] = [0, 1].map(|size| {
            let mut times: Vec<f64> = rounds.iter().map(|round| round[size][row].1).collect();
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        if one > 0.0 {
            println!("{name:<12}{one:>12.1}{ten:>12.1}{:>8.1}", ten / one);
        }
    }
}

//! Finite flow and wind, as a scenario and a game meet them.

mod bare;
mod closed_forms;
mod properties;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::{Atmosphere, Place, Pos, Thing, ThingAppExt, Turn};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rig::{Rig, add_station, row};
pub use bare::{Bare, assert_within};

fn finite(tiles: &str, keys: &str) -> String {
    row(tiles, keys) + "flow = 'finite'\n"
}

fn corridor(things: &str) -> Rig {
    let sensors = "{ kind = 'sensor', name = 'near', at = [5, 1] },
        { kind = 'sensor', name = 'far', at = [120, 1] }";
    Rig::new(&finite(&".".repeat(120), &format!("thing = [{sensors}, {things}]")))
}

#[test]
fn pressure_crosses_a_corridor_at_once_and_poison_does_not() {
    let mut rig = corridor("");
    rig.send(json!({ "do": "add-gas", "at": [1, 1], "moles": { "pollutant": 3000 } })).ticks(1);
    assert!(rig.number("far.pressure_kpa") > 108.0 && rig.number("near.moles.pollutant") > 100.0);
    assert_within(
        "pressure",
        rig.number("near.pressure_kpa"),
        rig.number("far.pressure_kpa"),
        1e-12,
    );
    assert!(rig.ticks(120).number("far.moles.pollutant") < 1e-12);
}

#[test]
fn poison_that_seeps_in_too_slowly_for_a_wind_stays_near_too() {
    let mut rig = corridor("");
    let before_kpa = rig.number("far.pressure_kpa");
    for _ in 0..100 {
        rig.send(json!({ "do": "add-gas", "at": [1, 1], "moles": { "pollutant": 0.5 } }));
        rig.ticks(1).shows("near.wind_m_per_s", 0.0).shows("far.moles.pollutant", 0.0);
        assert_within(
            "pressure",
            rig.number("near.pressure_kpa"),
            rig.number("far.pressure_kpa"),
            1e-5,
        );
    }
    // The far air is squeezed with no heat passing, so it warms by the power (γ − 1)/γ of its pressure.
    let rise = (rig.number("far.pressure_kpa") / before_kpa).ln();
    assert_within("the rise", rise, 50.0 / (120.0 * 332.57), 0.02);
    assert_within("warming", (rig.number("far.temperature_k") / 293.15).ln(), 0.285 * rise, 0.01);
}

#[test]
fn the_far_end_of_a_room_that_fills_never_gets_hot_enough_to_burn() {
    let far = "{ kind = 'sensor', name = 'far', at = [41, 1] }";
    let empty = "fill = [{ from = [22, 1], to = [41, 1], air = { pressure_kpa = 0 } }]";
    let supply = "{ kind = 'tank', at = [22, 1], volume_l = 1e5, air = { pressure_kpa = 5000 } },
        { kind = 'vent', at = [22, 1], litres_per_s = 20, target_kpa = 101 }";
    let outside = "outside = { pressure_kpa = 101 }";
    let leak = "{ kind = 'leak', at = [22, 1], area_m2 = 0.01 }";
    for (things, station, most_k) in [(supply, "", 330.0), (leak, outside, 520.0)] {
        let keys = format!("{empty}\npipe = [{{ from = [22, 1] }}]\nthing = [{far}, {things}]");
        let mut rig = Rig::new(&(finite(&format!("{0}D{0}", ".".repeat(20)), &keys) + station));
        let temperatures = (0..200).map(|_| rig.ticks(1).number("far.temperature_k"));
        let hottest_k = temperatures.fold(0.0, f64::max);
        assert!(hottest_k < most_k && rig.number("far.pressure_kpa") > 50.0, "{hottest_k} K");
    }
}

#[test]
fn a_sensor_reads_wind_only_with_finite_flow_and_a_save_keeps_it() {
    let things = "thing = [{ kind = 'leak', at = [1, 1], area_m2 = 0.01 },
        { kind = 'sensor', name = 's', at = [3, 1] }]";
    assert!(
        Rig::new(&row(".....", things)).ticks(1).read("things.s").get("wind_m_per_s").is_none()
    );
    let mut rig = Rig::new(&finite(".....", things));
    let wind = rig.shows("s.wind_m_per_s", 0.0).ticks(1).number("s.wind_m_per_s");
    assert_within("the wind", wind, 0.01 * 198.6 / 4.0 / 2.0, 0.01);
    let mut loaded = rig.reloaded(&|_| {});
    loaded.shows("s.wind_m_per_s", wind);
    assert_eq!(loaded.ticks(2).hash(), rig.ticks(2).hash());
    rig.send(json!({ "do": "set-tile", "at": [3, 1], "tile": "D" })).shows("s.wind_m_per_s", 0.0);
}

/// A game's thing that any strong wind blows a cell along in each tick.
#[derive(Component, Clone, Serialize, Deserialize)]
struct Paper {}

impl Thing for Paper {
    const KIND: &'static str = "paper";
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        let (wind, at) = (turn.wind(), turn.pos());
        let step = wind.step().filter(|_| wind.m_per_s() > 1.0);
        if let Some(to) = step.and_then(|[x, y, z]| at.offset(x, y, z)) {
            turn.effect(move |thing: Entity, world: &mut World| {
                world.entity_mut(thing).insert(Place(to));
            });
        }
    }
}

#[test]
fn a_thing_can_follow_the_wind_round_a_corner_and_through_a_hatch_to_a_hole() {
    let scenario = r#"thing = [{ kind = "paper", name = "paper", at = [4, 1] },
            { kind = "leak", at = [4, 3, 1], area_m2 = 0.2 }]
        [station]
        flow = "finite"
        layout = ["*********\n*.......*\n*.*******\n*H*\n***", "\n\n******\n*H...*\n******"]"#;
    let mut rig = Rig::with(&scenario.replace('*', "#"), &|app| _ = app.add_thing::<Paper>());
    let paper = rig.entity("paper");
    assert_eq!(rig.ticks(3).world().get::<Place>(paper).unwrap().pos(), Pos::new(1, 1, 0));
    assert_eq!(rig.ticks(6).world().get::<Place>(paper).unwrap().pos(), Pos::new(4, 3, 1));
}

#[test]
fn a_station_comes_to_rest_and_sleeps_after_a_door_opens_and_after_a_breach() {
    let fill = "fill = [{ from = [1, 1], to = [3, 1], air = { pressure_kpa = 300 } }]";
    for outside in ["", "outside = { pressure_kpa = 50 }"] {
        let mut rig = Rig::new(&(finite("...O...", fill) + outside));
        rig.ticks(900).shows("gas.awake_cells", 0.0);
        rig.send(json!({ "do": "set-tile", "at": [0, 1], "tile": " " }));
        let kpa = if outside.is_empty() { 0.0 } else { 50.0 };
        rig.ticks(900).shows("gas.awake_cells", 0.0);
        assert_within("pressure", rig.number("gas.max_pressure_kpa"), kpa, 1e-6);
        assert_eq!(rig.get::<Atmosphere>().wind(Pos::new(2, 1, 0)).step(), None);
    }
}

#[test]
fn a_large_station_with_wind_and_walls_has_one_hash_on_any_pool() {
    let keys = "cable = [{ from = [0, 0], to = [250, 60] }]
        pipe = [{ from = [0, 0], to = [250, 30] }]
        fill = [{ from = [9, 0], to = [99, 30], air = { temperature_k = 900, mix = { ch4 = 1, o2 = 5 } } }]
        thing = [
            { kind = 'generator', at = [0, 0], watts = 4e6 },
            { kind = 'tank', at = [0, 0], volume_l = 1e5, air = { pressure_kpa = 900 } },
            { kind = 'load', count = 3000, watts = 210.7 },
            { kind = 'radiator', count = 100, area_m2 = 3 },
            { kind = 'vent', count = 40, litres_per_s = 3000, target_kpa = 140 },
            { kind = 'leak', count = 30, area_m2 = 0.03 },
        ]
        event = [{ tick = 2, do = 'set-tile', at = [0, 1], tile = ' ' }]";
    let scenario = finite(&".........O".repeat(6), keys) + "walls = {}\nrepeat = [4, 70]";
    let hash = |threads, simd| {
        let pool = |app: &mut App| _ = app.insert_resource(Pool::new(threads).with_simd(simd));
        Rig::with(&scenario, &pool).ticks(5).hash()
    };
    let plain = hash(1, true);
    for (threads, simd) in [(2, true), (7, false)] {
        let parts = hash(threads, simd).differences(&plain);
        assert!(parts.is_empty(), "{parts:?} differ on {threads} threads, with vectors {simd}");
    }
}

#[test]
fn bad_keys_of_the_air_are_refused_by_name() {
    for (keys, cause) in [
        ("flow = 'finit'", "did you mean `finite`"),
        ("walls = { emisivity = 1 }", "did you mean `emissivity`"),
        ("walls = { emissivity = 2 }", "not a share"),
        ("walls = { w_per_m2_k = -1 }", "negative"),
    ] {
        let scenario = Scenario::parse("bad.toml", row(".", "") + keys).unwrap();
        let mut app = App::new();
        let world = add_station(app.add_plugins(SimLoopPlugins)).world_mut();
        let error = format!("{:#}", scenario.set_up(world).map(drop).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

//! The same bits on any number of threads, in any table order and across a save.

use bevy_app::App;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::{self, StationPlugin};
use bevy_simloop::{StateHash, verify};
use serde_json::{Value, json};

use crate::random::{Designer, to_toml};
use crate::rig::{Rig, add_station, assert_near, row};

#[test]
fn the_demo_has_its_golden_hash() {
    let mut app = App::new();
    app.add_plugins((SimLoopPlugins, StationPlugin));
    station::demo().set_up(app.world_mut()).unwrap();
    app.run_ticks(1800).unwrap();
    assert_eq!(
        StateHash::of(app.world()).unwrap().to_string(),
        "4b630945e74f9162",
        "The demo's state has changed. If you did not mean to change a result, this is a bug. If you \
         changed the demo, a model or what is saved, put the hash that `simloop run --ticks 1800` \
         prints here. For all but the demo, raise `MODEL` in \
         src/runtime/journal/record.rs too, so that old journals are not held to the new results."
    );
}

#[test]
fn random_stations_with_random_events_pass_verify() {
    for seed in 0..12 {
        let mut designer = Designer::new(seed, seed % 2 == 1).detailed(seed >= 8);
        let mut keys = designer.station();
        let event = |index: u64| {
            let mut event = designer.edit();
            event["tick"] = (index / 2).into();
            event
        };
        keys["event"] = (0..160).map(event).collect();
        let scenario = Scenario::parse("random.toml", to_toml(&keys)).unwrap();
        let verdict =
            verify(96, |app| Ok(scenario.set_up(add_station(app).world_mut()).map(drop)?));
        let verdict = verdict.unwrap();
        // Some random edits are refused, which is listed too. Nothing may panic or fail.
        let only_refusals = verdict.faults.iter().all(|fault| fault.place == "the agenda");
        assert!(verdict.agrees() && only_refusals, "seed {seed}:\n{verdict}");
    }
}

#[test]
fn a_large_station_has_one_hash_on_any_pool() {
    let keys = "cable = [{ from = [0, 0], to = [250, 200] }]
        pipe = [{ from = [0, 0], to = [250, 100] }]
        fill = [{ from = [9, 0], to = [99, 150], air = { temperature_k = 900, mix = { ch4 = 1, o2 = 5 } } }]
        thing = [
            { kind = 'generator', at = [0, 0], watts = 4e6 },
            { kind = 'load', count = 13000, watts = 210.7 },
            { kind = 'solar', count = 900, watts = 3.3 },
            { kind = 'crew', count = 1500, o2_mol_per_s = 90 },
            { kind = 'food', count = 2000, shelf_life_s = 90 },
            { kind = 'scrubber', count = 900, litres_per_s = 77, gases = ['co2'] },
            { kind = 'vent', count = 1500, litres_per_s = 3000, target_kpa = 140 },
            { kind = 'leak', count = 300, area_m2 = 0.03 },
        ]
        event = [{ tick = 3, do = 'set-tile', at = [0, 1], tile = ' ' }]";
    let scenario = row(&".".repeat(60), keys) + "repeat = [4, 51]";
    let hash = |threads, simd| {
        let pool = |app: &mut App| _ = app.insert_resource(Pool::new(threads).with_simd(simd));
        Rig::with(&scenario, &pool).ticks(8).hash()
    };
    let plain = hash(1, true);
    for (threads, simd) in [(2, true), (7, true), (1, false), (7, false)] {
        let parts = hash(threads, simd).differences(&plain);
        assert!(parts.is_empty(), "{parts:?} differ on {threads} threads, with vectors {simd}");
    }
}

fn assert_alike(path: &str, found: &Value, expected: &Value) {
    match (expected, expected.as_f64()) {
        (Value::Object(table), _) => {
            table
                .iter()
                .for_each(|(key, it)| assert_alike(&format!("{path}.{key}"), &found[key], it));
        }
        // Traces are what rounding leaves of a source that was drained.
        (_, Some(number)) => assert_near(path, found.as_f64().unwrap() + 1.0, number + 1.0),
        _ => assert_eq!(found, expected, "{path}"),
    }
}

#[test]
fn readings_do_not_depend_on_the_order_of_spawning_or_laying() {
    for seed in 0..16 {
        let mut keys = Designer::new(seed, false).detailed(seed >= 12).station();
        let mut forward = Rig::new(&to_toml(&keys));
        for list in ["thing", "cable", "pipe"] {
            keys[list].as_array_mut().unwrap().reverse();
        }
        let mut backward = Rig::new(&to_toml(&keys));
        let readings = |rig: &mut Rig| json!([rig.ticks(4).read("things"), rig.read("power")]);
        let (found, expected) = (readings(&mut backward), readings(&mut forward));
        (0..2).for_each(|it| assert_alike(&format!("seed {seed}"), &found[it], &expected[it]));
    }
}

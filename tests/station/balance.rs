//! Nothing comes from nowhere, and nothing is negative or NaN, on any station under any edits.

use std::collections::BTreeSet;
use std::time::Duration;

use bevy_simloop::Random;
use bevy_simloop::prelude::*;
use serde_json::{Value, json};

use crate::audit::Audit;
use crate::random::{Designer, to_toml};
use crate::rig::{Rig, deck};

/// The first seed whose station has finite flow, walls and radiators.
const DETAILED_FROM: u64 = 1000;

/// JSON has null for a number that is not finite.
fn is_sound(reading: &Value) -> bool {
    match reading {
        Value::Object(table) => table.iter().all(|(key, value)| match key.as_str() {
            "shed_w" => value.is_number(),
            "harmed_by" => value.is_null() || value.is_string(),
            _ => is_sound(value),
        }),
        Value::Number(number) => number.as_f64() >= Some(0.0),
        other => !other.is_null(),
    }
}

/// Runs a tick, and checks that it books as added no gas and no charge, and that the power that it
/// books is what the things say.
fn audited_tick(rig: &mut Rig, when: &str) {
    let (gas, power) = (rig.read("gas"), rig.read("power"));
    let things = rig.ticks(1).read("things");
    assert!(is_sound(&things), "{when}: {things}");
    let joules = |key| {
        let all = things.as_object().unwrap().values();
        all.filter_map(|thing: &Value| thing.get(key)?.as_f64()).sum::<f64>() * 0.5
    };
    for (before, after, key, change, beside) in [
        (&gas, rig.read("gas"), "added_moles", 0.0, "total_moles"),
        (&gas, rig.read("gas"), "added_energy_j", 0.0, "energy_j"),
        (&power, rig.read("power"), "added_j", 0.0, "stored_j"),
        (&power, rig.read("power"), "generated_j", joules("output_w"), "generated_j"),
        (&power, rig.read("power"), "consumed_j", joules("received_w"), "consumed_j"),
    ] {
        let [was, is, a, b] = [&before[key], &after[key], &before[beside], &after[beside]]
            .map(|it| it.as_f64().unwrap());
        let slack = 1e-9 * (is.abs() + a + b);
        assert!((is - was - change).abs() <= slack, "{when}: {key} {was} + {change} is not {is}");
    }
}

fn audit_random_stations(seeds: std::ops::Range<u64>, extreme: bool) {
    let mut seen = BTreeSet::new();
    for seed in seeds {
        let mut designer = Designer::new(seed, extreme).detailed(seed >= DETAILED_FROM);
        let mut rig = Rig::new(&to_toml(&designer.station()));
        let mut audit = Audit::open(rig.world());
        for tick in 0..80 {
            let edit = designer.edit();
            let when = format!("seed {seed}, tick {tick}, after {edit}");
            let before = rig.hash();
            if rig.world_mut().apply_command(edit).is_err() {
                assert_eq!(rig.hash(), before, "{when}");
            }
            audit.check(rig.world(), &when);
            audited_tick(&mut rig, &when);
            audit.check(rig.world(), &when);
        }
        assert_eq!(rig.read("faults"), json!([]), "seed {seed}");
        assert_eq!(rig.reloaded(&|_| {}).ticks(3).hash(), rig.ticks(3).hash(), "seed {seed}");
        let rare = [
            "gas.reaction_j",
            "gas.heat_j",
            "gas.burst_pipes",
            "power.lost_j",
            "power.burned_cables",
        ];
        seen.extend(rare.into_iter().filter(|path| rig.number(path) != 0.0));
    }
    assert_eq!(seen.len(), 5, "the stations should show more than {seen:?}");
}

#[test]
fn random_stations_balance_under_random_edits() {
    audit_random_stations(0..24, false);
}

#[test]
fn so_do_those_with_the_least_and_the_largest_amounts() {
    audit_random_stations(100..140, true);
}

#[test]
fn so_do_those_with_finite_flow_walls_and_radiators() {
    audit_random_stations(DETAILED_FROM..DETAILED_FROM + 10, false);
    audit_random_stations(DETAILED_FROM + 100..DETAILED_FROM + 120, true);
}

#[test]
fn an_amount_that_is_next_to_nothing_is_refused_or_leaves_every_reading_a_number() {
    let mut taken = 0;
    for (seed, tiny) in (0..16).zip([5e-324, 1e-310, 1e-300, 1e-160].into_iter().cycle()) {
        let station = Designer::new(seed, false).detailed(seed >= 12).station();
        let (mut rig, mut random) = (Rig::new(&to_toml(&station)), Random::new(seed));
        for thing in station["thing"].as_array().unwrap() {
            let amounts = thing.as_object().unwrap().iter().filter(|(_, value)| value.is_f64());
            for (key, _) in amounts.filter(|_| random.stream("keys").below(2) == 0) {
                let set = json!({ "do": "set", "name": thing["name"], key: tiny });
                taken += u32::from(rig.world_mut().apply_command(set.clone()).is_ok());
                let things = rig.ticks(1).read("things");
                assert!(is_sound(&things), "seed {seed}, after {set}: {things}");
                let totals = json!([rig.read("gas"), rig.read("power")]).to_string();
                assert!(!totals.contains("null"), "seed {seed}, after {set}: {totals}");
            }
        }
    }
    assert!(taken > 200, "{taken}");
}

#[test]
fn doors_and_walls_lose_nothing_in_a_hundred_thousand_ticks() {
    let keys = "cable = [{ from = [1, 1], to = [7, 3] }]
        fill = [{ from = [1, 1], to = [3, 3], air = { pressure_kpa = 900, mix = { co2 = 1 } } }]
        thing = [
            { kind = 'generator', at = [1, 1], watts = 50 }, { kind = 'load', at = [6, 2], watts = 50 },
        ]";
    let rows = ["#########", "#...#...#", "#...D...#", "#...#...#", "#########"];
    let mut rig = Rig::new(&deck(&rows, keys));
    let (mut audit, mut random) =
        (Audit::open(rig.world()), Random::new(5).stream("edits").clone());
    for round in 0..5000 {
        let at = [1 + random.below(7), 1 + random.below(3)];
        let tile = [".", ".", "O", "D", "#"][random.below(5) as usize];
        rig.send(json!({ "do": "set-tile", "at": at, "tile": tile })).ticks(20);
        audit.check(rig.world(), &format!("round {round}"));
    }
    rig.shows("tick", 100_000.0).shows("gas.vented_moles", 0.0).shows("gas.added_moles", 0.0);
}

#[test]
fn nothing_changes_while_paused() {
    let mut rig = Rig::new(&to_toml(&Designer::new(1, false).station()));
    let before = rig.ticks(5).send(json!({ "do": "pause" })).hash();
    assert_eq!(rig.frames(200, Duration::from_millis(100)), 0);
    assert_eq!(rig.hash(), before);
    assert!(rig.send(json!({ "do": "resume" })).frames(20, Duration::from_millis(100)) > 0);
    assert!(rig.hash().differences(&before).contains(&"station.gas".to_owned()));
}

//! Nothing comes from nowhere, and nothing is negative or NaN, on any station under any edits.

use std::collections::BTreeSet;
use std::time::Duration;

use bevy_simloop::Random;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, Pipes, PowerLedger};
use serde_json::{Value, json};

use crate::random::{Designer, to_toml};
use crate::rig::{Rig, deck};

/// For each gas, the heat and the electrical energy: terms whose sum never changes.
fn accounts(rig: &Rig) -> Vec<(String, Vec<f64>)> {
    let (atmosphere, power) = (rig.get::<Atmosphere>(), rig.get::<PowerLedger>());
    let (air, book) =
        (atmosphere.totals().air + rig.get::<Pipes>().total_air(), atmosphere.ledger());
    let gases = atmosphere.table().gases().map(|gas| {
        let came = [-book.added_moles_of(gas), -book.reacted_moles_of(gas)];
        let terms = [[air.moles(gas), book.vented_moles_of(gas)], came].concat();
        (atmosphere.table().name(gas).to_owned(), terms)
    });
    let came = [-book.added_energy_j(), -book.heat_j(), -book.reaction_j()];
    let heat = [&[air.energy_j(), book.vented_energy_j()][..], &came].concat();
    let (stored, added) = (PowerLedger::stored_j(rig.world()), PowerLedger::added_j(rig.world()));
    let power = vec![stored, power.consumed_j(), power.lost_j(), -added, -power.generated_j()];
    gases.chain([("heat".to_owned(), heat), ("power".to_owned(), power)]).collect()
}

/// Each account's sum at the start, and the largest term that it has had.
struct Audit(Vec<(f64, f64)>);

impl Audit {
    fn open(rig: &Rig) -> Self {
        Self(accounts(rig).iter().map(|it| it.1.iter().sum()).map(|sum| (sum, sum)).collect())
    }

    fn check(&mut self, rig: &Rig, when: &str) {
        for ((name, terms), (start, scale)) in accounts(rig).into_iter().zip(&mut self.0) {
            *scale = terms.iter().fold(*scale, |most, term| most.max(term.abs()));
            let error = (terms.iter().sum::<f64>() - *start).abs();
            assert!(error <= 1e-9 * *scale, "{when}: {name} was {start:e}, and is {terms:?}");
        }
        let air = rig.get::<Atmosphere>();
        for (at, cell, _) in air.chunks().flat_map(|chunk| chunk.cells()) {
            let held = air.air_in(cell);
            let mut amounts = air.table().gases().map(|it| held.moles(it)).chain([held.energy_j()]);
            assert!(amounts.all(|it| it.is_finite() && it >= 0.0), "{when}: {held:?} at {at}");
        }
    }
}

/// JSON has null for a number that is not finite.
fn is_sound(reading: &Value) -> bool {
    match reading {
        Value::Object(table) => table.values().all(is_sound),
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
        let mut designer = Designer::new(seed, extreme);
        let mut rig = Rig::new(&to_toml(&designer.station()));
        let mut audit = Audit::open(&rig);
        for tick in 0..80 {
            let edit = designer.edit();
            let when = format!("seed {seed}, tick {tick}, after {edit}");
            let before = rig.hash();
            if rig.world_mut().apply_command(edit).is_err() {
                assert_eq!(rig.hash(), before, "{when}");
            }
            audit.check(&rig, &when);
            audited_tick(&mut rig, &when);
            audit.check(&rig, &when);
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
fn doors_and_walls_lose_nothing_in_a_hundred_thousand_ticks() {
    let keys = "cable = [{ from = [1, 1], to = [7, 3] }]
        fill = [{ from = [1, 1], to = [3, 3], air = { pressure_kpa = 900, mix = { co2 = 1 } } }]
        thing = [
            { kind = 'generator', at = [1, 1], watts = 50 }, { kind = 'load', at = [6, 2], watts = 50 },
        ]";
    let rows = ["#########", "#...#...#", "#...D...#", "#...#...#", "#########"];
    let mut rig = Rig::new(&deck(&rows, keys));
    let (mut audit, mut random) = (Audit::open(&rig), Random::new(5).stream("edits").clone());
    for round in 0..5000 {
        let at = [1 + random.below(7), 1 + random.below(3)];
        let tile = [".", ".", "O", "D", "#"][random.below(5) as usize];
        rig.send(json!({ "do": "set-tile", "at": at, "tile": tile })).ticks(20);
        audit.check(&rig, &format!("round {round}"));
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

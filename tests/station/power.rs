//! Loads, generators, batteries, transformers, overload and device heat.

use bevy_simloop::station::Cables;
use serde_json::json;

use crate::rig::{AIR_CV, CELL_MOLES, Rig, row};

/// One network along a row of nine cells, with these things.
fn bus(things: &str) -> Rig {
    let keys = format!("cable = [{{ from = [1, 1], to = [9, 1] }}]\nthing = [{things}]");
    Rig::new(&row(".........", &keys))
}

/// Networks of one cable each, at x = 1, 3, 5 and 7.
fn islands(things: &str) -> Rig {
    let cables = "{ from = [1, 1] }, { from = [3, 1] }, { from = [5, 1] }, { from = [7, 1] }";
    Rig::new(&row(".......", &format!("cable = [{cables}]\nthing = [{things}]")))
}

#[test]
fn loads_are_served_by_priority_and_then_in_proportion() {
    bus(r#"{ kind = "generator", name = "g", at = [1, 1], watts = 1000 },
        { kind = "load", name = "vital", at = [2, 1], watts = 400, priority = 1 },
        { kind = "load", name = "a", at = [3, 1], watts = 300 },
        { kind = "load", name = "b", at = [3, 1], watts = 900 },
        { kind = "load", name = "last", at = [4, 1], watts = 1, priority = -1 },
        { kind = "load", name = "off", at = [5, 1], watts = 500, priority = 9, on = false },
        { kind = "load", name = "loose", at = [5, 0], watts = 500, priority = 9 }"#)
    .ticks(4)
    .says("vital.powered", true)
    .says("a.powered", false)
    .shows("a.received_w", 150.0)
    .shows("b.received_w", 450.0)
    .shows("last.received_w", 0.0)
    .says("off.powered", false)
    .shows("off.received_w", 0.0)
    .says("loose.powered", false)
    .shows("g.output_w", 1000.0)
    .shows("power.consumed_j", 2000.0);
}

#[test]
fn supply_equal_to_demand_is_enough_whatever_rounding_does() {
    bus(r#"{ kind = "generator", at = [1, 1], watts = 0.3 },
        { kind = "load", name = "a", at = [2, 1], watts = 0.1 },
        { kind = "load", name = "b", at = [2, 1], watts = 0.2 }"#)
    .ticks(1)
    .says("a.powered", true)
    .says("b.powered", true);
}

#[test]
fn generators_give_by_capacity_and_only_what_is_drawn() {
    bus(r#"{ kind = "generator", name = "a", at = [1, 1], watts = 1000 },
        { kind = "generator", name = "b", at = [1, 1], watts = 3000 },
        { kind = "generator", name = "off", at = [2, 1], watts = 9000, on = false },
        { kind = "load", at = [3, 1], watts = 400 }"#)
    .ticks(2)
    .shows("a.output_w", 100.0)
    .shows("b.output_w", 300.0)
    .shows("off.output_w", 0.0)
    .shows("power.generated_j", 400.0)
    .send(json!({ "do": "set", "name": "off", "on": true, "watts": 4000 }))
    .ticks(1)
    .shows("off.output_w", 200.0);
}

#[test]
fn batteries_charge_from_surplus_within_their_limits_and_waste_the_rest() {
    bus(r#"{ kind = "generator", name = "g", at = [1, 1], watts = 1000 },
        { kind = "load", at = [2, 1], watts = 600 },
        { kind = "battery", name = "a", at = [3, 1], capacity_j = 1000, max_w = 200, efficiency = 0.5 },
        { kind = "battery", name = "b", at = [3, 1], capacity_j = 1000, max_w = 600 }"#)
    .ticks(2)
    .shows("a.charge_j", 50.0)
    .shows("b.charge_j", 300.0)
    .shows("power.lost_j", 50.0)
    .ticks(100)
    .shows("power.stored_j", 2000.0)
    .shows("power.lost_j", 1000.0)
    .shows("g.output_w", 600.0);
}

#[test]
fn batteries_cover_only_what_is_lacking_until_they_are_empty() {
    bus(r#"{ kind = "generator", at = [1, 1], watts = 600 },
        { kind = "load", name = "l", at = [2, 1], watts = 1000 },
        { kind = "battery", name = "a", at = [3, 1], capacity_j = 900, charge_j = 125 },
        { kind = "battery", name = "b", at = [4, 1], capacity_j = 900, charge_j = 375 }"#)
    .ticks(2)
    .says("l.powered", true)
    .shows("a.charge_j", 25.0)
    .shows("b.charge_j", 75.0)
    .ticks(1)
    .shows("l.received_w", 800.0)
    .says("l.powered", false)
    .ticks(1)
    .shows("l.received_w", 600.0)
    .shows("power.stored_j", 0.0);
}

#[test]
fn no_battery_charges_itself_or_another_even_round_a_loop() {
    islands(
        r#"{ kind = "battery", name = "half", at = [1, 1], capacity_j = 900, charge_j = 450, efficiency = 0.5 },
        { kind = "battery", name = "empty", at = [3, 1], capacity_j = 900 },
        { kind = "transformer", name = "out", from = [1, 1], to = [3, 1] },
        { kind = "transformer", from = [3, 1], to = [1, 1] },
        { kind = "transformer", name = "round", from = [1, 1], to = [1, 1] }"#,
    )
    .ticks(20)
    .shows("half.charge_j", 450.0)
    .shows("empty.charge_j", 0.0)
    .shows("out.passed_w", 0.0)
    .shows("round.passed_w", 0.0)
    .shows("power.lost_j", 0.0);
}

#[test]
fn transformers_pass_power_one_way_in_one_tick_and_keep_priorities() {
    islands(
        r#"{ kind = "load", name = "behind", at = [1, 1], watts = 100, priority = 9 },
        { kind = "transformer", from = [1, 1], to = [3, 1] },
        { kind = "generator", at = [3, 1], watts = 1000 },
        { kind = "load", name = "near", at = [3, 1], watts = 1000 },
        { kind = "transformer", name = "last", from = [5, 1], to = [7, 1], max_w = 700 },
        { kind = "transformer", from = [3, 1], to = [5, 1] },
        { kind = "transformer", name = "dangling", from = [3, 1], to = [4, 1] },
        { kind = "load", name = "far", at = [7, 1], watts = 800, priority = 1 }"#,
    )
    .ticks(1)
    .shows("behind.received_w", 0.0)
    .shows("far.received_w", 700.0)
    .shows("near.received_w", 300.0)
    .shows("last.passed_w", 700.0)
    .shows("dangling.passed_w", 0.0)
    .send(json!({ "do": "set", "name": "last", "max_w": 5000 }))
    .ticks(1)
    .says("far.powered", true)
    .send(json!({ "do": "set", "name": "last", "to": [1, 1] }))
    .ticks(1)
    .says("behind.powered", true)
    .shows("near.received_w", 900.0);
}

#[test]
fn networks_split_and_merge_and_join_neither_corners_nor_decks() {
    bus(r#"{ kind = "generator", at = [1, 1], watts = 10 },
        { kind = "load", name = "l", at = [9, 1], watts = 10 }"#)
    .send(json!({ "do": "cut-cable", "at": [5, 1] }))
    .shows("power.networks", 2.0)
    .send(json!({ "do": "lay-cable", "from": [5, 0] }))
    .shows("power.networks", 3.0)
    .ticks(1)
    .says("l.powered", false)
    .send(json!({ "do": "lay-cable", "from": [6, 0], "to": [4, 0] }))
    .shows("power.networks", 1.0)
    .ticks(1)
    .says("l.powered", true);
    Rig::new("cable = [{ from = [0, 0], to = [1, 0, 1] }]\nstation = { layout = ['HH', 'HH'] }")
        .shows("power.networks", 2.0);
}

#[test]
fn the_first_weakest_cable_burns_after_ten_ticks_running() {
    let mut rig = bus(r#"{ kind = "generator", at = [1, 1], watts = 300 },
        { kind = "battery", at = [1, 1], capacity_j = 1e6, charge_j = 1e6 },
        { kind = "load", name = "l", at = [9, 1], watts = 500 }"#);
    let watts = |watts| json!({ "do": "set", "name": "l", "watts": watts });
    rig.send(json!({ "do": "lay-cable", "from": [2, 1], "rating_w": 501 }))
        .send(json!({ "do": "lay-cable", "from": [6, 1], "to": [4, 1], "rating_w": 500 }));
    rig.ticks(30).send(watts(600)).ticks(9).send(watts(500)).ticks(1).send(watts(600)).ticks(9);
    let mut rig = rig.reloaded(&|_| {});
    rig.shows("power.networks", 1.0).ticks(1).shows("power.networks", 2.0);
    let has_cable = |x| rig.get::<Cables>().rating_w([x, 1].into()).is_some();
    assert_eq!((1..=9).filter(|&x| !has_cable(x)).collect::<Vec<_>>(), [4]);
    rig.ticks(30).says("l.powered", false).shows("power.burned_cables", 1.0);
}

#[test]
fn inflow_from_a_transformer_counts_toward_overload() {
    islands(
        r#"{ kind = "generator", at = [1, 1], watts = 500 },
        { kind = "transformer", from = [1, 1], to = [3, 1] },
        { kind = "transformer", from = [3, 1], to = [5, 1] },
        { kind = "load", at = [5, 1], watts = 500 }"#,
    )
    .send(json!({ "do": "lay-cable", "from": [3, 1], "rating_w": 499 }))
    .ticks(10)
    .shows("power.burned_cables", 1.0);
}

fn heated(load: &str, air: &str) -> Rig {
    let keys = format!(
        r#"cable = [{{ from = [0, 0], to = [2, 2] }}]
        thing = [
            {{ kind = "generator", at = [0, 0], watts = 1000 }},
            {{ kind = "sensor", name = "s", at = [1, 1] }},
            {{ name = "l", {load} }},
        ]"#
    );
    Rig::new(&(row(".", &keys) + air))
}

#[test]
fn a_device_heats_its_cell_from_the_second_tick_while_it_is_on_and_cabled() {
    let load = "kind = 'load', at = [1, 1], watts = 1000";
    for stop in [
        json!({ "do": "set", "name": "l", "on": false }),
        json!({ "do": "cut-cable", "at": [1, 1] }),
    ] {
        heated(load, "")
            .ticks(1)
            .shows("gas.heat_j", 0.0)
            .ticks(10)
            .shows("s.temperature_k", 293.15 + 1000.0 / (CELL_MOLES * AIR_CV))
            .send(stop)
            .ticks(5)
            .shows("gas.heat_j", 1000.0);
    }
}

#[test]
fn no_heat_comes_of_a_brownout_a_wall_or_thin_air() {
    for (load, air) in [
        ("kind = 'load', at = [1, 1], watts = 1001", ""),
        ("kind = 'load', at = [1, 1], watts = 1000, heat_ratio = 0", ""),
        ("kind = 'recycler', at = [1, 1], watts = 1000, mol_per_s = 0", ""),
        ("kind = 'load', at = [0, 1], watts = 1000", ""),
        ("kind = 'load', at = [1, 1], watts = 1000", "air = { pressure_kpa = 6.29 }"),
        ("kind = 'load', at = [1, 1], watts = 1000", "air = { pressure_kpa = 1e-9 }"),
    ] {
        heated(load, air)
            .ticks(100)
            .shows("power.consumed_j", 50_000.0)
            .shows("gas.heat_j", 0.0)
            .shows("s.temperature_k", 293.15);
    }
    heated("kind = 'load', at = [1, 1], watts = 1000", "air = { pressure_kpa = 6.31 }")
        .ticks(2)
        .shows("gas.heat_j", 100.0);
}

#[test]
fn the_charge_that_edits_bring_or_take_is_booked() {
    bus(r#"{ kind = "battery", name = "a", at = [1, 1], capacity_j = 900, charge_j = 100 }"#)
        .shows("power.added_j", 0.0)
        .send(json!({ "do": "set", "name": "a", "charge_j": 700 }))
        .ticks(1)
        .shows("power.added_j", 600.0)
        .send(json!({ "do": "remove", "name": "a" }))
        .shows("power.added_j", -100.0)
        .shows("power.stored_j", 0.0);
}

#[test]
fn a_reserve_charges_from_the_main_store_stays_full_and_takes_over() {
    let mut rig = islands(
        "{ kind = 'battery', name = 'main', at = [1, 1], capacity_j = 1e6, charge_j = 1e6 },
        { kind = 'transformer', name = 'feed', from = [1, 1], to = [3, 1], max_w = 1000 },
        { kind = 'battery', name = 'backup', at = [3, 1], capacity_j = 1e4, reserve = 1 },
        { kind = 'load', name = 'lamp', at = [3, 1], watts = 400 }",
    );
    rig.ticks(10).shows("backup.charge_j", 3000.0).shows("feed.passed_w", 1000.0);
    rig.ticks(90).shows("backup.charge_j", 1e4).shows("main.charge_j", 1e6 - 3e4);
    let mut rig = rig.reloaded(&|_| {});
    rig.send(json!({ "do": "cut-cable", "at": [1, 1] }));
    rig.ticks(10).says("lamp.powered", true).shows("backup.charge_j", 8000.0);
}

#[test]
fn reserves_are_drawn_on_from_the_lowest_up_and_charge_from_the_highest_down() {
    let battery = |name: &str, reserve: i32| {
        format!(
            "{{ kind = 'battery', name = '{name}', at = [1, 1], capacity_j = 1e4, charge_j = 5e3, \
            max_w = 100, reserve = {reserve} }},"
        )
    };
    let batteries = [battery("low", -3), battery("middle", 0), battery("high", 7)].concat();
    let cases = [
        (450, [100.0, 100.0, 100.0]),
        (250, [50.0, 100.0, 100.0]),
        (150, [-50.0, 100.0, 100.0]),
        (50, [-100.0, 50.0, 100.0]),
        (-50, [-100.0, -50.0, 100.0]),
        (-150, [-100.0, -100.0, 50.0]),
        (-250, [-100.0, -100.0, -50.0]),
        (-400, [-100.0, -100.0, -100.0]),
    ];
    for (spare_w, gained_w) in cases {
        let mut rig = bus(&format!(
            "{batteries} {{ kind = 'generator', at = [2, 1], watts = {} }},
            {{ kind = 'load', name = 'lamp', at = [3, 1], watts = 500 }}",
            500 + spare_w
        ));
        rig.ticks(2).says("lamp.powered", spare_w >= -300);
        for (name, watts) in ["low", "middle", "high"].into_iter().zip(gained_w) {
            rig.shows(&format!("{name}.charge_j"), 5e3 + watts);
        }
    }
}

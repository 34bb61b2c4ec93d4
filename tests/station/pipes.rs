//! Pipe networks and tanks: how edits share their gas, and bursting.

use bevy_simloop::station::{Pipes, Pos};
use serde_json::json;

use crate::rig::{CELL_MOLES, Rig, assert_near, deck, moles, row};

/// A network of five pipes from x = 1, and a tank of 950 L on the first, at `kpa` once it is full.
fn line(tiles: &str, kpa: f64) -> Rig {
    let keys = format!(
        r#"pipe = [{{ from = [1, 1], to = [5, 1] }}]
        thing = [
            {{ kind = "tank", name = "t", at = [1, 1], volume_l = 950, air = {{ pressure_kpa = {} }} }},
            {{ kind = "sensor", name = "left", at = [2, 1], reads = "pipe" }},
            {{ kind = "sensor", name = "right", at = [5, 1], reads = "pipe" }},
            {{ kind = "sensor", name = "cell", at = [1, 1] }},
        ]"#,
        kpa / 0.95
    );
    Rig::new(&row(tiles, &keys))
}

#[test]
fn pipes_start_empty_and_share_a_tanks_gas_at_once() {
    line(".....", 500.0)
        .shows("right.pressure_kpa", 500.0)
        .shows("right.temperature_k", 293.15)
        .shows("right.moles.o2", 0.21 * moles(500.0, 1000.0))
        .shows("gas.total_moles", 5.0 * CELL_MOLES + moles(500.0, 1000.0))
        .shows("gas.added_moles", 0.0);
}

#[test]
fn a_cut_shares_by_volume_and_new_pipe_joins_the_parts_again() {
    line(".....", 500.0)
        .send(json!({ "do": "cut-pipe", "at": [3, 1] }))
        .shows("left.total_moles", moles(500.0, 970.0))
        .shows("right.total_moles", moles(500.0, 20.0))
        .send(json!({ "do": "lay-pipe", "from": [3, 1] }))
        .shows("right.pressure_kpa", 495.0)
        .shows("gas.vented_moles", 0.0);
}

#[test]
fn a_pipe_cut_in_a_wall_spills_equally_to_all_beside_it_that_is_no_wall() {
    let share = moles(500.0, 10.0);
    for (tiles, inside, vented) in [(".#.#.", 0.5, 0.0), (".###.", 1.0, 0.0), (".# #.", 0.5, 0.5)] {
        let mut rig = line(tiles, 500.0);
        let before = rig.number("gas.total_moles");
        rig.send(json!({ "do": "cut-pipe", "at": [2, 1] }))
            .shows("cell.total_moles", CELL_MOLES + inside * share)
            .shows("gas.vented_moles", vented * share)
            .shows("gas.total_moles", before - vented * share);
    }
    line(".# #.", 500.0)
        .send(json!({ "do": "cut-pipe", "at": [3, 1] }))
        .shows("gas.vented_moles", share);
}

#[test]
fn gas_that_is_let_out_deep_in_a_wall_is_locked_in_until_the_wall_goes() {
    let mut rig = line("##...", 500.0);
    let before = rig.number("gas.total_moles");
    rig.send(json!({ "do": "remove", "name": "t" }))
        .send(json!({ "do": "cut-pipe", "at": [1, 1] }))
        .ticks(2)
        .reloaded(&|_| {})
        .shows("gas.total_moles", before)
        .send(json!({ "do": "set-tile", "at": [1, 1], "tile": "." }))
        .shows("cell.total_moles", moles(500.0, 960.0))
        .shows("gas.vented_moles", 0.0);
}

#[test]
fn a_removed_tank_leaves_its_share_in_its_cell() {
    line(".....", 500.0)
        .send(json!({ "do": "remove", "name": "t" }))
        .shows("cell.total_moles", CELL_MOLES + moles(500.0, 950.0))
        .shows("left.pressure_kpa", 500.0);
}

#[test]
fn a_tank_keeps_its_gas_when_it_loses_its_pipe_moves_or_is_resized() {
    line(".....", 500.0)
        .send(json!({ "do": "cut-pipe", "at": [1, 1] }))
        .shows("cell.total_moles", CELL_MOLES + moles(500.0, 10.0))
        .shows("t.total_moles", moles(500.0, 950.0))
        .send(json!({ "do": "set", "name": "t", "volume_l": 1900 }))
        .shows("t.pressure_kpa", 250.0)
        .send(json!({ "do": "set", "name": "t", "at": [4, 1] }))
        .shows("left.total_moles", moles(500.0, 990.0))
        .shows("gas.added_moles", 0.0);
}

#[test]
fn a_tank_that_one_command_moves_and_changes_takes_only_its_old_share_from_its_network() {
    for (key, value, moles_in_tank) in [
        ("volume_l", json!(1900), moles(500.0, 950.0)),
        ("air", json!({ "pressure_kpa": 2000 }), moles(2000.0, 950.0)),
    ] {
        line(".....", 500.0)
            .send(json!({ "do": "set", "name": "t", "at": [1, 0], key: value }))
            .shows("t.total_moles", moles_in_tank)
            .shows("left.pressure_kpa", 500.0);
    }
}

#[test]
fn a_network_of_many_tanks_has_their_volume_after_any_edits_and_after_a_load() {
    let litres = |x: i32| 0.1 * f64::from(x * x * x);
    let tanks = (1..=120).map(|x| {
        format!(
            "{{ kind = 'tank', name = 't{x}', at = [{x}, 1], volume_l = {}, air = {{}} }},",
            litres(x)
        )
    });
    let keys = format!(
        "pipe = [{{ from = [1, 1], to = [120, 1] }}]\nthing = [{}]",
        String::from_iter(tanks)
    );
    let mut rig = Rig::new(&row(&".".repeat(120), &keys));
    for x in [3, 100, 50] {
        rig.send(json!({ "do": "cut-pipe", "at": [x, 1] }));
    }
    rig.send(json!({ "do": "lay-pipe", "from": [100, 1] }))
        .send(json!({ "do": "remove", "name": "t120" }));
    let volume_l = |rig: &Rig, x| rig.get::<Pipes>().network(Pos::new(x, 1, 0)).unwrap().volume_l();
    let loaded = rig.reloaded(&|_| {});
    for (pipes, tanks) in [(1..3, 1..3), (4..50, 4..50), (51..121, 51..120)] {
        let wanted_l = 10.0 * pipes.len() as f64 + tanks.map(litres).sum::<f64>();
        assert_near("the volume", volume_l(&rig, pipes.start), wanted_l);
        assert_eq!(volume_l(&rig, pipes.start), volume_l(&loaded, pipes.start));
    }
}

#[test]
fn the_smallest_tank_has_a_pressure() {
    let tank = "thing = [{ kind = 'tank', name = 't', at = [1, 1], volume_l = 3e-309, air = {} }]";
    Rig::new(&row(".", tank)).shows("t.pressure_kpa", 101.325);
    line(".....", 500.0)
        .send(json!({ "do": "cut-pipe", "at": [1, 1] }))
        .send(json!({ "do": "set", "name": "t", "volume_l": 5e-324 }))
        .shows("t.pressure_kpa", f64::MAX);
}

#[test]
fn gas_that_comes_with_a_tank_later_is_booked_as_added() {
    let air = json!({ "pressure_kpa": 300 });
    line(".....", 0.0)
        .send(json!({ "do": "spawn", "kind": "tank", "name": "new", "at": [0, 0], "volume_l": 100, "air": air }))
        .shows("gas.added_moles", moles(300.0, 100.0))
        .send(json!({ "do": "set", "name": "new", "air": { "pressure_kpa": 100 } }))
        .shows("gas.added_moles", moles(100.0, 100.0));
}

#[test]
fn a_network_bursts_at_its_first_pipe_after_ten_ticks_and_is_open_until_it_is_laid_again() {
    line(".####", 60_101.0).ticks(50).shows("gas.burst_pipes", 0.0);

    let mut rig = line(".####", 60_102.0).ticks(9).shows("gas.burst_pipes", 0.0).reloaded(&|_| {});
    let level_kpa = (60_102.0 * 1000.0 + 101.325 * 8000.0) / 9000.0;
    rig.ticks(1).shows("cell.pressure_kpa", level_kpa).shows("left.pressure_kpa", level_kpa);
    assert_eq!(rig.get::<Pipes>().bursts().collect::<Vec<_>>(), [Pos::new(1, 1, 0)]);

    let add = json!({ "do": "add-gas", "at": [1, 1], "moles": { "n2": moles(9.0, 1000.0) } });
    rig.send(add.clone()).ticks(1).shows("left.pressure_kpa", level_kpa + 1.0);
    rig.send(json!({ "do": "lay-pipe", "from": [1, 1] })).send(add).ticks(3);
    rig.shows("left.pressure_kpa", level_kpa + 1.0).shows("gas.burst_pipes", 0.0);
}

#[test]
fn a_pipe_that_bursts_in_a_wall_is_open_to_what_lies_beside_it() {
    let burst_between = |middle| {
        let keys = "pipe = [{ from = [2, 1] }]
            thing = [{ kind = 'tank', name = 't', at = [2, 1], volume_l = 990, air = { pressure_kpa = 1e5 } }]";
        let mut rig = Rig::new(&deck(&["#####", middle, "#####"], keys));
        rig.ticks(10).shows("gas.burst_pipes", 1.0);
        rig
    };
    let level_kpa = (1e5 * 990.0 + 101.325 * 16_000.0) / 17_000.0;
    burst_between("#.#.#")
        .shows("t.pressure_kpa", level_kpa)
        .shows("gas.min_pressure_kpa", level_kpa)
        .shows("gas.max_pressure_kpa", level_kpa)
        .shows("gas.vented_moles", 0.0);
    burst_between("#####").ticks(5).shows("t.pressure_kpa", 99_000.0);
    for open_to_space in ["###  ", "## ##"] {
        burst_between(open_to_space)
            .shows("t.total_moles", 0.0)
            .shows("gas.vented_moles", moles(1e5, 990.0));
    }
}

#[test]
fn fuel_burns_in_pipes_and_tanks_from_its_ignition_temperature_as_in_a_cell() {
    for (pipe, kelvin) in [(true, 1500.0), (false, 1500.0), (true, 700.0)] {
        let air = format!(
            "{{ pressure_kpa = 80, temperature_k = {kelvin}, mix = {{ ch4 = 1, o2 = 9 }} }}"
        );
        let keys = format!(
            "pipe = [{{ from = [{}, 0] }}]
            fill = [{{ from = [1, 1], air = {air} }}]
            thing = [
                {{ kind = 'tank', name = 't', at = [0, 0], volume_l = 8000, air = {air} }},
                {{ kind = 'sensor', name = 'cell', at = [1, 1] }},
            ]",
            if pipe { 0 } else { 2 }
        );
        let mut rig = Rig::new(&row(".", &keys));
        let (fuel, energy_j) = (rig.number("gas.moles.ch4"), rig.number("gas.energy_j"));
        let left = if kelvin > 1000.0 { 0.75_f64.powi(3) } else { 1.0 };
        rig.ticks(3)
            .shows("gas.moles.ch4", fuel * left)
            .shows("gas.moles.co2", fuel * (1.0 - left));
        let (cell_k, released_j) = (rig.number("cell.temperature_k"), rig.number("gas.reaction_j"));
        rig.shows("t.temperature_k", cell_k).shows("gas.energy_j", energy_j + released_j);
    }
}

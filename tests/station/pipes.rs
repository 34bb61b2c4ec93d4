//! Pipe networks and tanks: how edits share their gas, and bursting.

use bevy_simloop::station::{Pipes, Pos};
use serde_json::json;

use crate::rig::{CELL_MOLES, Rig, moles, row};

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
fn a_pipe_cut_inside_a_wall_or_in_space_vents_its_share() {
    for tiles in [".#.#.", ".# #."] {
        let cut = if tiles.contains(' ') { [3, 1] } else { [4, 1] };
        let mut rig = line(tiles, 500.0);
        let before = rig.number("gas.total_moles");
        rig.send(json!({ "do": "cut-pipe", "at": cut }))
            .shows("gas.vented_moles", moles(500.0, 10.0))
            .shows("gas.total_moles", before - moles(500.0, 10.0));
    }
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
fn a_pipe_that_bursts_in_a_wall_vents_its_network() {
    line("#....", 70_000.0)
        .ticks(10)
        .shows("left.total_moles", 0.0)
        .shows("gas.vented_moles", moles(70_000.0, 1000.0));
}

//! Pumps, valves, regulators, vents, scrubbers, recyclers and coolers.

use serde_json::json;

use crate::rig::{AIR_CV, CELL_MOLES, Rig, assert_near, moles, row};

/// Three networks of 1,000 L, called `a`, `b` and `c`, at x = 1, 3 and 5 of a row of `tiles`.
fn vessels(tiles: &str, kpa: [f64; 3], things: &str) -> Rig {
    let mut keys = "pipe = [{ from = [1, 1] }, { from = [3, 1] }, { from = [5, 1] }]
        cable = [{ from = [1, 1] }]
        thing = ["
        .to_owned();
    for ((name, x), kpa) in [("a", 1), ("b", 3), ("c", 5)].into_iter().zip(kpa) {
        keys += &format!(
            "{{ kind = 'tank', at = [{x}, 1], volume_l = 990, air = {{ pressure_kpa = {} }} }},
            {{ kind = 'sensor', name = '{name}', at = [{x}, 1], reads = 'pipe' }},",
            kpa / 0.99
        );
    }
    Rig::new(&row(tiles, &format!("{keys}{things}]")))
}

#[track_caller]
fn assert_pressures(rig: &mut Rig, kpa: [f64; 3]) {
    rig.shows("a.pressure_kpa", kpa[0])
        .shows("b.pressure_kpa", kpa[1])
        .shows("c.pressure_kpa", kpa[2]);
}

#[test]
fn pumps_work_uphill_and_read_the_start_of_the_phase() {
    let pumps = "{ kind = 'pump', from = [1, 1], to = [3, 1], litres_per_s = 200 },
        { kind = 'pump', from = [3, 1], to = [5, 1], litres_per_s = 1e30 }";
    let mut rig = vessels(".....", [100.0, 500.0, 900.0], pumps);
    assert_pressures(rig.ticks(1), [90.0, 10.0, 1400.0]);
    assert_pressures(rig.ticks(1), [81.0, 9.0, 1410.0]);
}

#[test]
fn pumps_that_ask_for_more_than_there_is_share_it_in_proportion() {
    let pumps = "{ kind = 'pump', from = [1, 1], to = [3, 1], litres_per_s = 2000 },
        { kind = 'pump', from = [1, 1], to = [5, 1], litres_per_s = 1000 }";
    assert_pressures(vessels(".....", [300.0, 0.0, 0.0], pumps).ticks(3), [0.0, 200.0, 100.0]);
}

#[test]
fn a_pump_stalls_at_its_limit_and_starts_again_below_it() {
    let pump = "{ kind = 'pump', name = 'p', from = [1, 1], to = [3, 1], litres_per_s = 200, max_kpa = 650 }";
    let mut rig = vessels(".....", [1000.0, 500.0, 0.0], pump);
    assert_pressures(rig.ticks(1), [900.0, 600.0, 0.0]);
    assert_pressures(rig.ticks(5), [850.0, 650.0, 0.0]);
    // It lets nothing back either.
    rig.send(json!({ "do": "set", "name": "p", "max_kpa": 10 }));
    assert_pressures(rig.reloaded(&|_| {}).ticks(1), [850.0, 650.0, 0.0]);
    rig.send(json!({ "do": "set", "name": "p", "max_kpa": null }));
    assert_pressures(rig.ticks(1), [765.0, 735.0, 0.0]);
}

#[test]
fn pumps_and_regulators_that_fill_one_network_do_not_overshoot_together() {
    let things = "{ kind = 'pump', from = [1, 1], to = [3, 1], litres_per_s = 2000, max_kpa = 300 },
        { kind = 'pump', from = [5, 1], to = [3, 1], litres_per_s = 2000, max_kpa = 300 },
        { kind = 'pump', from = [5, 1], to = [3, 1], litres_per_s = 2000, max_kpa = 300, on = false },
        { kind = 'regulator', from = [5, 1], to = [3, 1], target_kpa = 300 }";
    let mut rig = vessels(".....", [1000.0, 0.0, 1000.0], things);
    assert_pressures(rig.ticks(1), [900.0, 300.0, 800.0]);
    assert_pressures(rig.ticks(3), [900.0, 300.0, 800.0]);
}

#[test]
fn nothing_moves_without_a_pipe_at_each_end_or_when_switched_off() {
    let things = "{ kind = 'pump', from = [1, 1], to = [2, 1], litres_per_s = 200 },
        { kind = 'pump', from = [2, 1], to = [3, 1], litres_per_s = 200 },
        { kind = 'pump', from = [1, 1], to = [1, 1], litres_per_s = 200 },
        { kind = 'pump', from = [1, 1], to = [3, 1], litres_per_s = 200, on = false },
        { kind = 'valve', from = [1, 1], to = [3, 1], on = false },
        { kind = 'valve', from = [1, 1], to = [3, 1], open = false },
        { kind = 'regulator', from = [1, 1], to = [3, 1], target_kpa = 50, on = false },
        { kind = 'vent', at = [2, 1], litres_per_s = 200, target_kpa = 0 },
        { kind = 'scrubber', at = [2, 1], litres_per_s = 200, gases = ['o2'] }";
    let mut rig = vessels(".....", [100.0, 0.0, 0.0], things);
    assert_pressures(rig.ticks(5).shows("gas.min_pressure_kpa", 101.325), [100.0, 0.0, 0.0]);
}

#[test]
fn a_kind_with_watts_works_from_the_tick_after_it_is_powered_at_its_from_end() {
    let things = "{ kind = 'generator', name = 'g', at = [1, 1], watts = 50, on = false },
        { kind = 'valve', from = [1, 1], to = [3, 1], watts = 50 },
        { kind = 'valve', from = [5, 1], to = [1, 1], watts = 50 }";
    let mut rig = vessels(".....", [100.0, 0.0, 0.0], things);
    rig.ticks(3).send(json!({ "do": "set", "name": "g", "on": true }));
    assert_pressures(rig.ticks(1), [100.0, 0.0, 0.0]);
    assert_pressures(rig.ticks(1), [50.0, 50.0, 0.0]);
}

#[test]
fn a_loop_of_valves_is_one_volume_and_a_pump_inside_it_changes_nothing() {
    let things = "{ kind = 'valve', from = [1, 1], to = [3, 1] },
        { kind = 'valve', from = [3, 1], to = [5, 1] },
        { kind = 'valve', from = [5, 1], to = [1, 1] },
        { kind = 'pump', from = [1, 1], to = [5, 1], litres_per_s = 500 }";
    let mut rig = vessels(".....", [0.0, 300.0, 0.0], things);
    assert_pressures(rig.ticks(1), [100.0; 3]);
    assert_pressures(rig.ticks(5000), [100.0; 3]);
}

#[test]
fn a_pump_draws_on_all_that_a_valve_joins() {
    let things = "{ kind = 'valve', from = [1, 1], to = [3, 1] },
        { kind = 'pump', from = [3, 1], to = [5, 1], litres_per_s = 400 }";
    assert_pressures(vessels(".....", [200.0, 0.0, 0.0], things).ticks(1), [90.0, 90.0, 20.0]);
}

#[test]
fn regulators_stop_at_their_target_or_when_level_and_never_work_uphill() {
    let regulator = |from, kpa| {
        format!("{{ kind = 'regulator', from = [{from}, 1], to = [3, 1], target_kpa = {kpa} }},")
    };
    for (start, things, end) in [
        ([500.0, 20.0, 0.0], regulator(1, 100), [420.0, 100.0, 0.0]),
        ([100.0, 20.0, 0.0], regulator(1, 500), [60.0, 60.0, 0.0]),
        ([10.0, 20.0, 0.0], regulator(1, 500), [10.0, 20.0, 0.0]),
        ([500.0, 200.0, 0.0], regulator(1, 100), [500.0, 200.0, 0.0]),
        ([500.0, 0.0, 300.0], regulator(1, 100) + &regulator(5, 100), [450.0, 100.0, 250.0]),
    ] {
        let mut rig = vessels(".....", start, &things);
        assert_pressures(rig.ticks(1), end);
        assert_pressures(rig.ticks(5), end);
    }
}

#[test]
fn nothing_is_divided_by_zero_when_both_sides_are_empty() {
    let things = "{ kind = 'valve', from = [1, 1], to = [3, 1] },
        { kind = 'pump', from = [3, 1], to = [5, 1], litres_per_s = 400 },
        { kind = 'regulator', from = [5, 1], to = [1, 1], target_kpa = 100 },
        { kind = 'vent', at = [1, 1], litres_per_s = 50, target_kpa = 100 },
        { kind = 'vent', at = [3, 1], litres_per_s = 50, target_kpa = 0 },
        { kind = 'scrubber', at = [5, 1], litres_per_s = 50, gases = ['co2'] },
        { kind = 'recycler', at = [5, 1], mol_per_s = 1 },
        { kind = 'cooler', at = [5, 1], cooling_w = 1, target_k = 0 },
        { kind = 'tank', at = [2, 1], volume_l = 0 },
        { kind = 'crew', at = [2, 1] }";
    let mut rig = vessels("#####", [0.0; 3], things);
    for x in 1..=5 {
        rig.send(json!({ "do": "set-tile", "at": [x, 1], "tile": "." }));
    }
    assert_pressures(rig.ticks(5), [0.0; 3]);
    rig.shows("gas.total_moles", 0.0).shows("gas.energy_j", 0.0).shows("a.temperature_k", 0.0);
}

#[test]
fn a_vent_moves_at_most_its_rate_of_the_source_either_way() {
    let vents = "{ kind = 'vent', at = [1, 1], litres_per_s = 200, target_kpa = 500 },
        { kind = 'vent', at = [3, 1], litres_per_s = 200, target_kpa = 0 }";
    let mut rig = vessels(".#.#.", [50.0, 900.0, 0.0], vents);
    assert_pressures(rig.ticks(1), [45.0, 910.1325, 0.0]);
}

#[test]
fn a_zones_vents_share_its_gap_by_rate_and_never_overshoot() {
    for (target, change) in [(102.325, -10.0), (100.325, 10.0)] {
        let vents = format!(
            "{{ kind = 'vent', at = [1, 1], litres_per_s = 1000, target_kpa = {target} }},
            {{ kind = 'vent', at = [5, 1], litres_per_s = 3000, target_kpa = {target} }}"
        );
        let mut rig = vessels(".....", [900.0; 3], &vents);
        assert_pressures(rig.ticks(1), [900.0 + change, 900.0, 900.0 + 3.0 * change]);
        rig.ticks(200).shows("gas.max_pressure_kpa", target).shows("gas.awake_cells", 0.0);
    }
}

#[test]
fn a_vent_in_space_or_the_hull_dumps_its_pipe_and_one_in_another_wall_or_a_shut_door_does_nothing()
{
    let vents = [1, 3, 5].map(|x| {
        format!("{{ kind = 'vent', at = [{x}, 1], litres_per_s = 200, target_kpa = 200 }},")
    });
    for (tiles, left_kpa) in [("## #D", [100.0, 81.0, 100.0]), ("# #.#", [81.0, 81.0, 100.0])] {
        let mut rig = vessels(tiles, [100.0; 3], &vents.concat());
        assert_pressures(rig.ticks(2), left_kpa);
        rig.shows("gas.vented_moles", moles(300.0 - left_kpa.iter().sum::<f64>(), 1000.0));
    }
}

#[test]
fn a_scrubber_takes_only_its_gases_at_the_cells_temperature() {
    let things = "{ kind = 'scrubber', at = [1, 1], litres_per_s = 1600, gases = ['O2', 'co2'] },
        { kind = 'sensor', name = 's', at = [1, 1] }";
    vessels(".####", [0.0; 3], things)
        .ticks(2)
        .shows("s.moles.o2", 0.21 * CELL_MOLES * 0.81)
        .shows("s.temperature_k", 293.15)
        .shows("a.total_moles", 0.21 * CELL_MOLES * 0.19)
        .shows("a.moles.n2", 0.0)
        .shows("a.temperature_k", 293.15);
}

#[test]
fn recyclers_turn_the_co2_that_there_is_into_o2_and_leave_the_energy() {
    let things = "{ kind = 'recycler', at = [1, 1], mol_per_s = 1 },
        { kind = 'recycler', at = [1, 1], mol_per_s = 3 }";
    let mut rig = vessels(".####", [0.0; 3], things);
    rig.send(json!({ "do": "add-gas", "at": [1, 1], "moles": { "co2": 5 } }));
    let energy_j = rig.number("gas.energy_j");
    rig.ticks(2).shows("gas.moles.co2", 1.0).ticks(2).shows("gas.moles.co2", 0.0);
    rig.shows("gas.moles.o2", 0.21 * CELL_MOLES + 5.0).shows("gas.energy_j", energy_j);
}

#[test]
fn coolers_take_their_power_and_together_never_go_below_their_target() {
    let things = "{ kind = 'cooler', at = [1, 1], cooling_w = 1000, target_k = 290 },
        { kind = 'cooler', at = [1, 1], cooling_w = 3000, target_k = 290 },
        { kind = 'cooler', at = [1, 1], cooling_w = 1e30, target_k = 300 },
        { kind = 'sensor', name = 's', at = [1, 1] }";
    let mut rig = vessels(".####", [0.0; 3], things);
    rig.ticks(2).shows("gas.heat_j", -4000.0).ticks(50).shows("s.temperature_k", 290.0);
    rig.shows("gas.heat_j", -3.15 * CELL_MOLES * AIR_CV);
}

#[test]
fn cycling_a_door_beside_a_pump_and_vents_gains_and_loses_nothing() {
    let things = "{ kind = 'vent', at = [1, 1], litres_per_s = 900, target_kpa = 20 },
        { kind = 'pump', from = [1, 1], to = [3, 1], litres_per_s = 700 },
        { kind = 'vent', at = [3, 1], litres_per_s = 500, target_kpa = 300 }";
    let mut rig = vessels(".D...", [0.0; 3], things);
    let energy_j = rig.number("gas.energy_j");
    for cycle in 0..1000 {
        let tile = ["O", "D", "#"][cycle % 3];
        rig.send(json!({ "do": "set-tile", "at": [2, 1], "tile": tile }))
            .ticks(1 + cycle as u64 % 2);
        assert_near("the gas", rig.number("gas.total_moles"), 5.0 * CELL_MOLES);
    }
    rig.shows("gas.energy_j", energy_j).shows("gas.vented_moles", 0.0);
    assert!(rig.number("b.total_moles") > 1.0);
}

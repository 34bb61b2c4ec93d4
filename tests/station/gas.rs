//! Rooms, holes and fire as a scenario sees them, and what edits cost.

use bevy_simloop::station::{Atmosphere, Cables, Pipes, Pos, Tile};
use serde_json::json;

use crate::rig::{AIR_CV, CELL_MOLES, Rig, assert_near, deck, moles, row};

#[test]
fn later_fills_win_and_keys_left_out_are_the_defaults() {
    let keys = "fill = [
            { from = [5, 1], to = [1, 1], air = { pressure_kpa = 200, mix = { CO2 = 3, h2 = 1 } } },
            { from = [3, 1], air = { temperature_k = 586.3 } },
        ]
        thing = [
            { kind = 'sensor', name = 'a', at = [1, 1] }, { kind = 'sensor', name = 'b', at = [3, 1] },
            { kind = 'sensor', name = 'wall', at = [2, 1] },
        ]";
    Rig::new(&(row(".#.#.", keys) + "air = { pressure_kpa = 5 }"))
        .shows("a.moles.co2", moles(150.0, 8000.0))
        .shows("b.moles.o2", 0.21 * CELL_MOLES / 2.0)
        .shows("wall.pressure_kpa", 0.0)
        .shows("wall.temperature_k", 0.0)
        .shows("gas.added_moles", 0.0);
}

#[test]
fn repeats_are_one_cell_apart_and_only_hatches_join_decks() {
    let mut rig = Rig::new("station = { layout = ['#H#.#D#', '#H#.#'], repeat = [3, 2] }");
    rig.shows("gas.cells", 30.0).shows("gas.zones", 18.0);
    let bounds = rig.get::<Atmosphere>().bounds();
    assert_eq!(bounds, Some((Pos::new(0, 0, 0), Pos::new(22, 2, 1))));
}

#[test]
fn a_shut_hatch_is_floor_that_parts_the_decks_through_a_save() {
    let mut rig = Rig::new(
        "station.layout = ['''####\n#.h#\n####''', '''####\n#.H#\n####''']
        fill = [{ from = [1, 1, 1], to = [2, 1, 1], air = { pressure_kpa = 0 } }]
        thing = [{ kind = 'sensor', name = 'up', at = [1, 1, 1] }]",
    );
    let mut rig = rig.ticks(5).shows("gas.zones", 2.0).reloaded(&|_| {});
    assert_eq!(rig.get::<Atmosphere>().tile(Pos::new(2, 1, 0)), Tile::ShutHatch);
    rig.ticks(5).shows("up.pressure_kpa", 0.0).shows("gas.total_moles", 2.0 * CELL_MOLES);
    let set = |tile| json!({ "do": "set-tile", "at": [2, 1], "tile": tile });
    rig.send(set("H")).ticks(1).shows("gas.zones", 1.0).shows("up.pressure_kpa", 101.325 / 2.0);
    rig.send(set("h")).ticks(1).shows("gas.zones", 2.0).shows("gas.total_moles", 2.0 * CELL_MOLES);
}

#[test]
fn leaks_of_one_zone_add_up_and_those_in_no_zone_do_nothing() {
    let left = |leaks: &[(i32, f64)]| {
        let mut rig = Rig::new(&row("..D", ""));
        for (x, area) in leaks {
            rig.send(json!({ "do": "spawn", "kind": "leak", "at": [x, 1], "area_m2": area }));
        }
        rig.ticks(10).number("gas.min_pressure_kpa") / 101.325
    };
    let one = left(&[(1, 0.01)]);
    assert!(one < 0.6);
    assert_near("the share left by two", left(&[(1, 0.01), (2, 0.01)]), one * one);
    assert_near("the share left", left(&[(0, 1.0), (3, 1.0), (1, 0.0)]), 1.0);
}

#[test]
fn a_breach_stops_at_the_outside_pressure_from_either_side() {
    for kpa in [30.0, 300.0] {
        let mut rig = Rig::new(&format!("{}outside = {{ pressure_kpa = {kpa} }}", row("..", "")));
        rig.send(json!({ "do": "set-tile", "at": [0, 1], "tile": " " })).ticks(50);
        rig.shows("gas.min_pressure_kpa", kpa).shows("gas.awake_cells", 0.0);
        rig.shows("gas.vented_moles", moles(101.325 - kpa, 16_000.0));
    }
}

#[test]
fn added_gas_is_booked_and_in_a_wall_is_vented() {
    let add =
        |x| json!({ "do": "add-gas", "at": [x, 1], "moles": { "h2": 10 }, "temperature_k": 400 });
    Rig::new(&row(".", ""))
        .send(add(1))
        .send(add(0))
        .shows("gas.energy_j", CELL_MOLES * AIR_CV * 293.15 + 10.0 * 20.5 * 400.0)
        .shows("gas.added_moles", 20.0)
        .shows("gas.vented_energy_j", 10.0 * 20.5 * 400.0);
}

#[test]
fn a_fire_spreads_until_the_oxygen_is_gone_and_leaves_nothing_negative() {
    let mut rig = Rig::new(&(row("....", "") + "air = { mix = { h2 = 0.9, o2 = 0.1 } }"));
    rig.ticks(5).shows("gas.reaction_j", 0.0).send(json!({ "do": "ignite", "at": [1, 1] }));
    rig.ticks(1).shows("gas.moles.h2o", 0.05 * CELL_MOLES).ticks(300);
    rig.shows("gas.moles.o2", 0.0)
        .shows("gas.moles.h2", 0.7 * 4.0 * CELL_MOLES)
        .shows("gas.reaction_j", 0.4 * CELL_MOLES * 483_600.0);
}

#[test]
fn a_scenario_can_bring_its_own_gases_and_reactions() {
    let table = "gases = [
            { name = 'a', cv = 20, g_per_mol = 10 }, { name = 'b', cv = 20, g_per_mol = 10 },
            { name = 'ab', cv = 30, g_per_mol = 20 },
        ]
        reactions = [{ fuel = 'a', fuel_moles = 1, oxidiser = 'b', oxidiser_moles = 1, products = { ab = 1 }, energy_j = 1000, ignition_k = 200 }]
        air = { mix = { a = 1, b = 3 } }";
    let mut rig = Rig::new(&(row(".", "") + table)).reloaded(&|_| {});
    rig.ticks(1).shows("gas.moles.ab", CELL_MOLES / 16.0);
    rig.shows("gas.reaction_j", 1000.0 * CELL_MOLES / 16.0);
}

#[test]
fn a_mirrored_or_rotated_station_gives_mirrored_readings() {
    const SIDE: i32 = 37;
    let run = |place: fn(i32, i32) -> [i32; 2]| {
        let mut tiles = [[b'.'; SIDE as usize]; SIDE as usize];
        for Pos { x, y, .. } in Pos::default().box_to([SIDE - 1; 2].into()) {
            let is_wall =
                x % 36 == 0 || y % 36 == 0 || (x % 9 == 4 || y % 13 == 6) && (x + y) % 5 != 0;
            let [column, line] = place(x, y);
            tiles[line as usize][column as usize] = if is_wall { b'#' } else { b'.' };
        }
        let rows: Vec<&str> = tiles.iter().map(|it| str::from_utf8(it).unwrap()).collect();
        let mut rig = Rig::new(&deck(&rows, "cable = [{ from = [0, 0], to = [36, 36] }]"));
        rig.send(json!({ "do": "spawn", "kind": "generator", "at": [0, 0], "watts": 1e6 }))
            .send(json!({ "do": "spawn", "kind": "load", "at": place(15, 16), "watts": 1e6 }))
            .send(json!({ "do": "spawn", "kind": "crew", "at": place(2, 30), "o2_mol_per_s": 9 }))
            .send(json!({ "do": "add-gas", "at": place(17, 3), "moles": { "ch4": 90 } }))
            .send(json!({ "do": "ignite", "at": place(17, 3) }))
            .ticks(20)
            .send(json!({ "do": "set-tile", "at": place(0, 9), "tile": " " }))
            .ticks(20);
        let cells = Pos::default().box_to([SIDE - 1; 2].into()).map(|it| place(it.x, it.y).into());
        let air = rig.get::<Atmosphere>();
        cells.flat_map(|at| [air.pressure_kpa(at), air.temperature_k(at)]).collect::<Vec<_>>()
    };
    let plain = run(|x, y| [x, y]);
    for turned in [run(|x, y| [SIDE - 1 - x, y]), run(|x, y| [SIDE - 1 - y, x]), run(|x, y| [y, x])]
    {
        turned
            .iter()
            .zip(&plain)
            .for_each(|(&turned, &plain)| assert_near("a cell", turned, plain));
    }
}

/// `copies` × `copies` pairs of rooms, with a cable and a pipe in each, and a brownout in the first.
fn estate(copies: i32) -> Rig {
    let keys = "thing = [
        { kind = 'generator', at = [1, 1], watts = 100 }, { kind = 'load', at = [2, 1], watts = 900 },
        { kind = 'vent', at = [2, 1], litres_per_s = 1, target_kpa = 0 }, { kind = 'crew', count = 9 },
    ]";
    let mut rig = Rig::new(&format!("{}repeat = [{copies}, {copies}]", row("...D....", keys)));
    for Pos { x, y, .. } in Pos::default().box_to([copies - 1; 2].into()) {
        let (from, to) = ([x * 11 + 1, y * 4 + 1], [x * 11 + 8, y * 4 + 1]);
        rig.send(json!({ "do": "lay-cable", "from": from, "to": to }));
        rig.send(json!({ "do": "lay-pipe", "from": from, "to": to }));
    }
    rig.ticks(1);
    rig
}

/// The cells of zones, cables and pipes that `work` rebuilds.
fn rebuilt(rig: &mut Rig, work: impl FnOnce(&mut Rig) -> &mut Rig) -> [u64; 3] {
    let counts = |rig: &Rig| {
        let zones = rig.get::<Atmosphere>().rebuilt_cells();
        [zones, rig.get::<Cables>().rebuilt_cells(), rig.get::<Pipes>().rebuilt_cells()]
    };
    let (before, after) = (counts(rig), counts(work(rig)));
    [0, 1, 2].map(|it| after[it] - before[it])
}

#[test]
fn a_tick_rebuilds_nothing_and_an_edit_only_what_it_touches_whatever_the_size_of_the_map() {
    for copies in [1, 20] {
        let rig = &mut estate(copies);
        assert_eq!(rebuilt(rig, |rig| rig.ticks(50)), [0; 3]);
        for (edit, cells) in [
            (json!({ "do": "set-tile", "at": [4, 1], "tile": "O" }), [8, 0, 0]),
            (json!({ "do": "set-tile", "at": [4, 1], "tile": "D" }), [7, 0, 0]),
            // A cut leaves parts of three and of four cells, and the larger keeps its label.
            (json!({ "do": "cut-cable", "at": [4, 1] }), [0, 3, 0]),
            (json!({ "do": "cut-pipe", "at": [4, 1] }), [0, 0, 3]),
        ] {
            assert_eq!(rebuilt(rig, |rig| rig.send(edit).ticks(3)), cells, "with {copies} copies");
        }
    }
}

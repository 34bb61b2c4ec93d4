//! Walls that pass heat, and radiators.

use bevy_ecs::prelude::*;
use bevy_simloop::station::{GasTable, Pos, Thing, ThingAppExt, Tile, Walls};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::audit::Audit;
use crate::flow::{Bare, assert_within};
use crate::rig::{AIR_CV, CELL_MOLES, Rig, deck, moles, row};

const SIGMA: f64 = 5.670_374_419e-8;
const CELL_J_PER_K: f64 = CELL_MOLES * AIR_CV;
const HOT_AND_COLD: &str = "fill = [{ from = [1, 1], air = { temperature_k = 400 } }]
    thing = [{ kind = 'sensor', name = 'hot', at = [1, 1] }, { kind = 'sensor', name = 'cold', at = [3, 1] }]";

fn walled(tiles: &str, keys: &str, walls: &str) -> Rig {
    Rig::new(&format!("{}walls = {{ {walls} }}", row(tiles, keys)))
}

#[test]
fn a_wall_or_a_shut_door_levels_two_cells_and_then_they_sleep() {
    for tiles in [".#.", ".D."] {
        let mut rig = walled(tiles, HOT_AND_COLD, "w_per_m2_k = 20, emissivity = 0");
        let gap_k = rig.ticks(150).number("hot.temperature_k") - rig.number("cold.temperature_k");
        let rate = 40.0 * (1.0 + 400.0 / 293.15) / CELL_J_PER_K;
        assert_within("the gap", gap_k, (400.0 - 293.15) * (-rate * 75.0).exp(), 0.005);
        let hash = rig.ticks(1500).shows("gas.awake_cells", 0.0).shows("gas.heat_j", 0.0).hash();
        assert_within(
            "the end",
            rig.number("cold.temperature_k"),
            2.0 / (1.0 / 400.0 + 1.0 / 293.15),
            1e-4,
        );
        assert!(!rig.ticks(5).hash().differences(&hash).iter().any(|part| *part == "station.gas"));
    }
}

#[test]
fn a_double_wall_insulates_and_with_no_key_a_single_one_does() {
    walled(".##.", HOT_AND_COLD, "emissivity = 0").ticks(9).shows("hot.temperature_k", 400.0);
    Rig::new(&row(".#.", HOT_AND_COLD)).ticks(9).shows("hot.temperature_k", 400.0);
}

#[test]
fn a_heater_settles_where_the_hull_sheds_its_heat_and_that_is_booked() {
    let keys = "cable = [{ from = [1, 1] }]
        thing = [{ kind = 'generator', at = [1, 1], watts = 8000 }, { kind = 'sensor', name = 's', at = [1, 1] },
            { kind = 'load', at = [1, 1], watts = 8000, heat_ratio = 1 }]";
    let in_vacuum_k = (2000.0 / (0.5 * SIGMA * 4.0)).powf(0.25) + 2000.0 / 400.0;
    let outside = "\noutside = { pressure_kpa = 1, temperature_k = 200 }";
    for (outside, expected_k) in [("", in_vacuum_k), (outside, 200.0 + 2000.0 / 200.0)] {
        let walls = "walls = { w_per_m2_k = 100, emissivity = 0.5 }";
        let mut rig = Rig::new(&format!("{}{walls}{outside}", row(".", keys)));
        let mut audit = Audit::open(rig.world());
        assert_within("the air", rig.ticks(1500).number("s.temperature_k"), expected_k, 1e-3);
        audit.check(rig.world(), "at the end");
        let before_j = rig.number("gas.wall_heat_j");
        assert_within("the loss", before_j - rig.ticks(2).number("gas.wall_heat_j"), 8000.0, 1e-2);
    }
}

#[test]
fn walls_pass_the_same_heat_wherever_chunks_end_and_whenever_they_were_built() {
    let temperatures = [(3, 3), (15, 15), (16, 14), (-1, -16)].map(|(x, y)| {
        let (mut air, at) = (Bare::new(GasTable::default()), |dx, dy| Pos::new(x + dx, y + dy, 0));
        air.set_walls(Some(Walls::new(50.0, 0.0)));
        let rooms = [at(-1, 0), at(1, 0), at(0, -1), at(0, 1)];
        for pos in at(-2, -2).box_to(at(2, 2)) {
            air.set_tile(pos, if rooms.contains(&pos) { Tile::Floor } else { Tile::Wall });
        }
        let (cold, hot) = (air.pure("n2", 100.0, 250.0), air.pure("n2", 100.0, 500.0));
        air.fill(at(-2, -2), at(2, 2), &cold);
        assert_eq!(air.run(3, 0.5).totals().awake_cells, 0);
        air.fill(rooms[0], rooms[0], &hot);
        air.run(5, 0.5).set_tile(at(0, 0), Tile::Space);
        air.run(1, 0.5).set_tile(at(0, 0), Tile::ShutDoor);
        air.fill(at(-2, -2), at(0, 2), &hot);
        air.fill(rooms[1], rooms[1], &cold);
        air.run(20, 0.5);
        rooms.map(|pos| air.temperature_k(pos))
    });
    assert!(temperatures[0][1] > 290.0, "{temperatures:?}");
    for (found, expected) in temperatures.iter().flat_map(|own| own.iter().zip(temperatures[0])) {
        assert_within("a temperature", *found, expected, 1e-12);
    }
}

/// A tank of 990 L at 600 K, whose network has one pipe, in the cell `[1, 1]` or in space at `[4, 1]`.
fn tank(x: i32, radiators: &[&str], station: &str) -> Rig {
    let radiator = |keys: &&str| format!("{{ kind = 'radiator', at = [{x}, 1], {keys} }},");
    let keys = format!(
        "pipe = [{{ from = [{x}, 1] }}]
        thing = [{} {{ kind = 'sensor', name = 'room', at = [1, 1] }},
            {{ kind = 'tank', name = 'tank', at = [{x}, 1], volume_l = 990, \
            air = {{ pressure_kpa = 1000, temperature_k = 600 }} }}]",
        radiators.iter().map(radiator).collect::<String>()
    );
    Rig::new(&(row(".# ", &keys).replace(" #", "  ") + station))
}

const TANK_J_PER_K: f64 = moles(1000.0, 990.0) * 293.15 / 600.0 * AIR_CV;

#[test]
fn radiators_in_space_cool_their_network_by_the_fourth_power() {
    for area_m2 in [3.0, 1e6] {
        let halves = format!("area_m2 = {}, emissivity = 0.8", area_m2 / 2.0);
        let mut rig = tank(4, &[&halves, &halves], "");
        let kelvin =
            (600_f64.powi(-3) + 3.0 * 0.8 * SIGMA * area_m2 * 50.0 / TANK_J_PER_K).cbrt().recip();
        let lost_j = (600.0 - kelvin) * TANK_J_PER_K;
        rig.ticks(100).shows("tank.temperature_k", kelvin);
        rig.reloaded(&|_| {}).shows("gas.radiator_heat_j", -lost_j).shows("gas.heat_j", -lost_j);
    }
}

#[test]
fn a_radiator_warms_the_air_of_its_cell_and_never_past_its_own_temperature() {
    let mut rig = tank(1, &["name = 'r', area_m2 = 2, w_per_m2_k = 25"], "");
    rig.shows("r.shed_w", 50.0 * (600.0 - 293.15));
    let gap_k = rig.ticks(60).number("tank.temperature_k") - rig.number("room.temperature_k");
    let rate = 50.0 * (1.0 / TANK_J_PER_K + 1.0 / CELL_J_PER_K);
    assert_within("the gap", gap_k, (600.0 - 293.15) * (-rate * 30.0).exp(), 1e-9);

    let mean_k = (600.0 * TANK_J_PER_K + 293.15 * CELL_J_PER_K) / (TANK_J_PER_K + CELL_J_PER_K);
    let mut rig = tank(1, &["area_m2 = 1e9", "area_m2 = 1e30", "area_m2 = 0"], "");
    rig.ticks(1).shows("tank.temperature_k", mean_k).shows("room.temperature_k", mean_k);
    rig.ticks(2).shows("gas.heat_j", 0.0).shows("gas.awake_cells", 0.0);
}

#[test]
fn a_radiator_stops_at_the_outside_air_and_does_nothing_in_a_wall() {
    let outside = "outside = { pressure_kpa = 5, temperature_k = 210 }";
    let mut rig = tank(4, &["area_m2 = 500"], outside);
    assert_within("the tank", rig.ticks(100).number("tank.temperature_k"), 210.0, 2e-5);
    tank(2, &["area_m2 = 500"], "").ticks(3).shows("tank.temperature_k", 600.0);
}

#[test]
fn a_loop_of_radiators_passes_the_same_heat_through_any_gas_and_never_rings() {
    for kpa in [1e-6, 1.0, 100.0] {
        let keys = format!(
            "pipe = [{{ from = [3, 1], to = [5, 1] }}]
            thing = [
                {{ kind = 'radiator', name = 'in', at = [3, 1], area_m2 = 10 }},
                {{ kind = 'radiator', name = 'out', at = [5, 1], area_m2 = 10 }},
                {{ kind = 'tank', name = 't', at = [4, 1], volume_l = 10, air = {{ pressure_kpa = {kpa} }} }},
                {{ kind = 'sensor', name = 'room', at = [3, 1] }},
            ]"
        );
        let mut rig = Rig::new(&deck(&["#####  ", "#...#", "#####"], &keys));
        let mut last_k = rig.number("t.temperature_k");
        for _ in 0..20 {
            let kelvin = rig.ticks(1).number("t.temperature_k");
            assert!(kelvin < last_k + 0.1, "{kelvin} K after {last_k} K");
            last_k = kelvin;
        }
        let before_j = rig.number("gas.radiator_heat_j");
        let lost_w = (before_j - rig.ticks(1).number("gas.radiator_heat_j")) / 0.5;
        let taken_w = 100.0 * (rig.number("room.temperature_k") - last_k);
        assert_within("what is taken", taken_w, 0.9 * SIGMA * 10.0 * last_k.powi(4), 0.01);
        assert_within("what is lost", lost_w, taken_w, 0.01);
        assert_within("the reading", rig.number("out.shed_w"), lost_w, 0.01);
    }
}

#[derive(Component, Clone, Serialize, Deserialize)]
struct OwnRadiator {
    fins: u32,
}

impl Thing for OwnRadiator {
    const KIND: &'static str = "radiator";
    type Needs = ();

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "fins": self.fins })
    }
}

#[test]
fn a_game_keeps_its_own_kind_of_radiator() {
    let keys = "thing = [{ kind = 'radiator', name = 'r', at = [1, 1], fins = 7 }]";
    let add = |app: &mut bevy_app::App| _ = app.add_thing::<OwnRadiator>();
    Rig::with(&row(".", keys), &add).ticks(1).reloaded(&add).shows("r.fins", 7.0);
}

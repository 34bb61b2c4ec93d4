//! The station as a map: its layers, and the edits that it offers with their reverses.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Action, Ground, Inspection, MapViews, Raster};
use bevy_simloop::station::StationPlugin;
use bevy_simloop::{CommandResult, Harness, Reply};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rig::{CELL_MOLES, Rig, row};

fn draw(rig: &Rig, layer: &str) -> Raster {
    let (view, bounds) = MapViews::of(rig.world()).next().unwrap();
    Raster::draw(view, rig.world(), bounds, layer, 0)
}

fn inspect(rig: &Rig, x: i32) -> Inspection {
    MapViews::of(rig.world()).next().unwrap().0.inspect(rig.world(), [x, 1, 0])
}

/// The power layer along the row, with -1 where there is no cable.
fn power(rig: &Rig) -> Vec<f32> {
    let raster = draw(rig, "power");
    let cells = &raster.values[raster.width + 1..2 * raster.width - 1];
    cells.iter().map(|&value| if value.is_nan() { -1.0 } else { value }).collect()
}

#[test]
fn an_edit_of_cables_changes_one_cell_until_the_next_tick() {
    let keys = "cable = [{ from = [1, 1], to = [5, 1] }]
        thing = [
            { kind = 'generator', at = [1, 1], watts = 50 },
            { kind = 'load', at = [2, 1], watts = 100 },
        ]";
    let mut rig = Rig::new(&row("...#D.", keys));
    assert_eq!(power(rig.ticks(1)), [50.0, 50.0, 50.0, 50.0, 50.0, -1.0]);
    assert_eq!(draw(&rig, "power").ground, draw(&rig, "pressure").ground);

    rig.send(json!({ "do": "cut-cable", "at": [3, 1] }));
    assert_eq!(power(&rig), [50.0, 50.0, -1.0, 50.0, 50.0, -1.0]);
    assert_eq!(power(rig.ticks(1)), [50.0, 50.0, -1.0, 0.0, 0.0, -1.0]);
    assert_eq!(inspect(&rig, 4).readings["cable"]["state"], "dead");
    assert_eq!(power(&rig.reloaded(&|_| {})), power(&rig));

    rig.send(json!({ "do": "lay-cable", "from": [3, 1] }));
    assert_eq!(power(&rig), [50.0, 50.0, 0.0, 0.0, 0.0, -1.0]);
    assert_eq!(power(rig.ticks(1)), [50.0, 50.0, 50.0, 50.0, 50.0, -1.0]);
}

#[test]
fn a_cable_with_no_load_is_live_only_if_a_supply_reaches_it() {
    let keys =
        "cable = [{ from = [1, 1] }, { from = [3, 1] }, { from = [5, 1] }, { from = [7, 1] }]
        thing = [
            { kind = 'generator', name = 'source', at = [3, 1], watts = 50 },
            { kind = 'transformer', from = [1, 1], to = [3, 1] },
            { kind = 'transformer', from = [3, 1], to = [5, 1] },
            { kind = 'battery', name = 'cell', at = [7, 1], capacity_j = 10, charge_j = 0 },
        ]";
    let mut rig = Rig::new(&row(".......", keys));
    assert_eq!(power(rig.ticks(1)), [0.0, -1.0, 100.0, -1.0, 100.0, -1.0, 0.0]);
    rig.send(json!({ "do": "set", "name": "source", "on": false }));
    rig.send(json!({ "do": "set", "name": "cell", "charge_j": 5 }));
    assert_eq!(power(rig.ticks(1)), [0.0, -1.0, 0.0, -1.0, 0.0, -1.0, 100.0]);
}

#[test]
fn a_hatch_is_not_drawn_as_a_door() {
    let raster = draw(&Rig::new(&row("HOD", "")), "pressure");
    assert_eq!(raster.ground[6..9], [Ground::Hatch, Ground::Passage, Ground::Shut]);
}

#[test]
fn every_edit_is_undone_by_its_undo_and_has_a_reverse_on_offer() {
    let keys = "cable = [{ from = [1, 1], rating_w = 40 }, { from = [3, 1] }]
        pipe = [{ from = [2, 1] }]";
    let scenario = row(".HO#D ", keys);
    let commands = |actions: Vec<Action>| -> Vec<Value> {
        actions.iter().map(|action| action.command.as_json().clone()).collect()
    };
    for x in 1..=6 {
        let offered = inspect(&Rig::new(&scenario), x).actions;
        let mut rig = Rig::new(&scenario);
        for action in &offered {
            let Some(undo) = &action.undo else {
                assert!(["extinguish", "remove-gas"].contains(&action.command.name()));
                continue;
            };
            rig.send(action.command.as_json().clone());
            // Only Undo knows a cut cable's rating, and an open door is first made shut.
            let mut reverse = undo.as_json().clone();
            reverse.get_mut("rating_w").map(Value::take);
            if reverse["tile"] == "O" && action.label != "Shut door" {
                reverse["tile"] = "D".into();
            }
            let deck = reverse["at"][2].as_i64().unwrap_or(0) as i32;
            let view = MapViews::of(rig.world()).next().unwrap().0;
            let there = view.inspect(rig.world(), [x, 1, deck]).actions;
            assert!(commands(there).contains(&reverse), "{}", action.label);
            rig.send(undo.as_json().clone());
            assert_eq!(inspect(&rig, x).actions, offered, "{} at {x}", action.label);
        }
    }
}

#[test]
fn gas_that_has_spread_is_removed_from_its_room_alone() {
    let mut rig = Rig::new(&row("...#.", ""));
    for x in [1, 5] {
        rig.send(json!({ "do": "add-gas", "at": [x, 1], "moles": { "co2": 90 } }));
    }
    let remove = |rig: &mut Rig, x: i32, moles: f64| {
        let command = json!({ "do": "remove-gas", "at": [x, 1], "moles": { "co2": moles } });
        let reply = rig.world_mut().apply_command(command).unwrap();
        (reply.get("moles").and_then(Value::as_f64).unwrap().round(), reply.get("note").is_some())
    };
    assert_eq!(remove(rig.ticks(5), 3, 60.0), (60.0, false));
    rig.shows("gas.moles.co2", 120.0);
    assert_eq!(remove(&mut rig, 3, 60.0), (30.0, true));
    assert_eq!(remove(&mut rig, 4, 60.0), (0.0, true));
    rig.shows("gas.added_moles", 90.0).shows("gas.total_moles", 4.0 * CELL_MOLES + 90.0);
}

#[test]
fn a_spark_says_whether_it_lights_and_a_fire_can_be_put_out() {
    let mut rig = Rig::new(&row("...#...", ""));
    let reply = |rig: &mut Rig, name: &str, x: i32, key: &str| {
        let reply = rig.world_mut().apply_command(json!({ "do": name, "at": [x, 1] })).unwrap();
        reply.get(key).and_then(Value::as_bool).unwrap()
    };
    assert!(!reply(&mut rig, "extinguish", 1, "put_out"));
    assert!(!reply(&mut rig, "ignite", 1, "flammable"));
    for x in [1, 2, 3, 5, 6, 7] {
        rig.send(json!({ "do": "add-gas", "at": [x, 1], "moles": { "h2": 100 } }));
    }
    assert!(reply(&mut rig, "extinguish", 3, "put_out"));
    rig.ticks(1).shows("gas.burning_cells", 0.0);

    assert!([1, 5].into_iter().all(|x| reply(&mut rig, "ignite", x, "flammable")));
    rig.ticks(4).shows("gas.burning_cells", 6.0);
    let energy_j = rig.number("gas.energy_j");
    assert!(reply(&mut rig, "extinguish", 2, "put_out"));
    let cooled_j = rig.number("gas.energy_j") - energy_j;
    let mut loaded = rig.shows("gas.heat_j", cooled_j).reloaded(&|_| {});
    rig.ticks(2).shows("gas.burning_cells", 3.0);
    assert_eq!(loaded.ticks(2).read("hash"), rig.read("hash"));
}

#[derive(Serialize, Deserialize)]
struct OwnExtinguish {}

impl SimCommand for OwnExtinguish {
    const NAME: &'static str = "extinguish";

    fn apply(self, _: &mut World) -> CommandResult {
        Ok(Reply::default().with("own", true))
    }
}

#[test]
fn a_games_own_command_of_the_same_name_wins_and_is_not_offered() {
    let rig = Rig::with(&row(".", ""), &|app: &mut App| _ = app.add_command::<OwnExtinguish>());
    let actions = inspect(&rig, 1).actions;
    let commands = actions.iter().flat_map(|action| action.undo.iter().chain([&action.command]));
    assert!(commands.map(|command| command.name()).all(|name| name != "extinguish"));

    let mut earlier = Harness::new();
    earlier.add_command::<OwnExtinguish>().add_plugins(StationPlugin);
    let mut later = rig;
    for world in [earlier.world_mut(), later.world_mut()] {
        assert_eq!(world.apply_command(OwnExtinguish {}), Ok(Reply::default().with("own", true)));
    }
}

#[test]
fn with_finite_flow_a_layer_shows_the_wind_and_where_it_blows() {
    let has_wind = |rig: &Rig| {
        let layers = MapViews::of(rig.world()).next().unwrap().0.layers(rig.world());
        layers.iter().any(|layer| layer.name == "wind" && layer.unit == "m/s")
    };
    let scenario = row(".......", "thing = [{ kind = 'leak', at = [4, 1], area_m2 = 0.02 }]");
    assert!(!has_wind(&Rig::new(&scenario)));
    let mut rig = Rig::new(&(scenario + "flow = 'finite'"));
    assert!(has_wind(&rig) && draw(&rig, "wind").directions.is_empty());
    let raster = draw(rig.ticks(1), "wind");
    let [east, west] = [Raster::DIRECTIONS, Raster::DIRECTIONS / 2];
    assert_eq!(raster.directions[9..18], [0, east, east, east, 0, west, west, west, 0]);
    let read = inspect(&rig, 3).readings["wind_m_per_s"].as_f64().unwrap();
    assert!(read > 0.3 && raster.values[12] == read as f32);
}

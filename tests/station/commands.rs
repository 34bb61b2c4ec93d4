//! `spawn`, `set` and `remove`, and commands that are refused.

use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, Place, Tile};
use serde_json::json;

use crate::rig::{Rig, row};

const THINGS: &str = "max_things = 6
    thing = [
        { kind = 'load', name = 'lamp', at = [1, 1], watts = 10, priority = 3 },
        { kind = 'battery', name = 'cell', at = [1, 1], capacity_j = 100, charge_j = 50 },
        { kind = 'tank', name = 'tank', at = [1, 1], volume_l = 100, air = {} },
        { kind = 'pump', name = 'pump', from = [1, 1], to = [2, 1], litres_per_s = 1 },
    ]";

#[test]
fn a_refused_command_names_its_cause_and_changes_nothing() {
    let (mut rig, mut untouched) = (Rig::new(&row("..", THINGS)), Rig::new(&row("..", THINGS)));
    for (command, cause) in [
        (json!({ "do": "set-tyle" }), "did you mean `set-tile`"),
        (json!({ "do": "set-tile", "at": [5, 1], "tile": "." }), "outside the map"),
        (json!({ "do": "set-tile", "at": [4, 1], "tile": " " }), "outside the map"),
        (json!({ "do": "set-tile", "at": [1, 1, 2], "tile": "." }), "outside the map"),
        (json!({ "do": "set-tile", "at": [1, 1], "tile": "X" }), "tile"),
        (json!({ "do": "ignite", "at": [-1, 1] }), "outside the map"),
        (json!({ "do": "add-gas", "at": [1, 1], "moles": { "n2": 1, "o3": 1 } }), "`o2`"),
        (json!({ "do": "add-gas", "at": [1, 1], "moles": { "o2": 1, "O2": 1 } }), "twice"),
        (json!({ "do": "add-gas", "at": [1, 1], "moles": { "o2": -1 } }), "negative"),
        (json!({ "do": "lay-cable", "from": [1, 1], "to": [9, 1] }), "outside the map"),
        (json!({ "do": "lay-pipe", "from": [1, 1], "rating_w": 1 }), "unknown key"),
        (json!({ "do": "spawn", "kind": "crew", "count": 3 }), "limit of 6"),
        (json!({ "do": "spawn", "kind": "crew", "count": 1, "name": "x" }), "no name"),
        (json!({ "do": "spawn", "kind": "crew", "at": [1, 1], "name": "lamp" }), "taken"),
        (json!({ "do": "spawn", "kind": "load", "count": 1 }), "`watts` is missing"),
        (json!({ "do": "spawn", "kind": "valve", "from": [1, 1] }), "`to` is missing"),
        (json!({ "do": "spawn", "kind": "food", "count": 1, "shelf_life_s": 0 }), "above 0"),
        (json!({ "do": "set", "name": "lamb", "on": false }), "did you mean `lamp`"),
        (json!({ "do": "set", "name": "lamp", "on": false, "watts": -1 }), "negative"),
        (json!({ "do": "set", "name": "lamp", "on": false, "at": [7, 7] }), "outside the map"),
        (json!({ "do": "set", "name": "lamp", "kind": "crew" }), "unknown key"),
        (json!({ "do": "set", "name": "cell", "capacity_j": 10 }), "above the capacity"),
        (json!({ "do": "set", "name": "cell", "efficiency": 1.5 }), "from 0 to 1"),
        (json!({ "do": "set", "name": "tank", "air": { "temperature_k": 0 } }), "0 K"),
        (json!({ "do": "set", "name": "pump", "litres_per_s": 5, "to": [7, 7] }), "outside"),
        (json!({ "do": "remove", "name": "nobody" }), "unknown thing"),
        (json!({ "do": "remove", "id": 999 }), "no thing has the id 999"),
        (json!({ "do": "remove" }), "`name` is missing"),
        (json!({ "do": "set", "on": false }), "`name` is missing"),
        (json!({ "do": "set", "id": "lamp", "on": false }), "id"),
        (json!({ "do": "walk", "to": [1, 1] }), "`name` is missing"),
        (json!({ "do": "walk", "name": "lamp" }), "`to` is missing"),
        (json!({ "do": "walk", "name": "lamp", "to": [9, 9] }), "outside the map"),
        (json!({ "do": "walk", "name": "lamp", "to": [1, 1], "speed_m_per_s": -1 }), "negative"),
        (json!({ "do": "lock-door", "at": [1, 1] }), "no door"),
        (json!({ "do": "set-cost", "from": [1, 1], "cost": 65536 }), "65536"),
        (json!({ "do": "spawn", "kind": "crew", "count": 1, "recovery_s": 0 }), "above 0"),
        (json!({ "do": "spawn", "kind": "crew", "count": 1, "worst_gas_ratio": 1 }), "above 1"),
        (json!({ "do": "spawn", "kind": "crew", "count": 1, "min_temperature_k": 400 }), "323"),
    ] {
        let error = rig.world_mut().apply_command(command.clone()).unwrap_err().to_string();
        assert!(error.contains(cause), "{command}: {error}");
        assert_eq!(rig.hash(), untouched.hash(), "{command}");
    }
    let scatter = json!({ "do": "spawn", "kind": "crew", "count": 2 });
    assert_eq!(rig.send(scatter.clone()).ticks(2).hash(), untouched.send(scatter).ticks(2).hash());
}

#[test]
fn set_changes_only_the_keys_that_it_names() {
    let mut rig = Rig::new(&row("..", THINGS));
    for name in ["lamp", "cell", "tank", "pump"] {
        rig.send(json!({ "do": "set", "name": name }));
    }
    rig.send(json!({ "do": "set", "name": "lamp", "watts": 20, "at": [2, 1] }));
    let written = THINGS.replace("at = [1, 1], watts = 10", "at = [2, 1], watts = 20");
    assert_eq!(rig.hash(), Rig::new(&row("..", &written)).hash());
}

#[test]
fn a_name_is_free_again_once_its_thing_is_removed() {
    let mut rig = Rig::new(&row("..", THINGS)).reloaded(&|_| {});
    rig.send(json!({ "do": "remove", "name": "lamp" }));
    assert!(rig.read("things").get("lamp").is_none());
    rig.send(json!({ "do": "spawn", "kind": "crew", "name": "lamp", "at": [0, 0] }));
    assert_eq!(
        rig.read("lamp"),
        json!({ "kind": "crew", "at": [0, 0, 0], "walking": false, "health": 1.0, "harmed_by": null })
    );
}

#[test]
fn cutting_nothing_is_no_error() {
    let mut rig = Rig::new(&row("..", ""));
    for name in ["cut-cable", "cut-pipe"] {
        let reply = rig.world_mut().apply_command(json!({ "do": name, "at": [1, 1] })).unwrap();
        assert_eq!(reply.get("cut"), Some(&json!(false)));
    }
}

#[test]
fn count_scatters_over_floors_by_the_seed() {
    let scatter = |seed| {
        let keys = format!("seed = {seed}\nthing = [{{ kind = 'crew', count = 200 }}]");
        let mut rig = Rig::new(&row(".D.O.H.#. .", &keys));
        let mut places = rig.world_mut().query::<&Place>();
        let places: Vec<_> = places.iter(rig.world()).map(|it| it.pos()).collect();
        assert!(places.iter().all(|&at| rig.get::<Atmosphere>().tile(at) == Tile::Floor));
        [1, 3, 5, 7, 9, 11].map(|x| places.iter().filter(|at| at.x == x).count())
    };
    assert!(scatter(1).iter().sum::<usize>() == 200 && !scatter(1).contains(&0));
    assert!(scatter(1) == scatter(1) && scatter(1) != scatter(2));
}

//! A station that is built on: following its tiles, and building past the edge of its map.

use bevy_simloop::scenario::{Ground, MapViews, Raster};
use bevy_simloop::station::{Atmosphere, Pos, Tile, TileChanged};
use serde_json::{Value, json};

use crate::rig::{CELL_MOLES, Heard, Rig, row};

fn changes(rig: &mut Rig) -> Vec<(i32, char, char)> {
    let all = Heard::<TileChanged>::take(rig);
    all.iter().map(|it| (it.at.x, it.from.glyph(), it.to.glyph())).collect()
}

#[test]
fn each_change_of_a_tile_is_told_once_across_a_save_and_no_change_of_air() {
    let listen = &Heard::<TileChanged>::listen;
    let mut rig =
        Rig::with(&row(".D.", "thing = [{ kind = 'crew', name = 'c', at = [1, 1] }]"), listen);
    rig.send(json!({ "do": "add-gas", "at": [1, 1], "moles": { "o2": 5 } }));
    rig.send(json!({ "do": "set-tile", "at": [1, 1], "tile": "." }));
    assert_eq!(changes(rig.ticks(3)), []);

    rig.send(json!({ "do": "set-tile", "at": [3, 1], "tile": "H" }));
    rig.get_mut::<Atmosphere>().set_tile(Pos::new(40, 1, 0), Tile::Wall);
    let mut loaded = rig.reloaded(listen);
    for rig in [&mut rig, &mut loaded] {
        assert_eq!(changes(rig.ticks(2)), [(3, '.', 'H'), (40, ' ', '#')]);
        rig.send(json!({ "do": "walk", "name": "c", "to": [3, 1] }));
        assert_eq!(changes(rig.ticks(12)), [(2, 'D', 'O'), (2, 'O', 'D')]);
    }
}

/// A corridor of 20 cells to the west of a row, and a hatch from its end to a cell on a deck below.
fn annex() -> Vec<Value> {
    let set = |at: [i32; 3], tile| json!({ "do": "set-tile", "at": at, "tile": tile });
    let mut commands = Vec::new();
    for x in (-20..=0).rev() {
        commands
            .extend([0, 1, 2].map(|y| set([x, y, 0], if y == 1 && x > -20 { "." } else { "#" })));
    }
    let around = Pos::new(-19, 1, -1).neighbours().map(|at| set([at.x, at.y, at.z], "#"));
    commands.extend(around.chain([set([-19, 1, 0], "H"), set([-19, 1, -1], "H")]));
    commands.extend([
        json!({ "do": "lay-cable", "from": [1, 1], "to": [-19, 1] }),
        json!({ "do": "lay-pipe", "from": [1, 1], "to": [-19, 1] }),
        json!({ "do": "spawn", "kind": "load", "name": "lamp", "at": [-19, 1], "watts": 5, "heat_ratio": 0 }),
        json!({ "do": "spawn", "kind": "sensor", "name": "pipe", "at": [-19, 1], "reads": "pipe" }),
        json!({ "do": "spawn", "kind": "sensor", "name": "cellar", "at": [-19, 1, -1] }),
        json!({ "do": "walk", "name": "cart", "to": [-19, 1, -1] }),
    ]);
    commands
}

#[test]
fn gas_cables_pipes_paths_and_the_map_reach_what_is_built_outward() {
    let things = "pipe = [{ from = [1, 1] }]
        thing = [
            { kind = 'generator', at = [1, 1], watts = 5 },
            { kind = 'tank', name = 'tank', at = [1, 1], volume_l = 100, air = {} },
            { kind = 'sensor', name = 'cart', at = [1, 1] },
        ]";
    let mut by_commands = Rig::new(&row(".", things));
    // The plan is built before the map grows, and has to follow.
    by_commands.send(json!({ "do": "walk", "name": "cart", "to": [1, 1] })).ticks(2);
    annex().into_iter().for_each(|command| _ = by_commands.send(command));

    let mut events = annex();
    events.iter_mut().for_each(|event| event["tick"] = 2.into());
    let events = toml::Value::try_from(events).unwrap();
    let mut by_events = Rig::new(&row(".", &format!("{things}\nevent = {events}")));

    for rig in [by_commands.ticks(1), by_events.ticks(3)] {
        let mut rig = rig.reloaded(&|_| {});
        rig.ticks(70).says("lamp.powered", true).shows("gas.vented_moles", 0.0);
        rig.shows("cellar.total_moles", CELL_MOLES / 22.0);
        assert!(rig.number("pipe.pressure_kpa") > 0.0);
        rig.shows("pipe.pressure_kpa", rig.number("tank.pressure_kpa"));
        assert_eq!((rig.read("cart.at"), rig.read("faults")), (json!([-19, 1, -1]), json!([])));

        let (view, bounds) = MapViews::of(rig.world()).next().unwrap();
        assert_eq!((bounds.min, bounds.max), ([-20, 0, -1], [2, 2, 0]));
        let raster = Raster::draw(view, rig.world(), bounds, "power", 0);
        let index = raster.index([-19, 1]).unwrap();
        assert_eq!((raster.ground[index], raster.values[index]), (Ground::Hatch, 100.0));
        let past_the_edge = view.inspect(rig.world(), [-21, 1, 0]).actions;
        assert!(!past_the_edge.is_empty());
        for action in past_the_edge {
            rig.reloaded(&|_| {}).send(action.command.as_json().clone());
        }
    }
}

#[test]
fn the_map_cannot_be_built_past_its_limit() {
    let mut rig = Rig::new(&row(".", ""));
    rig.get_mut::<Atmosphere>().set_tile(Pos::new(4095, 4095, 0), Tile::Wall);
    let command = json!({ "do": "set-tile", "at": [-1, 0], "tile": "#" });
    let error = bevy_simloop::SimWorldExt::apply_command(rig.world_mut(), command).unwrap_err();
    assert!(error.to_string().contains("limit of 16,777,216 cells"), "{error}");
}

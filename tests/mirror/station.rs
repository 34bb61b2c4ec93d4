//! A station's things and layers, which parallel passes write without change ticks.

use bevy_simloop::mirror::*;
use bevy_simloop::scenario::{Ground, Scenario};
use bevy_simloop::station::commands::SetTile;
use bevy_simloop::station::{Crew, Place, Pos, StationPlugin, Tile};

use crate::window::*;

fn station() -> MirrorPlugin {
    mirror(|app| {
        let text = "thing = [{ kind = 'crew', at = [1, 1] }]
            station.layout = '''######\n#..#.#\n######'''";
        let scenario = Scenario::parse("rooms.toml", text).unwrap();
        scenario.set_up(app.add_plugins(StationPlugin).world_mut()).unwrap();
    })
}

#[test]
fn things_are_mirrored_as_they_are() {
    let mut window = Window::new(station().component::<Place>().component::<Crew>());
    assert_eq!(window.steps(1).all::<Place>(), [(2, Place(Pos::new(1, 1, 0)))]);
    window.ask(SetTile::new([0, 1], Tile::Space)).unwrap();
    assert!(window.steps(300).all::<Crew>()[0].1.health < 1.0);
}

#[test]
fn a_layer_follows_ticks_and_commands_cell_by_cell_and_can_be_changed() {
    let [pressure, heat] = ["pressure", "temperature"].map(|name| LayerKey::new("station", name));
    let mirror = station().layer(pressure.clone()).layer(LayerKey::new("station", "presure"));
    let mut window = Window::new(mirror);
    let shown = |window: &Window| window.get::<Layers>().get(&pressure).unwrap().clone();
    window.frame(0.0);
    let cell = |at| shown(&window).raster.index(at).unwrap();
    let (wall, room, other_room) = (cell([0, 1]), cell([1, 1]), cell([4, 1]));
    assert_eq!((shown(&window).changed.len(), shown(&window).layer.unit), (18, "kPa".to_owned()));

    window.get::<Simulation>().send(SetTile::new([0, 1], Tile::ShutDoor)).unwrap();
    window.frames_until(0.0, |window| shown(window).raster.ground[wall] == Ground::Shut);
    assert_eq!(shown(&window).changed, [wall]);
    window.ask(SetTile::new([0, 1], Tile::Space)).unwrap();
    let values = shown(window.steps(300)).raster.values;
    assert!(values[room] < 1.0 && values[other_room] > 101.0);

    window.get::<Layers>().choose([heat.clone()]);
    window.frames_until(0.0, |window| window.get::<Layers>().get(&heat).is_some());
    assert!(window.get::<Layers>().get(&pressure).is_none());
}

//! The demo, treated as a visitor treats it.

use bevy_simloop::station::{Atmosphere, Pos, Tile, demo};
use serde_json::json;

use crate::rig::Rig;

/// Each room, with a cell of it and a wall of it that has the outside behind it.
const ROOMS: [(&str, [i32; 2], [i32; 2]); 11] = [
    ("greenhouse", [18, 6], [18, 3]),
    ("quarters", [31, 9], [31, 6]),
    ("galley", [44, 9], [44, 6]),
    ("lab", [54, 10], [58, 10]),
    ("bridge", [5, 15], [2, 15]),
    ("corridor", [20, 16], [12, 14]),
    ("airlock", [64, 16], [64, 14]),
    ("power", [17, 21], [17, 26]),
    ("life support", [30, 25], [30, 28]),
    ("workshop", [41, 22], [41, 25]),
    ("cargo bay", [52, 22], [52, 29]),
];

fn kpa(rig: &Rig, at: impl Into<Pos>) -> f64 {
    rig.get::<Atmosphere>().pressure_kpa(at.into())
}

fn set_tiles(rig: &mut Rig, cells: impl IntoIterator<Item: Into<Pos>>, tile: &str) {
    for at in cells {
        rig.send(json!({ "do": "set-tile", "at": at.into(), "tile": tile }));
    }
}

fn cells_of(rig: &Rig, tile: Tile) -> Vec<Pos> {
    let cells = rig.get::<Atmosphere>().chunks().flat_map(|chunk| chunk.cells());
    cells.filter(|cell| cell.2 == tile).map(|cell| cell.0).collect()
}

fn started() -> Rig {
    let mut rig = Rig::new("");
    demo().set_up(rig.world_mut()).unwrap();
    rig
}

/// Five minutes after a breach is mended, every floor has air to breathe.
#[track_caller]
fn assert_refills(rig: &mut Rig, what: &str) {
    let floors = cells_of(rig.ticks(600), Tile::Floor);
    let atmosphere = rig.get::<Atmosphere>();
    let o2 = atmosphere.table().gas("o2").unwrap();
    for at in floors {
        let (kpa, air) = (kpa(rig, at), atmosphere.air(at));
        let o2_kpa = kpa * air.moles(o2) / air.total_moles();
        assert!((kpa - 101.325).abs() < 2.0 && o2_kpa > 16.0, "{what}: {kpa} and {o2_kpa} at {at}");
    }
}

#[test]
fn every_room_that_is_breached_and_mended_fills_again_with_the_doors_open_or_shut() {
    for shut in [false, true] {
        let mut rig = started();
        if shut {
            let doors = cells_of(&rig, Tile::OpenDoor);
            set_tiles(&mut rig, doors, "D");
        }
        for (room, cell, wall) in ROOMS {
            set_tiles(&mut rig, [wall], " ");
            assert!(kpa(rig.ticks(60), cell) < 20.0, "the {room} is not breached");
            set_tiles(&mut rig, [wall], "#");
            assert_refills(&mut rig, room);
        }
    }
}

#[test]
fn the_reserve_outlasts_every_room_lying_open_at_once() {
    let mut rig = started();
    let (walls, full) =
        (ROOMS.map(|(.., wall)| wall), rig.ticks(300).number("reserve.total_moles"));
    set_tiles(&mut rig, walls, " ");
    // A thousandth in five minutes is enough for more than three days.
    assert!(rig.ticks(600).number("reserve.total_moles") > 0.999 * full);
    set_tiles(&mut rig, walls, "#");
    assert_refills(&mut rig, "all rooms");
}

//! Editing tiles, growing the map, and following its changes.

use super::{assert_near, at, bytes, map, room, run, standard};
use crate::station::gas::{Air, Atmosphere, CellId, ChangeCursor, GasTable, Tile};
use crate::station::pos::Pos;

#[test]
fn a_new_wall_pushes_its_gas_to_its_neighbours_in_the_zone() {
    let mut world = map(&["#####|#...#|##D##"], &standard());
    world.set_tile(at(2, 1), Tile::Wall);
    assert_eq!([world.air(at(1, 1)), world.air(at(3, 1))], [standard().scaled(1.5); 2]);
    assert_eq!(world.air(at(2, 2)), standard());
    assert_eq!(world.totals().zones, 2);
    world.set_tile(at(2, 1), Tile::Floor);
    assert_eq!((world.air(at(2, 1)), world.totals().zones), (Air::EMPTY, 1));
}

#[test]
fn gas_locked_in_a_wall_is_counted_but_not_read() {
    let mut world = room(1, &standard());
    world.set_tile(at(1, 1), Tile::Wall);
    run(&mut world, 2);
    assert_eq!((world.air(at(1, 1)), world.totals().air), (Air::EMPTY, standard()));
    assert_eq!(world.pressures()[world.cell(at(1, 1)).index()], 0.0);
    assert_eq!(world.take_share(world.cell(at(1, 1)), 1.0), Air::EMPTY);
    world.set_tile(at(1, 1), Tile::Hatch);
    assert_eq!(world.air(at(1, 1)), standard());
    world.set_tile(at(1, 1), Tile::Space);
    assert_eq!(world.ledger().vented_moles(), standard().total_moles());
}

#[test]
fn gas_put_in_a_wall_or_in_space_is_vented() {
    let mut world = room(1, &Air::EMPTY);
    world.put(world.cell(at(0, 0)), &standard());
    world.add_gas(world.cell(at(500, 500)), &standard());
    assert_eq!(world.ledger().vented_moles(), 2.0 * standard().total_moles());
    assert_eq!(world.ledger().added_moles(), standard().total_moles());
    assert_eq!(world.totals().air, Air::EMPTY);
}

#[test]
fn the_map_grows_into_negative_positions_and_slots_last() {
    let mut world = room(1, &standard());
    let (cell, version) = (world.cell(at(1, 1)), world.cells_version());
    assert_eq!(world.cell(at(-20, 1)), CellId::VOID);
    at(-21, 0).box_to(at(0, 2)).for_each(|pos| world.set_tile(pos, Tile::Wall));
    at(-20, 1).box_to(at(0, 1)).for_each(|pos| world.set_tile(pos, Tile::Floor));
    run(&mut world, 3);
    assert_ne!(world.cells_version(), version);
    assert_eq!((world.cell(at(1, 1)), world.bounds()), (cell, Some((at(-21, 0), at(2, 2)))));
    let zone = world.zone(cell).unwrap();
    assert_eq!(world.zone_cells(zone), 22);
    assert_near(world.zone_pressure_kpa(zone), 101.325 / 22.0, 1e-9);
    assert_near(world.zone_air(zone).total_moles(), standard().total_moles(), 1e-9);
    assert_near(world.pressure_kpa(at(-20, 1)), 101.325 / 22.0, 1e-9);
    assert_eq!(world.pressures()[CellId::VOID.index()], 0.0);
}

#[test]
fn the_ends_of_the_range_are_cells_like_any_other() {
    let (low, high) = (Pos::from([i32::MIN; 3]), Pos::from([i32::MAX; 3]));
    let mut world = Atmosphere::default();
    for pos in [low, high] {
        world.set_tile(pos, Tile::Hatch);
    }
    world.fill(low, high, &standard());
    run(&mut world, 10);
    assert_eq!(world.bounds(), Some((low, high)));
    assert_near(world.ledger().vented_moles(), 2.0 * standard().total_moles(), 1e-9);
    assert_eq!(bytes(&rmp_serde::from_slice(&bytes(&world)).unwrap()), bytes(&world));
}

#[test]
fn a_door_costs_its_two_rooms_whatever_the_size_of_the_map() {
    for side in [20, 200] {
        let tile = |pos: Pos| if pos.x % 5 * (pos.y % 5) == 0 { Tile::Wall } else { Tile::Floor };
        let to = at(side, side);
        let mut world =
            Atmosphere::from_tiles(GasTable::default(), at(0, 0), to, tile, &standard());
        let built = world.rebuilt_cells();
        run(&mut world, 3);
        assert_eq!((world.rebuilt_cells(), world.zones.active.set.ids().len()), (built, 0));
        for tile in [Tile::OpenDoor, Tile::ShutDoor, Tile::OpenDoor] {
            world.set_tile(at(15, 2), tile);
        }
        run(&mut world, 1);
        assert_eq!((world.rebuilt_cells() - built, world.totals().awake_cells), (33, 33));
        assert_eq!(world.zones.active.set.ids().len(), 2);
    }
}

#[test]
fn each_cursor_sees_each_change_once() {
    let changed = |world: &Atmosphere, cursor: &mut ChangeCursor| -> Vec<Pos> {
        world.changed_chunks(cursor).map(|chunk| chunk.origin()).collect()
    };
    let mut world =
        map(&["###              ####|#.#              #..#|###              ####"], &standard());
    let (mut quick, mut slow) = Default::default();
    run(&mut world, 2);
    assert_eq!(changed(&world, &mut quick), [at(0, 0), at(16, 0)]);
    assert_eq!(changed(&world, &mut slow).len(), 2);
    run(&mut world, 2);
    assert_eq!(changed(&world, &mut quick), []);
    world.add_gas(world.cell(at(18, 1)), &standard());
    assert_eq!(changed(&world, &mut quick), [at(16, 0)]);
    run(&mut world, 1);
    assert_eq!(changed(&world, &mut quick), [at(16, 0)]);
    world.set_tile(at(0, 0), Tile::Space);
    assert_eq!(changed(&world, &mut quick), [at(0, 0)]);
    assert_eq!(changed(&world, &mut slow).len(), 2);

    let loaded: Atmosphere = rmp_serde::from_slice(&bytes(&world)).unwrap();
    assert_eq!(changed(&loaded, &mut quick).len(), 2);
    assert_eq!(loaded.chunks().flat_map(|chunk| chunk.cells()).count(), 20);
}

//! Small worlds whose course is known from physics.

use super::{air, assert_balanced, assert_near, at, gas, map, room, run, run_leaking, standard};
use crate::station::gas::{Air, Tile};
use crate::station::pos::Pos;

#[test]
fn a_leak_follows_choked_flow() {
    let mut world = room(1, &air(101.325, 293.15, &[("n2", 1.0)]));
    run(&mut world, 3);
    assert_eq!(world.totals().awake_cells, 0);
    run_leaking(&mut world, 10, &[(at(1, 1), 0.01)]);
    assert_near(world.pressure_kpa(at(1, 1)), 28.675_930_02, 1e-6);
    assert_near(world.ledger().vented_moles(), 238.449_250_9, 1e-6);
    run_leaking(&mut world, 200, &[(at(1, 1), 0.01)]);
    assert_eq!((world.totals().air, world.totals().awake_cells), (Air::EMPTY, 0));
}

#[test]
fn a_breach_empties_a_room() {
    let mut world = room(10, &standard());
    run(&mut world, 4);
    assert_near(world.pressure_kpa(at(10, 10)), 101.325, 1e-9);
    world.set_tile(at(0, 1), Tile::Space);
    run(&mut world, 10);
    assert!(world.pressure_kpa(at(10, 10)) < 6.3);
    run(&mut world, 186);
    assert_eq!((world.totals().air, world.totals().awake_cells), (Air::EMPTY, 0));
    assert_near(world.ledger().vented_moles(), 33_256.957_53, 1e-4);
    assert_eq!(world.temperature_k(at(1, 1)), 0.0);
    assert!(world.grid.chunks.iter().all(|chunk| chunk.planes.is_empty()));
}

#[test]
fn two_cells_end_where_their_energy_balances() {
    let mut world = map(&["####|#..#|####"], &air(200.0, 400.0, &[("n2", 1.0)]));
    world.fill(at(2, 1), at(2, 1), &air(50.0, 250.0, &[("co2", 1.0)]));
    run(&mut world, 200);
    assert_near(world.temperature_k(at(1, 1)), 346.534_653_5, 0.01);
    assert_near(world.pressure_kpa(at(1, 1)), 121.287_128_7, 0.01);
    assert_near(world.totals().air.total_moles(), 673.525_188_3, 1e-6);
    assert_eq!(world.totals().awake_cells, 0);
}

#[test]
fn equal_pressures_of_different_gases_do_not_sleep() {
    let mut world = map(&["#####|#.D.#|#####"], &air(101.325, 293.15, &[("n2", 1.0)]));
    world.fill(at(3, 1), at(3, 1), &air(101.325, 293.15, &[("o2", 1.0)]));
    run(&mut world, 50);
    assert_eq!((world.air(at(1, 1)).moles(gas("o2")), world.totals().awake_cells), (0.0, 0));
    world.set_tile(at(2, 1), Tile::OpenDoor);
    run(&mut world, 400);
    assert_near(world.air(at(1, 1)).moles(gas("o2")), 110.856_525_1, 0.01);
}

#[test]
fn methane_burns_out_in_a_room_and_in_a_shut_door() {
    for layout in ["###|#.#|###", "###|#D#|###"] {
        let fuel = air(101.325, 293.15, &[("ch4", 0.05), ("o2", 0.2), ("n2", 0.75)]);
        let mut world = map(&[layout], &fuel);
        run(&mut world, 5);
        assert_eq!(world.air(at(1, 1)), fuel);
        world.ignite(at(1, 1));
        run(&mut world, 145);
        assert_eq!(world.air(at(1, 1)).moles(gas("ch4")), 0.0);
        assert_near(world.air(at(1, 1)).moles(gas("h2o")), 33.256_957_53, 1e-6);
        assert_near(world.temperature_k(at(1, 1)), 2_136.847_256, 0.01);
        assert_balanced(&world, &fuel);
        assert_eq!((world.totals().burning_cells, world.totals().awake_cells), (0, 0));
    }
}

#[test]
fn fire_spreads_a_cell_a_tick_and_stops_at_a_shut_door() {
    let wall = "#".repeat(22);
    let fuel = air(100.0, 293.15, &[("h2", 0.02), ("o2", 0.98)]);
    let mut world = map(&[&format!("{wall}|#..................D.#|{wall}")], &fuel);
    world.ignite(at(13, 1));
    for front in 13..19 {
        run(&mut world, 1);
        assert!(world.is_burning(at(front, 1)) && !world.is_burning(at(front + 1, 1)));
    }
    run(&mut world, 20);
    assert_eq!([world.air(at(19, 1)), world.air(at(20, 1))], [fuel; 2]);
}

#[test]
fn a_spark_needs_one_percent_of_fuel_and_heat_needs_no_spark() {
    for (share, kelvin, spark, burns) in
        [(0.009, 300.0, true, false), (0.009, 810.0, false, true), (0.5, 809.0, false, false)]
    {
        let mut world = room(1, &air(100.0, kelvin, &[("ch4", share), ("o2", 1.0 - share)]));
        if spark {
            world.ignite(at(1, 1));
        }
        run(&mut world, 1);
        assert_eq!(world.is_burning(at(1, 1)), burns);
    }
}

#[test]
fn only_two_hatches_join_decks() {
    for (upper, zones, kpa) in [("####|#H.#|####", 1, 50.0), ("####|#.H#|####", 2, 100.0)] {
        let mut world = map(&["####|#H.#|####", upper], &air(100.0, 300.0, &[("n2", 1.0)]));
        world.fill(Pos::new(0, 0, 1), Pos::new(3, 2, 1), &Air::EMPTY);
        run(&mut world, 300);
        assert_eq!(world.totals().zones, zones);
        assert_near(world.pressure_kpa(at(2, 1)), kpa, 1e-6);
        assert_eq!(world.ledger().vented_moles(), 0.0);
    }
}

#[test]
fn flow_stops_at_the_outside_pressure_from_either_side() {
    for (kpa, hole) in [(0.0, true), (20.0, false), (300.0, true), (300.0, false)] {
        let mut world = room(4, &air(kpa, 350.0, &[("n2", 1.0)]));
        let start = world.totals().air;
        world.set_outside(&air(60.0, 220.0, &[("co2", 1.0)]));
        if hole {
            world.set_tile(at(0, 1), Tile::Space);
        }
        for _ in 0..200 {
            run_leaking(&mut world, 1, &[(at(2, 2), 0.1)]);
            assert!((world.pressure_kpa(at(4, 4)) - 60.0) * (kpa - 60.0) > -1e-6, "overshot");
        }
        assert_near(world.pressure_kpa(at(4, 4)), 60.0, 1e-6);
        assert_eq!(world.ledger().vented_moles() < 0.0, kpa < 60.0);
        assert_eq!(world.totals().awake_cells, 0);
        assert_balanced(&world, &start);
    }
}

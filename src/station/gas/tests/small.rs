//! Small zones, which are mixed one at a time, against the passes over chunks.

use super::{TICK_S, TestRng, air, at, bytes, room, run, standard};
use crate::Pool;
use crate::station::gas::{Atmosphere, FlowModel, Tile};
use crate::station::pos::Pos;

/// Has the zones that were made since the last tick go through the passes over chunks.
fn treat_as_large(world: &mut Atmosphere) {
    world.rebuild_zones();
    world.zones.status.iter_mut().for_each(|status| status.small = false);
}

/// Runs a world through edits, leaks, outside air and sleep, and returns all that it then shows.
fn outcome(pool: &Pool, as_large: bool) -> impl PartialEq + use<> {
    let mut rng = TestRng::new(11, Pos::new(-24, -40, 0), Pos::new(24, 40, 0));
    let mut world = rng.world("......###D");
    // A chunk that comes last, far from its neighbours, makes a zone that spans every batch.
    (-70..=-40).for_each(|y| world.set_tile(at(0, y), Tile::Floor));
    let leaks: Vec<_> = (0..10).map(|_| (world.cell(rng.pos()), 0.01)).collect();
    for tick in 0..24 {
        (0..6).for_each(|_| rng.edit_at_random(&mut world, pool));
        if tick == 16 {
            world.set_outside(&air(60.0, 250.0, &[("n2o", 1.0)]));
        }
        if as_large {
            treat_as_large(&mut world);
        }
        if tick == 3 {
            world.diffuse(pool);
        }
        world.mix(pool, TICK_S, &leaks);
        world.react(pool);
    }
    assert_eq!(world.zones.small.stored_groups() == 0, as_large);
    let mut zones = Vec::new();
    for pos in (0..100).map(|_| rng.pos()) {
        let zone = world.zone(world.cell(pos));
        let read =
            |zone| (world.zone_cells(zone), world.zone_pressure_kpa(zone), world.zone_air(zone));
        zones.extend(zone.map(read));
    }
    (bytes(&world), world.pressures().to_vec(), zones)
}

#[test]
fn a_zone_gets_the_same_bits_by_itself_as_in_the_passes_over_chunks() {
    let expected = outcome(&Pool::new(1), true);
    for pool in [Pool::new(1), Pool::new(2), Pool::new(5).with_simd(false)] {
        assert!(outcome(&pool, false) == expected, "{pool:?}");
    }
}

#[test]
fn so_does_a_calm_zone_with_finite_flow() {
    let results = [false, true].map(|as_large| {
        let (mut world, pool) = (room(40, &standard()), Pool::new(1));
        world.set_flow(FlowModel::Finite);
        world.fill(at(1, 1), at(20, 9), &air(101.325, 320.0, &[("n2", 1.0), ("co2", 0.01)]));
        if as_large {
            treat_as_large(&mut world);
        }
        for _ in 0..5 {
            world.add_heat(&pool, [(world.cell(at(30, 30)), 3000.0)]);
            run(&mut world, 1);
        }
        let totals = world.totals();
        assert!(totals.max_pressure_kpa < totals.min_pressure_kpa * (1.0 + 1e-5));
        assert_eq!(world.wind(at(31, 30)).step(), None);
        bytes(&world)
    });
    assert!(results[0] == results[1]);
}

#[test]
fn layouts_of_zones_that_are_gone_are_dropped_and_the_others_still_hold() {
    let results = [false, true].map(|as_large| {
        let mut world = room(40, &standard());
        (1..=40).for_each(|y| world.set_tile(at(9, y), Tile::Wall));
        world.fill(at(1, 1), at(3, 3), &air(300.0, 400.0, &[("co2", 1.0)]));
        // Each edit leaves some 300 groups unused.
        for tile in [Tile::Wall, Tile::Floor].into_iter().cycle().take(16) {
            world.set_tile(at(30, 30), tile);
            if as_large {
                treat_as_large(&mut world);
            }
            run(&mut world, 1);
        }
        assert!(world.zones.small.stored_groups() < 4_000);
        bytes(&world)
    });
    assert!(results[0] == results[1]);
}

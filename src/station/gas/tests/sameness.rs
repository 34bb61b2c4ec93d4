//! The same results on any threads, on any instruction set, and wherever the chunks' edges fall.

use super::{TICK_S, TestRng, assert_near, at, bytes, run_leaking, standard};
use crate::Pool;
use crate::station::gas::{Air, Atmosphere, GasTable, HeatSums, Tile};
use crate::station::pos::Pos;

#[test]
fn threads_and_vector_code_change_no_bit() {
    let pools = [Pool::new(1), Pool::new(2), Pool::new(7), Pool::new(2).with_simd(false)];
    let results = pools.map(|pool| {
        let mut rng = TestRng::new(4, Pos::new(-70, -70, 0), Pos::new(70, 70, 1));
        let mut world = rng.world("......#####DH");
        at(-20, -20).box_to(at(40, 20)).for_each(|pos| world.set_tile(pos, Tile::Floor));
        world.fill(at(-70, -70), at(70, 70), &rng.airs[2]);
        (0..300).for_each(|_| world.ignite(rng.pos()));
        let mut sums: Vec<_> = (0..pool.threads()).map(|_| HeatSums::default()).collect();
        let leaks: Vec<_> = (0..50).map(|_| (world.cell(rng.pos()), 0.01)).collect();
        assert!(world.totals().zones > 1_000 && world.chunks().count() > 128);
        for _ in 0..12 {
            (0..20).for_each(|_| rng.edit_at_random(&mut world, &pool));
            world.mix(&pool, TICK_S, &leaks);
            world.react(&pool);
            for thing in 0..2_000 {
                sums[thing % pool.threads()].add(world.cell(rng.pos()), rng.share() * 500.0);
            }
            world.apply_heat(&pool, &mut sums, -1.0);
        }
        assert!(world.totals().burning_cells > 0);
        (bytes(&world), world.totals())
    });
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn a_mirrored_or_rotated_map_gives_mirrored_readings() {
    let (from, to) = (Pos::new(0, 0, 0), Pos::new(22, 18, 1));
    let original = TestRng::new(5, from, to).world("......#####DH");
    let moves: [fn(Pos) -> Pos; 4] = [
        |pos| pos,
        |pos| Pos::new(5 - pos.x, pos.y, pos.z),
        |pos| Pos::new(pos.y - 3, 7 - pos.x, pos.z),
        |pos| Pos::new(pos.x + 9, -pos.y, -pos.z),
    ];
    let readings = moves.map(|moved| {
        let mut world = Atmosphere::default();
        for pos in from.box_to(to) {
            world.set_tile(moved(pos), original.tile(pos));
            world.put(world.cell(moved(pos)), &original.air(pos));
        }
        let (mut rng, mut readings) = (TestRng::new(6, from, to), Vec::<Air>::new());
        for _ in 0..10 {
            world.set_tile(moved(rng.pos()), rng.tile("#. O"));
            run_leaking(&mut world, 30, &[(moved(rng.pos()), 0.02)]);
            readings.extend(from.box_to(to).map(|pos| world.air(moved(pos))));
        }
        (readings, world.totals().awake_cells)
    });
    for (other, awake_cells) in &readings[1..] {
        assert_eq!(*awake_cells, readings[0].1);
        for (air, expected) in other.iter().zip(&readings[0].0) {
            assert_near(air.energy_j(), expected.energy_j(), 1e-9 * expected.energy_j());
            for gas in original.table().gases() {
                assert_near(air.moles(gas), expected.moles(gas), 1e-9 * expected.total_moles());
            }
        }
    }
}

#[test]
fn the_order_of_building_changes_no_bit() {
    let (from, to) = (Pos::new(-20, -20, 0), Pos::new(20, 20, 1));
    let source = TestRng::new(7, from, to).world("......####DH");
    let tile = |pos| source.tile(pos);
    let whole = Atmosphere::from_tiles(GasTable::default(), from, to, tile, &standard());
    let mut piecemeal = Atmosphere::default();
    piecemeal.set_tile(at(900, 900), Tile::Floor);
    piecemeal.set_tile(at(900, 900), Tile::Space);
    for (count, pos) in from.box_to(to).collect::<Vec<_>>().into_iter().rev().enumerate() {
        piecemeal.set_tile(pos, source.tile(pos));
        if count % 500 == 0 {
            piecemeal.rebuild_zones();
        }
    }
    piecemeal.fill(from, to, &TestRng::new(0, from, to).airs[2]);
    piecemeal.fill(from, to, &standard());
    let results = [whole, piecemeal].map(|mut world| {
        let (mut rng, pool) = (TestRng::new(8, from, to), Pool::new(1));
        let start = (bytes(&world), world.totals());
        for _ in 0..30 {
            (0..10).for_each(|_| rng.edit_at_random(&mut world, &pool));
            run_leaking(&mut world, 1, &[(rng.pos(), 0.5)]);
        }
        (start, bytes(&world), world.totals())
    });
    assert!(results[0] == results[1]);
}

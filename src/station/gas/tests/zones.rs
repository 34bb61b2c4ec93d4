//! Zones and floors after many edits, against a plain search of the tiles.

use std::collections::BTreeSet;

use super::{TestRng, standard};
use crate::Pool;
use crate::station::gas::cells::STEPS;
use crate::station::gas::chunk::Chunk;
use crate::station::gas::{Atmosphere, Tile};
use crate::station::pos::Pos;

fn cells(world: &Atmosphere, wanted: fn(Tile) -> bool) -> Vec<Pos> {
    let all = world.chunks().flat_map(|chunk| chunk.cells());
    all.filter(|&(.., tile)| wanted(tile)).map(|(pos, ..)| pos).collect()
}

/// The cells that open faces join to `start`, and how many faces they have to space.
fn search(world: &Atmosphere, start: Pos) -> (BTreeSet<Pos>, usize) {
    let (mut found, mut waiting, mut faces_to_space) = (BTreeSet::from([start]), vec![start], 0);
    while let Some(pos) = waiting.pop() {
        for [dx, dy, dz] in STEPS {
            let next = pos.offset(dx, dy, dz).unwrap();
            let tiles = [pos, next].map(|pos| world.tile(pos));
            let is_open = if dz == 0 { tiles[1].is_open() } else { tiles == [Tile::Hatch; 2] };
            faces_to_space += usize::from(dz == 0 && tiles[1] == Tile::Space);
            waiting.extend((is_open && found.insert(next)).then_some(next));
        }
    }
    (found, faces_to_space)
}

fn assert_zones_follow_tiles(world: &Atmosphere) {
    let (mut left, mut count) = (BTreeSet::from_iter(cells(world, Tile::is_open)), 0);
    while let Some(&start) = left.first() {
        let (found, faces_to_space) = search(world, start);
        let id = world.rebuilt_zone(world.cell(start)).unwrap();
        let (zone, status) =
            (&world.zones.zones[id.0 as usize], &world.zones.status[id.0 as usize]);
        assert_eq!((zone.cells, zone.faces_to_space), (found.len(), faces_to_space), "at {start}");
        assert_eq!(Some(zone.first), found.iter().copied().min_by_key(|&pos| Chunk::locate(pos)));
        let firsts = zone.members(&world.grid.chunks).zip(&zone.patches).map(|(patch, at)| {
            (world.grid.chunks[at.0 as usize].origin, patch.cells.iter().next().unwrap())
        });
        assert!(firsts.is_sorted(), "the patches at {start} should be in the order of sums");
        assert!(!status.small || found.iter().all(|pos| pos.z == start.z));
        for pos in found {
            assert_eq!(world.rebuilt_zone(world.cell(pos)), Some(id), "{pos} joins {start}");
            assert!(!world.zones.lacks(id.0 as usize, world.air(pos).quantities()), "at {pos}");
            left.remove(&pos);
        }
        count += 1;
    }
    assert_eq!(world.totals().zones, count);
}

#[test]
fn rebuilt_zones_are_those_that_a_search_finds() {
    let pool = Pool::new(3);
    let mut rng = TestRng::new(9, Pos::new(-50, -50, 0), Pos::new(50, 50, 1));
    let mut world = rng.world(".......####DH");
    // Chunks that are added later have numbers that don't follow their positions.
    let annex = Pos::new(-70, -70, 0).box_to(Pos::new(-48, 20, 0));
    annex.for_each(|pos| world.set_tile(pos, rng.tile("....#")));
    world.fill(Pos::new(-70, -70, 0), Pos::new(-60, 0, 0), &standard());
    rng.from = Pos::new(-70, -70, 0);
    for edits in [0, 1, 3, 2_000, 30, 600] {
        (0..edits).for_each(|_| rng.edit_at_random(&mut world, &pool));
        (0..edits).for_each(|_| world.set_tile(rng.pos(), rng.tile("...##DOHh ")));
        world.rebuild_zones_on(&pool);
        assert_zones_follow_tiles(&world);
        world.mix(&pool, super::TICK_S, &[]);
    }
}

#[test]
fn floors_are_numbered_in_the_order_of_the_map_after_each_edit() {
    let mut rng = TestRng::new(10, Pos::new(-20, -5, 0), Pos::new(20, 5, 1));
    let mut world = rng.world("..##DOHh");
    rng.from = Pos::new(-40, -20, 0);
    for _ in 0..40 {
        let numbered: Vec<_> = (0..).map_while(|number| world.floor(number)).collect();
        assert_eq!(numbered, cells(&world, |tile| tile == Tile::Floor));
        assert_eq!(world.floor_count(), numbered.len() as u64);
        world.set_tile(rng.pos(), rng.tile("..#D "));
    }
}

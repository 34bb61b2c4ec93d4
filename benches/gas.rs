//! The gas passes beside their yardsticks: one entity per cell, and a plain copy of the state.

#[path = "scenes/hall.rs"]
pub mod hall;

use std::time::{Duration, Instant};

use bevy_simloop::Pool;
use bevy_simloop::station::{Atmosphere, Pos, Tile};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use hall::{Copies, Entities, TICK_S, amounts, floor, restless_hall, station};

fn open_hall(criterion: &mut Criterion) {
    let (pool, mut hall) = (Pool::default(), restless_hall());
    let (mut entities, mut copies) = (Entities::new(&hall), Copies::new(&hall));
    for _ in 0..3 {
        hall.diffuse(&pool);
        entities.diffuse();
    }
    assert!(entities.amounts() == amounts(&hall), "both sides should compute the same");

    let mut group = criterion.benchmark_group("gas/hall");
    group.throughput(Throughput::Elements(floor().count() as u64)).sample_size(20);
    group.bench_function("diffuse", |bench| bench.iter(|| hall.diffuse(&pool)));
    group.bench_function("diffuse_entities", |bench| bench.iter(|| entities.diffuse()));
    group.bench_function("copy", |bench| bench.iter(|| copies.copy(&pool)));
    group.bench_function("mix", |bench| bench.iter(|| hall.mix(&pool, TICK_S, &[])));
    assert_eq!(hall.totals().awake_cells, floor().count());

    let mut settled = station(|_| Tile::Floor);
    let tick = |world: &mut Atmosphere| {
        world.mix(&pool, TICK_S, &[]);
        world.react(&pool);
    };
    tick(&mut settled);
    assert_eq!(settled.totals().awake_cells, 0);
    group.bench_function("settled", |bench| bench.iter(|| tick(&mut settled)));
}

/// Rooms of 6 × 5 behind shut doors, along corridors that all join.
fn rooms_and_corridors(pos: Pos) -> Tile {
    match (pos.x % 52, pos.y % 15) {
        (0..2, _) | (_, 0..2) => Tile::Floor,
        (x, 2 | 14) if x % 7 == 5 => Tile::ShutDoor,
        (x, y) if x % 7 == 2 || y % 6 == 2 => Tile::Wall,
        _ => Tile::Floor,
    }
}

fn rooms(criterion: &mut Criterion) {
    let mut rooms = station(rooms_and_corridors);
    let heaters = floor().filter(|pos| pos.x % 7 == 4 && pos.y % 3 == 0);
    let heaters: Vec<_> = heaters.map(|pos| rooms.cell(pos)).collect();
    let mut group = criterion.benchmark_group("gas/rooms");
    group.throughput(Throughput::Elements(rooms.totals().cells as u64)).sample_size(20);
    for (name, pool) in [("mix", Pool::default()), ("mix_one_thread", Pool::new(1))] {
        // Heaters keep every room awake, and only the mixing is timed.
        let mut tick = || {
            rooms.add_heat(&pool, heaters.iter().map(|&cell| (cell, 100.0)));
            let start = Instant::now();
            rooms.mix(&pool, TICK_S, &[]);
            start.elapsed()
        };
        group.bench_function(name, |bench| {
            bench.iter_custom(|ticks| (0..ticks).map(|_| tick()).sum::<Duration>());
        });
    }
}

criterion_group!(benches, open_hall, rooms);
criterion_main!(benches);

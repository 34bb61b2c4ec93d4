//! The gas passes beside their yardsticks: one entity per cell, and a plain copy of the state.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_simloop::Pool;
use bevy_simloop::station::{Air, Atmosphere, CELL_VOLUME_L, Gas, GasTable, HeatSums, Pos, Tile};
use bevy_tasks::{ComputeTaskPool, TaskPool};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const SIDE: i32 = 1024;
const TICK_S: f64 = 0.5;

fn gases(table: &GasTable) -> [Gas; 3] {
    ["n2", "o2", "co2"].map(|name| table.find(name).unwrap())
}

fn floor() -> impl Iterator<Item = Pos> {
    Pos::new(0, 0, 0).box_to(Pos::new(SIDE - 1, SIDE - 1, 0))
}

/// A walled square of `tile`s, with the same three gases everywhere.
fn station(tile: impl Fn(Pos) -> Tile) -> Atmosphere {
    let table = GasTable::default();
    let [n2, o2, co2] = gases(&table);
    let mix = [(n2, 0.78), (o2, 0.21), (co2, 0.01)];
    let air = Air::from_pressure(&table, 101.325, 293.15, &mix, CELL_VOLUME_L).unwrap();
    let inside = |pos: Pos| (0..SIDE).contains(&pos.x) && (0..SIDE).contains(&pos.y);
    let tile = |pos| if inside(pos) { tile(pos) } else { Tile::Wall };
    Atmosphere::from_tiles(table, Pos::new(-1, -1, 0), Pos::new(SIDE, SIDE, 0), tile, &air)
}

/// One hall, with noise on slopes of gas that take millions of ticks to even out.
fn restless_hall() -> Atmosphere {
    let mut hall = station(|_| Tile::Floor);
    let [_, o2, co2] = gases(hall.table());
    for pos in floor() {
        let noise = f64::from((pos.x * 7919 + pos.y * 104_729) % 97);
        let moles = [(o2, f64::from(pos.x) / 8.0 + noise), (co2, f64::from(pos.y) / 8.0)];
        let air = Air::from_moles(hall.table(), moles, 280.0 + noise).unwrap();
        hall.add_gas(hall.cell(pos), &air);
    }
    hall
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

/// The energy and three gases of a cell. Passes go from one side to the other, so none copies.
#[derive(Component)]
struct Amounts<const BACK: bool>([f64; 4]);

/// The neighbours of a cell. Behind a shut face is the cell itself.
#[derive(Component)]
struct Neighbours([Entity; 4]);

fn diffuse_entities<const FROM: bool, const TO: bool>(
    mut cells: Query<(&mut Amounts<TO>, &Amounts<FROM>, &Neighbours)>,
    others: Query<&Amounts<FROM>>,
) where
    Amounts<TO>: Component<Mutability = Mutable>,
{
    cells.par_iter_mut().for_each(|(mut next, here, neighbours)| {
        let [w, e, n, s] = neighbours.0.map(|other| others.get(other).map_or(here.0, |it| it.0));
        next.bypass_change_detection().0 = std::array::from_fn(|at| {
            ((w[at] + e[at]) + (n[at] + s[at]) + 4.0 * here.0[at]) * 0.125
        });
    });
}

fn amounts(hall: &Atmosphere) -> Vec<[f64; 4]> {
    let [n2, o2, co2] = gases(hall.table());
    let airs = floor().map(|pos| hall.air(pos));
    airs.map(|air| [air.energy_j(), air.moles(n2), air.moles(o2), air.moles(co2)]).collect()
}

/// The hall as entities, in reading order, and something that runs one pass over them.
fn entities(hall: &Atmosphere) -> (World, Vec<Entity>, impl FnMut(&mut World) + use<>) {
    ComputeTaskPool::get_or_init(TaskPool::new);
    let mut world = World::new();
    let cells = amounts(hall).into_iter().map(|it| (Amounts::<false>(it), Amounts::<true>(it)));
    let cells: Vec<_> = world.spawn_batch(cells).collect();
    let cell =
        |x: i32, y: i32| cells[(y.clamp(0, SIDE - 1) * SIDE + x.clamp(0, SIDE - 1)) as usize];
    for Pos { x, y, .. } in floor() {
        let around = [cell(x - 1, y), cell(x + 1, y), cell(x, y - 1), cell(x, y + 1)];
        world.entity_mut(cell(x, y)).insert(Neighbours(around));
    }
    let mut passes = [
        world.register_system(diffuse_entities::<false, true>),
        world.register_system(diffuse_entities::<true, false>),
    ];
    let pass = move |world: &mut World| {
        world.run_system(passes[0]).unwrap();
        passes.swap(0, 1);
    };
    (world, cells, pass)
}

fn hall(criterion: &mut Criterion) {
    let (pool, mut hall) = (Pool::default(), restless_hall());
    let (mut world, cells, mut pass) = entities(&hall);
    for _ in 0..4 {
        hall.diffuse(&pool);
        pass(&mut world);
    }
    let mut state = amounts(&hall);
    let theirs = cells.iter().map(|&cell| world.get::<Amounts<false>>(cell).unwrap().0);
    assert!(theirs.eq(state.iter().copied()), "both sides should compute the same");

    let mut group = criterion.benchmark_group("gas/hall");
    group.throughput(Throughput::Elements(cells.len() as u64)).sample_size(20);
    group.bench_function("diffuse", |bench| bench.iter(|| hall.diffuse(&pool)));
    group.bench_function("diffuse_entities", |bench| bench.iter(|| pass(&mut world)));
    let mut copy = state.clone();
    group.bench_function("copy", |bench| {
        bench.iter(|| {
            let blocks = copy.chunks_mut(16_384).zip(state.chunks(16_384));
            pool.for_each(blocks, |(to, from)| to.copy_from_slice(from));
            std::mem::swap(black_box(&mut state), &mut copy);
        });
    });
    group.bench_function("mix", |bench| bench.iter(|| hall.mix(&pool, TICK_S, &[])));
    assert_eq!(hall.totals().awake_cells, cells.len());

    let mut settled = station(|_| Tile::Floor);
    let tick = |world: &mut Atmosphere| {
        world.mix(&pool, TICK_S, &[]);
        world.react(&pool);
    };
    tick(&mut settled);
    assert_eq!(settled.totals().awake_cells, 0);
    group.bench_function("settled", |bench| bench.iter(|| tick(&mut settled)));

    let save = |hall: &Atmosphere| rmp_serde::to_vec_named(hall).unwrap();
    let saved = save(&hall);
    group.bench_function("save", |bench| bench.iter(|| save(&hall)));
    group.bench_function("load", |bench| {
        bench.iter(|| rmp_serde::from_slice::<Atmosphere>(&saved).unwrap());
    });
}

fn rooms(criterion: &mut Criterion) {
    let mut rooms = station(rooms_and_corridors);
    let heaters = floor().filter(|pos| pos.x % 7 == 4 && pos.y % 3 == 0);
    let heaters: Vec<_> = heaters.map(|pos| rooms.cell(pos)).collect();
    let mut group = criterion.benchmark_group("gas/rooms");
    group.throughput(Throughput::Elements(rooms.totals().cells as u64)).sample_size(20);
    for (name, pool) in [("mix", Pool::default()), ("mix_one_thread", Pool::new(1))] {
        let mut sums = [HeatSums::default()];
        // Heaters keep every room awake, and only the mixing is timed.
        let mut tick = || {
            heaters.iter().for_each(|&cell| sums[0].add(cell, 100.0));
            rooms.apply_heat(&pool, &mut sums);
            let start = Instant::now();
            rooms.mix(&pool, TICK_S, &[]);
            start.elapsed()
        };
        group.bench_function(name, |bench| {
            bench.iter_custom(|ticks| (0..ticks).map(|_| tick()).sum::<Duration>());
        });
    }
}

criterion_group!(benches, hall, rooms);
criterion_main!(benches);

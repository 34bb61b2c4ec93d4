//! Saving and loading a million awake cells and 100,000 things in memory, beside one of their ticks.

#[path = "scenes/world.rs"]
pub mod world;

use bevy_simloop::prelude::*;
use bevy_simloop::station::Atmosphere;
use bevy_simloop::{Capture, Snapshot, StateHash};
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};

fn saves(criterion: &mut Criterion) {
    let mut app = world::app(Pool::default(), 30);
    world::set_up(&mut app, &world::heated(world::hall(1000), 100_000));
    // Until the heat has spread, many cells are alike, and would compress too well.
    app.run_ticks(100).unwrap();
    assert_eq!(app.world().resource::<Atmosphere>().totals().awake_cells, 1_000_000);

    let mut group = criterion.benchmark_group("saves");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.bench_function("tick", |bench| bench.iter(|| app.run_ticks(1).unwrap()));
    let hash = StateHash::of(app.world()).unwrap();
    let mut bytes = Vec::new();
    group.bench_function("capture", |bench| bench.iter(|| Snapshot::capture(app.world()).unwrap()));
    group.bench_function("quick capture", |bench| {
        bench.iter(|| Capture::take(app.world()).unwrap())
    });
    group.bench_function("hash", |bench| bench.iter(|| StateHash::of(app.world()).unwrap()));
    let mut save = |app: &bevy_app::App| {
        bytes.clear();
        Snapshot::capture(app.world()).unwrap().write_to(&mut bytes).unwrap();
    };
    save(&app);
    group.bench_function("save", |bench| bench.iter(|| save(&app)));
    group.bench_function("load", |bench| {
        bench.iter(|| Snapshot::read_from(&bytes[..]).unwrap().restore(app.world_mut()).unwrap());
    });
    assert_eq!(StateHash::of(app.world()).unwrap(), hash);
}

criterion_group!(benches, saves);
criterion_main!(benches);

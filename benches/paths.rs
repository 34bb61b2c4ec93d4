//! Path queries on one thread, against the `pathfinding` crate's A*, and the cost of an edit.

#[path = "scenes/data.rs"]
pub mod data;
#[path = "scenes/streets.rs"]
pub mod streets;

use std::hint::black_box;

use bevy_simloop::city::JumpPointSearch;
use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use streets::{AStar, Queries};

fn paths(criterion: &mut Criterion) {
    let queries = Queries::load();
    let (map, solver, astar) = (&queries.map, JumpPointSearch::default(), AStar::new(&queries.map));
    data::assert_close(&queries.ours(&solver), &queries.by_astar(&astar), 1e-7);

    let mut group = criterion.benchmark_group("paths");
    group.throughput(Throughput::Elements(queries.ends.len() as u64));
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.bench_function("simloop", |bench| bench.iter(|| queries.ours(&solver)));
    group.bench_function("astar", |bench| bench.iter(|| queries.by_astar(&astar)));
    group.finish();

    // A new version of the map, up to the point where it can be searched.
    let street = map.nth_open(map.open_count() / 2).unwrap();
    criterion.bench_function("set_street", |b| {
        b.iter(|| {
            let mut edited = black_box(map).clone();
            edited.set_open(street, false).unwrap();
            (edited.open_count(), edited)
        });
    });
}

criterion_group!(benches, paths);
criterion_main!(benches);

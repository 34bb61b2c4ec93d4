//! What a step costs: ours with guards on, beside stock Bevy's fixed loop on each executor.

#[path = "scenes/steps.rs"]
pub mod steps;

use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use steps::{STEPS, Stepped};

fn step(criterion: &mut Criterion) {
    for (name, systems) in [("steps/41 systems", 41), ("steps/empty", 0)] {
        let sides = [
            ("simloop", Stepped::ours(systems)),
            ("bevy single-threaded", Stepped::stock(systems, SingleThreadedExecutor::new())),
            ("bevy multi-threaded", Stepped::stock(systems, MultiThreadedExecutor::new())),
        ];
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(STEPS.into())).sample_size(20);
        for (name, mut side) in sides {
            side.run();
            assert_eq!(side.output().0, systems * u64::from(STEPS), "{name}");
            group.bench_function(name, |bench| bench.iter(|| side.run()));
        }
    }
}

criterion_group!(benches, step);
criterion_main!(benches);

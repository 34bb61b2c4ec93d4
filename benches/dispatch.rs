//! Dispatching devices and applying their heat, beside a serial pool of boxed trait objects.

#[path = "scenes/data.rs"]
pub mod data;
#[path = "scenes/devices.rs"]
pub mod devices;
#[path = "scenes/world.rs"]
pub mod world;

use std::time::Instant;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use devices::{Boxed, Ours, Side};

fn dispatch(criterion: &mut Criterion) {
    for count in [1 << 15, 1 << 20] {
        let mut ours = Ours::new(count, 10);
        let mut boxed = Boxed::new(&ours);
        ours.run(5);
        boxed.run(5);
        data::assert_close(&ours.output(), &boxed.output(), 1e-12);

        let mut group = criterion.benchmark_group(format!("dispatch/{count}"));
        group.throughput(Throughput::Elements(count as u64)).sample_size(20);
        for (name, side) in [("simloop", &mut ours as &mut dyn Side), ("boxed", &mut boxed)] {
            group.bench_function(name, |bench| {
                bench.iter_custom(|ticks| {
                    let start = Instant::now();
                    side.run(ticks);
                    start.elapsed()
                });
            });
        }
    }
}

criterion_group!(benches, dispatch);
criterion_main!(benches);

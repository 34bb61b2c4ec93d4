//! What a step costs: ours with guards on, beside stock Bevy's fixed loop on each executor.
//!
//! Every case runs the same systems in `FixedUpdate`, many steps to a frame, so that the frame's
//! own schedules count for little.

use std::hint::black_box;
use std::time::Duration;

use bevy_app::{App, FixedUpdate, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{MultiThreadedExecutor, SingleThreadedExecutor, SystemExecutor};
use bevy_simloop::prelude::*;
use bevy_time::{Time, TimePlugin, TimeUpdateStrategy, Virtual};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const STEPS: u32 = 3000;

#[derive(Resource, Default)]
struct Runs(u64);

fn with_systems(mut app: App, systems: u64) -> App {
    app.add_plugins(TaskPoolPlugin::default()).init_resource::<Runs>();
    for _ in 0..systems {
        app.add_systems(FixedUpdate, |mut runs: ResMut<Runs>| runs.0 = black_box(runs.0 + 1));
    }
    app
}

fn ours(systems: u64) -> App {
    let mut app = with_systems(App::new(), systems);
    app.add_plugins(SimLoopPlugins).run_steps(0).expect("the app should start");
    app
}

fn stock(systems: u64, executor: impl SystemExecutor + 'static) -> App {
    let mut app = with_systems(App::new(), systems);
    app.add_plugins(TimePlugin)
        .insert_resource(Time::<Virtual>::from_max_delta(Duration::MAX))
        .insert_resource(TimeUpdateStrategy::FixedTimesteps(STEPS));
    if let Some(schedule) = app.get_schedule_mut(FixedUpdate) {
        schedule.set_executor(executor);
    }
    // The first frame has no length.
    app.update();
    app
}

fn steps(criterion: &mut Criterion) {
    let exactly: fn(&mut App) = |app| app.run_steps(STEPS.into()).expect("nothing holds it");
    for (name, systems) in [("steps/41 systems", 41), ("steps/empty", 0)] {
        let mut cases = vec![
            ("simloop", ours(systems), exactly),
            ("bevy single-threaded", stock(systems, SingleThreadedExecutor::new()), App::update),
        ];
        if systems > 0 {
            let app = stock(systems, MultiThreadedExecutor::new());
            cases.push(("bevy multi-threaded", app, App::update));
        }
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(STEPS.into())).sample_size(20);
        for (name, mut app, run) in cases {
            run(&mut app);
            assert_eq!(app.world().resource::<Runs>().0, systems * u64::from(STEPS), "{name}");
            group.bench_function(name, |bencher| bencher.iter(|| run(&mut app)));
        }
    }
}

criterion_group!(benches, steps);
criterion_main!(benches);

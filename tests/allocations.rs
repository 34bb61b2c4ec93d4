//! A steady tick allocates nothing, on any thread, and an app leaves nothing behind. The counts are of
//! the whole process, so the tests take turns.

use std::alloc::System;
use std::sync::Mutex;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Scenario, Setting};
use bevy_simloop::station::{Atmosphere, Hook, Phase, StationPlugin, demo};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;
static TURN: Mutex<()> = Mutex::new(());

/// Large enough for its passes to be shared among threads.
const HEATED_ROOMS: &str = r#"
cable = [{ from = [0, 0], to = [238, 158] }]
thing = [
  { kind = "generator", at = [0, 0], watts = 1e9 },
  { kind = "load", count = 20000, watts = 200 },
]
station = { repeat = [40, 32], layout = "*****\n*...*\n*...*\n*****" }
"#;

#[derive(Resource, Default)]
struct Allocations {
    when_it_began: usize,
    in_ticks: usize,
}

fn so_far() -> usize {
    ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations
}

#[test]
fn apps_that_follow_each_other_leave_no_memory_behind() {
    const APPS: isize = 40;
    let _turn = TURN.lock();
    let room = Scenario::parse("room.toml", "station = { layout = '.' }").unwrap();
    let bytes_after = |apps| {
        for _ in 0..apps {
            let mut app = App::new();
            app.insert_resource(Pool::new(1)).add_plugins((SimLoopPlugins, StationPlugin));
            room.set_up(app.world_mut()).unwrap();
            app.run_ticks(1).unwrap();
        }
        let stats = ALLOCATOR.stats();
        stats.bytes_allocated as isize - stats.bytes_deallocated as isize
    };
    // The first apps fill what a process keeps for good, such as Bevy's labels.
    let before = bytes_after(10);
    let growth = bytes_after(APPS) - before;
    // The test harness may allocate a little meanwhile.
    assert!(growth < APPS * 50, "{APPS} apps have left {growth} bytes");
}

#[test]
fn a_steady_tick_allocates_nothing() {
    let _turn = TURN.lock();
    let rooms = Scenario::parse("rooms.toml", HEATED_ROOMS.replace('*', "#")).unwrap();
    // A route and the opening of a door take memory, so the demo's crew stand still here.
    let mut demo = demo();
    for crew in 4..10 {
        demo.set(&format!("thing.{crew}.wander=false").parse::<Setting>().unwrap()).unwrap();
    }
    for (scenario, warm_up) in [(demo, 2000), (rooms, 100)] {
        let begin = |mut count: ResMut<Allocations>| count.when_it_began = so_far();
        let end = |mut count: ResMut<Allocations>| count.in_ticks += so_far() - count.when_it_began;
        let mut app = App::new();
        app.insert_resource(Pool::new(2))
            .add_plugins((SimLoopPlugins, StationPlugin))
            .init_resource::<Allocations>()
            .add_systems(Tick, begin.in_set(Hook::Before(Phase::Sky)))
            .add_systems(Tick, end.in_set(Hook::After(Phase::Finish)));
        scenario.set_up(app.world_mut()).unwrap();
        app.run_ticks(warm_up).unwrap();
        assert!(app.world().resource::<Allocations>().in_ticks > 0, "the first ticks make buffers");

        app.insert_resource(Allocations::default()).run_ticks(100).unwrap();
        assert!(app.world().resource::<Atmosphere>().totals().awake_cells > 0);
        assert_eq!(app.world().resource::<Allocations>().in_ticks, 0, "{:?}", scenario.path());
    }
}

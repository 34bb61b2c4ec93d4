//! Trivial systems in `FixedUpdate`, stepped by our driver or by stock Bevy's fixed loop. There
//! are many steps to a frame, so that the frame's own schedules count for little.

use std::hint::black_box;
use std::time::Duration;

use bevy_app::{App, FixedUpdate, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{SingleThreadedExecutor, SystemExecutor};
use bevy_simloop::prelude::*;
use bevy_time::{Time, TimePlugin, TimeUpdateStrategy, Virtual};

/// The steps of one [`Stepped::run`].
pub const STEPS: u32 = 1000;

#[derive(Resource, Default)]
struct Runs(u64);

/// An app, and how it is stepped.
pub struct Stepped(App, fn(&mut App));

fn with_systems(systems: u64) -> App {
    let mut app = App::new();
    app.add_plugins(TaskPoolPlugin::default()).init_resource::<Runs>();
    for _ in 0..systems {
        app.add_systems(FixedUpdate, |mut runs: ResMut<Runs>| runs.0 = black_box(runs.0 + 1));
    }
    app
}

impl Stepped {
    /// Our driver, with guards on.
    pub fn ours(systems: u64) -> Self {
        let mut app = with_systems(systems);
        app.add_plugins(SimLoopPlugins).run_steps(0).unwrap();
        Self(app, |app| app.run_steps(STEPS.into()).unwrap())
    }

    /// Stock Bevy, with `executor` for `FixedUpdate` and the single-threaded one for the rest.
    pub fn stock(systems: u64, executor: impl SystemExecutor + 'static) -> Self {
        let mut app = with_systems(systems);
        app.add_plugins(TimePlugin)
            .insert_resource(Time::<Virtual>::from_max_delta(Duration::MAX))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(STEPS));
        // Bevy's other schedules would otherwise add the cost of the multi-threaded executor.
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
        if let Some(schedule) = app.get_schedule_mut(FixedUpdate) {
            schedule.set_executor(executor);
        }
        // The first frame has no length.
        app.update();
        Self(app, App::update)
    }

    /// Runs [`STEPS`] steps.
    pub fn run(&mut self) {
        self.1(&mut self.0);
    }

    /// How often a system has run.
    pub fn runs(&self) -> u64 {
        self.0.world().resource::<Runs>().0
    }
}

//! Trivial and costly systems in `FixedUpdate`, stepped by our driver or by stock Bevy's fixed loop. There
//! are many steps to a frame, so that the frame's own schedules count for little.

use std::hint::black_box;
use std::time::Duration;

use bevy_app::{App, FixedUpdate, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{SingleThreadedExecutor, SystemExecutor};
use bevy_simloop::prelude::*;
use bevy_time::{Time, TimePlugin, TimeUpdateStrategy, Virtual};

/// The steps of one [`Stepped::run`] of trivial systems alone.
pub const STEPS: u32 = 1000;
/// With this many numbers, a costly system takes about 0.2 ms.
const FIELD: usize = 32_000;

#[derive(Resource, Default)]
struct Runs(u64);

/// The data of one costly system.
#[derive(Resource)]
struct Field<const N: usize>(Vec<f32>);

/// How many systems of each kind a step has. The costly ones, 16 at most, share no data.
#[derive(Clone, Copy)]
pub struct Systems {
    /// Those that do next to nothing.
    pub trivial: u64,
    /// Those that each work on a field of their own.
    pub costly: usize,
}

impl Systems {
    /// The steps of one [`Stepped::run`].
    pub fn steps(self) -> u32 {
        if self.costly == 0 { STEPS } else { 40 }
    }
}

impl From<u64> for Systems {
    fn from(trivial: u64) -> Self {
        Self { trivial, costly: 0 }
    }
}

/// An app, how it is stepped, and how many steps that takes.
pub struct Stepped(App, fn(&mut App, u32), u32);

/// Each number depends on the one before, so this takes the same time on any vector width.
fn add_costly<const N: usize>(app: &mut App) {
    let smooth = |mut field: ResMut<Field<N>>| {
        let mut last = 1.0;
        for value in &mut field.0 {
            last = (0.5 * last + 0.25 * *value + 1.0_f32).sqrt();
            *value = last;
        }
    };
    app.insert_resource(Field::<N>(vec![N as f32; FIELD])).add_systems(FixedUpdate, smooth);
}

fn with_systems(Systems { trivial, costly }: Systems) -> App {
    macro_rules! each {
        ($($number:literal)*) => { [$(add_costly::<$number> as fn(&mut App)),*] };
    }
    let mut app = App::new();
    app.add_plugins(TaskPoolPlugin::default()).init_resource::<Runs>();
    let mut costly = each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15).into_iter().take(costly);
    for number in 0..trivial {
        // The costly systems are spread among the others.
        costly.by_ref().take(usize::from(number % 10 == 5)).for_each(|add| add(&mut app));
        app.add_systems(FixedUpdate, |mut runs: ResMut<Runs>| runs.0 = black_box(runs.0 + 1));
    }
    costly.for_each(|add| add(&mut app));
    app
}

impl Stepped {
    /// Our driver, with guards on, and with `overlap` if there are costly systems.
    pub fn ours(systems: impl Into<Systems>) -> Self {
        let systems = systems.into();
        let mut app = with_systems(systems);
        app.add_plugins(SimLoopPlugins);
        app.world_mut().resource_mut::<SimSettings>().overlap = systems.costly > 0;
        app.run_steps(0).unwrap();
        Self(app, |app, steps| app.run_steps(steps.into()).unwrap(), systems.steps())
    }

    /// Stock Bevy, with `executor` for `FixedUpdate` and the single-threaded one for the rest.
    pub fn stock(systems: impl Into<Systems>, executor: impl SystemExecutor + 'static) -> Self {
        let systems = systems.into();
        let mut app = with_systems(systems);
        app.add_plugins(TimePlugin)
            .insert_resource(Time::<Virtual>::from_max_delta(Duration::MAX))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(systems.steps()));
        // Bevy's other schedules would otherwise add the cost of the multi-threaded executor.
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
        if let Some(schedule) = app.get_schedule_mut(FixedUpdate) {
            schedule.set_executor(executor);
        }
        // The first frame has no length.
        app.update();
        Self(app, |app, _| app.update(), systems.steps())
    }

    /// Runs [`Systems::steps`] steps.
    pub fn run(&mut self) {
        self.1(&mut self.0, self.2);
    }

    /// How often a trivial system has run, and what the first costly one has computed.
    pub fn output(&self) -> (u64, Option<&[f32]>) {
        let world = self.0.world();
        (world.resource::<Runs>().0, world.get_resource::<Field<0>>().map(|field| &field.0[..]))
    }
}

//! The runtime beside Bevy's own plugins and controls. These tests are built with `multi_threaded`.

use std::time::Duration;

use bevy_app::{App, AppExit, FixedMain, FixedMainScheduleOrder, FixedUpdate, Update};
use bevy_app::{PanicHandlerPlugin, ScheduleRunnerPlugin, TaskPoolPlugin};
use bevy_diagnostic::{DiagnosticsPlugin, FrameCountPlugin};
use bevy_ecs::error::{BevyError, ErrorContext};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_simloop::commands::{Pause, Resume, SetSpeed, Step};
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterStep, Harness};
use bevy_state::app::StatesPlugin;
use bevy_time::{Fixed, Time, TimePlugin, Virtual};

use crate::farm::{self, Counter, FRAME, Notes, bare, ms, take_notes};
use crate::log;

fn after_stock_plugins(mut app: App) -> App {
    app.add_plugins((PanicHandlerPlugin, TaskPoolPlugin::default(), FrameCountPlugin, TimePlugin))
        .add_plugins((DiagnosticsPlugin, StatesPlugin, ScheduleRunnerPlugin::run_once()))
        .insert_resource(SimClock::default().with_loading_steps(0))
        .add_plugins(SimLoopPlugins);
    app
}

#[derive(Resource, Default)]
struct Fallen(Duration);

fn knows_only_fixed_update(app: &mut App) {
    let fall = |time: Res<Time>, mut fallen: ResMut<Fallen>| fallen.0 += time.delta();
    app.init_resource::<Fallen>().add_systems(FixedUpdate, fall);
}

#[test]
fn a_plugin_that_knows_only_fixed_update_follows_speed_pause_and_single_steps() {
    let mut app = App::new();
    app.add_plugins(knows_only_fixed_update);
    let mut sim = Harness::with(after_stock_plugins(app));
    sim.start_simulation().unwrap();
    let script = [
        (SetSpeed::new(1.0).into(), 10),
        (SetSpeed::new(4.0).into(), 40),
        (Pause.into(), 0),
        (Step::new(3).into(), 3),
        (bevy_simloop::AnyCommand::from(Resume), 40),
    ];
    for (command, steps) in script {
        sim.world_mut().apply_command(command).unwrap();
        sim.frames(10, FRAME);
        assert_eq!(std::mem::take(&mut sim.get_mut::<Fallen>().0), FRAME * steps);
    }
}

#[test]
fn the_runner_the_error_handler_and_other_schedules_are_left_alone() {
    fn handler(error: BevyError, _: ErrorContext) {
        HANDLED.lock().unwrap().push(error.to_string());
    }
    static HANDLED: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    let mut app = App::new();
    app.set_error_handler(handler);
    let mut app = after_stock_plugins(app);
    let frames = Counter::of(&mut app, Update);
    app.add_systems(Update, || -> Result { Err("outside".into()) });
    app.add_systems(PreSimulation, || -> Result { Err("inside".into()) });
    assert_eq!((app.run(), frames.get()), (AppExit::Success, 1));
    let handled = HANDLED.lock().unwrap();
    assert!(matches!(&handled[..], [only] if only.starts_with("outside")), "{handled:?}");
}

#[test]
fn update_stays_multi_threaded_and_steps_stay_on_one_thread() {
    let (sender, threads) = crossbeam_channel::unbounded();
    let report = |place: &'static str| {
        let sender = sender.clone();
        move || sender.send((place, std::thread::current().id())).unwrap()
    };
    let mut sim = Harness::with(after_stock_plugins(App::new()));
    for _ in 0..8 {
        sim.add_systems(Update, report("update")).add_systems(FixedUpdate, report("fixed"));
    }
    let (own, mut update_was_elsewhere) = (std::thread::current().id(), false);
    // The stepping thread may take `Update`'s systems too, but not for ever.
    for _ in 0..100_000 {
        sim.frame(FRAME);
        for (place, _) in threads.try_iter().filter(|it| it.1 != own) {
            assert_eq!(place, "update");
            update_was_elsewhere = true;
        }
        if update_was_elsewhere {
            return;
        }
    }
    panic!("`Update` has lost its multi-threaded executor");
}

#[test]
fn stock_plugins_change_no_result() {
    let mut sim = Harness::with(after_stock_plugins(App::new()));
    sim.add_plugins(farm::plugin).world_mut().apply_command(farm::Sow { count: 12 }).unwrap();
    sim.run_steps(200).unwrap();
    assert_eq!(sim.hash(), farm::grown(200).hash());
}

#[test]
fn virtual_time_pauses_and_sets_the_speed_both_ways() {
    let mut sim = bare();
    sim.get_mut::<Time<Virtual>>().set_relative_speed(2.0);
    assert_eq!(sim.frame(FRAME), 2);
    sim.get_mut::<Time<Virtual>>().set_relative_speed(3.0);
    assert_eq!((sim.frame(FRAME), sim.get::<SimSpeed>().selected_speed()), (3, 3.0));
    sim.get_mut::<Time<Virtual>>().pause();
    assert_eq!((sim.frame(FRAME), sim.get::<Holds>().paused_by()), (0, &[Hold::VirtualTime][..]));
    sim.get_mut::<Time<Virtual>>().unpause();
    sim.world_mut().apply_command(SetSpeed::new(5.0)).unwrap();
    assert_eq!((sim.frame(FRAME), sim.get::<Time<Virtual>>().relative_speed()), (5, 5.0));
    sim.get_mut::<Time<Virtual>>().set_relative_speed(5000.0);
    assert_eq!((sim.frame(FRAME), sim.get::<Time<Virtual>>().relative_speed()), (5, 5.0));
}

#[test]
fn a_renderer_reads_frame_time_as_the_overstep_and_its_own_delta() {
    let mut sim = bare();
    let render = |fixed: Res<Time<Fixed>>, time: Res<Time>, mut notes: ResMut<Notes>| {
        notes.0.push(format!("{:.3}/{:?}", fixed.overstep_fraction(), time.delta()));
    };
    sim.init_resource::<Notes>().add_systems(Update, render);
    sim.frames(2, ms(20));
    assert_eq!(take_notes(&mut sim), "0.000/0ns 0.200/20ms 0.400/20ms");
}

#[test]
fn fixed_time_goes_back_with_a_load() {
    let mut sim = farm::grown(10);
    let (save, elapsed) = (farm::save(&sim), sim.get::<Time<Fixed>>().elapsed());
    sim.run_steps(50).unwrap();
    farm::load(&mut sim, &save).unwrap();
    sim.run_steps(1).unwrap();
    assert_eq!(sim.get::<Time<Fixed>>().elapsed(), elapsed + FRAME);
}

#[test]
fn a_rate_set_on_fixed_time_is_not_ignored_silently() {
    for (hz, warnings) in [(60.0, 0), (25.0, 1)] {
        log::start();
        let mut sim = bare();
        sim.insert_resource(Time::<Fixed>::from_hz(hz)).start_simulation().unwrap();
        assert_eq!(log::lines_with("SimClock::new").len(), warnings);
    }
}

#[test]
fn systems_in_fixed_main_and_fixed_schedules_listed_later_run_guarded() {
    #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
    struct Physics;
    for joined in [false, true] {
        let mut sim = bare();
        let main = joined.then(|| Counter::of(&mut sim, FixedMain));
        let game = Counter::of(&mut sim, GameSimulation);
        sim.run_steps(1).unwrap();
        sim.add_systems(Physics, || -> () { panic!("tunnelled") });
        sim.get_mut::<FixedMainScheduleOrder>().insert_before(FixedUpdate, Physics);
        sim.run_steps(4).unwrap();
        assert_eq!((game.get(), main.map(|it| it.get())), (5, joined.then_some(5)));
        assert_eq!(sim.get::<Faults>().iter().next().unwrap().place, "Physics");
    }
}

#[test]
fn a_system_that_a_step_adds_to_an_empty_schedule_runs_at_its_next_turn() {
    fn check(adder: impl ScheduleLabel, at: u64, added: impl ScheduleLabel, first: u64) {
        let (mut sim, added) = (bare(), added.intern());
        sim.add_systems(adder, move |mut schedules: ResMut<Schedules>, clock: Res<SimClock>| {
            if clock.step() == at {
                schedules.add_systems(added, |clock: Res<SimClock>, mut steps: ResMut<Steps>| {
                    steps.0.push(clock.step());
                });
            }
        });
        sim.init_resource::<Steps>().run_steps(40).unwrap();
        assert_eq!(sim.get::<Steps>().0, Vec::from_iter(first..=40), "{added:?}");
    }
    #[derive(Resource, Default)]
    struct Steps(Vec<u64>);
    check(FixedUpdate, 3, GameSimulation, 3);
    check(GameSimulation, 3, FixedUpdate, 4);
    check(GameSimulation, 3, AfterStep, 3);
    check(AfterStep, 3, GameSimulation, 4);
    check(Tick, 30, AfterStep, 30);
}

#[test]
fn par_iter_works_without_bevys_task_pool_plugin() {
    let mut sim = bare();
    sim.add_systems(GameSimulation, |mut crops: Query<&mut farm::Crop>| {
        crops.par_iter_mut().for_each(|mut crop| crop.height_m += 1.0);
    });
    let crop = sim.world_mut().spawn(farm::Crop { height_m: 0.0 }).id();
    sim.run_steps(2).unwrap();
    assert_eq!(sim.world().get::<farm::Crop>(crop).unwrap().height_m, 2.0);
}

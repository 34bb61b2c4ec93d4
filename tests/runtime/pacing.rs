//! Host time becomes steps: speed, the preference, the stopwatch and the limits.

use std::sync::Arc;
use std::time::Duration;

use bevy_app::{FixedUpdate, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, SetPreference, SetSpeed};
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterTick, FrameBarrier, Harness, Limit, Preference, SpeedError, Stepper};
use bevy_simloop::{Shutdown, TickTime};
use serde::{Deserialize, Serialize};

use crate::farm::{Counter, FRAME, Notes, bare, ms, note, take_notes};
use crate::log;

fn at_speed(mut sim: Harness, speed: f64) -> Harness {
    sim.get_mut::<SimSettings>().speed = speed;
    sim
}

#[test]
fn an_hour_at_1x_is_216_000_steps() {
    let mut sim = bare();
    let lengths = [33, 7, 16, 31, 13].map(ms).into_iter().cycle();
    let steps: u64 = lengths.take(180_000).map(|length| sim.frame(length)).sum();
    assert!(steps.abs_diff(216_000) <= 1, "{steps}");
    assert_eq!(sim.get::<TickCounter>().count(), steps / 30);
    assert!((sim.get::<SimClock>().elapsed_s() - 3600.0).abs() < 0.02);
}

#[test]
fn a_frame_runs_its_schedules_in_order() {
    let mut sim = at_speed(bare(), 2.0);
    sim.insert_resource(SimClock::new(60, 2).with_loading_steps(0))
        .init_resource::<Notes>()
        .add_systems(ManagerUpdate, note("managers"))
        .add_systems(PreSimulation, note("pre"))
        .add_systems(FixedUpdate, note("fixed"))
        .add_systems(GameSimulation, note("game"))
        .add_systems(Tick, note("tick"))
        .add_systems(AfterTick, note("ticked"))
        .add_systems(PostSimulation, note("post"))
        .add_systems(Update, note("update"));
    sim.start_simulation().unwrap();
    assert_eq!(take_notes(&mut sim), "managers pre post update");
    sim.frame(FRAME);
    assert_eq!(take_notes(&mut sim), "managers pre fixed game fixed game tick ticked post update");
}

#[test]
fn a_system_reads_its_index_in_the_batch() {
    let mut sim = at_speed(bare(), 3.0);
    let index = |stepper: Res<Stepper>, mut notes: ResMut<Notes>| {
        notes.0.push(stepper.index_in_batch().to_string());
    };
    sim.init_resource::<Notes>().add_systems(GameSimulation, index);
    sim.frames(2, FRAME);
    assert_eq!(take_notes(&mut sim), "0 1 2 0 1 2");
}

#[test]
fn a_change_of_speed_shows_at_once() {
    let mut sim = bare();
    sim.frame(FRAME);
    sim.world_mut().apply_command(SetSpeed::new(4.0)).unwrap();
    assert_eq!(sim.frame(FRAME), 4);
    assert!((sim.get::<SimSpeed>().smooth_speed() - 4.0).abs() < 1e-9);
}

#[test]
fn a_bad_speed_is_a_typed_error_and_changes_nothing() {
    let mut sim = bare();
    sim.frame(FRAME);
    let mut speed = sim.get_mut::<SimSpeed>();
    assert_eq!(speed.select(-1.0), Err(SpeedError::Negative(-1.0)));
    assert_eq!(speed.select(f64::NAN), Err(SpeedError::NotANumber));
    assert_eq!(speed.select(1025.0), Err(SpeedError::TooFast(1025.0)));
    assert_eq!(speed.select(f64::INFINITY), Err(SpeedError::TooFast(f64::INFINITY)));
    assert_eq!(speed.selected_speed(), 1.0);
}

#[test]
fn the_preference_decides_how_many_slow_steps_a_frame_runs() {
    let mut sim = at_speed(bare(), 8.0);
    let clock = sim.wall_clock();
    sim.add_systems(GameSimulation, move || clock.advance(ms(5)));
    sim.frame(FRAME);
    let cases =
        [(Preference::FrameRate, 3), (Preference::Balanced, 4), (Preference::SimulationSpeed, 8)];
    for (value, steps) in cases {
        sim.world_mut().apply_command(SetPreference::new(value)).unwrap();
        assert_eq!(sim.frame(Duration::ZERO), steps, "{value:?}");
        assert_eq!(sim.get::<SimSpeed>().frame_duration(), Some(ms(5)));
        let limit = sim.get::<SimSpeed>().limited_by();
        assert!(limit == Some(Limit::FrameBudget) || steps == 8, "{limit:?}");
    }
}

#[test]
fn the_tick_is_timed_apart_from_the_steps() {
    let mut sim = bare();
    let (clock, same) = (sim.wall_clock(), sim.wall_clock());
    sim.add_systems(GameSimulation, move || clock.advance(ms(1)));
    sim.add_systems(Tick, move || same.advance(ms(100)));
    sim.run_steps(30).unwrap();
    sim.frame(Duration::ZERO);
    assert_eq!(sim.get::<TickTime>().last(), ms(100));
    assert_eq!(sim.get::<SimSpeed>().frame_duration(), Some(ms(1)));
}

#[test]
fn the_step_cap_is_named_and_logged_with_the_time_that_it_took() {
    log::start();
    let mut sim = bare();
    assert_eq!(sim.frame(ms(1005)), 2);
    assert_eq!(sim.get::<SimSpeed>().limited_by(), Some(Limit::StepCap));
    assert!((sim.get::<SimSpeed>().given_up_s(Limit::StepCap) - 58.0 / 60.0).abs() < 1e-9);
    sim.frames(61, FRAME);
    assert_eq!(sim.get::<SimSpeed>().limited_by(), None);
    let logged =
        ["slowed by the step cap", "no longer slowed by the step cap, which has cost 0.97 s"];
    assert_eq!(log::lines_with("step cap"), logged);
}

#[test]
fn nothing_limits_a_paused_world() {
    let mut sim = bare();
    sim.frame(ms(1000));
    sim.world_mut().apply_command(Pause).unwrap();
    sim.frame(Duration::ZERO);
    let speed = sim.get::<SimSpeed>();
    assert_eq!((speed.limited_by(), speed.smooth_speed()), (None, 0.0));
}

#[test]
fn steps_that_a_late_job_cuts_from_a_batch_are_counted() {
    #[derive(Serialize, Deserialize)]
    struct Urgent;
    impl Job for Urgent {
        const NAME: &'static str = "urgent";
        type Snapshot = ();
        type Output = ();
        fn run(&self, (): &()) {}
        fn apply(&self, _: JobResult<()>, _: &mut World) {}
    }
    let request = |mut jobs: ResMut<Jobs>| {
        jobs.request(JobRequest::new(Urgent, Arc::new(())).due_in(2)).unwrap();
    };
    let mut sim = at_speed(bare(), 8.0);
    sim.add_job::<Urgent>().add_systems(GameSimulation, request.run_if(run_once));
    assert_eq!(sim.frame(FRAME), 2);
    assert_eq!(sim.get::<SimSpeed>().limited_by(), Some(Limit::JobBacklog));
    assert!((sim.get::<SimSpeed>().given_up_s(Limit::JobBacklog) - 0.1).abs() < 1e-9);
}

#[test]
fn the_last_barrier_job_stops_the_stopwatch() {
    let mut sim = at_speed(bare(), 2.0);
    sim.frame(FRAME);
    assert!(!sim.get::<FrameBarrier>().has_workers(), "with no job there is no hand-off");

    sim.frame(FRAME);
    let clock = sim.wall_clock();
    sim.get::<FrameBarrier>().spawn("slow", move || clock.advance(ms(6)));
    sim.get::<FrameBarrier>().spawn("broken", || panic!("no paper"));
    sim.frame(Duration::ZERO);
    assert_eq!(sim.get::<SimSpeed>().frame_duration(), Some(ms(3)));
    assert_eq!(sim.get::<Faults>().iter().map(|it| &it.who).collect::<Vec<_>>(), ["broken"]);
}

#[test]
fn shutdown_joins_the_barrier() {
    let (mut sim, done, seen) = (bare(), Counter::default(), Counter::default());
    let (by_job, by_observer, finished) = (done.clone(), seen.clone(), done.clone());
    sim.add_observer(move |_: On<Shutdown>| (0..finished.get()).for_each(|_| by_observer.add()));
    sim.add_systems(Update, move |barrier: Res<FrameBarrier>, mut exit: MessageWriter<_>| {
        let done = by_job.clone();
        barrier.spawn("last", move || {
            (0..1000).for_each(|_| std::thread::yield_now());
            done.add();
        });
        exit.write(bevy_app::AppExit::Success);
    });
    sim.start_simulation().unwrap();
    assert_eq!((done.get(), seen.get()), (1, 1));
}

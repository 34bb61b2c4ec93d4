//! The headless runner keeps time, sleeps, and ends cleanly.

use std::time::Duration;

use bevy_app::{App, AppExit, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Pause;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Limit, Pacer, RunError, run_headless};

use crate::farm::{Counter, bare, ms};

/// Runs for `seconds` of hand-fed time with ticks that take `tick`, and returns the speed achieved.
fn achieved(sim: &mut Harness, speed: f64, tick: Duration, seconds: u64) -> f64 {
    let (clock, slow, watch) = (sim.wall_clock(), sim.wall_clock(), sim.wall_clock());
    let started = clock.now();
    sim.get_mut::<SimSettings>().speed = speed;
    sim.add_systems(Tick, move || slow.advance(tick));
    sim.add_systems(Update, move |mut exit: MessageWriter<AppExit>| {
        if (watch.now() - started).as_secs() >= seconds {
            exit.write(AppExit::Success);
        }
    });
    assert_eq!(run_headless(sim), AppExit::Success);
    sim.get::<SimClock>().elapsed_s() / (clock.now() - started).as_secs_f64()
}

#[test]
fn it_holds_1x_and_4x_with_a_tick_of_100_ms() {
    for speed in [1.0, 4.0] {
        let mut sim = bare();
        let achieved = achieved(&mut sim, speed, ms(100), 30);
        assert!((achieved / speed - 1.0).abs() < 0.02, "{achieved} for {speed}");
        let given_up_s = Limit::all().map(|limit| sim.get::<SimSpeed>().given_up_s(limit));
        assert_eq!(given_up_s.collect::<Vec<_>>(), [0.0; 3]);
    }
}

#[test]
fn it_reaches_low_and_high_speeds() {
    for (speed, seconds) in [(0.1, 30), (1024.0, 1)] {
        let achieved = achieved(&mut bare(), speed, Duration::ZERO, seconds);
        assert!((achieved / speed - 1.0).abs() < 0.02, "{achieved} for {speed}");
    }
}

#[test]
fn a_speed_that_it_cannot_hold_has_a_named_limit() {
    let mut sim = bare();
    let achieved = achieved(&mut sim, 8.0, ms(100), 20);
    assert!((achieved - 5.0).abs() < 0.1, "{achieved}");
    let speed = sim.get::<SimSpeed>();
    assert_eq!(speed.limited_by(), Some(Limit::FrameBudget));
    assert!((55.0..61.0).contains(&speed.given_up_s(Limit::FrameBudget)), "{speed:?}");
}

#[test]
fn it_sleeps_when_idle() {
    for (paused, expected) in [(false, 600), (true, 100)] {
        let mut sim = bare();
        let frames = Counter::of(&mut sim, Update);
        if paused {
            sim.world_mut().apply_command(Pause).unwrap();
        }
        achieved(&mut sim, 1.0, Duration::ZERO, 10);
        assert!(frames.get().abs_diff(expected) <= expected / 10, "{} frames", frames.get());
    }
}

#[test]
fn a_paced_run_ends_on_its_exact_step_or_at_a_hold() {
    let mut sim = bare();
    sim.get_mut::<SimSettings>().speed = 100.0;
    Pacer::default().run_steps(&mut sim, 101).unwrap();
    assert_eq!(sim.get::<SimClock>().step(), 101);
    sim.get_mut::<Agenda>().at_tick(4, Pause);
    assert_eq!(Pacer::default().run_steps(&mut sim, 100), Err(RunError::Held(Hold::Operator)));
    assert_eq!(sim.get::<SimClock>().step(), 120);
}

#[cfg(unix)]
#[test]
fn it_ends_cleanly_on_sigint_and_sigterm() {
    use std::io::{BufRead, BufReader};

    if crate::child::argument().is_some() {
        let mut app = App::new();
        app.add_plugins((SimLoopPlugins, HeadlessPlugin))
            .add_systems(GameSimulation, (|| println!("stepping")).run_if(run_once))
            .add_observer(|_: On<bevy_simloop::Shutdown>| println!("shut down"));
        return assert_eq!(app.run(), AppExit::Success);
    }
    for signal in ["INT", "TERM"] {
        let mut child = crate::child::command(&[], "run").spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.ends_with("stepping")));
        let kill = format!("kill -{signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(lines.filter(|line| line == "shut down").count(), 1);
        assert!(child.wait().unwrap().success());
    }
}

#[cfg(unix)]
#[test]
fn a_job_that_never_ends_is_named_and_a_signal_ends_the_run() {
    use std::io::{BufRead, BufReader};

    use bevy_simloop::{Harness, Job, JobRequest, JobResult, RunError, SignalPlugin};

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Endless;
    impl Job for Endless {
        const NAME: &'static str = "endless";
        type Snapshot = ();
        type Output = ();

        fn run(&self, (): &()) {
            loop {
                std::thread::park();
            }
        }

        fn apply(&self, _: JobResult<()>, _: &mut World) {}
    }

    if let Some(threads) = crate::child::argument() {
        crate::log::start();
        // The log is kept by thread, and an exclusive system runs on the stepping one.
        let print_log = |_: &mut World| {
            crate::log::lines_with("job").iter().for_each(|line| println!("{line}"));
        };
        // Should the run hang after all, the test must still end.
        std::thread::spawn(|| {
            std::thread::sleep(Duration::from_secs(60));
            std::process::exit(1);
        });
        let mut sim = Harness::new();
        sim.insert_resource(Pool::new(threads.parse().unwrap())).add_plugins(SignalPlugin);
        sim.add_job::<Endless>().add_systems(bevy_app::Last, print_log);
        sim.start_simulation().unwrap();
        sim.get_mut::<Jobs>().request(JobRequest::new(Endless, ().into())).unwrap();
        return assert_eq!(sim.run_steps(100), Err(RunError::Exit(AppExit::Success)));
    }
    for mut child in ["1", "2"].map(|threads| crate::child::command(&[], threads).spawn().unwrap())
    {
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("step 64 waits for the job `endless`")));
        let kill = format!("kill -TERM {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        lines.for_each(drop);
        assert!(child.wait().unwrap().success());
    }
}

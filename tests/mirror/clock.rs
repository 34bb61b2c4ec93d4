//! The presentation clock, and what follows it: blended values and step messages.

use std::sync::Mutex;
use std::sync::mpsc::channel;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Resume, Seek, SetSpeed, Step};
use bevy_simloop::mirror::*;
use bevy_simloop::prelude::*;

use crate::window::*;

fn walking(app: &mut App) {
    app.add_systems(GameSimulation, walk);
}

#[test]
fn a_blended_value_is_where_the_clock_says_at_any_speed_and_the_clock_never_runs_backwards() {
    let mut window = Window::new(mirror(walking).blended::<X>());
    window.ask(Resume).unwrap();
    let (mut last_s, mut between_steps) = (0.0, 0);
    for (speed, until_s) in [(1.0, 0.3), (16.0, 3.0), (0.5, 0.0)] {
        window.ask(SetSpeed::new(speed)).unwrap();
        let until_s = f64::max(until_s, last_s + 0.1);
        window.frames_until(0.0005, |window| {
            let clock = *window.get::<PresentationClock>();
            assert!(
                clock.elapsed_s() >= last_s && (window.x() - clock.elapsed_s() * 60.0).abs() < 1e-3
            );
            assert!((clock.elapsed_s() - last_s - clock.delta_s()).abs() < 1e-9);
            between_steps += u32::from((0.1..0.9).contains(&window.x().fract()));
            last_s = clock.elapsed_s();
            last_s > until_s
        });
    }
    assert!(between_steps > 10 && window.log::<Snapped>().len() == 1);

    window.ask(Pause).unwrap();
    window.frames_until(0.01, |window| {
        !window.get::<SimStatus>().is_running() && window.get::<PresentationClock>().lag_s() < 1e-9
    });
    let x = window.x();
    assert_eq!((x.fract(), window.steps(1).x()), (0.0, x + 1.0));
    assert_eq!(window.get::<SimStatus>().holds, [Hold::Operator]);
}

#[test]
fn a_teleport_snaps() {
    let jump = in_step(2, |world| world.get_mut::<X>(sim_entity(world, 1)).unwrap().0 = 1e6);
    let mut window =
        Window::new(mirror(|app| _ = app.add_systems(GameSimulation, jump)).blended::<X>());
    window.steps(1).ask(Step::new(1)).unwrap();
    window.frames_until(1e-5, |window| {
        assert_eq!(window.x(), if window.now_s() < 2.0 / 60.0 { 0.0 } else { 1e6 });
        window.x() > 0.0
    });
}

#[test]
fn a_rare_change_can_be_spread_and_so_can_a_resource() {
    #[derive(Resource, Clone, PartialEq)]
    struct Level(f64);
    impl Blend for Level {
        fn blend(&self, to: &Self, share: f32) -> Self {
            Self(X(self.0).blend(&X(to.0), share).0)
        }

        fn spread_s(&self, _: &Self) -> f64 {
            0.5
        }
    }
    let build = |app: &mut App| {
        let rise = |mut level: ResMut<Level>| level.0 += 30.0;
        app.insert_resource(Level(0.0)).add_systems(Tick, rise);
    };
    let mut window = Window::new(mirror(build).blended_resource::<Level>());
    assert_eq!(window.steps(29).get::<Level>().0, 0.0);
    for steps in 1..=35 {
        assert!((window.steps(1).get::<Level>().0 - f64::from(steps)).abs() < 1e-4);
    }
}

fn counting(app: &mut App) {
    let count = |mut all: ResMut<StepMessages<u64>>, clock: Res<SimClock>| all.write(clock.step());
    app.add_step_message::<u64>("steps").add_systems(GameSimulation, count);
}

fn heard(window: &Window) -> Vec<u64> {
    window.log::<Mirrored<u64>>().iter().map(|heard| heard.message).collect()
}

#[test]
fn each_message_comes_once_when_the_clock_passes_it_and_a_seek_makes_no_sound() {
    let mut window = Window::new(mirror(counting).message::<u64>());
    window.keep::<Mirrored<u64>>().ask(Step::new(40)).unwrap();
    window.frames_until(2e-5, |window| {
        let passed = (1..=40).filter(|&step| step as f64 / 60.0 <= window.now_s());
        assert_eq!(heard(window), passed.collect::<Vec<_>>());
        heard(window).len() == 40
    });
    window.ask(Seek::new(20)).unwrap();
    window.frames_until(0.01, |window| window.log::<Snapped>().len() == 2);
    assert_eq!(heard(window.steps(1))[40..], [21]);
}

#[test]
fn frames_go_on_while_a_tick_is_stuck() {
    let (go_on, told) = channel();
    let told = Mutex::new(told);
    let stuck = move || told.lock().unwrap().recv().unwrap();
    let build = |app: &mut App| walking(app.add_systems(Tick, stuck));
    let mut window = Window::new(mirror(build).blended::<X>());
    window.steps(29).get::<Simulation>().send(Step::new(1)).unwrap();
    window.frames_until(0.01, |window| {
        window.get::<Simulation>().busy_in().is_some_and(|system| system.ends_with("in Tick"))
    });
    let ticket = window.get::<Simulation>().send(SetSpeed::new(-1.0)).unwrap();
    (0..20).for_each(|_| window.frame(0.01));
    assert_eq!(window.x(), 29.0);
    go_on.send(()).unwrap();
    window.frames_until(0.01, |window| window.x() == 30.0);
    let answer = window.log::<Answer>().last().unwrap();
    assert!(answer.ticket == ticket && answer.result.is_err());
}

#[test]
fn a_window_that_stops_drawing_holds_up_nothing_and_keeps_little() {
    const STEPS: u64 = 70_000;
    let (has_ended, ended) = channel();
    let build = |app: &mut App| {
        let tell = move |clock: Res<SimClock>| {
            if clock.step() == STEPS {
                has_ended.send(()).unwrap();
            }
        };
        // Each frame is then a state of its own, until the window has left too many.
        app.world_mut().resource_mut::<SimSettings>().frame_budget = std::time::Duration::ZERO;
        walking(app.add_systems(GameSimulation, tell));
        counting(app);
    };
    let mut window = Window::new(mirror(build).blended::<X>().message::<u64>());
    window.keep::<Mirrored<u64>>().get::<Simulation>().send(Step::new(STEPS)).unwrap();
    ended.recv().unwrap();
    window.frames_until(100.0, |window| window.x() == STEPS as f64);
    let heard = heard(&window);
    assert!(heard.is_sorted() && (65_536..66_000).contains(&heard.len()), "{}", heard.len());
    assert_eq!(heard.last(), Some(&STEPS));
}

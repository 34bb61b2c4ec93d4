//! How the simulation ends, and what the window is told.

use std::sync::mpsc::channel;

use bevy_app::{App, AppExit, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Quit, Step};
use bevy_simloop::mirror::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{SendError, Shutdown, catch_panic};

use crate::window::*;

fn failure_of(window: &mut Window) -> Option<String> {
    window.frames_until(0.01, |window| window.get::<Simulation>().ended().is_some());
    window.frame(0.01);
    assert_eq!(window.get::<Simulation>().send(Quit), Err(SendError::Ended));
    let [end] = window.log::<SimulationEnded>() else { panic!("it should be told once") };
    end.failure.clone()
}

#[test]
fn an_exit_or_a_drop_of_the_window_shuts_the_simulation_down() {
    for exits in [true, false] {
        let (tell, told) = channel();
        let observer = move |_: On<Shutdown>| tell.send(()).unwrap();
        let mut window = Window::new(mirror(|app| _ = app.add_observer(observer)));
        assert!(window.steps(1).get::<Simulation>().ended().is_none() && told.try_recv().is_err());
        if exits {
            window.world_mut().write_message(AppExit::Success);
            window.frame(0.0);
            assert_eq!((told.try_recv(), failure_of(&mut window)), (Ok(()), None));
        } else {
            drop(window);
            assert_eq!(told.try_recv(), Ok(()));
        }
    }
}

#[test]
fn a_thread_that_dies_says_why_and_the_mirror_stays() {
    let build = |app: &mut App| {
        let unguarded = |clock: Res<SimClock>| assert!(clock.step() < 2, "out of ink");
        app.add_systems(Update, unguarded).add_systems(GameSimulation, walk);
    };
    let mut window = Window::new(mirror(build).blended::<X>());
    window.steps(1).get::<Simulation>().send(Step::new(1)).unwrap();
    let failure = failure_of(&mut window).unwrap();
    assert!(failure.contains("its thread panicked") && failure.contains("out of ink"), "{failure}");
    assert_eq!(window.x(), 1.0);
}

#[test]
fn a_simulation_that_cannot_start_says_why() {
    let conflicting = |_: Query<&mut X>, _: Query<&X>| ();
    for (mirror, cause) in [
        (mirror(|_| panic!("no map")), "no map"),
        (mirror(move |app| _ = app.add_systems(Tick, conflicting)), "Tick cannot be built"),
        (mirror(|_| ()).message::<u8>(), "u8 is mirrored, so call `add_step_message`"),
        (MirrorPlugin::new(App::new), "needs `SimLoopPlugins`"),
    ] {
        let failure = failure_of(&mut Window::new(mirror)).unwrap();
        assert!(failure.contains("did not start") && failure.contains(cause), "{failure}");
    }
}

#[test]
fn a_fault_shows_in_the_status_and_ends_nothing() {
    let fails = || -> Result { Err("dry".into()) };
    let mut window = Window::new(mirror(move |app| _ = app.add_systems(GameSimulation, fails)));
    let fault = &window.steps(5).get::<SimStatus>().faults[0];
    assert_eq!((&*fault.message, fault.quarantined), ("dry", true));
}

#[test]
fn a_window_with_a_simulation_of_its_own_is_refused() {
    let refusal = catch_panic(|| _ = App::new().add_plugins((SimLoopPlugins, mirror(|_| ()))));
    assert!(refusal.unwrap_err().contains("not beside it"));
}

//! The whole simulation on its own thread.

use std::time::Duration;

use bevy_app::{App, AppExit, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::SimHandle;
use bevy_simloop::commands::{Pause, Resume, Step};
use bevy_simloop::prelude::*;
use crossbeam_channel::{RecvTimeoutError, bounded};

use crate::farm::{self, Barn, Sow};

const PATIENCE: Duration = Duration::from_secs(60);

fn paused_app() -> App {
    let mut app = App::new();
    app.insert_resource(SimClock::default().with_loading_steps(0)).add_plugins(SimLoopPlugins);
    app.world_mut().apply_command(Pause).unwrap();
    app
}

fn wait_for<S>(handle: &SimHandle<S>, done: impl Fn(&S) -> bool) {
    let started = std::time::Instant::now();
    while !done(&handle.snapshot()) {
        assert!(started.elapsed() < PATIENCE);
        std::thread::yield_now();
    }
}

#[test]
fn any_thread_sends_commands_and_gets_their_answers() {
    let build = || std::mem::take(paused_app().add_plugins(farm::plugin));
    let handle =
        SimHandle::spawn(build, |world| world.resource::<SimIds>().iter().count()).unwrap();
    std::thread::scope(|scope| {
        for count in [1, 2, 101] {
            let handle = &handle;
            scope.spawn(move || {
                let answer = handle.send(Sow { count }).unwrap().recv_timeout(PATIENCE).unwrap();
                assert_eq!(answer.is_ok(), count <= 100);
            });
        }
    });
    wait_for(&handle, |&crops| crops == 3);
    assert_eq!(handle.stop(), AppExit::Success);
}

#[test]
fn a_snapshot_neither_waits_for_a_tick_nor_shows_half_of_one() {
    let ((entered, inside), (leave, left)) = (bounded(0), bounded(0));
    let build = move || {
        let mut app = paused_app();
        app.init_resource::<Barn>().add_systems(Tick, move |mut barn: ResMut<Barn>| {
            barn.coins += 1;
            entered.send(()).unwrap();
            left.recv_timeout(PATIENCE).unwrap_or(());
            barn.coins += 1;
        });
        app
    };
    let handle = SimHandle::spawn(build, |world| world.resource::<Barn>().coins).unwrap();
    handle.send(Step::new(30)).unwrap();
    inside.recv_timeout(PATIENCE).unwrap();
    let answer = handle.send(Pause).unwrap();
    assert_eq!((*handle.snapshot(), answer.is_empty()), (0, true));
    leave.send(()).unwrap();
    wait_for(&handle, |&coins| coins == 2);
}

#[test]
fn an_app_that_cannot_start_is_an_error() {
    let unbuilt = SimHandle::spawn(|| panic!("no map"), |_| ());
    assert!(unbuilt.err().unwrap().to_string().contains("no map"));
    let clash = |_: ResMut<Barn>, _: Res<Barn>| ();
    let build = move || std::mem::take(paused_app().add_systems(Tick, clash));
    let broken = SimHandle::spawn(build, |_| ());
    assert!(broken.err().unwrap().to_string().contains("the schedule Tick cannot be built"));
}

#[test]
fn nobody_waits_for_the_answer_of_an_app_that_has_ended() {
    let (gate, in_last_frame) = bounded(0);
    let end = move |holds: Res<Holds>, mut exit: MessageWriter<AppExit>| {
        if !holds.is_paused() {
            (0..2).for_each(|_| gate.send(()).unwrap());
            exit.write(AppExit::Success);
        }
    };
    let build = || std::mem::take(paused_app().add_systems(Update, end));
    let handle = SimHandle::spawn(build, |_| ()).unwrap();
    handle.send(Resume).unwrap();
    in_last_frame.recv_timeout(PATIENCE).unwrap();
    let answer = handle.send(Pause).unwrap();
    in_last_frame.recv_timeout(PATIENCE).unwrap();
    assert_eq!(answer.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
}

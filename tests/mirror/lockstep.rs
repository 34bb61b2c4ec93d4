//! A host and a follower, each beside a window of its own.

use std::sync::mpsc;

use bevy_simloop::commands::{Pause, Resume};
use bevy_simloop::lockstep::{Acceptor, FollowerPlugin, HostPlugin};
use bevy_simloop::mirror::*;
use bevy_simloop::prelude::*;

use crate::window::*;

fn host_and_follower() -> (Window, Window) {
    let (give, take) = mpsc::channel();
    let host = mirror(move |app| {
        app.add_plugins(HostPlugin::new(1)).add_systems(GameSimulation, walk);
        give.send(app.world().resource::<Acceptor>().clone()).unwrap();
    });
    let mut host = Window::new(host.blended::<X>());
    host.steps(40);
    let acceptor = take.recv().unwrap();
    let follower = mirror(move |app| {
        app.add_plugins(FollowerPlugin::new(move || Ok(acceptor.connect_in_memory())));
        app.add_systems(GameSimulation, walk);
    });
    let mut follower = Window::new(follower.blended::<X>());
    follower.frames_until(0.005, |window| window.all::<X>() == host.all::<X>());
    (host, follower)
}

#[test]
fn a_followers_window_glides_to_the_state_in_which_it_has_paused_the_host() {
    let (mut host, mut follower) = host_and_follower();
    let (snaps, mut shown) = (follower.log::<Snapped>().len(), vec![follower.x()]);
    follower.ask(Resume).unwrap();
    follower.frames_until(0.001, |window| {
        shown.push(window.x());
        window.x() > 70.0
    });
    assert!(shown.is_sorted() && shown.iter().any(|x| x.fract() != 0.0), "{shown:?}");
    assert_eq!(follower.log::<Snapped>().len(), snaps);

    follower.ask(Pause).unwrap();
    for window in [&mut host, &mut follower] {
        window.frames_until(0.0, |window| !window.get::<SimStatus>().holds.is_empty());
    }
    // A long frame plays all that has come.
    follower.frames_until(5.0, |follower| (host.frame(5.0), host.x() == follower.x()).1);
    assert_eq!(host.x().fract(), 0.0);
}

#[test]
fn a_followers_window_keeps_its_world_and_is_told_when_the_hosts_closes() {
    let (host, mut follower) = host_and_follower();
    drop(host);
    follower.frames_until(0.01, |window| window.get::<SimStatus>().holds.contains(&Hold::HostLost));
    assert_eq!(follower.x(), 40.0);
}

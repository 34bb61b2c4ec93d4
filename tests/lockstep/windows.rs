//! A host and a follower that each run on a thread of their own, behind a window's mirror.

use std::time::Instant;

use bevy_app::App;
use bevy_simloop::lockstep::{Acceptor, FollowerPlugin, HostPlugin, LockstepStatus};
use bevy_simloop::mirror::{MirrorPlugin, Simulation};
use bevy_simloop::prelude::*;

use crate::farm::{self, ms};
use crate::table::{Grant, Granted};

#[derive(bevy_ecs::prelude::Resource, Clone, PartialEq)]
struct Connected(bool);

fn window(add_side: impl FnOnce(&mut App) + Send + 'static) -> App {
    let simulation = || {
        let mut app = App::new();
        app.add_plugins((SimLoopPlugins, farm::plugin));
        add_side(app.save_resource::<Granted>("granted").add_command::<Grant>());
        app
    };
    let mirror = MirrorPlugin::new(simulation).resource::<Granted>();
    let mut window = App::new();
    window.add_plugins(
        mirror.resource_as(|world| Some(Connected(world.resource::<LockstepStatus>().connected))),
    );
    window
}

fn update_until(windows: &mut [App; 2], is_so: fn(&App) -> bool) {
    let started = Instant::now();
    while !windows.iter().all(is_so) {
        assert!(started.elapsed() < ms(60_000), "it has not happened");
        windows.iter_mut().for_each(App::update);
        std::thread::sleep(ms(5));
    }
}

#[test]
fn a_command_from_either_window_shows_in_both() {
    let (send, acceptor) = std::sync::mpsc::channel();
    let host = window(move |app| {
        app.add_plugins(HostPlugin::new(1));
        send.send(app.world().resource::<Acceptor>().clone()).unwrap();
    });
    let follower = window(move |app| {
        let acceptor: Acceptor = acceptor.recv().unwrap();
        app.add_plugins(FollowerPlugin::new(move || Ok(acceptor.connect_in_memory())));
    });
    let mut windows = [host, follower];
    update_until(&mut windows, |window| window.world().get_resource() == Some(&Connected(true)));
    for (window, coins) in windows.iter().zip([1, 10]) {
        window.world().resource::<Simulation>().send(Grant { coins }).unwrap();
    }
    update_until(&mut windows, |window| window.world().get_resource() == Some(&Granted(11)));
}

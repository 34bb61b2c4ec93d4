//! Either side dies, goes silent, or comes back.

use bevy_ecs::prelude::*;
use bevy_simloop::Clients;
use bevy_simloop::lockstep::{FollowerJoined, FollowerLeft, HostPlugin};
use bevy_simloop::prelude::*;

use crate::farm::{self, FRAME, Notes, take_notes};
use crate::table::{Grant, Granted, Table, frame, game, holds, send, status};

fn watched() -> Table {
    let mut table = Table::new(HostPlugin::new(1), |app| {
        app.init_resource::<Notes>()
            .add_observer(|joined: On<FollowerJoined>, mut notes: ResMut<Notes>| {
                notes.0.push(format!("{} joined.", joined.peer.name));
            })
            .add_observer(|left: On<FollowerLeft>, mut notes: ResMut<Notes>| {
                notes.0.push(format!("{} left: {}.", left.peer.name, left.reason));
            });
    });
    table.join("Ada", |_| {});
    table
}

#[test]
fn a_follower_that_dies_costs_the_host_no_step_and_is_a_client_until_then() {
    let mut table = watched();
    assert_eq!(table.host.get::<Clients>().count(), 1);
    table.followers.clear();
    assert_eq!(table.host.frames(300, FRAME), 300);
    assert_eq!(table.host.get::<Clients>().count(), 0);
    assert_eq!(take_notes(&mut table.host), "Ada joined. Ada left: the connection was closed.");
}

#[test]
fn a_silent_follower_costs_the_host_under_a_second_and_joins_again() {
    let mut table = watched();
    assert!(table.host.frames(300, FRAME) > 240);
    assert_eq!(status(&table.host).each[0].state, "silent");
    assert_eq!(table.host.frames(360, FRAME), 360);
    assert_eq!(
        take_notes(&mut table.host),
        "Ada joined. Ada left: the follower was silent for 10s."
    );
    table.until(|table| status(&table.host).followers == 1);
    table.assert_agreed();
}

#[test]
fn a_follower_that_loses_the_host_holds_keeps_its_world_and_joins_again() {
    let mut table = Table::for_two();
    table.frames(100);
    table.lines[0].get().to_host.delays_ms = vec![5000];
    let unanswered = send(&table.followers[0], Grant { coins: 1 });
    table.frames(3);
    table.lines[0].get().is_down = true;
    table.frames(5);
    assert_eq!(table.followers[0].get::<Holds>().paused_by(), [Hold::HostLost]);
    assert!(unanswered.try_recv().unwrap().unwrap_err().cause().contains("may or may not"));
    let refusal = table.ask(0, Grant { coins: 1 }).unwrap_err();
    assert_eq!(refusal.cause(), "there is no connection to the host: the line is down");

    let (kept, mut solo) = (table.followers[0].hash(), game());
    table.frames(900);
    assert_eq!((table.followers[0].hash(), status(&table.followers[0]).connected), (kept, false));
    assert!((5..10).contains(&table.lines[0].get().tries));
    farm::load(solo.finish_loading(), &farm::save(&table.followers[0])).unwrap();
    solo.run_steps(frame(&table.host) - frame(&table.followers[0])).unwrap();
    assert_eq!(solo.hash(), table.host.hash());

    *table.lines[0].get() = Default::default();
    table.until(|table| status(&table.followers[0]).connected);
    table.ask(0, Grant { coins: 10 }).unwrap();
    table.assert_agreed();
    assert_eq!(table.host.get::<Granted>().0, 10);
}

#[test]
fn a_follower_says_that_its_host_is_silent_and_then_lost() {
    let mut table = Table::for_two();
    table.followers[0].frames(180, FRAME);
    assert_eq!(holds(&table.followers[0]), ["host silent"]);
    table.followers[0].frames(480, FRAME);
    assert_eq!(holds(&table.followers[0]), ["host lost"]);
    assert_eq!(status(&table.followers[0]).error.as_deref(), Some("the host was silent for 10s"));
    table.assert_agreed();
}

#[test]
fn a_follower_whose_game_loads_another_world_gets_the_hosts_again() {
    let mut table = Table::for_two();
    let save = farm::save(&table.followers[0]);
    table.frames(50);
    farm::load(&mut table.followers[0], &save).unwrap();
    table.frames(50);
    table.assert_agreed();
}

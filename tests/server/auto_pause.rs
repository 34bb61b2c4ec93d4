//! Clients, and pausing without them.

use std::time::Duration;

use bevy_simloop::commands::Pause;
use bevy_simloop::prelude::*;
use bevy_simloop::{Clients, Harness};
use serde_json::json;

use crate::farm::by_hand;
use crate::program::Served;
use crate::saves::written;

fn holds_after(sim: &mut Harness, milliseconds: u64) -> Vec<Hold> {
    sim.frame(Duration::from_millis(milliseconds));
    sim.get::<Holds>().paused_by().to_vec()
}

#[test]
fn it_is_off_by_default() {
    let (mut sim, _, _saves) = by_hand(|_| ());
    assert_eq!(holds_after(&mut sim, 60_000), []);
}

#[test]
fn it_pauses_after_the_start_resumes_on_a_join_and_saves_after_the_last_has_left() {
    let (mut sim, _, saves) = by_hand(|it| it.auto_pause = true);
    assert_eq!(holds_after(&mut sim, 4999), []);
    assert_eq!(holds_after(&mut sim, 1), [Hold::NoClients]);

    let [first, second] = [(); 2].map(|()| sim.get::<Clients>().connect());
    assert_eq!(holds_after(&mut sim, 0), []);
    drop(first);
    assert_eq!([0, 20_000].map(|time| holds_after(&mut sim, time)), [[], []]);
    drop(second);
    assert_eq!([0, 9999].map(|time| holds_after(&mut sim, time)), [[], []]);
    assert_eq!(written(&mut sim, saves.path()), [""; 0]);
    assert_eq!(holds_after(&mut sim, 1), [Hold::NoClients]);
    assert_eq!(written(&mut sim, saves.path()), ["autosave-000001.simsave"]);
}

#[test]
fn a_return_in_time_starts_the_wait_again_and_a_join_ends_no_other_hold() {
    let (mut sim, _, _saves) = by_hand(|it| it.auto_pause = true);
    for _ in 0..3 {
        let client = sim.get::<Clients>().connect();
        sim.frame(Duration::ZERO);
        drop(client);
        assert_eq!([0, 9000].map(|time| holds_after(&mut sim, time)), [[], []]);
    }
    sim.world_mut().apply_command(Pause).unwrap();
    assert_eq!(holds_after(&mut sim, 1000), [Hold::Operator, Hold::NoClients]);
    let _client = sim.get::<Clients>().connect();
    assert_eq!(holds_after(&mut sim, 0), [Hold::Operator]);
}

#[test]
fn a_dashboard_is_a_client_and_a_poller_is_not() {
    let server = Served::empty(&["--auto-pause"]);
    server.http.status_when(|it| it["paused_by"] == json!(["no clients"]));
    server.logged("auto-pause: pausing");

    let (dashboard, event) = server.http.watch();
    assert!(event["status"]["frame"].is_u64() && event["profile"]["systems"].is_array());
    server.http.status_when(|it| it["paused_by"] == json!([]) && it["clients"] == 1);
    server.logged("auto-pause: resuming");
    drop(dashboard);
    server.logged("a client has left; 0 connected");
}

//! Why nothing runs, and stray holds.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bevy_simloop::prelude::*;
use serde_json::json;

use crate::farm::{Farm, by_hand};
use crate::program::Served;

#[test]
fn a_held_world_is_explained_once() {
    let server = Served::empty(&["--watchdog", "0.1", "--paused"]);
    let line = server.logged("watchdog: no step has run for 100ms");
    let why = "state running, role host, mode game, holds [operator], speed 1, tick 0 (running), clients 0";
    assert!(line.ends_with(why), "{line}");
    server.http.status_when(|it| it["wall_seconds"].as_f64() > Some(1.0));
    assert_eq!(server.log().matches(&format!("{why}\n")).count(), 1);
    server.http.order("resume");
    server.logged("watchdog: the world goes on");
}

#[test]
fn a_paused_tick_shows_in_the_status_and_the_log() {
    let server = Served::empty(&["--watchdog", "0.1", "--speed", "8"]);
    server.http.command(json!({ "do": "tick", "value": "pause" })).json();
    assert_eq!(server.http.status()["tick_state"], "paused");
    assert!(server.logged("watchdog: no due tick has run").contains("(paused)"));
}

#[test]
fn a_stuck_system_is_named() {
    let farm = Farm::with(|it| it.watchdog_after = Duration::from_millis(100), |_| ());
    farm.levers.stall.store(true, SeqCst);
    let names_it = |it: &str| it.ends_with("; stuck in server::farm::harvest in Tick");
    farm.http.status_when(|it| it["stalled"].as_str().is_some_and(names_it));
    farm.levers.stall.store(false, SeqCst);
    farm.http.status_when(|it| it["stalled"].is_null());
}

#[test]
fn only_stray_holds_are_released_and_only_when_asked_and_old_enough() {
    let meant = [Hold::Saving, Hold::Operator, Hold::AfterLoading];
    let stray = [Hold::ClientJoining, Hold::Panel("menu".into()), Hold::Other("mod".into())];
    for release in [false, true] {
        let (mut sim, _, _saves) = by_hand(|it| it.release_stray_holds = release);
        for (holds, time) in [(&meant, 60_000), (&stray, 4999)] {
            holds.iter().for_each(|it| sim.get_mut::<Holds>().hold(it.clone()).unwrap());
            sim.frame(Duration::ZERO);
            sim.frame(Duration::from_millis(time));
        }
        let all = [meant.clone(), stray.clone()].concat();
        assert_eq!(sim.get::<Holds>().paused_by(), all);
        sim.frame(Duration::from_millis(1));
        assert_eq!(sim.get::<Holds>().paused_by(), if release { &meant[..] } else { &all });
    }
}

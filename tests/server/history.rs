//! Going back over HTTP, in a running world and in a journal.

use std::time::Duration;

use bevy_simloop::commands::{Pause, Reset, Seek};
use bevy_simloop::server::commands::Save;
use bevy_simloop::{
    Harness, History, HistoryPlugin, SimAppExt, SimClock, SimSettings, SimWorldExt,
};
use serde_json::{Value, json};

use crate::client::{Http, Response, eventually};
use crate::farm;
use crate::program::{Served, refusal};

const RECORD: [&str; 5] = ["--paused", "--record", "run.journal", "--hash-every", "50"];

fn seek(http: Http, frame: u64) -> Response {
    http.command(json!({ "do": "seek", "frame": frame }))
}

#[track_caller]
fn hash_at(http: Http, frame: u64) -> Value {
    assert_eq!(seek(http, frame).json()["frame"], frame);
    let status = http.status();
    assert_eq!(status["frame"], frame);
    status["hash"].clone()
}

/// A command that changes even an empty world.
fn control_tick(http: Http, value: &str) {
    http.command(json!({ "do": "tick", "value": value })).json();
}

/// Runs from frame 1,024 to 1,324 with two commands, and returns some frames with their hashes.
fn play(http: Http) -> Vec<(u64, Value)> {
    let hundred = |command: Option<&str>| {
        http.step(100);
        command.inspect(|value| control_tick(http, value));
        let status = http.status();
        (status["frame"].as_u64().unwrap(), status["hash"].clone())
    };
    let start = (1024, http.status()["hash"].clone());
    vec![start, hundred(Some("pause")), hundred(Some("resume")), hundred(None)]
}

fn autosaves(server: &Served) -> Vec<Value> {
    let mut names: Vec<_> = std::fs::read_dir(server.path("saves")).unwrap().flatten().collect();
    names.retain(|file| file.file_name().to_string_lossy().ends_with(".simsave"));
    let frame = |file: &std::fs::DirEntry| {
        server.run(&["--load", file.path().to_str().unwrap(), "--steps", "0"])["frame"].clone()
    };
    names.iter().map(frame).collect()
}

#[test]
fn a_seek_is_answered_at_its_frame_and_steps_play_the_future() {
    let server = Served::empty(&["--paused"]);
    let (http, seen) = (server.http, play(server.http));
    for (frame, hash) in seen.iter().rev() {
        assert_eq!(hash_at(http, *frame), *hash);
    }
    let history = &http.status()["history"];
    assert!(history["oldest_frame"] == 1024 && history["newest_frame"] == 1324, "{history}");
    assert!(history["bytes"].as_u64() > Some(0) && history["in_past"] == true, "{history}");
    seek(http, 1325).refused(400, "outside the history, which goes from 1024 to 1324");
    seek(http, 1023).refused(400, "outside the history");
    assert!(http.get("/metrics").text().contains("\nsimloop_history_in_past 1"));

    http.step(200);
    assert_eq!(http.status()["hash"], seen[2].1);
    let marks = http.get("/api/history").json()["marks"].clone();
    assert_eq!(marks[0]["text"], r#"{"do":"tick","value":"pause"}"#);
    assert!(marks[1]["frame"] == 1224 && marks[1]["kind"] == "command", "{marks}");
    assert_eq!(http.order("branch")["dropped_steps"], 100);
    let history = &http.status()["history"];
    assert!(history["newest_frame"] == 1224 && history["in_past"] == false, "{history}");
}

#[test]
fn a_reading_is_noted_over_the_history_and_forgotten_with_it() {
    let server = Served::empty(&["--paused"]);
    let http = server.http;
    play(http);
    let points =
        || http.get("/api/trend?reading=%2Ftick").json()["points"].as_array().unwrap().clone();
    assert!(points().contains(&json!([0, 1124, 3.0])) && points().contains(&json!([0, 1324, 7.0])));
    hash_at(http, 1130);
    control_tick(http, "stop");
    assert!(points().iter().all(|point| point[1].as_u64() <= Some(1130)), "{:?}", points());
    http.get("/api/trend?reading=tick").refused(400, "a JSON pointer");
    http.get("/api/trend").refused(400, "needs the key `reading`");
}

#[test]
fn the_history_can_be_turned_off() {
    let server = Served::empty(&["--history-mib", "0"]);
    seek(server.http, 1024).refused(400, "the history is turned off");
    let status = server.http.status();
    assert!(status["history"].is_null() && status["paused_by"] == json!([]), "{status}");
    let said = refusal(&["--history-mib", "-1"]);
    assert!(said.contains("-1"), "{said}");
}

#[test]
fn autosaves_in_the_past_are_of_the_present() {
    let mut server = Served::empty(&["--paused", "--autosave", "0.05", "--keep", "1"]);
    server.http.step(300);
    let frame_1324 = || (server.http.get("/api/saves").json()[0]["tick"] == 10).then_some(());
    eventually(frame_1324);
    hash_at(server.http, 1100);
    server.http.step(10);
    std::thread::sleep(std::time::Duration::from_millis(300));
    server.quit();
    assert_eq!(autosaves(&server), [1324]);

    let mut server = Served::empty(&["--paused", "--autosave", "0"]);
    server.http.step(300);
    hash_at(server.http, 1100);
    server.quit();
    assert_eq!(autosaves(&server), [1324]);
}

#[test]
fn a_journal_stops_at_any_step_and_replays_across_a_branch() {
    let mut server = Served::empty(&RECORD);
    let seen = play(server.http);
    hash_at(server.http, 1150);
    control_tick(server.http, "stop");
    server.http.step(40);
    let last = server.http.status()["hash"].clone();
    server.quit();
    assert_eq!(server.run(&["--replay", "run.journal"])["hash"], last);
    assert_eq!(server.run(&["--replay", "run.journal", "--steps", "9999"])["hash"], last);
    for (frame, hash) in &seen[..3] {
        let steps = (frame - 1024).to_string();
        let report = server.run(&["--replay", "run.journal", "--steps", &steps, "--save", "then"]);
        assert!(report["frame"] == *frame && report["hash"] == *hash, "{report}");
        assert_eq!(server.run(&["--load", "then", "--steps", "0"])["hash"], *hash);
    }
    assert_eq!(server.run(&["--replay", "run.journal", "--ticks", "2"])["frame"], 1084);
}

#[test]
fn a_journal_opens_as_history_with_or_without_a_reset() {
    for resets in [false, true] {
        let mut server = Served::empty(&RECORD);
        let seen = play(server.http);
        server.http.save("mid");
        server.http.step(7);
        if resets {
            server.http.order("reset");
            server.http.status_when(|status| status["frame"] == 1024);
        }
        server.http.command(json!({ "do": "load", "name": "mid" })).json();
        server.http.step(30);
        let last = server.http.status()["hash"].clone();
        server.quit();
        let saved = autosaves(&server).len();

        server.restart_without_scenario(&["--replay", "run.journal"]);
        server.logged("has saves of an earlier world");
        let (http, status) = (server.http, server.http.status());
        assert!(
            status["hash"] == seen[0].1 && status["paused_by"] == json!(["operator"]),
            "{status}"
        );
        assert_eq!(status["history"]["newest_frame"], 1354);
        for (frame, hash) in seen.iter().rev() {
            assert_eq!(hash_at(http, *frame), *hash);
        }
        // The span that the reset has begun has the first frame too.
        http.command(json!({ "do": "seek", "frame": seen[0].0, "span": 0 })).json();
        http.step(337);
        let status = http.status();
        assert!(status["hash"] == last && status["history"]["error"].is_null(), "{status}");
        server.quit();
        assert_eq!(autosaves(&server).len(), saved);
    }
}

#[test]
fn a_file_that_is_no_journal_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut program = crate::program::simloop(folder.path(), "");
    let output = program
        .args(["serve", "--listen", "127.0.0.1:0", "--replay", "world.toml"])
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(2) && said.contains("not a simloop journal"), "{said}");
}

#[test]
fn the_status_after_a_load_has_its_span() {
    let server = Served::empty(&["--paused"]);
    let http = server.http;
    http.save("a");
    for span in 1..10 {
        http.step(100);
        http.command(json!({ "do": "load", "name": "a" })).json();
        let history = &http.status()["history"];
        assert!(history["span"] == span && history["newest_frame"] == 1024, "{history}");
    }
}

#[test]
fn a_save_or_a_step_during_a_seek_is_refused() {
    for command in [json!({ "do": "save", "name": "a" }), json!({ "do": "step", "count": 1 })] {
        let (mut sim, folder) = (Harness::new(), tempfile::tempdir().unwrap());
        let http = farm::add_to(&mut sim, folder.path(), |_| {});
        sim.add_plugins(HistoryPlugin::default().keyframe_every(u64::MAX)).run_steps(5000).unwrap();
        // With no time for a second step in a frame, the seek lasts for as many frames as steps.
        sim.world_mut().resource_mut::<SimSettings>().frame_budget = Duration::ZERO;
        sim.world_mut().apply_command(Seek::new(4999)).unwrap();
        let asking = std::thread::spawn(move || http.command(command));
        while !asking.is_finished() {
            sim.update();
            std::thread::sleep(Duration::from_millis(10));
        }
        asking.join().unwrap().refused(400, "a seek is under way");
    }
}

#[test]
fn the_loading_steps_of_a_reset_can_be_neither_saved_nor_gone_to() {
    let (mut sim, folder) = (Harness::new(), tempfile::tempdir().unwrap());
    let http = farm::add_to(&mut sim, folder.path(), |_| {});
    sim.insert_resource(SimClock::default()).add_plugins(HistoryPlugin::default());
    sim.run_steps(10).unwrap();
    sim.world_mut().apply_command(Reset).unwrap();
    sim.update();
    assert!(sim.get::<SimClock>().loading_steps_left() > 0);
    assert_eq!(sim.get::<History>().oldest_frame(), 1024);
    let refusal = sim.world_mut().apply_command(Save::new("a")).unwrap_err();
    assert_eq!(refusal.cause(), "the world is still loading");

    sim.world_mut().apply_command(Pause).unwrap();
    let asking = std::thread::spawn(move || http.status_when(|status| status["frame"] == 1024));
    while !asking.is_finished() {
        sim.update();
    }
    assert_eq!(asking.join().unwrap()["saves"]["failed"], 0);
}

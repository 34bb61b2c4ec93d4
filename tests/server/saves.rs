//! Saves, autosaves, the last save and the journal.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bevy_app::AppExit;
use bevy_simloop::commands::{Pause, Quit};
use bevy_simloop::prelude::*;
use bevy_simloop::server::commands::{Load, Save};
use bevy_simloop::{FaultPolicy, Harness};
use serde_json::json;

use crate::farm::{Farm, by_hand};
use crate::program::{Served, refusal};

const AUTOSAVE: Duration = Duration::from_secs(300);

pub fn files(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        files.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The folder's files once the writer is done, which a load waits for.
pub fn written(sim: &mut Harness, folder: &Path) -> Vec<String> {
    sim.world_mut().apply_command(Load::new("none")).unwrap_err();
    files(folder)
}

#[test]
fn a_save_is_on_disk_when_it_is_answered_and_a_load_goes_back_to_it() {
    let farm = Farm::start();
    farm.plant("rye", 0);
    farm.http.order("pause");
    farm.http.command(json!({ "do": "save", "name": "Früh 1.b" })).json();
    assert_eq!(files(farm.saves.path()), ["Früh 1.b.simsave"]);
    let saved = farm.http.status();
    assert_eq!(
        saved["saves"],
        json!({ "written": 1, "failed": 0, "last": "Früh 1.b", "error": null })
    );
    assert_eq!(farm.http.get("/api/saves").json()[0]["name"], "Früh 1.b");

    farm.plant("oats", 1);
    farm.http.command(json!({ "do": "step", "count": 100 })).json();
    let later = farm.http.status()["hash"].clone();
    assert_ne!(later, saved["hash"]);
    fs::write(farm.saves.path().join("torn.simsave"), b"SIMSAVE").unwrap();
    farm.http.command(json!({ "do": "load", "name": "torn" })).refused(400, "cut off");
    farm.http.command(json!({ "do": "load", "name": "Fruh 1.b" })).refused(400, "mean `Früh 1.b`");
    assert_eq!(farm.http.status()["hash"], later);
    farm.http.command(json!({ "do": "load", "name": "Früh 1.b" })).json();
    assert_eq!(farm.http.status()["hash"], saved["hash"]);
}

#[test]
fn a_name_cannot_leave_the_folder() {
    let server = Served::empty(&["--saves", "a/b"]);
    let (absolute, long) = (server.path("x").display().to_string(), "x".repeat(300));
    for name in [
        "../x", "..", "", "c/x", "..\\x", "C:x", ".x", "x\0", "x\n", "NUL", "com1.x", &absolute,
        &long,
    ] {
        for verb in ["save", "load"] {
            server.http.command(json!({ "do": verb, "name": name })).refused(400, "name: ");
        }
    }
    server
        .http
        .command(json!({ "do": "save", "name": "autosave-000001" }))
        .refused(400, "autosaves");
    assert_eq!(files(&server.path("")), ["log", "world.toml"]);
}

#[test]
fn a_name_may_be_in_any_script() {
    let server = Served::empty(&[]);
    for name in ["база 1", "स्टेशन", "ที่นี่", "基地"] {
        for verb in ["save", "load"] {
            server.http.command(json!({ "do": verb, "name": name })).json();
        }
        assert!(server.path(&format!("saves/{name}.simsave")).is_file(), "{name}");
    }
}

#[test]
fn autosaves_come_every_five_minutes_and_five_are_kept() {
    let (mut sim, _, saves) = by_hand(|_| ());
    sim.world_mut().apply_command(Save::new("autosave-1")).unwrap();
    sim.frame(AUTOSAVE - Duration::from_millis(1));
    assert_eq!(written(&mut sim, saves.path()), ["autosave-1.simsave"]);
    sim.frame(Duration::from_millis(1));
    assert_eq!(written(&mut sim, saves.path()).len(), 2);
    sim.frames(6, AUTOSAVE);
    let kept = (3..=7).map(|it| format!("autosave-00000{it}.simsave"));
    let kept: Vec<String> = kept.chain(["autosave-1.simsave".to_owned()]).collect();
    assert_eq!(written(&mut sim, saves.path()), kept);
}

#[test]
fn a_long_pause_does_not_push_the_older_autosaves_out() {
    let (mut sim, _, saves) = by_hand(|_| ());
    sim.frame(AUTOSAVE);
    sim.world_mut().apply_command(Pause).unwrap();
    sim.frames(6, AUTOSAVE);
    assert_eq!(written(&mut sim, saves.path()).len(), 2);
    sim.world_mut().apply_command(json!({ "do": "plant", "name": "rye", "column": 0 })).unwrap();
    sim.frame(AUTOSAVE);
    assert_eq!(written(&mut sim, saves.path()).len(), 3);
}

#[test]
fn a_halted_world_is_not_saved() {
    let (mut sim, _, saves) = by_hand(|_| ());
    sim.insert_resource(FaultPolicy::Halt);
    sim.get::<crate::farm::Levers>().blight.store(true, SeqCst);
    sim.frame(Duration::from_millis(20));
    sim.frames(2, AUTOSAVE);
    let refused = sim.world_mut().apply_command(Save::new("x")).unwrap_err();
    assert!(refused.cause().contains("halted"));
    sim.get::<CommandSender>().send(Quit).unwrap();
    sim.frame(Duration::ZERO);
    assert_eq!(sim.should_exit(), Some(AppExit::Success));
    assert_eq!(files(saves.path()), [""; 0]);
}

#[test]
fn a_failed_save_is_reported_and_the_world_runs_on() {
    let mut server = Served::empty(&["--saves", "world.toml/saves", "--autosave", "0.05"]);
    server.http.command(json!({ "do": "save", "name": "x" })).refused(409, "cannot be written");
    let status = server.http.status_when(|it| it["saves"]["failed"].as_u64() > Some(2));
    assert!(status["saves"]["error"].as_str().unwrap().contains("autosave-000001"));
    server.logged("a save failed");
    server.http.status_when(|it| it["frame"].as_u64() > status["frame"].as_u64());
    server.http.order("quit");
    assert_eq!(server.exit_code(), Some(1), "the last save failed too");
}

fn saves_and_exits(end: impl FnOnce(&Served)) {
    let mut server = Served::empty(&["--paused"]);
    server.http.command(json!({ "do": "step", "count": 77 })).json();
    let hash = server.http.status()["hash"].clone();
    end(&server);
    assert_eq!(server.exit_code(), Some(0));
    let save = server.path("saves/autosave-000001.simsave");
    let resumed = Served::empty(&["--paused", "--load", save.to_str().unwrap()]);
    assert_eq!(resumed.http.status()["hash"], hash);
}

#[test]
fn quit_saves_and_exits_0() {
    saves_and_exits(|server| _ = server.http.order("quit"));
}

#[cfg(unix)]
#[test]
fn sigterm_saves_and_exits_0() {
    saves_and_exits(|server| {
        let kill = format!("kill -TERM {}", server.child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    });
}

#[test]
fn the_journal_does_not_overwrite_the_scenario() {
    let said = refusal(&["--listen", "127.0.0.1:0", "--record", "./world.toml"]);
    assert!(said.contains("would be overwritten"), "{said}");
}

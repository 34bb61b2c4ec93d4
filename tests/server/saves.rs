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
use crate::program::Served;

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
fn the_list_gives_each_saves_time_and_agrees_with_load() {
    let farm = Farm::start();
    farm.http.command(json!({ "do": "save", "name": "farm" })).json();
    let server = Served::empty(&["--paused"]);
    server.http.command(json!({ "do": "step", "count": 75 })).json();
    server.http.command(json!({ "do": "save", "name": "good" })).json();
    let path = |name: &str| server.path(&format!("saves/{name}.simsave"));
    fs::copy(farm.saves.path().join("farm.simsave"), path("another game")).unwrap();
    fs::copy(path("good"), path("odd+name")).unwrap();
    fs::write(path("torn"), &fs::read(path("good")).unwrap()[..40]).unwrap();
    fs::create_dir(path("folder")).unwrap();

    let entry = |name: &str| {
        crate::client::eventually(|| {
            let list = server.http.get("/api/saves").json();
            assert_eq!(list.as_array().unwrap().len(), 4, "{list}");
            let entry = list.as_array().unwrap().iter().find(|entry| entry["name"] == name);
            entry.filter(|entry| !entry["problem"].to_string().contains("busy")).cloned()
        })
    };
    let good = entry("good");
    assert_eq!((&good["tick"], &good["simulated_seconds"]), (&json!(2), &json!(1.25)));
    assert_eq!(entry("torn")["simulated_seconds"], json!(null));
    assert!(entry("another game")["problem"].as_str().unwrap().contains("farm.barn"));
    for name in ["good", "another game", "odd+name", "torn"] {
        let loaded = server.http.command(json!({ "do": "load", "name": name })).status == 200;
        assert_eq!((&entry(name)["loadable"], loaded), (&json!(loaded), name == "good"));
    }
    fs::write(path("good"), "overwritten").unwrap();
    assert_eq!(entry("good")["loadable"], false);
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
    assert_eq!(files(&server.path("")), ["a", "log", "world.toml"]);
    assert_eq!(
        (files(&server.path("a")), files(&server.path("a/b"))),
        (vec!["b".to_owned()], vec![])
    );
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

/// Checks that `end` makes a paused server save its world and exit with 0.
pub fn saves_and_exits(mut server: Served, end: impl FnOnce(&Served)) {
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
    saves_and_exits(Served::empty(&["--paused"]), |server| _ = server.http.order("quit"));
}

#[test]
fn a_folder_that_cannot_be_written_is_told_at_the_start() {
    let server = Served::empty(&["--saves", "world.toml/saves"]);
    let told = "saves cannot be written to world.toml/saves: ";
    assert!(server.log().contains(told), "{}", server.log());
    assert!(server.http.status()["saves"]["error"].as_str().unwrap().starts_with(told));

    fs::remove_file(server.path("world.toml")).unwrap();
    server.http.save("mended");
    assert_eq!(server.http.status()["saves"]["error"], json!(null));
}

#[test]
fn a_second_server_is_kept_out_of_the_folder_while_the_first_lives() {
    let mut server = Served::empty(&[]);
    let said = server.refusal_beside(&["--saves", "./saves/../saves"]);
    assert!(
        said.contains("another server keeps its saves in") && said.contains("--saves"),
        "{said}"
    );
    assert_eq!(files(&server.path("saves")), [""; 0]);
    server.restart(&[]);
    server.quit();
}

#[test]
fn what_a_kill_leaves_of_a_save_is_swept_at_the_next_start() {
    let mut server = Served::empty(&[]);
    server.http.save("whole");
    for name in [".simsave-k1LLed", ".simsave-0ther1", ".notes"] {
        fs::write(server.path("saves").join(name), "SIMSAVE").unwrap();
    }
    let still_written = fs::File::open(server.path("saves/.simsave-0ther1")).unwrap();
    still_written.lock().unwrap();
    server.restart(&[]);
    server.logged("unfinished saves deleted from saves: 1");
    assert_eq!(files(&server.path("saves")), [".notes", ".simsave-0ther1", "whole.simsave"]);
}

#[cfg(unix)]
#[test]
fn a_save_keeps_a_link_and_a_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let server = Served::empty(&["--paused"]);
    let (link, target) = (server.path("saves/link.simsave"), server.path("elsewhere"));
    symlink("../elsewhere", &link).unwrap();
    server.http.save("link");
    let hash = server.http.status()["hash"].clone();
    assert_eq!(server.run(&["--load", "elsewhere", "--ticks", "0"])["hash"], hash);

    for (mode, path) in [(0o600, "saves/link.simsave"), (0o664, "elsewhere")] {
        fs::set_permissions(&target, fs::Permissions::from_mode(mode)).unwrap();
        let hash = server.run(&["--load", path, "--ticks", "1", "--save", path])["hash"].clone();
        assert!(link.is_symlink());
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, mode);
        server.http.command(json!({ "do": "load", "name": "link" })).json();
        assert_eq!(server.http.status()["hash"], hash);
    }
}

#[cfg(unix)]
#[test]
fn a_save_into_a_pipe_leaves_it_a_pipe() {
    let server = Served::empty(&[]);
    let pipe = server.path("saves/pipe.simsave");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let answer = server.http.begin(json!({ "do": "save", "name": "pipe" }));
    bevy_simloop::Snapshot::open(&pipe).unwrap();
    crate::client::Response::read(answer).json();
    assert!(pipe.exists() && !pipe.is_file());
}

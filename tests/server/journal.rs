//! No start and no crash loses a journal.

use std::fs;
use std::process::Command;

use bevy_ecs::prelude::*;
use bevy_simloop::{GameSimulation, Harness, Random, Recorder, SimAppExt};
use serde_json::{Value, json};

use crate::program::{Served, refusal, simloop};

const RECORD: [&str; 5] = ["--paused", "--record", "run.journal", "--hash-every", "10"];

#[test]
fn the_journal_does_not_overwrite_the_scenario() {
    let said = refusal(&["--listen", "127.0.0.1:0", "--record", "./world.toml"]);
    assert!(said.contains("would be overwritten"), "{said}");
}

#[test]
fn a_restart_keeps_the_journal_of_the_crash() {
    let mut server = Served::empty(&RECORD);
    let mut crashes = Vec::new();
    for round in 1..=2 {
        // After the 1,024 loading steps, this ends on a hash, which is as far as a replay goes.
        server.http.step(6 + 10 * round);
        let kept = format!("run.{round}.journal");
        crashes.push((kept.clone(), server.http.status()["hash"].clone()));
        server.restart(&RECORD);
        assert!(server.log().contains(&format!("kept as {kept}\n")), "{}", server.log());
    }
    server.http.step(3);
    crashes.push(("run.journal".to_owned(), server.http.status()["hash"].clone()));
    server.quit();
    for (journal, hash) in crashes {
        assert_eq!(server.run(&["--replay", &journal])["hash"], hash, "{journal}");
    }
}

#[cfg(unix)]
#[test]
fn a_journal_keeps_its_link_and_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let mut server = Served::empty(&RECORD);
    fs::set_permissions(server.path("run.journal"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("run.journal", server.path("link")).unwrap();
    server.restart(&["--record", "link"]);
    assert!(server.path("link").is_symlink());
    for name in ["run.journal", "link.1"] {
        assert_eq!(server.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_second_server_is_kept_out_of_the_journal() {
    let mut server = Served::empty(&RECORD);
    server.http.step(15);
    let said = server.refusal_beside(&["--saves", "other", "--record", "run.journal"]);
    assert!(said.contains("run.journal: another program is writing its journal"), "{said}");
    let run = Command::new(env!("CARGO_BIN_EXE_simloop"))
        .current_dir(server.path(""))
        .args(["run", "world.toml", "--save", "run.journal"])
        .output();
    assert_eq!(run.unwrap().status.code(), Some(2));
    server.quit();
    assert_eq!(server.run(&["--replay", "run.journal"])["steps"], 15);
}

#[test]
fn a_journal_that_ends_in_zeros_plays_to_its_last_whole_record() {
    let mut server = Served::empty(&RECORD);
    let read = |server: &Served| fs::read(server.path("run.journal")).unwrap();
    server.http.step(16);
    let (whole, hash) = (read(&server).len(), server.http.status()["hash"].clone());
    server.http.step(10);
    server.kill();
    let journal = read(&server);

    // The zeros begin between two records, in each field of a record's head, and in its body.
    for written in [0, 1, 10, 15, 40, journal.len() - whole - 8] {
        for length in [journal.len(), journal.len() + 20_000] {
            let mut torn = journal[..whole + written].to_vec();
            torn.resize(length, 0);
            fs::write(server.path("torn"), torn).unwrap();
            assert_eq!(server.run(&["--replay", "torn"])["hash"], hash, "{written} of {length}");
        }
    }

    let hole = [&journal[..whole], &[0; 64], &journal[whole..]].concat();
    let mut flipped = journal.clone();
    flipped[whole + 30] ^= 1;
    *flipped.last_mut().unwrap() |= 1;
    for damaged in [hole, flipped] {
        fs::write(server.path("damaged"), damaged).unwrap();
        let mut replay = simloop(&server.path(""), "");
        let output = replay.args(["run", "--replay", "damaged"]).output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains("it is damaged"));
        assert_eq!(output.status.code(), Some(2));
    }
}

#[test]
fn a_replay_that_fails_reports_the_steps_that_it_ran() {
    let (mut game, folder) = (Harness::new(), tempfile::tempdir().unwrap());
    // The program lacks this system, so the first hash, at frame 1,030, differs.
    let gamble = |mut random: ResMut<Random>| _ = random.stream("dice").unit();
    game.add_systems(GameSimulation, gamble).run_steps(0).unwrap();
    Recorder::start(game.world_mut(), folder.path().join("j"), 10).unwrap();
    game.run_steps(20).unwrap();
    drop(game);
    let output = Command::new(env!("CARGO_BIN_EXE_simloop"))
        .current_dir(&folder)
        .args(["run", "--replay", "j", "--json"])
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["steps"]), (Some(1), &json!(6)), "{output:?}");
}

//! Sweeps of a game with a section of its own, whose runs go wrong in every way.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::ScenarioAppExt;
use bevy_simloop::sweep::Sweep;
use serde::{Deserialize, Serialize};

use super::rows;
use crate::folder::Folder;

#[derive(Resource, Serialize, Deserialize)]
struct Farm {
    mood: String,
}

fn farm(app: &mut App) {
    app.add_section("farm", |farm: Farm, world, _| {
        world.insert_resource(farm);
        Ok(())
    })
    .add_resource_reading::<Farm>("farm")
    .add_systems(Tick, act);
}

fn act(farm: Res<Farm>, mut exit: MessageWriter<AppExit>) {
    match &*farm.mood {
        "panics" => panic!("the barn\nis on fire"),
        "aborts" => std::process::abort(),
        "hangs" => std::thread::sleep(Duration::MAX),
        "dawdles" => std::thread::sleep(Duration::from_millis(100)),
        "prints" => print!("moo"),
        "quits" => _ = exit.write(AppExit::Success),
        _ => {}
    }
}

fn with_moods(moods: &str) -> Folder {
    let folder = Folder::new();
    let keys = "scenario = 'farm.toml'\nreport = ['farm.mood']\ntime_limit_s = 3";
    folder
        .write("farm.toml", "ticks = 100")
        .write("sweep.toml", format!("{keys}\nvary.farm.mood = {moods}"));
    folder
}

fn program() -> Program {
    // A game's closure need not be able to leave its thread.
    let local = std::rc::Rc::new(farm);
    Program::new().with_plugin(move || *local)
}

/// The game's `main`, when the test below starts this program again with words after `--`.
#[test]
#[ignore = "it is a part of the next test"]
fn main_of_the_game() {
    let words: Vec<_> = std::env::args_os().skip_while(|word| word != "--").collect();
    assert!(words.is_empty() || program().main_with(words) == ExitCode::SUCCESS);
}

#[test]
fn a_run_that_goes_wrong_gets_its_row_and_the_rest_go_on() {
    let folder = with_moods("['hangs', 'panics', 'aborts', 'dawdles', 'prints', 'quits', '=1+1']");
    let mut game = assert_cmd::Command::new(std::env::current_exe().unwrap());
    game.args(["sweeps::game::main_of_the_game", "--exact", "--ignored", "--nocapture", "--"]);
    game.args(["sweep", "sweep.toml", "--threads=3"]).current_dir(folder.path(""));
    let ended = game.timeout(Duration::from_secs(120)).assert().success();
    assert!(String::from_utf8_lossy(&ended.get_output().stderr).contains("moo"));

    let rows = rows(&String::from_utf8(folder.read("sweep.csv")).unwrap());
    let late = "time limit: it took more than 3 s";
    let fault = "fault: cli::sweeps::game::act in Tick: the barn is on fire";
    let wanted = [late, fault, "crash: the process ended with", late, "ok", "ok", "ok"];
    assert_eq!(rows.len(), wanted.len());
    for (row, status) in rows.iter().zip(wanted) {
        assert!(row[5].starts_with(status), "{row:?}");
        assert_eq!(row[4].is_empty(), !matches!(&status[..2], "ok" | "fa"), "{row:?}");
    }
    assert_eq!([&rows[6][2], &rows[6][3]], ["'=1+1"; 2]);
}

#[test]
fn the_rust_api_leaves_a_stuck_run_behind() {
    let folder = with_moods("['hangs', 'calm', 'panics']");
    let sweep = Sweep::open(folder.path("sweep.toml")).unwrap().with_threads(1);
    let summary = sweep.run(folder.path("a.csv"), farm).unwrap();
    assert_eq!((summary.rows(), summary.failed(), summary.runs_left()), (3, 2, 3..3));
    assert!(summary.to_string().contains("time limit in 1, first in run 0"), "{summary}");
    assert_eq!(sweep.scenario(1).unwrap().get("farm").unwrap()["mood"], "calm");
}

#[test]
fn the_rust_api_and_a_command_line_of_other_words_write_the_same_file() {
    let folder = with_moods("['calm', 'panics', 'quits']");
    Sweep::open(folder.path("sweep.toml")).unwrap().run(folder.path("a.csv"), farm).unwrap();
    let words = vec![OsString::from("farm"), "sweep".into(), folder.path("sweep.toml").into()];
    assert_eq!(program().main_with(words), ExitCode::SUCCESS);
    let [one, other] = ["sweep.csv", "a.csv"].map(|name| String::from_utf8(folder.read(name)));
    assert_eq!(one, other);
}

//! Files that earlier releases wrote keep opening. Never change one: a new format, or a release with
//! new saved parts, gets a new folder.
//!
//! In each folder, `scenario.toml` was served with `--record`, and saved as `world.simsave` with
//! a breach open and paths in flight. `saved.json` is the report at that moment.

use serde_json::Value;

use crate::folder::{Folder, shipped};

const FORMATS: [&str; 2] = ["1", "1-walkers-and-wind"];

fn file(format: &str, name: &str) -> String {
    shipped(&format!("tests/formats/{format}/{name}"))
}

/// Later releases may add readings, but must give these.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then.as_object() {
        Some(then) => {
            then.iter().for_each(|(key, it)| assert_holds(&now[key], it, &format!("{path}.{key}")))
        }
        None => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn an_old_scenario_meets_its_expectations() {
    for format in FORMATS {
        let report = Folder::new().report(&[&file(format, "scenario.toml")]);
        assert!(
            report["expectations"]["met"].as_u64() > Some(0)
                && report["expectations"]["not_checked"] == 0
        );
    }
}

#[test]
fn an_old_save_opens_whole_and_goes_on() {
    for format in FORMATS {
        let (folder, save) = (Folder::new(), file(format, "world.simsave"));
        let then =
            serde_json::from_slice(&std::fs::read(file(format, "saved.json")).unwrap()).unwrap();
        assert_holds(&folder.report(&["--load", &save, "--ticks", "0"]), &then, format);
        let end = folder.report(&[&file(format, "scenario.toml"), "--load", &save]);
        assert!(
            end["expectations"]["met"].as_u64() > Some(0) && end["faults"][0].is_null(),
            "{end}"
        );
    }
}

#[test]
fn an_old_journal_plays_to_its_end() {
    for format in FORMATS {
        let end = Folder::new().report(&["--replay", &file(format, "run.journal")]);
        assert!(end["tick"] == 20 && end["things"]["late"]["kind"] == "food", "{end}");
    }
}

/// Saves name a failing system and a reader of messages by its path, so ours must keep theirs.
#[test]
fn every_released_step_system_keeps_its_name() {
    let report = Folder::new().report(&[&shipped("tests/released/world.toml"), "--profile"]);
    let systems = report["profile"]["systems"].as_array().unwrap();
    let released = include_str!("../released/step-systems.txt").lines();
    for (schedule, name) in released.map(|line| line.split_once(' ').unwrap()) {
        let is_it = |system: &Value| system["schedule"] == schedule && system["name"] == name;
        assert!(systems.iter().any(is_it), "{name} is gone from {schedule}");
    }
}

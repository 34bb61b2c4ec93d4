//! How long a run is, when its events and expectations fall, its pace, and how it ends.

use serde_json::json;

use crate::folder::Folder;

#[test]
fn the_length_comes_from_the_flags_then_ticks_then_the_script() {
    let event = "event = [{ tick = 7, do = 'ignite', at = [1, 1] }]\n";
    let expect = |tick| format!("expect = [{{ tick = {tick}, value = 'tick', equals = {tick} }}]");
    for (keys, flags, steps) in [
        (String::new(), &[][..], 3600),
        (event.to_owned(), &[], 240),
        (event.to_owned() + &expect(3), &[], 240),
        (event.to_owned() + &expect(9), &[], 270),
        (format!("ticks = 2\n{event}"), &[], 60),
        ("ticks = 2".to_owned(), &["--ticks", "5"], 150),
        ("ticks = 2".to_owned(), &["--steps", "59"], 59),
        ("ticks = 2".to_owned(), &["--ticks", "0"], 0),
    ] {
        let report = Folder::with_room(&keys).report(&[&["s.toml"], flags].concat());
        assert_eq!([&report["frame"], &report["tick"]], [1024 + steps, steps / 30], "{keys}");
    }
}

#[test]
fn expectations_are_read_before_their_ticks_events_which_keep_the_files_order() {
    let folder = Folder::with_room(
        "event = [
            { tick = 0, do = 'add-gas', at = [1, 1], moles = { h2 = 1 } },
            { tick = 2, do = 'spawn', kind = 'load', name = 'l.1', at = [1, 1], watts = 0 },
            { tick = 2, do = 'set', name = 'l.1', watts = 5 },
            { tick = 2, do = 'add-gas', at = [1, 1], moles = { h2 = 2 } },
        ]
        expect = [
            { tick = 0, value = 'gas.added_moles', equals = 0 },
            { tick = 2, value = 'gas.added_moles', equals = 1 },
            { tick = 3, value = 'gas.moles.H2', equals = 3, within = 1e-9 },
            { tick = 3, value = 'things.l.1.powered', equals = false },
            { tick = 3, value = 'things.l.1.kind', equals = 'load' },
            { tick = 99, value = 'tick', equals = 0 },
        ]",
    );
    let counts = &folder.report(&["s.toml", "--ticks", "4"])["expectations"];
    assert_eq!(*counts, json!({ "met": 5, "failed": 0, "not_checked": 1 }));
    assert_eq!(folder.report(&["s.toml", "--steps", "60"])["gas"]["added_moles"], 1.0);
    assert_eq!(folder.report(&["s.toml", "--steps", "61"])["gas"]["added_moles"], 3.0);
}

#[test]
fn a_failed_expectation_gives_status_1_its_line_and_still_the_report() {
    let folder = Folder::with_room(
        "expect = [
            { tick = 1, value = 'gas.cells', above = 2.9, below = 3.1 },
            { tick = 1, value = 'gas.cells', below = 3 },
            { tick = 1, value = 'gas.cells', above = 3 },
            { tick = 1, value = 'gas.cells', equals = 4, within = 0.5 },
        ]",
    );
    let ended = folder.simloop(&["run", "s.toml", "--json"]);
    assert_eq!(ended.status, Some(1));
    assert!(ended.stdout.contains(r#""met":1,"failed":3"#), "{ended:?}");
    assert!(ended.stderr.contains("s.toml:3: at tick 1, gas.cells is 3; expected below 3"));
    assert!(ended.stderr.contains("s.toml:4:") && ended.stderr.contains("s.toml:5:"));
}

#[test]
fn only_the_seed_changes_the_hash() {
    let folder = Folder::with_room("seed = 4\nticks = 3\nthing = [{ kind = 'crew', count = 50 }]");
    let run = |flags: &[&str]| folder.report(&[&["s.toml"], flags].concat());
    let (plain, other) = (run(&[]), run(&["--threads", "7", "--simd", "off", "--profile"]));
    assert!(other["threads"] == 7 && other["simd"] == "off");
    assert!(other["profile"]["step_ms"]["p99"].is_number());
    let phases = other["profile"]["phases"].as_array().unwrap().iter();
    let names: Vec<_> = phases.filter_map(|phase| phase["name"].as_str()).take(10).collect();
    assert_eq!(
        names.join(" "),
        "Sky Rooms Mix Reactions Things Life Pipes Decay Electricity Finish"
    );
    for same in [other, run(&["--seed", "4"]), run(&["--speed", "1024"])] {
        assert_eq!(same["hash"], plain["hash"]);
    }
    assert_ne!(run(&["--seed", "18446744073709551615"])["hash"], plain["hash"]);
}

#[test]
fn speed_holds_a_run_back_to_the_wall_clock() {
    let report = Folder::with_room("").report(&["s.toml", "--ticks", "4", "--speed", "4"]);
    assert!(report["tick"] == 4 && report["wall_seconds"].as_f64() > Some(0.45), "{report}");
}

#[test]
fn wrong_usage_gives_status_2() {
    let folder = Folder::with_room("");
    for flags in [
        &["--speed", "-1"][..],
        &["--speed", "nan"],
        &["--speed", "0"],
        &["--threads", "0"],
        &["--simd", "some"],
        &["--ticks", "1", "--steps", "1"],
        &["--ticks", "1.5"],
        &["--tick", "1"],
    ] {
        folder.refuses(&[&["s.toml"], flags].concat(), &[flags[0]]);
    }
}

#[cfg(unix)]
#[test]
fn sigint_and_sigterm_end_a_run_with_its_report_and_its_save() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    for (signal, pace) in [("-INT", &[][..]), ("-TERM", &["--speed", "1"])] {
        // The event's log line tells that loading is over.
        let folder = Folder::with_room("event = [{ tick = 0, do = 'role', value = 'host' }]");
        let mut child = Command::new(env!("CARGO_BIN_EXE_simloop"))
            .args(["run", "s.toml", "--json", "--save", "end", "--ticks", &u64::MAX.to_string()])
            .args(pace)
            .current_dir(folder.path(""))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        log.find(|line| line.as_ref().unwrap().contains("the role is")).unwrap().unwrap();
        assert!(
            Command::new("kill")
                .args([signal, &child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(0), "{signal}");
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(folder.report(&["--load", "end", "--steps", "0"])["hash"], report["hash"]);
    }
}

#[test]
fn a_run_whose_tick_is_stopped_says_that_it_is_short() {
    for (value, is_short) in [("stop", true), ("resume", false)] {
        let event = format!("event = [{{ tick = 2, do = 'tick', value = '{value}' }}]");
        let ended = Folder::with_room(&format!("ticks = 5\n{event}")).simloop(&["run", "s.toml"]);
        assert_eq!(ended.stderr.contains("only 2 ticks ran"), is_short, "{ended:?}");
        assert_eq!(ended.stderr.contains("ticks ran"), is_short, "{ended:?}");
    }
}

//! Going on with a file that is there, and refusing one that is not this sweep's.

use super::{SCENARIO, SWEEP};
use crate::folder::Folder;

#[test]
fn a_file_that_is_cut_anywhere_is_finished_as_the_same_bytes() {
    // These cells have line breaks and letters of several bytes, within which a kill can fall too.
    let folder = Folder::with_sweep(
        "scenario = 'base.toml'\nticks = 1\nvary.thing.0.name = ['a', \"é\\n\\\"b\", 'c']",
    );
    let whole = folder.sweep("whole.csv", &[]);
    let (quoted, end) = (whole.find('é').unwrap(), whole.len());
    let header = whole.find('\n').unwrap();
    for cut in [0, 5, header, header + 1, header + 9, quoted + 1, quoted + 3, end - 2, end - 1, end]
    {
        folder.write("cut.csv", &whole.as_bytes()[..cut]);
        assert_eq!(folder.sweep("cut.csv", &[]), whole, "{cut}");
    }
}

#[test]
fn a_file_as_an_editor_or_a_power_cut_leaves_it_is_finished_too() {
    let folder = Folder::with_sweep(SWEEP);
    let (whole, part) =
        (folder.sweep("whole.csv", &[]), folder.sweep("a.csv", &["--runs", "0..6"]));
    folder.write("sweep.toml", format!("\u{feff}# again\n{SWEEP}").replace('\n', "\r\n"));
    folder.write("maps/deck.txt", "#####\r\n#...#\r\n#####");
    for saved in [
        format!("\u{feff}{part}").replace('\n', "\r\n"),
        format!("{part}\n,,,\n"),
        format!("{part}6,7\0\0\0"),
    ] {
        folder.write("a.csv", saved);
        let said = folder.try_sweep("a.csv", &[]).stdout;
        assert!(said.contains("6 had their rows already, and 2 ran"), "{said}");
        assert_eq!(folder.read("a.csv"), whole.as_bytes());
    }
}

#[track_caller]
fn assert_refused(folder: &Folder, out: &str, flags: &[&str], words: &str) {
    let (before, ended) = (folder.read(out), folder.try_sweep(out, flags));
    assert!(ended.status == Some(2) && ended.stderr.contains(words), "{ended:?}");
    assert_eq!(folder.read(out), before);
}

#[test]
fn a_file_of_another_sweep_is_refused_and_left_as_it_is() {
    let folder = Folder::with_sweep(SWEEP);
    let part = folder.sweep("a.csv", &["--runs", "0..3"]);
    // A copy has no fingerprint beside it.
    folder.write("copy.csv", format!("{part}3,3,10"));
    for (old, new, of_the_copy) in [
        (".co2", ".o2", "this sweep's columns"),
        ("[7, 3]", "[7, 4]", r#"line 3 is not this sweep's: its `seed` is "3", and not "4""#),
        ("ticks = 3", "ticks = 2", "now gives"),
    ] {
        folder.write("sweep.toml", SWEEP.replace(old, new));
        assert_refused(&folder, "a.csv", &[], "It is left as it is");
        assert_refused(&folder, "copy.csv", &[], of_the_copy);
    }
    // These change none of the rows that are there.
    folder.write("sweep.toml", SWEEP.replace("900.5", "800"));
    assert_refused(&folder, "a.csv", &[], "from another sweep");
    folder.write("sweep.toml", SWEEP).write("base.toml", SCENARIO.replace("tick = 2", "tick = 1"));
    assert_refused(&folder, "a.csv", &[], "from another sweep");

    folder.write("base.toml", SCENARIO).write("notes.csv", "my notes");
    folder.write("edited.csv", part.replacen(",ok", ",fine", 1));
    assert_refused(&folder, "edited.csv", &[], "is no status");
    assert_refused(&folder, "notes.csv", &[], "this sweep's columns");
    assert_refused(&folder, "a.csv", &["--runs", "4..6"], "it has the runs 0..3");
    folder.sweep("late.csv", &["--runs", "4..6"]);
    assert_refused(&folder, "late.csv", &[], "it has the runs 4..6");
}

#[cfg(unix)]
#[test]
fn after_a_signal_or_a_kill_the_same_command_goes_on() {
    use std::process::{Command, Stdio};

    let folder = Folder::with_sweep(&SWEEP.replace("[7, 3]", "15"));
    let lines =
        || std::fs::read_to_string(folder.path("a.csv")).unwrap_or_default().lines().count();
    for (signal, status) in [("-TERM", Some(1)), ("-KILL", None)] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_simloop"));
        command.current_dir(folder.path("")).stdout(Stdio::null()).stderr(Stdio::null());
        let before = lines();
        let mut child =
            command.args(["sweep", "sweep.toml", "--out=a.csv", "--threads=1"]).spawn().unwrap();
        while lines() < before + 2 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), status);
    }
    assert_eq!(folder.sweep("a.csv", &[]), folder.sweep("whole.csv", &[]));

    let other = std::fs::File::open(folder.path("a.csv")).unwrap();
    other.lock().unwrap();
    assert_refused(&folder, "a.csv", &[], "another sweep is writing it");
}

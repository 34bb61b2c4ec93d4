//! `--resume`, and which autosaves outlive a restart, a reset or a load.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::client::eventually;
use crate::program::Served;
use crate::saves::files;

const RESUME: [&str; 2] = ["--resume", "--paused"];
/// A paused world is saved once for each change, so a test decides how many autosaves there are.
const ROTATE: [&str; 5] = ["--paused", "--autosave", "0.01", "--keep", "2"];

fn hash(server: &Served) -> Value {
    server.http.status()["hash"].clone()
}

fn autosave(number: u64) -> String {
    format!("saves/autosave-{number:06}.simsave")
}

fn autosaves(server: &Served) -> Vec<u64> {
    let number =
        |name: String| name.strip_prefix("autosave-")?.strip_suffix(".simsave")?.parse().ok();
    files(&server.path("saves")).into_iter().filter_map(number).collect()
}

/// Changes the world `times` times. It returns once each change has been autosaved and rotated.
fn change(server: &Served, times: usize) {
    for _ in 0..times {
        server.http.step(1);
        let now = server.http.status()["simulated_seconds"].clone();
        eventually(|| {
            let saves = server.http.get("/api/saves").json();
            (saves[0]["simulated_seconds"] == now).then_some(())
        });
    }
    // A load waits for the writer, even if it is then refused.
    server.http.command(json!({ "do": "load", "name": "none" })).refused(400, "none");
}

fn contents(server: &Served) -> BTreeMap<String, Vec<u8>> {
    let read = |name: String| (name.clone(), fs::read(server.path("saves").join(name)).unwrap());
    files(&server.path("saves")).into_iter().map(read).collect()
}

#[test]
fn one_command_line_starts_a_world_and_goes_on_with_it() {
    let mut server = Served::empty(&RESUME);
    assert!(server.log().contains("no save to resume"));
    for round in 1..=3 {
        server.http.step(40);
        let before = hash(&server);
        server.quit();
        server.restart(&RESUME);
        assert_eq!(hash(&server), before);
        assert!(server.log().contains(&format!("resuming from {}", autosave(round))));
    }
    assert_eq!(server.http.status()["frame"], 1024 + 120);
}

#[test]
fn resume_falls_back_on_older_autosaves_then_on_named_saves_and_then_gives_up() {
    let mut server = Served::empty(&RESUME);
    let mut saves = Vec::new();
    for (name, age_s) in [("z older", 20), ("a newer", 10)] {
        server.http.step(1);
        server.http.save(name);
        let path = format!("saves/{name}.simsave");
        let file = fs::File::options().write(true).open(server.path(&path)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age_s)).unwrap();
        saves.push((path, hash(&server)));
    }
    for number in 1..=2 {
        server.http.step(1);
        saves.push((autosave(number), hash(&server)));
        server.quit();
        server.restart(&RESUME);
    }

    for (skipped, (path, expected)) in saves.iter().rev().enumerate() {
        server.restart(&RESUME);
        assert_eq!(&hash(&server), expected, "{path}");
        assert_eq!(server.log().matches("skipping saves/").count(), skipped);
        let mut bytes = fs::read(server.path(path)).unwrap();
        bytes[50] ^= 1;
        fs::write(server.path(path), bytes).unwrap();
    }
    server.kill();
    fs::write(server.path("saves/.simsave-k1LLed"), "").unwrap();
    fs::write(server.path("journal"), "of the crash").unwrap();
    let before = (contents(&server), files(&server.path("")));
    let said = server.refusal_beside(&["--resume", "--record", "journal"]);
    assert!(said.contains("none of its saves loads"), "{said}");
    assert!(
        saves.iter().all(|(path, _)| said.contains(&format!("{path}: it is damaged"))),
        "{said}"
    );
    assert_eq!((contents(&server), files(&server.path(""))), before);
    assert_eq!(fs::read(server.path("journal")).unwrap(), b"of the crash");
}

#[cfg(unix)]
#[test]
fn a_link_to_a_disk_that_is_missing_is_a_save_that_does_not_load() {
    let mut server = Served::empty(&RESUME);
    server.kill();
    std::os::unix::fs::symlink("../unmounted/world", server.path("saves/world.simsave")).unwrap();
    assert!(server.refusal_beside(&RESUME).contains("world.simsave: it is not a file"));
}

#[test]
fn a_new_world_leaves_the_autosaves_of_the_old_and_says_how_to_go_back() {
    let mut server = Served::empty(&ROTATE);
    assert!(!server.log().contains("--resume"));
    change(&server, 3);
    server.kill();
    let (old, newest) = (contents(&server), *autosaves(&server).last().unwrap());
    server.restart(&ROTATE);
    let advice = server.logged("--resume");
    assert!(advice.ends_with(&format!("--load {}", autosave(newest))), "{advice}");
    change(&server, 4);
    let mut now = contents(&server);
    assert_eq!((old.len(), now.len()), (2, 4));
    now.retain(|name, _| old.contains_key(name));
    assert_eq!(now, old);
}

#[test]
fn a_reset_a_load_and_a_stop_leave_the_autosaves_of_the_world_before() {
    let stop = ["none", "running"].map(|value| json!({ "do": "world", "value": value }));
    let (reset, load) = ([json!({ "do": "reset" })], [json!({ "do": "load", "name": "mark" })]);
    for commands in [&reset[..], &load, &stop] {
        let server = Served::empty(&ROTATE);
        server.http.save("mark");
        change(&server, 5);
        let old = autosaves(&server);
        commands.iter().for_each(|command| _ = server.http.command(command.clone()).json());
        server.http.status_when(|status| status["frame"].as_u64() >= Some(1024));
        change(&server, 4);
        let now = autosaves(&server);
        assert!(old.len() == 2 && now.len() == 4 && now.starts_with(&old), "{old:?}, {now:?}");
    }
}

#[test]
fn a_resumed_world_rotates_its_own_autosaves_and_no_others() {
    let arguments = [&ROTATE[..], &["--resume"]].concat();
    // Like the first release, a server without `--resume` leaves nothing but its saves.
    let mut server = Served::empty(&ROTATE);
    change(&server, 3);
    let unlisted = autosaves(&server);
    assert_eq!(files(&server.path("saves")).len(), 2);
    server.restart(&arguments);
    change(&server, 3);
    for _ in 0..3 {
        let origin = *autosaves(&server).last().unwrap();
        server.restart(&arguments);
        change(&server, 3);
        assert_eq!(autosaves(&server), [&unlisted[..], &[origin, origin + 2, origin + 3]].concat());
    }
}

#[test]
fn restarts_of_a_world_that_stands_still_keep_its_older_autosaves() {
    let arguments = [&ROTATE[..], &["--resume"]].concat();
    let mut server = Served::empty(&arguments);
    change(&server, 3);
    let before = contents(&server);
    for _ in 0..3 {
        server.quit();
        server.restart(&arguments);
    }
    assert_eq!(contents(&server), before);
}

#[test]
fn a_kill_after_a_load_or_a_reset_does_not_bring_back_the_world_before() {
    for command in [json!({ "do": "load", "name": "mark" }), json!({ "do": "reset" })] {
        let mut server = Served::empty(&RESUME);
        server.http.save("mark");
        server.http.step(40);
        server.quit();
        server.restart(&RESUME);
        server.http.command(command).json();
        eventually(|| (autosaves(&server) == [1, 2]).then_some(()));
        server.restart(&RESUME);
        assert_eq!(server.http.status()["frame"], 1024);
    }
}

#[test]
fn an_autosave_that_someone_has_replaced_is_not_rotated() {
    let server = Served::empty(&ROTATE);
    change(&server, 1);
    let replaced = server.path(&autosave(*autosaves(&server).last().unwrap()));
    fs::write(&replaced, "from a backup").unwrap();
    change(&server, 4);
    assert_eq!(fs::read(replaced).unwrap(), b"from a backup");
}

#[cfg(feature = "station")]
#[test]
fn resume_goes_on_from_a_save_of_the_first_release_and_keeps_it() {
    let mut server = Served::empty(&RESUME);
    server.kill();
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/world.simsave");
    fs::copy(released, server.path(&autosave(7))).unwrap();
    let expected = server.run(&["--load", released, "--steps", "0"])["hash"].clone();
    let arguments = [&ROTATE[..], &["--resume"]].concat();
    server.restart(&arguments);
    assert_eq!(hash(&server), expected);
    change(&server, 3);
    server.restart(&arguments);
    change(&server, 3);
    assert_eq!(fs::read(server.path(&autosave(7))).unwrap(), fs::read(released).unwrap());
}

/// `.ci/kill-rounds` does this hundreds of times.
#[test]
fn a_kill_loses_no_more_than_the_time_since_the_last_autosave() {
    let arguments = ["--resume", "--paused", "--autosave", "0.005", "--keep", "1", "--speed", "8"];
    let mut server = Served::empty(&arguments);
    for delay_ms in [0, 3, 7, 19, 31, 53] {
        let start = server.http.status()["simulated_seconds"].as_f64();
        server.http.order("resume");
        let saved_s = eventually(|| {
            let newest = server.http.get("/api/saves").json()[0]["simulated_seconds"].as_f64();
            newest.filter(|_| newest > start)
        });
        std::thread::sleep(Duration::from_millis(delay_ms));
        server.kill();
        let newest = autosave(*autosaves(&server).last().unwrap());
        let expected = server.run(&["--load", &newest, "--steps", "0"])["hash"].clone();
        server.restart(&arguments);
        let status = server.http.status();
        assert!(
            status["hash"] == expected && status["simulated_seconds"].as_f64() >= Some(saved_s)
        );
    }
}

#[cfg(unix)]
#[test]
fn a_folder_behind_a_broken_link_starts_no_new_world() {
    let server = Served::empty(&[]);
    std::os::unix::fs::symlink("unmounted/saves", server.path("mount")).unwrap();
    let said = server.refusal_beside(&["--resume", "--saves", "mount"]);
    assert!(said.contains("a link on its way leads nowhere"), "{said}");
}

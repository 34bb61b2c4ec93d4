//! What each signal does, also to a server that is busy.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::client::Response;
use crate::program::{Served, signal};
use crate::saves::saves_and_exits;

#[test]
fn a_signal_or_several_at_once_save_and_exit_0() {
    for signals in [&["TERM"][..], &["INT"], &["HUP"], &["HUP", "HUP"], &["TERM", "HUP", "INT"]] {
        saves_and_exits(Served::empty(&["--paused"]), |server| signal(&server.child, signals));
    }
}

/// `timeout` passes a signal on to its child, and then again to its whole group.
#[cfg(target_os = "linux")]
#[test]
fn a_server_under_timeout_saves() {
    for _ in 0..4 {
        let server = Served::after("exec timeout --preserve-status 60", &["--paused"]);
        saves_and_exits(server, |server| signal(&server.child, &["TERM"]));
    }
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    saves_and_exits(Served::after("exec nohup", &["--paused"]), |server| {
        signal(&server.child, &["HUP"]);
        let hung_up = server.http.status()["wall_seconds"].as_f64().unwrap();
        server.http.status_when(|status| status["wall_seconds"].as_f64() > Some(hung_up + 1.0));
        signal(&server.child, &["TERM"]);
    });
}

/// A server in a `load` that lasts until the test writes a save into `saves/pipe.simsave`.
fn in_a_long_command() -> (Served, std::net::TcpStream) {
    let server = Served::empty(&["--watchdog", "0.1"]);
    server.http.save("mark");
    let pipe = server.path("saves/pipe.simsave");
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());
    let answer = server.http.begin(json!({ "do": "load", "name": "pipe" }));
    server.http.status_when(|status| status["busy_in"] == "the command `load`");
    (server, answer)
}

#[test]
fn a_long_command_is_named_and_the_exit_waits_for_it() {
    let (mut server, answer) = in_a_long_command();
    assert!(server.logged("stuck in the command `load`").contains("watchdog: no step has run"));
    let saves = server.http.get("/api/saves").json();
    assert!(saves[0]["loadable"] == false && saves[0]["problem"].to_string().contains("busy"));

    signal(&server.child, &["TERM"]);
    server.logged("asked to end, and waits for the command `load`");
    let save = std::fs::read(server.path("saves/mark.simsave")).unwrap();
    std::fs::write(server.path("saves/pipe.simsave"), save).unwrap();
    Response::read(answer).json();
    assert_eq!(server.exit_code(), Some(0));
    assert!(server.path("saves/autosave-000001.simsave").is_file());
}

#[test]
fn a_later_signal_ends_the_process_at_once() {
    let (mut server, _answer) = in_a_long_command();
    signal(&server.child, &["INT"]);
    server.logged("another signal ends it at once");
    signal(&server.child, &["INT"]);
    assert_eq!(server.exit_code(), Some(130));
}

#[test]
fn a_signal_during_a_long_tick_says_which_system_it_waits_for() {
    if crate::child::argument().is_some() {
        tracing_subscriber::fmt().init();
        let add = |app: &mut bevy_app::App| _ = app.add_plugins(bevy_simloop::SignalPlugin);
        let farm = crate::farm::Farm::with(|_| (), add);
        farm.levers.stall.store(true, SeqCst);
        farm.http.status_when(|status| status["busy_in"].to_string().contains("harvest"));
        println!("stalled");
        // If the parent has failed, the child ends by itself.
        return std::thread::sleep(std::time::Duration::from_secs(30));
    }
    let mut child = crate::child::command(&[], "stall").spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("stalled")));
    signal(&child, &["TERM"]);
    assert!(lines.any(|line| line.contains("waits for server::farm::harvest in Tick; ")));
    signal(&child, &["TERM"]);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

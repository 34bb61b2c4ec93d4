//! The limits of a process, and more clients than it can serve.

use std::io::Read;
use std::net::TcpStream;
use std::sync::{Mutex, PoisonError};

use serde_json::json;

use crate::client::eventually;
use crate::program::Served;
use crate::saves::files;

/// Held by a test that opens hundreds of sockets, since this process has a limit of its own.
static SOCKETS: Mutex<()> = Mutex::new(());

#[test]
fn a_save_past_the_limit_on_file_size_is_a_reported_failure() {
    let mut server = Served::after("ulimit -f 0; exec", &[]);
    let refusal = "cannot be written: File too large";
    server.http.command(json!({ "do": "save", "name": "large" })).refused(409, refusal);
    assert_eq!(server.http.status()["saves"]["failed"], 1);
    server.http.order("quit");
    assert_eq!((server.exit_code(), files(&server.path("saves"))), (Some(1), Vec::new()));
}

#[test]
fn a_journal_past_the_limit_on_file_size_stops_alone() {
    let arguments = ["--paused", "--record", "journal", "--hash-every", "1"];
    let server = Served::after("ulimit -f 32; exec", &arguments);
    server.http.step(500);
    assert!(server.http.status()["journal_error"].as_str().unwrap().contains("File too large"));
    server.http.save("small");
    assert!(server.run(&["--replay", "journal"])["steps"].as_u64() > Some(0));
}

#[test]
fn idle_connections_keep_out_neither_saves_nor_commands() {
    let _sockets = SOCKETS.lock().unwrap_or_else(PoisonError::into_inner);
    let server = Served::after("ulimit -n 256; exec", &["--autosave", "0.1"]);
    let (mut stream, _) = server.http.watch();
    let starts: [&[u8]; 3] =
        [b"", b"GET /api/sta", b"GET /icon.svg HTTP/1.1\r\nHost: localhost\r\n\r\n"];
    let mut idle: Vec<_> = (0..260).map(|index| server.http.open(starts[index % 3])).collect();
    server.logged("all 192 connections are taken");
    let saved = || server.log().matches("saved saves/autosave").count();
    let before = saved();
    eventually(|| (saved() >= before + 3).then_some(()));

    server.http.order("pause");
    assert!(!server.log().contains("cannot be"), "{}", server.log());
    // The oldest idle connection has made way. The stream is older, but not idle.
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    assert_eq!(server.http.status()["clients"], 1);
    assert_eq!(stream.read(&mut [0]).unwrap(), 1);
    // The last is still open, so it was not the time limit on idling that made room.
    idle[258].set_nonblocking(true).unwrap();
    assert_eq!(idle[258].read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn streams_are_refused_first_so_that_commands_get_through() {
    let _sockets = SOCKETS.lock().unwrap_or_else(PoisonError::into_inner);
    let server = Served::after("ulimit -n 1024; exec", &[]);
    let open = || -> Option<TcpStream> {
        let (mut stream, mut start) = (server.http.start("GET /api/events", &[], b""), [0; 12]);
        stream.read_exact(&mut start).unwrap();
        (&start == b"HTTP/1.1 200").then_some(stream)
    };
    let mut streams: Vec<_> = (0..512).filter_map(|_| open()).collect();
    assert_eq!(streams.len(), 448);
    server.http.get("/api/events").refused(429, "limit of 448");
    assert_eq!(server.http.order("pause"), json!({ "paused_by": ["operator"] }));
    assert_eq!(server.log().matches("event streams are refused").count(), 1);
    streams.pop();
    eventually(open);
}

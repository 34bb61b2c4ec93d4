//! Seeded damage to console lines and to requests: each is answered, and the server lives on.

use bevy_simloop::{Random, SimRng};
use serde_json::Value;

use crate::program::Served;

const SPLINTERS: [&[u8]; 14] = [
    b"\"", b"=", b"[", b"]", b"{", b"}", b",", b" ", b"-", b"1e999", b"null", b"\\", b"\xc3", b"\0",
];

/// One of `samples`, with a few bytes cut out or replaced.
fn damaged(samples: &[&str], random: &mut SimRng) -> Vec<u8> {
    let mut pick = |count: usize| random.below(count as u64) as usize;
    let mut bytes = samples[pick(samples.len())].as_bytes().to_vec();
    for _ in 0..=pick(3) {
        let from = pick(bytes.len() + 1);
        let to = bytes.len().min(from + pick(4));
        bytes.splice(from..to, SPLINTERS[pick(SPLINTERS.len())].iter().copied());
    }
    bytes
}

#[test]
fn damaged_requests_are_answered_and_refused_ones_change_nothing() {
    let (server, mut random) =
        (Served::empty(&["--paused"]), Random::new(1).stream("http").clone());
    let commands =
        [r#"{"do": "speed", "value": 4}"#, r#"{"do": "preference", "value": "balanced"}"#];
    let inspections =
        [r#"{"types": ["SimClock"], "fields": ["step"], "max_depth": 2, "limit": 9}"#];
    let (before, mut refused) = (server.http.status(), 0);
    for (route, samples) in
        [("POST /api/command", &commands[..]), ("POST /api/inspect", &inspections)]
    {
        for _ in 0..200 {
            let response = server.http.send(route, &[], &damaged(samples, &mut random));
            let is_refusal = response.status == 400 && response.text().starts_with(r#"{"error":"#);
            assert!(is_refusal || response.status == 200, "{}", response.text());
            refused += usize::from(is_refusal);
        }
    }
    let after = server.http.status();
    assert!(refused > 300 && before["hash"].is_string(), "{refused} refused");
    assert_eq!((&after["hash"], &after["faults"]), (&before["hash"], &before["faults"]));
}

#[test]
fn the_console_reads_on_after_damaged_lines() {
    let (mut server, mut random) =
        (Served::empty(&["--paused"]), Random::new(2).stream("console").clone());
    let lines = [
        "speed 4",
        "preference value=\"frame-rate\"",
        r#"{"do": "speed", "value": 2}"#,
        "release name=[1, {\"a\": 2}]",
    ];
    for _ in 0..400 {
        server.type_in([damaged(&lines, &mut random), b"\n".to_vec()].concat());
    }
    server.type_in("speed 7\nstatus json\nquit\n");
    let last = std::iter::repeat_with(|| server.next_line()).find(|it| it.contains("paused_by"));
    let status: Value = serde_json::from_str(&last.unwrap()).unwrap();
    assert_eq!(
        (&status["selected_speed"], &status["faults"]),
        (&7.0.into(), &Value::Array(Vec::new()))
    );
    assert_eq!(server.exit_code(), Some(0));
    assert!(!server.log().contains("panicked"));
}

//! Commands on standard input.

use serde_json::{Value, json};

use crate::program::Served;

#[test]
fn piped_lines_are_carried_out_in_turn() {
    let mut server = Served::empty(&["--paused"]);
    server
        .type_in("\u{feff}speed 4\r\n\r\n# a note\nstep count=45  \n{\"do\": \"step\"}\nsave 7\n");
    server.type_in("preference frame-rate\nstatus json\nquit\n");
    assert_eq!([(); 3].map(|()| server.next_line()), ["ok"; 3]);
    assert!(server.next_line().contains("7.simsave"));
    assert_eq!(server.next_line(), "ok");
    let status: Value = serde_json::from_str(&server.next_line()).unwrap();
    assert_eq!((&status["frame"], &status["selected_speed"]), (&json!(1024 + 46), &json!(4.0)));
    assert_eq!(status["preference"], "frame-rate");
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn help_lists_every_command_and_status_is_for_people() {
    let mut server = Served::empty(&["--paused"]);
    server.type_in("help\nstatus\ninspect TickCounter\n");
    let lines: Vec<_> =
        std::iter::repeat_with(|| server.next_line()).take_while(|it| it != "}").collect();
    let words: Vec<Vec<&str>> = lines.iter().map(|it| it.split_whitespace().collect()).collect();
    for name in ["help", "status", "pause", "step", "release", "save", "load", "quit"] {
        assert!(words.iter().any(|it| it[0] == name), "{name} is not in {lines:#?}");
    }
    assert!(words.contains(&vec!["frame", "1024"]));
    assert!(words.contains(&vec!["paused_by", "[\"operator\"]"]));
    assert!(words.contains(&vec!["\"TickCounter\":", "{"]));
}

#[test]
fn a_bad_line_is_refused_and_the_end_of_the_input_stops_nothing() {
    let mut server = Served::empty(&[]);
    server.type_in(b"stauts\nspeed 1 2\nspeed fast\nspeed value=1 value=2\nsave \"x\n\xff\n");
    server.type_in("x".repeat(3 << 20) + "\npause");
    drop(server.child.stdin.take());
    server.logged("the console's input has ended");
    for words in [
        "did you mean `status`",
        "no key left for `2`",
        "value: invalid type",
        "given twice",
        "name: EOF",
        "not UTF-8",
        "limit of 1 MiB",
    ] {
        assert!(server.log().contains(words), "{words} is not in {}", server.log());
    }
    assert_eq!(server.http.status()["paused_by"], json!(["operator"]));
}

//! The server with a real simulation behind it.

use serde_json::json;

use crate::program::Served;

const ROOMS: &str = r#"
thing = [{ kind = "sensor", name = "left", at = [1, 1] }]

[station]
layout = """
#########
#...D...#
#...#...#
#########
"""
"#;

#[test]
fn a_recorded_run_replays_to_the_same_hash() {
    let mut server =
        Served::start(ROOMS, &["--record", "journal", "--hash-every", "7", "--speed", "16"]);
    let http = server.http;
    let send = |command| _ = http.command(command).json();
    let run_on = || {
        let tick = http.status()["tick"].as_u64();
        http.status_when(|it| it["tick"].as_u64() > tick);
    };
    for round in 0..3 {
        run_on();
        send(json!({ "do": "add-gas", "at": [1, 1], "moles": { "co2": 10 + round } }));
        send(json!({ "do": "save", "name": "mark" }));
        run_on();
        http.order("pause");
        send(json!({ "do": "set-tile", "at": [4, 1], "tile": (["O", "D"][round % 2]) }));
        http.command(json!({ "do": "set-tile", "at": [4, 1], "tile": "?" })).refused(400, "tile");
        send(json!({ "do": "step", "count": 17 }));
        if round == 1 {
            send(json!({ "do": "load", "name": "mark" }));
        }
        http.order("resume");
    }
    run_on();
    http.order("pause");
    server.type_in("set-tile at=8,1 tile=\" \"\nadd-gas at=[2, 2] moles={\"o2\": 1}\nstep 40\n");
    assert!((0..3).all(|_| server.next_line().starts_with("ok")));
    let last = http.status();
    assert!(last["things"]["left"]["moles"]["co2"].as_f64() > Some(0.0));
    assert!(last["gas"]["vented_moles"].as_f64() > Some(0.0));
    http.order("quit");
    assert_eq!(server.exit_code(), Some(0));

    std::fs::remove_dir_all(server.path("saves")).unwrap();
    let replayed = server.run(&["--replay", "journal"]);
    assert_eq!((&replayed["frame"], &replayed["hash"]), (&last["frame"], &last["hash"]));
}

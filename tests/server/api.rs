//! Status and commands.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use bevy_ecs::prelude::*;
use bevy_simloop::FaultPolicy;
use bevy_simloop::scenario::ScenarioAppExt;
use serde_json::json;

use crate::client::Response;
use crate::farm::Farm;
use crate::program::Served;

const HARVEST: &str = "server::farm::harvest in Tick";

#[test]
fn loading_is_done_before_the_first_line() {
    let server = Served::empty(&["--paused", "--speed", "3"]);
    let status = server.http.status();
    assert_eq!((&status["frame"], &status["tick"]), (&json!(1024), &json!(0)));
    assert_eq!(status["selected_speed"], 3.0);
    assert_eq!(status["paused_by"], json!(["operator"]));
    assert_eq!(status["hash"], server.run(&["world.toml", "--ticks", "0"])["hash"]);
}

#[test]
fn the_status_shows_each_command_at_once_and_a_hash_only_while_paused() {
    let server = Served::empty(&[]);
    for speed in 2..12 {
        server.http.command(json!({ "do": "speed", "value": speed })).json();
        let status = server.http.status();
        assert_eq!(status["selected_speed"], f64::from(speed));
        assert_eq!((status.get("hash"), &status["paused_by"]), (None, &json!([])));

        assert_eq!(server.http.order("pause"), json!({ "paused_by": ["operator"] }));
        let status = server.http.status();
        assert!(status["hash"].is_string());
        assert_eq!((&status["smooth_speed"], &status["limited_by"]), (&json!(0.0), &json!(null)));

        server.http.order("resume");
        assert!(server.http.status()["smooth_speed"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn step_is_answered_once_its_steps_have_run() {
    let server = Served::empty(&["--paused"]);
    server.http.command(json!({ "do": "step", "count": 30_000 })).json();
    let status = server.http.status();
    assert_eq!((&status["frame"], &status["tick"]), (&json!(31_024), &json!(1000)));
    server.http.order("resume");
    server.http.command(json!({ "do": "step" })).refused(400, "pause");
}

#[test]
fn pause_ends_a_step_that_would_never_end() {
    let farm = Farm::start();
    farm.http.order("pause");
    let endless = farm.http.begin(json!({ "do": "step", "count": u64::MAX }));
    farm.http.status_when(|it| it["steps_owed"] != 0);
    farm.http.order("pause");
    Response::read(endless).refused(409, "did not run");
    assert_eq!(farm.http.status()["steps_owed"], 0);
}

#[test]
fn a_halt_ends_a_step_and_says_so() {
    let farm = Farm::with(|_| (), |app| _ = app.insert_resource(FaultPolicy::Halt));
    farm.http.order("pause");
    farm.levers.blight.store(true, SeqCst);
    let answer = farm.http.command(json!({ "do": "step", "count": 10 }));
    answer.refused(409, "9 of the steps did not run: the world is held by `fault: ");
}

#[test]
fn bad_requests_are_refused_and_change_nothing() {
    let server = Served::empty(&["--paused"]);
    let (http, before) = (server.http, server.http.status());
    let deep = "[".repeat(100_000);
    for body in [&b""[..], b"{", b"{\"do\":\"resume\"} x", b"\xff\xfe", deep.as_bytes()] {
        http.send("POST /api/command", &[], body).refused(400, "not JSON");
        http.send("POST /api/inspect", &[], body).refused(400, "not JSON");
    }
    http.command(json!([1])).refused(400, "`do`");
    http.command(json!({ "do": "resum" })).refused(400, "did you mean `resume`");
    http.command(json!({ "do": "resume", "now": true })).refused(400, "unknown key `now`");
    http.command(json!({ "do": "speed", "value": 1025 })).refused(400, "1,024");
    http.get("/api/nothing").refused(404, "/api/nothing");
    http.get("/api/command").refused(405, "GET");
    let after = http.status();
    for key in ["hash", "paused_by", "selected_speed", "faults"] {
        assert_eq!(after[key], before[key]);
    }
}

#[test]
fn a_body_may_have_one_mebibyte_and_no_more() {
    let server = Served::empty(&[]);
    let padded = |length: usize| " ".repeat(length - 14) + r#"{"do":"pause"}"#;
    let post = |body: String| server.http.send("POST /api/command", &[], body.as_bytes());
    post(padded((1 << 20) + 1)).refused(413, "1 MiB");
    post(padded(8 << 20)).refused(413, "1 MiB");

    let head = "POST /api/command HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n";
    let announced = format!("{head}Content-Length: 99999999999\r\n\r\n");
    Response::read(server.http.open(announced.as_bytes())).refused(413, "1 MiB");
    let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\n200000\r\n{}", padded(2 << 20));
    Response::read(server.http.open(chunked.as_bytes())).refused(413, "1 MiB");

    assert_eq!(server.http.status()["paused_by"], json!([]));
    assert_eq!(post(padded(1 << 20)).json()["paused_by"], json!(["operator"]));
}

#[test]
fn slow_clients_hold_up_neither_the_world_nor_its_end() {
    let mut server = Served::empty(&["--speed", "8"]);
    let half_a_body =
        b"POST /api/command HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{";
    let _slow: Vec<_> = (0..20)
        .flat_map(|_| [server.http.open(b"GET /api/sta"), server.http.open(half_a_body)])
        .chain([server.http.watch().0])
        .collect();
    let tick = server.http.status()["tick"].as_u64().unwrap();
    server.http.status_when(|it| it["tick"].as_u64().unwrap() > tick + 2);
    server.http.order("quit");
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn the_status_answers_during_a_slow_tick_with_every_command_so_far() {
    let farm = Farm::start();
    farm.plant("rye", 0);
    farm.levers.stall.store(true, SeqCst);
    let status = farm.http.status_when(|it| it["busy_in"] == HARVEST);
    assert_eq!(status["farm"]["crops"], json!({ "rye": 1 }));
    assert_eq!(farm.http.get("/metrics").status, 200);

    let waiting = farm.http.begin(json!({ "do": "pause" }));
    farm.levers.stall.store(false, SeqCst);
    Response::read(waiting).json();
    assert!(farm.http.status()["busy_in"].is_null());
}

#[test]
fn reads_wait_for_a_slow_tick_in_a_bounded_queue() {
    let farm = Farm::start();
    farm.levers.stall.store(true, SeqCst);
    farm.http.status_when(|it| it["busy_in"] == HARVEST);
    let (answered, answers) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..257 {
            scope.spawn(|| answered.send(farm.http.inspect(json!({ "types": ["Barn"] }))));
        }
        let first = answers.recv();
        farm.levers.stall.store(false, SeqCst);
        first.unwrap().refused(429, "limit of 256");
    });
    assert_eq!(answers.try_iter().filter(|it| it.status == 200).count(), 256);
}

#[test]
fn reports_are_taken_on_demand_and_at_a_bounded_rate() {
    let (mut sim, _, _saves) = crate::farm::by_hand(|_| ());
    let reports = sim.get::<crate::farm::Levers>().reports.clone();
    let at_first = reports.load(SeqCst);
    sim.frames(500, std::time::Duration::from_millis(20));
    assert_eq!(reports.load(SeqCst), at_first);

    let farm = Farm::start();
    farm.http.status();
    let (started, before) = (Instant::now(), farm.levers.reports.load(SeqCst));
    std::thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| (0..10).for_each(|_| drop(farm.http.status())));
        }
    });
    let taken = farm.levers.reports.load(SeqCst) - before;
    assert!(u128::from(taken) <= 2 + started.elapsed().as_millis() / 25, "{taken} reports");
}

#[test]
fn commands_take_no_costly_report_and_the_next_status_shows_them_all() {
    let add = |app: &mut bevy_app::App| {
        app.add_reading("costly", |_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            None
        });
    };
    let farm = Farm::with(|_| (), add);
    for (round, hold) in ["pause", "resume", "pause"].into_iter().enumerate() {
        farm.http.status();
        let before = farm.levers.reports.load(SeqCst);
        farm.http.order(hold);
        (0..20).for_each(|column| farm.plant(&format!("{round} {column}"), column));
        // The status above may have given up on a report, which was then taken late.
        assert!(farm.levers.reports.load(SeqCst) <= before + 1);
        let status = farm.http.status();
        assert_eq!(status["farm"]["crops"].as_object().unwrap().len(), 20 * (round + 1));
        assert_eq!(status["hash"].is_string(), hold == "pause");
    }
}

#[test]
fn a_fault_is_listed_and_can_be_released() {
    let farm = Farm::start();
    farm.levers.blight.store(true, SeqCst);
    let status = farm.http.status_when(|it| it["faults"][0]["quarantined"] == true);
    farm.levers.blight.store(false, SeqCst);
    farm.http.command(json!({ "do": "release", "name": status["faults"][0]["who"] })).json();
    assert_eq!(farm.http.status()["faults"][0]["quarantined"], false);
}

#[test]
fn a_reading_that_panics_leaves_the_status_working() {
    let add = |app: &mut bevy_app::App| {
        app.add_reading("bad", |_: &World| panic!("no luck"))
            .add_reading("good", |_| Some(1.into()));
    };
    let status = Farm::with(|_| (), add).http.status_when(|it| it["tick"] != 0);
    assert!(status["bad"]["error"].as_str().unwrap().starts_with("no luck") && status["good"] == 1);
}

#[test]
fn no_reading_can_be_hidden_by_another_key_of_the_status() {
    let (farm, mut app) = (Farm::with(|_| (), |_| ()), bevy_simloop::Harness::new());
    let saves = tempfile::tempdir().unwrap();
    crate::farm::add_to(&mut app, saves.path(), |_| ());
    let mut is_taken =
        |key| bevy_simloop::catch_panic(|| _ = app.add_reading(key, |_| None)).is_err();
    assert_eq!([is_taken("barn"), is_taken("barn"), is_taken("hash")], [false, true, true]);
    const YIELDING: [&str; 2] = ["history", "lockstep"];
    for key in farm.http.status_when(|_| true).as_object().unwrap().keys() {
        assert!(
            key == "farm" || YIELDING.contains(&&**key) || is_taken(key.clone().leak()),
            "{key}"
        );
    }
    // A game may have had these names before the server did, so its readings win.
    let add = |app: &mut bevy_app::App| {
        YIELDING.into_iter().for_each(|key| _ = app.add_reading(key, |_| Some("long".into())));
    };
    let status = Farm::with(|_| (), add).http.status_when(|_| true);
    assert_eq!(YIELDING.map(|key| status[key].as_str()), [Some("long"); 2]);
}

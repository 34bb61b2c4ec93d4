//! `serve --followers` and `serve --join`, as real processes.

mod network;
#[cfg_attr(not(feature = "station"), allow(dead_code))]
mod scenes;

use std::io::Write;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::program::{Served, refusal, refusal_of};
use scenes::{assert_agreed, count};

#[cfg(feature = "station")]
#[test]
fn four_different_followers_join_send_commands_and_agree_though_one_is_killed() {
    let (status, commands) = scenes::four_followers(1200, "2");
    assert!(count(&status["steps"]) >= 1200 && commands >= 17);
}

#[cfg(feature = "station")]
#[test]
fn through_a_slow_relay_a_command_is_answered_only_once_it_shows() {
    let ms = std::time::Duration::from_millis;
    assert!(scenes::delays(ms(200), ms(20), 3).iter().all(|&delay| delay >= ms(160)));
}

#[cfg(feature = "station")]
#[test]
fn an_idle_follower_of_the_demo_gets_under_2_kb_for_each_second() {
    let (bytes_per_s, _) = scenes::idle_traffic(&[], 120);
    assert!((100.0..2000.0).contains(&bytes_per_s), "{bytes_per_s}");
}

#[test]
fn sixty_four_readers_get_every_step() {
    let host = Served::empty(&["--followers=64", "--paused"]);
    scenes::time_with_readers(&host, 64, 5000);
    host.http.status_when(|status| status["lockstep"]["followers"] == 0 && status["clients"] == 0);
}

#[test]
fn a_follower_has_an_api_and_a_console_of_its_own() {
    let host = Served::empty(&["--followers=2", "--paused"]);
    let mut follower = Served::follower(host.http.0, &["--join-name", "A\"da"]);
    follower.http.step(100);
    let status = follower.http.status();
    assert_eq!((&status["frame"], &status["paused_by"]), (&json!(1124), &json!(["operator"])));
    follower.type_in("tick stop\n");
    host.http.status_when(|status| status["tick_state"] == "stopped");
    assert_agreed(&host, &[&follower]);

    follower.http.save("mine");
    assert!(
        follower.path("saves/mine.simsave").exists() && !host.path("saves/mine.simsave").exists()
    );
    for command in [json!({ "do": "load", "name": "mine" }), json!({ "do": "seek", "frame": 1100 })]
    {
        follower.http.command(command).refused(400, "this world follows a host");
    }
    follower.http.command(json!({ "do": "reset" })).refused(400, "only the host may send `reset`");
    host.http.command(json!({ "do": "seek", "frame": 1100 })).json();
    assert_eq!(assert_agreed(&host, &[&follower])["frame"], 1100);

    let hosts = host.http.status_when(|status| status["lockstep"]["behind_steps"] == 0);
    let (hosts, own) = (&hosts["lockstep"], &follower.http.status()["lockstep"]);
    assert_eq!((&hosts["side"], &own["side"]), (&json!("host"), &json!("follower")));
    for side in [hosts, own] {
        assert_eq!((&side["followers"], &side["connected"]), (&json!(1), &json!(true)));
        assert!(count(&side["bytes_sent"]) > 0 && count(&side["bytes_received"]) > 0);
        assert_eq!(side["last_desync"], Value::Null);
    }
    let metrics = host.http.get("/metrics");
    for line in
        [r#"simloop_follower_behind_steps{id="1",name="A\"da"} 0"#, "simloop_lockstep_followers 1"]
    {
        assert!(metrics.text().contains(line), "{}", metrics.text());
    }
    follower.quit();
    host.logged("has left: the follower has ended");
}

#[test]
fn a_follower_outlives_its_host_and_joins_the_next_one() {
    let mut host = Served::empty(&["--followers=1"]);
    let follower = Served::follower(host.http.0, &[]);
    host.quit();
    let lost = follower.http.status_when(|status| status["paused_by"] == json!(["host lost"]));
    assert_eq!(lost["lockstep"]["connected"], false);
    follower.logged("the host has ended");
    follower.http.command(json!({ "do": "pause" })).refused(400, "no connection to the host");
    follower.logged("autosave-000001.simsave");
    follower.http.save("rescued");

    let (save, address) = (follower.path("saves/rescued.simsave"), host.http.0.to_string());
    let next = Served::at(&address, &["--followers=1", "--load", save.to_str().unwrap()]);
    follower.http.status_when(|status| status["lockstep"]["connected"] == true);
    assert_agreed(&next, &[&follower]);
}

#[test]
fn a_followers_steps_may_cross_a_load_in_the_hosts_past() {
    let host = Served::empty(&["--followers=1", "--paused"]);
    let follower = Served::follower(host.http.0, &[]);
    host.http.save("a");
    host.http.step(100);
    host.http.command(json!({ "do": "load", "name": "a" })).json();
    host.http.step(500);
    host.http.command(json!({ "do": "seek", "frame": 1100, "span": 0 })).json();
    assert_agreed(&host, &[&follower]);
    follower.http.step(300);
    assert_eq!(assert_agreed(&host, &[&follower])["frame"], 1300);
}

#[test]
fn the_hosts_status_shows_what_a_follower_has_been_answered_for() {
    let host = Served::empty(&["--followers=1", "--paused"]);
    let follower = Served::follower(host.http.0, &[]);
    for round in 1..=20 {
        follower.http.step(29);
        assert_eq!(host.http.status()["frame"], 1024 + 29 * round);
    }
}

#[cfg(unix)]
#[test]
fn the_status_names_a_follower_that_holds_the_host_back() {
    let host = Served::empty(&["--followers=1", "--max-lag=0.2"]);
    let follower = Served::follower(host.http.0, &["--join-name=Slug"]);
    host.http.status_when(|status| status["lockstep"]["each"][0]["state"] == "following");
    crate::program::signal(&follower.child, &["STOP"]);
    let slowed = host.http.status_when(|status| status["limited_by"] == "follower Slug");
    host.http.status_when(|status| count(&status["steps"]) > count(&slowed["steps"]) + 30);
    assert!(host.http.status()["given_up_s"]["follower"].as_f64().unwrap() > 0.0);
    crate::program::signal(&follower.child, &["CONT"]);
    assert_agreed(&host, &[&follower]);
}

const HANDSHAKE: [&str; 4] = [
    "Upgrade: websocket",
    "Connection: Upgrade",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
];

#[test]
fn followers_come_under_the_token_and_the_origin_rules() {
    let host = Served::empty(&["--followers=1", "--token=secret"]);
    let url = format!("http://{}", host.http.0);
    for token in [&[][..], &["--join-token=wrong"]] {
        assert!(refusal_of(&[&["--join", &url], token].concat()).contains("it needs its token"));
    }
    let foreign = ["Origin: http://example.com", "Authorization: Bearer secret"];
    let handshake = [&HANDSHAKE[..], &foreign].concat();
    host.http.send("GET /api/lockstep", &handshake, b"").refused(403, "foreign `Origin`");
    host.http.send("GET /api/lockstep", &foreign[1..], b"").refused(400, "WebSocket");

    let _first = Served::follower(host.http.0, &["--join-token=secret"]);
    let link = format!("{url}/?token=secret");
    let full = refusal_of(&["--join", &link]);
    assert!(full.contains("the host is full") && !full.contains("secret"), "{full}");
}

#[test]
fn a_join_that_cannot_work_says_why() {
    let server = Served::empty(&[]);
    assert_eq!(server.http.status()["lockstep"], Value::Null);
    let url = format!("http://{}", server.http.0);
    assert!(refusal_of(&["--join", &url]).contains("a host needs `--followers N`"));
    assert!(refusal(&["--join", &url]).contains("cannot be used with"));
    assert!(refusal_of(&["--join", &url.replace("http", "https")]).contains("no TLS"));
    assert!(refusal_of(&["--join", "http://127.0.0.1:port"]).contains("looks like"));
    assert!(refusal(&["--hold-for-joins"]).contains("--followers"));
}

#[test]
fn a_broken_websocket_ends_with_a_reason_and_harms_nobody_else() {
    let host = Served::empty(&["--followers=5"]);
    let follower = Served::follower(host.http.0, &[]);
    for (message, reason) in [
        (Message::text("hello"), "it is text"),
        (Message::binary(vec![1, 2, 3, 4, 5]), "it is damaged or cut off"),
    ] {
        let mut socket = network::open_socket(host.http.0);
        socket.send(message).unwrap();
        let heard = std::iter::from_fn(|| socket.read().ok()).flat_map(Message::into_data);
        assert!(String::from_utf8_lossy(&heard.collect::<Vec<_>>()).contains(reason), "{reason}");
    }
    // The head of a frame of 16 MiB, and then that of a frame whose bytes never come.
    let mut socket = network::open_socket(host.http.0);
    socket.get_mut().write_all(&[0x82, 0xff, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]).unwrap();
    host.logged("Message too long");
    let mut socket = network::open_socket(host.http.0);
    socket.read().unwrap();
    socket.get_mut().write_all(&[0x82, 0x90, 0, 0, 0, 0]).unwrap();
    drop(socket);
    host.logged("the connection was cut off");
    assert_agreed(&host, &[&follower]);
    assert!(!follower.log().contains("the host is lost"));
}

#[test]
fn a_game_with_no_server_of_its_own_follows_one_that_has() {
    use bevy_simloop::lockstep::{Acceptor, FollowerPlugin, HostPlugin, LockstepStatus};
    use bevy_simloop::server::{ServerPlugin, ServerSettings};

    let (mut settings, saves) = (ServerSettings::default(), tempfile::tempdir().unwrap());
    (settings.listen, settings.saves) = ("127.0.0.1:0".parse().unwrap(), saves.path().into());
    let [mut host, mut follower] = [(); 2].map(|()| bevy_simloop::Harness::new());
    host.add_plugins((ServerPlugin::bind(settings).unwrap(), HostPlugin::new(1)));
    let acceptor = host.finish_loading().get::<Acceptor>().clone();
    follower.add_plugins(FollowerPlugin::new(move || Ok(acceptor.connect_in_memory())));
    for _ in 0..10 {
        follower.frame(std::time::Duration::from_millis(20));
        host.frame(std::time::Duration::from_millis(20));
    }
    let status = follower.get::<LockstepStatus>();
    assert!(status.connected, "{:?}", status.error);
}

#[cfg(all(feature = "station", feature = "city"))]
#[test]
fn a_wrong_follower_shows_in_the_status_and_leaves_two_states_for_diff() {
    use bevy_ecs::prelude::*;
    use bevy_simloop::lockstep::{FollowerPlugin, LockstepStatus};
    use bevy_simloop::prelude::*;
    use bevy_simloop::{Pacer, city::CityPlugin, station::StationPlugin};

    let host = Served::of(&["--followers=1", "--check-every=10", "--paused"]);
    let url = host.http.0.to_string().parse().unwrap();
    let follower = FollowerPlugin::websocket(url).keep_desyncs_in(host.path("followers"));
    let rename = |mut all: ById<&mut Name>, clock: Res<SimClock>| {
        if clock.frame_index() == 1050 {
            all.iter_mut().take(1).for_each(|(_, mut name)| name.set("wrong"));
        }
    };
    let (mut app, mut pacer) = (bevy_app::App::new(), Pacer::default());
    app.add_plugins((SimLoopPlugins, StationPlugin, CityPlugin, follower));
    app.add_systems(GameSimulation, rename).start_simulation().unwrap();
    let mut run_until = |is_so: &dyn Fn(&World) -> bool| {
        crate::client::eventually(|| {
            pacer.frame(&mut app);
            is_so(app.world()).then_some(())
        });
    };
    run_until(&|world| world.resource::<LockstepStatus>().connected);
    host.http.step(100);
    run_until(&|_| host.log().contains("run `simloop diff"));
    run_until(&|world| world.resource::<SimClock>().frame_index() == 1124);

    let status = host.http.status();
    assert_eq!(status["hash"], bevy_simloop::StateHash::of(app.world()).unwrap().to_string());
    let desync = &status["lockstep"]["last_desync"];
    assert_eq!((&desync["frame"], &desync["agreed_frame"]), (&json!(1054), &json!(1044)));
    assert!(desync["entity"].is_u64() && desync["text"].as_str().unwrap().contains("wrong"));
    let folder = host.path(desync["folder"].as_str().unwrap());
    let mut diff = std::process::Command::new(env!("CARGO_BIN_EXE_simloop"));
    let output =
        diff.current_dir(folder).args(["diff", "host.simsave", "follower.simsave"]).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains(r#""corridor" -> "wrong""#));
}

//! Hosts and followers as real processes. The tests run these scenes briefly, and
//! `benches/lockstep.rs` at full length and with a stopwatch.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::network::{Reader, Relay};
use crate::client::eventually;
use crate::program::Served;

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// Pauses the host, and checks that each follower comes to its frame and hash with no repair.
#[track_caller]
pub fn assert_agreed(host: &Served, followers: &[&Served]) -> Value {
    host.http.order("pause");
    let hosts = host.http.status_when(|status| status["hash"].is_string());
    for follower in followers {
        let is_there =
            |status: &Value| status["frame"] == hosts["frame"] && status["hash"].is_string();
        let status = follower
            .http
            .status_when(|status| is_there(status) && status["paused_by"] == hosts["paused_by"]);
        assert_eq!(status["hash"], hosts["hash"], "{}", follower.log());
        assert_eq!(status["lockstep"]["desyncs"], 0, "{}", follower.log());
    }
    assert_eq!(hosts["lockstep"]["desyncs"], 0, "{}", host.log());
    hosts
}

/// Four followers with different threads and vector widths join the demo at different times, and all
/// send commands. One is killed and joins again. Returns the host's last status and their number.
pub fn four_followers(steps: u64, speed: &str) -> (Value, u64) {
    const MACHINES: [[&str; 2]; 4] = [
        ["--threads=1", "--simd=off"],
        ["--threads=2", "--simd=auto"],
        ["--threads=3", "--simd=off"],
        ["--threads=4", "--simd=auto"],
    ];
    let host = Served::of(&["--followers=4", "--threads=2", "--speed", speed]);
    let join = |machine: usize| Served::follower(host.http.0, &MACHINES[machine]);
    let (mut followers, mut sent) = (Vec::<Served>::new(), 0);
    for stage in 1..=6 {
        match stage {
            1..=4 => followers.push(join(followers.len())),
            5 => followers.remove(1).kill(),
            _ => followers.push(join(1)),
        }
        loop {
            for follower in &followers {
                sent += 1;
                let gas =
                    json!({ "do": "add-gas", "at": [20 + sent % 8, 16], "moles": { "n2": 0.5 } });
                let lamp = json!({ "do": "spawn", "kind": "load", "at": [24, 16], "watts": 1 });
                follower.http.command(if sent % 5 == 0 { lamp } else { gas }).json();
            }
            if count(&host.http.status()["steps"]) >= steps * stage / 6 {
                break;
            }
        }
    }
    let status = assert_agreed(&host, &followers.iter().collect::<Vec<_>>());
    assert_eq!(status["lockstep"]["followers"], 4);
    assert_eq!(host.log().matches("has left: ").count(), 1, "{}", host.log());
    (status, sent)
}

/// The time from sending each of some commands to a follower until its status shows that command.
pub fn delays(round_trip: Duration, jitter: Duration, commands: u32) -> Vec<Duration> {
    let host = Served::of(&["--followers=1"]);
    let relay = Relay::to(host.http.0, round_trip, jitter);
    let follower = Served::follower(relay.address, &[]);
    follower.http.status_when(|status| count(&status["steps"]) >= 120);
    let time = |index: u32| {
        // The commands should meet every phase of the steps and the packets.
        std::thread::sleep(Duration::from_millis(u64::from(index * 37 % 200)));
        let (name, started) = (format!("probe-{index}"), Instant::now());
        let spawn = json!({ "do": "spawn", "kind": "sensor", "name": name, "at": [24, 16] });
        follower.http.command(spawn).json();
        assert!(follower.http.status()["things"][&name].is_object());
        started.elapsed()
    };
    let delays = (0..commands).map(time).collect();
    assert_agreed(&host, &[&follower]);
    delays
}

/// The bytes that an idle follower gets at 1× for each simulated second, and those of its join.
pub fn idle_traffic(world: &[&str], steps: u64) -> (f64, u64) {
    let host = Served::of(&[world, &["--followers=1"]].concat());
    let relay = Relay::to(host.http.0, Duration::ZERO, Duration::ZERO);
    let follower = Served::follower(relay.address, &[]);
    let look = || (count(&host.http.status()["steps"]), relay.bytes_to_follower());
    let (first_step, joined) = look();
    std::thread::sleep(Duration::from_secs(steps / 60));
    let (last_step, bytes) = eventually(|| Some(look()).filter(|now| now.0 >= first_step + steps));
    assert_agreed(&host, &[&follower]);
    ((bytes - joined) as f64 * 60.0 / (last_step - first_step) as f64, joined)
}

/// The time that a paused host takes for `steps` steps, while so many connections read them.
pub fn time_with_readers(host: &Served, readers: usize, steps: u64) -> Duration {
    let all: Vec<Reader> = (0..readers).map(|_| Reader::connect(host.http.0)).collect();
    host.http.status_when(|status| {
        let each = status["lockstep"]["each"].as_array().unwrap();
        each.len() == readers && each.iter().all(|one| one["state"] == "following")
    });
    let started = Instant::now();
    host.http.step(steps);
    let took = started.elapsed();
    eventually(|| all.iter().all(|reader| reader.steps() == steps).then_some(()));
    took
}

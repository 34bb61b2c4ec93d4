//! Lockstep with real processes on loopback: a long game of four followers, the delay of a command,
//! an idle follower's traffic, and what 64 readers cost the host. It fails if a figure misses its aim.
//!
//! Words after `--` choose among `agree`, `delay`, `traffic` and `readers`.

#[allow(dead_code, reason = "it is the server tests' own")]
#[path = "../tests/server/client.rs"]
mod client;
#[path = "../tests/server/lockstep/network.rs"]
mod network;
#[allow(dead_code, reason = "it is the server tests' own")]
#[path = "../tests/server/program.rs"]
mod program;
#[path = "../tests/server/lockstep/scenes.rs"]
mod scenes;

use std::process::ExitCode;
use std::time::Duration;

use program::Served;

const LIVED_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/lived-in.toml");
const ROUNDS: usize = 15;

fn agree() -> bool {
    let (status, commands) = scenes::four_followers(100_000, "100");
    let (steps, hash) = (&status["steps"], &status["hash"]);
    println!(
        "four followers and the host have the hash {hash} after {steps} steps and {commands} commands"
    );
    true
}

fn delay() -> bool {
    let ms = Duration::from_millis;
    let mut delays = scenes::delays(ms(200), ms(20), 60);
    delays.sort();
    let [least, median, most] =
        [0, delays.len() / 2, delays.len() - 1].map(|at| delays[at].as_millis());
    println!(
        "a command shows after {median} ms ({least} to {most}), at a round trip of 200 ± 40; aim 300"
    );
    most <= 300
}

fn traffic() -> bool {
    let is_low = |(name, world): (&str, &[&str])| {
        let (bytes_per_s, join) = scenes::idle_traffic(world, 1200);
        println!(
            "an idle follower of {name} gets {bytes_per_s:.0} bytes a second, after {join}; aim 2,000"
        );
        bytes_per_s <= 2000.0
    };
    is_low(("the demo", &[])) & is_low(("the lived-in station", &[LIVED_IN]))
}

fn readers() -> bool {
    let host = Served::of(&[LIVED_IN, "--followers=64", "--paused"]);
    host.http.step(3000);
    let time = |readers, steps| scenes::time_with_readers(&host, readers, steps).as_secs_f64();
    // A round lasts about three seconds, so that it has several checks in it.
    let steps = 30 * (3.0 / time(0, 3000) * 100.0) as u64;
    let mut before = time(0, steps);
    let mut round = |_| {
        let (with, after) = (time(64, steps), time(0, steps));
        1.0 - (std::mem::replace(&mut before, after) + after) / 2.0 / with
    };
    let mut costs: Vec<f64> = (0..ROUNDS).map(|index| 100.0 * round(index)).collect();
    costs.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| costs[quarter * ROUNDS / 4]);
    let rate = steps as f64 / before;
    println!(
        "64 readers cost {median:.1}% (quartiles {low:.1} and {high:.1}) of {rate:.0} steps a second; aim 10"
    );
    median <= 10.0
}

fn main() -> ExitCode {
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, fn() -> bool); 4] =
        [("agree", agree), ("delay", delay), ("traffic", traffic), ("readers", readers)];
    let chosen =
        parts.iter().filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name));
    let missed = chosen.filter(|(_, run)| !run()).count();
    if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

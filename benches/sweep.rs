//! Sweeps of short runs of the demo: two cores against one, against a shell loop of `simloop run`,
//! and the memory of a long sweep against a short one. It needs Linux.
//!
//! Words after `--` choose among `speed` and `memory`. `SIMLOOP` can name an installed program by its
//! whole path: the one that is built with a benchmark starts Bevy's threads too, which slows the loop.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/demo.toml");
const STARTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/starter.toml");
const ROUNDS: usize = 5;
const RUNS: u64 = 200;

fn simloop() -> String {
    std::env::var("SIMLOOP").unwrap_or_else(|_| env!("CARGO_BIN_EXE_simloop").to_owned())
}

/// A new sweep of `runs` seeds, whose results go into `folder`.
fn sweep(folder: &Path, scenario: &str, runs: u64, ticks: u64, threads: u32) -> Command {
    let report = r#"["things.pilot.health", "power.consumed_j"]"#;
    let text =
        format!("scenario = {scenario:?}\nseeds = {runs}\nticks = {ticks}\nreport = {report}");
    fs::write(folder.join("sweep.toml"), text).unwrap();
    let _ = fs::remove_file(folder.join("sweep.csv"));
    let mut command = Command::new(simloop());
    command.args(["sweep", "sweep.toml", "--log=warn", &format!("--threads={threads}")]);
    command.current_dir(folder).stdout(Stdio::null());
    command
}

/// The same runs as two loops side by side, each on one thread, which is the fastest way by hand.
fn shell_loop(folder: &Path, ticks: u64) -> Command {
    let script = format!(
        r#"for half in 0 1; do
             for seed in $(seq $half 2 {}); do
               "$0" run "$1" --seed $seed --ticks {ticks} --threads 1 --json --log warn
             done >loop-$half.json &
           done; wait"#,
        RUNS - 1
    );
    let mut command = Command::new("sh");
    command.args(["-c", &script, &simloop(), DEMO]).current_dir(folder);
    command
}

fn seconds(mut command: Command) -> f64 {
    let started = Instant::now();
    assert!(command.status().unwrap().success());
    started.elapsed().as_secs_f64()
}

/// Both sides must have done the same work.
fn compare_hashes(folder: &Path) {
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let (rows, halves) = (read("sweep.csv"), [read("loop-0.json"), read("loop-1.json")]);
    assert_eq!(rows.lines().count() as u64, RUNS + 1);
    for (run, row) in rows.lines().skip(1).enumerate() {
        let hash = row.rsplit(',').nth(1).unwrap();
        assert!(hash.len() == 16 && halves[run % 2].lines().nth(run / 2).unwrap().contains(hash));
    }
}

fn speed(folder: &Path) {
    println!(
        "| ticks a run | runs a second on two cores | against one core | against the shell loop |"
    );
    println!("|---|---|---|---|");
    for ticks in [10, 120] {
        let rounds = [(); ROUNDS].map(|()| {
            let [one, two] =
                [1, 2].map(|threads| seconds(sweep(folder, DEMO, RUNS, ticks, threads)));
            let by_hand = seconds(shell_loop(folder, ticks));
            compare_hashes(folder);
            [RUNS as f64 / two, one / two, by_hand / two]
        });
        let [rate, cores, shell] = [0, 1, 2].map(|figure| {
            let mut figures = rounds.map(|round| round[figure]);
            figures.sort_by(f64::total_cmp);
            figures[ROUNDS / 2]
        });
        println!("| {ticks} | {rate:.0} | {cores:.2} | {shell:.2} |");
    }
}

/// The peak memory so far of a process and its children, added up.
fn peak_mib(process: &str) -> f64 {
    let read =
        |file: &str| fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let status = read("status");
    let kib = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
    let children: f64 =
        read(&format!("task/{process}/children")).split_whitespace().map(peak_mib).sum();
    kib.map_or(0.0, |kib| kib.parse::<f64>().unwrap() / 1024.0) + children
}

fn memory(folder: &Path) {
    println!("| runs | peak MiB, of the sweep and its two workers |\n|---|---|");
    for runs in [1_000, 100_000] {
        let (mut child, mut peak) = (sweep(folder, STARTER, runs, 10, 2).spawn().unwrap(), 0.0_f64);
        while child.try_wait().unwrap().is_none() {
            peak = peak.max(peak_mib(&child.id().to_string()));
            std::thread::sleep(Duration::from_millis(100));
        }
        let rows = fs::read_to_string(folder.join("sweep.csv")).unwrap();
        assert_eq!(rows.lines().filter(|row| row.ends_with(",ok")).count() as u64, runs);
        println!("| {runs} | {peak:.1} |");
    }
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let folder = tempfile::tempdir().unwrap();
    for (name, measure) in [("speed", speed as fn(&Path)), ("memory", memory)] {
        if words.is_empty() || words.iter().any(|word| word == name) {
            measure(folder.path());
        }
    }
}

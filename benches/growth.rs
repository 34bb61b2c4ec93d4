//! Whole runs of a small input and of ten times that, side by side, in time and peak memory.
//!
//! Each run is a process of its own: this program again, as `simloop`. Words after `--` choose the
//! scenes whose names hold them. Peak memory needs Linux.

#[path = "scenes/growth.rs"]
pub mod scenes;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use bevy_simloop::cli::Program;
use scenes::{SCENES, Scene};

/// Set for a run. It names the file that gets the process's status, with its peak memory.
const STATUS_FILE: &str = "SIMLOOP_GROWTH_STATUS";
const ROUNDS: usize = 3;

/// The seconds and the MiB of one run.
fn run(scene: &Scene, file: &Path) -> [f64; 2] {
    let status_file = file.with_extension("status");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("run").arg(file).env(STATUS_FILE, &status_file);
    let started = Instant::now();
    let ended = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(ended.code(), Some(scene.status), "{}", scene.name);
    let status = std::fs::read_to_string(status_file).unwrap();
    let kib = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
    [seconds, kib.map_or(f64::NAN, |kib| kib.parse::<f64>().unwrap() / 1024.0)]
}

fn main() -> ExitCode {
    if let Some(status_file) = std::env::var_os(STATUS_FILE) {
        let exit = Program::simloop().main();
        let status = std::fs::read("/proc/self/status").unwrap_or_default();
        std::fs::write(status_file, status).unwrap();
        return exit;
    }
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let is_wanted =
        |scene: &&Scene| words.is_empty() || words.iter().any(|word| scene.name.contains(word));
    let folder = tempfile::tempdir().unwrap();
    println!("| scene | n | s | s at 10 n | ratio | MiB | MiB at 10 n | ratio |");
    println!("|---|---|---|---|---|---|---|---|");
    for scene in SCENES.iter().filter(is_wanted) {
        let files = [scene.size, 10 * scene.size].map(|size| {
            let file = folder.path().join(format!("{}-{size}.toml", scene.name));
            std::fs::write(&file, (scene.text)(size)).unwrap();
            file
        });
        let rounds = [(); ROUNDS].map(|()| files.each_ref().map(|file| run(scene, file)));
        let [time, memory] = [(0, 3), (1, 0)].map(|(figure, decimals)| {
            let [small, large] = [0, 1].map(|size| {
                rounds.iter().map(|round| round[size][figure]).fold(f64::NAN, f64::min)
            });
            format!("{small:.decimals$} | {large:.decimals$} | {:.1}", large / small)
        });
        println!("| {} | {} | {time} | {memory} |", scene.name, scene.size);
    }
    ExitCode::SUCCESS
}

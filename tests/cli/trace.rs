//! `run --trace`, and both it and `bench` in a game. A trace sees the whole process, so only one
//! test takes one in this process.

use std::process::ExitCode;
use std::sync::{Barrier, Mutex};
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use serde_json::Value;

use crate::folder::Folder;

struct Slice {
    thread: String,
    start_ns: u64,
    end_ns: u64,
    event: Value,
}

/// The slices of a trace. The format wants those of a thread to nest.
fn slices(bytes: &[u8]) -> Vec<Slice> {
    let trace: Value = serde_json::from_slice(bytes).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let ns = |micros: &Value| (micros.as_f64().unwrap() * 1e3).round() as u64;
    let mut all = Vec::new();
    for thread in events.iter().filter(|event| event["name"] == "thread_name") {
        let own = events.iter().filter(|event| event["ph"] == "X" && event["tid"] == thread["tid"]);
        let mut own = Vec::from_iter(own.map(|event| Slice {
            thread: thread["args"]["name"].as_str().unwrap().to_owned(),
            start_ns: ns(&event["ts"]),
            end_ns: ns(&event["ts"]) + ns(&event["dur"]),
            event: event.clone(),
        }));
        own.sort_by_key(|slice| (slice.start_ns, u64::MAX - slice.end_ns));
        let mut open = Vec::new();
        for slice in &own {
            open.retain(|&end_ns| end_ns > slice.start_ns);
            assert!(open.iter().all(|&end_ns| slice.end_ns <= end_ns), "{}", slice.event);
            open.push(slice.end_ns);
        }
        all.extend(own);
    }
    all
}

fn named<'a>(slices: &'a [Slice], name: &str) -> Vec<&'a Slice> {
    slices.iter().filter(|slice| slice.event["name"] == name).collect()
}

#[test]
fn a_trace_has_each_step_and_tick_with_its_systems_and_changes_no_result() {
    let folder = Folder::with_room("ticks = 3");
    let report = folder.report(&["s.toml", "--trace", "t.json"]);
    assert!(report["hash"] == folder.report(&["s.toml"])["hash"] && report["profile"].is_null());
    let slices = slices(&folder.read("t.json"));
    let frames = named(&slices, "step").into_iter().map(|step| &step.event["args"]["frame"]);
    assert_eq!(Vec::from_iter(frames.cloned()), Vec::from_iter(1025..1025 + 90));
    let ticks = named(&slices, "tick");
    assert_eq!(ticks.len(), 3);
    for tick in ticks {
        let is_inside = |slice: &Slice| (tick.start_ns..tick.end_ns).contains(&slice.start_ns);
        assert!(
            slices.iter().any(|slice| is_inside(slice) && slice.event["args"]["phase"] == "Mix")
        );
    }
}

#[test]
fn a_trace_that_cannot_be_written_or_would_replace_an_input_is_refused() {
    let folder = Folder::with_room("");
    folder.refuses(&["s.toml", "--trace", "gone/t.json"], &["gone/t.json", "doesn't exist"]);
    folder.refuses(&["s.toml", "--trace", "s.toml"], &["overwritten"]);
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Thresh;

impl Job for Thresh {
    const NAME: &'static str = "farm \"thresh\"";
    type Snapshot = ();
    type Output = ();

    fn run(&self, (): &()) {}

    fn apply(&self, _: JobResult<()>, _: &mut World) {}
}

/// Each thread of the pool has to take one batch.
fn harvest(pool: Res<Pool>, mut jobs: ResMut<Jobs>, mut commands: Commands) {
    let all_here = Barrier::new(pool.threads());
    pool.for_each(0..pool.threads(), |_| _ = all_here.wait());
    jobs.request(JobRequest::new(Thresh, ().into()).due_in(2)).unwrap();
    commands.spawn_empty();
}

/// The thread of each run of `rest`.
static RESTED_ON: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// It takes long enough to be run beside another system.
fn rest() {
    std::thread::sleep(Duration::from_millis(1));
    RESTED_ON.lock().unwrap().push(std::thread::current().name().unwrap().to_owned());
}

#[test]
fn a_game_gets_bench_and_a_trace_with_its_systems_passes_and_jobs_on_their_threads() {
    let farm = |words: &[&str]| {
        let plugin = |app: &mut App| {
            _ = app
                .add_job::<Thresh>()
                .add_systems(Tick, harvest)
                .add_systems(GameSimulation, (rest, rest))
        };
        let demo = Scenario::parse("farm.toml", "ticks = 1").unwrap();
        let words = ["farm", "--threads", "2", "--overlap", "--log", "off"].iter().chain(words);
        Program::new()
            .with_plugin(move || plugin)
            .with_demo(demo)
            .main_with(words.map(Into::into).collect())
    };
    assert_eq!(farm(&["bench", "--repeats", "3"]), ExitCode::SUCCESS);

    let folder = Folder::new();
    let file = folder.path("t.json");
    RESTED_ON.lock().unwrap().clear();
    assert_eq!(
        farm(&["run", "--steps", "70", "--trace", file.to_str().unwrap()]),
        ExitCode::SUCCESS
    );
    let slices = slices(&folder.read("t.json"));
    let count = |name, thread: &str| {
        named(&slices, name).iter().filter(|slice| slice.thread.starts_with(thread)).count()
    };
    let stepping = &named(&slices, "step")[0].thread;
    assert_eq!(count("commands of harvest", stepping), 2);
    assert_eq!([count("harvest", stepping), count("pass of harvest", stepping)], [2, 2]);
    assert_eq!(
        [count("pass of harvest", "simloop-pool"), count(Thresh::NAME, "simloop-job")],
        [2, 2]
    );
    let on_pool = RESTED_ON.lock().unwrap().iter().filter(|thread| *thread != stepping).count();
    let rests = |thread| count("rest", thread) + count("rest #2", thread);
    assert!(on_pool > 0, "no system ran beside another");
    assert_eq!([rests("simloop-pool"), rests(stepping)], [on_pool, 140 - on_pool]);
}

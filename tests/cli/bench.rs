//! `bench`: its figures fit together, and `--against` judges them. No test depends on a time.

use serde_json::{Value, json};

use crate::folder::{Ended, Folder};

const HEATED: &str = "ticks = 4\ncable = [{ from = [1, 1] }]
thing = [{ kind = 'generator', at = [1, 1], watts = 9 }, { kind = 'load', at = [1, 1], watts = 9 }]";

fn bench(folder: &Folder, args: &[&str]) -> Ended {
    folder.simloop(&[&["bench", "s.toml", "--repeats", "3"], args].concat())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn the_result_has_every_figure_and_is_of_the_same_world_as_a_run() {
    let folder = Folder::with_room(HEATED);
    let ended = bench(&folder, &["--json", "--threads", "3"]);
    assert!(ended.status == Some(0) && !ended.stderr.contains("different states"), "{ended:?}");
    let result: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!(result["hash"], folder.report(&["s.toml"])["hash"]);
    assert!(result["steps"] == 120 && result["ticks"] == 4 && result["repeats"] == 3, "{result}");

    let rows = result["by_threads"].as_array().unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["threads"])), [1, 2, 3]);
    let rate = |of: &Value| number(&of["steps_per_second"]);
    for row in rows {
        assert_eq!(row["steps_per_second"], row["samples"][1]);
        assert!((number(&row["ticks_per_second"]) * 30.0 / rate(row) - 1.0).abs() < 1e-9);
        assert_eq!(row["gain"], rate(row) / rate(&rows[0]));
    }
    assert!(rate(&result) == rate(&rows[2]) && result["spread"] == rows[2]["spread"]);
    for times in [&result["step_ms"], &result["tick_ms"]] {
        assert!([0.0, number(&times["p50"]), number(&times["p99"])].is_sorted_by(|a, b| a <= b));
    }
    for key in ["phases", "systems"] {
        let shares = result[key].as_array().unwrap().iter().map(|entry| number(&entry["share"]));
        assert!(shares.clone().rev().is_sorted() && shares.len() > 3, "{}", result[key]);
        assert!((0.0..=1.0).contains(&shares.sum::<f64>()), "{}", result[key]);
    }
    assert_eq!(result["peak_memory_mib"].is_number(), cfg!(target_os = "linux"));
}

/// A result whose machine was so slow that it can explain no slowdown, or so fast that it can
/// explain no gain.
fn earlier(steps_per_second: f64, spread: f64) -> String {
    let machine = if steps_per_second > 1.0 { 1e-9 } else { 1e15 };
    let row = json!({
        "threads": 1.0, "steps_per_second": steps_per_second, "spread": spread, "machine_speed": machine,
    });
    format!("\u{feff}{:#}\r\n", json!({ "by_threads": [row] }))
}

#[test]
fn only_a_slowdown_beyond_the_noise_fails() {
    let folder = Folder::with_room(HEATED);
    for (rate, spread, status, verdict) in
        [(1e15, 0.01, 1, "slower"), (1e15, 50.0, 0, "no change"), (1e-6, 0.01, 0, "faster")]
    {
        folder.write("old.json", earlier(rate, spread));
        let ended = bench(&folder, &["--threads", "1", "--against", "old.json"]);
        assert_eq!(ended.status, Some(status), "{ended:?}");
        let verdict = format!("against old.json: {verdict}");
        for words in [&verdict, "ticks a second", "p99", "peak memory", "gain", "Mix", "differ in"]
        {
            assert!(ended.stdout.contains(words), "no {words} in {}", ended.stdout);
        }
    }
}

#[test]
fn a_result_can_be_compared_with_the_one_before() {
    let folder = Folder::with_room(HEATED);
    folder.write("old.json", bench(&folder, &["--threads", "1", "--json"]).stdout);
    let ended = bench(&folder, &["--threads", "1", "--json", "--against", "old.json"]);
    let against = &serde_json::from_str::<Value>(&ended.stdout).unwrap()["against"];
    assert_eq!(against["differs_in"], json!([]));
    assert_eq!(ended.status, Some((against["verdict"] == "slower").into()));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = Folder::with_room(HEATED);
    folder.write("empty", "").write("report", folder.report(&["s.toml"]).to_string());
    folder.write("zero", earlier(0.0, 0.0));
    for (args, words) in [
        (["--against", "gone"], "gone: "),
        (["--against", "empty"], "not a result of `bench --json`"),
        (["--against", "report"], "no `by_threads`"),
        (["--against", "zero"], "`steps_per_second`"),
        (["--ticks", "0"], "no step to time"),
    ] {
        let ended = bench(&folder, &args);
        assert!(ended.status == Some(2) && ended.stderr.contains(words), "{ended:?}");
    }
}

#[test]
fn a_refused_event_is_bad_input_as_it_is_for_run() {
    let folder = Folder::new();
    let event = "event = [{ tick = 0, do = 'remove', name = 'nobody' }]";
    folder.write("s.toml", format!("ticks = 2\nstation.layout = '.'\n{event}"));
    let ended = bench(&folder, &[]);
    assert!(ended.status == Some(2) && ended.stderr.contains("s.toml:3"), "{ended:?}");
}

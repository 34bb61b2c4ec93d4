//! Compares a result with an earlier one, on each number of threads that both have.
//!
//! The noise is taken from the spread of single repeats, not from that of their mean: repeats in
//! one process share its luck, so more of them don't make a small change real.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::number;
use crate::scenario::{FileError, read_text};

pub(super) const SLOWER: &str = "slower";
const FASTER: &str = "faster";
pub(super) const UNCHANGED: &str = "unchanged";
/// Two processes differ by about this much through their layout in memory alone.
const LEAST_NOISE: f64 = 0.05;
/// The standard deviations that a change must pass.
const DEVIATIONS: f64 = 2.0;

pub(super) struct Earlier {
    path: PathBuf,
    result: Value,
}

fn rows(result: &Value) -> &[Value] {
    result["by_threads"].as_array().map_or(&[], Vec::as_slice)
}

impl Earlier {
    pub(super) fn read(path: &Path) -> Result<Self, FileError> {
        let refuse = |cause: String| {
            FileError::new(path, format!("not a result of `bench --json`: {cause}"))
        };
        let result: Value =
            serde_json::from_str(&read_text(path)?).map_err(|error| refuse(error.to_string()))?;
        if !rows(&result).iter().any(|row| row["threads"] == 1.0) {
            return Err(refuse("it has no `by_threads` with a row for one thread".to_owned()));
        }
        for row in rows(&result) {
            let least = f64::MIN_POSITIVE;
            for (key, least) in
                [("steps_per_second", least), ("machine_speed", least), ("spread", 0.0)]
            {
                if !row[key].as_f64().is_some_and(|value| value >= least) {
                    return Err(refuse(format!("`{key}` in `by_threads` is {}", row[key])));
                }
            }
        }
        Ok(Self { path: path.to_owned(), result })
    }

    /// The `against` of `result`. One number of threads that is slower makes the whole so.
    pub(super) fn compare(&self, result: &Value) -> Value {
        let compared = rows(result).iter().filter_map(|now| {
            let before =
                rows(&self.result).iter().find(|row| row["threads"] == number(&now["threads"]))?;
            Some(compare_row(before, now))
        });
        let compared: Vec<Value> = compared.collect();
        let is_found = |verdict: &&str| compared.iter().any(|row| row["verdict"] == *verdict);
        let verdict = [SLOWER, FASTER].into_iter().find(is_found).unwrap_or(UNCHANGED);
        let differing = ["steps", "hash", "simd", "overlap"].into_iter();
        json!({
            "file": self.path.to_string_lossy(),
            "verdict": verdict,
            "differs_in": differing.filter(|&key| self.result[key] != result[key]).collect::<Value>(),
            "by_threads": compared,
        })
    }
}

fn compare_row(before: &Value, now: &Value) -> Value {
    let [change, machine] = ["steps_per_second", "machine_speed"]
        .map(|key| (number(&now[key]) / number(&before[key])).ln());
    let spread = number(&before["spread"]).hypot(number(&now["spread"]));
    // As far as the machine's own speed has moved the same way, that may be the whole cause.
    let noise = (DEVIATIONS * spread).max(LEAST_NOISE) + (machine * change.signum()).max(0.0);
    let verdict = match change {
        _ if change < -noise => SLOWER,
        _ if change > noise => FASTER,
        _ => UNCHANGED,
    };
    json!({
        "threads": now["threads"],
        "steps_per_second": before["steps_per_second"],
        "change": change.exp_m1(),
        "noise": noise.copysign(change).exp_m1().abs(),
        "machine_change": machine.exp_m1(),
        "verdict": verdict,
    })
}

#[test]
fn a_change_is_called_only_beyond_the_spread_and_the_change_of_the_machine() {
    let row = |rate: f64, spread: f64, machine: f64| json!({ "steps_per_second": rate, "spread": spread, "machine_speed": machine });
    for (rate, spread, machine, verdict) in [
        (97.0, 0.0, 1.0, UNCHANGED),
        (103.0, 0.0, 1.0, UNCHANGED),
        (93.0, 0.01, 1.0, SLOWER),
        (107.0, 0.01, 1.0, FASTER),
        (80.0, 0.1, 1.0, UNCHANGED),
        (70.0, 0.1, 1.0, SLOWER),
        (50.0, 0.01, 0.5, UNCHANGED),
        (40.0, 0.01, 0.5, SLOWER),
        (200.0, 0.01, 2.0, UNCHANGED),
        (90.0, 0.01, 2.0, SLOWER),
        (100.0, 0.01, 2.0, UNCHANGED),
    ] {
        let compared = compare_row(&row(100.0, spread, 1.0), &row(rate, spread, machine));
        assert_eq!(compared["verdict"], verdict, "{compared}");
        let is_beyond = number(&compared["change"]).abs() > number(&compared["noise"]);
        assert_eq!(is_beyond, verdict != UNCHANGED, "{compared}");
    }
}

//! The result of a benchmark, for people.

use serde_json::Value;

use super::compare::UNCHANGED;
use super::number;
use crate::cli::summary::{faults, list, plain, row};

/// How many of the costliest phases, and of the costliest systems, are shown.
const MOST_SHOWN: usize = 10;

fn percent(share: &Value) -> f64 {
    100.0 * number(share)
}

pub(super) fn describe(result: &Value) -> String {
    let [scenario, steps, ticks, repeats, threads, simd, step_rate, tick_rate] = [
        "scenario",
        "steps",
        "ticks",
        "repeats",
        "threads",
        "simd",
        "steps_per_second",
        "ticks_per_second",
    ]
    .map(|key| plain(&result[key]));
    let memory = match &result["peak_memory_mib"] {
        Value::Null => "not known on this system".to_owned(),
        mib => format!("{} MiB", plain(mib)),
    };
    let mut lines = vec![
        format!(
            "{step_rate} steps a second, {tick_rate} ticks a second, spread ±{:.1}%",
            percent(&result["spread"])
        ),
        format!(
            "{scenario}: steps {steps}, ticks {ticks}, repeats {repeats}, threads {threads}, simd {simd}\n"
        ),
        row("step_ms", &result["step_ms"]),
        row("tick_ms", &result["tick_ms"]),
        row("peak memory", &memory.into()),
        format!(
            "\n{:>8}{:>16}{:>16}{:>9}{:>8}",
            "threads", "steps a second", "ticks a second", "spread", "gain"
        ),
    ];
    for row in list(&result["by_threads"]) {
        let [threads, steps, ticks] =
            ["threads", "steps_per_second", "ticks_per_second"].map(|key| plain(&row[key]));
        let (spread, gain) = (format!("±{:.1}%", percent(&row["spread"])), number(&row["gain"]));
        lines.push(format!("{threads:>8}{steps:>16}{ticks:>16}{spread:>9}{gain:>7.2}×"));
    }
    lines.extend(costliest("phase", list(&result["phases"])));
    lines.extend(costliest("system", list(&result["systems"])));
    lines.extend(faults(&result["faults"]));
    lines.extend(result.get("against").map(comparison).unwrap_or_default());
    lines.join("\n")
}

fn costliest(title: &str, entries: &[Value]) -> Vec<String> {
    let line = |entry: &Value| {
        let name = plain(&entry["name"]).replace("bevy_simloop::", "");
        let place = entry.get("schedule").map(|schedule| format!(" in {}", plain(schedule)));
        let (share, total_ms) = (percent(&entry["share"]), number(&entry["total_ms"]));
        format!("{share:>7.1}%{total_ms:>16.3}  {name}{}", place.unwrap_or_default())
    };
    let title =
        (!entries.is_empty()).then(|| format!("\n{:>8}{:>16}  {title}", "share", "ms a run"));
    title.into_iter().chain(entries.iter().take(MOST_SHOWN).map(line)).collect()
}

fn comparison(against: &Value) -> Vec<String> {
    let verdict = |of: &Value| match plain(&of["verdict"]) {
        verdict if verdict == UNCHANGED => "no change beyond the noise".to_owned(),
        verdict => verdict,
    };
    let mut lines = vec![
        format!("\nagainst {}: {}", plain(&against["file"]), verdict(against)),
        format!(
            "{:>8}{:>16}{:>10}{:>9}{:>10}",
            "threads", "steps before", "change", "noise", "machine"
        ),
    ];
    for row in list(&against["by_threads"]) {
        let [threads, before] = ["threads", "steps_per_second"].map(|key| plain(&row[key]));
        let [change, noise, machine] =
            ["change", "noise", "machine_change"].map(|key| percent(&row[key]));
        let verdict = verdict(row);
        lines.push(format!(
            "{threads:>8}{before:>16}{change:>+9.1}%{noise:>8.1}%{machine:>+9.1}%  {verdict}"
        ));
    }
    let differing: Vec<String> = list(&against["differs_in"]).iter().map(plain).collect();
    if !differing.is_empty() {
        lines.push(format!(
            "The two did not do the same work: they differ in {}.",
            differing.join(", ")
        ));
    }
    lines
}

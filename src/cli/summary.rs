//! The report, for people. It lays out any plugin's readings, since their keys carry the units.

use bevy_ecs::prelude::*;
use indicatif::HumanCount;
use serde_json::{Map, Value};

use crate::SimClock;

const WIDTH: usize = 100;
const LABEL: usize = 14;
const MOST_ROWS: usize = 24;
const IN_HEADLINE: [&str; 10] = [
    "frame",
    "tick",
    "hash",
    "threads",
    "simd",
    "steps",
    "wall_seconds",
    "steps_per_second",
    "faults",
    "profile",
];

pub(super) fn describe(report: &Map<String, Value>, world: &World) -> String {
    let clock = world.resource::<SimClock>();
    let rate = report["steps_per_second"].as_f64().unwrap_or(0.0);
    let mut lines = vec![
        format!(
            "{} steps in {} s: {} steps a second, {} ticks a second, {}× real time",
            plain(&report["steps"]),
            plain(&report["wall_seconds"]),
            number(rate),
            number(rate / f64::from(clock.steps_per_tick())),
            number(rate / f64::from(clock.steps_per_second())),
        ),
        ["frame", "tick", "hash", "threads", "simd"]
            .map(|key| format!("{key} {}", plain(&report[key])))
            .join(", "),
    ];
    for (key, value) in report.iter().filter(|(key, _)| !IN_HEADLINE.contains(&key.as_str())) {
        match value.as_object() {
            Some(table) if table.is_empty() => {}
            Some(table) if table.values().all(Value::is_object) => {
                lines.push(format!("\n{key}"));
                let rows = table
                    .iter()
                    .map(|(name, values)| row(&format!("  {}", name.escape_debug()), values));
                lines.extend(rows.take(MOST_ROWS).chain(left_out(table.len())));
            }
            _ => lines.push(format!("\n{}", row(key, value))),
        }
    }
    lines.extend(faults(&report["faults"]));
    lines.extend(report.get("profile").map(profile).unwrap_or_default());
    lines.join("\n")
}

fn left_out(rows: usize) -> Option<String> {
    (rows > MOST_ROWS).then(|| format!("  and {} more; `--json` has them all", rows - MOST_ROWS))
}

/// Lays out a label and its values, wrapped to the width of the summary.
pub(super) fn row(label: &str, value: &Value) -> String {
    let mut items = Vec::new();
    flatten("", value, &mut items);
    let mut text = format!("{label:<0$} ", LABEL - 1);
    let mut column = text.chars().count();
    for (index, item) in items.iter().enumerate() {
        let length = item.chars().count();
        if index > 0 && column + length + 2 > WIDTH {
            text += &format!(",\n{:LABEL$}", "");
            column = LABEL;
        } else if index > 0 {
            text += ", ";
            column += 2;
        }
        text += item;
        column += length;
    }
    text
}

/// Lists each value under `value` with its path. Inside a nested table, such as the moles of each
/// gas, zeros are left out.
fn flatten(path: &str, value: &Value, items: &mut Vec<String>) {
    match value {
        Value::Object(table) => {
            for (key, value) in table.iter().filter(|(_, value)| path.is_empty() || **value != 0.0)
            {
                flatten(format!("{path}.{key}").trim_start_matches('.'), value, items);
            }
        }
        value => items.push(format!("{path} {}", plain(value)).trim_start().to_owned()),
    }
}

pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.escape_debug().to_string(),
        Value::Null => "none".to_owned(),
        other => other.as_f64().map_or_else(|| other.to_string(), number),
    }
}

/// Four significant digits, or every digit of a larger whole part.
fn number(value: f64) -> String {
    let size = value.abs();
    if size != 0.0 && !(1e-3..1e15).contains(&size) {
        format!("{value:.3e}")
    } else if size >= 1000.0 || value.fract() == 0.0 {
        format!("{}{}", if value < 0.0 { "-" } else { "" }, HumanCount(size.round() as u64))
    } else {
        let decimals = (3.0 - size.log10().floor()) as usize;
        format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn faults(faults: &Value) -> Vec<String> {
    let line = |fault: &Value| {
        let [who, place, count, step] =
            ["who", "where", "count", "step"].map(|key| plain(&fault[key]));
        let fate = if fault["quarantined"] == true { ", quarantined" } else { "" };
        let message = fault["message"].as_str().unwrap_or_default();
        format!("  {who} in {place}, {count}× from step {step}{fate}: {message}")
    };
    let faults = list(faults);
    let title = (!faults.is_empty()).then(|| "\nfaults".to_owned());
    title
        .into_iter()
        .chain(faults.iter().take(MOST_ROWS).map(line))
        .chain(left_out(faults.len()))
        .collect()
}

fn profile(profile: &Value) -> Vec<String> {
    let mut lines = vec![format!("\n{}", row("step_ms", &profile["step_ms"]))];
    if profile["backlog"]["max_depth"] != 0 {
        lines.push(row("backlog", &profile["backlog"]));
    }
    let ms = |value: &Value| value.as_f64().unwrap_or(0.0);
    let phases: Vec<_> =
        list(&profile["phases"]).iter().filter(|phase| phase["total_ms"] != 0.0).collect();
    if !phases.is_empty() {
        lines.push(format!("\n{:>12}  phase", "total ms"));
    }
    for phase in phases {
        lines.push(format!("{:>12.3}  {}", ms(&phase["total_ms"]), plain(&phase["name"])));
    }
    lines.push(format!("\n{:>12}{:>10}{:>12}  system", "total ms", "max ms", "runs"));
    let systems = list(&profile["systems"]);
    for system in systems.iter().take(MOST_ROWS) {
        let [runs, name, schedule] = ["runs", "name", "schedule"].map(|key| plain(&system[key]));
        let (total, longest) = (ms(&system["total_ms"]), ms(&system["max_ms"]));
        let name = name.replace("bevy_simloop::", "");
        lines.push(format!("{total:>12.3}{longest:>10.3}{runs:>12}  {name} in {schedule}"));
    }
    lines.extend(left_out(systems.len()));
    lines
}

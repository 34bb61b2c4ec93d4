//! What a sweep has found, gathered row by row in memory that doesn't grow.

use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::plan::Plan;
use super::row::{OK, Row};

/// The rows of a sweep's file, in a few lines. It prints as `simloop sweep` ends.
#[derive(Clone, Debug)]
pub struct Summary {
    runs: u64,
    /// The runs that the file has.
    rows: Range<u64>,
    /// Where the share ends.
    end: u64,
    /// How many rows were there at the start.
    kept: u64,
    started: Instant,
    took: Duration,
    readings: Vec<Reading>,
    failures: Vec<Failures>,
}

/// The numbers in one reported column. `true` counts as 1 and `false` as 0.
#[derive(Clone, Debug)]
struct Reading {
    path: String,
    /// Whether no row has had a value for it.
    is_blank: bool,
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
}

/// The runs that failed in one way.
#[derive(Clone, Debug)]
struct Failures {
    kind: String,
    count: u64,
    first_run: u64,
    first_reason: String,
}

impl Summary {
    /// How many rows the file has, those of earlier calls included.
    pub fn rows(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// How many of them are not `ok`.
    pub fn failed(&self) -> u64 {
        self.failures.iter().map(|failures| failures.count).sum()
    }

    /// The runs that were asked for and have no row. Only a signal leaves any.
    pub fn runs_left(&self) -> Range<u64> {
        self.rows.end..self.end.max(self.rows.end)
    }

    pub(super) fn new(plan: &Plan, share: Range<u64>) -> Self {
        let (min, max) = (f64::NAN, f64::NAN);
        let reading = |path: &String| Reading {
            path: path.clone(),
            is_blank: true,
            count: 0,
            sum: 0.0,
            min,
            max,
        };
        Self {
            runs: plan.runs(),
            rows: share.start..share.start,
            end: share.end,
            kept: 0,
            started: Instant::now(),
            took: Duration::ZERO,
            readings: plan.report.iter().map(reading).collect(),
            failures: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, run: u64, row: &Row) {
        self.rows = if self.rows.is_empty() { run } else { self.rows.start }..run + 1;
        let [cells @ .., _, status] = &row[..] else { return };
        for (reading, cell) in self.readings.iter_mut().rev().zip(cells.iter().rev()) {
            reading.is_blank &= cell.is_empty();
            let number = cell.parse().or_else(|_| cell.parse::<bool>().map(f64::from));
            if let Some(number) = number.ok().filter(|number| number.is_finite()) {
                (reading.count, reading.sum) = (reading.count + 1, reading.sum + number);
                (reading.min, reading.max) = (reading.min.min(number), reading.max.max(number));
            }
        }
        let (kind, reason) = status.split_once(": ").unwrap_or_default();
        match self.failures.iter_mut().find(|failures| failures.kind == kind) {
            _ if status == OK => {}
            Some(failures) => failures.count += 1,
            None => {
                let (kind, first_reason) = (kind.to_owned(), reason.to_owned());
                self.failures.push(Failures { kind, count: 1, first_run: run, first_reason });
            }
        }
    }

    /// Notes that the rows so far were there already, and returns their runs.
    pub(super) fn keep_rows(&mut self) -> Range<u64> {
        self.kept = self.rows();
        self.rows.clone()
    }

    pub(super) fn finish(self) -> Self {
        Self { took: self.started.elapsed(), ..self }
    }

    /// The command that repeats the first run that failed.
    #[cfg(feature = "cli")]
    pub(crate) fn repeat_first_failure(&self, plan: &Plan, program: &str) -> Option<String> {
        let run = self.failures.first()?.first_run;
        Some(format!(
            "run {run} alone: {program} {} --seed {}",
            plan.arguments(run),
            plan.seed(run)
        ))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn to_json(&self) -> serde_json::Value {
        use serde_json::{Value, json};
        let failed = self.failures.iter().map(|failures| (&*failures.kind, failures.count));
        let readings =
            self.readings.iter().map(|Reading { path, count, sum, min, max, .. }| {
                (
                    &**path,
                    json!({ "count": count, "min": min, "mean": sum / *count as f64, "max": max }),
                )
            });
        json!({
            "runs": self.runs,
            "first_run": self.rows.start,
            "rows": self.rows(),
            "kept": self.kept,
            "ok": self.rows() - self.failed(),
            "failed": failed.collect::<Value>(),
            "wall_seconds": self.took.as_secs_f64(),
            "report": readings.collect::<Value>(),
        })
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, new, seconds) = (self.rows(), self.rows() - self.kept, self.took.as_secs_f64());
        write!(
            f,
            "{rows} of {} runs: {} ok, {} not. ",
            self.runs,
            rows - self.failed(),
            self.failed()
        )?;
        if self.kept > 0 {
            write!(f, "{} had their rows already, and ", self.kept)?;
        }
        write!(f, "{new} ran in {seconds:.1} s")?;
        for Failures { kind, count, first_run, first_reason } in &self.failures {
            write!(f, "\n  {kind} in {count}, first in run {first_run}: {first_reason}")?;
        }
        for blank in self.readings.iter().filter(|reading| reading.is_blank && rows > 0) {
            write!(f, "\n  no run has a value for `{}`", blank.path)?;
        }
        let readings = self.readings.iter().filter(|reading| reading.count > 0);
        if let Some(width) = readings.clone().map(|reading| reading.path.chars().count()).max() {
            write!(f, "\n\n{:width$} {:>13} {:>13} {:>13}", "", "min", "mean", "max")?;
            for Reading { path, count, sum, min, max, .. } in readings {
                let [min, mean, max] = [*min, sum / *count as f64, *max].map(six_digits);
                write!(f, "\n{path:width$} {min:>13} {mean:>13} {max:>13}")?;
            }
        }
        Ok(())
    }
}

fn six_digits(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    match rounded == 0.0 || (1e-4..1e12).contains(&rounded.abs()) {
        true => rounded.to_string(),
        false => format!("{rounded:e}"),
    }
}

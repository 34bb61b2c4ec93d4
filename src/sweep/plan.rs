//! A sweep file, and the seed and values that each run's number stands for.
//!
//! The seed changes from run to run, then the last varied path, and the first one most slowly.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::axis::Axis;
use crate::InputError;
use crate::input::read;
use crate::scenario::{FileError, Scenario, drop_empty_fractions};

pub(super) const MOST_RUNS: u64 = 10_000_000;
const KEYS: [&str; 6] = ["scenario", "seeds", "ticks", "report", "vary", "time_limit_s"];

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The sweep file. It is no scenario, but is read like one, with errors that name the line.
    pub file: Scenario,
    pub base: Scenario,
    seeds: Seeds,
    pub(super) ticks: Option<u64>,
    pub(super) report: Vec<String>,
    pub(super) axes: Vec<Axis>,
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Debug)]
enum Seeds {
    Below(u64),
    List(Vec<u64>),
}

impl Plan {
    /// `demo` stands in if the file names no scenario.
    pub fn open(path: &Path, demo: Option<&Scenario>) -> Result<Self, FileError> {
        let file = Scenario::open(path)?;
        let at = |key, error: InputError| file.locate(&error.under(key));
        if let Some(key) = file.keys().find(|key| !KEYS.contains(key)) {
            return Err(at(key, InputError::unknown("key of a sweep", key, KEYS)));
        }
        let base = match (file.get("scenario"), demo) {
            (Some(name), _) => {
                let name: String = read(name).map_err(|error| at("scenario", error))?;
                let read = file.read_file(&name);
                let (path, text) = read.map_err(|error| at("scenario", InputError::new(error)))?;
                Scenario::parse(path, text)?
            }
            (None, Some(demo)) if file.keys().next().is_some() => {
                tracing::info!("{} names no `scenario`, so it runs the demo", path.display());
                demo.clone()
            }
            (None, _) => return Err(FileError::new(path, "the key `scenario` is missing")),
        };
        Self::new(file, base.remembering_files(Vec::new()))
    }

    pub fn new(file: Scenario, base: Scenario) -> Result<Self, FileError> {
        let seed = base.get("seed").map_or(Ok(0), read).map_err(|error| error.under("seed"));
        let seeds = Seeds::List(vec![seed.map_err(|error| base.locate(&error))?]);
        let (report, axes) = (Vec::new(), Vec::new());
        let mut plan = Self { file, base, seeds, ticks: None, report, axes, time_limit: None };
        for key in KEYS {
            plan.read_key(key).map_err(|error| plan.file.locate(&error.under(key)))?;
        }
        let runs = plan.axes.iter().map(|axis| axis.len() as f64).product::<f64>();
        match runs * plan.seeds() as f64 {
            runs if runs <= MOST_RUNS as f64 => Ok(plan),
            runs => Err(plan.error(format!("its {runs:.0} runs are past the limit of 10,000,000"))),
        }
    }

    fn read_key(&mut self, key: &str) -> Result<(), InputError> {
        let Some(value) = self.file.get(key) else { return Ok(()) };
        let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        match key {
            "seeds" if value.is_array() => {
                let seed = |(index, seed)| read(seed).map_err(|error| error.under(index));
                self.seeds =
                    Seeds::List(entries.iter().enumerate().map(seed).collect::<Result<_, _>>()?);
            }
            "seeds" => self.seeds = Seeds::Below(read(value)?),
            "ticks" => self.ticks = Some(read(value)?),
            "report" => {
                for (index, path) in entries.iter().enumerate() {
                    self.report.push(read(path).map_err(|error| error.under(index))?);
                }
            }
            "vary" => Axis::read_all(value, &[key.to_owned()], &mut self.axes)?,
            "time_limit_s" => self.time_limit = Some(Self::time_limit(value.as_f64())?),
            _ => {}
        }
        if self.seeds() == 0 {
            Err(InputError::new("there must be at least one seed"))
        } else if self.ticks.is_some()
            && self.axes.iter().any(|axis| axis.path.eq_ignore_ascii_case("ticks"))
        {
            Err(InputError::new("`ticks` is both given and varied").under("ticks"))
        } else {
            Ok(())
        }
    }

    pub fn time_limit(seconds: Option<f64>) -> Result<Duration, InputError> {
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        (limit.filter(|limit| !limit.is_zero()))
            .ok_or_else(|| InputError::new("expected a number of seconds above 0"))
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> FileError {
        FileError::new(self.file.path(), cause)
    }

    pub(super) fn no_such_run(&self) -> FileError {
        self.error(format!("it has only the runs 0..{}", self.runs()))
    }

    pub(super) fn seeds(&self) -> u64 {
        match &self.seeds {
            Seeds::Below(count) => *count,
            Seeds::List(list) => list.len() as u64,
        }
    }

    pub(super) fn runs(&self) -> u64 {
        self.seeds() * self.axes.iter().map(Axis::len).product::<u64>()
    }

    pub(super) fn seed(&self, run: u64) -> u64 {
        match &self.seeds {
            Seeds::Below(count) => run % count,
            Seeds::List(list) => list[run as usize % list.len()],
        }
    }

    /// How many runs lie between one value of the axis at `place` and its next.
    pub(super) fn stride(&self, place: usize) -> u64 {
        self.seeds() * self.axes[place + 1..].iter().map(Axis::len).product::<u64>()
    }

    /// Each axis, with the index of its value in `run`.
    pub(super) fn point(&self, run: u64) -> impl Iterator<Item = (&Axis, u64)> {
        let axes = self.axes.iter().enumerate();
        axes.map(move |(place, axis)| (axis, run / self.stride(place) % axis.len()))
    }

    pub(super) fn scenario(&self, run: u64) -> Result<Scenario, FileError> {
        let mut scenario = self.base.clone();
        self.point(run).try_for_each(|(axis, index)| scenario.set(&axis.setting(index)))?;
        Ok(scenario.with_seed(self.seed(run)))
    }

    /// What follows the program's name in the command that does `run` alone, but for the seed.
    pub(super) fn arguments(&self, run: u64) -> String {
        let mut words = vec!["run".to_owned()];
        words.extend(self.file.get("scenario").map(|_| self.base.path().display().to_string()));
        words.extend(self.ticks.iter().flat_map(|ticks| ["--ticks".into(), ticks.to_string()]));
        for (axis, index) in self.point(run) {
            words.extend(["--set".to_owned(), axis.setting(index).to_string()]);
        }
        words.iter().map(|word| for_shell(word)).collect::<Vec<_>>().join(" ")
    }

    /// The sweep file, the scenario, and the files that it has read so far.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.file.path().to_owned()];
        files.extend(self.file.get("scenario").map(|_| self.base.path().to_owned()));
        files.extend(self.base.paths_read());
        files
    }

    /// Tells this sweep from another. It leaves out where the files lie, their comments and line
    /// ends, how numbers are spelled, and the time limit.
    pub(super) fn fingerprint(&self) -> String {
        // A copy is asked, since a scenario keeps the events that it has unpacked.
        let base = self.base.clone();
        let keys: Value = base.keys().map(|key| (key, base.get(key).cloned())).collect();
        let own = ["seeds", "ticks", "report", "vary"].map(|key| self.file.get(key));
        let mut all = json!([keys, own]);
        all.sort_all_objects();
        drop_empty_fractions(&mut all);
        let mut text = all.to_string();
        for (_, file) in self.base.files_read() {
            text.extend(
                file.trim_end_matches(['\r', '\n'])
                    .lines()
                    .flat_map(|line| [line, "\n"])
                    .chain(["\0"]),
            );
        }
        format!("{:016x}", xxh3_64(text.as_bytes()))
    }
}

/// `word` as a POSIX shell needs it.
fn for_shell(word: &str) -> String {
    match word.chars().all(|letter| letter.is_alphanumeric() || "-_.,/=+:".contains(letter)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

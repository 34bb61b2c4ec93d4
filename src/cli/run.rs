//! `simloop run`: runs a scenario, a save or a journal to its end, and prints a report.
//!
//! Output files are checked before the run begins. A run that ends badly still prints its report
//! and writes its files.

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_ecs::prelude::*;
use clap::Args;
use serde_json::{Map, Value, json};

use super::args::{Length, Source, speed};
use super::csv_log::CsvLog;
use super::failure::{Failure, print};
use super::watch::Watch;
use super::{Program, summary};
use crate::runtime::journal::replay::replay_file;
use crate::runtime::save::disk::{check_output, is_locked, is_same_file};
use crate::scenario::{
    Checks, FileError, Scenario, Script, profile_report, reading, report, write_png,
};
use crate::{
    Faults, Pacer, Pool, Profile, ReplayError, RunError, SignalPlugin, SimAppExt, SimClock,
    SimSettings, Snapshot, Stepper, TickTime, Trace,
};

/// The keys that the report of `run` has beside the readings.
pub(super) const REPORT_KEYS: &[&str] =
    &["steps", "wall_seconds", "steps_per_second", "expectations", "profile"];

#[derive(Args, Debug)]
pub(super) struct Run {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    length: Length,
    /// Pace against the wall clock, at this many simulated seconds a second
    #[arg(long, value_name = "X", value_parser = speed, allow_negative_numbers = true)]
    speed: Option<f64>,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
    /// Add time per system and phase, step time p50, p99 and max, and the job backlog
    #[arg(long)]
    profile: bool,
    /// Write a timeline of steps, systems, parallel passes and jobs, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write named things' readings for each tick
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a picture of the last state
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Save at the end
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Play a journal and check its hashes: to its end, or for --steps or --ticks
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["scenario", "seed", "set", "load", "speed"])]
    replay: Option<PathBuf>,
}

/// How the stepping went.
struct RunOutcome {
    steps: u64,
    took: Duration,
    /// The failure that ended the run, if any. The report is still printed, and the files are still
    /// written.
    failure: Option<Failure>,
    trace: Option<Trace>,
}

impl Run {
    pub(super) fn execute(self, program: &Program, pool: Pool) -> Result<(), Failure> {
        if self.speed == Some(0.0) {
            return Err(Failure::input("at `--speed 0` the run would never end"));
        }
        self.check_outputs(&[])?;
        let mut app = program.app(pool);
        app.add_plugins(SignalPlugin);
        app.world_mut().resource_mut::<SimSettings>().speed = self.speed.unwrap_or(1.0);
        let (scenario, script) = match self.replay {
            Some(_) => (None, None),
            None => program.populate(&mut app, &self.source)?.unzip(),
        };
        // Only now is it known which maps the scenario reads.
        self.check_outputs(&scenario.as_ref().map(Scenario::paths_read).unwrap_or_default())?;
        let script: Script = script.unwrap_or_default();
        let builder = scenario.as_ref().filter(|_| self.source.load.is_none());
        let steps = self.length.plan(app.world_mut(), &script, builder)?;
        let csv = (self.csv.as_ref())
            .map(|path| CsvLog::new(path).map_err(|error| FileError::new(path, error)));
        Watch::attach(&mut app, script, csv.transpose()?, steps);

        let outcome = match &self.replay {
            Some(journal) => self.play(&mut app, journal)?,
            None => self.step(&mut app, steps),
        };
        let world = app.world_mut();
        let mut watch = world.remove_resource::<Watch>().expect("it was attached above");
        watch.bar.finish_and_clear();

        let report = self.report(world, &outcome);
        if self.json {
            print(Value::Object(report))?
        } else {
            if let Some(notice) = scenario.as_ref().and_then(Scenario::notice_if_empty)
                && self.source.load.is_none()
            {
                print(format_args!("{notice}\n"))?;
            }
            print(summary::describe(&report, world))?
        }
        self.write_files(world, &mut watch, outcome.trace)?;
        outcome.failure.map_or_else(|| check_script(world.resource(), scenario.as_ref()), Err)
    }

    /// Refuses, before the run rather than after it, a file that cannot be written, or that the run
    /// has another use for. Only a save may replace the one that was loaded.
    fn check_outputs(&self, maps: &[PathBuf]) -> Result<(), FileError> {
        let mut taken: Vec<&PathBuf> =
            [&self.source.scenario, &self.replay].into_iter().flatten().chain(maps).collect();
        for (output, replaced) in [
            (&self.save, &self.source.load),
            (&self.csv, &None),
            (&self.png, &None),
            (&self.trace, &None),
        ] {
            if let Some(path) = output {
                let refuse = |cause| Err(FileError::new(path, cause));
                check_output(path).or_else(refuse)?;
                if taken.iter().any(|other| is_same_file(path, other)) {
                    return refuse("this run has another use for it, and it would be overwritten");
                } else if is_locked(path) {
                    return refuse("another program is writing it");
                }
            }
            taken.extend([output, replaced].into_iter().flatten());
        }
        Ok(())
    }

    fn start_timing(&self, app: &mut App) -> Option<Trace> {
        if self.profile {
            app.world_mut().resource_mut::<Profile>().start();
        }
        self.trace.as_ref().and_then(|_| Trace::start(app.world_mut()))
    }

    fn step(&self, app: &mut App, steps: u64) -> RunOutcome {
        let loaded = app.run_steps(0);
        app.world_mut().resource_mut::<Stepper>().stops_at_exit = true;
        let clock = *app.world().resource::<SimClock>();
        // A run that starts between two ticks, as after a load, is past the moment at which this
        // tick's expectations hold, and so doesn't check them.
        if clock.game_steps().is_multiple_of(clock.steps_per_tick().into()) {
            Checks::check(app.world_mut());
        }
        let trace = self.start_timing(app);
        let (ticks_before, started) = (app.world().resource::<TickTime>().begun(), Instant::now());
        let result = loaded.and_then(|()| match self.speed {
            Some(_) => Pacer::default().run_steps(app, steps),
            None => app.run_steps(steps),
        });
        let took = started.elapsed();
        let ticks = app.world().resource::<TickTime>().begun().saturating_sub(ticks_before);
        if result.is_ok() && clock.steps_until_ticks(ticks + 1) <= steps {
            tracing::warn!(
                "only {ticks} ticks ran: the tick was held up by `tick`, `mode` or `reset`"
            );
        }
        let steps =
            app.world().resource::<SimClock>().frame_index().saturating_sub(clock.frame_index());
        let halted = app.world().resource::<Faults>().is_halted();
        let failure = match result {
            Ok(()) if halted => Some(Failure::check("a fault has halted the world")),
            Ok(()) => None,
            Err(error) => stopped(error),
        };
        RunOutcome { steps, took, failure, trace }
    }

    fn play(&self, app: &mut App, journal: &Path) -> Result<RunOutcome, Failure> {
        app.world().resource::<Watch>().bar.finish_and_clear();
        let trace = self.start_timing(app);
        let started = Instant::now();
        let wanted = Cell::new(None);
        let length = |start: &SimClock| {
            wanted.set(self.length.if_given(start));
            wanted.get().unwrap_or(u64::MAX)
        };
        let (steps, replayed) = replay_file(app, journal, &length);
        let failure = match replayed {
            Ok(replayed) => {
                if let Some(model) = &replayed.other_model {
                    tracing::warn!("no hash is checked: the journal's model version is `{model}`");
                }
                let stopped_as_asked = wanted.get() == Some(replayed.steps);
                if wanted.get().is_some() && !stopped_as_asked {
                    tracing::warn!("the journal has only {} steps", replayed.steps);
                }
                if !replayed.complete && !stopped_as_asked {
                    tracing::warn!(
                        "the journal is cut short; it was played to its last whole record"
                    );
                }
                tracing::info!(
                    "replayed {} commands; {} hashes agree",
                    replayed.commands,
                    replayed.hashes
                );
                None
            }
            Err(ReplayError::Load(error)) => return Err(FileError::new(journal, error).into()),
            Err(ReplayError::Run(error)) => stopped(error),
            Err(error) => Some(Failure::check(error)),
        };
        Ok(RunOutcome { steps, took: started.elapsed(), failure, trace })
    }

    fn report(&self, world: &World, outcome: &RunOutcome) -> Map<String, Value> {
        let mut report = report(world);
        report.shift_insert(2, "hash".to_owned(), reading(world, "hash").into());
        let wall_seconds = outcome.took.as_secs_f64();
        let rate = if outcome.steps == 0 { 0.0 } else { outcome.steps as f64 / wall_seconds };
        let timing = [
            ("steps", json!(outcome.steps)),
            ("wall_seconds", json!(wall_seconds)),
            ("steps_per_second", json!(rate)),
        ];
        for (index, (key, value)) in timing.into_iter().enumerate() {
            report.shift_insert(5 + index, key.to_owned(), value);
        }
        let outcomes = &world.resource::<Checks>().outcomes;
        if !outcomes.is_empty() {
            let count = |met| {
                outcomes.iter().filter(|outcome| outcome.as_ref().map(Result::is_ok) == met).count()
            };
            let counts = json!({ "met": count(Some(true)), "failed": count(Some(false)), "not_checked": count(None) });
            report.insert("expectations".to_owned(), counts);
        }
        if self.profile {
            report.insert("profile".to_owned(), profile_report(world));
        }
        report
    }

    /// Writes the save, the CSV file, the picture and the trace. Each is tried even if an earlier
    /// one fails.
    fn write_files(
        &self,
        world: &World,
        watch: &mut Watch,
        trace: Option<Trace>,
    ) -> Result<(), FileError> {
        let save = self.save.as_ref().map(|path| {
            if world.resource::<Faults>().is_halted() {
                return Err(FileError::new(path, "not saved, since a fault has halted the world"));
            }
            Snapshot::capture(world)
                .and_then(|snapshot| snapshot.save(path))
                .map_err(|error| FileError::new(path, error))
        });
        let csv = self.csv.as_ref().zip(watch.csv.take()).map(|(path, csv)| {
            csv.and_then(CsvLog::finish).map_err(|error| FileError::new(path, error))
        });
        let png = self.png.as_ref().map(|path| {
            let mut bytes = Vec::new();
            let captions =
                write_png(world, &mut bytes).map_err(|error| FileError::new(path, error))?;
            tracing::info!("{} shows {}", path.display(), captions.join("; "));
            std::fs::write(path, bytes).map_err(|error| FileError::new(path, error))
        });
        let trace = self.trace.as_ref().map(|path| {
            let trace =
                trace.ok_or_else(|| FileError::new(path, "the game takes a trace itself"))?;
            File::create(path)
                .and_then(|file| trace.finish(file))
                .map_err(|error| FileError::new(path, error))
        });
        [save, csv, png, trace].into_iter().flatten().collect()
    }
}

/// The failure that `error` amounts to. A signal or `quit` ends a run early, but is no failure.
fn stopped(error: RunError) -> Option<Failure> {
    match error {
        RunError::Exit(exit) if exit.is_success() => {
            tracing::warn!("the run was ended early");
            None
        }
        error => Some(Failure::check(error)),
    }
}

/// Decides whether the scenario has passed. A refused event is bad input; otherwise the
/// expectations decide.
fn check_script(checks: &Checks, scenario: Option<&Scenario>) -> Result<(), Failure> {
    let Some(scenario) = scenario else { return Ok(()) };
    if let Some(error) = &checks.refused {
        return Err(scenario.locate(error).into());
    } else if !checks.outcomes.iter().flatten().any(Result::is_err) {
        return Ok(());
    }
    let unmet: Vec<String> = (checks.outcomes.iter().zip(scenario.entry_places("expect")))
        .filter_map(|(outcome, place)| Some(format!("{place}: {}", outcome.clone()?.err()?)))
        .collect();
    Err(Failure::check(unmet.join("\nerror: ")))
}

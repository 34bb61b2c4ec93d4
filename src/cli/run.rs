//! `simloop run`.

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
use crate::scenario::{FileError, Scenario, Script, profile_report, reading, report, write_png};
use crate::{
    Faults, InputError, Pacer, Pool, Profile, ReplayError, RunError, SignalPlugin, SimAppExt,
    SimClock, SimSettings, Snapshot, replay,
};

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
    /// Write named things' readings for each tick
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a picture of the last state
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Save at the end
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Play a journal to its end and check its hashes; it needs no other file
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["scenario", "seed", "load", "ticks", "steps", "speed"])]
    replay: Option<PathBuf>,
}

/// How the stepping went.
struct Ran {
    steps: u64,
    took: Duration,
    /// What ended it badly. The report is still printed, and the files written.
    failure: Option<Failure>,
}

impl Run {
    pub(super) fn execute(self, program: &Program, pool: Pool) -> Result<(), Failure> {
        if self.speed == Some(0.0) {
            return Err(Failure::input("at `--speed 0` the run would never end"));
        }
        self.check_outputs()?;
        let mut app = program.app(pool);
        app.add_plugins(SignalPlugin);
        app.world_mut().resource_mut::<SimSettings>().speed = self.speed.unwrap_or(1.0);
        let (scenario, script) = match self.replay {
            Some(_) => (None, None),
            None => program.populate(&mut app, &self.source)?.unzip(),
        };
        let script: Script = script.unwrap_or_default();
        let steps = self.length.in_steps(app.world().resource(), script.ticks_left(app.world()));
        let csv = self.csv.as_ref().map(|path| {
            File::create(path).and_then(CsvLog::new).map_err(|error| FileError::new(path, error))
        });
        Watch::attach(&mut app, script, csv.transpose()?, steps);

        let ran = match &self.replay {
            Some(journal) => self.play(&mut app, journal)?,
            None => self.step(&mut app, steps),
        };
        let world = app.world_mut();
        let mut watch = world.remove_resource::<Watch>().expect("it was attached above");
        watch.bar.finish_and_clear();

        let report = self.report(world, &watch, &ran);
        if self.json {
            print(Value::Object(report))?
        } else {
            print(summary::describe(&report, world))?
        }
        self.write_files(world, &mut watch)?;
        ran.failure.map_or_else(|| judge(&watch, scenario.as_ref()), Err)
    }

    /// Refuses, before the run rather than after it, a file that cannot be written, or that the run
    /// has another use for. Only a save may replace the one that was loaded.
    fn check_outputs(&self) -> Result<(), FileError> {
        let real = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> =
            [&self.source.scenario, &self.replay].into_iter().flatten().filter_map(real).collect();
        for (output, replaced) in
            [(&self.save, &self.source.load), (&self.csv, &None), (&self.png, &None)]
        {
            if let Some(path) = output {
                let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
                let refuse = |cause| Err(FileError::new(path, cause));
                if folder.is_some_and(|folder| !folder.is_dir()) {
                    return refuse("its folder doesn't exist");
                } else if path.is_dir() {
                    return refuse("it is a folder");
                } else if real(path).is_some_and(|path| taken.contains(&path)) {
                    return refuse("this run has another use for it, and it would be overwritten");
                }
            }
            taken.extend([output, replaced].into_iter().flatten().filter_map(real));
        }
        Ok(())
    }

    fn start_profile(&self, app: &mut App) {
        if self.profile {
            app.world_mut().resource_mut::<Profile>().start();
        }
    }

    fn step(&self, app: &mut App, steps: u64) -> Ran {
        let loaded = app.run_steps(0);
        let clock = *app.world().resource::<SimClock>();
        // Between ticks, as after a load, the moment of this tick's expectations has passed.
        if clock.game_steps().is_multiple_of(clock.steps_per_tick().into()) {
            Watch::check(app.world_mut());
        }
        self.start_profile(app);
        let started = Instant::now();
        let result = loaded.and_then(|()| match self.speed {
            Some(_) => Pacer::default().run_steps(app, steps),
            None => app.run_steps(steps),
        });
        let took = started.elapsed();
        let steps =
            app.world().resource::<SimClock>().frame_index().saturating_sub(clock.frame_index());
        let halted = app.world().resource::<Faults>().is_halted();
        let failure = match result {
            Ok(()) if halted => Some(Failure::check("a fault has halted the world")),
            Ok(()) => None,
            Err(error) => stopped(error),
        };
        Ran { steps, took, failure }
    }

    fn play(&self, app: &mut App, journal: &Path) -> Result<Ran, Failure> {
        app.world().resource::<Watch>().bar.finish_and_clear();
        self.start_profile(app);
        let started = Instant::now();
        let (steps, failure) = match replay(app, journal) {
            Ok(replayed) => {
                if let Some(model) = &replayed.other_model {
                    tracing::warn!("no hash is checked: the journal's model version is `{model}`");
                }
                if !replayed.complete {
                    tracing::warn!(
                        "the journal is cut short; it was played to its last whole record"
                    );
                }
                tracing::info!(
                    "replayed {} commands; {} hashes agree",
                    replayed.commands,
                    replayed.hashes
                );
                (replayed.steps, None)
            }
            Err(ReplayError::Load(error)) => return Err(FileError::new(journal, error).into()),
            Err(ReplayError::Run(error)) => (0, stopped(error)),
            Err(error) => (0, Some(Failure::check(error))),
        };
        Ok(Ran { steps, took: started.elapsed(), failure })
    }

    fn report(&self, world: &World, watch: &Watch, ran: &Ran) -> Map<String, Value> {
        let mut report = report(world);
        report.shift_insert(2, "hash".to_owned(), reading(world, "hash").into());
        let wall_seconds = ran.took.as_secs_f64();
        let rate = if ran.steps == 0 { 0.0 } else { ran.steps as f64 / wall_seconds };
        let timing = [
            ("steps", json!(ran.steps)),
            ("wall_seconds", json!(wall_seconds)),
            ("steps_per_second", json!(rate)),
        ];
        for (index, (key, value)) in timing.into_iter().enumerate() {
            report.shift_insert(5 + index, key.to_owned(), value);
        }
        if !watch.outcomes.is_empty() {
            let count = |met| {
                watch.outcomes.iter().filter(|it| it.as_ref().map(Result::is_ok) == met).count()
            };
            let counts = json!({ "met": count(Some(true)), "failed": count(Some(false)), "not_checked": count(None) });
            report.insert("expectations".to_owned(), counts);
        }
        if self.profile {
            report.insert("profile".to_owned(), profile_report(world));
        }
        report
    }

    /// Tries every file, even if one fails.
    fn write_files(&self, world: &World, watch: &mut Watch) -> Result<(), FileError> {
        let save = self.save.as_ref().map(|path| {
            if world.resource::<Faults>().is_halted() {
                return Err(FileError::new(path, "not saved, since a fault has halted the world"));
            }
            Snapshot::capture(world)
                .and_then(|it| it.save(path))
                .map_err(|it| FileError::new(path, it))
        });
        let csv = self.csv.as_ref().zip(watch.csv.take()).map(|(path, csv)| {
            csv.and_then(CsvLog::finish).map_err(|error| FileError::new(path, error))
        });
        let png = self.png.as_ref().map(|path| {
            let mut bytes = Vec::new();
            let captions = write_png(world, &mut bytes).map_err(|it| FileError::new(path, it))?;
            tracing::info!("{} shows {}", path.display(), captions.join("; "));
            std::fs::write(path, bytes).map_err(|error| FileError::new(path, error))
        });
        [save, csv, png].into_iter().flatten().collect()
    }
}

/// A signal or `quit` ends a run early, and well.
fn stopped(error: RunError) -> Option<Failure> {
    match error {
        RunError::Exit(exit) if exit.is_success() => {
            tracing::warn!("the run was ended early");
            None
        }
        error => Some(Failure::check(error)),
    }
}

/// A refused event is bad input. Otherwise the expectations decide.
fn judge(watch: &Watch, scenario: Option<&Scenario>) -> Result<(), Failure> {
    let Some(scenario) = scenario else { return Ok(()) };
    if let Some(error) = watch.refused.iter().find_map(|refused| watch.script.trace(refused)) {
        return Err(scenario.locate(&error).into());
    }
    let unmet: Vec<String> = (watch.outcomes.iter().enumerate())
        .filter_map(|(index, outcome)| Some((index, outcome.clone()?.err()?)))
        .map(|(index, unmet)| {
            let line = scenario.locate(&InputError::new("").under(index).under("expect")).line();
            format!("{}:{}: {unmet}", scenario.path().display(), line.unwrap_or(1))
        })
        .collect();
    if unmet.is_empty() { Ok(()) } else { Err(Failure::check(unmet.join("\nerror: "))) }
}

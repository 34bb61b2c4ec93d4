//! Runs of one world. Each builds it afresh and takes the same steps, so all do the same work.

use std::cell::{Cell, OnceCell};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde_json::{Value, json};

use crate::cli::Program;
use crate::cli::args::{Length, Source};
use crate::cli::failure::Failure;
use crate::scenario::{Scenario, profile_report, reading};
use crate::{
    CommandRefused, Faults, Pool, Profile, RunError, SimAppExt, SimClock, SimSettings, TickTime,
};

/// A repeat has as many runs as fill this time, since a very short one is mostly noise.
const SHORTEST_REPEAT: Duration = Duration::from_millis(200);

pub(super) struct Trial<'a> {
    program: &'a Program,
    source: &'a Source,
    length: &'a Length,
    scenario: Option<Scenario>,
    /// The hash at the end of the first run, and whether a later run has ended with another.
    hash: OnceCell<Option<Value>>,
    runs_differ: Cell<bool>,
}

/// A run that has ended. Set-up and loading are no part of its figures.
struct Run {
    app: App,
    steps: u64,
    ticks: u64,
    took: Duration,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        program: &'a Program,
        source: &'a Source,
        length: &'a Length,
    ) -> Result<Self, Failure> {
        let scenario = program.scenario_of(source)?;
        Ok(Self {
            program,
            source,
            length,
            scenario,
            hash: OnceCell::new(),
            runs_differ: false.into(),
        })
    }

    /// The first run, whose time doesn't count. Returns what every run does, and the memory of one.
    pub(super) fn warm_up(&self, pool: &Pool) -> Result<Value, Failure> {
        let Run { app, steps, ticks, .. } = self.run(pool, false)?;
        let (memory, world) = (peak_memory_mib(), app.world());
        if world.resource::<Faults>().iter().next().is_some() {
            tracing::warn!("the world has faults, and what is set aside after one takes no time");
        }
        let scenario = self.scenario.as_ref().map(Scenario::path);
        Ok(json!({
            "scenario": self.source.load.as_deref().or(scenario).map(|path| path.to_string_lossy()),
            "steps": steps,
            "ticks": ticks,
            "hash": self.hash.get_or_init(|| reading(world, "hash")),
            "simd": pool.simd(),
            "overlap": world.resource::<SimSettings>().overlap,
            "faults": reading(world, "faults"),
            "peak_memory_mib": memory,
        }))
    }

    /// The rate of one repeat.
    pub(super) fn steps_per_second(&self, pool: &Pool) -> Result<f64, Failure> {
        let (started, mut steps, mut took) = (Instant::now(), 0, Duration::ZERO);
        while took.is_zero() || started.elapsed() < SHORTEST_REPEAT {
            let run = self.run(pool, false)?;
            (steps, took) = (steps + run.steps, took + run.took);
            self.compare_hash(&run);
        }
        Ok(steps as f64 / took.as_secs_f64())
    }

    /// The profile of one more run, with `tick_ms`, and each phase's and system's `share` of the time.
    pub(super) fn profile(&self, pool: &Pool) -> Result<Value, Failure> {
        let run = self.run(pool, true)?;
        let mut report = profile_report(run.app.world());
        let profile = run.app.world().resource::<Profile>();
        let ms =
            |quantile| (run.ticks > 0).then(|| profile.tick_time(quantile).as_secs_f64() * 1e3);
        report["tick_ms"] = json!({ "p50": ms(0.5), "p99": ms(0.99), "max": ms(1.0) });
        let total_ms = |entry: &Value| super::number(&entry["total_ms"]);
        for key in ["phases", "systems"] {
            let Some(entries) = report[key].as_array_mut() else { continue };
            entries.retain(|entry| total_ms(entry) > 0.0);
            entries.sort_by(|a, b| total_ms(b).total_cmp(&total_ms(a)));
            for entry in entries {
                entry["share"] = json!(total_ms(entry) / (run.took.as_secs_f64() * 1e3));
            }
        }
        Ok(report)
    }

    pub(super) fn warn_if_runs_differ(&self) {
        if self.runs_differ.get() {
            tracing::warn!("the runs end in different states, so their work differs; try `verify`");
        }
    }

    fn compare_hash(&self, run: &Run) {
        if self.hash.get() != Some(&reading(run.app.world(), "hash")) {
            self.runs_differ.set(true);
        }
    }

    fn run(&self, pool: &Pool, is_profiled: bool) -> Result<Run, Failure> {
        let mut app = self.program.app(pool.clone());
        let script = Program::build_world(&mut app, self.scenario.as_ref(), self.source)?;
        let script = script.unwrap_or_default();
        let builder = self.scenario.as_ref().filter(|_| self.source.load.is_none());
        let steps = self.length.plan(app.world_mut(), &script, builder)?;
        // A world that lacks one of its events is not the one that was meant to be timed.
        let refused = Arc::new(OnceLock::new());
        let first_refused = refused.clone();
        app.add_observer(move |event: On<CommandRefused>| {
            script.trace(&event).into_iter().for_each(|error| _ = first_refused.set(error));
        });
        app.run_steps(0).map_err(Failure::check)?;
        if is_profiled {
            app.world_mut().resource_mut::<Profile>().start();
        }
        let counts = |world: &World| {
            (world.resource::<SimClock>().frame_index(), world.resource::<TickTime>().begun())
        };
        let (before, started) = (counts(app.world()), Instant::now());
        let ended = app.run_steps(steps);
        let (took, after) = (started.elapsed(), counts(app.world()));
        let (steps, ticks) = (after.0.saturating_sub(before.0), after.1 - before.1);
        if let Some((error, scenario)) = refused.get().zip(builder) {
            return Err(scenario.locate(error).into());
        }
        match ended {
            Err(error) if !matches!(&error, RunError::Exit(exit) if exit.is_success()) => {
                Err(Failure::check(error))
            }
            _ if app.world().resource::<Faults>().is_halted() => {
                Err(Failure::check("a fault has halted the world"))
            }
            _ if steps == 0 => Err(Failure::input("the run has no step to time; give `--ticks`")),
            _ => Ok(Run { app, steps, ticks, took }),
        }
    }
}

/// The most memory that this process has had in use, where Linux tells.
fn peak_memory_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1)?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

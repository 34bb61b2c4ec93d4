//! The arguments that several commands share.

use std::path::PathBuf;

use bevy_ecs::world::World;
use clap::{Args, Parser, Subcommand, ValueEnum};
use tracing::level_filters::LevelFilter;

use crate::scenario::{FileError, Scenario, Script, Setting};
use crate::{Pool, SimClock, SimSpeed};

/// Runs, serves and checks city, colony and station simulations.
#[derive(Parser, Debug)]
#[command(name = "simloop", version)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
    /// Threads for parallel work [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// `off` takes the portable code path
    #[arg(long, global = true, default_value = "auto")]
    simd: Simd,
    /// Run costly systems of a step side by side, with the same result
    #[arg(long, global = true)]
    pub(super) overlap: bool,
    /// The least severe log lines to show: off, error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    pub(super) log: LevelFilter,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
enum Simd {
    #[value(alias = "on")]
    Auto,
    Off,
}

#[derive(Subcommand, Debug)]
pub(super) enum Command {
    /// Run flat out and print a summary
    Run(super::run::Run),
    /// Run in real time until stopped, with a console, an HTTP API and a dashboard
    #[cfg(feature = "server")]
    Serve(Box<super::serve::Serve>),
    /// Answer a Moving AI query file, and compare with its listed lengths
    #[cfg(feature = "city")]
    Paths(super::paths::Paths),
    /// Time a scenario on each number of threads, and compare with an earlier result
    Bench(super::bench::Bench),
    /// Run a scenario several ways, and name the first step and part of the state that differ
    Verify(super::verify::Verify),
    /// Run a scenario for many seeds and values, and write a row of a CSV file for each run
    Sweep(super::sweep::Sweep),
    /// Compare two saves, and name the entities, cells and fields that differ
    Diff(super::diff::Diff),
    /// Write a commented starter scenario into a folder
    New(super::new::New),
}

impl Arguments {
    pub(super) fn pool(&self) -> Pool {
        let threads = if super::sweep::is_worker() { Some(1) } else { self.threads };
        let pool = threads.map_or_else(Pool::default, |threads| Pool::new(threads.into()));
        pool.with_simd(self.simd != Simd::Off)
    }
}

/// Where a world comes from.
#[derive(Args, Debug)]
pub(super) struct Source {
    /// A scenario file [default: the built-in demo]
    pub(super) scenario: Option<PathBuf>,
    /// Override the scenario's seed
    #[arg(long, value_name = "N", conflicts_with = "load")]
    pub(super) seed: Option<u64>,
    /// Override a key of the scenario, as in thing.heater.watts=500; can be repeated
    #[arg(long, value_name = "PATH=VALUE", conflicts_with = "load")]
    pub(super) set: Vec<Setting>,
    /// Go on from a save, which needs no other file
    #[arg(long, value_name = "FILE")]
    pub(super) load: Option<PathBuf>,
}

/// How long a run is.
#[derive(Args, Debug)]
pub(super) struct Length {
    /// Run this many more ticks [default: as the scenario says]
    #[arg(long, value_name = "N", conflicts_with = "steps")]
    ticks: Option<u64>,
    /// Run this many more game steps; loading steps are extra
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
}

impl Length {
    /// The steps that a flag asks for, if one does.
    pub(super) fn if_given(&self, clock: &SimClock) -> Option<u64> {
        (self.steps.is_some() || self.ticks.is_some()).then(|| self.in_steps(clock, 0))
    }

    pub(super) fn in_steps(&self, clock: &SimClock, default_ticks: u64) -> u64 {
        self.steps.unwrap_or_else(|| clock.steps_until_ticks(self.ticks.unwrap_or(default_ticks)))
    }

    /// The steps of a run of `world`, which `scenario` has built unless a save has. A run that would
    /// reach an event that is sure to be refused is refused at once.
    pub(super) fn plan(
        &self,
        world: &mut World,
        script: &Script,
        scenario: Option<&Scenario>,
    ) -> Result<u64, FileError> {
        // A scenario beside a save gives the length, for the next save as well.
        script.plan_end(world);
        let steps = self.in_steps(world.resource(), script.ticks_left(world));
        match scenario.zip(script.refusal_within(steps, world.resource())) {
            Some((scenario, error)) => Err(scenario.locate(error)),
            None => Ok(steps),
        }
    }
}

/// Parses `--speed`.
pub(super) fn speed(text: &str) -> Result<f64, String> {
    let speed = text.parse().map_err(|error| format!("{error}"))?;
    SimSpeed::check(speed).map(|()| speed).map_err(|error| error.to_string())
}

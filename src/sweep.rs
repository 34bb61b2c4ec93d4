//! One scenario, run for many seeds and values, with a row of a CSV file for each run.
//!
//! A row depends only on its run's number. Rows are written in order and at once, so the file is the
//! same for any number of threads or shares, and after a kill it is the start of the whole one.

mod axis;
mod check;
mod page;
mod plan;
mod results;
mod row;
mod summary;
pub(crate) mod workers;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bevy_app::App;

use crate::scenario::{FileError, Scenario};
use crate::{Pool, SimLoopPlugins};
pub(crate) use plan::Plan;
use results::Results;
#[cfg(feature = "cli")]
pub(crate) use row::cell;
pub use summary::Summary;
use workers::{Hire, OnThread};

/// A sweep file, and how to run it.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{scenario::ScenarioAppExt, sweep::Sweep};
/// #[derive(Resource, serde::Serialize, serde::Deserialize)]
/// struct Barn { grain_kg: f64 }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = |name| folder.path().join(name);
/// std::fs::write(path("farm.toml"), "ticks = 2")?;
/// std::fs::write(path("sweep.toml"), r#"
///     scenario = "farm.toml"
///     seeds = 3
///     report = ["barn.grain_kg"]
///     vary = { "barn.grain_kg" = [10, 20] }
/// "#)?;
/// let summary = Sweep::open(path("sweep.toml"))?.run(path("results.csv"), |app| {
///     app.add_section("barn", |barn: Barn, world, _| Ok(world.insert_resource(barn)))
///         .add_resource_reading::<Barn>("barn");
/// })?;
/// assert_eq!((summary.rows(), summary.failed()), (6, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Sweep {
    pub(crate) plan: Plan,
    threads: usize,
    share: Range<u64>,
    progress: Box<dyn Fn(u64, u64)>,
}

impl std::fmt::Debug for Sweep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sweep").field("share", &self.share).finish_non_exhaustive()
    }
}

impl Sweep {
    /// The most runs that a sweep may have.
    pub const MOST_RUNS: u64 = plan::MOST_RUNS;

    /// Reads a sweep file, and the scenario that it names.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Plan::open(path.as_ref(), None).map(Self::of)
    }

    pub(crate) fn of(plan: Plan) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self { share: 0..plan.runs(), plan, threads, progress: Box::new(|_, _| {}) }
    }

    /// How many runs the whole sweep has.
    pub fn runs(&self) -> u64 {
        self.plan.runs()
    }

    /// The scenario of one run, with its seed and its values, for a closer look at a row.
    pub fn scenario(&self, run: u64) -> Result<Scenario, FileError> {
        match run < self.runs() {
            true => self.plan.scenario(run),
            false => Err(self.plan.no_such_run()),
        }
    }

    /// Sets how many worlds run at once. The default is one for each core, and zero counts as one.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: threads.max(1), ..self }
    }

    /// Does only these runs, as far as the sweep has them.
    pub fn with_share(self, share: Range<u64>) -> Self {
        Self { share, ..self }
    }

    /// Gives up a run after this much wall time, whatever the file says.
    pub fn with_time_limit(mut self, limit: Duration) -> Self {
        self.plan.time_limit = Some(limit);
        self
    }

    /// Calls `progress` now and then, with the runs that are done and all that were left to do.
    pub fn with_progress(self, progress: impl Fn(u64, u64) + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Checks every path and value, and then adds the rows that the CSV file `out` lacks. For each
    /// run, `build` adds the game to a new app that has [`SimLoopPlugins`].
    ///
    /// A run that fails is no error: its row has the reason. Runs are on threads of this process,
    /// so one that never returns from a system gets its row at the time limit, but keeps its thread.
    pub fn run(
        &self,
        out: impl AsRef<Path>,
        build: impl Fn(&mut App) + Send + Sync + 'static,
    ) -> Result<Summary, FileError> {
        self.run_on_threads(out.as_ref(), Box::new(build))
    }

    fn run_on_threads(
        &self,
        out: &Path,
        build: Box<dyn Fn(&mut App) + Send + Sync>,
    ) -> Result<Summary, FileError> {
        let new_app = move || {
            let mut app = App::new();
            build(app.insert_resource(Pool::new(1)).add_plugins(SimLoopPlugins));
            app
        };
        self.check(&new_app, &[out])?;
        let plan = self.plan.clone();
        let work: Arc<dyn Fn(u64) -> _ + Send + Sync> =
            Arc::new(move |run| plan.row(run, &new_app));
        self.fill(out, &|answers| Ok(Box::new(OnThread::new(work.clone(), answers))))
    }

    /// Draws the rows of the CSV file `results` on a page that needs no other file. The commands
    /// that it shows begin with `program`.
    pub fn write_html(&self, results: &Path, page: &Path, program: &str) -> Result<(), FileError> {
        check::outputs(&self.plan, &[results, page])?;
        page::write(&self.plan, results, page, program)
    }

    /// Refuses all that can be refused before the first run.
    pub(crate) fn check(
        &self,
        new_app: &dyn Fn() -> App,
        outputs: &[&Path],
    ) -> Result<(), FileError> {
        if self.share.start >= self.runs() {
            return Err(self.plan.no_such_run());
        }
        check::values(&self.plan, new_app)?;
        // Only now is it known which files the scenario reads.
        check::outputs(&self.plan, outputs)
    }

    /// Adds the rows that `out` lacks, after [`check`](Self::check).
    pub(crate) fn fill(&self, out: &Path, hire: Hire) -> Result<Summary, FileError> {
        let share = self.share.start..self.share.end.min(self.runs());
        let mut results = Results::open(&self.plan, out, share)?;
        let runs = results.runs_to_do();
        workers::run_all(&self.plan, &runs, self.threads, hire, &*self.progress, &mut |row| {
            results.take(row)
        })?;
        results.finish()
    }
}

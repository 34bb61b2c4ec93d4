//! `simloop sweep`: many runs of one scenario, side by side, into a CSV file.

mod processes;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use super::Program;
use super::failure::{Failure, print};
use crate::Pool;
use crate::runtime::running::signals;
use crate::scenario::FileError;
use crate::sweep::{self, Plan};
pub(super) use processes::is_worker;

/// How often the log tells the progress, where there is no terminal for a bar.
const LOG_EVERY_S: u64 = 10;

#[derive(Args, Debug)]
pub(super) struct Sweep {
    /// A sweep file: a scenario, its seeds, what to vary and what to report
    file: PathBuf,
    /// The CSV file to write, or to go on with [default: FILE, ending in .csv]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do only the runs from A up to B, without B
    #[arg(long, value_name = "A..B", value_parser = share)]
    runs: Option<Range<u64>>,
    /// Draw the results on a page that needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Give up a run after this much wall time [default: the file's time_limit_s, or never]
    #[arg(long, value_name = "SECONDS", value_parser = |text: &str| Plan::time_limit(text.parse().ok()))]
    time_limit: Option<Duration>,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

fn share(text: &str) -> Result<Range<u64>, &'static str> {
    let end = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let ends = text.split_once("..").and_then(|(from, to)| end(from, 0).zip(end(to, u64::MAX)));
    match ends.ok_or("expected a range, such as 0..100")? {
        (from, to) if from <= to => Ok(from..to),
        _ => Err("it ends before it begins"),
    }
}

impl Sweep {
    /// `words` are the program's name and its arguments.
    pub(super) fn execute(
        self,
        program: &Program,
        pool: Pool,
        words: &[OsString],
    ) -> Result<(), Failure> {
        let (threads, alone) = (pool.threads(), Pool::new(1).with_simd(pool.simd() != "off"));
        drop(pool);
        let new_app = || program.app(alone.clone());
        if is_worker() {
            return processes::work(program.demo.as_ref(), &new_app);
        }
        let out = self.out.clone().unwrap_or_else(|| self.file.with_extension("csv"));
        if self.html.is_some() && out.exists() && !out.is_file() {
            return Err(FileError::new(&out, "`--html` needs a file to read the rows from").into());
        }
        let bar = ProgressBar::no_length();
        let sweep = self.open(program)?.with_threads(threads).with_progress(show_on(bar.clone()));
        let outputs: Vec<&Path> =
            [&out].into_iter().chain(&self.html).map(|path| &**path).collect();
        sweep.check(&new_app, &outputs)?;

        signals::listen();
        bar.reset();
        let summary = processes::fill(&sweep, &out, words, &new_app);
        bar.finish_and_clear();
        let name = words.first().and_then(|word| Path::new(word).file_name()).unwrap_or_default();
        let (summary, name) = (summary?, name.to_string_lossy());
        if self.json {
            let mut report = summary.to_json();
            report["files"] =
                sweep.plan.files().iter().map(|file| file.to_string_lossy()).collect();
            print(report)?;
        } else {
            print(&summary)?;
            if let Some(command) = summary.repeat_first_failure(&sweep.plan, &name) {
                print(format_args!("\n{command}"))?;
            }
            print(format_args!("\nThe rows are in {}", out.display()))?;
        }
        if signals::was_signalled() {
            return Err(Failure::check("a signal has ended the sweep; the same command goes on"));
        }
        Ok(self.html.map_or(Ok(()), |page| sweep.write_html(&out, &page, &name))?)
    }

    fn open(&self, program: &Program) -> Result<sweep::Sweep, FileError> {
        let mut plan = Plan::open(&self.file, program.demo.as_ref())?;
        plan.time_limit = self.time_limit.or(plan.time_limit);
        Ok(sweep::Sweep::of(plan).with_share(self.runs.clone().unwrap_or(0..u64::MAX)))
    }
}

fn show_on(bar: ProgressBar) -> impl Fn(u64, u64) {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} runs, {eta} left");
    bar.set_style(style.expect("the template is a constant"));
    let (logs, logged) = (!std::io::stderr().is_terminal(), std::cell::Cell::new(0));
    move |done, all| {
        if bar.length().is_none() {
            bar.set_length(all);
        }
        bar.set_position(done);
        let due = bar.elapsed().as_secs() / LOG_EVERY_S;
        if logs && done > 0 && logged.replace(due) < due {
            let left = bar.elapsed().mul_f64((all - done) as f64 / done as f64);
            tracing::info!("{done} of {all} runs, {} left", HumanDuration(left));
        }
    }
}

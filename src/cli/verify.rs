//! `simloop verify`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;

use super::Program;
use super::args::Length;
use super::failure::{Failure, print};
use crate::{Pool, verify_on};

#[derive(Args, Debug)]
pub(super) struct Verify {
    /// A scenario file [default: the built-in demo]
    scenario: Option<PathBuf>,
    /// Override the scenario's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    length: Length,
}

impl Verify {
    pub(super) fn execute(self, program: &Program, pool: &Pool) -> Result<(), Failure> {
        let scenario = program.scenario(self.scenario.as_deref(), self.seed)?;
        let steps = {
            let mut app = program.app(Pool::new(1));
            let script = scenario.set_up(app.world_mut())?;
            self.length.in_steps(app.world().resource(), script.ticks_left(app.world()))
        };
        let progress = ProgressBar::new_spinner().with_message("running it several ways");
        progress.enable_steady_tick(Duration::from_millis(200));
        let verdict = verify_on(pool, steps, |app| {
            program.add_plugins(app);
            Ok(scenario.set_up(app.world_mut()).map(drop)?)
        });
        progress.finish_and_clear();
        let verdict = verdict.map_err(Failure::check)?;
        print(&verdict)?;
        if verdict.passed() { Ok(()) } else { Err(Failure::check("the runs don't all agree")) }
    }
}

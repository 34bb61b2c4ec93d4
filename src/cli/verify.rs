//! `simloop verify`.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use bevy_ecs::observer::On;
use clap::Args;
use indicatif::ProgressBar;

use super::Program;
use super::args::Length;
use super::failure::{Failure, print};
use crate::{CommandRefused, Pool, verify_on};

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
        let (steps, script) = {
            let mut app = program.app(Pool::new(1));
            let script = scenario.set_up(app.world_mut())?;
            (self.length.in_steps(app.world().resource(), script.ticks_left(app.world())), script)
        };
        let progress = ProgressBar::new_spinner().with_message("running it several ways");
        progress.enable_steady_tick(Duration::from_millis(200));
        let (refusals, refused) = mpsc::channel();
        let verdict = verify_on(pool, steps, |app| {
            let refusals = refusals.clone();
            app.add_observer(move |it: On<CommandRefused>| _ = refusals.send(it.clone()));
            program.add_plugins(app);
            Ok(scenario.set_up(app.world_mut()).map(drop)?)
        });
        progress.finish_and_clear();
        let verdict = verdict.map_err(Failure::check)?;
        print(&verdict)?;
        if let Some(error) = refused.try_iter().find_map(|it| script.trace(&it)) {
            Err(scenario.locate(&error).into())
        } else if !verdict.agrees() {
            Err(Failure::check("the runs don't all agree"))
        } else if !verdict.passed() {
            Err(Failure::check("the runs agree, but something fails in them"))
        } else {
            Ok(())
        }
    }
}

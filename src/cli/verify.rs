//! `simloop verify`: runs a scenario in several ways that must give the same bits, and fails if
//! they differ or if something fails in them.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use bevy_ecs::observer::On;
use clap::Args;
use indicatif::ProgressBar;

use super::Program;
use super::args::Length;
use super::failure::{Failure, print};
use crate::scenario::Setting;
use crate::{CommandRefused, Pool, Verifier};

#[derive(Args, Debug)]
pub(super) struct Verify {
    /// A scenario file [default: the built-in demo]
    scenario: Option<PathBuf>,
    /// Override the scenario's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Override a key of the scenario, as in thing.heater.watts=500; can be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<Setting>,
    #[command(flatten)]
    length: Length,
    /// Compare after every step, which also finds a difference that soon heals
    #[arg(long)]
    every_step: bool,
}

impl Verify {
    pub(super) fn execute(self, program: &Program, pool: &Pool) -> Result<(), Failure> {
        let scenario = program.scenario(self.scenario.as_deref(), self.seed, &self.set)?;
        let (steps, script) = {
            let mut app = program.app(Pool::new(1));
            let script = scenario.set_up(app.world_mut())?;
            let clock = app.world().resource();
            let steps = self.length.in_steps(clock, script.ticks_left(app.world()));
            if let Some(error) = script.refusal_within(steps, clock) {
                return Err(scenario.locate(error).into());
            }
            (steps, script)
        };
        let progress = ProgressBar::new_spinner().with_message("running it several ways");
        progress.enable_steady_tick(Duration::from_millis(200));
        let (refusals, refused) = mpsc::channel();
        let verdict = Verifier::new(steps).on(pool).every_step(self.every_step).run(|app| {
            let refusals = refusals.clone();
            app.add_observer(move |refusal: On<CommandRefused>| _ = refusals.send(refusal.clone()));
            program.add_plugins(app);
            Ok(scenario.set_up(app.world_mut()).map(drop)?)
        });
        progress.finish_and_clear();
        let verdict = verdict.map_err(Failure::check)?;
        print(&verdict)?;
        if let Some(error) = refused.try_iter().find_map(|refusal| script.trace(&refusal)) {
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

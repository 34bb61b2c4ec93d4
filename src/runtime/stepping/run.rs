//! Runs an app for an exact number of steps, flat out and without a runner.

use bevy_app::{App, AppExit};
use thiserror::Error;

use super::exact::Stepper;
use super::holds::{Hold, Holds};
use super::start_stop::{self, AppStage};
use crate::runtime::health::schedules::{BuildError, Guards};
use crate::runtime::sealed::Sealed;
use crate::runtime::state::clock::SimClock;

/// Why a run ended before its last step.
#[derive(Error, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunError {
    /// The app cannot run at all.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A hold is in place that the run cannot pass.
    #[error("the world is held by `{0}`")]
    Held(Hold),
    /// The app was asked to exit.
    #[error("the app was asked to exit")]
    Exit(AppExit),
}

/// Steps an app flat out, without a runner.
///
/// ```
/// # use bevy_simloop::prelude::*;
/// let mut app = bevy_app::App::new();
/// app.add_plugins(SimLoopPlugins).run_steps(10)?;
/// app.run_ticks(2)?;
/// assert_eq!(app.world().resource::<SimClock>().game_steps(), 60);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
pub trait SimAppExt: Sealed {
    /// Finishes the plugins, runs the start-up schedules and builds the simulation's, without any
    /// step. The other methods call it; a second call does nothing.
    fn start_simulation(&mut self) -> Result<(), RunError>;

    /// Runs the loading steps that are left, and then exactly `steps` more.
    fn run_steps(&mut self, steps: u64) -> Result<(), RunError>;

    /// Runs the loading steps that are left, and then steps until `ticks` more ticks have fallen
    /// due.
    fn run_ticks(&mut self, ticks: u64) -> Result<(), RunError>;
}

impl SimAppExt for App {
    fn start_simulation(&mut self) -> Result<(), RunError> {
        Ok(start_stop::start_app(self)?)
    }

    fn run_steps(&mut self, steps: u64) -> Result<(), RunError> {
        self.start_simulation()?;
        let loading = self.world().resource::<SimClock>().loading_steps_left();
        run_exactly(self, loading.saturating_add(steps))
    }

    fn run_ticks(&mut self, ticks: u64) -> Result<(), RunError> {
        self.start_simulation()?;
        self.run_steps(self.world().resource::<SimClock>().steps_until_ticks(ticks))
    }
}

/// Runs `steps` steps of any kind in a started app.
pub(crate) fn run_exactly(app: &mut App, steps: u64) -> Result<(), RunError> {
    app.world_mut().resource_mut::<Stepper>().request(steps);
    while app.world().resource::<Stepper>().owed() > 0 {
        app.update();
        let mut stepper = app.world_mut().resource_mut::<Stepper>();
        if stepper.allowed() == Some(0) {
            stepper.cancel();
        }
        if stepper.owed() > 0
            && let Err(error) = can_go_on(app)
        {
            app.world_mut().resource_mut::<Stepper>().cancel();
            return Err(error);
        }
    }
    Ok(Guards::check_built(app.world())?)
}

pub(crate) fn can_go_on(app: &App) -> Result<(), RunError> {
    Guards::check_built(app.world())?;
    let holds = app.world().resource::<Holds>().paused_by();
    let ended = app.world().resource::<AppStage>().has_ended().then_some(AppExit::Success);
    match (holds.iter().find(|hold| hold.stops_exact_steps()), app.should_exit().or(ended)) {
        (Some(hold), _) => Err(RunError::Held(hold.clone())),
        (None, Some(exit)) => Err(RunError::Exit(exit)),
        (None, None) => Ok(()),
    }
}

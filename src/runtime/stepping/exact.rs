//! Exact stepping: a given number of steps, flat out, past the plan and the holds.

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;
use thiserror::Error;

use super::driver::Driver;
use super::holds::{Hold, Holds};
use super::start_stop;
use crate::runtime::health::schedules::BuildError;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::clock::SimClock;

/// Steps that were asked for by number, and where the running step stands in its frame.
#[derive(Resource, Clone, Copy, Debug, Default)]
pub struct Stepper {
    owed: u64,
    allowed: Option<u64>,
    pub(super) index_in_batch: u64,
}

impl Stepper {
    /// Asks for `steps` more steps. They run flat out from the next frame on, even while paused,
    /// and wait for a late job instead of slowing down. Only a halt, or having no running world,
    /// stops them. Frames go on meanwhile, each as long as the frame budget.
    pub fn request(&mut self, steps: u64) {
        self.owed = self.owed.saturating_add(steps);
    }

    /// How many requested steps have not run yet.
    pub fn owed(&self) -> u64 {
        self.owed
    }

    /// Drops the requested steps that have not run yet.
    pub fn cancel(&mut self) {
        self.owed = 0;
    }

    /// Lets only `steps` more steps of any kind run, or any number with `None`, so that a paced
    /// run can end on an exact step.
    pub fn allow(&mut self, steps: Option<u64>) {
        self.allowed = steps;
    }

    /// What is left of that allowance.
    pub fn allowed(&self) -> Option<u64> {
        self.allowed
    }

    /// The running step's index among those of its frame, from 0. Wall time decides it, so use it
    /// only for presentation, such as refreshing a view once a batch.
    pub fn index_in_batch(&self) -> u64 {
        self.index_in_batch
    }

    /// Books a finished step, and returns what is left.
    #[inline]
    pub(super) fn count_step(&mut self) -> Self {
        self.owed = self.owed.saturating_sub(1);
        self.allowed = self.allowed.map(|steps| steps.saturating_sub(1));
        self.index_in_batch += 1;
        *self
    }
}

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
    while app.world().resource::<Stepper>().owed > 0 {
        app.update();
        let mut stepper = app.world_mut().resource_mut::<Stepper>();
        if stepper.allowed == Some(0) {
            stepper.cancel();
        }
        if stepper.owed > 0
            && let Err(error) = can_go_on(app)
        {
            app.world_mut().resource_mut::<Stepper>().cancel();
            return Err(error);
        }
    }
    Ok(start_stop::broken(app.world())?)
}

pub(crate) fn can_go_on(app: &App) -> Result<(), RunError> {
    start_stop::broken(app.world())?;
    let holds = app.world().resource::<Holds>().paused_by();
    let ended = app.world().resource::<Driver>().shut_down.then_some(AppExit::Success);
    match (holds.iter().find(|hold| hold.stops_exact_steps()), app.should_exit().or(ended)) {
        (Some(hold), _) => Err(RunError::Held(hold.clone())),
        (None, Some(exit)) => Err(RunError::Exit(exit)),
        (None, None) => Ok(()),
    }
}

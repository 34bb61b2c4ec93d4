//! One run, from its number to its row. It takes the same steps as `simloop run`.
//!
//! No cell holds a time or a path of this machine, so that a row is the same wherever it is made.

use std::time::Instant;

use bevy_app::{App, AppExit, First};
use bevy_ecs::prelude::*;
use serde_json::Value;
use tracing::subscriber::{NoSubscriber, with_default};

use super::plan::Plan;
use crate::scenario::{Checks, FileError, Script, Values, reading};
use crate::{Faults, RunError, SimAppExt, SimClock, Stepper, catch_panic};

/// The cells of the columns in [`Plan::header`].
pub(crate) type Row = Vec<String>;

pub(super) const OK: &str = "ok";
/// A longer reason is cut, since `run` tells all of it.
const LONGEST_STATUS: usize = 400;

/// A value as the text of a CSV cell.
pub(crate) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet takes a cell with a leading apostrophe as text.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Plan {
    pub(super) fn header(&self) -> Row {
        let paths = self.axes.iter().map(|axis| &axis.path).chain(&self.report).map(String::as_str);
        let names = ["run", "seed"].into_iter().chain(paths).chain(["hash", "status"]);
        names.map(|name| cell(&name.into())).collect()
    }

    /// The cells that are known without running.
    pub(super) fn first_cells(&self, run: u64) -> Row {
        let mut row = vec![run.to_string(), self.seed(run).to_string()];
        row.extend(self.point(run).map(|(axis, index)| cell(&axis.value(index))));
        row
    }

    /// Builds the world of `run`, and returns its script and how many steps it is to take.
    pub(super) fn set_up(&self, run: u64, app: &mut App) -> Result<(Script, u64), FileError> {
        let scenario = self.scenario(run)?;
        let script = scenario.set_up(app.world_mut())?;
        let clock = app.world().resource::<SimClock>();
        let steps = clock.steps_until_ticks(self.ticks.unwrap_or(script.ticks_left(app.world())));
        match script.refusal_within(steps, clock) {
            Some(error) => Err(scenario.locate(error)),
            None => Ok((script, steps)),
        }
    }

    /// Does `run`. It logs nothing, since its row tells what went wrong.
    pub fn row(&self, run: u64, new_app: &dyn Fn() -> App) -> Row {
        let ran = with_default(NoSubscriber::new(), || catch_panic(|| self.try_row(run, new_app)));
        ran.unwrap_or_else(|panic| Err(format!("crash: {panic}")))
            .unwrap_or_else(|reason| self.blank_row(run, &reason))
    }

    /// The row of a run that has no results.
    pub(super) fn blank_row(&self, run: u64, reason: &str) -> Row {
        let mut row = self.first_cells(run);
        row.resize(row.len() + self.report.len() + 1, String::new());
        row.push(one_line(reason));
        row
    }

    pub(super) fn too_slow(&self) -> String {
        let limit_s = self.time_limit.unwrap_or_default().as_secs_f64();
        format!("time limit: it took more than {limit_s} s")
    }

    fn try_row(&self, run: u64, new_app: &dyn Fn() -> App) -> Result<Row, String> {
        let (started, limit) = (Instant::now(), self.time_limit);
        let is_late = move || limit.is_some_and(|limit| started.elapsed() > limit);
        let mut app = new_app();
        let (script, steps) =
            self.set_up(run, &mut app).map_err(|error| format!("refused: {}", error.cause()))?;
        Checks::attach(&mut app, script);
        if limit.is_some() {
            app.add_systems(First, move |world: &mut World| {
                if is_late() {
                    world.write_message(AppExit::error());
                }
            });
        }
        let loaded = app.run_steps(0);
        app.world_mut().resource_mut::<Stepper>().stops_at_exit = true;
        Checks::check(app.world_mut());
        let ended = loaded.and_then(|()| app.run_steps(steps));
        if is_late() {
            return Err(self.too_slow());
        }

        let (world, mut row) = (app.world(), self.first_cells(run));
        let mut values = Values::of(world);
        row.extend(self.report.iter().map(|path| values.get(path).map(cell).unwrap_or_default()));
        let hash = reading(world, "hash");
        row.push(hash.as_ref().map(cell).unwrap_or_default());
        let unhashed = || hash.is_none().then(|| "fault: the state cannot be hashed".to_owned());
        row.push(one_line(failure(world, ended).or_else(unhashed).as_deref().unwrap_or(OK)));
        Ok(row)
    }
}

/// The first thing that went wrong, of the kind that is most likely the cause of the others.
fn failure(world: &World, ended: Result<(), RunError>) -> Option<String> {
    let checks = world.resource::<Checks>();
    let unmet = checks.outcomes.iter().flatten().find_map(|outcome| outcome.as_ref().err());
    if let Some(error) = &checks.refused {
        Some(format!("refused: {error}"))
    } else if let Some(fault) = world.resource::<Faults>().iter().min_by_key(|fault| fault.step) {
        Some(format!("fault: {} in {}: {}", fault.who, fault.place, fault.message))
    } else if let Some(unmet) = unmet {
        Some(format!("expectation: {unmet}"))
    } else {
        // A game may end its own run early, as with `quit`.
        let error = ended.err().filter(|error| *error != RunError::Exit(AppExit::Success))?;
        Some(format!("stopped: {error}"))
    }
}

/// The last cell has no line break, so a row that ends with one is whole.
fn one_line(reason: &str) -> String {
    let letters = reason.chars().take(LONGEST_STATUS);
    letters.map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

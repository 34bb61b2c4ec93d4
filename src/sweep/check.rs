//! What is refused before the first run: bad paths and values, and outputs that would do harm.

use std::iter::once;
use std::path::Path;

use bevy_app::App;
use tracing::subscriber::{NoSubscriber, with_default};

use super::plan::Plan;
use super::results::fingerprint_file;
use crate::runtime::save::disk::{check_output, is_same_file};
use crate::scenario::FileError;
use crate::{InputError, SimAppExt, catch_panic};

/// Sets up a world for each value, with the other paths at their first values. If that fails, the
/// value may still be right beside others, and then only some of its runs fail.
pub(super) fn values(plan: &Plan, new_app: &dyn Fn() -> App) -> Result<(), FileError> {
    paths_differ(plan)?;
    let mut trial =
        Trial { plan, new_app, missing: vec![None; plan.report.len()], has_built: false };
    // Only the first world logs, since the others would say the same.
    let first = trial.build(0);
    if plan.axes.is_empty() {
        first.clone()?;
    }
    let last = plan.runs() - plan.seeds();
    for (place, axis) in plan.axes.iter().enumerate() {
        let stride = plan.stride(place);
        for index in (0..axis.len()).filter(|&index| axis.is_checked(index)) {
            let mut quietly = |run| with_default(NoSubscriber::new(), || trial.build(run));
            let built = if index == 0 { first.clone() } else { quietly(index * stride) };
            let beside_last = last - (axis.len() - 1 - index) * stride;
            let others = (0..plan.axes.len()).filter(|&other| other != place).flat_map(|other| {
                let (axis, other_stride) = (&plan.axes[other], plan.stride(other));
                let checked = (1..axis.len()).filter(|&step| axis.is_checked(step));
                checked.map(move |step| index * stride + step * other_stride)
            });
            if built.is_err() && !once(beside_last).chain(others).any(|run| quietly(run).is_ok()) {
                return built;
            }
        }
    }
    match trial.missing.into_iter().enumerate().find_map(|(index, error)| Some((index, error?))) {
        Some((index, error)) => Err(plan.file.locate(&error.under(index).under("report"))),
        None => Ok(()),
    }
}

/// Refuses a path that leads to an earlier one's key, or to a table above that, however it is spelled.
fn paths_differ(plan: &Plan) -> Result<(), FileError> {
    // A path that leads nowhere is refused when its world is set up.
    let found = plan.scenario(0).ok().and_then(|own| own.overlap_among_last(plan.axes.len()));
    let Some((later, earlier)) = found else { return Ok(()) };
    let cause =
        format!("it would replace `{}`, which is varied before it", plan.axes[earlier].path);
    Err(plan.file.locate(&plan.axes[later].error(0, &cause)))
}

struct Trial<'a> {
    plan: &'a Plan,
    new_app: &'a dyn Fn() -> App,
    /// For each reported path, its error if no world so far has had it.
    missing: Vec<Option<InputError>>,
    has_built: bool,
}

impl Trial<'_> {
    fn build(&mut self, run: u64) -> Result<(), FileError> {
        let plan = self.plan;
        let built = catch_panic(|| {
            let mut app = (self.new_app)();
            let (script, _) =
                plan.set_up(run, &mut app).map_err(|error| blame(plan, run, error))?;
            if !self.has_built || self.missing.iter().any(Option::is_some) {
                app.start_simulation().map_err(|error| plan.error(error))?;
            }
            for (path, missing) in plan.report.iter().zip(&mut self.missing) {
                if !self.has_built || missing.is_some() {
                    *missing = script.check_path(path, app.world()).err();
                }
            }
            self.has_built = true;
            Ok(())
        });
        built.unwrap_or_else(|panic| {
            Err(plan.error(format!("setting up run {run} panics: {panic}")))
        })
    }
}

/// Moves an error that names a varied value to that value's line in the sweep file.
fn blame(plan: &Plan, run: u64, error: FileError) -> FileError {
    let located = plan.point(run).find_map(|(axis, index)| {
        let cause = error.cause().strip_prefix(&axis.setting(index).blame(&""))?;
        Some(plan.file.locate(&axis.error(index, cause)))
    });
    located.unwrap_or(error)
}

/// The first of `outputs` is the CSV file.
pub(super) fn outputs(plan: &Plan, outputs: &[&Path]) -> Result<(), FileError> {
    let mut taken = plan.files();
    let fingerprint = fingerprint_file(outputs[0]);
    for path in outputs.iter().copied().chain([&*fingerprint]) {
        check_output(path).map_err(|cause| FileError::new(path, cause))?;
        if taken.iter().any(|other| is_same_file(path, other)) {
            let cause = "this sweep has another use for it, and it would be overwritten";
            return Err(FileError::new(path, cause));
        }
        taken.push(path.to_owned());
    }
    Ok(())
}

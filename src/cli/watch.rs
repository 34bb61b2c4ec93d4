//! What `run` looks at while the world runs: expectations, refused events, CSV rows and progress.

use std::io;

use bevy_app::App;
use bevy_ecs::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

use super::csv_log::CsvLog;
use crate::scenario::{Script, Unmet};
use crate::{AfterTick, CommandRefused, PostSimulation, SimClock, TickCounter};

#[derive(Resource)]
pub(super) struct Watch {
    pub(super) script: Script,
    /// For each expectation, its outcome once its tick has come.
    pub(super) outcomes: Vec<Option<Result<(), Unmet>>>,
    pub(super) refused: Vec<CommandRefused>,
    pub(super) csv: Option<io::Result<CsvLog>>,
    /// Hidden unless standard error is a terminal.
    pub(super) bar: ProgressBar,
    /// The frame index that the bar counts from.
    first_frame: u64,
}

impl Watch {
    /// Watches a run of `steps` steps after loading.
    pub(super) fn attach(app: &mut App, script: Script, csv: Option<CsvLog>, steps: u64) {
        let clock = app.world().resource::<SimClock>();
        let style =
            ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} steps, {eta} left");
        let bar = ProgressBar::new(steps.saturating_add(clock.loading_steps_left()))
            .with_style(style.expect("the template is a constant"));
        let (outcomes, first_frame) =
            (vec![None; script.expectations().len()], clock.frame_index());
        let csv = csv.map(Ok);
        app.insert_resource(Self { script, outcomes, refused: Vec::new(), csv, bar, first_frame })
            .add_systems(AfterTick, after_tick.ambiguous_with_all())
            .add_systems(PostSimulation, show_progress.ambiguous_with_all())
            .add_observer(|refused: On<CommandRefused>, mut watch: ResMut<Self>| {
                watch.refused.push(refused.clone());
            });
    }

    /// Checks the expectations of the tick that `world` is at.
    pub(super) fn check(world: &mut World) {
        let tick = world.resource::<TickCounter>().count();
        for index in 0..world.resource::<Self>().outcomes.len() {
            let expectation = &world.resource::<Self>().script.expectations()[index];
            if expectation.tick() == tick {
                let outcome = expectation.check(world);
                world.resource_mut::<Self>().outcomes[index].get_or_insert(outcome);
            }
        }
    }
}

fn after_tick(world: &mut World) {
    Watch::check(world);
    if let Some(csv) = world.resource_mut::<Watch>().csv.take() {
        let csv = csv.and_then(|mut csv| csv.add_row(world).map(|()| csv));
        world.resource_mut::<Watch>().csv = Some(csv);
    }
}

fn show_progress(watch: Res<Watch>, clock: Res<SimClock>) {
    watch.bar.set_position(clock.frame_index().saturating_sub(watch.first_frame));
}

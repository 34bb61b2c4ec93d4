//! What `run` looks at while the world runs: the script's checks, CSV rows and progress.

use std::io;

use bevy_app::App;
use bevy_ecs::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};

use super::csv_log::CsvLog;
use crate::scenario::{Checks, Script};
use crate::{AfterTick, PostSimulation, SimClock};

#[derive(Resource)]
pub(super) struct Watch {
    pub(super) csv: Option<io::Result<CsvLog>>,
    /// The progress bar, which is hidden unless standard error is a terminal.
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
        let first_frame = clock.frame_index();
        Checks::attach(app, script);
        app.insert_resource(Self { csv: csv.map(Ok), bar, first_frame })
            .add_systems(AfterTick, add_csv_row.ambiguous_with_all())
            .add_systems(PostSimulation, show_progress.ambiguous_with_all());
    }
}

fn add_csv_row(world: &mut World) {
    if let Some(csv) = world.resource_mut::<Watch>().csv.take() {
        let csv = csv.and_then(|mut csv| csv.add_row(world).map(|()| csv));
        world.resource_mut::<Watch>().csv = Some(csv);
    }
}

fn show_progress(watch: Res<Watch>, clock: Res<SimClock>) {
    watch.bar.set_position(clock.frame_index().saturating_sub(watch.first_frame));
}

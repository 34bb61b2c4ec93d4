//! Work beside the stepping thread: the fork-join pool, deadline jobs, and the end-of-frame
//! barrier with its stopwatch. The three have separate threads, so none holds up another.

pub(crate) mod barrier;
pub(crate) mod deadline;
pub(crate) mod job;
pub(crate) mod pool;
mod saved;
pub(crate) mod wall_clock;
mod workers;

use bevy_app::{App, Plugin};

use super::state::saved_types::SaveAppExt;

/// The pool, deadline jobs and the end-of-frame barrier.
#[derive(Default, Debug)]
pub(crate) struct JobsPlugin;

impl Plugin for JobsPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<pool::Pool>()
            .init_resource::<wall_clock::WallClock>()
            .init_resource::<barrier::FrameBarrier>()
            .init_resource::<deadline::Jobs>()
            .init_resource::<job::JobKinds>()
            .save_part::<saved::SavedJobs>("jobs")
            .add_observer(saved::follow_clock);
    }
}

//! Work beside the stepping thread: deadline jobs, and the end-of-frame barrier with its
//! stopwatch. Each has its own threads, apart from the pool's too, so none holds up another.

pub(crate) mod barrier;
pub(crate) mod deadline;
pub(crate) mod job;
mod saved;
pub(crate) mod wall_clock;
mod workers;

use bevy_app::{App, Plugin};

use super::pool::Pool;
use super::resources::DefaultResources;
use super::save::parts::Parts;
use super::save::saved_types::SaveAppExt;

/// The pool, deadline jobs and the end-of-frame barrier.
#[derive(Default, Debug)]
pub(crate) struct JobsPlugin;

impl Plugin for JobsPlugin {
    fn build(&self, app: &mut App) {
        app.ensure_resource::<Pool>()
            .ensure_resource::<wall_clock::WallClock>()
            .ensure_resource::<barrier::FrameBarrier>()
            .ensure_resource::<deadline::Jobs>()
            .ensure_resource::<job::JobKinds>()
            .save_part::<saved::SavedJobs>("jobs")
            .add_observer(saved::follow_clock);
        app.resource_or_default::<Parts>().threads = Some(|world, work| {
            let (pool, caller) = (world.resource::<Pool>(), std::thread::current().id());
            pool.for_each(0..pool.threads(), |_| work(std::thread::current().id() == caller));
        });
    }
}

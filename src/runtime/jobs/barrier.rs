//! The end-of-frame barrier: jobs that may outlast their frame, but not the start of the next,
//! and the stopwatch that stops when the last of them ends.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use bevy_ecs::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::pool::Pool;
use super::wall_clock::WallClock;
use crate::runtime::health::catch::catch_panic;
use crate::runtime::health::faults::Faults;

#[derive(Default)]
struct Batch {
    pending: usize,
    /// When the worker that finished the last job stopped the stopwatch.
    stopped: Option<Instant>,
    failed: Vec<(&'static str, String)>,
}

#[derive(Default)]
struct Shared {
    batch: Mutex<Batch>,
    finished: Condvar,
}

impl Shared {
    fn batch(&self) -> MutexGuard<'_, Batch> {
        self.batch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn join(&self) -> Batch {
        let batch = self.finished.wait_while(self.batch(), |batch| batch.pending > 0);
        std::mem::take(&mut batch.unwrap_or_else(PoisonError::into_inner))
    }
}

/// Takes jobs that run beside the rest of the frame. The next frame, and shutdown, wait for them,
/// and their time counts towards [`frame_duration`](crate::SimSpeed::frame_duration).
///
/// When they end is a matter of wall time, so they must not change the simulation. Work whose
/// result matters is a [`Job`](crate::Job).
#[derive(Resource)]
pub struct FrameBarrier {
    shared: Arc<Shared>,
    /// Started by the first job.
    workers: OnceLock<ThreadPool>,
    threads: usize,
    clock: WallClock,
}

impl std::fmt::Debug for FrameBarrier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FrameBarrier").field("threads", &self.threads).finish_non_exhaustive()
    }
}

impl FromWorld for FrameBarrier {
    fn from_world(_: &mut World) -> Self {
        let (shared, workers) = Default::default();
        Self { shared, workers, threads: 1, clock: WallClock::default() }
    }
}

impl FrameBarrier {
    /// Starts `job`. If it panics, that is a fault under `name`.
    ///
    /// # Panics
    /// If the system refuses to start a thread.
    pub fn spawn(&self, name: &'static str, job: impl FnOnce() + Send + 'static) {
        let workers = self.workers.get_or_init(|| {
            let builder = ThreadPoolBuilder::new()
                .num_threads(self.threads)
                .thread_name(|index| format!("simloop-barrier-{index}"));
            builder.build().expect("the barrier's threads should start")
        });
        let (shared, clock) = (self.shared.clone(), self.clock.clone());
        shared.batch().pending += 1;
        workers.spawn(move || {
            let failure = catch_panic(job).err();
            let mut batch = shared.batch();
            batch.failed.extend(failure.map(|message| (name, message)));
            batch.pending -= 1;
            if batch.pending == 0 {
                batch.stopped = Some(clock.now());
                shared.finished.notify_all();
            }
        });
    }

    /// Whether any job was ever handed to another thread.
    pub fn has_workers(&self) -> bool {
        self.workers.get().is_some()
    }

    /// Takes the app's pool size and clock, which may have been replaced since the plugin's build.
    pub(crate) fn start(world: &mut World) {
        let threads = (world.resource::<Pool>().threads() - 1).max(1);
        let clock = world.resource::<WallClock>().clone();
        let mut barrier = world.resource_mut::<Self>();
        (barrier.threads, barrier.clock) = (threads, clock);
    }

    /// Waits for all pending jobs, and returns when the last of them ended, if there were any.
    pub(crate) fn join(world: &mut World) -> Option<Instant> {
        let batch = world.resource::<Self>().shared.join();
        for (name, message) in batch.failed {
            Faults::report_now(world, name, "the frame barrier", &message);
        }
        batch.stopped
    }
}

impl Drop for FrameBarrier {
    fn drop(&mut self) {
        self.shared.join();
    }
}

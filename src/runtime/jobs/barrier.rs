//! The end-of-frame barrier: jobs that may outlast their frame, but not the start of the next,
//! and the stopwatch that stops when the last of them ends.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use bevy_ecs::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::wall_clock::WallClock;
use crate::runtime::health::faults::Faults;
use crate::runtime::health::spans::{self, Work};
use crate::runtime::pool::Pool;
use crate::runtime::unwind::catch::catch_panic;

/// The jobs that were started since the barrier was last joined.
#[derive(Default)]
struct FrameJobs {
    pending: usize,
    /// When the worker that finished the last job stopped the stopwatch.
    stopped: Option<Instant>,
    failed: Vec<(&'static str, String)>,
}

#[derive(Default)]
struct Shared {
    jobs: Mutex<FrameJobs>,
    finished: Condvar,
}

impl Shared {
    fn jobs(&self) -> MutexGuard<'_, FrameJobs> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn join(&self) -> FrameJobs {
        let jobs = self.finished.wait_while(self.jobs(), |jobs| jobs.pending > 0);
        std::mem::take(&mut jobs.unwrap_or_else(PoisonError::into_inner))
    }
}

/// Takes jobs that run beside the rest of the frame. The next frame, and shutdown, wait for them,
/// and their time counts towards [`frame_duration`](crate::SimSpeed::frame_duration).
///
/// When they end is a matter of wall time, so they must not change the simulation. Work whose
/// result matters is a [`Job`](crate::Job).
///
/// ```
/// # use bevy_simloop::{FrameBarrier, Harness};
/// let (upload, uploaded) = std::sync::mpsc::channel();
/// let mut sim = Harness::new();
/// sim.get::<FrameBarrier>().spawn("upload", move || upload.send("scores").unwrap());
/// sim.frame(std::time::Duration::ZERO);
/// assert_eq!(uploaded.try_recv(), Ok("scores"));
/// ```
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
        shared.jobs().pending += 1;
        workers.spawn(move || {
            let span = spans::open(Work::Job(name));
            let failure = catch_panic(job).err();
            drop(span);
            let mut jobs = shared.jobs();
            jobs.failed.extend(failure.map(|message| (name, message)));
            jobs.pending -= 1;
            if jobs.pending == 0 {
                jobs.stopped = Some(clock.now());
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
        let jobs = world.resource::<Self>().shared.join();
        for (name, message) in jobs.failed {
            Faults::report_now(world, name, "the frame barrier", &message);
        }
        jobs.stopped
    }
}

impl Drop for FrameBarrier {
    fn drop(&mut self) {
        self.shared.join();
    }
}

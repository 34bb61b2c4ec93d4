//! The threads that run deadline jobs, earliest deadline first.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::deadline::JobId;
use super::job::{Output, Task};

pub(super) struct Done {
    pub(super) id: JobId,
    /// Tells the result from that of a job with the same id before a load.
    pub(super) task: Arc<Task>,
    pub(super) output: Result<Output, String>,
    pub(super) at: Instant,
}

#[derive(Clone)]
struct Queue {
    waiting: Arc<Mutex<BTreeMap<JobId, Arc<Task>>>>,
    results: Sender<Done>,
}

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, BTreeMap<JobId, Arc<Task>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the most urgent waiting job. Returns whether there was one.
    fn run_one(&self) -> bool {
        let Some((id, task)) = self.waiting().pop_first() else { return false };
        let output = task.work.run();
        if !task.cancelled.load(Ordering::Relaxed) {
            // No receiver means that the app is gone, and with it the need for the result.
            let _ = self.results.send(Done { id, task, output, at: Instant::now() });
        }
        true
    }
}

/// The channels have no bound of their own: the limit on pending jobs bounds them.
pub(super) struct Workers {
    queue: Queue,
    results: Receiver<Done>,
    /// One ring for each job. Dropping it ends the threads.
    bell: Sender<()>,
    rings: Receiver<()>,
    wanted: usize,
    started: usize,
}

impl Default for Workers {
    fn default() -> Self {
        let ((send, results), (bell, rings)) = (unbounded(), unbounded());
        let queue = Queue { waiting: Arc::default(), results: send };
        Self { queue, results, bell, rings, wanted: 0, started: 0 }
    }
}

impl Workers {
    /// Threads start with the first job, so an app without jobs has none.
    pub(super) fn set_threads(&mut self, threads: usize) {
        self.wanted = threads;
        if !self.queue.waiting().is_empty() {
            self.ring();
        }
    }

    pub(super) fn has_threads(&self) -> bool {
        self.wanted > 0
    }

    pub(super) fn push(&mut self, id: JobId, task: Arc<Task>) {
        self.queue.waiting().insert(id, task);
        self.ring();
    }

    fn ring(&mut self) {
        while self.started < self.wanted {
            let (queue, rings) = (self.queue.clone(), self.rings.clone());
            std::thread::Builder::new()
                .name(format!("simloop-job-{}", self.started))
                .spawn(move || rings.iter().for_each(|()| while queue.run_one() {}))
                .expect("a job thread should start");
            self.started += 1;
        }
        // A thread that answers a ring empties the queue, so one ring for each thread is enough.
        if self.rings.len() < self.started {
            let _ = self.bell.send(());
        }
    }

    pub(super) fn withdraw(&self, id: JobId, task: &Task) {
        task.cancelled.store(true, Ordering::Relaxed);
        self.queue.waiting().remove(&id);
    }

    /// Runs the most urgent waiting job on this thread. Returns whether there was one.
    pub(super) fn help(&self) -> bool {
        self.queue.run_one()
    }

    pub(super) fn try_result(&self) -> Option<Done> {
        self.results.try_recv().ok()
    }

    pub(super) fn wait_for_result(&self, at_most: Duration) -> Option<Done> {
        self.results.recv_timeout(at_most).ok()
    }
}

impl Drop for Workers {
    /// A running job is left to finish alone: it is pure, and may be the reason for the exit.
    fn drop(&mut self) {
        self.queue.waiting().clear();
    }
}

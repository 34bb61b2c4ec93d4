//! The threads that run deadline jobs, earliest deadline first.
//!
//! The stepping thread runs none itself, or one that never ends would take the whole program with
//! it. When it has to wait for a job, it lends its core to a spare thread.

use std::collections::BTreeMap;
use std::collections::btree_map::OccupiedEntry;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::deadline::JobId;
use super::job::{Output, Task};
use crate::runtime::health::spans::{self, Work};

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

    fn has_one_due_by(&self, frame: u64) -> bool {
        self.waiting().first_key_value().is_some_and(|(id, _)| id.deadline() <= frame)
    }

    /// Runs the most urgent waiting job, if it is due by `frame`. Returns whether there was one.
    fn run_one(&self, frame: u64) -> bool {
        let is_due = |first: &OccupiedEntry<JobId, _>| first.key().deadline() <= frame;
        let first = self.waiting().first_entry().filter(is_due).map(OccupiedEntry::remove_entry);
        let Some((id, task)) = first else { return false };
        let span = spans::open(Work::Job(task.work.kind()));
        let output = task.work.run();
        drop(span);
        if !task.cancelled.load(Ordering::Relaxed) {
            // No receiver means that the app is gone, and with it the need for the result.
            let _ = self.results.send(Done { id, task, output, at: Instant::now() });
        }
        true
    }
}

/// The thread that works while the stepping thread waits.
struct Spare {
    /// Each order is to run the jobs that are due by a frame, and to begin none after a moment.
    orders: Sender<(u64, Instant)>,
    done: Receiver<()>,
    is_busy: bool,
}

impl Spare {
    fn start(queue: Queue) -> Self {
        let ((orders, to_do), (say_done, done)) = (unbounded::<(u64, Instant)>(), unbounded());
        let work = move || {
            for (frame, end) in to_do {
                while queue.run_one(frame) && Instant::now() < end {}
                let _ = say_done.send(());
            }
        };
        let thread = std::thread::Builder::new().name("simloop-job-spare".to_owned());
        thread.spawn(work).expect("a job thread should start");
        Self { orders, done, is_busy: false }
    }
}

/// The channels have no bound of their own: the limit on pending jobs bounds them.
pub(super) struct Workers {
    queue: Queue,
    results: Receiver<Done>,
    /// Wakes a thread when there is a job. Dropping it ends the threads.
    wake: Sender<()>,
    wake_ups: Receiver<()>,
    wanted: usize,
    started: usize,
    spare: Option<Spare>,
}

impl Default for Workers {
    fn default() -> Self {
        let ((send, results), (wake, wake_ups)) = (unbounded(), unbounded());
        let queue = Queue { waiting: Arc::default(), results: send };
        Self { queue, results, wake, wake_ups, wanted: 0, started: 0, spare: None }
    }
}

impl Workers {
    /// Threads start with the first job, so an app without jobs has none.
    pub(super) fn set_threads(&mut self, threads: usize) {
        self.wanted = threads;
        if !self.queue.waiting().is_empty() {
            self.wake_threads();
        }
    }

    pub(super) fn has_threads(&self) -> bool {
        self.wanted > 0
    }

    pub(super) fn push(&mut self, id: JobId, task: Arc<Task>) {
        self.queue.waiting().insert(id, task);
        self.wake_threads();
    }

    fn wake_threads(&mut self) {
        while self.started < self.wanted {
            let (queue, wake_ups) = (self.queue.clone(), self.wake_ups.clone());
            std::thread::Builder::new()
                .name(format!("simloop-job-{}", self.started))
                .spawn(move || wake_ups.iter().for_each(|()| while queue.run_one(u64::MAX) {}))
                .expect("a job thread should start");
            self.started += 1;
        }
        // A thread that wakes empties the queue, so one message for each thread is enough.
        if self.wake_ups.len() < self.started {
            let _ = self.wake.send(());
        }
    }

    pub(super) fn withdraw(&self, id: JobId, task: &Task) {
        task.cancelled.store(true, Ordering::Relaxed);
        self.queue.waiting().remove(&id);
    }

    /// Has the spare thread run the jobs that are due by `frame`, and begin none after `end`. Waits
    /// for that, but no longer than `at_most`. Returns false at once if there is no such job, or if
    /// the thread is still at an earlier one.
    pub(super) fn lend_core(&mut self, frame: u64, end: Instant, at_most: Duration) -> bool {
        if !self.queue.has_one_due_by(frame) {
            return false;
        }
        let spare = self.spare.get_or_insert_with(|| Spare::start(self.queue.clone()));
        if spare.is_busy && spare.done.try_recv().is_err() {
            return false;
        }
        let _ = spare.orders.send((frame, end));
        spare.is_busy = spare.done.recv_timeout(at_most).is_err();
        true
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

//! The queue of deadline jobs. A job counts as pending until its deadline step, finished or not,
//! so nothing that the simulation can see depends on how fast results came.

use std::any::{Any, TypeId, type_name};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::job::{Job, Output, Runner, Task, task};
use super::workers::{Done, Workers};
use crate::runtime::health::faults::Faults;
use crate::runtime::health::spans::{self, Work};
use crate::runtime::state::id::{SimId, SimIds};
use crate::runtime::unwind::catch_failure;
use crate::runtime::unwind::incidents::Failure;
use crate::runtime::unwind::repair::repair;

const DEFAULT_DEADLINE_STEPS: u32 = 64;
pub(super) const DEFAULT_CAPACITY: usize = 65_536;
/// Handing the core to the spare thread and back costs as much as several short jobs, so it works
/// ahead by this many steps.
const STEPS_CAUGHT_UP_AT_ONCE: u64 = 8;
/// How soon a wait for a result looks whether the spare thread has become free.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(1);
/// A job that holds a step up for longer than this may never end.
const PATIENCE: Duration = Duration::from_secs(2);

/// Names a requested job, in every run and save alike. Ids sort in the order that results land.
#[derive(
    Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash,
)]
pub struct JobId {
    deadline: u64,
    number: u64,
}

impl JobId {
    /// The frame index of the step on which the result is applied.
    pub fn deadline(self) -> u64 {
        self.deadline
    }

    /// How many jobs were requested before it.
    pub(super) fn number(self) -> u64 {
        self.number
    }
}

/// A job to hand to [`Jobs::request`].
#[must_use]
pub struct JobRequest<J: Job> {
    input: J,
    snapshot: Arc<J::Snapshot>,
    owner: Option<SimId>,
    steps: u32,
}

impl<J: Job> std::fmt::Debug for JobRequest<J> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JobRequest")
            .field("owner", &self.owner)
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}

impl<J: Job> JobRequest<J> {
    /// A job whose result is due in 64 steps.
    pub fn new(input: J, snapshot: Arc<J::Snapshot>) -> Self {
        Self { input, snapshot, owner: None, steps: DEFAULT_DEADLINE_STEPS }
    }

    /// Says whom the result is for. It is dropped if that entity is gone by then.
    pub fn owned_by(self, owner: SimId) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Sets the deadline, at least 1 step ahead. The speed eases down from 48 steps before an
    /// unfinished job's deadline, so a shorter one always costs some.
    pub fn due_in(self, steps: u32) -> Self {
        Self { steps: steps.max(1), ..self }
    }
}

/// As many jobs are pending as the queue takes. Ask again on a later step.
#[derive(Error, Clone, Copy, Debug, PartialEq, Eq)]
#[error("the job queue is full, at its limit of {capacity}")]
#[non_exhaustive]
pub struct QueueFull {
    /// The limit.
    pub capacity: usize,
}

/// How far behind the jobs are. It follows wall time, so step systems must not act on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// Jobs whose result has not come yet.
    pub depth: usize,
    /// The greatest depth so far.
    pub max_depth: usize,
    /// Steps that can still run before an unfinished job is due; `None` if there is no such job.
    pub slack: Option<u64>,
    /// The least slack so far.
    pub min_slack: Option<u64>,
    /// Jobs finished so far.
    pub finished: u64,
    /// The mean wall time from a request to its result.
    pub mean_latency: Duration,
    /// The longest such time.
    pub max_latency: Duration,
    /// The [`Job::NAME`] of a job that the next step is waiting for.
    pub awaited: Option<&'static str>,
}

pub(super) struct Pending {
    pub(super) id: JobId,
    pub(super) owner: Option<SimId>,
    /// `None` once cancelled.
    pub(super) task: Option<Arc<Task>>,
    output: Option<Result<Output, String>>,
    requested: Instant,
}

/// The jobs of one deadline, in request order.
#[derive(Default)]
struct Due {
    jobs: VecDeque<Pending>,
    unfinished: usize,
}

/// Requests and cancels deadline jobs. Saved.
///
/// Results with the same deadline are applied in request order, so request in id order.
#[derive(Resource)]
pub struct Jobs {
    due: BTreeMap<u64, Due>,
    pending: usize,
    pub(super) capacity: usize,
    /// How many jobs were ever requested.
    pub(super) requested: u64,
    /// The frame index.
    pub(super) now: u64,
    pub(super) runners: HashMap<TypeId, Box<dyn Any + Send + Sync>>,
    workers: Workers,
    backlog: Backlog,
    total_latency: Duration,
    /// The job whose long wait was logged last, and how long that wait was.
    told_of: Option<(JobId, Duration)>,
}

impl std::fmt::Debug for Jobs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Jobs")
            .field("pending", &self.pending)
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}

impl Default for Jobs {
    fn default() -> Self {
        Self {
            due: BTreeMap::new(),
            pending: 0,
            capacity: DEFAULT_CAPACITY,
            requested: 0,
            now: 0,
            runners: HashMap::new(),
            workers: Workers::default(),
            backlog: Backlog::default(),
            total_latency: Duration::ZERO,
            told_of: None,
        }
    }
}

impl Jobs {
    /// Queues a job, unless [`capacity`](Self::capacity) jobs are pending.
    ///
    /// # Panics
    /// If `J` was not [added](crate::JobAppExt::add_job) to the app.
    pub fn request<J: Job>(&mut self, request: JobRequest<J>) -> Result<JobId, QueueFull> {
        if self.pending >= self.capacity {
            return Err(QueueFull { capacity: self.capacity });
        }
        let task = task(request.input, request.snapshot, self.runner::<J>());
        let id = JobId { deadline: self.now + u64::from(request.steps), number: self.requested };
        self.requested += 1;
        self.enqueue(id, request.owner, task);
        Ok(id)
    }

    /// Drops a job, so that it has no result. Returns whether it was still pending.
    pub fn cancel(&mut self, id: JobId) -> bool {
        let Some(due) = self.due.get_mut(&id.deadline) else { return false };
        let Ok(index) = due.jobs.binary_search_by_key(&id, |job| job.id) else { return false };
        let Some(task) = due.jobs[index].task.take() else { return false };
        self.workers.withdraw(id, &task);
        self.pending -= 1;
        if due.jobs[index].output.take().is_none() {
            due.unfinished -= 1;
            self.backlog.depth -= 1;
        }
        true
    }

    /// How many jobs have not reached their deadline, finished or not.
    pub fn pending(&self) -> usize {
        self.pending
    }

    /// How many jobs may be pending: 65,536 unless changed.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Changes the capacity. Jobs that are already pending stay.
    pub fn set_capacity(&mut self, capacity: usize) {
        self.capacity = capacity;
    }

    /// Depth, slack and latency, for display.
    pub fn backlog(&self) -> Backlog {
        let mean_latency = self.total_latency.div_f64(self.backlog.finished.max(1) as f64);
        let awaited = self.awaited().map(|(_, task)| task.work.kind());
        Backlog { slack: self.slack(), mean_latency, awaited, ..self.backlog }
    }

    pub(super) fn runner<J: Job>(&self) -> Runner<J> {
        let runner = self.runners.get(&TypeId::of::<J>()).and_then(|any| any.downcast_ref());
        Runner::<J>::clone(runner.unwrap_or_else(|| panic!("call add_job::<{}>", type_name::<J>())))
    }

    /// `id` must be later than all others of its deadline.
    pub(super) fn enqueue(&mut self, id: JobId, owner: Option<SimId>, task: Arc<Task>) {
        self.workers.push(id, task.clone());
        let due = self.due.entry(id.deadline).or_default();
        let requested = Instant::now();
        due.jobs.push_back(Pending { id, owner, task: Some(task), output: None, requested });
        due.unfinished += 1;
        self.pending += 1;
        self.backlog.depth += 1;
        self.backlog.max_depth = self.backlog.max_depth.max(self.backlog.depth);
    }

    /// The pending jobs, in the order that their results land.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Pending, &Task)> {
        let jobs = self.due.values().flat_map(|due| &due.jobs);
        jobs.filter_map(|job| Some((job, &**job.task.as_ref()?)))
    }

    pub(super) fn clear(&mut self) {
        for (job, task) in self.iter() {
            self.workers.withdraw(job.id, task);
        }
        self.due.clear();
        (self.pending, self.backlog.depth) = (0, 0);
    }

    pub(crate) fn set_threads(&mut self, threads: usize) {
        self.workers.set_threads(threads);
    }

    fn slack(&self) -> Option<u64> {
        let (deadline, _) = self.due.iter().find(|(_, due)| due.unfinished > 0)?;
        Some(deadline.saturating_sub(self.now + 1))
    }

    fn accept(&mut self, done: Done) {
        let Some(due) = self.due.get_mut(&done.id.deadline) else { return };
        let Ok(index) = due.jobs.binary_search_by_key(&done.id, |job| job.id) else { return };
        let job = &mut due.jobs[index];
        if job.task.as_ref().is_some_and(|task| Arc::ptr_eq(task, &done.task)) {
            job.output = Some(done.output);
            due.unfinished -= 1;
            let latency = done.at.saturating_duration_since(job.requested);
            self.total_latency += latency;
            self.backlog.max_latency = self.backlog.max_latency.max(latency);
            self.backlog.finished += 1;
            self.backlog.depth -= 1;
        }
    }

    /// Takes in the results that have come, and returns the slack.
    #[inline]
    pub(crate) fn poll(&mut self) -> Option<u64> {
        if self.backlog.depth == 0 {
            return None;
        }
        while let Some(done) = self.workers.try_result() {
            self.accept(done);
        }
        let slack = self.slack();
        self.backlog.min_slack = self.backlog.min_slack.into_iter().chain(slack).min();
        slack
    }

    /// Waits until the next step can run, while a spare thread works on jobs in this one's place.
    /// Gives up, and returns false, after about `longest_wait`, so that a frame ends even if a job
    /// never does.
    pub(crate) fn catch_up(&mut self, longest_wait: Duration) -> bool {
        let (end, mut has_tried) = (Instant::now() + longest_wait, false);
        while self.poll() == Some(0) {
            let left = end.saturating_duration_since(Instant::now());
            // With no time at all the job is still begun, since no other thread may be there for it.
            if std::mem::replace(&mut has_tried, true) && left.is_zero() {
                return false;
            }
            let _span = spans::open(Work::WaitForJobs);
            if !self.workers.lend_core(self.now + STEPS_CAUGHT_UP_AT_ONCE, end, left)
                && let Some(done) = self.workers.wait_for_result(left.min(LOOK_AGAIN_AFTER))
            {
                self.accept(done);
            }
        }
        true
    }

    /// With no job threads, lets the waiting jobs have this thread's core for about `budget`.
    pub(crate) fn work_if_alone(&mut self, budget: Duration) {
        if self.backlog.depth > 0 && !self.workers.has_threads() {
            self.workers.lend_core(u64::MAX, Instant::now() + budget, budget + PATIENCE);
        }
    }

    /// The earliest job that has not finished, if the next step needs its result.
    fn awaited(&self) -> Option<(&Pending, &Task)> {
        let (_, due) = self.due.range(..=self.now + 1).find(|(_, due)| due.unfinished > 0)?;
        let mut unfinished = due.jobs.iter().filter(|job| job.output.is_none());
        unfinished.find_map(|job| Some((job, &**job.task.as_ref()?)))
    }

    /// Names the job that the next step waits for, once that has taken long, and then ever more
    /// seldom.
    pub(crate) fn tell_of_long_wait(&mut self) {
        let Some((job, task)) = self.awaited() else { return };
        let (id, kind, owner, waited) =
            (job.id, task.work.kind(), job.owner, job.requested.elapsed());
        let told = self.told_of.filter(|&(told, _)| told == id);
        if waited >= told.map_or(PATIENCE, |(_, after)| after * 4) {
            let owner = owner.map_or(String::new(), |owner| format!(" of the entity {owner}"));
            let (step, seconds) = (id.deadline, waited.as_secs());
            tracing::warn!(
                "step {step} waits for the job `{kind}`{owner}, requested {seconds} s ago"
            );
            self.told_of = Some((id, waited));
        }
    }

    fn pop_due(&mut self) -> Option<Pending> {
        loop {
            let mut due = self.due.first_entry().filter(|due| *due.key() <= self.now)?;
            match due.get_mut().jobs.pop_front() {
                Some(job) => {
                    self.pending -= usize::from(job.task.is_some());
                    return Some(job);
                }
                None => due.remove(),
            };
        }
    }

    /// Begins step `frame`: applies the results that are due, all of which must have come.
    #[inline]
    pub(crate) fn apply_due(world: &mut World, frame: u64) {
        let mut failed: Option<Failure> = None;
        loop {
            let mut jobs = world.resource_mut::<Self>();
            jobs.now = frame;
            let Some(job) = jobs.pop_due() else { break };
            failed = failed.into_iter().chain(job.apply(world).err()).reduce(Failure::and);
        }
        if let Some(failure) = failed {
            repair(world, &failure);
        }
    }
}

impl Pending {
    /// Returns the failure of taking the result in, which is listed already.
    fn apply(self, world: &mut World) -> Result<(), Failure> {
        let (Some(task), Some(output)) = (self.task, self.output) else { return Ok(()) };
        let kind = task.work.kind();
        let mut output =
            output.map_err(|panic| Faults::report_now(world, kind, "a job", &panic)).ok();
        let owner = self.owner.map(|id| world.resource::<SimIds>().entity(id));
        if owner == Some(None) {
            return Ok(());
        }
        let apply = &mut |world: &mut World| {
            task.work.apply(self.id, owner.flatten(), output.take(), world)
        };
        catch_failure(world, apply).inspect_err(|failure| {
            Faults::report_now(world, kind, "a job's result", &failure.message)
        })
    }
}

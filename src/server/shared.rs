//! All that the server's threads share with the stepping thread, and how they ask things of it.
//!
//! Both queues to the stepping thread are bounded. A request that finds its queue full is refused
//! at once, and the stepping thread never waits for a client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use serde_json::Value;
use thiserror::Error;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::answers;
use super::frame_stats::FrameStats;
use super::status::{Report, ServerStats, Status};
use crate::lockstep::Acceptor;
use crate::{
    Activity, AnyCommand, Client, Clients, CommandSender, InputError, Reply, SendError, catch_panic,
};

/// The most bytes in a request, whichever way it comes.
pub(super) const LARGEST_REQUEST: usize = 1 << 20;
/// The most reads that may wait for the stepping thread.
const MOST_QUEUED_READS: usize = 256;
/// How long a read waits for the stepping thread before it is refused.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Once no frame has ended for this long, a request for the status stops waiting for a new report.
const SLOW_FRAME: Duration = Duration::from_millis(300);
/// The same, if the report that it would have to make do with is from before a command.
const STUCK_FRAME: Duration = Duration::from_secs(2);
/// How often a request that waits for a report looks whether it should give up.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a running world is left alone after work for clients, as a multiple of that work's
/// cost.
pub(super) const BACKOFF_FACTOR: u32 = 4;
/// What the stepping thread is said to be busy in while it takes a report.
pub(super) const REPORTING: &str = "the report";

/// Why a request got no result.
#[derive(Error, Debug)]
pub(super) enum Refusal {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("the request is past the limit of 1 MiB")]
    TooLarge,
    /// The request was begun, and could not be finished.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Full(String),
    #[error("the simulation has not answered for {READ_TIMEOUT:?}; it is in {0}")]
    Stuck(String),
    #[error("the simulation has ended")]
    Ended,
}

/// Reads a request's JSON, with or without a byte order mark.
pub(super) fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        InputError::new(format!("the request is not JSON: {error}")).into()
    }
}

/// Runs `work` on a thread for blocking work, where it doesn't keep other requests waiting.
pub(super) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Refusal::Failed(error.to_string()))
}

/// Work that needs to read the world.
pub(super) type WorldRead = Box<dyn FnOnce(&World) + Send>;

/// The server's queues to the stepping thread, and what that thread last published.
pub(super) struct Shared {
    commands: CommandSender,
    reads: Sender<WorldRead>,
    clients: Clients,
    /// The way in for followers, if the app is a host.
    pub(super) acceptor: Option<Acceptor>,
    activity: Activity,
    runtime: Handle,
    opened: Instant,
    pub(super) steps: AtomicU64,
    /// The statistics as of the end of the last frame, or as of the last report if that is later.
    pub(super) frame_stats: watch::Sender<FrameStats>,
    status: watch::Sender<Arc<Status>>,
    /// Set by a client that has found the report stale, and cleared when a new one is published.
    pub(super) report_wanted: AtomicBool,
    /// The watchdog's present finding, if it has one.
    pub(super) stalled: watch::Sender<Option<String>>,
    pub(super) closing: watch::Sender<bool>,
}

impl Shared {
    pub(super) fn new(world: &mut World, runtime: Handle) -> (Arc<Self>, Receiver<WorldRead>) {
        let (reads, waiting) = bounded(MOST_QUEUED_READS);
        let frame_stats = FrameStats::of(world);
        let report = Arc::new(Report::of(world, &frame_stats));
        let shared = Self {
            commands: world.resource::<CommandSender>().clone(),
            reads,
            clients: world.resource::<Clients>().clone(),
            acceptor: world.get_resource().cloned(),
            activity: world.resource::<Activity>().clone(),
            runtime,
            opened: Instant::now(),
            steps: AtomicU64::new(0),
            frame_stats: watch::Sender::new(frame_stats.clone()),
            status: watch::Sender::new(Status::new(report, frame_stats, ServerStats::default())),
            report_wanted: AtomicBool::new(false),
            stalled: watch::Sender::new(None),
            closing: watch::Sender::new(false),
        };
        (Arc::new(shared), waiting)
    }

    /// Counts a client until the result is dropped.
    pub(super) fn connect(&self) -> Client {
        let client = self.clients.connect();
        self.commands.wake();
        client
    }

    pub(super) fn server_stats(&self, frame_stats: &FrameStats) -> ServerStats {
        let (steps, wall_seconds) = (self.steps.load(Relaxed), self.opened.elapsed().as_secs_f64());
        let late = frame_stats.taken.elapsed() >= SLOW_FRAME;
        ServerStats {
            clients: self.clients.count(),
            steps,
            wall_seconds,
            steps_per_second: if steps == 0 { 0.0 } else { steps as f64 / wall_seconds },
            stalled: self.stalled.borrow().clone(),
            busy_in: late.then(|| self.activity.busy_in()).flatten(),
        }
    }

    pub(super) fn publish(&self, report: Report, mut frame_stats: FrameStats) {
        frame_stats.taken = Instant::now();
        let server_stats = self.server_stats(&frame_stats);
        self.frame_stats.send_replace(frame_stats.clone());
        self.status.send_replace(Status::new(Arc::new(report), frame_stats, server_stats));
    }

    pub(super) fn last_report(&self) -> Arc<Report> {
        self.status.borrow().report.clone()
    }

    /// The status. It shows every command that has been answered, unless the stepping thread is
    /// stuck.
    pub(super) async fn status(&self) -> Arc<Status> {
        self.status_renewed_if(Report::is_outdated).await
    }

    /// The status for a reader that gets the next one soon anyway. Its report may lag behind
    /// commands a little, so that such readers don't put a costly report between every two of them.
    pub(super) async fn status_for_stream(&self) -> Arc<Status> {
        self.status_renewed_if(|last| {
            last.is_outdated() && last.age() >= last.cost * BACKOFF_FACTOR
        })
        .await
    }

    /// The status, with a new report if the last is stale or `unfit`, and the stepping thread
    /// answers in time.
    async fn status_renewed_if(&self, unfit: fn(&Report) -> bool) -> Arc<Status> {
        let mut published = self.status.subscribe();
        let last = published.borrow_and_update().report.clone();
        let (unfit, asked) = (unfit(&last), Instant::now());
        if unfit || !last.is_fresh() {
            if !self.report_wanted.swap(true, Relaxed) {
                self.commands.wake();
            }
            let patience = if unfit { STUCK_FRAME } else { SLOW_FRAME } + 2 * last.cost;
            let is_coming = || {
                self.frame_stats.borrow().taken.elapsed() < patience
                    || (unfit && self.activity.busy_in().as_deref() == Some(REPORTING))
            };
            while is_coming()
                && asked.elapsed() < READ_TIMEOUT
                && timeout(POLL_INTERVAL, published.changed()).await.is_err()
            {}
        }
        let status = published.borrow().clone();
        if status.report.age() < SLOW_FRAME && !status.report.is_outdated() {
            return status;
        }
        let frame_stats = self.frame_stats.borrow().clone();
        let server_stats = self.server_stats(&frame_stats);
        Status::new(status.report.clone(), frame_stats, server_stats)
    }

    /// Has a command carried out. The status shows it by the time that this returns.
    pub(super) async fn command(&self, command: AnyCommand) -> Result<Reply, Refusal> {
        let (answer, answered) = oneshot::channel();
        let name = command.name().to_owned();
        let sent = (self.commands)
            .send_then(command, move |world, result| answers::defer(world, &name, result, answer));
        match sent {
            Ok(()) => answered.await.unwrap_or(Err(Refusal::Ended)),
            Err(error @ SendError::Full) => Err(Refusal::Full(error.to_string())),
            Err(SendError::Ended) => Err(Refusal::Ended),
        }
    }

    /// Runs `read` on the stepping thread, between two steps.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&World) -> Result<T, InputError> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (answer, answered) = oneshot::channel();
        let queued_read = move |world: &World| {
            if !answer.is_closed() {
                let panicked =
                    |panic| Refusal::Failed(format!("reading the world failed: {panic}"));
                let result = catch_panic(|| read(world)).map_err(panicked);
                let _ = answer.send(result.and_then(|inner| Ok(inner?)));
            }
        };
        self.reads.try_send(Box::new(queued_read)).map_err(|error| match error {
            TrySendError::Full(_) => Refusal::Full(format!(
                "the queue of reads is full, at its limit of {MOST_QUEUED_READS}"
            )),
            TrySendError::Disconnected(_) => Refusal::Ended,
        })?;
        self.commands.wake();
        let stuck =
            |_| Refusal::Stuck(self.activity.busy_in().unwrap_or("no guarded system".to_owned()));
        timeout(READ_TIMEOUT, answered).await.map_err(stuck)?.unwrap_or(Err(Refusal::Ended))
    }

    /// Runs `work` on the server's runtime and waits for it, for callers on a thread that is not
    /// async.
    pub(super) fn wait<T: Send + 'static, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        // A channel is used in place of `block_on`, because it gives an error if the runtime shuts
        // down meanwhile.
        let ((done, result), work) = (bounded(1), work(self.clone()));
        self.runtime.spawn(async move { drop(done.send(work.await)) });
        result.recv().unwrap_or(Err(Refusal::Ended))
    }

    pub(super) async fn closed(&self) {
        let _ = self.closing.subscribe().wait_for(|&closing| closing).await;
    }
}

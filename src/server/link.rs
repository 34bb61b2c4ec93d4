//! All that the server's threads share with the stepping thread, and how they ask things of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use serde_json::Value;
use thiserror::Error;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::time::{timeout, timeout_at};

use super::answers;
use super::status::{Outside, Report, Status};
use super::vitals::Vitals;
use crate::{
    Activity, AnyCommand, Client, Clients, CommandSender, InputError, Reply, SendError, catch_panic,
};

/// The most bytes in a request, whichever way it comes.
pub(super) const LARGEST_REQUEST: usize = 1 << 20;
const MOST_ERRANDS: usize = 256;
const ERRAND_PATIENCE: Duration = Duration::from_secs(30);
/// With no frame ended for this long, the status doesn't wait for a new report.
const SLOW_FRAME: Duration = Duration::from_millis(300);

/// Why a request got no result.
#[derive(Error, Debug)]
pub(super) enum Refusal {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("the request is past the limit of 1 MiB")]
    TooLarge,
    /// It was begun, and could not be finished.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Full(String),
    #[error("the simulation has not answered for {ERRAND_PATIENCE:?}; it is in {0}")]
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

/// Work that needs to read the world.
pub(super) type Errand = Box<dyn FnOnce(&World) + Send>;

pub(super) struct Link {
    commands: CommandSender,
    errands: Sender<Errand>,
    clients: Clients,
    activity: Activity,
    runtime: Handle,
    opened: Instant,
    pub(super) steps: AtomicU64,
    /// Of the last frame's end, or of the last report if that is later.
    pub(super) vitals: watch::Sender<Vitals>,
    status: watch::Sender<Arc<Status>>,
    pub(super) report_wanted: AtomicBool,
    pub(super) stalled: watch::Sender<Option<String>>,
    pub(super) closing: watch::Sender<bool>,
}

impl Link {
    pub(super) fn new(world: &mut World, runtime: Handle) -> (Arc<Self>, Receiver<Errand>) {
        let (errands, waiting) = bounded(MOST_ERRANDS);
        let vitals = Vitals::of(world);
        let report = Arc::new(Report::of(world, &vitals));
        let link = Self {
            commands: world.resource::<CommandSender>().clone(),
            errands,
            clients: world.resource::<Clients>().clone(),
            activity: world.resource::<Activity>().clone(),
            runtime,
            opened: Instant::now(),
            steps: AtomicU64::new(0),
            vitals: watch::Sender::new(vitals.clone()),
            status: watch::Sender::new(Status::new(report, vitals, Outside::default())),
            report_wanted: AtomicBool::new(false),
            stalled: watch::Sender::new(None),
            closing: watch::Sender::new(false),
        };
        (Arc::new(link), waiting)
    }

    /// Counts a client until the result is dropped.
    pub(super) fn connect(&self) -> Client {
        let client = self.clients.connect();
        self.commands.wake();
        client
    }

    pub(super) fn outside(&self, vitals: &Vitals) -> Outside {
        let (steps, wall_seconds) = (self.steps.load(Relaxed), self.opened.elapsed().as_secs_f64());
        let late = vitals.taken.elapsed() >= SLOW_FRAME;
        Outside {
            clients: self.clients.count(),
            steps,
            wall_seconds,
            steps_per_second: if steps == 0 { 0.0 } else { steps as f64 / wall_seconds },
            stalled: self.stalled.borrow().clone(),
            busy_in: late.then(|| self.activity.running_system()).flatten(),
        }
    }

    pub(super) fn publish(&self, report: Report, mut vitals: Vitals) {
        vitals.taken = Instant::now();
        let outside = self.outside(&vitals);
        self.vitals.send_replace(vitals.clone());
        self.status.send_replace(Status::new(Arc::new(report), vitals, outside));
    }

    /// The status, with a new report if the last is stale and the stepping thread is at hand.
    pub(super) async fn status(&self) -> Arc<Status> {
        let mut published = self.status.subscribe();
        let last = published.borrow_and_update().report.clone();
        if !last.is_fresh() {
            if !self.report_wanted.swap(true, Relaxed) {
                self.commands.wake();
            }
            let deadline = self.vitals.borrow().taken + SLOW_FRAME + 2 * last.cost;
            // Past the deadline, the last report has to do.
            let _ = timeout_at(deadline.into(), published.changed()).await;
        }
        let status = published.borrow().clone();
        if status.report.age() < SLOW_FRAME {
            return status;
        }
        let vitals = self.vitals.borrow().clone();
        let outside = self.outside(&vitals);
        Status::new(status.report.clone(), vitals, outside)
    }

    /// Has a command carried out. The status shows it by the time that this returns.
    pub(super) async fn command(&self, command: AnyCommand) -> Result<Reply, Refusal> {
        let (answer, answered) = oneshot::channel();
        let name = command.name().to_owned();
        let sent = (self.commands)
            .send_then(command, move |world, result| answers::take(world, &name, result, answer));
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
        let errand = move |world: &World| {
            if !answer.is_closed() {
                let panicked =
                    |panic| Refusal::Failed(format!("reading the world failed: {panic}"));
                let result = catch_panic(|| read(world)).map_err(panicked);
                let _ = answer.send(result.and_then(|it| Ok(it?)));
            }
        };
        self.errands.try_send(Box::new(errand)).map_err(|error| match error {
            TrySendError::Full(_) => {
                Refusal::Full(format!("the queue of reads is full, at its limit of {MOST_ERRANDS}"))
            }
            TrySendError::Disconnected(_) => Refusal::Ended,
        })?;
        self.commands.wake();
        let stuck = |_| {
            Refusal::Stuck(self.activity.running_system().unwrap_or("no guarded system".to_owned()))
        };
        timeout(ERRAND_PATIENCE, answered).await.map_err(stuck)?.unwrap_or(Err(Refusal::Ended))
    }

    /// Waits for `work` from a plain thread.
    pub(super) fn wait<T: Send + 'static, F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        // Unlike `block_on`, this ends well if the runtime shuts down meanwhile.
        let ((done, result), work) = (bounded(1), work(self.clone()));
        self.runtime.spawn(async move { drop(done.send(work.await)) });
        result.recv().unwrap_or(Err(Refusal::Ended))
    }

    pub(super) async fn closed(&self) {
        let _ = self.closing.subscribe().wait_for(|&closing| closing).await;
    }
}

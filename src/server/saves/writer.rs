//! The thread that encodes, compresses and writes saves, and deletes old autosaves.
//!
//! An old autosave goes only after a new one is safely on disk.

use std::sync::{Arc, PoisonError};

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::Serialize;
use tokio::sync::watch;

use super::folder::Folder;
use super::series::SharedSeries;
use crate::{Capture, CommandSender, SaveError, Snapshot};

/// The most saves that may wait to be written. Each holds a copy of the world, so this bounds their
/// memory.
const MOST_WAITING: usize = 8;

/// Whether a save reached the disk, and if not, why.
pub(in crate::server) type Written = Result<(), String>;

/// How saving has gone. It is `saves` in the status.
#[derive(Serialize, Clone, Debug, Default)]
pub(in crate::server) struct SaveLog {
    pub(in crate::server) written: u64,
    pub(in crate::server) failed: u64,
    /// The name of the last save that was written.
    last: Option<String>,
    /// Why the last save failed, if it did, or why the first is going to.
    error: Option<String>,
}

pub(super) enum Target {
    Named(String),
    Autosave {
        series: SharedSeries,
        /// Skips it if it equals the last, so that a long pause doesn't replace every autosave by
        /// the same one.
        only_if_changed: bool,
    },
}

/// What a save is made of.
pub(super) enum State {
    Captured(Capture),
    /// The present, which the history keeps while the world shows the past.
    Kept(Arc<Snapshot>),
}

impl State {
    fn into_bytes(self) -> Result<Vec<u8>, SaveError> {
        match self {
            Self::Captured(capture) => capture.into_save(),
            Self::Kept(snapshot) => {
                let mut bytes = Vec::new();
                Ok(snapshot.write_to(&mut bytes).map(|()| bytes)?)
            }
        }
    }
}

/// A save to write, and where to send the result. With no save in it, it only tells when the
/// requests before it are done.
struct WriteRequest(Option<(Target, State)>, Sender<Written>);

pub(super) struct Writer {
    requests: Sender<WriteRequest>,
    log: Arc<watch::Sender<SaveLog>>,
}

impl Writer {
    /// Starts the thread, which ends when the writer is dropped. After each save it wakes the
    /// stepping thread through `waker`, so that a waiting answer goes out.
    pub(super) fn start(folder: Folder, kept: usize, waker: CommandSender) -> Self {
        let (requests, waiting) = bounded(MOST_WAITING);
        let writer = Self { requests, log: Arc::default() };
        let log = writer.log.clone();
        std::thread::spawn(move || {
            for WriteRequest(save, completion) in waiting {
                let written =
                    save.map_or(Ok(None), |(target, save)| write(&folder, kept, target, save));
                match &written {
                    Ok(None) => {}
                    Ok(Some(name)) => log.send_modify(|log| {
                        (log.last, log.error) = (Some(name.clone()), None);
                        log.written += 1;
                    }),
                    Err(error) => note_failure(&log, error),
                }
                // The receiver may be gone, since nobody waits for an autosave.
                let _ = completion.send(written.map(drop));
                waker.wake();
            }
        });
        writer
    }

    pub(super) fn log(&self) -> SaveLog {
        self.log.borrow().clone()
    }

    /// Reports that saves are going to fail, before any has been tried.
    pub(super) fn foresee_failure(&self, error: String) {
        tracing::error!("{error}");
        self.log.send_modify(|log| log.error = Some(error));
    }

    /// Queues what `capture` returns, which is called only if there is room.
    pub(super) fn submit(
        &self,
        target: Target,
        capture: impl FnOnce() -> Result<State, SaveError>,
    ) -> Result<Receiver<Written>, String> {
        let submit = || {
            if self.requests.is_full() {
                return Err(format!("the queue of saves is full, at its limit of {MOST_WAITING}"));
            }
            let save = capture().map_err(|error| error.to_string())?;
            let (done, completion) = bounded(1);
            self.requests
                .send(WriteRequest(Some((target, save)), done))
                .map_err(|error| error.to_string())?;
            Ok(completion)
        };
        submit().inspect_err(|error| note_failure(&self.log, error))
    }

    /// Waits until every save so far is written, or has failed.
    pub(super) fn finish_all(&self) {
        let (done, completion) = bounded(1);
        if self.requests.send(WriteRequest(None, done)).is_ok() {
            let _ = completion.recv();
        }
    }
}

fn note_failure(log: &watch::Sender<SaveLog>, error: &str) {
    tracing::error!("a save failed: {error}");
    log.send_modify(|log| {
        log.failed += 1;
        log.error = Some(error.to_owned());
    });
}

/// Writes a save, and deletes the autosaves that it makes too many. Returns the name that was
/// written, if any was.
fn write(
    folder: &Folder,
    kept: usize,
    target: Target,
    save: State,
) -> Result<Option<String>, String> {
    let bytes = save.into_bytes().map_err(|error| error.to_string())?;
    match target {
        Target::Named(name) => folder.write(&name, &bytes).map(|()| Some(name)),
        Target::Autosave { series, only_if_changed } => {
            let mut series = series.lock().unwrap_or_else(PoisonError::into_inner);
            if only_if_changed && series.ends_with(folder, &bytes) {
                return Ok(None);
            }
            let name = series.add(folder, &bytes)?;
            series.rotate(folder, kept);
            Ok(Some(name))
        }
    }
}

//! The thread that compresses and writes saves, and deletes old autosaves.
//!
//! An old autosave goes only after a new one is safely on disk.

use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::Serialize;
use tokio::sync::watch;
use xxhash_rust::xxh3::xxh3_128;

use super::folder::{Folder, autosave_name};
use crate::{CommandSender, SaveError, Snapshot};

/// Each one holds a copy of the world.
const MOST_WAITING: usize = 8;

/// Whether a save reached the disk, and if not, why.
pub(in crate::server) type Written = Result<(), String>;

/// How saving has gone. It is `saves` in the status.
#[derive(Serialize, Clone, Debug, Default)]
pub(in crate::server) struct SaveLog {
    pub(in crate::server) written: u64,
    pub(in crate::server) failed: u64,
    /// The name of the last one that was written.
    last: Option<String>,
    /// Why the last one failed, if it did.
    error: Option<String>,
}

pub(super) enum Target {
    Named(String),
    Autosave,
    /// So that a long pause doesn't replace every autosave by the same one.
    AutosaveIfChanged,
}

/// With no save in it, this only tells when those before it are done.
struct Job(Option<(Target, Snapshot)>, Sender<Written>);

pub(super) struct Writer {
    jobs: Sender<Job>,
    log: Arc<watch::Sender<SaveLog>>,
}

struct Disk {
    folder: Folder,
    kept: usize,
    /// The last autosave, with the digest of its bytes, if that was taken.
    last: Option<(PathBuf, u128)>,
}

impl Writer {
    /// The thread ends when the writer is dropped. It rings `bell` after each save.
    pub(super) fn start(folder: Folder, kept: usize, bell: CommandSender) -> Self {
        let (jobs, waiting) = bounded(MOST_WAITING);
        let writer = Self { jobs, log: Arc::default() };
        let (mut disk, log) = (Disk { folder, kept, last: None }, writer.log.clone());
        std::thread::spawn(move || {
            for Job(save, receipt) in waiting {
                let written = save.map_or(Ok(None), |(target, save)| disk.write(target, &save));
                match &written {
                    Ok(None) => {}
                    Ok(Some(name)) => log.send_modify(|log| {
                        (log.last, log.error) = (Some(name.clone()), None);
                        log.written += 1;
                    }),
                    Err(error) => note_failure(&log, error),
                }
                // Nobody waits for an autosave.
                let _ = receipt.send(written.map(drop));
                bell.wake();
            }
        });
        writer
    }

    pub(super) fn log(&self) -> SaveLog {
        self.log.borrow().clone()
    }

    /// Queues what `capture` returns, which is called only if there is room.
    pub(super) fn submit(
        &self,
        target: Target,
        capture: impl FnOnce() -> Result<Snapshot, SaveError>,
    ) -> Result<Receiver<Written>, String> {
        let submit = || {
            if self.jobs.is_full() {
                return Err(format!("the queue of saves is full, at its limit of {MOST_WAITING}"));
            }
            let save = capture().map_err(|error| error.to_string())?;
            let (done, receipt) = bounded(1);
            self.jobs.send(Job(Some((target, save)), done)).map_err(|error| error.to_string())?;
            Ok(receipt)
        };
        submit().inspect_err(|error| note_failure(&self.log, error))
    }

    /// Waits until every save so far is written, or has failed.
    pub(super) fn finish_all(&self) {
        let (done, receipt) = bounded(1);
        if self.jobs.send(Job(None, done)).is_ok() {
            let _ = receipt.recv();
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

impl Disk {
    /// Returns the name that was written, if any was.
    fn write(&mut self, target: Target, save: &Snapshot) -> Result<Option<String>, String> {
        let digest = match target {
            Target::Named(name) => return self.write_file(&name, save).map(|()| Some(name)),
            Target::Autosave => None,
            Target::AutosaveIfChanged => {
                let mut bytes = Vec::new();
                save.write_to(&mut bytes).ok().map(|()| xxh3_128(&bytes))
            }
        };
        if self.last.as_ref().is_some_and(|(file, last)| Some(*last) == digest && file.exists()) {
            return Ok(None);
        }
        // If the folder cannot be read, writing to it gives the better message.
        let earlier = self.folder.autosaves().unwrap_or_default();
        let name = autosave_name(earlier.last().map_or(1, |last| last.saturating_add(1)));
        self.write_file(&name, save)?;
        self.last = digest.map(|digest| (self.folder.path(&name), digest));
        for old in earlier.iter().rev().skip(self.kept.saturating_sub(1)) {
            let old = autosave_name(*old);
            if old != name
                && let Err(error) = std::fs::remove_file(self.folder.path(&old))
            {
                tracing::warn!("{} is not deleted: {error}", self.folder.path(&old).display());
            }
        }
        Ok(Some(name))
    }

    fn write_file(&self, name: &str, save: &Snapshot) -> Written {
        let file = self.folder.path(name);
        let written = self.folder.make().map_err(SaveError::from).and_then(|()| save.save(&file));
        written.map_err(|error| format!("{} cannot be written: {error}", file.display()))?;
        tracing::info!("saved {}", file.display());
        Ok(())
    }
}

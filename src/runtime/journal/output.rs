//! Writes a recording's records to its sink, in order.
//!
//! A record is written at once, unless it takes long to make, as the hash of a large world does.
//! A thread then makes and writes it, and after it those that have come meanwhile.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::later::Later;
use super::record::Record;
use crate::runtime::save::error::SaveError;
use crate::runtime::unwind::catch::catch_panic;

pub(super) type Sink = Box<dyn Write + Send>;
pub(super) type MakeRecord = Box<dyn FnOnce() -> Result<Record, SaveError> + Send>;

pub(super) struct Output {
    shared: Arc<Shared>,
    /// The thread of the last slow record.
    thread: Mutex<Option<Later<()>>>,
}

struct Shared {
    line: Mutex<Line>,
    /// The first write that failed. Nothing is written after it.
    failure: OnceLock<String>,
}

struct Line {
    /// It is missing while a thread has it.
    sink: Option<Sink>,
    waiting: Vec<Record>,
    is_behind: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn write(&self, sink: &mut Sink, make: MakeRecord) {
        let write = || -> Result<(), SaveError> {
            sink.write_all(&make()?.to_bytes()?)?;
            Ok(sink.flush()?)
        };
        if self.failure.get().is_none() {
            match catch_panic(write) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => self.fail(error.to_string()),
                Err(panic) => self.fail(panic),
            }
        }
    }

    fn fail(&self, cause: String) {
        self.failure.get_or_init(|| {
            tracing::error!("the journal stops: {cause}");
            cause
        });
    }

    fn catch_up(&self, mut sink: Sink) {
        loop {
            let mut line = lock(&self.line);
            if line.waiting.is_empty() {
                (line.sink, line.is_behind) = (Some(sink), false);
                return;
            }
            let waiting = std::mem::take(&mut line.waiting);
            drop(line);
            waiting.into_iter().for_each(|record| self.write(&mut sink, Box::new(|| Ok(record))));
        }
    }
}

impl Output {
    pub(super) fn new(sink: Sink) -> Self {
        let line = Mutex::new(Line { sink: Some(sink), waiting: Vec::new(), is_behind: false });
        Self {
            shared: Arc::new(Shared { line, failure: OnceLock::new() }),
            thread: Mutex::default(),
        }
    }

    pub(super) fn write(&self, record: Record) {
        let line = &mut *lock(&self.shared.line);
        match &mut line.sink {
            Some(sink) => self.shared.write(sink, Box::new(|| Ok(record))),
            None => {
                line.waiting.push(record);
                line.is_behind = true;
            }
        }
    }

    /// Writes what `make` returns. It first waits for the last such record, so that copies of the
    /// world cannot pile up.
    pub(super) fn write_made(&self, is_slow: bool, make: MakeRecord) {
        self.wait();
        let (shared, sink) = (self.shared.clone(), lock(&self.shared.line).sink.take());
        let mut sink = sink.expect("no thread should have the sink after the wait");
        let work = move || {
            shared.write(&mut sink, make);
            shared.catch_up(sink);
        };
        *lock(&self.thread) = Some(Later::start(is_slow, Box::new(work)));
    }

    /// Returns once every record so far has reached the sink.
    pub(super) fn wait(&self) {
        if let Some(thread) = lock(&self.thread).take() {
            thread.wait();
        }
    }

    /// Whether a record that came after a slow one has yet to reach the sink.
    #[cfg(feature = "server")]
    pub(super) fn is_behind(&self) -> bool {
        lock(&self.shared.line).is_behind
    }

    pub(super) fn fail(&self, cause: String) {
        self.shared.fail(cause);
    }

    pub(super) fn failure(&self) -> Option<&str> {
        self.shared.failure.get().map(String::as_str)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.wait();
    }
}

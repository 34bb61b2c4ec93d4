//! What each thread did and when, kept in memory while a [`Trace`](crate::Trace) runs.
//!
//! There is one list for the whole process, since threads of a pool or of jobs know no world. A span
//! is noted as it ends, by the thread that did the work, so a thread's spans nest and are in the
//! order of their ends.

use std::cell::OnceCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::activity::GuardedSystem;

/// What a span was spent on.
pub(crate) enum Work {
    /// The step with this frame index.
    Step(u64),
    /// The tick with this number, from 1.
    Tick(u64),
    System(Arc<GuardedSystem>),
    /// Applying the commands that a system has queued.
    Commands(Arc<GuardedSystem>),
    /// A thread's part in the parallel pass with this number. The leader is the thread that began it.
    Pass {
        number: usize,
        is_leader: bool,
    },
    Job(&'static str),
    WaitForJobs,
}

pub(crate) struct Span {
    pub work: Work,
    pub started: Instant,
    pub ended: Instant,
}

/// The name of a thread, and its spans.
pub(crate) type Track = (String, Vec<Span>);

static IS_ON: AtomicBool = AtomicBool::new(false);
static MOST: AtomicUsize = AtomicUsize::new(0);
/// How many spans have ended, kept or not.
static ENDED: AtomicUsize = AtomicUsize::new(0);
/// Each thread has a lock of its own, so that none waits for another.
static TRACKS: Mutex<Vec<Arc<Mutex<Track>>>> = Mutex::new(Vec::new());

thread_local! {
    static OWN_TRACK: OnceCell<Arc<Mutex<Track>>> = const { OnceCell::new() };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Begins to keep up to `most` spans. Returns false if they are being kept already.
pub(crate) fn turn_on(most: usize) -> bool {
    let _tracks = lock(&TRACKS);
    let is_free = !are_on();
    if is_free {
        MOST.store(most, Relaxed);
        ENDED.store(0, Relaxed);
        IS_ON.store(true, Relaxed);
    }
    is_free
}

/// Returns the threads that have spans, and how many spans found no room.
pub(crate) fn turn_off() -> (Vec<Track>, usize) {
    let (mut tracks, mut taken) = (lock(&TRACKS), Vec::new());
    IS_ON.store(false, Relaxed);
    tracks.retain(|shared| {
        let mut track = lock(shared);
        if !track.1.is_empty() {
            taken.push((track.0.clone(), std::mem::take(&mut track.1)));
        }
        // A thread that has ended holds its track no more.
        Arc::strong_count(shared) > 1
    });
    (taken, ENDED.load(Relaxed).saturating_sub(MOST.load(Relaxed)))
}

#[inline]
pub(crate) fn are_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Notes that this thread has been at `work` from `started` until now.
#[cold]
pub(crate) fn note(work: Work, started: Instant) {
    if !are_on() || ENDED.fetch_add(1, Relaxed) >= MOST.load(Relaxed) {
        return;
    }
    let span = Span { work, started, ended: Instant::now() };
    OWN_TRACK.with(|own| lock(own.get_or_init(new_track)).1.push(span));
}

fn new_track() -> Arc<Mutex<Track>> {
    let name = std::thread::current().name().unwrap_or("unnamed").to_owned();
    let track = Arc::new(Mutex::new((name, Vec::new())));
    lock(&TRACKS).push(track.clone());
    track
}

/// A span that ends when this is dropped, by a panic too.
#[must_use]
pub(crate) struct OpenSpan(Option<(Work, Instant)>);

#[inline]
pub(crate) fn open(work: Work) -> OpenSpan {
    OpenSpan(are_on().then(|| (work, Instant::now())))
}

impl Drop for OpenSpan {
    #[inline]
    fn drop(&mut self) {
        if let Some((work, started)) = self.0.take() {
            note(work, started);
        }
    }
}

/// A number that no other pass has.
pub(crate) fn number_pass() -> usize {
    static PASSES: AtomicUsize = AtomicUsize::new(0);
    PASSES.fetch_add(1, Relaxed)
}

//! Lends a borrowed closure to the rayon pool's threads, with no allocation and no wait for those
//! that are slow to wake.
//!
//! A tick is a dozen passes of tens of microseconds each. Rayon's own scopes box a job for each,
//! and wait until a sleeping thread has woken to run it. So one rayon job for each thread stays on
//! between passes instead, and ends when the pool has been idle for a while.

use std::any::Any;
use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// How long a thread looks out for work before it sleeps. It spans the gaps within a tick.
const VIGIL: Duration = Duration::from_micros(200);
/// How long a job sleeps before it ends. It spans the gap between two ticks.
const SHIFT: Duration = Duration::from_secs(5);

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    /// Whoever runs the work holds a read lock.
    work: RwLock<Option<Work<'static>>>,
    /// Counts the passes.
    pass: AtomicU64,
    in_use: AtomicBool,
    on_shift: AtomicUsize,
    asleep: AtomicUsize,
    /// Whether the pool is gone.
    dismissed: Mutex<bool>,
    bell: Condvar,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

pub(super) struct Crew {
    threads: ThreadPool,
    board: Arc<Board>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Asks `ready` again and again for a short while. Yielding keeps that cheap on a crowded machine.
fn watch_for<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let mut since = None;
    loop {
        for _ in 0..256 {
            if let Some(found) = ready() {
                return Some(found);
            }
            spin_loop();
        }
        if since.get_or_insert_with(Instant::now).elapsed() > VIGIL {
            return None;
        }
        std::thread::yield_now();
    }
}

impl Crew {
    pub fn new(threads: usize) -> Self {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("simloop-pool-{index}"));
        let threads =
            builder.num_threads(threads).build().expect("the pool's threads should start");
        Self { threads, board: Arc::default() }
    }

    pub fn len(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// Runs `own`, and meanwhile `work` at most once on each thread that is in time for it. If the
    /// crew is busy, as in a pass within a pass, none is. A panic in either is raised again.
    pub fn run(&self, work: Work, own: impl FnOnce()) {
        let board = &*self.board;
        if board.in_use.swap(true, Acquire) {
            return own();
        }
        // SAFETY: The reference is reached only through `board.work`, and used only under its read
        // lock. Nothing between here and the write lock below can unwind, and under that lock the
        // reference is taken out again, so no use of it outlives this call.
        #[expect(unsafe_code, reason = "safe Rust cannot lend to threads that outlive the call")]
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let done = catch_unwind(AssertUnwindSafe(|| {
            board.post(Some(work));
            self.call_in();
            own();
        }));
        board.post(None);
        let theirs = lock(&board.panic).take();
        board.in_use.store(false, Release);
        if let Some(panic) = done.err().or(theirs) {
            resume_unwind(panic);
        }
    }

    fn call_in(&self) {
        let board = &*self.board;
        board.pass.fetch_add(1, SeqCst);
        if board.asleep.load(SeqCst) > 0 {
            drop(lock(&board.dismissed));
            board.bell.notify_all();
        }
        for _ in board.on_shift.load(SeqCst)..self.len() {
            board.on_shift.fetch_add(1, SeqCst);
            let board = Arc::clone(&self.board);
            self.threads.spawn(move || board.serve());
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        *lock(&self.board.dismissed) = true;
        self.board.bell.notify_all();
    }
}

impl std::fmt::Debug for Crew {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.threads.fmt(f)
    }
}

impl Board {
    /// Replaces the work, once no thread is in it.
    fn post(&self, work: Option<Work<'static>>) {
        let wait = || self.work.write().unwrap_or_else(PoisonError::into_inner);
        *watch_for(|| self.work.try_write().ok()).unwrap_or_else(wait) = work;
    }

    fn serve(&self) {
        let mut seen = 0;
        while let Some(pass) = self.next_pass(seen) {
            seen = pass;
            // If it is being replaced, this pass is over.
            let Ok(work) = self.work.try_read() else { continue };
            if let Some(Err(panic)) = work.map(|work| catch_unwind(AssertUnwindSafe(work))) {
                *lock(&self.panic) = Some(panic);
            }
        }
        self.on_shift.fetch_sub(1, SeqCst);
    }

    fn next_pass(&self, seen: u64) -> Option<u64> {
        let new = || Some(self.pass.load(SeqCst)).filter(|&pass| pass != seen);
        watch_for(new).or_else(|| {
            let dismissed = lock(&self.dismissed);
            self.asleep.fetch_add(1, SeqCst);
            drop(self.bell.wait_timeout_while(dismissed, SHIFT, |gone| !*gone && new().is_none()));
            self.asleep.fetch_sub(1, SeqCst);
            new()
        })
    }
}

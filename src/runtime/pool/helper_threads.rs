//! Lends a borrowed closure to the rayon pool's threads, with no allocation and no wait for those
//! that are slow to wake.
//!
//! A tick is a dozen passes of tens of microseconds each. Rayon's own scopes box a job for each,
//! and wait until a sleeping thread has woken to run it. So one rayon job for each thread stays on
//! between passes instead, and ends when the pool has been idle for a while.
//!
//! Side by side with rayon's scopes on two cores, whole ticks were 1.3 times as fast on the demo and
//! on a station of 24,000 cells, and 1.02 to 1.04 times on stations of 2,700 and 266,000 cells.

use std::any::Any;
use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::lock;

/// How long a thread spins for work before it sleeps. That spans the time between two passes.
const SPIN_TIME: Duration = Duration::from_micros(200);
/// How long a job sleeps before it ends. That spans the time between two ticks.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

/// It gets the number of the thread that runs it, from 1.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Default)]
struct Shared {
    /// Whoever runs the work holds a read lock.
    work: RwLock<Option<Work<'static>>>,
    /// Counts the passes.
    pass: AtomicU64,
    in_use: AtomicBool,
    /// How many threads are in a job that waits for passes, and how many of those sleep.
    serving: AtomicUsize,
    asleep: AtomicUsize,
    /// Whether the pool is gone.
    dropped: Mutex<bool>,
    wake_up: Condvar,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

pub(super) struct HelperThreads {
    threads: ThreadPool,
    shared: Arc<Shared>,
}

/// Asks `ready` again and again for a short while. Yielding keeps that cheap on a crowded machine.
fn spin_until<T>(mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let mut since = None;
    loop {
        for _ in 0..256 {
            if let Some(found) = ready() {
                return Some(found);
            }
            spin_loop();
        }
        if since.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
            return None;
        }
        std::thread::yield_now();
    }
}

impl HelperThreads {
    pub fn new(threads: usize) -> Self {
        let builder = ThreadPoolBuilder::new().thread_name(|index| format!("simloop-pool-{index}"));
        let threads =
            builder.num_threads(threads).build().expect("the pool's threads should start");
        Self { threads, shared: Arc::default() }
    }

    pub fn len(&self) -> usize {
        self.threads.current_num_threads()
    }

    /// Runs `own`, and meanwhile `work` at most once on each thread that is in time for it. If the
    /// threads are busy, as in a pass within a pass, none is. A panic in either is raised again.
    pub fn run(&self, work: Work, own: &mut dyn FnMut()) {
        let shared = &*self.shared;
        if shared.in_use.swap(true, Acquire) {
            return own();
        }
        // SAFETY: No use of the reference may outlive this call. It is reached only through
        // `shared.work`, and used only under its read lock. The second `set_work` below waits for
        // the write lock and takes it out, and is always reached: a panic in `own` is caught, and
        // the payloads of panics, whose `drop` is a user's code, are dropped only afterwards. A
        // nested pass, or one of another app on this pool, finds `in_use` set and lends nothing.
        #[expect(unsafe_code, reason = "safe Rust cannot lend to threads that outlive the call")]
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
        let done = catch_unwind(AssertUnwindSafe(|| {
            shared.set_work(Some(work));
            self.start_pass();
            own();
        }));
        shared.set_work(None);
        let theirs = lock(&shared.panic).take();
        shared.in_use.store(false, Release);
        if let Some(panic) = done.err().or(theirs) {
            resume_unwind(panic);
        }
    }

    fn start_pass(&self) {
        let shared = &*self.shared;
        shared.pass.fetch_add(1, SeqCst);
        if shared.asleep.load(SeqCst) > 0 {
            drop(lock(&shared.dropped));
            shared.wake_up.notify_all();
        }
        for _ in shared.serving.load(SeqCst)..self.len() {
            shared.serving.fetch_add(1, SeqCst);
            let shared = Arc::clone(&self.shared);
            self.threads.spawn(move || shared.serve());
        }
    }
}

impl Drop for HelperThreads {
    fn drop(&mut self) {
        *lock(&self.shared.dropped) = true;
        self.shared.wake_up.notify_all();
    }
}

impl std::fmt::Debug for HelperThreads {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.threads.fmt(f)
    }
}

impl Shared {
    /// Replaces the work, once no thread is in it.
    fn set_work(&self, work: Option<Work<'static>>) {
        let wait = || self.work.write().unwrap_or_else(PoisonError::into_inner);
        *spin_until(|| self.work.try_write().ok()).unwrap_or_else(wait) = work;
    }

    fn serve(&self) {
        let thread = 1 + rayon::current_thread_index().unwrap_or(0);
        let mut seen = 0;
        while let Some(pass) = self.next_pass(seen) {
            seen = pass;
            // If it is being replaced, this pass is over.
            let Ok(work) = self.work.try_read() else { continue };
            if let Some(Err(panic)) =
                work.map(|work| catch_unwind(AssertUnwindSafe(|| work(thread))))
            {
                *lock(&self.panic) = Some(panic);
            }
        }
        self.serving.fetch_sub(1, SeqCst);
    }

    fn next_pass(&self, seen: u64) -> Option<u64> {
        let new = || Some(self.pass.load(SeqCst)).filter(|&pass| pass != seen);
        spin_until(new).or_else(|| {
            let dropped = lock(&self.dropped);
            self.asleep.fetch_add(1, SeqCst);
            drop(
                self.wake_up
                    .wait_timeout_while(dropped, IDLE_TIMEOUT, |gone| !*gone && new().is_none()),
            );
            self.asleep.fetch_sub(1, SeqCst);
            new()
        })
    }
}

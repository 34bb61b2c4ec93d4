//! The one rayon pool that every fork-join pass runs on, and the choice of instruction set.
//!
//! Which thread takes which batch is a matter of timing, so a pass must give the same result for
//! any assignment: it writes only to its own batch, or to per-thread sums that commute exactly.

#[cfg(feature = "station")]
pub(crate) mod affinity;
mod helper_threads;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bevy_ecs::prelude::Resource;
use pulp::Arch;

use super::command::origin::{Caller, on_behalf_of};
use super::health::spans::{self, Work};
use super::unwind::catch::{Relay, Relayed};
use helper_threads::HelperThreads;

/// The threads and the instruction set that parallel passes use. Neither changes any result.
///
/// The thread that calls a pass works on it too, so a pool of `n` threads starts `n - 1`.
/// Clones share those threads.
///
/// ```
/// let mut heights = vec![1.0_f32; 100_000];
/// bevy_simloop::Pool::new(2).for_each(heights.chunks_mut(10_000), |batch| {
///     batch.iter_mut().for_each(|height| *height *= 1.5);
/// });
/// assert!(heights.iter().all(|&height| height == 1.5));
/// ```
#[derive(Resource, Clone, Debug)]
pub struct Pool {
    helpers: Option<Arc<HelperThreads>>,
    arch: Arch,
}

impl Default for Pool {
    /// A thread for each core, and the best instruction set that the processor has.
    fn default() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
    }
}

impl Pool {
    /// A pool of `threads` threads, the caller's included. Zero counts as one.
    ///
    /// # Panics
    /// If the system refuses to start a thread.
    pub fn new(threads: usize) -> Self {
        let helpers = (threads > 1).then(|| Arc::new(HelperThreads::new(threads - 1)));
        Self { helpers, arch: Arch::new() }
    }

    /// With `false`, passes take the portable code path whatever the processor has.
    #[must_use]
    pub fn with_simd(mut self, simd: bool) -> Self {
        self.arch = if simd { Arch::new() } else { Arch::Scalar };
        self
    }

    /// How many threads work on a pass.
    pub fn threads(&self) -> usize {
        1 + self.helpers.as_ref().map_or(0, |helpers| helpers.len())
    }

    /// The name of the instruction set in use, or `"off"`.
    pub fn simd(&self) -> &'static str {
        match self.arch {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "neon",
            Arch::Scalar => "off",
            _ => "on",
        }
    }

    /// The instruction set in use, for kernels with explicit vectors.
    #[cfg(feature = "station")]
    #[inline(always)]
    pub(crate) fn arch(&self) -> Arch {
        self.arch
    }

    /// Asks the processor to fetch the start of `value` into its cache, where that can be asked.
    #[cfg(feature = "station")]
    #[inline(always)]
    pub(crate) fn prefetch<T>(&self, _value: &T) {
        #[cfg(target_arch = "x86_64")]
        if let Arch::V3(isa) = self.arch {
            use std::arch::x86_64::_MM_HINT_T0;
            isa.sse._mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(_value).cast());
        }
    }

    /// Runs `kernel`, compiled for the instruction set in use. Only code that is inlined into it
    /// gains, so mark the closure and what it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<R>(&self, kernel: impl FnOnce() -> R) -> R {
        self.arch.dispatch(kernel)
    }

    /// Calls `work` once for each batch, in parallel, and returns when all are done.
    ///
    /// A batch should be worth ten microseconds or more. A single batch stays on the calling
    /// thread. If `work` panics, the other batches still run, and then the panic of the earliest
    /// batch is raised again here. So not even a failure depends on the number of threads.
    pub fn for_each<I>(&self, batches: I, work: impl Fn(I::Item) + Sync)
    where
        I: Iterator + Send,
    {
        self.for_each_with(&mut vec![(); self.threads()], batches, |(), batch| work(batch));
    }

    /// Like [`for_each`](Self::for_each), and lends each thread one element of `scratch`.
    /// No more threads work than `scratch` has elements.
    ///
    /// # Panics
    /// If `scratch` is empty.
    pub fn for_each_with<S, I>(
        &self,
        scratch: &mut [S],
        batches: I,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) where
        S: Send,
        I: Iterator + Send,
    {
        let most = batches.size_hint().1.unwrap_or(usize::MAX).max(1);
        let threads = self.threads().min(scratch.len()).min(most);
        assert!(threads > 0, "a pass needs scratch for the calling thread");
        let (batches, panics) = (Mutex::new(Some(batches.enumerate())), EarliestPanic::new());
        self.on_each_thread(&mut scratch[..threads], &|scratch, _| {
            while let Some((index, batch)) = panics.next_of(&batches) {
                let mut batch = Some(batch);
                panics.catch(index, &mut || {
                    batch.take().into_iter().for_each(|one| work(scratch, one))
                });
            }
        });
        panics.raise();
    }

    /// Calls `work` on the calling thread, and on as many others as come in time and find an
    /// element of `scratch` left. It also gets the thread's number, which is 0 for the caller.
    fn on_each_thread<S: Send>(&self, scratch: &mut [S], work: &(dyn Fn(&mut S, usize) + Sync)) {
        let Some((own, lent)) = scratch.split_first_mut() else { return };
        let Some(helpers) = self.helpers.as_ref().filter(|_| !lent.is_empty()) else {
            return work(own, 0);
        };
        let lent = Mutex::new(lent.iter_mut());
        let help = |thread| {
            if let Some(scratch) = next(&lent) {
                work(scratch, thread);
            }
        };
        run_pass(helpers, &help, &mut || work(own, 0));
    }
}

/// Runs a pass, with a span on each thread that takes part if a trace is being taken.
fn run_pass(helpers: &HelperThreads, help: &(dyn Fn(usize) + Sync), own: &mut dyn FnMut()) {
    let caller = Caller::this_thread();
    let help = &|thread| on_behalf_of(caller, || help(thread));
    if !spans::are_on() {
        return helpers.run(help, own);
    }
    let number = spans::number_pass();
    let _span = spans::open(Work::Pass { number, is_leader: true });
    let help = |thread| {
        let _span = spans::open(Work::Pass { number, is_leader: false });
        help(thread);
    };
    helpers.run(&help, own);
}

/// Keeps the panic of the earliest batch of a pass, until all the batches have run.
struct EarliestPanic {
    relay: Relay,
    earliest: Mutex<Option<(usize, Relayed)>>,
}

impl EarliestPanic {
    fn new() -> Self {
        Self { relay: Relay::to_this_thread(), earliest: Mutex::new(None) }
    }

    fn catch(&self, index: usize, work: &mut dyn FnMut()) {
        if let Err(panic) = self.relay.catch(work) {
            let mut earliest = lock(&self.earliest);
            if earliest.as_ref().is_none_or(|&(other, _)| index < other) {
                *earliest = Some((index, panic));
            }
        }
    }

    /// The next batch. An iterator that has ended or panicked is dropped, and not asked again.
    fn next_of<I: Iterator>(&self, shared: &Mutex<Option<I>>) -> Option<I::Item> {
        let (mut batches, mut batch) = (lock(shared), None);
        self.catch(usize::MAX, &mut || batch = batches.as_mut().and_then(Iterator::next));
        batches.take_if(|_| batch.is_none());
        batch
    }

    fn raise(self) {
        if let Some((_, panic)) = lock(&self.earliest).take() {
            panic.raise();
        }
    }
}

fn next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    lock(shared).next()
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Barrier;

    use super::Pool;

    #[test]
    fn every_batch_runs_once_even_in_nested_and_concurrent_passes() {
        let pool = Pool::new(4);
        let count = || {
            let mut counts = [0; 64];
            for _ in 0..500 {
                pool.for_each(counts.chunks_mut(8), |outer| {
                    pool.for_each(outer.iter_mut(), |count| *count += 1);
                });
            }
            assert_eq!(counts, [500; 64]);
        };
        std::thread::scope(|scope| _ = [scope.spawn(count), scope.spawn(count)]);
    }

    #[test]
    fn all_threads_take_part_and_a_panic_on_any_reaches_the_caller() {
        let (pool, all_here) = (Pool::new(3), Barrier::new(3));
        for culprit in 0..3 {
            let pass = || {
                pool.for_each_with(&mut [0, 1, 2], 0..3, |thread, _| {
                    all_here.wait();
                    assert!(*thread != culprit, "on purpose");
                });
            };
            let panic = catch_unwind(AssertUnwindSafe(pass)).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"on purpose"));
        }
    }
}

//! The one rayon pool that every fork-join pass runs on, and the choice of instruction set.
//!
//! Which thread takes which batch is a matter of timing, so a pass must give the same result for
//! any assignment: it writes only to its own batch, or to per-thread sums that commute exactly.

mod crew;
#[cfg(feature = "station")]
pub(crate) mod shares;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use bevy_ecs::prelude::Resource;
use pulp::Arch;

use crew::Crew;

/// The threads and the instruction set that parallel passes use. Neither changes any result.
///
/// The thread that calls a pass works on it too, so a pool of `n` threads starts `n - 1`.
/// Clones share those threads.
#[derive(Resource, Clone, Debug)]
pub struct Pool {
    helpers: Option<Arc<Crew>>,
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
        let helpers = (threads > 1).then(|| Arc::new(Crew::new(threads - 1)));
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

    /// Runs `kernel`, compiled for the instruction set in use. Only code that is inlined into it
    /// gains, so mark the closure and what it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<R>(&self, kernel: impl FnOnce() -> R) -> R {
        self.arch.dispatch(kernel)
    }

    /// Calls `work` once for each batch, in parallel, and returns when all are done.
    ///
    /// A batch should be worth ten microseconds or more. A single batch stays on the calling
    /// thread. A panic in `work` is raised again here.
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
        let (own, lent) = scratch[..threads].split_first_mut().expect("scratch for the caller");
        let Some(helpers) = self.helpers.as_ref().filter(|_| threads > 1) else {
            return batches.for_each(|batch| work(own, batch));
        };

        let (batches, lent) = (Mutex::new(batches), Mutex::new(lent.iter_mut()));
        let drain = |scratch: &mut S| {
            std::iter::from_fn(|| next(&batches)).for_each(|batch| work(scratch, batch));
        };
        helpers.run(&|| next(&lent).into_iter().for_each(drain), || drain(own));
    }
}

fn next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    shared.lock().unwrap_or_else(PoisonError::into_inner).next()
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

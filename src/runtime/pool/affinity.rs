//! Passes in which each thread gets much the same batches every time, and so finds them in its own
//! cache.
//!
//! The batches are dealt into one even share for each thread. A thread that has done its own helps
//! with the others, from their far ends.

use std::ops::Range;
use std::sync::Mutex;

use super::{EarliestPanic, Pool, lock};

/// The batches that are dealt at once. They wait on the stack, so that a pass allocates nothing.
const MOST_BATCHES: usize = 256;
const MOST_SHARES: usize = 32;

/// The end of its share at which a thread begins. The one where the last pass ended is warm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Begin {
    Front,
    Back,
}

/// The indices of the batches that no thread has taken yet, in one share for each thread.
struct Shares {
    ranges: [Mutex<Range<usize>>; MOST_SHARES],
    count: usize,
    begin: Begin,
}

impl Shares {
    fn new(batches: usize, threads: usize, begin: Begin) -> Self {
        let count = threads.min(MOST_SHARES);
        let size = batches.div_ceil(count);
        let range = |share| Mutex::new(share * size..batches.min((share + 1) * size));
        Self { ranges: std::array::from_fn(range), count, begin }
    }

    /// Calls `work` with batches for `thread` until none is left.
    fn drain(&self, thread: usize, work: &mut dyn FnMut(usize)) {
        for step in 0..self.count {
            let share = &self.ranges[(thread + step) % self.count];
            let front = (self.begin == Begin::Front) == (step == 0);
            let take = || if front { lock(share).next() } else { lock(share).next_back() };
            std::iter::from_fn(take).for_each(&mut *work);
        }
    }
}

impl Pool {
    /// Like [`for_each`](Self::for_each), for data that several passes go over.
    pub(crate) fn for_each_near<I: Iterator<Item: Send>>(
        &self,
        begin: Begin,
        batches: I,
        work: impl Fn(I::Item) + Sync,
    ) {
        let scratch = &mut vec![(); self.threads()];
        self.for_each_near_with(scratch, begin, batches, |(), batch| work(batch));
    }

    /// Like [`for_each_with`](Self::for_each_with), for data that several passes go over.
    pub(crate) fn for_each_near_with<S: Send, I: Iterator<Item: Send>>(
        &self,
        scratch: &mut [S],
        begin: Begin,
        mut batches: I,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) {
        // Called through a pointer, `work` is compiled once and not for each of its two uses.
        let work: &(dyn Fn(&mut S, I::Item) + Sync) = &work;
        if batches.size_hint().1.is_some_and(|most| most <= 1) {
            if let Some(batch) = batches.next() {
                work(&mut scratch[0], batch);
            }
            return;
        }
        let mut slots = [const { Mutex::new(None) }; MOST_BATCHES];
        loop {
            let mut count = 0;
            while count < MOST_BATCHES
                && let Some(batch) = batches.next()
            {
                slots[count] = Mutex::new(Some(batch));
                count += 1;
            }
            self.for_each_index_near(scratch, begin, count, &|scratch, index| {
                let batch = lock(&slots[index]).take();
                work(scratch, batch.expect("each index is handed out once"));
            });
            if count < MOST_BATCHES {
                return;
            }
        }
    }

    /// Calls `work` with each index below `count`. This is compiled once for each type of scratch,
    /// whatever the batches are.
    fn for_each_index_near<S: Send>(
        &self,
        scratch: &mut [S],
        begin: Begin,
        count: usize,
        work: &(dyn Fn(&mut S, usize) + Sync),
    ) {
        let threads = self.threads().min(scratch.len()).min(count).max(1);
        let shares = Shares::new(count, threads, begin);
        let panics = EarliestPanic::new();
        self.on_each_thread(&mut scratch[..threads], &|scratch, thread| {
            shares.drain(thread, &mut |index| panics.catch(index, &mut || work(scratch, index)));
        });
        panics.raise();
    }
}

#[test]
fn every_batch_runs_once_however_many_there_are() {
    for threads in [1, 2, 5, MOST_SHARES + 2] {
        let pool = Pool::new(threads);
        for count in [0, 1, 2, 7, MOST_BATCHES, 2 * MOST_BATCHES + 1] {
            let mut runs = vec![0; count];
            for begin in [Begin::Front, Begin::Back] {
                pool.for_each_near(begin, runs.iter_mut(), |runs| *runs += 1);
            }
            assert_eq!(runs, vec![2; count]);
        }
    }
}

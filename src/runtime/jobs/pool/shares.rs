//! Passes in which each thread gets much the same batches every time, and so finds them in its own
//! cache.
//!
//! The batches are dealt into one even share for each thread. A thread that has done its own helps
//! with the others, from their far ends.

use std::array::from_fn;
use std::sync::{Mutex, PoisonError};

use super::Pool;

/// The batches that are dealt at once. They wait on the stack, so that a pass allocates nothing.
const MOST_BATCHES: usize = 256;
const MOST_SHARES: usize = 32;

/// The end of its share at which a thread begins. The one where the last pass ended is warm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Begin {
    Front,
    Back,
}

impl Pool {
    /// Like [`for_each`](Self::for_each), for data that several passes go over.
    pub(crate) fn for_each_near<I: Iterator<Item: Send>>(
        &self,
        begin: Begin,
        batches: I,
        work: impl Fn(I::Item) + Sync,
    ) {
        self.for_each_near_with(&mut vec![(); self.threads()], begin, batches, |(), it| work(it));
    }

    /// Like [`for_each_with`](Self::for_each_with), for data that several passes go over.
    pub(crate) fn for_each_near_with<S: Send, I: Iterator<Item: Send>>(
        &self,
        scratch: &mut [S],
        begin: Begin,
        mut batches: I,
        work: impl Fn(&mut S, I::Item) + Sync,
    ) {
        if batches.size_hint().1.is_some_and(|most| most <= 1) {
            return batches.for_each(|batch| work(&mut scratch[0], batch));
        }
        let mut slots = [const { None }; MOST_BATCHES];
        loop {
            let filled = slots.iter_mut().zip(&mut batches).map(|(slot, it)| *slot = Some(it));
            let count = filled.count();
            self.deal(scratch, begin, &mut slots[..count], &work);
            if count < MOST_BATCHES {
                return;
            }
        }
    }

    fn deal<S: Send, B: Send>(
        &self,
        scratch: &mut [S],
        begin: Begin,
        batches: &mut [Option<B>],
        work: &(impl Fn(&mut S, B) + Sync),
    ) {
        let threads = self.threads().min(scratch.len()).min(batches.len()).max(1);
        let count = threads.min(MOST_SHARES);
        let mut parts = batches.chunks_mut(batches.len().div_ceil(count).max(1));
        let shares: [_; MOST_SHARES] =
            from_fn(|_| Mutex::new(parts.next().unwrap_or_default().iter_mut()));
        let drain = |scratch: &mut S, home: usize| {
            for step in 0..count {
                let take = || {
                    let share = shares[(home + step) % count].lock();
                    let mut share = share.unwrap_or_else(PoisonError::into_inner);
                    let front = (begin == Begin::Front) == (step == 0);
                    if front { share.next() } else { share.next_back() }?.take()
                };
                std::iter::from_fn(take).for_each(|batch| work(scratch, batch));
            }
        };
        let (own, lent) = scratch[..threads].split_first_mut().expect("scratch for the caller");
        let Some(helpers) = self.helpers.as_ref().filter(|_| threads > 1) else {
            return drain(own, 0);
        };
        let lent = Mutex::new(lent.iter_mut());
        let help = || {
            let home = 1 + rayon::current_thread_index().unwrap_or(0);
            super::next(&lent).into_iter().for_each(|scratch| drain(scratch, home));
        };
        helpers.run(&help, || drain(own, 0));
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

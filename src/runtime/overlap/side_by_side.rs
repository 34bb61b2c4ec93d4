//! Runs a batch of systems on the pool, each after those that it is joined to.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::runtime::pool::{Pool, lock};

/// Waking the pool for less than this gains nothing.
const WORTH_SHARING: Duration = Duration::from_micros(20);

struct Task<T> {
    work: T,
    cost: Duration,
    /// The cost of the longest chain of joined tasks that begins with this one.
    cost_to_end: Duration,
}

/// Work in its serial order. It keeps its memory from one run to the next.
pub(super) struct Batch<T> {
    tasks: Vec<Task<T>>,
    /// Each pair is the places of an earlier and a later task that are joined.
    edges: Vec<(usize, usize)>,
    /// For each task, how many earlier ones it still waits for, or `None` once it has begun.
    blockers: Mutex<Vec<Option<usize>>>,
    task_ended: Condvar,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        let (blockers, task_ended) = Default::default();
        Self { tasks: Vec::new(), edges: Vec::new(), blockers, task_ended }
    }
}

impl<T: Sync> Batch<T> {
    pub(super) fn push(&mut self, cost: Duration, work: T, follows: &dyn Fn(&T) -> bool) {
        let (place, edges_before) = (self.tasks.len(), self.edges.len());
        let joined = (0..place).filter(|&earlier| follows(&self.tasks[earlier].work));
        self.edges.extend(joined.map(|earlier| (earlier, place)));
        lock(&self.blockers).push(Some(self.edges.len() - edges_before));
        self.tasks.push(Task { work, cost, cost_to_end: cost });
    }

    /// Calls `run` for each task, and empties the batch. No two tasks that are joined ever run at
    /// once. `run` must not unwind, or the tasks after it would wait for ever.
    pub(super) fn run(&mut self, pool: &Pool, latest_first: bool, run: &(dyn Fn(&T) + Sync)) {
        // The edges are by their later task, so going backwards finds each chain from its end.
        for &(earlier, later) in self.edges.iter().rev() {
            let chain = self.tasks[earlier].cost + self.tasks[later].cost_to_end;
            self.tasks[earlier].cost_to_end = self.tasks[earlier].cost_to_end.max(chain);
        }
        let total: Duration = self.tasks.iter().map(|task| task.cost).sum();
        let longest_chain = self.tasks.iter().map(|task| task.cost_to_end).max();
        if latest_first || total >= longest_chain.unwrap_or_default() + WORTH_SHARING {
            let threads = 0..pool.threads().min(self.tasks.len());
            pool.for_each(threads, |_| self.work_on_it(latest_first, run));
        } else {
            self.tasks.iter().for_each(|task| run(&task.work));
        }
        self.tasks.clear();
        self.edges.clear();
        lock(&self.blockers).clear();
    }

    /// Takes tasks until all have begun. The one with the longest chain behind it goes first.
    fn work_on_it(&self, latest_first: bool, run: &dyn Fn(&T)) {
        let mut blockers = lock(&self.blockers);
        while blockers.iter().any(Option::is_some) {
            let ready = (0..blockers.len()).filter(|&place| blockers[place] == Some(0));
            let urgency = |&place: &usize| (!latest_first).then_some(self.tasks[place].cost_to_end);
            let Some(place) = ready.max_by_key(urgency) else {
                blockers = self.task_ended.wait(blockers).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            blockers[place] = None;
            drop(blockers);
            run(&self.tasks[place].work);
            blockers = lock(&self.blockers);
            let mut has_freed_any = false;
            for &(_, later) in self.edges.iter().filter(|&&(earlier, _)| earlier == place) {
                blockers[later] = blockers[later].map(|count| count - 1);
                has_freed_any |= blockers[later] == Some(0);
            }
            if has_freed_any {
                self.task_ended.notify_all();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;
    use crate::runtime::state::random::Random;

    #[test]
    fn each_task_runs_once_and_after_those_that_it_follows() {
        let (mut batch, mut random) = (Batch::default(), Random::new(0).stream("tasks").clone());
        let pools = [1, 2, 5].map(Pool::new);
        for round in 0..300 {
            let count = 1 + random.below(40);
            for task in 0..count {
                let sparse = random.below(u64::MAX) & random.below(u64::MAX);
                let follows = sparse & random.below(u64::MAX) & ((1 << task) - 1);
                let cost = Duration::from_micros(random.below(30));
                batch.push(cost, (task, follows), &|&(other, _)| follows >> other & 1 == 1);
            }
            let (ended, wrong) = (AtomicU64::new(0), AtomicU64::new(0));
            batch.run(&pools[round % 3], round % 2 == 0, &|&(task, follows)| {
                wrong.fetch_or(follows & !ended.load(SeqCst), SeqCst);
                std::thread::yield_now();
                wrong.fetch_or(ended.fetch_or(1 << task, SeqCst) & 1 << task, SeqCst);
            });
            assert_eq!((ended.into_inner(), wrong.into_inner()), ((1 << count) - 1, 0));
        }
    }
}

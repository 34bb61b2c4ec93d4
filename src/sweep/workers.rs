//! Hands runs to workers, one at a time each, and puts their rows in order.
//!
//! A worker ends a run at the time limit by itself, between two frames. One that is stuck inside a
//! frame, or has died, is replaced here.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::plan::Plan;
pub(crate) use super::row::Row;
use crate::runtime::running::signals::was_signalled;
use crate::scenario::FileError;

/// How many rows may wait for an earlier one. It bounds the memory, and what a kill can lose.
const MOST_WAITING: usize = 16_384;
/// How long after the time limit a worker counts as stuck.
const GRACE: Duration = Duration::from_millis(500);
/// How often signals and stuck workers are looked for.
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// When the log first names a run that has not ended. It does so again at four times that, and so on.
const FIRST_NOTICE: Duration = Duration::from_secs(60);
/// The stack of a program's main thread on Linux, where `run` steps its world.
const STACK_BYTES: usize = 8 << 20;

/// Does one run at a time, and sends [`Answer`]s.
pub(crate) trait Worker {
    fn start(&mut self, run: u64) -> io::Result<()>;

    /// Ends it as far as that can be done, and tells how it ended.
    fn end(&mut self) -> String {
        String::new()
    }
}

pub(crate) type Hire<'a> = &'a dyn Fn(Answers) -> io::Result<Box<dyn Worker + 'a>>;

pub(crate) enum Answer {
    /// It can take its first run.
    Ready,
    Row(Row),
    /// It has died, which only a process can.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Gone,
}

/// Where one worker's answers go. A channel would cost much more to compile.
#[derive(Clone, Default)]
pub(crate) struct Answers {
    worker: u64,
    queue: Arc<(Mutex<VecDeque<(u64, Answer)>>, Condvar)>,
}

impl Answers {
    pub fn send(&self, answer: Answer) {
        let (queue, arrived) = &*self.queue;
        queue.lock().unwrap_or_else(PoisonError::into_inner).push_back((self.worker, answer));
        arrived.notify_one();
    }

    /// The next answer of any worker, if one comes soon.
    fn receive(&self) -> Option<(u64, Answer)> {
        let (queue, arrived) = &*self.queue;
        let queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = arrived.wait_timeout_while(queue, LOOK_EVERY, |queue| queue.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.pop_front()
    }

    fn is_empty(&self) -> bool {
        self.queue.0.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }
}

/// Gives each run a thread of its own, which can be left behind if it is stuck.
pub(super) struct OnThread {
    work: Arc<dyn Fn(u64) -> Row + Send + Sync>,
    answers: Answers,
}

impl OnThread {
    pub fn new(work: Arc<dyn Fn(u64) -> Row + Send + Sync>, answers: Answers) -> Self {
        answers.send(Answer::Ready);
        Self { work, answers }
    }
}

impl Worker for OnThread {
    fn start(&mut self, run: u64) -> io::Result<()> {
        let (work, answers) = (self.work.clone(), self.answers.clone());
        let thread = std::thread::Builder::new().name(format!("run {run}")).stack_size(STACK_BYTES);
        thread.spawn(move || answers.send(Answer::Row(work(run)))).map(drop)
    }
}

/// The runs to do: perhaps an earlier one again, and then a range.
pub(super) struct Runs {
    pub again: Option<u64>,
    pub new: Range<u64>,
}

impl Runs {
    fn len(&self) -> u64 {
        u64::from(self.again.is_some()) + (self.new.end - self.new.start)
    }

    fn nth(&self, place: u64) -> u64 {
        match self.again {
            Some(run) if place == 0 => run,
            again => self.new.start + place - u64::from(again.is_some()),
        }
    }
}

/// A worker, and what it is at.
struct Slot<'a> {
    number: u64,
    worker: Box<dyn Worker + 'a>,
    is_ready: bool,
    /// The place of its run among the runs to do.
    place: Option<u64>,
    /// When that run was started, if it was.
    started: Option<Instant>,
    /// How long that run may take until the log names it.
    notice_after: Duration,
    /// Whether an earlier worker has died in that run.
    is_second_try: bool,
}

impl<'a> Slot<'a> {
    fn new(hire: Hire<'a>, answers: &mut Answers) -> io::Result<Self> {
        answers.worker += 1;
        let (number, worker) = (answers.worker, hire(answers.clone())?);
        Ok(Self {
            number,
            worker,
            is_ready: false,
            place: None,
            started: None,
            notice_after: FIRST_NOTICE,
            is_second_try: false,
        })
    }

    /// With no time limit, this is all that shows which run holds a sweep up.
    fn tell_of_long_run(&mut self, runs: &Runs) {
        if let Some((place, started)) = self.place.zip(self.started)
            && started.elapsed() > self.notice_after
        {
            let (run, seconds) = (runs.nth(place), started.elapsed().as_secs());
            tracing::info!("run {run} has taken {seconds} s so far");
            self.notice_after *= 4;
        }
    }

    /// Takes in its worker's answer, if there is one, and returns the place and row of a run that
    /// has ended.
    fn hear(
        &mut self,
        answer: Option<Answer>,
        (plan, runs): (&Plan, &Runs),
        replacement: &mut dyn FnMut() -> io::Result<Self>,
    ) -> io::Result<Option<(u64, Row)>> {
        let is_stuck =
            |(started, limit): (Instant, Duration)| started.elapsed() > limit.saturating_add(GRACE);
        let reason = match answer {
            Some(Answer::Ready) => {
                self.is_ready = true;
                return Ok(None);
            }
            Some(Answer::Row(row)) => {
                (self.started, self.is_second_try) = (None, false);
                return Ok(self.place.take().map(|place| (place, row)));
            }
            Some(Answer::Gone) if !self.is_ready => {
                return Err(io::Error::other(self.worker.end()));
            }
            Some(Answer::Gone) if self.is_second_try => format!("crash: {}", self.worker.end()),
            // It may have been killed from outside, or for want of memory, which is not the run's doing.
            Some(Answer::Gone) => {
                self.place = std::mem::replace(self, replacement()?).place;
                self.is_second_try = self.place.is_some();
                return Ok(None);
            }
            None if self.started.zip(plan.time_limit).is_some_and(is_stuck) => plan.too_slow(),
            None => {
                self.tell_of_long_run(runs);
                return Ok(None);
            }
        };
        let place = std::mem::replace(self, replacement()?).place;
        Ok(place.map(|place| (place, plan.blank_row(runs.nth(place), &reason))))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.worker.end();
    }
}

/// Hands the row of each of `runs` to `take`, in order. A signal ends it early.
pub(super) fn run_all(
    plan: &Plan,
    runs: &Runs,
    threads: usize,
    hire: Hire,
    progress: &dyn Fn(u64, u64),
    take: &mut dyn FnMut(Row) -> Result<(), FileError>,
) -> Result<(), FileError> {
    let failed = |error: io::Error| plan.error(format!("a worker cannot start: {error}"));
    let (mut answers, mut slots) = (Answers::default(), Vec::new());
    for _ in 0..runs.len().min(threads as u64) {
        slots.push(Slot::new(hire, &mut answers).map_err(failed)?);
    }
    // The rows from the first that is not taken yet to the last that is handed out.
    let mut waiting: VecDeque<Option<Row>> = VecDeque::new();
    let (mut taken, mut done) = (0, 0);
    while taken < runs.len() {
        let mut received = answers.receive();
        if was_signalled() {
            // The signal may have cut that run short.
            break;
        }
        // A worker whose answer still waits, as after a slow write, is not stuck.
        let has_heard_all = answers.is_empty();
        for slot in &mut slots {
            let answer = received.take_if(|(from, _)| *from == slot.number).map(|(_, it)| it);
            if answer.is_some() || has_heard_all {
                let heard = slot.hear(answer, (plan, runs), &mut || Slot::new(hire, &mut answers));
                if let Some((place, row)) = heard.map_err(failed)? {
                    waiting[(place - taken) as usize] = Some(row);
                    done += 1;
                }
            }
            let next = taken + waiting.len() as u64;
            if slot.is_ready
                && slot.place.is_none()
                && next < runs.len()
                && waiting.len() < MOST_WAITING
            {
                slot.place = Some(next);
                waiting.push_back(None);
            }
            if let Some(place) = slot.place.filter(|_| slot.is_ready && slot.started.is_none()) {
                (slot.started, slot.notice_after) = (Some(Instant::now()), FIRST_NOTICE);
                slot.worker.start(runs.nth(place)).map_err(failed)?;
            }
        }
        while let Some(row) = waiting.pop_front_if(|row| row.is_some()).flatten() {
            take(row)?;
            taken += 1;
        }
        progress(done, runs.len());
    }
    Ok(())
}

//! What the host has done, and this world has yet to do.

use std::collections::VecDeque;
use std::time::Instant;

use crate::lockstep::wire::Message;

/// With this many messages waiting, no more are read until some have been played.
const MOST_MESSAGES: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Backlog {
    /// Each message, with the position at which it is due.
    messages: VecDeque<(u64, Message)>,
    /// The position that the world is at.
    pub(super) position: u64,
    /// The frame index at that position.
    frame: u64,
    /// The position that the host is known to have reached.
    known: u64,
    /// The position of the newest answer, and when that came.
    last_answer: Option<(u64, Instant)>,
}

impl Backlog {
    /// Books the steps that have brought the world to `frame`.
    pub(super) fn count_steps(&mut self, frame: u64) {
        let steps = frame.saturating_sub(std::mem::replace(&mut self.frame, frame));
        self.position += steps.min(self.steps());
    }

    /// Says that a load has brought the world to `frame`, and no steps.
    pub(super) fn restart_clock(&mut self, frame: u64) {
        self.frame = frame;
    }

    pub(super) fn add_steps(&mut self, steps: u64) -> Result<(), &'static str> {
        self.known = self.known.checked_add(steps).ok_or("the host has sent too many steps")?;
        Ok(())
    }

    pub(super) fn push(&mut self, message: Message, now: Instant) {
        if matches!(message, Message::Answer { .. }) {
            self.last_answer = Some((self.known, now));
        }
        self.messages.push_back((self.known, message));
    }

    pub(super) fn pop_due(&mut self) -> Option<Message> {
        Some(self.messages.pop_front_if(|(due, _)| *due == self.position)?.1)
    }

    /// Drops all but the answers, whose commands the next world will show.
    pub(super) fn restart_at(&mut self, position: u64) {
        self.messages.retain_mut(|(due, message)| {
            *due = position;
            matches!(message, Message::Answer { .. })
        });
        (self.position, self.known, self.last_answer) = (position, position, None);
    }

    pub(super) fn has_answer(&self, to: u64) -> bool {
        let mut all = self.messages.iter();
        all.any(|(_, message)| matches!(message, Message::Answer { ticket, .. } if *ticket == to))
    }

    pub(super) fn is_full(&self) -> bool {
        self.messages.len() >= MOST_MESSAGES
    }

    pub(super) fn steps(&self) -> u64 {
        self.known - self.position
    }

    /// The steps that may run before the next message is due.
    pub(super) fn free_steps(&self) -> u64 {
        self.messages.front().map_or(self.known, |&(due, _)| due) - self.position
    }

    /// The steps up to the newest answer and when that came, unless it has been reached.
    pub(super) fn awaited(&self) -> Option<(u64, Instant)> {
        let (position, since) = self.last_answer?;
        (position > self.position).then(|| (position - self.position, since))
    }
}

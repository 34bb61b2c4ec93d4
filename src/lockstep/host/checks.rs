//! When the host takes a hash, and the states that it keeps until every follower has agreed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::stream::Stream;
use crate::lockstep::check::{Check, Checked};
use crate::lockstep::transfer::SharedSave;
use crate::lockstep::wire::Message;

/// After a check, the world runs for this many times what it cost.
const WAIT_FOR_COST: u32 = 50;
/// With more than this kept, new checks wait for the followers, or else push the oldest out.
const MOST_KEPT_BYTES: usize = 64 << 20;
/// They wait no longer than this, so that one follower cannot end the checks of the others.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Checks {
    every: Option<u64>,
    under_way: Option<Check>,
    last_position: u64,
    next_time: Instant,
    kept: VecDeque<Checked>,
    kept_bytes: usize,
    has_failed: bool,
}

impl Checks {
    pub(super) fn new(every: Option<u64>, now: Instant) -> Self {
        let (under_way, last_position, kept, kept_bytes, has_failed) = Default::default();
        Self { every, under_way, last_position, next_time: now, kept, kept_bytes, has_failed }
    }

    /// Takes a check if one is due. Returns the steps until the next, if those are fixed.
    pub(super) fn take_if_due(&mut self, world: &mut World, now: Instant) -> Option<u64> {
        self.collect(world, false, now);
        let Stream { position, has_readers, is_cut, .. } = *Stream::of(world);
        if is_cut || !has_readers {
            return None;
        }
        let wait = if self.kept_bytes > MOST_KEPT_BYTES { LONGEST_WAIT } else { Duration::ZERO };
        let is_time =
            self.every.is_some() || self.under_way.is_none() && now >= self.next_time + wait;
        if is_time && position - self.last_position >= self.every.unwrap_or(1) {
            self.collect(world, true, now);
            Stream::of(world).push(&Message::Check);
            (self.under_way, self.last_position) = (Some(Check::begin(world, position)), position);
            self.collect(world, false, now);
        }
        self.every.map(|every| every - (position - self.last_position))
    }

    /// Sends the digest of the check that is under way, if it is done or the caller `waits`.
    fn collect(&mut self, world: &mut World, waits: bool, now: Instant) {
        let Some(check) = self.under_way.take_if(|check| waits || check.is_done()) else { return };
        let stop = check.stop;
        match check.wait() {
            Ok(checked) => {
                Stream::of(world).push(&Message::Digest(checked.digest));
                self.next_time = now + (stop + checked.took) * WAIT_FOR_COST;
                while self.kept_bytes > MOST_KEPT_BYTES {
                    self.forget_oldest();
                }
                self.kept_bytes += checked.bytes;
                self.kept.push_back(checked);
            }
            Err(cause) => {
                if !std::mem::replace(&mut self.has_failed, true) {
                    tracing::error!("lockstep: no desync would be noticed, since {cause}");
                }
                self.next_time = now + LONGEST_WAIT;
            }
        }
    }

    fn forget_oldest(&mut self) {
        self.kept_bytes -= self.kept.pop_front().map_or(0, |checked| checked.bytes);
    }

    pub(super) fn forget_before(&mut self, position: u64) {
        while self.kept.front().is_some_and(|checked| checked.position < position) {
            self.forget_oldest();
        }
    }

    pub(super) fn state_at(&self, position: u64) -> Option<Arc<SharedSave>> {
        self.kept.iter().find(|kept| kept.position == position).map(|kept| kept.state.clone())
    }
}

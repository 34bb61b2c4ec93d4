//! A follower's side of the checks: it compares its hash with the host's, and where they differ,
//! the two states. The host never reads a follower's state, so the comparing is done here.

use std::path::PathBuf;
use std::sync::Arc;

use bevy_ecs::prelude::*;

use crate::lockstep::check::Check;
use crate::lockstep::desync::{Desync, Desyncs, first_of};
use crate::lockstep::link::{Ending, Link};
use crate::lockstep::transfer::{Arriving, SharedSave};
use crate::lockstep::wire::{Chunk, Finding, LARGEST_SAVE, Message};
use crate::{Activity, Snapshot, StateDiff, catch_panic};

/// A desync for which the host has yet to send its state.
struct Inquiry {
    desync: Desync,
    own_state: Arc<SharedSave>,
    arriving: Arriving,
}

pub(super) struct Checker {
    pub(super) desyncs: Desyncs,
    /// The check that has not been compared yet, and the host's digest once that has come.
    pending: Option<(Check, Option<u64>)>,
    /// The frame index of the last check that agreed, or of the last world that came.
    agreed_frame: u64,
    inquiry: Option<Inquiry>,
    has_failed: bool,
}

impl Checker {
    pub(super) fn new(folder: PathBuf) -> Self {
        let desyncs = Desyncs::new(folder);
        Self { desyncs, pending: None, agreed_frame: 0, inquiry: None, has_failed: false }
    }

    pub(super) fn restart_at(&mut self, frame: u64) {
        (self.pending, self.agreed_frame) = (None, frame);
    }

    /// Forgets all that needs the host.
    pub(super) fn lose_host(&mut self) {
        (self.pending, self.inquiry) = (None, None);
    }

    /// There is one inquiry at a time, so that both sides know which one a state belongs to.
    pub(super) fn begin(&mut self, world: &World, position: u64) {
        self.pending = self.inquiry.is_none().then(|| (Check::begin(world, position), None));
    }

    pub(super) fn expect(&mut self, digest: u64) {
        self.pending.iter_mut().for_each(|pending| pending.1 = Some(digest));
    }

    /// The position of the check that has not been compared yet.
    pub(super) fn open_position(&self) -> Option<u64> {
        self.pending.as_ref().map(|(check, _)| check.position)
    }

    /// Compares the two hashes, if both are there or the caller `waits` for its own. Returns the
    /// message for the host if they differ.
    pub(super) fn compare(&mut self, name: &str, waits: bool) -> Option<Message> {
        let is_ready = |(check, digest): &mut (Check, Option<u64>)| {
            digest.is_some() && (waits || check.is_done())
        };
        let (check, digest) = self.pending.take_if(is_ready)?;
        match check.wait() {
            Ok(own) if Some(own.digest) == digest => self.agreed_frame = own.frame,
            Ok(own) => {
                let (position, frame, agreed_frame) = (own.position, own.frame, self.agreed_frame);
                let (desync, own_state) =
                    (self.desyncs.begin(name, frame, agreed_frame), own.state);
                self.inquiry = Some(Inquiry { desync, own_state, arriving: Arriving::default() });
                return Some(Message::Differs { position, frame, agreed_frame });
            }
            Err(cause) if !std::mem::replace(&mut self.has_failed, true) => {
                tracing::error!("lockstep: no desync would be noticed, since {cause}");
            }
            Err(_) => {}
        }
        None
    }

    /// Takes a piece of the host's state. With the last, it tells the host what differs, and sends
    /// its own state back.
    pub(super) fn take_evidence(
        &mut self,
        world: &World,
        link: &mut Link,
        chunk: Chunk,
    ) -> Result<(), Ending> {
        let inquiry =
            self.inquiry.as_mut().ok_or("the host has sent a state that nobody asked for")?;
        let Some(hosts_save) = inquiry.arriving.add(chunk, LARGEST_SAVE)? else { return Ok(()) };
        let (mut desync, own_state) = (inquiry.desync.clone(), inquiry.own_state.clone());
        self.inquiry = None;
        if hosts_save.is_empty() {
            tracing::error!("desync: the host no longer has its state of frame {}", desync.frame);
            return Ok(());
        }
        let _task = world.resource::<Activity>().begin("the comparing of a desync");
        let finding = catch_panic(|| find(world, &hosts_save, &own_state)).flatten();
        let finding = finding.unwrap_or_else(|cause| Finding {
            text: format!("the states cannot be compared: {cause}"),
            ..Finding::default()
        });
        self.desyncs.explain(&mut desync, &finding);
        link.push(&Message::Finding(finding));
        link.push_evidence(own_state.clone());
        self.desyncs.keep(&mut desync, false, own_state, hosts_save);
        Ok(())
    }
}

fn find(world: &World, hosts_save: &[u8], own_state: &Arc<SharedSave>) -> Result<Finding, String> {
    let read = |save: &[u8]| Snapshot::read_from(save).map_err(|error| error.to_string());
    Ok(first_of(&StateDiff::between(&read(hosts_save)?, &read(own_state.wait()?)?, world)))
}

//! One connection, as either side sees it: what waits to go out, and when the other side last spoke.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::transfer::SharedSave;
use super::transport::Transport;
use super::wire::{self, Chunk, Message, PacketLimit, one_line};
use crate::{CommandSender, WallClock};

/// A side that has had nothing to say for this long sends a ping.
const PING_AFTER: Duration = Duration::from_millis(500);
/// One that has not been heard for this long is shown as silent, and no host slows down for it.
pub(super) const QUIET: Duration = Duration::from_secs(2);
/// After this long the connection is ended.
pub(super) const SILENCE: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 256 << 10;
/// The transport gets no more while it has this much to send.
const MOST_UNSENT: usize = 8 << 20;
/// The most bytes that may wait behind those, saves apart.
const MOST_QUEUED: usize = 64 << 20;

/// Why a connection ends.
#[derive(Debug)]
pub(super) struct Ending {
    pub(super) reason: String,
    /// Whether another try would end the same way.
    pub(super) is_final: bool,
    /// Whether either side has ended it on purpose.
    pub(super) is_refusal: bool,
}

impl Ending {
    pub(super) fn for_good(reason: String) -> Self {
        Self { is_final: true, is_refusal: true, ..reason.into() }
    }
}

impl From<String> for Ending {
    fn from(reason: String) -> Self {
        Self { reason, is_final: false, is_refusal: false }
    }
}

impl From<&str> for Ending {
    fn from(reason: &str) -> Self {
        reason.to_owned().into()
    }
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        let is_refusal = error.kind() == io::ErrorKind::PermissionDenied;
        Self { is_refusal, ..error.to_string().into() }
    }
}

enum Outgoing {
    /// Messages that a new world makes pointless.
    Stream(Vec<u8>),
    /// A message that must arrive in any case.
    Own(Vec<u8>),
    Save {
        save: Arc<SharedSave>,
        is_evidence: bool,
        sent: usize,
    },
}

/// The bytes of all packets so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub(super) sent: u64,
    pub(super) received: u64,
}

struct WakeUp(CommandSender);

impl Wake for WakeUp {
    fn wake(self: Arc<Self>) {
        self.0.wake();
    }
}

pub(super) struct Link {
    transport: Box<dyn Transport>,
    limit: PacketLimit,
    outbox: VecDeque<Outgoing>,
    queued_bytes: usize,
    last_sent: Instant,
    pub(super) last_heard: Instant,
    traffic: Traffic,
}

impl Link {
    /// `limit` is for the packets that come in.
    pub(super) fn new(
        mut transport: Box<dyn Transport>,
        limit: PacketLimit,
        world: &World,
    ) -> Self {
        transport.wake_with(Arc::new(WakeUp(world.resource::<CommandSender>().clone())).into());
        let now = world.resource::<WallClock>().now();
        let (outbox, traffic) = Default::default();
        Self { transport, limit, outbox, queued_bytes: 0, last_sent: now, last_heard: now, traffic }
    }

    pub(super) fn push(&mut self, message: &Message) {
        let bytes = message.to_bytes();
        self.queued_bytes += bytes.len();
        self.outbox.push_back(Outgoing::Own(bytes));
    }

    pub(super) fn push_stream(&mut self, messages: &[u8]) {
        self.queued_bytes += messages.len();
        match self.outbox.back_mut() {
            Some(Outgoing::Stream(last)) if last.len() < CHUNK_BYTES => last.extend(messages),
            _ => self.outbox.push_back(Outgoing::Stream(messages.to_vec())),
        }
    }

    pub(super) fn push_evidence(&mut self, save: Arc<SharedSave>) {
        self.outbox.push_back(Outgoing::Save { save, is_evidence: true, sent: 0 });
    }

    /// Sends `opening` and a world in place of all that waits of the stream. The rest follows them.
    pub(super) fn start_anew(&mut self, opening: &[u8], save: Arc<SharedSave>) {
        self.outbox.retain(|outgoing| match outgoing {
            Outgoing::Stream(bytes) => {
                self.queued_bytes -= bytes.len();
                false
            }
            Outgoing::Own(_) => true,
            Outgoing::Save { is_evidence, .. } => *is_evidence,
        });
        self.queued_bytes += opening.len();
        self.outbox.push_front(Outgoing::Save { save, is_evidence: false, sent: 0 });
        self.outbox.push_front(Outgoing::Stream(opening.to_vec()));
    }

    /// Hands the transport as much as it takes, and returns whether any of that was part of a save.
    pub(super) fn flush(&mut self, now: Instant) -> Result<bool, Ending> {
        let mut has_sent_chunk = false;
        while !self.outbox.is_empty() && self.transport.unsent() < MOST_UNSENT {
            let (bytes, is_done) = match &mut self.outbox[0] {
                Outgoing::Stream(bytes) | Outgoing::Own(bytes) => {
                    self.queued_bytes -= bytes.len();
                    (std::mem::take(bytes), true)
                }
                Outgoing::Save { save, is_evidence, sent } => {
                    let Some(save) = save.poll() else { break };
                    let save =
                        save.map_err(|cause| format!("the world cannot be sent: {cause}"))?;
                    let bytes = save[*sent..save.len().min(*sent + CHUNK_BYTES)].to_vec();
                    (*sent, has_sent_chunk) = (*sent + bytes.len(), true);
                    let chunk =
                        Chunk { is_evidence: *is_evidence, total: save.len() as u64, bytes };
                    (Message::Chunk(chunk).to_bytes(), *sent == save.len())
                }
            };
            self.outbox.drain(..usize::from(is_done));
            self.send(bytes, now)?;
        }
        if self.queued_bytes > MOST_QUEUED {
            return Err(format!("more than {} MiB wait to be sent", MOST_QUEUED >> 20).into());
        } else if now - self.last_sent >= PING_AFTER && self.transport.unsent() < MOST_UNSENT {
            self.send(Message::Ping.to_bytes(), now)?;
        }
        Ok(has_sent_chunk)
    }

    /// Sends a message ahead of all that waits.
    pub(super) fn send(&mut self, messages: Vec<u8>, now: Instant) -> Result<(), Ending> {
        let packet = wire::seal(messages);
        (self.traffic.sent, self.last_sent) = (self.traffic.sent + packet.len() as u64, now);
        Ok(self.transport.send(packet)?)
    }

    /// The messages of the next packet, if one has come. A farewell is an error.
    pub(super) fn receive(&mut self, now: Instant) -> Result<Option<Vec<Message>>, Ending> {
        let Some(packet) = self.transport.receive()? else { return Ok(None) };
        (self.traffic.received, self.last_heard) =
            (self.traffic.received + packet.len() as u64, now);
        let messages = wire::open(&packet, self.limit)
            .map_err(|cause| format!("a message is broken: {cause}"))?;
        match &messages[..] {
            [Message::Bye { reason, is_final }] => Err(Ending {
                reason: one_line(reason, 1500),
                is_final: *is_final,
                is_refusal: true,
            }),
            _ => Ok(Some(messages)),
        }
    }

    /// Tells the other side why the connection ends, if it still listens.
    pub(super) fn say_goodbye(&mut self, Ending { reason, is_final, .. }: &Ending) {
        let farewell = Message::Bye { reason: reason.clone(), is_final: *is_final };
        let _ = self.send(farewell.to_bytes(), self.last_sent);
    }

    /// Moves the traffic since the last call into `total`.
    pub(super) fn count_into(&mut self, total: &mut Traffic) {
        let Traffic { sent, received } = std::mem::take(&mut self.traffic);
        *total = Traffic { sent: total.sent + sent, received: total.received + received };
    }
}

//! One follower, as the host sees it, and when the host has had enough of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;

use super::{HostPlugin, WhenSlow};
use crate::lockstep::desync::Desync;
use crate::lockstep::link::{Ending, Link, QUIET, SILENCE};
use crate::lockstep::status::FollowerStatus;
use crate::lockstep::transfer::{Arriving, SharedSave};
use crate::lockstep::wire::Reached;
use crate::{Client, Reply};

/// A follower cannot speak while it loads a world, so it has this long after the last chunk.
const LOADING: Duration = Duration::from_secs(60);
/// How long the host waits for a follower that runs no step at all.
const STANDSTILL: Duration = Duration::from_secs(5);

/// A follower, as the host's game knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// The number of its connection. One that joins again gets another.
    pub id: u64,
    /// What it calls itself, or else that number. Nothing proves a name, and two may share one.
    pub name: Arc<str>,
    /// What its [`Transport::address`](crate::lockstep::Transport::address) says.
    pub address: String,
}

/// Raised on the host, between two steps, when a follower has been let in. Only the host sees it,
/// so an observer changes the world by a command.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct FollowerJoined {
    /// The follower.
    pub peer: Peer,
}

/// Raised on the host when the connection of such a follower has ended.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct FollowerLeft {
    /// The follower.
    pub peer: Peer,
    /// Why.
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has not said hello.
    Unknown,
    NeedsWorld,
    /// It has been sent a world, and has not loaded it yet.
    Loading,
    Following,
    /// It has differed too often, and stays only to hand in its state.
    Leaving,
}

/// A desync whose finding or state the follower has yet to send.
pub(super) struct Inquiry {
    pub(super) desync: Desync,
    pub(super) hosts_state: Arc<SharedSave>,
    pub(super) arriving: Arriving,
}

/// The answer to a `step`, which waits until the host has run `steps` in all.
pub(super) struct OwedAnswer {
    pub(super) ticket: u64,
    pub(super) reply: Reply,
    pub(super) steps: u64,
}

pub(super) struct Connection {
    pub(super) peer: Peer,
    pub(super) link: Link,
    pub(super) stage: Stage,
    /// It counts as a client from its hello on.
    pub(super) client: Option<Client>,
    /// The serial number of the last world that it was sent.
    pub(super) world: u64,
    pub(super) reached: Reached,
    /// When it last got further, or had nothing to do.
    pub(super) progressed: Instant,
    pub(super) lag_s: f64,
    /// The lag at which it is too slow. That is higher while it catches up after a join.
    pub(super) allowed_lag_s: f64,
    /// The tickets and the JSON of the commands that wait for their turn.
    pub(super) requests: VecDeque<(u64, Vec<u8>)>,
    /// How many more commands it may have applied now.
    pub(super) credit: f64,
    pub(super) owed: Vec<OwedAnswer>,
    pub(super) desyncs: u64,
    /// When its recent desyncs were.
    pub(super) repairs: Vec<Instant>,
    pub(super) inquiry: Option<Inquiry>,
    pub(super) ending: Option<Ending>,
}

impl Connection {
    pub(super) fn new(peer: Peer, link: Link, now: Instant) -> Self {
        Self {
            peer,
            link,
            stage: Stage::Unknown,
            client: None,
            world: 0,
            reached: Reached::default(),
            progressed: now,
            lag_s: 0.0,
            allowed_lag_s: f64::INFINITY,
            requests: VecDeque::new(),
            credit: f64::INFINITY,
            owed: Vec::new(),
            desyncs: 0,
            repairs: Vec::new(),
            inquiry: None,
            ending: None,
        }
    }

    pub(super) fn end_if_failed(&mut self, outcome: Result<(), Ending>) {
        self.ending = self.ending.take().or(outcome.err());
    }

    pub(super) fn reads_stream(&self) -> bool {
        matches!(self.stage, Stage::Loading | Stage::Following)
    }

    /// Whether it is getting its first world, and is still worth waiting for.
    pub(super) fn is_joining(&self, now: Instant) -> bool {
        matches!(self.stage, Stage::NeedsWorld | Stage::Loading)
            && self.reached.world == 0
            && now - self.link.last_heard < SILENCE
    }

    pub(super) fn check_patience(&self, now: Instant) -> Result<(), Ending> {
        let (quiet, stuck) = (now - self.link.last_heard, now - self.progressed);
        match self.stage {
            Stage::Unknown if stuck >= SILENCE => {
                Err(format!("no hello came in {SILENCE:?}").into())
            }
            Stage::Loading if stuck >= LOADING => {
                Err(format!("the follower has not loaded the world in {LOADING:?}").into())
            }
            Stage::Loading => Ok(()),
            Stage::Leaving if self.inquiry.is_none() || stuck >= SILENCE => {
                let repairs = self.repairs.len() - 1;
                Err(Ending::for_good(format!("the worlds differ again after {repairs} repairs")))
            }
            _ if quiet >= SILENCE => Err(format!("the follower was silent for {SILENCE:?}").into()),
            _ => Ok(()),
        }
    }

    /// The share of its speed at which the host may run, for this follower's sake.
    pub(super) fn allowed_share(
        &mut self,
        settings: &HostPlugin,
        now: Instant,
    ) -> Result<f64, Ending> {
        if self.stage != Stage::Following {
            return Ok(1.0);
        }
        let most_s = settings.most_lag.as_secs_f64();
        self.allowed_lag_s = self.allowed_lag_s.min(self.lag_s + most_s);
        let share = (2.0 * (self.allowed_lag_s - self.lag_s) / most_s).clamp(0.0, 1.0);
        match settings.when_slow {
            WhenSlow::Drop if share == 0.0 => {
                Err(format!("the follower is too slow: it is {:.1} s behind", self.lag_s).into())
            }
            WhenSlow::SlowDown if share < 1.0 && now - self.link.last_heard < QUIET => {
                match now - self.progressed < STANDSTILL {
                    true => Ok(share),
                    false => Err(format!("the follower has run no step for {STANDSTILL:?}").into()),
                }
            }
            _ => Ok(1.0),
        }
    }

    pub(super) fn status(&self, position: u64, now: Instant) -> FollowerStatus {
        FollowerStatus {
            id: self.peer.id,
            name: self.peer.name.clone(),
            state: match self.stage {
                Stage::Following if now - self.link.last_heard >= QUIET => "silent",
                Stage::Following => "following",
                Stage::Leaving => "leaving",
                _ => "joining",
            },
            behind_steps: position - self.reached.position,
            behind_s: self.lag_s,
            desyncs: self.desyncs,
        }
    }
}

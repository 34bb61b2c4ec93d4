//! How lockstep is going, for a game's screen and for the server's status.

use std::sync::Arc;

use bevy_ecs::prelude::*;

use super::desync::{Desync, Desyncs};
use super::link::Traffic;

/// Which end of lockstep an app is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// It orders the commands.
    Host,
    /// It runs the host's steps again.
    Follower,
}

/// How lockstep is going, as of the end of the last frame's steps. Both plugins insert it.
#[derive(Resource, Clone, Debug)]
#[non_exhaustive]
pub struct LockstepStatus {
    /// Which end this is.
    pub side: Side,
    /// How many followers the host has, those that are joining included.
    pub followers: usize,
    /// Whether a follower has the host's world, and is in touch with it. A host always is.
    pub connected: bool,
    /// How many steps a follower knows of and has not run. On the host, the most that any lacks.
    pub behind_steps: u64,
    /// How often hashes have differed.
    pub desyncs: u64,
    /// The last time that they did.
    pub last_desync: Option<Desync>,
    /// The bytes of all messages so far, without what the transport adds.
    pub bytes_sent: u64,
    /// The same, for those that have come in.
    pub bytes_received: u64,
    /// On the host, each follower.
    pub each: Vec<FollowerStatus>,
    /// On the host, the name of the follower that it last slowed down for.
    pub slowed_by: Option<Arc<str>>,
    /// While a follower gets a world and catches up, how far that is, from 0 to 1.
    pub progress: Option<f32>,
    /// Why a follower is not connected, if it has been or has tried.
    pub error: Option<String>,
    /// Whether a follower has stopped trying to join.
    pub gave_up: bool,
    /// Whether that error is a refusal, and no failure of the network.
    #[cfg_attr(not(all(feature = "cli", feature = "server")), allow(dead_code))]
    pub(crate) was_refused: bool,
    /// Counts the commands that have come over the network, so that a server renews its report.
    pub(crate) edits: u64,
}

/// One follower, as its host sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowerStatus {
    /// As in [`Peer`](super::Peer).
    pub id: u64,
    /// As in [`Peer`](super::Peer).
    pub name: Arc<str>,
    /// `joining`, `following`, `silent` or `leaving`.
    pub state: &'static str,
    /// The host's steps that it had not run when it last said, which it does ten times a second.
    pub behind_steps: u64,
    /// For how long the host has run since the first of those.
    pub behind_s: f64,
    /// How often its hash has differed, on this connection.
    pub desyncs: u64,
}

impl LockstepStatus {
    /// The task under which a follower's [`Progress`](crate::Progress) has [`progress`](Self::progress).
    pub const JOINING: &'static str = "Joining";

    pub(super) fn take_figures(&mut self, traffic: Traffic, desyncs: &Desyncs) {
        (self.bytes_sent, self.bytes_received) = (traffic.sent, traffic.received);
        self.desyncs = desyncs.count;
        if self.last_desync != desyncs.last {
            self.last_desync.clone_from(&desyncs.last);
        }
    }

    /// # Panics
    /// If the app has a side already.
    pub(super) fn insert(world: &mut World, side: Side) {
        assert!(
            !world.contains_resource::<Self>(),
            "an app should be a host or a follower, not both"
        );
        world.insert_resource(Self {
            side,
            followers: 0,
            connected: side == Side::Host,
            behind_steps: 0,
            desyncs: 0,
            last_desync: None,
            bytes_sent: 0,
            bytes_received: 0,
            each: Vec::new(),
            slowed_by: None,
            progress: None,
            error: None,
            gave_up: false,
            was_refused: false,
            edits: 0,
        });
    }
}

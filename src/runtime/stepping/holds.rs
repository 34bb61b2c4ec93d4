//! Pause, as a set of named holds. The world runs when the last one is released.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;

use bevy_ecs::prelude::*;
use thiserror::Error;

use super::clients::Clients;
use crate::runtime::command::origin::is_simulating;
use crate::runtime::health::faults::raise;
use crate::runtime::resources::DefaultResources;

/// A reason for the world not to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hold {
    /// The `pause` command, or a player's pause key.
    Operator,
    /// [`SimSettings::paused_after_loading`](crate::SimSettings). It is the operator's to release.
    AfterLoading,
    /// An open panel or menu, by name. It pauses only a world with no clients.
    Panel(Cow<'static, str>),
    /// A save is being taken.
    Saving,
    /// A client is receiving the world.
    ClientJoining,
    /// Nobody is connected.
    NoClients,
    /// Any other reason, by name.
    Other(Cow<'static, str>),
    /// The selected speed is 0. The runtime sets and releases this and the holds below.
    SpeedZero,
    /// `Time<Virtual>` is paused.
    VirtualTime,
    /// The world's state is none.
    NoWorld,
    /// The world's state is joining.
    Joining,
    /// A fault of this name has halted the world. The `release` command ends it.
    Fault(String),
    /// On a lockstep follower, why the host's steps don't come. It prints as the host's own hold.
    Host(String),
    /// A lockstep follower has lost its host.
    HostLost,
}

impl Hold {
    /// Whether it stops even loading steps and steps that were asked for by number.
    pub(crate) fn stops_exact_steps(&self) -> bool {
        matches!(self, Self::NoWorld | Self::Joining | Self::Fault(_))
    }

    /// Whether a player wants it, so that on a replica only the host can grant it.
    fn is_players(&self) -> bool {
        matches!(self, Self::Operator | Self::Panel(_))
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Operator => "operator",
            Self::AfterLoading => "paused after loading",
            Self::Panel(name) => return write!(f, "panel: {name}"),
            Self::Saving => "saving",
            Self::ClientJoining => "client joining",
            Self::NoClients => "no clients",
            Self::Other(name) => name,
            Self::SpeedZero => "speed 0",
            Self::VirtualTime => "virtual time",
            Self::NoWorld => "no world",
            Self::Joining => "joining",
            Self::Host(reason) => reason,
            Self::HostLost => "host lost",
            Self::Fault(who) => return write!(f, "fault: {who}"),
        })
    }
}

/// Why a hold was not placed.
#[derive(Error, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HoldRefused {
    /// One player's panel must not stop the world for the others.
    #[error("a panel cannot pause the world while clients are connected")]
    ClientsConnected,
    /// Only the host pauses. A [`PauseRequested`] is raised for the network layer to relay. A
    /// lockstep follower relays the operator's itself.
    #[error("a replica cannot pause; the request is passed on to the host")]
    Replica,
}

/// Raised for every hold that is placed or released, before the next step.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct PauseChanged {
    /// The hold.
    pub hold: Hold,
    /// True if it was placed, false if it was released.
    pub held: bool,
    /// Whether any hold is in place after this change.
    pub paused: bool,
    /// The code that made the change.
    pub caller: &'static Location<'static>,
}

/// Raised on a replica instead of a pause or its end, for the game's network layer to relay.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct PauseRequested {
    /// The hold.
    pub hold: Hold,
    /// True to place it, false to release it.
    pub held: bool,
}

#[derive(Debug)]
enum Notice {
    Changed(PauseChanged),
    Requested(PauseRequested),
}

/// The holds in place. A change takes effect before the next step, even within a frame's batch,
/// and never splits a step or a tick. Holds are not saved.
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*};
/// # use std::time::Duration;
/// let mut sim = Harness::new();
/// let menu = Hold::Panel("menu".into());
/// sim.finish_loading().get_mut::<Holds>().hold(menu.clone())?;
/// assert_eq!(sim.frame(Duration::from_millis(20)), 0);
/// sim.get_mut::<Holds>().release(&menu);
/// assert_eq!(sim.frame(Duration::from_millis(20)), 1);
/// # Ok::<(), bevy_simloop::HoldRefused>(())
/// ```
#[derive(Resource, Debug)]
pub struct Holds {
    held: Vec<Hold>,
    notices: Vec<Notice>,
    clients: Clients,
    pub(super) replica: bool,
    /// Set on a lockstep follower, which runs whenever its host does.
    follows: bool,
}

impl FromWorld for Holds {
    fn from_world(world: &mut World) -> Self {
        let clients = world.resource_or_default::<Clients>().clone();
        Self { held: Vec::new(), notices: Vec::new(), clients, replica: false, follows: false }
    }
}

impl Holds {
    /// Places `hold`. Placing it again changes nothing.
    #[track_caller]
    pub fn hold(&mut self, hold: Hold) -> Result<(), HoldRefused> {
        let refusal = if self.follows || self.replica && hold.is_players() {
            self.ask_host(&hold, true);
            HoldRefused::Replica
        } else if matches!(hold, Hold::Panel(_)) && self.clients.count() > 0 {
            HoldRefused::ClientsConnected
        } else {
            self.set(&hold, true);
            return Ok(());
        };
        tracing::info!("no hold for `{hold}`, asked at {}: {refusal}", Location::caller());
        Err(refusal)
    }

    /// Releases `hold`, and returns whether it was in place.
    #[track_caller]
    pub fn release(&mut self, hold: &Hold) -> bool {
        self.ask_host(hold, false);
        self.set(hold, false)
    }

    /// What a follower's simulation asks for, the host's has asked for itself.
    fn ask_host(&mut self, hold: &Hold, held: bool) {
        if hold.is_players() && if self.follows { !is_simulating() } else { self.replica } {
            self.notices.push(Notice::Requested(PauseRequested { hold: hold.clone(), held }));
        }
    }

    /// Refuses every hold from now on.
    #[cfg(feature = "lockstep")]
    pub(crate) fn leave_to_host(&mut self) {
        self.follows = true;
    }

    /// Releases the operator's holds, and returns those that remain.
    #[track_caller]
    pub fn resume(&mut self) -> &[Hold] {
        self.release(&Hold::Operator);
        self.release(&Hold::AfterLoading);
        self.paused_by()
    }

    /// Whether any hold is in place.
    pub fn is_paused(&self) -> bool {
        !self.held.is_empty()
    }

    /// The holds in place, oldest first.
    pub fn paused_by(&self) -> &[Hold] {
        &self.held
    }

    /// Returns whether anything changed.
    #[track_caller]
    pub(crate) fn set(&mut self, hold: &Hold, held: bool) -> bool {
        match self.held.iter().position(|other| other == hold) {
            None if held => self.held.push(hold.clone()),
            Some(index) if !held => drop(self.held.remove(index)),
            _ => return false,
        }
        let (paused, caller) = (self.is_paused(), Location::caller());
        match (held, paused) {
            (true, _) => tracing::info!("paused by `{hold}`, at {caller}"),
            (false, false) => tracing::info!("running: `{hold}` was released at {caller}"),
            (false, true) => tracing::info!("still paused: `{hold}` was released at {caller}"),
        }
        self.notices.push(Notice::Changed(PauseChanged {
            hold: hold.clone(),
            held,
            paused,
            caller,
        }));
        true
    }

    /// Releases the holds that have lost their reason: panels once a client is here, and faults
    /// that are not in `halting`.
    pub(super) fn release_outdated(&mut self, halting: &[Hold]) {
        let clients = self.clients.count() > 0;
        let outdated = |hold: &&Hold| match hold {
            Hold::Panel(_) => clients,
            Hold::Fault(_) => !halting.contains(hold),
            _ => false,
        };
        while let Some(hold) = self.held.iter().find(outdated).cloned() {
            self.set(&hold, false);
        }
    }

    pub(super) fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub(super) fn raise_events(world: &mut World) {
        for notice in std::mem::take(&mut world.resource_mut::<Self>().notices) {
            match notice {
                Notice::Changed(event) => raise(world, event),
                Notice::Requested(event) => raise(world, event),
            }
        }
    }
}

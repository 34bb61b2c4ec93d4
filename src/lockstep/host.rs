//! The host: it lets followers in, applies their commands, and tells them all that happens.
//!
//! All of it runs on the stepping thread, before and after each frame's steps, and never waits for
//! a follower's socket. [`serving`] has the order of that work.

pub(super) mod acceptor;
mod checks;
mod inbox;
mod lag;
pub(super) mod peer;
pub(super) mod rule;
mod serving;
mod stream;

use std::path::PathBuf;
use std::time::Duration;

use bevy_app::{App, Plugin};

use super::desync::DEFAULT_FOLDER;
use super::status::{LockstepStatus, Side};
use crate::runtime::command::apply::CommandGate;
use crate::runtime::stepping::listeners::StepListeners;
#[cfg(feature = "server")]
pub(crate) use serving::FollowerAnswered;
pub(crate) use serving::dismiss_all;

/// What the host does about a follower that cannot keep up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenSlow {
    /// It slows down to that follower's pace, under [`Limit::Follower`](crate::Limit).
    #[default]
    SlowDown,
    /// It ends the connection. The follower then joins again by itself.
    Drop,
}

/// Makes an app the host of a world that others follow. It may play too. Add it after
/// [`SimLoopPlugins`](crate::SimLoopPlugins); the [module](super) has an example.
///
/// Followers come in through the [`Acceptor`](super::Acceptor), and by WebSocket if the app has the
/// server's plugin. A [`CommandRule`](super::CommandRule) decides what they may send.
#[derive(Clone, Debug)]
#[must_use]
pub struct HostPlugin {
    most_followers: usize,
    when_slow: WhenSlow,
    most_lag: Duration,
    holds_for_joins: bool,
    check_every: Option<u64>,
    desyncs: PathBuf,
}

impl HostPlugin {
    /// A host for up to this many followers.
    pub fn new(most_followers: usize) -> Self {
        Self {
            most_followers,
            when_slow: WhenSlow::default(),
            most_lag: Duration::from_secs(2),
            holds_for_joins: false,
            check_every: None,
            desyncs: DEFAULT_FOLDER.into(),
        }
    }

    /// Chooses what happens to a follower that cannot keep up.
    pub fn when_slow(self, when_slow: WhenSlow) -> Self {
        Self { when_slow, ..self }
    }

    /// Sets how far behind a follower may be, in the host's wall time; 2 s by default. Slowing down
    /// begins at half of it, so it should be well over twice the longest round trip.
    pub fn most_lag(self, lag: Duration) -> Self {
        Self { most_lag: lag.max(Duration::from_millis(1)), ..self }
    }

    /// Holds the world under [`Hold::ClientJoining`](crate::Hold) while a follower gets it.
    pub fn hold_for_joins(self, holds_for_joins: bool) -> Self {
        Self { holds_for_joins, ..self }
    }

    /// Compares hashes every so many steps, whatever that costs. With 1, a desync is found in the
    /// very step that makes it. Without this, checks come as often as about 2% of the time allows.
    pub fn check_every(self, steps: u64) -> Self {
        Self { check_every: Some(steps.max(1)), ..self }
    }

    /// Sets where the two states of a desync go; `desyncs` by default.
    pub fn keep_desyncs_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { desyncs: folder.into(), ..self }
    }
}

impl Plugin for HostPlugin {
    fn build(&self, app: &mut App) {
        let world = app.add_observer(stream::note_restore).world_mut();
        LockstepStatus::insert(world, Side::Host);
        world.init_resource::<acceptor::Acceptor>();
        world.init_resource::<stream::Stream>();
        let host = serving::Host::new(self.clone(), world);
        world.insert_resource(host);
        world.resource_mut::<CommandGate>().listen_first(stream::note_command);
        let mut steps = world.resource_mut::<StepListeners>();
        steps.visit_with(serving::visit);
        steps.on_shutdown(dismiss_all);
    }
}

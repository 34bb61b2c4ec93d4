//! Many machines, one world. The host orders the commands and says how far the world has gone.
//! Each follower runs the same steps, and never passes it. State is sent only at a join, a repair,
//! a load or a seek, so traffic doesn't grow with the world.
//!
//! A game adds [`HostPlugin`] or [`FollowerPlugin`], and sends commands as it does alone.
//!
//! ```
//! use std::time::Duration;
//!
//! use bevy_simloop::lockstep::{Acceptor, FollowerPlugin, HostPlugin};
//! use bevy_simloop::{Harness, commands::Pause, prelude::*};
//!
//! let mut host = Harness::new();
//! host.add_plugins(HostPlugin::new(4)).run_steps(100)?;
//! let acceptor = host.get::<Acceptor>().clone();
//!
//! let mut follower = Harness::new();
//! follower.add_plugins(FollowerPlugin::new(move || Ok(acceptor.connect_in_memory())));
//! for frame in 0..60 {
//!     if frame == 30 {
//!         follower.get::<CommandSender>().send(Pause)?;
//!     }
//!     host.frame(Duration::from_millis(20));
//!     follower.frame(Duration::from_millis(20));
//! }
//! assert_eq!(host.get::<Holds>().paused_by(), [Hold::Operator]);
//! assert_eq!(follower.hash(), host.hash());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// To follow the stream: `host::stream` writes what happens as `wire` messages, a `link` carries them
// over a `transport`, and `follower::following` plays them.
mod check;
mod desync;
mod follower;
mod greeting;
pub(crate) mod host;
mod link;
mod status;
mod transfer;
mod transport;
#[cfg(feature = "websocket")]
pub(crate) mod websocket;
mod wire;

pub use desync::Desync;
pub use follower::FollowerPlugin;
pub use host::acceptor::Acceptor;
pub use host::peer::{FollowerJoined, FollowerLeft, Peer};
pub use host::rule::CommandRule;
pub use host::{HostPlugin, WhenSlow};
pub use status::{FollowerStatus, LockstepStatus, Side};
pub use transport::{MemoryTransport, Transport};
#[cfg(feature = "websocket")]
pub use websocket::HostUrl;

use crate::SimCommand;
use crate::commands::{Pause, Resume, SetSpeed, Step};

/// The commands outside the journal that act on all machines.
const TIME_CONTROLS: [&str; 4] = [Pause::NAME, Resume::NAME, SetSpeed::NAME, Step::NAME];
/// The server's commands, which a layer above this one adds.
const SAVE: &str = "save";
const LOAD: &str = "load";

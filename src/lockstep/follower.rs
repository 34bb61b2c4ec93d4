//! The follower: it joins a host, runs the same steps, and sends the commands of its own user there.
//!
//! All of it runs on the stepping thread, between two steps. [`following`] has the order of that
//! work.

mod backlog;
mod following;
mod inbox;
mod pace;
mod relay;
mod repair;
mod time;

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use bevy_app::{App, Plugin};

use super::desync::DEFAULT_FOLDER;
use super::status::{LockstepStatus, Side};
use super::transport::Transport;
use crate::runtime::command::apply::CommandGate;
use crate::runtime::stepping::listeners::StepListeners;
use crate::{Holds, LifeCycle};

type Connect = Arc<dyn Fn() -> io::Result<Box<dyn Transport>> + Send + Sync>;

/// Makes an app follow a host's world. It needs the host's plugins, and no world of its own. Add it
/// after [`SimLoopPlugins`](crate::SimLoopPlugins); the [module](super) has an example.
///
/// A command from [outside](crate::CommandOrigin::Outside) goes to the host, and is answered once it
/// has been applied here too. One that a system or a manager sends is dropped, since the host's
/// sends it as well. [`LockstepStatus`] says how it is going.
#[derive(Clone)]
#[must_use]
pub struct FollowerPlugin {
    connect: Connect,
    name: String,
    desyncs: PathBuf,
}

impl FollowerPlugin {
    /// A follower that calls `connect` in its first frame, and again whenever it has lost the host.
    /// That must not block: return a transport that is still connecting.
    pub fn new<T: Transport>(connect: impl Fn() -> io::Result<T> + Send + Sync + 'static) -> Self {
        let connect: Connect = Arc::new(move || Ok(Box::new(connect()?)));
        Self { connect, name: String::new(), desyncs: DEFAULT_FOLDER.into() }
    }

    /// A follower of the server at `host`.
    #[cfg(feature = "websocket")]
    pub fn websocket(host: super::HostUrl) -> Self {
        Self::new(move || host.connect())
    }

    /// Sets what the host's game, log and status call it. By default the host gives it a number.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets where the two states of a desync go; `desyncs` by default.
    pub fn keep_desyncs_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { desyncs: folder.into(), ..self }
    }
}

impl fmt::Debug for FollowerPlugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FollowerPlugin").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Plugin for FollowerPlugin {
    fn build(&self, app: &mut App) {
        app.add_observer(following::note_restore).add_observer(relay::relay_pause);
        let world = app.world_mut();
        LockstepStatus::insert(world, Side::Follower);
        world.init_resource::<relay::Relay>();
        world.init_resource::<following::WasReplaced>();
        let follower = following::Follower::new(self.clone(), world);
        world.insert_resource(follower);
        world.resource_mut::<LifeCycle>().await_host();
        world.resource_mut::<Holds>().leave_to_host();
        world.resource_mut::<CommandGate>().divert_with(relay::divert);
        let mut steps = world.resource_mut::<StepListeners>();
        steps.visit_with(following::visit);
        steps.on_shutdown(following::leave);
    }
}

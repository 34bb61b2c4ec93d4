//! Whether there is a world, whether it is played or edited, and who simulates it. Saved, and
//! changed only by commands.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use crate::runtime::command::registry::{CommandResult, Reply, SimCommand};
use crate::runtime::health::faults::raise;
use crate::runtime::input::InputError;
use crate::runtime::save::msgpack::{decode, encode};
use crate::runtime::save::snapshot::Snapshot;

/// Whether there is a world to step.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WorldState {
    /// There is none, and no step runs.
    None,
    /// It is being received from a host, and no step runs.
    Joining,
    /// It steps unless it is held.
    #[default]
    Running,
}

/// Which schedule a step runs.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// The game's step, and the tick.
    #[default]
    Game,
    /// Only [`EditorSimulation`](crate::EditorSimulation). Simulated time stands still.
    Editor,
}

/// Who owns the simulation.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// This app does.
    #[default]
    Host,
    /// Another does. Ticks are counted, but systems under [`is_host`] don't run. Copying the
    /// host's state here is the game's job; see [`Snapshot::with_role`].
    Replica,
}

/// The world's state, mode and role.
#[derive(Resource, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[reflect(Resource)]
pub struct LifeCycle {
    state: WorldState,
    mode: Mode,
    role: Role,
}

impl LifeCycle {
    /// Whether there is a world.
    pub fn state(&self) -> WorldState {
        self.state
    }

    /// Whether it is played or edited.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Who owns it.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Lets no step run, until a host's world replaces this one.
    #[cfg(feature = "lockstep")]
    pub(crate) fn await_host(&mut self) {
        self.state = WorldState::Joining;
    }
}

/// The key under which the life cycle is saved.
pub(super) const KEY: &str = "life_cycle";

impl Snapshot {
    /// The same state under another role. The role is saved, so a replica that restores its host's
    /// snapshot as it is becomes a host.
    ///
    /// ```
    /// # use bevy_simloop::{Harness, LifeCycle, Role, Snapshot};
    /// let (mut host, mut replica) = (Harness::new(), Harness::new());
    /// let sent = Snapshot::capture(host.finish_loading().world())?;
    /// sent.with_role(Role::Replica).restore(replica.finish_loading().world_mut())?;
    /// assert_eq!(replica.get::<LifeCycle>().role(), Role::Replica);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        let saved = self.parts.get(KEY).map_or(Ok(LifeCycle::default()), |bytes| decode(bytes));
        // A part that cannot be read stays as it is, for the restore to refuse.
        if let Ok(bytes) = saved.and_then(|saved| encode(&LifeCycle { role, ..saved })) {
            self.parts.insert(KEY.to_owned(), bytes);
        }
        self
    }
}

/// A run condition: true unless this app is a replica.
pub fn is_host(life_cycle: Res<LifeCycle>) -> bool {
    life_cycle.role == Role::Host
}

/// Raised when the world's state becomes none. Plugins clear what they simulate.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WorldStopped;

/// The `world` command.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SetWorldState {
    /// The new state.
    pub value: WorldState,
}

impl SetWorldState {
    /// Changes to this state.
    pub fn new(value: WorldState) -> Self {
        Self { value }
    }
}

impl SimCommand for SetWorldState {
    const NAME: &'static str = "world";
    const HELP: &'static str = "value: none (which stops and clears the world), joining or running";

    fn apply(self, world: &mut World) -> CommandResult {
        let before = std::mem::replace(&mut world.resource_mut::<LifeCycle>().state, self.value);
        if self.value == WorldState::None && before != WorldState::None {
            raise(world, WorldStopped);
        }
        Ok(Reply::default())
    }
}

/// The `mode` command.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SetMode {
    /// The new mode.
    pub value: Mode,
}

impl SetMode {
    /// Changes to this mode.
    pub fn new(value: Mode) -> Self {
        Self { value }
    }
}

impl SimCommand for SetMode {
    const NAME: &'static str = "mode";
    const HELP: &'static str = "value: game or editor";

    fn apply(self, world: &mut World) -> CommandResult {
        tracing::info!("the mode is {:?}", self.value);
        world.resource_mut::<LifeCycle>().mode = self.value;
        Ok(Reply::default())
    }
}

/// The `role` command.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SetRole {
    /// The new role.
    pub value: Role,
}

impl SetRole {
    /// Changes to this role.
    pub fn new(value: Role) -> Self {
        Self { value }
    }
}

impl SimCommand for SetRole {
    const NAME: &'static str = "role";
    const HELP: &'static str = "value: host or replica";

    fn apply(self, world: &mut World) -> CommandResult {
        tracing::info!("the role is {:?}", self.value);
        world.resource_mut::<LifeCycle>().role = self.value;
        Ok(Reply::default())
    }
}

/// The `reset` command: despawns the simulation's entities, brings all saved state back to its
/// defaults, and starts a new game, with its loading steps and at the configured speed.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Reset;

impl SimCommand for Reset {
    const NAME: &'static str = "reset";
    const HELP: &'static str = "empties the world and starts a new game";

    fn apply(self, world: &mut World) -> CommandResult {
        tracing::info!("the world is reset");
        Snapshot::default().replace_state(world).map_err(InputError::new)?;
        Ok(Reply::default())
    }
}

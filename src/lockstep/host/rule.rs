//! Who may send what.

use std::fmt;

use bevy_ecs::prelude::*;

use super::peer::Peer;
use crate::commands::{Reset, SetRole, SetWorldState};
use crate::lockstep::TIME_CONTROLS;
use crate::{AnyCommand, CommandRegistry, History, InputError, SimCommand, catch_panic};

/// The commands in the journal that a follower may not send, since they end the world or its running.
const ENDINGS: [&str; 3] = [Reset::NAME, SetWorldState::NAME, SetRole::NAME];

type Decide = dyn Fn(&World, &Peer, AnyCommand) -> Result<AnyCommand, InputError> + Send + Sync;

/// Decides on the host about each command from a follower, just before it is applied. Without this
/// resource the [standard](Self::standard) rule holds.
///
/// It may change the command. That is how a step learns who sent one, since all machines and the
/// journal get what the rule returns.
///
/// ```
/// # use bevy_simloop::{Harness, lockstep::{CommandRule, HostPlugin}, prelude::*};
/// let rule = CommandRule::new(|world, peer, command| match command.name() {
///     "speed" => Err(InputError::new("only the host sets the speed")),
///     "build" => {
///         let mut json = command.as_json().clone();
///         json["player"] = peer.name.to_string().into();
///         Ok(json.into())
///     }
///     _ => CommandRule::standard(world, command),
/// });
/// Harness::new().add_plugins(HostPlugin::new(4)).insert_resource(rule);
/// ```
#[derive(Resource)]
pub struct CommandRule(Box<Decide>);

impl CommandRule {
    /// `decide` returns the command to apply, or the refusal that the follower gets.
    pub fn new(
        decide: impl Fn(&World, &Peer, AnyCommand) -> Result<AnyCommand, InputError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(Box::new(decide))
    }

    /// Lets a follower edit the world, and send `pause`, `resume`, `speed` and `step`. It refuses
    /// all else that the journal leaves out, such as `save`, `load` and `quit`; `reset`, `world` and
    /// `role`; and any edit while the host shows the past, which would drop its recorded future.
    pub fn standard(world: &World, command: AnyCommand) -> Result<AnyCommand, InputError> {
        let (registry, name) = (world.resource::<CommandRegistry>(), command.name());
        let is_edit = registry.is_edit(&command)?;
        if ENDINGS.contains(&name) || !(is_edit || TIME_CONTROLS.contains(&name)) {
            Err(InputError::new(format!("only the host may send `{name}`")))
        } else if is_edit && world.get_resource().is_some_and(History::is_in_past) {
            Err(InputError::new("the host is showing the past, where only it may edit the world"))
        } else {
            Ok(command)
        }
    }

    pub(super) fn decide(
        world: &World,
        peer: &Peer,
        command: AnyCommand,
    ) -> Result<AnyCommand, InputError> {
        let Some(Self(decide)) = world.get_resource() else {
            return Self::standard(world, command);
        };
        catch_panic(|| decide(world, peer, command)).unwrap_or_else(|panic| {
            tracing::error!("the rule for followers' commands has failed: {panic}");
            Err(InputError::new("the host's rule for commands has failed"))
        })
    }
}

impl fmt::Debug for CommandRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandRule").finish_non_exhaustive()
    }
}

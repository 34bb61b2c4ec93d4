//! What becomes of a command on a follower: it is sent to the host, dropped, refused or applied.

use std::collections::VecDeque;

use bevy_ecs::prelude::*;
use bevy_platform::cell::SyncCell;

use crate::commands::{Branch, Pause, Quit, Resume, Seek};
use crate::lockstep::wire::{LARGEST_COMMAND, MOST_WAITING, MOST_WAITING_BYTES, Message};
use crate::lockstep::{LOAD, SAVE, TIME_CONTROLS};
use crate::runtime::command::apply::give_answer;
use crate::runtime::command::queue::Answer;
use crate::{
    AnyCommand, CommandOrigin, CommandRegistry, CommandResult, CommandSender, Hold, InputError,
    PauseRequested, Reply, SimCommand,
};

/// A command that the host has not answered yet.
struct Waiting {
    ticket: u64,
    name: String,
    bytes: usize,
    answer: Option<SyncCell<Answer>>,
}

#[derive(Resource)]
pub(super) struct Relay {
    pub(super) unsent: Vec<Message>,
    waiting: VecDeque<Waiting>,
    last_ticket: u64,
    /// Why no command can be sent now, if none can.
    pub(super) obstacle: Option<String>,
    /// Whether it has ever had the host's world.
    pub(super) has_joined: bool,
}

impl Default for Relay {
    fn default() -> Self {
        let (unsent, waiting) = Default::default();
        let obstacle = Some("the host has not been reached yet".to_owned());
        Self { unsent, waiting, last_ticket: 0, obstacle, has_joined: false }
    }
}

/// The follower's rule for the [`CommandGate`](crate::runtime::command::apply::CommandGate).
pub(super) fn divert(
    world: &mut World,
    command: &AnyCommand,
    origin: CommandOrigin,
    answer: &mut Option<Answer>,
) -> Option<CommandResult> {
    let (registry, name) = (world.resource::<CommandRegistry>(), command.name());
    let is_edit = registry.is_edit(command).ok()?;
    let controls_time = TIME_CONTROLS.contains(&name);
    let travels = [Seek::NAME, Branch::NAME].contains(&name) && registry.has_yielding(name);
    let replaces_world = travels || name == LOAD && !is_edit;
    let is_direct = answer.is_none();
    match origin {
        // The game sets up a world of its own, which the host's will replace.
        CommandOrigin::Outside if is_edit && is_direct && !world.resource::<Relay>().has_joined => {
            None
        }
        CommandOrigin::Outside if is_edit || controls_time => {
            Some(Relay::send(world, command, answer))
        }
        CommandOrigin::Outside if replaces_world => {
            Some(Err(InputError::new(format!("this world follows a host; send `{name}` there"))))
        }
        CommandOrigin::Outside => None,
        // The host's own steps have done the same, and what came of it is in the stream.
        CommandOrigin::Simulation if is_edit => Some(Ok(Reply::default())),
        _ if controls_time || replaces_world => Some(Ok(Reply::default())),
        CommandOrigin::Agenda if !is_edit && [SAVE, Quit::NAME].contains(&name) => {
            Some(Ok(Reply::default()))
        }
        _ => None,
    }
}

/// Passes a player's pause key on. A panel stays local, since it pauses no world that others share.
pub(super) fn relay_pause(request: On<PauseRequested>, mut commands: Commands) {
    if request.hold == Hold::Operator {
        let command = if request.held { Pause.into() } else { Resume.into() };
        commands.queue(move |world: &mut World| Relay::send_or_log(world, &command));
    }
}

fn log_refusal(name: &str, result: CommandResult) {
    if let Err(error) = result {
        tracing::warn!("the command `{name}` was refused: {error}");
    }
}

impl Relay {
    /// Takes `answer`, unless the command is refused at once. The limits are the host's, which would
    /// end the connection.
    fn send(world: &mut World, command: &AnyCommand, answer: &mut Option<Answer>) -> CommandResult {
        let relay = world.resource_mut::<Self>().into_inner();
        let json = command.as_json().to_string().into_bytes();
        let bytes = json.len() + relay.waiting.iter().map(|waiting| waiting.bytes).sum::<usize>();
        let refusal = if json.len() > LARGEST_COMMAND {
            Some(format!("the command is past the limit of {} MiB", LARGEST_COMMAND >> 20))
        } else if relay.waiting.len() >= MOST_WAITING || bytes > MOST_WAITING_BYTES {
            let mib = MOST_WAITING_BYTES >> 20;
            Some(format!(
                "too many commands wait for the host; the limit is {MOST_WAITING}, or {mib} MiB"
            ))
        } else {
            relay.obstacle.clone()
        };
        refusal.map_or(Ok(()), |cause| Err(InputError::new(cause)))?;
        relay.last_ticket += 1;
        let (ticket, name) = (relay.last_ticket, command.name().to_owned());
        let answer = answer.take().map(SyncCell::new);
        relay.waiting.push_back(Waiting { ticket, name, bytes: json.len(), answer });
        relay.unsent.push(Message::Request { ticket, json });
        world.resource::<CommandSender>().wake();
        Ok(Reply::default().with("relayed", true))
    }

    pub(super) fn send_or_log(world: &mut World, command: &AnyCommand) {
        log_refusal(command.name(), Self::send(world, command, &mut None));
    }

    pub(super) fn answer(world: &mut World, ticket: u64, result: CommandResult) {
        let waiting = &mut world.resource_mut::<Self>().into_inner().waiting;
        let index = waiting.iter().position(|waiting| waiting.ticket == ticket);
        match index.and_then(|index| waiting.remove(index)) {
            Some(Waiting { answer: Some(answer), .. }) => {
                let _acting = CommandSender::act_as(world, CommandOrigin::Outside);
                give_answer(world, SyncCell::to_inner(answer), result);
            }
            Some(Waiting { name, .. }) => log_refusal(&name, result),
            None => {}
        }
    }

    /// Refuses commands from now on, and fails those that wait, unless their answer `has_come`.
    pub(super) fn close(world: &mut World, reason: &str, has_come: &dyn Fn(u64) -> bool) {
        let mut relay = world.resource_mut::<Self>();
        relay.obstacle = Some(format!("there is no connection to the host: {reason}"));
        relay.unsent.clear();
        let tickets: Vec<u64> = relay.waiting.iter().map(|waiting| waiting.ticket).collect();
        for ticket in tickets.into_iter().filter(|&ticket| !has_come(ticket)) {
            let cause = format!("the host may or may not have applied it, and is lost: {reason}");
            Self::answer(world, ticket, Err(InputError::new(cause)));
        }
    }
}

//! Applies commands between two steps, with panics caught.

use std::sync::atomic::Ordering::Relaxed;

use bevy_ecs::component::ComponentId;
use bevy_ecs::entity_disabling::DefaultQueryFilters;
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time};

use super::origin::{CommandOrigin, Playback};
use super::queue::{Answer, CommandQueue, CommandSender, QueuedCommand};
use super::registry::{AnyCommand, CommandRegistry, CommandResult, Reply};
use crate::runtime::health::activity::Activity;
use crate::runtime::health::faults::{Faults, raise};
use crate::runtime::input::InputError;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::id::{SimId, entities_with};
use crate::runtime::unwind::attempt;

const FAILED_COMMAND: &str = "a command";

/// Changes and reads a world that is between two steps.
pub trait SimWorldExt: Sealed {
    /// Applies `command` now, and writes it to the journal if one is open. Inside a step it is
    /// refused: use the [`Agenda`](crate::Agenda) there.
    fn apply_command(&mut self, command: impl Into<AnyCommand>) -> CommandResult;

    /// Every `C` in the simulation, by rising id. Unlike a query it needs no `&mut World`, so it
    /// suits readings and map views.
    fn by_id<C: Component>(&self) -> impl Iterator<Item = (SimId, &C)>;
}

impl SimWorldExt for World {
    fn by_id<C: Component>(&self) -> impl Iterator<Item = (SimId, &C)> {
        let owners = enabled_entities_with(self, self.component_id::<C>());
        owners.into_iter().filter_map(|(id, entity)| Some((id, self.get::<C>(entity)?)))
    }

    fn apply_command(&mut self, command: impl Into<AnyCommand>) -> CommandResult {
        apply_unless_in_step(self, command.into())
    }
}

/// Leaves disabled entities out as a query would: unless it is `component` that disables them.
fn enabled_entities_with(world: &World, component: Option<ComponentId>) -> Vec<(SimId, Entity)> {
    let Some(component) = component else { return Vec::new() };
    let filters = world.get_resource::<DefaultQueryFilters>();
    let disabling = filters.into_iter().flat_map(DefaultQueryFilters::disabling_ids);
    entities_with(world, component, &disabling.filter(|&id| id != component).collect::<Vec<_>>())
}

/// Raised for each command that has been applied, whoever sent it. One that was refused is left
/// out, and one that panicked is not, since it may have done half of its work.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{CommandApplied, Harness, commands::Pause, prelude::*};
/// #[derive(Resource, Default)]
/// struct Log(Vec<String>);
///
/// let mut sim = Harness::new();
/// sim.init_resource::<Log>().add_observer(|applied: On<CommandApplied>, mut log: ResMut<Log>| {
///     log.0.push(format!("{} at {}", applied.command.name(), applied.frame));
/// });
/// sim.run_steps(6)?;
/// sim.world_mut().apply_command(Pause)?;
/// assert_eq!(sim.get::<Log>().0, ["pause at 1030"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct CommandApplied {
    /// The command.
    pub command: AnyCommand,
    /// The frame index at which it began.
    pub frame: u64,
    /// Where it came from. One that another command applied has the origin of that one.
    pub origin: CommandOrigin,
    /// Whether a journal gets it. That leaves out the commands that only control time, and those
    /// that a replay brings about by itself: the agenda's, and what a recorded command applies.
    pub recorded: bool,
}

/// What the layers above are told about commands.
#[derive(Clone, Copy)]
pub(crate) enum CommandNews<'a> {
    /// The agenda is about to apply the commands that are due.
    AgendaDue,
    /// A command has changed the world, and a replay must apply it again.
    ToRecord(&'a AnyCommand, CommandOrigin),
    /// Any other command has been applied or refused. `nested` says that another one applied it,
    /// which is not done yet.
    Unrecorded { nested: bool },
}

/// Returns a command's result if it is not to be applied here. It may take the sender's answer, to
/// give it later.
type Diverter =
    fn(&mut World, &AnyCommand, CommandOrigin, &mut Option<Answer>) -> Option<CommandResult>;

/// Decides whether a command may be applied now, and whether it is to be recorded.
#[derive(Resource, Default)]
pub(crate) struct CommandGate {
    /// Set while a step runs, since no command may split one.
    closed: bool,
    /// Set during a command that a replay applies again, which repeats any commands that it applies.
    in_replayable_command: Option<CommandOrigin>,
    playback: Playback,
    diverter: Option<Diverter>,
    listeners: Vec<fn(&mut World, CommandNews)>,
}

impl CommandGate {
    /// Listeners are called in the order of these calls.
    pub(crate) fn listen(&mut self, listener: fn(&mut World, CommandNews)) {
        self.listeners.push(listener);
    }

    /// Calls `listener` before the others, which may raise events whose observers apply more.
    #[cfg(feature = "lockstep")]
    pub(crate) fn listen_first(&mut self, listener: fn(&mut World, CommandNews)) {
        self.listeners.insert(0, listener);
    }

    /// Asks `diverter` about every command, before it is applied.
    #[cfg(feature = "lockstep")]
    pub(crate) fn divert_with(&mut self, diverter: Diverter) {
        self.diverter = Some(diverter);
    }

    /// Refuses [`SimWorldExt::apply_command`] until [`open`](Self::open) is called.
    pub(crate) fn close(world: &mut World) {
        world.resource_mut::<Self>().closed = true;
    }

    pub(crate) fn open(world: &mut World) {
        world.resource_mut::<Self>().closed = false;
    }

    pub(crate) fn playback(&self) -> Playback {
        self.playback
    }

    pub(crate) fn set_playback(world: &mut World, playback: Playback) {
        world.resource_mut::<Self>().playback = playback;
        let senders = &world.resource::<CommandSender>().circumstances;
        senders.is_playing.store(playback != Playback::Off, Relaxed);
    }

    /// Whether the agenda is applying a command now.
    pub(crate) fn is_in_agenda(&self) -> bool {
        self.in_replayable_command == Some(CommandOrigin::Agenda)
    }

    /// What a command comes to, if the playback keeps it from being applied.
    fn turn_away(&self, origin: CommandOrigin, changes_world: bool) -> Option<CommandResult> {
        use CommandOrigin::{Agenda, Outside, Simulation};
        match (self.playback, origin, changes_world) {
            (Playback::Off, ..) => None,
            (Playback::Seeking, Outside, true) => {
                Some(Err(InputError::new("a seek is under way; wait for it to end")))
            }
            (Playback::Journal, Outside, true) | (_, Simulation, true) => {
                Some(Ok(Reply::default()))
            }
            // The past has paused, saved and quit once already.
            (Playback::Past | Playback::Seeking, Agenda, false) => Some(Ok(Reply::default())),
            _ => None,
        }
    }

    pub(super) fn tell(world: &mut World, news: CommandNews) {
        for index in 0..world.resource::<Self>().listeners.len() {
            world.resource::<Self>().listeners[index](world, news);
        }
    }
}

fn apply_unless_in_step(world: &mut World, command: AnyCommand) -> CommandResult {
    if world.resource::<CommandGate>().closed {
        return Err(InputError::new("a command cannot be applied inside a step"));
    }
    let origin = world.resource::<CommandSender>().circumstances.origin(true);
    apply(world, &command, origin)
}

pub(crate) fn apply(
    world: &mut World,
    command: &AnyCommand,
    origin: CommandOrigin,
) -> CommandResult {
    carry_out(world, command, origin).flatten()
}

/// The inner error is a refusal. The outer one is a failure, which is listed as a fault already.
pub(super) type Outcome = Result<CommandResult, InputError>;

pub(super) fn carry_out(world: &mut World, command: &AnyCommand, origin: CommandOrigin) -> Outcome {
    let registered = match world.resource::<CommandRegistry>().find(command) {
        Ok(registered) => registered,
        Err(unknown) => return Ok(Err(unknown)),
    };
    let frame = world.resource::<SimClock>().frame_index();
    let CommandGate { in_replayable_command: outer, diverter, .. } = *world.resource();
    let (nested, origin) = (outer.is_some(), outer.unwrap_or(origin));
    if let Some(result) = diverter.and_then(|divert| divert(world, command, origin, &mut None)) {
        return Ok(result);
    }
    let mut gate = world.resource_mut::<CommandGate>();
    if let Some(result) = gate.turn_away(origin, registered.recorded) {
        return Ok(result);
    }

    let is_implied = nested || origin == CommandOrigin::Agenda;
    let recorded = registered.recorded && !is_implied;
    gate.in_replayable_command = (is_implied || recorded).then_some(origin);
    let _task = world.resource::<Activity>().begin(format!("the command `{}`", command.name()));
    let outcome = at_step_time(world, &mut |world| {
        attempt(world, |world| registered.apply(command, world)).map_err(|failure| {
            Faults::report_now(world, command.name(), FAILED_COMMAND, &failure);
            InputError::new(format!("the command failed: {failure}"))
        })
    });
    world.resource_mut::<CommandGate>().in_replayable_command = outer;
    // A refusal changes nothing, but a command that failed may have done half of its work.
    let changed = !matches!(outcome, Ok(Err(_)));
    let news = match changed && recorded {
        true => CommandNews::ToRecord(command, origin),
        false => CommandNews::Unrecorded { nested },
    };
    CommandGate::tell(world, news);
    // An event has a key only once it has been observed or raised.
    if changed && world.event_key::<CommandApplied>().is_some() {
        raise(world, CommandApplied { command: command.clone(), frame, origin, recorded });
    }
    outcome
}

/// Runs a command with Bevy's clocks as the last step left them. Outside a batch of steps they
/// show the frame's time, and whether a command lands there is a matter of wall time.
fn at_step_time(world: &mut World, command: &mut dyn FnMut(&mut World) -> Outcome) -> Outcome {
    let overstep = world.resource::<Time<Fixed>>().overstep();
    let fixed = world.resource::<SimClock>().fixed_time();
    let frame_time = std::mem::replace(&mut *world.resource_mut::<Time>(), fixed.as_generic());
    *world.resource_mut::<Time<Fixed>>() = fixed;
    let outcome = command(world);
    *world.resource_mut::<Time>() = frame_time;
    world.resource_mut::<Time<Fixed>>().accumulate_overstep(overstep);
    outcome
}

/// Applies the commands that are waiting now. Those that arrive meanwhile wait for the next call,
/// so that a flood cannot keep steps from running.
pub(crate) fn apply_queued(world: &mut World) {
    for _ in 0..world.resource::<CommandQueue>().commands.len() {
        let Ok(queued) = world.resource::<CommandQueue>().commands.try_recv() else { return };
        let QueuedCommand { command, answer, origin, is_repeat } = queued;
        let _acting = CommandSender::act_as(world, origin);
        let (diverter, mut answer) = (world.resource::<CommandGate>().diverter, Some(answer));
        let is_edit = || world.resource::<CommandRegistry>().is_edit(&command).unwrap_or(false);
        let result = match is_repeat && is_edit() {
            true => Ok(Reply::default()),
            false => (diverter.and_then(|divert| divert(world, &command, origin, &mut answer)))
                .unwrap_or_else(|| apply(world, &command, origin)),
        };
        if let Some(answer) = answer {
            give_answer(world, answer, result);
        }
    }
}

/// Tells a command's sender what has become of it. A panic there is a fault.
pub(crate) fn give_answer(world: &mut World, answer: Answer, result: CommandResult) {
    if let Err(failure) = attempt(world, |world| answer(world, result)) {
        Faults::report_now(world, "an answer", FAILED_COMMAND, &failure);
    }
}

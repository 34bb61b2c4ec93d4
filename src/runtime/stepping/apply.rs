//! Applies commands and raises events between two steps, with panics caught.

use std::any::type_name;

use bevy_ecs::prelude::*;

use super::driver::{Driver, settle_holds};
use crate::runtime::health::catch::catch;
use crate::runtime::health::faults::Faults;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::command::{AnyCommand, CommandRegistry, CommandResult};
use crate::runtime::state::inbox::Inbox;
use crate::runtime::state::input::InputError;
use crate::runtime::state::journal;

/// Applies commands to a world that is between two steps.
pub trait SimWorldExt {
    /// Applies `command` now, and writes it to the journal if one is open. Inside a step it is
    /// refused: use the [`Agenda`](crate::Agenda) there.
    fn apply_command(&mut self, command: impl Into<AnyCommand>) -> CommandResult;
}

impl SimWorldExt for World {
    fn apply_command(&mut self, command: impl Into<AnyCommand>) -> CommandResult {
        if self.resource::<Driver>().in_step {
            return Err(InputError::new("a command cannot be applied inside a step"));
        }
        apply(self, command.into(), true)
    }
}

/// Commands from the agenda are not `from_outside`: they follow from saved state, so a replay
/// produces them again by itself.
pub(super) fn apply(world: &mut World, command: AnyCommand, from_outside: bool) -> CommandResult {
    let registered = world.resource::<CommandRegistry>().find(&command)?;
    let (result, changed) = match catch(|| registered.apply(&command, world)) {
        Ok(result) => (result.clone(), result.is_ok()),
        Err(panic) => {
            report(world, command.name(), "a command", &panic);
            (Err(InputError::new(format!("the command panicked: {panic}"))), true)
        }
    };
    if changed && from_outside && registered.recorded {
        journal::note_command(world, command);
    }
    settle_holds(world);
    result
}

/// Applies the commands that are waiting now. Those that arrive meanwhile wait for the next gap,
/// so that a flood cannot keep steps from running.
#[inline]
pub(super) fn apply_queued(world: &mut World) {
    for _ in 0..world.resource::<Inbox>().letters.len() {
        let inbox = world.resource::<Inbox>();
        let Ok(letter) = inbox.letters.try_recv() else { return };
        let known = world.resource::<CommandRegistry>().find(&letter.command);
        let result = if inbox.only_unrecorded && known.is_ok_and(|it| it.recorded) {
            Ok(Default::default())
        } else {
            apply(world, letter.command, true)
        };
        if let Err(panic) = catch(|| (letter.answer)(world, result)) {
            report(world, "an answer", "a command", &panic);
        }
    }
}

/// Triggers `event`. An observer that panics is a fault.
pub(crate) fn raise<E: for<'a> Event<Trigger<'a>: Default>>(world: &mut World, event: E) {
    let raised = catch(|| {
        world.trigger(event);
        world.flush();
    });
    if let Err(panic) = raised {
        report(world, type_name::<E>(), "an observer", &panic);
    }
}

pub(super) fn report(world: &mut World, who: &str, place: &str, message: &str) {
    let step = world.resource::<SimClock>().frame_index();
    world.resource_mut::<Faults>().report(who, place, step, message);
}

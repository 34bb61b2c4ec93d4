//! Applies commands and raises events between two steps, with panics caught.

use std::any::type_name;

use bevy_ecs::prelude::*;

use super::driver::{Driver, settle_holds};
use crate::runtime::health::catch::catch_panic;
use crate::runtime::health::faults::Faults;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::command::{AnyCommand, CommandRegistry, CommandResult};
use crate::runtime::state::id::{SimId, sorted};
use crate::runtime::state::inbox::Inbox;
use crate::runtime::state::input::InputError;
use crate::runtime::state::journal;
use crate::runtime::state::snapshot::Restoring;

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
        let query = self.try_query::<(&SimId, &C)>();
        let rows = query.map(|mut query| sorted(query.iter(self).filter(|(id, _)| id.get() != 0)));
        rows.unwrap_or_default()
    }

    fn apply_command(&mut self, command: impl Into<AnyCommand>) -> CommandResult {
        if self.resource::<Driver>().in_step {
            return Err(InputError::new("a command cannot be applied inside a step"));
        }
        apply(self, command.into(), Origin::Outside)
    }
}

/// Where a command comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A person, a thread or a per-frame system. The journal records it, and a replay drops it.
    Outside,
    /// The agenda, or the journal that is being replayed.
    Inside,
}

pub(crate) fn apply(world: &mut World, command: AnyCommand, origin: Origin) -> CommandResult {
    let registered = world.resource::<CommandRegistry>().find(&command)?;
    let nested = world.resource::<Driver>().in_replayable_command;
    let inside = nested || origin == Origin::Inside;
    let recorded = registered.recorded && !inside;
    if recorded && world.resource::<Inbox>().only_unrecorded {
        return Ok(Default::default());
    }

    world.resource_mut::<Driver>().in_replayable_command = inside || recorded;
    let caught = catch_panic(|| registered.apply(&command, world));
    world.resource_mut::<Driver>().in_replayable_command = nested;
    let changed = !matches!(caught, Ok(Err(_)));
    let result = caught.unwrap_or_else(|panic| {
        if world.resource_mut::<Restoring>().abandon() {
            Faults::halt(world, command.name(), "a load that is now half done", &panic);
        } else {
            Faults::report_now(world, command.name(), "a command", &panic);
        }
        Err(InputError::new(format!("the command panicked: {panic}")))
    });
    if changed && recorded {
        journal::note_command(world, command);
    } else if !nested {
        journal::follow_clock(world);
    }
    settle_holds(world);
    result
}

/// Applies the commands that are waiting now. Those that arrive meanwhile wait for the next gap,
/// so that a flood cannot keep steps from running.
pub(super) fn apply_queued(world: &mut World) {
    for _ in 0..world.resource::<Inbox>().letters.len() {
        let Ok(letter) = world.resource::<Inbox>().letters.try_recv() else { return };
        let result = apply(world, letter.command, Origin::Outside);
        if let Err(panic) = catch_panic(|| (letter.answer)(world, result)) {
            Faults::report_now(world, "an answer", "a command", &panic);
        }
    }
}

/// Triggers `event`. An observer that panics is a fault.
pub(crate) fn raise<E: for<'a> Event<Trigger<'a>: Default>>(world: &mut World, event: E) {
    let raised = catch_panic(|| {
        world.trigger(event);
        world.flush();
    });
    if let Err(panic) = raised {
        Faults::report_now(world, type_name::<E>(), "an observer", &panic);
    }
}

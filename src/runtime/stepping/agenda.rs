//! Commands that wait for a step or a tick. Saved, so that they land on the same step in every
//! run, at any speed.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::apply::{Origin, apply, raise};
use super::tick::TickCounter;
use crate::runtime::health::faults::Faults;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::command::AnyCommand;
use crate::runtime::state::input::InputError;
use crate::runtime::state::journal;

/// Commands for later. Those due at the same moment are applied in the order that they were added.
#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default)]
pub struct Agenda {
    /// By the step count after which they are due.
    after_step: BTreeMap<u64, Vec<AnyCommand>>,
    after_tick: BTreeMap<u64, Vec<AnyCommand>>,
}

/// Raised when a command from the agenda is refused. It is listed as a fault too.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct CommandRefused {
    /// The command.
    pub command: AnyCommand,
    /// The tick that it was set for, if it was.
    pub tick: Option<u64>,
    /// Why it was refused.
    pub error: InputError,
}

impl Agenda {
    /// Applies `command` once `steps` more steps are done. With 0, it lands before the next step.
    pub fn delay(&mut self, clock: &SimClock, steps: u64, command: impl Into<AnyCommand>) {
        self.after_step.entry(clock.step().saturating_add(steps)).or_default().push(command.into());
    }

    /// Applies `command` just before the first game step after `ticks` ticks are done.
    pub fn at_tick(&mut self, ticks: u64, command: impl Into<AnyCommand>) {
        self.after_tick.entry(ticks).or_default().push(command.into());
    }

    /// The latest tick that a command waits for.
    pub fn last_tick(&self) -> Option<u64> {
        self.after_tick.last_key_value().map(|(&tick, _)| tick)
    }

    #[inline]
    pub(super) fn is_due(world: &World, clock: &SimClock) -> bool {
        let Self { after_step, after_tick } = world.resource::<Self>();
        after_step.first_key_value().is_some_and(|(&step, _)| step <= clock.step())
            || after_tick.first_key_value().is_some_and(|(&tick, _)| {
                clock.loading_steps_left() == 0 && tick <= world.resource::<TickCounter>().count()
            })
    }

    /// Applies the first lot that is due before the next step, and returns whether any was.
    pub(crate) fn apply_due(world: &mut World) -> bool {
        let clock = *world.resource::<SimClock>();
        if !Self::is_due(world, &clock) {
            return false;
        }
        let ticks = world.resource::<TickCounter>().count();
        let mut agenda = world.resource_mut::<Self>();
        let (tick, commands) = if let Some((_, due)) = take(&mut agenda.after_step, clock.step()) {
            (None, due)
        } else if let Some((tick, due)) = take(&mut agenda.after_tick, ticks) {
            (Some(tick), due)
        } else {
            return false;
        };
        journal::note_agenda(world);
        for command in commands {
            if let Err(error) = apply(world, command.clone(), Origin::Inside) {
                Faults::report_now(world, command.name(), "the agenda", &error.to_string());
                raise(world, CommandRefused { command, tick, error });
            }
        }
        true
    }
}

fn take(waiting: &mut BTreeMap<u64, Vec<AnyCommand>>, now: u64) -> Option<(u64, Vec<AnyCommand>)> {
    Some(waiting.first_entry().filter(|first| *first.key() <= now)?.remove_entry())
}

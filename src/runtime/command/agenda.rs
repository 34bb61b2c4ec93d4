//! Commands that wait for a step or a tick. Saved, so that they land on the same step in every
//! run, at any speed.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::apply::{CommandGate, CommandNews, carry_out};
use super::origin::CommandOrigin;
use super::registry::AnyCommand;
use super::waiting::Waiting;
use crate::runtime::health::faults::{Faults, raise};
use crate::runtime::input::InputError;
use crate::runtime::save::parts::SavedPart;
use crate::runtime::state::clock::SimClock;

/// Commands for later. Those due at the same moment are applied in the order that they were added.
///
/// ```
/// # use bevy_simloop::{Harness, TickControl, commands::ControlTick, prelude::*};
/// let mut sim = Harness::new();
/// sim.get_mut::<Agenda>().at_tick(3, ControlTick::new(TickControl::Pause));
/// sim.run_ticks(10)?;
/// assert_eq!(sim.get::<TickCounter>().count(), 3);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default)]
pub struct Agenda {
    /// By the step count after which they are due.
    after_step: BTreeMap<u64, Vec<Waiting>>,
    after_tick: BTreeMap<u64, Vec<Waiting>>,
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
        let command = Waiting::Whole(Box::new(command.into()));
        self.after_step.entry(clock.step().saturating_add(steps)).or_default().push(command);
    }

    /// Applies `command` just before the first game step after `ticks` ticks are done.
    pub fn at_tick(&mut self, ticks: u64, command: impl Into<AnyCommand>) {
        self.after_tick.entry(ticks).or_default().push(Waiting::pack(command.into()));
    }

    /// The latest tick that a command waits for.
    pub fn last_tick(&self) -> Option<u64> {
        self.after_tick.last_key_value().map(|(&tick, _)| tick)
    }

    /// Whether a command is due before the next step. `ticks_done` is asked only if one waits for
    /// a tick.
    #[inline]
    pub(crate) fn is_due(world: &World, clock: &SimClock, ticks_done: fn(&World) -> u64) -> bool {
        let Self { after_step, after_tick } = world.resource::<Self>();
        after_step.first_key_value().is_some_and(|(&step, _)| step <= clock.step())
            || after_tick.first_key_value().is_some_and(|(&tick, _)| {
                clock.loading_steps_left() == 0 && tick <= ticks_done(world)
            })
    }

    /// Whether a command called `name` is among those that are due.
    pub(crate) fn has_due(&self, name: &str, step: u64, ticks_done: u64) -> bool {
        let due = self.after_step.range(..=step).chain(self.after_tick.range(..=ticks_done));
        due.flat_map(|(_, commands)| commands).any(|command| command.unpack().name() == name)
    }

    /// Applies the commands of the earliest step or tick that is due, if any is.
    pub(crate) fn apply_due(world: &mut World, ticks_done: fn(&World) -> u64) {
        let clock = *world.resource::<SimClock>();
        if !Self::is_due(world, &clock, ticks_done) {
            return;
        }
        let ticks = ticks_done(world);
        let mut agenda = world.resource_mut::<Self>();
        let (tick, commands) = if let Some((_, due)) = take(&mut agenda.after_step, clock.step()) {
            (None, due)
        } else if let Some((tick, due)) = take(&mut agenda.after_tick, ticks) {
            (Some(tick), due)
        } else {
            return;
        };
        CommandGate::tell(world, CommandNews::AgendaDue);
        for command in commands.iter().map(Waiting::unpack) {
            let outcome = carry_out(world, &command, CommandOrigin::Agenda);
            if let Ok(Err(refusal)) = &outcome {
                Faults::report_now(world, command.name(), "the agenda", &refusal.to_string());
            }
            if let Err(error) = outcome.flatten() {
                raise(world, CommandRefused { command, tick, error });
            }
        }
    }
}

fn take(waiting: &mut BTreeMap<u64, Vec<Waiting>>, now: u64) -> Option<(u64, Vec<Waiting>)> {
    Some(waiting.first_entry().filter(|first| *first.key() <= now)?.remove_entry())
}

/// The tick at which the scenario that made this world ends, if it names one. A save holds it, so
/// that a run can go on to that tick without the scenario.
#[derive(Resource, Default)]
pub(crate) struct PlannedEnd(pub(crate) Option<u64>);

impl SavedPart for PlannedEnd {
    type Saved = u64;
    /// No step reads it, and worlds that differ only in how long they are to run are equal.
    const HASHED: bool = false;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<Self>()?.0
    }

    fn restore(world: &mut World, saved: Option<u64>) {
        world.insert_resource(Self(saved));
    }
}

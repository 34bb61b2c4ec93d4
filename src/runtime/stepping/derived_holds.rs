//! The holds that follow from other state: the speed, virtual time, the life cycle and faults.

use bevy_ecs::prelude::*;
use bevy_time::{Time, Virtual};

use super::holds::{Hold, Holds};
use super::life_cycle::{LifeCycle, Role, WorldState};
use super::virtual_time::SharedSpeed;
use crate::runtime::command::apply::CommandNews;
use crate::runtime::health::faults::Faults;

/// Places and releases the derived holds, and raises the events of all holds that have changed.
pub(super) fn settle_holds(world: &mut World) {
    let speed = SharedSpeed::reconcile(world);
    let virtual_paused = world.resource::<Time<Virtual>>().is_paused();
    let life_cycle = *world.resource::<LifeCycle>();
    let faults = world.resource::<Faults>();
    let mut halting = Vec::new();
    if faults.is_halted() {
        let halted = faults.iter().filter(|fault| fault.halted);
        halting.extend(halted.map(|fault| Hold::Fault(fault.who.clone())));
    }

    let mut holds = world.resource_mut::<Holds>();
    holds.replica = life_cycle.role() == Role::Replica;
    holds.set(&Hold::SpeedZero, speed == Some(0.0));
    holds.set(&Hold::VirtualTime, virtual_paused);
    holds.set(&Hold::NoWorld, life_cycle.state() == WorldState::None);
    holds.set(&Hold::Joining, life_cycle.state() == WorldState::Joining);
    for hold in &halting {
        holds.set(hold, true);
    }
    holds.release_outdated(&halting);
    if holds.has_notices() {
        Holds::raise_events(world);
    }
}

/// Any command may have changed what the holds follow from.
pub(super) fn after_command(world: &mut World, news: CommandNews) {
    if !matches!(news, CommandNews::AgendaDue) {
        settle_holds(world);
    }
}

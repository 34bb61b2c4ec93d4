//! What a thing can ask, in its turn, of other things and of doors.
//!
//! Like every [effect](super::Effect), these are applied when the phase ends, in the order of the
//! askers' ids. So if two things ask for opposites, the later one has its way.

use bevy_ecs::prelude::*;

use super::gas::Atmosphere;
use super::pos::Pos;
use super::things::{Device, SetThing, ThingWorldExt, Turn, report};
use super::walking::{Walker, Walkways};
use crate::{SimCommand, SimId};

impl Turn<'_> {
    /// Switches another thing's [`Device`] on or off from the next tick. If that thing is gone or
    /// has no device, nothing happens.
    pub fn switch_other(&mut self, id: SimId, on: bool) {
        self.effect(move |_, world: &mut World| {
            if let Some(thing) = world.thing_with_id(id)
                && let Some(&device) = world.get::<Device>(thing)
                && device.is_on() != on
            {
                world.entity_mut(thing).insert(device.switched(on));
            }
        });
    }

    /// Changes the keys of any thing, as the `set` command does. A refusal is a fault of this
    /// thing, which ticks on.
    pub fn set_other(&mut self, command: SetThing) {
        self.effect(move |source, world: &mut World| {
            if let Err(error) = command.apply(world) {
                report(world, source, &format!("it could not set a thing: {error}"));
            }
        });
    }

    /// Opens or shuts the door or hatch in a cell, locked or not. On any other tile it does nothing.
    pub fn set_door(&mut self, at: Pos, open: bool) {
        self.effect(move |_, world: &mut World| {
            let tile = world.resource::<Atmosphere>().tile(at);
            Walkways::set_tile(world, at, if open { tile.opened() } else { tile.shut() });
        });
    }

    /// [Locks](Walkways::set_locked) or unlocks the door or hatch in a cell. On any other tile it
    /// does nothing.
    pub fn lock_door(&mut self, at: Pos, locked: bool) {
        self.effect(move |_, world: &mut World| {
            if world.resource::<Atmosphere>().tile(at).is_door() {
                world.resource_mut::<Walkways>().set_locked(at, locked);
            }
        });
    }

    /// Sends a thing to a cell, as [`Walker::go_to`] does. It may be this one, by [`id`](Self::id).
    pub fn send(&mut self, id: SimId, goal: Pos) {
        self.effect(move |_, world: &mut World| {
            let Some(thing) = world.thing_with_id(id) else { return };
            match world.get_mut::<Walker>(thing) {
                Some(mut walker) => walker.go_to(goal),
                None => _ = world.entity_mut(thing).insert(Walker::to(goal)),
            }
        });
    }
}

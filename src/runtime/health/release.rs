//! The command that ends a quarantine or a halt.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::faults::Faults;
use crate::runtime::state::command::{CommandResult, Reply, SimCommand};
use crate::runtime::state::input::InputError;

#[derive(Resource, Clone, Default)]
pub(super) struct Releasers(pub(super) Vec<fn(&mut World, &str) -> bool>);

/// The `release` command: lets a quarantined system, manager or thing run again, or ends the halt
/// that it caused.
#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct Release {
    name: String,
}

impl Release {
    /// Releases what [`Fault::who`](crate::Fault::who) calls `name`. The end of a system's path
    /// is enough, and a manager's name releases all of its systems.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }
}

impl SimCommand for Release {
    const NAME: &'static str = "release";
    const HELP: &'static str = "name: lets a quarantined system, manager or thing run again";

    fn apply(self, world: &mut World) -> CommandResult {
        let mut released = world.resource_mut::<Faults>().release(&self.name);
        for releaser in world.resource::<Releasers>().clone().0 {
            released |= releaser(world, &self.name);
        }
        if !released {
            let held = world.resource::<Faults>().iter().filter(|it| it.quarantined || it.halted);
            let names = held.map(|fault| &fault.who);
            return Err(InputError::unknown("quarantined name", &self.name, names).under("name"));
        }
        tracing::info!("{} is released", self.name);
        Ok(Reply::default())
    }
}

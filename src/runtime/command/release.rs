//! The command that ends a quarantine or a halt.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::registry::{CommandResult, Reply, SimCommand};
use crate::runtime::health::faults::Faults;
use crate::runtime::health::schedules::Guards;
use crate::runtime::input::InputError;
use crate::runtime::save::system_paths::RenamedSystems;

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
        // A journal may name a system by the path that it had then.
        let name = world.resource::<RenamedSystems>().current(&self.name);
        let mut released = world.resource_mut::<Faults>().release(&name);
        for releaser in world.resource::<Guards>().releasers.clone() {
            released |= releaser(world, &self.name);
        }
        if !released {
            let held =
                world.resource::<Faults>().iter().filter(|fault| fault.quarantined || fault.halted);
            let names = held.map(|fault| &fault.who);
            return Err(InputError::unknown("quarantined name", &self.name, names).under("name"));
        }
        tracing::info!("{} is released", self.name);
        Ok(Reply::default())
    }
}

//! The commands that take gas and fire out of a room again.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::AddGas;
use crate::station::air_spec::{ROOM_TEMPERATURE_K, amounts, by_gas};
use crate::station::extent::Extent;
use crate::station::gas::{Air, Atmosphere};
use crate::station::pos::Pos;
use crate::{CommandResult, InputError, Reply, SimCommand};

/// The `remove-gas` command. It replies with `moles`: how many it found and removed.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[non_exhaustive]
pub struct RemoveGas {
    /// A cell of the room.
    pub at: Pos,
    /// The most to remove, by the name of the gas.
    #[serde(deserialize_with = "amounts")]
    pub moles: BTreeMap<String, f64>,
}

impl RemoveGas {
    /// Removes these moles of gas from the room around a cell.
    pub fn new(at: impl Into<Pos>, moles: &[(&str, f64)]) -> Self {
        let AddGas { at, moles, .. } = AddGas::new(at, moles);
        Self { at, moles }
    }

    fn wanted(&self, world: &World) -> Result<Air, InputError> {
        let table = world.resource::<Atmosphere>().table();
        let moles = by_gas(table, &self.moles).map_err(|error| error.under("moles"))?;
        Air::from_moles(table, moles, ROOM_TEMPERATURE_K).map_err(InputError::new)
    }
}

impl SimCommand for RemoveGas {
    const NAME: &'static str = "remove-gas";
    const HELP: &'static str = "at, moles: destroys gas in the room around a cell";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check(world, "at", self.at).and(self.wanted(world).map(drop))
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let wanted = self.wanted(world)?;
        let moles =
            world.resource_mut::<Atmosphere>().remove_from_room(self.at, &wanted).total_moles();
        let reply = Reply::default().with("moles", moles);
        Ok(match moles < wanted.total_moles() * (1.0 - 1e-9) {
            true => reply.with("note", format!("the room had only {moles:.1} mol of that")),
            false => reply,
        })
    }
}

/// The `extinguish` command. It replies with `put_out`: whether there was a spark or a fire.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Extinguish {
    /// A cell of the room.
    pub at: Pos,
}

impl Extinguish {
    /// Puts out the room around this cell.
    pub fn new(at: impl Into<Pos>) -> Self {
        Self { at: at.into() }
    }
}

impl SimCommand for Extinguish {
    const NAME: &'static str = "extinguish";
    const HELP: &'static str = "at: puts out the sparks and fire in the room around a cell";

    fn check(&self, world: &World) -> Result<(), InputError> {
        Extent::check(world, "at", self.at)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let put_out = world.resource_mut::<Atmosphere>().extinguish(self.at, ROOM_TEMPERATURE_K);
        let reply = Reply::default().with("put_out", put_out);
        Ok(if put_out { reply } else { reply.with("note", "nothing burns in this room") })
    }
}

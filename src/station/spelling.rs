//! One spelling for the station's commands, so that events that mean the same hash the same.

use bevy_ecs::prelude::*;
use serde_json::Value;

use super::commands::{
    AddGas, CutCable, CutPipe, Ignite, LayCable, LayPipe, LockDoor, SetCost, SetThing, SetTile,
    SpawnThing, Walk,
};
use super::gas::{Atmosphere, GasTable};
use crate::{CommandRegistry, SimCommand};

const COMMANDS: [&str; 9] = [
    AddGas::NAME,
    CutCable::NAME,
    CutPipe::NAME,
    Ignite::NAME,
    LayCable::NAME,
    LayPipe::NAME,
    SetThing::NAME,
    SetTile::NAME,
    SpawnThing::NAME,
];

/// A game may have commands of its own by these names, which are left as they are.
const YIELDING: [&str; 3] = [LockDoor::NAME, SetCost::NAME, Walk::NAME];

/// Spells gases as the table does, and leaves deck 0 out of positions.
pub(super) fn respell(command: &mut Value, world: &World) {
    let name = command["do"].as_str().unwrap_or_default();
    let is_ours =
        YIELDING.contains(&name) && world.resource::<CommandRegistry>().has_yielding(name);
    if !is_ours && !COMMANDS.contains(&name) {
        return;
    }
    for key in ["at", "from", "to"] {
        if let Some(Value::Array(pos)) = command.get_mut(key)
            && matches!(&pos[..], [_, _, deck] if *deck == 0)
        {
            pos.pop();
        }
    }
    for path in ["/moles", "/air/mix", "/gases"] {
        if let Some(gases) = command.pointer_mut(path) {
            respell_gases(gases, world.resource::<Atmosphere>().table());
        }
    }
}

fn respell_gases(gases: &mut Value, table: &GasTable) {
    let proper = |name: &str| table.gas(name).map(|gas| table.name(gas).to_owned());
    match gases {
        Value::String(name) => *name = proper(name).unwrap_or_else(|| name.clone()),
        Value::Array(names) => names.iter_mut().for_each(|name| respell_gases(name, table)),
        Value::Object(amounts) => {
            for name in amounts.keys().cloned().collect::<Vec<_>>() {
                // A gas that is named twice stays so, for the command to refuse.
                if let Some(proper) = proper(&name).filter(|proper| !amounts.contains_key(proper)) {
                    let amount = amounts.remove(&name).unwrap_or_default();
                    amounts.insert(proper, amount);
                }
            }
        }
        _ => {}
    }
}

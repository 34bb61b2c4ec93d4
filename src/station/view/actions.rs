//! The edits that an operator is offered at a cell. Each comes with the command that reverses it.

use bevy_ecs::archetype::Archetype;
use bevy_ecs::prelude::*;

use crate::scenario::Action;
use crate::station::edits::{
    AddGas, CutCable, CutPipe, Extinguish, Ignite, LayCable, LayPipe, RemoveGas, SetTile,
};
use crate::station::extent::Extent;
use crate::station::gas::{Atmosphere, Tile};
use crate::station::life::Crew;
use crate::station::pipes::Pipes;
use crate::station::pos::Pos;
use crate::station::power::Cables;
use crate::station::things::{Place, label};
use crate::station::walking::{LockDoor, Walk, Walker, Walkways};
use crate::{AnyCommand, CommandRegistry, SimCommand, SimId};

/// How many people a cell offers to send there.
const MOST_SENT: usize = 256;
/// About three cells' worth of breathable air.
const AIR: [(&str, f64); 2] = [("n2", 790.0), ("o2", 210.0)];
/// About a third of what a cell holds.
const MOLES_OF_ONE_GAS: f64 = 100.0;

pub(super) fn at(world: &World, at: Pos) -> Vec<Action> {
    let atmosphere = world.resource::<Atmosphere>();
    let mut actions = tiles(atmosphere.tile(at), at);
    if Extent::check(world, "at", at).is_err() {
        // Past the edge of the map, the first thing to be built is a tile.
        return actions;
    }
    actions.extend(doors(world, at));
    actions.push(cable(world.resource(), at));
    actions.extend(pipe(world.resource(), at));
    if atmosphere.tile(at).holds_gas() {
        actions.push(Action::new("Ignite", Ignite::new(at)).with_undo(Extinguish::new(at)));
        actions.push(Action::new("Put out fire", Extinguish::new(at)));
        actions.extend(gases(atmosphere, at));
        actions.extend(walks(world, at));
    }
    // A game's own command of the same name would not do what the label says.
    let is_ours = |command: &AnyCommand| {
        ![RemoveGas::NAME, Extinguish::NAME, LockDoor::NAME, Walk::NAME].contains(&command.name())
            || world.resource::<CommandRegistry>().has_yielding(command.name())
    };
    actions.retain_mut(|action| {
        action.undo.take_if(|undo| !is_ours(undo));
        is_ours(&action.command)
    });
    actions
}

fn tiles(tile: Tile, at: Pos) -> Vec<Action> {
    let first: &[_] = match tile {
        Tile::ShutDoor => &[("Open door", Tile::OpenDoor)],
        Tile::OpenDoor => &[("Shut door", Tile::ShutDoor)],
        Tile::Wall => &[("Breach wall", Tile::Space)],
        Tile::Hatch => &[("Shut hatch", Tile::ShutHatch)],
        Tile::ShutHatch => &[("Open hatch", Tile::Hatch)],
        Tile::Space | Tile::Floor => &[],
    };
    let others = [
        ("Build wall", Tile::Wall),
        ("Make floor", Tile::Floor),
        ("Make door", Tile::ShutDoor),
        ("Make hatch", Tile::Hatch),
        ("Open to space", Tile::Space),
    ];
    let is_new = |(_, new): &&(&str, Tile)| *new != tile && first.iter().all(|(_, to)| to != new);
    let action = |&(label, new): &(&str, Tile)| {
        Action::new(label, SetTile::new(at, new)).with_undo(SetTile::new(at, tile))
    };
    first.iter().chain(others.iter().filter(is_new)).map(action).collect()
}

/// The lock of a door or hatch, and the hatches that would lead from it to a new deck.
fn doors(world: &World, at: Pos) -> Vec<Action> {
    let (atmosphere, mut actions) = (world.resource::<Atmosphere>(), Vec::new());
    if atmosphere.tile(at).is_door() {
        let locked = world.resource::<Walkways>().is_locked(at);
        let action =
            Action::new(if locked { "Unlock" } else { "Lock" }, LockDoor::new(at, !locked));
        actions.push(action.with_undo(LockDoor::new(at, locked)));
    }
    for (side, rise) in [("above", 1), ("below", -1)] {
        let end = at.offset(0, 0, rise).filter(|_| atmosphere.tile(at).opened() == Tile::Hatch);
        let Some((end, old)) = end.map(|end| (end, atmosphere.tile(end))) else { continue };
        // A new one is shut, since there is nothing around it yet.
        let (verb, new) = match old {
            Tile::Space => ("Make", Tile::ShutHatch),
            Tile::ShutHatch => ("Remove", Tile::Space),
            _ => continue,
        };
        let action = Action::new(format!("{verb} hatch {side}"), SetTile::new(end, new));
        actions.push(action.with_undo(SetTile::new(end, old)));
    }
    actions
}

/// Sends one of the living crew or another walker to a cell. Those with names come first.
fn walks(world: &World, to: Pos) -> Vec<Action> {
    let mut all = Vec::new();
    let wanted = [world.component_id::<Crew>(), world.component_id::<Walker>()];
    let may_walk = |kind: &&Archetype| wanted.into_iter().flatten().any(|id| kind.contains(id));
    for row in world.archetypes().iter().filter(may_walk).flat_map(Archetype::entities) {
        let thing = world.entity(row.id());
        let is_able = thing.contains::<Place>() && thing.get().is_none_or(Crew::is_alive);
        let id = thing.get::<SimId>().filter(|id| is_able && id.get() != 0);
        all.extend(id.map(|&id| (!thing.contains::<Name>(), id, thing.id())));
    }
    all.sort_unstable();
    let send = |(_, id, thing)| {
        Action::new(format!("Send {}", label(world, thing)), Walk::by_id(id, to))
            .in_group("Send here")
    };
    all.into_iter().take(MOST_SENT).map(send).collect()
}

fn cable(cables: &Cables, at: Pos) -> Action {
    let lay = LayCable::new(at, at);
    match cables.rating_w(at) {
        None => Action::new("Lay cable", lay).with_undo(CutCable::new(at)),
        Some(rating_w) => Action::new("Cut cable", CutCable::new(at))
            .with_undo(if rating_w.is_finite() { lay.with_rating_w(rating_w) } else { lay }),
    }
}

fn pipe(pipes: &Pipes, at: Pos) -> Vec<Action> {
    let (lay, cut) = (LayPipe::new(at, at), CutPipe::new(at));
    if pipes.network(at).is_none() {
        return vec![Action::new("Lay pipe", lay).with_undo(cut)];
    }
    let mend = pipes.bursts().any(|burst| burst == at).then(|| Action::new("Mend pipe", lay));
    [Action::new("Cut pipe", cut).with_undo(lay)].into_iter().chain(mend).collect()
}

fn gases(atmosphere: &Atmosphere, at: Pos) -> Vec<Action> {
    let table = atmosphere.table();
    let has_air = AIR.iter().all(|(name, _)| table.gas(name).is_some());
    let air = has_air.then(|| ("1,000 mol of air".to_owned(), AIR.to_vec()));
    let pure = table.specs().iter().map(|gas| {
        (format!("{MOLES_OF_ONE_GAS} mol of {}", gas.name), vec![(&*gas.name, MOLES_OF_ONE_GAS)])
    });
    let mut actions = Vec::new();
    for (amount, moles) in air.into_iter().chain(pure) {
        let (add, remove) = (AddGas::new(at, &moles), RemoveGas::new(at, &moles));
        let adding = Action::new(format!("Add {amount}"), add).with_undo(remove.clone());
        actions.push(adding.in_group("Add gas"));
        // How much it will find is not known yet, so no one command is sure to reverse it.
        actions.push(Action::new(format!("Remove {amount}"), remove).in_group("Remove gas"));
    }
    actions
}

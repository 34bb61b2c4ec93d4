//! The changes that systems, commands, jobs and things make. Each draws them from the saved stream.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Preview, SimRng};
use bevy_state::prelude::*;

use crate::dice::Dice;
use crate::farm::*;
use crate::mishaps::{Witness, acting_as};
use crate::{orders, things};

/// No deed spawns once there are this many crops.
const MOST_CROPS: usize = 24;

#[derive(Clone, Copy, Debug)]
pub enum Deed {
    Sow,
    Despawn,
    Replace,
    Strip,
    Ripen,
    Disable,
    Adopt,
    Follow,
    Shade,
    Clone,
    Scope,
    Trigger,
    ChangeState,
    Tell,
    Delay,
    Request,
    Build,
    Move,
    Register,
}

use Deed::*;

pub const ON_A_FARM: &[Deed] = &[
    Sow,
    Sow,
    Sow,
    Despawn,
    Despawn,
    Replace,
    Strip,
    Ripen,
    Disable,
    Adopt,
    Follow,
    Shade,
    Clone,
    Scope,
    Trigger,
    ChangeState,
    Tell,
    Delay,
    Request,
];
pub const ON_A_STATION: &[Deed] = &[Build, Move, Register];

/// The deeds of this game.
#[derive(Resource)]
pub struct Deeds(pub Vec<Deed>);

/// Does one of the game's deeds in the name of `who`.
pub fn act(world: &mut World, who: &str) {
    let deeds = world.resource::<Deeds>().0.clone();
    let deed = world.resource_mut::<Random>().stream("deeds").pick(&deeds);
    acting_as(world, who, &mut |world| deed.perform(world));
}

impl Deed {
    pub fn perform(self, world: &mut World) {
        let seed = world.resource_mut::<Random>().stream("deeds").below(u64::MAX);
        let dice = &mut Random::new(seed).stream("deed").clone();
        let all: Vec<Entity> = world.resource::<SimIds>().iter().map(|(_, it)| it).collect();
        let crops: Vec<Entity> =
            all.iter().copied().filter(|&it| world.get::<Crop>(it).is_some()).collect();
        if crops.len() < 2 {
            return sow(world, dice, None);
        }
        // A relationship always leads to the older of the two, so that there are no cycles.
        let place = 1 + dice.below(crops.len() as u64 - 1) as usize;
        let (crop, older, number) = (crops[place], dice.pick(&crops[..place]), dice.below(100));
        let any = if dice.one_in(2) { crop } else { dice.pick(&all) };
        let mut entity =
            world.entity_mut(if matches!(self, Despawn | Disable) { any } else { crop });
        match (self, dice.below(3)) {
            (Sow | Clone | Build, _) if crops.len() >= MOST_CROPS => {}
            (Sow, _) => sow(world, dice, Some(older)),
            (Despawn, 0) => world.commands().entity(any).despawn(),
            (Despawn, _) => entity.despawn(),
            (Replace, 0) => _ = entity.insert((Crop(number), ChildOf(older))),
            (Replace, _) => _ = entity.insert(Crop(number)),
            // Without another saved component, the entity would leave the simulation.
            (Strip, 0) => _ = entity.insert(Ripe(0)).remove_with_requires::<Tree>(),
            (Strip, 1) => _ = entity.remove::<(Crop, ChildOf, Follows)>(),
            (Strip, _) => _ = entity.remove::<Crop>(),
            (Ripen, 0) => _ = entity.remove::<Ripe>(),
            (Ripen, _) => _ = entity.insert(Ripe(number)),
            (Disable, _) if entity.contains::<Disabled>() || entity.contains::<Asleep>() => {
                entity.remove::<(Disabled, Asleep)>();
            }
            (Disable, 0) => _ = entity.insert(Asleep),
            (Disable, _) => _ = entity.insert(Disabled),
            (Adopt, 0) => _ = entity.remove::<ChildOf>(),
            (Adopt, _) => _ = entity.insert(ChildOf(older)),
            (Follow, _) => _ = entity.insert(Follows(older)),
            (Shade, _) => _ = entity.insert(Shades(older)),
            (Clone, way) => {
                entity.resource::<Witness>().notes().is_cloning = true;
                entity.clone_and_spawn_with_opt_out(move |options| {
                    // Bevy loses one end of a second relationship inside the tree that it clones.
                    if way == 0 {
                        options.linked_cloning(true).deny::<Follows>();
                    }
                });
                world.resource::<Witness>().notes().is_cloning = false;
            }
            (Scope, 0) => _ = entity.insert(DespawnOnExit(Season::Summer)),
            (Scope, 1) => _ = entity.insert(DespawnOnEnter(Weather::Storm)),
            (Scope, _) => _ = entity.insert((DisableOnExit(Growing), EnableOnEnter(Growing))),
            (Trigger, _) => world.trigger(Rustle(crop)),
            (ChangeState, 0) => world.resource_mut::<NextState<Weather>>().set(Weather::Storm),
            (ChangeState, 1) => world.resource_mut::<NextState<Season>>().set(Season::Summer),
            (ChangeState, _) => world.resource_mut::<NextState<Season>>().set(Season::Winter),
            (Tell, _) => world.resource_mut::<StepMessages<u64>>().write(number),
            (Delay, _) => orders::delay(world, dice),
            (Request, _) => orders::request(world, dice, crop),
            (Build, _) => things::build(world, dice),
            (Move, _) => things::relocate(world, dice, any),
            (Register, _) => things::toggle_registration(world, any),
        }
    }
}

fn sow(world: &mut World, dice: &mut SimRng, other: Option<Entity>) {
    let crop = Crop(dice.below(100));
    match (dice.below(8), other) {
        (0, _) => _ = world.spawn(Tree),
        (1, _) => _ = world.spawn((crop, children![Tree, Crop(1)])),
        (2, _) => _ = world.spawn_batch([crop.clone(), crop]),
        (3, _) => _ = world.commands().spawn((Name::new("weed"), crop)),
        (4, _) => _ = world.spawn((Ripe(0), Preview)).remove::<Preview>(),
        (5, Some(parent)) => _ = world.spawn((crop, ChildOf(parent))),
        (6, Some(leader)) => _ = world.spawn((Follows(leader), crop)),
        _ => _ = world.spawn(crop),
    }
}

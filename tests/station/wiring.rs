//! Wiring that follows each change, against wiring that is made anew.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::SimRng;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{
    Battery, Cables, Device, Generator, Intake, Load, Outlet, Place, Pos, Supply, ThingWorldExt,
    Transformer,
};

use crate::rig::{Rig, row};

/// Three networks that are short of power, and two cells with no cable.
const KEYS: &str = "
    cable = [{ from = [1, 1], to = [3, 1] }, { from = [5, 1], to = [7, 1] }, { from = [9, 1] }]
    thing = [
        { kind = 'generator', at = [1, 1], watts = 1e6 },
        { kind = 'generator', at = [5, 1], watts = 3000 },
        { kind = 'load', count = 120, watts = 100.1 },
    ]";

fn change_at_random(world: &mut World, random: &mut SimRng) {
    let things: Vec<Entity> = world.resource::<SimIds>().iter().map(|(_, thing)| thing).collect();
    let thing = things[random.below(things.len() as u64) as usize];
    let [at, to] = [(); 2].map(|()| Pos::new(1 + random.below(9) as i32, 1, 0));
    let watts = random.unit() * [1e-9, 300.0, 1e8][random.below(3) as usize];
    let device = world.get::<Device>(thing).copied();
    let mut entity = world.entity_mut(thing);
    match (random.below(15), device) {
        (0..3, Some(device)) => _ = entity.insert(device.switched(!device.is_on())),
        (3, Some(device)) => _ = entity.insert(device.with_watts(watts)),
        (4, Some(device)) => _ = entity.insert(device.with_priority(random.below(3) as i32)),
        (5, _) => entity.despawn(),
        (6, _) => _ = entity.insert(Disabled),
        (7, _) => _ = entity.remove::<Disabled>(),
        (8, _) => _ = world.deregister_thing(thing) || world.register_thing(thing).is_ok(),
        (9, _) => _ = world.spawn_thing(at, (Load, Load::device(watts))),
        (10, _) => _ = world.spawn_thing(at, (Generator, Supply::new(watts))),
        (11, _) => _ = world.spawn_thing(at, (Battery::new(1e5, watts), Device::new(1.0))),
        (12, _) => _ = world.spawn_thing(at, (Transformer::new(watts), Outlet(to))),
        _ => _ = entity.insert(Place(at)),
    }
}

#[test]
fn listing_only_what_changed_gives_the_bits_of_listing_everything() {
    for seed in 0..3 {
        let mut rigs = [(); 2].map(|()| Rig::new(&row(".........", KEYS)));
        let mut streams = [(); 2].map(|()| Random::new(seed).stream("changes").clone());
        for tick in 0..100 {
            for (rig, random) in rigs.iter_mut().zip(&mut streams) {
                (0..tick % 5).for_each(|_| change_at_random(rig.world_mut(), random));
            }
            // Laying a cable that is there changes nothing, but has every thing listed again.
            let (at, mut cables) =
                (Pos::new(9, 1, 0), rigs[1].world_mut().resource_mut::<Cables>());
            cables.lay(at, at, None);
            let [followed, anew] = rigs.each_mut().map(|rig| rig.ticks(1).hash());
            let parts = followed.differences(&anew);
            assert!(parts.is_empty(), "seed {seed}: {parts:?} differ in tick {tick}");
        }
    }
}

#[test]
fn changes_that_pile_up_while_no_tick_runs_are_all_taken_in() {
    let mut rig = Rig::new(&row(".........", KEYS));
    let world = rig.ticks(1).world_mut();
    let loads: Vec<Entity> = world.query_filtered::<Entity, With<Load>>().iter(world).collect();
    for (count, &load) in (0..30 * loads.len()).zip(loads.iter().cycle()) {
        let device = Load::device(7.0).with_priority(count as i32);
        world.entity_mut(load).insert((device, Place(Pos::new(2, 1, 0))));
    }
    let world = rig.ticks(1).world();
    assert!(loads.iter().all(|&load| world.get::<Intake>(load).unwrap().received_w() == 7.0));
}

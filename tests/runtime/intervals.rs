//! Work that doesn't need every step is spread over them.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;

use crate::farm::{Counter, bare};

#[test]
fn offsets_are_spread_so_that_load_is_level() {
    let (mut sim, all) = (bare(), Counter::default());
    let intervals = [4, 4, 8, 8, 16, 16, 16, 16];
    let counters = intervals.map(|interval| {
        let own = Counter::default();
        sim.add_systems_every(interval, GameSimulation, (own.system(), all.system()));
        own
    });
    for step in 1..=32 {
        sim.run_steps(1).unwrap();
        assert_eq!(all.get(), step, "each step has exactly one of them");
    }
    assert_eq!(counters.map(|it| it.get() as u32), intervals.map(|interval| 32 / interval));
}

#[test]
fn entities_take_turns_in_16_buckets() {
    #[derive(Resource, Default)]
    struct Turns(BTreeMap<u64, Vec<SimId>>);
    let take_turns = |ids: Query<&SimId>, clock: Res<SimClock>, mut turns: ResMut<Turns>| {
        let due = ids.iter().filter(|&&id| clock.is_turn_of_every(id, 4));
        turns.0.insert(clock.step(), due.copied().collect());
    };
    let mut sim = bare();
    sim.init_resource::<Turns>().add_systems_every(4, GameSimulation, take_turns);
    sim.world_mut().spawn_batch([SimId::default(); 48]);
    sim.run_steps(64).unwrap();
    let turns = &sim.get::<Turns>().0;
    assert!(turns.values().all(|ids| ids.len() == 3));
    let mut served: Vec<u64> = turns.values().flatten().map(|id| id.get()).collect();
    served.sort_unstable();
    assert_eq!(served, (1..=48).collect::<Vec<_>>());
}

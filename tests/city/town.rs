//! Small cities for tests, and ways to watch them.

use bevy_ecs::prelude::*;
use bevy_simloop::Harness;
use bevy_simloop::city::{Agent, Cell, CityPlan, CityPlugin, Errand, SetStreet, StreetMap};
use bevy_simloop::prelude::*;

/// A map from its rows, in which `.` is open.
pub fn map(rows: &[&str]) -> StreetMap {
    let is_open = |cell: Cell| rows[cell.y as usize].as_bytes()[cell.x as usize] == b'.';
    StreetMap::from_fn(rows[0].len() as u32, rows.len() as u32, is_open).unwrap()
}

/// Blocks of 3 by 3, with streets of 2 between them.
pub fn blocks() -> StreetMap {
    StreetMap::from_fn(22, 17, |cell| cell.x % 5 < 2 || cell.y % 5 < 2).unwrap()
}

/// An app that can have a city, with no loading steps.
pub fn empty(threads: usize) -> Harness {
    let mut sim = Harness::new();
    sim.insert_resource(Pool::new(threads))
        .insert_resource(SimClock::default().with_loading_steps(0))
        .add_plugins(CityPlugin);
    sim
}

pub fn town(threads: usize, plan: CityPlan) -> Harness {
    let mut sim = empty(threads);
    plan.build(sim.world_mut()).unwrap();
    sim
}

/// Every agent, in id order.
pub fn agents(sim: &Harness) -> Vec<(Agent, Errand)> {
    let entities = sim.get::<SimIds>().iter().map(|(_, entity)| sim.world().entity(entity));
    entities.filter_map(|it| Some((*it.get::<Agent>()?, it.get::<Errand>()?.clone()))).collect()
}

pub fn set_street(sim: &mut Harness, [x, y]: [u32; 2], open: bool) {
    sim.world_mut().apply_command(SetStreet::new(Cell::new(x, y), open)).unwrap();
}

/// Steps until `done` says so of an agent, and returns how many steps that took.
pub fn step_until(sim: &mut Harness, who: Entity, done: impl Fn(&Agent, &Errand) -> bool) -> u64 {
    for steps in 0..20_000 {
        if done(sim.world().get(who).unwrap(), sim.world().get(who).unwrap()) {
            return steps;
        }
        sim.run_steps(1).unwrap();
    }
    panic!("it never happened");
}

pub fn is_walking(errand: &Errand) -> bool {
    matches!(errand, Errand::Walking { .. })
}

pub fn is_waiting(errand: &Errand) -> bool {
    matches!(errand, Errand::Waiting { .. })
}

//! A small saved world, and the verdicts that a feature can get.

use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Difference, Fault, Harness, LoadError, Snapshot, Verdict, Verifier};
use serde::{Deserialize, Serialize};

const STEPS: u64 = 40;

#[derive(Component, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Crop(pub u64);

/// Folds numbers in a way that shows their order.
#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u64,
    pub digest: u64,
}

impl Tally {
    pub fn add(&mut self, number: u64) {
        self.count += 1;
        self.digest = self.digest.wrapping_mul(31).wrapping_add(number);
    }
}

pub fn count(mut tally: ResMut<Tally>, clock: Res<SimClock>) {
    tally.add(clock.step());
}

fn base(app: &mut App) -> &mut App {
    app.insert_resource(SimClock::default().with_loading_steps(0))
        .save_component::<Crop>("crop")
        .save_resource::<Tally>("tally")
}

pub fn sow(app: &mut App, count: u64) -> Vec<Entity> {
    (0..count).map(|number| app.world_mut().spawn(Crop(number)).id()).collect()
}

/// A started app.
pub fn sim(build: impl FnOnce(&mut App)) -> Harness {
    let mut sim = Harness::new();
    build(base(&mut sim));
    sim.start_simulation().unwrap();
    sim
}

pub fn verdict(build: impl Fn(&mut App)) -> Verdict {
    let verifier = Verifier::new(STEPS).every_step(true);
    let build = |app: &mut App| {
        build(base(app));
        Ok(())
    };
    verifier.run(build).unwrap()
}

/// Asserts that `verify` passes, and returns the world after as many steps.
#[track_caller]
pub fn works(build: impl Fn(&mut App)) -> Harness {
    let verdict = verdict(&build);
    assert!(verdict.passed(), "{verdict}");
    let mut sim = sim(build);
    sim.run_steps(STEPS).unwrap();
    sim
}

/// Asserts that the runs agree although something fails, and returns the world.
#[track_caller]
pub fn fails_alike(build: impl Fn(&mut App)) -> Harness {
    let verdict = verdict(&build);
    assert!(verdict.agrees() && !verdict.passed(), "{verdict}");
    let mut sim = sim(build);
    sim.run_steps(STEPS).unwrap();
    assert_each_id_has_one_entity(&mut sim);
    sim
}

/// Asserts that the way whose name begins with `way` differs, and that the verdict has `words`.
#[track_caller]
pub fn caught(way: &str, words: &[&str], build: impl Fn(&mut App)) -> Difference {
    let verdict = verdict(build);
    let found = verdict.ways.iter().find(|(name, _)| name.starts_with(way)).unwrap().1.clone();
    let text = format!("{verdict}\n{found:?}");
    assert!(words.iter().all(|word| text.contains(word)), "expected {words:?} in:\n{text}");
    found.unwrap_or_else(|| panic!("{verdict}"))
}

#[track_caller]
pub fn only_fault(sim: &Harness) -> &Fault {
    let faults: Vec<_> = sim.get::<Faults>().iter().collect();
    assert_eq!(faults.len(), 1, "{faults:?}");
    faults[0]
}

#[track_caller]
pub fn assert_each_id_has_one_entity(sim: &mut Harness) {
    let world = sim.world_mut();
    let mut all = world
        .query_filtered::<(&SimId, Entity), (Without<bevy_simloop::Preview>, Allow<Disabled>)>();
    let mut found: Vec<_> = all.iter(world).map(|(&id, entity)| (id, entity)).collect();
    found.sort_by_key(|&(id, _)| id);
    assert_eq!(found, world.resource::<SimIds>().iter().collect::<Vec<_>>());
}

pub fn crops(sim: &Harness) -> Vec<u64> {
    sim.world().by_id::<Crop>().map(|(_, crop)| crop.0).collect()
}

pub fn load(from: &Harness, into: &mut Harness) -> Result<(), LoadError> {
    Snapshot::capture(from.world()).unwrap().restore(into.world_mut())
}

/// A run condition for one step.
pub fn at(step: u64) -> impl Fn(Res<SimClock>) -> bool + Clone {
    move |clock| clock.step() == step
}

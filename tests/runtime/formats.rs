//! A game's own state, as earlier releases saved it, keeps loading. Never change these files, or
//! the paths of these systems, which they hold.
//!
//! `game.simsave` is of `game()`, 35 steps after `populate`. It has each form in `docs/saves.md`
//! that the station and the city don't use.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Snapshot, every};
use bevy_state::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Component, Serialize, Deserialize, Clone)]
struct Dog(#[entities] Entity);

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Heard(Vec<u64>);

#[derive(States, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Season {
    #[default]
    Summer,
    Winter,
}

fn bark(clock: Res<SimClock>, mut barks: ResMut<StepMessages<u64>>) {
    barks.write(clock.step());
}

fn listen(mut barks: StepReader<u64>, mut heard: ResMut<Heard>) {
    heard.0.extend(barks.read());
}

fn broken() -> Result {
    Err("broken".into())
}

fn game() -> Harness {
    let mut sim = crate::farm::bare();
    sim.save_component::<Dog>("dog")
        .save_resource::<Heard>("heard")
        .add_step_message::<u64>("barks")
        .init_step_state::<Season>("season")
        .add_systems(GameSimulation, (bark, listen.run_if(every(16, 0)), broken).chain());
    sim
}

fn populate(world: &mut World) {
    let owner = world.spawn((SimId::default(), Name::new("owner"))).id();
    world.spawn((Dog(owner), ChildOf(owner)));
    world.spawn((Dog(owner), Disabled));
    world.resource_mut::<NextState<Season>>().set(Season::Winter);
}

#[test]
fn an_old_save_of_a_game_opens_whole() {
    let mut fresh = game();
    populate(fresh.world_mut());
    fresh.run_steps(35).unwrap();
    let mut old = game();
    let save = Snapshot::read_from(&include_bytes!("../formats/1/game.simsave")[..]);
    save.unwrap().restore(old.world_mut()).unwrap();
    assert_eq!(old.hash(), fresh.hash());

    assert!(old.get::<Faults>().iter().any(|it| it.who.ends_with("::broken") && it.quarantined));
    old.run_steps(13).unwrap();
    assert_eq!(old.get::<Heard>().0, (1..=48).collect::<Vec<_>>());
    assert_eq!(*old.get::<State<Season>>().get(), Season::Winter);
    let mut dogs = old.world_mut().query::<(&Dog, &ChildOf)>();
    let (dog, child_of) = dogs.single(old.world()).unwrap();
    assert_eq!((dog.0, old.world().get(dog.0)), (child_of.0, Some(&Name::new("owner"))));
}

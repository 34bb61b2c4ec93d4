//! Entity references and relationships survive a load, in which every `Entity` changes.

use bevy_ecs::entity::MapEntities;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Snapshot};
use serde::{Deserialize, Serialize};

use crate::farm::{self, bare};

#[derive(Component, Serialize, Deserialize, Clone)]
struct Dog {
    #[entities]
    owner: Entity,
    #[entities]
    herd: Vec<Entity>,
}

#[derive(Resource, MapEntities, Serialize, Deserialize, Clone, Default)]
struct Mayor(#[entities] Option<Entity>);

#[derive(Component, Serialize, Deserialize, Clone)]
#[relationship(relationship_target = Staff)]
struct WorksFor {
    #[relationship]
    boss: Entity,
    wage: u32,
}

#[derive(Component)]
#[relationship_target(relationship = WorksFor)]
struct Staff(Vec<Entity>);

fn village() -> Harness {
    let mut sim = bare();
    sim.save_component::<Dog>("dog")
        .save_resource::<Mayor>("mayor")
        .save_relationship::<WorksFor>("works_for");
    sim
}

fn spawn<const N: usize>(sim: &mut Harness, names: [&'static str; N]) -> [Entity; N] {
    names.map(|name| sim.world_mut().spawn((SimId::default(), Name::new(name))).id())
}

/// Loads the state of `first` into an app whose entities are numbered otherwise.
fn reloaded(first: &Harness) -> Harness {
    assert_eq!(Snapshot::capture(first.world()).unwrap().unsaved(), [""; 0]);
    let mut second = village();
    second.world_mut().spawn_batch(vec![Name::new("stranger"); 50]);
    farm::load(&mut second, &farm::save(first)).unwrap();
    assert_eq!(second.hash(), first.hash());
    second
}

fn names(sim: &Harness, entities: impl IntoIterator<Item = Entity>) -> Vec<&str> {
    entities.into_iter().map(|it| sim.world().get::<Name>(it).map_or("-", Name::as_str)).collect()
}

fn only<C: Component>(sim: &Harness) -> &C {
    sim.world().try_query::<&C>().unwrap().single(sim.world()).unwrap()
}

#[test]
fn references_in_components_and_resources_follow_their_targets() {
    let mut first = village();
    let [farmer, ewe, ram] = spawn(&mut first, ["farmer", "ewe", "ram"]);
    first.world_mut().spawn(Dog { owner: farmer, herd: vec![ram, ewe] });
    first.insert_resource(Mayor(Some(ram)));
    let second = reloaded(&first);
    let Dog { owner, herd } = only::<Dog>(&second).clone();
    assert_eq!(names(&second, [owner].into_iter().chain(herd)), ["farmer", "ram", "ewe"]);
    assert_eq!(names(&second, second.get::<Mayor>().0), ["ram"]);
}

#[test]
fn a_target_that_is_gone_or_outside_the_simulation_becomes_the_placeholder() {
    let mut first = village();
    let ([gone], outside) = (spawn(&mut first, ["gone"]), first.world_mut().spawn_empty().id());
    first.world_mut().spawn(Dog { owner: gone, herd: vec![outside, Entity::PLACEHOLDER] });
    first.world_mut().despawn(gone);
    let Dog { owner, herd } = only::<Dog>(&reloaded(&first)).clone();
    assert_eq!((owner, herd), (Entity::PLACEHOLDER, vec![Entity::PLACEHOLDER; 2]));
}

#[test]
fn children_keep_their_order_and_views_stay_out_of_the_save() {
    let mut first = village();
    let [a, b, c, parent] = spawn(&mut first, ["a", "b", "c", "parent"]);
    let mesh = first.world_mut().spawn(Name::new("mesh")).id();
    first.world_mut().entity_mut(parent).add_children(&[c, mesh, a, b]);
    let second = reloaded(&first);
    assert_eq!(names(&second, only::<Children>(&second).iter()), ["c", "a", "b"]);

    farm::load(&mut first, &farm::save(&second)).unwrap();
    assert_eq!(names(&first, only::<Children>(&first).iter()), ["c", "a", "b"]);
    assert!(first.world().get_entity(mesh).is_err(), "it went with its old parent");
}

#[test]
fn a_relationship_of_ones_own_keeps_its_order_and_fields() {
    let mut first = village();
    let [boss, smith, cook] = spawn(&mut first, ["boss", "smith", "cook"]);
    first.world_mut().entity_mut(cook).insert(WorksFor { boss, wage: 3 });
    first.world_mut().entity_mut(smith).insert(WorksFor { boss, wage: 5 });
    let second = reloaded(&first);
    let staff = only::<Staff>(&second);
    assert_eq!(names(&second, staff.iter()), ["cook", "smith"]);
    let job = second.world().get::<WorksFor>(staff.0[1]).unwrap();
    assert_eq!((names(&second, [job.boss]), job.wage), (vec!["boss"], 5));
}

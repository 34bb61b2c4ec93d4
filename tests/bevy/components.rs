//! Kinds of component, relationships and cloning.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use serde::{Deserialize, Serialize};

use crate::checks::*;

#[derive(Component, Serialize, Deserialize, Clone, Default)]
struct Roots(u64);

#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Roots = Roots(5), Crop)]
struct Tree;

fn tally_crops(crops: ById<&Crop>, mut tally: ResMut<Tally>) {
    crops.iter().for_each(|(_, crop)| tally.add(crop.0));
}

#[test]
fn required() {
    let sim = works(|app| {
        app.save_component::<Tree>("tree").save_component::<Roots>("roots");
        app.world_mut().spawn(Tree);
        app.world_mut().spawn(Tree).remove::<Roots>();
        app.add_systems(GameSimulation, |mut all: Query<&mut Roots>| {
            all.iter_mut().for_each(|mut roots| roots.0 += 1);
        });
    });
    assert_eq!(sim.world().by_id::<Roots>().map(|(_, roots)| roots.0).collect::<Vec<_>>(), [45]);
}

#[test]
fn unsaved_is_named() {
    let verdict = verdict(|app| _ = app.save_component::<Tree>("tree").world_mut().spawn(Tree));
    assert!(!verdict.agrees() && verdict.unsaved == ["bevy::components::Roots"], "{verdict}");
}

#[test]
fn removing_with_requires_keeps_the_id() {
    let sim = works(|app| {
        app.save_component::<Roots>("roots").add_systems(GameSimulation, tally_crops);
        let both = [(); 2].map(|()| app.world_mut().spawn((Crop(7), Roots(0))).id());
        app.world_mut().entity_mut(both[0]).remove_with_requires::<Roots>();
        app.world_mut().entity_mut(both[1]).clear();
    });
    assert_eq!(sim.get::<SimIds>().iter().map(|(id, _)| id.get()).collect::<Vec<_>>(), [1]);
    assert_eq!(sim.get::<Tally>().count, 40);
}

#[test]
fn sparse_and_immutable() {
    #[derive(Component, Serialize, Deserialize, Clone)]
    #[component(storage = "SparseSet", immutable)]
    struct Ripe(u64);
    fn ripen(
        crops: ById<(Entity, Option<&Ripe>)>,
        mut tally: ResMut<Tally>,
        mut commands: Commands,
    ) {
        for (id, (crop, ripe)) in crops.iter() {
            let days = ripe.map_or(0, |ripe| ripe.0 + 1);
            tally.add(days);
            match days > id.get() {
                true => commands.entity(crop).remove::<Ripe>(),
                false => commands.entity(crop).insert(Ripe(days)),
            };
        }
    }
    let sim = works(|app| {
        _ = sow(app.save_component::<Ripe>("ripe").add_systems(GameSimulation, ripen), 6)
    });
    assert!(sim.world().by_id::<Ripe>().any(|(_, ripe)| ripe.0 > 0));
}

#[test]
fn disabling() {
    #[derive(Component, Serialize, Deserialize, Clone)]
    struct Asleep;
    fn wake(world: &mut World) {
        for (_, entity) in world.resource::<SimIds>().iter().collect::<Vec<_>>() {
            world.entity_mut(entity).remove::<(Asleep, Disabled)>();
        }
    }
    let sim = works(|app| {
        app.world_mut().register_disabling_component::<Asleep>();
        app.save_component::<Asleep>("asleep")
            .add_systems(GameSimulation, (tally_crops, wake.run_if(at(39))).chain());
        app.world_mut().spawn((Crop(3), Asleep));
        app.world_mut().spawn((Crop(4), Disabled));
    });
    assert_eq!((crops(&sim), sim.get::<Tally>().count), (vec![3, 4], 2));
}

#[test]
fn relationships() {
    #[derive(Component, Serialize, Deserialize, Clone)]
    #[relationship(relationship_target = Herd)]
    struct Follows(Entity);
    #[derive(Component)]
    #[relationship_target(relationship = Follows)]
    struct Herd(Vec<Entity>);
    fn regroup(all: ById<Entity>, mut random: ResMut<Random>, mut commands: Commands) {
        let all: Vec<Entity> = all.iter().map(|(_, entity)| entity).collect();
        let mut pick = |from: u64| all[(from + random.stream("herd").below(4)) as usize];
        commands.entity(pick(4)).insert(Follows(pick(0)));
        commands.entity(pick(4)).insert(ChildOf(pick(0)));
    }
    fn call(leaders: ById<(&Herd, &Children)>, crops: Query<&Crop>, mut tally: ResMut<Tally>) {
        for (_, (herd, children)) in leaders.iter() {
            crops
                .iter_many(herd.iter().chain(children.iter()))
                .flatten()
                .for_each(|crop| tally.add(crop.0));
        }
    }
    let sim = works(|app| {
        sow(app.save_relationship::<Follows>("follows"), 8);
        app.add_systems(GameSimulation, (regroup, call).chain());
    });
    assert!(sim.get::<Tally>().count > 40);
}

#[test]
fn cloning() {
    fn graft(first: ById<Entity, Without<ChildOf>>, mut commands: Commands) {
        let (_, first) = first.iter().next().unwrap();
        commands
            .entity(first)
            .clone_and_spawn_with_opt_out(|options| _ = options.linked_cloning(true));
    }
    let mut sim = works(|app| {
        app.add_systems(GameSimulation, graft).world_mut().spawn((Crop(1), children![Crop(2)]));
    });
    assert_eq!(crops(&sim), [[1, 2]; 41].concat());
    assert_each_id_has_one_entity(&mut sim);
}

#[test]
fn nested_option_is_named() {
    #[derive(Component, Serialize, Deserialize, Clone)]
    struct Answer(Option<Option<u8>>);
    let with = |answer| {
        verdict(|app| _ = app.save_component::<Answer>("answer").world_mut().spawn(Answer(answer)))
    };
    assert!(with(None).passed() && with(Some(Some(1))).passed());
    let verdict = with(Some(None));
    assert!(!verdict.agrees() && verdict.to_string().contains("`answer` holds `Some(None)`"));
}

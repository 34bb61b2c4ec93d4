//! Hooks and observers, and what their panics leave behind.

use bevy_app::App;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_simloop::Restoring;
use bevy_simloop::prelude::*;
use serde::{Deserialize, Serialize};

use crate::checks::*;

fn rotate(crops: ById<Entity, With<Crop>>, clock: Res<SimClock>, mut commands: Commands) {
    commands.entity(crops.iter().next().unwrap().1).despawn();
    commands.spawn(Crop(clock.step()));
}

#[test]
fn hooks_and_observers() {
    #[derive(EntityEvent)]
    #[entity_event(propagate, auto_propagate)]
    struct Rustle(Entity);
    let sim = works(|app| {
        app.world_mut().register_component_hooks::<Crop>().on_add(|mut world, context| {
            let number = world.get::<Crop>(context.entity).unwrap().0;
            world.resource_mut::<Tally>().add(number);
        });
        app.add_observer(|gone: On<Remove<Crop>>, ids: Query<&SimId>, mut tally: ResMut<Tally>| {
            tally.add(ids.get(gone.entity).unwrap().get());
        });
        app.add_observer(|_: On<Rustle>, mut tally: ResMut<Tally>| tally.add(1));
        sow(app, 3);
        app.world_mut().spawn((SimId::default(), children![SimId::default()]));
        let rustle = |leaf: Single<Entity, With<ChildOf>>, mut commands: Commands| {
            commands.trigger(Rustle(*leaf));
        };
        app.add_systems(GameSimulation, (rotate, rustle).chain());
    });
    assert_eq!(sim.get::<Tally>().count, 3 + 40 * 4);
}

#[test]
fn changing_what_is_loaded_is_named() {
    let build = |careful: bool| {
        move |app: &mut App| {
            let sprout = move |new: On<Add<Crop>>,
                               loading: Res<Restoring>,
                               mut all: Query<&mut Crop>| {
                all.get_mut(new.entity).unwrap().0 += u64::from(!(careful && loading.is_active()));
            };
            sow(app.add_observer(sprout), 2);
        }
    };
    assert_eq!(crops(&works(build(true))), [1, 2]);
    assert_eq!(caught("saved", &["Restoring::is_active"], build(false)).parts, ["crop"]);
}

#[test]
fn an_entitys_own_observer_is_named() {
    let verdict =
        verdict(|app| _ = app.world_mut().spawn(Crop(0)).observe(|_: On<Remove<Crop>>| ()));
    assert!(!verdict.agrees() && verdict.to_string().contains("ObservedBy"), "{verdict}");
}

#[derive(Component, Serialize, Deserialize, Clone)]
struct Blight;

fn is_loading(world: &World) -> bool {
    world.resource::<Restoring>().is_active()
}

fn blight(world: DeferredWorld, _: HookContext) {
    assert!(is_loading(&world), "blight");
}

fn observer<E: bevy_ecs::event::EventPattern>(_: On<E>, loading: Res<Restoring>) {
    assert!(loading.is_active(), "blight");
}

/// A panic at each moment of a component's life.
const PANICS: [fn(&mut App); 10] = [
    |app| _ = app.add_observer(observer::<Add<Blight>>),
    |app| _ = app.add_observer(observer::<Insert<Blight>>),
    |app| _ = app.add_observer(observer::<Despawn<Blight>>),
    |app| _ = app.add_observer(observer::<Discard<Blight>>),
    |app| _ = app.add_observer(observer::<Remove<Blight>>),
    |app| _ = app.world_mut().register_component_hooks::<Blight>().on_add(blight),
    |app| _ = app.world_mut().register_component_hooks::<Blight>().on_insert(blight),
    |app| _ = app.world_mut().register_component_hooks::<Blight>().on_despawn(blight),
    |app| _ = app.world_mut().register_component_hooks::<Blight>().on_discard(blight),
    |app| _ = app.world_mut().register_component_hooks::<Blight>().on_remove(blight),
];

fn infect(parents: ById<Entity, Without<ChildOf>>, mut commands: Commands) {
    commands.spawn((Blight, Crop(9), ChildOf(parents.iter().next().unwrap().1)));
}

fn burn(sick: ById<Entity, With<Blight>>, mut commands: Commands) {
    sick.iter().for_each(|(_, entity)| commands.entity(entity).despawn());
}

fn survey(crops: Query<&Crop>, parents: Query<&Children>, mut tally: ResMut<Tally>) {
    tally.add((crops.count() + 100 * parents.iter().map(|all| all.len()).sum::<usize>()) as u64);
}

#[test]
fn a_panic_at_any_moment_leaves_a_sound_world() {
    for (case, add_panic) in PANICS.into_iter().enumerate() {
        println!("case {case}");
        let sim = fails_alike(|app| {
            add_panic(app.save_component::<Blight>("blight"));
            sow(app, 1);
            let systems = (infect.run_if(at(2)), burn.run_if(at(20)), survey);
            app.add_systems(GameSimulation, systems.chain());
        });
        let fault = only_fault(&sim);
        assert!(fault.message.starts_with("blight") && fault.count == 1, "{fault:?}");
    }
}

#[test]
fn a_despawn_that_an_observer_cuts_short_is_finished() {
    for in_command in [false, true] {
        let mut sim =
            sim(|app| _ = app.add_observer(|_: On<Remove<Crop>>| -> () { panic!("blight") }));
        let crops = sow(&mut sim, 2);
        let first = crops[0];
        match in_command {
            true => sim.add_systems(Tick, move |mut it: Commands| it.entity(first).try_despawn()),
            false => sim.add_systems(Tick, move |world: &mut World| _ = world.try_despawn(first)),
        };
        sim.run_ticks(2).unwrap();
        assert!(sim.world().get_entity(first).is_err() && only_fault(&sim).count == 1);

        let (before, save) = (sim.hash(), bevy_simloop::Snapshot::capture(sim.world()).unwrap());
        save.restore(sim.world_mut()).unwrap();
        assert_each_id_has_one_entity(&mut sim);
        assert!(sim.world().get_entity(crops[1]).is_err() && sim.hash() == before);
        assert_eq!(only_fault(&sim).who, "a load");
    }
}

#[test]
fn a_clone_after_one_that_panicked_halts_the_world() {
    fn graft(crops: ById<Entity, With<Crop>>, mut commands: Commands) {
        commands.entity(crops.iter().next().unwrap().1).clone_and_spawn();
    }
    let build = |app: &mut App| {
        let rejects = |_: On<Add<Crop>>, clock: Res<SimClock>| assert!(clock.step() != 4, "blight");
        let storm = || -> () { panic!("a panic between two clones does no harm") };
        app.add_observer(rejects).add_systems(GameSimulation, (storm.run_if(at(2)), graft).chain());
    };
    let (mut first, mut second) = (sim(build), sim(build));
    first.world_mut().spawn(Crop(7));
    let halt = bevy_simloop::RunError::Held(Hold::Fault("cloning".into()));
    assert_eq!((first.run_steps(9), crops(&first)), (Err(halt), vec![7; 5]));
    assert_each_id_has_one_entity(&mut first);

    load(&first, &mut second).unwrap();
    second.run_steps(2).unwrap();
    assert_eq!(crops(&second), [7; 7]);
}

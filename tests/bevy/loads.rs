//! A load that fails leaves the old world whole, or says that it could not.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, LoadError, Restored, RunError, SavedPart};
use serde::{Deserialize, Serialize};

use crate::checks::*;

const POISON: u64 = 13;

fn poisoned() -> Harness {
    let mut sim = sim(|_| ());
    sim.world_mut().spawn_batch([Crop(12), Crop(POISON), Crop(14)]);
    sim
}

fn refuse_poison(crops: Query<&Crop>) {
    assert!(crops.iter().all(|crop| crop.0 != POISON), "poison");
}

#[test]
fn a_panic_brings_the_old_world_back() {
    let cases: [fn(&mut App); 4] = [
        |app| _ = app.add_observer(|_: On<Add<Crop>>, crops: Query<&Crop>| refuse_poison(crops)),
        |app| _ = app.add_observer(|_: On<Restored>, crops: Query<&Crop>| refuse_poison(crops)),
        |app| {
            app.world_mut().register_component_hooks::<Crop>().on_insert(|world, context| {
                assert!(world.get::<Crop>(context.entity).unwrap().0 != POISON, "poison");
            });
        },
        |app| {
            app.add_observer(|_: On<Add<Crop>>, mut commands: Commands| {
                commands.queue(|world: &mut World| {
                    assert!(world.by_id::<Crop>().all(|(_, crop)| crop.0 != POISON), "poison");
                });
            });
        },
    ];
    for case in cases {
        let mut sim = sim(case);
        sow(sim.add_systems(GameSimulation, (count, || -> Result { Err("dry".into()) })), 2);
        sim.run_steps(5).unwrap();
        let (hash, fault) = (sim.hash(), only_fault(&sim).clone());
        let error = load(&poisoned(), &mut sim).unwrap_err();
        assert!(matches!(error, LoadError::Interrupted { .. }), "{error}");
        assert!(error.to_string().contains("the old world was put back: poison"), "{error}");
        assert_eq!((sim.hash(), only_fault(&sim)), (hash, &fault));
        assert_each_id_has_one_entity(&mut sim);
        sim.run_steps(5).unwrap();
        assert_eq!((crops(&sim), sim.get::<Tally>().count), (vec![0, 1], 10));
    }
}

#[test]
fn a_world_that_cannot_come_back_halts() {
    static BROKEN: AtomicBool = AtomicBool::new(true);
    #[derive(Resource, Serialize, Deserialize)]
    struct Well(u8);
    impl SavedPart for Well {
        type Saved = Self;

        fn save(world: &World) -> Option<impl Serialize> {
            world.get_resource::<Self>()
        }

        fn restore(world: &mut World, saved: Option<Self>) {
            world.remove_resource::<Self>();
            assert!(!BROKEN.load(SeqCst), "the rope broke");
            saved.into_iter().for_each(|well| world.insert_resource(well));
        }
    }
    let mut sim = sim(|app| _ = app.insert_resource(Well(3)).save_part::<Well>("well"));
    let error = load(&poisoned(), &mut sim).unwrap_err();
    assert!(error.to_string().contains("could not be put back: the rope broke"), "{error}");
    assert_eq!(sim.run_steps(1), Err(RunError::Held(Hold::Fault("a load".into()))));

    BROKEN.store(false, SeqCst);
    load(&poisoned(), &mut sim).unwrap();
    sim.run_steps(1).unwrap();
}

#[test]
fn a_panic_in_a_migration_changes_nothing() {
    let mut old = sim(|_| ());
    #[derive(Component, Serialize, Deserialize, Clone)]
    struct Weed;
    old.save_component::<Weed>("weed").world_mut().spawn(Weed);
    let mut new =
        sim(|app| _ = app.migrate_component("weed", |_: Weed| -> Crop { panic!("tangled") }));
    let entities = sow(&mut new, 2);
    let error = load(&old, &mut new).unwrap_err().to_string();
    assert!(error.contains("`weed`") && error.contains("tangled"), "{error}");
    assert!(entities.iter().all(|&entity| new.world().get::<Crop>(entity).is_some()));
}

#[test]
fn what_the_old_entities_leave_behind_goes_with_them() {
    #[derive(Component, Serialize, Deserialize, Clone)]
    struct Stubble;
    let mut sim = sim(|app| {
        app.save_component::<Stubble>("stubble").add_observer(
            |_: On<Remove<Crop>>, mut commands: Commands| _ = commands.spawn(Stubble),
        );
    });
    sow(&mut sim, 1);
    load(&poisoned(), &mut sim).unwrap();
    assert_eq!(sim.hash(), poisoned().hash());
}

#[test]
fn entities_like_one_whose_hook_panicked_are_restored_whole() {
    let named = |sim: &mut Harness, numbers: &[u64]| {
        for &number in numbers {
            sim.world_mut().spawn((Crop(number), Name::new(format!("crop {number}"))));
        }
    };
    let (mut bad, mut good) = (sim(|_| ()), sim(|_| ()));
    named(&mut bad, &[POISON, 14]);
    named(&mut good, &[1, 2, 3]);
    let mut sim = sim(|app| {
        app.add_observer(|_: On<Add<Crop>>, crops: Query<&Crop>| refuse_poison(crops));
    });
    for _ in 0..3 {
        assert!(matches!(load(&bad, &mut sim), Err(LoadError::Interrupted { .. })));
        load(&good, &mut sim).unwrap();
        assert_eq!(sim.hash(), good.hash());
        assert_eq!(bevy_simloop::unsaved_components(sim.world()), [""; 0]);
    }
}

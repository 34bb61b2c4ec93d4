//! A quick capture holds just what a full one does, however late it is encoded.

use std::rc::Rc;
use std::sync::{Arc, Mutex};

use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Capture, Detached, Preview, SavedPart, Verdict, verify};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Crop};

#[derive(Component, Serialize, Deserialize, Clone)]
#[component(storage = "SparseSet")]
struct Tag(u32);

#[derive(Component, Serialize, Deserialize, Clone)]
struct Follows(#[entities] Entity);

/// Its clones all share one number.
#[derive(Component, Serialize, Deserialize, Clone)]
struct Shared(Arc<Mutex<u64>>);

/// A part that only the stepping thread can read.
struct Pinned;

impl SavedPart for Pinned {
    type Saved = u8;

    fn save(world: &World) -> Option<impl Serialize> {
        Some(**world.non_send::<Rc<u8>>())
    }

    fn restore(_: &mut World, _: Option<u8>) {}
}

/// A world with every way of storing a component, and enough entities to be taken in parallel.
fn populate(app: &mut App) {
    app.insert_resource(SimClock::default().with_loading_steps(0))
        .insert_non_send(Rc::new(7_u8))
        .save_part::<Pinned>("pinned")
        .save_component::<Crop>("crop")
        .save_component::<Tag>("tag")
        .save_component::<Follows>("follows")
        .save_component::<Shared>("shared")
        .add_systems(Tick, |mut crops: Query<&mut Crop>, shared: Single<&Shared>| {
            // No capture may rely on change detection.
            crops.iter_mut().for_each(|mut crop| crop.bypass_change_detection().height_m += 1.0);
            *shared.0.lock().unwrap() += 1;
        });
    let world = app.world_mut();
    let first = world.spawn(Shared(Arc::default())).id();
    world.spawn((Preview, Crop { height_m: -1.0 }));
    for index in 0..4200 {
        let mut entity = world.spawn(Crop { height_m: index.into() });
        match index % 600 {
            0 => _ = entity.insert((Tag(index), Name::new(format!("crop {index}")))),
            1 => _ = entity.insert(Follows(first)),
            2 => _ = entity.insert(Disabled),
            _ => {}
        }
    }
}

#[test]
fn later_steps_do_not_change_a_capture() {
    let mut sim = farm::bare();
    populate(sim.insert_resource(Pool::new(3)));
    sim.run_ticks(1).unwrap();
    let (hash, save) = (sim.hash(), farm::save(&sim));
    let [hashed, saved, kept] = [(); 3].map(|()| Capture::take(sim.world()).unwrap());
    sim.run_ticks(2).unwrap();
    assert_eq!(sim.hash().differences(&hash), ["clock", "crop", "shared", "tick"]);

    assert_eq!(std::thread::spawn(|| hashed.hash().unwrap()).join().unwrap(), hash);
    assert!(saved.into_save().unwrap() == save);
    kept.into_snapshot().unwrap().restore(sim.world_mut()).unwrap();
    assert_eq!(sim.hash(), hash);
}

fn verdict(add: fn(&mut App)) -> Verdict {
    let build = |app: &mut App| {
        add(app);
        Ok(())
    };
    verify(32, build).unwrap()
}

#[test]
fn verify_finds_a_quick_capture_equal_to_a_full_one() {
    let verdict = verdict(populate);
    assert!(verdict.passed(), "{verdict}");
}

#[test]
fn verify_names_a_part_that_is_wrongly_taken_as_unchanged() {
    #[derive(Resource, Default)]
    struct Stale(u64);
    impl SavedPart for Stale {
        type Saved = u64;

        fn save(world: &World) -> Option<impl Serialize> {
            Some(world.resource::<Self>().0)
        }

        fn detach(_: &World) -> Option<Detached> {
            Some(Detached::new(0))
        }

        fn restore(world: &mut World, saved: Option<u64>) {
            world.insert_resource(Self(saved.unwrap_or_default()));
        }
    }
    let verdict = verdict(|app| {
        app.init_resource::<Stale>().save_part::<Stale>("stale");
        app.add_systems(Tick, |mut stale: ResMut<Stale>| stale.0 += 1);
    });
    assert!(!verdict.agrees() && verdict.miscopied == ["stale"], "{verdict}");
    assert!(verdict.to_string().contains("a quick capture of `stale` differs"), "{verdict}");
}

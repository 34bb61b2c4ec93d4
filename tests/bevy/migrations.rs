//! Saves that several keys lead to one type from, and systems that were renamed.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Release;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, SavedPart};
use serde::{Deserialize, Serialize};

use crate::checks::*;

#[derive(Component, Serialize, Deserialize, Clone)]
struct Seed(u8);

#[derive(Component, Serialize, Deserialize, Clone)]
struct Sprout(u32);

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Purse(u8);

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Chest(u32);

/// One entity has a crop, one a seed, and one a sprout.
fn old_world() -> Harness {
    let mut sim =
        sim(|app| _ = app.save_component::<Seed>("seed").save_component::<Sprout>("sprout"));
    sim.world_mut().spawn(Seed(1));
    sim.world_mut().spawn(Crop(2));
    sim.world_mut().spawn(Sprout(3));
    sim
}

fn straight(app: &mut App) {
    app.migrate_component("seed", |old: Seed| Crop(u64::from(old.0) + 10))
        .migrate_component("sprout", |old: Sprout| Crop(u64::from(old.0) + 20));
}

#[test]
fn rows_from_several_keys_are_all_kept() {
    let mut new = sim(straight);
    load(&old_world(), &mut new).unwrap();
    assert_eq!(crops(&new), [11, 2, 23]);
}

#[test]
fn two_components_of_one_entity_are_merged_or_refused() {
    let mut old = old_world();
    old.world_mut().spawn((Crop(4), Sprout(5)));
    let error = load(&old, &mut sim(straight)).unwrap_err().to_string();
    assert!(
        ["`sprout`", "#4", "merge_component"].iter().all(|word| error.contains(word)),
        "{error}"
    );

    let mut new = sim(|app| {
        let merge = |old: Sprout, crop: Option<Crop>| {
            Crop(crop.unwrap_or_default().0 * 10 + u64::from(old.0))
        };
        app.merge_component("sprout", merge)
            .migrate_component("seed", |old: Seed| Crop(old.0.into()));
    });
    load(&old, &mut new).unwrap();
    assert_eq!(crops(&new), [1, 2, 3, 45]);
}

#[test]
fn two_resources_are_merged_or_refused() {
    let old = sim(|app| {
        app.insert_resource(Purse(2)).save_resource::<Purse>("purse");
        app.insert_resource(Tally { count: 5, digest: 0 });
    });
    let mut refusing = sim(|app| _ = app.migrate_resource("purse", |_: Purse| Tally::default()));
    let error = load(&old, &mut refusing).unwrap_err().to_string();
    assert!(error.contains("`purse`") && error.contains("merge_resource"), "{error}");

    let merge = |old: Purse, tally: Option<Tally>| Tally { digest: old.0.into(), ..tally.unwrap() };
    let mut merging = sim(|app| _ = app.merge_resource("purse", merge));
    load(&old, &mut merging).unwrap();
    assert_eq!(*merging.get::<Tally>(), Tally { count: 5, digest: 2 });
}

#[test]
fn migrations_chain() {
    #[derive(Resource, Serialize, Deserialize, Clone, Default)]
    struct Vault(u64);
    let mut old = old_world();
    old.insert_resource(Purse(7)).save_resource::<Purse>("purse");
    let mut new = sim(|app| {
        app.migrate_component("sprout", |old: Sprout| Crop(u64::from(old.0) + 100))
            .migrate_component("seed", |old: Seed| Sprout(u32::from(old.0) + 10))
            .save_resource::<Vault>("vault")
            .migrate_resource("purse", |old: Purse| Chest(u32::from(old.0) * 2))
            .migrate_resource("chest", |old: Chest| Vault(u64::from(old.0) + 1));
    });
    load(&old, &mut new).unwrap();
    assert_eq!((crops(&new), new.get::<Vault>().0), (vec![111, 2, 103], 15));
}

#[test]
fn migrations_of_parts_chain() {
    #[derive(Resource)]
    struct Level<const VERSION: u8>(u32);
    impl<const VERSION: u8> SavedPart for Level<VERSION> {
        type Saved = u32;
        fn save(world: &World) -> Option<impl Serialize> {
            world.get_resource::<Self>().map(|level| level.0)
        }
        fn restore(world: &mut World, saved: Option<u32>) {
            world.insert_resource(Self(saved.unwrap_or_default()));
        }
    }
    let mut new = sim(|app| {
        app.save_part::<Level<3>>("third")
            .migrate_part::<u32, Level<2>>("first", |old| old + 1)
            .migrate_from_part::<Level<2>, Level<3>>("second", |old| old * 10);
    });
    let first = sim(|app| _ = app.insert_resource(Level::<1>(4)).save_part::<Level<1>>("first"));
    load(&first, &mut new).unwrap();
    assert_eq!(new.get::<Level<3>>().0, 50);
    let second = sim(|app| _ = app.insert_resource(Level::<2>(7)).save_part::<Level<2>>("second"));
    load(&second, &mut new).unwrap();
    assert_eq!(new.get::<Level<3>>().0, 70);
}

#[test]
fn a_circle_of_migrations_is_refused() {
    let mut new = sim(|app| {
        app.migrate_component("sprout", |_: Sprout| Seed(0))
            .migrate_component("seed", |_: Seed| Sprout(0));
    });
    let error = load(&old_world(), &mut new).unwrap_err().to_string();
    assert!(error.contains("migrates no further"), "{error}");
}

#[test]
fn a_type_with_two_keys_is_written_once_and_read_from_either() {
    let twice = || sim(|app| _ = app.save_component::<Crop>("seed"));
    let mut first = twice();
    sow(&mut first, 2);
    assert!(first.hash().parts().all(|(key, _)| key != "seed"));

    let mut other = sim(|app| _ = app.save_component::<Seed>("seed"));
    other.world_mut().spawn(Seed(6));
    load(&other, &mut first).unwrap();
    assert_eq!(crops(&first), [6]);
    other.world_mut().spawn(Crop(1));
    assert!(load(&other, &mut twice()).unwrap_err().to_string().contains("other values"));
}

#[test]
fn a_renamed_system_keeps_its_messages_and_its_quarantine() {
    fn send(mut messages: ResMut<StepMessages<u64>>) {
        messages.write(1);
    }
    fn old_reader(_: StepReader<u64>) -> Result {
        Err("out of ink".into())
    }
    fn new_reader(mut messages: StepReader<u64>, mut tally: ResMut<Tally>) {
        messages.read().for_each(|&number| tally.add(number));
    }
    let mut old = sim(|app| {
        app.add_step_message::<u64>("numbers")
            .add_systems(GameSimulation, (send, old_reader).chain());
    });
    old.run_steps(5).unwrap();
    let mut new = sim(|app| {
        app.add_step_message::<u64>("numbers")
            .add_systems(GameSimulation, new_reader)
            .rename_system("bevy::migrations::a_renamed_system_keeps_its_messages_and_its_quarantine::old_reader", new_reader);
    });
    load(&old, &mut new).unwrap();
    new.run_steps(1).unwrap();
    assert!(only_fault(&new).who.ends_with("new_reader") && new.get::<Tally>().count == 0);
    new.world_mut().apply_command(Release::new(&only_fault(&old).who)).unwrap();
    new.run_steps(1).unwrap();
    assert_eq!(new.get::<Tally>().count, 5);
}

//! A later release of a game reads the saves of an earlier one.

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, LoadError};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Barn, Crop, bare};

fn old_save() -> Vec<u8> {
    let mut sim = bare();
    sim.save_component::<Crop>("farm.crop").save_resource::<Barn>("farm.barn");
    sim.insert_resource(Barn { grain_kg: 2.0, coins: 7 }).world_mut().spawn(Crop { height_m: 1.5 });
    farm::save(&sim)
}

fn all<C: Component + Clone>(sim: &mut Harness) -> Vec<C> {
    sim.world_mut().query::<&C>().iter(sim.world()).cloned().collect()
}

#[test]
fn types_may_be_renamed_and_gain_fields_components_and_resources() {
    #[derive(Component, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
    struct Roots(u8);
    #[derive(Component, Serialize, Deserialize, Clone, Debug, PartialEq)]
    #[require(Roots)]
    struct Plant {
        #[serde(default)]
        pests: u32,
        height_m: f64,
    }
    #[derive(Resource, Serialize, Deserialize, Clone, Default)]
    struct Debt(u32);
    let mut sim = bare();
    sim.save_component::<Plant>("farm.crop")
        .save_component::<Roots>("farm.roots")
        .save_resource::<Barn>("farm.barn")
        .save_resource::<Debt>("farm.debt")
        .insert_resource(Debt(9));
    farm::load(&mut sim, &old_save()).unwrap();
    assert_eq!(all::<Plant>(&mut sim), [Plant { pests: 0, height_m: 1.5 }]);
    assert_eq!((all::<Roots>(&mut sim), sim.get::<Debt>().0), (vec![Roots(0)], 0));
}

#[test]
fn components_and_resources_migrate_to_new_keys() {
    #[derive(Component, Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct HeightCm(u32);
    #[derive(Resource, Serialize, Deserialize, Clone, Default)]
    struct Purse(u64);
    let mut sim = bare();
    sim.save_component::<HeightCm>("farm.height")
        .migrate_component("farm.crop", |old: Crop| HeightCm((old.height_m * 100.0) as u32))
        .save_resource::<Purse>("farm.purse")
        .migrate_resource("farm.barn", |old: Barn| Purse(old.coins));
    farm::load(&mut sim, &old_save()).unwrap();
    assert_eq!((all::<HeightCm>(&mut sim), sim.get::<Purse>().0), (vec![HeightCm(150)], 7));
    let keys: Vec<String> = sim.hash().parts().map(|it| it.0.to_owned()).collect();
    assert!(keys.contains(&"farm.height".into()) && !keys.contains(&"farm.crop".into()));
}

#[test]
fn a_part_is_dropped_only_on_request_or_if_it_is_empty() {
    let mut sim = bare();
    sim.save_resource::<Barn>("farm.barn");
    let refusal = farm::load(&mut sim, &old_save());
    assert!(matches!(refusal, Err(LoadError::UnknownPart(key)) if key == "farm.crop"));
    farm::load(&mut sim, &farm::save(&farm::fallow())).unwrap();
    farm::load(sim.drop_saved("farm.crop"), &old_save()).unwrap();
    assert_eq!(sim.get::<Barn>().coins, 7);
}

#[test]
fn a_migration_to_a_type_that_is_not_saved_is_refused() {
    let mut sim = bare();
    sim.drop_saved("farm.barn").migrate_component("farm.crop", |old: Crop| old);
    let refusal = farm::load(&mut sim, &old_save()).unwrap_err().to_string();
    assert!(refusal.contains("farm.crop") && refusal.contains("not saved"), "{refusal}");
}

//! A comparison of two states names the part, the entity, the field and both values.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::serde_json::{json, to_value};
use bevy_simloop::{Harness, Snapshot, StateDiff, verify};
use serde::{Deserialize, Serialize};

use crate::farm::{self, Crop};

#[derive(Component, Serialize, Deserialize, Clone, Default)]
struct Cart {
    at: [i32; 2],
    cargo: Vec<Sack>,
    task: Task,
    prices: BTreeMap<String, f32>,
    wear: f64,
}

#[derive(Serialize, Deserialize, Clone)]
struct Sack {
    kg: u32,
}

#[derive(Serialize, Deserialize, Clone, Default)]
enum Task {
    #[default]
    Idle,
    Haul {
        to: u8,
    },
}

fn with_cart() -> (Harness, Entity) {
    let mut sim = farm::fallow();
    sim.save_component::<Cart>("farm.cart");
    let cargo = vec![Sack { kg: 5 }, Sack { kg: 6 }];
    let prices = [("rye", 0.1), ("oats", 2.0)].map(|(grain, price)| (grain.into(), price)).into();
    let cart = Cart { cargo, prices, wear: f64::NAN, ..Cart::default() };
    let cart = sim.world_mut().spawn((cart, Name::new("Old \"Bess\""))).id();
    sim.finish_loading();
    (sim, cart)
}

fn diff_of(sim: &mut Harness, change: impl FnOnce(&mut World)) -> StateDiff {
    let before = Snapshot::capture(sim.world()).unwrap();
    change(sim.world_mut());
    let after = Snapshot::capture(sim.world()).unwrap();
    let diff = StateDiff::between(&before, &after, sim.world());
    // A program that doesn't know the types says the same.
    assert_eq!(StateDiff::between(&before, &after, &World::new()), diff);
    diff
}

#[test]
fn it_follows_fields_lists_maps_and_variants_of_a_games_own_type() {
    let (mut sim, cart) = with_cart();
    assert_eq!(diff_of(&mut sim, |_| {}).to_string(), "the states are equal");
    let diff = diff_of(&mut sim, |world| {
        let mut cart = world.get_mut::<Cart>(cart).unwrap();
        (cart.at, cart.cargo[1].kg, cart.task) = ([0, -3], 9, Task::Haul { to: 2 });
        cart.prices.insert("new barley".into(), 0.3);
        cart.prices.insert("rye".into(), f32::INFINITY);
    });
    let expected = r#"farm.cart: 5 differences
  #1 "Old \"Bess\"" at: [0,0] -> [0,-3]
  #1 "Old \"Bess\"" cargo[1].kg: 6 -> 9
  #1 "Old \"Bess\"" task: "Idle" -> {"Haul":{"to":2}}
  #1 "Old \"Bess\"" prices.rye: 0.1 -> "inf"
  #1 "Old \"Bess\"" prices["new barley"]: absent -> 0.3"#;
    assert_eq!(diff.to_string(), expected);
    assert_eq!(
        to_value(&diff.parts[0].changes[1]).unwrap(),
        json!({ "entity": 1, "name": "Old \"Bess\"", "field": "cargo[1].kg", "a": 6, "b": 9 })
    );
}

#[test]
fn it_names_resources_and_entities_that_come_and_go() {
    let (mut sim, cart) = with_cart();
    let text = diff_of(&mut sim, |world| {
        world.despawn(cart);
        world.spawn(Crop { height_m: 0.5 });
        world.resource_mut::<farm::Barn>().grain_kg = -0.0;
    })
    .to_string();
    for line in [
        r#"#1 "Old \"Bess\"" exists: true -> absent"#,
        "#2 exists: absent -> true",
        "farm.barn: 1 difference\n  grain_kg: 0.0 -> -0.0",
        r#"#2: absent -> {"height_m":0.5}"#,
    ] {
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
}

#[test]
fn it_stays_short_when_thousands_differ() {
    let mut sim = farm::fallow();
    sim.world_mut().spawn_batch((0..3000).map(|_| Crop { height_m: 0.0 }));
    let diff = diff_of(sim.finish_loading(), |world| {
        world.query::<&mut Crop>().iter_mut(world).for_each(|mut crop| crop.height_m = 1.0);
    });
    let text = diff.to_string();
    assert_eq!((diff.parts[0].count, text.lines().count()), (3000, 7));
    assert!(text.ends_with("#5 height_m: 0.0 -> 1.0\n  and 2995 more"), "{text}");
}

#[test]
fn children_in_another_order_differ() {
    let mut sim = farm::fallow();
    let [parent, a, b] = [(); 3].map(|()| sim.world_mut().spawn(Crop { height_m: 0.0 }).id());
    sim.world_mut().entity_mut(parent).add_children(&[a, b]);
    let diff = diff_of(sim.finish_loading(), |world| {
        world.entity_mut(a).remove::<ChildOf>().insert(ChildOf(parent));
    });
    assert!(diff.to_string().starts_with("child_of: 1 difference\n  the same values in another"));
}

#[test]
fn verify_names_the_first_entity_and_field() {
    let wears = |mut carts: Query<&mut Cart>, mut trips: Local<u32>| {
        *trips += 1;
        carts.iter_mut().for_each(|mut cart| cart.cargo = vec![Sack { kg: *trips }]);
    };
    let verdict = verify(40, |app| {
        app.save_component::<Cart>("farm.cart").add_systems(GameSimulation, wears);
        app.world_mut().spawn((Cart::default(), Name::new("Bess")));
        Ok(())
    });
    let text = verdict.unwrap().to_string();
    assert!(text.contains(r#"in farm.cart, #1 "Bess" cargo[0].kg: "#), "{text}");
    assert!(text.contains(" -> 1\n"), "{text}");
}

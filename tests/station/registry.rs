//! Which things tick: registration, capacity and quarantine.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::Preview;
use bevy_simloop::prelude::*;
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rig::{Rig, row};

/// Counts its turns, and gives off 1 J in each, even the one that it panics in.
#[derive(Component, Serialize, Deserialize, Clone, Default)]
#[serde(default)]
struct Counter {
    turns: u32,
    panics_in: u32,
    breeds: bool,
}

impl Thing for Counter {
    const KIND: &'static str = "counter";
    const BATCH: usize = 16;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        self.turns += 1;
        turn.heat(1.0);
        if self.breeds {
            turn.spawn(turn.pos(), Self::default());
        }
        assert!(self.turns != self.panics_in, "a broken counter");
    }
}

fn add_counter(app: &mut App) {
    app.insert_resource(Pool::new(3)).add_thing::<Counter>();
}

fn counters(keys: &str) -> Rig {
    Rig::with(&row(".", keys), &add_counter)
}

/// Each counter's turns, in id order.
fn turns(rig: &Rig) -> Vec<u32> {
    let all = rig.get::<SimIds>().iter().filter_map(|(_, it)| rig.world().get::<Counter>(it));
    all.map(|counter| counter.turns).collect()
}

#[test]
fn only_registered_things_tick_and_each_once() {
    let mut rig = counters("");
    let (world, at) = (rig.world_mut(), Pos::new(1, 1, 0));
    let [twice, dropped, dying] =
        [(); 3].map(|()| world.spawn_thing(at, Counter::default()).unwrap());
    let idle = world.spawn((Counter::default(), Place(at))).id();
    world.register_thing(twice).unwrap();
    assert!(world.deregister_thing(dropped) && !world.deregister_thing(dropped));
    world.entity_mut(dying).insert(Destroying);
    assert_eq!(turns(rig.ticks(3)), [3, 0, 0, 0]);

    let removed = rig.world_mut().remove_things_where(|it| it.get::<Counter>().unwrap().turns > 0);
    assert_eq!(removed, [twice]);
    rig.world_mut().register_thing(idle).unwrap();
    assert_eq!(turns(rig.reloaded(&add_counter).ticks(1)), [3, 0, 0, 1]);
}

#[test]
fn what_cannot_tick_is_not_admitted() {
    let mut rig = counters("");
    let (before, world) = (rig.hash(), rig.world_mut());
    assert_eq!(
        world.spawn_thing([1, 1], (Counter::default(), Preview)),
        Err(RegisterError::Preview)
    );
    let dying = world.spawn_thing([1, 1], (Counter::default(), Destroying));
    assert_eq!(dying, Err(RegisterError::Destroying));
    assert_eq!(world.spawn_thing([1, 1], Device::new(1.0)), Err(RegisterError::NoKind));
    let preview = world.spawn((Counter::default(), Place([1, 1].into()), Preview)).id();
    assert_eq!(world.register_thing(preview), Err(RegisterError::Preview));
    assert_eq!(rig.hash(), before);
    assert_eq!(rig.ticks(1).world().get::<Counter>(preview).unwrap().turns, 0);
}

#[test]
fn going_past_the_capacity_is_a_typed_error_that_changes_nothing() {
    let mut rig = counters("thing = [{ kind = 'counter', count = 32768 }]");
    let before = rig.hash();
    let refused = rig.world_mut().spawn_thing([1, 1], Counter::default());
    assert!(matches!(refused, Err(RegisterError::Full { capacity: 32_768, .. })));
    for capacity in [32_767, (1 << 24) + 1] {
        let refused = rig.get_mut::<Things>().set_capacity(capacity);
        assert_eq!(refused, Err(RegisterError::Capacity(capacity)));
    }
    assert_eq!(rig.hash(), before);
    rig.get_mut::<Things>().set_capacity(1 << 24).unwrap();
    rig.world_mut().spawn_thing([1, 1], Counter::default()).unwrap();
    rig.ticks(1).shows("gas.heat_j", 32_769.0);
}

#[test]
fn a_registration_during_a_tick_counts_from_the_next() {
    let mut rig = Rig::with(&row(".", ""), &|app| {
        add_counter(app);
        let spawn = |world: &mut World| _ = world.spawn_thing([1, 1], Counter::default()).unwrap();
        app.add_systems(Tick, spawn.in_set(Hook::Before(Phase::Mix)));
    });
    assert_eq!(turns(rig.ticks(3)), [2, 1, 0]);
}

#[test]
fn a_thing_that_spawns_past_the_capacity_is_named_and_ticks_on() {
    let mut rig = counters(
        "max_things = 3\nthing = [{ kind = 'counter', name = 'hen', at = [1, 1], breeds = true }]",
    );
    assert_eq!(turns(rig.ticks(4)), [4, 3, 2]);
    assert_eq!(rig.shows("faults.0.count", 2.0).read("faults.0.who"), "hen");
}

#[test]
fn things_that_panic_are_quarantined_alone_until_released_even_across_a_save() {
    let mut rig = counters(
        "thing = [
            { kind = 'counter', count = 20 },
            { kind = 'counter', name = 'first', at = [1, 1], panics_in = 1, breeds = true },
            { kind = 'counter', name = 'next', at = [1, 1], panics_in = 1 },
            { kind = 'counter', count = 80 },
        ]",
    );
    assert_eq!(turns(rig.ticks(3)), [&[3; 20][..], &[1, 1], &[3; 80]].concat());
    rig.shows("gas.heat_j", 300.0).shows("faults.0.count", 1.0).says("faults.0.quarantined", true);
    assert_eq!([rig.read("faults.0.who"), rig.read("faults.1.who")], ["first", "next"]);
    assert!(rig.read("faults.0.message").as_str().unwrap().starts_with("a broken counter"));

    let mut rig = rig.reloaded(&add_counter);
    rig.send(json!({ "do": "release", "name": "next" })).ticks(1);
    assert_eq!(turns(&rig)[19..23], [4, 1, 2, 4]);
}

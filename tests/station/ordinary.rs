//! Ordinary Bevy code on things: kinds that require kinds, disabling, and observers that panic.

use std::collections::BTreeMap;

use bevy_app::App;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::*;
use bevy_simloop::{Verdict, Verifier};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rig::{Rig, add_station, row};

fn verdict(scenario: &str, ticks: u64, extend: &dyn Fn(&mut App)) -> Verdict {
    let scenario = Scenario::parse("test.toml", scenario).unwrap();
    let build = |app: &mut App| {
        extend(add_station(app));
        Ok(scenario.set_up(app.world_mut()).map(drop)?)
    };
    Verifier::new(ticks).every_step(true).run(build).unwrap()
}

#[derive(Component, Serialize, Deserialize, Clone, Default)]
#[require(Crew = tired())]
#[serde(default)]
struct Miner {
    skill: f64,
    claims: BTreeMap<Pos, u32>,
    debts: BTreeMap<SimId, u32>,
}

fn tired() -> Crew {
    let mut crew = Crew::default();
    crew.health = 0.5;
    crew
}

impl Thing for Miner {
    const KIND: &'static str = "miner";
    type Needs = ();

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "skill": self.skill, "claimed": self.claims.get(&Pos::new(1, 1, 0)) })
    }
}

const MINER: &str = "thing = [{ kind = 'miner', name = 'm', at = [1, 1], skill = 2, \
    o2_mol_per_s = 0.125, claims = { '[1, 1]' = 3 }, debts = { 1 = 4 } }]";

#[test]
fn a_kind_that_requires_another_has_both_sets_of_keys() {
    let mut rig = Rig::with(&row("..", MINER), &|app| _ = app.add_thing::<Miner>());
    assert_eq!(rig.read("m.kind"), "miner");
    rig.shows("m.skill", 2.0).shows("m.health", 0.5);
    rig.send(json!({ "do": "set", "name": "m", "health": 0.25, "skill": 3 }));
    rig.shows("m.skill", 3.0).shows("m.health", 0.25).shows("m.claimed", 3.0);
    let miner = rig.entity("m");
    assert_eq!(rig.world().get::<Crew>(miner).unwrap().o2_mol_per_s, 0.125);

    let before = rig.hash();
    for (keys, cause) in [
        (json!({ "do": "set", "name": "m", "skill": 9, "health": 2 }), "health: 2 is not a share"),
        (json!({ "do": "set", "name": "m", "helth": 1 }), "did you mean `health`?"),
        (json!({ "do": "spawn", "kind": "miner", "at": [1, 1], "health": -1 }), "is negative"),
    ] {
        let error = rig.world_mut().apply_command(keys).unwrap_err().to_string();
        assert!(error.contains(cause) && rig.hash() == before, "{error}");
    }
}

#[test]
fn a_kind_may_also_be_saved_under_a_key_of_its_own() {
    let orders: [fn(&mut App); 2] = [
        |app| _ = app.save_component::<Miner>("mine").add_thing::<Miner>(),
        |app| _ = app.add_thing::<Miner>().save_component::<Miner>("mine"),
    ];
    for (writer, reader) in [(0, 0), (0, 1), (1, 0)] {
        let rig = Rig::with(&row("..", MINER), &orders[writer]);
        rig.reloaded(&orders[reader]).shows("m.skill", 2.0);
    }
}

const POWERED: &str = "cable = [{ from = [1, 1], to = [2, 1] }]
    thing = [
        { kind = 'generator', name = 'g', at = [1, 1], watts = 500 },
        { kind = 'battery', name = 'b', at = [1, 1], capacity_j = 1e6, max_w = 100 },
        { kind = 'load', name = 'lamp', at = [2, 1], watts = 100, heat_ratio = 1 },
        { kind = 'load', name = 'fan', at = [2, 1], watts = 50 },
    ]";

fn named(world: &World, name: &str) -> Option<Entity> {
    let mut all = world.resource::<SimIds>().iter().map(|(_, entity)| entity);
    all.find(|&entity| world.get::<Name>(entity).is_some_and(|own| own.as_str() == name))
}

#[derive(Component, Serialize, Deserialize, Clone, Default)]
struct Stowed;

/// Disables each thing in turn for five ticks.
fn take_turns<Marker: Component + Default>(world: &mut World) {
    let tick = world.resource::<TickCounter>().count();
    let thing = named(world, ["lamp", "g", "b", "fan"][(tick / 6 % 4) as usize]).unwrap();
    match tick % 6 {
        0 => _ = world.entity_mut(thing).insert(Marker::default()),
        5 => _ = world.entity_mut(thing).remove::<Marker>(),
        _ => {}
    }
}

#[test]
fn a_disabled_thing_takes_no_part() {
    let markers: [fn(&mut App); 2] = [
        |app| _ = app.add_systems(Tick, take_turns::<Disabled>.in_set(Phase::Finish)),
        |app| {
            app.world_mut().register_disabling_component::<Stowed>();
            app.save_component::<Stowed>("stowed")
                .add_systems(Tick, take_turns::<Stowed>.in_set(Phase::Finish));
        },
    ];
    for marker in markers {
        let mut rig = Rig::with(&row("..", POWERED), &marker);
        rig.ticks(2).shows("lamp.received_w", 0.0).shows("g.output_w", 150.0);
        let mut reloaded = rig.reloaded(&marker);
        for rig in [&mut rig, &mut reloaded] {
            rig.send(json!({ "do": "set", "name": "lamp", "watts": 200 }));
            rig.ticks(5).shows("lamp.received_w", 200.0).ticks(20);
        }
        assert_eq!(rig.hash(), reloaded.hash());
        let verdict = verdict(&row("..", POWERED), 30, &marker);
        assert!(verdict.passed(), "{verdict}");
    }
}

#[test]
fn a_sparse_disabling_component_is_refused() {
    #[derive(Component)]
    #[component(storage = "SparseSet")]
    struct Hidden;
    let mut rig = Rig::with(&row("..", POWERED), &|app| {
        app.world_mut().register_disabling_component::<Hidden>()
    });
    rig.run_ticks(1).unwrap();
    let fault = rig.get::<Faults>().iter().find(|fault| fault.who.contains("dispatch")).unwrap();
    assert!(fault.message.contains("so should every disabling component"), "{fault:?}");
}

#[test]
fn an_observer_that_panics_leaves_the_caches_right() {
    fn fails<E: bevy_ecs::event::EventPattern>(
        _: On<E>,
        clock: Res<SimClock>,
        load: Res<bevy_simloop::Restoring>,
    ) {
        assert!(clock.step() == 0 || load.is_active(), "a short circuit");
    }
    let events = "event = [
        { tick = 2, do = 'remove', name = 'lamp' },
        { tick = 3, do = 'spawn', kind = 'load', name = 'lamp', at = [1, 1], watts = 70, heat_ratio = 1 },
        { tick = 5, do = 'set', name = 'fan', watts = 20, at = [1, 1] },
    ]";
    let observers: [fn(&mut App); 4] = [
        |app| _ = app.add_observer(fails::<Remove<Device>>),
        |app| _ = app.add_observer(fails::<Discard<Place>>),
        |app| _ = app.add_observer(fails::<Add<Name>>),
        |app| _ = app.add_observer(fails::<Add<Registered>>),
    ];
    let scenario = row("..", &format!("{POWERED}\n{events}"));
    for observer in observers {
        let verdict = verdict(&scenario, 12, &observer);
        assert!(verdict.agrees() && !verdict.faults.is_empty(), "{verdict}");
        let mut rig = Rig::with(&scenario, &observer);
        rig.run_ticks(8).unwrap();
        assert_eq!(rig.get::<Things>().len(), rig.world().by_id::<Registered>().count());
        assert_eq!(rig.read("lamp.kind"), "load");
    }
}

#[derive(Component, Serialize, Deserialize, Clone)]
struct Drill {
    depth: u32,
}

impl Thing for Drill {
    const KIND: &'static str = "drill";
    type Needs = ();

    fn tick(&mut self, (): (), _: &mut Turn) {
        self.depth += 1;
    }
}

/// The first release wrote such a type under both keys, and could not load it. Never change these
/// files. A drill began at depth 10 and was saved after three ticks; the journal goes on from there
/// for six, and spawns a second drill at depth 100 after two.
#[test]
fn the_first_releases_files_with_a_doubled_key_open() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1-doubled-key");
    let depths = |rig: &Rig| -> Vec<u32> {
        rig.world().by_id::<Drill>().map(|(_, drill)| drill.depth).collect()
    };
    let mut rig = Rig::with("", &|app| {
        app.save_component::<Drill>("mine.drill").add_thing::<Drill>();
    });
    let save = bevy_simloop::Snapshot::open(format!("{folder}/drill.simsave")).unwrap();
    save.restore(rig.world_mut()).unwrap();
    assert_eq!(depths(rig.ticks(1)), [14]);
    bevy_simloop::replay(&mut rig, format!("{folder}/drill.journal")).unwrap();
    assert_eq!(depths(&rig), [19, 104]);
}

#[test]
fn an_effect_that_despawns_its_thing_and_fails_is_named_by_id() {
    #[derive(Component, Serialize, Deserialize, Clone)]
    struct Fuse {}
    impl Thing for Fuse {
        const KIND: &'static str = "fuse";
        type Needs = ();

        fn tick(&mut self, (): (), turn: &mut Turn) {
            turn.effect(|fuse: Entity, world: &mut World| assert!(!world.despawn(fuse), "blown"));
        }
    }
    let scenario =
        row("..", "thing = [{ kind = 'fuse', at = [1, 1] }, { kind = 'fuse', at = [2, 1] }]");
    let mut rig = Rig::with(&scenario, &|app| _ = app.add_thing::<Fuse>());
    let names: Vec<_> = rig.ticks(2).get::<Faults>().iter().map(|fault| &fault.who).collect();
    assert_eq!(names, ["the despawned thing #1", "the despawned thing #2"]);
}

#[test]
fn a_load_that_is_taken_back_counts_no_quarantined_thing_again() {
    let build = |app: &mut App| {
        app.add_thing::<Miner>().filter_things::<Miner>(|_| panic!("a cave-in"));
    };
    let mut rig = Rig::with(&row("..", MINER), &|app| {
        build(app);
        app.add_observer(|_: On<Add<Battery>>| -> () { panic!("a short circuit") });
    });
    let other = Rig::with(&row("..", POWERED), &build);
    let before = rig.ticks(2).read("faults");
    let save = bevy_simloop::Snapshot::capture(other.world()).unwrap();
    assert!(save.restore(rig.world_mut()).is_err() && before[0]["count"] == 1);
    assert_eq!(rig.read("faults"), before);
}

#[test]
fn a_device_that_is_picked_up_has_no_power_with_or_without_a_load() {
    let mut rig = Rig::new(&row("..", POWERED));
    let lamp = rig.ticks(2).says("lamp.powered", true).entity("lamp");
    rig.world_mut().deregister_thing(lamp);
    rig.world_mut().entity_mut(lamp).remove::<Place>();
    let mut reloaded = rig.reloaded(&|_| {});
    assert_eq!(rig.ticks(2).hash(), reloaded.ticks(2).hash());
    assert!(!rig.world().get::<Intake>(lamp).unwrap().is_powered());
}

#[test]
fn a_thing_from_the_last_tick_is_still_a_newcomer_after_a_load() {
    let add = |app: &mut App| {
        let spawn = |world: &mut World| _ = world.spawn_thing([1, 1], Sensor::default()).unwrap();
        app.add_systems(Tick, spawn.in_set(Phase::Finish));
    };
    let mut rig = Rig::with(&row(".", ""), &add);
    let mut reloaded = rig.ticks(3).reloaded(&add);
    for world in [rig.world_mut(), reloaded.world_mut()] {
        assert_eq!(world.query_filtered::<(), Ticking>().iter(world).count(), 2);
    }
}

//! What a user's kind can read and do in its turn.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rig::{CELL_MOLES, Rig, row};

#[derive(Resource, Default)]
struct Log(Vec<u64>);

#[derive(Resource)]
struct Appetite(f64);

#[derive(Component, Serialize, Deserialize, Clone, Default)]
struct Age(u32);

/// Draws oxygen and keeps it, and despawns when it gets none.
#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Age)]
struct Rust {
    moles: f64,
    #[serde(default)]
    got: f64,
}

struct Sign(u64);

impl Effect for Sign {
    fn apply(self, _: Entity, world: &mut World) {
        world.resource_mut::<Log>().0.push(self.0);
    }
}

impl Thing for Rust {
    const KIND: &'static str = "rust";
    const BATCH: usize = 2;
    type Needs = (&'static mut Age, Res<'static, Appetite>);

    fn tick(&mut self, (age, appetite): (&mut Age, &Appetite), turn: &mut Turn) {
        age.0 += 1;
        turn.draw(turn.table().gas("o2").unwrap(), self.moles * appetite.0);
        turn.effect(Sign(turn.id().get()));
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        self.got += air.total_moles();
        if air.total_moles() == 0.0 {
            turn.despawn();
        }
    }

    fn readings(&self, thing: EntityRef, _: &World) -> Value {
        json!({ "got": self.got, "age": thing.get::<Age>().unwrap().0 })
    }
}

fn add_rust(app: &mut App) {
    app.insert_resource(Pool::new(3)).init_resource::<Log>().insert_resource(Appetite(2.0));
    app.save_component::<Age>("test.age").add_thing::<Rust>();
}

#[test]
fn draws_share_what_there_is_and_each_thing_learns_its_part() {
    let things = "thing = [
        { kind = 'rust', name = 'a', at = [1, 1], moles = 5 },
        { kind = 'rust', name = 'b', at = [1, 1], moles = 15 },
    ]";
    let mut rig = Rig::with(&row(".", things), &add_rust);
    let oxygen = 0.21 * CELL_MOLES;
    rig.ticks(1).shows("a.got", 10.0).shows("b.got", 30.0).shows("gas.added_moles", -40.0);
    rig.ticks(1).shows("a.got", oxygen / 4.0).shows("b.got", oxygen * 0.75).shows("a.age", 2.0);
    assert!(rig.ticks(2).shows("gas.moles.o2", 0.0).get::<Things>().is_empty());
}

#[test]
fn effects_of_a_users_type_are_applied_in_id_order_whatever_the_tables() {
    let things = "thing = [
        { kind = 'rust', count = 40, moles = 0.1 },
        { kind = 'rust', name = 'apart', at = [1, 1], moles = 0.1 },
        { kind = 'rust', count = 40, moles = 0.1 },
    ]";
    let mut rig = Rig::with(&row("...", things), &add_rust);
    let log = &rig.ticks(1).get::<Log>().0;
    assert!(log.len() == 81 && log.is_sorted(), "{log:?}");
}

/// Builds on device heat, emits hydrogen while it works, and switches off above its pressure.
#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Device = Device::new(100.0).with_heat_ratio(0.5))]
struct Electrolyser {
    most_kpa: f64,
}

impl Thing for Electrolyser {
    const KIND: &'static str = "electrolyser";
    const PHASE: Phase = Phase::Sky;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.device_heat();
        if turn.is_working() {
            let gas = turn.table().gas("h2").unwrap();
            turn.emit(&Air::from_moles(turn.table(), [(gas, 1.0)], 293.15).unwrap());
        }
        turn.switch(turn.pressure_kpa() < self.most_kpa);
    }
}

#[test]
fn a_users_device_knows_its_power_in_any_phase_and_after_a_load() {
    let keys = "cable = [{ from = [0, 1], to = [1, 1] }]
        thing = [
            { kind = 'generator', at = [1, 1], watts = 300 },
            { kind = 'electrolyser', name = 'e', at = [1, 1], most_kpa = 102.5, watts = 200 },
            { kind = 'electrolyser', at = [0, 1], most_kpa = 1 },
        ]";
    let add = |app: &mut App| _ = app.add_thing::<Electrolyser>();
    let mut rig = Rig::with(&row(".", keys), &add);
    rig.ticks(1).shows("gas.added_moles", 0.0);
    rig.ticks(1).reloaded(&add).ticks(1).shows("gas.heat_j", 100.0).shows("gas.moles.h2", 2.0);
    rig.ticks(8).shows("gas.vented_moles", 9.0).shows("gas.moles.h2", 5.0).says("e.powered", false);
}

/// Gives its device's heat unless it rests, and may panic after that.
#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Device = Device::new(2.0).with_heat_ratio(1.0))]
struct Bulb {
    rests: bool,
    bursts_in: u32,
}

impl Thing for Bulb {
    const KIND: &'static str = "bulb";
    const BATCH: usize = 700;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        if !self.rests {
            turn.device_heat();
        }
        self.bursts_in -= 1;
        assert!(self.bursts_in > 0, "it burst");
    }
}

#[test]
fn only_the_devices_that_rest_or_panic_give_no_heat() {
    let keys = "cable = [{ from = [1, 1], to = [40, 1] }]
        thing = [{ kind = 'generator', at = [1, 1], watts = 1e6 }]";
    let mut rig = Rig::with(&row(&".".repeat(40), keys), &|app| _ = app.add_thing::<Bulb>());
    let bursts = [0, 1, 255, 256, 300, 511, 699, 700, 1499];
    let (rests, mut heating) = (|index: i32| index % 7 == 3, 0.0);
    for index in 0..1500 {
        let bursts_in = if bursts.contains(&index) { 2 } else { 9 };
        let bulb = Bulb { rests: rests(index), bursts_in };
        rig.world_mut().spawn_thing([1 + index / 5 % 40, 1], bulb).unwrap();
        heating += f64::from(!rests(index) && bursts_in > 2);
    }
    assert_eq!(rig.ticks(2).number("gas.heat_j"), heating);
    assert_eq!(rig.ticks(1).number("gas.heat_j"), 2.0 * heating);
    assert_eq!(rig.get::<Faults>().iter().len(), bursts.len());
}

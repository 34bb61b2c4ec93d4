//! The colony's four kinds of thing.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::input::{amount, share};
use bevy_simloop::serde_json::{Value, json};
use bevy_simloop::station::{Air, Device, Thing, ThingAppExt, Turn};
use serde::{Deserialize, Serialize};

use crate::state::{Goods, Policy, Stores};

#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Device = Device::new(200.0).with_heat_ratio(0.5))]
struct Plant {
    #[serde(deserialize_with = "amount")]
    co2_mol_per_s: f64,
    #[serde(default, deserialize_with = "amount")]
    mass_kg: f64,
}

impl Thing for Plant {
    const KIND: &'static str = "plant";
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.device_heat();
        if let Some(co2) = turn.table().gas("co2").filter(|_| turn.is_working()) {
            turn.draw(co2, self.co2_mol_per_s * turn.dt_s());
        }
    }

    fn granted(&mut self, co2: &Air, _: &mut Turn) {
        self.mass_kg += 0.012 * co2.total_moles();
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "mass_kg": self.mass_kg })
    }
}

#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Device = Device::new(2000.0).with_heat_ratio(1.0))]
struct Heater {
    target_k: f64,
}

impl Thing for Heater {
    const KIND: &'static str = "heater";
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.device_heat();
        turn.switch(turn.temperature_k() < self.target_k);
    }
}

#[derive(Component, Serialize, Deserialize, Clone)]
#[require(Device = Device::new(1500.0).with_heat_ratio(0.3))]
struct Drill {
    ore: Goods,
    #[serde(default)]
    progress: f64,
}

impl Thing for Drill {
    const KIND: &'static str = "drill";
    type Needs = Res<'static, Policy>;

    fn tick(&mut self, policy: &Policy, turn: &mut Turn) {
        turn.device_heat();
        if turn.is_working() && !policy.curfew {
            self.progress += turn.random("drill").unit() * 0.1;
        }
        if self.progress >= 1.0 {
            self.progress = 0.0;
            let ore = self.ore;
            turn.effect(move |_: Entity, world: &mut World| {
                *world.resource_mut::<Stores>().0.entry(ore).or_default() += 1;
            });
        }
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "progress": self.progress })
    }
}

#[derive(Component, Serialize, Deserialize, Clone)]
struct Bunk {
    #[serde(deserialize_with = "share")]
    comfort: f64,
    #[serde(default)]
    usable: bool,
}

impl Thing for Bunk {
    const KIND: &'static str = "bunk";
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        self.usable = turn.pressure_kpa() > 60.0 && self.comfort > 0.0;
    }
}

pub fn plugin(app: &mut App) {
    app.add_thing::<Plant>().add_thing::<Heater>().add_thing::<Drill>().add_thing::<Bunk>();
}

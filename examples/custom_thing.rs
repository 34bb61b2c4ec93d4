//! Adds a kind of thing, a plant, and reuses the whole command line with it.
//!
//! With no arguments it runs a greenhouse, where only the plant on the cable grows. Otherwise it
//! is `simloop` with plants: `cargo run --example custom_thing -- verify`.

use std::process::ExitCode;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::input::amount;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::{Air, Device, Thing, ThingAppExt, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Its fields are its keys. Requiring a `Device`, its lamp, adds `watts`, `on` and `priority`.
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

    /// It keeps the carbon of what it was granted, and gives the oxygen back.
    fn granted(&mut self, co2: &Air, turn: &mut Turn) {
        self.mass_kg += 0.012 * co2.total_moles();
        let oxygen = turn.table().gas("o2").map(|gas| (gas, co2.total_moles()));
        if let Ok(air) = Air::from_moles(turn.table(), oxygen, turn.temperature_k()) {
            turn.emit(&air);
        }
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "mass_kg": self.mass_kg })
    }
}

fn plants(app: &mut App) {
    app.add_thing::<Plant>();
}

const GREENHOUSE: &str = "
ticks = 600
cable = [{ from = [1, 1] }]
thing = [
  { kind = 'generator', at = [1, 1], watts = 500 },
  { kind = 'plant', name = 'lit', at = [1, 1], co2_mol_per_s = 0.01 },
  { kind = 'plant', name = 'dark', at = [3, 1], co2_mol_per_s = 0.01 },
  { kind = 'crew', at = [2, 1] },
]
[station]
layout = '''
#####
#...#
#####
'''";

fn main() -> Result<ExitCode> {
    let greenhouse = Scenario::parse("greenhouse.toml", GREENHOUSE)?;
    Ok(Program::simloop().with_plugin(|| plants).with_demo(greenhouse).main())
}

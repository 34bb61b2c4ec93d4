//! An airlock: two doors, a vent and a sensor, worked by a controller that is a kind of thing.
//!
//! With no arguments, rules in the scenario send a rover out to an airless hangar and back.
//! Otherwise it is `simloop` with airlocks: `cargo run --example airlock -- serve`.

use std::process::ExitCode;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::cli::Program;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::{Device, Others, Pos, Sensor, Thing, ThingAppExt, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Side {
    Inside,
    Outside,
}

#[derive(Component, Serialize, Deserialize, Clone)]
struct Airlock {
    inner_door: Pos,
    outer_door: Pos,
    /// The names of the things in the chamber.
    vent: String,
    sensor: String,
    /// The chamber's pressure at which the inner door may open.
    safe_kpa: f64,
    wanted: Side,
    open_to: Option<Side>,
}

impl Thing for Airlock {
    const KIND: &'static str = "airlock";
    type Needs = (Others<'static, Sensor>, Others<'static, Device>);

    fn tick(&mut self, (sensors, devices): (Others<Sensor>, Others<Device>), turn: &mut Turn) {
        let is_open = |door| turn.atmosphere().tile(door).is_open();
        // With its sensor gone, the chamber counts as empty.
        let chamber_kpa = sensors.named(&self.sensor).map_or(0.0, |it| it.pressure_kpa(turn));
        let is_ready = match self.wanted {
            Side::Inside => !is_open(self.outer_door) && chamber_kpa >= self.safe_kpa,
            Side::Outside => !is_open(self.inner_door),
        };
        self.open_to = is_ready.then_some(self.wanted);

        for (door, side) in [(self.inner_door, Side::Inside), (self.outer_door, Side::Outside)] {
            turn.set_door(door, self.open_to == Some(side));
            // The lock keeps walkers from opening it themselves.
            turn.lock_door(door, true);
        }
        if let Some(vent) = devices.named(&self.vent) {
            turn.switch_other(vent.id(), self.wanted == Side::Inside && !is_ready);
        }
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "open_to": self.open_to })
    }
}

fn airlocks(app: &mut App) {
    app.add_thing::<Airlock>();
}

const HANGAR: &str = r#"
pipe = [{ from = [5, 1] }]
thing = [
  { kind = "airlock", name = "lock", at = [5, 1], inner_door = [4, 1], outer_door = [6, 1], vent = "vent", sensor = "chamber", safe_kpa = 100, wanted = "inside" },
  { kind = "vent", name = "vent", at = [5, 1], litres_per_s = 20, target_kpa = 101.325 },
  { kind = "tank", at = [5, 1], volume_l = 1e5, air = { pressure_kpa = 5000 } },
  { kind = "sensor", name = "chamber", at = [5, 1] },
  { kind = "sensor", name = "cabin", at = [1, 1] },
  { kind = "load", name = "rover", at = [1, 1], watts = 0 },
]
fill = [{ from = [6, 1], to = [9, 1], air = { pressure_kpa = 0 } }]
event = [
  { tick = 2, do = "walk", name = "rover", to = [5, 1] },
  { when = { value = "things.rover.at", equals = [5, 1, 0] }, once = true, do = "set", name = "lock", wanted = "outside" },
  { when = { value = "things.lock.open_to", equals = "outside" }, do = "walk", name = "rover", to = [9, 1] },
  { tick = 60, do = "walk", name = "rover", to = [5, 1] },
  { tick = 80, do = "set", name = "lock", wanted = "inside" },
  { tick = 140, do = "walk", name = "rover", to = [1, 1] },
]
expect = [
  { tick = 55, value = "things.rover.at", equals = [9, 1, 0] },
  { tick = 55, value = "things.chamber.pressure_kpa", below = 1 },
  { tick = 85, value = "things.chamber.pressure_kpa", above = 1, below = 100 },
  { tick = 140, value = "things.lock.open_to", equals = "inside" },
  { tick = 160, value = "things.rover.at", equals = [1, 1, 0] },
  { tick = 160, value = "things.cabin.pressure_kpa", above = 101 },
]

[station]
layout = """
###########
#...D.D....
###########
"""
"#;

fn main() -> Result<ExitCode> {
    let hangar = Scenario::parse("hangar.toml", HANGAR)?;
    Ok(Program::simloop().with_plugin(|| airlocks).with_demo(hangar).main())
}

#[test]
fn the_rover_goes_out_and_back_and_the_cabin_keeps_its_air() -> Result {
    use bevy_simloop::{Harness, prelude::*, station::StationPlugin};

    let mut sim = Harness::new();
    sim.add_plugins((StationPlugin, airlocks));
    let script = Scenario::parse("hangar.toml", HANGAR)?.set_up(sim.world_mut())?;
    for expectation in script.expectations() {
        let left = expectation.tick() - sim.get::<TickCounter>().count();
        sim.run_ticks(left)?;
        expectation.check(sim.world())?;
    }
    assert_eq!(sim.get::<Faults>().iter().count(), 0);
    Ok(())
}

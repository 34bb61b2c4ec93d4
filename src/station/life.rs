//! The Life and Decay phases: crew who breathe, and food that ages, by simulated time alone.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::air_spec::ROOM_TEMPERATURE_K;
use super::gas::{Air, Atmosphere};
use super::phases::Phase;
use super::things::{Thing, ThingAppExt, Turn, clamp_amount};
use crate::InputError;
use crate::input::{amount, positive, share};

const ENOUGH_O2_KPA: f64 = 16.0;
const MOST_CO2_KPA: f64 = 5.0;
const MOST_POLLUTANT_KPA: f64 = 0.5;
const COMFORT_K: [f64; 2] = [273.0, 323.0];
/// How long health takes to go its whole way: up in good air, down in air that is just short of
/// that, and down in the worst.
const RECOVERY_S: f64 = 600.0;
const SLOWEST_DEATH_S: f64 = 3600.0;
const QUICKEST_DEATH_S: f64 = 45.0;

pub(super) fn plugin(app: &mut App) {
    app.add_thing::<Crew>().add_thing::<Food>().register_type::<Crew>().register_type::<Food>();
}

/// A member of the `crew`, who turns O2 into CO2 and suffers in bad air.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[reflect(Component)]
#[serde(default)]
#[non_exhaustive]
pub struct Crew {
    /// What they breathe in good air: 0.02 by default.
    #[serde(deserialize_with = "amount")]
    pub o2_mol_per_s: f64,
    /// From 1 down to 0. The dead neither breathe nor recover.
    #[serde(deserialize_with = "share")]
    pub health: f64,
}

impl Default for Crew {
    fn default() -> Self {
        Self { o2_mol_per_s: 0.02, health: 1.0 }
    }
}

impl Thing for Crew {
    const KIND: &'static str = "crew";
    const PHASE: Phase = Phase::Life;
    const BATCH: usize = 128;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        if self.health <= 0.0 {
            return;
        }
        let (air, table) = (turn.air(), turn.table());
        let kpa_per_mol = clamp_amount(turn.pressure_kpa() / air.total_moles());
        let gases = ["o2", "co2", "pollutant"].map(|name| table.gas(name));
        let [o2, co2, pollutant] =
            gases.map(|gas| gas.map_or(0.0, |it| air.moles(it) * kpa_per_mol));
        if let Some(gas) = gases[0] {
            turn.draw(gas, self.o2_mol_per_s * turn.dt_s() * (o2 / ENOUGH_O2_KPA).min(1.0));
        }
        let rate = match harm(o2, co2, pollutant, air.temperature_k(table)) {
            None => 1.0 / RECOVERY_S,
            Some(harm) => -1.0 / SLOWEST_DEATH_S - harm * harm / QUICKEST_DEATH_S,
        };
        self.health = (self.health + rate * turn.dt_s()).clamp(0.0, 1.0);
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        convert(air, "o2", "co2", turn);
    }

    fn check(&self, world: &World) -> Result<(), InputError> {
        needs_breathing_gases(world)
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "health": self.health })
    }
}

/// How bad the worst thing about some air is, from 0 to 1, unless the air is good.
fn harm(o2_kpa: f64, co2_kpa: f64, pollutant_kpa: f64, temperature_k: f64) -> Option<f64> {
    let [coldest, hottest] = COMFORT_K;
    let good = o2_kpa >= ENOUGH_O2_KPA
        && co2_kpa < MOST_CO2_KPA
        && pollutant_kpa < MOST_POLLUTANT_KPA
        && (coldest..=hottest).contains(&temperature_k);
    let harms = [
        1.0 - o2_kpa / ENOUGH_O2_KPA,
        (co2_kpa / MOST_CO2_KPA - 1.0) / 5.0,
        (pollutant_kpa / MOST_POLLUTANT_KPA - 1.0) / 5.0,
        (coldest - temperature_k).max(temperature_k - hottest) / 150.0,
    ];
    (!good).then(|| harms.into_iter().fold(0.0, f64::max).min(1.0))
}

/// Gives back drawn air with one gas turned into as many moles of another, and the same energy.
pub(super) fn convert(drawn: &Air, from: &str, to: &str, turn: &mut Turn) {
    let mut air = *drawn;
    if let Some((from, to)) = turn.table().gas(from).zip(turn.table().gas(to)) {
        air.set_moles(to, air.moles(to) + air.moles(from));
        air.set_moles(from, 0.0);
    }
    turn.emit(&air);
}

pub(super) fn needs_breathing_gases(world: &World) -> Result<(), InputError> {
    let table = world.resource::<Atmosphere>().table();
    let lacking = || InputError::new("it needs gases called `o2` and `co2`").under("kind");
    table.gas("o2").and(table.gas("co2")).map(drop).ok_or_else(lacking)
}

/// Some `food`, which ages twice as fast for each 10 K warmer.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Food {
    /// How long it keeps at 293.15 K.
    #[serde(deserialize_with = "positive")]
    pub shelf_life_s: f64,
    /// From 1 down to 0.
    #[serde(default = "fresh", deserialize_with = "share")]
    pub freshness: f64,
}

fn fresh() -> f64 {
    1.0
}

impl Food {
    /// Fresh food.
    pub fn new(shelf_life_s: f64) -> Self {
        Self { shelf_life_s, freshness: fresh() }
    }
}

impl Thing for Food {
    const KIND: &'static str = "food";
    const PHASE: Phase = Phase::Decay;
    const BATCH: usize = 512;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        if self.freshness > 0.0 {
            let pace = libm::exp2((turn.temperature_k() - ROOM_TEMPERATURE_K) / 10.0);
            self.freshness = (self.freshness - pace * turn.dt_s() / self.shelf_life_s).max(0.0);
        }
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "freshness": self.freshness })
    }
}

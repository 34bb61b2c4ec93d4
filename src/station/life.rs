//! The Life and Decay phases: crew who breathe, and food that ages, by simulated time alone.

mod crew;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use crew::{Crew, Died, Harm};

use super::air_spec::ROOM_TEMPERATURE_K;
use super::gas::{Air, Atmosphere, Gas};
use super::phases::Phase;
use super::things::{Thing, ThingAppExt, Turn, note_conversion};
use crate::input::{positive, share};
use crate::{InputError, StepMessageAppExt};

pub(super) fn plugin(app: &mut App) {
    app.add_thing::<Crew>().add_thing::<Food>().register_type::<Crew>().register_type::<Food>();
    app.add_step_message::<Died>("station.deaths");
    note_conversion::<Crew>(app, crew::breath);
}

/// Gives back drawn air with one gas turned into as many moles of another, and the same energy.
pub(super) fn convert(drawn: &Air, gases: Option<(Gas, Gas)>, turn: &mut Turn) {
    let mut air = *drawn;
    if let Some((from, to)) = gases {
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

//! The kinds that keep a cell's air fit to breathe.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Deserializer, Serialize};

use crate::InputError;
use crate::input::amount;
use crate::station::gas::{Air, Atmosphere, CELL_VOLUME_L, Gas, GasTable};
use crate::station::life::{convert, needs_breathing_gases};
use crate::station::phases::Phase;
use crate::station::things::{Device, Port, Thing, Turn};

/// A `scrubber`: moves some gases out of its cell's air and into its pipe.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[require(Device)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Scrubber {
    /// How much air it cleans.
    #[serde(deserialize_with = "amount")]
    pub litres_per_s: f64,
    /// The names of the gases that it takes.
    #[serde(deserialize_with = "in_lower_case")]
    pub gases: Vec<String>,
}

/// Reads names in lower case, because they are part of the state's hash and their case must not
/// change it.
fn in_lower_case<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<String>::deserialize(input)?.iter().map(|name| name.to_ascii_lowercase()).collect())
}

impl Scrubber {
    /// A scrubber of this rate, for these gases.
    pub fn new(litres_per_s: f64, gases: &[&str]) -> Self {
        Self { litres_per_s, gases: gases.iter().map(|name| name.to_ascii_lowercase()).collect() }
    }
}

impl Thing for Scrubber {
    const KIND: &'static str = "scrubber";
    const PHASE: Phase = Phase::Pipes;
    const BATCH: usize = 128;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.device_heat();
        if turn.is_working() {
            let (table, at) = (turn.table(), turn.pos());
            let share = (self.litres_per_s * turn.dt_s() / CELL_VOLUME_L).clamp(0.0, 1.0);
            let listed =
                turn.air().only(table, self.gases.iter().filter_map(|name| table.gas(name)));
            turn.transfer(Port::Cell(at), Port::Pipe(at), &listed.scaled(share));
        }
    }

    fn check(&self, world: &World) -> Result<(), InputError> {
        let table = world.resource::<Atmosphere>().table();
        self.gases.iter().enumerate().try_for_each(|(index, name)| {
            table.find(name).map(drop).map_err(|error| error.under(index).under("gases"))
        })
    }
}

/// A `recycler`: turns its cell's CO2 into O2, and leaves the energy as it is. It needs no pipe.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[require(Device)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Recycler {
    /// The most that it turns.
    #[serde(deserialize_with = "amount")]
    pub mol_per_s: f64,
}

impl Recycler {
    /// A recycler of this rate.
    pub fn new(mol_per_s: f64) -> Self {
        Self { mol_per_s }
    }

    /// The gas that it takes, and the one that it gives back.
    pub(super) fn conversion(table: &GasTable) -> Option<(Gas, Gas)> {
        table.breathed.co2.zip(table.breathed.o2)
    }
}

impl Thing for Recycler {
    const KIND: &'static str = "recycler";
    const PHASE: Phase = Phase::Pipes;
    const BATCH: usize = 256;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.device_heat();
        if let Some(co2) = turn.table().breathed.co2.filter(|_| turn.is_working()) {
            turn.draw(co2, self.mol_per_s * turn.dt_s());
        }
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        convert(air, Self::conversion(turn.table()), turn);
    }

    fn check(&self, world: &World) -> Result<(), InputError> {
        needs_breathing_gases(world)
    }
}

/// A `cooler`: takes heat from its cell and radiates it away. It needs no pipe.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[require(Device)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Cooler {
    /// The most heat that it takes.
    #[serde(deserialize_with = "amount")]
    pub cooling_w: f64,
    /// The temperature that it never goes below.
    #[serde(deserialize_with = "amount")]
    pub target_k: f64,
}

impl Cooler {
    /// A cooler of this power and target.
    pub fn new(cooling_w: f64, target_k: f64) -> Self {
        Self { cooling_w, target_k }
    }
}

impl Thing for Cooler {
    const KIND: &'static str = "cooler";
    const PHASE: Phase = Phase::Pipes;
    const BATCH: usize = 1024;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.device_heat();
        if turn.is_working() {
            turn.cool(self.cooling_w * turn.dt_s(), self.target_k);
        }
    }
}

//! The crew: what they breathe, what harms them, and their death.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::{convert, needs_breathing_gases};
use crate::input::{amount, positive, share};
use crate::station::gas::{Air, Atmosphere, Breathed, CELL_VOLUME_L, Gas, GasTable};
use crate::station::phases::Phase;
use crate::station::pos::Pos;
use crate::station::things::{Thing, Turn, clamp_amount};
use crate::station::walking::Walker;
use crate::{InputError, SimId, StepMessages};

/// A member of the `crew`, who turns O2 into CO2 and suffers in bad air.
///
/// Outside the limits, health falls by `1 / slowest_death_s + h² / quickest_death_s` a second. The
/// harm `h` runs from 0 at a limit to 1 in the worst air.
///
/// ```
/// # use bevy_simloop::station::Crew;
/// let mut mountaineer = Crew::default();
/// mountaineer.min_o2_kpa = 10.0;
/// ```
#[derive(Component, Reflect, Deserialize, Clone, Copy, Debug, PartialEq)]
#[type_path = "bevy_simloop::station::life"]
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
    /// With less O2 than this they are harmed, and breathe less: 16 by default.
    #[serde(deserialize_with = "amount")]
    pub min_o2_kpa: f64,
    /// From this much CO2 on they are harmed: 5 by default.
    #[serde(deserialize_with = "positive")]
    pub max_co2_kpa: f64,
    /// From this much pollutant on they are harmed: 0.5 by default.
    #[serde(deserialize_with = "positive")]
    pub max_pollutant_kpa: f64,
    /// In colder air they are harmed: 273 by default.
    #[serde(deserialize_with = "amount")]
    pub min_temperature_k: f64,
    /// In hotter air they are harmed: 323 by default.
    #[serde(deserialize_with = "amount")]
    pub max_temperature_k: f64,
    /// CO2 or pollutant does its worst at this many times its limit: 6 by default.
    #[serde(deserialize_with = "amount")]
    pub worst_gas_ratio: f64,
    /// Cold or heat does its worst this far past its limit: 150 by default.
    #[serde(deserialize_with = "positive")]
    pub worst_margin_k: f64,
    /// How long good air takes to bring health from 0 to 1: 600 by default.
    #[serde(deserialize_with = "positive")]
    pub recovery_s: f64,
    /// How long air that is just past a limit takes to kill: 3,600 by default.
    #[serde(deserialize_with = "positive")]
    pub slowest_death_s: f64,
    /// About how long the worst air takes to kill: 45 by default.
    #[serde(deserialize_with = "positive")]
    pub quickest_death_s: f64,
    harmed_by: Option<Harm>,
    /// Whether [`Died`] has been sent for the present death.
    death_told: bool,
}

/// What harms a member of the [`Crew`].
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Harm {
    /// Too little O2, as in vacuum or a wall.
    O2,
    /// Too much CO2.
    Co2,
    /// Too much pollutant.
    Pollutant,
    /// Air that is too cold.
    Cold,
    /// Air that is too hot.
    Heat,
    /// The last of their health was not taken by the air, but by a command or a game's system.
    Other,
}

/// A [step message](crate::StepReader): the health of a member of the [`Crew`] has reached 0.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Died {
    /// Who it was. The thing stays until it is removed.
    pub id: SimId,
    /// Where it lies.
    pub at: Pos,
    /// What killed it.
    pub cause: Harm,
}

impl Default for Crew {
    fn default() -> Self {
        Self {
            o2_mol_per_s: 0.02,
            health: 1.0,
            min_o2_kpa: 16.0,
            max_co2_kpa: 5.0,
            max_pollutant_kpa: 0.5,
            min_temperature_k: 273.0,
            max_temperature_k: 323.0,
            worst_gas_ratio: 6.0,
            worst_margin_k: 150.0,
            recovery_s: 600.0,
            slowest_death_s: 3600.0,
            quickest_death_s: 45.0,
            harmed_by: None,
            death_told: false,
        }
    }
}

/// The gas that the crew take, and the one that they give back.
pub(super) fn breath(table: &GasTable) -> Option<(Gas, Gas)> {
    table.breathed.o2.zip(table.breathed.co2)
}

impl Crew {
    /// What harmed them most in the last tick, or killed them. In good air there is nothing.
    pub fn harmed_by(&self) -> Option<Harm> {
        self.harmed_by
    }

    /// Whether their health is above 0.
    pub fn is_alive(&self) -> bool {
        self.health > 0.0
    }

    /// What would harm them most in a cell. In good air there is nothing.
    pub fn harm_at(&self, atmosphere: &Atmosphere, at: Pos) -> Option<Harm> {
        let (air, table) = (atmosphere.air(at), atmosphere.table());
        let gases_kpa = breathed_kpa(&air, air.pressure_kpa(table, CELL_VOLUME_L), table);
        self.worst_harm(gases_kpa, air.temperature_k(table)).map(|(harm, _)| harm)
    }

    /// The worst thing about some air, and how bad that is from 0 to 1, unless the air is good.
    #[inline]
    fn worst_harm(&self, [o2, co2, pollutant]: [f64; 3], kelvin: f64) -> Option<(Harm, f64)> {
        let (coldest, hottest) = (self.min_temperature_k, self.max_temperature_k);
        let (most_co2, most_pollutant) = (self.max_co2_kpa, self.max_pollutant_kpa);
        if o2 >= self.min_o2_kpa
            && co2 < most_co2
            && pollutant < most_pollutant
            && (coldest..=hottest).contains(&kelvin)
        {
            return None;
        }
        let excess = |kpa: f64, limit: f64| (kpa / limit - 1.0) / (self.worst_gas_ratio - 1.0);
        let harms = [
            (o2 < self.min_o2_kpa, Harm::O2, 1.0 - o2 / self.min_o2_kpa),
            (co2 >= most_co2, Harm::Co2, excess(co2, most_co2)),
            (pollutant >= most_pollutant, Harm::Pollutant, excess(pollutant, most_pollutant)),
            (kelvin < coldest, Harm::Cold, (coldest - kelvin) / self.worst_margin_k),
            (kelvin > hottest, Harm::Heat, (kelvin - hottest) / self.worst_margin_k),
        ];
        let harms = harms.into_iter().filter(|&(is_past_limit, ..)| is_past_limit);
        // The first of equals wins, so vacuum, which also reads 0 K, is a lack of O2.
        (harms.map(|(_, harm, share)| (harm, clamp_amount(share).min(1.0))))
            .reduce(|worst, next| if next.1 > worst.1 { next } else { worst })
    }

    #[cold]
    fn die(&mut self, cause: Harm, turn: &mut Turn) {
        (self.harmed_by, self.death_told) = (Some(cause), true);
        let died = Died { id: turn.id(), at: turn.pos(), cause };
        turn.effect(move |thing, world: &mut World| {
            world.get_mut::<Walker>(thing).into_iter().for_each(|mut walker| walker.halt());
            world.resource_mut::<StepMessages<Died>>().write(died);
        });
    }

    fn tuning(&self) -> [(&'static str, f64); 10] {
        [
            ("min_o2_kpa", self.min_o2_kpa),
            ("max_co2_kpa", self.max_co2_kpa),
            ("max_pollutant_kpa", self.max_pollutant_kpa),
            ("min_temperature_k", self.min_temperature_k),
            ("max_temperature_k", self.max_temperature_k),
            ("worst_gas_ratio", self.worst_gas_ratio),
            ("worst_margin_k", self.worst_margin_k),
            ("recovery_s", self.recovery_s),
            ("slowest_death_s", self.slowest_death_s),
            ("quickest_death_s", self.quickest_death_s),
        ]
    }
}

/// The partial pressures of O2, CO2 and pollutant.
#[inline]
fn breathed_kpa(air: &Air, pressure_kpa: f64, table: &GasTable) -> [f64; 3] {
    let kpa_per_mol = clamp_amount(pressure_kpa / air.total_moles());
    let Breathed { o2, co2, pollutant } = table.breathed;
    [o2, co2, pollutant].map(|gas| gas.map_or(0.0, |gas| air.moles(gas) * kpa_per_mol))
}

/// Limits that have their defaults are left out, which keeps a save of thousands of crew small.
impl Serialize for Crew {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let pairs = self.tuning().into_iter().zip(Self::default().tuning());
        let tuned = pairs.filter(|(own, usual)| own.1 != usual.1).map(|(own, _)| own);
        let more = usize::from(self.harmed_by.is_some()) + usize::from(self.death_told);
        let mut keys = out.serialize_struct("Crew", 2 + tuned.clone().count() + more)?;
        keys.serialize_field("o2_mol_per_s", &self.o2_mol_per_s)?;
        keys.serialize_field("health", &self.health)?;
        for (key, value) in tuned {
            keys.serialize_field(key, &value)?;
        }
        if let Some(harm) = &self.harmed_by {
            keys.serialize_field("harmed_by", harm)?;
        }
        if self.death_told {
            keys.serialize_field("death_told", &true)?;
        }
        keys.end()
    }
}

impl Thing for Crew {
    const KIND: &'static str = "crew";
    const PHASE: Phase = Phase::Life;
    const BATCH: usize = 128;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        if self.health <= 0.0 {
            if !self.death_told {
                self.die(Harm::Other, turn);
            }
            return;
        }
        let (air, table) = (turn.air(), turn.table());
        let gases_kpa = breathed_kpa(&air, turn.pressure_kpa(), table);
        if let Some(o2) = table.breathed.o2 {
            let share = (gases_kpa[0] / self.min_o2_kpa).min(1.0);
            turn.draw(o2, self.o2_mol_per_s * turn.dt_s() * share);
        }
        let harm = self.worst_harm(gases_kpa, air.temperature_k(table));
        let rate = match harm {
            None => 1.0 / self.recovery_s,
            Some((_, share)) => -1.0 / self.slowest_death_s - share * share / self.quickest_death_s,
        };
        self.health = clamp_amount(self.health + rate * turn.dt_s()).min(1.0);
        (self.harmed_by, self.death_told) = (harm.map(|(harm, _)| harm), false);
        if self.health == 0.0 {
            self.die(self.harmed_by.unwrap_or(Harm::Other), turn);
        }
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        convert(air, breath(turn.table()), turn);
    }

    fn check(&self, world: &World) -> Result<(), InputError> {
        if self.min_temperature_k > self.max_temperature_k {
            let cause = format!("it is above `max_temperature_k`, {}", self.max_temperature_k);
            return Err(InputError::new(cause).under("min_temperature_k"));
        } else if self.worst_gas_ratio <= 1.0 {
            return Err(InputError::new("must be above 1").under("worst_gas_ratio"));
        }
        needs_breathing_gases(world)
    }

    fn readings(&self, _: EntityRef, world: &World) -> Value {
        let table = world.resource::<Atmosphere>().table();
        let gas = match self.harmed_by {
            Some(Harm::O2) => table.breathed.o2,
            Some(Harm::Co2) => table.breathed.co2,
            Some(Harm::Pollutant) => table.breathed.pollutant,
            _ => None,
        };
        let harmed_by = gas.map_or_else(|| json!(self.harmed_by), |gas| table.name(gas).into());
        json!({ "health": self.health, "harmed_by": harmed_by })
    }
}

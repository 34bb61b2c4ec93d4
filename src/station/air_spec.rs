//! Air as people describe it: by pressure, temperature and the names of gases.

use std::collections::BTreeMap;

use bevy_reflect::Reflect;
use serde::{Deserialize, Deserializer, Serialize};

use super::gas::{Air, Gas, GasTable};
use crate::InputError;
use crate::input::amount;

/// 20 °C, the temperature of air that names none.
pub(super) const ROOM_TEMPERATURE_K: f64 = 293.15;

/// Air of no particular volume. The default is breathable: 101.325 kPa, 293.15 K, 79% nitrogen
/// and 21% oxygen.
#[derive(Reflect, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(default)]
#[non_exhaustive]
pub struct AirSpec {
    /// Its pressure.
    #[serde(deserialize_with = "amount")]
    pub pressure_kpa: f64,
    /// Its temperature.
    #[serde(deserialize_with = "amount")]
    pub temperature_k: f64,
    /// Mole shares by the name of the gas. They are scaled to sum to 1.
    #[serde(deserialize_with = "amounts")]
    pub mix: BTreeMap<String, f64>,
}

impl Default for AirSpec {
    fn default() -> Self {
        Self::new(101.325, ROOM_TEMPERATURE_K, &[("n2", 0.79), ("o2", 0.21)])
    }
}

impl AirSpec {
    /// Air with a `mix` of mole shares.
    pub fn new(pressure_kpa: f64, temperature_k: f64, mix: &[(&str, f64)]) -> Self {
        let mix = mix.iter().map(|&(name, share)| (name.to_owned(), share)).collect();
        Self { pressure_kpa, temperature_k, mix }
    }

    /// As much of this air as fills `volume_l`.
    pub fn fill(&self, table: &GasTable, volume_l: f64) -> Result<Air, InputError> {
        let mix = by_gas(table, &self.mix).map_err(|error| error.under("mix"))?;
        Air::from_pressure(table, self.pressure_kpa, self.temperature_k, &mix, volume_l)
            .map_err(InputError::new)
    }
}

/// Reads amounts by name, each checked to be a valid amount. It is for
/// `#[serde(deserialize_with)]`.
pub(super) fn amounts<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, f64>, D::Error> {
    #[derive(Deserialize)]
    struct Amount(#[serde(deserialize_with = "amount")] f64);
    let amounts = BTreeMap::<String, Amount>::deserialize(input)?;
    Ok(amounts.into_iter().map(|(name, amount)| (name, amount.0)).collect())
}

/// Looks up the gases that `amounts` names. They come in the table's order, so that the case of a
/// name cannot change the order of a sum.
pub(super) fn by_gas(
    table: &GasTable,
    amounts: &BTreeMap<String, f64>,
) -> Result<Vec<(Gas, f64)>, InputError> {
    let mut found = BTreeMap::new();
    for (name, &amount) in amounts {
        let gas = table.find(name).map_err(|error| error.under(name))?;
        if found.insert(gas, amount).is_some() {
            return Err(InputError::new(format!("the gas `{name}` is named twice")).under(name));
        }
    }
    Ok(found.into_iter().collect())
}

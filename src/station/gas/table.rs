//! Gases and reactions as data. A [`GasTable`] that exists has been validated.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::air::{Amounts, ENERGY, QUANTITIES, Quantities};
use crate::InputError;

/// The range of the table's numbers. It keeps every product and quotient of them finite.
const NUMBERS: RangeInclusive<f64> = 1e-6..=1e12;

/// A gas, as its place in a [`GasTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Gas(u8);

impl Gas {
    /// Its place in the table, from 0.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its place in [`Amounts`], where the energy comes first.
    pub(super) const fn quantity(self) -> usize {
        self.index() + 1
    }
}

impl TryFrom<u8> for Gas {
    type Error = GasTableError;

    fn try_from(index: u8) -> Result<Self, GasTableError> {
        let count = usize::from(index) + 1;
        (count <= GasTable::MAX_GASES).then_some(Self(index)).ok_or(GasTableError::GasCount(count))
    }
}

/// One gas of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GasSpec {
    /// ASCII letters, digits, `_` and `-`. Matched without regard to case.
    pub name: String,
    /// The heat capacity at constant volume, in J/(mol·K).
    pub cv: f64,
    /// The molar mass.
    pub g_per_mol: f64,
}

impl GasSpec {
    /// A gas, for [`GasTable::new`] to check.
    pub fn new(name: impl Into<String>, cv: f64, g_per_mol: f64) -> Self {
        Self { name: name.into(), cv, g_per_mol }
    }
}

/// One reaction of a table, as a chemical equation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ReactionSpec {
    /// The gas that burns.
    pub fuel: String,
    /// Its moles in the equation.
    pub fuel_moles: f64,
    /// The gas that it burns in.
    pub oxidiser: String,
    /// Its moles in the equation.
    pub oxidiser_moles: f64,
    /// The moles of each gas that the equation makes.
    pub products: BTreeMap<String, f64>,
    /// The energy that the equation adds.
    pub energy_j: f64,
    /// The temperature at which the fuel needs no spark.
    pub ignition_k: f64,
}

impl ReactionSpec {
    /// A reaction, for [`GasTable::new`] to check. Each gas comes with its moles in the equation.
    pub fn new<'a>(
        (fuel, fuel_moles): (&str, f64),
        (oxidiser, oxidiser_moles): (&str, f64),
        products: impl IntoIterator<Item = (&'a str, f64)>,
        energy_j: f64,
        ignition_k: f64,
    ) -> Self {
        Self {
            fuel: fuel.into(),
            fuel_moles,
            oxidiser: oxidiser.into(),
            oxidiser_moles,
            products: products.into_iter().map(|(gas, moles)| (gas.into(), moles)).collect(),
            energy_j,
            ignition_k,
        }
    }
}

/// Why a table was refused.
#[derive(Clone, Debug, PartialEq, Error)]
#[non_exhaustive]
pub enum GasTableError {
    /// There are no gases, or too many.
    #[error("a table has 1 to {max} gases, not {0}", max = GasTable::MAX_GASES)]
    GasCount(usize),
    /// A name is empty, or has a character that a path into a report cannot.
    #[error("the gas name {0:?} should be made of ASCII letters, digits, `_` and `-`")]
    BadName(String),
    /// Two gases share a name, or a reaction names one gas twice.
    #[error("the gas `{0}` is named twice")]
    Repeated(String),
    /// A reaction names a gas that the table lacks.
    #[error(transparent)]
    UnknownGas(InputError),
    /// A number is out of range, or is not a number.
    #[error("`{key}` of `{gas}` should be from 1e-6 to 1e12, not {value:?}")]
    #[non_exhaustive]
    BadNumber {
        /// The gas, or the reaction's fuel.
        gas: String,
        /// The field.
        key: &'static str,
        /// What it was.
        value: f64,
    },
    /// A reaction would leave energy with no gas to hold it.
    #[error("the reaction of `{0}` has no products")]
    NoProducts(String),
}

/// A reaction with its names resolved to places in [`Amounts`].
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reaction {
    pub fuel: usize,
    pub oxidiser: usize,
    /// What the equation adds each time that it takes place, the energy included. Reactants are
    /// negative.
    pub change: Amounts,
    pub ignition_k: f64,
}

impl Reaction {
    /// Whether both reactants are among `present`.
    pub fn possible(&self, present: Quantities) -> bool {
        present.contains(self.fuel) && present.contains(self.oxidiser)
    }
}

/// The gases that matter to whoever breathes, as far as a table has them. Every breath needs them,
/// so they are looked up once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::station) struct Breathed {
    pub o2: Option<Gas>,
    pub co2: Option<Gas>,
    pub pollutant: Option<Gas>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Specs {
    gases: Vec<GasSpec>,
    #[serde(default)]
    reactions: Vec<ReactionSpec>,
}

/// The gases that exist and how they burn. In files it has the lists `gases` and `reactions`.
///
/// The default has n2, o2, co2, ch4, h2, h2o, n2o and pollutant, and burns methane and hydrogen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Specs")]
pub struct GasTable {
    gases: Vec<GasSpec>,
    reactions: Vec<ReactionSpec>,
    #[serde(skip)]
    pub(super) cv: Amounts,
    #[serde(skip)]
    pub(super) resolved: Vec<Reaction>,
    #[serde(skip)]
    pub(in crate::station) breathed: Breathed,
}

impl GasTable {
    /// The most gases that a table can have.
    pub const MAX_GASES: usize = 16;

    /// Checks a table. Fuels burn in the order of `reactions`.
    pub fn new(gases: Vec<GasSpec>, reactions: Vec<ReactionSpec>) -> Result<Self, GasTableError> {
        if !(1..=Self::MAX_GASES).contains(&gases.len()) {
            return Err(GasTableError::GasCount(gases.len()));
        }
        let mut cv = [0.0; QUANTITIES];
        for (index, GasSpec { name, cv: capacity, g_per_mol }) in gases.iter().enumerate() {
            let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
            if name.is_empty() || !name.chars().all(allowed) {
                return Err(GasTableError::BadName(name.clone()));
            }
            if gases[..index].iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
                return Err(GasTableError::Repeated(name.clone()));
            }
            cv[index + 1] = number(name, "cv", *capacity)?;
            number(name, "g_per_mol", *g_per_mol)?;
        }
        let (resolved, breathed) = Default::default();
        let mut table = Self { gases, reactions, cv, resolved, breathed };
        let [o2, co2, pollutant] = ["o2", "co2", "pollutant"].map(|name| table.gas(name));
        table.breathed = Breathed { o2, co2, pollutant };
        let resolved = table.reactions.iter().map(|spec| table.resolve(spec));
        table.resolved = resolved.collect::<Result<_, _>>()?;
        Ok(table)
    }

    fn resolve(&self, spec: &ReactionSpec) -> Result<Reaction, GasTableError> {
        if spec.products.is_empty() {
            return Err(GasTableError::NoProducts(spec.fuel.clone()));
        }
        let mut change = [0.0; QUANTITIES];
        change[ENERGY] = number(&spec.fuel, "energy_j", spec.energy_j)?;
        let mut term = |name: &str, key, moles, sign: f64| {
            let quantity = self.find(name).map_err(GasTableError::UnknownGas)?.quantity();
            if change[quantity] != 0.0 {
                return Err(GasTableError::Repeated(name.to_owned()));
            }
            change[quantity] = sign * number(&spec.fuel, key, moles)?;
            Ok(quantity)
        };
        let fuel = term(&spec.fuel, "fuel_moles", spec.fuel_moles, -1.0)?;
        let oxidiser = term(&spec.oxidiser, "oxidiser_moles", spec.oxidiser_moles, -1.0)?;
        for (name, &moles) in &spec.products {
            term(name, "products", moles, 1.0)?;
        }
        let ignition_k = number(&spec.fuel, "ignition_k", spec.ignition_k)?;
        Ok(Reaction { fuel, oxidiser, change, ignition_k })
    }

    /// The gas of this name, in any case.
    pub fn gas(&self, name: &str) -> Option<Gas> {
        self.gases().find(|&gas| self.name(gas).eq_ignore_ascii_case(name))
    }

    /// Like [`gas`](Self::gas), with an error that suggests the nearest name.
    pub fn find(&self, name: &str) -> Result<Gas, InputError> {
        let names = self.gases.iter().map(|spec| &spec.name);
        self.gas(name).ok_or_else(|| InputError::unknown("gas", name, names))
    }

    /// Every gas, in order.
    pub fn gases(&self) -> impl ExactSizeIterator<Item = Gas> + Clone + use<> {
        (0..self.gases.len() as u8).map(Gas)
    }

    /// The name of `gas`.
    ///
    /// # Panics
    /// If `gas` is from a longer table.
    pub fn name(&self, gas: Gas) -> &str {
        &self.gases[gas.index()].name
    }

    /// The gases as they were given, by [`Gas::index`].
    pub fn specs(&self) -> &[GasSpec] {
        &self.gases
    }

    /// The reactions as they were given.
    pub fn reactions(&self) -> &[ReactionSpec] {
        &self.reactions
    }

    /// Whether every gas in `air` is one of this table's.
    #[inline]
    pub fn covers(&self, air: &super::Air) -> bool {
        air.0[self.gases.len() + 1..].iter().fold(true, |all, &moles| all & (moles == 0.0))
    }
}

fn number(gas: &str, key: &'static str, value: f64) -> Result<f64, GasTableError> {
    let error = || GasTableError::BadNumber { gas: gas.to_owned(), key, value };
    NUMBERS.contains(&value).then_some(value).ok_or_else(error)
}

impl TryFrom<Specs> for GasTable {
    type Error = GasTableError;

    fn try_from(specs: Specs) -> Result<Self, GasTableError> {
        Self::new(specs.gases, specs.reactions)
    }
}

impl Default for GasTable {
    fn default() -> Self {
        let gases = [
            ("n2", 20.8, 28.013),
            ("o2", 21.1, 31.999),
            ("co2", 28.8, 44.010),
            ("ch4", 27.4, 16.043),
            ("h2", 20.5, 2.016),
            ("h2o", 25.3, 18.015),
            ("n2o", 30.3, 44.013),
            ("pollutant", 24.8, 28.0),
        ];
        let gases = gases.map(|(name, cv, g_per_mol)| GasSpec::new(name, cv, g_per_mol));
        let products = [("co2", 1.0), ("h2o", 2.0)];
        let methane = ReactionSpec::new(("ch4", 1.0), ("o2", 2.0), products, 802_300.0, 810.0);
        let hydrogen =
            ReactionSpec::new(("h2", 2.0), ("o2", 1.0), [("h2o", 2.0)], 483_600.0, 773.0);
        Self::new(gases.into(), vec![methane, hydrogen]).expect("the built-in table is valid")
    }
}

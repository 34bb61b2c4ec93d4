//! A parcel of gas as a value: moles and energy, none of them negative or NaN.

use std::ops::{Add, AddAssign, BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::cells::Bits;
use super::table::{Gas, GasTable};

/// R, in J/(mol·K), which is also kPa·L/(mol·K).
pub const GAS_CONSTANT: f64 = 8.314_462_618;

/// A volume that would be left with fewer moles than this gives all that it has.
pub(super) const LEAST_MOLES: f64 = 1e-12;
/// The most that a caller can ask for. Sums and products of such amounts stay finite.
const MOST_ASKED: f64 = 1e30;
/// The most that a save can hold, with room for what was asked for to have piled up.
pub(super) const MOST_HELD: f64 = 1e100;

pub(super) const ENERGY: usize = 0;
pub(super) const QUANTITIES: usize = GasTable::MAX_GASES + 1;
/// The gases of the default table.
const USUAL_GASES: usize = 8;

/// The energy, then the moles of each gas. Moving gas treats them all alike.
pub(super) type Amounts = [f64; QUANTITIES];

/// A set of places in [`Amounts`]. One that has a gas also has the energy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Quantities(u32);

impl Quantities {
    pub fn of(quantities: impl IntoIterator<Item = usize>) -> Self {
        Self(quantities.into_iter().fold(0, |set, quantity| set | 1 << quantity | 1 << ENERGY))
    }

    /// The set with a bit for each member. The energy is added if there is any.
    #[inline]
    pub fn from_bits(members: u32) -> Self {
        Self(members | u32::from(members != 0) << ENERGY)
    }

    #[inline(always)]
    pub fn contains(self, quantity: usize) -> bool {
        self.0 >> quantity & 1 != 0
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// How many members come before `quantity`.
    #[inline(always)]
    pub fn rank(self, quantity: usize) -> usize {
        (self.0 & ((1 << quantity) - 1)).count_ones() as usize
    }

    #[inline(always)]
    pub fn iter(self) -> Bits {
        Bits(self.0.into())
    }
}

impl BitOr for Quantities {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Quantities {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Why some air could not be made.
#[derive(Clone, Debug, PartialEq, Error)]
#[non_exhaustive]
pub enum AirError {
    /// A number is negative, too large or not a number.
    #[error("{what} should be from 0 to 1e30, not {value:?}")]
    #[non_exhaustive]
    OutOfRange {
        /// Which number.
        what: &'static str,
        /// What it was.
        value: f64,
    },
    /// Gas at 0 K has no pressure.
    #[error("air with a pressure needs a temperature above 0 K")]
    NoTemperature,
    /// The shares of a mix sum to 0.
    #[error("air with a pressure needs a mix with some gas in it")]
    NoGas,
    /// Saved air lists more gases than a table can have.
    #[error("air holds at most {max} gases, not {0}", max = GasTable::MAX_GASES)]
    TooManyGases(usize),
}

fn checked(what: &'static str, value: f64) -> Result<f64, AirError> {
    let valid = (0.0..=MOST_ASKED).contains(&value);
    valid.then_some(value.abs()).ok_or(AirError::OutOfRange { what, value })
}

/// Negative numbers and NaN become 0.
#[inline]
fn clamped(value: f64, most: f64) -> f64 {
    if value > 0.0 { value.min(most) } else { 0.0 }
}

/// Shares the energy of some air between two parts, by their heat capacities and that of the whole.
/// The smaller part's is worked out and the larger gets the rest, so that rounding gives neither a
/// false temperature.
#[inline]
pub(super) fn share_energy(energy: f64, capacity: f64, first: f64, second: f64) -> [f64; 2] {
    let lesser = energy * clamped(first.min(second) / capacity, 1.0);
    let greater = energy - lesser;
    if first < second { [lesser, greater] } else { [greater, lesser] }
}

/// The root x ≥ 0 of x² + slope·x = gap. A negative gap counts as 0.
fn upper_root(slope: f64, gap: f64) -> f64 {
    let gap = gap.max(0.0);
    let root = (slope * slope + 4.0 * gap).sqrt();
    // Of the root's two forms, this takes the one that subtracts no close numbers, and so loses no
    // precision.
    if slope > 0.0 { 2.0 * gap / (root + slope) } else { (root - slope) / 2.0 }
}

/// The one formula for pressure. The vector kernels do the same operations in the same order.
#[inline(always)]
pub(super) fn pressure_kpa(moles: f64, capacity: f64, energy: f64, volume_l: f64) -> f64 {
    moles / capacity.max(f64::MIN_POSITIVE) * energy * (GAS_CONSTANT / volume_l)
}

/// Some gas: the moles of each kind, and their energy. It has no volume of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "SavedAir", try_from = "SavedAir")]
pub struct Air(pub(super) Amounts);

impl Air {
    /// Vacuum.
    pub const EMPTY: Self = Self([0.0; QUANTITIES]);

    /// The air that fills a volume at a pressure. `mix` is in mole shares, scaled to sum to 1.
    pub fn from_pressure(
        table: &GasTable,
        pressure_kpa: f64,
        temperature_k: f64,
        mix: &[(Gas, f64)],
        volume_l: f64,
    ) -> Result<Self, AirError> {
        let work = checked("the pressure", pressure_kpa)? * checked("the volume", volume_l)?;
        checked("the temperature", temperature_k)?;
        let shares = mix.iter().map(|&(_, share)| checked("a share of the mix", share));
        let whole: f64 = shares.sum::<Result<_, _>>()?;
        if work == 0.0 {
            return Ok(Self::EMPTY);
        } else if temperature_k == 0.0 {
            return Err(AirError::NoTemperature);
        } else if whole == 0.0 {
            return Err(AirError::NoGas);
        }
        let total = work / (GAS_CONSTANT * temperature_k);
        let moles = mix.iter().map(|&(gas, share)| (gas, total * (share / whole)));
        Self::from_moles(table, moles, temperature_k)
    }

    /// These moles of each gas, at a temperature.
    pub fn from_moles(
        table: &GasTable,
        moles: impl IntoIterator<Item = (Gas, f64)>,
        temperature_k: f64,
    ) -> Result<Self, AirError> {
        let mut air = Self::EMPTY;
        for (gas, moles) in moles {
            air.0[gas.quantity()] += checked("the moles of a gas", moles)?;
        }
        air.0[ENERGY] = checked("the temperature", temperature_k)? * air.heat_capacity(table);
        Ok(air)
    }

    /// The moles of one gas.
    #[inline]
    pub fn moles(&self, gas: Gas) -> f64 {
        self.0[gas.quantity()]
    }

    /// The moles of all gases.
    #[inline]
    pub fn total_moles(&self) -> f64 {
        self.0[1..].iter().sum()
    }

    /// The internal energy.
    #[inline]
    pub fn energy_j(&self) -> f64 {
        self.0[ENERGY]
    }

    /// Sets the moles of one gas, and leaves the energy as it is. Negative or NaN counts as 0.
    #[inline]
    pub fn set_moles(&mut self, gas: Gas, moles: f64) {
        self.0[gas.quantity()] = clamped(moles, MOST_ASKED);
    }

    /// Sets the energy. Negative or NaN counts as 0.
    pub fn set_energy_j(&mut self, energy_j: f64) {
        self.0[ENERGY] = clamped(energy_j, MOST_ASKED);
    }

    /// The energy that warms it by 1 K, in J/K.
    #[inline]
    pub fn heat_capacity(&self, table: &GasTable) -> f64 {
        let over = |end: usize| (1..end).map(|at| self.0[at] * table.cv[at]).sum();
        // Each addition waits for the one before, so those that can only add 0 are left out.
        if table.specs().len() <= USUAL_GASES { over(USUAL_GASES + 1) } else { over(QUANTITIES) }
    }

    /// Its mass.
    pub fn mass_kg(&self, table: &GasTable) -> f64 {
        let grams = self.0[1..].iter().zip(table.specs()).map(|(n, spec)| n * spec.g_per_mol);
        grams.sum::<f64>() / 1_000.0
    }

    /// Its temperature, or 0 if there is no gas.
    #[inline]
    pub fn temperature_k(&self, table: &GasTable) -> f64 {
        let capacity = self.heat_capacity(table);
        if capacity > 0.0 { (self.energy_j() / capacity).min(f64::MAX) } else { 0.0 }
    }

    /// Its pressure in a volume, or 0 if there is no gas or no volume.
    pub fn pressure_kpa(&self, table: &GasTable, volume_l: f64) -> f64 {
        if volume_l >= 1.0 / MOST_ASKED {
            pressure_kpa(self.total_moles(), self.heat_capacity(table), self.energy_j(), volume_l)
        } else if volume_l > 0.0 {
            // The usual formula takes the reciprocal of the volume, which would overflow.
            let per_litre = (self.total_moles() / volume_l).min(f64::MAX);
            (per_litre * self.temperature_k(table) * GAS_CONSTANT).min(f64::MAX)
        } else {
            0.0
        }
    }

    /// The same air, `factor` times as much. Negative or NaN counts as 0.
    #[must_use]
    pub fn scaled(&self, factor: f64) -> Self {
        let factor = clamped(factor, MOST_ASKED);
        Self(self.0.map(|amount| (amount * factor).min(MOST_HELD)))
    }

    /// The part of it that is one of `gases`, at the same temperature.
    #[must_use]
    pub fn only(&self, table: &GasTable, gases: impl IntoIterator<Item = Gas>) -> Self {
        let mut part = Self::EMPTY;
        for gas in gases {
            part.0[gas.quantity()] = self.moles(gas);
        }
        let share = part.heat_capacity(table) / self.heat_capacity(table);
        part.0[ENERGY] = self.energy_j() * clamped(share, 1.0);
        part
    }

    /// Takes out a share, from 0 to 1, and returns it. Takes all if under 1e-12 mol would be left.
    pub fn split(&mut self, share: f64) -> Self {
        self.take(&self.scaled(share.min(1.0) * f64::from(share > 0.0)))
    }

    /// Takes out `wanted`, as far as there is that much of each gas and of energy, and returns
    /// what it took. Takes all if under 1e-12 mol would be left.
    pub fn take(&mut self, wanted: &Self) -> Self {
        let before = *self;
        let taken = Self(std::array::from_fn(|at| wanted.0[at].min(before.0[at])));
        self.0 = std::array::from_fn(|at| before.0[at] - taken.0[at]);
        if self.total_moles() < LEAST_MOLES && taken.total_moles() > 0.0 {
            *self = Self::EMPTY;
            return before;
        }
        taken
    }

    /// Takes out the moles of `wanted`, as far as there are that many, at this air's temperature.
    /// Takes all if under 1e-12 mol would be left.
    pub fn draw(&mut self, table: &GasTable, wanted: &Self) -> Self {
        let (energy, capacity) = (self.energy_j(), self.heat_capacity(table));
        let mut drawn = self.take(wanted);
        let (own, other) = (self.heat_capacity(table), drawn.heat_capacity(table));
        [self.0[ENERGY], drawn.0[ENERGY]] = share_energy(energy, capacity, own, other);
        drawn
    }

    /// Takes up to `joules` of heat without going below `floor_k`, and returns what it took.
    #[inline]
    pub(super) fn cool(&mut self, table: &GasTable, joules: f64, floor_k: f64) -> f64 {
        let spare_j = self.energy_j() - floor_k.max(0.0) * self.heat_capacity(table);
        // A smaller excess is only rounding error, and taking it would keep the zone awake.
        let takes = spare_j > self.energy_j() * 1e-14 && joules > 0.0;
        let taken_j = if takes { Self::asked(joules.min(spare_j)) } else { 0.0 };
        self.0[ENERGY] -= taken_j;
        taken_j
    }

    /// Whether there is enough of it to hold heat.
    pub(in crate::station) fn takes_heat(&self) -> bool {
        self.total_moles() >= LEAST_MOLES
    }

    /// Adds heat, or takes it as far as 0 K, and returns what it added.
    pub(in crate::station) fn warm(&mut self, joules: f64) -> f64 {
        let added_j = joules.max(-self.energy_j());
        self.0[ENERGY] += added_j;
        added_j
    }

    /// An amount as a caller may ask for it: not negative, NaN or too large.
    #[inline]
    pub(super) fn asked(amount: f64) -> f64 {
        clamped(amount, MOST_ASKED)
    }

    /// The share of `source` that must flow into this air for the two, each well mixed in its own
    /// volume, to have the same pressure. It is 0 unless the source's is higher.
    pub fn share_to_level(
        &self,
        table: &GasTable,
        volume_l: f64,
        source: &Self,
        source_l: f64,
    ) -> f64 {
        if source.pressure_kpa(table, source_l) <= self.pressure_kpa(table, volume_l) {
            return 0.0;
        }
        // In units of the source, the answer x solves (n + x)(u + x) = v(1 - x)(c + x).
        let ([n, u, c], v) = (self.in_units_of(table, source), volume_l / source_l);
        let root = upper_root((n + u + v * (c - 1.0)) / (1.0 + v), (v * c - n * u) / (1.0 + v));
        clamped(root, 1.0)
    }

    /// The moles, the energy and the heat capacity, as multiples of those of `unit`.
    fn in_units_of(&self, table: &GasTable, unit: &Self) -> [f64; 3] {
        [
            self.total_moles() / unit.total_moles(),
            self.energy_j() / unit.energy_j(),
            self.heat_capacity(table) / unit.heat_capacity(table),
        ]
    }

    /// How many times `source` must be added to this air for the two, well mixed in a volume, to
    /// have `target_kpa`. It is 0 if the pressure is there already, or if `source` has none.
    pub fn share_to_reach(
        &self,
        table: &GasTable,
        volume_l: f64,
        source: &Self,
        target_kpa: f64,
    ) -> f64 {
        let source_kpa = source.pressure_kpa(table, volume_l);
        if source_kpa == 0.0 || self.pressure_kpa(table, volume_l) >= target_kpa {
            return 0.0;
        }
        // In units of the source, the answer x solves (n + x)(u + x) = p(c + x).
        let ([n, u, c], p) = (self.in_units_of(table, source), target_kpa / source_kpa);
        clamped(upper_root(n + u - p, p * c - n * u), MOST_ASKED)
    }

    pub(super) fn quantities(&self) -> Quantities {
        let held = (0..QUANTITIES).fold(0, |set, at| set | u32::from(self.0[at] != 0.0) << at);
        Quantities::from_bits(held)
    }
}

impl AddAssign for Air {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(amount, more)| *amount += more);
    }
}

impl Add for Air {
    type Output = Self;

    #[inline]
    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}

#[derive(Serialize, Deserialize)]
struct SavedAir {
    /// The moles of each gas, in the table's order and without trailing zeros.
    moles: Vec<f64>,
    energy_j: f64,
}

impl From<Air> for SavedAir {
    fn from(air: Air) -> Self {
        let last = air.quantities().iter().last().unwrap_or(ENERGY);
        Self { moles: air.0[1..last + 1].to_vec(), energy_j: air.energy_j() }
    }
}

impl TryFrom<SavedAir> for Air {
    type Error = AirError;

    fn try_from(saved: SavedAir) -> Result<Self, AirError> {
        if saved.moles.len() > GasTable::MAX_GASES {
            return Err(AirError::TooManyGases(saved.moles.len()));
        }
        let mut air = Self::EMPTY;
        for (amount, value) in air.0.iter_mut().zip([saved.energy_j].into_iter().chain(saved.moles))
        {
            if !(0.0..=MOST_HELD).contains(&value) {
                return Err(AirError::OutOfRange { what: "an amount of saved air", value });
            }
            *amount = value.abs();
        }
        Ok(air)
    }
}

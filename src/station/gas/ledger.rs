//! The account of all gas and energy that entered or left, in compensated sums.

use serde::{Deserialize, Serialize};

use super::air::{Air, Amounts, ENERGY, QUANTITIES};
use super::table::Gas;
use crate::station::sum::Sum;

/// A signed sum for the energy and for each gas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Account([Sum; QUANTITIES]);

impl Account {
    pub fn add(&mut self, amounts: &Amounts, times: f64) {
        for (sum, amount) in self.0.iter_mut().zip(amounts).filter(|(_, amount)| **amount != 0.0) {
            sum.add(amount * times);
        }
    }

    pub fn amounts(&self) -> Amounts {
        self.0.map(Sum::value)
    }

    fn total_moles(&self) -> f64 {
        self.amounts()[1..].iter().sum()
    }
}

/// What has entered and left the station since the start.
///
/// For each gas, now = start + added + reacted − vented.
/// For energy, now = start + added + heat + reaction − vented.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub(super) vented: Account,
    added: Account,
    pub(super) reacted: Account,
    heat: Sum,
}

impl Ledger {
    /// The moles lost to space, less the outside air that came in.
    pub fn vented_moles(&self) -> f64 {
        self.vented.total_moles()
    }

    /// The same for one gas.
    pub fn vented_moles_of(&self, gas: Gas) -> f64 {
        self.vented.0[gas.quantity()].value()
    }

    /// The energy that went with the vented gas.
    pub fn vented_energy_j(&self) -> f64 {
        self.vented.0[ENERGY].value()
    }

    /// The moles that commands and things made, less those that they destroyed.
    pub fn added_moles(&self) -> f64 {
        self.added.total_moles()
    }

    /// The same for one gas.
    pub fn added_moles_of(&self, gas: Gas) -> f64 {
        self.added.0[gas.quantity()].value()
    }

    /// The energy that came with the added gas.
    pub fn added_energy_j(&self) -> f64 {
        self.added.0[ENERGY].value()
    }

    /// The moles of a gas that fires made, less those that they burned.
    pub fn reacted_moles_of(&self, gas: Gas) -> f64 {
        self.reacted.0[gas.quantity()].value()
    }

    /// The energy that fires released.
    pub fn reaction_j(&self) -> f64 {
        self.reacted.0[ENERGY].value()
    }

    /// The heat from devices, less what coolers took.
    pub fn heat_j(&self) -> f64 {
        self.heat.value()
    }

    /// Books gas that was made.
    pub(crate) fn book_added(&mut self, air: &Air) {
        self.added.add(&air.0, 1.0);
    }

    /// Books gas that was destroyed, as negative added gas.
    pub(crate) fn book_removed(&mut self, air: &Air) {
        self.added.add(&air.0, -1.0);
    }

    /// Books heat, which is negative for cooling.
    pub(crate) fn book_heat(&mut self, joules: f64) {
        self.heat.add(joules);
    }

    pub(super) fn is_finite(&self) -> bool {
        let accounts = [&self.vented, &self.added, &self.reacted];
        let mut sums = accounts.into_iter().flat_map(|account| &account.0).chain([&self.heat]);
        sums.all(|sum| sum.value().is_finite())
    }
}

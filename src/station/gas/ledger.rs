//! The account of all gas and energy that entered or left, in compensated sums.

use serde::{Deserialize, Serialize};

use super::air::{Air, Amounts, ENERGY, QUANTITIES};
use super::table::Gas;
use crate::station::sum::{ExactSum, Sum};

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
    /// These two are parts of `heat`.
    #[serde(default, skip_serializing_if = "Sum::is_unused")]
    wall_heat: Sum,
    #[serde(default, skip_serializing_if = "Sum::is_unused")]
    radiator_heat: Sum,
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

    /// The heat from devices, less what coolers took and what left through walls and radiators.
    pub fn heat_j(&self) -> f64 {
        self.heat.value()
    }

    /// The part of [`heat_j`](Self::heat_j) that came through the hull. A loss is negative.
    pub fn wall_heat_j(&self) -> f64 {
        self.wall_heat.value()
    }

    /// The part of [`heat_j`](Self::heat_j) that radiators took in from outside. A loss is negative.
    pub fn radiator_heat_j(&self) -> f64 {
        self.radiator_heat.value()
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

    pub(super) fn book_wall_heat(&mut self, joules: f64) {
        self.book_heat(joules);
        self.wall_heat.add(joules);
    }

    pub(in crate::station) fn book_radiator_heat(&mut self, joules: f64) {
        self.book_heat(joules);
        self.radiator_heat.add(joules);
    }

    pub(super) fn is_finite(&self) -> bool {
        let accounts = [&self.vented, &self.added, &self.reacted];
        let heats = [&self.heat, &self.wall_heat, &self.radiator_heat];
        let mut sums = accounts.into_iter().flat_map(|account| &account.0).chain(heats);
        sums.all(|sum| sum.value().is_finite())
    }
}

/// What one thread has for the ledger, until its pass ends. The sums are exact, so it doesn't matter
/// which thread booked what.
#[derive(Default)]
pub(in crate::station) struct Bookings {
    vented: [ExactSum; QUANTITIES],
    added: [ExactSum; QUANTITIES],
    heat: ExactSum,
}

impl Bookings {
    #[inline]
    pub fn book_vented(&mut self, amounts: impl Iterator<Item = f64>) {
        self.vented.iter_mut().zip(amounts).for_each(|(sum, amount)| sum.add(amount));
    }

    /// Books gas that was made, or with `times` at -1 destroyed.
    #[inline]
    pub fn book_added(&mut self, amounts: impl Iterator<Item = f64>, times: f64) {
        let sums = self.added.iter_mut().zip(amounts);
        sums.for_each(|(sum, amount)| sum.add(amount * times));
    }

    /// Books moles of one quantity that became another.
    #[inline]
    pub(super) fn book_turned(&mut self, from: usize, to: usize, moles: f64) {
        self.added[from].add(-moles);
        self.added[to].add(moles);
    }

    #[inline]
    pub fn book_heat(&mut self, joules: f64) {
        self.heat.add(joules);
    }

    fn sums(&mut self) -> impl Iterator<Item = &mut ExactSum> {
        self.vented.iter_mut().chain(&mut self.added).chain([&mut self.heat])
    }

    /// Adds all of `other`, and leaves that empty.
    pub(super) fn take_from(&mut self, other: &mut Self) {
        self.sums().zip(other.sums()).for_each(|(own, other)| own.take_from(other));
    }

    /// Writes all of this into `ledger`, and leaves this empty.
    pub(super) fn move_to(&mut self, ledger: &mut Ledger) {
        let Ledger { vented, added, heat, .. } = ledger;
        let accounts = vented.0.iter_mut().chain(&mut added.0).chain([heat]);
        self.sums().zip(accounts).for_each(|(own, account)| own.move_to(account));
    }
}

//! The gas that things ask for and give, kept compactly, and a volume while they are served.
//!
//! An [`Air`] has room for every gas that a table could have. The loops here go over only those that
//! are there, and give the same bits as the methods of `Air` do.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::air::{Air, ENERGY, LEAST_MOLES, Quantities, share_energy};
use super::ledger::Bookings;
use super::table::{Gas, GasTable};
use crate::Pool;

/// A list of amounts of gas. Any thread may replace one, so that a request becomes its grant in
/// place, whichever thread has its source.
#[derive(Default)]
pub(in crate::station) struct Parcels {
    /// The quantities in each: the energy, and the gases of the table.
    width: usize,
    amounts: Vec<AtomicU64>,
}

impl Parcels {
    /// Adds `air`, without any gases that `table` lacks.
    #[inline]
    pub fn push(&mut self, table: &GasTable, air: &Air) {
        if self.amounts.is_empty() {
            self.width = table.specs().len() + 1;
        }
        let amounts = air.0[..self.width].iter().map(|amount| AtomicU64::new(amount.to_bits()));
        self.amounts.extend(amounts);
    }

    #[inline]
    pub fn get(&self, index: usize) -> Parcel<'_> {
        Parcel(&self.amounts[index * self.width..][..self.width])
    }

    pub fn truncate(&mut self, count: usize) {
        self.amounts.truncate(count * self.width);
    }
}

/// One of some [`Parcels`].
#[derive(Clone, Copy)]
pub(in crate::station) struct Parcel<'a>(&'a [AtomicU64]);

impl Parcel<'_> {
    #[inline]
    fn amount(self, quantity: usize) -> f64 {
        self.0.get(quantity).map_or(0.0, |amount| f64::from_bits(amount.load(Relaxed)))
    }

    /// The energy, and then the moles of each gas.
    #[inline]
    pub fn amounts(self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|amount| f64::from_bits(amount.load(Relaxed)))
    }

    #[inline]
    pub fn prefetch(self, pool: &Pool) {
        self.0.first().into_iter().chain(self.0.last()).for_each(|end| pool.prefetch(end));
    }

    #[inline]
    pub fn air(self) -> Air {
        let mut air = Air::EMPTY;
        air.0.iter_mut().zip(self.amounts()).for_each(|(own, amount)| *own = amount);
        air
    }

    #[inline]
    pub fn set(self, air: &Air) {
        self.0.iter().zip(&air.0).for_each(|(own, amount)| own.store(amount.to_bits(), Relaxed));
    }
}

/// The air of a cell or of a network of pipes, while effects are applied to it.
#[derive(Default)]
pub(in crate::station) struct Volume {
    pub air: Air,
    /// The quantities that it held at first, and perhaps more.
    pub(super) held: Quantities,
    /// The quantities that it was given.
    pub(super) gained: Quantities,
    pub(super) changed: bool,
}

impl Volume {
    #[inline]
    pub fn of(air: &Air) -> Self {
        Self { air: *air, held: air.quantities(), ..Self::default() }
    }

    /// Makes it ready to be filled with `held`.
    #[inline]
    pub(super) fn empty(&mut self, held: Quantities) {
        self.air.0.fill(0.0);
        (self.held, self.gained, self.changed) = (held, Quantities::default(), false);
    }

    /// Grants each of `wanted` in turn, and replaces it by what it got. Where together they ask for
    /// more of a gas than there is, they share that in proportion.
    #[inline]
    pub fn share_among<'a>(
        &mut self,
        table: &GasTable,
        wanted: impl ExactSizeIterator<Item = Parcel<'a>> + Clone,
    ) {
        if wanted.len() > 1 {
            for quantity in self.held.iter().skip(1) {
                let asked: f64 = wanted.clone().map(|parcel| parcel.amount(quantity)).sum();
                let held = self.air.0[quantity];
                for parcel in wanted.clone().take_while(|_| asked > held) {
                    let share = Air::asked(parcel.amount(quantity) / asked * held);
                    parcel.0[quantity].store(share.to_bits(), Relaxed);
                }
            }
        }
        wanted.for_each(|parcel| self.draw(table, parcel));
    }

    /// Does what [`Air::draw`] does, and replaces `parcel` by what was drawn.
    #[inline]
    fn draw(&mut self, table: &GasTable, parcel: Parcel) {
        let [mut capacity, mut own, mut other, mut left_moles] = [0.0; 4];
        let mut drawn = Air::EMPTY;
        for quantity in self.held.iter().skip(1) {
            let (held, cv) = (self.air.0[quantity], table.cv[quantity]);
            let taken = parcel.amount(quantity).min(held);
            drawn.0[quantity] = taken;
            capacity += held * cv;
            own += (held - taken) * cv;
            other += taken * cv;
            left_moles += held - taken;
            self.changed |= taken != 0.0;
        }
        if left_moles < LEAST_MOLES {
            drawn = self.air.draw(table, &parcel.air());
        } else {
            self.held.iter().skip(1).for_each(|at| self.air.0[at] -= drawn.0[at]);
            [self.air.0[ENERGY], drawn.0[ENERGY]] =
                share_energy(self.air.energy_j(), capacity, own, other);
        }
        self.changed |= drawn.energy_j() != 0.0;
        parcel.set(&drawn);
    }

    #[inline]
    pub fn add(&mut self, parcel: Parcel) {
        let mut given = 0;
        for (own, (quantity, amount)) in self.air.0.iter_mut().zip(parcel.amounts().enumerate()) {
            *own += amount;
            given |= u32::from(amount != 0.0) << quantity;
        }
        self.gained |= Quantities::from_bits(given);
        self.changed |= given != 0;
    }

    /// Puts back what was drawn from it, with the gas `from` turned into `to`, and books that.
    #[inline]
    pub fn give_back(&mut self, drawn: Parcel, (from, to): (Gas, Gas), bookings: &mut Bookings) {
        let (from, to) = (from.quantity(), to.quantity());
        for quantity in self.held.iter().filter(|&quantity| quantity != from && quantity != to) {
            self.air.0[quantity] += drawn.amount(quantity);
        }
        let (turned, given) = (drawn.amount(from), drawn.amount(to) + drawn.amount(from));
        self.air.0[to] += given;
        self.gained |= Quantities::from_bits(u32::from(given != 0.0) << to);
        bookings.book_turned(from, to, turned);
    }

    /// Takes up to `joules` of heat without going below `floor_k`, and returns what it took.
    #[inline]
    pub fn cool(&mut self, table: &GasTable, joules: f64, floor_k: f64) -> f64 {
        let taken_j = self.air.cool(table, joules, floor_k);
        self.changed |= taken_j != 0.0;
        taken_j
    }
}

//! Tanks: volume that joins the network in its cell, or keeps its gas to itself.

use std::collections::{BTreeMap, BTreeSet};

use super::Pipes;
use crate::SimId;
use crate::station::gas::Air;
use crate::station::pos::Pos;

/// Where a tank is, and how large.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TankSite {
    pub at: Pos,
    pub volume_l: f64,
}

/// The volumes of up to this many tanks are simply added up, in id order.
const FEW_TANKS: usize = 32;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The tanks of one network. Their volume depends only on which they are: the order of edits cannot
/// change its rounding. An edit costs the same however many there are.
#[derive(Clone, Default)]
pub(super) struct NetworkTanks {
    volumes_l: BTreeMap<SimId, f64>,
    /// For each binary exponent, the exact sum of the mantissas of the volumes that have it.
    mantissas: BTreeMap<u64, u128>,
}

/// The exponent and the mantissa of a number that is not negative.
fn unpack(volume_l: f64) -> (u64, u128) {
    let bits = volume_l.abs().to_bits();
    // Subnormal numbers share the scale of the smallest normal ones, and have no leading 1.
    let exponent = (bits >> FRACTION_BITS).max(1);
    (exponent, (bits - ((exponent - 1) << FRACTION_BITS)).into())
}

impl NetworkTanks {
    pub(super) fn insert(&mut self, id: SimId, volume_l: f64) {
        self.volumes_l.insert(id, volume_l);
        let (exponent, mantissa) = unpack(volume_l);
        *self.mantissas.entry(exponent).or_default() += mantissa;
    }

    /// Takes a tank out, and returns its volume.
    pub(super) fn remove(&mut self, id: SimId) -> f64 {
        let volume_l = self.volumes_l.remove(&id).unwrap_or(0.0);
        let (exponent, mantissa) = unpack(volume_l);
        self.mantissas.entry(exponent).and_modify(|sum| *sum -= mantissa);
        volume_l
    }

    pub(super) fn merge(&mut self, mut other: Self) {
        if other.volumes_l.len() > self.volumes_l.len() {
            std::mem::swap(self, &mut other);
        }
        other.volumes_l.into_iter().for_each(|(id, volume_l)| self.insert(id, volume_l));
    }

    pub(super) fn volume_l(&self) -> f64 {
        if self.volumes_l.len() <= FEW_TANKS {
            return self.volumes_l.values().fold(0.0, |sum, volume_l| sum + volume_l);
        }
        self.mantissas.iter().fold(0.0, |sum, (exponent, &mantissa)| {
            sum + mantissa as f64 * f64::EPSILON * f64::from_bits(exponent << FRACTION_BITS)
        })
    }
}

/// The tanks that stand in a cell, in id order.
pub(super) fn ids_at(cells: &BTreeSet<(Pos, SimId)>, at: Pos) -> impl Iterator<Item = SimId> {
    cells.range((at, SimId::default())..).take_while(move |tank| tank.0 == at).map(|tank| tank.1)
}

impl Pipes {
    /// Where the tank `id` is fitted, and its volume.
    pub(in crate::station) fn tank(&self, id: SimId) -> Option<(Pos, f64)> {
        self.tanks.get(&id).map(|tank| (tank.at, tank.volume_l))
    }

    /// Adds a tank that is not there yet, with `air` in it.
    pub(in crate::station) fn fit_tank(&mut self, id: SimId, at: Pos, volume_l: f64, air: Air) {
        self.separate();
        self.tanks.insert(id, TankSite { at, volume_l });
        self.tank_cells.insert((at, id));
        self.loose.insert((at, id), air);
        if let Some(network) = self.lattice.network(at) {
            self.connect_tanks(at, network);
            self.measure(network);
        }
    }

    /// Takes a tank out, and returns its share of the gas.
    pub(in crate::station) fn remove_tank(&mut self, id: SimId) -> Option<Air> {
        self.separate();
        let tank = self.tanks.remove(&id)?;
        self.tank_cells.remove(&(tank.at, id));
        let Some(network) = self.lattice.network(tank.at) else {
            return self.loose.remove(&(tank.at, id));
        };
        let contents = &mut self.contents[network as usize];
        let (whole, before_l) = (contents.air, contents.volume_l);
        contents.tanks.remove(id);
        self.measure(network);
        let contents = &mut self.contents[network as usize];
        contents.air = whole.scaled(contents.volume_l / before_l);
        Some(whole.scaled(tank.volume_l / before_l))
    }

    /// Lets the loose tanks at `at` into the network there.
    pub(super) fn connect_tanks(&mut self, at: Pos, network: u32) {
        let contents = &mut self.contents[network as usize];
        while let Some((&key, &air)) = self.loose.range((at, SimId::default())..).next()
            && key.0 == at
        {
            self.loose.remove(&key);
            contents.air += air;
            contents.tanks.insert(key.1, self.tanks[&key.1].volume_l);
        }
    }

    /// The gas that a tank holds: its own, or its share of its network's.
    pub fn tank_air(&self, id: SimId) -> Option<Air> {
        let tank = self.tanks.get(&id)?;
        match self.network(tank.at) {
            Some(network) => Some(network.air().scaled(tank.volume_l / network.volume_l())),
            None => self.loose.get(&(tank.at, id)).copied(),
        }
    }
}

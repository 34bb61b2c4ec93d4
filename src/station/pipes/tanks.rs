//! Tanks: volume that joins the network in its cell, or keeps its gas to itself.

use super::{Contents, Pipes};
use crate::SimId;
use crate::station::gas::Air;
use crate::station::pos::Pos;

/// Where a tank is, and how large.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fitted {
    pub at: Pos,
    pub volume_l: f64,
}

impl Contents {
    /// Adds tanks that are in id order. Later ids, the usual case, only carry the sum on.
    pub(super) fn add_tanks(&mut self, more: &[(SimId, f64)]) {
        let in_order =
            self.tanks.last().zip(more.first()).is_none_or(|(last, next)| last.0 < next.0);
        self.tanks.extend(more);
        if in_order {
            self.tanks_l = more.iter().fold(self.tanks_l, |sum, tank| sum + tank.1);
        } else {
            self.tanks.sort_by_key(|tank| tank.0);
            self.sum_tanks();
        }
    }

    fn sum_tanks(&mut self) {
        self.tanks_l = self.tanks.iter().fold(0.0, |sum, tank| sum + tank.1);
    }
}

impl Pipes {
    /// Where the tank `id` is fitted, and its volume.
    pub(in crate::station) fn tank(&self, id: SimId) -> Option<(Pos, f64)> {
        self.tanks.get(&id).map(|tank| (tank.at, tank.volume_l))
    }

    /// Adds a tank that is not there yet, with `air` in it.
    pub(in crate::station) fn fit_tank(&mut self, id: SimId, at: Pos, volume_l: f64, air: Air) {
        self.separate();
        self.tanks.insert(id, Fitted { at, volume_l });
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
        let Some(network) = self.lattice.network(tank.at) else {
            return self.loose.remove(&(tank.at, id));
        };
        let contents = &mut self.contents[network as usize];
        let (whole, before_l) = (contents.air, contents.volume_l);
        contents.tanks.retain(|other| other.0 != id);
        contents.sum_tanks();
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
            contents.add_tanks(&[(key.1, self.tanks[&key.1].volume_l)]);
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

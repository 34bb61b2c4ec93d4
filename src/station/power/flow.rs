//! Shares out one tick's power over networks joined by transformers.
//!
//! Every network ends at one [`Level`] of scarcity, which says how far its generators, batteries
//! and loads are used. A transformer is full if it feeds a scarcer network, idle if it feeds a
//! better supplied one, and otherwise passes what keeps the two level. `split` finds the levels,
//! and `mesh` chooses among the routes where there are several.
//!
//! The answer is a function of the last input alone, to the bit, whatever was solved before and in
//! whatever order the transformers come. Nothing is allocated while the transformers stay the same
//! and the buffers are large enough.

mod approximate;
mod laplacian;
mod layout;
mod level;
mod mesh;
mod split;
#[cfg(test)]
mod tests;

use layout::Layout;
use level::{Level, Sums};
use split::Splitter;

/// What one network's generators and batteries offer. Each amount is finite and not negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Network {
    /// What the generators can give.
    pub generation_w: f64,
    /// What the batteries can give, without those that are a [`Reserve`].
    pub discharge_w: f64,
    /// What the same batteries can take.
    pub charge_w: f64,
}

/// Batteries that charge before the others and from them, and are drawn on after them. So it is
/// with a higher rank and a lower one too. Each amount is finite and not negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reserve {
    pub network: u32,
    pub rank: i32,
    pub discharge_w: f64,
    pub charge_w: f64,
}

/// What one network's loads of one priority ask for. The amount is finite and not negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Demand {
    pub network: u32,
    pub priority: i32,
    pub watts: f64,
}

/// A one-way connection between two networks. `max_w` is not negative, and may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Transformer {
    pub from: u32,
    pub to: u32,
    pub max_w: f64,
}

/// Solves a tick's power and holds the answer until the next.
///
/// A share of an amount that is zero may be anything from 0 to 1.
#[derive(Debug, Default)]
pub(crate) struct PowerFlow {
    sums: Sums,
    layout: Layout,
    splitter: Splitter,
    /// For each group, whether its input differs from the one that the answer is for.
    stale: Vec<bool>,
    passed_w: Vec<f64>,
    carried_w: Vec<f64>,
}

impl PowerFlow {
    /// Solves one tick. Groups of joined networks whose input is as before keep their answer.
    ///
    /// Demands may come in any order and may repeat a network and priority. Those of one network
    /// are summed in an order that follows from theirs, so it must be the same on every run. The
    /// same goes for reserves, which must also be in the order of their networks.
    ///
    /// # Panics
    /// If a demand or a transformer names a network that is not in `networks`.
    pub(crate) fn solve(
        &mut self,
        networks: &[Network],
        demands: &[Demand],
        reserves: &[Reserve],
        transformers: &[Transformer],
    ) {
        let rewired = !self.layout.is_for(networks.len(), transformers);
        if rewired {
            self.layout = Layout::new(networks.len(), transformers);
            self.splitter.fit(&self.layout);
            self.passed_w.clear();
            self.passed_w.resize(transformers.len(), 0.0);
            self.carried_w.resize(networks.len(), 0.0);
        }
        self.stale.clear();
        self.stale.resize(self.layout.group_count(), rewired);
        self.sums.replace(networks, demands, reserves, |network| {
            self.stale[self.layout.group_of(network)] = true;
        });
        for group in 0..self.stale.len() {
            if self.stale[group] {
                self.solve_group(group);
            }
        }
    }

    fn solve_group(&mut self, group: usize) {
        self.splitter.settle(&self.layout, self.layout.members(group), &mut self.sums);
        for mesh in self.layout.meshes_mut(group) {
            mesh.spread(self.splitter.links_mut());
        }
        for &network in self.layout.members(group) {
            let level = self.splitter.level(network);
            let offer = self.sums.network(network);
            let mut carried_w =
                offer.generation_w * level.generation() + offer.discharge_w * level.discharge();
            carried_w += self.sums.reserves_w(network, level).0;
            for exit in self.layout.exits(network) {
                let out_w = self.splitter.flow_w(exit.arc);
                carried_w += (-out_w).max(0.0);
                self.layout.share_out(exit.arc, out_w, &mut self.passed_w);
            }
            self.carried_w[network as usize] = carried_w;
        }
    }

    fn level(&self, network: u32) -> Level {
        self.splitter.level(network)
    }

    /// The share of their demand that a network's loads of this priority receive.
    pub(crate) fn served(&self, network: u32, priority: i32) -> f64 {
        self.level(network).served(priority)
    }

    /// The share of [`Network::generation_w`] that is drawn.
    pub(crate) fn generation(&self, network: u32) -> f64 {
        self.level(network).generation()
    }

    /// The share of [`Network::discharge_w`] that is drawn. It is 0 while the network charges.
    pub(crate) fn discharge(&self, network: u32) -> f64 {
        self.level(network).discharge()
    }

    /// The share of [`Network::charge_w`] that the batteries receive.
    pub(crate) fn charge(&self, network: u32) -> f64 {
        self.level(network).charge()
    }

    /// The shares of their offers that a network's reserves of this rank give and take.
    pub(crate) fn reserve(&self, network: u32, rank: i32) -> (f64, f64) {
        self.level(network).reserve(rank)
    }

    /// What each transformer passes, in the order in which they were given.
    pub(crate) fn passed_w(&self) -> &[f64] {
        &self.passed_w
    }

    /// What each network carries: its generation, discharge and transformer inflow.
    pub(crate) fn carried_w(&self) -> &[f64] {
        &self.carried_w
    }
}

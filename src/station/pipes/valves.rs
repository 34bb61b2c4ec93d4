//! Networks that open valves make one volume, for the length of a phase.
//!
//! Their gas is pooled in the one with the first cell, and shared out again by volume. Loops of
//! valves change nothing, and neither does their order.

use super::Pipes;
use crate::station::pos::Pos;

impl Pipes {
    /// Makes the networks at each pair of cells one volume, until [`separate`](Self::separate).
    pub(in crate::station) fn join(&mut self, pairs: impl Iterator<Item = (Pos, Pos)>) {
        self.separate();
        for (from, to) in pairs {
            let ends = self.lattice.network(from).zip(self.lattice.network(to));
            let Some(mut roots) = ends.map(|(from, to)| [self.root(from), self.root(to)]) else {
                continue;
            };
            if roots[0] != roots[1] {
                roots.sort_unstable_by_key(|&network| self.lattice.first(network));
                self.contents[roots[1] as usize].pooled_in = Some(roots[0]);
                self.pooled.push(roots[1]);
            }
        }
        self.pooled.sort_unstable_by_key(|&network| self.lattice.first(network));
        for index in 0..self.pooled.len() {
            let root = self.root(self.pooled[index]);
            let member = &mut self.contents[self.pooled[index] as usize];
            member.pooled_in = Some(root);
            let (air, volume_l) = (std::mem::take(&mut member.air), member.volume_l);
            let root = &mut self.contents[root as usize];
            root.air += air;
            root.pooled_l += volume_l;
        }
    }

    /// The network at the end of the chain of `pooled_in`. The chain is halved on the way, as in
    /// any union-find.
    fn root(&mut self, mut network: u32) -> u32 {
        while let Some(parent) = self.contents[network as usize].pooled_in {
            let next = self.contents[parent as usize].pooled_in.unwrap_or(parent);
            self.contents[network as usize].pooled_in = Some(next);
            network = next;
        }
        network
    }

    /// Gives each joined network its share. What is left stays, so rounding loses nothing.
    pub(in crate::station) fn separate(&mut self) {
        for &network in &self.pooled {
            let member = &mut self.contents[network as usize];
            let (Some(root), volume_l) = (member.pooled_in, member.volume_l) else { continue };
            let root = &mut self.contents[root as usize];
            let air = root.air.split(volume_l / (root.volume_l + root.pooled_l));
            root.pooled_l = (root.pooled_l - volume_l).max(0.0);
            self.contents[network as usize].air = air;
        }
        for network in self.pooled.drain(..) {
            if let Some(root) = self.contents[network as usize].pooled_in.take() {
                self.contents[root as usize].pooled_l = 0.0;
            }
        }
    }
}

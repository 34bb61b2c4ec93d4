//! Finds each network's level, by splitting a group at its bottlenecks.
//!
//! A *part* is first given the one level at which it balances as a whole. If its links can carry
//! every surplus to a deficit, that is the answer. If not, they have a minimum cut, with the better
//! supplied networks on one side. The links of that cut are full towards the other side in the
//! final answer too, so they are fixed, and the pieces are solved again, each by itself.
//!
//! There is no tolerance here. A cut that only rounding reveals is a full one all the same, and
//! fixing it changes nothing but the last bits.

use super::layout::{Exit, Layout};
use super::level::{Level, Sums};

/// How many sweeps alternate in direction. Those finish soonest, but only sweeps in one direction
/// are sure to finish.
const ALTERNATING_SWEEPS: u32 = 32;

const UNREACHED: u32 = u32::MAX;

/// The flow over one link, positive along its first arc.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub flow_w: f64,
    pub min_w: f64,
    pub max_w: f64,
    /// Whether it lies in a cut.
    cut: bool,
    /// Whether it lies in a finished part with a loop, where another flow might do as well.
    pub reroutable: bool,
}

impl Link {
    /// Moves as much as fits of `watts`, of either sign, along an arc. Returns what is left.
    pub(super) fn push(&mut self, arc: u32, watts: f64) -> f64 {
        let sign = sign_of(arc);
        let wanted_w = self.flow_w + sign * watts;
        self.flow_w = wanted_w.max(self.min_w).min(self.max_w);
        sign * (wanted_w - self.flow_w)
    }

    /// Whether a little more, with the sign of `sign`, fits along an arc.
    fn has_room(&self, arc: u32, sign: f64) -> bool {
        let limit_w = if sign_of(arc) == sign { self.max_w } else { self.min_w };
        !self.cut && self.flow_w != limit_w
    }
}

/// 1 for a link's first arc, and -1 for its second.
pub(super) fn sign_of(arc: u32) -> f64 {
    if arc & 1 == 0 { 1.0 } else { -1.0 }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    level: Level,
    /// What the cut links bring in, less what they take out.
    inflow_w: f64,
    /// The surplus that has found no way out, or, if negative, the deficit.
    excess_w: f64,
    /// The arc to its parent in the part's spanning tree.
    up: Exit,
    /// How many links lie between the network and the nearest root of a sweep. Afterwards,
    /// `UNREACHED` marks one side of the cut.
    depth: u32,
    gathered: bool,
}

#[derive(Debug, Default)]
pub(super) struct Splitter {
    nodes: Vec<Node>,
    links: Vec<Link>,
    /// The networks of this round's parts, and of the next round's.
    round: Vec<u32>,
    next_round: Vec<u32>,
    /// The part that is being solved, each network after its parent.
    part: Vec<u32>,
    queue: Vec<u32>,
}

impl Splitter {
    /// Sizes the buffers for a layout.
    pub(super) fn fit(&mut self, layout: &Layout) {
        let node = Node {
            level: Level::Generating(0.0),
            inflow_w: 0.0,
            excess_w: 0.0,
            up: Exit { to: 0, arc: 0 },
            depth: 0,
            gathered: false,
        };
        self.nodes.resize(layout.network_count(), node);
        self.links.clear();
        self.links.extend(layout.limits_w().map(|[max_w, back_w]| Link {
            flow_w: 0.0,
            min_w: -back_w,
            max_w,
            cut: false,
            reroutable: false,
        }));
        for list in [&mut self.round, &mut self.next_round, &mut self.part, &mut self.queue] {
            list.clear();
            list.reserve(layout.network_count());
        }
    }

    pub(super) fn level(&self, network: u32) -> Level {
        self.nodes[network as usize].level
    }

    pub(super) fn flow_w(&self, arc: u32) -> f64 {
        sign_of(arc) * self.links[arc as usize / 2].flow_w
    }

    pub(super) fn links_mut(&mut self) -> &mut [Link] {
        &mut self.links
    }

    /// Finds the levels of one group, and a flow over its links that balances every network.
    pub(super) fn settle(&mut self, layout: &Layout, group: &[u32], sums: &mut Sums) {
        if let [network] = group {
            self.nodes[*network as usize].level = sums.balance(group, 0.0);
            return;
        }
        for &network in group {
            self.nodes[network as usize].inflow_w = 0.0;
            for exit in layout.exits(network) {
                let link = &mut self.links[exit.arc as usize / 2];
                (link.cut, link.reroutable) = (false, false);
            }
        }
        self.next_round.extend_from_slice(group);
        while !self.next_round.is_empty() {
            std::mem::swap(&mut self.round, &mut self.next_round);
            self.next_round.clear();
            for &network in &self.round {
                self.nodes[network as usize].gathered = false;
            }
            for index in 0..self.round.len() {
                let root = self.round[index];
                if !self.nodes[root as usize].gathered {
                    self.settle_part(layout, root, sums);
                }
            }
        }
    }

    fn settle_part(&mut self, layout: &Layout, root: u32, sums: &mut Sums) {
        let (inflow_w, looped) = self.gather(layout, root);
        let level = sums.balance(&self.part, inflow_w);
        for &network in &self.part {
            let node = &mut self.nodes[network as usize];
            node.level = level;
            node.excess_w = sums.surplus_w(network, level) + node.inflow_w;
        }
        self.route_along_tree();
        let split = if looped { self.cut_mesh(layout) } else { self.cut_tree() };
        if split {
            self.next_round.extend_from_slice(&self.part);
        } else if looped {
            for exit in self.part.iter().flat_map(|&network| layout.exits(network)) {
                let link = &mut self.links[exit.arc as usize / 2];
                link.reroutable = !link.cut;
            }
        }
    }

    /// Collects the part around `root` and empties its links. Returns its inflow, and whether it
    /// has a loop.
    fn gather(&mut self, layout: &Layout, root: u32) -> (f64, bool) {
        self.part.clear();
        self.part.push(root);
        self.nodes[root as usize].gathered = true;
        let (mut inflow_w, mut arcs, mut done) = (0.0, 0, 0);
        while let Some(&at) = self.part.get(done) {
            done += 1;
            inflow_w += self.nodes[at as usize].inflow_w;
            for exit in layout.exits(at) {
                let link = &mut self.links[exit.arc as usize / 2];
                if link.cut {
                    continue;
                }
                link.flow_w = 0.0;
                arcs += 1;
                let node = &mut self.nodes[exit.to as usize];
                if !node.gathered {
                    node.gathered = true;
                    node.up = Exit { to: at, arc: exit.arc ^ 1 };
                    self.part.push(exit.to);
                }
            }
        }
        (inflow_w, arcs >= 2 * done)
    }

    /// Hands each excess towards the root as far as it fits. In a tree that is a maximum flow.
    fn route_along_tree(&mut self) {
        for &network in self.part[1..].iter().rev() {
            let Node { up, excess_w, .. } = self.nodes[network as usize];
            let left_w = self.links[up.arc as usize / 2].push(up.arc, excess_w);
            self.nodes[network as usize].excess_w = left_w;
            self.nodes[up.to as usize].excess_w += excess_w - left_w;
        }
    }

    /// Cuts above each network that is left with an excess of the other sign than its parent's. One
    /// that is left with none is on its parent's side. Returns whether anything was cut.
    fn cut_tree(&mut self) -> bool {
        let mut split = false;
        for index in 1..self.part.len() {
            let network = self.part[index];
            let Node { up, excess_w, .. } = self.nodes[network as usize];
            let above_w = self.nodes[up.to as usize].excess_w;
            if excess_w == 0.0 {
                self.nodes[network as usize].excess_w = above_w;
            } else if above_w == 0.0 || (excess_w > 0.0) != (above_w > 0.0) {
                self.cut(network, up);
                split = true;
            }
        }
        split
    }

    /// Completes the maximum flow of a part with loops, and cuts around what one sign of excess can
    /// still reach. Returns whether anything was cut.
    fn cut_mesh(&mut self, layout: &Layout) -> bool {
        let (mut sign, mut sweeps) = (1.0, 0);
        while self.reach(layout, sign) {
            self.sweep(layout, sign);
            sweeps += 1;
            if sweeps < ALTERNATING_SWEEPS {
                sign = -sign;
            }
        }
        for index in 0..self.queue.len() {
            let network = self.queue[index];
            for &exit in layout.exits(network) {
                if !self.links[exit.arc as usize / 2].cut
                    && self.nodes[exit.to as usize].depth == UNREACHED
                {
                    self.cut(network, exit);
                }
            }
        }
        (1..self.part.len()).contains(&self.queue.len())
    }

    /// Queues, nearest first, all that the excesses of one sign can reach. Returns whether that
    /// includes an excess of the other sign.
    fn reach(&mut self, layout: &Layout, sign: f64) -> bool {
        self.queue.clear();
        for &network in &self.part {
            let node = &mut self.nodes[network as usize];
            node.depth = UNREACHED;
            if sign * node.excess_w > 0.0 {
                node.depth = 0;
                self.queue.push(network);
            }
        }
        let (mut found, mut done) = (false, 0);
        while let Some(&at) = self.queue.get(done) {
            done += 1;
            let depth = self.nodes[at as usize].depth + 1;
            for exit in layout.exits(at) {
                let node = &mut self.nodes[exit.to as usize];
                if node.depth == UNREACHED
                    && self.links[exit.arc as usize / 2].has_room(exit.arc, sign)
                {
                    node.depth = depth;
                    found |= sign * node.excess_w < 0.0;
                    self.queue.push(exit.to);
                }
            }
        }
        found
    }

    /// Hands the excesses that `reach` found towards its roots, farthest first.
    fn sweep(&mut self, layout: &Layout, sign: f64) {
        for &network in self.queue.iter().rev() {
            let Node { depth, mut excess_w, .. } = self.nodes[network as usize];
            if depth == 0 {
                break;
            }
            for exit in layout.exits(network) {
                if sign * excess_w >= 0.0 {
                    break;
                }
                let link = &mut self.links[exit.arc as usize / 2];
                let nearer = &mut self.nodes[exit.to as usize];
                if nearer.depth == depth - 1 && !link.cut {
                    let left_w = link.push(exit.arc, excess_w);
                    nearer.excess_w += excess_w - left_w;
                    excess_w = left_w;
                }
            }
            self.nodes[network as usize].excess_w = excess_w;
        }
    }

    fn cut(&mut self, from: u32, exit: Exit) {
        let flow_w = self.flow_w(exit.arc);
        self.links[exit.arc as usize / 2].cut = true;
        self.nodes[from as usize].inflow_w -= flow_w;
        self.nodes[exit.to as usize].inflow_w += flow_w;
    }
}

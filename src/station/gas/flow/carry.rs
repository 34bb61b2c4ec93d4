//! Implicit upwind transport: moves what some nodes hold along flows whose volumes are known.
//!
//! A node mixes what it held with all that reaches it, and shares that between what stays and what
//! leaves, by volume. So nothing is lost or goes negative, however many times over a node is flushed.
//! Nodes take their turns from upstream down, which takes one sweep unless flows go round in a circle.

use crate::station::gas::air::QUANTITIES;

const NONE: u32 = u32::MAX;
/// Sweeps round a circle end when this share of everything is still on its way, or after so many.
const STILL_MOVING: f64 = 1e-12;
const MOST_SWEEPS: usize = 200;

#[derive(Clone, Copy)]
struct Outflow {
    to: u32,
    /// The next that leaves the same node.
    next: u32,
    volume: f64,
}

#[derive(Clone, Copy)]
struct Node {
    /// The volume that it has in the end, and that which leaves it.
    stays: f64,
    leaves: f64,
    first_outflow: u32,
    visit: Visit,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    Begun,
    Done,
}

#[derive(Default)]
pub(super) struct Carry {
    nodes: Vec<Node>,
    outflows: Vec<Outflow>,
    /// The nodes, with each after those that it flows to.
    order: Vec<u32>,
    /// The nodes whose visits have begun, each with the next outflow to follow.
    path: Vec<(u32, u32)>,
    moving: Vec<f64>,
}

impl Carry {
    /// Begins again, with a node for each volume that stays.
    pub fn begin(&mut self, stays: impl Iterator<Item = f64>) {
        let node = |stays| Node { stays, leaves: 0.0, first_outflow: NONE, visit: Visit::NotYet };
        self.nodes.clear();
        self.nodes.extend(stays.map(node));
        self.outflows.clear();
    }

    /// Adds a flow. Its volume is in the units of the node that it leaves.
    #[inline]
    pub fn add(&mut self, from: usize, to: usize, volume: f64) {
        if volume > 0.0 {
            let node = &mut self.nodes[from];
            let next = std::mem::replace(&mut node.first_outflow, self.outflows.len() as u32);
            node.leaves += volume;
            self.outflows.push(Outflow { to: to as u32, next, volume });
        }
    }

    /// Moves `amounts`, which has `width` of them for each node.
    pub fn run(&mut self, amounts: &mut [f64], width: usize) {
        let has_circle = self.sort();
        self.moving.clear();
        self.moving.extend_from_slice(amounts);
        amounts.fill(0.0);
        self.sweep(amounts, width);
        if has_circle {
            for _ in 0..MOST_SWEEPS {
                let is_little = |(moving, settled): (&f64, &f64)| *moving <= STILL_MOVING * settled;
                if self.moving.iter().zip(&*amounts).all(is_little) {
                    break;
                }
                self.sweep(amounts, width);
            }
            amounts.iter_mut().zip(&self.moving).for_each(|(settled, moving)| *settled += moving);
        }
    }

    /// Orders the nodes by a search in depth, and returns whether it met a circle.
    fn sort(&mut self) -> bool {
        let Self { nodes, outflows, order, path, .. } = self;
        let mut has_circle = false;
        order.clear();
        for root in 0..nodes.len() {
            if nodes[root].visit == Visit::NotYet {
                nodes[root].visit = Visit::Begun;
                path.push((root as u32, nodes[root].first_outflow));
            }
            while let Some((node, next)) = path.last_mut() {
                let Some(outflow) = outflows.get(*next as usize) else {
                    nodes[*node as usize].visit = Visit::Done;
                    order.push(*node);
                    path.pop();
                    continue;
                };
                *next = outflow.next;
                let to = &mut nodes[outflow.to as usize];
                has_circle |= to.visit == Visit::Begun;
                if to.visit == Visit::NotYet {
                    to.visit = Visit::Begun;
                    path.push((outflow.to, to.first_outflow));
                }
            }
        }
        has_circle
    }

    fn sweep(&mut self, amounts: &mut [f64], width: usize) {
        let mixed = &mut [0.0; QUANTITIES][..width];
        for &index in self.order.iter().rev() {
            let (node, at) = (self.nodes[index as usize], index as usize * width);
            let whole = node.stays + node.leaves;
            let kept = if node.leaves > 0.0 { node.stays / whole } else { 1.0 };
            let own = self.moving[at..][..width].iter_mut().zip(&mut amounts[at..][..width]);
            for ((moving, settled), mixed) in own.zip(&mut *mixed) {
                *mixed = std::mem::take(moving);
                *settled += *mixed * kept;
            }
            let mut next = node.first_outflow;
            while let Some(outflow) = self.outflows.get(next as usize) {
                let (share, to) = (outflow.volume / whole, outflow.to as usize * width);
                let theirs = self.moving[to..][..width].iter_mut();
                theirs.zip(&*mixed).for_each(|(moving, mixed)| *moving += mixed * share);
                next = outflow.next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Carry;

    #[test]
    fn flows_that_go_round_in_a_circle_get_the_implicit_answer() {
        let (mut carry, mut amounts) = (Carry::default(), [7.0, 0.0, 0.0]);
        carry.begin([1.0; 3].into_iter());
        (0..3).for_each(|from| carry.add(from, (from + 1) % 3, 1.0));
        carry.run(&mut amounts, 1);
        // Each node ends with half of what it held and what the one before it ends with.
        for (found, expected) in amounts.into_iter().zip([4.0, 2.0, 1.0]) {
            assert!((found - expected).abs() < 1e-10, "{amounts:?}");
        }
    }
}

//! Approximates the potentials in a network of conductances of any shape, at a cost that is nearly
//! in proportion to its size.
//!
//! It eliminates nodes, but joins the neighbours of each by a sampled tree, where exact elimination
//! joins every pair. That is near enough for conjugate gradients to finish in a few rounds, however
//! much the conductances differ. The samples start from one seed in every solve, so the answer
//! depends on the input alone.

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// The share of the error's energy that may be left. Newton's next step takes up the rest.
const ENERGY_LEFT: f64 = 1e-4;
const MOST_ROUNDS: usize = 50;

#[derive(Debug)]
pub(super) struct Approximation {
    edges: Vec<[u32; 2]>,
    /// The edges that conduct in this solve.
    conducting: Vec<([usize; 2], f64)>,
    factor: Factor,
    /// For each node: the current that is not yet accounted for, the potentials that the factor
    /// gives for that, and the direction of the search.
    residual: Vec<f64>,
    estimate: Vec<f64>,
    direction: Vec<f64>,
}

impl Approximation {
    pub(super) fn new(nodes: usize, edges: &[[u32; 2]]) -> Self {
        let around = vec![Vec::new(); nodes];
        Self {
            edges: edges.to_vec(),
            conducting: Vec::with_capacity(edges.len()),
            factor: Factor { around, degrees: vec![0; nodes], ..Factor::default() },
            residual: vec![0.0; nodes],
            estimate: vec![0.0; nodes],
            direction: vec![0.0; nodes],
        }
    }

    /// Turns the current fed into each node into its potential, given conductances by edge.
    pub(super) fn solve(&mut self, weights: impl Iterator<Item = (u32, f64)>, values: &mut [f64]) {
        let Self { edges, conducting, factor, residual, estimate, direction } = self;
        let ends = |edge: u32| edges[edge as usize].map(|node| node as usize);
        conducting.clear();
        conducting.extend(weights.filter(|edge| edge.1 > 0.0).map(|edge| (ends(edge.0), edge.1)));
        factor.build(conducting);

        residual.copy_from_slice(values);
        values.fill(0.0);
        direction.fill(0.0);
        let (mut first_energy, mut last_energy) = (None, f64::INFINITY);
        for _ in 0..MOST_ROUNDS {
            estimate.copy_from_slice(residual);
            factor.solve(estimate);
            let energy: f64 = residual.iter().zip(&*estimate).map(|(a, b)| a * b).sum();
            if energy <= ENERGY_LEFT * *first_energy.get_or_insert(energy) {
                break;
            }
            let kept = energy / std::mem::replace(&mut last_energy, energy);
            direction.iter_mut().zip(&*estimate).for_each(|(way, new)| *way = new + kept * *way);

            let drop = |[a, b]: [usize; 2]| direction[a] - direction[b];
            let curvature: f64 =
                conducting.iter().map(|&(ends, weight)| weight * drop(ends) * drop(ends)).sum();
            let length = energy / curvature;
            if !length.is_finite() {
                break;
            }
            for &([a, b], weight) in &*conducting {
                let current = length * weight * drop([a, b]);
                residual[a] -= current;
                residual[b] += current;
            }
            values.iter_mut().zip(&*direction).for_each(|(value, way)| *value += length * way);
        }
    }
}

/// The degree that marks a node as eliminated.
const GONE: usize = usize::MAX;

/// A sampled elimination. Its buffers are kept from one solve to the next.
#[derive(Debug, Default)]
struct Factor {
    /// For each node, its edges, and how many of them lead to nodes that are still there.
    around: Vec<Vec<(u32, f64)>>,
    degrees: Vec<usize>,
    waiting: Vec<usize>,
    /// The nodes in the order of elimination.
    rows: Vec<Row>,
    /// For each row in turn, its neighbours, each with its share of the row's conductance.
    shares: Vec<(u32, f64)>,
    /// For each neighbour of the node at hand, the conductance to it and to all before it.
    running_sums: Vec<f64>,
}

#[derive(Debug)]
struct Row {
    node: usize,
    shares: std::ops::Range<usize>,
    /// The reciprocal of its conductance, or 0 for the last node of a connected set.
    resistance: f64,
}

impl Factor {
    fn build(&mut self, edges: &[([usize; 2], f64)]) {
        self.around.iter_mut().for_each(Vec::clear);
        self.degrees.fill(0);
        self.rows.clear();
        self.shares.clear();
        edges.iter().for_each(|&([a, b], weight)| self.join([a as u32, b as u32], weight));

        // Nodes with few edges go first, since each edge of an eliminated node makes a new one.
        let (mut random, mut most_edges) = (Pcg64Mcg::seed_from_u64(0), 2);
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.extend(0..self.around.len());
        while !waiting.is_empty() {
            waiting.retain(|&node| {
                let waits = self.degrees[node] > most_edges;
                if !waits {
                    self.eliminate(node, &mut random);
                }
                waits
            });
            most_edges += 1 + most_edges / 8;
        }
        self.waiting = waiting;
    }

    fn join(&mut self, [a, b]: [u32; 2], weight: f64) {
        for (from, to) in [(a, b), (b, a)] {
            self.around[from as usize].push((to, weight));
            self.degrees[from as usize] += 1;
        }
    }

    fn eliminate(&mut self, node: usize, random: &mut Pcg64Mcg) {
        self.degrees[node] = GONE;
        let mut around = std::mem::take(&mut self.around[node]);
        around.retain(|&(other, _)| self.degrees[other as usize] != GONE);
        around.iter().for_each(|&(other, _)| self.degrees[other as usize] -= 1);
        // Both sorts are by a total order, so that no detail of the sorting shows in the answer.
        around.sort_unstable_by_key(|&(other, weight)| (other, weight.to_bits()));
        around.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
        around.sort_unstable_by_key(|&(other, weight)| (weight.to_bits(), other));

        let mut total = 0.0;
        self.running_sums.clear();
        self.running_sums.extend(around.iter().map(|(_, weight)| {
            total += weight;
            total
        }));
        // Each neighbour is joined to one of the stronger ones, drawn in proportion to their
        // conductances, by what exact elimination would give it to all of them.
        for weaker in 0..around.len().saturating_sub(1) {
            let (from, weight) = around[weaker];
            let stronger_sum = total - self.running_sums[weaker];
            let draw = total - stronger_sum * f64::from(random.next_u32()) / f64::from(u32::MAX);
            let drawn = self.running_sums.partition_point(|&sum| sum < draw).max(weaker + 1);
            self.join([from, around[drawn].0], weight * (stronger_sum / total));
        }

        let (start, resistance) =
            (self.shares.len(), if total > 0.0 { total.recip() } else { 0.0 });
        self.shares.extend(around.iter().map(|&(other, weight)| (other, weight * resistance)));
        self.rows.push(Row { node, shares: start..self.shares.len(), resistance });
        self.around[node] = around;
    }

    /// Turns currents into the potentials that they would give in the sampled network.
    fn solve(&self, values: &mut [f64]) {
        for row in &self.rows {
            let current = values[row.node];
            values[row.node] = current * row.resistance;
            for &(other, share) in &self.shares[row.shares.clone()] {
                values[other as usize] += share * current;
            }
        }
        for row in self.rows.iter().rev() {
            let shares = self.shares[row.shares.clone()].iter();
            values[row.node] +=
                shares.map(|&(other, share)| share * values[other as usize]).sum::<f64>();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::laplacian::Laplacian;
    use super::*;
    use crate::station::elimination::Elimination;

    /// A ring with two random chords from each node.
    fn tangle(nodes: u32) -> Vec<[u32; 2]> {
        let mut random = Pcg64Mcg::seed_from_u64(1);
        let mut chord = |from: u32| [from, (from + 1 + random.next_u32() % (nodes - 1)) % nodes];
        (0..nodes).flat_map(|from| [[from, (from + 1) % nodes], chord(from), chord(from)]).collect()
    }

    /// Conductances over nine orders of magnitude, as clamped branches give.
    fn weights(edges: usize) -> impl Iterator<Item = (u32, f64)> + Clone {
        (0..edges as u32).map(|edge| (edge, 0.1_f64.powi((edge * edge % 19 / 2) as i32)))
    }

    #[test]
    fn the_drops_in_potential_are_near_the_exact_ones() {
        let (edges, fed) = (tangle(200), |node: u32| f64::from(node) - 99.5);
        let mut found: Vec<f64> = (0..200).map(fed).collect();
        Approximation::new(200, &edges).solve(weights(edges.len()), &mut found);

        let (mut rows, mut wanted) = (edges.clone(), vec![0.0; 200]);
        let mut exact = Elimination::new(200, &mut rows, usize::MAX).unwrap();
        edges.iter().zip(&rows).for_each(|(edge, row)| wanted[row[0] as usize] = fed(edge[0]));
        let entries: Vec<u32> = rows.iter().map(|&ends| exact.entry(ends).unwrap()).collect();
        exact.factor(entries.into_iter().zip(weights(edges.len()).map(|edge| edge.1)));
        exact.substitute(&mut wanted);

        let drop = |values: &[f64], [a, b]: [u32; 2]| values[a as usize] - values[b as usize];
        let (mut error, mut energy) = (0.0, 0.0);
        for ((&edge, &row), (_, weight)) in edges.iter().zip(&rows).zip(weights(edges.len())) {
            error += weight * (drop(&found, edge) - drop(&wanted, row)).powi(2);
            energy += weight * drop(&wanted, row).powi(2);
        }
        assert!(error < 10.0 * ENERGY_LEFT * energy, "{error} of {energy}");
    }

    #[test]
    fn a_tangle_of_ten_times_the_size_takes_at_most_fifteen_times_the_entries() {
        let [small, large] = [500, 5000].map(|nodes| {
            let mut edges = tangle(nodes as u32);
            let (Laplacian::Approximate(mut solver), _) = Laplacian::new(nodes, &mut edges) else {
                panic!("a tangle of {nodes} is eliminated exactly");
            };
            solver.solve(weights(edges.len()), &mut vec![0.0; nodes]);
            solver.factor.shares.len()
        });
        assert!(large <= 15 * small, "{small} and {large}");
    }
}

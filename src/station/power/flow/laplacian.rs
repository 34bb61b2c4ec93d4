//! Solves for the potentials in a network of conductances, in the way that suits its shape.
//!
//! Elimination is exact, and fastest for the sparse meshes that people build. In a tangle its cost
//! grows with the cube of the size, so there the potentials are approximated.

use super::approximate::Approximation;
use crate::station::elimination::Elimination;

/// The most pairs that elimination may join for each edge. About here the two ways cost the same.
const PAIRS_PER_EDGE: usize = 100;

#[derive(Debug)]
pub(super) enum Laplacian {
    Exact(Elimination),
    Approximate(Box<Approximation>),
}

impl Laplacian {
    /// Rewrites `edges` from nodes to rows, and returns the entry of each. One that ends where it
    /// starts has none.
    pub(super) fn new(nodes: usize, edges: &mut [[u32; 2]]) -> (Self, Vec<Option<u32>>) {
        match Elimination::new(nodes, edges, PAIRS_PER_EDGE * edges.len()) {
            Some(exact) => {
                let entries = edges.iter().map(|&ends| exact.entry(ends)).collect();
                (Self::Exact(exact), entries)
            }
            None => {
                let entries =
                    edges.iter().zip(0..).map(|([a, b], entry)| (a != b).then_some(entry));
                (Self::Approximate(Box::new(Approximation::new(nodes, edges))), entries.collect())
            }
        }
    }

    /// Turns the current fed into each row into its potential, given conductances by entry.
    pub(super) fn solve(&mut self, weights: impl Iterator<Item = (u32, f64)>, values: &mut [f64]) {
        match self {
            Self::Exact(exact) => {
                exact.factor(weights);
                exact.substitute(values);
            }
            Self::Approximate(approximate) => approximate.solve(weights, values),
        }
    }
}

//! Solves for the potentials in a sparse network of conductances, whose shape is fixed.
//!
//! Nodes are eliminated one by one, each replaced by conductances between its remaining neighbours.
//! The order, fewest neighbours first, and the entries that it fills are worked out once. The
//! conductances are only ever added to, so none is lost to cancellation however much they differ.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Laplacian {
    /// Where each row's entries start, and where the last row's end.
    starts: Vec<usize>,
    /// By entry: the later row that it leads to, ascending within a row.
    columns: Vec<u32>,
    /// By entry: the conductance, and once its row is eliminated, its share of the row's total.
    weights: Vec<f64>,
}

impl Laplacian {
    /// Orders the nodes, and rewrites `edges` from nodes to rows.
    pub(super) fn new(nodes: usize, edges: &mut [[u32; 2]]) -> Self {
        let mut around = vec![BTreeSet::new(); nodes];
        for &[a, b] in edges.iter().filter(|[a, b]| a != b) {
            around[a as usize].insert(b);
            around[b as usize].insert(a);
        }
        let mut by_degree: BinaryHeap<_> =
            around.iter().zip(0u32..).map(|(set, node)| Reverse((set.len(), node))).collect();
        let mut row_of = vec![u32::MAX; nodes];
        let (mut starts, mut columns) = (vec![0], Vec::new());
        while let Some(Reverse((degree, node))) = by_degree.pop() {
            if row_of[node as usize] != u32::MAX || degree != around[node as usize].len() {
                continue;
            }
            row_of[node as usize] = starts.len() as u32 - 1;
            let neighbours = std::mem::take(&mut around[node as usize]);
            for &neighbour in &neighbours {
                let set = &mut around[neighbour as usize];
                set.remove(&node);
                set.extend(neighbours.iter().filter(|&&other| other != neighbour));
                by_degree.push(Reverse((set.len(), neighbour)));
            }
            columns.extend(neighbours);
            starts.push(columns.len());
        }
        for node in columns.iter_mut().chain(edges.as_flattened_mut()) {
            *node = row_of[*node as usize];
        }
        for row in starts.windows(2) {
            columns[row[0]..row[1]].sort_unstable();
        }
        Self { starts, weights: vec![0.0; columns.len()], columns }
    }

    fn row(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The entry for the edge between two rows, unless they are the same.
    pub(super) fn entry(&self, [a, b]: [u32; 2]) -> Option<u32> {
        let row = self.row(a.min(b) as usize);
        Some((row.start + self.columns[row].binary_search(&a.max(b)).ok()?) as u32)
    }

    /// Turns the current fed into each row into its potential, given conductances by entry.
    ///
    /// The last row of each connected set is held at 0.
    pub(super) fn solve(&mut self, weights: impl Iterator<Item = (u32, f64)>, values: &mut [f64]) {
        self.weights.fill(0.0);
        for (entry, weight) in weights {
            self.weights[entry as usize] += weight;
        }
        for row in 0..values.len() {
            let entries = self.row(row);
            let total: f64 = self.weights[entries.clone()].iter().sum();
            let per_total = if total > 0.0 { total.recip() } else { 0.0 };
            let current = values[row];
            values[row] = current * per_total;
            for entry in entries.clone() {
                let share = self.weights[entry] * per_total;
                if share == 0.0 {
                    continue;
                }
                self.weights[entry] = share;
                let neighbour = self.columns[entry] as usize;
                values[neighbour] += share * current;
                self.add_to_row(neighbour, share, entry + 1..entries.end);
            }
        }
        for row in (0..values.len()).rev() {
            for entry in self.row(row) {
                values[row] += self.weights[entry] * values[self.columns[entry] as usize];
            }
        }
    }

    /// Adds a share of some entries to a later row, which has all of their columns.
    fn add_to_row(&mut self, row: usize, share: f64, entries: Range<usize>) {
        let start = self.starts[row];
        let (earlier, later) = self.weights.split_at_mut(start);
        let (weights, columns) = (&earlier[entries.clone()], &self.columns[entries]);
        let Some(&last) = columns.last() else { return };
        if self.columns[start + columns.len() - 1] == last {
            // The columns line up, as they do in the dense last rows, so this loop vectorises.
            later.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += share * weight);
            return;
        }
        let mut target = 0;
        for (weight, &column) in weights.iter().zip(columns) {
            while self.columns[start + target] != column {
                target += 1;
            }
            later[target] += share * weight;
        }
    }
}

//! Solves for the potentials in a sparse network of conductances, whose shape is fixed, exactly.
//!
//! Nodes are eliminated one by one, each replaced by conductances between its remaining neighbours.
//! The order, fewest neighbours first, and the entries that it fills are worked out once. The
//! conductances are only ever added to, so none is lost to cancellation however much they differ.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Elimination {
    /// Where each row's entries start, and where the last row's end.
    starts: Vec<usize>,
    /// For each entry, the later row that it leads to, ascending within a row.
    columns: Vec<u32>,
    /// For each entry, the conductance; once its row is eliminated, its share of the row's total.
    weights: Vec<f64>,
    /// For each row, the reciprocal of that total, or 0 if it has none.
    per_totals: Vec<f64>,
}

impl Elimination {
    /// Orders the nodes, and rewrites `edges` from nodes to rows. It gives up, and leaves them as
    /// they are, if it looks as if more than `most_pairs` pairs of neighbours have to be joined.
    pub(super) fn new(nodes: usize, edges: &mut [[u32; 2]], mut most_pairs: usize) -> Option<Self> {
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
            // The nodes that are left have this degree or more, and seldom average under a third of
            // this node's pairs. So a hopeless case shows long before the pairs run out.
            let (pairs, left) = (degree * degree.saturating_sub(1) / 2, nodes + 1 - starts.len());
            most_pairs = most_pairs.checked_sub(pairs).filter(|&rest| pairs * left / 3 <= rest)?;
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
        Some(Self::of_rows(starts, columns))
    }

    /// Takes the nodes as rows, for a caller who knows a good order. That is far quicker than finding one.
    pub(super) fn in_order(nodes: usize, edges: impl Iterator<Item = [u32; 2]>) -> Self {
        let mut later = vec![Vec::new(); nodes];
        edges.for_each(|[a, b]| later[a.min(b) as usize].push(a.max(b)));
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for row in 0..nodes {
            let mut own = std::mem::take(&mut later[row]);
            own.sort_unstable();
            own.dedup();
            // Joining the first neighbour to the others is enough, since it hands them on in its turn.
            if let Some((&first, others)) = own.split_first() {
                later[first as usize].extend_from_slice(others);
            }
            columns.append(&mut own);
            starts.push(columns.len());
        }
        Self::of_rows(starts, columns)
    }

    fn of_rows(starts: Vec<usize>, mut columns: Vec<u32>) -> Self {
        columns.shrink_to_fit();
        let (weights, per_totals) = (vec![0.0; columns.len()], vec![0.0; starts.len() - 1]);
        Self { starts, columns, weights, per_totals }
    }

    pub(super) fn entry_count(&self) -> usize {
        self.columns.len()
    }

    /// For each row, the number of the connected set that it is in. They count from 0.
    pub(super) fn connected_sets(&self) -> Vec<u32> {
        let (mut sets, mut count) = (vec![0; self.per_totals.len()], 0);
        for row in (0..sets.len()).rev() {
            let later = self.columns[self.row(row)].first();
            sets[row] = later.map_or(count, |&later| sets[later as usize]);
            count += u32::from(later.is_none());
        }
        sets
    }

    fn row(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The entry for the edge between two rows, unless they are the same.
    pub(super) fn entry(&self, [a, b]: [u32; 2]) -> Option<u32> {
        let row = self.row(a.min(b) as usize);
        Some((row.start + self.columns[row].binary_search(&a.max(b)).ok()?) as u32)
    }

    /// Eliminates the rows, given conductances by entry.
    pub(super) fn factor(&mut self, weights: impl Iterator<Item = (u32, f64)>) {
        self.weights.fill(0.0);
        for (entry, weight) in weights {
            self.weights[entry as usize] += weight;
        }
        self.eliminate();
    }

    fn eliminate(&mut self) {
        for row in 0..self.per_totals.len() {
            let entries = self.row(row);
            let total: f64 = self.weights[entries.clone()].iter().sum();
            self.per_totals[row] = if total > 0.0 { total.recip() } else { 0.0 };
            for entry in entries.clone() {
                let share = self.weights[entry] * self.per_totals[row];
                if share != 0.0 {
                    self.weights[entry] = share;
                    self.add_to_row(self.columns[entry] as usize, share, entry + 1..entries.end);
                }
            }
        }
    }

    /// Turns the current fed into each row into its potential, with the conductances of the last
    /// [`factor`](Self::factor). The last row of each connected set is held at 0.
    pub(super) fn substitute(&self, values: &mut [f64]) {
        let entries = |row| self.columns[self.row(row)].iter().zip(&self.weights[self.row(row)]);
        for row in 0..values.len() {
            let current = values[row];
            values[row] = current * self.per_totals[row];
            entries(row).for_each(|(&later, share)| values[later as usize] += share * current);
        }
        for row in (0..values.len()).rev() {
            let add =
                |sum: f64, (&later, share): (&u32, &f64)| sum + share * values[later as usize];
            values[row] = entries(row).fold(values[row], add);
        }
    }

    /// Solves a network of the same shape whose conductances differ by direction, and in which each row
    /// has a conductance above 0 to the ground.
    ///
    /// Each of `rates` is what a unit of potential sends along an entry from its row, and what one sends
    /// back. It uses those and `grounds` up. Nothing is subtracted, so currents that are not negative give
    /// potentials that are not, each as exact as its own size allows.
    pub(super) fn solve_directed(
        &self,
        rates: &mut [[f64; 2]],
        grounds: &mut [f64],
        values: &mut [f64],
    ) {
        for row in 0..values.len() {
            let entries = self.row(row);
            let sent: f64 = rates[entries.clone()].iter().map(|[onward, _]| onward).sum();
            let per_total = (grounds[row] + sent).recip();
            values[row] *= per_total;
            for entry in entries.clone() {
                let (neighbour, [onward, back]) = (self.columns[entry] as usize, rates[entry]);
                let back_share = back * per_total;
                values[neighbour] += onward * values[row];
                grounds[neighbour] += back_share * grounds[row];
                let mut target = self.starts[neighbour];
                for other in entry + 1..entries.end {
                    while self.columns[target] != self.columns[other] {
                        target += 1;
                    }
                    rates[target][0] += back_share * rates[other][0];
                    rates[target][1] += rates[other][1] * per_total * onward;
                }
                rates[entry][1] = back_share;
            }
        }
        for row in (0..values.len()).rev() {
            for entry in self.row(row) {
                values[row] += rates[entry][1] * values[self.columns[entry] as usize];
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

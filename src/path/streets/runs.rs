//! The open cells as runs along the rows, to count them and to tell which are connected.
//!
//! No move cuts a corner, so cells that a path joins are also joined by straight moves alone. A
//! connected *component* is therefore a set of runs that overlap from row to row.

use super::{Cell, Grid};

/// The runs of a map. Every list but `row_starts` has an entry for each run, in the order of the
/// cells.
pub(super) struct Runs {
    /// The grid index of each run's first cell.
    starts: Vec<u32>,
    /// The number of open cells before each run. One more entry holds the number of all.
    open_before: Vec<u32>,
    /// The first run of each run's component, which names that component.
    components: Vec<u32>,
    /// For each row, the number of runs above it. One more entry holds the number of all.
    row_starts: Vec<u32>,
}

impl Runs {
    pub(super) fn new(grid: &Grid) -> Self {
        let (mut starts, mut open_before) = (Vec::new(), vec![0]);
        let mut bounds = grid.run_bounds();
        while let (Some(start), Some(end)) = (bounds.next(), bounds.next()) {
            open_before.push(open_before[starts.len()] + end - start);
            starts.push(start);
        }
        let mut run = 0;
        let row_starts = (0..=grid.height()).map(|y| {
            let first = grid.index(Cell::new(0, y)) as u32;
            run += starts[run..].iter().take_while(|&&start| start < first).count();
            run as u32
        });
        let row_starts = row_starts.collect();
        let components = (0..starts.len() as u32).collect();
        let mut runs = Self { starts, open_before, components, row_starts };
        runs.join_overlaps(grid.width() + 1);
        runs
    }

    /// Finds the components, with a union-find in which a run always points to an earlier one or to
    /// itself. One forward pass then takes every run to its root.
    fn join_overlaps(&mut self, per_row: u32) {
        let (mut upper, mut lower) = (0, 0);
        while lower < self.starts.len() {
            let (upper_end, lower_end) = (self.end(upper) + per_row, self.end(lower));
            if (self.starts[upper] + per_row).max(self.starts[lower]) < upper_end.min(lower_end) {
                let (a, b) = (self.root(upper), self.root(lower));
                self.components[a.max(b)] = a.min(b) as u32;
            }
            if upper_end < lower_end {
                upper += 1;
            } else {
                lower += 1;
            }
        }
        for run in 0..self.components.len() {
            self.components[run] = self.components[self.components[run] as usize];
        }
    }

    fn root(&mut self, mut run: usize) -> usize {
        while self.components[run] as usize != run {
            self.components[run] = self.components[self.components[run] as usize];
            run = self.components[run] as usize;
        }
        run
    }

    fn end(&self, run: usize) -> u32 {
        self.starts[run] + self.open_before[run + 1] - self.open_before[run]
    }

    /// The grid index, the length and the component of each run.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, u32, u32)> {
        let run = |(run, &start)| (start, self.end(run) - start, self.components[run]);
        self.starts.iter().enumerate().map(run)
    }

    pub(super) fn open_count(&self) -> u32 {
        self.open_before[self.starts.len()]
    }

    /// The index of the open cell with `n` others before it.
    pub(super) fn nth_open(&self, n: u32) -> Option<u32> {
        let run = self.open_before.partition_point(|&before| before <= n) - 1;
        Some(self.starts.get(run)? + (n - self.open_before[run]))
    }

    /// The component of the open cell at `index`, which is in row `y`.
    pub(super) fn component(&self, y: u32, index: usize) -> u32 {
        let row = self.row_starts[y as usize] as usize..self.row_starts[y as usize + 1] as usize;
        let begun = self.starts[row.clone()].partition_point(|&start| start as usize <= index);
        self.components[row.start + begun - 1]
    }
}

//! The open cells as runs along the rows, to count them and to tell which are connected.
//!
//! No move cuts a corner, so cells that a path joins are also joined by straight moves alone. A
//! *district* is therefore a set of runs that overlap from row to row.

use super::{Cell, Grid};

/// All lists but `row_starts` are by run, in the order of the cells.
pub(super) struct Runs {
    /// The index of its first cell.
    starts: Vec<u32>,
    /// The number of open cells before it, and after the last run, the number of all.
    open_before: Vec<u32>,
    /// The first run of its district.
    districts: Vec<u32>,
    /// By row: the number of runs above it, and after the last row, the number of all.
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
        let districts = (0..starts.len() as u32).collect();
        let mut runs = Self { starts, open_before, districts, row_starts };
        runs.join_overlaps(grid.width() + 1);
        runs
    }

    /// A union-find in which a run always points to an earlier one, or to itself.
    fn join_overlaps(&mut self, per_row: u32) {
        let (mut upper, mut lower) = (0, 0);
        while lower < self.starts.len() {
            let (upper_end, lower_end) = (self.end(upper) + per_row, self.end(lower));
            if (self.starts[upper] + per_row).max(self.starts[lower]) < upper_end.min(lower_end) {
                let (a, b) = (self.root(upper), self.root(lower));
                self.districts[a.max(b)] = a.min(b) as u32;
            }
            if upper_end < lower_end {
                upper += 1;
            } else {
                lower += 1;
            }
        }
        for run in 0..self.districts.len() {
            self.districts[run] = self.districts[self.districts[run] as usize];
        }
    }

    fn root(&mut self, mut run: usize) -> usize {
        while self.districts[run] as usize != run {
            self.districts[run] = self.districts[self.districts[run] as usize];
            run = self.districts[run] as usize;
        }
        run
    }

    fn end(&self, run: usize) -> u32 {
        self.starts[run] + self.open_before[run + 1] - self.open_before[run]
    }

    pub(super) fn open_count(&self) -> u32 {
        self.open_before[self.starts.len()]
    }

    /// The index of the open cell with `n` others before it.
    pub(super) fn nth_open(&self, n: u32) -> Option<u32> {
        let run = self.open_before.partition_point(|&before| before <= n) - 1;
        Some(self.starts.get(run)? + (n - self.open_before[run]))
    }

    /// The district of the open cell at `index`, which is in row `y`.
    pub(super) fn district(&self, y: u32, index: usize) -> u32 {
        let row = self.row_starts[y as usize] as usize..self.row_starts[y as usize + 1] as usize;
        let begun = self.starts[row.clone()].partition_point(|&start| start as usize <= index);
        self.districts[row.start + begun - 1]
    }
}

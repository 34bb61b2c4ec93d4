//! Cells that join their neighbours on a deck into networks, as cables and pipes do.
//!
//! The labels follow each edit at once. Where an edit joins or splits networks, the largest keeps
//! its label, so the cost is in proportion to the others. Labels depend on the order of edits, so
//! results go by [`Lattice::first`] instead.

mod runs;
mod split;
mod summary;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use bevy_platform::collections::HashMap;
use serde::{Deserialize, Deserializer};

use super::pos::Pos;
use crate::Pool;
pub(super) use runs::{Run, SharedRuns, compare_runs};
pub(super) use summary::Rating;
use summary::Summary;

const SIDE: i32 = 16;
const AREA: usize = (SIDE * SIDE) as usize;
const NONE: u32 = u32::MAX;

/// A square of cells: the label of each one's network, or `NONE` if it is empty, and its value.
struct Block<V> {
    networks: [u32; AREA],
    values: [V; AREA],
    /// Its cells as they were last captured. Adding, changing or removing a cell clears this.
    runs: OnceLock<Arc<[Run<V>]>>,
}

#[derive(Default)]
pub(super) struct Lattice<V> {
    blocks: HashMap<Pos, Box<Block<V>>>,
    summaries: Vec<Summary>,
    free: Vec<u32>,
    /// How many cells have been given a new label.
    relabelled: u64,
}

fn locate(pos: Pos) -> (Pos, usize) {
    let (x, y) = (pos.x.rem_euclid(SIDE), pos.y.rem_euclid(SIDE));
    (Pos::new(pos.x - x, pos.y - y, pos.z), (y * SIDE + x) as usize)
}

impl<V: Rating> Lattice<V> {
    pub fn get(&self, pos: Pos) -> Option<(u32, V)> {
        let (origin, cell) = locate(pos);
        let block = self.blocks.get(&origin).filter(|block| block.networks[cell] != NONE)?;
        Some((block.networks[cell], block.values[cell]))
    }

    pub fn network(&self, pos: Pos) -> Option<u32> {
        self.get(pos).map(|(network, _)| network)
    }

    /// Prefetches what a look-up of this cell reads.
    pub fn prefetch(&self, pool: &Pool, pos: Pos) {
        let (origin, cell) = locate(pos);
        if let Some(block) = self.blocks.get(&origin) {
            pool.prefetch(&block.networks[cell]);
        }
    }

    /// Every label is below this.
    pub fn labels(&self) -> usize {
        self.summaries.len()
    }

    pub fn network_count(&self) -> usize {
        self.summaries.len() - self.free.len()
    }

    /// The labels in use, in no fixed order.
    pub fn networks(&self) -> impl Iterator<Item = u32> + '_ {
        (0..self.summaries.len() as u32).filter(|&network| self.size(network) > 0)
    }

    /// The labels in use, by their first cells.
    pub fn networks_in_order(&self) -> Vec<u32> {
        let mut networks: Vec<u32> = self.networks().collect();
        networks.sort_unstable_by_key(|&network| self.first(network));
        networks
    }

    pub fn first(&self, network: u32) -> Pos {
        self.summaries[network as usize].first
    }

    /// The network's cell with the lowest rating, if any has one. Ties go to the lowest z, y, x.
    pub fn weakest(&self, network: u32) -> Option<(V, Pos)> {
        let (_, at) = self.summaries[network as usize].weakest?;
        Some((self.get(at)?.1, at))
    }

    pub fn size(&self, network: u32) -> usize {
        self.summaries[network as usize].cells
    }

    pub fn relabelled(&self) -> u64 {
        self.relabelled
    }

    /// Every cell with its network and value, in no fixed order.
    pub fn cells(&self) -> impl Iterator<Item = (Pos, u32, V)> + '_ {
        self.blocks.iter().flat_map(|(&origin, block)| block.cells(origin))
    }

    /// Adds a cell or replaces its value, and returns its network. `merged` is told of each
    /// network that is kept, and the one that went into it.
    pub fn insert(&mut self, pos: Pos, value: V, mut merged: impl FnMut(u32, u32)) -> u32 {
        let [own, around @ ..] = self.labels_at(pos);
        let mut network = own;
        if own == NONE {
            let joined = around.into_iter().filter(|&label| label != NONE);
            network =
                joined.max_by_key(|&label| self.size(label)).unwrap_or_else(|| self.new_label());
            if around.iter().any(|&label| label != NONE && label != network) {
                for neighbour in pos.neighbours() {
                    if let Some(gone) = self.network(neighbour).filter(|&label| label != network) {
                        self.relabel(neighbour, gone, network, &mut |_, _| {});
                        self.release(gone);
                        merged(network, gone);
                    }
                }
            }
            self.summaries[network as usize].add(pos, value.rank());
        }
        let (origin, cell) = locate(pos);
        let empty = || {
            Box::new(Block {
                networks: [NONE; AREA],
                values: [V::default(); AREA],
                runs: OnceLock::new(),
            })
        };
        let block = self.blocks.entry(origin).or_insert_with(empty);
        block.runs.take();
        block.networks[cell] = network;
        if std::mem::replace(&mut block.values[cell], value) != value && own != NONE {
            self.summaries[network as usize].note(pos, value.rank());
            self.refresh_summary(network, pos);
        }
        network
    }

    /// The labels of a cell and of its neighbours, which are mostly in the same block.
    fn labels_at(&self, pos: Pos) -> [u32; 5] {
        let (origin, _) = locate(pos);
        let own = self.blocks.get(&origin);
        [(0, 0), (0, -1), (-1, 0), (1, 0), (0, 1)].map(|(x, y)| {
            let Some((other, cell)) = pos.offset(x, y, 0).map(locate) else { return NONE };
            let block = if other == origin { own } else { self.blocks.get(&other) };
            block.map_or(NONE, |block| block.networks[cell])
        })
    }

    /// Removes a cell. Returns the network that it was in, and those that are left of that. `moved`
    /// is told of each cell that has gone to a new network, and which.
    pub fn remove(&mut self, pos: Pos, moved: &mut dyn FnMut(Pos, u32)) -> Option<(u32, Vec<u32>)> {
        let old = self.network(pos)?;
        let (origin, cell) = locate(pos);
        let block = self.blocks.get_mut(&origin)?;
        block.networks[cell] = NONE;
        block.runs.take();
        self.summaries[old as usize].cells -= 1;
        let mut parts = Vec::new();
        for start in split::parted(pos, &|cell| self.network(cell).is_some()) {
            let part = self.new_label();
            self.relabel(start, old, part, moved);
            self.summaries[old as usize].cells -= self.size(part);
            parts.push(part);
        }
        match pos.neighbours().find(|&cell| self.network(cell) == Some(old)) {
            Some(member) => {
                self.refresh_summary(old, member);
                parts.push(old);
            }
            None => self.release(old),
        }
        Some((old, parts))
    }

    /// Brings a summary up to date after cells have left or changed. `member` is any that is left.
    fn refresh_summary(&mut self, network: u32, member: Pos) {
        let mut summary = std::mem::take(&mut self.summaries[network as usize]);
        summary.refresh(member, &|pos| {
            self.get(pos).filter(|cell| cell.0 == network).map(|cell| cell.1.rank())
        });
        self.summaries[network as usize] = summary;
    }

    fn new_label(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.summaries.push(Summary::default());
            self.summaries.len() as u32 - 1
        })
    }

    fn release(&mut self, network: u32) {
        self.summaries[network as usize] = Summary::default();
        self.free.push(network);
    }

    fn relabel(&mut self, start: Pos, from: u32, to: u32, moved: &mut dyn FnMut(Pos, u32)) {
        let mut waiting = vec![start];
        while let Some(pos) = waiting.pop() {
            let (origin, cell) = locate(pos);
            if let Some(block) =
                self.blocks.get_mut(&origin).filter(|block| block.networks[cell] == from)
            {
                block.networks[cell] = to;
                self.summaries[to as usize].add(pos, block.values[cell].rank());
                moved(pos, to);
                self.relabelled += 1;
                waiting.extend(pos.neighbours());
            }
        }
    }

    /// The cells as runs. Equal lattices give equal runs.
    pub(super) fn runs(&self) -> Vec<Run<V>> {
        let mut blocks: Vec<_> = self.blocks.iter().collect();
        blocks.sort_unstable_by_key(|(origin, _)| **origin);
        blocks.into_iter().flat_map(|(&origin, block)| block.find_runs(origin)).collect()
    }

    /// The same runs, at the cost of only the blocks that have changed since the last call.
    pub(super) fn shared_runs(&self) -> SharedRuns<V> {
        let blocks = self.blocks.iter().map(|(&origin, block)| {
            (origin, block.runs.get_or_init(|| block.find_runs(origin).into()).clone())
        });
        SharedRuns(blocks.collect())
    }

    /// Adds the rest of a run to the network of its first cell, unless that could join two.
    fn extend_run(&mut self, run: &Run<V>, network: u32) -> bool {
        let (origin, start) = locate(run.from);
        let (column, count) = (start % SIDE as usize, usize::from(run.cells));
        let row = |dy| {
            let (origin, start) = locate(run.from.offset(0, dy, 0)?);
            Some(&self.blocks.get(&origin)?.networks[start..][..count])
        };
        let beyond = run.from.offset(run.cells.into(), 0, 0).and_then(|pos| self.network(pos));
        let is_simple = count > 0
            && column + count <= SIDE as usize
            && row(0).is_some_and(|own| own[1..].iter().all(|&label| label == NONE))
            && [-1, 1]
                .into_iter()
                .filter_map(row)
                .flatten()
                .chain(&beyond)
                .all(|&label| label == NONE || label == network);
        let Some(block) = self.blocks.get_mut(&origin).filter(|_| is_simple) else { return false };
        block.networks[start..][..count].fill(network);
        block.values[start..][..count].fill(run.value);
        block.runs.take();
        self.summaries[network as usize].add_followers(count - 1);
        true
    }

    pub(super) fn from_runs(runs: &[Run<V>]) -> Self {
        let mut lattice = Self::default();
        for run in runs {
            let network = lattice.insert(run.from, run.value, |_, _| {});
            if !lattice.extend_run(run, network) {
                for pos in (1..run.cells).filter_map(|step| run.from.offset(step.into(), 0, 0)) {
                    lattice.insert(pos, run.value, |_, _| {});
                }
            }
        }
        lattice
    }
}

impl<'de, V: Rating + Deserialize<'de>> Deserialize<'de> for Lattice<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::from_runs(&Vec::deserialize(input)?))
    }
}

impl<V: Copy + PartialEq> Block<V> {
    fn find_runs(&self, origin: Pos) -> Vec<Run<V>> {
        let (mut runs, side) = (Vec::with_capacity(SIDE as usize), SIDE as usize);
        for (y, (networks, values)) in
            (0..).zip(self.networks.chunks(side).zip(self.values.chunks(side)))
        {
            let mut x = 0;
            while x < side {
                let continues = |&next: &usize| networks[next] != NONE && values[next] == values[x];
                let mut cells = 1;
                if networks[x] != NONE {
                    cells += (x + 1..side).take_while(continues).count();
                    let from = Pos::new(origin.x + x as i32, origin.y + y, origin.z);
                    runs.push(Run { from, cells: cells as u8, value: values[x] });
                }
                x += cells;
            }
        }
        runs
    }

    fn cells(&self, origin: Pos) -> impl Iterator<Item = (Pos, u32, V)> + '_ {
        (0..AREA).filter(|&cell| self.networks[cell] != NONE).map(move |cell| {
            let (x, y) = (cell as i32 % SIDE, cell as i32 / SIDE);
            (Pos::new(origin.x + x, origin.y + y, origin.z), self.networks[cell], self.values[cell])
        })
    }
}

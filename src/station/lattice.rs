//! Cells that join their neighbours on a deck into networks, as cables and pipes do.
//!
//! The labels follow each edit at once, at a cost in proportion to the networks that it joins or
//! splits. They depend on the order of edits, so results go by [`Lattice::first`] instead.

use bevy_platform::collections::HashMap;
use serde::{Deserialize, Deserializer, Serialize};

use super::pos::Pos;

const SIDE: i32 = 16;
const AREA: usize = (SIDE * SIDE) as usize;
const NONE: u32 = u32::MAX;

struct Block<V> {
    networks: [u32; AREA],
    values: [V; AREA],
}

#[derive(Clone, Copy)]
struct Span {
    /// Its lowest z, y, x.
    first: Pos,
    /// None, for a label that is free.
    cells: usize,
}

/// Cells in a row with the same value, as they are saved.
#[derive(Serialize, Deserialize)]
pub(super) struct Run<V> {
    from: Pos,
    cells: u8,
    value: V,
}

#[derive(Default)]
pub(super) struct Lattice<V> {
    blocks: HashMap<Pos, Box<Block<V>>>,
    spans: Vec<Span>,
    free: Vec<u32>,
    /// How many cells have been given a new label.
    relabelled: u64,
}

fn locate(pos: Pos) -> (Pos, usize) {
    let (x, y) = (pos.x.rem_euclid(SIDE), pos.y.rem_euclid(SIDE));
    (Pos::new(pos.x - x, pos.y - y, pos.z), (y * SIDE + x) as usize)
}

impl<V: Copy + Default + PartialEq> Lattice<V> {
    pub fn get(&self, pos: Pos) -> Option<(u32, V)> {
        let (origin, cell) = locate(pos);
        let block = self.blocks.get(&origin).filter(|block| block.networks[cell] != NONE)?;
        Some((block.networks[cell], block.values[cell]))
    }

    pub fn network(&self, pos: Pos) -> Option<u32> {
        self.get(pos).map(|(network, _)| network)
    }

    /// Every label is below this.
    pub fn labels(&self) -> usize {
        self.spans.len()
    }

    pub fn network_count(&self) -> usize {
        self.spans.len() - self.free.len()
    }

    /// The labels in use, in no fixed order.
    pub fn networks(&self) -> impl Iterator<Item = u32> + '_ {
        (0..self.spans.len() as u32).filter(|&network| self.size(network) > 0)
    }

    /// The labels in use, by their first cells.
    pub fn networks_in_order(&self) -> Vec<u32> {
        let mut networks: Vec<u32> = self.networks().collect();
        networks.sort_unstable_by_key(|&network| self.first(network));
        networks
    }

    pub fn first(&self, network: u32) -> Pos {
        self.spans[network as usize].first
    }

    pub fn size(&self, network: u32) -> usize {
        self.spans[network as usize].cells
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
            let joined = around.into_iter().filter(|&it| it != NONE);
            network = joined.max_by_key(|&it| self.size(it)).unwrap_or_else(|| self.new_label());
            if around.iter().any(|&it| it != NONE && it != network) {
                for neighbour in pos.neighbours() {
                    if let Some(gone) = self.network(neighbour).filter(|&it| it != network) {
                        self.relabel(neighbour, gone, network);
                        self.release(gone);
                        merged(network, gone);
                    }
                }
            }
            self.spans[network as usize].add(pos);
        }
        let (origin, cell) = locate(pos);
        let empty = || Box::new(Block { networks: [NONE; AREA], values: [V::default(); AREA] });
        let block = self.blocks.entry(origin).or_insert_with(empty);
        (block.networks[cell], block.values[cell]) = (network, value);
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

    /// Removes a cell. Returns the network that it was in, and those that are left of that.
    pub fn remove(&mut self, pos: Pos) -> Option<(u32, Vec<u32>)> {
        let old = self.network(pos)?;
        let (origin, cell) = locate(pos);
        self.blocks.get_mut(&origin)?.networks[cell] = NONE;
        if pos != self.first(old) && self.joined_around(pos) {
            self.spans[old as usize].cells -= 1;
            return Some((old, vec![old]));
        }
        let mut parts = Vec::new();
        for neighbour in pos.neighbours() {
            if self.network(neighbour) == Some(old) {
                let part = self.new_label();
                self.relabel(neighbour, old, part);
                parts.push(part);
            }
        }
        self.release(old);
        Some((old, parts))
    }

    /// Whether the neighbours of `pos` reach each other through the eight cells around it.
    fn joined_around(&self, pos: Pos) -> bool {
        let ring = [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)];
        let ring = ring.map(|(x, y)| pos.offset(x, y, 0).and_then(|it| self.network(it)).is_some());
        let ends_a_group = |&side: &usize| ring[side] && !(ring[side + 1] && ring[(side + 2) % 8]);
        (0..8).step_by(2).filter(ends_a_group).count() <= 1
    }

    fn new_label(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.spans.push(Span { first: Pos::default(), cells: 0 });
            self.spans.len() as u32 - 1
        })
    }

    fn release(&mut self, network: u32) {
        self.spans[network as usize].cells = 0;
        self.free.push(network);
    }

    fn relabel(&mut self, start: Pos, from: u32, to: u32) {
        let mut waiting = vec![start];
        while let Some(pos) = waiting.pop() {
            let (origin, cell) = locate(pos);
            if let Some(block) = self.blocks.get_mut(&origin).filter(|it| it.networks[cell] == from)
            {
                block.networks[cell] = to;
                self.spans[to as usize].add(pos);
                self.relabelled += 1;
                waiting.extend(pos.neighbours());
            }
        }
    }

    /// The cells as runs. Equal lattices give equal runs.
    pub(super) fn runs(&self) -> Vec<Run<V>> {
        let mut blocks: Vec<_> = self.blocks.iter().collect();
        blocks.sort_unstable_by_key(|(origin, _)| **origin);
        let mut runs: Vec<Run<V>> = Vec::new();
        for (pos, _, value) in blocks.into_iter().flat_map(|(&origin, block)| block.cells(origin)) {
            let continues = |run: &Run<V>| {
                let next = run.from.offset(run.cells.into(), 0, 0);
                run.value == value && next == Some(pos) && pos.x % SIDE != 0
            };
            match runs.last_mut().filter(|run| continues(run)) {
                Some(run) => run.cells += 1,
                None => runs.push(Run { from: pos, cells: 1, value }),
            }
        }
        runs
    }

    /// Adds the rest of a run to the network of its first cell, unless that could join two.
    fn extend_run(&mut self, run: &Run<V>, network: u32) -> bool {
        let (origin, start) = locate(run.from);
        let (column, count) = (start % SIDE as usize, usize::from(run.cells));
        let row = |dy| {
            let (origin, start) = locate(run.from.offset(0, dy, 0)?);
            Some(&self.blocks.get(&origin)?.networks[start..][..count])
        };
        let beyond = run.from.offset(run.cells.into(), 0, 0).and_then(|it| self.network(it));
        let is_simple = count > 0
            && column + count <= SIDE as usize
            && row(0).is_some_and(|own| own[1..].iter().all(|&it| it == NONE))
            && [-1, 1]
                .into_iter()
                .filter_map(row)
                .flatten()
                .chain(&beyond)
                .all(|&it| it == NONE || it == network);
        let Some(block) = self.blocks.get_mut(&origin).filter(|_| is_simple) else { return false };
        block.networks[start..][..count].fill(network);
        block.values[start..][..count].fill(run.value);
        self.spans[network as usize].cells += count - 1;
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

impl<'de, V: Copy + Default + PartialEq + Deserialize<'de>> Deserialize<'de> for Lattice<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::from_runs(&Vec::deserialize(input)?))
    }
}

impl Span {
    fn add(&mut self, pos: Pos) {
        self.first = if self.cells == 0 { pos } else { self.first.min(pos) };
        self.cells += 1;
    }
}

impl<V: Copy> Block<V> {
    fn cells(&self, origin: Pos) -> impl Iterator<Item = (Pos, u32, V)> + '_ {
        (0..AREA).filter(|&cell| self.networks[cell] != NONE).map(move |cell| {
            let (x, y) = (cell as i32 % SIDE, cell as i32 / SIDE);
            (Pos::new(origin.x + x, origin.y + y, origin.z), self.networks[cell], self.values[cell])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn edits_give_the_networks_that_building_afresh_does() {
        let describe = |lattice: &Lattice<u8>| {
            let cells = lattice
                .cells()
                .map(|(pos, it, value)| (pos, lattice.first(it), lattice.size(it), value));
            let mut cells: Vec<_> = cells.collect();
            cells.sort();
            (cells, lattice.network_count())
        };
        let (mut random, mut lattice) =
            (Random::new(1).stream("edits").clone(), Lattice::default());
        for _ in 0..2000 {
            let [x, y, z] = [10, 9, 2].map(|span| random.below(span) as i32 - 4);
            if random.below(5) < 3 {
                lattice.insert(Pos::new(x, y, z), random.below(2) as u8, |_, _| {});
            } else {
                lattice.remove(Pos::new(x, y, z));
            }
            assert_eq!(describe(&lattice), describe(&Lattice::from_runs(&lattice.runs())));
        }
    }
}

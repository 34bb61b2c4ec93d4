//! Networks of pipes and tanks, each one well-mixed volume: a plain Rust core.
//!
//! Every edit conserves: gas is shared by volume, and what leaves is returned to the caller.

mod bursts;
mod fire;
mod saved;
mod tanks;
mod valves;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bevy_ecs::prelude::Resource;

pub(super) use saved::SavedPipes;

use super::gas::{Air, GasTable};
use super::lattice::Lattice;
use super::pos::Pos;
use crate::{Pool, SimId};

/// The volume of the pipe in one cell.
pub const PIPE_VOLUME_L: f64 = 10.0;

/// What a network holds.
#[derive(Clone, Default)]
struct Contents {
    air: Air,
    /// The volume of the network's pipes and tanks together.
    volume_l: f64,
    tanks: tanks::NetworkTanks,
    /// For how many ticks in a row the network has been over its pressure limit.
    strain: u32,
    /// While open valves join it to others: the network that holds the gas of them all.
    pooled_in: Option<u32>,
    /// While it holds the gas of others: their volume.
    pooled_l: f64,
    /// How many devices are filling it toward a pressure. It is kept up only during the Pipes phase,
    /// and only for a network that a pump with a limit leads to.
    limited_feeds: u32,
}

/// The station's pipes, and the gas in them and in its tanks. Saved.
///
/// During [`Phase::Pipes`](super::Phase::Pipes), networks that open valves join read as one.
#[derive(Resource, Default)]
pub struct Pipes {
    lattice: Lattice<()>,
    /// By network.
    contents: Vec<Contents>,
    tanks: BTreeMap<SimId, tanks::TankSite>,
    /// The same tanks, by their cells.
    tank_cells: BTreeSet<(Pos, SimId)>,
    /// The gas of the tanks that stand on no pipe.
    loose: BTreeMap<(Pos, SimId), Air>,
    burst: BTreeSet<Pos>,
    /// The networks whose gas is pooled in another, by their first cells.
    pooled: Vec<u32>,
    /// Working memory for the networks that burn in a tick.
    burning: Vec<u32>,
}

impl Pipes {
    /// Lays pipe over the box between two corners, both included. New pipe is empty. Pipe that is
    /// there already is mended.
    pub fn lay(&mut self, from: Pos, to: Pos) {
        self.separate();
        for pos in from.box_to(to) {
            self.burst.remove(&pos);
            let contents = &mut self.contents;
            let network = self.lattice.insert(pos, (), |kept, gone| {
                let gone = std::mem::take(&mut contents[gone as usize]);
                let kept = &mut contents[kept as usize];
                kept.air += gone.air;
                kept.strain = kept.strain.max(gone.strain);
                kept.tanks.merge(gone.tanks);
            });
            self.contents.resize_with(self.lattice.labels(), Contents::default);
            self.connect_tanks(pos, network);
            self.measure(network);
        }
    }

    /// Removes a cell's pipe, if it has one, and returns that pipe's share of the gas. The caller
    /// should [`put`](super::Atmosphere::put) it somewhere, since it is in no ledger.
    #[must_use]
    pub fn cut(&mut self, at: Pos) -> Option<Air> {
        self.separate();
        let mut moved: Vec<_> = tanks::ids_at(&self.tank_cells, at).map(|id| (id, None)).collect();
        let (old, parts) = self.lattice.remove(at, &mut |pos, part| {
            moved.extend(tanks::ids_at(&self.tank_cells, pos).map(|id| (id, Some(part))));
        })?;
        self.burst.remove(&at);
        self.contents.resize_with(self.lattice.labels(), Contents::default);
        let Contents { air: whole, volume_l, mut tanks, strain, .. } =
            std::mem::take(&mut self.contents[old as usize]);
        let freed = whole.scaled(PIPE_VOLUME_L / volume_l);
        for (id, part) in moved {
            let tank_l = tanks.remove(id);
            match part {
                Some(part) => self.contents[part as usize].tanks.insert(id, tank_l),
                None => _ = self.loose.insert((at, id), whole.scaled(tank_l / volume_l)),
            }
        }
        self.contents[old as usize].tanks = tanks;
        for part in parts {
            self.measure(part);
            let contents = &mut self.contents[part as usize];
            (contents.air, contents.strain) = (whole.scaled(contents.volume_l / volume_l), strain);
        }
        Some(freed)
    }

    /// Brings a network's volume up to date with its pipes and tanks.
    fn measure(&mut self, network: u32) {
        let contents = &mut self.contents[network as usize];
        contents.volume_l =
            self.lattice.size(network) as f64 * PIPE_VOLUME_L + contents.tanks.volume_l();
    }

    /// The network that holds the gas of the pipe at `at`. The number is not the same in every run.
    pub(super) fn vessel(&self, at: Pos) -> Option<u32> {
        let network = self.lattice.network(at)?;
        Some(self.contents[network as usize].pooled_in.unwrap_or(network))
    }

    /// Prefetches what leads to the network of the pipe at `at`.
    pub(super) fn prefetch(&self, pool: &Pool, at: Pos) {
        self.lattice.prefetch(pool, at);
    }

    pub(super) fn air_in(&self, vessel: u32) -> &Air {
        &self.contents[vessel as usize].air
    }

    pub(super) fn air_in_mut(&mut self, vessel: u32) -> &mut Air {
        &mut self.contents[vessel as usize].air
    }

    pub(super) fn set_limited_feeds(&mut self, at: Pos, count: u32) {
        if let Some(vessel) = self.vessel(at) {
            self.contents[vessel as usize].limited_feeds = count;
        }
    }

    /// Cuts the networks into exactly `count` parts, of which some may be empty.
    pub(super) fn regions(&mut self, count: usize) -> impl Iterator<Item = PipeRegion<'_>> {
        let (all, mut rest) = (self.contents.len(), &mut self.contents[..]);
        (0..count).map(move |region| {
            let [first, end] = [region, region + 1].map(|region| (all * region).div_ceil(count));
            PipeRegion { first, contents: rest.split_off_mut(..end - first).unwrap_or_default() }
        })
    }

    /// The network of the pipe at `at`, if there is one.
    pub fn network(&self, at: Pos) -> Option<PipeNetwork<'_>> {
        self.vessel(at).map(|vessel| self.network_of(vessel))
    }

    pub(super) fn network_of(&self, vessel: u32) -> PipeNetwork<'_> {
        PipeNetwork { contents: &self.contents[vessel as usize], first: self.lattice.first(vessel) }
    }

    /// How many networks there are.
    pub fn network_count(&self) -> usize {
        self.lattice.network_count()
    }

    /// Every cell with a pipe, in no fixed order.
    pub fn cells(&self) -> impl Iterator<Item = Pos> + '_ {
        self.lattice.cells().map(|(pos, ..)| pos)
    }

    /// How many pipes have been moved to another network since this value was made or loaded.
    pub fn rebuilt_cells(&self) -> u64 {
        self.lattice.relabelled()
    }

    /// All the gas in pipes and tanks.
    pub fn total_air(&self) -> Air {
        let networks =
            self.lattice.networks_in_order().into_iter().map(|network| self.air_in(network));
        networks.chain(self.loose.values()).fold(Air::EMPTY, |all, air| all + *air)
    }

    /// Empties every pipe and tank, and returns their gas.
    pub(super) fn drain(&mut self) -> Air {
        let all = self.total_air();
        let networks = self.contents.iter_mut().map(|contents| &mut contents.air);
        networks.chain(self.loose.values_mut()).for_each(|air| *air = Air::EMPTY);
        all
    }
}

impl fmt::Debug for Pipes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipes").field("networks", &self.network_count()).finish_non_exhaustive()
    }
}

/// Networks with consecutive numbers, whose gas one thread changes while others change the rest.
pub(super) struct PipeRegion<'a> {
    first: usize,
    contents: &'a mut [Contents],
}

impl PipeRegion<'_> {
    pub fn numbers(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.contents.len()
    }

    pub fn prefetch(&self, pool: &Pool, vessel: u32) {
        if let Some(contents) = self.contents.get(vessel as usize - self.first) {
            contents.air.prefetch(pool);
        }
    }

    pub fn air_mut(&mut self, vessel: u32) -> &mut Air {
        &mut self.contents[vessel as usize - self.first].air
    }
}

/// One well-mixed volume of pipes and tanks.
#[derive(Clone, Copy)]
pub struct PipeNetwork<'a> {
    contents: &'a Contents,
    first: Pos,
}

impl<'a> PipeNetwork<'a> {
    /// Its pipe with the lowest z, y, x, which tells it from other networks.
    pub fn first(self) -> Pos {
        self.first
    }

    /// Its gas.
    pub fn air(self) -> &'a Air {
        &self.contents.air
    }

    /// Its volume.
    pub fn volume_l(self) -> f64 {
        self.contents.volume_l + self.contents.pooled_l
    }

    pub(super) fn limited_feeds(self) -> u32 {
        self.contents.limited_feeds
    }

    /// Its pressure.
    pub fn pressure_kpa(self, table: &GasTable) -> f64 {
        self.air().pressure_kpa(table, self.volume_l())
    }
}

impl fmt::Debug for PipeNetwork<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipeNetwork").field("first", &self.first).finish_non_exhaustive()
    }
}

//! The station's cables, and how long each network's weakest has been overloaded.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use crate::runtime::save::diff::Changes;
use crate::runtime::save::msgpack::Tree;
use crate::station::lattice::{Lattice, compare_runs};
use crate::station::pos::Pos;
use crate::{Detached, SavedPart};

const TICKS_TO_BURN: u32 = 10;

/// The station's cables. Those in neighbouring cells of a deck form a network. Saved.
#[derive(Resource, Default)]
pub struct Cables {
    /// Each cable's rating, which is infinite for a cable that never burns.
    pub(super) lattice: Lattice<f64>,
    /// For how many ticks in a row each of these cables has been the weakest of an overloaded
    /// network.
    strain: BTreeMap<Pos, u32>,
    /// Whether the cached wiring is up to date with these cables. Every edit clears it.
    pub(super) wired: bool,
    /// The cells that were edited since power was last shared out, and whether each had a cable
    /// then. It is only for the map, so it is not saved, and is `None` until the first sharing.
    edited: Option<HashMap<Pos, bool>>,
}

impl Cables {
    /// Lays cable over the box between two corners, both included, in place of any that is there.
    /// With no rating, it never burns.
    pub fn lay(&mut self, from: Pos, to: Pos, rating_w: Option<f64>) {
        let rating_w = rating_w.map_or(f64::INFINITY, |watts| watts.max(0.0));
        for pos in from.box_to(to) {
            self.note_edit(pos);
            self.lattice.insert(pos, rating_w, |_, _| {});
            self.strain.remove(&pos);
        }
        self.wired = false;
    }

    /// Removes a cell's cable, and returns whether there was one.
    pub fn cut(&mut self, at: Pos) -> bool {
        self.note_edit(at);
        let was_there = self.lattice.remove(at, &mut |_, _| {}).is_some();
        self.strain.remove(&at);
        self.wired &= !was_there;
        was_there
    }

    fn note_edit(&mut self, at: Pos) {
        if let Some(edited) = &mut self.edited {
            edited.entry(at).or_insert_with(|| self.lattice.get(at).is_some());
        }
    }

    /// If the cables have been edited since power was last shared out, each cable of that time with
    /// one cell that stands for its network.
    pub(super) fn networks_before_edits(&self) -> Option<HashMap<Pos, Pos>> {
        let edited = self.edited.as_ref().filter(|edited| !edited.is_empty())?;
        let cells = self.cells().chain(edited.keys().copied());
        let cells: HashSet<Pos> = cells.filter(|at| edited.get(at) != Some(&false)).collect();
        let mut networks = HashMap::with_capacity(cells.len());
        for &first in &cells {
            let mut reached = vec![first];
            while let Some(at) = reached.pop() {
                if cells.contains(&at) && !networks.contains_key(&at) {
                    networks.insert(at, first);
                    reached.extend(at.neighbours());
                }
            }
        }
        Some(networks)
    }

    /// The rating of a cell's cable, if it has one. It is infinite if the cable never burns.
    pub fn rating_w(&self, at: Pos) -> Option<f64> {
        self.lattice.get(at).map(|(_, rating_w)| rating_w)
    }

    /// The network of a cell's cable, as its cable with the lowest z, y, x.
    pub fn network(&self, at: Pos) -> Option<Pos> {
        self.lattice.network(at).map(|network| self.lattice.first(network))
    }

    /// How many networks there are.
    pub fn network_count(&self) -> usize {
        self.lattice.network_count()
    }

    /// Every cell with a cable, in no fixed order.
    pub fn cells(&self) -> impl Iterator<Item = Pos> + '_ {
        self.lattice.cells().map(|(pos, ..)| pos)
    }

    /// How many cables have been moved to another network since this value was made or loaded.
    pub fn rebuilt_cells(&self) -> u64 {
        self.lattice.relabelled()
    }

    /// Notes that power has been shared out over the cables as they are.
    pub(super) fn forget_edits(&mut self) {
        self.edited = Some(HashMap::new());
    }

    /// Counts a tick for the `overloaded` cables, which are in order, and forgets all others.
    /// Returns how many burned.
    pub(super) fn strain(&mut self, overloaded: &[Pos]) -> u64 {
        self.strain.retain(|at, _| overloaded.binary_search(at).is_ok());
        let mut burned = 0;
        for &at in overloaded {
            let ticks = self.strain.entry(at).or_default();
            *ticks += 1;
            if *ticks >= TICKS_TO_BURN {
                tracing::info!("the cable at {at} has burned through");
                burned += u64::from(self.cut(at));
            }
        }
        burned
    }
}

impl fmt::Debug for Cables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cables").field("networks", &self.network_count()).finish_non_exhaustive()
    }
}

/// The cables, as they are saved. They are written as runs, and joined up as they are read.
#[derive(Serialize, Deserialize, Default)]
pub(super) struct SavedCables<C = Lattice<f64>> {
    cables: C,
    strain: Vec<(Pos, u32)>,
}

impl<C> SavedCables<C> {
    fn of(world: &World, runs: fn(&Lattice<f64>) -> C) -> Option<Self> {
        let Cables { lattice, strain, .. } = world.get_resource()?;
        let strain = strain.iter().map(|(&at, &ticks)| (at, ticks)).collect();
        (lattice.network_count() > 0).then(|| Self { cables: runs(lattice), strain })
    }
}

/// Names the cells whose cables differ.
pub(super) fn compare(sides: [Option<&Tree>; 2], changes: &mut Changes) -> Option<()> {
    compare_runs("rating_w", sides.map(|side| side?.field("cables")), changes)?;
    changes.compare_except(&["cables"], sides);
    Some(())
}

impl SavedPart for SavedCables {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        SavedCables::of(world, Lattice::runs)
    }

    fn detach(world: &World) -> Option<Detached> {
        SavedCables::of(world, Lattice::shared_runs).map(Detached::new)
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        let Self { cables, strain } = saved.unwrap_or_default();
        let (lattice, strain) = (cables, strain.into_iter().collect());
        world.insert_resource(Cables { lattice, strain, wired: false, edited: None });
    }
}

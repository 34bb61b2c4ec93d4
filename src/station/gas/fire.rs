//! Reactions, and fire that spreads by one cell a tick.
//!
//! A cell can start to burn only if it changed or has a spark, so only the chunks that mixed,
//! were written to, or are next to a fire are looked at.

use super::air::{Air, ENERGY, Quantities};
use super::batches::{CHUNK_BATCH, IdSet, batches};
use super::cells::{Bits, Cells};
use super::chunk::{Chunk, Pressures};
use super::lanes::{Isa, vectorized};
use super::pressure::GroupState;
use super::table::{GasTable, Reaction};
use super::{Atmosphere, CELL_VOLUME_L};
use crate::Pool;
use crate::runtime::pool::affinity::Begin;
use crate::station::pos::Pos;

/// A spark lights a fuel that is at least this share of the moles.
const LEANEST: f64 = 0.01;
/// The share of the limiting reactant that burns in a tick.
const RATE: f64 = 0.25;
/// With fewer moles of the limiting reactant than this, all of it burns.
const LAST_MOLES: f64 = 1e-4;

#[derive(Default)]
pub(super) struct Fire {
    /// Every quantity that was ever on the map, and whether any of them react.
    seen: Quantities,
    possible: bool,
    /// The chunks that the next pass must look at, beside those that mixed.
    pub watched: IdSet,
    /// The chunks with a burning cell.
    pub burning: Vec<u32>,
}

impl Fire {
    /// Notes that these quantities may be on the map.
    pub fn note(&mut self, table: &GasTable, quantities: Quantities) {
        if self.seen | quantities != self.seen {
            self.seen |= quantities;
            self.possible = table.resolved.iter().any(|reaction| reaction.possible(self.seen));
        }
    }

    /// Notes that a chunk with planes for `present` changed.
    pub fn watch(&mut self, table: &GasTable, chunk: usize, present: Quantities) {
        self.note(table, present);
        self.watch_all(&[chunk as u32]);
    }

    pub fn watch_all(&mut self, chunks: &[u32]) {
        if self.possible {
            chunks.iter().for_each(|&chunk| self.watched.insert(chunk as usize));
        }
    }
}

impl Atmosphere {
    /// Gives a cell a spark for the next [`react`](Self::react). Walls and space take none.
    pub fn ignite(&mut self, pos: Pos) {
        let (id, cell) = self.cell(pos).split();
        if self.grid.chunks[id].gas_cells().contains(cell) {
            self.grid.chunks[id].sparks.set(cell, true);
            self.fire.watched.insert(id);
        }
    }

    /// Whether a spark would light the air that a cell holds now.
    pub(in crate::station) fn is_flammable(&self, pos: Pos) -> bool {
        let lights = |reaction| burn(&self.table, reaction, &mut self.air(pos), true).is_some();
        self.table.resolved.iter().any(lights)
    }

    /// Whether a cell burned in the last [`react`](Self::react).
    pub fn is_burning(&self, pos: Pos) -> bool {
        let (id, cell) = self.cell(pos).split();
        self.grid.chunks[id].burning.contains(cell)
    }

    /// Runs the Reactions phase of a tick. Call it after every [`mix`](Self::mix).
    pub fn react(&mut self, pool: &Pool) {
        self.spread_sparks();
        self.fire.watch_all(self.zones.active.set.ids());
        if self.fire.watched.ids().is_empty() {
            return;
        }
        self.rebuild_zones_on(pool);
        let Self { table, grid, zones, fire, ledger, .. } = self;
        fire.watched.retain(|id| {
            let chunk = &grid.chunks[id];
            table.resolved.iter().any(|reaction| reaction.possible(chunk.present))
                || chunk.sparks.any()
        });
        fire.watched.sort();
        let columns = (&mut grid.chunks[..], &mut grid.pressures[..]);
        let work = batches(fire.watched.ids(), CHUNK_BATCH, columns);
        pool.for_each_near(Begin::Back, work, |(batch, (chunks, pressures))| {
            for (_, at) in batch.iter() {
                let chunk = &mut chunks[at];
                let hot = vectorized!(pool, |isa| hot_cells(isa, table, chunk));
                burn_chunk(table, chunk, &mut pressures[at], hot);
            }
        });

        let burns = |id: &&u32| grid.chunks[**id as usize].burning.any();
        fire.burning.extend(fire.watched.ids().iter().filter(burns));
        fire.watched.clear();
        fire.burning.sort_unstable_by_key(|&id| grid.chunks[id as usize].origin);
        grid.stamp_all(&fire.burning);
        for at in 0..fire.burning.len() {
            let chunk = &grid.chunks[fire.burning[at] as usize];
            let mut changed = Quantities::default();
            for (reaction, &extent) in table.resolved.iter().zip(&chunk.burned) {
                if extent > 0.0 {
                    ledger.reacted.add(&reaction.change, extent);
                    changed |= Air(reaction.change).quantities();
                }
            }
            fire.note(table, changed);
            for patch in chunk.patches.iter().filter(|patch| (patch.cells & chunk.burning).any()) {
                zones.wake(patch.zone as usize);
                zones.note_quantities(patch.zone as usize, changed);
            }
        }
    }

    /// Whether gas that is shut in, and so gets no spark, burns.
    pub(in crate::station) fn burns_by_itself(&self, air: &Air) -> bool {
        self.table.resolved.iter().any(|reaction| is_alight(&self.table, reaction, air, false))
    }

    /// Burns gas that is shut in for one tick, as a cell's would with no spark, and books that.
    pub(in crate::station) fn burn_shut_in(&mut self, air: &mut Air) {
        for reaction in &self.table.resolved {
            if let Some(extent) = burn(&self.table, reaction, air, false) {
                self.ledger.reacted.add(&reaction.change, extent);
            }
        }
    }

    /// Turns the last tick's fires into sparks, in their cells and behind their open faces.
    fn spread_sparks(&mut self) {
        while let Some(id) = self.fire.burning.pop() {
            let id = id as usize;
            let chunk = &mut self.grid.chunks[id];
            let burning = std::mem::take(&mut chunk.burning);
            let near = burning | (burning & chunk.open).widened() & chunk.open;
            for (id, sparks) in self.grid.beyond(id, burning).into_iter().chain([(id, near)]) {
                if sparks.any() {
                    self.grid.chunks[id].sparks |= sparks;
                    self.fire.watched.insert(id);
                }
            }
            self.grid.stamp(id);
        }
    }
}

/// The cells that may be hot enough to burn with no spark. It can hold too many, but never too few.
#[inline(always)]
fn hot_cells<I: Isa>(isa: I, table: &GasTable, chunk: &Chunk) -> Cells {
    let possible = table.resolved.iter().filter(|reaction| reaction.possible(chunk.present));
    let lowest_k = possible.map(|reaction| reaction.ignition_k).fold(f64::MAX, f64::min);
    let (cv, mut hot) = (chunk.cv(table), Cells::NONE);
    for group in Bits(chunk.gas_cells().groups()) {
        let state = GroupState::read(isa, &chunk.planes, &cv, group);
        // The margin leaves cells at the threshold itself to the exact test.
        let threshold = state.capacity * isa.splat(lowest_k * 0.99);
        hot.add_lanes(group, state.energy.above(threshold).bits());
    }
    hot & chunk.gas_cells()
}

fn burn_chunk(table: &GasTable, chunk: &mut Chunk, pressures: &mut Pressures, hot: Cells) {
    let sparks = std::mem::take(&mut chunk.sparks);
    chunk.burned.clear();
    chunk.burned.resize(table.resolved.len(), 0.0);
    for cell in (hot | sparks).iter() {
        let fuelled = |reaction: &Reaction| {
            let holds = |quantity| chunk.planes[chunk.present.rank(quantity)].0[cell] > 0.0;
            reaction.possible(chunk.present) && holds(reaction.fuel) && holds(reaction.oxidiser)
        };
        if !table.resolved.iter().any(fuelled) {
            continue;
        }
        let mut air = chunk.held(cell);
        for (reaction, burned) in table.resolved.iter().zip(&mut chunk.burned) {
            if let Some(extent) = burn(table, reaction, &mut air, sparks.contains(cell)) {
                *burned += extent;
                chunk.burning.set(cell, true);
            }
        }
        if chunk.burning.contains(cell) {
            chunk.add_planes(air.quantities());
            chunk.write(Cells::one(cell), &air);
            pressures[cell] = air.pressure_kpa(table, CELL_VOLUME_L);
        }
    }
}

fn is_alight(table: &GasTable, reaction: &Reaction, air: &Air, spark: bool) -> bool {
    let Reaction { fuel, oxidiser, ignition_k, .. } = *reaction;
    if air.0[fuel] == 0.0 || air.0[oxidiser] == 0.0 {
        return false;
    }
    let lit = spark && air.0[fuel] >= LEANEST * air.total_moles();
    // The slack lets air that was made at exactly the ignition temperature read as that hot.
    lit || air.0[ENERGY] >= ignition_k * air.heat_capacity(table) * (1.0 - 1e-12)
}

/// Burns one fuel in one volume if it is alight, and returns the extent: how many times the
/// equation took place.
fn burn(table: &GasTable, reaction: &Reaction, air: &mut Air, spark: bool) -> Option<f64> {
    if !is_alight(table, reaction, air, spark) {
        return None;
    }
    let Reaction { fuel, oxidiser, ref change, .. } = *reaction;
    let most = |reactant: usize| air.0[reactant] / -change[reactant];
    let limiting = if most(fuel) <= most(oxidiser) { fuel } else { oxidiser };
    let last = air.0[limiting] < LAST_MOLES;
    let extent = most(limiting) * if last { 1.0 } else { RATE };
    for (amount, change) in air.0.iter_mut().zip(change) {
        *amount = (*amount + change * extent).max(0.0);
    }
    if last {
        air.0[limiting] = 0.0;
    }
    Some(extent)
}

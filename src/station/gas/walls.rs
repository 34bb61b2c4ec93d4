//! Heat that crosses walls and shut doors, and leaves through the hull.
//!
//! What a wall passes follows from the air beside it alone, and a wall in balance passes nothing. So
//! a tick looks only at the chunks around those that changed, and skipping the others changes no result.
//!
//! Every wall must read the air as it was when the tick began. So a chunk's new energies are worked out
//! first, and stored once all its neighbours have been worked out too. That goes in waves over the map,
//! so that a chunk is still in the cache when it is stored.

mod exchange;
mod layout;

use serde::{Deserialize, Serialize};

use super::Atmosphere;
use super::air::Air;
use super::batches::{CHUNK_BATCH, IdSet, batches};
use super::grid::{Grid, VOID};
use super::lanes::vectorized;
use super::prefetch::{Prefetcher, prefetch_bytes};
use crate::Pool;
use crate::input::{amount, share};
use crate::runtime::pool::affinity::Begin;
use crate::station::pos::Pos;
use crate::station::sum::ExactSum;
use exchange::{Exchange, Scratch, Update};
use layout::Layout;

/// σ, in W/(m²·K⁴).
pub(in crate::station) const STEFAN_BOLTZMANN: f64 = 5.670_374_419e-8;
/// Temperatures that agree to this share exchange no heat, so that zones can sleep.
pub(in crate::station) const IN_BALANCE: f64 = 1e-5;
/// The chunks of a wave, which take about 2 MiB.
const WAVE: usize = 256;

/// How walls and shut doors pass heat. A wall holds none: it takes the temperature at which its faces
/// balance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Walls {
    /// What passes between a wall and the air at each of its faces, the outside air included. It is 10
    /// by default.
    #[serde(deserialize_with = "amount")]
    pub w_per_m2_k: f64,
    /// How well a face in the vacuum outside radiates, from 0 to 1. It is 0.9 by default.
    #[serde(deserialize_with = "share")]
    pub emissivity: f64,
}

impl Walls {
    /// Walls of this conductance and emissivity. A number out of range counts as the nearest that is not.
    pub fn new(w_per_m2_k: f64, emissivity: f64) -> Self {
        Self { w_per_m2_k: Air::asked(w_per_m2_k), emissivity: Air::asked(emissivity).min(1.0) }
    }
}

impl Default for Walls {
    fn default() -> Self {
        Self::new(10.0, 0.9)
    }
}

/// A chunk's walls, and what they are about to do to its air.
#[derive(Default)]
struct ChunkWalls {
    /// The chunk and the eight around it, with the void for each that is missing.
    around: [u32; 9],
    /// This is `None` from an edit in or near the chunk until it is next needed.
    layout: Option<Layout>,
    /// Only the chunks of a wave have one, so that there are few.
    update: Option<Box<Update>>,
}

/// The walls of an atmosphere that has them, and the working memory of their pass.
#[derive(Default)]
pub(super) struct WallPass {
    pub walls: Walls,
    /// By chunk.
    chunks: Vec<ChunkWalls>,
    /// The grid's clock when the last pass began, and the length of that tick.
    seen: (u64, f64),
    active: IdSet,
    spare_updates: Vec<Box<Update>>,
    scratches: Vec<Scratch>,
    lost_j: ExactSum,
}

impl WallPass {
    /// Forgets the layouts that a tile is part of. Those are of the chunks within two cells of it.
    pub fn note_edit(&mut self, grid: &Grid, at: Pos) {
        for (x, y) in [(0, 0), (-2, -2), (2, -2), (-2, 2), (2, 2)] {
            let corner = Pos::new(at.x.saturating_add(x), at.y.saturating_add(y), at.z);
            if let Some(own) = self.chunks.get_mut(grid.cell(corner).split().0) {
                own.layout = None;
            }
        }
    }

    /// Has the next pass look at every chunk.
    pub fn wake_all(&mut self) {
        self.seen = (0, 0.0);
    }

    /// Catches up with new chunks, and lists the chunks in which a wall may pass heat.
    fn list_active(&mut self, grid: &Grid, dt_s: f64) {
        let new = self.chunks.len().max(1)..grid.chunks.len();
        self.chunks.resize_with(grid.chunks.len(), ChunkWalls::default);
        for id in new.flat_map(|id| layout::around(grid, id)) {
            self.chunks[id as usize].around = layout::around(grid, id as usize);
        }

        let (clock, last_dt_s) = std::mem::replace(&mut self.seen, (grid.clock, dt_s));
        let seen = if dt_s == last_dt_s { clock } else { 0 };
        self.active.clear();
        if seen < grid.clock {
            let changed = self.chunks.iter().zip(&grid.stamps).filter(|(_, stamp)| **stamp > seen);
            for id in changed.flat_map(|(own, _)| own.around).filter(|&id| id as usize != VOID) {
                self.active.insert(id as usize);
            }
            self.active.sort();
        }
    }
}

impl Atmosphere {
    /// How walls pass heat, if they do.
    pub fn walls(&self) -> Option<Walls> {
        self.wall_pass.as_ref().map(|pass| pass.walls)
    }

    /// Makes walls and shut doors pass heat in each [`mix`](Self::mix), or with `None` stop.
    pub fn set_walls(&mut self, walls: Option<Walls>) {
        let walls = walls.map(|walls| Walls::new(walls.w_per_m2_k, walls.emissivity));
        self.wall_pass = walls.map(|walls| Box::new(WallPass { walls, ..WallPass::default() }));
    }

    /// Passes a tick's heat through the walls, and books what leaves. The zones must be up to date.
    pub(super) fn pass_heat(&mut self, pool: &Pool, dt_s: f64) {
        let Self { table, outside, ledger, grid, zones, wall_pass: Some(pass), .. } = self else {
            return;
        };
        pass.list_active(grid, dt_s);
        let WallPass { walls, chunks: all, active, spare_updates, scratches, lost_j, .. } =
            &mut **pass;
        scratches.resize_with(pool.threads(), Scratch::default);
        let exchange = Exchange::new(*walls, table, outside, dt_s);
        let (ids, mut stored) = (active.ids(), 0);
        for (wave, read) in ids.chunks(WAVE).enumerate() {
            for &id in read {
                all[id as usize].update = Some(spare_updates.pop().unwrap_or_default());
            }
            let work = batches(read, CHUNK_BATCH, &mut all[..]);
            pool.for_each_near_with(scratches, Begin::Front, work, |scratch, (batch, own)| {
                vectorized!(pool, |isa| for (id, at, next) in batch.with_lookahead::<2>() {
                    let (chunks, pressures) = (&grid.chunks[id - at..], &grid.pressures[id - at..]);
                    let prefetcher = Prefetcher::new(isa, chunks, Some(pressures), at, next);
                    if let Some(later) = next[0].and_then(|next| own[next].layout.as_ref()) {
                        prefetch_bytes(isa, &later.walls[..], 0..size_of_val(&later.walls[..]));
                        prefetch_bytes(isa, &later.foreign[..], 0..size_of_val(&later.foreign[..]));
                    }
                    let ChunkWalls { layout, update: Some(update), .. } = &mut own[at] else {
                        unreachable!("each chunk of the wave was given an update");
                    };
                    let layout = layout.get_or_insert_with(|| Layout::of(grid, id));
                    exchange.run(isa, scratch, (&grid.chunks, id), layout, update, prefetcher);
                });
            });

            let waiting = &ids[stored..wave * WAVE + read.len()];
            let unread = ids.get((wave + 1) * WAVE).copied().unwrap_or(u32::MAX);
            let is_free = |id: &&u32| all[**id as usize].around.iter().all(|&other| other < unread);
            let free = &waiting[..waiting.iter().take_while(is_free).count()];
            let work = batches(free, CHUNK_BATCH, (&mut grid.chunks[..], &mut grid.pressures[..]));
            pool.for_each_near(Begin::Back, work, |(batch, (chunks, pressures))| {
                for (id, at) in batch.iter() {
                    if let Some(update) = &all[id].update {
                        update.store(&mut chunks[at], &mut pressures[at], zones);
                    }
                }
            });
            for &id in free {
                let Some(update) = all[id as usize].update.take() else { continue };
                lost_j.add(update.lost_j);
                if update.changed.any() {
                    grid.stamp(id as usize);
                }
                spare_updates.push(update);
            }
            stored += free.len();
        }
        ledger.book_wall_heat(-lost_j.take());
    }
}

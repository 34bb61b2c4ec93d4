//! Where walkers can go: the locks, the costs, and the plan that follows from those and the tiles.
//!
//! The plan is a cache, which is built when it is first needed. It is the same whether it was
//! edited or built afresh, as jobs that are saved with it need.

use std::collections::BTreeMap;
use std::sync::Arc;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::decks::{add_deck, is_chunk_empty, spot};
use crate::SavedPart;
use crate::path::FloorPlan;
use crate::station::gas::{Atmosphere, Tile, TileChanged, TileCursor};
use crate::station::pos::Pos;

const EVERYWHERE: (Pos, Pos) =
    (Pos::new(i32::MIN, i32::MIN, i32::MIN), Pos::new(i32::MAX, i32::MAX, i32::MAX));

/// What a game has said about a cell.
#[derive(Clone, Copy, Default, PartialEq)]
struct Marks {
    cost: u16,
    locked: bool,
}

/// The locks and costs that [walkers](super::Walker) heed. Saved.
///
/// This system keeps them out of fire and thin air:
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*, station::*};
/// fn mark_dangers(air: Res<Atmosphere>, mut ways: ResMut<Walkways>, mut seen: Local<ChangeCursor>) {
///     for (at, cell, tile) in air.changed_chunks(&mut seen).flat_map(ChunkView::cells) {
///         let is_thin = tile == Tile::Floor && air.pressures()[cell.index()] < 30.0;
///         ways.set_cost(at, if is_thin || air.is_burning(at) { Walkways::FORBIDDEN } else { 0 });
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.add_plugins(StationPlugin).add_systems(Tick, mark_dangers.in_set(Phase::Finish));
/// demo().set_up(sim.world_mut())?;
/// sim.run_ticks(120)?;
/// let cargo_bay = Pos::new(58, 21, 0);
/// assert_eq!(sim.get::<Walkways>().cost(cargo_bay), Walkways::FORBIDDEN);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Resource, Default)]
pub struct Walkways {
    /// The cells whose marks are not the default.
    marks: BTreeMap<Pos, Marks>,
    /// The doors and hatches that walkers have opened and will shut, in order.
    opened: Vec<Pos>,
    plan: Option<Arc<FloorPlan>>,
    cursor: TileCursor,
    /// The cells whose marks have changed since the plan was last brought up to date.
    remarked: Vec<Pos>,
    /// The box around the cells of the plan that have changed since walkers last moved.
    changed: Option<(Pos, Pos)>,
    /// Whether the plan lacks a deck that is too wide for it.
    is_partial: bool,
}

impl std::fmt::Debug for Walkways {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Walkways").field("opened", &self.opened).finish_non_exhaustive()
    }
}

impl Walkways {
    /// The cost of a cell that no walker enters. One that is among such cells may cross them to
    /// get out.
    pub const FORBIDDEN: u16 = FloorPlan::FORBIDDEN;

    /// How many cells a walker will go out of its way to avoid this one.
    pub fn cost(&self, at: Pos) -> u16 {
        self.marks(at).cost
    }

    /// Sets a cell's [`cost`](Self::cost). A walker whose route gets dearer plans again.
    pub fn set_cost(&mut self, at: Pos, cost: u16) {
        self.mark(at, Marks { cost, ..self.marks(at) });
    }

    /// Whether the door or hatch in a cell is locked.
    pub fn is_locked(&self, at: Pos) -> bool {
        self.marks(at).locked
    }

    /// Locks or unlocks a door or a hatch. No walker opens a locked one, but a lock shuts nothing.
    pub fn set_locked(&mut self, at: Pos, locked: bool) {
        self.mark(at, Marks { locked, ..self.marks(at) });
    }

    /// The station as walkers see it now, to ask what is in reach, or how far it is.
    pub fn plan(&mut self, atmosphere: &Atmosphere) -> &Arc<FloorPlan> {
        self.follow_tiles(atmosphere);
        let plan = self.plan.take().unwrap_or_else(|| self.build(atmosphere));
        self.plan.insert(plan)
    }

    /// The [`plan`](Self::plan) of a world. It is nearly always up to date, and then this is quick.
    pub(super) fn snapshot(world: &mut World) -> Arc<FloorPlan> {
        let (this, atmosphere) = (world.resource::<Self>(), world.resource::<Atmosphere>());
        let affects_plan = |change| this.affects_plan(change);
        let changes = atmosphere.tiles_since(&mut this.cursor.clone());
        match &this.plan {
            Some(plan)
                if this.remarked.is_empty()
                    && changes.is_some_and(|all| !all.iter().any(affects_plan)) =>
            {
                plan.clone()
            }
            _ => world
                .resource_scope(|world, mut this: Mut<Self>| this.plan(world.resource()).clone()),
        }
    }

    /// The plan, and the box around what has changed in it since the last call.
    pub(super) fn plan_and_changes(
        &mut self,
        atmosphere: &Atmosphere,
    ) -> (&FloorPlan, Option<(Pos, Pos)>) {
        self.plan(atmosphere);
        let changed = self.changed.take();
        (self.plan(atmosphere), changed)
    }

    fn marks(&self, at: Pos) -> Marks {
        self.marks.get(&at).copied().unwrap_or_default()
    }

    fn mark(&mut self, at: Pos, marks: Marks) {
        if self.marks(at) == marks {
            return;
        } else if marks == Marks::default() {
            self.marks.remove(&at);
        } else {
            self.marks.insert(at, marks);
        }
        if self.plan.is_some() {
            self.remarked.push(at);
            // The list must not grow without bound in a world where nothing walks any more.
            if self.remarked.len() > 1 << 20 {
                self.plan = None;
            }
        }
    }

    /// Brings the plan up to date, if there is one. Call it before the log of tiles is cleared.
    pub(in crate::station) fn follow_tiles(&mut self, atmosphere: &Atmosphere) {
        let (changes, remarked) =
            (atmosphere.tiles_since(&mut self.cursor), std::mem::take(&mut self.remarked));
        // Where the plan cannot be edited, it is dropped, and its next use builds it afresh.
        let Some((changes, mut plan)) = changes.zip(self.plan.take()) else { return };
        for change in changes {
            if self.affects_plan(change) {
                // A floor of the plan covers just the box of its deck's chunks.
                let empties_chunk =
                    change.to == Tile::Space && is_chunk_empty(atmosphere, change.at);
                if self.is_partial || empties_chunk || !plan.contains(spot(change.at)) {
                    return;
                }
                self.refresh(&mut plan, atmosphere, change.at);
            }
        }
        remarked.into_iter().for_each(|at| self.refresh(&mut plan, atmosphere, at));
        self.plan = Some(plan);
    }

    /// Most changes only open or shut a door that is not locked, which makes no difference.
    fn affects_plan(&self, change: &TileChanged) -> bool {
        change.from.opened() != change.to.opened() || self.is_locked(change.at)
    }

    fn refresh(&mut self, plan: &mut Arc<FloorPlan>, atmosphere: &Atmosphere, at: Pos) {
        let Marks { cost, locked } = self.marks(at);
        let tile = if locked { atmosphere.tile(at) } else { atmosphere.tile(at).opened() };
        let (cell, open, stairs) = (spot(at), tile.is_open(), tile == Tile::Hatch);
        if (plan.is_open(cell), plan.has_stairs(cell), plan.cost(cell)) != (open, stairs, cost) {
            let plan = Arc::make_mut(plan);
            plan.set_open(cell, open);
            plan.set_stairs(cell, stairs);
            plan.set_cost(cell, cost);
            let (low, high) = self.changed.unwrap_or((at, at));
            self.changed = Some((low.corners(at).0, high.corners(at).1));
        }
    }

    fn build(&mut self, atmosphere: &Atmosphere) -> Arc<FloorPlan> {
        let (mut plan, chunks) = (FloorPlan::default(), Vec::from_iter(atmosphere.chunks()));
        self.is_partial = false;
        for deck in chunks.chunk_by(|a, b| a.origin().z == b.origin().z) {
            if !add_deck(&mut plan, deck) {
                let deck = deck[0].origin().z;
                tracing::warn!("nothing can walk on deck {deck}: it spans over 16,777,216 cells");
                self.is_partial = true;
            }
        }
        let mut plan = Arc::new(plan);
        for at in Vec::from_iter(self.marks.keys().copied()) {
            self.refresh(&mut plan, atmosphere, at);
        }
        self.changed = Some(EVERYWHERE);
        plan
    }

    pub(super) fn holds_doors(&self) -> bool {
        !self.opened.is_empty()
    }

    /// Opens those of `wanted` that are shut and not locked, and shuts the doors that walkers have
    /// opened and want no more.
    pub(super) fn hold_open(&mut self, wanted: &mut Vec<Pos>, atmosphere: &mut Atmosphere) {
        wanted.sort_unstable();
        wanted.dedup();
        for &at in self.opened.iter().filter(|at| wanted.binary_search(at).is_err()) {
            atmosphere.set_tile(at, atmosphere.tile(at).shut());
        }
        wanted.retain(|&at| {
            let tile = atmosphere.tile(at);
            let opens = tile != tile.opened() && !self.is_locked(at);
            if opens {
                atmosphere.set_tile(at, tile.opened());
            }
            opens || tile != tile.shut() && self.opened.binary_search(&at).is_ok()
        });
        std::mem::swap(&mut self.opened, wanted);
        // The searches of this tick then need not look through these changes.
        self.follow_tiles(atmosphere);
    }

    /// Makes a tile what it is told to be, so that a walker who had opened it leaves it so.
    pub(in crate::station) fn set_tile(world: &mut World, at: Pos, tile: Tile) {
        world.resource_mut::<Atmosphere>().set_tile(at, tile);
        let opened = &mut world.resource_mut::<Self>().into_inner().opened;
        if let Ok(index) = opened.binary_search(&at) {
            opened.remove(index);
        }
    }
}

/// The saved form of [`Walkways`].
#[derive(Serialize, Deserialize)]
pub(super) struct SavedWalkways {
    /// Each marked cell, with its cost and whether it is locked.
    marks: Vec<(Pos, u16, bool)>,
    opened: Vec<Pos>,
}

/// Stands for [`Walkways`] among the saved parts, whose form is then no part of the API.
pub(super) struct WalkwaysPart;

impl SavedPart for WalkwaysPart {
    type Saved = SavedWalkways;

    fn save(world: &World) -> Option<impl Serialize> {
        let Walkways { marks, opened, .. } = world.resource();
        let marks: Vec<_> =
            marks.iter().map(|(&at, marks)| (at, marks.cost, marks.locked)).collect();
        (marks.len() + opened.len() > 0).then(|| SavedWalkways { marks, opened: opened.clone() })
    }

    fn restore(world: &mut World, saved: Option<SavedWalkways>) {
        let mut walkways = Walkways::default();
        if let Some(SavedWalkways { marks, opened }) = saved {
            for (at, cost, locked) in marks {
                walkways.mark(at, Marks { cost, locked });
            }
            walkways.opened = opened;
            walkways.opened.sort_unstable();
        }
        world.insert_resource(walkways);
    }
}

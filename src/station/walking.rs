//! Things that walk, as the Rooms phase begins: a parallel pass over the walkers, and its effects.
//!
//! Effects are applied in the order of ids or of positions, so neither threads nor tables can show.

mod commands;
mod decks;
mod search;
mod stride;
mod walker;
mod walkways;

use bevy_app::App;
use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemParam, SystemState};
use serde::{Deserialize, Serialize};

pub use commands::{LockDoor, SetCost, Walk};
use stride::{Halt, Outcomes, Stride};
pub use walker::Walker;
pub use walkways::Walkways;

use super::gas::Atmosphere;
use super::phases::{Phase, Stage};
use super::pos::Pos;
use super::things::{Able, Place, quarantine};
use crate::runtime::pool::affinity::Begin;
use crate::runtime::resources::DefaultResources;
use crate::runtime::state::id::sort_by_id;
use crate::runtime::unwind::catch_failure;
use crate::{
    Faults, JobAppExt, Pool, Random, SaveAppExt, SimClock, SimId, StepMessageAppExt, StepMessages,
    Tick,
};

/// The walkers that a thread takes at a time.
const BATCH: usize = 512;
/// How many walkers ahead a route is prefetched.
const WALKERS_AHEAD: usize = 12;

/// A [step message](crate::StepReader): a walker has reached its goal.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arrived {
    /// The walker.
    pub id: SimId,
    /// Its goal.
    pub at: Pos,
}

/// A [step message](crate::StepReader): a walker has given up, since it has no way to its goal.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NoWay {
    /// The walker.
    pub id: SimId,
    /// The goal that it had.
    pub goal: Pos,
}

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Walkways>()
        .save_part::<walkways::WalkwaysPart>("station.walkways")
        .save_component::<Walker>("station.walker")
        .register_type::<Walker>()
        .add_job::<search::Search>()
        .add_step_message::<Arrived>("station.arrivals")
        .add_step_message::<NoWay>("station.no_ways")
        .add_plugins(commands::plugin)
        .add_systems(Tick, walk.in_set(Phase::Rooms).before(Stage::Begin(Phase::Rooms)));
}

#[derive(SystemParam)]
struct Walkers<'w, 's> {
    all: Query<'w, 's, (Entity, &'static SimId, &'static Place, &'static mut Walker), Able>,
    atmosphere: ResMut<'w, Atmosphere>,
    walkways: ResMut<'w, Walkways>,
    clock: Res<'w, SimClock>,
    random: Res<'w, Random>,
    pool: Res<'w, Pool>,
}

/// Working memory that is kept from tick to tick.
#[derive(Default)]
struct Scratch {
    /// Kept by batch, outcomes stay in the order of the tables, which is mostly that of ids.
    by_batch: Vec<Outcomes>,
    all: Outcomes,
}

fn walk(
    world: &mut World,
    walkers: &mut SystemState<Walkers<'static, 'static>>,
    mut scratch: Local<Scratch>,
) -> Result {
    walkers.get_mut(world)?.advance(&mut scratch);
    let Outcomes { moves, halts, .. } = &scratch.all;
    move_places(world, moves);
    for (id, index) in sort_by_id(halts.iter().map(|&(id, ..)| id).zip(0..).collect()) {
        match halts[index] {
            (_, _, Halt::Arrived(at)) => {
                world.resource_mut::<StepMessages<Arrived>>().write(Arrived { id, at });
            }
            (_, thing, Halt::NeedsRoute) => search::request(world, thing),
        }
    }
    Ok(())
}

impl Walkers<'_, '_> {
    /// Moves every walker along its route, and works the doors.
    fn advance(&mut self, Scratch { by_batch, all }: &mut Scratch) {
        all.clear();
        if !self.all.is_empty() {
            let (plan, changed) = self.walkways.plan_and_changes(&self.atmosphere);
            let stride = Stride::new(plan, changed, &self.atmosphere, &self.clock, &self.random);
            let tables = self.all.contiguous_iter_mut();
            let tables = tables.expect("every disabling component should be stored in tables");
            for (things, ids, places, walkers) in tables {
                let count = things.len().div_ceil(BATCH);
                by_batch.resize_with(count.max(by_batch.len()), Outcomes::default);
                by_batch[..count].iter_mut().for_each(Outcomes::clear);
                let walkers = ContiguousMut::bypass_change_detection_split(walkers).0;
                let batches = walkers.chunks_mut(BATCH).zip(&mut *by_batch).enumerate();
                self.pool.for_each_near(Begin::Front, batches, |(batch, (walkers, outcomes))| {
                    for (row, index) in (batch * BATCH..).zip(0..walkers.len()) {
                        if let Some(later) = walkers.get(index + WALKERS_AHEAD) {
                            stride.prefetch(&self.pool, later);
                        }
                        let (walker, thing) = (&mut walkers[index], (&ids[row], &things[row]));
                        stride.take(walker, places[row], thing, outcomes);
                    }
                });
                by_batch[..count].iter_mut().for_each(|own| all.append(own));
            }
        }
        if !all.doors.is_empty() || self.walkways.holds_doors() {
            self.walkways.hold_open(&mut all.doors, &mut self.atmosphere);
        }
    }
}

/// Gives walkers the cells that they have entered. A game's observer may panic at that, which sets
/// the one walker aside.
fn move_places(world: &mut World, moves: &[(SimId, Entity, Pos)]) {
    let order = sort_by_id(moves.iter().map(|&(id, ..)| id).zip(0..).collect());
    let mut left = order.iter().map(|&(_, index)| moves[index]);
    while left.len() > 0 {
        let mut current = None;
        // The guard of the system sees to the repair, once for all the moves.
        let moved = catch_failure(world, &mut |world| {
            let places = left.by_ref().map(|(_, thing, at)| (*current.insert(thing), Place(at)));
            // It fails only for those that have been despawned meanwhile.
            let _ = world.try_insert_batch(places);
            current = None;
        });
        match (moved, current) {
            (Ok(()), _) => {}
            (Err(failure), Some(thing)) => quarantine(world, thing, &failure.message),
            (Err(failure), None) => {
                Faults::report_now(world, "an observer", "the moves of walkers", &failure.message);
            }
        }
    }
}

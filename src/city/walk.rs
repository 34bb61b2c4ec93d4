//! The city's one system: a parallel pass over the agents' tables, and then its effects.
//!
//! A step reads a byte for each agent, and more only for those whose turn it is. Effects are
//! combined as integer sums and in id order, so neither threads nor table order can show.

use std::hint::black_box;
use std::mem::discriminant;

use bevy_ecs::change_detection::{ContiguousMut, Tick};
use bevy_ecs::prelude::*;

use super::agent::{Agent, Countdown, Errand};
use super::request;
use super::state::City;
use super::turn::{Effects, Turn, TurnContext};
use crate::{
    GameSimulation, Jobs, LifeCycle, LoadSimulation, Pool, Preview, Random, Role, SimClock, SimId,
};

/// The agents in a batch. Most cost only a byte's work, so it takes this many to be worth waking a
/// thread.
const BATCH: usize = 32_768;

/// Where agents move and ask for paths, in [`GameSimulation`] and [`LoadSimulation`].
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CitySystems;

/// Marks a world whose schedules have the city's system.
#[derive(Resource)]
struct Scheduled;

/// Adds the system with a world's first city. A step skips an empty schedule, so until then the
/// plugin costs nothing.
pub(super) fn schedule_once(world: &mut World) {
    if !world.contains_resource::<Scheduled>() {
        world.insert_resource(Scheduled);
        // Other plugins cannot be expected to know of a system that comes so late.
        let system = || walk.in_set(CitySystems).ambiguous_with_all();
        let mut schedules = world.resource_mut::<Schedules>();
        schedules.add_systems(LoadSimulation, system()).add_systems(GameSimulation, system());
    }
}

/// Whether [`schedule_once`] can do its work: a schedule that is running takes no system.
pub(super) fn can_schedule(world: &World) -> bool {
    let schedules = world.resource::<Schedules>();
    world.contains_resource::<Scheduled>()
        || schedules.contains(LoadSimulation) && schedules.contains(GameSimulation)
}

/// Part of a column, whose rows are marked as changed one by one.
struct Column<'a, T> {
    values: &'a mut [T],
    changed: &'a mut [Tick],
}

impl<'a, T> Column<'a, T> {
    fn batches(values: &'a mut [T], changed: &'a mut [Tick]) -> impl Iterator<Item = Self> {
        let parts = values.chunks_mut(BATCH).zip(changed.chunks_mut(BATCH));
        parts.map(|(values, changed)| Self { values, changed })
    }
}

/// Consecutive rows of one table of agents, which one thread works through.
struct AgentBatch<'a> {
    ids: &'a [SimId],
    countdowns: &'a mut [Countdown],
    agents: Column<'a, Agent>,
    errands: Column<'a, Errand>,
    now: Tick,
}

impl AgentBatch<'_> {
    /// The agents whose turn it is lie far apart in memory, so the time goes on cache misses. Each
    /// stage therefore prefetches all that it needs first, in a loop whose misses overlap.
    fn run(mut self, context: TurnContext, Scratch { rows, effects }: &mut Scratch) {
        rows.clear();
        for (block, countdowns) in self.countdowns.chunks_mut(64).enumerate() {
            let mut due = Countdown::count(countdowns);
            while due != 0 {
                rows.push(block * 64 + due.trailing_zeros() as usize);
                due &= due - 1;
            }
        }

        prefetch_rows(rows, |row| self.agents.values[row].at.x ^ self.agents.values[row].checked);
        let closures = context.city.closures.count();
        rows.retain(|&row| !self.advance(row, closures));

        prefetch_rows(rows, |row| match &self.errands.values[row] {
            Errand::Walking { path, next } => {
                path.waypoints().get(*next as usize).map_or(0, |waypoint| waypoint.x)
            }
            _ => 0,
        });
        rows.iter().for_each(|&row| self.take_turn(row, context, effects));
    }

    /// Moves an agent along its leg, if that is all that its turn takes.
    #[inline]
    fn advance(&mut self, row: usize, closures: u32) -> bool {
        let agent = &mut self.agents.values[row];
        let simple = agent.at != agent.towards && agent.checked == closures;
        if simple {
            self.countdowns[row] = agent.advance();
            self.agents.changed[row] = self.now;
        }
        simple
    }

    fn take_turn(&mut self, row: usize, context: TurnContext, effects: &mut Effects) {
        let (agent, errand) = (&mut self.agents.values[row], &mut self.errands.values[row]);
        let (was_at, was_doing) = (agent.at, discriminant(errand));
        self.countdowns[row] = Turn { context, id: self.ids[row], agent, errand, effects }.take();
        if agent.at != was_at {
            self.agents.changed[row] = self.now;
        }
        if discriminant(errand) != was_doing {
            self.errands.changed[row] = self.now;
        }
    }
}

/// Brings what `read` reads of each row into the cache. The loads don't depend on each other, so
/// their misses overlap.
#[inline]
fn prefetch_rows(rows: &[usize], read: impl Fn(usize) -> u32) {
    black_box(rows.iter().fold(0, |all, &row| all ^ read(row)));
}

/// One thread's working memory, which is kept from step to step.
#[derive(Default)]
// Each gets cache lines of its own, since other threads write to its neighbours.
#[repr(align(64))]
struct Scratch {
    rows: Vec<usize>,
    effects: Effects,
}

fn walk(
    city: Option<ResMut<City>>,
    mut agents: Query<(&SimId, &mut Countdown, &mut Agent, &mut Errand), Without<Preview>>,
    (clock, random, life_cycle): (Res<SimClock>, Res<Random>, Res<LifeCycle>),
    (pool, mut jobs): (Res<Pool>, ResMut<Jobs>),
    mut scratch: Local<Vec<Scratch>>,
) -> Result {
    let Some(mut city) = city.filter(|_| life_cycle.role() == Role::Host) else { return Ok(()) };
    scratch.resize_with(pool.threads(), Scratch::default);
    let count = agents.count();

    let mut tables = Vec::new();
    for (ids, countdowns, agents, errands) in agents.contiguous_iter_mut()? {
        tables.push((
            ids,
            ContiguousMut::bypass_change_detection_split(countdowns).0,
            ContiguousMut::bypass_change_detection_split(agents),
            ContiguousMut::bypass_change_detection_split(errands),
        ));
    }
    let mut batches = Vec::new();
    for (ids, countdowns, agents, errands) in &mut tables {
        let now = agents.1.this_run();
        let own = ids.chunks(BATCH).zip(countdowns.chunks_mut(BATCH));
        let agents = Column::batches(agents.0, agents.1.changed_mut());
        let errands = Column::batches(errands.0, errands.1.changed_mut());
        for ((ids, countdowns), (agents, errands)) in own.zip(agents.zip(errands)) {
            batches.push(AgentBatch { ids, countdowns, agents, errands, now });
        }
    }
    let context = TurnContext { city: &city, clock: &clock, random: &random };
    // The threads are counted by agents, because many small tables make many batches but no more
    // work.
    let threads = count.div_ceil(BATCH).clamp(1, scratch.len());
    pool.for_each_with(&mut scratch[..threads], batches.into_iter(), |scratch, batch| {
        batch.run(context, scratch);
    });

    merge_effects(&mut city, &mut scratch);
    request::submit(&mut city, &mut jobs);
    Ok(())
}

/// Moves all threads' effects into the city. Requests are queued in id order, so that it cannot
/// show which thread took which agent.
fn merge_effects(city: &mut City, scratch: &mut [Scratch]) {
    let mut requests = Vec::new();
    for Scratch { effects, .. } in scratch {
        requests.append(&mut effects.requests);
        city.trips += std::mem::take(&mut effects.trips);
        city.failed += std::mem::take(&mut effects.failed);
        city.blocked += std::mem::take(&mut effects.blocked);
    }
    requests.sort_by_key(|&(id, _)| id);
    city.line.extend(requests);
}

//! Finite flow: gas takes time to pass a door, and gets from cell to cell through the cells between.
//!
//! In each tick an awake zone is either *calm* or *stirred*. A calm zone takes the usual passes, with
//! the levelling of [`calm`]. A stirred one is left out of those, and mixed here by itself:
//!
//! 1. Its [`plan`] cuts it into rooms, joined by openings.
//! 2. The [`network`] of those finds each room's pressure, and what each opening passes.
//! 3. [`transport`] finds the flow across every face from that, and has [`carry`] move the gas.

pub(super) mod calm;
mod carry;
mod network;
mod orifice;
mod plan;
mod transport;

use serde::{Deserialize, Serialize};

use super::air::{Air, Quantities};
use super::batches::batches;
use super::grid::CellId;
use super::lanes::vectorized;
use super::ledger::Bookings;
use super::{Atmosphere, CELL_VOLUME_L};
use crate::Pool;
use crate::runtime::pool::affinity::Begin;
use calm::Limits;
pub(super) use plan::Plan;
use transport::{Scratch, Transport};

/// A zone stays stirred while it has a wind above this, so that a draught is followed to its end.
const DRAUGHT_M_PER_S: f64 = 0.25;
/// The stirred cells that are worth handing to a thread.
const BATCH_CELLS: usize = 1024;
/// The large zones that a thread judges at a time.
const JUDGED_AT_ONCE: usize = 2;

/// How gas gets from one part of a zone to another, and out of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FlowModel {
    /// A whole zone levels out in a tick, and vents at its own temperature. There is no wind.
    #[default]
    Instant,
    /// Doors, hatches and holes are orifices, gas is carried from cell to cell as wind, and it cools as
    /// it expands.
    Finite,
}

impl FlowModel {
    pub(super) fn is_instant(&self) -> bool {
        *self == Self::Instant
    }
}

/// A stirred zone during its tick.
struct Job {
    zone: usize,
    present: Quantities,
    cells: usize,
    /// The zone's own, until the tick has ended.
    plan: Option<Box<Plan>>,
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Pass {
    jobs: Vec<Job>,
    /// For each leak in a stirred zone, that zone's number in the upper half and its own in the lower.
    leaks: Vec<u64>,
    scratches: Vec<Scratch>,
    bookings: Bookings,
}

impl Atmosphere {
    /// How gas flows.
    pub fn flow(&self) -> FlowModel {
        self.flow
    }

    /// Chooses how gas flows from the next [`mix`](Self::mix) on.
    pub fn set_flow(&mut self, flow: FlowModel) {
        self.flow = flow;
    }

    /// What counts as calm in a tick of `dt_s`, if the flow is finite.
    pub(super) fn calm_limits(&self, dt_s: f64) -> Option<Limits> {
        let outside_kpa = || self.outside.pressure_kpa(&self.table, CELL_VOLUME_L);
        (!self.flow.is_instant()).then(|| Limits::new(dt_s, outside_kpa()))
    }

    /// Marks as stirred the zones that had a draught in the last tick, and the large ones that are not
    /// calm. A small zone is judged when its turn comes, while its pressures are in the cache.
    pub(super) fn find_stirred(&mut self, pool: &Pool, limits: Limits) {
        let Self { grid, zones, winds, .. } = self;
        for (id, cell) in winds.cells_above(DRAUGHT_M_PER_S) {
            grid.chunks[id].zone(cell).into_iter().for_each(|zone| zones.stir(zone));
        }
        let status = &zones.status;
        let work = batches(&zones.large, JUDGED_AT_ONCE, &mut zones.zones[..]);
        pool.for_each_near(Begin::Front, work, |(batch, zones)| {
            vectorized!(pool, |isa| for (id, at) in batch.iter() {
                zones[at].calm = limits.hold_in(isa, &zones[at], status[id].venting, grid);
            });
        });
        for at in 0..zones.large.len() {
            let id = zones.large[at] as usize;
            if !zones.zones[id].calm {
                zones.stir(id);
            }
        }
    }

    /// Mixes the stirred zones, and books what passes their holes.
    pub(super) fn mix_stirred(&mut self, pool: &Pool, dt_s: f64, leaks: &[(CellId, f64)]) {
        let Self { table, outside, ledger, grid, zones, winds, flow_pass, .. } = self;
        if zones.stirred.is_empty() {
            return;
        }
        let Pass { jobs, leaks: by_zone, scratches, bookings } = flow_pass;
        by_zone.clear();
        by_zone.extend((0..).zip(leaks).filter_map(|(index, &(cell, area_m2))| {
            let zone = grid.chunks[cell.split().0].zone(cell.split().1)?;
            (area_m2 > 0.0 && zones.status[zone].stirred).then_some((zone as u64) << 32 | index)
        }));
        by_zone.sort_unstable();
        for zone in zones.stirred.drain(..).map(|zone| zone as usize) {
            let (status, own) = (&mut zones.status[zone], &mut zones.zones[zone]);
            status.stirred = false;
            if status.present != Quantities::default() {
                let (present, cells, plan) = (status.present, own.cells, own.plan.take());
                jobs.push(Job { zone, present, cells, plan });
            }
        }

        scratches.resize_with(pool.threads(), Scratch::default);
        let is_little = jobs.iter().map(|job| job.cells).sum::<usize>() < 2 * BATCH_CELLS;
        let scratches = if is_little { &mut scratches[..1] } else { &mut scratches[..] };
        let mut rest = &mut jobs[..];
        let work = std::iter::from_fn(|| {
            let mut cells = 0;
            let fits = |job: &&Job| {
                cells += job.cells;
                cells - job.cells < BATCH_CELLS
            };
            let count = rest.iter().take_while(fits).count();
            rest.split_off_mut(..count).filter(|batch| !batch.is_empty())
        });
        pool.for_each_with(scratches, work, |scratch, batch| {
            for Job { zone, present, plan, .. } in batch {
                let plan =
                    plan.get_or_insert_with(|| Box::new(Plan::of(&zones.zones[*zone], grid)));
                let first = by_zone.partition_point(|&leak| ((leak >> 32) as usize) < *zone);
                let own =
                    by_zone[first..].iter().take_while(|&&leak| (leak >> 32) as usize == *zone);
                plan.set_leaks(own.map(|&leak| leaks[leak as u32 as usize]));
                Transport { table, outside, grid, present: *present, dt_s }.run(plan, scratch);
            }
        });

        for Job { zone, present, plan, .. } in jobs.drain(..) {
            let Some(plan) = plan else { continue };
            let (mut air, outcome) = (Air::EMPTY, &plan.outcome);
            let amounts = outcome.amounts.chunks_exact(present.len());
            for ((cell, amounts), &wind) in plan.cells.iter().zip(amounts).zip(&outcome.winds) {
                present.iter().zip(amounts).for_each(|(at, &amount)| air.0[at] = amount);
                let (id, local) = cell.split();
                grid.pressures[id][local] = grid.chunks[id].write_one(table, local, &air);
                winds.set(*cell, wind);
            }
            bookings.book_vented(outcome.vented.0.into_iter());
            if outcome.emptied {
                zones.release_planes(grid, zone);
            }
            zones.zones[zone].plan = Some(plan);
        }
        bookings.move_to(ledger);
    }
}

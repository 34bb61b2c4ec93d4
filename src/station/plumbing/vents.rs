//! The `vent`, and how the vents of a zone share the gap to their target.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use crate::Pool;
use crate::input::amount;
use crate::runtime::pool::affinity::Begin;
use crate::station::gas::{Atmosphere, CELL_VOLUME_L, CELLS_AHEAD, ZoneId};
use crate::station::phases::Phase;
use crate::station::pipes::Pipes;
use crate::station::pos::Pos;
use crate::station::things::{Device, Intake, Place, Port, Thing, Ticking, Turn, clamp_amount};

/// A gap below this share of the target is not closed, so that the zone can sleep.
const NEAR_ENOUGH: f64 = 1e-10;

/// A `vent`: moves gas between its pipe and its cell, uphill too, until the mean pressure of its
/// zone is at its target. In space, or in a wall beside space, it reads vacuum, and so empties its
/// pipe overboard. In any other wall, and in a shut door, it does nothing.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[require(Device, Quota)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Vent {
    /// The most that it moves, at the source's pressure.
    #[serde(deserialize_with = "amount")]
    pub litres_per_s: f64,
    /// The pressure that it works toward.
    #[serde(deserialize_with = "amount")]
    pub target_kpa: f64,
}

impl Vent {
    /// A vent of this rate and target.
    pub fn new(litres_per_s: f64, target_kpa: f64) -> Self {
        Self { litres_per_s, target_kpa }
    }
}

/// What closes a vent's part of its zone's gap in this tick, in litres of the source: its pipe if
/// positive, and its cell if negative.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Quota {
    litres: f64,
}

impl Thing for Vent {
    const KIND: &'static str = "vent";
    const PHASE: Phase = Phase::Pipes;
    const BATCH: usize = 512;
    type Needs = &'static Quota;

    fn tick(&mut self, quota: &Quota, turn: &mut Turn) {
        turn.device_heat();
        let litres = quota.litres.abs().min(self.litres_per_s * turn.dt_s());
        let (pipe, cell) = (Port::Pipe(turn.pos()), Port::Cell(turn.pos()));
        if quota.litres < 0.0 {
            turn.transfer(cell, pipe, &turn.air().scaled((litres / CELL_VOLUME_L).min(1.0)));
        } else if quota.litres > 0.0
            && let Some(network) = turn.pipes().network(turn.pos())
        {
            turn.transfer(
                pipe,
                cell,
                &network.air().scaled((litres / network.volume_l()).min(1.0)),
            );
        }
    }
}

/// The vents that a thread plans at a time.
const BATCH: usize = 96;

/// A vent while its quota is worked out.
struct Plan {
    at: Pos,
    /// This is 0 if it doesn't work.
    rate: f64,
    target_kpa: f64,
    /// Its zone, if it works and has a pipe.
    zone: Option<ZoneId>,
    /// The number of that pipe's network.
    vessel: u32,
    litres: f64,
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Scratch {
    /// In the order of the query.
    plans: Vec<Plan>,
    /// For each plan that has a zone, the zone's number in the upper half and its own in the lower.
    by_zone: Vec<u64>,
    /// The quota of each of those.
    litres: Vec<f64>,
}

/// Sets each vent's [`Quota`]. The working vents of a zone share its gap in proportion to their
/// rates, so that together they don't overshoot.
pub(super) fn plan_vents(
    mut vents: Query<(&Vent, &Place, &Device, &Intake, &mut Quota), Ticking>,
    (mut atmosphere, pipes, pool): (ResMut<Atmosphere>, Res<Pipes>, Res<Pool>),
    mut scratch: Local<Scratch>,
) {
    let Scratch { plans, by_zone, litres } = &mut *scratch;
    plans.clear();
    plans.extend(vents.iter().map(|(vent, place, device, intake, _)| {
        let rate = if device.works_with(intake) { clamp_amount(vent.litres_per_s) } else { 0.0 };
        Plan { at: place.0, rate, target_kpa: vent.target_kpa, zone: None, vessel: 0, litres: 0.0 }
    }));
    if plans.is_empty() {
        return;
    }
    atmosphere.rebuild_zones_on(&pool);
    let (atmosphere, pipes) = (&*atmosphere, &*pipes);
    pool.for_each_near(Begin::Front, plans.chunks_mut(4 * BATCH), |plans| {
        for index in 0..plans.len() {
            if let Some(later) = plans.get(index + CELLS_AHEAD) {
                pipes.prefetch(&pool, later.at);
            }
            plans[index].find_zone(atmosphere, pipes);
        }
    });

    by_zone.clear();
    let entry = |(index, plan): (u64, &Plan)| Some(u64::from(plan.zone?.number()) << 32 | index);
    by_zone.extend((0..).zip(&*plans).filter_map(entry));
    by_zone.sort_unstable();
    litres.resize(by_zone.len(), 0.0);
    let (mut entries, mut quotas) = (&by_zone[..], &mut litres[..]);
    let batches = std::iter::from_fn(|| {
        // A batch has whole zones.
        let last = entries.get(BATCH).or(entries.last())?;
        let count = entries.partition_point(|entry| entry >> 32 <= last >> 32);
        entries.split_off(..count).zip(quotas.split_off_mut(..count))
    });
    pool.for_each_near(Begin::Front, batches, |(entries, mut quotas)| {
        for zone in entries.chunk_by(|a, b| a >> 32 == b >> 32) {
            let plans = zone.iter().map(|&entry| &plans[entry as u32 as usize]);
            let quotas = quotas.split_off_mut(..zone.len()).unwrap_or_default();
            share_gap(&pool, atmosphere, pipes, plans, quotas);
        }
    });

    for (&entry, &litres) in by_zone.iter().zip(&*litres) {
        plans[entry as u32 as usize].litres = litres;
    }
    for ((.., mut quota), plan) in vents.iter_mut().zip(&*plans) {
        quota.litres = plan.litres;
    }
}

impl Plan {
    /// Finds its zone. A vent that blows into space has none, and no limit.
    fn find_zone(&mut self, atmosphere: &Atmosphere, pipes: &Pipes) {
        if self.rate > 0.0
            && let Some(vessel) = pipes.vessel(self.at)
        {
            let cell = atmosphere.cell(self.at);
            (self.zone, self.vessel) = (atmosphere.rebuilt_zone(cell), vessel);
            let has_no_air = self.zone.is_none() && !atmosphere.tile_in(cell).holds_gas();
            if has_no_air && self.target_kpa > 0.0 && atmosphere.leads_outside(self.at) {
                self.litres = f64::INFINITY;
            }
        }
    }
}

/// Works out the quotas of the working vents of one zone.
fn share_gap<'a>(
    pool: &Pool,
    atmosphere: &Atmosphere,
    pipes: &Pipes,
    plans: impl Iterator<Item = &'a Plan> + Clone,
    quotas: &mut [f64],
) {
    let Some(zone) = plans.clone().find_map(|plan| plan.zone) else { return };
    atmosphere.prefetch_zone(pool, zone, false);
    // The rates are summed in their own order, which that of the entities cannot change. They are
    // sorted where the quotas will go.
    quotas.iter_mut().zip(plans.clone()).for_each(|(rate, plan)| *rate = plan.rate);
    quotas.sort_unstable_by(f64::total_cmp);
    let (all_rates, table) = (quotas.iter().sum::<f64>(), atmosphere.table());
    let zone_kpa = atmosphere.zone_pressure_kpa(zone);
    let zone_l = atmosphere.zone_cells(zone) as f64 * CELL_VOLUME_L;
    let mut zone_air = None;
    for (quota, &Plan { at, rate, target_kpa, vessel, .. }) in quotas.iter_mut().zip(plans) {
        let gap_kpa = target_kpa - zone_kpa;
        let litres = if gap_kpa > target_kpa * NEAR_ENOUGH {
            let pipe = pipes.network_of(vessel);
            // Gas of another temperature and kind can add more pressure than it had, once mixed.
            let mixed = zone_air.get_or_insert_with(|| {
                atmosphere.prefetch_zone(pool, zone, true);
                atmosphere.zone_air(zone)
            });
            let share = mixed.share_to_reach(table, zone_l, pipe.air(), target_kpa);
            (share * pipe.volume_l()).min(gap_kpa * zone_l / pipe.pressure_kpa(table))
        } else if gap_kpa < -target_kpa * NEAR_ENOUGH {
            gap_kpa * zone_l / atmosphere.pressures()[atmosphere.cell(at).index()]
        } else {
            0.0
        };
        *quota = litres * (rate / all_rates);
    }
}

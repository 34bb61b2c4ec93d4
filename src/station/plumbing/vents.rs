//! The `vent`, and how the vents of a zone share the gap to their target.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use crate::input::amount;
use crate::station::gas::{Atmosphere, CELL_VOLUME_L, ZoneId};
use crate::station::phases::Phase;
use crate::station::pipes::Pipes;
use crate::station::things::{Device, Intake, Place, Port, Thing, Ticking, Turn, clamp_amount};

/// A gap below this share of the target is left, so that the zone can sleep.
const NEAR_ENOUGH: f64 = 1e-10;

/// A `vent`: moves gas between its pipe and its cell, uphill too, until the mean pressure of its
/// zone is at its target. In a wall or in space it reads vacuum, and so empties its pipe overboard.
/// In a shut door it does nothing.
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

pub(super) fn plan_vents(
    mut vents: Query<(Entity, &Vent, &Place, &Device, &Intake, &mut Quota), Ticking>,
    (mut atmosphere, pipes): (ResMut<Atmosphere>, Res<Pipes>),
    mut working: Local<Vec<(ZoneId, u64, Entity)>>,
) {
    working.clear();
    for (thing, vent, place, device, intake, mut quota) in &mut vents {
        quota.litres = 0.0;
        let (cell, rate) = (atmosphere.cell(place.0), clamp_amount(vent.litres_per_s));
        if device.works_with(intake) && rate > 0.0 && pipes.network(place.0).is_some() {
            working.extend(atmosphere.zone(cell).map(|zone| (zone, rate.to_bits(), thing)));
            if !atmosphere.tile_in(cell).holds_gas() && vent.target_kpa > 0.0 {
                quota.litres = f64::INFINITY;
            }
        }
    }
    // By rate within a zone, which fixes the sum of the rates.
    working.sort_unstable_by_key(|&(zone, rate, _)| (zone, rate));
    for group in working.chunk_by(|a, b| a.0 == b.0) {
        let (zone, table) = (group[0].0, atmosphere.table());
        let all_rates: f64 = group.iter().map(|it| f64::from_bits(it.1)).sum();
        let (zone_kpa, zone_l) = (
            atmosphere.zone_pressure_kpa(zone),
            atmosphere.zone_cells(zone) as f64 * CELL_VOLUME_L,
        );
        let mut zone_air = None;
        for &(_, rate, thing) in group {
            let Ok((_, vent, place, .., mut quota)) = vents.get_mut(thing) else { continue };
            let gap_kpa = vent.target_kpa - zone_kpa;
            let litres = if gap_kpa > vent.target_kpa * NEAR_ENOUGH {
                let Some(pipe) = pipes.network(place.0) else { continue };
                // Gas of another temperature and kind can add more pressure than it had, once mixed.
                let mixed = zone_air.get_or_insert_with(|| atmosphere.zone_air(zone));
                let mixed_l = mixed.share_to_reach(table, zone_l, pipe.air(), vent.target_kpa)
                    * pipe.volume_l();
                mixed_l.min(gap_kpa * zone_l / pipe.pressure_kpa(table))
            } else if gap_kpa < -vent.target_kpa * NEAR_ENOUGH {
                gap_kpa * zone_l / atmosphere.pressure_kpa(place.0)
            } else {
                continue;
            };
            quota.litres = litres * (f64::from_bits(rate) / all_rates);
        }
    }
}

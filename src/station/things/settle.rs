//! Applies a phase's effects, in an order that no thread and no table decides.
//!
//! Heat comes first, and its sums are exact. Requests for gas, emissions and coolings follow, and
//! last the effects that need the whole world. Ids decide the order within each.

use std::collections::BTreeSet;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemParam, SystemState};

use super::device::ARMSTRONG_LIMIT_KPA;
use super::effects::{Effects, Outbox, QueueSlot};
use super::exchange::{Draws, Exchange};
use super::grants::Grants;
use super::place::{CachedCell, Place};
use super::quarantine::{quarantine, report_despawned};
use crate::runtime::resources::DefaultResources;
use crate::runtime::unwind::catch_failure;
use crate::station::atmospherics::ATMOSPHERICS;
use crate::station::gas::{Atmosphere, HeatSums};
use crate::station::phases::{Phase, Stage};
use crate::station::pipes::Pipes;
use crate::{Critical, Pool, Tick};

/// The phases that things can tick in so far, and the map that their cells were looked up in.
#[derive(Resource, Default)]
struct TurnPhases {
    phases: BTreeSet<Phase>,
    cells_version: u64,
}

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Effects>().ensure_resource::<TurnPhases>();
}

/// Lets things tick in `phase`.
pub(super) fn add_to(app: &mut App, phase: Phase) {
    if app.world_mut().resource_mut::<TurnPhases>().phases.insert(phase) {
        let open = open_turns.in_set(Stage::OpenTurns(phase));
        let apply = apply_effects.in_set(Stage::ApplyEffects(phase));
        app.add_systems(Tick, (open, apply).in_set(ATMOSPHERICS).in_set(Critical));
    }
}

/// Prepares a phase's dispatch. If the map has grown or was loaded, every thing's cell is looked up
/// again.
fn open_turns(
    mut things: Query<(&Place, &mut CachedCell)>,
    (atmosphere, pool): (Res<Atmosphere>, Res<Pool>),
    (mut effects, mut turn_phases): (ResMut<Effects>, ResMut<TurnPhases>),
) {
    if turn_phases.cells_version != atmosphere.cells_version() {
        turn_phases.cells_version = atmosphere.cells_version();
        things
            .iter_mut()
            .for_each(|(place, mut cached_cell)| cached_cell.0 = atmosphere.cell(place.0));
    }
    let threads = pool.threads().max(effects.outboxes.len());
    effects.outboxes.resize_with(threads, Outbox::default);
    // Grants rely on a thing having one request in each dispatch, so none may be left over from a
    // phase that failed.
    effects.outboxes.iter_mut().for_each(|outbox| outbox.queues.requests.clear());
    effects.pass = Some(0);
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
struct Scratch {
    order: Vec<QueueSlot>,
    exchange: Exchange,
}

#[derive(SystemParam)]
struct Gases<'w> {
    effects: ResMut<'w, Effects>,
    atmosphere: ResMut<'w, Atmosphere>,
    pipes: ResMut<'w, Pipes>,
    pool: Res<'w, Pool>,
}

fn apply_effects(
    world: &mut World,
    state: &mut SystemState<Gases<'static>>,
    grants: &mut SystemState<Grants<'static, 'static>>,
    mut scratch: Local<Scratch>,
) -> Result {
    let mut gases = state.get_mut(world)?;
    gases.effects.pass = None;
    gases.heat();
    if gases.effects.outboxes.iter().all(|outbox| outbox.queues.is_empty()) {
        return Ok(());
    }
    if gases.share_out(&mut scratch.exchange) == Draws::ToBeTold {
        grants.get_mut(world)?.tell_things();
    }

    let mut gases = state.get_mut(world)?;
    gases.heat();
    gases.emit_and_cool(&mut scratch.exchange);
    finish(world, &mut scratch.order);
    Ok(())
}

impl Gases<'_> {
    fn heat(&mut self) {
        let Effects { outboxes, sums, .. } = &mut *self.effects;
        let kinds: [(fn(&mut Outbox) -> &mut HeatSums, f64); 2] = [
            (|outbox| &mut outbox.device_heat, ARMSTRONG_LIMIT_KPA),
            (|outbox| &mut outbox.other_heat, -1.0),
        ];
        for (pick, least_kpa) in kinds {
            if outboxes.iter_mut().any(|outbox| !pick(outbox).is_empty()) {
                sums.extend(outboxes.iter_mut().map(pick).map(std::mem::take));
                self.atmosphere.apply_heat(&self.pool, sums, least_kpa);
                outboxes
                    .iter_mut()
                    .map(pick)
                    .zip(sums.drain(..))
                    .for_each(|(own, emptied)| *own = emptied);
            }
        }
    }

    fn share_out(&mut self, exchange: &mut Exchange) -> Draws {
        let Self { effects, atmosphere, pipes, pool } = self;
        exchange.share_out(pool, &effects.outboxes, atmosphere, pipes)
    }

    fn emit_and_cool(&mut self, exchange: &mut Exchange) {
        exchange.emit_and_cool(&self.pool, &self.effects.outboxes, &mut self.atmosphere);
        for Outbox { queues, .. } in &mut self.effects.outboxes {
            queues.requests.clear();
            queues.emissions.clear();
            queues.coolings.clear();
        }
    }
}

/// Quarantines what panicked, and applies the effects that need the whole world.
fn finish(world: &mut World, order: &mut Vec<QueueSlot>) {
    world.resource::<Effects>().order(|queues| &queues.panics, order);
    for slot in order.iter() {
        let (queues, index) = world.resource_mut::<Effects>().into_inner().queues(slot);
        let (turn_id, message) = queues.panics[index].clone();
        quarantine(world, turn_id.entity, &message);
    }
    world.resource::<Effects>().order(|queues| &queues.customs, order);
    for slot in order.iter() {
        let (queues, index) = world.resource_mut::<Effects>().into_inner().queues(slot);
        let (turn_id, effect) = &mut queues.customs[index];
        let (id, source, mut effect) = (turn_id.id, turn_id.entity, effect.take());
        let apply = &mut |world: &mut World| {
            effect.take().into_iter().for_each(|apply| apply(source, world))
        };
        // The guard of this system sees to the repair, once for all the effects.
        if let Err(failure) = catch_failure(world, apply) {
            match world.get_entity(source) {
                Ok(_) => quarantine(world, source, &failure.message),
                Err(_) => report_despawned(world, id, &failure.message),
            }
        }
    }
    for Outbox { queues, .. } in &mut world.resource_mut::<Effects>().outboxes {
        queues.panics.clear();
        queues.customs.clear();
    }
}

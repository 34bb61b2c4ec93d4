//! Applies a phase's effects, in an order that no thread and no table decides.

use std::collections::BTreeSet;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::{SystemParam, SystemState};
use bevy_platform::collections::HashMap;

use super::device::ARMSTRONG_LIMIT_KPA;
use super::effects::{Answer, Cooling, Destination, Effects, Outbox, Slot, Vessel};
use super::place::{Berth, Place};
use super::quarantine::quarantine;
use crate::station::atmospherics::ATMOSPHERICS;
use crate::station::gas::{Air, Atmosphere, CellId, HeatSums};
use crate::station::phases::{Phase, Stage};
use crate::station::pipes::Pipes;
use crate::{Critical, Pool, Tick, catch_panic};

/// The phases that things can tick in so far, and the map that their cells were looked up in.
#[derive(Resource, Default)]
struct Opened {
    phases: BTreeSet<Phase>,
    cells_version: u64,
}

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<Effects>().init_resource::<Opened>();
}

/// Lets things tick in `phase`.
pub(super) fn add_to(app: &mut App, phase: Phase) {
    if app.world_mut().resource_mut::<Opened>().phases.insert(phase) {
        let open = open_turns.in_set(Stage::OpenTurns(phase));
        let apply = apply_effects.in_set(Stage::ApplyEffects(phase));
        app.add_systems(Tick, (open, apply).in_set(ATMOSPHERICS).in_set(Critical));
    }
}

fn open_turns(
    mut things: Query<(&Place, &mut Berth)>,
    (atmosphere, pool): (Res<Atmosphere>, Res<Pool>),
    (mut effects, mut opened): (ResMut<Effects>, ResMut<Opened>),
) {
    if opened.cells_version != atmosphere.cells_version() {
        opened.cells_version = atmosphere.cells_version();
        things.iter_mut().for_each(|(place, mut berth)| berth.0 = atmosphere.cell(place.0));
    }
    let threads = pool.threads().max(effects.outboxes.len());
    effects.outboxes.resize_with(threads, Outbox::default);
    effects.pass = Some(0);
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
struct Scratch {
    order: Vec<Slot>,
    /// The place in `order` of the first request to each source.
    sources: HashMap<Vessel, usize>,
    /// By place in `order`: which of `demands` a request shares, if it is not alone at its source.
    rivals: Vec<Option<usize>>,
    /// What a source holds, and what is asked of it.
    demands: Vec<(Air, Air)>,
    answers: Vec<Answer>,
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
    mut scratch: Local<Scratch>,
) -> Result {
    let mut gases = state.get_mut(world)?;
    gases.effects.pass = None;
    gases.heat();
    if gases.effects.outboxes.iter().all(|outbox| outbox.queues.is_empty()) {
        return Ok(());
    }
    gases.share_out(&mut scratch);
    scratch.answers.drain(..).for_each(|answer| (answer.run)(world));

    let mut gases = state.get_mut(world)?;
    gases.effects.grants.clear();
    gases.heat();
    gases.emit(&mut scratch.order);
    gases.cool(&mut scratch.order);
    finish(world, &mut scratch.order);
    Ok(())
}

impl Gases<'_> {
    fn heat(&mut self) {
        let Effects { outboxes, sums, .. } = &mut *self.effects;
        let kinds: [(fn(&mut Outbox) -> &mut HeatSums, f64); 2] =
            [(|it| &mut it.device_heat, ARMSTRONG_LIMIT_KPA), (|it| &mut it.other_heat, -1.0)];
        for (pick, least_kpa) in kinds {
            if outboxes.iter_mut().any(|outbox| !pick(outbox).is_empty()) {
                sums.extend(outboxes.iter_mut().map(pick).map(std::mem::take));
                self.atmosphere.apply_heat(&self.pool, sums, least_kpa);
                outboxes.iter_mut().map(pick).zip(sums.drain(..)).for_each(|(own, it)| *own = it);
            }
        }
    }

    /// Grants each request its share of what its source held, and only then delivers any.
    fn share_out(&mut self, Scratch { order, sources, rivals, demands, answers }: &mut Scratch) {
        let (effects, atmosphere, pipes) =
            (&mut *self.effects, &mut *self.atmosphere, &mut *self.pipes);
        effects.order(|queues| &queues.requests, order);
        sources.clear();
        rivals.clear();
        demands.clear();
        for (place, slot) in order.iter().enumerate() {
            let request = effects.request(slot);
            let first = *sources.entry(request.from).or_insert(place);
            let shared = (first != place).then(|| {
                *rivals[first].get_or_insert_with(|| {
                    let held = match request.from {
                        Vessel::Cell(cell) => atmosphere.air_in(cell),
                        Vessel::Pipe(network) => *pipes.air_in(network),
                    };
                    demands.push((held, effects.request(&order[first]).air));
                    demands.len() - 1
                })
            });
            shared.into_iter().for_each(|shared| demands[shared].1 += request.air);
            rivals.push(shared);
        }
        for (place, (slot, shared)) in order.iter().zip(rivals.iter()).enumerate() {
            look_ahead(atmosphere, &self.pool, order, place, |it| effects.request(it).from.cell());
            let (queues, index) = effects.queues(slot);
            let request = &mut queues.requests[index].1;
            if let Some((held, asked)) = shared.map(|shared| &demands[shared]) {
                for gas in
                    atmosphere.table().gases().filter(|&gas| asked.moles(gas) > held.moles(gas))
                {
                    request.air.set_moles(
                        gas,
                        request.air.moles(gas) / asked.moles(gas) * held.moles(gas),
                    );
                }
            }
            request.air = match request.from {
                Vessel::Cell(cell) => atmosphere.draw(cell, &request.air),
                Vessel::Pipe(network) => {
                    pipes.air_in_mut(network).draw(atmosphere.table(), &request.air)
                }
            };
        }
        for (place, slot) in order.iter().enumerate() {
            look_ahead(atmosphere, &self.pool, order, place, |it| match effects.request(it).to {
                Destination::Vessel(vessel) => vessel.cell(),
                Destination::Thing(_) => None,
            });
            let (queues, index) = effects.queues(slot);
            let (ticket, request) = &queues.requests[index];
            match (*ticket, request.to, request.air) {
                (_, Destination::Vessel(Vessel::Cell(cell)), air) => atmosphere.put(cell, &air),
                (_, Destination::Vessel(Vessel::Pipe(network)), air) => {
                    *pipes.air_in_mut(network) += air
                }
                (ticket, Destination::Thing(answer), air) => {
                    atmosphere.ledger_mut().book_removed(&air);
                    effects.grants.push((ticket, (answer, air)));
                    if answers.iter().all(|known| known.kind != answer.kind) {
                        answers.push(answer);
                    }
                }
            }
        }
        effects.outboxes.iter_mut().for_each(|outbox| outbox.queues.requests.clear());
    }

    fn emit(&mut self, order: &mut Vec<Slot>) {
        self.effects.order(|queues| &queues.emissions, order);
        let outboxes = &self.effects.outboxes;
        let emission =
            |slot: &Slot| &outboxes[slot.thread as usize].queues.emissions[slot.index as usize].1;
        for (place, (cell, air)) in order.iter().map(emission).enumerate() {
            look_ahead(&self.atmosphere, &self.pool, order, place, |it| Some(emission(it).0));
            self.atmosphere.add_gas(*cell, air);
        }
        self.effects.outboxes.iter_mut().for_each(|outbox| outbox.queues.emissions.clear());
    }

    /// The highest floors go first, so that each takes what it can whatever its id.
    fn cool(&mut self, order: &mut Vec<Slot>) {
        self.effects.order(|queues| &queues.coolings, order);
        let outboxes = &mut self.effects.outboxes;
        let cooling =
            |slot: &Slot| &outboxes[slot.thread as usize].queues.coolings[slot.index as usize].1;
        order.sort_unstable_by(|a, b| {
            cooling(b).floor_k.total_cmp(&cooling(a).floor_k).then(a.cmp(b))
        });
        for (place, &Cooling { cell, joules, floor_k }) in order.iter().map(cooling).enumerate() {
            look_ahead(&self.atmosphere, &self.pool, order, place, |it| Some(cooling(it).cell));
            self.atmosphere.cool(cell, joules, floor_k);
        }
        outboxes.iter_mut().for_each(|outbox| outbox.queues.coolings.clear());
    }
}

/// At the start of each block of a long list of effects, asks the cache for that block's cells.
fn look_ahead(
    atmosphere: &Atmosphere,
    pool: &Pool,
    order: &[Slot],
    place: usize,
    cell: impl Fn(&Slot) -> Option<CellId> + Clone,
) {
    const BLOCK: usize = 32;
    if place.is_multiple_of(BLOCK) && order.len() > 8 * BLOCK {
        atmosphere.fetch_cells(pool, order[place..].iter().take(BLOCK).filter_map(cell));
    }
}

/// Quarantines what panicked, and applies the effects that need the whole world.
fn finish(world: &mut World, order: &mut Vec<Slot>) {
    world.resource::<Effects>().order(|queues| &queues.panics, order);
    for slot in order.iter() {
        let (queues, index) = world.resource_mut::<Effects>().into_inner().queues(slot);
        let (ticket, message) = queues.panics[index].clone();
        quarantine(world, ticket.entity, &message);
    }
    world.resource::<Effects>().order(|queues| &queues.customs, order);
    for slot in order.iter() {
        let (queues, index) = world.resource_mut::<Effects>().into_inner().queues(slot);
        let (ticket, effect) = &mut queues.customs[index];
        let (source, effect) = (ticket.entity, effect.take());
        let applied = catch_panic(|| {
            effect.into_iter().for_each(|apply| apply(source, world));
            world.flush();
        });
        if let Err(message) = applied {
            quarantine(world, source, &message);
        }
    }
    for Outbox { queues, .. } in &mut world.resource_mut::<Effects>().outboxes {
        queues.panics.clear();
        queues.customs.clear();
    }
}

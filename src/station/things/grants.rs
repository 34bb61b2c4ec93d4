//! Tells things what their draws were granted, in parallel. One loop serves every kind.

use bevy_ecs::prelude::*;
use bevy_ecs::resource::IsResource;
use bevy_ecs::system::SystemParam;

use super::effects::{Destination, Effects, GasQueue, Outbox, Request, Vessel};
use super::place::CachedCell;
use super::turn::{FrozenWorld, Turn};
use crate::catch_panic;
use crate::runtime::pool::affinity::Begin;

/// The requests that a thread takes at a time.
const BATCH: usize = 256;

#[derive(SystemParam)]
pub(super) struct Grants<'w, 's> {
    things: Query<'w, 's, EntityMut<'static>, Without<IsResource>>,
    frozen_world: FrozenWorld<'w>,
    effects: ResMut<'w, Effects>,
    /// Holds each thread's requests while the things that made them fill the other queues.
    requests: Local<'s, Vec<GasQueue<Request>>>,
}

impl Grants<'_, '_> {
    /// Calls `Thing::granted` for each draw. The requests must have been shared out.
    pub fn tell_things(&mut self) {
        let (outboxes, requests) = (&mut self.effects.outboxes, &mut *self.requests);
        requests.clear();
        requests.extend(outboxes.iter_mut().map(|own| std::mem::take(&mut own.queues.requests)));
        // An entity of several kinds has a turn in several dispatches, so those go one at a time.
        let mut pass = 0;
        while let Some(next) = requests.iter().filter_map(|queue| next_pass(queue, pass)).min() {
            pass = next;
            // This number sorts the turns' effects after those of every dispatch, and keeps them
            // apart from those of the things' other turns.
            let context = self.frozen_world.context(u32::MAX / 2 + pass, None);
            let tell = |outbox: &mut Outbox, queue: &GasQueue<Request>, index: usize| {
                let (turn_id, Request { from, to }) = &queue.effects[index];
                let (&Vessel::Cell(cell), Destination::Thing(handler, place, device_state)) =
                    (from, to)
                else {
                    return;
                };
                // SAFETY: `self.things` is borrowed mutably for this whole call, so only this pass
                // reaches its entities. A dispatch gives an entity one turn, all of a turn's draws
                // are one request, and each request of the dispatch is in one batch. So no two
                // threads get the same entity, and each lets go of one before it takes the next.
                #[expect(unsafe_code, reason = "Bevy lends listed entities only to its own pool")]
                let thing = unsafe { self.things.get_unchecked(turn_id.entity) };
                let Ok(thing) = thing else { return };
                let Outbox { device_heat, other_heat, queues } = outbox;
                let (identity, air) =
                    ((&turn_id.entity, &turn_id.id, place), queue.parcel(index).air());
                let mut turn =
                    Turn::begin(&context, identity, (CachedCell(cell), *device_state), queues);
                if let Err(message) = catch_panic(|| (handler.tell)(thing, &air, &mut turn)) {
                    let failed = turn.turn_id();
                    queues.fail(failed, message);
                } else if turn.end(other_heat) {
                    device_heat.add_device(cell, *device_state);
                }
            };
            let batches = requests.iter().flat_map(|queue| {
                let end = up_to_pass(queue, pass);
                let firsts = (up_to_pass(queue, pass - 1)..end).step_by(BATCH);
                firsts.map(move |first| (queue, first..end.min(first + BATCH)))
            });
            context.pool.for_each_near_with(
                outboxes,
                Begin::Back,
                batches,
                |outbox, (queue, rows)| {
                    rows.for_each(|index| tell(outbox, queue, index));
                },
            );
        }
        for (outbox, queue) in outboxes.iter_mut().zip(requests.drain(..)) {
            outbox.queues.requests = queue;
        }
    }
}

/// How many of a thread's requests are from the dispatch `pass` or earlier ones.
fn up_to_pass(queue: &GasQueue<Request>, pass: u32) -> usize {
    queue.effects.partition_point(|(turn_id, _)| turn_id.pass <= pass)
}

/// The first dispatch after `pass` in which a thread got a draw. Dispatches count from 1.
fn next_pass(queue: &GasQueue<Request>, pass: u32) -> Option<u32> {
    let later = queue.effects[up_to_pass(queue, pass)..].iter();
    let mut draws = later.filter(|(_, request)| matches!(request.to, Destination::Thing(..)));
    draws.next().map(|(turn_id, _)| turn_id.pass)
}

//! The one site where things tick: a parallel query over each table's slices.
//!
//! A panic is caught once for a block of rows, and the block goes on after the culprit.

use std::any::{TypeId, type_name};

use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::prelude::*;
use bevy_ecs::query::ArchetypeFilter;
use bevy_ecs::system::{StaticSystemParam, SystemParam};

use super::duty::Duty;
use super::effects::{Answer, Effects, Outbox, Ticket};
use super::kind::Thing;
use super::needs::sealed::Fetch;
use super::place::{Berth, Place};
use super::registry::{Able, Registered};
use super::turn::{Scene, Surroundings, Turn};
use crate::station::gas::Dose;
use crate::{Pool, SimId, catch_panic};

type Item<'a, T> = <<T as Thing>::Needs as Fetch>::Item<'a>;
type Identity = (Entity, &'static SimId, &'static Place, &'static Berth, &'static Duty);

/// Gives things of the kind `T` a turn, as the built-in dispatch does: in parallel, with effects,
/// and with a panic kept to one thing. Use it to drive things that were filtered or refused, from
/// a system in the [`Dispatch`](crate::station::Dispatch) set of `T`'s phase.
///
/// `F` picks the things: `Without<Registered>` for refused ones. Previews, and things that are
/// quarantined or being destroyed, are always left out.
#[derive(SystemParam)]
pub struct Dispatcher<'w, 's, T: Thing, F: ArchetypeFilter + 'static = With<Registered>> {
    things: Query<
        'w,
        's,
        (Identity, &'static mut T, <<T as Thing>::Needs as Fetch>::Columns),
        (F, Able),
    >,
    resources: StaticSystemParam<'w, 's, <<T as Thing>::Needs as Fetch>::Resources>,
    surroundings: Surroundings<'w>,
    effects: ResMut<'w, Effects>,
    pool: Res<'w, Pool>,
}

impl<T: Thing, F: ArchetypeFilter> std::fmt::Debug for Dispatcher<'_, '_, T, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Dispatcher").field("kind", &type_name::<T>()).finish_non_exhaustive()
    }
}

impl<T: Thing, F: ArchetypeFilter> Dispatcher<'_, '_, T, F> {
    /// Calls `tick` once for each thing, in place of [`Thing::tick`].
    ///
    /// # Panics
    /// Outside a `Dispatch` set, or if a needed component is stored in a sparse set.
    pub fn for_each(&mut self, tick: impl Fn(&mut T, Item<'_, T>, &mut Turn) + Sync) {
        let Effects { outboxes, pass, .. } = &mut *self.effects;
        let pass = pass.as_mut().expect("a Dispatcher's system should be in a `Dispatch` set");
        *pass += 1;
        let answer = Answer { kind: TypeId::of::<T>(), run: answer::<T> };
        let scene = self.surroundings.scene(*pass, Some(answer));
        let Ok(tables) = self.things.contiguous_iter_mut() else {
            panic!("what {} needs should be stored in tables", type_name::<T>());
        };
        for ((entities, ids, places, berths, duties), things, columns) in tables {
            let things = ContiguousMut::bypass_change_detection_split(things).0;
            let (rows, mut needs) = (T::BATCH.max(1), T::Needs::slices(columns, &self.resources));
            let batches = things.chunks_mut(rows).enumerate().map(|(index, things)| {
                let range = index * rows..index * rows + things.len();
                Batch {
                    needs: T::Needs::split_off(&mut needs, things.len()),
                    things,
                    entities: &entities[range.clone()],
                    ids: &ids[range.clone()],
                    places: &places[range.clone()],
                    berths: &berths[range.clone()],
                    duties: &duties[range],
                }
            });
            self.pool.for_each_with(outboxes, batches, |outbox, batch| {
                batch.run(&self.pool, &scene, outbox, &tick);
            });
        }
    }
}

struct Batch<'a, T: Thing> {
    things: &'a mut [T],
    needs: <T::Needs as Fetch>::Slices<'a>,
    entities: &'a [Entity],
    ids: &'a [SimId],
    places: &'a [Place],
    berths: &'a [Berth],
    duties: &'a [Duty],
}

impl<T: Thing> Batch<'_, T> {
    /// Turns and their devices' heat take separate loops, so that a simple tick vectorises.
    fn run(
        mut self,
        pool: &Pool,
        scene: &Scene,
        outbox: &mut Outbox,
        tick: &impl Fn(&mut T, Item<'_, T>, &mut Turn),
    ) {
        let mut doses = [Dose::NONE; Dose::BLOCK];
        for first in (0..self.ids.len()).step_by(Dose::BLOCK) {
            let end = self.ids.len().min(first + Dose::BLOCK);
            let mut row = first;
            while let Err(message) = catch_panic(|| {
                let doses = &mut doses[row - first..end - first];
                self.run_from(&mut row, doses, *scene, outbox, tick);
            }) {
                let (id, entity) = (self.ids[row], self.entities[row]);
                outbox.queues.fail(Ticket { id, entity, pass: scene.pass }, message);
                doses[row - first] = Dose::NONE;
                row += 1;
            }
            doses[end - first..].fill(Dose::NONE);
            let next = (&self.berths[end..], &self.duties[end..]);
            outbox.add_doses(pool, (&self.berths[first..end], &mut doses), next);
        }
    }

    /// Gives a turn to a row for each of `doses`. Leaves `current` at the row whose turn it is.
    #[inline(never)]
    fn run_from(
        &mut self,
        current: &mut usize,
        doses: &mut [Dose],
        scene: Scene,
        Outbox { other_heat, queues, .. }: &mut Outbox,
        tick: &impl Fn(&mut T, Item<'_, T>, &mut Turn),
    ) {
        let (first, count) = (*current, doses.len());
        let things = &mut self.things[first..][..count];
        let (entities, ids) = (&self.entities[first..][..count], &self.ids[first..][..count]);
        let places = &self.places[first..][..count];
        let (berths, duties) = (&self.berths[first..][..count], &self.duties[first..][..count]);
        for at in 0..count {
            *current = first + at;
            let identity = (&entities[at], &ids[at], &places[at]);
            let mut turn = Turn::begin(&scene, identity, (berths[at], duties[at]), queues);
            tick(&mut things[at], T::Needs::item(&mut self.needs, first + at), &mut turn);
            doses[at] = turn.end(other_heat);
        }
    }
}

type Filter<T> = Box<dyn Fn(&T) -> bool + Send + Sync>;

#[derive(Resource)]
pub(super) struct Filters<T: Thing>(pub Vec<Filter<T>>);

impl<T: Thing> Default for Filters<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

pub(super) fn dispatch<T: Thing>(mut things: Dispatcher<T>, filters: Res<Filters<T>>) {
    if filters.0.is_empty() {
        return things.for_each(T::tick);
    }
    things.for_each(|thing, needs, turn| {
        if filters.0.iter().all(|ticks| ticks(thing)) {
            thing.tick(needs, turn);
        }
    });
}

/// Tells the things of one kind what they were granted.
fn answer<T: Thing>(world: &mut World) {
    fn grant<T: Thing>(
        mut things: Query<(Identity, &mut T)>,
        surroundings: Surroundings,
        mut effects: ResMut<Effects>,
    ) {
        let Effects { outboxes, grants, .. } = &mut *effects;
        let Outbox { device_heat, other_heat, queues } = &mut outboxes[0];
        for (ticket, (_, air)) in grants.iter().filter(|it| it.1.0.kind == TypeId::of::<T>()) {
            let Ok(((entity, id, place, &berth, &duty), mut thing)) = things.get_mut(ticket.entity)
            else {
                continue;
            };
            // After every dispatch, and apart from this thing's other turns.
            let scene = surroundings.scene(u32::MAX / 2 + ticket.pass, None);
            let mut turn = Turn::begin(&scene, (&entity, id, place), (berth, duty), queues);
            match (
                catch_panic(|| thing.bypass_change_detection().granted(air, &mut turn)),
                turn.ticket(),
            ) {
                (Ok(()), _) => device_heat.add_dose(berth.0, turn.end(other_heat)),
                (Err(message), ticket) => queues.fail(ticket, message),
            }
        }
    }
    world.run_system_cached(grant::<T>).expect("what the dispatch read should still be there");
}

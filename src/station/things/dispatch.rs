//! The one site where things tick: a parallel query over each table's slices.

use std::any::{TypeId, type_name};

use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::prelude::*;
use bevy_ecs::query::ArchetypeFilter;
use bevy_ecs::system::{StaticSystemParam, SystemParam};

use super::batch::{Batch, Item};
use super::duty::Duty;
use super::effects::{Answer, Effects, Outbox};
use super::kind::Thing;
use super::needs::sealed::Fetch;
use super::place::{Berth, Place};
use super::registry::{Able, Registered};
use super::turn::{Surroundings, Turn};
use crate::runtime::jobs::pool::shares::Begin;
use crate::{Pool, SimId, catch_panic};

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
            let needs = T::Needs::slices(columns, &self.resources);
            let table = Batch { things, needs, entities, ids, places, berths, duties };
            self.pool.for_each_near_with(outboxes, Begin::Front, table.cut(), |outbox, batch| {
                batch.run(&self.pool, &scene, outbox, &tick);
            });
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
                (Ok(()), _) => {
                    if turn.end(other_heat) {
                        device_heat.add_dose(berth.0, duty.into());
                    }
                }
                (Err(message), ticket) => queues.fail(ticket, message),
            }
        }
    }
    world.run_system_cached(grant::<T>).expect("what the dispatch read should still be there");
}

//! The one site where things tick: a parallel query over each table's slices.

use std::any::{Any, TypeId, type_name};

use bevy_ecs::change_detection::ContiguousMut;
use bevy_ecs::prelude::*;
use bevy_ecs::query::ArchetypeFilter;
use bevy_ecs::system::{StaticSystemParam, SystemParam};

use super::batch::{Block, CommonColumns, Item, ThingBatch};
use super::effects::{Effects, GrantHandler};
use super::kind::Thing;
use super::needs::sealed::Fetch;
use super::place::{CachedCell, Place};
use super::registry::{Able, Registered};
use super::turn::{FrozenWorld, Turn};
use crate::SimId;
use crate::runtime::pool::affinity::Begin;
use crate::station::gas::{Air, DeviceState};

/// The columns that a turn reads.
type Identity = (Entity, &'static SimId, &'static Place, &'static CachedCell, &'static DeviceState);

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
    frozen_world: FrozenWorld<'w>,
    effects: ResMut<'w, Effects>,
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
        self.for_each_block(&|batch, block| batch.run_block(block, &tick));
    }

    fn for_each_block(&mut self, run_block: &(dyn Fn(&mut ThingBatch<T>, &mut Block) + Sync)) {
        let Effects { outboxes, conversions, pass, .. } = &mut *self.effects;
        let pass = pass.as_mut().expect("a Dispatcher's system should be in a `Dispatch` set");
        *pass += 1;
        let converts = self.frozen_world.conversion(conversions, TypeId::of::<T>());
        let handler = GrantHandler { tell: tell_of_grant::<T>, converts };
        let context = self.frozen_world.context(*pass, Some(handler));
        let Ok(tables) = self.things.contiguous_iter_mut() else {
            panic!(
                "what {} needs should be stored in tables, and so should every disabling component",
                type_name::<T>()
            );
        };
        // Each kind begins where the one before has ended, with cells that are still in the cache.
        let (pool, begin) = (context.pool, if *pass % 2 == 1 { Begin::Front } else { Begin::Back });
        for ((entities, ids, places, cached_cells, device_states), things, columns) in tables {
            let table = ThingBatch {
                things: ContiguousMut::bypass_change_detection_split(things).0,
                needs: T::Needs::slices(columns, &self.resources),
                common: CommonColumns { entities, ids, places, cached_cells, device_states },
            };
            pool.for_each_near_with(outboxes, begin, table.cut(), |outbox, mut batch| {
                batch.common.run(&context, outbox, &mut |block| run_block(&mut batch, block));
            });
        }
    }
}

fn tell_of_grant<T: Thing>(mut thing: EntityMut, air: &Air, turn: &mut Turn) {
    if let Some(mut thing) = thing.get_mut::<T>() {
        thing.bypass_change_detection().granted(air, turn);
    }
}

type Filter<T> = Box<dyn Fn(&T) -> bool + Send + Sync>;

/// The filters of one kind, and the loop that asks them. That loop is kept here so that it is
/// compiled only for a kind that has a filter.
struct KindFilters<T: Thing> {
    filters: Vec<Filter<T>>,
    run_block: fn(&Self, &mut ThingBatch<T>, &mut Block),
}

/// Holds the [`KindFilters`] of each kind that has any.
#[derive(Resource, Default)]
pub(super) struct Filters(Vec<Box<dyn Any + Send + Sync>>);

impl Filters {
    pub fn add<T: Thing>(&mut self, filter: Filter<T>) {
        match self.0.iter_mut().find_map(|kind| kind.downcast_mut::<KindFilters<T>>()) {
            Some(kind) => kind.filters.push(filter),
            None => self.0.push(Box::new(KindFilters {
                filters: vec![filter],
                run_block: |kind, batch, block| {
                    batch.run_block(block, &|thing: &mut T, needs, turn| {
                        if kind.filters.iter().all(|ticks| ticks(thing)) {
                            thing.tick(needs, turn);
                        }
                    });
                },
            })),
        }
    }

    fn find(&self, kind: TypeId) -> Option<&(dyn Any + Send + Sync)> {
        self.0.iter().map(|filters| &**filters).find(|filters| (**filters).type_id() == kind)
    }
}

pub(super) fn dispatch<T: Thing>(mut things: Dispatcher<T>, filters: Res<Filters>) {
    let filters = filters.find(TypeId::of::<KindFilters<T>>());
    match filters.and_then(|filters| filters.downcast_ref::<KindFilters<T>>()) {
        Some(kind) => things.for_each_block(&|batch, block| (kind.run_block)(kind, batch, block)),
        None => things.for_each(T::tick),
    }
}

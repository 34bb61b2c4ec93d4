//! Components as saved parts: a list of `[id, value]` pairs for each type.

use std::marker::PhantomData;

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use serde::{Serialize, Serializer};

use super::Savable;
use super::assembly::Waiting;
use super::references::{with_entities, with_ids};
use crate::runtime::state::id::{SimId, SimIds, sorted};
use crate::runtime::state::parts::SavedPart;
use crate::runtime::state::snapshot::Restoring;

/// Every `C` of the simulation, by rising id.
fn by_id<C: Component>(world: &World) -> Option<std::vec::IntoIter<(SimId, &C)>> {
    let mut query = world.try_query_filtered::<(&SimId, &C), Allow<Disabled>>()?;
    Some(sorted(query.iter(world).filter(|(id, _)| id.get() != 0))).filter(|rows| rows.len() > 0)
}

/// Notes which entities have a `C`, and points its references at the new entities.
fn prepare<C: Component>(
    world: &mut World,
    rows: Vec<(SimId, C)>,
    map: fn(C, &SimIds) -> C,
) -> Vec<(SimId, C)> {
    let column = (world.register_component::<C>(), rows.iter().map(|row| row.0).collect());
    world.resource_mut::<Restoring>().columns.push(column);
    let ids = world.resource::<SimIds>();
    rows.into_iter().map(|(id, value)| (id, map(value, ids))).collect()
}

/// Inserts the rows now, in their order.
fn insert<C: Component>(world: &mut World, rows: Vec<(SimId, C)>, map: fn(C, &SimIds) -> C) {
    let (rows, ids) = (prepare(world, rows, map), world.resource::<SimIds>());
    let rows: Vec<_> =
        rows.into_iter().filter_map(|(id, it)| Some((ids.entity(id)?, it))).collect();
    if let Err(error) = world.try_insert_batch(rows) {
        tracing::warn!("a hook despawned an entity that was being restored: {error}");
    }
}

struct Rows<'a, C>(Vec<(SimId, &'a C)>, &'a World);

impl<C: Savable> Serialize for Rows<'_, C> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|&(id, value)| (id, with_ids(value, self.1))))
    }
}

/// All components of one type, by rising id.
pub(super) struct Column<C>(PhantomData<C>);

impl<C: Savable> SavedPart for Column<C> {
    type Saved = Vec<(SimId, C)>;

    fn save(world: &World) -> Option<impl Serialize> {
        Some(Rows(by_id::<C>(world)?.collect(), world))
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        if let Some(rows) = saved {
            let waiting = Waiting::new(prepare(world, rows, with_entities));
            world.resource_mut::<Restoring>().waiting.push(waiting);
        }
    }
}

/// The relationships of one type between the simulation's entities: by the target's id, and then
/// as the target lists them, so that inserting them in this order rebuilds its list.
pub(super) struct Related<R>(PhantomData<R>);

impl<R: Savable + Relationship> SavedPart for Related<R> {
    type Saved = Vec<(SimId, R)>;

    fn save(world: &World) -> Option<impl Serialize> {
        let row = |source| {
            let id = world.get::<SimId>(source).filter(|id| id.get() != 0)?;
            Some((*id, world.get::<R>(source)?))
        };
        let sources = by_id::<R::RelationshipTarget>(world)?.flat_map(|(_, list)| list.iter());
        let rows: Vec<_> = sources.filter_map(row).collect();
        (!rows.is_empty()).then_some(Rows(rows, world))
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        if let Some(rows) = saved {
            insert(world, rows, with_entities);
        }
    }
}

impl SavedPart for Disabled {
    type Saved = Vec<SimId>;

    fn save(world: &World) -> Option<impl Serialize> {
        Some(by_id::<Self>(world)?.map(|(id, _)| id).collect::<Vec<_>>())
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        if let Some(ids) = saved {
            insert(world, ids.into_iter().map(|id| (id, Self)).collect(), |it, _| it);
        }
    }
}

//! Components as saved parts: a list of `[id, value]` pairs for each type.
//!
//! Only the reading and writing of one value is generic. Finding the entities and walking the list
//! are compiled once.

use std::any::{Any, TypeId};

use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::tables::copy_all;
use crate::runtime::save::assembly::{Column, insert_copies};
use crate::runtime::save::detached::{Detached, Encode};
use crate::runtime::save::msgpack::{Error, Reader, Writer, decode};
use crate::runtime::save::parts::{Part, PartReader, SavedPart, Staged, Value, unbox};
use crate::runtime::save::references::with_ids;
use crate::runtime::state::id::{SimId, SimIds, entities_with, sort_by_id};
use crate::runtime::unwind::incidents::Failure;
use crate::runtime::unwind::repair::unobserved;

type WriteValue = fn(&World, Entity, &mut Writer) -> Result<(), Error>;

/// The entities of the simulation that have the component of this type, by rising id.
fn owners(world: &World, component: TypeId) -> Vec<(SimId, Entity)> {
    let component = world.components().get_id(component);
    component.map_or_else(Vec::new, |component| entities_with(world, component, &[]))
}

/// Writes nothing at all if there are no rows.
fn write_rows(
    world: &World,
    rows: Vec<(SimId, Entity)>,
    out: &mut Writer,
    write_value: WriteValue,
) -> Result<(), Error> {
    if !rows.is_empty() {
        out.begin_array(rows.len());
    }
    for (id, entity) in rows {
        out.begin_array(2);
        out.unsigned(id.get());
        write_value(world, entity, out)?;
    }
    Ok(())
}

fn write_value<C: Component + Clone + Serialize>(
    world: &World,
    entity: Entity,
    out: &mut Writer,
) -> Result<(), Error> {
    let value = world.get::<C>(entity).expect("the entity was found by this component");
    with_ids(value, world).serialize(out)
}

/// Returns the ids of the rows. `read_value` is called for each.
fn read_rows(
    bytes: &[u8],
    read_value: &mut dyn FnMut(&mut Reader) -> Result<(), Error>,
) -> Result<Vec<SimId>, Error> {
    let mut ids = Vec::new();
    Reader::new(bytes).array(&mut |row| {
        row.pair(&mut |pair| {
            ids.push(SimId::deserialize(&mut *pair)?);
            read_value(pair)
        })
    })?;
    Ok(ids)
}

/// The saved components of one type. There are as many `values` as `ids`.
pub(super) struct Rows<C> {
    pub(super) ids: Vec<SimId>,
    pub(super) values: Vec<C>,
}

impl<C: DeserializeOwned> Rows<C> {
    pub(super) fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut values = Vec::new();
        let ids = read_rows(bytes, &mut |value| {
            values.push(C::deserialize(value)?);
            Ok(())
        })?;
        Ok(Self { ids, values })
    }
}

impl<C: Serialize + Send> Encode for Rows<C> {
    fn encode(&self, out: &mut Writer) -> Result<(), Error> {
        write_in_id_order(&self.ids, out, &|row, out| self.values[row].serialize(out))
    }
}

/// Writes rows that were copied in any order just as [`write_rows`] would.
fn write_in_id_order(
    ids: &[SimId],
    out: &mut Writer,
    write_value: &dyn Fn(usize, &mut Writer) -> Result<(), Error>,
) -> Result<(), Error> {
    let rows = sort_by_id(ids.iter().copied().zip(0..).filter(|(id, _)| id.get() != 0).collect());
    if !rows.is_empty() {
        out.begin_array(rows.len());
    }
    for (id, row) in rows {
        out.begin_array(2);
        out.unsigned(id.get());
        write_value(row, out)?;
    }
    Ok(())
}

fn read<C: DeserializeOwned + Send + 'static>(bytes: &[u8]) -> Result<Box<dyn Any + Send>, String> {
    Ok(Box::new(Rows::<C>::read(bytes)?))
}

fn into_column<C: Component>(rows: Value) -> Column {
    let Rows::<C> { ids, values } = unbox(rows);
    Column::new(ids, values)
}

/// All components of one type, by rising id.
pub(super) fn column<C: Component + Clone + Serialize + DeserializeOwned>(
    key: &'static str,
) -> Part {
    let part = Part::for_components(
        key,
        TypeId::of::<Rows<C>>(),
        |world, out| write_rows(world, owners(world, TypeId::of::<C>()), out, write_value::<C>),
        (read::<C>, |_, rows| Ok(Staged::Column(into_column::<C>(rows)))),
    );
    let detach = |world: &World| {
        let (ids, values) = copy_all::<C>(world);
        Some(Detached::of(Rows { ids, values }))
    };
    // The clone of a value that owns something may share it, as with an `Arc<Mutex<_>>`.
    Part { detach, copy_may_change: std::mem::needs_drop::<C>(), ..part }
}

/// A component of Bevy's that has no serde of its own, and holds one value that has.
pub(crate) trait Wrapper: Component {
    type Inner: Serialize + DeserializeOwned + Send + 'static;

    fn wrap(inner: Self::Inner) -> Self;
    fn inner(&self) -> &Self::Inner;
}

pub(super) fn wrapped<C: Wrapper>(key: &'static str) -> Part {
    let write = |world: &World, out: &mut Writer| {
        write_rows(world, owners(world, TypeId::of::<C>()), out, |world, entity, out| {
            let value = world.get::<C>(entity).expect("the entity was found by this component");
            value.inner().serialize(out)
        })
    };
    let stage = |_: &World, rows| {
        let Rows::<C::Inner> { ids, values } = unbox(rows);
        Ok(Staged::Column(Column::new(ids, values.into_iter().map(C::wrap).collect())))
    };
    Part::for_components(key, TypeId::of::<Rows<C>>(), write, (read::<C::Inner>, stage))
}

/// The relationships of one type between the simulation's entities: by the target's id, and then
/// as the target lists them, so that inserting them in this order rebuilds its list.
pub(super) fn relationship<R>(key: &'static str) -> Part
where
    R: Relationship + Clone + Serialize + DeserializeOwned,
{
    let write = |world: &World, out: &mut Writer| {
        let mut rows = Vec::new();
        for (_, target) in owners(world, TypeId::of::<R::RelationshipTarget>()) {
            let sources = world.get::<R::RelationshipTarget>(target);
            for source in sources.into_iter().flat_map(RelationshipTarget::iter) {
                let id = world.get::<SimId>(source).filter(|id| id.get() != 0);
                rows.extend(
                    id.filter(|_| world.get::<R>(source).is_some()).map(|&id| (id, source)),
                );
            }
        }
        write_rows(world, rows, out, write_value::<R>)
    };
    let stage = |_: &World, rows| Ok(Staged::InOrder(into_column::<R>(rows)));
    Part::for_components(key, TypeId::of::<R>(), write, (read::<R>, stage))
}

/// Makes each source of a relationship known to its target, if a panic has kept a hook from that.
/// A save follows the targets' lists, and would lose the others. A source whose target has gone
/// meanwhile loses the relationship, as Bevy's hook would have had it.
pub(super) fn relink<R: Relationship + Clone>(world: &mut World, _: &Failure) {
    let mut listed = EntityHashSet::new();
    for (_, target) in owners(world, TypeId::of::<R::RelationshipTarget>()) {
        let sources = world.get::<R::RelationshipTarget>(target);
        listed.extend(sources.into_iter().flat_map(RelationshipTarget::iter));
    }
    for (_, source) in owners(world, TypeId::of::<R>()) {
        let Some(link) = world.get::<R>(source).filter(|_| !listed.contains(&source)).cloned()
        else {
            continue;
        };
        if world.get_entity(link.get()).is_err() {
            unobserved(world, source, &mut |mut source| _ = source.remove::<R>());
        } else if world.get::<SimId>(link.get()).is_some_and(|id| id.get() != 0) {
            unobserved(world, source, &mut |mut source| insert_copies(&mut source, &[&link]));
        }
    }
}

/// The ids of the entities that have Bevy's `Disabled`, which has no serde of its own.
pub(super) fn disabled(key: &'static str) -> Part {
    let write = |world: &World, out: &mut Writer| {
        <Disabled as SavedPart>::save(world).map_or(Ok(()), |ids| ids.serialize(out))
    };
    let stage = |_: &World, ids| {
        let ids: Vec<SimId> = unbox(ids);
        let values = vec![Disabled; ids.len()];
        Ok(Staged::InOrder(Column::new(ids, values)))
    };
    let read: PartReader = |bytes| Ok(Box::new(decode::<Vec<SimId>>(bytes)?));
    Part::for_components(key, TypeId::of::<Disabled>(), write, (read, stage))
}

/// A load does not call `restore`, since it gives an entity all its components at once.
impl SavedPart for Disabled {
    type Saved = Vec<SimId>;

    fn save(world: &World) -> Option<impl Serialize> {
        let owners = owners(world, TypeId::of::<Self>());
        Some(owners.iter().map(|&(id, _)| id).collect::<Vec<_>>()).filter(|ids| !ids.is_empty())
    }

    fn restore(world: &mut World, saved: Option<Self::Saved>) {
        for id in saved.into_iter().flatten() {
            if let Some(entity) = world.resource::<SimIds>().entity(id) {
                world.entity_mut(entity).insert(Self);
            }
        }
    }
}

//! Copies a component of every entity table by table, which is many times faster than asking for
//! each entity's.
#![expect(unsafe_code, reason = "the only safe way to a table's column is a query for each type")]

use bevy_ecs::component::StorageType;
use bevy_ecs::prelude::*;
use bevy_ecs::storage::Table;

use crate::runtime::save::references::with_ids;
use crate::runtime::state::id::{SimId, entities_with};

/// Each `C` whose entity has a [`SimId`], in the form in which it is saved, and those ids. They come
/// in no fixed order, and previews are among them.
pub(super) fn copy_all<C: Component + Clone>(world: &World) -> (Vec<SimId>, Vec<C>) {
    let (mut ids, mut values) = (Vec::new(), Vec::new());
    let Some(component) = world.component_id::<C>() else { return (ids, values) };
    if matches!(C::STORAGE_TYPE, StorageType::SparseSet) {
        for (id, entity) in entities_with(world, component, &[]) {
            ids.extend(world.get::<C>(entity).map(|value| {
                values.push(with_ids(value, world));
                id
            }));
        }
        return (ids, values);
    }
    for table in world.storages().tables.iter().filter(|table| table.has_column(component)) {
        if let Some((owners, column)) = column::<SimId>(world, table).zip(column::<C>(world, table))
        {
            ids.extend_from_slice(owners);
            values.extend(column.iter().map(|value| with_ids(value, world)));
        }
    }
    (ids, values)
}

/// `table` must be one of `world`'s.
fn column<'w, C: Component>(world: &'w World, table: &'w Table) -> Option<&'w [C]> {
    // SAFETY: The id is that of `C` in the table's own world.
    let cells = unsafe { table.get_data_slice_for::<C>(world.component_id::<C>()?) }?;
    // SAFETY: An `UnsafeCell<C>` is laid out as a `C`, and nothing writes to a component while its
    // world is borrowed as shared.
    Some(unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) })
}

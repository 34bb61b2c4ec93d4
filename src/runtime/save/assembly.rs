//! Builds bundles at run time, which takes no typed spawn or insert for each component.
//!
//! A load gives each entity all of its saved components at once, so that hooks and observers see
//! it whole, and it moves between tables once instead of once for each.
#![expect(unsafe_code, reason = "Bevy has no safe way to build a bundle at run time")]

use std::alloc::Layout;

use bevy_ecs::bundle::{BundleScratch, BundleWriter};
use bevy_ecs::component::{ComponentDescriptor, ComponentId};
use bevy_ecs::prelude::*;
use bevy_ecs::ptr::OwningPtr;

use super::references::with_entities;
use crate::runtime::state::id::{SimId, SimIds};
use crate::runtime::unwind::catch::catch_within;

/// A bundle that is being built, with the world that it is for.
pub(crate) struct Assembly<'a, 'b> {
    bundle: &'a mut BundleWriter<'b>,
    world: &'a mut World,
}

impl Assembly<'_, '_> {
    fn push<C: Component>(&mut self, value: C) {
        // SAFETY: The component must be registered in the world that the bundle is written to. Both
        // makers of an `Assembly` write to this same world, and no user's code can reach or swap it
        // in between: `Clone` and `map_entities` are given no world.
        unsafe { self.bundle.push_component(&mut self.world.components_registrator(), value) };
    }
}

/// A component of any type, to insert copies of.
pub(crate) trait AnyComponent {
    fn add_copy(&self, to: &mut Assembly);
}

impl<C: Component + Clone> AnyComponent for C {
    fn add_copy(&self, to: &mut Assembly) {
        to.push(self.clone());
    }
}

/// Inserts copies of `components` as one bundle.
pub(crate) fn insert_copies(entity: &mut EntityWorldMut, components: &[&dyn AnyComponent]) {
    let mut scratch = BundleScratch::default();
    let mut bundle = scratch.writer();
    entity.world_scope(|world| {
        let mut assembly = Assembly { bundle: &mut bundle, world };
        components.iter().for_each(|component| component.add_copy(&mut assembly));
    });
    // SAFETY: Every component was pushed with the registrator of this entity's world.
    unsafe { write(bundle, entity) };
}

/// A component with no data, which makes a bundle's list of components one that Bevy has not seen.
#[derive(Component)]
#[component(storage = "SparseSet")]
struct Padding;

/// The id under which [`Padding`] was registered after the last panic in a [`write()`].
#[derive(Resource)]
struct PaddingId(ComponentId);

/// Inserts `bundle`, and keeps later ones sound if a hook or an observer panics.
///
/// Bevy takes the layout of a list of components out of its cache during the insert, and such a
/// panic loses it. The next bundle with that list would be left as uninitialised memory. So after a
/// panic, every list is made new by a component that is removed again at once.
///
/// # Safety
/// Every component of `bundle` must be registered in the world of `entity`.
unsafe fn write(mut bundle: BundleWriter, entity: &mut EntityWorldMut) {
    let padding = entity.world().get_resource::<PaddingId>().map(|id| id.0);
    if let Some(id) = padding {
        // SAFETY: `id` was registered in this world, with the descriptor of `Padding`.
        OwningPtr::make(Padding, |value| unsafe {
            bundle.push_component_by_id(id, value, Layout::new::<Padding>());
        });
    }
    // SAFETY: The caller vouches for all the other components.
    let written = catch_within(|| unsafe { bundle.write(entity) });
    if written.is_err() {
        // This also looks up the entity's location again, which the panic has left stale.
        entity.world_scope(|world| {
            let descriptor = ComponentDescriptor::new::<Padding>();
            let id = world.register_component_with_descriptor(descriptor);
            world.insert_resource(PaddingId(id));
        });
    }
    if let Some(id) = padding.filter(|_| !entity.is_despawned()) {
        entity.remove_by_id(id);
    }
    written.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

/// The saved components of one type, by rising id, on their way back into a world.
pub(crate) struct Column {
    ids: Vec<SimId>,
    /// How many of `ids` have been dealt with. `values` holds those of the rest.
    done: usize,
    values: Box<dyn Values>,
}

/// The only part of a column that depends on its type.
trait Values: Send {
    fn register(&self, world: &mut World) -> ComponentId;

    /// Takes the next value, and adds it to `to` if that is given.
    fn take_next(&mut self, to: Option<&mut Assembly>);
}

impl<C: Component> Values for std::vec::IntoIter<C> {
    fn register(&self, world: &mut World) -> ComponentId {
        world.register_component::<C>()
    }

    fn take_next(&mut self, to: Option<&mut Assembly>) {
        if let Some(value) = self.next()
            && let Some(to) = to
        {
            to.push(with_entities(value, to.world));
        }
    }
}

impl Column {
    /// There must be as many `values` as `ids`.
    pub(crate) fn new<C: Component>(ids: Vec<SimId>, values: Vec<C>) -> Self {
        Self { ids, done: 0, values: Box::new(values.into_iter()) }
    }

    pub(crate) fn ids(&self) -> &[SimId] {
        &self.ids
    }

    pub(super) fn register(&self, world: &mut World) -> ComponentId {
        self.values.register(world)
    }

    /// Adds the value of `id` to `assembly`, if there is one, and skips those of lower ids.
    fn advance_to(&mut self, id: SimId, assembly: &mut Assembly) {
        while let Some(&owner) = self.ids.get(self.done).filter(|&&owner| owner <= id) {
            self.done += 1;
            // Of several rows with one id, which only a forged save has, the last counts.
            let counts = owner == id && self.ids.get(self.done).is_none_or(|&next| next > id);
            self.values.take_next(counts.then_some(&mut *assembly));
        }
    }
}

/// Gives entities their saved components.
pub(crate) struct Assembler {
    columns: Vec<Column>,
    scratch: BundleScratch,
}

impl Assembler {
    pub(crate) fn new(columns: Vec<Column>) -> Self {
        Self { columns, scratch: BundleScratch::default() }
    }

    /// Inserts all the components of one entity. Call it with rising ids.
    pub(crate) fn insert_all(&mut self, world: &mut World, id: SimId, entity: Entity) {
        self.insert(world, id, Some(entity), Column::advance_to);
    }

    /// Inserts the next row of each column, which must be that of `id`.
    pub(super) fn insert_next_row(&mut self, world: &mut World, id: SimId) {
        let entity = world.resource::<SimIds>().entity(id);
        self.insert(world, id, entity, |column, _, assembly| {
            column.values.take_next(Some(assembly))
        });
    }

    fn insert(
        &mut self,
        world: &mut World,
        id: SimId,
        entity: Option<Entity>,
        add: fn(&mut Column, SimId, &mut Assembly),
    ) {
        // A new writer forgets what a panic has left of the last bundle.
        let mut bundle = self.scratch.writer();
        for column in &mut self.columns {
            add(column, id, &mut Assembly { bundle: &mut bundle, world });
        }
        match entity.and_then(|entity| world.get_entity_mut(entity).ok()) {
            _ if bundle.is_empty() => {}
            // SAFETY: Every component was pushed just above, with this world's registrator.
            Some(mut entity) => unsafe { write(bundle, &mut entity) },
            None => {
                tracing::warn!("a hook despawned the entity {id} before it was restored");
                // SAFETY: The components were registered in this world, and none was written.
                unsafe { self.scratch.manual_drop(world.components()) };
            }
        }
    }
}

//! Gives each restored entity all of its saved components at once, so that hooks and observers
//! see it whole, and it moves between tables once instead of once for each.
#![expect(unsafe_code, reason = "Bevy has no safe way to build a bundle at run time")]

use bevy_ecs::bundle::{BundleScratch, BundleWriter};
use bevy_ecs::prelude::*;

use crate::runtime::state::id::{SimId, SimIds};

/// The rows of one component that have yet to be restored, by rising id.
pub(in crate::runtime::state) struct Waiting {
    next: Option<SimId>,
    rows: Box<dyn Rows>,
}

trait Rows: Send + Sync {
    /// Moves the first row into `bundle`, unless its id is not `id`. Returns the id of the next.
    fn feed(&mut self, id: SimId, bundle: &mut BundleWriter, world: &mut World) -> Option<SimId>;
}

impl<C: Component> Rows for std::vec::IntoIter<(SimId, C)> {
    fn feed(&mut self, id: SimId, bundle: &mut BundleWriter, world: &mut World) -> Option<SimId> {
        // Of several rows with one id, which only a forged save has, the last counts.
        let row = self.next().filter(|row| row.0 == id);
        let next = self.as_slice().first().map(|row| row.0);
        if let Some((_, value)) = row.filter(|_| next.is_none_or(|next| next > id)) {
            // SAFETY: `assemble` passes the one world that it writes the bundle to.
            unsafe { bundle.push_component(&mut world.components_registrator(), value) };
        }
        next
    }
}

impl Waiting {
    pub(super) fn new<C: Component>(rows: Vec<(SimId, C)>) -> Self {
        Self { next: rows.first().map(|row| row.0), rows: Box::new(rows.into_iter()) }
    }
}

impl std::fmt::Debug for Waiting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Waiting").field("next", &self.next).finish_non_exhaustive()
    }
}

pub(in crate::runtime::state) fn assemble(world: &mut World, mut columns: Vec<Waiting>) {
    let mut scratch = BundleScratch::default();
    for (id, entity) in world.resource::<SimIds>().iter().collect::<Vec<_>>() {
        if world.get_entity(entity).is_err() {
            tracing::warn!("a hook despawned the entity {id} before it was restored");
            continue;
        }
        let mut bundle = scratch.writer();
        for column in &mut columns {
            while column.next.is_some_and(|next| next <= id) {
                column.next = column.rows.feed(id, &mut bundle, world);
            }
        }
        if !bundle.is_empty() {
            // SAFETY: Every component was pushed with this world's registrator.
            unsafe { bundle.write(&mut world.entity_mut(entity)) };
        }
    }
}

//! Stable ids: the order and the identity that results may depend on, in place of `Entity`.
//!
//! Ids are handed out in spawn order and never used twice. [`SimIds`] lists exactly the living
//! entities that have one.

use std::collections::BTreeMap;
use std::fmt;

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{IterQueryData, QueryFilter, QueryItem, ROQueryItem};
use bevy_ecs::system::SystemParam;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

/// Marks an entity as part of the simulation, and names it the same way in every run and save.
///
/// Every saved component requires it, so it is seldom written out. `SimId::default()` is replaced
/// by the next free id when it is inserted. Store it in components to refer to other entities.
#[derive(
    Component,
    Reflect,
    Serialize,
    Deserialize,
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
)]
#[component(on_insert = assign, on_discard = forget)]
#[reflect(Component)]
#[serde(transparent)]
pub struct SimId(u64);

impl SimId {
    /// The id as a number. Only a [`Preview`] has 0.
    #[inline]
    pub fn get(self) -> u64 {
        self.0
    }

    pub(crate) fn from_raw(id: u64) -> Self {
        Self(id)
    }
}

impl fmt::Display for SimId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// Spawn an entity with this to keep it out of the simulation, as a placement preview: it gets no
/// id, is neither hashed nor saved, and is never admitted as a thing. Removing it gives the
/// entity an id.
#[derive(Component, Reflect, Clone, Copy, Debug, Default)]
#[reflect(Component)]
pub struct Preview;

/// Finds entities by their stable id.
#[derive(Resource, Debug, Default)]
pub struct SimIds {
    pub(super) last: u64,
    entities: BTreeMap<SimId, Entity>,
}

impl SimIds {
    /// The entity that has `id`, unless it was despawned.
    pub fn entity(&self, id: SimId) -> Option<Entity> {
        self.entities.get(&id).copied()
    }

    /// All of the simulation's entities, in id order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (SimId, Entity)> + '_ {
        self.entities.iter().map(|(&id, &entity)| (id, entity))
    }
}

fn assign(mut world: DeferredWorld, context: HookContext) {
    let entity = world.entity(context.entity);
    let (preview, wanted) = (entity.contains::<Preview>(), entity.get::<SimId>().copied());
    let mut id = SimId::default();
    if !preview && let Some(mut ids) = world.get_resource_mut::<SimIds>() {
        // A restore brings its own ids. A clone brings one that is taken, and gets a new one.
        id = wanted.unwrap_or_default();
        if id.0 == 0 || id.0 > ids.last || ids.entities.contains_key(&id) {
            ids.last += 1;
            id = SimId(ids.last);
        }
        ids.entities.insert(id, context.entity);
    }
    if let Some(mut own) = world.get_mut::<SimId>(context.entity) {
        *own = id;
    }
}

fn forget(mut world: DeferredWorld, context: HookContext) {
    if let Some(&id) = world.get::<SimId>(context.entity)
        && let Some(mut ids) = world.get_resource_mut::<SimIds>()
    {
        ids.entities.remove(&id);
    }
}

pub(super) fn admit_former_preview(
    removed: On<Remove<Preview>>,
    ids: Query<&SimId>,
    mut commands: Commands,
) {
    if ids.get(removed.entity).is_ok_and(|id| id.0 == 0) {
        commands.entity(removed.entity).try_insert(SimId::default());
    }
}

/// A query that visits the simulation's entities in id order. Use it wherever order shows in the
/// result: float sums, spawning, job requests, draws from a shared random stream. It sorts the
/// matches on each call.
#[derive(SystemParam)]
pub struct ById<'w, 's, D: IterQueryData + 'static, F: QueryFilter + 'static = ()> {
    query: Query<'w, 's, (&'static SimId, D), (F, Without<Preview>)>,
}

impl<'s, D: IterQueryData + 'static, F: QueryFilter + 'static> ById<'_, 's, D, F> {
    /// The matches, read-only, by rising id.
    pub fn iter(&self) -> impl Iterator<Item = (SimId, ROQueryItem<'_, 's, D>)> {
        sorted(self.query.iter())
    }

    /// The matches, by rising id.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (SimId, QueryItem<'_, 's, D>)> {
        sorted(self.query.iter_mut())
    }
}

pub(crate) fn sorted<'a, T>(
    rows: impl Iterator<Item = (&'a SimId, T)>,
) -> std::vec::IntoIter<(SimId, T)> {
    let mut rows: Vec<_> = rows.map(|(&id, row)| (id, row)).collect();
    // Tables are mostly in id order already, and the stable sort merges such runs.
    rows.sort_by_key(|&(id, _)| id);
    rows.into_iter()
}

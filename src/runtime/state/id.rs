//! Stable ids: the order and the identity that results may depend on, in place of `Entity`.
//!
//! Ids are handed out in spawn order and never used twice. [`SimIds`] lists exactly the living
//! entities that have one.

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
    /// By rising id. A despawned entity leaves a gap, until the gaps are half of all.
    entities: Vec<(SimId, Option<Entity>)>,
    gaps: usize,
}

impl SimIds {
    /// The entity that has `id`, unless it was despawned.
    pub fn entity(&self, id: SimId) -> Option<Entity> {
        self.entities[self.find(id).ok()?].1
    }

    /// All of the simulation's entities, in id order.
    pub fn iter(&self) -> impl Iterator<Item = (SimId, Entity)> + '_ {
        self.entities.iter().filter_map(|&(id, entity)| Some((id, entity?)))
    }

    /// Ids rise by at least 1, which bounds the search from both ends. While few are missing, that
    /// leaves little to search.
    fn find(&self, id: SimId) -> Result<usize, usize> {
        let all = &self.entities;
        let Some((first, last)) = all.first().zip(all.last()) else { return Err(0) };
        let steps =
            |from: SimId, to: SimId| to.0.saturating_sub(from.0).min(all.len() as u64 - 1) as usize;
        let (low, high) = (all.len() - 1 - steps(id, last.0), steps(first.0, id));
        let found = all[low..=high].binary_search_by_key(&id, |it| it.0);
        found.map(|at| low + at).map_err(|at| low + at)
    }

    fn insert(&mut self, id: SimId, entity: Entity) {
        match self.find(id) {
            Ok(gap) => (self.entities[gap].1, self.gaps) = (Some(entity), self.gaps - 1),
            Err(at) => self.entities.insert(at, (id, Some(entity))),
        }
    }

    fn remove(&mut self, id: SimId) {
        self.gaps +=
            usize::from(self.find(id).is_ok_and(|at| self.entities[at].1.take().is_some()));
        if self.gaps * 2 > self.entities.len() {
            self.entities.retain(|it| it.1.is_some());
            self.gaps = 0;
        }
    }
}

fn assign(mut world: DeferredWorld, context: HookContext) {
    let entity = world.entity(context.entity);
    let (preview, wanted) = (entity.contains::<Preview>(), entity.get::<SimId>().copied());
    let mut id = SimId::default();
    if !preview && let Some(mut ids) = world.get_resource_mut::<SimIds>() {
        // A restore brings its own ids. A clone brings one that is taken, and gets a new one.
        id = wanted.unwrap_or_default();
        if id.0 == 0 || id.0 > ids.last || ids.entity(id).is_some() {
            ids.last += 1;
            id = SimId(ids.last);
        }
        ids.insert(id, context.entity);
    }
    if let Some(mut own) = world.get_mut::<SimId>(context.entity) {
        *own = id;
    }
}

fn forget(mut world: DeferredWorld, context: HookContext) {
    if let Some(&id) = world.get::<SimId>(context.entity)
        && let Some(mut ids) = world.get_resource_mut::<SimIds>()
    {
        ids.remove(id);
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

impl<D: IterQueryData, F: QueryFilter> fmt::Debug for ById<'_, '_, D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ById").finish_non_exhaustive()
    }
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
    let (ids, rows): (Vec<SimId>, Vec<T>) = rows.map(|(&id, row)| (id, row)).unzip();
    if ids.is_sorted() {
        return ids.into_iter().zip(rows).collect::<Vec<_>>().into_iter();
    }
    let mut rows: Vec<Option<T>> = rows.into_iter().map(Some).collect();
    let in_order = order_of(ids).into_iter().filter_map(|(id, at)| Some((id, rows[at].take()?)));
    in_order.collect::<Vec<_>>().into_iter()
}

/// Not generic, so that the sort is compiled once. Tables are mostly in id order already, and the
/// stable sort merges such runs.
fn order_of(ids: Vec<SimId>) -> Vec<(SimId, usize)> {
    let mut order: Vec<_> = ids.into_iter().zip(0..).collect();
    order.sort();
    order
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn the_list_of_ids_agrees_with_a_map() {
        let (mut ids, mut map) = (SimIds::default(), std::collections::BTreeMap::new());
        let mut random = Random::new(0).stream("ids").clone();
        for round in 0..4000 {
            let (id, entity) = (SimId(1 + random.below(60)), Entity::from_raw_u32(round).unwrap());
            if random.below(100) < u64::from(round % 400 / 4) {
                ids.remove(id);
                map.remove(&id);
            } else if *map.entry(id).or_insert(entity) == entity {
                ids.insert(id, entity);
            }
            assert!(ids.iter().eq(map.clone()));
            assert!((0..63).map(SimId).all(|id| ids.entity(id) == map.get(&id).copied()));
        }
    }
}

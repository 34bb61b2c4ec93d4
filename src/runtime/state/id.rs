//! Stable ids: the order and the identity that results may depend on, in place of `Entity`.
//!
//! Ids are handed out in spawn order and never used twice. [`SimIds`] lists exactly the living
//! entities that have one.

use std::fmt;

use bevy_ecs::component::ComponentId;
use bevy_ecs::entity::{ComponentCloneCtx, SourceComponent};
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
// The id is given as early as can be, before any observer has had a chance to panic.
#[component(on_add = assign, on_insert = assign, on_discard = forget)]
#[component(on_remove = keep_if_needed, on_despawn = note_despawn)]
#[component(clone_behavior = Custom(clone_id))]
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
    /// The highest id that was ever handed out.
    pub(crate) last: u64,
    /// By rising id. A despawned entity leaves a gap, until the gaps are half of all.
    entities: Vec<(SimId, Option<Entity>)>,
    gaps: usize,
    /// The entity whose despawn began last, after those whose despawn a panic has cut short.
    despawning: Vec<Entity>,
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
        let found = all[low..=high].binary_search_by_key(&id, |&(id, _)| id);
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
            self.entities.retain(|(_, entity)| entity.is_some());
            self.gaps = 0;
        }
    }

    /// Finds the entities whose spawn or despawn a panic has cut short, which must go. One that
    /// has only lost its place in the list gets that back.
    pub(crate) fn take_strays(world: &mut World) -> Vec<Entity> {
        let mut strays = std::mem::take(&mut world.resource_mut::<Self>().despawning);
        strays.retain(|&entity| world.get_entity(entity).is_ok());
        let (ids, preview) = (world.resource::<Self>(), world.component_id::<Preview>());
        let Some(component) = world.component_id::<SimId>() else { return strays };
        let archetypes = world.archetypes().iter().filter(|archetype| {
            archetype.contains(component) && !preview.is_some_and(|id| archetype.contains(id))
        });
        let mut unlisted = Vec::new();
        for entity in archetypes.flat_map(|archetype| archetype.entities()).map(|row| row.id()) {
            let id = world.get::<SimId>(entity).copied().unwrap_or_default();
            if ids.entity(id) != Some(entity) && !strays.contains(&entity) {
                unlisted.push((id, entity));
            }
        }
        let mut ids = world.resource_mut::<Self>();
        for (id, entity) in unlisted {
            if ids.is_free(id) { ids.insert(id, entity) } else { strays.push(entity) }
        }
        strays
    }

    /// Takes an entity's id away without running any hook.
    pub(crate) fn expel(world: &mut World, entity: Entity) {
        let id = world.get_mut::<SimId>(entity).map(|mut id| std::mem::take(&mut *id));
        let mut ids = world.resource_mut::<Self>();
        ids.despawning.retain(|&other| other != entity);
        if let Some(id) = id.filter(|&id| ids.entity(id) == Some(entity)) {
            ids.remove(id);
        }
    }

    /// Whether `id` was handed out, and no entity has it now.
    fn is_free(&self, id: SimId) -> bool {
        (1..=self.last).contains(&id.0) && self.entity(id).is_none()
    }
}

fn assign(mut world: DeferredWorld, context: HookContext) {
    let entity = world.entity(context.entity);
    let (preview, wanted) = (entity.contains::<Preview>(), entity.get::<SimId>().copied());
    let mut id = SimId::default();
    if !preview && let Some(mut ids) = world.get_resource_mut::<SimIds>() {
        // A restore brings its own ids. A clone brings one that is taken, and gets a new one.
        id = wanted.unwrap_or_default();
        if ids.entity(id) == Some(context.entity) {
            return;
        } else if !ids.is_free(id) {
            ids.last += 1;
            id = SimId(ids.last);
        }
        ids.insert(id, context.entity);
    }
    if let Some(mut own) = world.get_mut::<SimId>(context.entity) {
        *own = id;
    }
}

/// Is called with the target of each clone, just before Bevy writes to it.
#[derive(Resource)]
pub(crate) struct BeforeClone(pub(crate) fn(&mut World, Entity));

fn clone_id(source: &SourceComponent, clone: &mut ComponentCloneCtx) {
    let (Some(&id), target) = (source.read::<SimId>(), clone.target()) else { return };
    clone.write_target_component(id);
    clone.queue_deferred(move |world, _| {
        if let Some(&BeforeClone(listener)) = world.get_resource() {
            listener(world, target);
        }
    });
}

fn note_despawn(mut world: DeferredWorld, context: HookContext) {
    let last = world.get_resource::<SimIds>().and_then(|ids| ids.despawning.last());
    let has_ended = last.is_some_and(|&last| world.get_entity(last).is_err());
    if let Some(mut ids) = world.get_resource_mut::<SimIds>() {
        ids.despawning.pop_if(|_| has_ended);
        ids.despawning.push(context.entity);
    }
}

/// Bevy's `remove_with_requires` and `retain` take the id along, although another saved component
/// may stay. That one would then be simulated and never saved, so the id is put back.
fn keep_if_needed(mut world: DeferredWorld, HookContext { entity, component_id, .. }: HookContext) {
    let ids = world.get_resource::<SimIds>();
    if ids.is_none_or(|ids| ids.despawning.last() == Some(&entity)) {
        return;
    }
    let id = world.get::<SimId>(entity).copied().unwrap_or_default();
    world.commands().queue(move |world: &mut World| {
        let requires_id = |&component: &ComponentId| {
            let info = world.components().get_info(component);
            info.is_some_and(|info| {
                info.required_components().iter_ids().any(|id| id == component_id)
            })
        };
        if world.get_entity(entity).is_ok_and(|left| {
            !left.contains::<SimId>() && left.archetype().components().iter().any(requires_id)
        }) {
            world.entity_mut(entity).insert(id);
        }
    });
}

fn forget(mut world: DeferredWorld, context: HookContext) {
    if let Some(&id) = world.get::<SimId>(context.entity)
        && let Some(mut ids) = world.get_resource_mut::<SimIds>()
        && ids.entity(id) == Some(context.entity)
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

fn sorted<'a, T>(rows: impl Iterator<Item = (&'a SimId, T)>) -> InIdOrder<T> {
    let (mut order, mut items) = (Vec::new(), Vec::new());
    for (&id, item) in rows {
        order.push((id, items.len()));
        items.push(Some(item));
    }
    InIdOrder { order: sort_by_id(order).into_iter(), items }
}

/// Hands out `items` in `order`. Only ids and indices are sorted, so the sort is compiled once.
struct InIdOrder<T> {
    order: std::vec::IntoIter<(SimId, usize)>,
    items: Vec<Option<T>>,
}

impl<T> Iterator for InIdOrder<T> {
    type Item = (SimId, T);

    fn next(&mut self) -> Option<(SimId, T)> {
        let (id, index) = self.order.next()?;
        Some((id, self.items[index].take()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.order.size_hint()
    }
}

/// Tables are mostly in id order already, and the stable sort merges such runs.
pub(crate) fn sort_by_id(mut order: Vec<(SimId, usize)>) -> Vec<(SimId, usize)> {
    order.sort();
    order
}

/// The simulation's entities that have `component` and none of `excluded`, by rising id. This does
/// the work of a query, whose code would be compiled again for each component.
pub(crate) fn entities_with(
    world: &World,
    component: ComponentId,
    excluded: &[ComponentId],
) -> Vec<(SimId, Entity)> {
    let (mut order, mut entities) = (Vec::new(), Vec::new());
    for archetype in world.archetypes().iter() {
        if !archetype.contains(component) || excluded.iter().any(|&id| archetype.contains(id)) {
            continue;
        }
        for row in archetype.entities() {
            if let Some(&id) = world.get::<SimId>(row.id()).filter(|id| id.0 != 0) {
                order.push((id, entities.len()));
                entities.push(row.id());
            }
        }
    }
    sort_by_id(order).into_iter().map(|(id, index)| (id, entities[index])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::state::random::Random;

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

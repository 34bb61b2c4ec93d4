//! Mirrored components: finding those that differ, and bringing the window's up to date.
//!
//! Values are compared with the last that were sent. Change ticks would not do, since parallel
//! passes bypass them, and a load or a disabled entity would each need a rule of their own.

use bevy_ecs::prelude::*;

use super::Shown;
use super::blend::Treatment;
use super::state::{Change, Interval, Moment, Source};
use crate::runtime::save::assembly::Column;
use crate::runtime::save::references::{with_entities, with_ids};
use crate::runtime::state::id::sort_by_id;
use crate::{Preview, SimId, SimIds};

/// Gives the value to show for a component, unless that is the one that was sent last.
pub(super) trait Update<C, V>:
    Fn(&C, &World, Option<&V>) -> Option<V> + Send + Sync
{
}
impl<C, V, F: Fn(&C, &World, Option<&V>) -> Option<V> + Send + Sync> Update<C, V> for F {}

pub(super) fn copy<C: Shown>(component: &C, _: &World, sent: Option<&C>) -> Option<C> {
    (sent != Some(component)).then(|| component.clone())
}

pub(super) fn convert<C, V: Shown>(
    show: impl Fn(&C, &World) -> V + Send + Sync,
) -> impl Update<C, V> {
    move |component: &C, world: &World, sent: Option<&V>| {
        Some(show(component, world)).filter(|value| sent != Some(value))
    }
}

pub(super) fn source<C: Component, V: Shown>(
    update: impl Update<C, V> + 'static,
    treatment: Treatment<V>,
) -> Box<dyn Source> {
    let (sent, unsent) = (Vec::new(), Changed::new(treatment));
    Box::new(Components { update, query: None, sent, count: 0, captures: 0, unsent })
}

struct Sent<V> {
    id: SimId,
    value: V,
    /// The number of the last capture that found it.
    seen: u64,
}

struct Components<C: Component, V, U> {
    update: U,
    query: Option<QueryState<(Entity, &'static SimId, &'static C), Without<Preview>>>,
    /// By the index of the simulation's entity.
    sent: Vec<Option<Sent<V>>>,
    count: usize,
    captures: u64,
    /// It is kept here so that a panic in `update` loses none of it.
    unsent: Changed<V>,
}

impl<C: Component, V: Shown, U: Update<C, V>> Source for Components<C, V, U> {
    fn name(&self) -> &'static str {
        std::any::type_name::<V>()
    }

    fn capture(&mut self, world: &mut World, moment: &mut Moment) -> Option<Box<dyn Change>> {
        let query = self.query.get_or_insert_with(|| world.query_filtered());
        let (world, unsent) = (&*world, &mut self.unsent);
        self.captures += 1;
        let mut found = 0;
        for (entity, &id, component) in query.iter(world) {
            let index = entity.index_u32() as usize;
            if index >= self.sent.len() {
                self.sent.resize_with(index + 1, || None);
            }
            let slot = &mut self.sent[index];
            if let Some(other) = slot.take_if(|sent| sent.id != id) {
                unsent.removed.push(other.id);
                self.count -= 1;
            }
            let last = slot.as_mut().map(|sent| (sent.seen = self.captures, &sent.value).1);
            if let Some(value) = (self.update)(component, world, last) {
                unsent.set.push((id, with_ids(&value, world)));
                let old = slot.replace(Sent { id, value, seen: self.captures });
                self.count += usize::from(old.is_none());
            }
            found += 1;
        }
        if found < self.count {
            let unseen = self.sent.iter_mut();
            let unseen = unseen.filter_map(|slot| slot.take_if(|sent| sent.seen != self.captures));
            unsent.removed.extend(unseen.map(|sent| sent.id));
            self.count = found;
        }
        // After a load an id has another entity, so it may only seem to have lost the component.
        let ids = world.resource::<SimIds>();
        let slot_of = |id| self.sent.get(ids.entity(id)?.index_u32() as usize)?.as_ref();
        unsent.removed.retain(|&id| slot_of(id).is_none_or(|sent| sent.id != id));
        moment.diminished.extend(&unsent.removed);
        // One that is despawned keeps its components, so that the window's observers see it whole.
        unsent.removed.retain(|&id| ids.entity(id).is_some());
        let is_empty = unsent.set.is_empty() && unsent.removed.is_empty();
        let fresh = Changed::new(unsent.treatment);
        (!is_empty).then(|| Box::new(std::mem::replace(unsent, fresh)) as _)
    }
}

struct Changed<V> {
    set: Vec<(SimId, V)>,
    removed: Vec<SimId>,
    /// Those of `set` whose entities the window had when their interval began.
    known: Vec<(Entity, V)>,
    treatment: Treatment<V>,
}

impl<V> Changed<V> {
    fn new(treatment: Treatment<V>) -> Self {
        Self { set: Vec::new(), removed: Vec::new(), known: Vec::new(), treatment }
    }
}

impl<V: Shown> Change for Changed<V> {
    fn begin(&mut self, world: &mut World, interval: Interval) {
        let Some(aim) = self.treatment.aim else { return };
        let ids = world.resource::<SimIds>();
        self.known.reserve(self.set.len());
        for (id, value) in std::mem::take(&mut self.set) {
            // A reference to an entity can be resolved only once the state is reached.
            match ids.entity(id).filter(|_| with_entities(value.clone(), world) == value) {
                Some(entity) => self.known.push((entity, value)),
                None => self.set.push((id, value)),
            }
        }
        aim(world, &mut self.known, interval);
    }

    fn entities(&self, each: &mut dyn FnMut(SimId)) {
        self.set.iter().for_each(|&(id, _)| each(id));
    }

    fn apply(self: Box<Self>, world: &mut World, arrivals: &mut Vec<Column>) {
        let Self { mut set, removed, known, treatment } = *self;
        let id_of = |(entity, value)| Some((*world.get::<SimId>(entity)?, value));
        set.extend(known.into_iter().filter_map(id_of));
        let (mut replaced, mut order, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for (id, value) in set {
            let Some(entity) = world.resource::<SimIds>().entity(id) else { continue };
            (treatment.stop)(world, entity);
            if world.entity(entity).contains::<V>() {
                replaced.push((entity, with_entities(value, world)));
            } else {
                order.push((id, new.len()));
                new.push(Some(value));
            }
        }
        // An observer may despawn an entity meanwhile, which is then simply left out.
        let _ = world.try_insert_batch(replaced);
        let in_order = sort_by_id(order).into_iter();
        let (ids, values) = in_order.filter_map(|(id, row)| Some((id, new[row].take()?))).unzip();
        arrivals.push(Column::new::<V>(ids, values));
        for id in removed {
            if let Some(entity) = world.resource::<SimIds>().entity(id) {
                (treatment.stop)(world, entity);
                world.entity_mut(entity).remove::<V>();
            }
        }
    }
}

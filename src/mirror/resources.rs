//! Mirrored resources.

use bevy_ecs::prelude::*;

use super::Shown;
use super::blend::Treatment;
use super::state::{Change, Interval, Moment, Source};
use crate::runtime::save::assembly::Column;
use crate::runtime::save::references::{with_entities, with_ids};

type Show<R> = Box<dyn Fn(&World) -> Option<R> + Send + Sync>;

pub(super) fn source<R: Shown + Resource>(
    show: Show<R>,
    treatment: Treatment<R>,
) -> Box<dyn Source> {
    Box::new(Watched { show, sent: None, treatment })
}

struct Watched<R> {
    show: Show<R>,
    sent: Option<R>,
    treatment: Treatment<R>,
}

impl<R: Shown + Resource> Source for Watched<R> {
    fn name(&self) -> &'static str {
        std::any::type_name::<R>()
    }

    fn capture(&mut self, world: &mut World, _: &mut Moment) -> Option<Box<dyn Change>> {
        self.sent = Some((self.show)(world)).filter(|now| *now != self.sent)?;
        let value = self.sent.as_ref().map(|value| with_ids(value, world));
        Some(Box::new(Changed { value, glides: false, treatment: self.treatment }))
    }
}

struct Changed<R> {
    /// There is none if the resource was removed.
    value: Option<R>,
    glides: bool,
    treatment: Treatment<R>,
}

/// A resource is a component of an entity of its own, and glides as any other.
fn holder<R: Resource>(world: &World) -> Option<Entity> {
    world.resource_entities().get(world.component_id::<R>()?)
}

impl<R: Shown + Resource> Change for Changed<R> {
    fn begin(&mut self, world: &mut World, interval: Interval) {
        if let Some(aim) = self.treatment.aim
            && let Some(row) = holder::<R>(world).zip(self.value.clone())
            && with_entities(row.1.clone(), world) == row.1
        {
            let mut rows = vec![row];
            aim(world, &mut rows, interval);
            self.glides = rows.is_empty();
        }
    }

    fn apply(self: Box<Self>, world: &mut World, _: &mut Vec<Column>) {
        if self.glides {
            return;
        }
        holder::<R>(world).into_iter().for_each(|entity| (self.treatment.stop)(world, entity));
        match self.value {
            Some(value) => world.insert_resource(with_entities(value, world)),
            None => _ = world.remove_resource::<R>(),
        }
    }
}

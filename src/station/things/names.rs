//! Finds things by their `Name`.

use std::collections::BTreeMap;

use bevy_app::App;
use bevy_ecs::prelude::*;

use super::place::Place;
use crate::{InputError, SimId};

/// Every named entity. Commands keep the names of things apart, but Rust code need not.
#[derive(Resource, Default)]
pub(in crate::station) struct Names(BTreeMap<String, Vec<Entity>>);

impl Names {
    /// Each name that a thing has, with the earliest such thing, in the order of the names.
    pub fn things(world: &World) -> impl Iterator<Item = (&str, SimId, Entity)> {
        world.resource::<Self>().0.iter().filter_map(|(name, entities)| {
            earliest(world, entities).map(|(id, thing)| (name.as_str(), id, thing))
        })
    }

    pub fn get(world: &World, name: &str) -> Option<Entity> {
        Some(earliest(world, world.resource::<Self>().0.get(name)?)?.1)
    }

    pub fn find(world: &World, name: &str) -> Result<Entity, InputError> {
        let unknown = || InputError::unknown("thing", name, Self::things(world).map(|it| it.0));
        Self::get(world, name).ok_or_else(|| unknown().under("name"))
    }
}

fn earliest(world: &World, entities: &[Entity]) -> Option<(SimId, Entity)> {
    let placed = entities.iter().filter(|&&entity| world.get::<Place>(entity).is_some());
    let ids = placed.filter_map(|&thing| Some((*world.get::<SimId>(thing)?, thing)));
    ids.filter(|(id, _)| id.get() != 0).min_by_key(|&(id, _)| id)
}

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<Names>().add_observer(note).add_observer(forget);
}

fn note(inserted: On<Insert<Name>>, all: Query<&Name>, mut names: ResMut<Names>) {
    if let Ok(name) = all.get(inserted.entity) {
        names.0.entry(name.to_string()).or_default().push(inserted.entity);
    }
}

fn forget(discarded: On<Discard<Name>>, all: Query<&Name>, mut names: ResMut<Names>) {
    if let Ok(name) = all.get(discarded.entity)
        && let Some(entities) = names.0.get_mut(name.as_str())
    {
        entities.retain(|&entity| entity != discarded.entity);
        if entities.is_empty() {
            names.0.remove(name.as_str());
        }
    }
}

//! A thing as keys and readings. Its kind's fields are keys, and so are those of each facet: a
//! component, such as a device, that the kind requires.

use bevy_app::App;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::kind::{Kind, Kinds, Thing};
use super::place::Place;
use super::registry::Registered;
use crate::InputError;
use crate::catch_panic;
use crate::input::{read, read_beside};

/// A change that was read and checked, and cannot fail any more.
pub(in crate::station) type Patch = Box<dyn Fn(&mut EntityWorldMut)>;
pub(super) type Spawner = Box<dyn Fn(&mut World, Place) -> EntityWorldMut>;
type Reader = Box<dyn Fn(&Value, &World) -> Result<Patch, InputError> + Send + Sync>;
type Readings = Map<String, Value>;

pub(in crate::station) struct Facet {
    component: ComponentId,
    keys: &'static [&'static str],
    read: Reader,
    readings: fn(EntityRef, &mut Readings),
}

#[derive(Resource, Default)]
struct Facets(Vec<Facet>);

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<Facets>();
}

impl Facet {
    /// Gives the kinds that require `C` the `keys`, which are the optional fields of `Keys`.
    pub fn add<C: Component, Keys: DeserializeOwned + 'static>(
        app: &mut App,
        keys: &'static [&'static str],
        readings: fn(EntityRef, &mut Readings),
        patch: fn(Keys, &World) -> Result<Patch, InputError>,
    ) {
        let component = app.world_mut().register_component::<C>();
        let read = Box::new(move |keys: &Value, world: &World| patch(read(keys)?, world));
        app.world_mut().resource_mut::<Facets>().0.push(Self { component, keys, read, readings });
    }
}

/// What needs the kind's type.
pub(super) struct Keyed {
    pub required_keys: &'static [&'static str],
    read: fn(&Value, &[&str], &World) -> Result<(Spawner, Patch), InputError>,
    write: fn(EntityRef) -> serde_json::Result<Value>,
    readings: fn(EntityRef, &World) -> Value,
}

impl Keyed {
    pub fn of<T: Thing>() -> Self {
        Self {
            required_keys: T::REQUIRED_KEYS,
            read: |keys, others, world| {
                let thing: T = read_beside(keys, others)?;
                thing.check(world)?;
                let same = thing.clone();
                let spawn: Spawner =
                    Box::new(move |world, place| world.spawn((thing.clone(), place)));
                Ok((spawn, Box::new(move |entity| _ = entity.insert(same.clone()))))
            },
            write: |thing| serde_json::to_value(thing.get::<T>()),
            readings: |thing, world| {
                thing.get::<T>().map_or(Value::Null, |it| it.readings(thing, world))
            },
        }
    }
}

/// A kind's keys, read.
pub(super) struct Read {
    /// Makes the kind's own component.
    pub spawn: Spawner,
    pub replace: Patch,
    pub facets: Vec<Patch>,
}

impl Kind {
    /// Whether things of this kind always have `component`.
    pub(super) fn brings(&self, world: &World, component: ComponentId) -> bool {
        let required =
            world.components().get_info(self.component).map(|it| it.required_components());
        component == self.component
            || required.is_some_and(|it| it.iter_ids().any(|id| id == component))
    }

    /// Reads `keys`, over those of `old` if there is one. The caller reads `others`.
    pub(super) fn read(
        &self,
        keys: &Map<String, Value>,
        others: &[&str],
        old: Option<EntityRef>,
        world: &World,
    ) -> Result<Read, InputError> {
        let all = world.resource::<Facets>().0.iter();
        let facets: Vec<&Facet> = all.filter(|it| self.brings(world, it.component)).collect();
        let others = [others].into_iter().chain(facets.iter().map(|it| it.keys)).flatten().copied();
        let written = old.map(self.keyed.write).transpose().map_err(InputError::new)?;
        let mut own = if let Some(Value::Object(own)) = written { own } else { Map::new() };
        own.extend(keys.clone());
        let (spawn, replace) = (self.keyed.read)(&own.into(), &others.collect::<Vec<_>>(), world)?;
        let read_facet = |facet: &Facet| {
            let own = keys.iter().filter(|(key, _)| facet.keys.contains(&key.as_str()));
            (facet.read)(&own.map(|(key, value)| (key.clone(), value.clone())).collect(), world)
        };
        Ok(Read {
            spawn,
            replace,
            facets: facets.into_iter().map(read_facet).collect::<Result<_, _>>()?,
        })
    }
}

/// A thing's `kind` and readings. If a kind's code panics, that shows as its `error`.
pub(in crate::station) fn readings_of(thing: EntityRef, world: &World) -> Readings {
    let mut readings = Map::new();
    let Some(kind) = world.resource::<Kinds>().of(thing) else { return readings };
    readings.insert("kind".to_owned(), kind.name.into());
    if !thing.contains::<Registered>() {
        readings.insert("registered".to_owned(), false.into());
    }
    for facet in world.resource::<Facets>().0.iter().filter(|it| thing.contains_id(it.component)) {
        (facet.readings)(thing, &mut readings);
    }
    match catch_panic(|| (kind.keyed.readings)(thing, world)) {
        Ok(Value::Object(own)) => readings.extend(own),
        Ok(_) => {}
        Err(panic) => _ = readings.insert("error".to_owned(), panic.into()),
    }
    readings
}

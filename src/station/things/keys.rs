//! A thing as keys and readings. Its kind's fields are keys, and so are those of each facet: a
//! component, such as a device, that the kind requires. Another kind that it requires, as a game's
//! miner may require `Crew`, adds its keys and readings in the same way.

use bevy_app::App;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::kind::{Kind, Kinds, Thing};
use super::quarantine::label;
use super::registry::Registered;
use crate::input::{read, read_beside};
use crate::runtime::input::{fields_of, to_json};
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::assembly::{AnyComponent, insert_copies};
use crate::{Faults, InputError, catch_panic};

/// A change that was read and checked, and cannot fail any more.
pub(in crate::station) type Patch = Box<dyn Fn(&mut EntityWorldMut)>;
type Reader = Box<dyn Fn(&Value, &World) -> Result<Patch, InputError> + Send + Sync>;
type Readings = Map<String, Value>;

pub(in crate::station) struct Facet {
    component: ComponentId,
    keys: &'static [&'static str],
    read: Reader,
    readings: fn(EntityRef, &mut Readings),
    /// Whether a kind's own field of the same name hides one of its keys.
    yields: bool,
}

#[derive(Resource, Default)]
struct Facets(Vec<Facet>);

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Facets>();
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
        let facet = Self { component, keys, read, readings, yields: false };
        app.world_mut().resource_mut::<Facets>().0.push(facet);
    }

    /// Lets a game's kinds keep fields that are named like the keys of the facet added last. Those
    /// names were free in an earlier release.
    pub fn let_last_yield(app: &mut App) {
        let mut facets = app.world_mut().resource_mut::<Facets>();
        facets.0.last_mut().into_iter().for_each(|facet| facet.yields = true);
    }

    /// Its keys in a thing of `kind`.
    fn keys_of(&self, kind: &Kind, kinds: &Kinds) -> Vec<&'static str> {
        let has_field =
            |key| kinds.bases_of(kind).chain([kind]).any(|own| own.keyed.fields.contains(&key));
        self.keys.iter().copied().filter(|&key| !(self.yields && has_field(key))).collect()
    }
}

/// The functions that read and write a kind's own component. They are all that needs its type.
#[derive(Clone, Copy)]
pub(super) struct Keyed {
    fields: &'static [&'static str],
    pub required_keys: &'static [&'static str],
    read: fn(&Value, &[&str], &World) -> Result<Box<dyn AnyComponent>, InputError>,
    write: fn(EntityRef) -> serde_json::Result<Value>,
    readings: fn(EntityRef, &World) -> Value,
}

impl Keyed {
    pub fn of<T: Thing>() -> Self {
        Self {
            fields: fields_of::<T>(),
            required_keys: T::REQUIRED_KEYS,
            read: |keys, others, world| {
                let thing: T = read_beside(keys, others)?;
                thing.check(world)?;
                Ok(Box::new(thing))
            },
            write: |thing| to_json(&thing.get::<T>()),
            readings: |thing, world| {
                thing.get::<T>().map_or(Value::Null, |own| own.readings(thing, world))
            },
        }
    }

    /// Reads `keys` over those of `old`, if there is one. The caller reads `others`.
    fn read_over(
        &self,
        keys: &Map<String, Value>,
        others: &[&str],
        old: Option<EntityRef>,
        world: &World,
    ) -> Result<Box<dyn AnyComponent>, InputError> {
        let written = old.map(self.write).transpose().map_err(InputError::new)?;
        let mut all = if let Some(Value::Object(all)) = written { all } else { Map::new() };
        all.extend(keys.clone());
        (self.read)(&all.into(), others, world)
    }

    /// Reads the keys of a kind that another requires. A new thing gets that component from the
    /// `#[require]`, which has values of its own and shows them only once the thing is spawned.
    fn read_as_base(
        self,
        keys: Map<String, Value>,
        old: Option<EntityRef>,
        world: &World,
    ) -> Result<Patch, InputError> {
        match self.read_over(&keys, &[], old, world) {
            Err(error) if old.is_some() || !error.is_missing_key() => return Err(error),
            _ => {}
        }
        Ok(Box::new(move |thing| {
            let (id, world) = (thing.id(), thing.world());
            match self.read_over(&keys, &[], Some(world.entity(id)), world) {
                Ok(base) => insert_copies(thing, &[&*base]),
                Err(error) => thing.world_scope(|world| {
                    Faults::report_now(world, &label(world, id), "its keys", &error.to_string());
                }),
            }
        }))
    }
}

fn pick(keys: &Map<String, Value>, wanted: &[&str]) -> Map<String, Value> {
    let picked = keys.iter().filter(|(key, _)| wanted.contains(&key.as_str()));
    picked.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The result of reading a kind's keys.
pub(super) struct Read {
    /// The kind's own component.
    pub own: Box<dyn AnyComponent>,
    pub facets: Vec<Patch>,
}

impl Kind {
    /// Whether things of this kind always have `component`.
    pub(super) fn brings(&self, world: &World, component: ComponentId) -> bool {
        let required =
            world.components().get_info(self.component).map(|info| info.required_components());
        component == self.component
            || required.is_some_and(|required| required.iter_ids().any(|id| id == component))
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
        let facets = all.filter(|facet| self.brings(world, facet.component));
        let facets: Vec<_> = facets.map(|own| (own, own.keys_of(self, world.resource()))).collect();
        let mut others = others.to_vec();
        others.extend(facets.iter().flat_map(|(_, keys)| keys));
        let mut bases = Vec::new();
        for base in world.resource::<Kinds>().bases_of(self) {
            // A field of the kind itself hides one of the same name.
            let is_free = |key: &&str| !self.keyed.fields.contains(key) && !others.contains(key);
            let fields: Vec<&str> = base.keyed.fields.iter().copied().filter(is_free).collect();
            bases.push((base.keyed, pick(keys, &fields)));
            others.extend(fields);
        }
        let own = self.keyed.read_over(keys, &others, old, world)?;
        let mut patches = Vec::new();
        for (facet, its_keys) in facets {
            patches.push((facet.read)(&pick(keys, &its_keys).into(), world)?);
        }
        for (base, keys) in bases.into_iter().filter(|(_, keys)| !keys.is_empty()) {
            patches.push(base.read_as_base(keys, old, world)?);
        }
        Ok(Read { own, facets: patches })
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
    for facet in
        world.resource::<Facets>().0.iter().filter(|facet| thing.contains_id(facet.component))
    {
        (facet.readings)(thing, &mut readings);
    }
    for kind in world.resource::<Kinds>().bases_of(kind).chain([kind]) {
        match catch_panic(|| (kind.keyed.readings)(thing, world)) {
            Ok(Value::Object(own)) => readings.extend(own),
            Ok(_) => {}
            Err(panic) => _ = readings.insert("error".to_owned(), panic.into()),
        }
    }
    readings
}

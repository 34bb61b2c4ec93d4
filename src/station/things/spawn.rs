//! The commands `spawn`, `set` and `remove`, and a scenario's `[[thing]]`.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::keys::Read;
use super::kind::{Kind, Kinds};
use super::names::Names;
use super::place::{Outlet, Place};
use super::registry::{ThingWorldExt, Things, check_components};
use crate::input::read;
use crate::runtime::save::assembly::insert_copies;
use crate::station::extent::Extent;
use crate::station::gas::Atmosphere;
use crate::station::pos::Pos;
use crate::{CommandAppExt, CommandResult, InputError, Random, Reply, SimCommand, SimId};

pub(super) fn plugin(app: &mut App) {
    app.add_command::<SpawnThing>().add_command::<SetThing>().add_command::<RemoveThing>();
}

fn optional<T: DeserializeOwned>(
    keys: &Map<String, Value>,
    key: &str,
) -> Result<Option<T>, InputError> {
    keys.get(key).map(|value| read(value).map_err(|error| error.under(key))).transpose()
}

fn missing(key: &str) -> InputError {
    InputError::new(format!("the key `{key}` is missing"))
}

/// The key of a kind's own cell.
pub(super) fn place_key(kind: &Kind, world: &World) -> &'static str {
    if world.component_id::<Outlet>().is_some_and(|outlet| kind.brings(world, outlet)) {
        "from"
    } else {
        "at"
    }
}

pub(super) fn place(
    keys: &Map<String, Value>,
    key: &str,
    world: &World,
) -> Result<Option<Pos>, InputError> {
    optional(keys, key)?.map(|pos| Extent::check(world, key, pos).map(|()| pos)).transpose()
}

/// The `spawn` command: its keys are those of a `[[thing]]`. It replies with the `id` of a thing
/// that is spawned at a cell.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(transparent)]
pub struct SpawnThing(Map<String, Value>);

enum Where {
    At(Pos),
    Scattered(usize),
}

impl SpawnThing {
    /// Spawns a thing of `kind` at a cell.
    pub fn new(kind: &str, at: impl Into<Pos>) -> Self {
        Self::of_kind(kind).with("at", json!(at.into()))
    }

    /// Spawns a thing that has two ends, such as a pump.
    pub fn between(kind: &str, from: impl Into<Pos>, to: impl Into<Pos>) -> Self {
        Self::of_kind(kind).with("from", json!(from.into())).with("to", json!(to.into()))
    }

    /// Spawns `count` things, each on a seeded floor cell.
    pub fn scattered(kind: &str, count: usize) -> Self {
        Self::of_kind(kind).with("count", count)
    }

    fn of_kind(kind: &str) -> Self {
        Self(Map::new()).with("kind", kind)
    }

    /// Sets `name`, or one of the kind's keys.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    fn read(&self, world: &World) -> Result<(Option<String>, Where, Read), InputError> {
        let keys = &self.0;
        let kind: String = optional(keys, "kind")?.ok_or_else(|| missing("kind"))?;
        let kind = world.resource::<Kinds>().find(&kind)?;
        let has = |component| {
            kind.brings(world, component) || Some(component) == world.component_id::<Place>()
        };
        check_components(world, has).map_err(|error| InputError::new(error).under("kind"))?;

        let place_key = place_key(kind, world);
        let (others, ends): (&[&str], &[&str]) = match place_key {
            "at" => (&["kind", "name", "at", "count"], &[]),
            _ => (&["kind", "name", "from"], &["to"]),
        };
        let thing = kind.read(keys, others, None, world)?;
        if let Some(key) =
            ends.iter().chain(kind.keyed.required_keys).find(|key| !keys.contains_key(**key))
        {
            return Err(missing(key));
        }
        let name: Option<String> = optional(keys, "name")?;
        let refuse = |key, cause| Err(InputError::new(cause).under(key));
        match (place(keys, place_key, world)?, optional(keys, "count")?) {
            _ if name.as_deref() == Some("") => refuse("name", "a name cannot be empty"),
            (Some(at), None) => Ok((name, Where::At(at), thing)),
            (None, Some(count)) if name.is_none() => Ok((name, Where::Scattered(count), thing)),
            (None, Some(_)) => refuse("name", "things that are spawned by `count` have no name"),
            (Some(_), Some(_)) => refuse("count", "give either `at` or `count`"),
            (None, None) => Err(missing(place_key)),
        }
    }
}

impl SimCommand for SpawnThing {
    const NAME: &'static str = "spawn";
    const HELP: &'static str = "kind, name, at or count, and the kind's keys: adds things";

    fn check(&self, world: &World) -> Result<(), InputError> {
        self.read(world).map(drop)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let (name, place, read) = self.read(world)?;
        if let Some(name) = name.as_ref().filter(|name| Names::get(world, name).is_some()) {
            return Err(InputError::new(format!("the name `{name}` is taken")).under("name"));
        }
        let room_for = |count| world.resource::<Things>().room_for(count).map_err(InputError::new);
        let cells = match place {
            Where::At(at) => room_for(1).map(|()| vec![at])?,
            Where::Scattered(count) => {
                room_for(count).map_err(|error| error.under("count"))?;
                scatter(world, count)?
            }
        };
        let mut reply = Reply::default();
        for at in cells {
            let mut thing = world.spawn_empty();
            insert_copies(&mut thing, &[&*read.own, &Place(at)]);
            read.facets.iter().for_each(|patch| patch(&mut thing));
            if let Some(name) = &name {
                thing.insert(Name::new(name.clone()));
            }
            if let (Where::At(_), Some(id)) = (&place, thing.get::<SimId>()) {
                reply = reply.with("id", id.get());
            }
            let thing = thing.id();
            // One that the app refuses stays, for whoever drives it.
            let _ = world.register_thing(thing);
        }
        Ok(reply)
    }
}

/// Picks floor cells at random. They come in the map's order, which is kindest to the cache.
fn scatter(world: &mut World, count: usize) -> Result<Vec<Pos>, InputError> {
    let floors = world.resource::<Atmosphere>().floor_count();
    if floors == 0 && count > 0 {
        return Err(InputError::new("the map has no `.` cell to put them on").under("count"));
    }
    let mut random = world.resource_mut::<Random>();
    let stream = random.stream("station.scatter");
    let mut picks: Vec<u64> = (0..count).map(|_| stream.below(floors)).collect();
    picks.sort_unstable();
    let atmosphere = world.resource::<Atmosphere>();
    Ok(picks.into_iter().filter_map(|pick| atmosphere.floor(pick)).collect())
}

/// The `set` command: `name` or else `id`, and the keys of that thing to change.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(transparent)]
pub struct SetThing(Map<String, Value>);

impl SetThing {
    /// Changes the thing of this name.
    pub fn new(name: &str) -> Self {
        Self(Map::new()).with("name", name)
    }

    /// Changes the thing with this id.
    pub fn by_id(id: SimId) -> Self {
        Self(Map::new()).with("id", id.get())
    }

    /// Adds a key to change.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Beside a `name`, an `id` is left to the thing's kind, since a game's may have such a key.
    fn name_or_id(&self) -> Result<(Option<String>, Option<SimId>), InputError> {
        let name: Option<String> = optional(&self.0, "name")?;
        let id = if name.is_none() { optional(&self.0, "id")? } else { None };
        Names::check_given(name.is_some(), id).map(|()| (name, id))
    }
}

impl SimCommand for SetThing {
    const NAME: &'static str = "set";
    const HELP: &'static str =
        "name, and the keys to change: changes a thing; `id` does for `name`";

    fn check(&self, _: &World) -> Result<(), InputError> {
        self.name_or_id().map(drop)
    }

    fn apply(mut self, world: &mut World) -> CommandResult {
        let (name, id) = self.name_or_id()?;
        let thing = world.entity(Names::find_either(world, name.as_deref(), id)?);
        if id.is_some() {
            self.0.shift_remove("id");
        }
        let kind = world.resource::<Kinds>().of(thing);
        let kind = kind.ok_or_else(|| InputError::new("it is of no kind").under("name"))?;
        let place_key = place_key(kind, world);
        let read = kind.read(&self.0, &["name", place_key], Some(thing), world)?;
        let moved = place(&self.0, place_key, world)?;

        let mut thing = world.entity_mut(thing.id());
        // Hooks see the new keys and the new place together, or a tank would be filled where it was.
        match moved {
            Some(to) => insert_copies(&mut thing, &[&*read.own, &Place(to)]),
            None => insert_copies(&mut thing, &[&*read.own]),
        }
        read.facets.iter().for_each(|patch| patch(&mut thing));
        Ok(Reply::default())
    }
}

/// The `remove` command.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[non_exhaustive]
pub struct RemoveThing {
    /// The thing to despawn. It is empty if that goes by its id.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<SimId>,
}

impl RemoveThing {
    /// Despawns the thing of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), id: None }
    }

    /// Despawns the thing with this id.
    pub fn by_id(id: SimId) -> Self {
        Self { name: String::new(), id: Some(id) }
    }
}

impl SimCommand for RemoveThing {
    const NAME: &'static str = "remove";
    const HELP: &'static str = "name: despawns a thing; `id` does for `name`";

    fn check(&self, _: &World) -> Result<(), InputError> {
        Names::check_given(!self.name.is_empty(), self.id)
    }

    fn apply(self, world: &mut World) -> CommandResult {
        let name = Some(&*self.name).filter(|name| !name.is_empty());
        world.despawn(Names::find_either(world, name, self.id)?);
        Ok(Reply::default())
    }
}

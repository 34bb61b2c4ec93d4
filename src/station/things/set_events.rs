//! Finds a bad key in a scenario's `set` event when the file is read, not hours into its run.
//!
//! It follows each name through the `spawn`, `set` and `remove` events before, and names only
//! what would be refused whatever the steps in between have done.

use std::collections::BTreeMap;

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde_json::{Map, Value};

use super::kind::{Kind, Kinds};
use super::names::Names;
use super::spawn::{SetThing, SpawnThing, place, place_key};
use crate::runtime::resources::DefaultResources;
use crate::scenario::TimelineChecks;
use crate::{AnyCommand, InputError, SimCommand};

type Keys = Map<String, Value>;

/// How many kinds the station brings. Those after them are a game's.
#[derive(Resource)]
struct BuiltInKinds(usize);

/// Add this after the last built-in kind.
pub(in crate::station) fn check_set_events(app: &mut App) {
    let count = app.world().resource::<Kinds>().iter().count();
    app.insert_resource(BuiltInKinds(count));
    app.resource_or_default::<TimelineChecks>().0.push(check);
}

/// A thing as the events so far leave it.
struct Foreseen<'w> {
    kind: &'w Kind,
    /// The thing as the run starts, unless an event spawns it.
    start: Option<EntityRef<'w>>,
    /// The keys that events have given it.
    keys: Keys,
}

fn check(timeline: &[(usize, &AnyCommand)], world: &World) -> Option<(usize, InputError)> {
    let kinds = world.resource::<Kinds>();
    let mut things: BTreeMap<&str, Option<Foreseen>> = BTreeMap::new();
    for &(index, command) in timeline {
        let Some(keys) = command.as_json().as_object() else { continue };
        let Some(name) = keys.get("name").and_then(Value::as_str) else { continue };
        let thing = things.entry(name).or_insert_with(|| {
            let start = world.entity(Names::get(world, name)?);
            Some(Foreseen { kind: kinds.of(start)?, start: Some(start), keys: Keys::new() })
        });
        match (command.name(), thing.as_mut()) {
            (SetThing::NAME, Some(thing)) => {
                if let Err(error) = thing.set(&without(keys, &["do"]), world) {
                    return Some((index, error));
                }
            }
            (SpawnThing::NAME, _) => {
                let kind = keys.get("kind").and_then(|kind| kinds.find(kind.as_str()?).ok());
                let keys = without(keys, &["do", "kind"]);
                *thing = kind.map(|kind| Foreseen { kind, start: None, keys });
            }
            // This is `remove`, or a game's own command, which may do anything to the thing.
            _ => *thing = None,
        }
    }
    None
}

impl Foreseen<'_> {
    fn set(&mut self, keys: &Keys, world: &World) -> Result<(), InputError> {
        self.keys.extend(keys.clone());
        let Err(error) = read(self.kind, &self.keys, self.start, world) else { return Ok(()) };
        let mut games_kinds =
            world.resource::<Kinds>().iter().skip(world.resource::<BuiltInKinds>().0);
        let is_certain = if is_unknown_key(&error) {
            // A game's systems may put a thing of one of its own kinds in this one's place.
            games_kinds.all(|kind| {
                read(kind, keys, None, world).is_err_and(|error| is_unknown_key(&error))
            })
        } else {
            // Steps may change the keys that the event leaves alone, and whatever a game's kind checks.
            games_kinds.all(|kind| kind.name != self.kind.name)
        };
        match error.path().first().filter(|key| keys.contains_key(*key)) {
            Some(_) if is_certain => Err(error),
            _ => Ok(()),
        }
    }
}

fn read(kind: &Kind, keys: &Keys, old: Option<EntityRef>, world: &World) -> Result<(), InputError> {
    let place_key = place_key(kind, world);
    kind.read(keys, &["name", place_key], old, world)?;
    place(keys, place_key, world).map(drop)
}

fn is_unknown_key(error: &InputError) -> bool {
    error.cause().starts_with("unknown key ")
}

fn without(keys: &Keys, left_out: &[&str]) -> Keys {
    let kept = keys.iter().filter(|(key, _)| !left_out.contains(&key.as_str()));
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}

//! Finds things by their `Name`.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;

use super::place::Place;
use crate::runtime::resources::DefaultResources;
use crate::runtime::unwind::incidents::Failure;
use crate::runtime::unwind::repair::Repairs;
use crate::{InputError, SimId, SimIds};

/// How many names on each side of a missing one are offered in its place. An error lists them all
/// only if there are fewer.
const NEIGHBOURS: usize = InputError::MOST_LISTED + 1;
/// Names that are longer than this, in bytes, are not searched for slips of the pen.
const LONGEST_GUESSED: usize = 64;

/// Every named entity. Commands keep the names of things apart, but Rust code need not.
#[derive(Resource, Default)]
pub struct Names(BTreeMap<String, BTreeSet<Entity>>);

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
        let unknown = || InputError::unknown("thing", name, Self::near(world, name));
        Self::get(world, name).ok_or_else(|| unknown().under("name"))
    }

    /// The thing that a command means by its `name`, or else by its `id`.
    pub fn find_either(
        world: &World,
        name: Option<&str>,
        id: Option<SimId>,
    ) -> Result<Entity, InputError> {
        let (None, Some(id)) = (name, id) else {
            return Self::find(world, name.ok_or_else(Self::neither_given)?);
        };
        let thing = world.resource::<SimIds>().entity(id);
        let unknown = || InputError::new(format!("no thing has the id {}", id.get())).under("id");
        thing.filter(|&thing| world.get::<Place>(thing).is_some()).ok_or_else(unknown)
    }

    /// Refuses a command that does not say which thing it means.
    pub fn check_given(has_name: bool, id: Option<SimId>) -> Result<(), InputError> {
        (has_name || id.is_some()).then_some(()).ok_or_else(Self::neither_given)
    }

    fn neither_given() -> InputError {
        InputError::new("the key `name` is missing; `id` does in its place")
    }

    /// Every entity of this name, thing or not.
    pub(super) fn entities(&self, name: &str) -> impl Iterator<Item = Entity> {
        self.0.get(name).into_iter().flatten().copied()
    }

    /// The names of things that `name` may have been meant for, in order: its neighbours in the
    /// alphabet, and those that are one slip away. The cost is the same among any number of things.
    pub fn near<'w>(world: &'w World, name: &str) -> BTreeSet<&'w str> {
        let names = world.resource::<Self>();
        let of_thing =
            |(name, entities): (&'w String, _)| earliest(world, entities).map(|_| name.as_str());
        let before =
            names.0.range::<str, _>((Unbounded, Excluded(name))).rev().filter_map(of_thing);
        let after = names.0.range::<str, _>((Included(name), Unbounded)).filter_map(of_thing);
        let slips = if name.len() <= LONGEST_GUESSED { names.slips(name) } else { Vec::new() };
        let slips =
            slips.iter().filter_map(|slip| names.0.get_key_value(slip)).filter_map(of_thing);
        before.take(NEIGHBOURS).chain(after.take(NEIGHBOURS)).chain(slips).collect()
    }

    /// `name` in lower case, and with one letter left out, swapped, added or replaced.
    fn slips(&self, name: &str) -> Vec<String> {
        let mut slips = vec![name.to_lowercase()];
        for at in name.char_indices().map(|(at, _)| at).chain([name.len()]) {
            let (head, tail) = name.split_at(at);
            let mut letters = tail.chars();
            let (first, rest) = (letters.next(), letters.as_str());
            slips.push(format!("{head}{rest}"));
            if let Some((first, second)) = first.zip(letters.next()) {
                slips.push(format!("{head}{second}{first}{}", letters.as_str()));
            }
            for letter in self.letters_after(head) {
                slips.extend([format!("{head}{letter}{tail}"), format!("{head}{letter}{rest}")]);
            }
        }
        slips
    }

    /// The first few of the different letters that follow `head` in names.
    fn letters_after(&self, head: &str) -> impl Iterator<Item = char> {
        const MOST: usize = 96;
        let first_from = move |least: char| {
            let (name, _) = self.0.range(format!("{head}{least}")..).next()?;
            name.strip_prefix(head)?.chars().next()
        };
        let next = move |&letter: &char| first_from((letter..=char::MAX).nth(1)?);
        std::iter::successors(first_from('\0'), next).take(MOST)
    }
}

fn earliest(world: &World, entities: &BTreeSet<Entity>) -> Option<(SimId, Entity)> {
    let placed = entities.iter().filter(|&&entity| world.get::<Place>(entity).is_some());
    let ids = placed.filter_map(|&thing| Some((*world.get::<SimId>(thing)?, thing)));
    ids.filter(|(id, _)| id.get() != 0).min_by_key(|&(id, _)| id)
}

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Names>().add_observer(note).add_observer(forget);
    app.resource_or_default::<Repairs>().after_each(list_again);
}

// These take the whole world, since a query would miss an entity that is disabled.
fn note(inserted: On<Insert<Name>>, mut world: DeferredWorld) {
    if let Some(name) = world.get::<Name>(inserted.entity).map(Name::to_string) {
        world.resource_mut::<Names>().0.entry(name).or_default().insert(inserted.entity);
    }
}

fn forget(discarded: On<Discard<Name>>, mut world: DeferredWorld) {
    if let Some(name) = world.get::<Name>(discarded.entity).map(Name::to_string)
        && let Entry::Occupied(mut entities) = world.resource_mut::<Names>().0.entry(name)
    {
        entities.get_mut().remove(&discarded.entity);
        if entities.get().is_empty() {
            entities.remove();
        }
    }
}

fn list_again(world: &mut World, _: &Failure) {
    let (mut names, component) = (Names::default(), world.register_component::<Name>());
    let named = world.archetypes().iter().filter(|archetype| archetype.contains(component));
    for entity in named.flat_map(|archetype| archetype.entities()).map(|row| row.id()) {
        let name = world.get::<Name>(entity).map(Name::to_string);
        names.0.entry(name.unwrap_or_default()).or_default().insert(entity);
    }
    world.insert_resource(names);
}

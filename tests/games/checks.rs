//! What must hold between any two steps, whatever has failed.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Registered, Things};
use bevy_simloop::{Preview, unsaved_components};

use crate::farm::Follows;
use crate::log;
use crate::mishaps::Strike;

/// Every entity with a `C`, disabled or not.
pub fn all_with<C: Component>(world: &World) -> impl Iterator<Item = (Entity, &C)> {
    let component = world.component_id::<C>();
    (world.archetypes().iter())
        .filter(move |archetype| component.is_some_and(|id| archetype.contains(id)))
        .flat_map(|archetype| archetype.entities())
        .map(|row| (row.id(), world.get(row.id()).unwrap()))
}

pub fn check_entities(world: &World, when: &str) {
    let real = all_with::<SimId>(world).filter(|&(it, _)| world.get::<Preview>(it).is_none());
    let mut found: Vec<(SimId, Entity)> = real.map(|(entity, &id)| (id, entity)).collect();
    found.sort_by_key(|&(id, _)| id);
    let listed: Vec<_> = world.resource::<SimIds>().iter().collect();
    let strays: Vec<_> = found.iter().filter(|pair| !listed.contains(pair)).collect();
    assert!(found == listed, "{when}: the ids and the entities differ; not listed are {strays:?}");

    check_both_ends::<ChildOf>(world, when);
    check_both_ends::<Follows>(world, when);
    let unsaved = unsaved_components(world);
    assert!(unsaved.is_empty(), "{when}: a save would leave out {unsaved:?}");
    if let Some(things) = world.get_resource::<Things>() {
        assert!(things.len() == all_with::<Registered>(world).count(), "{when}: things miscounted");
    }
}

fn check_both_ends<R: Relationship>(world: &World, when: &str) {
    let mut up: Vec<_> = all_with::<R>(world).map(|(source, to)| (source, to.get())).collect();
    let mut down: Vec<_> = all_with::<R::RelationshipTarget>(world)
        .flat_map(|(target, sources)| sources.iter().map(move |source| (source, target)))
        .collect();
    up.sort_unstable();
    down.sort_unstable();
    let lone = |these: &[(Entity, Entity)], those: &[_]| -> Vec<_> {
        let lone = these.iter().filter(|pair| !those.contains(*pair));
        lone.map(|&(source, target)| [source, target].map(|it| world.get::<SimId>(it))).collect()
    };
    let (name, unlisted, stale) = (std::any::type_name::<R>(), lone(&up, &down), lone(&down, &up));
    assert!(up == down, "{when}: of {name}, targets lack {unlisted:?} and still list {stale:?}");
}

/// How often each name has failed in each place.
pub type Counts = BTreeMap<(String, String), u64>;

pub fn counts(world: &World) -> Counts {
    let faults = world.resource::<Faults>().iter();
    faults.map(|fault| ((fault.who.clone(), fault.place.clone()), fault.count)).collect()
}

/// Checks that since `before`, each of `strikes` was counted once under its name and nothing else
/// was, and that each new fault has the message of its strike and one line in the log.
pub fn check_reports(world: &World, before: &Counts, strikes: &[Strike], when: &str) {
    let faults = world.resource::<Faults>();
    let story = || format!("{strikes:?}, and the faults went from {before:?} to {faults:?}");
    let mut reports: Vec<&str> = Vec::new();
    for fault in faults.iter() {
        let earlier = before.get(&(fault.who.clone(), fault.place.clone()));
        reports.extend((earlier.copied().unwrap_or(0)..fault.count).map(|_| &*fault.who));
        if earlier.is_none() {
            let is_cause = |strike: &&Strike| {
                fault.message.contains(&strike.mishap.message())
                    && strike.who.as_ref().is_none_or(|who| fault.who.ends_with(who))
            };
            assert!(
                strikes.iter().any(|it| is_cause(&it)),
                "{when}: {fault:?} is not of {strikes:?}"
            );
            let line = format!("{} failed in {} at step", fault.who, fault.place);
            assert!(log::lines_with(&line).len() == 1, "{when}: {fault:?} was not logged once");
        }
    }
    let (reported, struck) = (reports.len(), strikes.len());
    assert!(reported == struck, "{when}: {reported} reports of {struck} failures: {}", story());
    for who in strikes.iter().filter_map(|strike| strike.who.as_ref()) {
        let report = reports.iter().position(|name| name.ends_with(who));
        reports.remove(report.unwrap_or_else(|| panic!("{when}: {who} is not named: {}", story())));
    }
}

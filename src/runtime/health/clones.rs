//! Stops Bevy from cloning with a cache that a panic has spoiled.
//!
//! Bevy takes the layout of a run-time bundle out of its cache while it inserts one, as in a clone.
//! If a hook or an observer panics then, the layout is lost, and the next bundle of those components
//! is left as uninitialised memory. Nothing can put the layout back, so the next clone halts the
//! world instead.

use bevy_ecs::prelude::*;

use super::faults::Faults;
use crate::runtime::state::id::SimId;
use crate::runtime::unwind::catch::panics_so_far;

const REFUSAL: &str = "a hook or an observer has panicked in an earlier clone, after which Bevy \
    cannot clone safely; save, and load that in a new app";

/// The count of panics when the last clone began, until that clone is known to have gone well.
#[derive(Resource, Default)]
pub(super) struct UnfinishedClone(Option<u64>);

/// Runs just before the components of a simulation's entity are written to `target`.
pub(super) fn before_clone(world: &mut World, target: Entity) {
    let panics = panics_so_far();
    if world.resource::<UnfinishedClone>().0.is_some_and(|then| then != panics) {
        if world.get_entity(target).is_ok_and(|empty| empty.archetype().components().is_empty()) {
            world.despawn(target);
        }
        Faults::halt(world, "cloning", "a clone after a panic", REFUSAL);
        // Only unwinding keeps Bevy from going on to the write.
        panic!("{REFUSAL}");
    }
    world.resource_mut::<UnfinishedClone>().0 = Some(panics);
    // This is the first command to run after the write, or after its panic has been caught.
    world.commands().queue(move |world: &mut World| {
        if panics == panics_so_far() && world.get::<SimId>(target).is_some() {
            world.resource_mut::<UnfinishedClone>().0 = None;
        }
    });
}

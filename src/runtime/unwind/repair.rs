//! Puts the world right after a panic in a hook or an observer.
//!
//! Bevy runs those in the middle of a spawn, an insert or a despawn, and a panic skips the rest. An
//! entity may then live on without its id, and a cache that hooks keep may be wrong. A load would
//! bring neither back, so the run would split.

use std::cell::Cell;

use bevy_ecs::component::ComponentId;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;

use super::catch::catch_panic;
use super::incidents::{Failure, Mark, with_own_handler};
use crate::runtime::state::id::{Preview, SimId, SimIds};

thread_local! {
    static OBSERVERS_MUTED: Cell<bool> = const { Cell::new(false) };
}

/// What the layers above do in a repair. Each must leave a sound world as it is.
#[derive(Resource, Default)]
pub(crate) struct Repairs(Vec<fn(&mut World, &Failure)>);

impl Repairs {
    /// Calls `step` after each panic that may have cut hooks short, once the ids are right again.
    pub(crate) fn after_each(&mut self, step: fn(&mut World, &Failure)) {
        self.0.push(step);
    }
}

/// Does nothing unless the failure was a panic. What fails in here is taken for that same failure
/// again, and is not reported.
#[cold]
pub(crate) fn repair(world: &mut World, failure: &Failure) {
    if !failure.panicked {
        return;
    }
    with_own_handler(world, &mut |world| {
        let mark = Mark::now();
        world.flush();
        for entity in SimIds::take_strays(world) {
            despawn_regardless(world, entity);
        }
        for step in world.resource::<Repairs>().0.clone() {
            let _ = catch_panic(|| step(world, failure));
            world.flush();
        }
        mark.take_failure(None);
    });
}

/// Despawns an entity whose observers or hooks panic. Its observers don't run. If a hook still
/// panics, nothing can remove that component, so the entity keeps it, disabled and without an id.
pub(crate) fn despawn_regardless(world: &mut World, entity: Entity) {
    if unobserved(world, entity, &mut |entity| entity.despawn()) {
        return;
    }
    SimIds::expel(world, entity);
    let components = |world: &World| -> Vec<ComponentId> {
        world.get_entity(entity).map_or(Vec::new(), |left| left.archetype().components().to_vec())
    };
    let id = world.component_id::<SimId>();
    for component in components(world).into_iter().filter(|&component| Some(component) != id) {
        unobserved(world, entity, &mut |mut entity| _ = entity.remove_by_id(component));
    }
    if !unobserved(world, entity, &mut |entity| entity.despawn()) {
        SimIds::expel(world, entity);
        unobserved(world, entity, &mut |mut entity| _ = entity.insert((Preview, Disabled)));
    }
}

/// Makes a change to `entity` that no observer sees, and returns false if a hook panics. Observers
/// do see the commands that its hooks queue.
pub(crate) fn unobserved(
    world: &mut World,
    entity: Entity,
    change: &mut dyn FnMut(EntityWorldMut),
) -> bool {
    give_observers_a_switch(world);
    world.flush();
    OBSERVERS_MUTED.set(true);
    world.commands().queue(|_: &mut World| OBSERVERS_MUTED.set(false));
    let changed = catch_panic(|| world.get_entity_mut(entity).map(change));
    world.flush();
    changed.is_ok()
}

/// Marks an observer that [`OBSERVERS_MUTED`] applies to.
#[derive(Component)]
struct HasSwitch;

/// Bevy has no way to skip observers, but each may have run conditions.
fn give_observers_a_switch(world: &mut World) {
    let mut without = world.query_filtered::<Entity, (With<Observer>, Without<HasSwitch>)>();
    for entity in without.iter(world).collect::<Vec<_>>() {
        // Bevy initialises the conditions only of an observer that is new.
        let mut is_heard = IntoSystem::into_system(|| !OBSERVERS_MUTED.get());
        is_heard.initialize(world);
        let mut entity = world.entity_mut(entity);
        if let Some(mut observer) = entity.get_mut::<Observer>() {
            let stand_in = Observer::with_dynamic_runner(|_, _, _, _, _| {});
            *observer = std::mem::replace(&mut *observer, stand_in).run_if(is_heard);
        }
        entity.insert(HasSwitch);
    }
}

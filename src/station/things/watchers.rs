//! Tells the caches of power and pipes when a thing moves, changes, or starts or stops ticking.

use bevy_app::{App, PreStartup};
use bevy_ecs::component::ComponentId;
use bevy_ecs::entity_disabling::{DefaultQueryFilters, Disabled};
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;

use super::finder::Occupants;
use super::place::{Place, look_up_cell};
use crate::runtime::resources::DefaultResources;
use crate::runtime::state::id::entities_with;
use crate::runtime::unwind::incidents::Failure;
use crate::runtime::unwind::repair::Repairs;
use crate::{Preview, Restoring};

type Watcher = fn(&mut DeferredWorld, Entity);

#[derive(Resource, Default)]
struct Watchers(Vec<(ComponentId, Watcher)>);

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Watchers>().add_systems(PreStartup, watch_games_disabling);
    let disabled = app.world_mut().register_component::<Disabled>();
    watch_disabling(app.world_mut(), disabled);
    // A preview is hidden from the passes as well.
    let preview = app.world_mut().register_component::<Preview>();
    watch_disabling(app.world_mut(), preview);
    app.resource_or_default::<Repairs>().after_each(refresh_all);
}

/// Calls `watcher` when an entity with a `C` moves, starts or stops ticking, or has a component
/// with the [`touch`] hook replaced or removed. That may be just before the change, so a watcher
/// should look at the entity later. A load calls none.
pub(in crate::station) fn watch<C: Component>(app: &mut App, watcher: Watcher) {
    let component = app.world_mut().register_component::<C>();
    app.world_mut().resource_mut::<Watchers>().0.push((component, watcher));
}

pub(in crate::station) fn touch(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    tell_watchers(&mut world, entity);
}

fn tell_watchers(world: &mut DeferredWorld, entity: Entity) {
    let mut next = 0;
    while let Some(Watchers(watchers)) = world.get_resource()
        && let thing = world.entity(entity)
        && let Some(skipped) =
            watchers[next..].iter().position(|&(watched, _)| thing.contains_id(watched))
    {
        let (_, watcher) = watchers[next + skipped];
        if next == 0 && world.get_resource::<Restoring>().is_some_and(Restoring::is_active) {
            return;
        }
        next += skipped + 1;
        watcher(world, entity);
    }
}

/// Whether `thing` has a component that hides it from queries.
pub(in crate::station) fn is_disabled(world: &World, thing: Entity) -> bool {
    let filters = world.get_resource::<DefaultQueryFilters>();
    let mut disabling = filters.into_iter().flat_map(DefaultQueryFilters::disabling_ids);
    disabling.any(|component| world.entity(thing).contains_id(component))
}

/// No pass visits a disabled thing, so it may have missed that the map has grown.
fn refresh(world: &mut DeferredWorld, thing: Entity) {
    look_up_cell(world, thing);
    Occupants::note(world, thing);
    tell_watchers(world, thing);
}

fn watch_disabling(world: &mut World, component: ComponentId) {
    let added = |added: On<Add<()>>, mut world: DeferredWorld| refresh(&mut world, added.entity);
    let removed = |gone: On<Remove<()>>, mut world: DeferredWorld| {
        let thing = gone.entity;
        refresh(&mut world, thing);
        // Another observer may ask about a cell while the thing is still hidden.
        world.commands().queue(move |world: &mut World| Occupants::note(&mut world.into(), thing));
    };
    for observer in [Observer::new(added), Observer::new(removed)] {
        world.spawn(observer.with_component(component));
    }
}

/// Bevy asks that disabling components be registered before the app starts.
fn watch_games_disabling(world: &mut World) {
    let disabled = world.register_component::<Disabled>();
    let all = world.resource::<DefaultQueryFilters>().disabling_ids();
    for component in all.filter(|&id| id != disabled).collect::<Vec<_>>() {
        watch_disabling(world, component);
        refresh_with(world, component);
    }
}

fn refresh_all(world: &mut World, _: &Failure) {
    let place = world.register_component::<Place>();
    refresh_with(world, place);
}

fn refresh_with(world: &mut World, component: ComponentId) {
    for (_, thing) in entities_with(world, component, &[]) {
        refresh(&mut world.into(), thing);
    }
    world.flush();
}

//! Sets a thing that panicked aside, alone, until it is released.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::kind::Kinds;
use super::watchers::touch;
use crate::runtime::state::id::entities_with;
use crate::runtime::unwind::catch_failure;
use crate::{Faults, HealthAppExt, Restored, Restoring, SaveAppExt, SimClock, SimId};

const PLACE: &str = "the dispatch of things";

/// Marks a thing that panicked. It stays registered, but takes no part in a tick until the
/// `release` command names it.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug)]
#[component(on_add = touch, on_remove = touch)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Quarantined;

pub(super) fn plugin(app: &mut App) {
    app.save_component::<Quarantined>("station.quarantined")
        .register_type::<Quarantined>()
        .add_releaser(release)
        .add_observer(|_: On<Restored>, mut commands: Commands| commands.queue(list_again));
}

/// What faults and the `release` command call a thing: its name, or else its kind and id.
pub(in crate::station) fn label(world: &World, thing: Entity) -> String {
    let Ok(thing) = world.get_entity(thing) else { return "a despawned thing".to_owned() };
    let kind = world.resource::<Kinds>().of(thing).map_or("thing", |kind| kind.name);
    let id = thing.get::<SimId>().copied().unwrap_or_default();
    thing.get::<Name>().map_or_else(|| format!("{kind} {id}"), Name::to_string)
}

/// Lists a fault of a thing, without quarantining it.
pub(in crate::station) fn report(world: &mut World, thing: Entity, message: &str) {
    let who = label(world, thing);
    Faults::report_now(world, &who, "its effects", message);
}

/// Lists a fault of a thing of which only the id is left.
pub(super) fn report_despawned(world: &mut World, id: SimId, message: &str) {
    Faults::report_now(world, &format!("the despawned thing {id}"), "its effects", message);
}

pub(in crate::station) fn quarantine(world: &mut World, thing: Entity, message: &str) {
    if world.get_entity(thing).is_err() {
        return report(world, thing, message);
    }
    // The passes that call this halt the world if they fail, which an observer must not make them.
    let marked = catch_failure(world, &mut |world| _ = world.entity_mut(thing).insert(Quarantined));
    if let Err(failure) = marked {
        report(world, thing, &failure.message);
    }
    let (who, step) = (label(world, thing), world.resource::<SimClock>().frame_index());
    world.resource_mut::<Faults>().report_quarantined(&who, PLACE, step, message);
}

fn quarantined(world: &mut World) -> Vec<Entity> {
    let component = world.register_component::<Quarantined>();
    entities_with(world, component, &[]).into_iter().map(|(_, thing)| thing).collect()
}

fn release(world: &mut World, name: &str) -> bool {
    let mut named = quarantined(world);
    named.retain(|&thing| label(world, thing) == name);
    named.iter().for_each(|&thing| _ = world.entity_mut(thing).remove::<Quarantined>());
    !named.is_empty()
}

/// Lists a fault for each thing that was quarantined when the world was saved.
fn list_again(world: &mut World) {
    // A load that is taken back brings back the old list of faults, which has them already.
    if world.resource::<Restoring>().is_taking_back() {
        return;
    }
    for thing in quarantined(world) {
        quarantine(world, thing, "it failed before the save");
    }
}

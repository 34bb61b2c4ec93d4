//! Notices what a panic has cost for good, and halts the world.
//!
//! Bevy takes a schedule or a one-shot system out of the world while it runs, and drops it if a
//! panic unwinds through. Its callers may never notice, so the rules would change in silence. Each
//! gets a stand-in that halts the world again, should it be called after a release or a load.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use bevy_ecs::system::{RegisteredSystem, SystemId};
use bevy_platform::collections::HashSet;

use super::activity::Activity;
use super::conditions::FailedConditions;
use super::faults::Faults;
use crate::runtime::state::clock::SimClock;
use crate::runtime::unwind::incidents::Failure;

const PLACE: &str = "a panic that made Bevy drop it";
const ONE_SHOT: &str = "a one-shot system";

#[derive(Resource, Default)]
pub(crate) struct Losses {
    /// The schedules that are out of the world because the driver runs inside them.
    around_driver: HashSet<InternedScheduleLabel>,
    /// The panics since the last look.
    unchecked: Option<Failure>,
}

/// What runs now is out of the world too, so the look must wait until the step has ended.
pub(super) fn note_panic(world: &mut World, failure: &Failure) {
    let unchecked = &mut world.resource_mut::<Losses>().into_inner().unchecked;
    *unchecked = unchecked.take().into_iter().chain([failure.clone()]).reduce(Failure::and);
    world.resource::<Activity>().raise_epoch();
}

impl Losses {
    /// Call this once, from where the driver runs.
    pub(crate) fn start(world: &mut World) {
        let running = world.resource::<Schedules>().get_temporarily_removed();
        world.resource_mut::<Self>().around_driver = running;
    }

    /// Call this from the driver, between two steps.
    #[inline]
    pub(crate) fn check(world: &mut World) {
        FailedConditions::list(world);
        if world.resource::<Self>().unchecked.is_some()
            && let Some(failure) = world.resource_mut::<Self>().unchecked.take()
        {
            check_schedules(world, &failure.message);
            if replace_lost_one_shots(world, &failure.message) || failure.in_one_shot {
                Faults::halt(world, ONE_SHOT, PLACE, &failure.message);
            }
        }
    }
}

fn stand_in(who: String, cause: &str) -> impl Fn(&mut World) + use<> {
    let cause = cause.to_owned();
    move |world| Faults::halt(world, &who, PLACE, &cause)
}

fn check_schedules(world: &mut World, cause: &str) {
    let missing = world.resource::<Schedules>().get_temporarily_removed();
    for label in &missing - &world.resource::<Losses>().around_driver {
        let who = format!("the schedule {label:?}");
        let cause = format!("{cause}; `guard_schedule` would have kept the schedule");
        Faults::halt(world, &who, PLACE, &cause);
        let mut schedule = Schedule::new(label);
        schedule.add_systems(stand_in(who, &cause));
        world.resource_mut::<Schedules>().insert(schedule);
    }
}

/// Returns whether any was lost. Only systems with no input and no output can be looked into, and
/// only by unregistering them. That makes one forget which changes it has seen, so those that
/// cannot have been running are left alone.
fn replace_lost_one_shots(world: &mut World, cause: &str) -> bool {
    type Registered = RegisteredSystem<(), ()>;
    let (step_began, now) = (world.resource_ref::<SimClock>().last_changed(), world.change_tick());
    let mut all = world.query::<(Entity, Ref<Registered>)>();
    let used =
        all.iter(world).filter(|(_, one)| !step_began.is_newer_than(one.last_changed(), now));
    let mut any_lost = false;
    for entity in used.map(|(entity, _)| entity).collect::<Vec<_>>() {
        let Some(registered) = world.entity_mut(entity).take::<Registered>() else { continue };
        let copy = SystemId::<(), ()>::from_entity(world.spawn(registered).id());
        let system =
            world.unregister_system(copy).map(|found| found.system()).unwrap_or_else(|_| {
                any_lost = true;
                Box::new(IntoSystem::into_system(stand_in(ONE_SHOT.to_owned(), cause)))
            });
        world.entity_mut(entity).insert(Registered::new(system));
    }
    any_lost
}

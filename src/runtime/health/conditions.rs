//! Catches the failures of run conditions in a schedule that keeps Bevy's multi-threaded executor.
//!
//! That executor evaluates conditions on any of its threads, where our error handler could only
//! panic, and the schedule would be lost on some runs and not on others. It always evaluates a
//! whole list on one thread, so each list gets a first condition that starts taking notes there,
//! and a last one that hands them in.

use std::any::TypeId;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{
    BoxedCondition, ConditionWithAccess, InternedScheduleLabel, ScheduleGraph,
};

use super::activity::Activity;
use super::faults::Faults;
use crate::runtime::unwind::catch::Catching;
use crate::runtime::unwind::incidents::{Listening, Mark};

/// The schedule, the name and the message of each condition whose failure is not listed yet.
#[derive(Resource, Clone, Default)]
pub(super) struct FailedConditions(Arc<Mutex<Vec<(InternedScheduleLabel, String, String)>>>);

impl FailedConditions {
    /// Call this between two steps.
    pub(super) fn list(world: &mut World) {
        let failed = std::mem::take(&mut *lock(&world.resource::<Self>().0));
        for (schedule, who, message) in failed {
            Faults::report_now(world, &who, &format!("{schedule:?}"), &message);
        }
    }
}

pub(super) fn watch(world: &mut World, graph: &mut ScheduleGraph, label: InternedScheduleLabel) {
    for key in graph.systems.iter().map(|(key, ..)| key).collect::<Vec<_>>() {
        graph.systems.get_conditions_mut(key).into_iter().for_each(|it| enclose(world, it, label));
    }
    for key in graph.system_sets.iter().map(|(key, ..)| key).collect::<Vec<_>>() {
        let conditions = graph.system_sets.get_conditions_mut(key);
        conditions.into_iter().for_each(|conditions| enclose(world, conditions, label));
    }
}

fn enclose(world: &mut World, list: &mut Vec<ConditionWithAccess>, label: InternedScheduleLabel) {
    if list.is_empty() {
        return;
    }
    let (id, notes) = (world.id(), Arc::new(Mutex::new(None)));
    let (failed, activity) =
        (world.resource::<FailedConditions>().clone(), world.resource::<Activity>().clone());
    let first = {
        let notes = notes.clone();
        move || {
            *lock(&notes) = Some((Listening::to(id), Catching::begin(), Mark::now()));
            true
        }
    };
    let last = move || {
        if let Some((.., mark)) = lock(&notes).take().filter(|(.., mark)| !mark.is_clean()) {
            let found = mark.take_conditions().into_iter();
            lock(&failed.0).extend(found.map(|(who, message)| (label, who, message)));
            activity.raise_epoch();
        }
        true
    };
    let ends: [BoxedCondition; 2] =
        [Box::new(IntoSystem::into_system(first)), Box::new(IntoSystem::into_system(last))];
    // A schedule that is built again has the two from last time, and may have more after them.
    let types: [TypeId; 2] = ends.each_ref().map(|end| end.system_type());
    list.retain(|condition| !types.contains(&condition.condition.system_type()));
    let [first, last] = ends.map(|mut condition| {
        let access = condition.initialize(world);
        ConditionWithAccess { condition, access }
    });
    list.insert(0, first);
    list.push(last);
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

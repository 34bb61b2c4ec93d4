//! Schedules that a step runs although nobody has asked to guard them, as a physics plugin's.
//!
//! Which schedules those are shows only when they first run. Bevy builds a schedule just then, so
//! every schedule gets a build pass that puts the guards in if it finds itself inside a step. The
//! schedule keeps its executor, and with it any parallelism that cannot change the result.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{FlattenedDependencies, ScheduleGraph};

use super::activity::{Activity, Cadence};
use crate::runtime::unwind::incidents::Listening;

/// Whether what runs now is a step's system, a job's result or a command.
pub(crate) fn is_inside_step(world: &World) -> bool {
    Listening::is_for(world)
        && world.resource::<Activity>().running_cadence().is_none_or(|now| now == Cadence::Step)
}

/// Orders each two systems that touch the same data as one thread would run them.
pub(super) fn order_conflicts(graph: &ScheduleGraph, mut dependencies: FlattenedDependencies) {
    // Bevy reports a cycle itself, once the passes are done.
    let Ok(order) = dependencies.toposort().map(<[_]>::to_vec) else { return };
    for (place, &later) in order.iter().enumerate() {
        for &earlier in &order[..place] {
            if let Some((first, second)) = graph.systems.get(earlier).zip(graph.systems.get(later))
                && !first.access().is_compatible(second.access())
            {
                dependencies.add_edge(earlier, later);
            }
        }
    }
}

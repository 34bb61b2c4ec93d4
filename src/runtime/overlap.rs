//! Runs a step's systems side by side, with the result of running them one at a time.
//!
//! The serial executor still walks each schedule. A costly system doesn't run when its turn comes,
//! but waits. All that wait run together on the pool as soon as something needs one of them: a run
//! condition, a system that must stay on the stepping thread, the applying of commands, or the end
//! of the schedule. Two systems are *joined* if an order or their access ties them, and joined
//! systems always run in the serial order. Commands apply in that order too, so which systems
//! waited never shows in the state.

mod joins;
mod side_by_side;
mod stand_ins;
mod waiting;

use std::sync::Arc;

use bevy_ecs::prelude::*;

use super::health::schedules::Guards;
use super::health::wrap::AfterRun;
pub(crate) use waiting::Trial;
use waiting::Waiting;

/// Call this before the schedules are built.
pub(crate) fn turn_on(world: &mut World) {
    if !Trial::Serial.is_on(world) {
        world.resource_mut::<Guards>().extend_steps = Some(install);
    }
}

fn install(schedule: &mut Schedule) -> AfterRun {
    let waiting = Arc::new(Waiting::default());
    schedule.add_build_pass(joins::FindJoins::new(waiting.clone()));
    Box::new(move |world| waiting.run_all(world))
}

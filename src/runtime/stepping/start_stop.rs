//! Start-up, which builds every schedule before the first step, and shutdown.

use bevy_app::{App, AppExit, FixedPostUpdate, PluginsState};
use bevy_ecs::message::signal_message_update_system;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleCleanupPolicy;
use bevy_tasks::{ComputeTaskPool, TaskPool};

use super::exact::Stepper;
use super::listeners::StepListeners;
use super::settings::SimSettings;
use super::virtual_time::SharedSpeed;
use super::{loading, states, step, virtual_time};
use crate::runtime::health::faults::raise;
use crate::runtime::health::lost::Losses;
use crate::runtime::health::schedules::{BuildError, Guards, build_all};
use crate::runtime::jobs::barrier::FrameBarrier;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::overlap;
use crate::runtime::pool::Pool;
use crate::runtime::unwind::catch::quiet_caught_panics;

/// Raised once, between two steps, when the app exits. Barrier jobs have ended by then.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shutdown;

/// How far the app is between its first frame and its exit.
#[derive(Resource, Default)]
pub(super) struct AppStage {
    started: bool,
    ended: bool,
}

impl AppStage {
    /// Whether it has shut down, after which no step runs.
    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }
}

/// Runs the app's first frame, with no step in it.
pub(super) fn start_app(app: &mut App) -> Result<(), BuildError> {
    if !app.world().resource::<AppStage>().started {
        if app.plugins_state() != PluginsState::Cleaned {
            while app.plugins_state() == PluginsState::Adding {
                bevy_tasks::tick_global_task_pools_on_main_thread();
            }
            app.finish();
            app.cleanup();
        }
        let allowed = app.world().resource::<Stepper>().allowed();
        app.world_mut().resource_mut::<Stepper>().allow(Some(0));
        app.update();
        app.world_mut().resource_mut::<Stepper>().allow(allowed);
    }
    Guards::check_built(app.world())
}

pub(super) fn start_once(world: &mut World) {
    if std::mem::replace(&mut world.resource_mut::<AppStage>().started, true) {
        return;
    }
    quiet_caught_panics();
    // Users' systems may call `par_iter`, which panics if Bevy has no pool.
    ComputeTaskPool::get_or_init(TaskPool::default);
    let threads = world.resource::<Pool>().threads();
    world.resource_mut::<Jobs>().set_threads(threads - 1);
    FrameBarrier::start(world);

    if world.resource::<SimSettings>().overlap {
        overlap::turn_on(world);
    }
    step::guard_fixed_schedules(world);
    states::guard_transitions(world);
    if build_all(world).is_err() {
        return;
    }
    Guards::watch_other_schedules(world);
    Losses::start(world);
    // The driver tells Bevy when to swap its messages, which leaves most apps' schedule empty.
    world.schedule_scope(FixedPostUpdate, |world, schedule| {
        let keep_order = ScheduleCleanupPolicy::RemoveSystemsOnly;
        let _ = schedule.remove_systems_in_set(signal_message_update_system, world, keep_order);
    });

    SharedSpeed::start(world);
    virtual_time::warn_of_own_timestep(world);
    virtual_time::restart_fixed_time(world);
    loading::begin(world);
}

pub(super) fn shut_down_on_exit(world: &mut World) {
    if !world.resource::<Messages<AppExit>>().is_empty() {
        shut_down(world);
    }
}

/// Joins the barrier, raises [`Shutdown`] and ends the journal. A second call does nothing.
pub(crate) fn shut_down(world: &mut World) {
    if std::mem::replace(&mut world.resource_mut::<AppStage>().ended, true) {
        return;
    }
    FrameBarrier::join(world);
    raise(world, Shutdown);
    StepListeners::shut_down(world);
}

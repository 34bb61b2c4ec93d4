//! Start-up, which builds every schedule before the first step, and shutdown.

use bevy_app::{App, AppExit, FixedPostUpdate, PluginsState};
use bevy_ecs::message::signal_message_update_system;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleCleanupPolicy;
use bevy_tasks::{ComputeTaskPool, TaskPool};
use bevy_time::{Time, Virtual};

use super::apply::raise;
use super::driver::Driver;
use super::exact::Stepper;
use super::settings::SimSettings;
use super::{loading, states, step, virtual_time};
use crate::runtime::health::catch::quiet_caught_panics;
use crate::runtime::health::schedules::{BuildError, Guards, build_all};
use crate::runtime::jobs::barrier::FrameBarrier;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::jobs::pool::Pool;
use crate::runtime::state::journal::Recorder;

/// Raised once, between two steps, when the app exits. Barrier jobs have ended by then.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shutdown;

/// Runs the app's first frame, with no step in it.
pub(super) fn start_app(app: &mut App) -> Result<(), BuildError> {
    if !app.world().resource::<Driver>().started {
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
    broken(app.world())
}

pub(crate) fn broken(world: &World) -> Result<(), BuildError> {
    world.resource::<Guards>().broken.clone().map_or(Ok(()), Err)
}

pub(super) fn start_once(world: &mut World) {
    if std::mem::replace(&mut world.resource_mut::<Driver>().started, true) {
        return;
    }
    quiet_caught_panics();
    // Users' systems may call `par_iter`, which panics if Bevy has no pool.
    ComputeTaskPool::get_or_init(TaskPool::default);
    let threads = world.resource::<Pool>().threads();
    world.resource_mut::<Jobs>().set_threads(threads - 1);
    FrameBarrier::start(world);

    step::guard_fixed_schedules(world);
    states::guard_transitions(world);
    if build_all(world).is_err() {
        return;
    }
    // The driver tells Bevy when to swap its messages, which leaves most apps' schedule empty.
    world.schedule_scope(FixedPostUpdate, |world, schedule| {
        let keep_order = ScheduleCleanupPolicy::RemoveSystemsOnly;
        let _ = schedule.remove_systems_in_set(signal_message_update_system, world, keep_order);
    });

    let relative_speed = world.resource::<Time<Virtual>>().relative_speed_f64();
    if relative_speed != 1.0 {
        world.resource_mut::<SimSettings>().speed = relative_speed;
    }
    world.resource_mut::<Driver>().agreed_speed = relative_speed;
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
    if std::mem::replace(&mut world.resource_mut::<Driver>().shut_down, true) {
        return;
    }
    FrameBarrier::join(world);
    raise(world, Shutdown);
    if let Err(error) = Recorder::finish(world) {
        tracing::error!("the journal has no proper end: {error}");
    }
}

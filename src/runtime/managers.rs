//! Managers: named, ordered sets of systems with a life cycle, and managers with a thread.

pub(crate) mod life_cycle;
pub(crate) mod threaded;

use bevy_app::{App, Plugin, RunFixedMainLoop};
use bevy_ecs::prelude::*;

use super::stepping::schedules::FrameSystems;

/// Runs the managers' hooks.
#[derive(Default, Debug)]
pub(crate) struct ManagersPlugin;

impl Plugin for ManagersPlugin {
    fn build(&self, app: &mut App) {
        life_cycle::add_schedules(app);
        app.add_systems(RunFixedMainLoop, life_cycle::update.in_set(FrameSystems::Managers))
            .add_systems(
                RunFixedMainLoop,
                life_cycle::slow_update.in_set(FrameSystems::SlowManagers),
            );
    }
}

//! The runtime, which knows nothing of stations or cities. Each module imports only from those
//! below it in this list.

pub(crate) mod running;

pub(crate) mod managers;

pub(crate) mod stepping;

pub(crate) mod jobs;

pub(crate) mod health;

pub(crate) mod state;

pub(crate) mod sealed;

use bevy_app::{PluginGroup, PluginGroupBuilder};

/// The whole runtime: state, health, jobs, stepping and managers.
///
/// Add it after Bevy's own plugins, if you use any. It replaces the fixed loop, and leaves the
/// runner, the error handler and all schedules outside the simulation as they are.
#[derive(Default, Debug)]
pub struct SimLoopPlugins;

impl PluginGroup for SimLoopPlugins {
    fn build(self) -> PluginGroupBuilder {
        PluginGroupBuilder::start::<Self>()
            .add(state::StatePlugin)
            .add(health::HealthPlugin)
            .add(jobs::JobsPlugin)
            .add(stepping::SteppingPlugin)
            .add(managers::ManagersPlugin)
    }
}

//! The runtime, which knows nothing of stations or cities. Each module imports only from those
//! below it in this list.

pub(crate) mod running;

pub(crate) mod managers;

pub(crate) mod history;

pub(crate) mod journal;

pub(crate) mod stepping;

pub(crate) mod overlap;

pub(crate) mod jobs;

pub(crate) mod pool;

pub(crate) mod command;

pub(crate) mod health;

pub(crate) mod save;

pub(crate) mod unwind;

pub(crate) mod state;

pub(crate) mod input;

pub(crate) mod resources;

pub(crate) mod sealed;

use bevy_app::{PluginGroup, PluginGroupBuilder};

/// The whole runtime: state, saves, health, commands, jobs, stepping, the journal and managers.
///
/// Add it after Bevy's own plugins, if you use any. It replaces the fixed loop, and leaves the
/// runner, the error handler and all schedules outside the simulation as they are.
///
/// ```
/// # use bevy_simloop::prelude::*;
/// let mut app = bevy_app::App::new();
/// app.add_plugins(SimLoopPlugins).run_steps(90)?;
/// assert_eq!(app.world().resource::<SimClock>().elapsed_s(), 1.5);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
#[derive(Default, Debug)]
pub struct SimLoopPlugins;

impl PluginGroup for SimLoopPlugins {
    fn build(self) -> PluginGroupBuilder {
        PluginGroupBuilder::start::<Self>()
            .add(state::StatePlugin)
            .add(unwind::UnwindPlugin)
            .add(save::SavePlugin)
            .add(health::HealthPlugin)
            .add(command::CommandPlugin)
            .add(jobs::JobsPlugin)
            // The journal must note a command before stepping raises the events that follow from
            // it, since their observers may apply further commands.
            .add(journal::JournalPlugin)
            .add(stepping::SteppingPlugin)
            .add(managers::ManagersPlugin)
    }
}

//! Commands: the only way in which the outside changes a world.
//!
//! To follow a command: its type is in the [`registry`]. It waits in the [`queue`] if a thread or a
//! system sent it, or in the [`agenda`] if it is for a later step. Between two steps, [`apply`]
//! reads it, carries it out with panics caught, and tells the layers above.

pub(crate) mod agenda;
pub(crate) mod apply;
pub(crate) mod origin;
pub(crate) mod queue;
pub(crate) mod registry;
pub(crate) mod release;
mod waiting;

use bevy_app::{App, Plugin};

use super::resources::DefaultResources;
use super::save::saved_types::SaveAppExt;
use registry::CommandAppExt;

/// The registry, the queue and the agenda.
#[derive(Default, Debug)]
pub(crate) struct CommandPlugin;

impl Plugin for CommandPlugin {
    fn build(&self, app: &mut App) {
        queue::open(app.world_mut());
        app.ensure_resource::<apply::CommandGate>()
            .save_resource::<agenda::Agenda>("agenda")
            .save_part::<agenda::PlannedEnd>("simloop.last_tick")
            .add_command::<release::Release>();
    }
}

//! The journal: a starting save, then every command with its frame, and a hash now and then.
//!
//! [`record`] is what a journal holds. A [`recording`] listens to commands, loads and steps, and
//! hands the records to its [`output`]. A [`player`] is fed them, and does the same again. The
//! [`recorder`] and [`replay`] are those two with a file.

mod file;
pub(crate) mod later;
mod output;
pub(crate) mod player;
pub(crate) mod record;
pub(crate) mod recorder;
pub(crate) mod recording;
pub(crate) mod replay;

use bevy_app::{App, Plugin};

use super::command::apply::CommandGate;
use super::resources::DefaultResources;
use super::save::restore::Restoring;
use super::stepping::listeners::StepListeners;

/// Keeps recordings and the player informed, whenever one is started.
#[derive(Default, Debug)]
pub(crate) struct JournalPlugin;

impl Plugin for JournalPlugin {
    fn build(&self, app: &mut App) {
        app.ensure_resource::<record::ModelVersion>().ensure_resource::<recording::Recordings>();
        app.resource_or_default::<CommandGate>().listen(recording::note_command);
        app.resource_or_default::<Restoring>().listen(recording::note_load);
        let mut steps = app.resource_or_default::<StepListeners>();
        steps.visit_with(player::visit);
        steps.on_shutdown(recorder::finish_at_shutdown);
        steps.on_shutdown(recording::end_all);
    }
}

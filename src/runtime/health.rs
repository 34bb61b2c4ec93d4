//! Keeps a fault where it is: guards around systems, the list of faults, quarantine, and the
//! profile that the same guards take.

pub(crate) mod board;
pub(crate) mod catch;
pub(crate) mod faults;
mod guard;
pub(crate) mod profile;
pub(crate) mod release;
pub(crate) mod schedules;
mod wrap;

use bevy_app::{App, Plugin};

use super::state::command::CommandAppExt;
use super::state::saved_types::SaveAppExt;

/// Guards, faults, quarantine and the profile.
#[derive(Default, Debug)]
pub(crate) struct HealthPlugin;

impl Plugin for HealthPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<board::Activity>()
            .init_resource::<faults::FaultPolicy>()
            .init_resource::<faults::Faults>()
            .init_resource::<profile::Profile>()
            .init_resource::<release::Releasers>()
            .init_resource::<schedules::Guards>()
            .save_part::<faults::Standing>("quarantine")
            .add_command::<release::Release>();
    }
}

//! Keeps a fault where it is: guards around systems, the list of faults, quarantine, and the
//! profile that the same guards take.

pub(crate) mod activity;
mod clones;
mod conditions;
pub(crate) mod faults;
mod guard;
pub(crate) mod lost;
pub(crate) mod nested;
pub(crate) mod profile;
pub(crate) mod schedules;
pub(crate) mod spans;
pub(crate) mod wrap;

use bevy_app::{App, Plugin};

use super::resources::DefaultResources;
use super::save::restore::Restoring;
use super::save::saved_types::SaveAppExt;
use super::state::id::BeforeClone;
use super::unwind::repair::Repairs;

/// Guards, faults, quarantine and the profile.
#[derive(Default, Debug)]
pub(crate) struct HealthPlugin;

impl Plugin for HealthPlugin {
    fn build(&self, app: &mut App) {
        app.ensure_resource::<activity::Activity>()
            .ensure_resource::<clones::UnfinishedClone>()
            .insert_resource(BeforeClone(clones::before_clone))
            .ensure_resource::<conditions::FailedConditions>()
            .ensure_resource::<faults::FaultPolicy>()
            .ensure_resource::<faults::Faults>()
            .ensure_resource::<lost::Losses>()
            .ensure_resource::<profile::Profile>()
            .ensure_resource::<schedules::Guards>()
            .save_part::<faults::SavedFailure>("quarantine");
        app.resource_or_default::<Restoring>().report_with(faults::report_load);
        app.resource_or_default::<Repairs>().after_each(lost::note_panic);
    }
}

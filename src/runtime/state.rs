//! What a simulation's state is: the clock, stable ids, random streams and commands, and the
//! hash, saves and journals made of them. Nothing here reads wall time.

pub(crate) mod clock;
pub(crate) mod command;
pub(crate) mod hash;
pub(crate) mod id;
pub(crate) mod inbox;
pub(crate) mod input;
pub(crate) mod journal;
pub(crate) mod parts;
pub(crate) mod random;
pub(crate) mod save_file;
pub(crate) mod saved_types;
pub(crate) mod snapshot;

use bevy_app::{App, Plugin};
use bevy_ecs::name::Name;

use clock::SimClock;
use id::{SimId, SimIds};
use saved_types::SaveAppExt;

/// The clock, stable ids, random streams, the command registry and the saved parts.
#[derive(Default, Debug)]
pub(crate) struct StatePlugin;

impl Plugin for StatePlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<SimIds>()
            .init_resource::<SimClock>()
            .init_resource::<snapshot::Restoring>()
            .init_resource::<command::CommandRegistry>()
            .init_resource::<journal::ModelVersion>()
            .register_type::<SimClock>()
            .register_type::<SimId>()
            .register_type::<Name>()
            .save_part::<SimClock>("clock")
            .save_resource::<random::Random>("random")
            .transient::<SimId>()
            .add_observer(id::admit_former_preview);
        saved_types::save_bevys_components(app);
        inbox::open(app.world_mut());
    }
}

//! What every simulation's state has: the clock, stable ids and random streams. Nothing here reads
//! wall time.

pub(crate) mod clock;
pub(crate) mod id;
pub(crate) mod random;

use bevy_app::{App, MainScheduleOrder, Plugin};
use bevy_ecs::name::Name;

use super::resources::DefaultResources;
use clock::SimClock;
use id::{SimId, SimIds};

/// The clock and stable ids.
#[derive(Default, Debug)]
pub(crate) struct StatePlugin;

impl Plugin for StatePlugin {
    fn build(&self, app: &mut App) {
        assert!(
            app.world().contains_resource::<MainScheduleOrder>(),
            "SimLoopPlugins need Bevy's main schedules, which a sub-app or an empty app lacks; \
             add them to an `App::new()`, and run a second simulation with `SimHandle`"
        );
        app.ensure_resource::<SimIds>()
            .ensure_resource::<SimClock>()
            .register_type::<SimClock>()
            .register_type::<SimId>()
            .register_type::<Name>()
            .add_observer(id::admit_former_preview);
    }
}

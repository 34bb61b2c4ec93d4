//! The Pipes phase: the things that stand on pipes, and those that recondition a cell's air.
//!
//! Open valves pool their networks when the phase begins, so every kind reads one state. All that
//! they move are requests, which share a source that runs short.

mod conditioners;
mod pumps;
mod radiator;
mod tank;
mod vents;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::GetTypeRegistration;

pub use conditioners::{Cooler, Recycler, Scrubber};
pub use pumps::{Pump, Regulator, Valve};
pub use radiator::Radiator;
pub use tank::Tank;
pub use vents::Vent;

use super::atmospherics::ATMOSPHERICS;
use super::gas::Atmosphere;
use super::phases::{Phase, Stage};
use super::pipes::{Pipes, SavedPipes};
use super::things::{Thing, ThingAppExt, add_yielding_thing, note_conversion};
use crate::runtime::resources::DefaultResources;
use crate::{Critical, SaveAppExt, Tick};

pub(super) fn plugin(app: &mut App) {
    fn add<T: Thing + GetTypeRegistration>(app: &mut App) {
        app.add_thing::<T>().register_type::<T>();
    }
    add::<Valve>(app);
    add::<Pump>(app);
    add::<Regulator>(app);
    add::<Vent>(app);
    add::<Scrubber>(app);
    add::<Recycler>(app);
    note_conversion::<Recycler>(app, Recycler::conversion);
    add::<Cooler>(app);
    add_yielding_thing::<Radiator>(app, "station.radiator");
    let begin = (pumps::open_valves, pumps::count_regulators, vents::plan_vents).chain();
    let end = (radiator::shed_heat, strain_pipes).chain();
    let passes = (begin.in_set(Stage::Begin(Phase::Pipes)), end.in_set(Stage::End(Phase::Pipes)));
    crate::runtime::save::diff::compare_with(app, "station.pipes", SavedPipes::compare);
    app.add_plugins(tank::plugin)
        .ensure_resource::<Pipes>()
        .ensure_resource::<pumps::RegulatorCounts>()
        .save_part::<SavedPipes>("station.pipes")
        .transient::<vents::Quota>()
        .add_systems(Tick, passes.in_set(ATMOSPHERICS).in_set(Critical));
}

fn strain_pipes(mut pipes: ResMut<Pipes>, mut atmosphere: ResMut<Atmosphere>) {
    pipes.separate();
    pipes.strain(&mut atmosphere);
}

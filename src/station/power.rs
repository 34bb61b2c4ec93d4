//! Electricity: cables, what feeds and joins them, and the manager that shares power out.

mod cables;
mod consumers;
mod coverage;
mod flow;
mod kinds;
mod ledger;
mod share;
mod supply;
mod wiring;

use bevy_app::App;
use bevy_ecs::prelude::*;

pub use cables::Cables;
pub(super) use coverage::Coverage;
pub use kinds::{Battery, Generator, Load, Transformer};
pub use ledger::PowerLedger;
pub use supply::Supply;
pub(super) use wiring::Wiring;

use super::phases::{Phase, Stage};
use super::things::{ThingAppExt, add_passive_thing};
use crate::runtime::resources::DefaultResources;
use crate::{Critical, Manager, ManagerAppExt, ManagerStart, SaveAppExt, Tick, is_host};

/// The manager that shares power out.
pub const ELECTRICITY: Manager = Manager("electricity");

pub(super) fn plugin(app: &mut App) {
    app.add_plugins((supply::plugin, wiring::plugin)).add_thing::<Load>().register_type::<Load>();
    add_passive_thing::<Generator>(app);
    add_passive_thing::<Battery>(app);
    add_passive_thing::<Transformer>(app);
    // Things can tick as early as the Sky phase, and must know of edits and loads by then.
    let catch_up = (
        wiring::rewire.in_set(Stage::Begin(Phase::Sky)).run_if(is_host),
        wiring::rewire.in_set(Stage::End(Phase::Rooms)),
    );
    let share =
        (wiring::rewire, share::share_power).chain().in_set(Stage::Begin(Phase::Electricity));
    crate::runtime::save::diff::compare_with(app, "station.cables", cables::compare);
    app.ensure_resource::<Cables>()
        .ensure_resource::<PowerLedger>()
        .save_part::<cables::SavedCables>("station.cables")
        .save_part::<PowerLedger>("station.power")
        .save_component::<kinds::Passed>("station.passed")
        .register_type::<kinds::Passed>()
        .add_manager(ELECTRICITY)
        .add_systems(ManagerStart, wiring::rewire.in_set(ELECTRICITY))
        .add_systems(Tick, (catch_up, share).in_set(ELECTRICITY).in_set(Critical));
}

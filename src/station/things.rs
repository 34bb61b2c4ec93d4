//! Atmospheric things: entities that tick in parallel, read a frozen world, and change it only
//! through effects, which are applied in id order or summed exactly.

mod batch;
mod by_vessel;
mod device;
mod dispatch;
mod effects;
mod exchange;
mod finder;
mod grants;
mod keys;
mod kind;
mod names;
mod needs;
mod others;
mod place;
mod quarantine;
mod registry;
mod set_events;
mod settle;
mod spawn;
mod turn;
mod watchers;

use bevy_app::App;

pub(super) use device::clamp_amount;
pub use device::{ARMSTRONG_LIMIT_KPA, Device, Intake};
pub use dispatch::Dispatcher;
pub use effects::{Effect, Port};
pub use finder::ThingFinder;
pub(super) use keys::{Facet, Patch, readings_of};
pub(super) use kind::{Kinds, add_passive_thing, add_yielding_thing, note_conversion};
pub use kind::{Thing, ThingAppExt};
pub(super) use names::Names;
pub use needs::Needs;
pub use others::{Other, Others};
pub use place::{Outlet, Place};
pub use quarantine::Quarantined;
pub(super) use quarantine::{label, quarantine, report};
pub(super) use registry::Able;
pub use registry::{
    Destroying, Newcomer, RegisterError, Registered, ThingWorldExt, Things, Ticking,
};
pub(super) use set_events::check_set_events;
pub use spawn::{RemoveThing, SetThing, SpawnThing};
pub use turn::Turn;
pub(super) use watchers::{is_disabled, touch, watch};

pub(super) fn plugin(app: &mut App) {
    app.add_plugins((
        watchers::plugin,
        registry::plugin,
        keys::plugin,
        place::plugin,
        device::plugin,
        names::plugin,
        finder::plugin,
        quarantine::plugin,
        settle::plugin,
        spawn::plugin,
    ));
}

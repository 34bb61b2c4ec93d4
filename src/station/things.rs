//! Atmospheric things: entities that tick in parallel, read a frozen world, and change it only
//! through effects, which are applied in id order or summed exactly.

mod batch;
mod device;
mod dispatch;
mod duty;
mod effects;
mod keys;
mod kind;
mod names;
mod needs;
mod place;
mod quarantine;
mod registry;
mod settle;
mod spawn;
mod turn;

use bevy_app::App;

pub(super) use device::clamp_amount;
pub use device::{ARMSTRONG_LIMIT_KPA, Device, Intake};
pub use dispatch::Dispatcher;
pub(super) use duty::Duty;
pub use effects::{Effect, Port};
pub(super) use keys::{Facet, Patch, readings_of};
pub(super) use kind::{Kinds, add_passive_thing};
pub use kind::{Thing, ThingAppExt};
pub(super) use names::Names;
pub use needs::Needs;
pub use place::{Outlet, Place};
pub use quarantine::Quarantined;
pub(super) use quarantine::label;
pub use registry::{
    Destroying, Newcomer, RegisterError, Registered, ThingWorldExt, Things, Ticking,
};
pub(super) use registry::{touch, watch};
pub use spawn::{RemoveThing, SetThing, SpawnThing};
pub use turn::Turn;

pub(super) fn plugin(app: &mut App) {
    app.add_plugins((
        registry::plugin,
        keys::plugin,
        place::plugin,
        device::plugin,
        names::plugin,
        quarantine::plugin,
        settle::plugin,
        spawn::plugin,
    ));
}

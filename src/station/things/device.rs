//! What makes a thing draw power, and what it got.

use bevy_app::App;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::keys::{Facet, Patch};
use super::watchers::touch;
use crate::SaveAppExt;
use crate::input::{amount, optional_amount};
use crate::station::gas::DeviceState;

/// At or below this pressure, devices give no heat to their cell.
pub const ARMSTRONG_LIMIT_KPA: f64 = 6.3;

/// Negative numbers and NaN become 0, and nothing is above 1e30.
pub(in crate::station) fn clamp_amount(value: f64) -> f64 {
    if value > 0.0 { value.min(1e30) } else { 0.0 }
}

/// Makes a thing draw power from the cable in its cell. A kind that requires it takes the keys
/// `watts`, `on`, `priority` and `heat_ratio`.
///
/// To change it, insert another, or call [`Turn::switch`](super::Turn::switch). That is what lets
/// a tick skip every device that has not changed.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[component(immutable, on_insert = touch, on_remove = reset_device_state)]
#[require(Intake)]
#[reflect(Component)]
pub struct Device {
    #[serde(deserialize_with = "amount")]
    watts: f64,
    #[serde(deserialize_with = "amount")]
    heat_ratio: f64,
    priority: i32,
    on: bool,
}

impl Default for Device {
    fn default() -> Self {
        Self::new(0.0)
    }
}

impl Device {
    /// A device that is on, has priority 0 and makes no heat. Here and below, an amount that is
    /// negative or NaN counts as 0.
    pub fn new(watts: f64) -> Self {
        Self { watts: clamp_amount(watts), heat_ratio: 0.0, priority: 0, on: true }
    }

    /// Sets what it asks for.
    #[must_use]
    pub fn with_watts(self, watts: f64) -> Self {
        Self { watts: clamp_amount(watts), ..self }
    }

    /// Sets the share of its power that heats its cell.
    #[must_use]
    pub fn with_heat_ratio(self, heat_ratio: f64) -> Self {
        Self { heat_ratio: clamp_amount(heat_ratio), ..self }
    }

    /// Sets its priority. Higher ones are served first.
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Switches it on or off.
    #[must_use]
    pub fn switched(self, on: bool) -> Self {
        Self { on, ..self }
    }

    /// What it asks for while it is on.
    pub fn watts(&self) -> f64 {
        self.watts
    }

    /// The share of its power that heats its cell.
    pub fn heat_ratio(&self) -> f64 {
        self.heat_ratio
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Whether it is switched on.
    pub fn is_on(&self) -> bool {
        self.on
    }

    /// Whether it is on, and either is powered or needs no power.
    pub fn works_with(&self, intake: &Intake) -> bool {
        self.on && (intake.powered || self.watts == 0.0)
    }
}

/// What a [`Device`] got when power was last shared out.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[reflect(Component)]
pub struct Intake {
    pub(in crate::station) received_w: f64,
    pub(in crate::station) powered: bool,
}

impl Intake {
    /// The power that it drew.
    pub fn received_w(&self) -> f64 {
        self.received_w
    }

    /// Whether it was on and got all that it asked for.
    pub fn is_powered(&self) -> bool {
        self.powered
    }
}

#[derive(Deserialize)]
struct DeviceKeys {
    #[serde(default, deserialize_with = "optional_amount")]
    watts: Option<f64>,
    #[serde(default, deserialize_with = "optional_amount")]
    heat_ratio: Option<f64>,
    priority: Option<i32>,
    on: Option<bool>,
}

pub(super) fn plugin(app: &mut App) {
    app.save_component::<Device>("station.device")
        .save_component::<Intake>("station.intake")
        .register_type::<Device>()
        .register_type::<Intake>();
    let keys = &["watts", "heat_ratio", "priority", "on"];
    Facet::add::<Device, DeviceKeys>(app, keys, readings, |keys, _| -> Result<Patch, _> {
        Ok(Box::new(move |thing| {
            let old = thing.get::<Device>().copied().unwrap_or_default();
            thing.insert(Device {
                watts: keys.watts.unwrap_or(old.watts),
                heat_ratio: keys.heat_ratio.unwrap_or(old.heat_ratio),
                priority: keys.priority.unwrap_or(old.priority),
                on: keys.on.unwrap_or(old.on),
            });
        }))
    });
}

fn readings(thing: EntityRef, readings: &mut Map<String, Value>) {
    let intake = thing.get::<Intake>().copied().unwrap_or_default();
    readings.insert("received_w".to_owned(), intake.received_w.into());
    readings.insert("powered".to_owned(), intake.powered.into());
}

/// Makes a thing whose [`Device`] is removed work and give no heat, as a thing without one does.
fn reset_device_state(mut world: DeferredWorld, context: HookContext) {
    if let Some(mut device_state) = world.get_mut::<DeviceState>(context.entity) {
        *device_state = DeviceState::default();
    }
    touch(world, context);
}

//! What makes a thing give power.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::SaveAppExt;
use crate::input::{amount, optional_amount, share};
use crate::station::things::{Facet, Patch, clamp_amount, touch};

/// Makes a thing give power to the cable in its cell. A kind that requires it takes the keys
/// `watts` and `on`. An amount that is negative or NaN counts as 0.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[component(on_add = touch, on_remove = touch)]
#[reflect(Component)]
pub struct Supply {
    #[serde(deserialize_with = "amount")]
    watts: f64,
    #[serde(deserialize_with = "share")]
    strength: f64,
    on: bool,
    pub(super) output_w: f64,
}

impl Default for Supply {
    fn default() -> Self {
        Self::new(0.0)
    }
}

impl Supply {
    /// A supply that is on, and can give all of `watts`.
    pub fn new(watts: f64) -> Self {
        Self { watts: clamp_amount(watts), strength: 1.0, on: true, output_w: 0.0 }
    }

    /// The most that it can ever give.
    pub fn watts(&self) -> f64 {
        self.watts
    }

    /// Changes the most that it can give.
    pub fn set_watts(&mut self, watts: f64) {
        self.watts = clamp_amount(watts);
    }

    /// Sets the share of its watts, from 0 to 1, that it can give now, as sun and wind do.
    pub fn set_strength(&mut self, strength: f64) {
        self.strength = clamp_amount(strength).min(1.0);
    }

    /// Whether it is switched on.
    pub fn is_on(&self) -> bool {
        self.on
    }

    /// Switches it on or off.
    pub fn switch(&mut self, on: bool) {
        self.on = on;
    }

    /// What it can give now.
    pub fn available_w(&self) -> f64 {
        if self.on { self.watts * self.strength } else { 0.0 }
    }

    /// What was drawn from it when power was last shared out.
    pub fn output_w(&self) -> f64 {
        self.output_w
    }
}

#[derive(Deserialize)]
struct SupplyKeys {
    #[serde(default, deserialize_with = "optional_amount")]
    watts: Option<f64>,
    on: Option<bool>,
}

pub(super) fn plugin(app: &mut App) {
    app.save_component::<Supply>("station.supply").register_type::<Supply>();
    Facet::add::<Supply, SupplyKeys>(
        app,
        &["watts", "on"],
        readings,
        |keys, _| -> Result<Patch, _> {
            Ok(Box::new(move |thing| {
                if let Some(mut supply) = thing.get_mut::<Supply>() {
                    supply.watts = keys.watts.unwrap_or(supply.watts);
                    supply.on = keys.on.unwrap_or(supply.on);
                }
            }))
        },
    );
}

fn readings(thing: EntityRef, readings: &mut Map<String, Value>) {
    readings.insert("output_w".to_owned(), thing.get().map(Supply::output_w).into());
}

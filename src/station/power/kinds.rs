//! The kinds of things that draw, give, store and pass on power.

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::supply::Supply;
use crate::InputError;
use crate::input::{amount, optional_amount, share};
use crate::station::things::{Device, Outlet, Thing, clamp_amount, touch};

/// A `load`: a device that does nothing but draw power, a fifth of which is heat by default.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[require(Device = Load::device(0.0))]
#[reflect(Component)]
pub struct Load;

impl Load {
    /// The device of a load of `watts`, to spawn with it.
    pub fn device(watts: f64) -> Device {
        Device::new(watts).with_heat_ratio(0.2)
    }
}

impl Thing for Load {
    const KIND: &'static str = "load";
    const REQUIRED_KEYS: &'static [&'static str] = &["watts"];
    type Needs = ();
}

/// A `generator`: a [`Supply`] that can always give its watts.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[require(Supply)]
#[reflect(Component)]
pub struct Generator;

impl Thing for Generator {
    const KIND: &'static str = "generator";
    const REQUIRED_KEYS: &'static [&'static str] = &["watts"];
    type Needs = ();
}

/// A `battery`. It covers what generators cannot, and charges from their surplus. One with a higher
/// [reserve](Self::with_reserve) than others charges from those too.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[component(on_add = touch, on_remove = touch)]
#[reflect(Component)]
pub struct Battery {
    #[serde(deserialize_with = "amount")]
    capacity_j: f64,
    #[serde(default, deserialize_with = "amount")]
    charge_j: f64,
    #[serde(default, deserialize_with = "optional_amount")]
    max_w: Option<f64>,
    #[serde(default = "lossless", deserialize_with = "share")]
    efficiency: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    reserve: i32,
}

fn is_zero(reserve: &i32) -> bool {
    *reserve == 0
}

fn lossless() -> f64 {
    1.0
}

impl Battery {
    /// A battery with no losses and no limit to its power. An amount out of range counts as the
    /// nearest that is not.
    pub fn new(capacity_j: f64, charge_j: f64) -> Self {
        let capacity_j = clamp_amount(capacity_j);
        Self {
            capacity_j,
            charge_j: clamp_amount(charge_j).min(capacity_j),
            max_w: None,
            efficiency: 1.0,
            reserve: 0,
        }
    }

    /// Limits its power, either way.
    #[must_use]
    pub fn with_max_w(self, max_w: f64) -> Self {
        Self { max_w: Some(clamp_amount(max_w)), ..self }
    }

    /// Sets the share of what it draws that it stores.
    #[must_use]
    pub fn with_efficiency(self, efficiency: f64) -> Self {
        Self { efficiency: clamp_amount(efficiency).min(1.0), ..self }
    }

    /// Sets its reserve, which is 0 at first. A higher reserve charges first, from lower ones too,
    /// and is drawn on last.
    #[must_use]
    pub fn with_reserve(self, reserve: i32) -> Self {
        Self { reserve, ..self }
    }

    /// Its [reserve](Self::with_reserve).
    pub fn reserve(&self) -> i32 {
        self.reserve
    }

    /// What it can hold.
    pub fn capacity_j(&self) -> f64 {
        self.capacity_j
    }

    /// What it holds.
    pub fn charge_j(&self) -> f64 {
        self.charge_j
    }

    /// What it can give, and what it can take, throughout a tick.
    pub(super) fn offers_w(&self, dt_s: f64) -> (f64, f64) {
        let limit = |watts: f64| clamp_amount(watts).min(self.max_w.unwrap_or(f64::MAX));
        let room_j = self.capacity_j - self.charge_j;
        (limit(self.charge_j / dt_s), limit(room_j / self.efficiency / dt_s))
    }

    /// Gives and takes these shares of its offers, and returns the energy that it wastes.
    pub(super) fn exchange(&mut self, discharge: f64, charge: f64, dt_s: f64) -> f64 {
        let (give_w, take_w) = self.offers_w(dt_s);
        let (given_j, taken_j) = (give_w * discharge * dt_s, take_w * charge * dt_s);
        let kept_j = taken_j * self.efficiency;
        self.charge_j = (self.charge_j - given_j + kept_j).min(self.capacity_j).max(0.0);
        taken_j - kept_j
    }
}

impl Thing for Battery {
    const KIND: &'static str = "battery";
    type Needs = ();

    fn check(&self, _: &World) -> Result<(), InputError> {
        let Self { charge_j, capacity_j, .. } = self;
        if charge_j > capacity_j {
            let cause = format!("a charge of {charge_j} J is above the capacity of {capacity_j} J");
            return Err(InputError::new(cause).under("charge_j"));
        }
        Ok(())
    }

    fn readings(&self, _: EntityRef, _: &World) -> Value {
        json!({ "charge_j": self.charge_j })
    }
}

/// A `transformer`: passes power one way, from its cell's network to that of its [`Outlet`].
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[component(on_add = touch, on_remove = touch)]
#[require(Outlet, Passed)]
#[reflect(Component)]
pub struct Transformer {
    #[serde(default, deserialize_with = "optional_amount")]
    max_w: Option<f64>,
}

/// What a transformer passed when power was last shared out. It is a component of its own because
/// each field of [`Transformer`] is a key that a scenario can set.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default)]
#[reflect(Component)]
pub(super) struct Passed {
    pub watts: f64,
}

impl Transformer {
    /// A transformer that passes at most `max_w`. The default has no limit.
    pub fn new(max_w: f64) -> Self {
        Self { max_w: Some(clamp_amount(max_w)) }
    }

    /// The most that it passes, which is infinite if it has no limit.
    pub fn max_w(&self) -> f64 {
        self.max_w.unwrap_or(f64::INFINITY)
    }

    /// What the transformer `thing` passed when power was last shared out.
    pub fn passed_w(thing: EntityRef) -> f64 {
        thing.get::<Passed>().map_or(0.0, |passed| passed.watts)
    }
}

impl Thing for Transformer {
    const KIND: &'static str = "transformer";
    type Needs = ();

    fn readings(&self, thing: EntityRef, _: &World) -> Value {
        json!({ "passed_w": Self::passed_w(thing) })
    }
}

//! The account of electrical energy.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::kinds::Battery;
use crate::station::sum::Sum;
use crate::station::things::{Place, Registered};
use crate::{SavedPart, SimId};

/// The electrical energy since the start: stored = start + added + generated − consumed − lost.
#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct PowerLedger {
    pub(super) generated: Sum,
    pub(super) consumed: Sum,
    pub(super) lost: Sum,
    pub(super) added: Sum,
    /// What the batteries held when power was last shared out. Any change since was an edit.
    pub(super) stored_j: f64,
    pub(super) burned_cables: u64,
}

impl PowerLedger {
    /// What was drawn from generators, panels and turbines.
    pub fn generated_j(&self) -> f64 {
        self.generated.value()
    }

    /// What devices drew.
    pub fn consumed_j(&self) -> f64 {
        self.consumed.value()
    }

    /// What charging wasted.
    pub fn lost_j(&self) -> f64 {
        self.lost.value()
    }

    /// How many cables overload has burned.
    pub fn burned_cables(&self) -> u64 {
        self.burned_cables
    }

    /// What the registered batteries of `world` hold now.
    pub fn stored_j(world: &World) -> f64 {
        let query = world.try_query_filtered::<(&Place, &SimId, &Battery), With<Registered>>();
        let mut batteries: Vec<_> =
            query.map(|mut query| query.iter(world).collect()).unwrap_or_default();
        batteries.sort_unstable_by_key(|&(place, &id, _)| (place.0, id));
        batteries.iter().fold(0.0, |sum, (.., battery)| sum + battery.charge_j())
    }

    /// The charge that came with spawned and changed batteries, less what left with removed ones.
    pub fn added_j(world: &World) -> f64 {
        let ledger = world.resource::<Self>();
        ledger.added.value() + (Self::stored_j(world) - ledger.stored_j)
    }

    /// Makes the batteries' present charge the start.
    pub(in crate::station) fn open(world: &mut World) {
        world.insert_resource(Self { stored_j: Self::stored_j(world), ..Self::default() });
    }
}

impl SavedPart for PowerLedger {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<Self>().filter(|ledger| **ledger != Self::default())
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        world.insert_resource(saved.unwrap_or_default());
    }
}

//! The `tank`, and keeping the pipes' record of it true however it is spawned, moved or removed.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::input::amount;
use crate::station::air_spec::AirSpec;
use crate::station::gas::{Air, Atmosphere};
use crate::station::pipes::Pipes;
use crate::station::readings::air_readings;
use crate::station::things::{
    Place, Registered, Thing, add_passive_thing, clamp_amount, touch, watch,
};
use crate::{Faults, InputError, SimId};

/// A `tank`: volume for the pipe network in its cell. On no pipe, it keeps its gas to itself. When
/// it is despawned or deregistered, its share of the gas is left in its cell, or beside
/// it if that is a wall.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[component(on_insert = touch, on_discard = touch)]
#[reflect(Component)]
pub struct Tank {
    #[serde(deserialize_with = "amount")]
    volume_l: f64,
    /// What to fill it with, in place of what it holds. Once that is done, it is `None`.
    #[serde(default)]
    air: Option<AirSpec>,
}

impl Tank {
    /// An empty tank. A volume that is negative or NaN counts as 0.
    pub fn new(volume_l: f64) -> Self {
        Self { volume_l: clamp_amount(volume_l), air: None }
    }

    /// Fills it when it is registered. The ledger books that gas as added.
    #[must_use]
    pub fn with_air(self, air: AirSpec) -> Self {
        Self { air: Some(air), ..self }
    }

    /// Its volume.
    pub fn volume_l(&self) -> f64 {
        self.volume_l
    }

    fn filling(&self, world: &World) -> Result<Option<Air>, InputError> {
        let table = world.resource::<Atmosphere>().table();
        self.air
            .as_ref()
            .map(|air| air.fill(table, self.volume_l).map_err(|error| error.under("air")))
            .transpose()
    }
}

impl Thing for Tank {
    const KIND: &'static str = "tank";
    type Needs = ();

    fn check(&self, world: &World) -> Result<(), InputError> {
        self.filling(world).map(drop)
    }

    fn readings(&self, thing: EntityRef, world: &World) -> Value {
        let air = thing.get().and_then(|&id| world.resource::<Pipes>().tank_air(id));
        air_readings(world, &air.unwrap_or_default(), self.volume_l)
    }
}

pub(super) fn plugin(app: &mut App) {
    add_passive_thing::<Tank>(app);
    watch::<Tank>(app, |world: &mut DeferredWorld, thing| {
        if let Some(&id) = world.get::<SimId>(thing) {
            world.commands().queue(move |world: &mut World| refit(world, thing, id));
        }
    });
}

/// Makes the pipes' record of a tank agree with its entity, which may have been moved, changed,
/// deregistered or despawned.
fn refit(world: &mut World, entity: Entity, id: SimId) {
    let thing = world.get_entity(entity).ok().filter(|thing| thing.contains::<Registered>());
    let tank = thing.and_then(|thing| thing.get::<Place>().zip(thing.get::<Tank>()));
    let filling = tank.map_or(Ok(None), |(_, tank)| tank.filling(world));
    let (wanted, old) =
        (tank.map(|(at, tank)| (at.0, tank.volume_l)), world.resource::<Pipes>().tank(id));
    if wanted == old && filling == Ok(None) {
        return;
    }
    let mut air = world.resource_mut::<Pipes>().remove_tank(id).unwrap_or_default();
    let mut atmosphere = world.resource_mut::<Atmosphere>();
    if let Ok(Some(new)) = filling {
        atmosphere.ledger_mut().book_removed(&std::mem::replace(&mut air, new));
        atmosphere.ledger_mut().book_added(&new);
    }
    // A tank of no volume holds nothing.
    if let Some((at, _)) = old.filter(|_| wanted.is_none_or(|(_, volume_l)| volume_l == 0.0)) {
        atmosphere.spill(at, &std::mem::take(&mut air));
    }
    if let Some((at, volume_l)) = wanted {
        world.resource_mut::<Pipes>().fit_tank(id, at, volume_l, air);
        world.get_mut::<Tank>(entity).into_iter().for_each(|mut tank| tank.air = None);
    }
    if let Err(error) = filling {
        Faults::report_now(world, &format!("tank {id}"), "its filling", &error.to_string());
    }
}

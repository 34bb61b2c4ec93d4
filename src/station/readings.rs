//! The station's part of the report, and the `sensor`.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::extent::Extent;
use super::gas::{Air, Atmosphere, CELL_VOLUME_L, GasTable};
use super::pipes::Pipes;
use super::power::{Cables, PowerLedger};
use super::things::{Names, Place, Thing, add_passive_thing, readings_of};
use crate::scenario::ScenarioAppExt;

/// A `sensor`: does nothing, and reads the air at its cell.
#[derive(
    Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq,
)]
#[reflect(Component)]
#[serde(default)]
#[non_exhaustive]
pub struct Sensor {
    /// Which air.
    pub reads: Reads,
}

impl Sensor {
    /// A sensor of that air.
    pub fn new(reads: Reads) -> Self {
        Self { reads }
    }
}

/// What a [`Sensor`] reads.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reads {
    /// The air of its cell.
    #[default]
    Cell,
    /// The whole network of the pipe in its cell. With no pipe, it reads empty air.
    Pipe,
}

impl Thing for Sensor {
    const KIND: &'static str = "sensor";
    type Needs = ();

    fn readings(&self, thing: EntityRef, world: &World) -> Value {
        let read = |&Place(at)| match self.reads {
            Reads::Cell => Some((world.resource::<Atmosphere>().air(at), CELL_VOLUME_L)),
            Reads::Pipe => {
                world.resource::<Pipes>().network(at).map(|it| (*it.air(), it.volume_l()))
            }
        };
        let (air, volume_l) = thing.get().and_then(read).unwrap_or_default();
        air_readings(world, &air, volume_l)
    }
}

pub(super) fn plugin(app: &mut App) {
    add_passive_thing::<Sensor>(app);
    for (key, read) in [("gas", gas as fn(&World) -> Value), ("power", power), ("things", things)] {
        app.add_reading(key, move |world| Extent::exists(world).then(|| read(world)));
    }
}

pub(super) fn air_readings(world: &World, air: &Air, volume_l: f64) -> Value {
    let table = world.resource::<Atmosphere>().table();
    json!({
        "pressure_kpa": air.pressure_kpa(table, volume_l),
        "temperature_k": air.temperature_k(table),
        "total_moles": air.total_moles(),
        "moles": moles(table, air),
    })
}

fn moles(table: &GasTable, air: &Air) -> Value {
    table.gases().map(|gas| (table.name(gas), air.moles(gas))).collect()
}

fn gas(world: &World) -> Value {
    let (atmosphere, pipes) = (world.resource::<Atmosphere>(), world.resource::<Pipes>());
    let (totals, ledger) = (atmosphere.totals(), atmosphere.ledger());
    let air = totals.air + pipes.total_air();
    json!({
        "cells": totals.cells,
        "zones": totals.zones,
        "awake_cells": totals.awake_cells,
        "burning_cells": totals.burning_cells,
        "min_pressure_kpa": totals.min_pressure_kpa,
        "max_pressure_kpa": totals.max_pressure_kpa,
        "pipe_networks": pipes.network_count(),
        "burst_pipes": pipes.bursts().len(),
        "moles": moles(atmosphere.table(), &air),
        "total_moles": air.total_moles(),
        "energy_j": air.energy_j(),
        "vented_moles": ledger.vented_moles(),
        "vented_energy_j": ledger.vented_energy_j(),
        "added_moles": ledger.added_moles(),
        "added_energy_j": ledger.added_energy_j(),
        "heat_j": ledger.heat_j(),
        "reaction_j": ledger.reaction_j(),
    })
}

fn power(world: &World) -> Value {
    let ledger = world.resource::<PowerLedger>();
    json!({
        "networks": world.resource::<Cables>().network_count(),
        "generated_j": ledger.generated_j(),
        "consumed_j": ledger.consumed_j(),
        "stored_j": PowerLedger::stored_j(world),
        "lost_j": ledger.lost_j(),
        "added_j": PowerLedger::added_j(world),
        "burned_cables": ledger.burned_cables(),
    })
}

fn things(world: &World) -> Value {
    let mut named: Vec<_> = Names::things(world).collect();
    named.sort_unstable_by_key(|&(_, id, _)| id);
    named
        .into_iter()
        .map(|(name, _, thing)| (name, readings_of(world.entity(thing), world)))
        .collect()
}

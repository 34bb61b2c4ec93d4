//! The station's part of the report, and the `sensor`.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::extent::Extent;
use super::gas::{Air, Atmosphere, CELL_VOLUME_L, FlowModel, GasTable};
use super::pipes::Pipes;
use super::pos::Pos;
use super::power::{Cables, PowerLedger};
use super::things::{Names, Other, Place, Thing, Turn, add_passive_thing, readings_of};
use crate::scenario::{Readings, ScenarioAppExt, splits};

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

    /// The air that it reads at a cell, and the volume of that.
    fn read(&self, at: Pos, atmosphere: &Atmosphere, pipes: &Pipes) -> Option<(Air, f64)> {
        match self.reads {
            Reads::Cell => Some((atmosphere.air(at), CELL_VOLUME_L)),
            Reads::Pipe => pipes.network(at).map(|network| (*network.air(), network.volume_l())),
        }
    }
}

/// A sensor's readings, for another thing in its turn.
impl Other<Sensor> {
    /// The air that it reads.
    pub fn air(&self, turn: &Turn) -> Air {
        self.read(self.pos(), turn.atmosphere(), turn.pipes()).unwrap_or_default().0
    }

    /// The pressure that it reads.
    pub fn pressure_kpa(&self, turn: &Turn) -> f64 {
        let read = self.read(self.pos(), turn.atmosphere(), turn.pipes());
        read.map_or(0.0, |(air, volume_l)| air.pressure_kpa(turn.table(), volume_l))
    }

    /// The temperature that it reads.
    pub fn temperature_k(&self, turn: &Turn) -> f64 {
        self.air(turn).temperature_k(turn.table())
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
        let read = |&Place(at)| self.read(at, world.resource(), world.resource());
        let (air, volume_l) = thing.get().and_then(read).unwrap_or_default();
        let mut readings = air_readings(world, &air, volume_l);
        let atmosphere = world.resource::<Atmosphere>();
        if let Some(&Place(at)) = thing.get().filter(|_| atmosphere.flow() == FlowModel::Finite) {
            readings["wind_m_per_s"] = atmosphere.wind(at).m_per_s().into();
        }
        readings
    }
}

pub(super) fn plugin(app: &mut App) {
    add_passive_thing::<Sensor>(app);
    for (key, read) in [("gas", gas as fn(&World) -> Value), ("power", power), ("things", things)] {
        app.add_reading(key, move |world| Extent::exists(world).then(|| read(world)));
    }
    Readings::add_excerpt(app, "gas", |world, key| if_it_has(key, gas_counters, world));
    Readings::add_excerpt(app, "power", |world, key| if_it_has(key, power_counters, world));
    Readings::add_excerpt(app, "things", things_on_path);
}

fn if_it_has(key: &str, table: fn(&World) -> Value, world: &World) -> Option<Value> {
    Extent::exists(world).then(|| table(world)).filter(|table| table.get(key).is_some())
}

/// Puts the keys of `more` after the first `place` keys of `table`.
fn spliced(table: Value, place: usize, more: Value) -> Value {
    let entries = |table: Value| if let Value::Object(table) = table { table } else { Map::new() };
    let mut all: Vec<_> = entries(table).into_iter().collect();
    all.splice(place..place, entries(more));
    all.into_iter().collect()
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

/// The readings of `gas` that take no pass over the map.
fn gas_counters(world: &World) -> Value {
    let (ledger, pipes) = (world.resource::<Atmosphere>().ledger(), world.resource::<Pipes>());
    json!({
        "pipe_networks": pipes.network_count(),
        "burst_pipes": pipes.bursts().len(),
        "vented_moles": ledger.vented_moles(),
        "vented_energy_j": ledger.vented_energy_j(),
        "added_moles": ledger.added_moles(),
        "added_energy_j": ledger.added_energy_j(),
        "heat_j": ledger.heat_j(),
        "reaction_j": ledger.reaction_j(),
        "wall_heat_j": ledger.wall_heat_j(),
        "radiator_heat_j": ledger.radiator_heat_j(),
    })
}

fn gas(world: &World) -> Value {
    let atmosphere = world.resource::<Atmosphere>();
    let totals = atmosphere.totals();
    let air = totals.air + world.resource::<Pipes>().total_air();
    let rooms = json!({
        "cells": totals.cells,
        "zones": totals.zones,
        "awake_cells": totals.awake_cells,
        "burning_cells": totals.burning_cells,
        "min_pressure_kpa": totals.min_pressure_kpa,
        "max_pressure_kpa": totals.max_pressure_kpa,
    });
    let held = json!({
        "moles": moles(atmosphere.table(), &air),
        "total_moles": air.total_moles(),
        "energy_j": air.energy_j(),
    });
    spliced(spliced(gas_counters(world), 2, held), 0, rooms)
}

/// The readings of `power` that take no pass over the batteries.
fn power_counters(world: &World) -> Value {
    let ledger = world.resource::<PowerLedger>();
    json!({
        "networks": world.resource::<Cables>().network_count(),
        "generated_j": ledger.generated_j(),
        "consumed_j": ledger.consumed_j(),
        "lost_j": ledger.lost_j(),
        "burned_cables": ledger.burned_cables(),
    })
}

fn power(world: &World) -> Value {
    let added = json!({ "added_j": PowerLedger::added_j(world) });
    let stored = json!({ "stored_j": PowerLedger::stored_j(world) });
    spliced(spliced(power_counters(world), 4, added), 3, stored)
}

/// The one thing that `path` begins with, or else the names that it may have meant.
fn things_on_path(world: &World, path: &str) -> Option<Value> {
    let named = splits(path).find_map(|(name, _)| Some((name, Names::get(world, name)?)));
    Extent::exists(world).then(|| match named {
        Some((name, thing)) => json!({ name: readings_of(world.entity(thing), world) }),
        None => {
            let near = Names::near(world, path.split('.').next().unwrap_or_default());
            near.into_iter().map(|name| (name, Map::new())).collect()
        }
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

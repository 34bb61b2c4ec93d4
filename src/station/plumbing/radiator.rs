//! The `radiator`, which passes heat between a pipe network and what is around it.
//!
//! Radiators read the state that the Pipes phase has left. A cell has one pipe, so each network and the
//! cells of its radiators make an [`exchange`] of their own.

mod exchange;

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::input::{amount, share};
use crate::station::gas::{Air, Atmosphere, IN_BALANCE, STEFAN_BOLTZMANN, Tile, Walls};
use crate::station::pipes::Pipes;
use crate::station::pos::Pos;
use crate::station::things::{Place, Thing, Ticking, clamp_amount};
use crate::{SimClock, SimId};
use exchange::{Body, Cell, Exchange, Outside};

/// A `radiator`: in space, its pipe network radiates. It also exchanges heat with any air in its cell,
/// the outside air included.
#[derive(Component, Reflect, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[reflect(Component)]
#[non_exhaustive]
pub struct Radiator {
    /// Its surface.
    #[serde(deserialize_with = "amount")]
    pub area_m2: f64,
    /// How well it radiates, from 0 to 1. It is 0.9 by default.
    #[serde(default = "usual_emissivity", deserialize_with = "share")]
    pub emissivity: f64,
    /// What passes between it and the air. It is 10 by default.
    #[serde(default = "usual_w_per_m2_k", deserialize_with = "amount")]
    pub w_per_m2_k: f64,
}

fn usual_emissivity() -> f64 {
    Walls::default().emissivity
}

fn usual_w_per_m2_k() -> f64 {
    Walls::default().w_per_m2_k
}

impl Radiator {
    /// A radiator of this surface.
    pub fn new(area_m2: f64) -> Self {
        Self { area_m2, emissivity: usual_emissivity(), w_per_m2_k: usual_w_per_m2_k() }
    }

    /// What it joins at `at`, unless it can pass no heat there.
    fn contact(&self, at: Pos, pipes: &Pipes, atmosphere: &Atmosphere) -> Option<Contact> {
        let (table, vessel) = (atmosphere.table(), pipes.vessel(at)?);
        let body = |air: &Air| {
            let read =
                || Body { kelvin: air.temperature_k(table), j_per_k: air.heat_capacity(table) };
            air.takes_heat().then(read)
        };
        let (network, area_m2) = (body(pipes.air_in(vessel))?, clamp_amount(self.area_m2));
        let w_per_k = clamp_amount(area_m2 * self.w_per_m2_k);
        let w_per_k4 = area_m2 * clamp_amount(self.emissivity).min(1.0) * STEFAN_BOLTZMANN;
        let sink = match (atmosphere.tile(at), body(atmosphere.outside())) {
            (Tile::Space, None) => Sink::Outside(Outside { w_per_k4, ..Outside::default() }),
            (Tile::Space, Some(Body { kelvin, .. })) => {
                Sink::Outside(Outside { kelvin, w_per_k, w_per_k4 })
            }
            _ => Sink::Cell(Cell { air: body(&atmosphere.air(at))?, w_per_k }),
        };
        Some(Contact { at, vessel, network, sink })
    }
}

impl Thing for Radiator {
    const KIND: &'static str = "radiator";
    type Needs = ();

    fn readings(&self, thing: EntityRef, world: &World) -> Value {
        let contact = |&Place(at)| self.contact(at, world.resource(), world.resource());
        json!({ "shed_w": thing.get().and_then(contact).map_or(0.0, |contact| contact.shed_w()) })
    }
}

/// Where a radiator's heat goes.
#[derive(Clone, Copy)]
enum Sink {
    Outside(Outside),
    Cell(Cell),
}

/// A radiator that has gas in its network, and somewhere to pass heat to.
#[derive(Clone, Copy)]
struct Contact {
    at: Pos,
    vessel: u32,
    network: Body,
    sink: Sink,
}

impl Contact {
    /// What it takes from its network at this moment. Across a tiny gap that is nothing, so that a
    /// station in balance sleeps.
    fn shed_w(&self) -> f64 {
        let kelvin = self.network.kelvin;
        let (sink_k, watts) = match self.sink {
            Sink::Outside(outside) => (outside.kelvin, outside.takes_w(kelvin)),
            Sink::Cell(Cell { air, w_per_k }) => (air.kelvin, w_per_k * (kelvin - air.kelvin)),
        };
        if (kelvin - sink_k).abs() > IN_BALANCE * kelvin { watts } else { 0.0 }
    }
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Scratch {
    contacts: Vec<(SimId, Contact)>,
    /// The cells that one network's radiators are in, and where those are.
    cells: Vec<Cell>,
    places: Vec<Pos>,
}

pub(super) fn shed_heat(
    radiators: Query<(&Radiator, &Place, &SimId), Ticking>,
    (mut pipes, mut atmosphere, clock): (ResMut<Pipes>, ResMut<Atmosphere>, Res<SimClock>),
    mut scratch: Local<Scratch>,
) {
    let Scratch { contacts, cells, places } = &mut *scratch;
    contacts.clear();
    contacts.extend(radiators.iter().filter_map(|(radiator, at, &id)| {
        Some((id, radiator.contact(at.0, &pipes, &atmosphere)?))
    }));
    // The order of the networks shows in no result, since the ledger's sums are exact.
    contacts.sort_unstable_by_key(|(id, contact)| (contact.vessel, contact.at, *id));
    for joined in contacts.chunk_by(|a, b| a.1.vessel == b.1.vessel) {
        if joined.iter().all(|(_, contact)| contact.shed_w() == 0.0) {
            continue;
        }
        let Contact { vessel, network, .. } = joined[0].1;
        let outside = gather(joined, cells, places);
        let exchange = Exchange::solve(network, cells, outside.unwrap_or_default(), clock.tick_s());
        let mut gained_j = pipes.air_in_mut(vessel).warm(exchange.network_gains_j());
        for (cell, &at) in cells.iter().zip(&*places) {
            let joules = exchange.cell_gains_j(cell);
            atmosphere.warm(at, joules);
            gained_j += joules;
        }
        if outside.is_some() {
            atmosphere.ledger_mut().book_radiator_heat(gained_j);
        }
    }
}

/// Adds up a network's radiators by cell, and returns the sum of those in space.
fn gather(
    joined: &[(SimId, Contact)],
    cells: &mut Vec<Cell>,
    places: &mut Vec<Pos>,
) -> Option<Outside> {
    let mut outside = None;
    cells.clear();
    places.clear();
    for &(_, Contact { at, sink, .. }) in joined {
        match (sink, cells.last_mut().filter(|_| places.last() == Some(&at))) {
            (Sink::Cell(cell), Some(same)) => same.w_per_k += cell.w_per_k,
            (Sink::Cell(cell), None) => {
                cells.push(cell);
                places.push(at);
            }
            (Sink::Outside(own), _) => {
                let all =
                    outside.get_or_insert(Outside { kelvin: own.kelvin, ..Outside::default() });
                all.w_per_k += own.w_per_k;
                all.w_per_k4 += own.w_per_k4;
            }
        }
    }
    outside
}

//! The `radiator`, which passes heat between a pipe network and what is around it.
//!
//! All radiators read the state that the Pipes phase has left. Each works on its own part of its
//! network and of its cell, in proportion to what it conducts, and follows the closed form for that
//! part. So together they never overshoot, however long the tick.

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

    /// What it joins at `at`, unless it passes no heat there.
    fn contact(&self, at: Pos, pipes: &Pipes, atmosphere: &Atmosphere) -> Option<Contact> {
        let (table, vessel) = (atmosphere.table(), pipes.vessel(at)?);
        let body = |air: &Air| {
            air.takes_heat().then(|| (air.temperature_k(table), air.heat_capacity(table)))
        };
        let (pipe_k, pipe_j_per_k) = body(pipes.air_in(vessel))?;
        let conducts = clamp_amount(self.w_per_m2_k);
        let radiates = |to_k: f64| {
            let emissivity = clamp_amount(self.emissivity).min(1.0);
            emissivity * STEFAN_BOLTZMANN * (pipe_k * pipe_k + to_k * to_k) * (pipe_k + to_k)
        };
        let (sink, sink_k, w_per_m2_k) = match (atmosphere.tile(at), body(atmosphere.outside())) {
            (Tile::Space, None) => (Sink::Vacuum, 0.0, radiates(0.0)),
            (Tile::Space, Some((air_k, _))) => (Sink::Outside, air_k, conducts + radiates(air_k)),
            _ => {
                let (air_k, j_per_k) = body(&atmosphere.air(at))?;
                (Sink::Cell { j_per_k }, air_k, conducts)
            }
        };
        let (w_per_k, gap_k) = (clamp_amount(self.area_m2 * w_per_m2_k), pipe_k - sink_k);
        let passes = w_per_k > 0.0 && gap_k.abs() > IN_BALANCE * pipe_k;
        passes.then_some(Contact { at, vessel, pipe_j_per_k, sink, gap_k, w_per_k })
    }
}

impl Thing for Radiator {
    const KIND: &'static str = "radiator";
    type Needs = ();

    fn readings(&self, thing: EntityRef, world: &World) -> Value {
        let contact = |&Place(at)| self.contact(at, world.resource(), world.resource());
        let contact = thing.get().and_then(contact);
        json!({ "shed_w": contact.map_or(0.0, |contact| contact.w_per_k * contact.gap_k) })
    }
}

/// Where a radiator's heat goes.
#[derive(Clone, Copy)]
enum Sink {
    Vacuum,
    Outside,
    Cell { j_per_k: f64 },
}

/// A radiator that passes heat in this tick.
#[derive(Clone, Copy)]
struct Contact {
    at: Pos,
    vessel: u32,
    pipe_j_per_k: f64,
    sink: Sink,
    /// How much warmer the network is than the sink, and what the radiator passes for each kelvin of that.
    gap_k: f64,
    w_per_k: f64,
}

impl Contact {
    /// What it takes from its network in `dt_s`, given what all radiators conduct that share that
    /// network, and its cell.
    fn shed_j(&self, dt_s: f64, network_w_per_k: f64, cell_w_per_k: f64) -> f64 {
        // The share of the gap that would close in a second, if the gap stayed as it is.
        let mut rate = network_w_per_k / self.pipe_j_per_k;
        if let Sink::Cell { j_per_k } = self.sink {
            rate += cell_w_per_k / j_per_k;
        }
        let decay = match self.sink {
            Sink::Vacuum => libm::log1p(3.0 * rate * dt_s) / 3.0,
            _ => rate * dt_s,
        };
        let seconds = if decay > 0.0 { -libm::expm1(-decay) / rate } else { dt_s };
        self.w_per_k * seconds * self.gap_k
    }
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Scratch {
    contacts: Vec<(SimId, Contact)>,
    /// By network, what its radiators conduct.
    w_per_k: Vec<f64>,
}

pub(super) fn shed_heat(
    radiators: Query<(&Radiator, &Place, &SimId), Ticking>,
    (mut pipes, mut atmosphere, clock): (ResMut<Pipes>, ResMut<Atmosphere>, Res<SimClock>),
    mut scratch: Local<Scratch>,
) {
    let Scratch { contacts, w_per_k } = &mut *scratch;
    contacts.clear();
    contacts.extend(radiators.iter().filter_map(|(radiator, at, &id)| {
        Some((id, radiator.contact(at.0, &pipes, &atmosphere)?))
    }));
    contacts.sort_unstable_by_key(|(id, contact)| (contact.at, *id));
    w_per_k.clear();
    for (_, contact) in &*contacts {
        w_per_k.resize(w_per_k.len().max(contact.vessel as usize + 1), 0.0);
        w_per_k[contact.vessel as usize] += contact.w_per_k;
    }
    for in_cell in contacts.chunk_by(|a, b| a.1.at == b.1.at) {
        let cell_w_per_k = in_cell.iter().map(|(_, contact)| contact.w_per_k).sum();
        for (_, contact) in in_cell {
            let network_w_per_k = w_per_k[contact.vessel as usize];
            let shed_j = contact.shed_j(clock.tick_s(), network_w_per_k, cell_w_per_k);
            let gained_j = pipes.air_in_mut(contact.vessel).warm(-shed_j);
            match contact.sink {
                Sink::Cell { .. } => atmosphere.warm(contact.at, -gained_j),
                _ => atmosphere.ledger_mut().book_radiator_heat(gained_j),
            }
        }
    }
}

//! The Electricity phase. It reads every supply and demand once and solves the flow. Then it
//! charges batteries, strains cables, tells devices what they got, and books all of that in the
//! ledger.

use bevy_ecs::prelude::*;

use super::cables::Cables;
use super::consumers::{Devices, SLACK};
use super::flow::{self, Demand, Network, Reserve};
use super::kinds::{Battery, Passed, Transformer};
use super::ledger::PowerLedger;
use super::supply::Supply;
use super::wiring::{Source, Wiring};
use crate::SimClock;
use crate::station::pos::Pos;

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Scratch {
    networks: Vec<Network>,
    demands: Vec<Demand>,
    reserves: Vec<Reserve>,
    /// The same, each with its network in the upper half and its index in the lower.
    reserve_order: Vec<u64>,
    sorted_reserves: Vec<Reserve>,
    links: Vec<flow::Transformer>,
    overloaded: Vec<Pos>,
}

pub(super) fn share_power(
    (mut wiring, mut cables, mut ledger): (ResMut<Wiring>, ResMut<Cables>, ResMut<PowerLedger>),
    (mut supplies, mut batteries): (Query<&mut Supply>, Query<&mut Battery>),
    (mut transformers, mut devices): (Query<(&Transformer, &mut Passed)>, Devices),
    (clock, mut scratch): (Res<SimClock>, Local<Scratch>),
) {
    let (wiring, ledger, dt_s) = (&mut *wiring, &mut *ledger, clock.tick_s());
    let Scratch { networks, demands, reserves, reserve_order, sorted_reserves, links, overloaded } =
        &mut *scratch;
    networks.clear();
    networks.resize(wiring.weakest.len(), Network::default());
    for &Source { thing, network, .. } in &wiring.supplies {
        if let Some((network, supply)) = network.zip(supplies.get(thing).ok()) {
            networks[network as usize].generation_w += supply.available_w();
        }
    }
    // The lowest reserve is no reserve at all, which keeps most stations on the shortest path.
    let lowest_reserve = {
        let listed = wiring.batteries.iter().filter_map(|source| batteries.get(source.thing).ok());
        listed.map(Battery::reserve).min().unwrap_or(0)
    };
    let mut stored_j = 0.0;
    reserves.clear();
    for &Source { thing, network, .. } in &wiring.batteries {
        let Ok(battery) = batteries.get(thing) else { continue };
        stored_j += battery.charge_j();
        let Some(network) = network else { continue };
        let (discharge_w, charge_w) = battery.offers_w(dt_s);
        if battery.reserve() == lowest_reserve {
            networks[network as usize].discharge_w += discharge_w;
            networks[network as usize].charge_w += charge_w;
        } else {
            reserves.push(Reserve { network, rank: battery.reserve(), discharge_w, charge_w });
        }
    }
    reserve_order.clear();
    reserve_order.extend((0..).zip(&*reserves).map(|(at, own)| u64::from(own.network) << 32 | at));
    reserve_order.sort_unstable();
    sorted_reserves.clear();
    sorted_reserves.extend(reserve_order.iter().map(|&key| reserves[key as u32 as usize]));
    ledger.added.add(stored_j - std::mem::take(&mut ledger.stored_j));
    links.clear();
    links.extend(wiring.transformers.iter().filter_map(|source| {
        let (from, to) = source.network.zip(source.outlet)?;
        let (transformer, _) = transformers.get(source.thing).ok()?;
        Some(flow::Transformer { from, to, max_w: transformer.max_w() })
    }));
    wiring.consumers.list_demands(demands);

    wiring.flow.solve(networks, demands, sorted_reserves, links);
    wiring.solved = true;

    let flow = &wiring.flow;
    let generated =
        (0..).zip(networks.iter()).map(|(at, network)| network.generation_w * flow.generation(at));
    ledger.generated.add(generated.sum::<f64>() * dt_s);
    for &Source { thing, network, .. } in &wiring.supplies {
        if let Ok(mut supply) = supplies.get_mut(thing) {
            supply.output_w =
                network.map_or(0.0, |network| supply.available_w() * flow.generation(network));
        }
    }
    for &Source { thing, network, .. } in &wiring.batteries {
        let Ok(mut battery) = batteries.get_mut(thing) else { continue };
        if let Some(network) = network {
            let (discharge, charge) = match battery.reserve() {
                rank if rank == lowest_reserve => (flow.discharge(network), flow.charge(network)),
                rank => flow.reserve(network, rank),
            };
            ledger.lost.add(battery.exchange(discharge, charge, dt_s));
        }
        ledger.stored_j += battery.charge_j();
    }
    let mut passed_w = flow.passed_w().iter().copied();
    for &Source { thing, network, outlet, .. } in &wiring.transformers {
        if let Ok((_, mut passed)) = transformers.get_mut(thing) {
            passed.watts = network.zip(outlet).and_then(|_| passed_w.next()).unwrap_or(0.0);
        }
    }
    overloaded.clear();
    overloaded.extend(wiring.weakest.iter().zip(flow.carried_w()).filter_map(
        |(weakest, &carried_w)| {
            weakest.filter(|(rating_w, _)| carried_w > rating_w * (1.0 + SLACK)).map(|(_, at)| at)
        },
    ));
    overloaded.sort_unstable();
    cables.forget_edits();
    ledger.burned_cables += cables.strain(overloaded);
    ledger.consumed.add(wiring.consumers.serve(flow, &mut devices, dt_s) * dt_s);
}

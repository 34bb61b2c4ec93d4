//! The Electricity phase: one reading of every supply and demand, and what follows from it.

use bevy_ecs::prelude::*;

use super::cables::Cables;
use super::flow::{self, Network};
use super::kinds::{Battery, Passed, Transformer};
use super::ledger::PowerLedger;
use super::supply::Supply;
use super::wiring::{IDLE, Wiring, duty_of};
use crate::station::pos::Pos;
use crate::station::things::{Device, Duty, Intake};
use crate::{Preview, SimClock};

/// The share of an amount by which rounding may miss it.
const SLACK: f64 = 1e-9;

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Scratch {
    networks: Vec<Network>,
    links: Vec<flow::Transformer>,
    overloaded: Vec<Pos>,
}

type Devices<'w, 's> =
    Query<'w, 's, (&'static Device, &'static mut Intake, &'static mut Duty), Without<Preview>>;

pub(super) fn share_power(
    (mut wiring, mut cables, mut ledger): (ResMut<Wiring>, ResMut<Cables>, ResMut<PowerLedger>),
    (mut supplies, mut batteries): (Query<&mut Supply>, Query<&mut Battery>),
    (mut transformers, mut devices): (Query<(&Transformer, &mut Passed)>, Devices),
    (clock, mut scratch): (Res<SimClock>, Local<Scratch>),
) {
    let (wiring, ledger, dt_s) = (&mut *wiring, &mut *ledger, clock.tick_s());
    let Scratch { networks, links, overloaded } = &mut *scratch;
    networks.clear();
    networks.resize(wiring.weakest.len(), Network::default());
    for &(thing, network) in &wiring.supplies {
        if let Some((network, supply)) = network.zip(supplies.get(thing).ok()) {
            networks[network as usize].generation_w += supply.available_w();
        }
    }
    let mut stored_j = 0.0;
    for &(thing, network) in &wiring.batteries {
        let Ok(battery) = batteries.get(thing) else { continue };
        stored_j += battery.charge_j();
        if let Some(network) = network.map(|it| &mut networks[it as usize]) {
            let (give_w, take_w) = battery.offers_w(dt_s);
            network.discharge_w += give_w;
            network.charge_w += take_w;
        }
    }
    ledger.added.add(stored_j - std::mem::take(&mut ledger.stored_j));
    links.clear();
    links.extend(wiring.transformers.iter().filter_map(|&(thing, ends)| {
        let ((from, to), (transformer, _)) = ends.zip(transformers.get(thing).ok())?;
        Some(flow::Transformer { from, to, max_w: transformer.max_w() })
    }));

    wiring.flow.solve(networks, &wiring.demands, links);

    let flow = &wiring.flow;
    let generated =
        (0..).zip(networks.iter()).map(|(at, it)| it.generation_w * flow.generation(at));
    ledger.generated.add(generated.sum::<f64>() * dt_s);
    for &(thing, network) in &wiring.supplies {
        if let Ok(mut supply) = supplies.get_mut(thing) {
            supply.output_w = network.map_or(0.0, |it| supply.available_w() * flow.generation(it));
        }
    }
    for &(thing, network) in &wiring.batteries {
        let Ok(mut battery) = batteries.get_mut(thing) else { continue };
        if let Some(network) = network {
            ledger.lost.add(battery.exchange(flow.discharge(network), flow.charge(network), dt_s));
        }
        ledger.stored_j += battery.charge_j();
    }
    let mut passed_w = flow.passed_w().iter().copied();
    for &(thing, ends) in &wiring.transformers {
        if let Ok((_, mut passed)) = transformers.get_mut(thing) {
            passed.watts = ends.and_then(|_| passed_w.next()).unwrap_or(0.0);
        }
    }
    overloaded.clear();
    overloaded.extend(wiring.weakest.iter().zip(flow.carried_w()).filter_map(
        |(weakest, &carried_w)| {
            weakest.filter(|(rating_w, _)| carried_w > rating_w * (1.0 + SLACK)).map(|(_, at)| at)
        },
    ));
    overloaded.sort_unstable();
    ledger.burned_cables += cables.strain(overloaded);
    ledger.consumed.add(serve_devices(wiring, &mut devices, dt_s) * dt_s);
}

/// Tells the devices what they get, unless that is as before, and returns the sum.
fn serve_devices(wiring: &mut Wiring, devices: &mut Devices, dt_s: f64) -> f64 {
    let Wiring { demands, told, all_told, flow, .. } = wiring;
    told.resize(demands.len(), 0.0);
    let mut consumed_w = 0.0;
    for (demand, told) in demands.iter().zip(told.iter_mut()) {
        let share = flow.served(demand.network, demand.priority);
        *all_told &= std::mem::replace(told, share) == share;
        consumed_w += demand.watts * share;
    }
    if !std::mem::replace(all_told, true) {
        devices.iter_mut().for_each(|(device, mut intake, mut duty)| {
            let share = told.get(intake.demand as usize).copied().unwrap_or(0.0);
            let powered = intake.demand != IDLE && (share >= 1.0 - SLACK || device.watts() == 0.0);
            intake.set_if_neq(Intake { received_w: device.watts() * share, powered, ..*intake });
            *duty.bypass_change_detection() = duty_of(device, &intake, dt_s);
        });
    }
    consumed_w
}

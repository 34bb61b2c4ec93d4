//! What is on which network. It is a cache: it follows from the cables and the things, and is
//! built again only after one of them has changed.
//!
//! Networks are numbered by their first cables, and things are listed by place, so no sum depends
//! on the order of edits or of spawning.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;

use super::cables::Cables;
use super::flow::{Demand, PowerFlow};
use super::kinds::{Battery, Transformer};
use super::supply::Supply;
use crate::station::pos::Pos;
use crate::station::things::{Device, Duty, Intake, Outlet, Place, Registered, Ticking, watch};
use crate::{Preview, SimClock, SimId};

/// In place of a demand: a device that is off, or doesn't tick.
pub(super) const IDLE: u32 = u32::MAX;
/// In place of a demand: a device that is on, with no cable.
pub(super) const UNCABLED: u32 = u32::MAX - 1;

#[derive(Resource, Default)]
pub(in crate::station) struct Wiring {
    things_wired: bool,
    /// From the cables' labels to the numbers used here.
    numbers: Vec<u32>,
    /// By network: its weakest cable and that one's rating, if any can burn.
    pub(super) weakest: Vec<Option<(f64, Pos)>>,
    /// One for each network and priority, in that order.
    pub(super) demands: Vec<Demand>,
    /// The share of each demand that was served, and whether every device knows its own.
    pub(super) told: Vec<f64>,
    pub(super) all_told: bool,
    /// Things that don't tick, or have no cable, are on no network.
    pub(super) supplies: Vec<(Entity, Option<u32>)>,
    pub(super) batteries: Vec<(Entity, Option<u32>)>,
    pub(super) transformers: Vec<(Entity, Option<(u32, u32)>)>,
    pub(super) flow: PowerFlow,
}

impl Wiring {
    fn network(&self, cables: &Cables, at: Pos) -> Option<u32> {
        self.numbers.get(cables.lattice.network(at)? as usize).copied()
    }

    /// What the network of a cable carried in the last tick, and the share of its demand that was
    /// met. After an edit it is unknown until the next tick.
    pub fn load(&self, cables: &Cables, at: Pos) -> Option<(f64, f64)> {
        let solved = cables.wired && self.all_told;
        let network = self.network(cables, at).filter(|_| solved)?;
        let first = self.demands.partition_point(|demand| demand.network < network);
        let own = self.demands[first..].iter().zip(&self.told[first..]);
        let (asked, served) = (own.take_while(|(demand, _)| demand.network == network))
            .fold((0.0, 0.0), |sums, (demand, share)| {
                (sums.0 + demand.watts, sums.1 + demand.watts * share)
            });
        let carried_w = *self.flow.carried_w().get(network as usize)?;
        Some((carried_w, if asked > 0.0 { served / asked } else { 1.0 }))
    }

    fn number_networks(&mut self, cables: &Cables) {
        let in_order = cables.lattice.networks_in_order();
        self.numbers.resize(cables.lattice.labels(), 0);
        (0..).zip(&in_order).for_each(|(number, &label)| self.numbers[label as usize] = number);
        self.weakest = vec![None; in_order.len()];
        for (at, label, rating_w) in cables.lattice.cells().filter(|cell| cell.2.is_finite()) {
            let weakest = &mut self.weakest[self.numbers[label as usize] as usize];
            if weakest.is_none_or(|so_far| (rating_w, at) < so_far) {
                *weakest = Some((rating_w, at));
            }
        }
    }
}

pub(super) fn plugin(app: &mut App) {
    fn unwire(world: &mut DeferredWorld, _: Entity) {
        world.resource_mut::<Wiring>().things_wired = false;
    }
    app.init_resource::<Wiring>();
    watch::<Device>(app, unwire);
    watch::<Supply>(app, unwire);
    watch::<Battery>(app, unwire);
    watch::<Transformer>(app, unwire);
}

type Placed<'w, 's, F> =
    Query<'w, 's, (&'static Place, &'static SimId, Entity), (F, Without<Preview>)>;

pub(super) fn rewire(
    (mut wiring, mut cables): (ResMut<Wiring>, ResMut<Cables>),
    mut devices: Query<(Entity, &Place, &Device, &mut Intake, &mut Duty), Without<Preview>>,
    (supplies, batteries): (Placed<With<Supply>>, Placed<(With<Battery>, With<Registered>)>),
    (transformers, outlets): (Placed<With<Transformer>>, Query<&Outlet>),
    (ticking, clock): (Query<(), Ticking>, Res<SimClock>),
) {
    if wiring.things_wired && cables.wired {
        return;
    }
    let wiring = &mut *wiring;
    if !cables.wired {
        wiring.number_networks(&cables);
    }
    (wiring.things_wired, cables.wired) = (true, true);

    let network = |thing, at| wiring.network(&cables, at).filter(|_| ticking.contains(thing));
    let on_one = |(thing, at)| (thing, network(thing, at));
    let between = |(thing, at)| {
        let outlet = outlets.get(thing).ok();
        (thing, network(thing, at).zip(outlet.and_then(|outlet| network(thing, outlet.0))))
    };
    let supplies = by_place(supplies.iter()).map(on_one).collect();
    let batteries = by_place(batteries.iter()).map(on_one).collect();
    let transformers = by_place(transformers.iter()).map(between).collect();
    (wiring.supplies, wiring.batteries, wiring.transformers) = (supplies, batteries, transformers);

    let mut asked = Vec::new();
    for (thing, place, device, mut intake, _) in &mut devices {
        let demand = &mut intake.bypass_change_detection().demand;
        *demand = match wiring.network(&cables, place.0) {
            _ if !device.is_on() || !ticking.contains(thing) => IDLE,
            None => UNCABLED,
            Some(network) => {
                asked.push((network, device.priority(), device.watts().to_bits()));
                network
            }
        };
    }
    asked.sort_unstable();
    let alike = asked.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(|alike| Demand {
        network: alike[0].0,
        priority: alike[0].1,
        watts: alike.iter().map(|it| f64::from_bits(it.2)).sum(),
    });
    wiring.demands = alike.collect();
    wiring.all_told = false;
    for (_, _, device, mut intake, mut duty) in &mut devices {
        let intake = intake.bypass_change_detection();
        if intake.demand < UNCABLED {
            let own = (intake.demand, device.priority());
            intake.demand =
                wiring.demands.partition_point(|it| (it.network, it.priority) < own) as u32;
        }
        *duty = duty_of(device, intake, clock.tick_s());
    }
}

fn by_place<'a>(
    things: impl Iterator<Item = (&'a Place, &'a SimId, Entity)>,
) -> impl Iterator<Item = (Entity, Pos)> {
    let mut things: Vec<_> = things.map(|(place, &id, thing)| (place.0, id, thing)).collect();
    things.sort_unstable_by_key(|&(at, id, _)| (at, id));
    things.into_iter().map(|(at, _, thing)| (thing, at))
}

pub(super) fn duty_of(device: &Device, intake: &Intake, dt_s: f64) -> Duty {
    let heats = intake.powered && intake.demand < UNCABLED;
    let heat_j = if heats { intake.received_w * device.heat_ratio() * dt_s } else { 0.0 };
    Duty::new(device.is_on(), device.works_with(intake), heat_j)
}

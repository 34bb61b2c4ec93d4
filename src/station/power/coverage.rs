//! How well each cable was supplied when power was last shared out, for the map.
//!
//! It is worked out from the things, on the cables as they were at that time. So an edit while
//! paused changes its own cell alone, and the next tick shows what follows from it.

use std::collections::HashMap;

use bevy_ecs::prelude::*;
use bevy_ecs::query::ReadOnlyQueryData;

use super::cables::Cables;
use super::kinds::{Battery, Transformer};
use super::supply::Supply;
use crate::station::pos::Pos;
use crate::station::things::{Device, Intake, Outlet, Place, Ticking};

/// What one network was asked for and gave.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::station) struct Service {
    asked_w: f64,
    received_w: f64,
    /// Whether a supply or a charged battery reaches it, directly or through transformers.
    fed: bool,
}

impl Service {
    /// Whether the network has any power to give.
    pub fn is_live(self) -> bool {
        self.fed || self.received_w > 0.0
    }

    /// The share of the demand that was met. With no demand, it is 1 if the network is live.
    pub fn served(self) -> f64 {
        match self.asked_w > 0.0 {
            true => (self.received_w / self.asked_w).min(1.0),
            false => f64::from(u8::from(self.fed)),
        }
    }
}

/// The service of every network. Making it costs in proportion to the things.
pub(in crate::station) struct Coverage<'w> {
    cables: &'w Cables,
    /// If the cables have been edited since, the network that each cable was in.
    before_edits: Option<HashMap<Pos, Pos>>,
    /// By network, which is named by one of its cells.
    services: HashMap<Pos, Service>,
}

impl<'w> Coverage<'w> {
    pub fn of(world: &'w World) -> Self {
        let cables = world.resource::<Cables>();
        let before_edits = cables.networks_before_edits();
        let mut coverage = Self { cables, before_edits, services: HashMap::new() };
        let mut services = HashMap::<Pos, Service>::new();
        let (mut fed, mut outlets) = (Vec::new(), HashMap::<Pos, Vec<Pos>>::new());
        coverage.each::<(&Device, &Intake)>(world, |network, (device, intake)| {
            if device.is_on() {
                let service = services.entry(network).or_default();
                service.asked_w += device.watts();
                service.received_w += intake.received_w();
            }
        });
        coverage.each::<&Supply>(world, |network, supply| {
            fed.extend((supply.available_w() > 0.0).then_some(network));
        });
        coverage.each::<&Battery>(world, |network, battery| {
            let (give_w, _) = battery.offers_w(1.0);
            fed.extend((give_w > 0.0).then_some(network));
        });
        coverage.each::<(&Transformer, &Outlet)>(world, |network, (transformer, outlet)| {
            let to = coverage.network(outlet.0).filter(|_| transformer.max_w() > 0.0);
            outlets.entry(network).or_default().extend(to);
        });
        while let Some(network) = fed.pop() {
            services.entry(network).or_default().fed = true;
            fed.extend(outlets.remove(&network).unwrap_or_default());
        }
        coverage.services = services;
        coverage
    }

    /// The service of the cable at `at`. One that has only just been laid has had none.
    pub fn at(&self, at: Pos) -> Service {
        self.network(at)
            .and_then(|network| self.services.get(&network).copied())
            .unwrap_or_default()
    }

    fn network(&self, at: Pos) -> Option<Pos> {
        match &self.before_edits {
            Some(networks) => networks.get(&at).copied(),
            None => self.cables.network(at),
        }
    }

    /// Visits each ticking thing that has a `D` and stands on a cable, with its network.
    fn each<D: ReadOnlyQueryData>(
        &self,
        world: &World,
        mut visit: impl FnMut(Pos, D::Item<'_, '_>),
    ) {
        let Some(mut things) = world.try_query_filtered::<(&Place, D), Ticking>() else { return };
        for (place, item) in things.iter(world) {
            if let Some(network) = self.network(place.0) {
                visit(network, item);
            }
        }
    }
}

//! What is on which network. It is a cache that follows from the cables and the things. A thing that
//! has changed is listed again by itself, and only an edit of the cables has them all listed.
//!
//! Networks are numbered by their first cables, and things are listed by place, so no sum depends
//! on the order of edits or of spawning.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use bevy_ecs::world::DeferredWorld;

use super::cables::Cables;
use super::consumers::{Consumers, Devices};
use super::flow::PowerFlow;
use super::kinds::{Battery, Passed, Transformer};
use super::supply::Supply;
use crate::runtime::resources::DefaultResources;
use crate::runtime::unwind::repair::Repairs;
use crate::station::pos::Pos;
use crate::station::things::{
    Device, Intake, Outlet, Place, Registered, Ticking, is_disabled, watch,
};
use crate::{Preview, Restored, SimClock, SimId};

/// A supply, a battery or a transformer, with the networks that it is on.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub thing: Entity,
    /// This is `None` if it doesn't tick, or has no cable.
    pub network: Option<u32>,
    /// Likewise, the network that a transformer feeds.
    pub outlet: Option<u32>,
    order: (Pos, SimId),
}

#[derive(Resource, Default)]
pub(in crate::station) struct Wiring {
    /// The length of a tick when all things were last listed, or `None` if they must be again.
    wired_for_s: Option<f64>,
    /// The things that have changed since they were listed. One may be here several times.
    changed_devices: Vec<Entity>,
    changed_sources: Vec<Entity>,
    /// For each label of the cables' lattice, the number that its network has here.
    numbers: Vec<u32>,
    /// For each network, the rating and the position of its weakest cable, if any can burn.
    pub(super) weakest: Vec<Option<(f64, Pos)>>,
    pub(super) consumers: Consumers,
    /// These three are in the order of places, and then of ids.
    pub(super) supplies: Vec<Source>,
    pub(super) batteries: Vec<Source>,
    pub(super) transformers: Vec<Source>,
    pub(super) flow: PowerFlow,
    /// Whether `flow` was solved for the sources as they are listed.
    pub(super) solved: bool,
}

fn network(numbers: &[u32], cables: &Cables, at: Pos) -> Option<u32> {
    numbers.get(cables.lattice.network(at)? as usize).copied()
}

impl Wiring {
    /// What the network of a cable carried in the last tick. After an edit it is unknown until the
    /// next tick.
    pub fn carried_w(&self, cables: &Cables, at: Pos) -> Option<f64> {
        let solved = cables.wired && self.solved && self.consumers.are_served();
        let network = network(&self.numbers, cables, at).filter(|_| solved)?;
        self.flow.carried_w().get(network as usize).copied()
    }

    /// Adds a thing to one of the lists of changes. They cannot grow without bound while no tick
    /// runs, because past some length it is as cheap to list all things.
    fn note_change(&mut self, thing: Entity, list: fn(&mut Self) -> &mut Vec<Entity>) {
        let sources = self.supplies.len() + self.batteries.len() + self.transformers.len();
        let most = 2 * (self.consumers.len() + sources) + 1024;
        if list(self).len() >= most {
            self.wired_for_s = None;
        } else if list(self).last() != Some(&thing) {
            list(self).push(thing);
        }
    }

    fn number_networks(&mut self, cables: &Cables) {
        let in_order = cables.lattice.networks_in_order();
        self.numbers.resize(cables.lattice.labels(), 0);
        (0..).zip(&in_order).for_each(|(number, &label)| self.numbers[label as usize] = number);
        self.weakest = in_order.iter().map(|&label| cables.lattice.weakest(label)).collect();
    }
}

pub(super) fn plugin(app: &mut App) {
    app.ensure_resource::<Wiring>();
    watch::<Device>(app, note_device);
    watch::<Supply>(app, note_source);
    watch::<Battery>(app, note_source);
    watch::<Transformer>(app, note_source);
    // A load tells no watcher, and a panic may have kept one from being told.
    app.add_observer(|_: On<Restored>, mut wiring: ResMut<Wiring>| wiring.wired_for_s = None);
    app.resource_or_default::<Repairs>()
        .after_each(|world, _| world.resource_mut::<Wiring>().wired_for_s = None);
}

fn note_device(world: &mut DeferredWorld, thing: Entity) {
    world.resource_mut::<Wiring>().note_change(thing, |wiring| &mut wiring.changed_devices);
    // Power is shared out by queries, which would leave a disabled thing with its last readings.
    if is_disabled(world, thing) {
        world.get_mut::<Intake>(thing).into_iter().for_each(|mut got| *got = Intake::default());
    }
}

fn note_source(world: &mut DeferredWorld, thing: Entity) {
    world.resource_mut::<Wiring>().note_change(thing, |wiring| &mut wiring.changed_sources);
    if is_disabled(world, thing) {
        world.get_mut::<Supply>(thing).into_iter().for_each(|mut supply| supply.output_w = 0.0);
        world.get_mut::<Passed>(thing).into_iter().for_each(|mut passed| passed.watts = 0.0);
    }
}

type Placed<'w, 's, F> = Query<'w, 's, Entity, (With<Place>, F, Without<Preview>)>;

/// The things that have to do with power.
#[derive(SystemParam)]
pub(super) struct Wired<'w, 's> {
    devices: Devices<'w, 's>,
    supplies: Placed<'w, 's, With<Supply>>,
    batteries: Placed<'w, 's, (With<Battery>, With<Registered>)>,
    transformers: Placed<'w, 's, With<Transformer>>,
    places: Query<'w, 's, (&'static Place, &'static SimId, Option<&'static Outlet>)>,
    ticking: Query<'w, 's, &'static Place, Ticking>,
}

/// Brings the wiring up to date with the cables and the things.
pub(super) fn rewire(
    (mut wiring, mut cables): (ResMut<Wiring>, ResMut<Cables>),
    mut things: Wired,
    clock: Res<SimClock>,
) {
    let (wiring, dt_s) = (&mut *wiring, clock.tick_s());
    if !cables.wired {
        wiring.number_networks(&cables);
        (wiring.wired_for_s, cables.wired) = (None, true);
    }
    if wiring.wired_for_s.replace(dt_s) != Some(dt_s) || wiring.consumers.is_cluttered() {
        things.note_all(wiring);
    }
    if !wiring.changed_sources.is_empty() {
        things.list_sources(wiring, &cables);
    }
    let Wiring { changed_devices, consumers, numbers, .. } = wiring;
    for thing in changed_devices.drain(..) {
        let Ok((_, device, intake, mut device_state)) = things.devices.get_mut(thing) else {
            consumers.strike(thing);
            continue;
        };
        match things.ticking.get(thing) {
            Ok(place) => consumers.list(thing, place.0, device, |at| network(numbers, &cables, at)),
            Err(_) => consumers.strike(thing),
        }
        consumers.note_unserved(thing);
        *device_state.bypass_change_detection() = consumers.state_of(thing, device, &intake, dt_s);
    }
}

impl Wired<'_, '_> {
    /// Empties the wiring, and notes every thing as changed.
    fn note_all(&self, wiring: &mut Wiring) {
        wiring.consumers.clear();
        wiring.changed_devices.clear();
        wiring.changed_devices.extend(self.devices.iter().map(|(thing, ..)| thing));
        for list in [&mut wiring.supplies, &mut wiring.batteries, &mut wiring.transformers] {
            list.clear();
        }
        wiring.changed_sources.clear();
        let sources = self.supplies.iter().chain(&self.batteries).chain(&self.transformers);
        wiring.changed_sources.extend(sources);
    }

    /// Lists the changed sources again. It goes once through the others, as every tick does.
    fn list_sources(&self, wiring: &mut Wiring, cables: &Cables) {
        let Wiring { changed_sources: changed, numbers, .. } = wiring;
        changed.sort_unstable();
        changed.dedup();
        let source = |&thing: &Entity| {
            let (place, &id, outlet) = self.places.get(thing).ok()?;
            let network =
                |at| network(numbers, cables, at).filter(|_| self.ticking.contains(thing));
            let outlet = outlet.and_then(|outlet| network(outlet.0));
            Some(Source { thing, network: network(place.0), outlet, order: (place.0, id) })
        };
        let lists: [(_, &dyn Fn(&&Entity) -> bool); 3] = [
            (&mut wiring.supplies, &|&&thing| self.supplies.contains(thing)),
            (&mut wiring.batteries, &|&&thing| self.batteries.contains(thing)),
            (&mut wiring.transformers, &|&&thing| self.transformers.contains(thing)),
        ];
        for (list, belongs) in lists {
            list.retain(|source| changed.binary_search(&source.thing).is_err());
            list.extend(changed.iter().filter(belongs).filter_map(source));
            // This sort merges the few that are new into the run of those that stayed.
            list.sort_by_key(|source| source.order);
        }
        changed.clear();
        wiring.solved = false;
    }
}

//! Which devices draw from which network, and what they ask for together.
//!
//! A device is listed again whenever it changes, at a cost that doesn't depend on the others. The
//! sums are exact, so they are those that listing all devices anew would give.

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;

use super::flow::{Demand, PowerFlow};
use crate::Preview;
use crate::station::gas::DeviceState;
use crate::station::pos::Pos;
use crate::station::sum::ExactSum;
use crate::station::things::{Device, Intake};

/// The share of an amount by which rounding may miss it.
pub(super) const SLACK: f64 = 1e-9;
/// The group of a device that has no cable, or doesn't tick.
const NO_GROUP: u32 = u32::MAX;
/// Going through all devices in their tables costs about as much as looking up one in this many.
const LOOKUP_COST: usize = 4;

pub(super) type Devices<'w, 's> = Query<
    'w,
    's,
    (Entity, &'static Device, &'static mut Intake, &'static mut DeviceState),
    Without<Preview>,
>;

/// The devices of one priority on one network, on or off.
struct Group {
    /// Its watts are those of `watts`, unless `changed`.
    demand: Demand,
    watts: ExactSum,
    changed: bool,
    switched_on: usize,
    members: Vec<Entity>,
    /// The share of their demand that its members were last told of.
    share: f64,
}

/// How a ticking device is listed.
#[derive(Clone, Copy)]
struct Listing {
    thing: Entity,
    at: Pos,
    group: u32,
    /// Its place among the members of its group.
    member: u32,
    on: bool,
    watts: f64,
}

#[derive(Default)]
pub(super) struct Consumers {
    /// By the index of the entity.
    listings: Vec<Option<Listing>>,
    listed: usize,
    groups: Vec<Group>,
    /// The number of the group for a network and a priority.
    numbers: HashMap<(u32, i32), u32>,
    /// The same numbers. All but the newest are in the order of their networks and priorities.
    in_order: Vec<u32>,
    /// The devices that must be told what they get, unless all must.
    unserved: Vec<Entity>,
    all_unserved: bool,
}

impl Consumers {
    /// Forgets every device.
    pub fn clear(&mut self) {
        self.listings.clear();
        self.groups.clear();
        self.numbers.clear();
        self.in_order.clear();
        self.unserved.clear();
        (self.listed, self.all_unserved) = (0, true);
    }

    /// How many devices tick.
    pub fn len(&self) -> usize {
        self.listed
    }

    /// Whether so many groups have lost all their members that it is time to start afresh.
    pub fn is_cluttered(&self) -> bool {
        self.groups.len() > 2 * self.listed + 1024
    }

    /// Whether every device knows what it got from the demands as they are now.
    pub fn are_served(&self) -> bool {
        !self.all_unserved && self.unserved.is_empty()
    }

    fn listing(&self, thing: Entity) -> Option<&Listing> {
        let listing = self.listings.get(thing.index_u32() as usize)?;
        listing.as_ref().filter(|listing| listing.thing == thing)
    }

    /// Lists a ticking device as it is now. `network` finds that of a cell's cable.
    pub fn list(
        &mut self,
        thing: Entity,
        at: Pos,
        device: &Device,
        network: impl FnOnce(Pos) -> Option<u32>,
    ) {
        let stays = |listing: &&Listing| {
            let group = self.groups.get(listing.group as usize);
            listing.at == at && group.is_none_or(|group| group.demand.priority == device.priority())
        };
        let (group, member) = match self.listing(thing).filter(stays).copied() {
            Some(old) => {
                self.count(&old, false);
                (old.group, old.member)
            }
            None => {
                self.strike(thing);
                self.listed += 1;
                network(at).map_or((NO_GROUP, 0), |own| self.join(thing, own, device.priority()))
            }
        };
        let listing =
            Listing { thing, at, group, member, on: device.is_on(), watts: device.watts() };
        self.count(&listing, true);
        let index = thing.index_u32() as usize;
        if index >= self.listings.len() {
            self.listings.resize(index + 1, None);
        }
        self.listings[index] = Some(listing);
    }

    /// Takes a thing off the list, if it is on it.
    pub fn strike(&mut self, thing: Entity) {
        let Some(old) = self.listing(thing).copied() else { return };
        self.count(&old, false);
        self.listings[thing.index_u32() as usize] = None;
        self.listed -= 1;
        if let Some(Group { members, .. }) = self.groups.get_mut(old.group as usize) {
            members.swap_remove(old.member as usize);
            if let Some(moved) = members.get(old.member as usize)
                && let Some(listing) = &mut self.listings[moved.index_u32() as usize]
            {
                listing.member = old.member;
            }
        }
    }

    /// Adds a member to a group, and returns the group's number and the member's place in it.
    fn join(&mut self, thing: Entity, network: u32, priority: i32) -> (u32, u32) {
        let number = *self.numbers.entry((network, priority)).or_insert_with(|| {
            self.groups.push(Group {
                demand: Demand { network, priority, watts: 0.0 },
                watts: ExactSum::default(),
                changed: false,
                switched_on: 0,
                members: Vec::new(),
                share: 0.0,
            });
            self.groups.len() as u32 - 1
        });
        let members = &mut self.groups[number as usize].members;
        members.push(thing);
        (number, members.len() as u32 - 1)
    }

    /// Adds what a device asks for to its group's demand, or takes it out again.
    fn count(&mut self, listing: &Listing, add: bool) {
        if let Some(group) = self.groups.get_mut(listing.group as usize).filter(|_| listing.on) {
            group.watts.add(if add { listing.watts } else { -listing.watts });
            group.switched_on = if add { group.switched_on + 1 } else { group.switched_on - 1 };
            group.changed = true;
        }
    }

    /// Notes that a device has changed, and so must be told what it gets.
    pub fn note_unserved(&mut self, thing: Entity) {
        self.all_unserved |= self.unserved.len() * LOOKUP_COST > self.listed;
        if !self.all_unserved {
            self.unserved.push(thing);
        }
    }

    /// Lists the demand of each group that has a device switched on, by network and priority.
    pub fn list_demands(&mut self, demands: &mut Vec<Demand>) {
        let Self { groups, in_order, .. } = self;
        if in_order.len() < groups.len() {
            in_order.extend(in_order.len() as u32..groups.len() as u32);
            in_order.sort_by_key(|&number| {
                let Demand { network, priority, .. } = groups[number as usize].demand;
                (network, priority)
            });
        }
        demands.clear();
        for &number in &*in_order {
            let group = &mut groups[number as usize];
            if std::mem::take(&mut group.changed) {
                group.demand.watts = group.watts.value();
            }
            demands.extend((group.switched_on > 0).then_some(group.demand));
        }
    }

    /// Tells devices what they get, and returns the power that they draw in all. Only those are
    /// visited that have changed, or whose share has.
    pub fn serve(&mut self, flow: &PowerFlow, devices: &mut Devices, dt_s: f64) -> f64 {
        let mut consumed_w = 0.0;
        for &number in &self.in_order {
            let group = &mut self.groups[number as usize];
            if group.switched_on == 0 {
                continue;
            }
            let share = flow.served(group.demand.network, group.demand.priority);
            consumed_w += group.demand.watts * share;
            if std::mem::replace(&mut group.share, share) != share {
                let count = self.unserved.len() + group.members.len();
                self.all_unserved |= count * LOOKUP_COST > self.listed;
                if !self.all_unserved {
                    self.unserved.extend(&group.members);
                }
            }
        }
        let serve = |(thing, device, mut intake, mut state): (
            _,
            &Device,
            Mut<Intake>,
            Mut<DeviceState>,
        )| {
            let listing = self.listing(thing).filter(|listing| listing.on);
            let group = listing.and_then(|listing| self.groups.get(listing.group as usize));
            let share = group.map_or(0.0, |group| group.share);
            let powered = listing.is_some() && (share >= 1.0 - SLACK || device.watts() == 0.0);
            intake.set_if_neq(Intake { received_w: device.watts() * share, powered });
            *state.bypass_change_detection() = self.state_of(thing, device, &intake, dt_s);
        };
        if self.all_unserved {
            devices.iter_mut().for_each(serve);
        } else {
            for &thing in &self.unserved {
                devices.get_mut(thing).into_iter().for_each(&serve);
            }
        }
        self.unserved.clear();
        self.all_unserved = false;
        consumed_w
    }

    /// Packs what a turn needs to know of a device. Only one that ticks, and is on, cabled and
    /// powered, gives heat.
    #[inline]
    pub fn state_of(
        &self,
        thing: Entity,
        device: &Device,
        intake: &Intake,
        dt_s: f64,
    ) -> DeviceState {
        let draws = self.listing(thing).is_some_and(|own| own.on && own.group != NO_GROUP);
        let heats = intake.powered && draws;
        let heat_j = if heats { intake.received_w * device.heat_ratio() * dt_s } else { 0.0 };
        DeviceState::new(device.is_on(), device.works_with(intake), heat_j)
    }
}

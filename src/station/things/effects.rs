//! What things ask for during a dispatch, as each thread gathers it.

use std::any::TypeId;

use bevy_ecs::prelude::*;

use super::duty::Duty;
use super::place::Berth;
use crate::station::gas::{Air, CellId, HeatSums, Rows};
use crate::station::pos::Pos;
use crate::{Pool, SimId};

/// A change of a thing's own making. It is applied when the thing's phase ends, in id order.
/// Any closure that takes the thing and the world is one.
pub trait Effect: Send + Sync + 'static {
    /// Makes the change. `source` is the thing that asked, which an earlier effect may have
    /// despawned. A panic quarantines it.
    fn apply(self, source: Entity, world: &mut World);
}

impl<F: FnOnce(Entity, &mut World) + Send + Sync + 'static> Effect for F {
    fn apply(self, source: Entity, world: &mut World) {
        self(source, world);
    }
}

/// One end of a [transfer](super::Turn::transfer).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Port {
    /// The air of a cell.
    Cell(Pos),
    /// The network of the pipe in a cell.
    Pipe(Pos),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Vessel {
    Cell(CellId),
    Pipe(u32),
}

impl Vessel {
    pub fn cell(self) -> Option<CellId> {
        if let Self::Cell(cell) = self { Some(cell) } else { None }
    }
}

/// Says whose an effect is, and so where it comes in the order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ticket {
    pub id: SimId,
    pub entity: Entity,
    /// Counts the dispatches of a phase, since an entity can be of several kinds.
    pub pass: u32,
}

/// How a kind is told of its draws.
#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub kind: TypeId,
    pub run: fn(&mut World),
}

#[derive(Clone, Copy)]
pub(super) enum Destination {
    Vessel(Vessel),
    Thing(Answer),
}

/// A request for gas. Only the moles of `air` count, until it is replaced by what is granted.
pub(super) struct Request {
    pub from: Vessel,
    pub to: Destination,
    pub air: Air,
}

pub(super) struct Cooling {
    pub cell: CellId,
    pub joules: f64,
    pub floor_k: f64,
}

pub(super) type Custom = Option<Box<dyn FnOnce(Entity, &mut World) + Send + Sync>>;
pub(super) type Queue<E> = Vec<(Ticket, E)>;

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Queues {
    pub requests: Queue<Request>,
    pub emissions: Queue<(CellId, Air)>,
    pub coolings: Queue<Cooling>,
    pub customs: Queue<Custom>,
    pub panics: Queue<String>,
}

impl Queues {
    /// Drops the effects of the turn that has just panicked, and notes why.
    #[cold]
    pub fn fail(&mut self, ticket: Ticket, message: String) {
        fn drop_last<E>(queue: &mut Queue<E>, ticket: Ticket) {
            while queue.pop_if(|it| it.0 == ticket).is_some() {}
        }
        drop_last(&mut self.requests, ticket);
        drop_last(&mut self.emissions, ticket);
        drop_last(&mut self.coolings, ticket);
        drop_last(&mut self.customs, ticket);
        self.panics.push((ticket, message));
    }

    pub fn is_empty(&self) -> bool {
        self.requests.len() + self.emissions.len() + self.coolings.len() == 0
            && self.customs.len() + self.panics.len() == 0
    }
}

/// The effects of the running phase, by thread. Between phases it is empty.
#[derive(Resource, Default)]
pub(super) struct Effects {
    pub outboxes: Vec<Outbox>,
    /// Holds one kind of heat from each outbox while it is applied.
    pub sums: Vec<HeatSums>,
    /// What draws were granted, in id order.
    pub grants: Queue<(Answer, Air)>,
    /// The number of the next dispatch, while things may be dispatched.
    pub pass: Option<u32>,
}

#[derive(Default)]
pub(super) struct Outbox {
    /// Apart, so that the Armstrong limit is checked once for a cell and not for each device.
    pub device_heat: HeatSums,
    pub other_heat: HeatSums,
    pub queues: Queues,
}

impl Outbox {
    /// Not generic, so that it is compiled once for all kinds.
    pub fn add_doses(&mut self, pool: &Pool, rows: Rows<Berth, Duty>) {
        self.device_heat.add_doses(pool, rows);
    }
}

/// A place in one of the threads' queues. Sorting these puts effects in order, since one turn's
/// are all on one thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot {
    id: SimId,
    pass: u32,
    pub thread: u32,
    pub index: u32,
}

impl Effects {
    /// Lists the effects of one queue of every thread, in order.
    pub fn order<E>(&self, queue: impl Fn(&Queues) -> &Queue<E>, order: &mut Vec<Slot>) {
        order.clear();
        for (thread, outbox) in (0..).zip(&self.outboxes) {
            let tickets = (0..).zip(queue(&outbox.queues)).map(|(index, it)| (index, it.0));
            order.extend(tickets.map(|(index, Ticket { id, pass, .. })| Slot {
                id,
                pass,
                thread,
                index,
            }));
        }
        order.sort_unstable();
    }

    pub fn request(&self, slot: &Slot) -> &Request {
        &self.outboxes[slot.thread as usize].queues.requests[slot.index as usize].1
    }

    pub fn queues(&mut self, slot: &Slot) -> (&mut Queues, usize) {
        (&mut self.outboxes[slot.thread as usize].queues, slot.index as usize)
    }
}

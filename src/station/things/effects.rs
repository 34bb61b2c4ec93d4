//! What things ask for during a dispatch, as each thread gathers it.
//!
//! Each thread writes only its own [`Outbox`]. Every queued effect carries its [`TurnId`], so
//! effects can be put in an order that doesn't depend on the threads.

use std::any::TypeId;

use bevy_ecs::prelude::*;

use super::place::Place;
use super::turn::Turn;
use crate::SimId;
use crate::station::gas::{Air, CellId, DeviceState, Gas, GasTable, HeatSums, Parcel, Parcels};
use crate::station::pos::Pos;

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

/// A well-mixed volume that gas can be moved from or to: a cell, or a network of pipes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Vessel {
    Cell(CellId),
    Pipe(u32),
}

/// Identifies the turn that asked for an effect, which decides where the effect comes in the order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TurnId {
    pub id: SimId,
    pub entity: Entity,
    /// Counts the dispatches of a phase, since an entity can be of several kinds.
    pub pass: u32,
}

/// What becomes of the draws of one kind, once they are shared out.
#[derive(Clone, Copy)]
pub(super) struct GrantHandler {
    /// Calls `Thing::granted`.
    pub tell: fn(EntityMut, &Air, &mut Turn),
    /// If all that this would do is give the gas back with the first of these turned into the second,
    /// that can be done at the source instead.
    pub converts: Option<(Gas, Gas)>,
}

/// Finds the gas that a kind takes and the one that it gives back, if a table has both.
pub(super) type Conversion = fn(&GasTable) -> Option<(Gas, Gas)>;

#[derive(Clone, Copy)]
pub(super) enum Destination {
    Vessel(Vessel),
    /// The thing that asked, with what its turn in `Thing::granted` reads.
    Thing(GrantHandler, Place, DeviceState),
}

/// A request for gas. Only the moles of its parcel count, until that is replaced by what is granted.
pub(super) struct Request {
    pub from: Vessel,
    pub to: Destination,
}

pub(super) struct Cooling {
    pub cell: CellId,
    pub joules: f64,
    pub floor_k: f64,
}

pub(super) type Custom = Option<Box<dyn FnOnce(Entity, &mut World) + Send + Sync>>;
pub(super) type Queue<E> = Vec<(TurnId, E)>;

/// A queue of effects that each come with some gas.
pub(super) struct GasQueue<E> {
    pub effects: Queue<E>,
    parcels: Parcels,
}

impl<E> Default for GasQueue<E> {
    fn default() -> Self {
        Self { effects: Vec::new(), parcels: Parcels::default() }
    }
}

impl<E> GasQueue<E> {
    #[inline]
    pub fn push(&mut self, turn_id: TurnId, effect: E, table: &GasTable, air: &Air) {
        self.effects.push((turn_id, effect));
        self.parcels.push(table, air);
    }

    #[inline]
    pub fn parcel(&self, index: usize) -> Parcel<'_> {
        self.parcels.get(index)
    }

    pub fn clear(&mut self) {
        self.effects.clear();
        self.parcels.truncate(0);
    }

    fn drop_last(&mut self, turn_id: TurnId) {
        drop_last(&mut self.effects, turn_id);
        self.parcels.truncate(self.effects.len());
    }
}

fn drop_last<E>(queue: &mut Queue<E>, turn_id: TurnId) {
    while queue.pop_if(|(owner, _)| *owner == turn_id).is_some() {}
}

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Queues {
    pub requests: GasQueue<Request>,
    pub emissions: GasQueue<CellId>,
    pub coolings: Queue<Cooling>,
    pub customs: Queue<Custom>,
    pub panics: Queue<String>,
}

impl Queues {
    /// Drops the effects of the turn that has just panicked, and notes why.
    #[cold]
    pub fn fail(&mut self, turn_id: TurnId, message: String) {
        self.requests.drop_last(turn_id);
        self.emissions.drop_last(turn_id);
        drop_last(&mut self.coolings, turn_id);
        drop_last(&mut self.customs, turn_id);
        self.panics.push((turn_id, message));
    }

    pub fn is_empty(&self) -> bool {
        self.requests.effects.len() + self.emissions.effects.len() + self.coolings.len() == 0
            && self.customs.len() + self.panics.len() == 0
    }
}

/// The effects of the running phase, by thread. Between phases it is empty.
#[derive(Resource, Default)]
pub(super) struct Effects {
    pub outboxes: Vec<Outbox>,
    /// Holds one kind of heat from each outbox while it is applied.
    pub sums: Vec<HeatSums>,
    /// The kinds whose `Thing::granted` only converts a gas.
    pub conversions: Vec<(TypeId, Conversion)>,
    /// The number of the next dispatch, while things may be dispatched.
    pub pass: Option<u32>,
}

#[derive(Default)]
pub(super) struct Outbox {
    /// The heat of devices. It is kept apart from other heat, so that the Armstrong limit is
    /// checked once for a cell and not for each device.
    pub device_heat: HeatSums,
    pub other_heat: HeatSums,
    pub queues: Queues,
}

/// A place in one of the threads' queues. Sorting these puts effects in order, since one turn's
/// are all on one thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueueSlot {
    id: SimId,
    pass: u32,
    pub thread: u32,
    pub index: u32,
}

impl QueueSlot {
    #[inline]
    pub fn new(TurnId { id, pass, .. }: TurnId, thread: u32, index: u32) -> Self {
        Self { id, pass, thread, index }
    }
}

impl Effects {
    /// Lists the effects of one queue of every thread, in order.
    pub fn order<E>(&self, queue: impl Fn(&Queues) -> &Queue<E>, order: &mut Vec<QueueSlot>) {
        order.clear();
        for (thread, outbox) in (0..).zip(&self.outboxes) {
            let effects = (0..).zip(queue(&outbox.queues));
            order.extend(effects.map(|(index, effect)| QueueSlot::new(effect.0, thread, index)));
        }
        order.sort_unstable();
    }

    pub fn queues(&mut self, slot: &QueueSlot) -> (&mut Queues, usize) {
        (&mut self.outboxes[slot.thread as usize].queues, slot.index as usize)
    }
}

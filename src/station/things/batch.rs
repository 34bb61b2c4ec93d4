//! Some rows of one table of things: how they are shared among threads, and how they get their turns.
//!
//! A panic is caught once for a block of rows, which keeps the cost of catching out of the loop.
//! The block then goes on after the thing that panicked.

use bevy_ecs::prelude::*;

use super::effects::{Outbox, TurnId};
use super::kind::Thing;
use super::needs::sealed::Fetch;
use super::place::{CachedCell, Place};
use super::turn::{Turn, TurnContext};
use crate::station::gas::{DeviceState, Rows};
use crate::station::phases::Phase;
use crate::{SimId, catch_panic};

/// A kind whose [`Thing::BATCH`] is at most this has a costly tick, which most likely reads its air.
const COSTLY_BATCH: usize = 512;

pub(super) type Item<'a, T> = <<T as Thing>::Needs as Fetch>::Item<'a>;

/// The columns that every thing has, for consecutive rows of one table.
#[derive(Clone, Copy)]
pub(super) struct CommonColumns<'a> {
    pub entities: &'a [Entity],
    pub ids: &'a [SimId],
    pub places: &'a [Place],
    pub cached_cells: &'a [CachedCell],
    pub device_states: &'a [DeviceState],
}

/// A run of turns within a batch, and where they put their results. It is handed on by reference,
/// since a copy would stall until the stores of the block before it are done.
pub(super) struct Block<'a> {
    /// The first row. It is kept at the row whose turn it is, so that after a panic the caller
    /// knows which thing failed.
    current: &'a mut usize,
    /// Has an entry for each row, which is set if that row's device gave heat.
    heats: &'a mut [bool],
    context: &'a TurnContext<'a>,
    outbox: &'a mut Outbox,
}

impl CommonColumns<'_> {
    /// Takes the first `rows` off the front.
    fn split_off(&mut self, rows: usize) -> Self {
        Self {
            entities: self.entities.split_off(..rows).unwrap_or_default(),
            ids: <&SimId>::split_off(&mut self.ids, rows),
            places: <&Place>::split_off(&mut self.places, rows),
            cached_cells: <&CachedCell>::split_off(&mut self.cached_cells, rows),
            device_states: <&DeviceState>::split_off(&mut self.device_states, rows),
        }
    }

    /// Has `run_block` give every row its turn, and adds up the devices' heat. The two take
    /// separate loops, so that a simple tick vectorises.
    pub fn run(
        self,
        context: &TurnContext,
        outbox: &mut Outbox,
        run_block: &mut dyn FnMut(&mut Block),
    ) {
        let mut heats = [false; DeviceState::BLOCK];
        for first in (0..self.ids.len()).step_by(DeviceState::BLOCK) {
            let end = self.ids.len().min(first + DeviceState::BLOCK);
            let (cells, device_states) =
                (&self.cached_cells[first..end], &self.device_states[first..end]);
            let mut row = first;
            while let Err(message) = catch_panic(|| {
                let heats = &mut heats[row - first..end - first];
                run_block(&mut Block { current: &mut row, heats, context, outbox });
            }) {
                let (id, entity) = (self.ids[row], self.entities[row]);
                outbox.queues.fail(TurnId { id, entity, pass: context.pass }, message);
                heats[row - first] = false;
                row += 1;
            }
            let rows = Rows { cells, device_states, given: &heats[..end - first] };
            outbox.device_heat.add_devices(context.pool, rows);
        }
    }
}

/// Consecutive rows of one table of things. All its slices have the same length.
pub(super) struct ThingBatch<'a, T: Thing> {
    pub things: &'a mut [T],
    pub needs: <T::Needs as Fetch>::Slices<'a>,
    pub common: CommonColumns<'a>,
}

/// A table, cut into batches of [`Thing::BATCH`] rows or more.
pub(super) struct Batches<'a, T: Thing> {
    rest: ThingBatch<'a, T>,
    rows_each: usize,
}

impl<'a, T: Thing> Iterator for Batches<'a, T> {
    type Item = ThingBatch<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        let rest = &mut self.rest;
        let rows = self.rows_each.min(rest.things.len());
        if rows == 0 {
            return None;
        }
        Some(ThingBatch {
            things: <&mut T>::split_off(&mut rest.things, rows),
            needs: T::Needs::split_off(&mut rest.needs, rows),
            common: rest.common.split_off(rows),
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.rest.things.len().div_ceil(self.rows_each);
        (count, Some(count))
    }
}

impl<'a, T: Thing> ThingBatch<'a, T> {
    pub fn cut(self) -> Batches<'a, T> {
        const ENOUGH: usize = 128;
        let rows_each = self.things.len().div_ceil(ENOUGH).max(T::BATCH).max(1);
        Batches { rest: self, rows_each }
    }

    /// Gives a turn to each row of `block`.
    pub fn run_block(&mut self, block: &mut Block, tick: &impl Fn(&mut T, Item<'_, T>, &mut Turn)) {
        self.take_turns(block.current, block.heats, *block.context, block.outbox, tick);
    }

    /// This is the hot loop. Its references are separate arguments of a function that is not
    /// inlined, since only then does the compiler know that none of them overlap.
    #[inline(never)]
    fn take_turns(
        &mut self,
        current: &mut usize,
        heats: &mut [bool],
        context: TurnContext,
        Outbox { other_heat, queues, .. }: &mut Outbox,
        tick: &impl Fn(&mut T, Item<'_, T>, &mut Turn),
    ) {
        let (first, count, common) = (*current, heats.len(), self.common);
        let things = &mut self.things[first..][..count];
        let (entities, ids) = (&common.entities[first..][..count], &common.ids[first..][..count]);
        let places = &common.places[first..][..count];
        let cached_cells = &common.cached_cells[first..][..count];
        let device_states = &common.device_states[first..][..count];
        for at in 0..count {
            *current = first + at;
            if T::BATCH <= COSTLY_BATCH {
                context.prefetch_air(&common.cached_cells[first + at..]);
                if T::PHASE == Phase::Pipes {
                    context.prefetch_pipe(&common.places[first + at..]);
                }
            }
            let identity = (&entities[at], &ids[at], &places[at]);
            let mut turn =
                Turn::begin(&context, identity, (cached_cells[at], device_states[at]), queues);
            tick(&mut things[at], T::Needs::item(&mut self.needs, first + at), &mut turn);
            heats[at] = turn.end(other_heat);
        }
    }
}

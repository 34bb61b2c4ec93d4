//! Some rows of one table of things: how they are shared among threads, and how they get their turns.
//!
//! A panic is caught once for a block of rows, and the block goes on after the culprit.

use bevy_ecs::prelude::*;

use super::duty::Duty;
use super::effects::{Outbox, Ticket};
use super::kind::Thing;
use super::needs::sealed::Fetch;
use super::place::{Berth, Place};
use super::turn::{Scene, Turn};
use crate::station::gas::{Dose, Rows};
use crate::{Pool, SimId, catch_panic};

pub(super) type Item<'a, T> = <<T as Thing>::Needs as Fetch>::Item<'a>;

pub(super) struct Batch<'a, T: Thing> {
    pub things: &'a mut [T],
    pub needs: <T::Needs as Fetch>::Slices<'a>,
    pub entities: &'a [Entity],
    pub ids: &'a [SimId],
    pub places: &'a [Place],
    pub berths: &'a [Berth],
    pub duties: &'a [Duty],
}

impl<T: Thing> Batch<'_, T> {
    /// Cuts a table into batches of [`Thing::BATCH`] rows or more.
    pub fn cut(mut self) -> impl Iterator<Item = Self> {
        const ENOUGH: usize = 128;
        let rows = self.ids.len().div_ceil(ENOUGH).max(T::BATCH).max(1);
        (0..self.ids.len().div_ceil(rows)).map(move |_| self.split_off(rows.min(self.ids.len())))
    }

    /// Takes the first `rows` off the front.
    fn split_off(&mut self, rows: usize) -> Self {
        Self {
            things: <&mut T>::split_off(&mut self.things, rows),
            needs: T::Needs::split_off(&mut self.needs, rows),
            entities: self.entities.split_off(..rows).unwrap_or_default(),
            ids: <&SimId>::split_off(&mut self.ids, rows),
            places: <&Place>::split_off(&mut self.places, rows),
            berths: <&Berth>::split_off(&mut self.berths, rows),
            duties: <&Duty>::split_off(&mut self.duties, rows),
        }
    }

    /// Turns and their devices' heat take separate loops, so that a simple tick vectorises.
    pub fn run(
        mut self,
        pool: &Pool,
        scene: &Scene,
        outbox: &mut Outbox,
        tick: &impl Fn(&mut T, Item<'_, T>, &mut Turn),
    ) {
        let mut heats = [false; Dose::BLOCK];
        for first in (0..self.ids.len()).step_by(Dose::BLOCK) {
            let end = self.ids.len().min(first + Dose::BLOCK);
            let mut row = first;
            while let Err(message) = catch_panic(|| {
                let heats = &mut heats[row - first..end - first];
                self.run_from(&mut row, heats, *scene, outbox, tick);
            }) {
                let (id, entity) = (self.ids[row], self.entities[row]);
                outbox.queues.fail(Ticket { id, entity, pass: scene.pass }, message);
                heats[row - first] = false;
                row += 1;
            }
            let (cells, doses) = (&self.berths[first..end], &self.duties[first..end]);
            outbox.add_doses(pool, Rows { cells, doses, given: &heats[..end - first] });
        }
    }

    /// Gives a turn to a row for each of `heats`, and notes there if its device gave heat. Leaves
    /// `current` at the row whose turn it is.
    #[inline(never)]
    fn run_from(
        &mut self,
        current: &mut usize,
        heats: &mut [bool],
        scene: Scene,
        Outbox { other_heat, queues, .. }: &mut Outbox,
        tick: &impl Fn(&mut T, Item<'_, T>, &mut Turn),
    ) {
        let (first, count) = (*current, heats.len());
        let things = &mut self.things[first..][..count];
        let (entities, ids) = (&self.entities[first..][..count], &self.ids[first..][..count]);
        let places = &self.places[first..][..count];
        let (berths, duties) = (&self.berths[first..][..count], &self.duties[first..][..count]);
        for at in 0..count {
            *current = first + at;
            let identity = (&entities[at], &ids[at], &places[at]);
            let mut turn = Turn::begin(&scene, identity, (berths[at], duties[at]), queues);
            tick(&mut things[at], T::Needs::item(&mut self.needs, first + at), &mut turn);
            heats[at] = turn.end(other_heat);
        }
    }
}

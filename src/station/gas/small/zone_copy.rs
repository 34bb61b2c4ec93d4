//! A small zone's cells, copied out of their chunks, and the steps of mixing them.
//!
//! Each step also prefetches a part of what later zones need. A processor drops hints that come
//! faster than memory serves them, so they are spread over all the steps.

use super::layout::{Group, MOST_GROUPS};
use super::span::Span;
use crate::station::gas::air::{Air, Amounts, QUANTITIES, Quantities};
use crate::station::gas::chunk::Chunk;
use crate::station::gas::diffuse::{Gaps, blend};
use crate::station::gas::equalise::{LEAST_DEFICIT_KPA, levelled, surplus_and_deficit};
use crate::station::gas::flow::calm::{common_gas, lack};
use crate::station::gas::lanes::{Isa, Lanes};
use crate::station::gas::pressure::GroupState;
use crate::station::gas::table::GasTable;

/// One quantity for each group of a zone, with a spare group at either end.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Strip(pub [f64; (MOST_GROUPS + 2) * 4]);

/// Where a group is in a [`Strip`]. The remainder changes nothing, but saves a check of bounds.
#[inline(always)]
fn place(group: usize) -> usize {
    group % MOST_GROUPS * 4 + 4
}

/// The same for a slot, which is four times a group's number.
#[inline(always)]
fn slot_place(slot: u16) -> usize {
    (usize::from(slot) & (MOST_GROUPS * 4 - 4)) + 4
}

/// The planes of a zone. Zones that follow each other mostly have the same.
pub(super) struct Planes {
    pub present: Quantities,
    pub cv: Amounts,
    /// Where each is in a chunk that has planes for `in_chunk`.
    ranks: [u8; QUANTITIES],
    in_chunk: Quantities,
}

impl Planes {
    #[inline(never)]
    pub fn new(table: &GasTable, present: Quantities) -> Self {
        let mut cv = [0.0; QUANTITIES];
        cv.iter_mut().zip(present.iter()).for_each(|(cv, quantity)| *cv = table.cv[quantity]);
        Self { present, cv, ranks: std::array::from_fn(|at| at as u8), in_chunk: present }
    }

    #[inline(always)]
    fn ranks_in(&mut self, chunk: &Chunk) -> [u8; QUANTITIES] {
        if self.in_chunk != chunk.present {
            self.in_chunk = chunk.present;
            for (rank, quantity) in self.ranks.iter_mut().zip(self.present.iter()) {
                *rank = chunk.present.rank(quantity) as u8;
            }
        }
        self.ranks
    }
}

/// Runs a loop body for each patch of a zone, with the index of its first group and its groups.
macro_rules! for_patches {
    ($groups:expr, |$first:ident, $own:ident| $body:block) => {
        let mut $first = 0;
        while let Some(group) = $groups.get($first) {
            let $own = &$groups[$first..][..usize::from(group.in_patch)];
            $body
            $first += $own.len();
        }
    };
}

/// What happens to a zone's cells once they have diffused. Amounts are by plane.
pub(super) struct Update {
    pub mean_kpa: f64,
    /// Whether equalising moves anything, and what a cell then draws for each kPa that it lacks.
    pub levels: bool,
    pub draw: Amounts,
    /// The share of its gas that each cell keeps, and what it gains from outside.
    pub vent: Option<(f64, Amounts)>,
}

/// A zone of `count` planes while it is mixed.
pub(super) struct ZoneCopy<'a, I> {
    pub isa: I,
    pub count: usize,
    pub groups: &'a [Group],
    /// For each plane, what the cells held at first, by slot. The other strips are in the order of
    /// the groups.
    pub before: &'a mut [Strip],
    /// For each plane, what diffusion leaves.
    pub after: &'a mut [Strip],
    /// The pressures that diffusion leaves, until the pool turns them into deficits.
    pub kpa: &'a mut Strip,
    pub surpluses: &'a mut Strip,
}

#[expect(clippy::needless_range_loop, reason = "zipped iterators compile to slower loops here")]
impl<I: Isa> ZoneCopy<'_, I> {
    /// Copies the zone's cells. Meanwhile it prefetches the chunks of `ahead`.
    #[inline(always)]
    pub fn read(&mut self, span: &Span, planes: &mut Planes, ahead: &[Group]) {
        for_patches!(self.groups, |first, own| {
            let chunk = &span.chunks[own[0].first_cell.split().0 - span.first];
            let (ranks, planes) = (planes.ranks_in(chunk), &chunk.planes[..]);
            for (group, later) in own.iter().zip(&ahead[first..][..own.len()]) {
                span.prefetch_chunk(self.isa, later);
                let (cell, at) = (group.first_cell.split().1 & !3, slot_place(group.slot));
                for plane in 0..self.count {
                    let amounts = self.isa.load(&planes[usize::from(ranks[plane])].0, cell);
                    amounts.store(&mut self.before[plane].0, at);
                }
            }
        });
    }

    /// What a group held at first, and its neighbours to the west, east, north and south.
    #[inline(always)]
    fn around(&self, plane: usize, group: Group) -> (Lanes<I>, [Lanes<I>; 4]) {
        let (isa, old, at) = (self.isa, &self.before[plane].0, slot_place(group.slot));
        let (north, south) = (slot_place(group.north), slot_place(group.south));
        let (here, west, east) = (isa.load(old, at), isa.load(old, at - 1), isa.load(old, at + 1));
        (here, [west, east, isa.load(old, north), isa.load(old, south)])
    }

    #[inline(always)]
    fn faces(&self, group: Group) -> [Lanes<I>; 4] {
        let ([west, east, north, south], isa) = (group.faces, self.isa);
        let (west, east) = (isa.mask(west.into()), isa.mask(east.into()));
        [west, east, isa.mask(north.into()), isa.mask(south.into())]
    }

    /// Diffuses the zone. Meanwhile it prefetches the gases of `ahead`, which has as many groups.
    #[inline(always)]
    pub fn diffuse(&mut self, span: &Span, ahead: &[Group]) {
        let (isa, ahead) = (self.isa, &ahead[..self.groups.len()]);
        for index in 0..self.groups.len().min(MOST_GROUPS) {
            span.prefetch_planes(isa, &ahead[index], 1..self.count);
            let group = self.groups[index];
            let [to_w, to_e, to_n, to_s] = self.faces(group);
            for plane in 0..self.count {
                let (here, [w, e, n, s]) = self.around(plane, group);
                let (w, e) = (to_w.select(w, here), to_e.select(e, here));
                let new = blend(isa, here, [w, e, to_n.select(n, here), to_s.select(s, here)]);
                new.store(&mut self.after[plane].0, place(index));
            }
        }
    }

    /// Finds the pressures that diffusion has left, and returns their sum. Meanwhile it prefetches
    /// the energy of `ahead`.
    #[inline(always)]
    pub fn sum_pressures(&mut self, cv: &Amounts, span: &Span, ahead: &[Group]) -> f64 {
        let (isa, mut all_kpa) = (self.isa, 0.0);
        for_patches!(self.groups, |first, own| {
            let (mut sum, ahead) = (isa.splat(0.0), &ahead[first..][..own.len()]);
            for at in 0..own.len() {
                span.prefetch_planes(isa, &ahead[at], 0..1);
                let mut state = GroupState::new(isa);
                for plane in 0..self.count {
                    state.add(isa, plane, isa.load(&self.after[plane].0, place(first + at)), cv);
                }
                let kpa = state.pressure(isa);
                kpa.store(&mut self.kpa.0, place(first + at));
                sum = sum + (kpa & isa.mask(own[at].lanes.into()));
            }
            all_kpa += sum.sum();
        });
        all_kpa
    }

    /// Whether any face was not settled before the zone diffused.
    #[inline(always)]
    pub fn is_unsettled(&self) -> bool {
        for &group in self.groups {
            let (open, mut gaps) = (self.faces(group), Gaps::new(self.isa));
            for plane in 0..self.count {
                let (here, around) = self.around(plane, group);
                gaps.add(self.isa, plane, here, around, open);
            }
            if gaps.are_unsettled(self.isa) {
                return true;
            }
        }
        false
    }

    /// All that the zone holds once it has diffused.
    #[inline(always)]
    pub fn held(&self, present: Quantities) -> Air {
        let (isa, mut held) = (self.isa, Air::EMPTY);
        for (strip, quantity) in self.after.iter().zip(present.iter()) {
            for_patches!(self.groups, |first, own| {
                let mut sum = isa.splat(0.0);
                for (index, group) in (first..).zip(own) {
                    sum = sum + (isa.load(&strip.0, place(index)) & isa.mask(group.lanes.into()));
                }
                held.0[quantity] += sum.sum();
            });
        }
        held
    }

    /// Works out what each cell gives and lacks, and what those below the mean draw from the others.
    /// Meanwhile it prefetches the pressures of `ahead`.
    #[inline(always)]
    pub fn pool(&mut self, update: &mut Update, span: &Span, ahead: &[Group]) {
        let (isa, mean) = (self.isa, self.isa.splat(update.mean_kpa));
        let (mut pool, mut all_deficits) = ([0.0; QUANTITIES], 0.0);
        for_patches!(self.groups, |first, own| {
            let (mut surpluses, mut deficits) = ([isa.splat(0.0); QUANTITIES], isa.splat(0.0));
            let ahead = &ahead[first..][..own.len()];
            for at in 0..own.len() {
                span.prefetch_pressures(isa, &ahead[at]);
                let (mask, at) = (isa.mask(own[at].lanes.into()), place(first + at));
                let [surplus, deficit] =
                    surplus_and_deficit(isa, isa.load(&self.kpa.0, at), mean, mask);
                surplus.store(&mut self.surpluses.0, at);
                deficit.store(&mut self.kpa.0, at);
                deficits = deficits + deficit;
                for plane in 0..self.count {
                    surpluses[plane] =
                        surpluses[plane] + isa.load(&self.after[plane].0, at) * surplus;
                }
            }
            all_deficits += deficits.sum();
            for plane in 0..self.count {
                pool[plane] += surpluses[plane].sum();
            }
        });
        update.levels = all_deficits > LEAST_DEFICIT_KPA;
        if update.levels {
            for plane in 0..self.count {
                update.draw[plane] = pool[plane] / all_deficits;
            }
        }
    }

    /// Does the work of [`pool`](Self::pool) for a [calm](crate::station::gas::flow::calm) zone. No cell
    /// has a surplus then, and one above the mean has a negative deficit.
    #[inline(always)]
    pub fn find_common_gas(
        &mut self,
        update: &mut Update,
        cv: &Amounts,
        cells: f64,
        span: &Span,
        ahead: &[Group],
    ) {
        let (isa, none) = (self.isa, self.isa.splat(f64::MAX));
        let (mut lowest, mut held, mut all_lacks) = ([none; QUANTITIES], [0.0; QUANTITIES], 0.0);
        for_patches!(self.groups, |first, own| {
            let (mut sums, mut lacks) = ([isa.splat(0.0); QUANTITIES], isa.splat(0.0));
            let ahead = &ahead[first..][..own.len()];
            for at in 0..own.len() {
                span.prefetch_pressures(isa, &ahead[at]);
                let (mask, at) = (isa.mask(own[at].lanes.into()), place(first + at));
                let lack = lack(isa, isa.load(&self.kpa.0, at), update.mean_kpa);
                lack.store(&mut self.kpa.0, at);
                lacks = lacks + (lack & mask);
                for plane in 0..self.count {
                    let amounts = isa.load(&self.after[plane].0, at);
                    sums[plane] = sums[plane] + (amounts & mask);
                    lowest[plane] = lowest[plane].min(mask.select(amounts, none));
                }
            }
            all_lacks += lacks.sum();
            for plane in 0..self.count {
                held[plane] += sums[plane].sum();
            }
        });
        let mean_lack = isa.splat(all_lacks / cells);
        for at in 0..self.groups.len() {
            (isa.load(&self.kpa.0, place(at)) - mean_lack).store(&mut self.kpa.0, place(at));
        }
        let mut least = [0.0; QUANTITIES];
        for plane in 0..self.count {
            least[plane] = lowest[plane].least();
        }
        update.draw = common_gas(&cv[..self.count], (&least, &held), cells, update.mean_kpa);
    }

    #[inline(always)]
    fn shares(&self, update: &Update, at: usize) -> [Lanes<I>; 2] {
        let isa = self.isa;
        let levels = isa.mask(if update.levels { 15 } else { 0 });
        [isa.load(&self.surpluses.0, at) & levels, isa.load(&self.kpa.0, at)]
    }

    /// Levels and vents the zone in its copy, which leaves no more to do.
    #[inline(always)]
    pub fn vent(&mut self, update: &mut Update) {
        let (isa, Some((keep, inflow))) = (self.isa, &update.vent) else { return };
        for plane in 0..self.count {
            for at in (0..self.groups.len()).map(place) {
                let (old, draw) =
                    (isa.load(&self.after[plane].0, at), isa.splat(update.draw[plane]));
                let new = levelled(old, self.shares(update, at), draw);
                (new * isa.splat(*keep) + isa.splat(inflow[plane]))
                    .store(&mut self.after[plane].0, at);
            }
        }
        (update.levels, update.draw) = (false, [0.0; _]);
    }

    /// Levels the zone, and writes its cells and their pressures back.
    #[inline(always)]
    pub fn write(&self, update: &Update, span: &mut Span, planes: &mut Planes) {
        let isa = self.isa;
        for_patches!(self.groups, |first, own| {
            let id = own[0].first_cell.split().0 - span.first;
            let (chunk, pressures) = (&mut span.chunks[id], &mut span.pressures[id]);
            let (ranks, own_planes) = (planes.ranks_in(chunk), &mut chunk.planes[..]);
            for plane in 0..self.count {
                assert!(usize::from(ranks[plane]) < own_planes.len());
            }
            for at in 0..own.len() {
                let (cell, lanes) = (own[at].first_cell.split().1 & !3, usize::from(own[at].lanes));
                let (at, mut state) = (place(first + at), GroupState::new(isa));
                let shares = self.shares(update, at);
                for plane in 0..self.count {
                    let old = isa.load(&self.after[plane].0, at);
                    let new = levelled(old, shares, isa.splat(update.draw[plane]));
                    let amounts = &mut own_planes[usize::from(ranks[plane])].0;
                    new.over(isa.load(amounts, cell), lanes).store(amounts, cell);
                    state.add(isa, plane, new, &planes.cv);
                }
                state.pressure(isa).over(isa.load(pressures, cell), lanes).store(pressures, cell);
            }
        });
    }
}

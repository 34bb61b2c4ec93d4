//! The whole Mix of one small zone: it is copied out of its chunks, diffused, levelled, vented and
//! written back.

use std::sync::atomic::Ordering::Relaxed;

use super::Key;
use super::layout::Group;
use super::span::Span;
use super::zone_copy::{Planes, Strip, Update, ZoneCopy};
use crate::station::gas::air::{Air, QUANTITIES, Quantities};
use crate::station::gas::cells::AREA;
use crate::station::gas::flow::calm::{Limits, Unevenness};
use crate::station::gas::lanes::{Isa, unrolled};
use crate::station::gas::table::GasTable;
use crate::station::gas::vent::Flow;
use crate::station::gas::zones::Zones;

/// How many groups ahead cells are prefetched. The chunks that lead to them are twice as far.
const AHEAD: usize = 192;

/// One thread's working memory.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Scratch {
    /// Two strips for each plane of a [`ZoneCopy`], and two more.
    strips: Vec<Strip>,
    /// The zones that have a hole, with what they held and how that flowed.
    pub vented: Vec<(usize, Air, Flow)>,
    /// The zones that were found not to be calm.
    pub stirred: Vec<usize>,
}

impl Scratch {
    /// The most planes that it has room for.
    pub fn planes(&self) -> usize {
        self.strips.len().saturating_sub(2) / 2
    }

    #[inline(always)]
    pub fn make_room(&mut self, planes: usize) {
        if self.strips.len() < 2 * planes + 2 {
            self.add_strips(2 * planes + 2);
        }
    }

    #[cold]
    fn add_strips(&mut self, count: usize) {
        self.strips.resize(count, Strip([0.0; _]));
    }
}

/// What the zones of a pass read.
#[derive(Clone, Copy)]
pub(super) struct Kernel<'a> {
    pub table: &'a GasTable,
    pub outside: &'a Air,
    pub zones: &'a Zones,
    /// With no length of a tick, the zones only diffuse.
    pub dt_s: Option<f64>,
    /// With finite flow, what counts as calm.
    pub calm_limits: Option<Limits>,
}

impl Kernel<'_> {
    /// Mixes those of `keys` that lie within `span`, and adds the others to `left_over`.
    #[inline(always)]
    pub fn run<I: Isa>(
        self,
        isa: I,
        scratch: &mut Scratch,
        keys: &[Key],
        span: &mut Span,
        left_over: &mut Vec<Key>,
    ) {
        let Zones { small, status, .. } = self.zones;
        let mut planes = Planes::new(self.table, Quantities::default());
        for &key in keys {
            let (id, layout) = (key.zone(), small.layouts[key.zone()]);
            if layout.last_chunk as usize >= span.first + span.chunks.len() {
                left_over.push(key);
                continue;
            }
            let present = status[id].present;
            if present != planes.present {
                planes = Planes::new(self.table, present);
            }
            scratch.make_room(present.len());
            let (start, len) = (layout.start as usize, layout.count as usize);
            let groups = &small.groups[start..][..len];
            let cells = f64::from(layout.cells);
            if let Some(limits) = self.calm_limits
                && (status[id].stirred
                    || !limits.allow(
                        &unevenness(isa, groups, cells, span),
                        cells,
                        status[id].venting,
                    ))
            {
                scratch.stirred.push(id);
                continue;
            }
            let ahead = |by| small.groups.get(start + by..start + by + len).unwrap_or(groups);
            unrolled!(present.len(), |count| {
                let [kpa, surpluses, strips @ ..] = &mut scratch.strips[..] else { unreachable!() };
                let (before, after) = strips[..2 * count].split_at_mut(count);
                let mut copy = ZoneCopy { isa, count, groups, before, after, kpa, surpluses };
                copy.read(span, &mut planes, ahead(2 * AHEAD));
                copy.diffuse(span, ahead(AHEAD));
                let mean_kpa = copy.sum_pressures(&planes.cv, span, ahead(AHEAD)) / cells;
                let mut update = Update { mean_kpa, draw: [0.0; _], levels: false, vent: None };
                if let Some(dt_s) = self.dt_s {
                    if status[id].venting && self.calm_limits.is_none() {
                        let held = copy.held(present);
                        let flow = self.vent(id, &held, dt_s, &mut update);
                        scratch.vented.push((id, held, flow));
                    }
                    if update.vent.is_none() && !copy.is_unsettled() {
                        status[id].awake.store(false, Relaxed);
                    }
                    if self.calm_limits.is_some() {
                        copy.find_common_gas(&mut update, &planes.cv, cells, span, ahead(AHEAD));
                    } else {
                        copy.pool(&mut update, span, ahead(AHEAD));
                    }
                }
                if update.vent.is_some() {
                    copy.vent(&mut update);
                }
                copy.write(&update, span, &mut planes);
            });
        }
    }

    #[inline(never)]
    fn vent(self, id: usize, held: &Air, dt_s: f64, update: &mut Update) -> Flow {
        let flow = self.zones.zones[id].flow_of(self.table, self.outside, held, dt_s);
        let mut inflow = [0.0; QUANTITIES];
        for (inflow, quantity) in inflow.iter_mut().zip(self.zones.status[id].present.iter()) {
            *inflow = self.outside.0[quantity] * flow.inflow;
        }
        update.vent = (flow != Flow::NONE).then_some((flow.keep, inflow));
        flow
    }
}

/// How uneven the pressures of a zone are, as they stand in its chunks.
#[inline(always)]
fn unevenness<I: Isa>(isa: I, groups: &[Group], cells: f64, span: &Span) -> Unevenness<I> {
    let (pressures, first) = (span.pressures.as_flattened(), span.first * AREA);
    let mut sum = isa.splat(0.0);
    for group in groups {
        sum = sum
            + (isa.load(pressures, group.first_cell.index() - first)
                & isa.mask(group.lanes.into()));
    }
    let mut gaps = Unevenness::new(isa, sum.sum() / cells);
    for group in groups {
        gaps.add(
            isa.load(pressures, group.first_cell.index() - first),
            isa.mask(group.lanes.into()),
        );
    }
    gaps
}

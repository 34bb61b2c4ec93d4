//! The Mix phase: the order of its passes, and what serial code does around them.
//!
//! Three passes go over the chunks that are awake, with a short one over zones between each two.

use std::sync::atomic::Ordering::Relaxed;

use super::ahead::{Ahead, fetch_patches, fetch_zones};
use super::batches::{CHUNK_BATCH, ZONE_BATCH, batches, long_batches};
use super::chunk::NO_ZONE;
use super::diffuse::{Diffusion, Workbench};
use super::equalise::{offer, settle, weigh};
use super::grid::{CellId, Grid};
use super::halo::{Halo, fetch_south};
use super::lanes::vectorized;
use super::vent::{FACE_M2, Flow, leak_stirs};
use super::zones::Zones;
use super::{Atmosphere, CELL_VOLUME_L};
use crate::Pool;
use crate::runtime::jobs::pool::shares::Begin;

impl Atmosphere {
    /// Runs the Mix phase of a tick of `dt_s` seconds: diffuses, equalises and vents the zones
    /// that are awake, and puts those that have settled to sleep.
    ///
    /// Each of `leaks` is a hole of so many m² in the zone of a cell; give them in an order that
    /// is the same on every run. One in no zone, or whose area is not above 0, does nothing.
    ///
    /// # Panics
    /// If `dt_s` is not above 0.
    pub fn mix(&mut self, pool: &Pool, dt_s: f64, leaks: &[(CellId, f64)]) {
        assert!(dt_s > 0.0, "a tick should take some time, not {dt_s} s");
        self.rebuild_zones();
        self.open_holes(leaks);
        if self.zones.mixing.is_empty() {
            return;
        }
        self.diffuse_awake::<true>(pool);
        let Self { table, outside, grid, zones, .. } = self;
        let Grid { chunks, pressures, .. } = grid;

        let Zones { mixing, status, zones: all, .. } = zones;
        pool.for_each_near(
            Begin::Front,
            batches(mixing, ZONE_BATCH, &mut all[..]),
            |(batch, zones)| {
                vectorized!(pool, |isa| fetch_patches(isa, chunks, zones, batch));
                for (id, at) in batch.iter() {
                    let zone = &mut zones[at];
                    let restless = zone.gather_pressure(chunks);
                    if status[id].venting {
                        zone.held = zone.gather_amounts(chunks);
                        let hole = (zone.hole_m2 * dt_s).min(f64::MAX);
                        zone.flow = Flow::of(table, outside, &zone.held, zone.cells, hole);
                    }
                    if !restless && zone.flow == Flow::NONE {
                        status[id].awake.store(false, Relaxed);
                    }
                }
            },
        );

        // Backwards, to begin with what the first pass left in the cache, and end with what the third needs.
        let work = batches(zones.active.ids(), CHUNK_BATCH, &mut chunks[..]);
        pool.for_each_near(Begin::Back, work, |(batch, chunks)| {
            vectorized!(pool, |isa| for (id, at, next) in batch.looking_ahead() {
                let ahead = Ahead::new(isa, chunks, Some(&pressures[id - at..]), at, next);
                offer(isa, zones, &mut chunks[at], &pressures[id], ahead);
                fetch_zones(isa, &zones.zones, next[0].map(|next| &chunks[next]));
            });
        });

        let work = batches(&zones.mixing, ZONE_BATCH, &mut zones.zones[..]);
        pool.for_each_near(Begin::Front, work, |(batch, zones)| {
            vectorized!(pool, |isa| fetch_patches(isa, chunks, zones, batch));
            batch.iter().for_each(|(_, at)| zones[at].gather_pool(chunks));
        });

        let columns = (&mut chunks[..], &mut pressures[..]);
        let work = batches(zones.active.ids(), CHUNK_BATCH, columns);
        pool.for_each_near(Begin::Front, work, |(batch, (chunks, pressures))| {
            vectorized!(pool, |isa| for (_, at, next) in batch.looking_ahead() {
                let ahead = Ahead::new(isa, chunks, Some(pressures), at, next);
                settle(isa, (table, outside), zones, &mut chunks[at], &mut pressures[at], ahead);
                fetch_zones(isa, &zones.zones, next[0].map(|next| &chunks[next]));
            });
        });

        self.close_holes();
    }

    /// Runs only the diffusion of [`mix`](Self::mix), for measuring it. Nothing falls asleep, and
    /// [`pressures`](Self::pressures) is out of date until the next `mix`.
    pub fn diffuse(&mut self, pool: &Pool) {
        self.rebuild_zones();
        self.zones.list_awake();
        self.diffuse_awake::<false>(pool);
    }

    /// The first pass. With `WEIGH`, it also finds the pressures, and which patches were settled.
    fn diffuse_awake<const WEIGH: bool>(&mut self, pool: &Pool) {
        let Self { table, grid, zones, workbenches, halos, .. } = self;
        zones.spread_planes(grid);
        grid.stamp_all(zones.active.ids());
        let (Grid { chunks, pressures, inboxes, .. }, active) = (grid, &zones.active);
        workbenches.resize_with(pool.threads(), Workbench::default);
        workbenches.iter_mut().for_each(|bench| bench.restless_zone = NO_ZONE);

        let count = long_batches(active.ids(), pool.threads(), &mut inboxes[..]).count();
        halos.resize_with(count.max(halos.len()), Halo::default);
        if count > 1 {
            let work = long_batches(active.ids(), pool.threads(), &mut inboxes[..]);
            pool.for_each_near(Begin::Front, work.zip(&mut *halos), |((batch, inboxes), halo)| {
                vectorized!(pool, |isa| halo.surround(isa, (batch, active), chunks, inboxes));
            });
        }

        let columns = (&mut chunks[..], (&mut pressures[..], &mut inboxes[..]));
        let work = long_batches(active.ids(), pool.threads(), columns).zip(halos);
        pool.for_each_near_with(
            workbenches,
            Begin::Front,
            work,
            |bench, ((batch, columns), halo)| {
                let (chunks, (pressures, inboxes)) = columns;
                vectorized!(
                    pool,
                    |isa| for (_, at, [next, after, third]) in batch.looking_ahead() {
                        // A swap reads the next chunk already, so the one after it is fetched.
                        let ahead =
                            Ahead::new(isa, chunks, WEIGH.then_some(pressures), at, [after, third]);
                        fetch_south(isa, batch, chunks, [next, after]);
                        halo.swap((batch, active), chunks, inboxes, at);
                        let diffusion =
                            Diffusion { table, rims: halo.take(&mut inboxes[at]), zones };
                        let (chunk, pressures) = (&mut chunks[at], &mut pressures[at]);
                        diffusion.run(isa, bench, chunk, WEIGH.then_some(&mut *pressures), ahead);
                        if WEIGH {
                            weigh(isa, zones, chunk, pressures);
                        }
                    }
                );
            },
        );
    }

    /// Wakes zones that leak, lists the zones of this tick, and adds up their holes.
    fn open_holes(&mut self, leaks: &[(CellId, f64)]) {
        let Self { table, outside, grid, zones, .. } = self;
        let leaks = leaks.iter().filter(|leak| leak.1 > 0.0).filter_map(|&(cell, area_m2)| {
            let (chunk, local) = cell.split();
            Some((grid.chunks[chunk].zone(local)?, grid.pressures[chunk][local], area_m2))
        });
        for (zone, kpa, _) in leaks.clone() {
            if !zones.is_awake(zone) && leak_stirs(kpa, outside.pressure_kpa(table, CELL_VOLUME_L))
            {
                zones.wake(zone);
            }
        }
        zones.list_awake();

        let Zones { zones: all, status, mixing, venting, .. } = zones;
        venting.extend(mixing.iter().filter(|&&id| status[id as usize].breached));
        for id in venting.iter().map(|&id| id as usize) {
            status[id].venting = true;
            all[id].hole_m2 = all[id].faces_to_space as f64 * FACE_M2;
        }
        for (id, _, area_m2) in leaks {
            if status[id].mixing {
                all[id].hole_m2 += area_m2;
                if !std::mem::replace(&mut status[id].venting, true) {
                    venting.push(id as u32);
                }
            }
        }
        for at in 0..zones.venting.len() {
            zones.enrich(zones.venting[at] as usize, outside.quantities());
        }
        if !zones.venting.is_empty() {
            self.fire.note(table, outside.quantities());
        }
    }

    /// Books what flowed through holes, in the order of the zones' positions.
    fn close_holes(&mut self) {
        let Self { outside, ledger, grid, zones, .. } = self;
        zones.venting.sort_unstable_by_key(|&id| std::cmp::Reverse(zones.zones[id as usize].first));
        while let Some(id) = zones.venting.pop() {
            let zone = &mut zones.zones[id as usize];
            let flow = std::mem::take(&mut zone.flow);
            zone.hole_m2 = 0.0;
            zones.status[id as usize].venting = false;
            if flow.keep < 1.0 {
                ledger.vented.add(&zone.held.0, 1.0 - flow.keep);
            } else if flow.inflow > 0.0 {
                ledger.vented.add(&outside.0, -flow.inflow * zone.cells as f64);
            }
            if flow.keep == 0.0 {
                zones.release_planes(grid, id as usize);
            }
        }
    }
}

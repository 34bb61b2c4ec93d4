//! The Mix phase: the order of its passes, and what serial code does around them.
//!
//! Small zones are mixed one at a time. For the others, three passes go over the chunks that are
//! awake, with a short one over zones between each two. With finite flow, those passes take only the
//! calm zones.

use std::sync::atomic::Ordering::Relaxed;

use super::batches::{CHUNK_BATCH, ZONE_BATCH, batches, long_batches};
use super::chunk::NO_ZONE;
use super::diffuse::{Diffusion, DiffusionScratch};
use super::equalise::{redistribute, sum_pressures, sum_surpluses};
use super::flow::calm::{find_least, share_common_gas};
use super::grid::{CellId, Grid};
use super::halo::{Halo, prefetch_south};
use super::lanes::vectorized;
use super::prefetch::{Prefetcher, prefetch_patches, prefetch_zones};
use super::vent::{FACE_M2, Flow, leak_wakes_zone};
use super::zones::Zones;
use super::{Atmosphere, CELL_VOLUME_L};
use crate::Pool;
use crate::runtime::pool::affinity::Begin;

impl Atmosphere {
    /// Runs the Mix phase of a tick of `dt_s` seconds: passes heat through any
    /// [walls](Self::set_walls), diffuses, equalises and vents the zones that are awake, and
    /// puts those that have settled to sleep.
    ///
    /// Each of `leaks` is a hole of so many m² in the zone of a cell; give them in an order that
    /// is the same on every run. One in no zone, or whose area is not above 0, does nothing.
    ///
    /// # Panics
    /// If `dt_s` is not above 0.
    pub fn mix(&mut self, pool: &Pool, dt_s: f64, leaks: &[(CellId, f64)]) {
        assert!(dt_s > 0.0, "a tick should take some time, not {dt_s} s");
        self.rebuild_zones_on(pool);
        self.pass_heat(pool, dt_s);
        self.open_holes(pool, leaks);
        self.ready_chunks();
        let calm_limits = self.calm_limits(dt_s);
        if let Some(limits) = calm_limits {
            self.find_stirred(pool, limits);
        }
        self.winds.clear();
        self.mix_small(pool, Some(dt_s), calm_limits);
        if !self.zones.large.is_empty() {
            self.mix_large(pool, dt_s);
        }
        self.mix_stirred(pool, dt_s, leaks);
        self.close_holes();
    }

    /// Gives the chunks of this tick's zones the planes that they need, and notes that they change.
    fn ready_chunks(&mut self) {
        self.zones.spread_planes(&mut self.grid);
        self.grid.stamp_all(self.zones.active.set.ids());
    }

    fn mix_large(&mut self, pool: &Pool, dt_s: f64) {
        self.diffuse_large::<true>(pool);
        let finite = !self.flow.is_instant();
        let Self { table, outside, grid, zones, .. } = self;
        let Grid { chunks, pressures, .. } = grid;

        let Zones { large, status, zones: all, .. } = zones;
        pool.for_each_near(
            Begin::Front,
            batches(large, ZONE_BATCH, &mut all[..]),
            |(batch, zones)| {
                vectorized!(pool, |isa| prefetch_patches(isa, chunks, zones, batch));
                for (id, at) in batch.iter().filter(|&(id, _)| !status[id].stirred) {
                    let zone = &mut zones[at];
                    let unsettled = zone.gather_pressure(chunks);
                    if finite || status[id].venting {
                        zone.held = zone.gather_amounts(chunks, status[id].present);
                    }
                    if !finite && status[id].venting {
                        zone.flow = zone.flow_of(table, outside, &zone.held, dt_s);
                    }
                    if !unsettled && zone.flow == Flow::NONE {
                        status[id].awake.store(false, Relaxed);
                    }
                }
            },
        );

        // This pass runs backwards, to begin with what the first pass left in the cache and end
        // with what the third needs.
        let work = batches(zones.large_chunks.set.ids(), CHUNK_BATCH, &mut chunks[..]);
        pool.for_each_near(Begin::Back, work, |(batch, chunks)| {
            vectorized!(pool, |isa| for (id, at, next) in batch.with_lookahead() {
                let prefetcher =
                    Prefetcher::new(isa, chunks, Some(&pressures[id - at..]), at, next);
                if finite {
                    find_least(isa, zones, &mut chunks[at], &pressures[id], prefetcher);
                } else {
                    sum_surpluses(isa, zones, &mut chunks[at], &pressures[id], prefetcher);
                }
                prefetch_zones(isa, &zones.zones, next[0].map(|next| &chunks[next]));
            });
        });

        let (status, work) =
            (&zones.status, batches(&zones.large, ZONE_BATCH, &mut zones.zones[..]));
        pool.for_each_near(Begin::Front, work, |(batch, zones)| {
            vectorized!(pool, |isa| prefetch_patches(isa, chunks, zones, batch));
            for (id, at) in batch.iter().filter(|&(id, _)| !status[id].stirred) {
                if finite {
                    zones[at].gather_common_gas(table, chunks, status[id].present);
                } else {
                    zones[at].gather_pool(chunks, status[id].present);
                }
            }
        });

        let columns = (&mut chunks[..], &mut pressures[..]);
        let work = batches(zones.large_chunks.set.ids(), CHUNK_BATCH, columns);
        pool.for_each_near(Begin::Front, work, |(batch, (chunks, pressures))| {
            vectorized!(pool, |isa| for (_, at, next) in batch.with_lookahead() {
                let prefetcher = Prefetcher::new(isa, chunks, Some(pressures), at, next);
                let (chunk, pressures) = (&mut chunks[at], &mut pressures[at]);
                if finite {
                    share_common_gas(isa, (table, zones), chunk, pressures, prefetcher);
                } else {
                    redistribute(isa, (table, outside), zones, chunk, pressures, prefetcher);
                }
                prefetch_zones(isa, &zones.zones, next[0].map(|next| &chunks[next]));
            });
        });
    }

    /// Runs only the diffusion of [`mix`](Self::mix), for measuring it. Nothing falls asleep, and
    /// [`pressures`](Self::pressures) is out of date until the next `mix`.
    pub fn diffuse(&mut self, pool: &Pool) {
        self.rebuild_zones_on(pool);
        self.zones.list_awake(pool, &self.grid.chunks);
        self.ready_chunks();
        self.mix_small(pool, None, None);
        self.diffuse_large::<false>(pool);
    }

    /// Runs the first pass, which is diffusion. With `SUM_PRESSURES`, it also finds the pressures,
    /// and which patches were settled.
    fn diffuse_large<const SUM_PRESSURES: bool>(&mut self, pool: &Pool) {
        let finite = !self.flow.is_instant();
        let Self { table, grid, zones, scratches, halos, .. } = self;
        let (Grid { chunks, pressures, ghost_slots, .. }, active) = (grid, &zones.large_chunks.set);
        scratches.resize_with(pool.threads(), DiffusionScratch::default);
        scratches.iter_mut().for_each(|scratch| scratch.unsettled_zone = NO_ZONE);

        let count = long_batches(active.ids(), pool.threads(), &mut ghost_slots[..]).count();
        halos.resize_with(count.max(halos.len()), Halo::default);
        if count > 1 {
            let work = long_batches(active.ids(), pool.threads(), &mut ghost_slots[..]);
            pool.for_each_near(
                Begin::Front,
                work.zip(&mut *halos),
                |((batch, ghost_slots), halo)| {
                    vectorized!(pool, |isa| halo.copy_from_other_batches(
                        isa,
                        (batch, active),
                        chunks,
                        ghost_slots
                    ));
                },
            );
        }

        let columns = (&mut chunks[..], (&mut pressures[..], &mut ghost_slots[..]));
        let work = long_batches(active.ids(), pool.threads(), columns).zip(halos);
        pool.for_each_near_with(
            scratches,
            Begin::Front,
            work,
            |scratch, ((batch, columns), halo)| {
                let (chunks, (pressures, ghost_slots)) = columns;
                vectorized!(
                    pool,
                    |isa| for (_, at, [next, after, third]) in batch.with_lookahead() {
                        // The exchange of ghost faces already reads the next chunk, so it is the
                        // one after that which is prefetched.
                        let prefetcher = Prefetcher::new(
                            isa,
                            chunks,
                            SUM_PRESSURES.then_some(pressures),
                            at,
                            [after, third],
                        );
                        prefetch_south(isa, batch, chunks, [next, after]);
                        halo.exchange((batch, active), chunks, ghost_slots, at);
                        let diffusion =
                            Diffusion { table, ghosts: halo.take(&mut ghost_slots[at]), zones };
                        let (chunk, pressures) = (&mut chunks[at], &mut pressures[at]);
                        diffusion.run(
                            isa,
                            scratch,
                            chunk,
                            SUM_PRESSURES.then_some(&mut *pressures),
                            prefetcher,
                        );
                        if SUM_PRESSURES {
                            sum_pressures(isa, zones, chunk, pressures, finite);
                        }
                    }
                );
            },
        );
    }

    /// Wakes zones that leak, lists the zones of this tick, and adds up their holes.
    fn open_holes(&mut self, pool: &Pool, leaks: &[(CellId, f64)]) {
        let Self { table, outside, grid, zones, .. } = self;
        let leaks = leaks.iter().filter(|leak| leak.1 > 0.0).filter_map(|&(cell, area_m2)| {
            let (chunk, local) = cell.split();
            Some((grid.chunks[chunk].zone(local)?, grid.pressures[chunk][local], area_m2))
        });
        for (zone, kpa, _) in leaks.clone() {
            if !zones.is_awake(zone)
                && leak_wakes_zone(kpa, outside.pressure_kpa(table, CELL_VOLUME_L))
            {
                zones.wake(zone);
            }
        }
        zones.list_awake(pool, &grid.chunks);

        let Zones { zones: all, status, breached, venting, .. } = zones;
        venting.extend(&*breached);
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
            zones.note_quantities(zones.venting[at] as usize, outside.quantities());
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

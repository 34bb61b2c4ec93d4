//! Replaces the zones that edits have invalidated.
//!
//! Where people walk through doors, that is most of the station in every tick. So the chunks are
//! gone through in the order of memory and in parallel: once to survey them, and once to store the
//! result. In between, one thread joins the patches, and reads hardly anything but the survey.

use std::mem::{offset_of, replace, take};

use super::survey::{Survey, SurveyedChunk};
use super::{Zone, ZoneStatus, Zones};
use crate::Pool;
use crate::runtime::pool::affinity::Begin;
use crate::station::gas::batches::{CHUNK_BATCH, IdSet, batches};
use crate::station::gas::cells::{DOWN, EAST, SOUTH, UP};
use crate::station::gas::chunk::{Chunk, NO_ZONE};
use crate::station::gas::grid::Grid;
use crate::station::gas::lanes::vectorized;
use crate::station::gas::prefetch::prefetch_bytes;
use crate::station::gas::small::MOST_GROUPS;

/// The working memory of a rebuild.
#[derive(Default)]
pub(super) struct Scratch {
    by_batch: Vec<Survey>,
    /// All the batches, so its chunks are in the order of their numbers.
    survey: Survey,
    /// For each chunk of the map, its index in the survey if it is there.
    indices: Vec<u32>,
    /// The indices of the survey's chunks, in the order of their positions.
    order: Vec<u32>,
    /// For each patch of the survey.
    links: Vec<Link>,
    new_zones: Vec<u32>,
}

/// A node of a disjoint-set forest, in which joined patches share a tree.
#[derive(Clone, Copy)]
struct Link {
    parent: u32,
    /// For a root, how many patches its tree has.
    size: u32,
    zone: u32,
}

impl Zones {
    /// Brings patches and zones up to date with the tiles.
    #[inline]
    pub fn rebuild(&mut self, pool: &Pool, grid: &mut Grid) {
        if !self.edited.ids().is_empty() {
            self.replace_invalidated(pool, grid);
        }
    }

    /// Frees the working memory of rebuilds, which that of a whole map has made needlessly large.
    pub fn free_scratch(&mut self) {
        self.scratch = Scratch::default();
    }

    fn replace_invalidated(&mut self, pool: &Pool, grid: &mut Grid) {
        let mut scratch = take(&mut self.scratch);
        // The new zones take these numbers in rising order. Numbers then go on following positions,
        // which lets every pass over zones go through memory in order.
        self.invalidated.sort_unstable();
        self.take_apart_invalidated(pool);
        self.edited.sort();
        scratch.survey(pool, &self.edited, &mut grid.chunks, &self.status);
        for id in self.invalidated.drain(..).rev() {
            self.status[id as usize] = ZoneStatus::default();
            self.unused.push(id);
        }
        scratch.join(grid);
        self.make_zones(&mut scratch, grid);
        scratch.store(pool, &self.edited, &mut grid.chunks);
        self.edited.clear();
        self.scratch = scratch;
    }

    /// Drops the invalidated zones from this tick's, and adds their chunks to the edited ones.
    fn take_apart_invalidated(&mut self, pool: &Pool) {
        const AHEAD: usize = 4;
        for (at, &id) in self.invalidated.iter().enumerate() {
            let later = |by| Some(&self.zones[*self.invalidated.get(at + by)? as usize]);
            later(2 * AHEAD).into_iter().for_each(|zone| pool.prefetch(zone));
            later(AHEAD).and_then(|zone| zone.patches.first()).inspect(|own| pool.prefetch(*own));

            let (zone, status) = (take(&mut self.zones[id as usize]), &self.status[id as usize]);
            self.small.forget(id as usize, status.mixing);
            if status.mixing {
                self.active.remove(&zone.patches);
                self.large_chunks.remove(if status.small { &[] } else { &zone.patches });
            }
            zone.patches.iter().for_each(|&(chunk, _)| self.edited.insert(chunk as usize));
        }
    }

    /// Makes a zone of each tree. Going through the patches in order lists each zone's in order.
    fn make_zones(&mut self, scratch: &mut Scratch, grid: &Grid) {
        let Scratch { survey, order, links, new_zones, .. } = scratch;
        order.clear();
        order.extend(0..survey.chunks.len() as u32);
        order.sort_unstable_by_key(|&at| survey.chunks[at as usize].origin);
        for chunk in order.iter().map(|&at| &survey.chunks[at as usize]) {
            for at in chunk.patches.clone() {
                let (patch, root) = (&survey.patches[at], find_root(links, at));
                if links[root].zone == NO_ZONE {
                    let id = self.unused_zone();
                    let zone = &mut self.zones[id];
                    zone.patches.reserve_exact(links[root].size as usize);
                    zone.first = Chunk::pos_in(chunk.origin, patch.first_cell.into());
                    (self.status[id].small, self.status[id].present) = (true, patch.present);
                    links[root].zone = id as u32;
                    new_zones.push(id as u32);
                }
                links[at].zone = links[root].zone;
                let id = links[at].zone as usize;
                let (zone, status) = (&mut self.zones[id], &mut self.status[id]);
                if !zone.patches.is_empty() && status.present != chunk.present {
                    self.needing_planes.insert(id);
                }
                zone.patches.push((chunk.id, patch.index));
                zone.cells += patch.cells.len();
                zone.groups += usize::from(patch.groups);
                status.present |= patch.present;
                status.small &= !patch.leaves_deck;
                for face in (0..DOWN).filter(|_| chunk.is_breached) {
                    let enclosed = grid.facing(chunk.id as usize, face, |chunk| chunk.built);
                    zone.faces_to_space += (patch.cells & !enclosed).len();
                }
            }
        }
        for id in new_zones.drain(..).map(|id| id as usize) {
            let (zone, status) = (&self.zones[id], &mut self.status[id]);
            self.flooded_cells += zone.cells as u64;
            status.breached = zone.faces_to_space > 0;
            status.small &= zone.groups <= MOST_GROUPS;
            self.wake(id);
        }
    }

    fn unused_zone(&mut self) -> usize {
        let Some(id) = self.unused.pop() else {
            self.zones.push(Zone::default());
            self.status.push(ZoneStatus::default());
            return self.zones.len() - 1;
        };
        id as usize
    }
}

impl Scratch {
    fn survey(&mut self, pool: &Pool, ids: &IdSet, chunks: &mut [Chunk], status: &[ZoneStatus]) {
        let count = batches(ids.ids(), CHUNK_BATCH, &mut *chunks).count();
        self.by_batch.resize_with(count.max(self.by_batch.len()), Survey::default);
        self.indices.resize(chunks.len(), 0);
        let work = batches(ids.ids(), CHUNK_BATCH, chunks).zip(&mut self.by_batch);
        pool.for_each_near(Begin::Front, work, |((batch, chunks), survey)| {
            vectorized!(pool, |isa| for (id, at, [next, after]) in batch.with_lookahead() {
                if let Some(after) = after {
                    prefetch_bytes(isa, &chunks[after], 0..offset_of!(Chunk, faces) + 1);
                    pool.prefetch(&chunks[after].origin);
                }
                if let Some(next) = next {
                    chunks[next].patches.iter().for_each(|patch| pool.prefetch(patch));
                    let labels = &chunks[next].labels;
                    prefetch_bytes(isa, labels, 0..size_of_val(labels));
                }
                survey.add(id, &mut chunks[at], status);
            });
        });
        self.survey.chunks.clear();
        self.survey.patches.clear();
        self.by_batch[..count].iter_mut().for_each(|own| self.survey.append(own));
        (0..).zip(ids.iter()).for_each(|(index, id)| self.indices[id] = index);
    }

    /// The chunk with this number, if it is in the survey.
    fn surveyed(&self, id: u32) -> Option<&SurveyedChunk> {
        self.survey.chunks.get(self.indices[id as usize] as usize).filter(|chunk| chunk.id == id)
    }

    /// Links the patches that have an open face between them. A loose patch has none to a patch of a
    /// zone that lasts, since an edit invalidates the zones on all its sides.
    fn join(&mut self, grid: &Grid) {
        let (patches, mut links) = (&self.survey.patches, take(&mut self.links));
        links.clear();
        links.extend((0..patches.len() as u32).map(|at| Link {
            parent: at,
            size: 1,
            zone: NO_ZONE,
        }));
        for chunk in &self.survey.chunks {
            for face in [EAST, SOUTH, UP] {
                let is_crossed = chunk.crossed >> face & 1 != 0;
                let Some(other) = self.surveyed(chunk.neighbours[face]).filter(|_| is_crossed)
                else {
                    continue;
                };
                for own in chunk.patches.clone() {
                    // On a deck, two open cells side by side always have an open face.
                    let reached = match face {
                        UP => patches[own].cells & grid.chunks[chunk.id as usize].faces[UP],
                        _ => patches[own].cells.cross(face),
                    };
                    if reached.any() {
                        let joined = |&at: &usize| (patches[at].cells & reached).any();
                        let others = other.patches.clone().filter(joined);
                        others.for_each(|other| unite(&mut links, own, other));
                    }
                }
            }
        }
        self.links = links;
    }

    /// Tells each patch of its zone.
    fn store(&self, pool: &Pool, ids: &IdSet, chunks: &mut [Chunk]) {
        pool.for_each_near(
            Begin::Back,
            batches(ids.ids(), CHUNK_BATCH, chunks),
            |(batch, chunks)| {
                for (id, at) in batch.iter() {
                    let Chunk { patches, first_zones, .. } = &mut chunks[at];
                    for loose in self.survey.chunks[self.indices[id] as usize].patches.clone() {
                        let index = usize::from(self.survey.patches[loose].index);
                        patches[index].zone = self.links[loose].zone;
                        if let Some(zone) = first_zones.get_mut(index) {
                            *zone = self.links[loose].zone;
                        }
                    }
                }
            },
        );
    }
}

fn find_root(links: &mut [Link], mut at: usize) -> usize {
    while links[at].parent as usize != at {
        let grandparent = links[links[at].parent as usize].parent;
        at = replace(&mut links[at].parent, grandparent) as usize;
    }
    at
}

fn unite(links: &mut [Link], a: usize, b: usize) {
    let (a, b) = (find_root(links, a), find_root(links, b));
    if a != b {
        let (larger, smaller) = if links[a].size < links[b].size { (b, a) } else { (a, b) };
        links[smaller].parent = larger as u32;
        links[larger].size += links[smaller].size;
    }
}

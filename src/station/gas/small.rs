//! Mixes small zones one at a time, each from start to finish while it is in the cache.
//!
//! The passes over chunks suit a hall. A chunk of small rooms is mostly walls and other zones, and
//! would be fetched three times for little work. A zone of few cells needs no other's, so it is copied
//! out, mixed and written back. Both ways do the same arithmetic in the same order, so no result
//! shows which a zone took.

mod kernel;
mod layout;
mod slots;
mod span;
mod zone_copy;

use std::mem::take;

pub(super) use layout::{Layouts, MOST_GROUPS};

use super::Atmosphere;
use super::chunk::{Chunk, Pressures};
use super::flow::calm::Limits;
use super::lanes::vectorized;
use crate::Pool;
use crate::runtime::pool::affinity::Begin;
use kernel::{Kernel, Scratch};
use span::Span;

/// The groups that are worth handing to a thread.
const BATCH_GROUPS: usize = 768;
/// Each cut between two batches leaves some zones for a later round, so there are few.
const BATCHES_A_THREAD: usize = 2;

/// A small zone's lowest chunk in the upper half, and its own number in the lower. Sorting these
/// puts zones in the order of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Key(u64);

impl Key {
    fn new(first_chunk: u32, zone: u32) -> Self {
        Self(u64::from(first_chunk) << 32 | u64::from(zone))
    }

    fn first_chunk(self) -> usize {
        (self.0 >> 32) as usize
    }

    fn zone(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Pass {
    scratches: Vec<Scratch>,
    /// The zones of a round after the first.
    zones: Vec<Key>,
    /// Where each batch of a round begins among its zones.
    starts: Vec<usize>,
    /// For each batch, its zones that reach into the chunks of a later one.
    left_over: Vec<Vec<Key>>,
}

impl Atmosphere {
    /// Mixes the small zones that are awake for a tick of `dt_s`. With none, it only diffuses them.
    /// With `calm_limits`, it leaves those that are not calm to be stirred.
    ///
    /// A batch has some zones, and owns the chunks from their lowest to the next batch's. The few
    /// zones that reach further wait for another round, whose cuts fall elsewhere.
    pub(super) fn mix_small(
        &mut self,
        pool: &Pool,
        dt_s: Option<f64>,
        calm_limits: Option<Limits>,
    ) {
        let Self { table, outside, grid, zones, small_pass, .. } = self;
        let Pass { scratches, zones: later, starts, left_over } = small_pass;
        let (mut keys, groups) = zones.small.awake();
        if keys.is_empty() {
            return;
        }
        let most = if pool.threads() == 1 { 1 } else { pool.threads() * BATCHES_A_THREAD };
        let count = (groups / BATCH_GROUPS).clamp(1, most.min(keys.len()));
        scratches.resize_with(pool.threads(), Scratch::default);
        left_over.resize_with(count.max(left_over.len()), Vec::new);
        starts.clear();
        starts.extend((0..count).map(|batch| keys.len() * batch / count));

        let kernel = Kernel { table, outside, zones, dt_s, calm_limits };
        for round in 0.. {
            let spans = cut(keys, starts, &mut grid.chunks, &mut grid.pressures);
            let work = spans.zip(&mut *left_over);
            pool.for_each_near_with(scratches, Begin::Front, work, |scratch, (batch, left)| {
                let (keys, mut span) = batch;
                vectorized!(pool, |isa| kernel.run(isa, scratch, keys, &mut span, left));
            });
            later.clear();
            starts.clear();
            // From the third round on, neighbours share a batch, so that the last has only one.
            for (batch, left) in left_over.iter_mut().filter(|left| !left.is_empty()).enumerate() {
                starts.extend((round == 0 || batch % 2 == 0).then_some(later.len()));
                later.append(left);
            }
            keys = later;
            if keys.is_empty() {
                break;
            }
        }
        // A thread that came too late for this pass must not allocate in a later one.
        let planes = scratches.iter().map(Scratch::planes).max().unwrap_or(0);
        scratches.iter_mut().for_each(|scratch| scratch.make_room(planes));
        for (zone, held, flow) in scratches.iter_mut().flat_map(|own| own.vented.drain(..)) {
            (zones.zones[zone].held, zones.zones[zone].flow) = (held, flow);
        }
        scratches
            .iter_mut()
            .flat_map(|own| own.stirred.drain(..))
            .for_each(|zone| zones.stir(zone));
    }
}

/// The batches that begin at `starts`, each with the chunks that it owns.
fn cut<'a>(
    keys: &'a [Key],
    starts: &'a [usize],
    mut chunks: &'a mut [Chunk],
    mut pressures: &'a mut [Pressures],
) -> impl Iterator<Item = (&'a [Key], Span<'a>)> {
    let (all, mut first) = (chunks.len(), 0);
    starts.iter().enumerate().map(move |(batch, &start)| {
        let end = starts.get(batch + 1).copied().unwrap_or(keys.len());
        let count = keys.get(end).map_or(all, |next| next.first_chunk()) - first;
        let (own_chunks, own_pressures);
        (own_chunks, chunks) = take(&mut chunks).split_at_mut(count);
        (own_pressures, pressures) = take(&mut pressures).split_at_mut(count);
        let span = Span { first, chunks: own_chunks, pressures: own_pressures };
        first += count;
        (&keys[start..end], span)
    })
}

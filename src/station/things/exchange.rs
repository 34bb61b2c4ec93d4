//! Applies the effects that move gas: requests, emissions and coolings.
//!
//! Effects on different cells or networks never meet. So the map and the networks are cut into
//! regions, which threads settle side by side. Within a vessel ids decide the order, and the ledger's
//! sums are exact, so neither the cut nor the threads show in the result.

use super::by_vessel::{Cursor, Gathered, Index};
use super::effects::{Cooling, Destination, Outbox, QueueSlot, Queues, TurnId, Vessel};
use crate::Pool;
use crate::runtime::pool::affinity::Begin;
use crate::station::gas::{Atmosphere, CELLS_AHEAD, CellId, Notes, Parcel, Region, Volume};
use crate::station::pipes::{PipeRegion, Pipes};

/// The effects that make a region worth handing to a thread.
const REGION_EFFECTS: usize = 192;
const MOST_REGIONS: usize = 128;

/// Which vessels one thread's effects concern.
#[derive(Default)]
#[repr(align(128))]
struct Indices {
    sources: Index,
    destinations: Index,
    emissions: Index,
    coolings: Index,
    /// Whether any of its draws is of a kind that does more than convert it.
    needs_telling: bool,
}

/// The working memory of a thread that settles regions.
#[derive(Default)]
#[repr(align(128))]
struct Worker {
    gathered: Gathered,
    notes: Notes,
}

/// Working memory that is kept so that a steady tick allocates none.
#[derive(Default)]
pub(super) struct Exchange {
    /// By outbox.
    indices: Vec<Indices>,
    workers: Vec<Worker>,
}

/// What is left to do for the draws of a phase, once they are shared out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Draws {
    /// They are in the parcels of their requests, for `Thing::granted`.
    ToBeTold,
    /// There were none, or all were converted in their cells. No thing could tell that from a call of
    /// `granted`, as long as no other kind gets one and looks at the air meanwhile.
    Done,
}

/// One queue of every thread, and the index by which it is gone through.
struct Listed<'a, T> {
    pool: &'a Pool,
    indices: &'a [Indices],
    index: fn(&Indices) -> &Index,
    /// Finds an effect's turn and gas from its thread and its place in that thread's queue.
    effect: T,
}

impl<'a, T: Fn(usize, usize) -> (&'a TurnId, Option<Parcel<'a>>)> Listed<'a, T> {
    /// Takes the next vessel's effects, and prefetches a later effect.
    #[inline]
    fn next<'g>(
        &self,
        gathered: &'g mut Gathered,
        cursor: &mut Cursor,
    ) -> Option<(u32, &'g mut [QueueSlot])> {
        if let Some((thread, index)) = gathered.slot(cursor.position() + 2 * CELLS_AHEAD) {
            let (turn_id, parcel) = (self.effect)(thread, index);
            self.pool.prefetch(turn_id);
            parcel.into_iter().for_each(|parcel| parcel.prefetch(self.pool));
        }
        gathered.next(cursor, |thread, index| *(self.effect)(thread, index).0)
    }

    /// Calls `apply` for each cell of `region` that has effects, with those in order.
    #[inline]
    fn for_each_cell(
        &self,
        region: &mut Region,
        Worker { gathered, notes }: &mut Worker,
        apply: impl Fn(&Region, CellId, &mut Volume, &mut [QueueSlot], &mut Notes),
    ) {
        gathered.gather_cells(self.indices.iter().map(self.index), region.cells());
        let (mut cursor, mut volume) = (Cursor::default(), Volume::default());
        for early in 0..CELLS_AHEAD.min(gathered.len()) {
            region.prefetch(self.pool, gathered.cell(early), gathered.cell(early + CELLS_AHEAD));
        }
        while cursor.position() < gathered.len() {
            let [next, later] =
                [1, 2].map(|times| gathered.cell(cursor.position() + times * CELLS_AHEAD));
            region.prefetch(self.pool, next, later);
            let Some((cell, slots)) = self.next(gathered, &mut cursor) else { return };
            let cell = CellId::from_index(cell);
            region.read(cell, &mut volume);
            apply(region, cell, &mut volume, slots, notes);
            region.write(cell, &volume, notes);
        }
    }

    /// Calls `apply` for each of `networks` that has effects, with those in order.
    #[inline]
    fn for_each_network(
        &self,
        networks: &mut PipeRegion,
        gathered: &mut Gathered,
        apply: impl Fn(&mut Volume, &[QueueSlot]),
    ) {
        gathered.gather_pipes(self.indices.iter().map(self.index), networks.numbers());
        let mut cursor = Cursor::default();
        while let Some((network, slots)) = self.next(gathered, &mut cursor) {
            // Where there are many networks, most of them have effects.
            networks.prefetch(self.pool, network + CELLS_AHEAD as u32);
            let air = networks.air_mut(network);
            let mut volume = Volume::of(air);
            apply(&mut volume, slots);
            *air = volume.air;
        }
    }
}

impl Exchange {
    /// Grants each request its share of what its source held, and only then delivers any.
    pub fn share_out(
        &mut self,
        pool: &Pool,
        outboxes: &[Outbox],
        atmosphere: &mut Atmosphere,
        pipes: &mut Pipes,
    ) -> Draws {
        let effects = outboxes.iter().map(|outbox| outbox.queues.requests.effects.len()).sum();
        let Some(regions) = self.list(pool, outboxes, effects, index_requests) else {
            return Draws::Done;
        };
        let Self { indices, workers } = self;
        let requests = |thread: usize| &outboxes[thread].queues.requests;
        let draws =
            if indices.iter().any(|own| own.needs_telling) { Draws::ToBeTold } else { Draws::Done };
        let effect = |thread, index: usize| {
            (&requests(thread).effects[index].0, Some(requests(thread).parcel(index)))
        };
        let parcel = |slot: &QueueSlot| requests(slot.thread as usize).parcel(slot.index as usize);

        let sources = Listed { pool, indices, index: |indices| &indices.sources, effect };
        let work = atmosphere.regions(regions).zip(pipes.regions(regions));
        pool.for_each_near_with(
            workers,
            Begin::Front,
            work,
            |worker, (mut region, mut networks)| {
                let table = region.table;
                sources.for_each_network(&mut networks, &mut worker.gathered, |volume, slots| {
                    volume.share_among(table, slots.iter().map(parcel));
                });
                sources.for_each_cell(&mut region, worker, |_, _, volume, slots, notes| {
                    volume.share_among(table, slots.iter().map(parcel));
                    for slot in &*slots {
                        let (_, request) =
                            &requests(slot.thread as usize).effects[slot.index as usize];
                        let Destination::Thing(handler, ..) = request.to else { continue };
                        match handler.converts.filter(|_| draws == Draws::Done) {
                            Some(gases) => {
                                volume.give_back(parcel(slot), gases, &mut notes.bookings)
                            }
                            None => notes.bookings.book_added(parcel(slot).amounts(), -1.0),
                        }
                    }
                });
            },
        );

        if indices.iter().any(|indices| !indices.destinations.is_empty()) {
            let ends = Listed { pool, indices, index: |indices| &indices.destinations, effect };
            let work = atmosphere.regions(regions).zip(pipes.regions(regions));
            pool.for_each_near_with(
                workers,
                Begin::Front,
                work,
                |worker, (mut region, mut networks)| {
                    ends.for_each_network(&mut networks, &mut worker.gathered, |volume, slots| {
                        slots.iter().for_each(|slot| volume.add(parcel(slot)));
                    });
                    ends.for_each_cell(
                        &mut region,
                        worker,
                        |region, cell, volume, slots, notes| {
                            slots
                                .iter()
                                .for_each(|slot| put(region, cell, volume, parcel(slot), notes));
                        },
                    );
                },
            );
        }
        atmosphere.act_on(workers.iter_mut().map(|worker| &mut worker.notes));
        draws
    }

    /// Applies the emissions, and then the coolings. Of those, the ones with the highest floors go
    /// first, so that each takes what it can whatever its id.
    pub fn emit_and_cool(&mut self, pool: &Pool, outboxes: &[Outbox], atmosphere: &mut Atmosphere) {
        let count = |queues: &Queues| queues.emissions.effects.len() + queues.coolings.len();
        let effects = outboxes.iter().map(|outbox| count(&outbox.queues)).sum();
        let Some(regions) = self.list(pool, outboxes, effects, index_the_rest) else { return };
        let Self { indices, workers } = self;
        let queues = |thread: usize| &outboxes[thread].queues;
        let cooling =
            |slot: &QueueSlot| &queues(slot.thread as usize).coolings[slot.index as usize].1;

        let effect = |thread, index: usize| {
            let emissions = &queues(thread).emissions;
            (&emissions.effects[index].0, Some(emissions.parcel(index)))
        };
        let emissions = Listed { pool, indices, index: |indices| &indices.emissions, effect };
        let effect = |thread, index: usize| (&queues(thread).coolings[index].0, None);
        let coolings = Listed { pool, indices, index: |indices| &indices.coolings, effect };
        let work = atmosphere.regions(regions);
        pool.for_each_near_with(workers, Begin::Back, work, |worker, mut region| {
            emissions.for_each_cell(&mut region, worker, |region, cell, volume, slots, notes| {
                for slot in slots {
                    let parcel = queues(slot.thread as usize).emissions.parcel(slot.index as usize);
                    put(region, cell, volume, parcel, notes);
                    notes.bookings.book_added(parcel.amounts(), 1.0);
                }
            });
            coolings.for_each_cell(&mut region, worker, |region, _, volume, slots, notes| {
                slots.sort_unstable_by(|a, b| {
                    cooling(b).floor_k.total_cmp(&cooling(a).floor_k).then(a.cmp(b))
                });
                for &Cooling { joules, floor_k, .. } in slots.iter().map(cooling) {
                    notes.bookings.book_heat(-volume.cool(region.table, joules, floor_k));
                }
            });
        });
        atmosphere.act_on(workers.iter_mut().map(|worker| &mut worker.notes));
    }

    /// Has `index` list each thread's effects, of which there are so many in all. Returns how many
    /// regions they are worth, unless there are none.
    fn list(
        &mut self,
        pool: &Pool,
        outboxes: &[Outbox],
        effects: usize,
        index: fn(&mut Indices, &Queues),
    ) -> Option<usize> {
        if effects == 0 {
            return None;
        }
        self.indices.resize_with(outboxes.len(), Indices::default);
        self.workers.resize_with(outboxes.len(), Worker::default);
        let regions = (effects / REGION_EFFECTS).clamp(1, MOST_REGIONS);
        let work = self.indices.iter_mut().zip(outboxes);
        let index = |(indices, outbox): (&mut Indices, &Outbox)| index(indices, &outbox.queues);
        if regions == 1 {
            work.for_each(index);
        } else {
            pool.for_each_near(Begin::Front, work, index);
        }
        Some(regions)
    }
}

fn index_requests(indices: &mut Indices, queues: &Queues) {
    let Indices { sources, destinations, needs_telling, .. } = indices;
    *needs_telling = false;
    sources.clear();
    destinations.clear();
    for (index, (_, request)) in queues.requests.effects.iter().enumerate() {
        sources.add(index, request.from);
        match request.to {
            Destination::Vessel(vessel) => destinations.add(index, vessel),
            Destination::Thing(handler, ..) => *needs_telling |= handler.converts.is_none(),
        }
    }
    sources.sort();
    destinations.sort();
}

fn index_the_rest(indices: &mut Indices, Queues { emissions, coolings, .. }: &Queues) {
    let cells = emissions.effects.iter().map(|&(_, cell)| Vessel::Cell(cell));
    indices.emissions.fill(cells);
    let cells = coolings.iter().map(|(_, cooling)| Vessel::Cell(cooling.cell));
    indices.coolings.fill(cells);
}

/// Puts gas into a cell. In a wall or in space it is vented.
#[inline]
fn put(region: &Region, cell: CellId, volume: &mut Volume, parcel: Parcel, notes: &mut Notes) {
    if region.holds_gas(cell) {
        volume.add(parcel);
    } else {
        notes.bookings.book_vented(parcel.amounts());
    }
}

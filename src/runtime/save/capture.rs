//! Takes the state with as short a stop as can be.
//!
//! The parts are taken in parallel. Components of plain data are only copied, table by table, and
//! so is any part that can [detach](super::parts::SavedPart::detach). Encoding those, hashing and
//! compressing are left to whichever thread gets the capture. Nothing here trusts change detection,
//! which a system can bypass.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use bevy_ecs::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::buffers::Buffers;
use super::detached::Detached;
use super::error::SaveError;
use super::msgpack::{Error, Writer};
use super::parts::{ENTITIES, Part, Parts, Threads, unsaved_components};
use super::snapshot::Entities;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::id::SimIds;
use crate::runtime::unwind::catch::catch_panic;

/// With fewer entities and no large part, another thread costs more than it saves.
const MANY_ENTITIES: usize = 4096;
const MANY_BYTES: usize = 1 << 20;

/// The state as it was between two steps, not yet encoded. Taking it stops the world for a fraction
/// of what [`Snapshot::capture`](crate::Snapshot::capture) does, and any thread can do the rest.
///
/// ```
/// # use bevy_simloop::{Capture, Harness, prelude::*};
/// let mut sim = Harness::new();
/// let (capture, then) = (Capture::take(sim.finish_loading().world())?, sim.hash());
/// let encoder = std::thread::spawn(move || capture.hash());
/// sim.run_ticks(5)?;
/// assert_eq!(encoder.join().unwrap()?, then);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Capture {
    /// The list of entities, and then the others by key.
    parts: Vec<Taken>,
    buffers: Buffers,
    is_large: bool,
    pub(super) unsaved: Vec<String>,
}

/// One part of a capture.
pub(crate) struct Taken {
    pub(crate) key: &'static str,
    pub(crate) is_component: bool,
    pub(crate) hashed: bool,
    /// It is empty if the world has no such state, or while `copy` is still there.
    pub(crate) bytes: Vec<u8>,
    /// Whether a load would not bring it back as it is.
    pub(super) is_lossy: bool,
    copy: Option<Detached>,
    hash: Option<u64>,
    failure: Option<String>,
}

/// How much is done before the world may go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// As little as can be.
    Copy,
    /// Every part is encoded.
    Encode,
    /// The parts that the hash covers are encoded and hashed, and the others are left out.
    Hash,
    /// Every part is written the plain way, with no copy, cache or other thread. The other efforts
    /// are checked against this one.
    Full,
}

impl Taken {
    fn empty(key: &'static str, is_component: bool, hashed: bool) -> Self {
        let (bytes, is_lossy) = (Vec::new(), false);
        Self { key, is_component, hashed, bytes, is_lossy, copy: None, hash: None, failure: None }
    }

    fn take(&mut self, part: &Part, world: &World, buffers: &Buffers, effort: Effort) {
        self.copy = if effort == Effort::Full { None } else { (part.detach)(world) };
        if self.copy.is_none() {
            self.write(buffers, &|out| (part.write)(world, out));
        } else if effort != Effort::Copy || part.copy_may_change {
            self.encode(buffers);
        }
        if effort == Effort::Hash {
            self.hash = Some(self.hash());
        }
    }

    fn write(&mut self, buffers: &Buffers, write: &dyn Fn(&mut Writer) -> Result<(), Error>) {
        let mut out = Writer::reusing(buffers.take(self.key));
        self.failure = write(&mut out).err().map(String::from);
        (self.is_lossy, self.bytes) = (out.is_lossy(), out.into_bytes());
    }

    fn encode(&mut self, buffers: &Buffers) {
        if let Some(copy) = self.copy.take() {
            self.write(buffers, &|out| copy.write(out));
        }
    }

    /// The hash of its bytes.
    pub(crate) fn hash(&self) -> u64 {
        self.hash.unwrap_or_else(|| xxh3_64(&self.bytes))
    }

    /// Whether a save lists it.
    pub(crate) fn is_listed(&self) -> bool {
        self.is_component || !self.bytes.is_empty()
    }
}

impl Capture {
    /// Copies the state of `world`, between two steps and once loading is done. Components that it
    /// cannot hold are logged.
    pub fn take(world: &World) -> Result<Self, SaveError> {
        Self::for_save(world, Effort::Copy)
    }

    /// Pays now for the fresh memory and the empty caches that make a large world's first captures
    /// take several times as long as later ones. A server does this before it listens.
    pub fn warm_up(world: &World) {
        // A part that fails is reported by the first capture that somebody wants.
        let take = || catch_panic(|| Self::with(world, Effort::Copy)).ok()?.ok();
        // A capture may be taken while another is still being encoded, so there is room for two.
        if let Some(first) = take().filter(Self::is_large) {
            drop((first, take()));
        }
    }

    pub(super) fn for_save(world: &World, effort: Effort) -> Result<Self, SaveError> {
        if world.resource::<SimClock>().loading_steps_left() > 0 {
            return Err(SaveError::Loading);
        }
        let mut capture = Self::with(world, effort)?;
        capture.unsaved = unsaved_components(world);
        for name in &capture.unsaved {
            tracing::warn!("{name} is neither saved nor declared transient; a load will lose it");
        }
        Ok(capture)
    }

    /// Takes the state with no word of what is unsaved, even while it is loading.
    pub(crate) fn with(world: &World, effort: Effort) -> Result<Self, SaveError> {
        let (registry, ids) = (world.resource::<Parts>(), world.resource::<SimIds>());
        let buffers = registry.buffers.clone();
        let entities = Entities { last_id: ids.last, ids: ids.iter().map(|(id, _)| id).collect() };
        let is_large = entities.ids.len() >= MANY_ENTITIES || buffers.has_seen_large();
        let mut parts = vec![Taken::empty(ENTITIES, false, true)];
        parts[0].copy = Some(Detached::new(entities));

        let wanted = || registry.iter().filter(|part| part.hashed || effort != Effort::Hash);
        parts.extend(wanted().map(|part| Taken::empty(part.key, part.is_component, part.hashed)));
        let threads = registry.threads.filter(|_| is_large && effort != Effort::Full);
        let slots = wanted().zip(&mut parts[1..]).collect();
        share_out(world, threads, slots, &|(part, taken)| {
            taken.take(part, world, &buffers, effort)
        });

        let is_large = is_large || parts.iter().any(|part| part.bytes.len() >= MANY_BYTES);
        let capture = Self { parts, buffers, is_large, unsaved: Vec::new() };
        capture.check().map(|()| capture)
    }

    fn check(&self) -> Result<(), SaveError> {
        let failed = self.parts.iter().find_map(|part| Some((part.key, part.failure.clone()?)));
        failed.map_or(Ok(()), |(key, cause)| Err(SaveError::Part { part: key.to_owned(), cause }))
    }

    /// Whether what is left to do is worth a thread.
    pub(crate) fn is_large(&self) -> bool {
        self.is_large
    }

    /// The parts, with every copy encoded.
    pub(crate) fn encoded(&mut self) -> Result<&mut [Taken], SaveError> {
        for part in &mut self.parts {
            // Nothing above would catch a panic on a thread that only encodes.
            if let Err(panic) = catch_panic(|| part.encode(&self.buffers)) {
                part.failure = Some(format!("a panic: {panic}"));
            }
        }
        self.check().map(|()| &mut self.parts[..])
    }
}

type Slot<'a> = (&'a Part, &'a mut Taken);

/// Calls `take` for each slot. The calling thread first does those that no other thread may.
fn share_out<'a>(
    world: &World,
    threads: Option<Threads>,
    slots: Vec<Slot<'a>>,
    take: &(dyn Fn(Slot<'a>) + Sync),
) {
    let Some(on_each_thread) = threads else { return slots.into_iter().for_each(take) };
    let (shared, own): (Vec<_>, Vec<_>) = slots.into_iter().partition(|slot| slot.0.on_any_thread);
    let waiting = Mutex::new([own.into_iter(), shared.into_iter()]);
    let next = |is_caller: bool| {
        let [own, shared] = &mut *waiting.lock().unwrap_or_else(PoisonError::into_inner);
        is_caller.then(|| own.next()).flatten().or_else(|| shared.next())
    };
    let work = |is_caller| std::iter::from_fn(|| next(is_caller)).for_each(take);
    on_each_thread(world, &work);
    work(true);
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.parts.drain(..).for_each(|part| self.buffers.give_back(part.key, part.bytes));
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture").field("parts", &self.parts.len()).finish_non_exhaustive()
    }
}

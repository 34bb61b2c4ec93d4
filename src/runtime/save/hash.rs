//! The hash of the state: of the very bytes that a save would hold, part by part.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use bevy_ecs::world::World;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::capture::{Capture, Effort, Taken};
use super::error::SaveError;

/// A hash of each named part of the state. It depends on neither `Entity` nor table order, and
/// leaves out all that wall time decides. It prints as the hash of the whole.
///
/// ```
/// # use bevy_simloop::{Harness, StateHash, prelude::*};
/// let mut sim = Harness::new();
/// let before = StateHash::of(sim.finish_loading().world())?;
/// sim.run_ticks(1)?;
/// assert_eq!(StateHash::of(sim.world())?.differences(&before), ["clock", "tick"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(transparent)]
pub struct StateHash(BTreeMap<Cow<'static, str>, u64>);

impl StateHash {
    /// Hashes `world`, between two steps. It fails only if a type's `Serialize` does.
    pub fn of(world: &World) -> Result<Self, SaveError> {
        Capture::with(world, Effort::Hash)?.hash()
    }

    /// Hashes `world` the plain way, which takes no part for unchanged, and calls `lossy` with the
    /// key of each part that a load would not bring back as it is.
    pub(crate) fn in_full(
        world: &World,
        lossy: &mut dyn FnMut(&'static str),
    ) -> Result<Self, SaveError> {
        let mut capture = Capture::with(world, Effort::Full)?;
        let parts = capture.encoded()?;
        parts.iter().filter(|part| part.hashed && part.is_lossy).for_each(|part| lossy(part.key));
        Ok(Self::of_parts(parts))
    }

    pub(crate) fn of_parts(parts: &[Taken]) -> Self {
        let mut hashes = BTreeMap::new();
        for part in parts.iter().filter(|part| part.hashed && !part.bytes.is_empty()) {
            hashes.insert(part.key.into(), part.hash());
        }
        Self(hashes)
    }

    /// Each part's key and hash, by key. Parts with no state are left out.
    pub fn parts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(key, &hash)| (&**key, hash))
    }

    /// One number for all the parts.
    pub(crate) fn whole(&self) -> u64 {
        let mut whole = Xxh3::new();
        for (key, hash) in self.parts() {
            whole.update(key.as_bytes());
            whole.update(&hash.to_le_bytes());
        }
        whole.digest()
    }

    /// The keys of the parts in which the two differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys = self.0.keys().chain(other.0.keys().filter(|key| !self.0.contains_key(*key)));
        keys.filter(|key| self.0.get(*key) != other.0.get(*key))
            .map(|key| key.to_string())
            .collect()
    }
}

impl Capture {
    /// The hash that the state had. It fails only if a type's `Serialize` does.
    pub fn hash(mut self) -> Result<StateHash, SaveError> {
        Ok(StateHash::of_parts(self.encoded()?))
    }
}

impl fmt::Display for StateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.whole())
    }
}

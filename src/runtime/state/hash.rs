//! The hash of the state: of the very bytes that a save would hold, part by part.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Write};

use bevy_ecs::world::World;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::parts::Parts;
use super::snapshot::{SaveError, write_parts};

/// A hash of each named part of the state. It depends on neither `Entity` nor table order, and
/// leaves out all that wall time decides. It prints as the hash of the whole.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(transparent)]
pub struct StateHash(BTreeMap<String, u64>);

#[derive(Default)]
struct Digest {
    hasher: Xxh3,
    used: bool,
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.used = true;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StateHash {
    /// Hashes `world`, between two steps. It fails only if a type's `Serialize` does.
    pub fn of(world: &World) -> Result<Self, SaveError> {
        let mut parts = BTreeMap::new();
        let mut out = BufWriter::new(Digest::default());
        write_parts(world, |key, write| {
            if world.resource::<Parts>().current.get(key).is_some_and(|part| !part.hashed) {
                return Ok(());
            }
            write(&mut out)?;
            out.flush().map_err(|error| error.to_string())?;
            let digest = std::mem::take(out.get_mut());
            if digest.used {
                parts.insert(key.to_owned(), digest.hasher.digest());
            }
            Ok(())
        })?;
        Ok(Self(parts))
    }

    /// Each part's key and hash, by key. Parts with no state are left out.
    pub fn parts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(key, &hash)| (key.as_str(), hash))
    }

    /// The keys of the parts in which the two differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys = self.0.keys().chain(other.0.keys().filter(|key| !self.0.contains_key(*key)));
        keys.filter(|key| self.0.get(*key) != other.0.get(*key)).cloned().collect()
    }
}

impl fmt::Display for StateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut whole = Xxh3::new();
        for (key, hash) in self.parts() {
            whole.update(key.as_bytes());
            whole.update(&hash.to_le_bytes());
        }
        write!(f, "{:016x}", whole.digest())
    }
}

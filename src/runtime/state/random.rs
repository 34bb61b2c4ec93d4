//! Randomness that follows from the seed alone: by named stream, or by entity and step.

use std::collections::BTreeMap;
use std::convert::Infallible;

use bevy_ecs::prelude::*;
use rand_core::{Rng, TryRng};
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::id::SimId;

/// The seed, and the named streams drawn from so far. Saved.
#[derive(Resource, Serialize, Deserialize, Clone, Debug, Default)]
pub struct Random {
    seed: u64,
    streams: BTreeMap<String, SimRng>,
}

impl Random {
    /// Fresh streams from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed, streams: BTreeMap::new() }
    }

    /// The seed of this world.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The stream called `name`. Drawing from one stream never shifts another. The order of draws
    /// matters, so draw in id order.
    pub fn stream(&mut self, name: &str) -> &mut SimRng {
        let seed = self.seed;
        self.streams.entry(name.to_owned()).or_insert_with(|| SimRng::new(name.as_bytes(), seed))
    }

    /// A generator that depends only on the seed, `purpose`, `id` and `step`. It keeps no state,
    /// so parallel passes may use it.
    #[inline]
    pub fn keyed(&self, purpose: &str, id: SimId, step: u64) -> SimRng {
        let key = u128::from(id.get()) << 64 | u128::from(step);
        SimRng::new(&key.to_le_bytes(), xxh3_64_with_seed(purpose.as_bytes(), self.seed))
    }
}

/// A small generator whose output is the same on every platform. It works with the `rand` crate.
#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(transparent)]
pub struct SimRng(Pcg32);

impl SimRng {
    fn new(key: &[u8], seed: u64) -> Self {
        let mixed = xxh3_128_with_seed(key, seed);
        Self(Pcg32::new(mixed as u64, (mixed >> 64) as u64))
    }

    /// A whole number from 0 up to, but not including, `bound`; 0 if `bound` is 0.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// A number from 0 up to, but not including, 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }
}

impl TryRng for SimRng {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}

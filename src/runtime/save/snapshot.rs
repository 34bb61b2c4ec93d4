//! A copy of the whole state, taken between two steps.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::capture::{Capture, Effort, Taken};
use super::error::SaveError;
use super::msgpack::decode;
use crate::runtime::state::id::SimId;

/// The part that lists the living entities.
#[derive(Serialize, Deserialize, Default)]
pub(super) struct Entities {
    pub(super) last_id: u64,
    pub(super) ids: Vec<SimId>,
}

impl Entities {
    pub(super) fn read(bytes: &[u8]) -> Result<Self, String> {
        let this: Self = decode(bytes)?;
        let handed_out = |id: &SimId| (1..=this.last_id).contains(&id.get());
        if this.ids.is_sorted_by(|earlier, later| earlier < later)
            && this.ids.iter().all(handed_out)
        {
            Ok(this)
        } else {
            Err("its ids are out of order or out of range".to_owned())
        }
    }
}

/// The whole state of a simulation, as named parts. Capture it between two steps, and compress
/// and write it on any thread.
///
/// ```
/// # use bevy_simloop::{Harness, Snapshot, prelude::*};
/// let mut sim = Harness::new();
/// sim.run_ticks(2)?;
/// let mut file = Vec::new();
/// Snapshot::capture(sim.world())?.write_to(&mut file)?;
///
/// sim.run_ticks(5)?;
/// Snapshot::read_from(&file[..])?.restore(sim.world_mut())?;
/// assert_eq!(sim.get::<TickCounter>().count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// A component that no entity has is listed with no bytes. That tells it from one that the
    /// writer didn't know, whose default a restore may add as a required component.
    pub(crate) parts: BTreeMap<String, Vec<u8>>,
    unsaved: Vec<String>,
}

/// What to say of a part that a load doesn't bring back as it is.
pub(crate) fn lossy_warning(key: &str) -> String {
    format!("`{key}` holds `Some(None)` or `Some(())`, which loads as `None`; use an enum")
}

/// The parts of `capture` that a save lists. Those that it cannot hold as they are, are logged.
pub(super) fn to_save(capture: &mut Capture) -> Result<Vec<&mut Taken>, SaveError> {
    let parts = capture.encoded()?;
    for part in parts.iter().filter(|part| part.is_lossy) {
        tracing::warn!("{}", lossy_warning(part.key));
    }
    Ok(parts.iter_mut().filter(|part| part.is_listed()).collect())
}

impl Capture {
    /// Encodes it. It fails only if a type's `Serialize` does.
    pub fn into_snapshot(mut self) -> Result<Snapshot, SaveError> {
        let mut parts = BTreeMap::new();
        for part in to_save(&mut self)? {
            // The capture's own memory goes back to the world, whose next stop it shortens.
            parts.insert(part.key.to_owned(), part.bytes.clone());
        }
        Ok(Snapshot { parts, unsaved: std::mem::take(&mut self.unsaved) })
    }
}

impl Snapshot {
    /// Copies the state of `world`. Components that it cannot hold are logged, and listed by
    /// [`unsaved`](Self::unsaved).
    pub fn capture(world: &World) -> Result<Self, SaveError> {
        let mut capture = Capture::for_save(world, Effort::Encode)?;
        let mut parts = BTreeMap::new();
        for part in to_save(&mut capture)? {
            parts.insert(part.key.to_owned(), std::mem::take(&mut part.bytes));
        }
        Ok(Self { parts, unsaved: std::mem::take(&mut capture.unsaved) })
    }

    /// The part under `key`, if there is one and it reads as a `T`.
    pub(crate) fn read_part<T: serde::de::DeserializeOwned>(&self, key: &str) -> Option<T> {
        decode(self.parts.get(key)?).ok()
    }

    /// The components that [`capture`](Self::capture) found neither saved nor declared transient.
    pub fn unsaved(&self) -> &[String] {
        &self.unsaved
    }
}

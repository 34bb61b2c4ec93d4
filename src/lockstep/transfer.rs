//! A save on its way: packed once however many get it, and put together again from its chunks.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::wire::Chunk;
use crate::runtime::journal::later::Later;
use crate::{Capture, catch_panic};

/// A state that becomes a save when somebody first wants it.
pub(super) struct SharedSave {
    state: Mutex<Option<Capture>>,
    save: OnceLock<Result<Vec<u8>, String>>,
}

impl SharedSave {
    pub(super) fn of(state: Capture) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(Some(state)), save: OnceLock::new() })
    }

    /// The bytes of the save, once they are there. A large one is packed beside the steps.
    pub(super) fn poll(self: &Arc<Self>) -> Option<Result<&[u8], &str>> {
        if let Some(state) = self.state.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let (this, is_large) = (self.clone(), state.is_large());
            let pack = move || {
                let save = catch_panic(|| state.into_save().map_err(|error| error.to_string()));
                let _ = this.save.set(save.flatten());
            };
            Later::start(is_large, Box::new(pack));
        }
        self.save.get().map(|save| save.as_deref().map_err(String::as_str))
    }

    /// Like [`poll`](Self::poll), but it waits for them.
    pub(super) fn wait(self: &Arc<Self>) -> Result<&[u8], &str> {
        self.poll();
        self.save.wait().as_deref().map_err(String::as_str)
    }
}

/// The chunks of a save that have come so far. It takes no more memory than they do.
#[derive(Default)]
pub(super) struct Arriving {
    bytes: Vec<u8>,
    total: u64,
}

impl Arriving {
    /// Returns the save, once `chunk` makes it whole.
    pub(super) fn add(&mut self, chunk: Chunk, largest: u64) -> Result<Option<Vec<u8>>, String> {
        let length = (self.bytes.len() + chunk.bytes.len()) as u64;
        if chunk.total > largest {
            return Err(format!("a save of {} bytes is past the limit of {largest}", chunk.total));
        } else if length > chunk.total || (!self.bytes.is_empty() && chunk.total != self.total) {
            return Err("the pieces of a save don't add up".to_owned());
        }
        self.total = chunk.total;
        self.bytes.extend(chunk.bytes);
        Ok((length == self.total).then(|| std::mem::take(&mut self.bytes)))
    }

    /// How much has come, from 0 to 1.
    pub(super) fn share(&self) -> f32 {
        self.bytes.len() as f32 / self.total.max(1) as f32
    }
}

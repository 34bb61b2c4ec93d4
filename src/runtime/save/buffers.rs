//! The memory that large parts were last written to. Writing to fresh pages takes several times as
//! long as writing to these.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A smaller buffer is not worth keeping.
const LARGE_BUFFER: usize = 256 << 10;
/// One capture may be taken while another is still being encoded.
const MOST_FOR_A_PART: usize = 2;

/// Clones share the buffers.
#[derive(Clone, Default)]
pub(super) struct Buffers(Arc<Shared>);

#[derive(Default)]
struct Shared {
    spare: Mutex<Vec<(&'static str, Vec<u8>)>>,
    has_seen_large: AtomicBool,
}

impl Buffers {
    fn spare(&self) -> MutexGuard<'_, Vec<(&'static str, Vec<u8>)>> {
        self.0.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A buffer for the part `key`, with whatever it held.
    pub(super) fn take(&self, key: &str) -> Vec<u8> {
        let mut spare = self.spare();
        let found = spare.iter().rposition(|(part, _)| *part == key);
        found.map(|index| spare.remove(index).1).unwrap_or_default()
    }

    pub(super) fn give_back(&self, key: &'static str, buffer: Vec<u8>) {
        if buffer.len() >= LARGE_BUFFER {
            self.0.has_seen_large.store(true, Relaxed);
            let mut spare = self.spare();
            if spare.iter().filter(|(part, _)| *part == key).count() < MOST_FOR_A_PART {
                spare.push((key, buffer));
            }
        }
    }

    /// Whether any part has been large so far.
    pub(super) fn has_seen_large(&self) -> bool {
        self.0.has_seen_large.load(Relaxed)
    }
}

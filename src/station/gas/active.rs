//! The chunks of a changing set of zones.

use super::batches::IdSet;

/// The chunks in which some zones have patches. It counts those, so that a zone comes and goes at a
/// cost in proportion to itself.
#[derive(Default)]
pub(super) struct ActiveChunks {
    /// After zones have come or gone, this is right only once it has been [tidied](Self::tidy).
    pub set: IdSet,
    patches: Vec<u8>,
    /// Whether a chunk has got its first patch or lost its last since then.
    untidy: bool,
}

impl ActiveChunks {
    /// Adds a zone, given as its patches.
    pub fn add(&mut self, patches: &[(u32, u8)]) {
        for chunk in patches.iter().map(|&(chunk, _)| chunk as usize) {
            if chunk >= self.patches.len() {
                self.patches.resize(chunk + 1, 0);
            }
            self.patches[chunk] += 1;
            self.untidy |= !self.set.contains(chunk);
            self.set.insert(chunk);
        }
    }

    pub fn remove(&mut self, patches: &[(u32, u8)]) {
        for &(chunk, _) in patches {
            self.patches[chunk as usize] -= 1;
            self.untidy |= self.patches[chunk as usize] == 0;
        }
    }

    /// Drops the chunks that have no patch left, and sorts the others.
    pub fn tidy(&mut self) {
        if std::mem::take(&mut self.untidy) {
            self.set.retain(|chunk| self.patches[chunk] > 0);
            self.set.sort();
        }
    }
}

//! Makes a state small, and shares with the last one whatever is the same.
//!
//! A part is cut into blocks, which are known by the hash of their contents. Long runs of raw bytes
//! are cut out first: they are mostly planes of floats, on which LZ4 is slow and gains little.

mod floats;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::runtime::save::msgpack::long_byte_runs;
use crate::runtime::save::snapshot::Snapshot;

/// The longest run that stays in one piece.
const LONGEST_PIECE: usize = 64 << 10;
/// A block has about this many bytes of pieces.
const BLOCK: usize = 32 << 10;
/// What a block or a part takes beside its data, roughly.
const OVERHEAD: usize = 128;

/// Counts the bytes of all packed states that are alive. What they share is counted once.
#[derive(Clone, Default)]
pub(super) struct Meter(Arc<AtomicUsize>);

/// Bytes that count on a meter until this is dropped.
pub(super) struct Charge(Meter, usize);

impl Meter {
    pub(super) fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(super) fn charge(&self, bytes: usize) -> Charge {
        self.0.fetch_add(bytes, Relaxed);
        Charge(self.clone(), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Relaxed);
    }
}

struct Block {
    hash: u128,
    length: usize,
    is_floats: bool,
    data: Box<[u8]>,
    charge: Charge,
}

struct Part {
    key: String,
    /// The bytes between the pieces.
    rest: Arc<Block>,
    /// For each piece, how many bytes of `rest` come before it, and its length.
    pieces: Vec<[u32; 2]>,
    /// The pieces, each whole in one block.
    blocks: Vec<Arc<Block>>,
}

/// A whole state.
pub(super) struct Packed {
    parts: Vec<Part>,
    /// The bytes that it would take alone, and those that it doesn't share with the one before it.
    pub(super) size: usize,
    pub(super) own_size: usize,
    _lists: Charge,
}

struct Packer<'a> {
    known: HashMap<u128, Arc<Block>>,
    meter: &'a Meter,
    joined: Vec<u8>,
    scratch: Vec<u8>,
    size: usize,
    own_size: usize,
}

impl Packed {
    /// Packs `parts`, each a key and its bytes.
    pub(super) fn new(
        parts: &mut dyn Iterator<Item = (&str, &[u8])>,
        before: Option<&Self>,
        meter: &Meter,
    ) -> Self {
        let earlier = before.into_iter().flat_map(|before| &before.parts);
        let earlier = earlier.flat_map(|part| part.blocks.iter().chain([&part.rest]));
        let known = earlier.map(|block| (block.hash, block.clone())).collect();
        let (joined, scratch) = (Vec::new(), Vec::new());
        let mut packer = Packer { known, meter, joined, scratch, size: 0, own_size: 0 };
        let parts: Vec<Part> = parts.map(|(key, bytes)| packer.part(key, bytes)).collect();
        let lists = parts.iter().map(|part| OVERHEAD + 8 * (part.pieces.len() + part.blocks.len()));
        let lists: usize = lists.sum();
        let (size, own_size) = (packer.size + lists, packer.own_size + lists);
        Self { parts, size, own_size, _lists: meter.charge(lists) }
    }

    pub(super) fn unpack(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for part in &self.parts {
            snapshot.parts.insert(part.key.clone(), part.unpack());
        }
        snapshot
    }
}

impl Packer<'_> {
    fn part(&mut self, key: &str, bytes: &[u8]) -> Part {
        let (mut rest, mut pieces, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
        let (mut group, mut hashes, mut done) = (Vec::new(), Xxh3::new(), 0);
        let split = |run: Range<usize>| {
            run.clone().step_by(LONGEST_PIECE).map(move |at| at..run.end.min(at + LONGEST_PIECE))
        };
        let mut all = long_byte_runs(bytes).into_iter().flat_map(split).peekable();
        while let Some(piece) = all.next() {
            rest.extend_from_slice(&bytes[done..piece.start]);
            pieces.push([piece.start - done, piece.len()].map(|length| length as u32));
            done = piece.end;
            let hash = xxh3_128(&bytes[piece.clone()]);
            hashes.update(&hash.to_le_bytes());
            // Where a block ends follows from the contents, so a new piece shifts no later blocks.
            let ends = hash as usize % BLOCK < piece.len() || group.len() >= 255;
            group.push(&bytes[piece]);
            if ends || all.peek().is_none() {
                blocks.push(self.block(hashes.digest128(), &group, true));
                group.clear();
                hashes.reset();
            }
        }
        let rest = if done == 0 {
            bytes
        } else {
            rest.extend_from_slice(&bytes[done..]);
            &rest
        };
        Part {
            key: key.to_owned(),
            rest: self.block(xxh3_128(rest), &[rest], false),
            pieces,
            blocks,
        }
    }

    fn block(&mut self, hash: u128, pieces: &[&[u8]], may_be_floats: bool) -> Arc<Block> {
        let block = self.known.get(&hash).cloned().unwrap_or_else(|| {
            let bytes = if let [only] = pieces {
                only
            } else {
                self.joined.clear();
                pieces.iter().for_each(|piece| self.joined.extend_from_slice(piece));
                &self.joined[..]
            };
            let (is_floats, data) = compress(bytes, may_be_floats, &mut self.scratch);
            let charge = self.meter.charge(data.len() + OVERHEAD);
            self.own_size += charge.1;
            Arc::new(Block { hash, length: bytes.len(), is_floats, data, charge })
        });
        self.size += block.charge.1;
        block
    }
}

/// Returns whether the bytes were packed as floats, and the result.
fn compress(bytes: &[u8], may_be_floats: bool, scratch: &mut Vec<u8>) -> (bool, Box<[u8]>) {
    let as_floats = may_be_floats.then(|| floats::pack(bytes, scratch));
    // What hardly shrinks is no floats, and what shrinks a lot is so even that LZ4 may do better.
    let is_usual = |packed: &&[u8]| (bytes.len() / 8..bytes.len() * 7 / 8).contains(&packed.len());
    if let Some(packed) = as_floats.filter(is_usual) {
        return (true, packed.into());
    }
    let lz4 = lz4_flex::compress(bytes);
    match as_floats.filter(|packed| packed.len() < lz4.len()) {
        Some(packed) => (true, packed.into()),
        None => (false, lz4[..].into()),
    }
}

impl Block {
    fn unpack(&self, out: &mut Vec<u8>) {
        out.resize(self.length, 0);
        if self.is_floats {
            floats::unpack(&self.data, out);
        } else {
            lz4_flex::decompress_into(&self.data, out)
                .expect("a block should unpack as it was packed");
        }
    }
}

impl Part {
    fn unpack(&self) -> Vec<u8> {
        let (mut rest, mut block) = (Vec::new(), Vec::new());
        self.rest.unpack(&mut rest);
        if self.pieces.is_empty() {
            return rest;
        }
        let in_blocks: usize = self.blocks.iter().map(|block| block.length).sum();
        let mut bytes = Vec::with_capacity(rest.len() + in_blocks);
        let (mut rest, mut pieces) = (&rest[..], self.pieces.iter());
        for packed in &self.blocks {
            packed.unpack(&mut block);
            let mut block = &block[..];
            while !block.is_empty()
                && let Some(&[before, length]) = pieces.next()
            {
                bytes.extend_from_slice(rest.split_off(..before as usize).unwrap_or_default());
                bytes.extend_from_slice(block.split_off(..length as usize).unwrap_or_default());
            }
        }
        bytes.extend_from_slice(rest);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use serde_bytes::ByteBuf;

    use super::*;
    use crate::runtime::save::msgpack::encode;
    use crate::runtime::state::random::Random;

    /// Planes of smooth floats with gaps, of noise and of zeros, in odd lengths too.
    fn planes() -> Vec<ByteBuf> {
        let mut random = Random::new(3).stream("planes").clone();
        let plane = |index: usize| {
            let mut bytes = Vec::new();
            for cell in 0..[256, 300, 20_000][index % 50 / 24] {
                bytes.extend(match index / 70 {
                    0 if cell % 7 < 3 => 0.0_f64.to_le_bytes(),
                    0 => (100.0 + random.unit() * 1e-3).to_le_bytes(),
                    1 => random.below(u64::MAX).to_le_bytes(),
                    _ => [0; 8],
                });
            }
            bytes.truncate(bytes.len() - index % 60 / 55 * 3);
            ByteBuf::from(bytes)
        };
        (0..200).map(plane).collect()
    }

    #[test]
    fn a_state_unpacks_whole_and_shares_what_has_not_changed() {
        let (meter, mut planes) = (Meter::default(), planes());
        let pack = |planes: &Vec<ByteBuf>, before| {
            let bytes = encode(planes).unwrap();
            let parts = [("cut off", &bytes[..9999]), ("none", &[]), ("planes", &bytes)];
            let packed = Packed::new(&mut parts.into_iter(), before, &meter);
            assert!(
                packed.unpack().parts.iter().map(|(key, bytes)| (&key[..], &bytes[..])).eq(parts)
            );
            packed
        };
        let first = pack(&planes, None);
        planes[30][5] ^= 1;
        planes.insert(20, planes[0].clone());
        let second = pack(&planes, Some(&first));
        assert!(second.own_size * 3 < second.size, "{} of {}", second.own_size, second.size);
        assert_eq!(meter.bytes(), first.size + second.own_size);
        drop((first, second));
        assert_eq!(meter.bytes(), 0);
    }
}

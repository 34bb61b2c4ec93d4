//! Packs any bytes, and does it well for little-endian `f64`s that are zero or close to the one
//! before.
//!
//! Each word of eight bytes is XORed with the last that wasn't zero, and only the low bytes that are
//! left are kept. Half a byte says how many those are, or that the word is zero. These codes come
//! first, then the kept bytes, then eight of padding, and last whatever didn't fill a pair of words.

const ZERO: u8 = 9;
/// Words are always read and written whole, so there must be room for one after the last.
const PADDING: usize = 8;

/// Packs `bytes` into `scratch`, and returns the part of it that they fill.
pub(super) fn pack<'a>(bytes: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    let (pairs, tail) = bytes.as_chunks::<16>();
    scratch.resize(scratch.len().max(pairs.len() + bytes.len() + PADDING), 0);
    let (codes, kept) = scratch.split_at_mut(pairs.len());
    let (mut last, mut length) = (0, 0);
    let mut put = |word: [u8; 8]| {
        let word = u64::from_le_bytes(word);
        let next = if word == 0 { last } else { word };
        let change = std::mem::replace(&mut last, next) ^ next;
        kept[length..length + 8].copy_from_slice(&change.to_le_bytes());
        let size = 8 - change.leading_zeros() as u8 / 8;
        length += usize::from(size);
        if word == 0 { ZERO } else { size }
    };
    for (pair, code) in pairs.iter().zip(codes) {
        let words = pair.as_chunks().0;
        *code = put(words[0]) | put(words[1]) << 4;
    }
    kept[length + PADDING..][..tail.len()].copy_from_slice(tail);
    &scratch[..pairs.len() + length + PADDING + tail.len()]
}

/// `out` must have the length of the bytes that were packed.
pub(super) fn unpack(packed: &[u8], out: &mut [u8]) {
    const MASKS: [u64; 16] = {
        let (mut masks, mut size) = ([0; 16], 1);
        while size <= 8 {
            masks[size] = u64::MAX >> (64 - 8 * size);
            size += 1;
        }
        masks
    };
    let (pairs, tail) = out.as_chunks_mut::<16>();
    let (codes, kept) = packed.split_at(pairs.len());
    let (mut last, mut at) = (0, 0);
    let mut take = |code: u8| {
        let change = kept[at..at + 8].as_array().copied().map_or(0, u64::from_le_bytes);
        last ^= change & MASKS[usize::from(code)];
        at += usize::from(if code == ZERO { 0 } else { code });
        (if code == ZERO { 0 } else { last }).to_le_bytes()
    };
    for (pair, code) in pairs.iter_mut().zip(codes) {
        pair[..8].copy_from_slice(&take(code & 15));
        pair[8..].copy_from_slice(&take(code >> 4));
    }
    tail.copy_from_slice(&kept[at + PADDING..]);
}

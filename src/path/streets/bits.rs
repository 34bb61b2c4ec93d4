//! A row of bits that is scanned a word at a time.

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Bits(Box<[u64]>);

impl Bits {
    pub(super) fn new(len: usize, value: bool) -> Self {
        Self(vec![if value { u64::MAX } else { 0 }; len.div_ceil(64)].into())
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 == 1
    }

    #[inline]
    pub(super) fn set(&mut self, index: usize, value: bool) {
        let word = &mut self.0[index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(value) << (index % 64);
    }

    /// How many clear bits start at `index`. A set bit must follow them.
    #[inline]
    pub(super) fn zeros_from(&self, index: usize) -> u32 {
        let mut word = index / 64;
        let first = self.0[word] >> (index % 64);
        if first != 0 {
            return first.trailing_zeros();
        }
        word += 1;
        while self.0[word] == 0 {
            word += 1;
        }
        (word * 64 - index) as u32 + self.0[word].trailing_zeros()
    }

    /// Each index whose bit differs from the one before, which for the first counts as clear.
    pub(super) fn changes(&self) -> impl Iterator<Item = u32> {
        let mut carry = 0;
        self.0.iter().zip(0u32..).flat_map(move |(&word, number)| {
            let mut changes = word ^ (word << 1 | std::mem::replace(&mut carry, word >> 63));
            std::iter::from_fn(move || {
                let bit = changes.trailing_zeros();
                changes &= changes.checked_sub(1)?;
                Some(number * 64 + bit)
            })
        })
    }
}

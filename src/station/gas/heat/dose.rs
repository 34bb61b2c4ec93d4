//! Heat in fixed point, and the packed form in which a device keeps its own.

pub(super) const QUANTA_PER_J: f64 = (1u64 << 32) as f64;
/// The most heat in one amount. 2^35 such amounts fit in an `i128`.
const MOST_J: f64 = (1u64 << 60) as f64;

/// One amount. If it is not finite, it counts as 0.
#[inline]
pub(super) fn to_quanta(joules: f64) -> i128 {
    if joules.is_finite() { sum_to_quanta(joules.clamp(-MOST_J, MOST_J)) } else { 0 }
}

/// A sum of amounts, which may be more than any one can be.
#[inline]
pub(super) fn sum_to_quanta(joules: f64) -> i128 {
    /// Adding this to a small amount leaves its quanta, rounded, in the low bits of the sum.
    const ROUNDER: f64 = (3 << 19) as f64;
    if joules.abs() < (1 << 19) as f64 {
        ((joules + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64).into()
    } else {
        (joules * QUANTA_PER_J).round_ties_even() as i128
    }
}

/// An amount of heat that is converted once and added in every tick. Its highest two bits are free
/// for the owner's use.
#[derive(Clone, Copy, Debug)]
pub(in crate::station) struct Dose(pub u64);

impl Dose {
    /// The most doses that are added at once.
    pub const BLOCK: usize = 256;
    /// Set if the bits below it are the highest of an `f64`, instead of quanta.
    pub(super) const LARGE: u64 = 1 << 61;
    /// A block of doses of fewer quanta than this sums to less than 2⁵⁵, which an entry holds.
    const SMALL: u64 = (1 << 55) / Self::BLOCK as u64;

    /// `joules` is not negative or NaN.
    pub fn new(joules: f64) -> Self {
        let joules = joules.min(MOST_J);
        match u64::try_from(to_quanta(joules)) {
            Ok(quanta @ ..Self::SMALL) => Self(quanta),
            _ => Self(joules.to_bits() >> 2 | Self::LARGE),
        }
    }

    pub(super) fn quanta(self) -> i128 {
        let amount = self.0 % Self::LARGE;
        match self.0 & Self::LARGE {
            0 => amount.into(),
            _ => to_quanta(f64::from_bits(amount << 2)),
        }
    }
}

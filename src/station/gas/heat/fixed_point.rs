//! Heat in fixed point, as whole *quanta* of 2⁻³² J. Sums of integers are exact, so they don't
//! depend on the order of their terms or on how threads share them.

use crate::station::gas::lanes::{Isa, Lanes};

pub(super) const QUANTA_PER_J: f64 = (1u64 << 32) as f64;
/// An amount below this is *small*, as the heat of nearly every device is. It is 2¹⁵ J.
pub(super) const SMALL_QUANTA: u64 = 1 << 47;
/// The most heat in one amount. 2^35 such amounts fit in an `i128`.
pub(super) const MOST_J: f64 = (1u64 << 60) as f64;

/// Rounds one amount to quanta, limited to ±2⁶⁰ J. An amount that is not finite counts as 0.
#[inline]
pub(super) fn to_quanta(joules: f64) -> i128 {
    if joules.is_finite() { sum_to_quanta(joules.clamp(-MOST_J, MOST_J)) } else { 0 }
}

/// Rounds a sum of amounts to quanta. It has no limit, since a sum may be more than any one amount
/// can be.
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

/// Four sums of quanta in joules, each rounded once, as `as f64` would.
///
/// AVX2 cannot convert 64-bit integers. So each half is put into the low bits of a large number, which
/// is then taken off again. The upper half has its sign flipped first, which adds 2³¹ J.
#[inline(always)]
pub(super) fn to_joules<I: Isa>(isa: I, quanta: [i64; 4]) -> Lanes<I> {
    const WHOLE: f64 = (1_u64 << 52) as f64;
    const FRACTION: f64 = WHOLE / QUANTA_PER_J;
    const SIGN: u64 = 1 << 31;
    let [upper, lower] = isa.halves(quanta, WHOLE.to_bits() | SIGN, FRACTION.to_bits());
    (upper - isa.splat(WHOLE + SIGN as f64 + FRACTION)) + lower
}

#[test]
fn quanta_become_joules_as_a_cast_would_round_them() {
    use crate::station::gas::lanes::vectorized;
    let all =
        [[0, 1, -1, i64::MAX], [i64::MIN, (1 << 53) + 1, -(3 << 52) - 3, 0x1234_5678_9abc_def1]];
    for pool in [true, false].map(|simd| crate::Pool::new(1).with_simd(simd)) {
        for quanta in all {
            let mut joules = [0.0; 4];
            vectorized!(pool, |isa| to_joules(isa, quanta).store(&mut joules, 0));
            assert_eq!(joules, quanta.map(|quanta| quanta as f64 / QUANTA_PER_J));
        }
    }
}

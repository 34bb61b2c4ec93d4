//! The compensated sum that ledgers are kept in, and a sum that no order of its terms can change.

use serde::{Deserialize, Serialize};

/// A running sum that also keeps what rounding took from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sum {
    sum: f64,
    lost: f64,
}

impl Sum {
    pub fn add(&mut self, term: f64) {
        let sum = self.sum + term;
        let from_term = sum - self.sum;
        self.lost += (self.sum - (sum - from_term)) + (term - from_term);
        self.sum = sum;
    }

    pub fn value(self) -> f64 {
        self.sum + self.lost
    }

    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }
}

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// How many binary exponents share a bin. That leaves an `i128` room for 2⁴² terms.
const BIN_WIDTH: u32 = 32;
/// Added to exponents, so that everyday amounts, from 2⁻¹² to 2²⁰, share one bin.
const BIN_OFFSET: u32 = 13;

/// A sum of finite numbers with no rounding until it is read. So threads may share its terms in any
/// way, and adding a term's negative leaves no trace of it.
#[derive(Clone, Debug, Default)]
pub(super) struct ExactSum {
    /// By rising bin, the sum of the mantissas of the terms whose exponents are in it.
    bins: Vec<(u32, i128)>,
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        if term != 0.0 {
            let bits = term.abs().to_bits();
            // Subnormal numbers share the scale of the smallest normal ones, and have no leading 1.
            let exponent = (bits >> FRACTION_BITS).max(1);
            let mantissa = (bits - ((exponent - 1) << FRACTION_BITS)) as i64;
            let signed = if term < 0.0 { -mantissa } else { mantissa };
            let place = exponent as u32 + BIN_OFFSET;
            *self.bin(place / BIN_WIDTH) +=
                i128::from(signed) * i128::from(1_i64 << (place % BIN_WIDTH));
        }
    }

    #[inline]
    fn bin(&mut self, bin: u32) -> &mut i128 {
        let at = self.bins.iter().position(|&(own, _)| own == bin);
        let at = at.unwrap_or_else(|| self.add_bin(bin));
        &mut self.bins[at].1
    }

    #[cold]
    fn add_bin(&mut self, bin: u32) -> usize {
        let at = self.bins.partition_point(|&(own, _)| own < bin);
        self.bins.insert(at, (bin, 0));
        at
    }

    /// Adds all of `other`, and leaves that at 0.
    pub fn take_from(&mut self, other: &mut Self) {
        other.bins.drain(..).for_each(|(bin, mantissas)| *self.bin(bin) += mantissas);
    }

    /// Adds all of this to `sum`, and leaves this at 0.
    pub fn move_to(&mut self, sum: &mut Sum) {
        self.add_to(sum);
        self.bins.clear();
    }

    /// Returns its value, and leaves it at 0.
    pub fn take(&mut self) -> f64 {
        let value = self.value();
        self.bins.clear();
        value
    }

    pub fn value(&self) -> f64 {
        let mut sum = Sum::default();
        self.add_to(&mut sum);
        sum.value()
    }

    fn add_to(&self, sum: &mut Sum) {
        for &(bin, mantissas) in self.bins.iter().filter(|(_, mantissas)| *mantissas != 0) {
            let bias = f64::MAX_EXP - 1 + FRACTION_BITS as i32;
            let scale = (bin * BIN_WIDTH) as i32 - BIN_OFFSET as i32 - bias;
            let rounded = mantissas as f64;
            sum.add(libm::scalbn(rounded, scale));
            sum.add(libm::scalbn((mantissas - rounded as i128) as f64, scale));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ExactSum;

    const TERMS: [f64; 8] = [0.1, 1e30, 5e-324, -7.25, 3e-9, 1e-300, 200.0, 1e7 / 3.0];

    fn sum_of(terms: impl IntoIterator<Item = f64>) -> ExactSum {
        let mut sum = ExactSum::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }

    #[test]
    fn terms_that_are_taken_out_again_leave_no_trace() {
        for kept in TERMS {
            let others = TERMS.into_iter().filter(|&term| term != kept);
            assert_eq!(sum_of(TERMS.into_iter().chain(others.map(|term| -term))).value(), kept);
        }
    }

    #[test]
    fn it_rounds_once_however_the_terms_are_shared() {
        for first in 0..=10 {
            let mut sum = sum_of(std::iter::repeat_n(0.1, first));
            sum.take_from(&mut sum_of(std::iter::repeat_n(0.1, 10 - first)));
            assert_eq!(sum.value(), 1.0);
        }
    }
}

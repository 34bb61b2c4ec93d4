//! How far a listed length may be from the true one, judged by the digits that its file gives.
//!
//! Published files round to a number of decimals, or to a number of significant digits. Many drop
//! trailing zeros, so `4` may stand for `4.00000`, and only the other lines can tell.

/// Files with many digits come from arithmetic that is less exact than they are.
const LEAST_TOLERANCE: f64 = 1e-4;
/// However few digits a file gives, a length that is wrong by 0.1 is caught.
const MOST_TOLERANCE: f64 = 0.05;

/// The digits with which a number is written.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Digits {
    decimals: i32,
    significant: i32,
}

impl Digits {
    /// Counts the digits of text that is a valid number.
    pub(super) fn of(number: &str) -> Self {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let fraction = mantissa.split_once('.').map_or("", |(_, fraction)| fraction);
        let digits = mantissa.bytes().filter(u8::is_ascii_digit);
        Self {
            decimals: fraction.len() as i32 - i32::from(exponent.parse::<i16>().unwrap_or(0)),
            significant: digits.skip_while(|&digit| digit == b'0').count() as i32,
        }
    }

    /// The digits that a file rounds to, judged by the numbers that have decimals. Ranks are taken
    /// in place of the most, so that one odd line changes nothing.
    pub(super) fn usual(all: &[Self]) -> Self {
        let at_tenth = |tenths: usize, count: fn(&Self) -> i32| {
            let mut counts: Vec<i32> =
                all.iter().filter(|one| one.decimals > 0).map(count).collect();
            counts.sort_unstable();
            counts.get(counts.len() * tenths / 10).copied().unwrap_or(0)
        };
        Self {
            decimals: at_tenth(6, |digits| digits.decimals),
            significant: at_tenth(9, |digits| digits.significant),
        }
    }

    /// One unit of the last place that this number was rounded or cut to, in a file with the
    /// `usual` digits.
    pub(super) fn tolerance(self, usual: Self) -> f64 {
        let whole_digits = self.significant - self.decimals;
        let file_decimals = usual.decimals.min(usual.significant - whole_digits);
        let unit = 10_f64.powi(-file_decimals.max(self.decimals));
        unit.clamp(LEAST_TOLERANCE, MOST_TOLERANCE)
    }
}

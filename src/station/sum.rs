//! The compensated sum that ledgers are kept in.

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
}

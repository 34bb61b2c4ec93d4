//! Expectations: a path into the report, and what must be found there at some tick.

use std::collections::BTreeSet;
use std::fmt;
use std::mem::discriminant;

use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use thiserror::Error;

use super::values::{Missing, Values, splits};
use crate::InputError;
use crate::input::{optional_amount, read};

/// One `[[expect]]`.
#[derive(Deserialize, Clone, Debug, PartialEq)]
pub struct Expectation {
    tick: u64,
    value: String,
    equals: Option<Value>,
    #[serde(default, deserialize_with = "optional_amount")]
    within: Option<f64>,
    below: Option<f64>,
    above: Option<f64>,
}

/// An expectation that failed, in words.
#[derive(Error, Clone, Debug, PartialEq, Eq)]
#[error("{0}")]
pub struct Unmet(String);

impl Expectation {
    /// It is read when this many ticks are done, before that tick's events.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Compares with `world` as it is now.
    pub fn check(&self, world: &World) -> Result<(), Unmet> {
        self.check_among(&mut Values::of(world))
    }

    /// Like [`check`](Self::check), sharing what is read with others of the same moment.
    pub(crate) fn check_among(&self, values: &mut Values) -> Result<(), Unmet> {
        let found = match values.get(&self.value) {
            Ok(found) if self.is_met_by(found) => return Ok(()),
            Ok(found) => found.to_string(),
            Err(Missing { error, .. }) => format!("missing ({error})"),
        };
        Err(Unmet(format!("at tick {}, {} is {found}; expected {self}", self.tick, self.value)))
    }

    pub(super) fn path(&self) -> &str {
        &self.value
    }

    /// Whether its value is there and passes, whatever the tick is.
    pub(super) fn holds(&self, values: &mut Values) -> bool {
        values.find(&self.value).is_some_and(|found| self.is_met_by(found))
    }

    fn is_met_by(&self, found: &Value) -> bool {
        let number = found.as_f64();
        let equal = |wanted: &Value| match (number, wanted.as_f64()) {
            (Some(found), Some(wanted)) => (found - wanted).abs() <= self.within.unwrap_or(0.0),
            _ => found == wanted || self.path().ends_with(".at") && is_same_place(found, wanted),
        };
        self.equals.as_ref().is_none_or(equal)
            && self.below.is_none_or(|limit| number.is_some_and(|found| found < limit))
            && self.above.is_none_or(|limit| number.is_some_and(|found| found > limit))
    }

    /// Refuses what could never be met, or could never fail. `later` are the names that events
    /// mention, which the report may not have yet.
    pub(super) fn validate(
        &self,
        values: &mut Values,
        later: &BTreeSet<String>,
    ) -> Result<(), InputError> {
        if self.equals.is_none() && self.below.is_none() && self.above.is_none() {
            return Err(InputError::new("an expectation needs `equals`, `below` or `above`"));
        }
        if self.within.is_some() && !self.equals.as_ref().is_some_and(Value::is_number) {
            return Err(InputError::new("it needs a number in `equals`").under("within"));
        }
        check_path(&self.value, values, later).map_err(|error| error.under("value"))
    }

    /// Refuses more than [`validate`](Self::validate) does. An expectation that cannot be met says so
    /// when its tick comes, but such a rule would never be heard of.
    pub(super) fn validate_as_rule(
        &self,
        values: &mut Values,
        later: &BTreeSet<String>,
    ) -> Result<(), InputError> {
        self.validate(values, later)?;
        check_first_key(&self.value, values).map_err(|error| error.under("value"))?;
        if self.above.zip(self.below).is_some_and(|(above, below)| above >= below) {
            return Err(InputError::new(format!("no number is {self}")).under("above"));
        }
        // A reading that is null now may be of any type later.
        let Some(found) = values.find(&self.value).filter(|found| !found.is_null()) else {
            return Ok(());
        };
        let is_alike = |wanted| discriminant(found) == discriminant(wanted);
        let is_bounded = self.above.or(self.below).is_some();
        if self.equals.as_ref().is_none_or(is_alike) && (found.is_number() || !is_bounded) {
            return Ok(());
        }
        let cause = format!("it reads like {found}, and so will never be {self}");
        Err(InputError::new(cause).under("value"))
    }
}

/// A position on deck 0 may be written without its deck.
fn is_same_place(found: &Value, wanted: &Value) -> bool {
    let numbers = |place: &Value| {
        let mut numbers: Vec<f64> = read(place).ok()?;
        numbers.extend((numbers.len() == 2).then_some(0.0));
        Some(numbers)
    };
    numbers(found).is_some_and(|found| Some(found) == numbers(wanted))
}

/// Refuses a path that begins with none of the report's keys, as when `things.` is left out.
pub(super) fn check_first_key(path: &str, values: &mut Values) -> Result<(), InputError> {
    match values.get(path) {
        Err(Missing { rest, error }) if rest == path => Err(error),
        _ => Ok(()),
    }
}

/// Refuses a path that leads to no single value, unless it goes through one of the names in `later`.
pub(super) fn check_path(
    path: &str,
    values: &mut Values,
    later: &BTreeSet<String>,
) -> Result<(), InputError> {
    match values.get(path) {
        Err(Missing { rest, .. }) if splits(rest).any(|(name, _)| later.contains(name)) => Ok(()),
        Err(Missing { error, .. }) => Err(error),
        Ok(Value::Object(table)) => {
            let keys: Vec<&str> = table.keys().take(12).map(String::as_str).collect();
            Err(InputError::new(format!("it names a table; add one of `{}`", keys.join("`, `"))))
        }
        Ok(_) => Ok(()),
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = self.equals.as_ref().map(|wanted| match self.within {
            Some(within) => format!("{wanted} within {within}"),
            None => wanted.to_string(),
        });
        let above = self.above.map(|limit| format!("above {limit}"));
        let below = self.below.map(|limit| format!("below {limit}"));
        f.write_str(&[equals, above, below].into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}

//! Expectations: a path into the report, and what must be found there at some tick.

use std::fmt;

use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};
use thiserror::Error;

use super::report::reading;
use crate::InputError;
use crate::input::optional_amount;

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
        let key = self.value.split('.').next().unwrap_or_default();
        let report = Map::from_iter(reading(world, key).map(|value| (key.to_owned(), value)));
        let found = match look_up(&report, &self.value) {
            Ok(found) if self.is_met_by(found) => return Ok(()),
            Ok(found) => found.to_string(),
            Err((_, error)) => format!("missing ({error})"),
        };
        Err(Unmet(format!("at tick {}, {} is {found}; expected {self}", self.tick, self.value)))
    }

    fn is_met_by(&self, found: &Value) -> bool {
        let number = found.as_f64();
        let equal = |wanted: &Value| match (number, wanted.as_f64()) {
            (Some(found), Some(wanted)) => (found - wanted).abs() <= self.within.unwrap_or(0.0),
            _ => found == wanted,
        };
        self.equals.as_ref().is_none_or(equal)
            && self.below.is_none_or(|limit| number.is_some_and(|found| found < limit))
            && self.above.is_none_or(|limit| number.is_some_and(|found| found > limit))
    }

    /// Refuses what could never be met, or could never fail. `later` are the names that events
    /// mention, which `report` may not have yet.
    pub(super) fn validate(
        &self,
        report: &Map<String, Value>,
        later: &[&str],
    ) -> Result<(), InputError> {
        if self.equals.is_none() && self.below.is_none() && self.above.is_none() {
            return Err(InputError::new("an expectation needs `equals`, `below` or `above`"));
        }
        if self.within.is_some() && !self.equals.as_ref().is_some_and(Value::is_number) {
            return Err(InputError::new("it needs a number in `equals`").under("within"));
        }
        match look_up(report, &self.value) {
            Err((rest, _)) if later.iter().any(|name| after(rest, name).is_some()) => Ok(()),
            Err((_, error)) => Err(error.under("value")),
            Ok(Value::Object(table)) => {
                let keys: Vec<&str> = table.keys().take(12).map(String::as_str).collect();
                let cause = format!("it names a table; add one of `{}`", keys.join("`, `"));
                Err(InputError::new(cause).under("value"))
            }
            Ok(_) => Ok(()),
        }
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

/// What is left of `path` after `key`, if it begins with that.
fn after<'a>(path: &'a str, key: &str) -> Option<&'a str> {
    path.strip_prefix(key).and_then(|rest| rest.strip_prefix('.').or(rest.is_empty().then_some("")))
}

/// Follows a dotted path. Keys may hold dots themselves, and the longest that fits wins. The last
/// key may be in any case, as gases are. A failure gives the part of the path that is left.
fn look_up<'a, 'p>(
    table: &'a Map<String, Value>,
    path: &'p str,
) -> Result<&'a Value, (&'p str, InputError)> {
    let fitting = table.iter().filter_map(|(key, value)| Some((after(path, key)?, value)));
    let last = || table.iter().find(|(key, it)| !it.is_object() && key.eq_ignore_ascii_case(path));
    match fitting.min_by_key(|(rest, _)| rest.len()).or_else(|| Some(("", last()?.1))) {
        Some(("", value)) => Ok(value),
        Some((rest, Value::Object(inner))) => look_up(inner, rest),
        Some((rest, _)) => Err((rest, InputError::new(format!("a plain value has no `{rest}`")))),
        None => {
            let key = path.split('.').next().unwrap_or_default();
            Err((path, InputError::unknown("reading", key, table.keys())))
        }
    }
}

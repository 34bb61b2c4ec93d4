//! One entry of `[vary]`: a path into the scenario, and the values that it takes.

use serde_json::{Map, Value};

use crate::InputError;
use crate::input::read;
use crate::scenario::Setting;

const RANGE_KEYS: [&str; 3] = ["from", "to", "count"];
/// How many values at each end of a long range are checked. Those between are like them.
const CHECKED_AT_EACH_END: u64 = 8;

#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub path: String,
    /// The keys that lead to it in the sweep file.
    keys: Vec<String>,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    List(Vec<Value>),
    Range { from: f64, to: f64, count: u64 },
}

impl Axis {
    /// Adds the axes in `table`, to which `keys` lead. TOML reads a path without quotes as tables
    /// within tables, and that means the same here.
    pub fn read_all(
        table: &Value,
        keys: &[String],
        axes: &mut Vec<Self>,
    ) -> Result<(), InputError> {
        let table = table.as_object().ok_or_else(|| InputError::new("expected a table"))?;
        for (key, value) in table {
            let keys = [keys, std::slice::from_ref(key)].concat();
            let is_nested = |inner: &Value| inner.is_array() || inner.is_object();
            let added = match value.as_object() {
                Some(inner) if inner.values().any(is_nested) || is_no_range(inner) => {
                    Self::read_all(value, &keys, axes)
                }
                _ => Self::read(value, keys).map(|axis| axes.push(axis)),
            };
            added.map_err(|error| error.under(key))?;
        }
        Ok(())
    }

    fn read(value: &Value, keys: Vec<String>) -> Result<Self, InputError> {
        let path = keys[1..].join(".");
        let values = match value {
            _ if path.eq_ignore_ascii_case("seed") => Err("give the seeds in `seeds`".to_owned()),
            _ if path.contains('=') => Err("a path can have no `=`; give an index".to_owned()),
            Value::Array(list) if list.is_empty() => Err("the list has no value".to_owned()),
            Value::Array(list) => Ok(Values::List(list.clone())),
            Value::Object(range) => Ok(read_range(range)?),
            _ => Err("expected a list, or a table of `from`, `to` and `count`".to_owned()),
        };
        Ok(Self { path, keys, values: values.map_err(InputError::new)? })
    }

    pub fn len(&self) -> u64 {
        match &self.values {
            Values::List(list) => list.len() as u64,
            Values::Range { count, .. } => *count,
        }
    }

    pub fn value(&self, index: u64) -> Value {
        match self.values {
            Values::List(ref list) => list[index as usize].clone(),
            Values::Range { from, to, count } => between(from, to, index, count - 1),
        }
    }

    pub fn setting(&self, index: u64) -> Setting {
        Setting::new(&self.path, self.value(index))
    }

    /// Whether that value is tried before the first run.
    pub fn is_checked(&self, index: u64) -> bool {
        matches!(self.values, Values::List(_))
            || index.min(self.len() - 1 - index) < CHECKED_AT_EACH_END
    }

    /// An error about one value, with the path to it in the sweep file.
    pub fn error(&self, index: u64, cause: &str) -> InputError {
        self.keys.iter().rfold(InputError::new(cause).under(index), InputError::under)
    }
}

/// Whether a table has keys, and none of a range's.
fn is_no_range(table: &Map<String, Value>) -> bool {
    !table.is_empty() && !RANGE_KEYS.iter().any(|key| table.contains_key(*key))
}

fn read_range(range: &Map<String, Value>) -> Result<Values, InputError> {
    if let Some(key) = range.keys().find(|key| !RANGE_KEYS.contains(&key.as_str())) {
        return Err(InputError::unknown("key", key, RANGE_KEYS).under(key));
    }
    let get = |key| range.get(key).ok_or_else(|| InputError::new(format!("`{key}` is missing")));
    let end = |key| {
        let number = get(key)?.as_f64().filter(|number| number.abs() <= 1e30);
        number.ok_or_else(|| InputError::new("expected a number within ±1e30").under(key))
    };
    let (from, to) = (end("from")?, end("to")?);
    let count: u64 = read(get("count")?).map_err(|error| error.under("count"))?;
    if count < 1 + u64::from(from != to) {
        return Err(InputError::new("it is too few to have both ends").under("count"));
    }
    Ok(Values::Range { from, to, count })
}

/// The value at `step` of `steps`, as somebody would type it: 0.3 and 60, and not
/// 0.30000000000000004 and 60.0.
fn between(from: f64, to: f64, step: u64, steps: u64) -> Value {
    let value = match step {
        0 => from,
        _ if step == steps => to,
        _ => {
            let exact = (from * (steps - step) as f64 + to * step as f64) / steps as f64;
            let decimals = 13.0 - libm::log10(from.abs().max(to.abs())).floor();
            format!("{exact:.*}", decimals.min(330.0) as usize).parse().unwrap_or(exact)
        }
    };
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_has_its_ends_and_no_stray_digits() {
        let range = |from, to, steps| {
            let values = (0..=steps).map(|step| super::between(from, to, step, steps).to_string());
            values.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(range(50.0, 100.0, 5), "50 60 70 80 90 100");
        assert_eq!(range(-0.3, 0.1, 4), "-0.3 -0.2 -0.1 0 0.1");
        assert_eq!(range(1.0, 0.0, 3), "1 0.6666666666667 0.3333333333333 0");
        assert_eq!(range(1e-20, 3e-20, 2), "1e-20 2e-20 3e-20");
        assert_eq!(range(0.0, 0.0, 2), "0 0 0");
    }
}

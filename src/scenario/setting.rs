//! Overrides: a dotted path into a scenario, and the value that is to stand there.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde_json::{Map, Value};

use super::tree::{Tree, TreeError};
use super::values::splits;
use crate::InputError;

/// No scenario is nested this deep, and values are read by recursion.
const MOST_KEYS: usize = 32;

/// One key of a scenario with another value, for [`Scenario::set`](super::Scenario::set). As text it
/// is `PATH=VALUE`, where the value is TOML, JSON or else plain text.
///
/// An entry of a list goes by its `name`, or by its index from 0. Keys and tables that the file
/// leaves out are added.
///
/// ```
/// # use bevy_simloop::scenario::{Scenario, Setting};
/// let mut scenario = Scenario::parse("s.toml", r#"thing = [{ name = "heater", watts = 500 }]"#)?;
/// scenario.set(&"thing.heater.watts=2000".parse()?)?;
/// scenario.set(&Setting::new("station.air.pressure_kpa", 80))?;
/// assert_eq!(scenario.get("thing").unwrap()[0]["watts"], 2000);
/// assert_eq!(scenario.get("station").unwrap()["air"]["pressure_kpa"], 80);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    path: String,
    value: Value,
}

impl Setting {
    /// Puts `value` at `path`.
    pub fn new(path: &str, value: impl Into<Value>) -> Self {
        Self { path: path.to_owned(), value: value.into() }
    }

    /// The words for an error that this setting has caused.
    pub(crate) fn blame(&self, cause: &dyn Display) -> String {
        format!("with `{self}`: {cause}")
    }

    /// Changes `tree`, and returns the keys and indices that the path stands for.
    pub(super) fn apply(&self, tree: &mut Tree) -> Result<Vec<String>, InputError> {
        if self.path.split('.').count() > MOST_KEYS {
            return Err(InputError::new(format!("a path has at most {MOST_KEYS} keys")));
        }
        let mut keys = Vec::new();
        tree.edit(first_key(&self.path), &mut |root| {
            *place_in_table(root, &self.path, &mut keys)? = self.value.clone();
            Ok(())
        })?;
        Ok(keys)
    }
}

impl FromStr for Setting {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let (path, value) = text.split_once('=').ok_or_else(|| {
            InputError::new("expected PATH=VALUE, such as `thing.heater.watts=500`")
        })?;
        Ok(Self::new(path.trim(), parse_value(value)?))
    }
}

/// Writes the text that parses as this setting.
impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_no_quotes = |text: &&str| {
            !text.contains(char::is_control) && parse_value(text).as_ref() == Ok(&self.value)
        };
        match self.value.as_str().filter(needs_no_quotes) {
            Some(text) => write!(f, "{}={text}", self.path),
            None => write!(f, "{}={}", self.path, self.value),
        }
    }
}

fn parse_value(text: &str) -> Result<Value, InputError> {
    let trimmed = text.trim();
    let error = match (Tree::parse_value(trimmed), serde_json::from_str(trimmed)) {
        (Ok(value), _) => return Ok(value),
        (Err(TreeError::Value(error)), _) => return Err(error),
        (_, Ok(value @ (Value::Array(_) | Value::Object(_) | Value::String(_)))) => {
            return Ok(value);
        }
        (Err(TreeError::Syntax(error)), _) => error,
    };
    match trimmed.starts_with(['[', '{', '"', '\'']) {
        true => Err(InputError::new(error.message().trim_end())),
        false => Ok(text.into()),
    }
}

/// The value that `rest` leads to from `value`. Adds the keys on the way to `keys`.
fn place<'a>(
    value: &'a mut Value,
    rest: Option<&str>,
    keys: &mut Vec<String>,
) -> Result<&'a mut Value, InputError> {
    match (rest, value) {
        (None, value) => Ok(value),
        (Some(path), Value::Object(table)) => place_in_table(table, path, keys),
        (Some(path), Value::Array(entries)) => {
            let (index, rest) = find_entry(entries, path)?;
            keys.push(index.to_string());
            place(&mut entries[index], rest, keys)
        }
        (Some(path), _) => {
            let key = keys.last().map_or("", String::as_str);
            Err(InputError::new(format!("`{key}` is a plain value, and has no `{path}`")))
        }
    }
}

fn place_in_table<'a>(
    table: &'a mut Map<String, Value>,
    path: &str,
    keys: &mut Vec<String>,
) -> Result<&'a mut Value, InputError> {
    let given = splits(path).map(|(key, _)| key).find(|key| table.contains_key(*key));
    let key = given.unwrap_or(first_key(path));
    if key.is_empty() {
        return Err(InputError::new("the path has an empty key"));
    }
    let rest = after(key, path);
    // The last key may be in any case, as gases are.
    let respelled =
        table.keys().find(|other| given.or(rest).is_none() && other.eq_ignore_ascii_case(key));
    let key = respelled.map_or(key, String::as_str).to_owned();
    keys.push(key.clone());
    place(table.entry(key).or_insert(Value::Object(Map::new())), rest, keys)
}

/// The index of the entry that `path` begins with, and the rest of the path.
fn find_entry<'p>(
    entries: &[Value],
    path: &'p str,
) -> Result<(usize, Option<&'p str>), InputError> {
    for (name, _) in splits(path) {
        let mut named = (0..entries.len()).filter(|&index| entries[index]["name"] == name);
        match (named.next(), named.next()) {
            (None, _) => {}
            (Some(index), None) => return Ok((index, after(name, path))),
            (Some(one), Some(other)) => {
                return Err(InputError::new(format!(
                    "several entries have the name `{name}`; give an index, such as {one} or {other}"
                )));
            }
        }
    }
    let key = first_key(path);
    let names: Vec<&str> = entries.iter().filter_map(|entry| entry["name"].as_str()).collect();
    match key.parse() {
        Ok(index) if index < entries.len() => Ok((index, after(key, path))),
        Err(_) if !names.is_empty() => Err(InputError::unknown("name", key, names)),
        _ => Err(InputError::new(format!(
            "the list has no entry `{key}`; it has {}, which are counted from 0",
            entries.len()
        ))),
    }
}

fn first_key(path: &str) -> &str {
    path.split('.').next().unwrap_or_default()
}

/// What follows the dot after `key`, with which `path` begins.
fn after<'p>(key: &str, path: &'p str) -> Option<&'p str> {
    path.get(key.len() + 1..)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Setting;

    #[test]
    fn any_value_is_written_as_text_that_reads_back_the_same() {
        let texts = ["pipe", "5", "true", " ", "", "a=b", "[x", "'a'", "#\n.", "nan", "2024-01-02"];
        let others = [json!(0.1), json!(1e21), json!(u64::MAX), json!([1, { "a": "\u{7f}é\"" }])];
        for value in texts.map(|text| json!(text)).into_iter().chain(others) {
            let setting = Setting::new("a.b", value);
            assert_eq!(setting.to_string().parse(), Ok(setting));
        }
        assert_eq!(Setting::new("a", "pipe").to_string(), "a=pipe");
    }
}

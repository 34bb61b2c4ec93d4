//! Single values of the report, by their dotted paths, at no more cost than each needs.

use bevy_ecs::prelude::*;
use serde_json::{Map, Value};

use super::registry::Readings;
use super::report::{reading, report};
use crate::InputError;

/// Reads values from a world at one moment. A reading that has to be taken whole is taken once.
pub(crate) struct Values<'w> {
    world: &'w World,
    whole: Map<String, Value>,
    /// Whether `whole` has every reading.
    has_report: bool,
    excerpt: Value,
}

/// A path that leads to no value.
pub(crate) struct Missing<'p> {
    /// The part of the path that could not be followed.
    pub rest: &'p str,
    pub error: InputError,
}

impl<'w> Values<'w> {
    pub fn of(world: &'w World) -> Self {
        Self { world, whole: Map::new(), has_report: false, excerpt: Value::Null }
    }

    /// For a caller that only asks which paths exist, and so can spare the cost of the hash.
    pub fn with_blank_hash(mut self) -> Self {
        self.whole.insert("hash".to_owned(), "".into());
        self
    }

    pub fn get<'p>(&mut self, path: &'p str) -> Result<&Value, Missing<'p>> {
        self.read(path, true)
    }

    /// Like [`get`](Self::get), for a caller that needs no cause, and so seldom takes the report.
    pub fn find(&mut self, path: &str) -> Option<&Value> {
        self.read(path, false).ok()
    }

    fn read<'p>(&mut self, path: &'p str, explain: bool) -> Result<&Value, Missing<'p>> {
        for (key, rest) in splits(path) {
            if self.whole.contains_key(key) {
                return follow(&self.whole[key], rest);
            } else if let Some(excerpt) = self.excerpt(key, rest) {
                self.excerpt = excerpt;
                return follow(&self.excerpt, rest);
            } else if let Some(whole) = reading(self.world, key) {
                return follow(self.whole.entry(key).or_insert(whole), rest);
            }
        }
        // Only the whole report can tell what was meant, or has a plain key in another case.
        let needs_report = explain || !path.contains('.') && path.contains(char::is_uppercase);
        if needs_report && !std::mem::replace(&mut self.has_report, true) {
            self.whole.extend(report(self.world));
        }
        look_up(&self.whole, path)
    }

    fn excerpt(&self, key: &str, rest: &str) -> Option<Value> {
        let excerpts = &self.world.get_resource::<Readings>()?.excerpts;
        let (_, read) = excerpts.iter().find(|(other, _)| *other == key && !rest.is_empty())?;
        read(self.world, rest)
    }
}

/// Each way to split a path into a key and the rest, the longest key first. Keys may hold dots.
pub(crate) fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let at_dots = path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
    std::iter::once((path, "")).chain(at_dots)
}

fn follow<'a, 'p>(value: &'a Value, rest: &'p str) -> Result<&'a Value, Missing<'p>> {
    match value {
        _ if rest.is_empty() => Ok(value),
        Value::Object(table) => look_up(table, rest),
        Value::Array(items) => {
            let (index, more) = rest.split_once('.').unwrap_or((rest, ""));
            let cause = || format!("a list of {} has no entry `{index}`", items.len());
            let item = index.parse().ok().and_then(|index: usize| items.get(index));
            follow(item.ok_or_else(|| Missing { rest, error: InputError::new(cause()) })?, more)
        }
        _ => {
            Err(Missing { rest, error: InputError::new(format!("a plain value has no `{rest}`")) })
        }
    }
}

/// Follows the longest key that fits. The last key may be in any case, as gases are.
fn look_up<'a, 'p>(table: &'a Map<String, Value>, path: &'p str) -> Result<&'a Value, Missing<'p>> {
    if let Some((value, rest)) = splits(path).find_map(|(key, rest)| Some((table.get(key)?, rest)))
    {
        return follow(value, rest);
    }
    let last =
        table.iter().find(|(key, value)| !value.is_object() && key.eq_ignore_ascii_case(path));
    last.map(|(_, value)| value).ok_or_else(|| {
        let key = path.split('.').next().unwrap_or_default();
        Missing { rest: path, error: InputError::unknown("reading", key, table.keys()) }
    })
}

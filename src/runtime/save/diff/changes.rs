//! The changes of one part: all are counted, and the first few are kept.

use std::collections::HashMap;
use std::fmt::{self, Write};

use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::values::{key_text, show};
use crate::runtime::save::msgpack::Tree;
use crate::runtime::state::id::SimId;

/// One value that differs between two states.
#[derive(Serialize, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The entity that it belongs to, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entity: Option<SimId>,
    /// That entity's `Name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The cell that it belongs to, if any: x, y and deck.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<[i32; 3]>,
    /// The path to the value, such as `cargo[2].kg`. It is empty for the whole component or part.
    pub field: String,
    /// The value in the first state, if it has one. A long one is summed up in a few words.
    pub a: Option<Value>,
    /// The value in the second.
    pub b: Option<Value>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut place = Vec::new();
        place.extend(self.entity.map(|id| id.to_string()));
        place.extend(self.name.as_ref().map(|name| format!("{name:?}")));
        place.extend(self.cell.map(|cell| format!("cell {cell:?}")));
        place.extend((!self.field.is_empty()).then(|| self.field.clone()));
        if !place.is_empty() {
            write!(f, "{}: ", place.join(" "))?;
        }
        let text = |side: &Option<Value>| side.as_ref().map_or("absent".into(), Value::to_string);
        write!(f, "{} -> {}", text(&self.a), text(&self.b))
    }
}

pub(crate) struct Changes {
    most: usize,
    count: u64,
    listed: Vec<Change>,
    /// The entity, the cell and the path of what is being compared.
    pub(super) entity: Option<SimId>,
    pub(crate) cell: Option<[i32; 3]>,
    path: String,
}

impl Changes {
    pub(super) fn new(most: usize) -> Self {
        Self { most, count: 0, listed: Vec::new(), entity: None, cell: None, path: String::new() }
    }

    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn finish(self) -> (u64, Vec<Change>) {
        (self.count, self.listed)
    }

    /// Notes what differs between two values of `field`. Either may be absent.
    pub(crate) fn compare(&mut self, field: &str, a: Option<&Tree>, b: Option<&Tree>) {
        self.path.clear();
        self.path.push_str(field);
        self.descend(a, b);
    }

    /// Compares the fields of two structs, but for those that the caller deals with itself.
    #[cfg(any(feature = "station", feature = "city"))]
    pub(crate) fn compare_except(&mut self, left_out: &[&str], sides: [Option<&Tree>; 2]) {
        let mut done = left_out.to_vec();
        for side in sides {
            let Some(Tree::Map(entries)) = side else { continue };
            for (key, _) in entries {
                if let &Tree::Text(name) = key
                    && !done.contains(&name)
                {
                    done.push(name);
                    let [a, b] = sides.map(|side| side?.field(name));
                    self.compare(name, a, b);
                }
            }
        }
    }

    /// Notes a change for bytes that differ though their values don't, as when a map's order does.
    pub(super) fn only_the_bytes_differ(&mut self, a: &[u8], b: &[u8]) {
        let [a, b] = [a, b].map(|bytes| format!("{:016x}", xxh3_64(bytes)));
        (self.entity, self.cell) = (None, None);
        let field = "the same values in another order or form, with the hash";
        self.compare(field, Some(&Tree::Text(&a)), Some(&Tree::Text(&b)));
    }

    fn descend(&mut self, a: Option<&Tree>, b: Option<&Tree>) {
        match (a, b) {
            _ if a == b => {}
            (Some(Tree::Map(a)), Some(Tree::Map(b))) if !is_other_variant(a, b) => self.maps(a, b),
            // A position or a colour reads better whole.
            (Some(Tree::List(a)), Some(Tree::List(b))) if !(is_tuple(a) && is_tuple(b)) => {
                for index in (0..a.len().max(b.len())).filter(|&at| a.get(at) != b.get(at)) {
                    self.under(format_args!("[{index}]"), a.get(index), b.get(index));
                }
            }
            (Some(Tree::Bytes(a)), Some(Tree::Bytes(b))) if a.len() == b.len() => {
                for index in (0..a.len()).filter(|&index| a[index] != b[index]) {
                    let [a, b] = [a, b].map(|bytes| Tree::Unsigned(bytes[index].into()));
                    self.under(format_args!("[{index}]"), Some(&a), Some(&b));
                }
            }
            _ => self.note(a, b),
        }
    }

    fn maps(&mut self, a: &[(Tree, Tree)], b: &[(Tree, Tree)]) {
        // The fields of one struct, and most maps, have the same keys in the same order.
        let same = a.iter().zip(b).take_while(|(a, b)| a.0 == b.0).count();
        for ((key, a), (_, b)) in a[..same].iter().zip(b) {
            self.under_key(key, Some(a), Some(b));
        }
        let name = |key: &Tree| format!("{key:?}");
        let mut unmatched: HashMap<String, usize> =
            (same..b.len()).map(|index| (name(&b[index].0), index)).collect();
        for (key, a) in &a[same..] {
            self.under_key(key, Some(a), unmatched.remove(&name(key)).map(|index| &b[index].1));
        }
        for (key, b) in b[same..].iter().filter(|(key, _)| unmatched.contains_key(&name(key))) {
            self.under_key(key, None, Some(b));
        }
    }

    fn under_key(&mut self, key: &Tree, a: Option<&Tree>, b: Option<&Tree>) {
        if a != b {
            self.under(format_args!("{}", key_text(key, self.path.is_empty())), a, b);
        }
    }

    fn under(&mut self, step: fmt::Arguments, a: Option<&Tree>, b: Option<&Tree>) {
        let length = self.path.len();
        let _ = self.path.write_fmt(step);
        self.descend(a, b);
        self.path.truncate(length);
    }

    fn note(&mut self, a: Option<&Tree>, b: Option<&Tree>) {
        self.count += 1;
        if self.listed.len() < self.most {
            let (entity, cell, field) = (self.entity, self.cell, self.path.clone());
            let (a, b) = (a.map(show), b.map(show));
            self.listed.push(Change { entity, name: None, cell, field, a, b });
        }
    }
}

/// An enum's variant with data is a map of one entry.
fn is_other_variant(a: &[(Tree, Tree)], b: &[(Tree, Tree)]) -> bool {
    matches!((a, b), ([(a @ Tree::Text(_), _)], [(b, _)]) if a != b)
}

fn is_tuple(items: &[Tree]) -> bool {
    items.len() <= 4 && !items.iter().any(|item| matches!(item, Tree::List(_) | Tree::Map(_)))
}

//! A TOML text as JSON values, and the way from a value back to its place in the text.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::OnceLock;

use serde_json::{Map, Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::pieces::{Piece, blank_out, find};
use crate::InputError;

const EVENTS: &str = "event";

#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    /// The top-level keys. A list of events is null here.
    pub keys: Map<String, Value>,
    /// Each event as JSON text, in a tenth of a value's memory.
    packed_events: Option<Vec<Box<str>>>,
    unpacked_events: OnceLock<Value>,
    /// The entries that were parsed by themselves.
    pieces: Vec<Piece>,
}

pub(super) enum TreeError {
    Syntax(toml::de::Error),
    Value(InputError),
}

impl Tree {
    pub fn parse(text: &str) -> Result<Self, TreeError> {
        Self::parse_around(text, find(text))
    }

    fn parse_around(text: &str, pieces: Vec<Piece>) -> Result<Self, TreeError> {
        // A piece with a fault stays in the text, where the error gets its right place and path.
        let pack = |piece: Piece| {
            let value = Converter::default().value(&piece.parse(text)?).ok()?;
            Some((piece, Box::<str>::from(value.to_string())))
        };
        let (mut pieces, packed): (Vec<_>, Vec<_>) = pieces.into_iter().filter_map(pack).unzip();
        let blanked = blank_out(text, &pieces);
        let root = DeTable::parse(&blanked).map_err(TreeError::Syntax)?;
        let converter = Converter { pieces: &pieces, packed: &packed, reopened: Cell::new(false) };
        let tree = converter.root(root.get_ref()).map_err(TreeError::Value)?;
        if converter.reopened.get() {
            pieces.retain(|piece| piece.is_inline(text));
            return Self::parse_around(text, pieces);
        }
        Ok(Self { pieces, ..tree })
    }

    /// Reads a single value. A date is text here, since nothing else could be meant by it.
    pub fn parse_value(text: &str) -> Result<Value, TreeError> {
        let value = DeValue::parse(text).map_err(TreeError::Syntax)?;
        match value.get_ref() {
            DeValue::Datetime(_) => Ok(text.into()),
            _ => Converter::default().value(&value).map_err(TreeError::Value),
        }
    }

    /// Lets `change` alter what is under the top-level `key`.
    pub fn edit(
        &mut self,
        key: &str,
        change: &mut dyn FnMut(&mut Map<String, Value>) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        if key != EVENTS {
            return change(&mut self.keys);
        }
        self.get(EVENTS);
        if let Some(events) = self.unpacked_events.take() {
            self.keys.insert(EVENTS.to_owned(), events);
        }
        let changed = change(&mut self.keys);
        let events = self.keys.get_mut(EVENTS).filter(|events| events.is_array()).map(Value::take);
        self.packed_events = (events.as_ref().and_then(Value::as_array))
            .map(|events| events.iter().map(|event| event.to_string().into()).collect());
        changed
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let Some(events) = self.events().filter(|_| key == EVENTS) else {
            return self.keys.get(key);
        };
        Some(self.unpacked_events.get_or_init(|| events.map(Result::unwrap_or_default).collect()))
    }

    /// The events one by one, if there is a list of them.
    pub fn events(&self) -> Option<impl Iterator<Item = Result<Value, InputError>>> {
        Some(self.packed_events.as_ref()?.iter().map(|packed| unpack(packed)))
    }

    /// Where in `text` the value at `path` starts, or the nearest one above it that exists.
    pub fn offset(&self, text: &str, path: &[String]) -> Option<usize> {
        let blanked = blank_out(text, &self.pieces);
        let root = DeValue::Table(DeTable::parse(&blanked).ok()?.into_inner());
        let (offset, rest) = descend(&root, path)?;
        let in_piece = piece_at(&self.pieces, offset)
            .and_then(|piece| Some(descend(self.pieces[piece].parse(text)?.get_ref(), rest)?.0));
        Some(offset + in_piece.unwrap_or(0))
    }

    /// Where in `text` each entry of the top-level list `key` starts.
    #[cfg(feature = "cli")]
    pub fn entry_offsets(&self, text: &str, key: &str) -> Vec<usize> {
        let blanked = blank_out(text, &self.pieces);
        let root = DeTable::parse(&blanked).ok();
        let list = root.as_ref().and_then(|root| root.get_ref().get(key)?.get_ref().as_array());
        list.into_iter().flatten().map(|entry| entry.span().start).collect()
    }
}

/// Follows `path` as far as it leads, if at all. Returns where that value starts, and the rest.
fn descend<'p>(mut value: &DeValue, mut path: &'p [String]) -> Option<(usize, &'p [String])> {
    let mut offset = None;
    while let [key, rest @ ..] = path {
        let by_index = || value.get(key.parse::<usize>().ok()?);
        let Some(inner) = value.get(key.as_str()).or_else(by_index) else { break };
        (value, offset, path) = (inner.get_ref(), Some(inner.span().start), rest);
    }
    Some((offset?, path))
}

fn piece_at(pieces: &[Piece], offset: usize) -> Option<usize> {
    pieces.binary_search_by_key(&offset, |piece| piece.span.start).ok()
}

fn unpack(packed: &str) -> Result<Value, InputError> {
    serde_json::from_str(packed).map_err(InputError::new)
}

/// Turns parsed TOML into JSON, with the `packed` value of each piece in its place.
#[derive(Default)]
struct Converter<'a> {
    pieces: &'a [Piece],
    packed: &'a [Box<str>],
    /// Whether a header further down has added to a piece, which was then not the whole entry.
    reopened: Cell<bool>,
}

impl Converter<'_> {
    fn root(&self, root: &DeTable) -> Result<Tree, InputError> {
        let mut tree = Tree::default();
        for (key, value) in root {
            let key = key.get_ref().to_string();
            let value = match value.get_ref() {
                DeValue::Array(events) if key == EVENTS => {
                    let pack = |(index, event)| match self.packed(event) {
                        Some(packed) => Ok(packed.into()),
                        None => (self.value(event).map(|event| event.to_string().into()))
                            .map_err(|error| error.under(index).under(EVENTS)),
                    };
                    tree.packed_events =
                        Some(events.iter().enumerate().map(pack).collect::<Result<_, _>>()?);
                    Value::Null
                }
                _ => self.value(value).map_err(|error| error.under(&key))?,
            };
            tree.keys.insert(key, value);
        }
        Ok(tree)
    }

    fn packed(&self, value: &Spanned<DeValue>) -> Option<&str> {
        let (table, piece) =
            (value.get_ref().as_table()?, piece_at(self.pieces, value.span().start)?);
        self.reopened.set(self.reopened.get() || !table.is_empty());
        Some(&self.packed[piece])
    }

    /// Serde's own conversion would turn `inf` and `nan` into null without a word.
    fn value(&self, value: &Spanned<DeValue>) -> Result<Value, InputError> {
        if let Some(packed) = self.packed(value) {
            return unpack(packed);
        }
        Ok(match value.get_ref() {
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Integer(number) => (i128::from_str_radix(number.as_str(), number.radix())
                .ok())
            .and_then(Number::from_i128)
            .ok_or_else(|| InputError::new(format!("{number} is out of range")))?
            .into(),
            DeValue::Float(number) => (number.as_str().parse().ok().and_then(Number::from_f64))
                .ok_or_else(|| InputError::new(format!("{number} is not a finite number")))?
                .into(),
            DeValue::Datetime(_) => return Err(InputError::new("a date or time has no use here")),
            DeValue::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| self.value(item).map_err(|error| error.under(index)))
                .collect::<Result<_, _>>()?,
            DeValue::Table(table) => (table
                .iter()
                .map(|(key, item)| (key.get_ref().as_ref(), item)))
            .map(|(key, item)| Ok((key, self.value(item).map_err(|error| error.under(key))?)))
            .collect::<Result<_, InputError>>()?,
        })
    }
}

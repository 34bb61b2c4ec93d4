//! How saved values and keys are shown: as JSON, and never at length.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::runtime::save::msgpack::Tree;

/// The most values inside one that is shown whole.
const MOST_SHOWN: usize = 24;
const LONGEST_TEXT: usize = 200;

pub(super) fn show(value: &Tree) -> Value {
    let mut room = MOST_SHOWN;
    in_full(value, &mut room).unwrap_or_else(|| match value {
        Tree::Map(entries) => format!("(a map of {})", entries.len()).into(),
        list => format!("(a list of {})", list.items().len()).into(),
    })
}

/// The value, unless it has more in it than there is `room` for.
fn in_full(value: &Tree, room: &mut usize) -> Option<Value> {
    *room = room.checked_sub(1)?;
    Some(match *value {
        Tree::Nil => Value::Null,
        Tree::Bool(value) => value.into(),
        Tree::Unsigned(number) => number.into(),
        Tree::Signed(number) => number.into(),
        // Going through its digits keeps 0.1 from showing as 0.10000000149011612.
        Tree::F32(bits) => float(f32::from_bits(bits).to_string().parse().ok()?, bits.into()),
        Tree::F64(bits) => float(f64::from_bits(bits), bits),
        Tree::Text(text) if text.len() <= LONGEST_TEXT => text.into(),
        Tree::Text(text) => {
            let start = &text[..text.floor_char_boundary(LONGEST_TEXT / 2)];
            format!("{start}... {}", summary(text.as_bytes())).into()
        }
        // Whole numbers of 128 bits are among these.
        Tree::Bytes(bytes) if bytes.len() <= 16 => bytes.into(),
        Tree::Bytes(bytes) => summary(bytes).into(),
        Tree::List(ref items) => {
            Value::Array(items.iter().map(|item| in_full(item, room)).collect::<Option<_>>()?)
        }
        Tree::Map(ref entries) => {
            let mut map = serde_json::Map::new();
            for (key, value) in entries {
                let key = in_full(key, &mut MOST_SHOWN.clone())?;
                let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                map.insert(key, in_full(value, room)?);
            }
            map.into()
        }
    })
}

fn summary(bytes: &[u8]) -> String {
    format!("({} bytes, with the hash {:016x})", bytes.len(), xxh3_64(bytes))
}

/// JSON has no infinity and no NaN, and two NaNs differ only in their bits.
fn float(number: f64, bits: u64) -> Value {
    match number {
        _ if number.is_nan() => format!("NaN ({bits:#x})").into(),
        _ if number.is_infinite() => number.to_string().into(),
        _ => number.into(),
    }
}

/// A map's key as a step of a path.
pub(super) fn key_text(key: &Tree, is_first: bool) -> String {
    let is_word = |text: &str| {
        (1..=LONGEST_TEXT).contains(&text.len())
            && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    match key {
        Tree::Text(name) if is_word(name) => format!("{}{name}", if is_first { "" } else { "." }),
        key => format!("[{}]", show(key)),
    }
}

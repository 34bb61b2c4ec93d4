//! Turns what is typed after a command's name into its keys.
//!
//! A value is JSON if it reads as JSON, and text otherwise; `1,2` is short for `[1, 2]`. Values
//! without a key take the keys that the command's line of help starts with, in order.

use serde_json::{Deserializer, Map, Value};

use crate::InputError;

pub(super) fn to_command(name: &str, mut rest: &str, help: &str) -> Result<Value, InputError> {
    let mut command = Map::from_iter([("do".to_owned(), name.into())]);
    while !rest.is_empty() {
        let key;
        (key, rest) = match rest.split_once('=').filter(|(key, _)| is_key(key)) {
            Some(keyed) => keyed,
            None => {
                let unused = keys_in(help).find(|key| !command.contains_key(*key));
                let no_key = || format!("`{name}` has no key left for `{rest}`; write KEY=VALUE");
                (unused.ok_or_else(|| InputError::new(no_key()))?, rest)
            }
        };
        let (value, length) = read_value(key, rest).map_err(|error| error.under(key))?;
        if command.insert(key.to_owned(), value).is_some() {
            return Err(InputError::new("it is given twice").under(key));
        }
        rest = rest[length..].trim_start();
    }
    Ok(command.into())
}

fn is_key(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn keys_in(help: &str) -> impl Iterator<Item = &str> {
    let keys = help.split_once(':').map_or("", |(keys, _)| keys);
    keys.split(',').map(str::trim).take_while(|key| is_key(key))
}

/// The value that `text` starts with, and its length in bytes.
fn read_value(key: &str, text: &str) -> Result<(Value, usize), InputError> {
    if text.starts_with(['[', '{', '"']) {
        let mut values = Deserializer::from_str(text).into_iter::<Value>();
        let value = values.next().transpose().map_err(InputError::new)?;
        return Ok((value.unwrap_or_default(), values.byte_offset()));
    }
    let word = text.split(char::is_whitespace).next().unwrap_or_default();
    let json = if word.contains(',') { format!("[{word}]") } else { word.to_owned() };
    // A name is always text, since a save or a thing may well be called 2.
    let value = serde_json::from_str(&json).ok().filter(|_| key != "name");
    Ok((value.unwrap_or_else(|| word.into()), word.len()))
}

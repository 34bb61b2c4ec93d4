//! A deserializer over JSON values that refuses unknown keys in every struct, whether or not its
//! author asked for that, and notes the path to an error. Crates such as `serde_ignored` find
//! those keys too, but not the known ones to suggest, and they take no `3.0` for `3`.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::InputError;

#[derive(Clone, Copy)]
pub(super) struct Strict<'a> {
    pub(super) value: &'a Value,
    /// Keys of this table that are read elsewhere.
    pub(super) others: &'a [&'a str],
}

impl<'a> Strict<'a> {
    fn new(value: &'a Value) -> Self {
        Self { value, others: &[] }
    }

    fn own_keys(self) -> impl Iterator<Item = &'a String> {
        let keys = self.value.as_object().into_iter().flat_map(|table| table.keys());
        keys.filter(move |key| !self.others.contains(&key.as_str()))
    }

    fn whole<V: Visitor<'a>>(self, signed: bool, visitor: V) -> Result<V::Value, InputError> {
        const EXACT_UP_TO: f64 = (1_u64 << 53) as f64;
        match self.value.as_f64() {
            Some(number) if number < 0.0 && !signed => {
                Err(InputError::new(format!("{} is negative", self.value)))
            }
            Some(number) if number.fract() != 0.0 => {
                Err(InputError::new(format!("{number} is not a whole number")))
            }
            Some(number) if number.abs() < EXACT_UP_TO => visitor
                .visit_i64::<InputError>(number as i64)
                .map_err(|error| InputError::new(format!("{number} is out of range ({error})"))),
            _ => self.deserialize_any(visitor),
        }
    }
}

macro_rules! whole_numbers {
    ($signed:literal: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, InputError> {
            self.whole($signed, visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Strict<'a> {
    type Error = InputError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, InputError> {
        match self.value {
            Value::Array(items) => {
                let mut list = List { items, next: 0 };
                let read = visitor.visit_seq(&mut list)?;
                if list.next < items.len() {
                    return Err(InputError::new(format!("expected only {} items", list.next)));
                }
                Ok(read)
            }
            Value::Object(table) => {
                visitor.visit_map(Table { entries: table.iter(), others: self.others, entry: None })
            }
            plain => plain.deserialize_any(visitor).map_err(InputError::new),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, InputError> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, InputError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, InputError> {
        match self.own_keys().next() {
            Some(key) => Err(InputError::unknown("key", key, self.others).under(key)),
            None => visitor.visit_unit(),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        if !self.value.is_object() {
            return Err(InputError::new("expected a table of keys"));
        }
        if let Some(field) = fields.iter().find(|field| self.others.contains(field)) {
            let cause = format!("`{field}` is a built-in key, so {name} must rename that field");
            return Err(InputError::new(cause));
        }
        match self.own_keys().find(|key| !fields.contains(&key.as_str())) {
            Some(key) => {
                Err(InputError::unknown("key", key, fields.iter().chain(self.others)).under(key))
            }
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        match self.value {
            Value::String(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            other => other.deserialize_enum(name, variants, visitor).map_err(InputError::custom),
        }
    }

    whole_numbers!(true: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    whole_numbers!(false: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i128 u128 f32 f64 char str string bytes byte_buf unit seq tuple tuple_struct map
        identifier ignored_any
    }
}

struct List<'a> {
    items: &'a [Value],
    next: usize,
}

impl<'a> SeqAccess<'a> for List<'a> {
    type Error = InputError;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, InputError> {
        let Some(item) = self.items.get(self.next) else { return Ok(None) };
        self.next += 1;
        seed.deserialize(Strict::new(item)).map(Some).map_err(|error| error.under(self.next - 1))
    }
}

struct Table<'a> {
    entries: serde_json::map::Iter<'a>,
    others: &'a [&'a str],
    entry: Option<(&'a String, &'a Value)>,
}

impl<'a> MapAccess<'a> for Table<'a> {
    type Error = InputError;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, InputError> {
        self.entry = self.entries.find(|(key, _)| !self.others.contains(&key.as_str()));
        let Some((key, _)) = self.entry else { return Ok(None) };
        let read = seed.deserialize(BorrowedStrDeserializer::<InputError>::new(key));
        read.map(Some).map_err(|error| error.under(key))
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, InputError> {
        let (key, value) = self.entry.ok_or_else(|| InputError::new("a value without a key"))?;
        seed.deserialize(Strict::new(value)).map_err(|error| error.under(key))
    }
}

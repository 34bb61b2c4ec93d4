//! A deserializer over JSON values that refuses unknown keys in every struct, whether or not its
//! author asked for that, and notes the path to an error. Crates such as `serde_ignored` find
//! those keys too, but not the known ones to suggest, and they take no `3.0` for `3`.
//!
//! The generic methods are compiled again for each type that is read, so every check that needs no
//! type is a plain function.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, Unexpected,
    VariantAccess, Visitor,
};
use serde::{Deserialize, forward_to_deserialize_any};
use serde_json::{Number, Value};

use super::InputError;
use super::map_key::MapKey;

#[derive(Clone, Copy)]
pub(super) struct Strict<'a> {
    value: &'a Value,
    /// Keys of this table that are read elsewhere.
    others: &'a [&'a str],
    /// Inside the data of an enum's variant, released programs may rely on what plain serde takes:
    /// unknown keys, which are logged, and a list in place of a struct.
    lenient: bool,
}

/// A JSON number, as the visitor is to get it.
enum Numeric {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

fn numeric(number: &Number) -> Numeric {
    let whole = number.as_u64().map(Numeric::Unsigned).or(number.as_i64().map(Numeric::Signed));
    whole.unwrap_or(Numeric::Float(number.as_f64().unwrap_or(f64::NAN)))
}

impl<'a> Strict<'a> {
    pub(super) fn new(value: &'a Value, others: &'a [&'a str]) -> Self {
        Self { value, others, lenient: false }
    }

    fn inner(self, value: &'a Value) -> Self {
        Self { value, others: &[], ..self }
    }

    /// Refuses the first key of this table that is neither among `fields` nor read elsewhere.
    fn check_keys(self, fields: &[&str]) -> Result<(), InputError> {
        let known = || fields.iter().chain(self.others);
        let mut keys = self.value.as_object().into_iter().flat_map(|table| table.keys());
        match keys.find(|key| known().all(|known| known != key)) {
            Some(key) if self.lenient => {
                let error = InputError::unknown("key", key, known());
                tracing::warn!("this is ignored in an enum's variant: {error}");
                Ok(())
            }
            Some(key) => Err(InputError::unknown("key", key, known()).under(key)),
            None => Ok(()),
        }
    }

    fn check_struct(self, name: &str, fields: &[&str]) -> Result<(), InputError> {
        if !(self.value.is_object() || self.lenient) {
            return Err(InputError::new("expected a table of keys"));
        }
        if let Some(field) = fields.iter().find(|field| self.others.contains(field)) {
            let cause = format!("`{field}` is a built-in key, so {name} must rename that field");
            return Err(InputError::new(cause));
        }
        self.check_keys(fields)
    }

    /// The value as a whole number, or `None` if it is no number.
    fn whole_number(self, signed: bool) -> Result<Option<i128>, InputError> {
        let Value::Number(number) = self.value else { return Ok(None) };
        let refuse = |cause| Err(InputError::new(format!("{number} {cause}")));
        match number.as_f64().unwrap_or(f64::NAN) {
            float if float < 0.0 && !signed => refuse("is negative"),
            float if float.fract() != 0.0 => refuse("is not a whole number"),
            float if float.abs() >= i128::MAX as f64 => refuse("is out of range"),
            float => Ok(Some(number.as_i128().unwrap_or(float as i128))),
        }
    }

    fn whole<V: Visitor<'a>>(self, signed: bool, visitor: V) -> Result<V::Value, InputError> {
        let Some(number) = self.whole_number(signed)? else { return self.deserialize_any(visitor) };
        let visited = match (i64::try_from(number), u64::try_from(number)) {
            (Ok(small), _) if small.unsigned_abs() < 1 << 53 => visitor.visit_i64(small),
            (_, Ok(large)) => visitor.visit_u64(large),
            (Ok(negative), _) => visitor.visit_i64(negative),
            _ => visitor.visit_i128(number),
        };
        visited.map_err(|error| out_of_range(number, error))
    }

    /// An enum is its variant's name, or a table from that name to the variant's data.
    fn variant(self) -> Result<Variant<'a>, InputError> {
        let found = match self.value {
            Value::String(name) => return Ok(Variant { name, data: None }),
            Value::Object(table) => match table.iter().next().filter(|_| table.len() == 1) {
                Some((name, data)) => {
                    return Ok(Variant {
                        name,
                        data: Some(Self { lenient: true, ..self.inner(data) }),
                    });
                }
                None => {
                    return Err(Error::invalid_value(Unexpected::Map, &"map with a single key"));
                }
            },
            Value::Null => Unexpected::Unit,
            Value::Bool(flag) => Unexpected::Bool(*flag),
            Value::Array(_) => Unexpected::Seq,
            Value::Number(number) => match numeric(number) {
                Numeric::Unsigned(number) => Unexpected::Unsigned(number),
                Numeric::Signed(number) => Unexpected::Signed(number),
                Numeric::Float(number) => Unexpected::Float(number),
            },
        };
        Err(Error::invalid_type(found, &"string or map"))
    }
}

fn out_of_range(number: i128, error: InputError) -> InputError {
    InputError::new(format!("{number} is out of range ({error})"))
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
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Number(number) => match numeric(number) {
                Numeric::Unsigned(number) => visitor.visit_u64(number),
                Numeric::Signed(number) => visitor.visit_i64(number),
                Numeric::Float(number) => visitor.visit_f64(number),
            },
            Value::Array(items) => {
                let mut list = List { outer: self, items, next: 0 };
                let read = visitor.visit_seq(&mut list)?;
                list.check_all_read()?;
                Ok(read)
            }
            Value::Object(table) => {
                visitor.visit_map(Table { outer: self, entries: table.iter(), entry: None })
            }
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
        self.check_keys(&[])?;
        visitor.visit_unit()
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        self.check_struct(name, fields)?;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        visitor.visit_enum(self.variant()?)
    }

    whole_numbers!(true: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    whole_numbers!(false: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool f32 f64 char str string bytes byte_buf unit seq tuple tuple_struct map
        identifier ignored_any
    }
}

struct List<'a> {
    outer: Strict<'a>,
    items: &'a [Value],
    next: usize,
}

impl<'a> List<'a> {
    fn advance(&mut self) -> Option<Strict<'a>> {
        let item = self.items.get(self.next)?;
        self.next += 1;
        Some(self.outer.inner(item))
    }

    fn locate(&self, error: InputError) -> InputError {
        error.under(self.next - 1)
    }

    fn check_all_read(&self) -> Result<(), InputError> {
        match self.next < self.items.len() {
            true => Err(InputError::new(format!("expected only {} items", self.next))),
            false => Ok(()),
        }
    }
}

impl<'a> SeqAccess<'a> for List<'a> {
    type Error = InputError;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, InputError> {
        let Some(item) = self.advance() else { return Ok(None) };
        match seed.deserialize(item) {
            Ok(item) => Ok(Some(item)),
            Err(error) => Err(self.locate(error)),
        }
    }
}

struct Table<'a> {
    outer: Strict<'a>,
    entries: serde_json::map::Iter<'a>,
    entry: Option<(&'a String, &'a Value)>,
}

impl<'a> Table<'a> {
    fn advance(&mut self) -> Option<MapKey<'a>> {
        self.entry = self.entries.find(|(key, _)| !self.outer.others.contains(&key.as_str()));
        self.entry.map(|(key, _)| MapKey(key))
    }

    fn value(&self) -> Result<Strict<'a>, InputError> {
        let (_, value) = self.entry.ok_or_else(|| InputError::new("a value without a key"))?;
        Ok(self.outer.inner(value))
    }

    fn locate(&self, error: InputError) -> InputError {
        self.entry.into_iter().fold(error, |error, (key, _)| error.under(key))
    }
}

impl<'a> MapAccess<'a> for Table<'a> {
    type Error = InputError;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, InputError> {
        let Some(key) = self.advance() else { return Ok(None) };
        match seed.deserialize(key) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(self.locate(error)),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, InputError> {
        match seed.deserialize(self.value()?) {
            Err(error) => Err(self.locate(error)),
            value => value,
        }
    }
}

struct Variant<'a> {
    name: &'a str,
    data: Option<Strict<'a>>,
}

impl<'a> Variant<'a> {
    fn data(self, expected: &str) -> Result<Strict<'a>, InputError> {
        self.data.ok_or_else(|| Error::invalid_type(Unexpected::UnitVariant, &expected))
    }
}

impl<'a> EnumAccess<'a> for Variant<'a> {
    type Error = InputError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self), InputError> {
        Ok((seed.deserialize(BorrowedStrDeserializer::<InputError>::new(self.name))?, self))
    }
}

impl<'a> VariantAccess<'a> for Variant<'a> {
    type Error = InputError;

    fn unit_variant(self) -> Result<(), InputError> {
        self.data.map_or(Ok(()), <()>::deserialize)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, InputError> {
        seed.deserialize(self.data("newtype variant")?)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, InputError> {
        self.data("tuple variant")?.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        self.data("struct variant")?.deserialize_struct("the variant", fields, visitor)
    }
}

//! The keys of a JSON object are always text. This reads them as the numbers, flags, lists and
//! tables that were written as such text.

use std::str::FromStr;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserializer, Error, Unexpected, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::InputError;

pub(super) struct MapKey<'a>(pub &'a str);

impl MapKey<'_> {
    fn parse<T: FromStr>(&self, expected: &str) -> Result<T, InputError> {
        self.0.parse().map_err(|_| Error::invalid_type(Unexpected::Str(self.0), &expected))
    }
}

macro_rules! parsed {
    ($visit:ident, $expected:literal: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, InputError> {
            visitor.$visit(self.parse($expected)?)
        }
    )*};
}

macro_rules! compound {
    ($expected:literal: $($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'a>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, InputError> {
            self.parse::<Value>($expected)?.$method($($name,)* visitor).map_err(InputError::new)
        }
    )*};
}

type Name = &'static str;

impl<'a> Deserializer<'a> for MapKey<'a> {
    type Error = InputError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, InputError> {
        visitor.visit_borrowed_str(self.0)
    }

    parsed!(visit_bool, "true or false": deserialize_bool);
    parsed!(visit_f64, "a number": deserialize_f32 deserialize_f64);
    parsed!(visit_i64, "a whole number": deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    parsed!(visit_u64, "a whole number": deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    parsed!(visit_i128, "a whole number": deserialize_i128);
    parsed!(visit_u128, "a whole number": deserialize_u128);

    compound! {
        "a list, such as `[1, 2]`":
        deserialize_seq() deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: Name, length: usize)
    }
    compound!("a table": deserialize_map() deserialize_struct(name: Name, keys: &'static [Name]));

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, InputError> {
        if self.0 == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, InputError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: Name,
        variants: &'static [Name],
        visitor: V,
    ) -> Result<V::Value, InputError> {
        if self.0.starts_with('{') {
            let variant = self.parse::<Value>("a variant with its data")?;
            return variant.deserialize_enum(name, variants, visitor).map_err(InputError::new);
        }
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char str string bytes byte_buf unit unit_struct identifier ignored_any
    }
}

//! Hands a [`Reader`]'s tokens to serde. All of this is compiled again for each type that is read,
//! so it does as little as it can.

use rmp::Marker;
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Unexpected,
    VariantAccess, Visitor,
};
use serde::{Deserialize, forward_to_deserialize_any};

use super::reader::{Reader, Token};
use super::{EXTENSION, Error};

impl<'a> Reader<'a> {
    fn any<V: Visitor<'a>>(&mut self, bytes_as_list: bool, visitor: V) -> Result<V::Value, Error> {
        match self.token_for(bytes_as_list)? {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(value) => visitor.visit_u64(value),
            Token::Signed(value) => visitor.visit_i64(value),
            Token::F32(value) => visitor.visit_f32(value),
            Token::F64(value) => visitor.visit_f64(value),
            Token::Text(value) => visitor.visit_borrowed_str(value),
            Token::Bytes(value) => visitor.visit_borrowed_bytes(value),
            Token::Extension => visitor.visit_newtype_struct(self),
            ref container @ (Token::Array(unread) | Token::Map(unread)) => {
                self.descend()?;
                let mut items = Items { reader: self, unread };
                let value = match container {
                    Token::Array(_) => visitor.visit_seq(&mut items),
                    _ => visitor.visit_map(&mut items),
                }?;
                items.reader.ascend(items.unread)?;
                Ok(value)
            }
        }
    }

    /// Gives a number in the narrowest type that holds it, since a visitor may know no wider one.
    fn number<V: Visitor<'a>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        match self.token()? {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(value) if let Ok(value) = value.try_into() => visitor.visit_u8(value),
            Token::Unsigned(value) if let Ok(value) = value.try_into() => visitor.visit_u16(value),
            Token::Unsigned(value) if let Ok(value) = value.try_into() => visitor.visit_u32(value),
            Token::Unsigned(value) => visitor.visit_u64(value),
            Token::Signed(value) if let Ok(value) = value.try_into() => visitor.visit_i8(value),
            Token::Signed(value) if let Ok(value) = value.try_into() => visitor.visit_i16(value),
            Token::Signed(value) if let Ok(value) = value.try_into() => visitor.visit_i32(value),
            Token::Signed(value) => visitor.visit_i64(value),
            Token::F32(value) => visitor.visit_f32(value),
            Token::F64(value) => visitor.visit_f64(value),
            Token::Text(text) => Err(de::Error::invalid_type(Unexpected::Str(text), &visitor)),
            _ => Err(de::Error::invalid_type(Unexpected::Other("a list or map"), &visitor)),
        }
    }
}

macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            self.number(visitor)
        }
    )*};
}

macro_rules! lists {
    ($($method:ident($($ignored:ty),*);)*) => {$(
        fn $method<V: Visitor<'a>>(self, $(_: $ignored,)* visitor: V) -> Result<V::Value, Error> {
            self.any(true, visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.any(false, visitor)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bytes byte_buf unit map identifier str string char ignored_any
    }

    numbers!(deserialize_bool deserialize_f32 deserialize_f64);
    numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    numbers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);

    lists! {
        deserialize_seq();
        deserialize_tuple(usize);
        deserialize_tuple_struct(&'static str, usize);
        deserialize_struct(&'static str, &'static [&'static str]);
    }

    fn deserialize_i128<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i128(self.wide_number()?)
    }

    fn deserialize_u128<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u128(self.wide_number()? as u128)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.skip_if(Marker::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.skip_if(Marker::FixArray(0)) {
            visitor.visit_unit()
        } else {
            self.any(false, visitor)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == EXTENSION && !matches!(self.token()?, Token::Extension) {
            return Err(Error::new(&"expected an extension"));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let has_data = self.begin_variant()?;
        visitor.visit_enum(Variant { reader: self, has_data })
    }
}

/// The items of an array, or the entries of a map.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    unread: u32,
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.unread == 0 {
            return Ok(None);
        }
        self.unread -= 1;
        Ok(Some(seed.deserialize(&mut *self.reader)?))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.unread as usize)
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.reader)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.unread as usize)
    }
}

struct Variant<'r, 'a> {
    reader: &'r mut Reader<'a>,
    has_data: bool,
}

impl<'r, 'a> Variant<'r, 'a> {
    fn data(self, expected: &str) -> Result<&'r mut Reader<'a>, Error> {
        match self.has_data {
            true => Ok(self.reader),
            false => Err(de::Error::invalid_type(Unexpected::UnitVariant, &expected)),
        }
    }
}

impl<'a> EnumAccess<'a> for Variant<'_, 'a> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(&mut *self.reader)?, self))
    }
}

impl<'a> VariantAccess<'a> for Variant<'_, 'a> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        if self.has_data { <()>::deserialize(self.reader) } else { Ok(()) }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.data("newtype variant")?)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.data("tuple variant")?.any(true, visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.data("struct variant")?.any(true, visitor)
    }
}

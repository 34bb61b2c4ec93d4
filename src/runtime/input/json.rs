//! Turns a typed value into the JSON that commands and keys travel as.
//!
//! It is `serde_json::to_value`, except that a map may have keys of any type. A key that is no text
//! is written as the text of its own JSON, such as `"[1,2]"`, which `MapKey` reads back.

use serde::ser::{self, Serialize, Serializer};
use serde_json::value::Serializer as Plain;
use serde_json::{Error, Map, Value};

pub(crate) fn to_json<T: Serialize + ?Sized>(value: &T) -> Result<Value, Error> {
    value.serialize(AnyKeys)
}

struct AnyKeys;

/// A list or a table that is being written.
struct Compound {
    items: Vec<Value>,
    table: Option<Map<String, Value>>,
    /// The key whose value comes next.
    key: String,
    /// The name of the enum's variant whose data this is.
    variant: Option<&'static str>,
    /// Under some of its features, serde_json writes its own values as a struct around their text.
    is_json_text: bool,
}

impl Compound {
    fn list(variant: Option<&'static str>) -> Result<Self, Error> {
        Ok(Self {
            items: Vec::new(),
            table: None,
            key: String::new(),
            variant,
            is_json_text: false,
        })
    }

    fn table(variant: Option<&'static str>) -> Result<Self, Error> {
        Ok(Self { table: Some(Map::new()), ..Self::list(variant)? })
    }

    fn add(&mut self, key: &str, value: Result<Value, Error>) -> Result<(), Error> {
        match &mut self.table {
            Some(table) => _ = table.insert(key.to_owned(), value?),
            None => self.items.push(value?),
        }
        Ok(())
    }

    fn finish(self) -> Result<Value, Error> {
        match self.table {
            Some(table) if self.is_json_text => {
                serde_json::from_str(table.values().find_map(Value::as_str).unwrap_or_default())
            }
            table => Ok(tagged(self.variant, table.map_or(self.items.into(), Value::Object))),
        }
    }
}

fn tagged(variant: Option<&str>, data: Value) -> Value {
    let Some(variant) = variant else { return data };
    let mut table = Map::new();
    table.insert(variant.to_owned(), data);
    table.into()
}

fn key_text(key: Value) -> String {
    if let Value::String(text) = key { text } else { key.to_string() }
}

macro_rules! plain {
    ($($method:ident($($value:ident: $type:ty),*))*) => {$(
        fn $method(self, $($value: $type),*) -> Result<Value, Error> {
            Plain.$method($($value),*)
        }
    )*};
}

type Name = &'static str;

impl Serializer for AnyKeys {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Compound;
    type SerializeTuple = Compound;
    type SerializeTupleStruct = Compound;
    type SerializeTupleVariant = Compound;
    type SerializeMap = Compound;
    type SerializeStruct = Compound;
    type SerializeStructVariant = Compound;

    plain! {
        serialize_i8(value: i8) serialize_i16(value: i16) serialize_i32(value: i32)
        serialize_u8(value: u8) serialize_u16(value: u16) serialize_u32(value: u32)
        serialize_i64(value: i64) serialize_i128(value: i128) serialize_f32(value: f32)
        serialize_u64(value: u64) serialize_u128(value: u128) serialize_f64(value: f64)
        serialize_bool(value: bool) serialize_char(value: char) serialize_str(value: &str)
        serialize_bytes(value: &[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value, Error> {
        to_json(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<Value, Error> {
        to_json(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Result<Value, Error> {
        Ok(tagged(Some(variant), to_json(value)?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound, Error> {
        Compound::list(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound, Error> {
        Compound::list(None)
    }

    fn serialize_tuple_struct(self, _: Name, _: usize) -> Result<Compound, Error> {
        Compound::list(None)
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Compound, Error> {
        Compound::list(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound, Error> {
        Compound::table(None)
    }

    fn serialize_struct(self, name: Name, _: usize) -> Result<Compound, Error> {
        Ok(Compound { is_json_text: name.starts_with("$serde_json::"), ..Compound::table(None)? })
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Compound, Error> {
        Compound::table(Some(variant))
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($key:ident)?))*) => {$(
        impl ser::$trait for Compound {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), Error> {
                self.add([$($key,)? ""][0], to_json(value))
            }

            fn end(self) -> Result<Value, Error> {
                self.finish()
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element()
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(key)
    SerializeStructVariant::serialize_field(key)
}

impl ser::SerializeMap for Compound {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.key = key_text(to_json(key)?);
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        let key = std::mem::take(&mut self.key);
        self.add(&key, to_json(value))
    }

    fn end(self) -> Result<Value, Error> {
        self.finish()
    }
}

/// Writes a JSON value with its numbers as numbers, whichever features serde_json has.
pub(crate) fn write_json<S: Serializer>(value: &Value, out: S) -> Result<S::Ok, S::Error> {
    struct Inner<'a>(&'a Value);
    impl Serialize for Inner<'_> {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            write_json(self.0, out)
        }
    }
    match value {
        Value::Array(items) => out.collect_seq(items.iter().map(Inner)),
        Value::Object(table) => {
            out.collect_map(table.iter().map(|(key, value)| (key, Inner(value))))
        }
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(whole), _) => out.serialize_u64(whole),
            (_, Some(whole)) => out.serialize_i64(whole),
            _ => out.serialize_f64(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => out.serialize_str(text),
        Value::Bool(flag) => out.serialize_bool(*flag),
        Value::Null => out.serialize_unit(),
    }
}

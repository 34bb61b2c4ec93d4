//! Writes any serde value as MessagePack, into memory.

use std::cell::Cell;

use rmp::encode::{self, ByteBuf};
use serde::ser::{self, Serialize, Serializer};

use super::{EXTENSION, Error, decode};

thread_local! {
    /// It is kept by the thread, since a part may hold the bytes of other writers, as jobs do.
    static LOSSY: Cell<bool> = const { Cell::new(false) };
}

/// The bytes that have been written so far. Writing to memory cannot fail, so the only errors are
/// those of a type's own `Serialize`.
#[derive(Default)]
pub(crate) struct Writer(ByteBuf);

#[derive(Clone, Copy)]
enum Container {
    Array,
    Map,
}

impl Writer {
    /// An empty writer that uses the memory of `buffer`.
    pub(crate) fn reusing(buffer: Vec<u8>) -> Self {
        let mut writer = Self(buffer.into());
        writer.clear();
        writer
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_slice()
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0.into_vec()
    }

    /// Empties the writer, and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.0.as_mut_vec().clear();
        LOSSY.set(false);
    }

    /// Whether, since the writer was cleared, a `Some` was written that reads back as `None`.
    /// MessagePack has one nil for both.
    pub(crate) fn is_lossy(&self) -> bool {
        LOSSY.get()
    }

    fn check_some(&self, start: usize) {
        if self.bytes()[start..] == [rmp::Marker::Null.to_u8()] {
            LOSSY.set(true);
        }
    }

    /// Begins an array. Its `length` items must follow.
    pub(crate) fn begin_array(&mut self, length: usize) {
        self.header(Container::Array, length);
    }

    pub(crate) fn unsigned(&mut self, number: u64) {
        _ = encode::write_uint(&mut self.0, number);
    }

    fn text(&mut self, text: &str) {
        _ = encode::write_str(&mut self.0, text);
    }

    fn header(&mut self, container: Container, length: usize) {
        _ = match container {
            Container::Array => encode::write_array_len(&mut self.0, length as u32),
            Container::Map => encode::write_map_len(&mut self.0, length as u32),
        };
    }

    /// A variant with data is a map from its name to that data.
    fn begin_variant(&mut self, variant: &str) -> &mut Self {
        self.header(Container::Map, 1);
        self.text(variant);
        self
    }

    fn begin(&mut self, container: Container, length: Option<usize>) -> Collection<'_> {
        let missing_header = match length {
            Some(length) => {
                self.header(container, length);
                None
            }
            None => Some((self.bytes().len(), container)),
        };
        Collection { writer: self, missing_header, length: 0 }
    }

    /// Turns the `(tag, data)` that was written from `start` on into an extension.
    fn rewrite_as_extension(&mut self, start: usize) -> Result<(), Error> {
        let (tag, data): (i8, serde_bytes::ByteBuf) = decode(&self.bytes()[start..])?;
        self.0.as_mut_vec().truncate(start);
        _ = encode::write_ext_meta(&mut self.0, data.len() as u32, tag);
        self.0.as_mut_vec().extend_from_slice(&data);
        Ok(())
    }
}

/// An array or a map whose length may be unknown until it ends.
pub(crate) struct Collection<'a> {
    writer: &'a mut Writer,
    /// Where the header belongs, if it could not be written at the start.
    missing_header: Option<(usize, Container)>,
    length: usize,
}

impl Collection<'_> {
    fn finish(self) -> Result<(), Error> {
        if let Some((start, container)) = self.missing_header {
            let items_end = self.writer.bytes().len();
            self.writer.header(container, self.length);
            let header_size = self.writer.bytes().len() - items_end;
            self.writer.0.as_mut_vec()[start..].rotate_right(header_size);
        }
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident($value:ident: $type:ty) => $write:ident($written:expr);)*) => {$(
        fn $method(self, $value: $type) -> Result<(), Error> {
            _ = encode::$write(&mut self.0, $written);
            Ok(())
        }
    )*};
}

impl<'a> Serializer for &'a mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Collection<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars! {
        serialize_bool(value: bool) => write_bool(value);
        serialize_i8(value: i8) => write_sint(value.into());
        serialize_i16(value: i16) => write_sint(value.into());
        serialize_i32(value: i32) => write_sint(value.into());
        serialize_i64(value: i64) => write_sint(value);
        serialize_i128(value: i128) => write_bin(&value.to_be_bytes());
        serialize_u8(value: u8) => write_uint(value.into());
        serialize_u16(value: u16) => write_uint(value.into());
        serialize_u32(value: u32) => write_uint(value.into());
        serialize_u64(value: u64) => write_uint(value);
        serialize_u128(value: u128) => write_bin(&value.to_be_bytes());
        serialize_f32(value: f32) => write_f32(value);
        serialize_f64(value: f64) => write_f64(value);
        serialize_char(value: char) => write_str(value.encode_utf8(&mut [0; 4]));
        serialize_str(value: &str) => write_str(value);
        serialize_bytes(value: &[u8]) => write_bin(value);
        serialize_unit_struct(_name: &'static str) => write_array_len(0);
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_unit(self) -> Result<(), Error> {
        _ = encode::write_nil(&mut self.0);
        Ok(())
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        let start = self.bytes().len();
        value.serialize(&mut *self)?;
        self.check_some(start);
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        let start = self.bytes().len();
        value.serialize(&mut *self)?;
        if name == EXTENSION { self.rewrite_as_extension(start) } else { Ok(()) }
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Result<(), Error> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.begin_variant(variant))
    }

    fn serialize_seq(self, length: Option<usize>) -> Result<Collection<'a>, Error> {
        Ok(self.begin(Container::Array, length))
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Collection<'a>, Error> {
        Ok(self.begin(Container::Map, length))
    }

    fn serialize_tuple(self, length: usize) -> Result<Self, Error> {
        self.begin_array(length);
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, length: usize) -> Result<Self, Error> {
        self.serialize_tuple(length)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Self, Error> {
        self.begin_variant(variant).serialize_tuple(length)
    }

    fn serialize_struct(self, _: &'static str, length: usize) -> Result<Self, Error> {
        self.header(Container::Map, length);
        Ok(self)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        length: usize,
    ) -> Result<Self, Error> {
        self.begin_variant(variant).serialize_struct(name, length)
    }
}

impl ser::SerializeSeq for Collection<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.length += 1;
        value.serialize(&mut *self.writer)
    }

    fn end(self) -> Result<(), Error> {
        self.finish()
    }
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.length += 1;
        key.serialize(&mut *self.writer)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(&mut *self.writer)
    }

    fn end(self) -> Result<(), Error> {
        self.finish()
    }
}

/// Tuples and structs, whose lengths are in their headers already. A struct's fields have a key.
macro_rules! fields {
    ($($trait:ident::$method:ident($($key:ident)?);)*) => {$(
        impl ser::$trait for &mut Writer {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: &'static str,)?
                value: &T,
            ) -> Result<(), Error> {
                $(self.text($key);)?
                value.serialize(&mut **self)
            }

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

fields! {
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(key);
    SerializeStructVariant::serialize_field(key);
}

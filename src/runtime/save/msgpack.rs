//! MessagePack, the encoding of saves, journals and hashes.
//!
//! The bytes are those of `rmp_serde::to_vec_named`, and the tests hold both directions to that
//! crate. It is not used itself because it compiles its whole parser again for every type that is
//! read, which was a fifth of all the code in this crate and a third of that in a game. Here the
//! parsing and the writing are compiled once, and a type adds only a short `match`.

mod deserialize;
mod reader;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use std::fmt::{self, Display};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use reader::{Reader, long_byte_runs};
pub(crate) use tree::Tree;
pub(crate) use writer::Writer;

/// By a convention of `rmp_serde`, a newtype of this name around `(i8, bytes)` is an extension.
const EXTENSION: &str = "_ExtStruct";

/// Why a value could not be written or read. It is one pointer wide, which keeps the results that
/// serde passes up small.
#[derive(Debug)]
#[expect(clippy::box_collection, reason = "a `Box<str>` is two pointers wide")]
pub(crate) struct Error(Box<String>);

impl Error {
    #[cold]
    pub(crate) fn new(cause: &dyn Display) -> Self {
        Self(Box::new(cause.to_string()))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        *error.0
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(&cause)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(&cause)
    }
}

/// The bytes of `value`, with the fields of structs named.
pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut writer = Writer::default();
    value.serialize(&mut writer)?;
    Ok(writer.into_bytes())
}

/// Reads a value from bytes that may be damaged.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    T::deserialize(&mut Reader::new(bytes))
}

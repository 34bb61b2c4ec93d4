//! A copy of a part that is encoded later, on any thread.

use std::fmt;

use serde::Serialize;

use super::msgpack::{Error, Writer};

/// A copy of a part that no later step can change. [`SavedPart::detach`](crate::SavedPart::detach)
/// has an example.
pub struct Detached(Box<dyn Encode>);

pub(super) trait Encode: Send {
    fn encode(&self, out: &mut Writer) -> Result<(), Error>;
}

struct Serialized<T>(T);

impl<T: Serialize + Send> Encode for Serialized<T> {
    fn encode(&self, out: &mut Writer) -> Result<(), Error> {
        self.0.serialize(out)
    }
}

impl Detached {
    /// `copy` must serialise exactly as the part's `save` would now.
    pub fn new(copy: impl Serialize + Send + 'static) -> Self {
        Self::of(Serialized(copy))
    }

    pub(super) fn of(copy: impl Encode + 'static) -> Self {
        Self(Box::new(copy))
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), Error> {
        self.0.encode(out)
    }
}

impl fmt::Debug for Detached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detached").finish_non_exhaustive()
    }
}

//! Why a save or a load failed.

use std::io;

use thiserror::Error;

/// Why the state could not be captured or written.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum SaveError {
    /// A save never runs loading steps, so it cannot be taken before they are done.
    #[error("the world is still loading")]
    Loading,
    /// A type's `Serialize` failed.
    #[error("the part `{part}` cannot be written: {cause}")]
    #[non_exhaustive]
    Part {
        /// The part's key.
        part: String,
        /// What serde said.
        cause: String,
    },
    /// The file could not be written. An earlier file of that name is untouched.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Why a save or a journal was refused. The state is unchanged, but for
/// [`HalfDone`](Self::HalfDone).
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It doesn't begin with the magic number of the expected kind of file.
    #[error("this is not a simloop {0}")]
    Foreign(&'static str),
    /// A later release wrote it.
    #[error("it has format {found}, and this release reads formats up to {known}")]
    #[non_exhaustive]
    Newer {
        /// The file's format version.
        found: u32,
        /// The latest one that this release knows.
        known: u32,
    },
    /// It ends too early.
    #[error("it is cut off")]
    CutOff,
    /// Its contents contradict its checksum or its own structure.
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// It holds state that no plugin of this app has registered.
    #[error("it has a part `{0}`, which this program doesn't know")]
    UnknownPart(String),
    /// A part doesn't fit the type that is registered for it.
    #[error("its part `{part}` cannot be read: {cause}")]
    #[non_exhaustive]
    Part {
        /// The part's key.
        part: String,
        /// What didn't fit.
        cause: String,
    },
    /// A hook, an observer or a part panicked while the state was replaced. The old state was
    /// restored from a copy, so its entities are new ones, without their transient components.
    #[error("a panic cut the load short, and the old world was put back: {cause}")]
    #[non_exhaustive]
    Interrupted {
        /// The panic's message.
        cause: String,
    },
    /// As above, but the old state could not be restored either. The world is halted.
    #[error("a panic cut the load short, and the old world could not be put back: {cause}")]
    #[non_exhaustive]
    HalfDone {
        /// The panic's message.
        cause: String,
    },
}

//! How the playing of a journal went.

use thiserror::Error;

use crate::runtime::save::error::{LoadError, SaveError};
use crate::runtime::stepping::run::RunError;

/// How a replay went, if no hash differed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replayed {
    /// The steps that it ran.
    pub steps: u64,
    /// The commands that it applied.
    pub commands: u64,
    /// The hashes that it checked.
    pub hashes: u64,
    /// Whether the journal's end was reached. One that was cut short has none, and plays up to its
    /// last whole record.
    pub complete: bool,
    /// The model version that wrote the journal, if it isn't this app's. No hash is checked then.
    pub other_model: Option<String>,
}

/// Why a replay stopped.
#[derive(Error, Debug)]
#[non_exhaustive]
pub enum ReplayError {
    /// The journal, or a save in it, cannot be read.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The app stopped.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The state cannot be hashed.
    #[error(transparent)]
    Hash(#[from] SaveError),
    /// The state is not what was recorded.
    #[error("the replay differs at step {step}, in {}; it last agreed at step {agreed}", parts.join(", "))]
    #[non_exhaustive]
    Differs {
        /// The frame index of the first recorded hash that differs.
        step: u64,
        /// That of the last one that agreed.
        agreed: u64,
        /// The parts of the state that differ.
        parts: Vec<String>,
    },
}

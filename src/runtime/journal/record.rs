//! What a journal holds, and how it is read. `docs/saves.md` describes the format.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::runtime::command::registry::AnyCommand;
use crate::runtime::save::error::LoadError;
use crate::runtime::save::file::{
    FILE_HEAD, Format, read_appended_record, record_length, write_record,
};
use crate::runtime::save::hash::StateHash;

pub(super) const JOURNAL: Format = Format { name: "journal", magic: *b"SIMJRNL\x1a", version: 1 };

/// Raise this with every change that alters the state hash of some run.
const MODEL: u32 = 5;

/// Names the rules by which a world evolves. A journal's hashes are checked only under the model
/// version that wrote them.
#[derive(Resource, Clone, Debug, PartialEq, Eq)]
pub struct ModelVersion(String);

impl Default for ModelVersion {
    fn default() -> Self {
        Self(format!("simloop {MODEL}"))
    }
}

impl ModelVersion {
    /// This crate's model version together with a game's own, such as `"farm 3"`.
    pub fn with(game: &str) -> Self {
        Self(format!("{}, {game}", Self::default().0))
    }

    /// The version as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Record {
    Start {
        model: String,
        save: ByteBuf,
    },
    Command {
        frame: u64,
        sequence: u64,
        command: AnyCommand,
    },
    /// The agenda's next commands were applied here, before any later record of this frame.
    Agenda {
        frame: u64,
    },
    Load {
        frame: u64,
        save: ByteBuf,
    },
    Hash {
        frame: u64,
        hash: StateHash,
    },
    /// The world has got this far. Only a live stream needs it, and the recorder writes none.
    Reached {
        frame: u64,
    },
    End {
        frame: u64,
        hash: StateHash,
    },
}

impl Record {
    /// The frame index at which it was written. The start has none of its own.
    pub(crate) fn frame(&self) -> Option<u64> {
        match *self {
            Self::Start { .. } => None,
            Self::Command { frame, .. }
            | Self::Agenda { frame }
            | Self::Load { frame, .. }
            | Self::Hash { frame, .. }
            | Self::Reached { frame }
            | Self::End { frame, .. } => Some(frame),
        }
    }

    /// Its bytes in a journal. The start has the journal's header before it.
    pub(crate) fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if matches!(self, Self::Start { .. }) {
            JOURNAL.write_header(&mut bytes)?;
        }
        write_record(&mut bytes, self).map(|()| bytes)
    }
}

/// Splits a journal that arrives in pieces of any size into its records.
#[derive(Default)]
pub(crate) struct Splitter {
    unread: Vec<u8>,
    has_header: bool,
    is_broken: bool,
}

impl Splitter {
    /// Calls `take` with each record that `bytes` make whole.
    pub(crate) fn feed(
        &mut self,
        bytes: &[u8],
        take: &mut dyn FnMut(Record),
    ) -> Result<(), LoadError> {
        if self.is_broken {
            return Err(LoadError::Damaged("it was refused at an earlier byte".to_owned()));
        }
        self.split(bytes, take).inspect_err(|_| *self = Self { is_broken: true, ..Self::default() })
    }

    fn split(&mut self, bytes: &[u8], take: &mut dyn FnMut(Record)) -> Result<(), LoadError> {
        self.unread.extend_from_slice(bytes);
        let mut rest = &self.unread[..];
        if !self.has_header && rest.len() >= FILE_HEAD {
            JOURNAL.read_header(&mut rest)?;
            self.has_header = true;
        }
        while self.has_header
            && let Some(length) = record_length(rest)?
            && let Some(mut record) = rest.split_off(..length.try_into().unwrap_or(usize::MAX))
        {
            // A record that is whole cannot be cut off, whatever its last bytes are.
            take(read_appended_record(&mut record).map_err(|error| match error {
                LoadError::CutOff => LoadError::Damaged("a record ends in zeros".to_owned()),
                error => error,
            })?);
        }
        self.unread.drain(..self.unread.len() - rest.len());
        Ok(())
    }
}

/// Reads a journal's records in order.
pub(crate) struct JournalReader<R>(R);

impl JournalReader<BufReader<File>> {
    pub(crate) fn open(path: &Path) -> Result<Self, LoadError> {
        let mut input = BufReader::new(File::open(path)?);
        JOURNAL.read_header(&mut input)?;
        Ok(Self(input))
    }
}

pub(crate) fn no_start() -> LoadError {
    LoadError::Damaged("it doesn't begin with a save".to_owned())
}

pub(crate) fn out_of_order() -> LoadError {
    LoadError::Damaged("its records are out of order".to_owned())
}

impl<R: Read> JournalReader<R> {
    /// The next record, or `None` where the file ends, also in the middle of one or in zeros.
    pub(crate) fn next(&mut self) -> Result<Option<Record>, LoadError> {
        match read_appended_record(&mut self.0) {
            Err(LoadError::CutOff) => Ok(None),
            record => record.map(Some),
        }
    }
}

//! The journal: a starting save, then every command with its frame, and a hash now and then.
//!
//! Each record reaches the file before the next step runs, so a crash loses at most the record
//! that was being written.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::clock::SimClock;
use super::command::AnyCommand;
use super::hash::StateHash;
use super::save_file::{Format, read_record, write_record};
use super::snapshot::{LoadError, SaveError, Snapshot};

const JOURNAL: Format = Format { name: "journal", magic: *b"SIMJRNL\x1a", version: 1 };

/// Raise this with every change that alters the state hash of some run.
const MODEL: u32 = 1;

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

#[derive(Serialize, Deserialize)]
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
            | Self::End { frame, .. } => Some(frame),
        }
    }
}

/// Writes the journal while it is in the world.
#[derive(Resource, Debug)]
pub struct Recorder {
    file: File,
    hash_every: u64,
    /// The frame after the last step or record. A load has changed the clock when it is noted.
    frame: u64,
    sequence: u64,
    /// The first write that failed. Nothing is written after it.
    failure: Option<String>,
}

impl Recorder {
    /// Starts a journal at `path` from the present state, with a hash every `hash_every` steps.
    /// A shorter interval names a difference more closely, and costs more. A journal that is open
    /// is finished first.
    pub fn start(
        world: &mut World,
        path: impl AsRef<Path>,
        hash_every: u64,
    ) -> Result<(), SaveError> {
        let save = to_bytes(&Snapshot::capture(world)?)?;
        Self::finish(world)?;
        let mut file = File::create(path)?;
        JOURNAL.write_header(&mut file)?;
        let model = world.resource::<ModelVersion>().0.clone();
        write_record(&mut file, &Record::Start { model, save })?;
        let (frame, hash_every) = (world.resource::<SimClock>().frame_index(), hash_every.max(1));
        world.insert_resource(Self { file, hash_every, frame, sequence: 0, failure: None });
        Ok(())
    }

    /// Ends the journal, if there is one, with the final frame and hash. Shutdown does this too.
    pub fn finish(world: &mut World) -> Result<(), SaveError> {
        let Some(mut recorder) = world.remove_resource::<Self>() else { return Ok(()) };
        if let Some(failure) = recorder.failure {
            return Err(io::Error::other(failure).into());
        }
        let end = Record::End { frame: recorder.frame, hash: StateHash::of(world)? };
        write_record(&mut recorder.file, &end)?;
        Ok(recorder.file.sync_all()?)
    }

    /// Why the journal stopped early, if it did. The world runs on.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn write(&mut self, record: Result<Record, SaveError>) {
        if self.failure.is_none()
            && let Err(error) = record.and_then(|it| Ok(write_record(&mut self.file, &it)?))
        {
            tracing::error!("the journal stops at frame {}: {error}", self.frame);
            self.failure = Some(error.to_string());
        }
    }
}

fn to_bytes(snapshot: &Snapshot) -> Result<ByteBuf, SaveError> {
    let mut bytes = Vec::new();
    snapshot.write_to(&mut bytes)?;
    Ok(ByteBuf::from(bytes))
}

/// Writes a record, if a journal is open, and catches up with a clock that it changed.
fn note(world: &mut World, record: impl FnOnce(&mut Recorder) -> Result<Record, SaveError>) {
    if let Some(mut recorder) = world.get_resource_mut::<Recorder>() {
        let record = record(&mut recorder);
        recorder.write(record);
        follow_clock(world);
    }
}

pub(crate) fn note_command(world: &mut World, command: AnyCommand) {
    note(world, |recorder| {
        recorder.sequence += 1;
        Ok(Record::Command { frame: recorder.frame, sequence: recorder.sequence, command })
    });
}

/// Catches up with a clock that a load or a reset has changed.
pub(crate) fn follow_clock(world: &mut World) {
    let now = world.resource::<SimClock>().frame_index();
    if let Some(mut recorder) = world.get_resource_mut::<Recorder>() {
        recorder.frame = now;
    }
}

pub(crate) fn note_agenda(world: &mut World) {
    note(world, |recorder| Ok(Record::Agenda { frame: recorder.frame }));
}

pub(super) fn note_load(world: &mut World, snapshot: &Snapshot) {
    note(world, |recorder| Ok(Record::Load { frame: recorder.frame, save: to_bytes(snapshot)? }));
}

#[inline]
pub(crate) fn note_step(world: &mut World, frame: u64) {
    let Some(mut recorder) = world.get_resource_mut::<Recorder>() else { return };
    recorder.frame = frame;
    if frame.is_multiple_of(recorder.hash_every) && recorder.failure.is_none() {
        let record = StateHash::of(world).map(|hash| Record::Hash { frame, hash });
        world.resource_mut::<Recorder>().write(record);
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

impl<R: Read> JournalReader<R> {
    /// The next record, or `None` where the file ends, also in the middle of one.
    pub(crate) fn next(&mut self) -> Result<Option<Record>, LoadError> {
        match read_record(&mut self.0) {
            Err(LoadError::CutOff) => Ok(None),
            record => record.map(Some),
        }
    }
}

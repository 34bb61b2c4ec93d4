//! Writes a journal to a file.
//!
//! Each record reaches the file before the next step runs, so a crash loses at most the record
//! that was being written. The exception is the hash of a large world, which is worked out beside
//! the steps: it and the records behind it follow as soon as it is done.

use std::fs::File;
use std::path::Path;

use bevy_ecs::prelude::*;

use super::recording::{Moment, Recording};
use crate::runtime::save::capture::Capture;
use crate::runtime::save::error::SaveError;

/// Writes the journal while it is in the world.
///
/// ```
/// # use bevy_simloop::{Harness, Recorder, TickControl, commands::ControlTick, prelude::*, replay};
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("game.simlog");
/// let mut sim = Harness::new();
/// Recorder::start(sim.finish_loading().world_mut(), &path, 60)?;
/// sim.run_steps(100)?;
/// sim.world_mut().apply_command(ControlTick::new(TickControl::Stop))?;
/// sim.run_steps(100)?;
/// Recorder::finish(sim.world_mut())?;
///
/// let mut again = Harness::new();
/// let replayed = replay(&mut again, &path)?;
/// assert_eq!((replayed.steps, replayed.commands, again.hash()), (200, 1, sim.hash()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Resource, Debug)]
pub struct Recorder {
    recording: Recording,
    /// The recording's file.
    file: File,
}

impl Recorder {
    /// Starts a journal at `path` from the present state, with a hash every `hash_every` steps.
    /// A shorter interval names a difference more closely, and costs more. A journal that is open
    /// is finished first.
    ///
    /// An earlier file at `path` is kept under a numbered name, which is logged. One that another
    /// recorder is writing is refused.
    pub fn start(
        world: &mut World,
        path: impl AsRef<Path>,
        hash_every: u64,
    ) -> Result<(), SaveError> {
        Self::start_file(world, path.as_ref(), hash_every)
    }

    fn start_file(world: &mut World, path: &Path, hash_every: u64) -> Result<(), SaveError> {
        let start = Capture::take(world)?;
        Self::finish(world)?;
        let file = super::file::create(path)?;
        let sink = Box::new(file.try_clone()?);
        let recording = Recording::start_from(world, start, sink, hash_every, Moment::Present);
        recording.wait()?;
        world.insert_resource(Self { recording, file });
        Ok(())
    }

    /// Ends the journal, if there is one, with the final frame and hash. Shutdown does this too.
    pub fn finish(world: &mut World) -> Result<(), SaveError> {
        let Some(Self { recording, file }) = world.remove_resource() else { return Ok(()) };
        let finished = recording.finish(world);
        // Closing the file is not enough while a child that is being started has a copy of it.
        let _ = file.unlock();
        finished.and_then(|()| Ok(file.sync_all()?))
    }

    /// Why the journal stopped early, if it did. The world runs on.
    pub fn failure(&self) -> Option<&str> {
        self.recording.failure()
    }

    /// Whether the newest records may have yet to reach the file.
    #[cfg(feature = "server")]
    pub(crate) fn is_behind(&self) -> bool {
        self.recording.is_behind()
    }
}

pub(super) fn finish_at_shutdown(world: &mut World) {
    if let Err(error) = Recorder::finish(world) {
        tracing::error!("the journal has no proper end: {error}");
    }
}

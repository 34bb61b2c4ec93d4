//! Plays a journal flat out, and checks its hashes on the way.

use std::path::Path;

use bevy_app::App;

use super::player::{Player, ReplayError, Replayed};
use super::record::{JournalReader, no_start};
use crate::runtime::save::error::LoadError;
use crate::runtime::state::clock::SimClock;

/// Plays the journal at `path` in `app`, which needs the plugins that recorded it and nothing
/// else. Commands that its systems send or apply are dropped, since the journal holds them.
/// [`Recorder`](crate::Recorder) has an example.
pub fn replay(app: &mut App, path: impl AsRef<Path>) -> Result<Replayed, ReplayError> {
    replay_file(app, path.as_ref(), &|_| u64::MAX).1
}

/// Plays as many steps as `length` says, given the clock at the journal's start, and then that
/// frame's commands. It also returns how many steps ran, which an error would not tell.
pub(crate) fn replay_file(
    app: &mut App,
    path: &Path,
    length: &dyn Fn(&SimClock) -> u64,
) -> (u64, Result<Replayed, ReplayError>) {
    Player::start(app.world_mut());
    let mut play = || {
        let mut journal = JournalReader::open(path)?;
        let start = journal.next()?.ok_or(LoadError::CutOff)?;
        if start.frame().is_some() {
            return Err(no_start().into());
        }
        Player::push(app.world_mut(), start);
        let mut replayed = Player::play(app, 0)?;
        let steps = length(app.world().resource());
        while !replayed.complete
            && !app.world().resource::<Player>().sees_past_frame()
            && let Some(record) = journal.next()?
        {
            Player::push(app.world_mut(), record);
            replayed = Player::play(app, steps.saturating_sub(replayed.steps))?;
        }
        Ok(replayed)
    };
    let played = play();
    let steps = app.world().resource::<Player>().progress().steps;
    Player::stop(app.world_mut());
    (steps, played)
}

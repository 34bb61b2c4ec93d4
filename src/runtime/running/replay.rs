//! Plays a journal flat out, and checks its hashes on the way.

use std::path::Path;

use bevy_app::App;
use thiserror::Error;

use crate::runtime::state::clock::SimClock;
use crate::runtime::state::hash::StateHash;
use crate::runtime::state::inbox::Inbox;
use crate::runtime::state::journal::{JournalReader, ModelVersion, Record};
use crate::runtime::state::snapshot::{LoadError, SaveError, Snapshot};
use crate::runtime::stepping::agenda::Agenda;
use crate::runtime::stepping::apply::{Origin, apply};
use crate::runtime::stepping::exact::{RunError, SimAppExt, run_exactly};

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
    /// False if the journal was cut short, and played up to its last whole record.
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

/// Plays the journal at `path` in `app`, which needs the plugins that recorded it and nothing
/// else. Commands that its systems send or apply are dropped, since the journal holds them.
pub fn replay(app: &mut App, path: impl AsRef<Path>) -> Result<Replayed, ReplayError> {
    let mut journal = JournalReader::open(path.as_ref())?;
    let (model, save) = match journal.next()?.ok_or(LoadError::CutOff)? {
        Record::Start { model, save } => (model, save),
        _ => return Err(LoadError::Damaged("it doesn't begin with a save".to_owned()).into()),
    };
    app.world_mut().resource_mut::<Inbox>().only_unrecorded = true;
    let played = play(app, model, &save, || journal.next());
    app.world_mut().resource_mut::<Inbox>().only_unrecorded = false;
    played
}

fn play(
    app: &mut App,
    model: String,
    save: &[u8],
    mut next: impl FnMut() -> Result<Option<Record>, LoadError>,
) -> Result<Replayed, ReplayError> {
    let frame_of = |app: &App| app.world().resource::<SimClock>().frame_index();
    app.start_simulation()?;
    Snapshot::read_from(save)?.restore(app.world_mut())?;
    let other_model = (model != app.world().resource::<ModelVersion>().as_str()).then_some(model);
    let mut replayed = Replayed { other_model, ..Replayed::default() };
    let mut agreed = frame_of(app);

    while !replayed.complete
        && let Some(record) = next()?
    {
        let out_of_order = || LoadError::Damaged("its records are out of order".to_owned());
        let step = record.frame().ok_or_else(out_of_order)?;
        let steps = step.checked_sub(frame_of(app)).ok_or_else(out_of_order)?;
        run_exactly(app, steps)?;
        replayed.steps += steps;
        replayed.complete = matches!(record, Record::End { .. });
        match record {
            Record::Start { .. } => {}
            Record::Agenda { .. } => drop(Agenda::apply_due(app.world_mut())),
            Record::Load { save, .. } => {
                Snapshot::read_from(&save[..])?.restore(app.world_mut())?;
                agreed = frame_of(app);
            }
            Record::Command { command, .. } => {
                replayed.commands += 1;
                // The next hash tells whether a refusal matters.
                if let Err(error) = apply(app.world_mut(), command, Origin::Inside) {
                    tracing::warn!("a command of step {step} is refused this time: {error}");
                }
            }
            Record::Hash { .. } | Record::End { .. } if replayed.other_model.is_some() => {}
            Record::Hash { hash, .. } | Record::End { hash, .. } => {
                let parts = StateHash::of(app.world())?.differences(&hash);
                if !parts.is_empty() {
                    return Err(ReplayError::Differs { step, agreed, parts });
                }
                (agreed, replayed.hashes) = (step, replayed.hashes + 1);
            }
        }
    }
    Ok(replayed)
}

//! Opens a journal as the history.
//!
//! Its saves become keyframes and its other records are kept as they are, so no step has to run
//! before the start is shown. A reset is not written as a save, so a journal with one is played to
//! its end first, while the history records it as it would any run.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use bevy_app::App;

use super::commands::{HistoryAppExt, Seek};
use super::keeping::mib;
use super::packing::Packed;
use super::state::{History, Past};
use super::timeline::{Keyframe, Timeline};
use crate::runtime::command::registry::SimCommand;
use crate::runtime::journal::record::{JournalReader, ModelVersion, Record, no_start};
use crate::runtime::journal::replay::replay;
use crate::runtime::save::error::LoadError;
use crate::runtime::save::snapshot::Snapshot;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::life_cycle::Reset;
use crate::runtime::stepping::run::SimAppExt;

type Failure = Box<dyn Error>;

/// Replaces the history of `app` by the journal at `path`, and pauses at its start.
pub(crate) fn open(app: &mut App, path: &Path) -> Result<(), Failure> {
    app.start_simulation()?;
    super::keeping::collect(app.world_mut(), true);
    let budget = app.world().resource::<History>().budget;
    match read(path, app.world().resource(), budget)? {
        Some((timeline, start)) => {
            // This says what is wrong with a start that doesn't load, and ends the loading steps.
            start.restore(app.world_mut())?;
            let mut history = app.world_mut().resource_mut::<History>();
            (history.frame, history.timeline) = (timeline.spans[0].from, timeline);
            // As one that differs, the past is restored by the seek below.
            history.past = Some(Past { span: 0, fed: 0, present: None, differs: true });
            history.replaced = None;
        }
        None => {
            tracing::info!("the journal has a reset, so it is played to its end first");
            let mut history = app.world_mut().resource_mut::<History>();
            // No keyframe is taken of the world that the journal's start is about to replace.
            (history.timeline, history.next_frame) = (Timeline::new(history.frame), u64::MAX);
            if let Err(error) = replay(app, path) {
                tracing::error!("the journal opens only up to here: {error}");
            }
            // The history starts only where loading ends.
            app.run_steps(0)?;
        }
    }
    let first = app.world().resource::<History>().spans().next();
    first.map_or(Ok(()), |first| app.seek(Seek::new(first.from).in_span(first.id)))?;
    app.world_mut().resource_mut::<History>().is_only_a_journal = true;
    Ok(())
}

/// The journal's timeline and its start, unless it has a reset.
fn read(
    path: &Path,
    own_model: &ModelVersion,
    budget: usize,
) -> Result<Option<(Timeline, Snapshot)>, Failure> {
    let mut journal = JournalReader::open(path)?;
    let Record::Start { model, save } = journal.next()?.ok_or(LoadError::CutOff)? else {
        return Err(no_start().into());
    };
    let checks_hashes = model == own_model.as_str();
    if !checks_hashes {
        tracing::warn!("no hash is checked: the journal's model version is `{model}`");
    }
    let (mut timeline, start) = (Timeline::new(0), Snapshot::read_from(&save[..])?);
    let mut has_reset = !begin_span(&mut timeline, &start);
    while !has_reset && let Some(record) = journal.next()? {
        let span = timeline.last_mut();
        // Only a reset turns the frame index back with no save.
        let Some(frame) = record.frame().filter(|&frame| frame >= span.to) else { return Ok(None) };
        span.to = frame;
        match record {
            Record::Load { save, .. } => {
                has_reset = !begin_span(&mut timeline, &Snapshot::read_from(&save[..])?);
            }
            Record::Command { ref command, .. } if command.name() == Reset::NAME => {
                has_reset = true
            }
            Record::Hash { .. } | Record::End { .. } if !checks_hashes => {}
            Record::End { frame, hash } => span.push(&Record::Hash { frame, hash }),
            record => span.push(&record),
        }
        if timeline.bytes() > budget {
            break;
        }
    }
    if timeline.bytes() > budget {
        let budget = mib(budget);
        return Err(format!("its saves and commands take more than the history's {budget}").into());
    }
    Ok((!has_reset).then_some((timeline, start)))
}

/// Returns false if `save` is from the middle of a reset, or has one on its agenda.
fn begin_span(timeline: &mut Timeline, save: &Snapshot) -> bool {
    let clock: SimClock = save.read_part("clock").unwrap_or_default();
    let before = timeline.last().keyframes.last().map(|keyframe| keyframe.state.clone());
    let mut parts = save.parts.iter().map(|(key, bytes)| (&key[..], &bytes[..]));
    let state = Arc::new(Packed::new(&mut parts, before.as_deref(), &timeline.meter));
    let (frame, _faults_and_hash) = (clock.frame_index(), timeline.meter.charge(0));
    timeline.begin_span(frame);
    let keyframe =
        Keyframe { frame, records_before: 0, state, faults: None, hash: None, _faults_and_hash };
    timeline.last_mut().keyframes.push(keyframe);
    timeline.read_meter();
    let agenda = save.parts.get("agenda").map_or(&[][..], Vec::as_slice);
    let names_reset = agenda.windows(Reset::NAME.len()).any(|word| word == Reset::NAME.as_bytes());
    clock.loading_steps_left() == 0 && !names_reset
}

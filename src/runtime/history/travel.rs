//! Moves the world along its history: by steps, by seeks, and off it by a branch.

mod restoring;

use bevy_ecs::prelude::*;

use super::keeping;
use super::state::{History, Replaced, Seeking};
use crate::runtime::command::apply::CommandGate;
use crate::runtime::command::origin::CommandOrigin;
use crate::runtime::health::faults::{Faults, raise};
use crate::runtime::journal::player::{Player, ReplayError};
use crate::runtime::journal::record::Record;
use crate::runtime::journal::recording::{Moment, Noted, Recordings};
use crate::runtime::save::restore::{Restored, Restoring};
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::exact::Stepper;
use crate::runtime::stepping::holds::{Hold, Holds};
use crate::runtime::stepping::life_cycle::{LifeCycle, WorldState};
use crate::runtime::stepping::listeners::{StepListeners, Visit};

/// Raised when a seek has ended, however it went. Whatever draws the world should snap to it. A seek
/// that restores a keyframe has raised [`Restored`] before, and a short one forwards need not.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SeekEnded {
    /// The frame index that the world is at.
    pub frame: u64,
}

/// Raised when the recorded future has been dropped.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Branched {
    /// The frame index from which it was dropped.
    pub frame: u64,
}

pub(super) fn on_restored(
    _: On<Restored>,
    mut history: ResMut<History>,
    (restoring, gate): (Res<Restoring>, Res<CommandGate>),
    mut commands: Commands,
) {
    history.faults_marked = None;
    if !history.is_restoring {
        // A load that fails is taken back, and is then no load at all.
        let replaced = Replaced { by_agenda: gate.is_in_agenda() };
        history.replaced = (!restoring.is_taking_back()).then_some(replaced);
        commands.queue(StepListeners::ask_for_visit);
    }
}

pub(super) fn note(world: &mut World, noted: Noted) {
    let mut history = world.resource_mut::<History>();
    if history.replaced.is_some() {
        follow_load(world);
        // A step or a command that has loaded is shown by the new span's first keyframe.
        return;
    }
    match noted {
        Noted::Step(frame) => note_step(world, frame),
        Noted::Record(record, _) if !history.is_in_past() => keep(&mut history, record),
        Noted::Record(record, CommandOrigin::Outside) => branch(world, Some(record)),
        Noted::Record(..) => {}
    }
}

fn note_step(world: &mut World, frame: u64) {
    let history = world.resource_mut::<History>().into_inner();
    history.frame = frame;
    if !history.is_in_past() {
        history.is_only_a_journal = false;
        let has_start = has_start(history);
        let span = history.timeline.last_mut();
        span.to = frame;
        span.from = if has_start { span.from } else { frame };
    }
    if frame >= history.next_frame {
        keeping::after_step(world);
    }
}

/// Whether the present span has its first keyframe, or is about to.
fn has_start(history: &History) -> bool {
    !history.timeline.last().keyframes.is_empty() || history.work.is_some()
}

/// A record from before a span's first keyframe is left out, since that keyframe will show it.
fn keep(history: &mut History, record: &Record) {
    history.is_only_a_journal = false;
    if has_start(history) {
        history.timeline.last_mut().push(record);
    }
}

/// Begins a span for a state that something else has put in place.
pub(super) fn follow_load(world: &mut World) {
    let Some(Replaced { by_agenda }) = world.resource_mut::<History>().replaced.take() else {
        return;
    };
    keeping::collect(world, true);
    let dropped = drop_future(world);
    let frame = world.resource::<SimClock>().frame_index();
    let history = world.resource_mut::<History>().into_inner();
    if by_agenda && !dropped {
        // Playing goes on with the next span's keyframe, in place of what the agenda did.
        let span = history.timeline.last_mut();
        span.cut_off(span.to, span.records.len().saturating_sub(1));
    }
    let left_at = std::mem::replace(&mut history.frame, frame);
    history.timeline.begin_span(frame);
    history.timeline.read_meter();
    history.is_only_a_journal = false;
    history.plan_anew();
    if history.seek.is_some() {
        end_seek(world, Err("a load has replaced the world".to_owned()));
    }
    if dropped {
        raise(world, Branched { frame: left_at });
    }
}

/// Makes the frame that is shown the present. `command` is the one that has changed it, if any.
pub(super) fn branch(world: &mut World, command: Option<&Record>) {
    keeping::collect(world, true);
    let differs = world.resource::<History>().past.as_ref().is_some_and(|past| past.differs);
    if drop_future(world) {
        let mut history = world.resource_mut::<History>();
        command.inspect(|record| keep(&mut history, record));
        let frame = history.frame;
        if history.seek.is_some() {
            end_seek(world, Err("the future that it was going to has been dropped".to_owned()));
        }
        if differs {
            History::note_edit(world);
        }
        raise(world, Branched { frame });
    }
}

/// Returns whether there was one.
fn drop_future(world: &mut World) -> bool {
    let records = History::records_applied(world);
    let history = world.resource_mut::<History>().into_inner();
    let Some(past) = history.past.take() else { return false };
    tracing::info!("history: the future after frame {} is dropped", history.frame);
    history.timeline.spans.truncate(past.span + 1);
    history.timeline.last_mut().cut_off(history.frame, records);
    history.timeline.read_meter();
    history.is_only_a_journal = false;
    history.plan_anew();
    Player::stop(world);
    Recordings::enter(world, Moment::Present, false);
    true
}

pub(super) fn visit(world: &mut World, visit: Visit) -> Option<u64> {
    follow_load(world);
    keeping::collect(world, false);
    keeping::take_first(world);
    keeping::mark_faults(world);
    keeping::stay_in_budget(world);
    if world.resource::<History>().seek.is_some_and(|seek| seek.from.is_none()) {
        // This may run inside a batch, whose end comes at once, since a seek pauses.
        if visit == Visit::BeforeStep {
            return Some(0);
        }
        if let Err(cause) = restoring::begin_seek(world) {
            end_seek(world, Err(cause));
        }
    }
    let history = world.resource::<History>();
    let has_arrived = history.seek.is_some_and(|seek| seek.frame == history.frame);
    if history.is_in_past() {
        play(world, if has_arrived { Visit::AtRest } else { visit });
    }
    let Seeking { frame: goal, .. } = world.resource::<History>().seek?;
    let frame = world.resource::<History>().frame;
    match obstacle(world) {
        _ if has_arrived => end_seek(world, Ok(())),
        Some(cause) => end_seek(world, Err(format!("it stopped at frame {frame}, since {cause}"))),
        None => {
            // A `pause` or a `resume` may have cancelled them.
            let mut stepper = world.resource_mut::<Stepper>();
            stepper.cancel();
            stepper.request(goal - frame);
            return Some(goal);
        }
    }
    (visit == Visit::BeforeStep).then_some(0)
}

/// Why no step can run.
fn obstacle(world: &World) -> Option<String> {
    if let Some(fault) = world.resource::<Faults>().iter().find(|fault| fault.halted) {
        Some(format!("the failure of {} holds the world", fault.who))
    } else if world.resource::<LifeCycle>().state() != WorldState::Running {
        Some("there is no running world".to_owned())
    } else {
        let is_used_up = world.resource::<Stepper>().allowed() == Some(0);
        is_used_up.then(|| "the app allows no more steps".to_owned())
    }
}

fn end_seek(world: &mut World, outcome: Result<(), String>) {
    let mut history = world.resource_mut::<History>();
    history.seek = None;
    history.seek_failure =
        outcome.inspect_err(|cause| tracing::warn!("a seek failed: {cause}")).err();
    let frame = history.frame;
    restoring::announce(world);
    world.resource_mut::<Stepper>().cancel();
    raise(world, SeekEnded { frame });
}

/// Applies the records of this frame, and goes on to the next span or the present where one ends.
fn play(world: &mut World, visit: Visit) {
    loop {
        feed(world);
        match Player::apply_due(world, visit) {
            Ok(()) => {}
            Err(error) => {
                if note_failure(world, error) {
                    continue;
                }
                return branch(world, None);
            }
        }
        follow_load(world);
        let history = world.resource::<History>();
        let Some(past) = &history.past else { return };
        if world.resource::<Player>().records_left() > 0 {
            return;
        } else if past.span + 1 == history.timeline.spans.len() {
            return arrive(world);
        } else if visit == Visit::AtRest {
            return;
        } else if let Err(cause) = restoring::enter_span(world, past.span + 1) {
            tracing::error!("history: the load at the end of this span cannot be played: {cause}");
            let _ = world.resource_mut::<Holds>().hold(Hold::Operator);
            return;
        }
    }
}

/// Returns whether the player can go on after `error`.
fn note_failure(world: &mut World, error: ReplayError) -> bool {
    let mut history = world.resource_mut::<History>();
    match &error {
        ReplayError::Differs { step, parts, .. } => {
            keeping::note_difference(&mut history, *step, parts)
        }
        error => {
            tracing::error!("history: {error}");
            history.play_error = Some(error.to_string());
        }
    }
    !matches!(error, ReplayError::Load(_))
}

/// Gives the player the records of this frame, and the first of a later one.
fn feed(world: &mut World) {
    let history = world.resource_mut::<History>().into_inner();
    let Some(past) = &mut history.past else { return };
    let (span, mut records) = (&history.timeline.spans[past.span], Vec::new());
    let has_later =
        |fed: usize| span.records[..fed].last().is_some_and(|last| last.frame > history.frame);
    while past.fed <= span.records.len() && !has_later(past.fed) {
        let kept = span.records.get(past.fed).and_then(|kept| kept.record());
        let frame = span.records.get(past.fed).map_or(span.to, |kept| kept.frame);
        records.push(kept.unwrap_or(Record::Reached { frame }));
        past.fed += 1;
    }
    records.into_iter().for_each(|record| Player::push(world, record));
}

/// The past has been played up to the present.
fn arrive(world: &mut World) {
    keeping::collect(world, true);
    if let Err(error) = world.resource_mut::<Player>().finish_check(true) {
        note_failure(world, error);
    }
    let differs = world.resource::<History>().past.as_ref().is_some_and(|past| past.differs);
    // What has played differently must not take the place of the real present.
    let is_as_left = !differs || restoring::put_back_present(world);
    restoring::leave_past(world, is_as_left);
    if !is_as_left {
        History::note_edit(world);
    }
}

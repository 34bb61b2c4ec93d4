//! Puts the history's states back into the world.

use std::sync::Arc;

use bevy_ecs::prelude::*;

use crate::runtime::command::apply::CommandGate;
use crate::runtime::command::origin::Playback;
use crate::runtime::health::activity::Activity;
use crate::runtime::health::faults::{Fault, Faults};
use crate::runtime::history::keeping;
use crate::runtime::history::state::{History, Past, Present};
use crate::runtime::journal::later::Later;
use crate::runtime::journal::player::Player;
use crate::runtime::journal::recording::{Moment, Recordings};
use crate::runtime::save::error::LoadError;
use crate::runtime::save::parts::unsaved_components;
use crate::runtime::save::snapshot::Snapshot;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::holds::{Hold, Holds};
use crate::runtime::stepping::life_cycle::{LifeCycle, WorldState};
use crate::runtime::stepping::speed::SimSpeed;

/// Puts the world where the steps of the seek that was asked for start from.
pub(super) fn begin_seek(world: &mut World) -> Result<(), String> {
    keeping::collect(world, true);
    let history = world.resource::<History>();
    let Some(seek) = history.seek else { return Ok(()) };
    let index = history.timeline.index_of(seek.span);
    let index = index.filter(|&index| history.timeline.spans[index].from <= seek.frame);
    let index = index.ok_or("that frame has just been forgotten, to stay within the budget")?;
    let span = &history.timeline.spans[index];
    let is_present = index + 1 == history.timeline.spans.len() && seek.frame == span.to;
    let nearest =
        span.keyframes[..span.keyframes_to(seek.frame)].last().map_or(0, |kept| kept.frame);
    // A restore takes about as long as half the steps between two keyframes.
    let is_just_ahead =
        history.past.as_ref().is_some_and(|past| past.span == index && !past.differs)
            && (nearest.saturating_sub(history.spacing / 2)..=seek.frame).contains(&history.frame);

    if is_present && (!history.is_in_past() || put_back_present(world)) {
        leave_past(world, true);
    } else if !is_just_ahead {
        go_to_keyframe(world, index, seek.frame)?;
    }
    let history = world.resource_mut::<History>().into_inner();
    history.seek.iter_mut().for_each(|seek| seek.from = Some(history.frame));
    announce(world);
    Ok(())
}

/// Restores the last keyframe up to `frame` of the span at `index`, or else an earlier one.
fn go_to_keyframe(world: &mut World, index: usize, frame: u64) -> Result<(), String> {
    let was_present = !world.resource::<History>().is_in_past();
    if was_present {
        leave_present(world);
    }
    let mut failure = "there is no keyframe before that frame".to_owned();
    for at in (0..world.resource::<History>().timeline.spans[index].keyframes_to(frame)).rev() {
        match restore_keyframe(world, index, at) {
            Ok(()) => return Ok(()),
            Err(error) => failure = format!("its keyframe cannot be restored: {error}"),
        }
    }
    if was_present {
        leave_past(world, true);
    }
    Err(failure)
}

/// Does what the load at the start of the span at `index` did.
pub(super) fn enter_span(world: &mut World, index: usize) -> Result<(), LoadError> {
    keeping::collect(world, true);
    let entered = restore_keyframe(world, index, 0);
    announce(world);
    entered
}

fn restore_keyframe(world: &mut World, index: usize, at: usize) -> Result<(), LoadError> {
    let keyframe = &world.resource::<History>().timeline.spans[index].keyframes[at];
    let (faults, fed) = (keyframe.faults.clone(), keyframe.records_before);
    restore(world, &keyframe.state.unpack(), faults.as_deref())?;
    if let Some(past) = &mut world.resource_mut::<History>().past {
        (past.span, past.fed, past.differs) = (index, fed, false);
    }
    Player::start_here(world, Playback::Seeking);
    Ok(())
}

/// Returns whether there was a copy of the present, and it is now in place.
pub(super) fn put_back_present(world: &mut World) -> bool {
    let history = world.resource_mut::<History>().into_inner();
    let Some(present) = history.past.as_mut().and_then(|past| past.present.as_mut()) else {
        return false;
    };
    let (snapshot, faults) = (present.snapshot(), present.faults.clone());
    snapshot.is_some_and(|snapshot| restore(world, &snapshot, Some(&faults)).is_ok())
}

/// Unlike a load, it leaves the speed and the holds as they are.
fn restore(world: &mut World, state: &Snapshot, faults: Option<&[Fault]>) -> Result<(), LoadError> {
    let _task = world.resource::<Activity>().begin("a seek");
    let speed = world.resource::<SimSpeed>().selected_speed();
    let was_held = world.resource::<Holds>().paused_by().contains(&Hold::AfterLoading);
    Recordings::enter(world, Moment::Seeking, false);
    // What hooks and observers send meanwhile is no more part of the record than what steps do.
    CommandGate::set_playback(world, Playback::Seeking);
    world.resource_mut::<History>().is_restoring = true;
    let restored = state.replace_state(world);
    world.resource_mut::<History>().is_restoring = false;
    let _ = world.resource_mut::<SimSpeed>().select(speed);
    if !was_held {
        world.resource_mut::<Holds>().release(&Hold::AfterLoading);
    }
    match &restored {
        Ok(()) => {
            faults.inspect(|faults| world.resource_mut::<Faults>().put_back(faults));
            let frame = world.resource::<SimClock>().frame_index();
            let mut history = world.resource_mut::<History>();
            history.frame = frame;
            history.plan_anew();
        }
        Err(LoadError::HalfDone { .. }) => {
            world.resource_mut::<History>().past.iter_mut().for_each(|past| past.differs = true);
        }
        Err(_) => {}
    }
    restored
}

/// Keeps a copy of the present, so that coming back takes no steps and relies on none.
fn leave_present(world: &mut World) {
    for name in unsaved_components(world) {
        tracing::warn!("{name} is neither saved nor declared transient; a seek loses it");
    }
    let state = keeping::capture(world).ok();
    let is_large = state.as_ref().is_some_and(|state| state.is_large());
    let state = Later::start(is_large, Box::new(|| state?.into_snapshot().ok().map(Arc::new)));
    let faults = world.resource::<Faults>();
    let is_running = world.resource::<LifeCycle>().state() == WorldState::Running;
    let is_sound = is_running && !faults.is_halted();
    let present = Some(Present { state, faults: faults.of_the_world(), is_sound });
    let mut history = world.resource_mut::<History>();
    history.past = Some(Past { span: history.span_index(), fed: 0, present, differs: false });
}

/// `is_as_left` says that the world is just as the present was left.
pub(super) fn leave_past(world: &mut World, is_as_left: bool) {
    let mut history = world.resource_mut::<History>();
    if history.past.take().is_some() {
        history.plan_anew();
        Player::stop(world);
        Recordings::enter(world, Moment::Present, is_as_left);
    }
}

/// Tells the gate and the recordings where in the past the world is.
pub(super) fn announce(world: &mut World) {
    let history = world.resource::<History>();
    let (moment, playback) = match history.seek {
        _ if !history.is_in_past() => return,
        Some(_) => (Moment::Seeking, Playback::Seeking),
        None => (Moment::Past, Playback::Past),
    };
    CommandGate::set_playback(world, playback);
    Recordings::enter(world, moment, false);
}

//! Takes keyframes as the world runs, in the present and in a past that has too few.
//!
//! The stepping thread only takes a capture. One other thread at a time packs it, and the result
//! joins the timeline at a later visit.

use std::sync::Arc;
use std::time::Instant;

use bevy_ecs::prelude::*;

use super::packing::Packed;
use super::state::{History, Work, Worked};
use super::thinning::{Limits, thin};
use super::timeline::Keyframe;
use crate::runtime::health::activity::Activity;
use crate::runtime::health::faults::Faults;
use crate::runtime::journal::later::Later;
use crate::runtime::save::capture::{Capture, Effort};
use crate::runtime::save::hash::StateHash;
use crate::runtime::state::clock::SimClock;
use crate::runtime::unwind::catch::catch_panic;

/// A seek restores a keyframe, which takes as long as some dozens of ticks, and runs up to this many.
const TICKS_BETWEEN_KEYFRAMES: u64 = 48;
/// The recent past, in which keyframes are not thinned while there are older ones.
const RECENT_S: u64 = 600;
/// The share of the budget that keyframes are spaced for the recent past to take.
const RECENT_SHARE: f64 = 0.85;
/// After a keyframe, the world runs for this many times its stop, and for this many times the work
/// of the other thread. That holds history to a small share of a world that runs flat out.
const WAIT_FOR_STOP: u32 = 12;
const WAIT_FOR_WORK: u32 = 3;

fn recent_steps(clock: &SimClock) -> u64 {
    RECENT_S * u64::from(clock.steps_per_second())
}

pub(super) fn mib(bytes: usize) -> String {
    format!("{:.2} MiB", bytes as f64 / f64::from(1 << 20))
}

/// Takes the state with as short a stop as can be.
pub(super) fn capture(world: &World) -> Result<Capture, String> {
    catch_panic(|| Capture::with(world, Effort::Copy))?.map_err(|error| error.to_string())
}

/// Takes a keyframe if one is due after the step that has just ended, or checks the one that is there.
pub(super) fn after_step(world: &mut World) {
    collect(world, false);
    let (history, clock) = (world.resource::<History>(), *world.resource::<SimClock>());
    let (span, frame) = (&history.timeline.spans[history.span_index()], history.frame);
    let (before, after) = span.keyframes.split_at(span.keyframes_to(frame));
    let Some(before) = before.last() else { return take_first(world) };
    let is_fixed = history.keyframe_every.is_some();
    let last = before.frame.max(history.last_taken);
    let is_due = frame.saturating_sub(last) >= history.spacing.max(1)
        && after.first().is_none_or(|next| next.frame - frame > history.spacing / 2)
        && history.past.as_ref().is_none_or(|past| !past.differs)
        && !world.resource::<Faults>().is_halted();
    let is_free = || is_fixed || history.work.is_none() && Instant::now() >= history.next_time;
    if before.frame == frame && before.hash.is_some() && history.is_in_past() && is_free() {
        begin(world, true, false);
    } else if is_due && is_free() {
        begin(world, true, true);
    } else if !history.is_in_past() {
        let again = if is_due { frame + u64::from(clock.steps_per_tick()) } else { 0 };
        let next = last.saturating_add(history.spacing).max(again);
        world.resource_mut::<History>().next_frame = next;
    }
}

/// Takes the keyframe that the present span begins with, if it lacks one and loading is done.
pub(super) fn take_first(world: &mut World) {
    let history = world.resource::<History>();
    if history.timeline.last().keyframes.is_empty()
        && history.work.is_none()
        && history.frame >= history.next_frame
        && world.resource::<SimClock>().loading_steps_left() == 0
    {
        begin(world, false, true);
    }
}

/// Makes room, if commands have filled the budget. Call it only between two commands.
pub(super) fn stay_in_budget(world: &mut World) {
    let is_over = |history: &History| history.bytes() > history.budget && !history.is_in_past();
    if is_over(world.resource()) {
        collect(world, true);
        make_room(world);
        if is_over(world.resource()) {
            // Only with a later keyframe can the commands before it be forgotten.
            begin(world, false, true);
            collect(world, true);
        }
        if is_over(world.resource()) {
            forget_all(world.resource_mut::<History>().into_inner());
        }
    }
}

fn begin(world: &mut World, is_after_step: bool, packs: bool) {
    collect(world, true);
    let _task = world.resource::<Activity>().begin("a keyframe");
    let (began, state) = (Instant::now(), capture(world));
    let faults = world.resource::<Faults>().of_the_world();
    let records_before = History::records_applied(world);
    let history = world.resource_mut::<History>().into_inner();
    let (index, frame) = (history.span_index(), history.frame);
    let spans = &history.timeline.spans[..=index];
    let earlier = spans.iter().rev().flat_map(|span| span.keyframes.iter().rev());
    let mut earlier = earlier.skip(spans[index].keyframes.len() - spans[index].keyframes_to(frame));
    let before = earlier.next().map(|keyframe| keyframe.state.clone());
    let meter = history.timeline.meter.clone();
    let is_large = state.as_ref().is_ok_and(Capture::is_large);
    let work = move || {
        let (began, mut state) = (Instant::now(), state?);
        let parts = state.encoded().map_err(|error| error.to_string())?;
        let listed = parts.iter().filter(|part| part.is_listed());
        let mut listed = listed.map(|part| (part.key, &part.bytes[..]));
        let packed = packs.then(|| Packed::new(&mut listed, before.as_deref(), &meter));
        Ok(Worked { hash: StateHash::of_parts(parts), packed, took: began.elapsed() })
    };
    let (span, result) = (spans[index].id, Later::start(is_large, Box::new(work)));
    let stop = began.elapsed();
    history.last_taken = frame;
    history.work =
        Some(Work { span, frame, records_before, faults, is_after_step, began, stop, result });
    collect(world, false);
}

/// Adds the keyframe that is being packed to the timeline, if it is done or the caller `waits`.
pub(super) fn collect(world: &mut World, waits: bool) {
    let clock = *world.resource::<SimClock>();
    let history = world.resource_mut::<History>().into_inner();
    let Some(work) = history.work.take_if(|work| waits || work.result.is_done()) else { return };
    let Work { span, frame, records_before, faults, is_after_step, began, stop, result } = work;
    let (is_aside, worked) = (matches!(result, Later::Running(_)), result.wait());
    let Some(index) = history.timeline.index_of(span) else { return };
    let Worked { hash, packed, took } = match worked {
        Ok(worked) => worked,
        Err(cause) => return refuse(history, &clock, format!("no keyframe can be taken: {cause}")),
    };
    history.next_time = began + stop * WAIT_FOR_STOP + took * WAIT_FOR_WORK * u32::from(is_aside);
    let Some(packed) = packed else { return check(history, index, frame, &hash) };

    let texts =
        faults.iter().map(|fault| fault.who.len() + fault.place.len() + fault.message.len());
    let lists = 48 * hash.parts().count() + size_of_val(&faults[..]) + texts.sum::<usize>();
    if packed.size + lists > history.budget {
        let (size, budget) = (mib(packed.size + lists), mib(history.budget));
        drop(packed);
        let cause = format!("one keyframe takes {size}, which is more than the budget of {budget}");
        return refuse(history, &clock, cause);
    }
    history.keyframe_error = None;
    history.spacing = history.keyframe_every.unwrap_or_else(|| {
        let share = packed.own_size as f64 / (history.budget as f64 * RECENT_SHARE);
        let fitting = (recent_steps(&clock) as f64 * share.min(0.5)) as u64;
        fitting.max(TICKS_BETWEEN_KEYFRAMES * u64::from(clock.steps_per_tick()))
    });
    let keyframe = Keyframe {
        frame,
        records_before,
        state: Arc::new(packed),
        faults: Some(faults),
        hash: is_after_step.then_some(hash),
        _faults_and_hash: history.timeline.meter.charge(lists),
    };
    let span = &mut history.timeline.spans[index];
    span.keyframes.insert(span.keyframes_to(frame), keyframe);
    make_room(world);
}

pub(super) fn make_room(world: &mut World) {
    let recent = recent_steps(world.resource());
    let history = world.resource_mut::<History>().into_inner();
    let limits = Limits { bytes: history.budget, recent, viewed: None };
    let sought =
        history.seek.and_then(|seek| Some((history.timeline.index_of(seek.span)?, seek.frame)));
    let viewed = sought.or(history.past.as_ref().map(|past| (past.span, history.frame)));
    thin(&mut history.timeline, Limits { viewed, ..limits });
    if viewed.is_some() && !history.is_in_past() {
        // The budget comes before a seek that has not begun.
        thin(&mut history.timeline, limits);
    }
}

/// Says why a keyframe is not kept, and tries again much later.
fn refuse(history: &mut History, clock: &SimClock, cause: String) {
    if history.timeline.last().keyframes.is_empty() {
        // The earlier spans would lead to one that cannot be played.
        forget_all(history);
    }
    history.timeline.read_meter();
    let effect = match history.keyframes() {
        0 => "there is no history",
        _ => "seeks run from the last one that was kept",
    };
    let error = format!("{cause}, so {effect}");
    if history.keyframe_error.is_none() {
        tracing::warn!("history: {error}");
    }
    history.keyframe_error = Some(error);
    history.spacing = history.keyframe_every.unwrap_or(recent_steps(clock));
    history.next_frame = history.frame.saturating_add(history.spacing);
}

fn forget_all(history: &mut History) {
    let spans = &mut history.timeline.spans;
    spans.drain(..spans.len() - 1);
    spans[0].keyframes.clear();
    spans[0].forget_first_keyframe();
    history.timeline.read_meter();
}

/// Compares the state that playing the past has given with the keyframe of that frame.
fn check(history: &mut History, span: usize, frame: u64, played: &StateHash) {
    let mut keyframes = history.timeline.spans[span].keyframes.iter();
    let kept = keyframes.find_map(|kept| kept.hash.as_ref().filter(|_| kept.frame == frame));
    let parts = kept.map(|kept| played.differences(kept)).unwrap_or_default();
    if !parts.is_empty() {
        note_difference(history, frame, &parts);
    }
}

pub(super) fn note_difference(history: &mut History, frame: u64, parts: &[String]) {
    let Some(past) = history.past.as_mut().filter(|past| !past.differs) else { return };
    past.differs = true;
    let error = format!(
        "by frame {frame} the past has played differently from the first time, in {}; `verify` \
         looks for the cause",
        parts.join(", ")
    );
    tracing::error!("history: {error}");
    history.play_error = Some(error);
}

/// Marks the faults that are new.
pub(super) fn mark_faults(world: &mut World) {
    let listed = world.resource::<Faults>().iter().len();
    if world.resource_mut::<History>().faults_marked.replace(listed) != Some(listed) {
        let faults: Vec<_> = world.resource::<Faults>().of_the_world();
        let history = world.resource_mut::<History>().into_inner();
        let index = history.span_index();
        faults.iter().for_each(|fault| history.timeline.spans[index].mark_fault(fault));
    }
}

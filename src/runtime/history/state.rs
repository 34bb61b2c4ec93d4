//! The history as a resource: what it holds, where the world is in it, and what is under way.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use serde::Serialize;

use super::packing::Packed;
use super::timeline::{Span, Timeline};
use crate::runtime::health::faults::Fault;
use crate::runtime::journal::later::Later;
use crate::runtime::journal::player::Player;
use crate::runtime::save::hash::StateHash;
use crate::runtime::save::snapshot::Snapshot;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::listeners::StepListeners;

/// The frames that the world can go back to. [`HistoryPlugin`](crate::HistoryPlugin) adds it, and
/// has an example.
///
/// In the past, steps play the recorded future again, with its commands. What the simulation's own
/// systems send is dropped there, since it is recorded already. Any other command that changes the
/// world drops that future, and makes the frame that is shown the present.
#[derive(Resource)]
pub struct History {
    pub(super) budget: usize,
    pub(super) keyframe_every: Option<u64>,
    pub(super) timeline: Timeline,
    /// The frame index as of the last step or seek. A load changes the clock before it is noted.
    pub(super) frame: u64,
    pub(super) past: Option<Past>,
    pub(super) seek: Option<Seeking>,
    /// How many seeks have been asked for.
    pub(super) seeks: u64,
    /// Why the last seek failed, if it did.
    pub(super) seek_failure: Option<String>,
    /// Set when something else has replaced the state, until a span has been begun for it.
    pub(super) replaced: Option<Replaced>,
    /// Set while the history itself replaces the state.
    pub(super) is_restoring: bool,
    pub(super) work: Option<Work>,
    /// The steps from one keyframe to the next.
    pub(super) spacing: u64,
    /// No keyframe is taken before this frame index, or before this time.
    pub(super) next_frame: u64,
    pub(super) next_time: Instant,
    /// The frame index of the last capture since the last restore, whether or not it was kept.
    pub(super) last_taken: u64,
    /// Whether it holds a journal that was opened, and nothing else.
    pub(super) is_only_a_journal: bool,
    /// How many faults were listed when they were last marked.
    pub(super) faults_marked: Option<usize>,
    /// Why the last keyframe was not kept.
    pub(super) keyframe_error: Option<String>,
    /// How the past has last played differently from the first time.
    pub(super) play_error: Option<String>,
}

/// Where in the past the world is.
pub(super) struct Past {
    /// The index of its span.
    pub(super) span: usize,
    /// How many of the span's records the player has been given. Its end counts as one more.
    pub(super) fed: usize,
    /// The present as it was left. A journal that was opened has none.
    pub(super) present: Option<Present>,
    /// Whether what has been played since the last restore is known to differ from the record.
    pub(super) differs: bool,
}

pub(super) struct Present {
    pub(super) state: Later<Option<Arc<Snapshot>>>,
    pub(super) faults: Vec<Fault>,
    /// Whether it is running and not halted, and so may be autosaved.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(super) is_sound: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Seeking {
    /// The id of the span.
    pub(super) span: u64,
    pub(super) frame: u64,
    /// The frame that its steps start from, once it has begun.
    pub(super) from: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Replaced {
    pub(super) by_agenda: bool,
}

/// A capture that is being packed as a keyframe, or only hashed to check one.
pub(super) struct Work {
    pub(super) span: u64,
    pub(super) frame: u64,
    pub(super) records_before: usize,
    pub(super) faults: Vec<Fault>,
    pub(super) is_after_step: bool,
    /// When the capture began, and how long it stopped the world.
    pub(super) began: Instant,
    pub(super) stop: Duration,
    pub(super) result: Later<Result<Worked, String>>,
}

pub(super) struct Worked {
    pub(super) hash: StateHash,
    pub(super) packed: Option<Packed>,
    pub(super) took: Duration,
}

/// Frames that follow each other with no load or reset between them.
#[derive(Serialize, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HistorySpan {
    /// Its number, which rises with each load.
    pub id: u64,
    /// Its first frame index.
    pub from: u64,
    /// Its last.
    pub to: u64,
}

impl From<&Span> for HistorySpan {
    fn from(&Span { id, from, to, .. }: &Span) -> Self {
        Self { id, from, to }
    }
}

impl History {
    pub(super) fn new(budget: usize, keyframe_every: Option<u64>, world: &World) -> Self {
        let frame = world.get_resource::<SimClock>().map_or(0, SimClock::frame_index);
        Self {
            budget,
            keyframe_every,
            timeline: Timeline::new(frame),
            frame,
            past: None,
            seek: None,
            seeks: 0,
            seek_failure: None,
            replaced: None,
            is_restoring: false,
            work: None,
            spacing: keyframe_every.unwrap_or(0),
            next_frame: 0,
            next_time: Instant::now(),
            last_taken: 0,
            is_only_a_journal: false,
            faults_marked: None,
            keyframe_error: None,
            play_error: None,
        }
    }

    /// The lowest frame index that can be gone to.
    pub fn oldest_frame(&self) -> u64 {
        // A span has no keyframe while a reset's loading steps run, and none of those can be gone to.
        let spans = self.timeline.spans.iter();
        let reachable = spans.filter(|span| !span.keyframes.is_empty() || self.work.is_some());
        reachable.map(|span| span.from).min().unwrap_or(self.frame)
    }

    /// The frame index of the present.
    pub fn newest_frame(&self) -> u64 {
        self.timeline.last().to
    }

    /// The stretches between loads, oldest first. A load can turn the frame index back, so two of
    /// them may have the same frames.
    pub fn spans(&self) -> impl Iterator<Item = HistorySpan> + '_ {
        self.timeline.spans.iter().map(HistorySpan::from)
    }

    /// The span that the world is in.
    pub fn span(&self) -> HistorySpan {
        (&self.timeline.spans[self.span_index()]).into()
    }

    /// The memory that its keyframes and commands take.
    pub fn bytes(&self) -> usize {
        self.timeline.bytes()
    }

    /// The most that they may take.
    pub fn budget(&self) -> usize {
        self.budget
    }

    /// How many keyframes it holds.
    pub fn keyframes(&self) -> usize {
        self.timeline.spans.iter().map(|span| span.keyframes.len()).sum()
    }

    /// Whether the world shows a frame that has a recorded future.
    pub fn is_in_past(&self) -> bool {
        self.past.is_some()
    }

    /// During a seek, the frame that it goes to, and how much of the way is done, from 0 to 1. The
    /// steps on the way are not worth drawing or sounding.
    pub fn seeking(&self) -> Option<(u64, f64)> {
        let Seeking { frame, from, .. } = self.seek?;
        let done = |from| self.frame.saturating_sub(from) as f64 / (frame - from).max(1) as f64;
        Some((frame, from.map_or(0.0, done)))
    }

    /// What is wrong, if anything: a keyframe doesn't fit into the budget, or the past has played
    /// differently from the first time. It has been logged.
    pub fn error(&self) -> Option<&str> {
        self.keyframe_error.as_deref().or(self.play_error.as_deref())
    }

    /// Says that the state has been changed by other means than a step or a command, as by an editor
    /// that works on the `World`. The history could not play that again, so it takes it for a load.
    pub fn note_edit(world: &mut World) {
        if let Some(mut history) = world.get_resource_mut::<Self>() {
            history.replaced.get_or_insert(Replaced { by_agenda: false });
            StepListeners::ask_for_visit(world);
        }
    }

    /// Whether the state that is being restored is one of the history's own.
    #[cfg(feature = "server")]
    pub(crate) fn is_restoring(&self) -> bool {
        self.is_restoring
    }

    /// Whether the world is one that a journal holds, so that an autosave would add nothing.
    #[cfg(feature = "server")]
    pub(crate) fn is_only_a_journal(&self) -> bool {
        self.is_only_a_journal && self.replaced.is_none()
    }

    /// The number of the last seek that was asked for, from 1.
    pub(crate) fn last_seek(&self) -> u64 {
        self.seeks
    }

    /// How the seek of that number has ended, once it has.
    pub(crate) fn outcome_of(&self, seek: u64) -> Option<Result<(), &str>> {
        if seek < self.seeks {
            return Some(Err("a later seek took its place"));
        }
        self.seek.is_none().then(|| self.seek_failure.as_deref().map_or(Ok(()), Err))
    }

    /// The present, while the world is in the past, unless it is unfit to be saved.
    #[cfg(feature = "server")]
    pub(crate) fn present_to_save(&mut self) -> Option<Arc<Snapshot>> {
        self.past.as_mut()?.present.as_mut().filter(|present| present.is_sound)?.snapshot()
    }

    /// Has the next step look whether a keyframe is due.
    pub(super) fn plan_anew(&mut self) {
        (self.next_frame, self.last_taken) = (0, 0);
    }

    pub(super) fn span_index(&self) -> usize {
        self.past.as_ref().map_or(self.timeline.spans.len() - 1, |past| past.span)
    }

    /// How many records of its span the world shows.
    pub(super) fn records_applied(world: &World) -> usize {
        let history = world.resource::<Self>();
        let all = history.timeline.spans[history.span_index()].records.len();
        let left = world.get_resource::<Player>().map_or(0, Player::records_left);
        history.past.as_ref().map_or(all, |past| past.fed.saturating_sub(left).min(all))
    }
}

impl Present {
    pub(super) fn snapshot(&mut self) -> Option<Arc<Snapshot>> {
        let snapshot = std::mem::replace(&mut self.state, Later::Done(None)).wait();
        self.state = Later::Done(snapshot.clone());
        snapshot
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spans: Vec<_> = self.spans().collect();
        f.debug_struct("History")
            .field("spans", &spans)
            .field("bytes", &self.bytes())
            .finish_non_exhaustive()
    }
}

//! Turns commands, loads and steps into records, for any number of sinks at once.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Weak};

use bevy_ecs::prelude::*;

use super::output::{Output, Sink};
use super::record::{ModelVersion, Record};
use crate::runtime::command::apply::CommandNews;
use crate::runtime::command::origin::CommandOrigin;
use crate::runtime::save::capture::{Capture, Effort};
use crate::runtime::save::error::SaveError;
use crate::runtime::save::snapshot::Snapshot;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::listeners::StepListeners;
use crate::runtime::unwind::catch::catch_panic;

/// A journal that is being written to a sink of any kind, for as long as this is kept.
///
/// Each record is one `write_all` and one `flush`, so a sink can pass it on as a message. A sink that
/// blocks holds up the world. [`Player`](crate::Player) has an example.
#[must_use = "dropping it stops the recording"]
pub struct Recording(Arc<Output>);

/// Where in its history a world is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Moment {
    #[default]
    Present,
    Past,
    /// On its way to another frame.
    Seeking,
}

struct Open {
    output: Weak<Output>,
    hash_every: u64,
    sequence: u64,
    /// The last of the moments in which it records.
    follows: Moment,
    /// Set while it doesn't: the frame and the moment at which it stopped.
    left_at: Option<(u64, Moment)>,
}

/// What the history is told. It gets the same records as a sink, but takes its own saves.
#[derive(Clone, Copy)]
pub(crate) enum Noted<'a> {
    Record(&'a Record, CommandOrigin),
    Step(u64),
}

#[derive(Resource, Default)]
pub(crate) struct Recordings {
    open: Vec<Open>,
    listener: Option<fn(&mut World, Noted)>,
    moment: Moment,
    /// The frame index as of the last step or record. The clock itself cannot say at which frame
    /// a load happened, since the load has changed it.
    frame: u64,
}

impl Recording {
    /// Starts a journal from the present state, with a hash every `hash_every` steps. A shorter
    /// interval names a difference more closely, and costs more.
    ///
    /// While the [`History`](crate::History) shows the past, nothing is written. A branch is then
    /// recorded as a load.
    pub fn start(
        world: &mut World,
        sink: impl Write + Send + 'static,
        hash_every: u64,
    ) -> Result<Self, SaveError> {
        let start = Capture::take(world)?;
        Ok(Self::start_from(world, start, Box::new(sink), hash_every, Moment::Present))
    }

    /// `start` must be the present state. With [`Moment::Past`] for `follows`, each seek is recorded
    /// as a load, and the past as it is played.
    pub(crate) fn start_from(
        world: &mut World,
        start: Capture,
        sink: Sink,
        hash_every: u64,
        follows: Moment,
    ) -> Self {
        let output = Arc::new(Output::new(sink));
        let model = world.resource::<ModelVersion>().as_str().to_owned();
        output.write_made(
            start.is_large(),
            Box::new(|| Ok(Record::Start { model, save: start.into_save()?.into() })),
        );
        let mut all = Recordings::begin(world);
        let left_at = (all.moment > follows).then_some((all.frame, all.moment));
        let (weak, hash_every) = (Arc::downgrade(&output), hash_every.max(1));
        all.open.push(Open { output: weak, hash_every, sequence: 0, follows, left_at });
        Self(output)
    }

    /// Writes how far the world has gone, so that a live [`Player`](crate::Player) may go as far.
    /// Without this, it gets only to the last command or hash. A journal that holds such marks
    /// doesn't open in release 0.1.
    pub fn mark_frame(&self, world: &World) {
        let all = world.resource::<Recordings>();
        if all.open.iter().any(|open| self.is(open) && open.left_at.is_none()) {
            self.0.write(Record::Reached { frame: all.frame });
        }
    }

    /// Ends the journal with the final frame and hash, and returns once the sink has all of it.
    /// Shutdown does this too.
    pub fn finish(self, world: &mut World) -> Result<(), SaveError> {
        let mut all = world.resource_mut::<Recordings>();
        if let Some(index) = all.open.iter().position(|open| self.is(open)) {
            all.open.remove(index).end(world);
        }
        self.wait()
    }

    /// Why the journal stopped early, if it did. The world runs on.
    pub fn failure(&self) -> Option<&str> {
        self.0.failure()
    }

    /// Returns once every record so far has reached the sink.
    pub(super) fn wait(&self) -> Result<(), SaveError> {
        self.0.wait();
        self.failure().map_or(Ok(()), |failure| Err(io::Error::other(failure).into()))
    }

    #[cfg(feature = "server")]
    pub(super) fn is_behind(&self) -> bool {
        self.0.is_behind()
    }

    fn is(&self, open: &Open) -> bool {
        open.output.as_ptr() == Arc::as_ptr(&self.0)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("failure", &self.failure()).finish_non_exhaustive()
    }
}

type FromCapture = fn(u64, Capture) -> Result<Record, SaveError>;

impl Open {
    fn output(&self) -> Option<Arc<Output>> {
        self.output.upgrade().filter(|output| output.failure().is_none())
    }

    /// Writes the record that `make` makes of `frame` and the present state.
    fn write_state(&self, world: &World, frame: u64, make: FromCapture) {
        let Some(output) = self.output() else { return };
        output.wait();
        match catch_panic(|| Capture::with(world, Effort::Copy)) {
            Ok(Ok(state)) => {
                output.write_made(state.is_large(), Box::new(move || make(frame, state)));
            }
            Ok(Err(error)) => output.fail(error.to_string()),
            Err(panic) => output.fail(panic),
        }
    }

    /// Records all that has happened since it stopped as one load.
    fn rejoin(&mut self, world: &World) {
        if let Some((frame, _)) = self.left_at.take() {
            self.write_state(world, frame, |frame, state| {
                Ok(Record::Load { frame, save: state.into_save()?.into() })
            });
        }
    }

    fn end(mut self, world: &World) {
        self.rejoin(world);
        let frame = world.resource::<Recordings>().frame;
        self.write_state(world, frame, |frame, state| {
            Ok(Record::End { frame, hash: state.hash()? })
        });
        self.output().inspect(|output| output.wait());
    }
}

impl Recordings {
    /// Has the steps followed from now on.
    fn begin(world: &mut World) -> Mut<'_, Self> {
        world.resource_mut::<StepListeners>().after_each_step(note_step);
        follow_clock(world);
        let mut all = world.resource_mut::<Self>();
        all.open.retain(|open| open.output.strong_count() > 0);
        all
    }

    pub(crate) fn listen(world: &mut World, listener: fn(&mut World, Noted)) {
        Self::begin(world).listener = Some(listener);
    }

    /// Stops the recordings that don't follow the world to `moment`, and takes the others up again.
    /// `is_as_left` says that the world is back in the very present that it left.
    pub(crate) fn enter(world: &mut World, moment: Moment, is_as_left: bool) {
        let all = world.resource_mut::<Self>().into_inner();
        let here = (all.frame, std::mem::replace(&mut all.moment, moment));
        let mut all_open = std::mem::take(&mut all.open);
        for open in &mut all_open {
            if moment > open.follows {
                open.left_at.get_or_insert(here);
            } else if is_as_left && open.left_at.is_some_and(|left| left.1 == Moment::Present) {
                open.left_at = None;
            } else {
                open.rejoin(world);
            }
        }
        world.resource_mut::<Self>().open = all_open;
        follow_clock(world);
    }

    fn write(world: &mut World, mut record: Record, origin: CommandOrigin) {
        let mut all = world.resource_mut::<Self>();
        for open in all.open.iter_mut().filter(|open| open.left_at.is_none()) {
            if let Record::Command { sequence, .. } = &mut record {
                open.sequence += 1;
                *sequence = open.sequence;
            }
            open.output().inspect(|output| output.write(record.clone()));
        }
        if let Some(listener) = all.listener {
            listener(world, Noted::Record(&record, origin));
        }
    }
}

pub(super) fn note_command(world: &mut World, news: CommandNews) {
    let Recordings { frame, ref open, listener, .. } = *world.resource();
    match news {
        _ if open.is_empty() && listener.is_none() => return,
        CommandNews::AgendaDue => {
            Recordings::write(world, Record::Agenda { frame }, CommandOrigin::Agenda);
        }
        CommandNews::ToRecord(command, origin) => {
            let command = command.clone();
            Recordings::write(world, Record::Command { frame, sequence: 0, command }, origin);
        }
        CommandNews::Unrecorded { nested: false } => {}
        // The outer command is yet to be recorded, at the frame in which it began.
        CommandNews::Unrecorded { nested: true } => return,
    }
    follow_clock(world);
}

/// Catches up with a clock that a load or a reset has changed.
fn follow_clock(world: &mut World) {
    world.resource_mut::<Recordings>().frame = world.resource::<SimClock>().frame_index();
}

pub(super) fn note_load(world: &mut World, snapshot: &Snapshot) {
    let Recordings { frame, ref open, .. } = *world.resource();
    for output in open.iter().filter(|open| open.left_at.is_none()).filter_map(Open::output) {
        let mut save = Vec::new();
        match snapshot.write_to(&mut save) {
            Ok(()) => output.write(Record::Load { frame, save: save.into() }),
            Err(error) => output.fail(error.to_string()),
        }
    }
    follow_clock(world);
}

fn note_step(world: &mut World, frame: u64) {
    let mut all = world.resource_mut::<Recordings>();
    all.frame = frame;
    let listener = all.listener;
    let is_due = |open: &&Open| open.left_at.is_none() && frame.is_multiple_of(open.hash_every);
    if !all.open.is_empty() {
        for open in world.resource::<Recordings>().open.iter().filter(is_due) {
            open.write_state(world, frame, |frame, state| {
                Ok(Record::Hash { frame, hash: state.hash()? })
            });
        }
    }
    listener.inspect(|listener| listener(world, Noted::Step(frame)));
}

pub(super) fn end_all(world: &mut World) {
    for open in std::mem::take(&mut world.resource_mut::<Recordings>().open) {
        open.end(world);
    }
}

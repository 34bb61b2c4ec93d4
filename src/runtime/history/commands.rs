//! The commands `seek` and `branch`, and a seek that waits for its end.

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};

use super::state::{History, Seeking};
use super::travel;
use crate::runtime::command::apply::CommandGate;
use crate::runtime::command::origin::Playback;
use crate::runtime::command::registry::{CommandResult, Reply, SimCommand};
use crate::runtime::input::InputError;
use crate::runtime::sealed::Sealed;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::exact::Stepper;
use crate::runtime::stepping::holds::{Hold, Holds};
use crate::runtime::stepping::listeners::StepListeners;
use crate::runtime::stepping::run::{RunError, SimAppExt, can_go_on};

/// The `seek` command: pauses, and takes the world to a frame of its [`History`] over the next
/// frames. HTTP and the console answer once it is there, and [`SeekEnded`](crate::SeekEnded) is
/// raised.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Seek {
    /// The frame index. The world will show the commands of that frame too.
    pub frame: u64,
    /// The id of the [span](History::spans) that it is in. By default it is the newest that has the
    /// frame, and no frame above the present's is found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<u64>,
}

impl Seek {
    /// Goes to this frame.
    pub fn new(frame: u64) -> Self {
        Self { frame, span: None }
    }

    /// Looks for the frame in this span.
    #[must_use]
    pub fn in_span(self, id: u64) -> Self {
        Self { span: Some(id), ..self }
    }

    /// The id of the span that has the frame.
    fn find(self, history: &History) -> Result<u64, InputError> {
        let Self { frame, span: wanted } = self;
        let holders = history.spans().filter(|span| (span.from..=span.to).contains(&frame));
        let holder = holders.filter(|span| wanted.is_none_or(|id| id == span.id)).last();
        let (oldest, newest) = (history.oldest_frame(), history.newest_frame());
        let cause = match (holder, wanted) {
            (Some(span), _) if wanted.is_some() || frame <= newest => return Ok(span.id),
            (Some(span), _) => {
                format!(
                    "{frame} is past the present, {newest}; before a load, span {} had it",
                    span.id
                )
            }
            (None, Some(id)) => match history.spans().find(|span| span.id == id) {
                Some(span) => format!("span {id} goes from {} to {}", span.from, span.to),
                None => return Err(InputError::new(format!("there is no span {id}")).under("span")),
            },
            (None, None) if (oldest..=newest).contains(&frame) => {
                format!("a load has skipped {frame}")
            }
            (None, None) => match &history.keyframe_error {
                Some(error) if history.keyframes() == 0 => error.clone(),
                _ => {
                    format!("{frame} is outside the history, which goes from {oldest} to {newest}")
                }
            },
        };
        Err(InputError::new(cause).under("frame"))
    }
}

/// Refuses a world that has no history, or that follows another's record.
fn check_history(world: &mut World) -> Result<(), InputError> {
    if !world.contains_resource::<History>() {
        return Err(InputError::new("the history is turned off"));
    } else if world.resource::<CommandGate>().playback() == Playback::Journal {
        return Err(InputError::new("the world is following a journal"));
    }
    travel::follow_load(world);
    Ok(())
}

impl History {
    /// Refuses a world that is on its way to another frame.
    pub(crate) fn check_at_rest(world: &World) -> Result<(), InputError> {
        match world.get_resource::<Self>().and_then(|history| history.seek) {
            Some(_) => Err(InputError::new("a seek is under way; wait for it to end")),
            None => Ok(()),
        }
    }

    /// Begins the span of a load now, and not only before the next step.
    #[cfg(feature = "server")]
    pub(crate) fn follow_load(world: &mut World) {
        if world.contains_resource::<Self>() {
            travel::follow_load(world);
        }
    }
}

impl SimCommand for Seek {
    const NAME: &'static str = "seek";
    const HELP: &'static str = "frame, span: pauses, and goes to that frame of the history";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        check_history(world)?;
        if world.resource::<SimClock>().loading_steps_left() > 0 {
            return Err(InputError::new("the world is still loading"));
        }
        let span = self.find(world.resource())?;
        world.resource_mut::<Holds>().hold(Hold::Operator).map_err(InputError::new)?;
        world.resource_mut::<Stepper>().cancel();
        let mut history = world.resource_mut::<History>();
        history.seek = Some(Seeking { span, frame: self.frame, from: None });
        history.seeks += 1;
        StepListeners::ask_for_visit(world);
        Ok(Reply::default().with("frame", self.frame).with("span", span))
    }
}

/// The `branch` command: drops the recorded future, so that the frame that is shown becomes the
/// present. In the present it does nothing. It answers with `dropped_steps`.
#[derive(Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Branch;

impl SimCommand for Branch {
    const NAME: &'static str = "branch";
    const HELP: &'static str = "drops the recorded future, and goes on from the frame shown";
    const RECORDED: bool = false;

    fn apply(self, world: &mut World) -> CommandResult {
        check_history(world)?;
        History::check_at_rest(world)?;
        let history = world.resource::<History>();
        let (frame, timeline) = (history.frame, &history.timeline);
        let newest = timeline.offset(timeline.spans.len() - 1, history.newest_frame());
        let dropped = newest - timeline.offset(history.span_index(), frame);
        travel::branch(world, None);
        Ok(Reply::default().with("frame", frame).with("dropped_steps", dropped))
    }
}

/// Goes through an app's [`History`] without a runner.
/// [`HistoryPlugin`](crate::HistoryPlugin) has an example.
pub trait HistoryAppExt: Sealed {
    /// Applies a [`Seek`], or one to a frame index, and runs frames until the world is there.
    fn seek(&mut self, to: impl Into<Seek>) -> Result<(), InputError>;
}

impl From<u64> for Seek {
    fn from(frame: u64) -> Self {
        Self::new(frame)
    }
}

impl HistoryAppExt for App {
    fn seek(&mut self, to: impl Into<Seek>) -> Result<(), InputError> {
        seek_and_wait(self, to.into())
    }
}

fn seek_and_wait(app: &mut App, seek: Seek) -> Result<(), InputError> {
    app.start_simulation().map_err(InputError::new)?;
    // It is applied directly, since a game may have a `seek` of its own.
    seek.apply(app.world_mut())?;
    let number = app.world().resource::<History>().last_seek();
    loop {
        app.update();
        if let Some(outcome) = app.world().resource::<History>().outcome_of(number) {
            return outcome.map_err(InputError::new);
        } else if let Err(error @ (RunError::Build(_) | RunError::Exit(_))) = can_go_on(app) {
            return Err(InputError::new(error));
        }
    }
}

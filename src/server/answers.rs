//! When a command's sender is answered: once all of it has been carried out, steps run, saves
//! written and seeks ended. No report is taken for it, but the next request for the status gets a new one.

use std::sync::atomic::Ordering::Relaxed;

use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, TryRecvError};
use tokio::sync::oneshot;

use super::responder::{Responder, outdate_report, publish_if_due};
use super::saves::{Save, Saves, Written};
use super::shared::Refusal;
use crate::commands::{Pause, Quit, Resume, Seek, Step};
use crate::lockstep::{LockstepStatus, Side};
use crate::{CommandRegistry, CommandResult, History, Holds, Recorder, Reply, SimCommand, Stepper};

type Outcome = Result<Reply, Refusal>;

/// The answer to a command that has been applied, held back until the command has had its effect.
pub(super) struct PendingAnswer {
    until: Until,
    outcome: Outcome,
    sender: oneshot::Sender<Outcome>,
}

/// What a pending answer waits for.
enum Until {
    Due,
    /// The server's count of steps must reach this number.
    Stepped(u64),
    Written(Receiver<Written>),
    /// The seek of this number must end.
    Sought(u64),
    /// The journal must have the command, whose record waits behind the hash of a large world.
    Journaled,
    Exit,
}

/// Holds back the result of the command `name`, which has just been applied, until its effect
/// shows. An error is sent at once.
pub(super) fn defer(
    world: &mut World,
    name: &str,
    result: CommandResult,
    sender: oneshot::Sender<Outcome>,
) {
    let outcome = result.map_err(Refusal::from);
    if outcome.is_err() || !world.contains_resource::<Responder>() {
        return drop(sender.send(outcome));
    }
    let side = world.get_resource::<LockstepStatus>().map(|status| status.side);
    let until = match name {
        // The host answers once the steps have run, and they have run here before its answer.
        Step::NAME | Pause::NAME | Resume::NAME if side == Some(Side::Follower) => Until::Due,
        // The seek takes the place of the steps that were asked for.
        Step::NAME if let Err(error) = History::check_at_rest(world) => {
            return drop(sender.send(Err(error.into())));
        }
        Step::NAME => {
            let counted = world.resource::<Responder>().shared.steps.load(Relaxed);
            Until::Stepped(counted.saturating_add(world.resource::<Stepper>().owed()))
        }
        Save::NAME => {
            world.resource_mut::<Saves>().take_completion().map_or(Until::Due, Until::Written)
        }
        Seek::NAME if world.resource::<CommandRegistry>().has_yielding(name) => {
            Until::Sought(world.resource::<History>().last_seek())
        }
        Quit::NAME => Until::Exit,
        // These cancel the steps that are owed, because nothing else would end a `step` with a huge
        // count.
        Pause::NAME | Resume::NAME => {
            world.resource_mut::<Stepper>().cancel();
            Until::Due
        }
        _ => Until::Journaled,
    };
    world.resource_mut::<Responder>().pending.push(PendingAnswer { until, outcome, sender });
    send_due(world);
}

impl PendingAnswer {
    /// Checks whether the command's steps have run or its save is written. If so, or if that can no
    /// longer happen, the answer becomes due.
    fn poll(&mut self, world: &mut World) {
        let failure = match &self.until {
            Until::Due | Until::Exit => return,
            Until::Journaled if world.get_resource().is_some_and(Recorder::is_behind) => return,
            Until::Journaled => None,
            Until::Sought(seek) => match world.resource::<History>().outcome_of(*seek) {
                Some(outcome) => outcome.err().map(str::to_owned),
                None => return,
            },
            Until::Written(completion) => match completion.try_recv() {
                Ok(written) => written.err(),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => Some("the save was not written".to_owned()),
            },
            Until::Stepped(goal) => {
                let left =
                    goal.saturating_sub(world.resource::<Responder>().shared.steps.load(Relaxed));
                let holds = world.resource::<Holds>().paused_by();
                let why = match holds.iter().find(|hold| hold.stops_exact_steps()) {
                    _ if left == 0 => None,
                    Some(hold) => Some(format!("the world is held by `{hold}`")),
                    None if world.resource::<Stepper>().owed() > 0 => return,
                    None => Some("a later command cancelled them".to_owned()),
                };
                if why.is_some() {
                    world.resource_mut::<Stepper>().cancel();
                }
                why.map(|why| format!("{left} of the steps did not run: {why}"))
            }
        };
        self.until = Until::Due;
        if let Some(failure) = failure {
            self.outcome = Err(Refusal::Failed(failure));
        }
    }

    fn is_due(&self) -> bool {
        matches!(self.until, Until::Due)
    }

    fn send(self) {
        // A sender that has left needs no answer.
        let _ = self.sender.send(self.outcome);
    }
}

fn poll_all(world: &mut World) -> Vec<PendingAnswer> {
    let mut pending = std::mem::take(&mut world.resource_mut::<Responder>().pending);
    pending.iter_mut().for_each(|answer| answer.poll(world));
    pending
}

/// Answers the commands that have come to their end.
pub(super) fn send_due(world: &mut World) {
    let mut pending = poll_all(world);
    pending.retain(|answer| answer.is_due() || !answer.sender.is_closed());
    if pending.iter().any(PendingAnswer::is_due) {
        History::follow_load(world);
        outdate_report(world);
        pending.extract_if(.., |answer| answer.is_due()).for_each(PendingAnswer::send);
        publish_if_due(world);
    }
    world.resource_mut::<Responder>().pending = pending;
}

/// Answers everyone, as the app exits.
pub(super) fn send_all(world: &mut World) {
    for mut pending in poll_all(world) {
        if let Until::Stepped(_) | Until::Written(_) | Until::Sought(_) = pending.until {
            pending.outcome = Err(Refusal::Ended);
        }
        pending.send();
    }
}

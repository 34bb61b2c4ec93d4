//! When a command's sender is answered: once all of it has been carried out, steps run and saves
//! written, and a status that shows it has been published.

use std::sync::atomic::Ordering::Relaxed;

use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, TryRecvError};
use tokio::sync::oneshot;

use super::desk::{Desk, may_publish, publish};
use super::link::Refusal;
use super::saves::{Save, Saves, Written};
use crate::commands::{Pause, Quit, Resume, Step};
use crate::{CommandResult, Holds, Reply, SimCommand, Stepper};

type Outcome = Result<Reply, Refusal>;

pub(super) struct Waiting {
    until: Until,
    outcome: Outcome,
    sender: oneshot::Sender<Outcome>,
}

enum Until {
    Published,
    /// The server has counted this many steps.
    Stepped(u64),
    Written(Receiver<Written>),
    Exit,
}

/// Takes over the result of the command `name`, which has just been applied.
pub(super) fn take(
    world: &mut World,
    name: &str,
    result: CommandResult,
    sender: oneshot::Sender<Outcome>,
) {
    let outcome = result.map_err(Refusal::from);
    if outcome.is_err() || !world.contains_resource::<Desk>() {
        return drop(sender.send(outcome));
    }
    let until = match name {
        Step::NAME => {
            let counted = world.resource::<Desk>().link.steps.load(Relaxed);
            Until::Stepped(counted.saturating_add(world.resource::<Stepper>().owed()))
        }
        Save::NAME => {
            world.resource_mut::<Saves>().take_receipt().map_or(Until::Published, Until::Written)
        }
        Quit::NAME => Until::Exit,
        // Nothing else would end a `step` with a huge count.
        Pause::NAME | Resume::NAME => {
            world.resource_mut::<Stepper>().cancel();
            Until::Published
        }
        _ => Until::Published,
    };
    world.resource_mut::<Desk>().waiting.push(Waiting { until, outcome, sender });
    give_due(world);
}

impl Waiting {
    /// Looks whether the command has come to its end.
    fn follow(&mut self, world: &mut World) {
        let failure = match &self.until {
            Until::Published | Until::Exit => return,
            Until::Written(receipt) => match receipt.try_recv() {
                Ok(written) => written.err(),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => Some("the save was not written".to_owned()),
            },
            Until::Stepped(goal) => {
                let left = goal.saturating_sub(world.resource::<Desk>().link.steps.load(Relaxed));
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
        self.until = Until::Published;
        if let Some(failure) = failure {
            self.outcome = Err(Refusal::Failed(failure));
        }
    }

    fn is_due(&self) -> bool {
        matches!(self.until, Until::Published)
    }

    fn give(self) {
        // A sender that has left needs no answer.
        let _ = self.sender.send(self.outcome);
    }
}

fn follow_all(world: &mut World) -> Vec<Waiting> {
    let mut waiting = std::mem::take(&mut world.resource_mut::<Desk>().waiting);
    waiting.iter_mut().for_each(|it| it.follow(world));
    waiting
}

/// Answers the commands that have come to their end, after one report for them all.
pub(super) fn give_due(world: &mut World) {
    let mut waiting = follow_all(world);
    waiting.retain(|it| it.is_due() || !it.sender.is_closed());
    if waiting.iter().any(Waiting::is_due) && may_publish(world) {
        publish(world);
        waiting.extract_if(.., |it| it.is_due()).for_each(Waiting::give);
    }
    world.resource_mut::<Desk>().waiting = waiting;
}

/// Answers everyone, as the app exits.
pub(super) fn give_all(world: &mut World) {
    for mut waiting in follow_all(world) {
        if let Until::Stepped(_) | Until::Written(_) = waiting.until {
            waiting.outcome = Err(Refusal::Ended);
        }
        waiting.give();
    }
}

//! The simulation's thread, as the window sees it: commands, their answers, and its end.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bevy_app::{App, AppExit};
use bevy_ecs::prelude::*;

use super::present::Presenter;
use super::state::{Mailbox, Source};
use super::status::SimStatus;
use super::{Build, capture};
use crate::runtime::pool::lock;
use crate::{AnyCommand, CommandResult, SendError, SimHandle};

/// Tells which command an [`Answer`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

/// What has become of a command from [`Simulation::send`]. It comes at once, and so a little before
/// the mirror shows the effect. A refusal is logged too.
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// What `send` returned.
    pub ticket: Ticket,
    /// The reply, or the refusal.
    pub result: CommandResult,
}

/// The simulation has ended, or has never started. The mirror keeps its last state.
#[derive(Message, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SimulationEnded {
    /// What went wrong, unless it was asked to end.
    pub failure: Option<String>,
}

/// Sends commands to the simulation. When the window's app exits, or drops this, the simulation
/// ends after the commands that were sent, and its [`Shutdown`](crate::Shutdown) is waited for.
#[derive(Resource)]
pub struct Simulation {
    handle: Option<SimHandle<()>>,
    mailbox: Mailbox,
    answers: Arc<Mutex<Vec<Answer>>>,
    tickets: AtomicU64,
    ended: Option<SimulationEnded>,
    /// Whether the message of the end has been written.
    has_told: bool,
}

impl std::fmt::Debug for Simulation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulation").field("ended", &self.ended).finish_non_exhaustive()
    }
}

impl Simulation {
    /// Queues `command` and returns at once. Unless the simulation ends first, an [`Answer`] with
    /// this ticket follows.
    pub fn send(&self, command: impl Into<AnyCommand>) -> Result<Ticket, SendError> {
        self.queue(command.into())
    }

    fn queue(&self, command: AnyCommand) -> Result<Ticket, SendError> {
        let sender = self.handle.as_ref().ok_or(SendError::Ended)?.sender();
        let ticket = Ticket(self.tickets.fetch_add(1, Relaxed));
        let (name, answers) = (command.name().to_owned(), self.answers.clone());
        sender.send_then(command, move |_, result| {
            if let Err(error) = &result {
                tracing::warn!("the command `{name}` was refused: {error}");
            }
            lock(&answers).push(Answer { ticket, result });
        })?;
        Ok(ticket)
    }

    /// The system or the command that the simulation is in now, even while that is stuck.
    pub fn busy_in(&self) -> Option<String> {
        self.handle.as_ref()?.activity().busy_in()
    }

    /// How it has ended, if it has.
    pub fn ended(&self) -> Option<&SimulationEnded> {
        self.ended.as_ref()
    }

    fn end(&mut self, failure: Option<String>) {
        failure.iter().for_each(|failure| tracing::error!("{failure}"));
        self.ended = Some(SimulationEnded { failure });
    }

    fn stop(&mut self) {
        let Some(mut handle) = self.handle.take() else { return };
        let exit = handle.finish();
        let broken = lock(&self.mailbox).status.as_ref().and_then(|status| status.broken.clone());
        let cause = match exit {
            Ok(AppExit::Success) => None,
            Ok(AppExit::Error(code)) => broken.or(Some(format!("it exited with status {code}"))),
            Err(panic) => Some(format!("its thread panicked: {panic}")),
        };
        self.end(cause.map(|cause| format!("the simulation has ended: {cause}")));
    }
}

pub(super) fn start(app: &mut App, build: Build, sources: Vec<Box<dyn Source>>) {
    let (mailbox, answers, tickets) = Default::default();
    let mut simulation =
        Simulation { handle: None, mailbox, answers, tickets, ended: None, has_told: false };
    let mailbox = simulation.mailbox.clone();
    let build = move || {
        let mut app = build();
        capture::attach(&mut app, sources, mailbox).map(|()| app)
    };
    match SimHandle::try_spawn(build, |_| ()) {
        Ok(handle) => simulation.handle = Some(handle),
        Err(error) => simulation.end(Some(error.to_string())),
    }
    app.insert_resource(simulation).add_message::<Answer>().add_message::<SimulationEnded>();
}

pub(super) fn receive(
    mut simulation: ResMut<Simulation>,
    (mut presenter, mut status): (ResMut<Presenter>, ResMut<SimStatus>),
    (mut answers, mut ends): (MessageWriter<Answer>, MessageWriter<SimulationEnded>),
) {
    if simulation.handle.as_ref().is_some_and(|handle| !handle.is_running()) {
        simulation.stop();
    }
    let mut mail = lock(&simulation.mailbox);
    presenter.take_from(&mut mail);
    mail.status.iter().for_each(|newest| status.clone_from(newest));
    drop(mail);
    answers.write_batch(std::mem::take(&mut *lock(&simulation.answers)));
    if let Some(ended) = simulation.ended.clone() {
        status.achieved_speed = 0.0;
        if !std::mem::replace(&mut simulation.has_told, true) {
            ends.write(ended);
        }
    }
}

/// Some runners never drop their app, so the simulation is ended here.
pub(super) fn stop_on_exit(mut exits: MessageReader<AppExit>, mut simulation: ResMut<Simulation>) {
    if exits.read().next().is_some() {
        simulation.stop();
    }
}

//! The bounded queue that carries commands from any thread to the gap between two steps.

use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use thiserror::Error;

use super::command::{AnyCommand, CommandResult};

const CAPACITY: usize = 4096;

/// Why a command was not queued.
#[derive(Error, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendError {
    /// Too many commands are waiting.
    #[error("the command queue is full, at its limit of {CAPACITY}")]
    Full,
    /// The app is gone.
    #[error("the simulation has ended")]
    Ended,
}

type Answer = Box<dyn FnOnce(&mut World, CommandResult) + Send>;

pub(crate) struct Letter {
    pub(crate) command: AnyCommand,
    pub(crate) answer: Answer,
}

/// Queues commands, from a system or, cloned, from any thread. They are applied in order before
/// the next step, or in the next frame if the world is paused.
#[derive(Resource, Clone)]
pub struct CommandSender {
    letters: Sender<Letter>,
    bell: Sender<()>,
}

impl std::fmt::Debug for CommandSender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CommandSender").field("queued", &self.letters.len()).finish_non_exhaustive()
    }
}

impl CommandSender {
    /// Queues `command`. If it is refused later, that is logged.
    pub fn send(&self, command: impl Into<AnyCommand>) -> Result<(), SendError> {
        let command = command.into();
        let name = command.name().to_owned();
        self.send_then(command, move |_, result| {
            if let Err(error) = result {
                tracing::warn!("the command `{name}` was refused: {error}");
            }
        })
    }

    /// Queues `command`, and calls `answer` on the stepping thread once it is applied or refused.
    pub fn send_then(
        &self,
        command: impl Into<AnyCommand>,
        answer: impl FnOnce(&mut World, CommandResult) + Send + 'static,
    ) -> Result<(), SendError> {
        match self.letters.try_send(Letter { command: command.into(), answer: Box::new(answer) }) {
            Ok(()) => {
                self.wake();
                Ok(())
            }
            Err(TrySendError::Full(_)) => Err(SendError::Full),
            Err(TrySendError::Disconnected(_)) => Err(SendError::Ended),
        }
    }

    /// Makes a sleeping headless runner start its next frame now.
    pub fn wake(&self) {
        // A full bell is already ringing.
        let _ = self.bell.try_send(());
    }
}

#[derive(Resource)]
pub(crate) struct Inbox {
    pub(crate) letters: Receiver<Letter>,
    pub(crate) bell: Receiver<()>,
    /// Set by a replay, in which the journal already holds whatever systems send.
    pub(crate) only_unrecorded: bool,
}

impl Drop for Inbox {
    /// The channel would keep these until its last sender is gone, and whoever waits for an
    /// answer would wait as long.
    fn drop(&mut self) {
        self.letters.try_iter().for_each(drop);
    }
}

pub(super) fn open(world: &mut World) {
    let ((send, letters), (ring, bell)) = (bounded(CAPACITY), bounded(1));
    world.insert_resource(CommandSender { letters: send, bell: ring });
    world.insert_resource(Inbox { letters, bell, only_unrecorded: false });
}

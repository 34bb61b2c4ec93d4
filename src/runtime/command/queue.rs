//! The bounded queue that carries commands from any thread to the moment between two steps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use thiserror::Error;

use super::origin::{Acting, Circumstances, CommandOrigin};
use super::registry::{AnyCommand, CommandResult};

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

pub(crate) type Answer = Box<dyn FnOnce(&mut World, CommandResult) + Send>;

pub(crate) struct QueuedCommand {
    pub(super) command: AnyCommand,
    pub(super) answer: Answer,
    pub(super) origin: CommandOrigin,
    /// Whether the simulation sent it while a record was played, which holds it already. The
    /// playing may have ended by the time that its turn comes.
    pub(super) is_repeat: bool,
}

/// Queues commands, from a system or, cloned, from any thread. They are applied in order before
/// the next step, or in the next frame if the world is paused.
///
/// ```
/// # use bevy_simloop::{Harness, commands::Pause, prelude::*};
/// let mut sim = Harness::new();
/// let sender = sim.get::<CommandSender>().clone();
/// std::thread::spawn(move || sender.send(Pause)).join().unwrap()?;
/// sim.frame(std::time::Duration::ZERO);
/// assert_eq!(sim.get::<Holds>().paused_by(), [Hold::Operator]);
/// # Ok::<(), bevy_simloop::SendError>(())
/// ```
#[derive(Resource)]
pub struct CommandSender {
    commands: Sender<QueuedCommand>,
    wake_up: Sender<()>,
    pub(super) circumstances: Arc<Circumstances>,
    /// False for a clone, which any thread may use at any time.
    is_worlds_own: bool,
}

impl Clone for CommandSender {
    fn clone(&self) -> Self {
        Self {
            commands: self.commands.clone(),
            wake_up: self.wake_up.clone(),
            circumstances: self.circumstances.clone(),
            is_worlds_own: false,
        }
    }
}

impl std::fmt::Debug for CommandSender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CommandSender")
            .field("queued", &self.commands.len())
            .finish_non_exhaustive()
    }
}

impl CommandSender {
    /// Queues `command`. If it is refused later, that is logged.
    pub fn send(&self, command: impl Into<AnyCommand>) -> Result<(), SendError> {
        self.send_and_log(command.into())
    }

    fn send_and_log(&self, command: AnyCommand) -> Result<(), SendError> {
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
        self.push(command.into(), Box::new(answer))
    }

    /// Counts what is sent or applied from now on as the simulation's own, until the result is
    /// dropped.
    pub(crate) fn act_as_simulation(world: &World) -> Acting {
        Self::act_as(world, CommandOrigin::Simulation)
    }

    pub(crate) fn act_as(world: &World, origin: CommandOrigin) -> Acting {
        world.resource::<Self>().circumstances.act_as(origin)
    }

    fn push(&self, command: AnyCommand, answer: Answer) -> Result<(), SendError> {
        let origin = self.circumstances.origin(self.is_worlds_own);
        let is_repeat =
            origin == CommandOrigin::Simulation && self.circumstances.is_playing.load(Relaxed);
        match self.commands.try_send(QueuedCommand { command, answer, origin, is_repeat }) {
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
        // If the channel is full, a wake-up is on its way already.
        let _ = self.wake_up.try_send(());
    }
}

#[derive(Resource)]
pub(crate) struct CommandQueue {
    pub(crate) commands: Receiver<QueuedCommand>,
    /// A sleeping runner waits on this, so that a command wakes it.
    pub(crate) wake_up: Receiver<()>,
}

impl Drop for CommandQueue {
    /// The channel would keep these until its last sender is gone, and whoever waits for an
    /// answer would wait as long.
    fn drop(&mut self) {
        self.commands.try_iter().for_each(drop);
    }
}

pub(super) fn open(world: &mut World) {
    let ((send, commands), (wake, wake_up)) = (bounded(CAPACITY), bounded(1));
    world.insert_resource(CommandSender {
        commands: send,
        wake_up: wake,
        circumstances: Arc::default(),
        is_worlds_own: true,
    });
    world.insert_resource(CommandQueue { commands, wake_up });
}

//! The whole simulation on a thread of its own, for a host that must never wait for a tick.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bevy_app::{App, AppExit, Last};
use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, bounded};
use thiserror::Error;

use super::headless::run_headless;
use crate::runtime::command::queue::{CommandSender, SendError};
use crate::runtime::command::registry::{AnyCommand, CommandResult};
use crate::runtime::health::activity::Activity;
use crate::runtime::health::faults::Faults;
use crate::runtime::stepping::controls::Quit;
use crate::runtime::stepping::run::SimAppExt;
use crate::runtime::unwind::catch::{catch_panic, describe};

/// An end that takes this long is explained in the log, and then again ever more seldom.
const FIRST_NOTICE: Duration = Duration::from_secs(1);

/// The simulation's thread could not get its app running.
#[derive(Error, Clone, Debug, PartialEq, Eq)]
#[error("the simulation did not start: {0}")]
pub struct SpawnError(String);

/// Runs an app in real time on its own thread. Share it between threads by reference or in an
/// `Arc`. Dropping it ends the app.
///
/// `S` is whatever the host wants to see. It is taken at the end of each frame, so it never shows
/// half a step.
///
/// ```
/// # use bevy_simloop::{SimHandle, commands::Pause, prelude::*};
/// let build = || {
///     let mut app = bevy_app::App::new();
///     app.add_plugins(SimLoopPlugins);
///     app
/// };
/// let handle = SimHandle::spawn(build, |world| world.resource::<SimClock>().steps_per_tick())?;
/// assert_eq!(*handle.snapshot(), 30);
/// let reply = handle.send(Pause)?.recv()??;
/// assert_eq!(reply.get("paused_by").unwrap()[0], "operator");
/// assert!(handle.stop().is_success());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SimHandle<S> {
    sender: CommandSender,
    activity: Activity,
    latest: Arc<Mutex<Arc<S>>>,
    thread: Option<JoinHandle<AppExit>>,
}

impl<S> std::fmt::Debug for SimHandle<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SimHandle").field("thread", &self.thread).finish_non_exhaustive()
    }
}

impl<S: Send + Sync + 'static> SimHandle<S> {
    /// Calls `build` on a new thread, and returns when the app has started and `snapshot` has been
    /// taken once. The app needs [`SimLoopPlugins`](crate::SimLoopPlugins); its runner is unused.
    pub fn spawn(
        build: impl FnOnce() -> App + Send + 'static,
        snapshot: impl FnMut(&World) -> S + Send + Sync + 'static,
    ) -> Result<Self, SpawnError> {
        Self::try_spawn(|| Ok(build()), snapshot)
    }

    /// Like [`spawn`](Self::spawn), with a `build` that may give a reason instead of an app.
    pub(crate) fn try_spawn(
        build: impl FnOnce() -> Result<App, String> + Send + 'static,
        mut snapshot: impl FnMut(&World) -> S + Send + Sync + 'static,
    ) -> Result<Self, SpawnError> {
        let (started, start) = bounded(1);
        let run = move || {
            let start = || {
                let mut app = build()?;
                app.start_simulation().map_err(|error| error.to_string())?;
                let latest = Arc::new(Mutex::new(Arc::new(snapshot(app.world()))));
                Ok((app, latest))
            };
            match catch_panic(start).flatten() {
                Err(cause) => {
                    let _ = started.send(Err(cause));
                    AppExit::error()
                }
                Ok((mut app, latest)) => {
                    let sender = app.world().resource::<CommandSender>().clone();
                    let activity = app.world().resource::<Activity>().clone();
                    let _ = started.send(Ok((sender, activity, latest.clone())));
                    app.add_systems(Last, move |world: &mut World| {
                        publish(world, &mut snapshot, &latest)
                    });
                    run_headless(&mut app)
                }
            }
        };
        let failed = |cause: &dyn std::fmt::Display| SpawnError(cause.to_string());
        let builder = std::thread::Builder::new().name("simloop".to_owned());
        let thread = builder.spawn(run).map_err(|error| failed(&error))?;
        let (sender, activity, latest) =
            start.recv().map_err(|error| failed(&error))?.map_err(SpawnError)?;
        Ok(Self { sender, activity, latest, thread: Some(thread) })
    }
}

fn publish<S>(world: &mut World, snapshot: &mut impl FnMut(&World) -> S, latest: &Mutex<Arc<S>>) {
    match catch_panic(|| Arc::new(snapshot(world))) {
        Ok(new) => *latest.lock().unwrap_or_else(PoisonError::into_inner) = new,
        Err(panic) => {
            Faults::report_now(world, "the snapshot", "the handle", &panic);
        }
    }
}

impl<S> SimHandle<S> {
    /// Queues `command` and returns at once. Its result arrives on the channel, which may be
    /// dropped.
    pub fn send(
        &self,
        command: impl Into<AnyCommand>,
    ) -> Result<Receiver<CommandResult>, SendError> {
        let (answer, result) = bounded(1);
        self.sender.send_then(command, move |_, outcome| drop(answer.send(outcome)))?;
        Ok(result)
    }

    /// The snapshot of the last finished frame. It never waits for a step or a tick.
    pub fn snapshot(&self) -> Arc<S> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the app is still running.
    pub fn is_running(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Ends the app after the commands already sent, and waits for its shutdown.
    pub fn stop(mut self) -> AppExit {
        self.end()
    }

    pub(crate) fn sender(&self) -> &CommandSender {
        &self.sender
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.activity
    }

    fn end(&mut self) -> AppExit {
        self.finish().unwrap_or_else(|_| AppExit::error())
    }

    /// Ends the app and waits for its thread. The error is the message of a panic that ended that.
    pub(crate) fn finish(&mut self) -> Result<AppExit, String> {
        let (asked, mut next_notice, mut has_sent) = (Instant::now(), FIRST_NOTICE, false);
        while self.is_running() {
            has_sent = has_sent || self.sender.send(Quit) != Err(SendError::Full);
            std::thread::sleep(Duration::from_micros(200));
            if asked.elapsed() >= next_notice {
                let awaited = self.activity.busy_in().unwrap_or("the end of a frame".to_owned());
                tracing::warn!("the simulation is asked to end, and waits for {awaited}");
                next_notice *= 4;
            }
        }
        let thread = self.thread.take().ok_or("it has ended before")?;
        thread.join().map_err(|panic| describe(&*panic))
    }
}

impl<S> Drop for SimHandle<S> {
    fn drop(&mut self) {
        self.end();
    }
}

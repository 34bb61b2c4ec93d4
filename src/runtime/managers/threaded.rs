//! A manager with a thread of its own, which rests while the world is paused.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};

use crate::runtime::command::origin::become_manager_thread;
use crate::runtime::health::faults::Faults;
use crate::runtime::health::schedules::Manager;
use crate::runtime::managers::life_cycle::ManagerAppExt;
use crate::runtime::sealed::Sealed;
use crate::runtime::stepping::holds::Holds;
use crate::runtime::stepping::schedules::PostSimulation;
use crate::runtime::unwind::catch::catch_panic;

const PLACE: &str = "its thread";

/// Work that goes on beside the simulation, at its own pace. It sees only what systems send it,
/// and changes the world only by sending commands.
///
/// ```
/// # use bevy_simloop::{Harness, Link, ManagerThread, ThreadedManager, prelude::*};
/// struct Advisor;
///
/// impl ThreadedManager for Advisor {
///     const NAME: &'static str = "advisor";
///     type Input = u64;
///     type Output = &'static str;
///
///     fn update(&mut self, link: &Link<Self::Output, u64>) -> bevy_ecs::error::Result {
///         for funds in link.received() {
///             link.send(if funds < 10 { "save" } else { "build" })?;
///         }
///         Ok(())
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.add_threaded_manager(Advisor);
/// sim.get::<ManagerThread<Advisor>>().link().send(3)?;
/// let link = sim.finish_loading().get::<ManagerThread<Advisor>>().link();
/// let advice = std::iter::repeat_with(|| link.received().next()).flatten().next();
/// assert_eq!(advice, Some("save"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait ThreadedManager: Send + 'static {
    /// Its name, in logs and faults.
    const NAME: &'static str;
    /// The rest between two updates.
    const PERIOD: Duration = Duration::from_millis(100);
    /// How many messages each of its two channels holds.
    const CAPACITY: usize = 256;
    /// What systems send to it.
    type Input: Send + 'static;
    /// What it sends back.
    type Output: Send + 'static;

    /// One round of work. A panic or an error is a fault, under the app's policy.
    fn update(&mut self, link: &Link<Self::Output, Self::Input>) -> Result;
}

/// One end of a pair of bounded channels. Neither end ever waits for the other.
#[derive(Debug)]
pub struct Link<Out, In> {
    out: Sender<Out>,
    incoming: Receiver<In>,
}

impl<Out, In> Link<Out, In> {
    /// Sends `message`, or gives it back if the channel is full.
    pub fn send(&self, message: Out) -> Result<(), TrySendError<Out>> {
        self.out.try_send(message)
    }

    /// The messages that have arrived.
    pub fn received(&self) -> impl Iterator<Item = In> + '_ {
        self.incoming.try_iter().take(self.incoming.len())
    }
}

#[derive(Default)]
struct ThreadState {
    may_run: bool,
    ending: bool,
    /// A failure that the app has not seen yet. The thread rests until it has.
    failure: Option<String>,
    succeeded: bool,
}

#[derive(Default)]
struct Shared(Mutex<ThreadState>, Condvar);

impl Shared {
    fn state(&self) -> MutexGuard<'_, ThreadState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run<M: ThreadedManager>(&self, mut manager: M, link: &Link<M::Output, M::Input>) {
        become_manager_thread();
        let must_rest =
            |state: &mut ThreadState| !state.ending && (!state.may_run || state.failure.is_some());
        while self.1.wait_while(self.state(), must_rest).is_ok_and(|state| !state.ending) {
            let result = catch_panic(|| manager.update(link).map_err(|error| error.to_string()));
            let mut state = self.state();
            state.failure = result.flatten().err();
            state.succeeded |= state.failure.is_none();
            drop(self.1.wait_timeout_while(state, M::PERIOD, |state| !state.ending));
        }
    }
}

/// The app's end of a threaded manager. Dropping it ends the thread, after its current update.
#[derive(Resource)]
pub struct ManagerThread<M: ThreadedManager> {
    link: Link<M::Input, M::Output>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl<M: ThreadedManager> std::fmt::Debug for ManagerThread<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ManagerThread").field("thread", &self.thread).finish_non_exhaustive()
    }
}

impl<M: ThreadedManager> ManagerThread<M> {
    /// The channels to and from the manager. Use them in per-frame systems only: what has arrived
    /// is a matter of wall time.
    pub fn link(&self) -> &Link<M::Input, M::Output> {
        &self.link
    }
}

impl<M: ThreadedManager> Drop for ManagerThread<M> {
    fn drop(&mut self) {
        self.shared.state().ending = true;
        self.shared.1.notify_all();
        // Its panics are caught, so joining has nothing to report.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Adds threaded managers to an app.
pub trait ThreadedManagerAppExt: Sealed {
    /// Starts the manager's thread, and adds its [`ManagerThread`]. Its first update follows the
    /// first frame that is not paused.
    ///
    /// # Panics
    /// If its name is taken, or the system refuses to start a thread.
    fn add_threaded_manager<M: ThreadedManager>(&mut self, manager: M) -> &mut Self;
}

impl ThreadedManagerAppExt for App {
    fn add_threaded_manager<M: ThreadedManager>(&mut self, manager: M) -> &mut Self {
        let ((input, inputs), (output, outputs)) = (bounded(M::CAPACITY), bounded(M::CAPACITY));
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        let thread = std::thread::Builder::new()
            .name(M::NAME.to_owned())
            .spawn(move || theirs.run(manager, &Link { out: output, incoming: inputs }))
            .expect("a manager's thread should start");
        let link = Link { out: input, incoming: outputs };
        self.add_manager(Manager(M::NAME))
            .insert_resource(ManagerThread::<M> { link, shared, thread: Some(thread) })
            .add_systems(PostSimulation, supervise::<M>.ambiguous_with_all())
    }
}

/// Takes the thread's failures in, and lets it run unless it is quarantined or the world paused.
fn supervise<M: ThreadedManager>(world: &mut World) {
    let shared = world.resource::<ManagerThread<M>>().shared.clone();
    let mut state = shared.state();
    if std::mem::take(&mut state.succeeded) {
        world.resource_mut::<Faults>().succeeded(M::NAME, PLACE);
    }
    let failure = state.failure.take();
    if let Some(message) = &failure {
        Faults::thread_failed(world, M::NAME, PLACE, message.trim_end());
    }
    let faults = world.resource::<Faults>();
    let held = world.resource::<Holds>().is_paused() || faults.is_halted();
    let quarantined =
        faults.is_quarantined(M::NAME, PLACE) || faults.manager_is_quarantined(M::NAME);
    let may_run = !held && !quarantined;
    if std::mem::replace(&mut state.may_run, may_run) != may_run || failure.is_some() {
        shared.1.notify_all();
    }
}

//! A manager with a thread of its own, which rests while the world is paused.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};

use crate::runtime::health::catch::catch_panic;
use crate::runtime::health::faults::Faults;
use crate::runtime::health::schedules::Manager;
use crate::runtime::managers::life_cycle::ManagerAppExt;
use crate::runtime::sealed::Sealed;
use crate::runtime::stepping::holds::Holds;
use crate::runtime::stepping::schedules::PostSimulation;

const PLACE: &str = "its thread";

/// Work that goes on beside the simulation, at its own pace. It sees only what systems send it,
/// and changes the world only by sending commands.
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
struct Gate {
    open: bool,
    ending: bool,
    /// A failure that the app has not seen yet. The thread rests until it has.
    failure: Option<String>,
    succeeded: bool,
}

#[derive(Default)]
struct Shared(Mutex<Gate>, Condvar);

impl Shared {
    fn gate(&self) -> MutexGuard<'_, Gate> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run<M: ThreadedManager>(&self, mut manager: M, link: &Link<M::Output, M::Input>) {
        let must_rest = |gate: &mut Gate| !gate.ending && (!gate.open || gate.failure.is_some());
        while self.1.wait_while(self.gate(), must_rest).is_ok_and(|gate| !gate.ending) {
            let result = catch_panic(|| manager.update(link).map_err(|error| error.to_string()));
            let mut gate = self.gate();
            gate.failure = result.flatten().err();
            gate.succeeded |= gate.failure.is_none();
            drop(self.1.wait_timeout_while(gate, M::PERIOD, |gate| !gate.ending));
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
        self.shared.gate().ending = true;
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
    let mut gate = shared.gate();
    if std::mem::take(&mut gate.succeeded) {
        world.resource_mut::<Faults>().succeeded(M::NAME, PLACE);
    }
    let failure = gate.failure.take();
    if let Some(message) = &failure {
        Faults::thread_failed(world, M::NAME, PLACE, message.trim_end());
    }
    let faults = world.resource::<Faults>();
    let held = world.resource::<Holds>().is_paused() || faults.is_halted();
    let quarantined =
        faults.is_quarantined(M::NAME, PLACE) || faults.manager_is_quarantined(M::NAME);
    let open = !held && !quarantined;
    if std::mem::replace(&mut gate.open, open) != open || failure.is_some() {
        shared.1.notify_all();
    }
}

//! What a kind of deadline job is, and the type-erased form in which the queue holds one.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use thiserror::Error;

use super::deadline::{JobId, Jobs};
use crate::runtime::resources::DefaultResources;
use crate::runtime::save::msgpack::{self, decode, encode};
use crate::runtime::sealed::Sealed;
use crate::runtime::unwind::catch::catch_panic;

/// A kind of work that runs on another thread, and whose result lands on a fixed step. The type
/// itself is the input. Refer to entities by [`SimId`](crate::SimId) in it.
///
/// A save holds the input and the snapshot, and a load runs the job again.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, prelude::*};
/// # #[derive(Resource)] struct Grain(u64);
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Thresh { sheaves: u64 }
///
/// impl Job for Thresh {
///     const NAME: &'static str = "farm.thresh";
///     type Snapshot = ();
///     type Output = u64;
///
///     fn run(&self, (): &()) -> u64 {
///         self.sheaves * 3
///     }
///
///     fn apply(&self, result: JobResult<u64>, world: &mut World) {
///         world.resource_mut::<Grain>().0 += result.output.unwrap_or(0);
///     }
/// }
///
/// let mut sim = Harness::new();
/// sim.insert_resource(Grain(0)).add_job::<Thresh>().run_steps(0)?;
/// sim.get_mut::<Jobs>().request(JobRequest::new(Thresh { sheaves: 4 }, ().into()).due_in(10))?;
/// sim.run_steps(9)?;
/// assert_eq!(sim.get::<Grain>().0, 0);
/// sim.run_steps(1)?;
/// assert_eq!(sim.get::<Grain>().0, 12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Job: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names the kind in saves and faults, for good.
    const NAME: &'static str;
    /// The frozen data that the work reads, shared between requests; `()` if there is none.
    type Snapshot: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The result.
    type Output: Send + Sync + 'static;

    /// Does the work. The result must depend on nothing but `self` and `snapshot`.
    fn run(&self, snapshot: &Self::Snapshot) -> Self::Output;

    /// Takes the result in, at the start of the deadline step.
    fn apply(&self, result: JobResult<Self::Output>, world: &mut World);
}

/// What [`Job::apply`] gets.
#[derive(Debug)]
#[non_exhaustive]
pub struct JobResult<T> {
    /// What the request returned.
    pub id: JobId,
    /// The entity that the job was requested for. If it was despawned, `apply` isn't called.
    pub owner: Option<Entity>,
    /// The output, unless the job panicked.
    pub output: Result<T, JobFailed>,
}

/// The job panicked. The message is in [`Faults`](crate::Faults).
#[derive(Error, Clone, Copy, Debug, PartialEq, Eq)]
#[error("the job panicked")]
#[non_exhaustive]
pub struct JobFailed;

pub(super) type Output = Box<dyn Any + Send + Sync>;
pub(super) type Shared = Arc<dyn Any + Send + Sync>;
pub(super) type Runner<J> =
    Arc<dyn Fn(&J, &<J as Job>::Snapshot) -> <J as Job>::Output + Send + Sync>;

pub(super) struct Task<T: ?Sized = dyn Work> {
    pub(super) cancelled: AtomicBool,
    pub(super) work: T,
}

pub(super) trait Work: Send + Sync {
    fn kind(&self) -> &'static str;
    fn run(&self) -> Result<Output, String>;
    fn apply(&self, id: JobId, owner: Option<Entity>, output: Option<Output>, world: &mut World);
    fn write_input(&self) -> Result<Vec<u8>, msgpack::Error>;
    fn write_snapshot(&self) -> Result<Vec<u8>, msgpack::Error>;
    /// Equal for jobs that share a snapshot.
    fn snapshot_address(&self) -> usize;
}

struct Typed<J: Job> {
    input: J,
    snapshot: Arc<J::Snapshot>,
    runner: Runner<J>,
}

pub(super) fn task<J: Job>(input: J, snapshot: Arc<J::Snapshot>, runner: Runner<J>) -> Arc<Task> {
    Arc::new(Task { cancelled: AtomicBool::new(false), work: Typed { input, snapshot, runner } })
}

impl<J: Job> Work for Typed<J> {
    fn kind(&self) -> &'static str {
        J::NAME
    }

    fn run(&self) -> Result<Output, String> {
        catch_panic(|| Box::new((self.runner)(&self.input, &self.snapshot)) as Output)
    }

    fn apply(&self, id: JobId, owner: Option<Entity>, output: Option<Output>, world: &mut World) {
        let output =
            output.and_then(|any| any.downcast().ok()).map(|boxed| *boxed).ok_or(JobFailed);
        self.input.apply(JobResult { id, owner, output }, world);
    }

    fn write_input(&self) -> Result<Vec<u8>, msgpack::Error> {
        encode(&self.input)
    }

    fn write_snapshot(&self) -> Result<Vec<u8>, msgpack::Error> {
        encode(&self.snapshot)
    }

    fn snapshot_address(&self) -> usize {
        Arc::as_ptr(&self.snapshot).addr()
    }
}

/// How a saved job of one kind is read back.
pub(super) struct Kind {
    pub(super) name: &'static str,
    type_id: TypeId,
    pub(super) read_snapshot: fn(&[u8]) -> Result<Shared, String>,
    pub(super) read_task: fn(&Jobs, &[u8], Shared) -> Result<Arc<Task>, String>,
}

#[derive(Resource, Default)]
pub(super) struct JobKinds(pub(super) Vec<Kind>);

/// Adds kinds of job to an app.
pub trait JobAppExt: Sealed {
    /// Lets systems request jobs of kind `J`.
    ///
    /// # Panics
    /// If another type has its name.
    fn add_job<J: Job>(&mut self) -> &mut Self {
        self.add_job_with::<J>(J::run)
    }

    /// Like [`add_job`](Self::add_job), with `run` in place of [`Job::run`], for work that needs
    /// more than saved data, such as a solver. A later call replaces an earlier one's `run`.
    fn add_job_with<J: Job>(
        &mut self,
        run: impl Fn(&J, &J::Snapshot) -> J::Output + Send + Sync + 'static,
    ) -> &mut Self;
}

impl JobAppExt for App {
    fn add_job_with<J: Job>(
        &mut self,
        run: impl Fn(&J, &J::Snapshot) -> J::Output + Send + Sync + 'static,
    ) -> &mut Self {
        let kind = Kind {
            name: J::NAME,
            type_id: TypeId::of::<J>(),
            read_snapshot: |bytes| Ok(Arc::new(decode::<J::Snapshot>(bytes)?)),
            read_task: |jobs, bytes, snapshot| {
                let input: J = decode(bytes)?;
                let snapshot = snapshot.downcast().map_err(|_| "a job has another's snapshot")?;
                Ok(task(input, snapshot, jobs.runner::<J>()))
            },
        };
        let runner: Runner<J> = Arc::new(run);
        add_kind(self, kind, Box::new(runner))
    }
}

fn add_kind(app: &mut App, kind: Kind, runner: Box<dyn Any + Send + Sync>) -> &mut App {
    let type_id = kind.type_id;
    let kinds = &mut app.resource_or_default::<JobKinds>().into_inner().0;
    match kinds.iter().find(|earlier| earlier.name == kind.name) {
        Some(earlier) => {
            assert!(earlier.type_id == type_id, "two kinds of job are called `{}`", kind.name)
        }
        None => kinds.push(kind),
    }
    app.resource_or_default::<Jobs>().runners.insert(type_id, runner);
    app
}

//! Deadline jobs, tried with a kind whose runs a test can watch and hold.

mod deadlines;
mod failures;
mod pacing;
mod saves;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, JobId};
use crossbeam_channel::{Receiver, Sender, unbounded};
use serde::{Deserialize, Serialize};

/// A step at speed 1, rounded up.
pub const FRAME: Duration = Duration::from_nanos(16_666_667);
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Adds its number to the snapshot's.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
enum Sum {
    Quick(u32),
    /// Ends only when the test lets it.
    Held(u32),
    Panics,
    PanicsWhenApplied,
}

/// Each result so far: its frame, and its output unless it failed.
#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Applied(Vec<(u64, Option<u32>)>);

impl Job for Sum {
    const NAME: &'static str = "test.sum";
    type Snapshot = u32;
    type Output = u32;

    fn run(&self, base: &u32) -> u32 {
        match self {
            Self::Quick(number) | Self::Held(number) => base + number,
            Self::Panics => panic!("no sum"),
            Self::PanicsWhenApplied => 0,
        }
    }

    fn apply(&self, result: JobResult<u32>, world: &mut World) {
        assert_ne!(*self, Self::PanicsWhenApplied);
        let frame = world.resource::<SimClock>().frame_index();
        world.resource_mut::<Applied>().0.push((frame, result.output.ok()));
    }
}

/// A started app at frame 0, with no loading steps.
struct Rig {
    sim: Harness,
    /// Each run as it starts, with the name of its thread.
    started: Receiver<(Sum, String)>,
    release: Sender<()>,
}

impl Rig {
    fn new(threads: usize) -> Self {
        let ((start, started), (release, released)) = (unbounded(), unbounded());
        let mut sim = Harness::new();
        sim.insert_resource(Pool::new(threads))
            .insert_resource(SimClock::default().with_loading_steps(0))
            .save_resource::<Applied>("test.applied")
            .add_job_with::<Sum>(move |job, base| {
                let _ = start.send((*job, thread_name()));
                if let Sum::Held(_) = job {
                    let _ = released.recv_timeout(PATIENCE);
                }
                job.run(base)
            });
        sim.finish_loading();
        Self { sim, started, release }
    }

    fn submit(&mut self, request: JobRequest<Sum>) -> JobId {
        self.sim.get_mut::<Jobs>().request(request).unwrap()
    }

    fn request(&mut self, job: Sum, due_in: u32) -> JobId {
        self.submit(JobRequest::new(job, Arc::new(0)).due_in(due_in))
    }

    /// Requests a held job, and waits until a worker is busy with it.
    fn hold(&mut self, number: u32, due_in: u32) -> JobId {
        let id = self.request(Sum::Held(number), due_in);
        assert_eq!(self.next_started().0, Sum::Held(number));
        id
    }

    fn release(&self) {
        self.release.send(()).unwrap();
    }

    fn next_started(&self) -> (Sum, String) {
        self.started.recv_timeout(PATIENCE).unwrap()
    }

    fn applied(&self) -> &[(u64, Option<u32>)] {
        &self.sim.get::<Applied>().0
    }

    fn frame_index(&self) -> u64 {
        self.sim.get::<SimClock>().frame_index()
    }
}

fn thread_name() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}

/// Runs frames that take no time until only `depth` jobs are unfinished.
pub fn await_depth(sim: &mut Harness, depth: usize) {
    let started = Instant::now();
    while sim.get::<Jobs>().backlog().depth > depth {
        assert!(started.elapsed() < PATIENCE, "the jobs never finished");
        sim.frame(Duration::ZERO);
        std::thread::yield_now();
    }
}

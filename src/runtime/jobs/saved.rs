//! Pending jobs as saved state: their requests, and each distinct snapshot once.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_bytes::ByteBuf;

use super::deadline::{DEFAULT_CAPACITY, JobId, Jobs};
use super::job::{JobKinds, Shared, Task};
use crate::runtime::save::msgpack;
use crate::runtime::save::parts::SavedPart;
use crate::runtime::save::restore::Restored;
use crate::runtime::state::clock::SimClock;
use crate::runtime::state::id::SimId;

#[derive(Serialize, Deserialize)]
pub(super) struct SavedJobs {
    capacity: usize,
    requested: u64,
    snapshots: Vec<ByteBuf>,
    jobs: Vec<SavedJob>,
}

#[derive(Serialize, Deserialize)]
struct SavedJob {
    kind: String,
    id: JobId,
    owner: Option<SimId>,
    input: ByteBuf,
    snapshot: usize,
}

impl SavedJobs {
    fn of(jobs: &Jobs) -> Result<Self, msgpack::Error> {
        let (capacity, requested) = (jobs.capacity, jobs.requested);
        let mut saved = Self { capacity, requested, snapshots: Vec::new(), jobs: Vec::new() };
        let mut by_address = HashMap::new();
        for (job, task) in jobs.iter() {
            let (kind, address) = (task.work.kind(), task.work.snapshot_address());
            let snapshot = match by_address.get(&(kind, address)) {
                Some(&index) => index,
                // Which equal snapshots share memory differs after a load, so compare contents.
                None => saved.intern(task.work.write_snapshot()?),
            };
            by_address.insert((kind, address), snapshot);
            let input = ByteBuf::from(task.work.write_input()?);
            saved.jobs.push(SavedJob {
                kind: kind.into(),
                id: job.id,
                owner: job.owner,
                input,
                snapshot,
            });
        }
        Ok(saved)
    }

    fn intern(&mut self, snapshot: Vec<u8>) -> usize {
        self.snapshots.iter().position(|known| **known == snapshot).unwrap_or_else(|| {
            self.snapshots.push(ByteBuf::from(snapshot));
            self.snapshots.len() - 1
        })
    }

    fn tasks(&self, world: &World) -> Result<Vec<Arc<Task>>, String> {
        let mut snapshots: HashMap<(&str, usize), Shared> = HashMap::new();
        let read = |job: &'_ SavedJob| -> Result<Arc<Task>, String> {
            let kind = (world.resource::<JobKinds>().0.iter().find(|kind| kind.name == job.kind))
                .ok_or_else(|| format!("it has a job of the unknown kind `{}`", job.kind))?;
            let snapshot = match snapshots.get(&(kind.name, job.snapshot)) {
                Some(snapshot) => snapshot.clone(),
                None => {
                    let bytes = self.snapshots.get(job.snapshot).ok_or("a snapshot is missing")?;
                    (kind.read_snapshot)(bytes)?
                }
            };
            snapshots.insert((kind.name, job.snapshot), snapshot.clone());
            (kind.read_task)(world.resource::<Jobs>(), &job.input, snapshot)
        };
        self.jobs.iter().map(read).collect()
    }
}

/// The queue, written as [`SavedJobs`]. That is made while writing, where it is allowed to fail.
struct Live<'a>(&'a Jobs);

impl Serialize for Live<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        SavedJobs::of(self.0).map_err(S::Error::custom)?.serialize(out)
    }
}

impl SavedPart for SavedJobs {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        let jobs = world.resource::<Jobs>();
        (jobs.requested > 0 || jobs.capacity != DEFAULT_CAPACITY).then_some(Live(jobs))
    }

    fn check(world: &World, saved: &Self) -> Result<(), String> {
        if !saved.jobs.is_sorted_by(|earlier, later| earlier.id < later.id) {
            return Err("its jobs are out of order".to_owned());
        }
        // A later request would otherwise sort before a saved one, and its result be lost.
        if saved.jobs.iter().any(|job| job.id.number() >= saved.requested) {
            return Err("it has a job that was never requested".to_owned());
        }
        saved.tasks(world).map(drop)
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        let tasks = saved.as_ref().and_then(|saved| saved.tasks(world).ok()).unwrap_or_default();
        let mut jobs = world.resource_mut::<Jobs>();
        jobs.clear();
        jobs.capacity = saved.as_ref().map_or(DEFAULT_CAPACITY, |saved| saved.capacity);
        jobs.requested = saved.as_ref().map_or(0, |saved| saved.requested);
        for (job, task) in saved.iter().flat_map(|saved| &saved.jobs).zip(tasks) {
            jobs.enqueue(job.id, job.owner, task);
        }
    }
}

pub(super) fn follow_clock(_: On<Restored>, clock: Res<SimClock>, mut jobs: ResMut<Jobs>) {
    jobs.now = clock.frame_index();
}

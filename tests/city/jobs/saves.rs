//! Pending jobs in the hash and in saves.

use std::sync::Arc;

use bevy_simloop::commands::Reset;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Snapshot};

use super::{Applied, Rig, Sum, await_depth};

#[test]
fn the_hash_is_the_same_before_and_after_a_job_finishes() {
    let mut rig = Rig::new(2);
    let without = rig.sim.hash();
    rig.hold(1, 64);
    let unfinished = rig.sim.hash();
    rig.release();
    await_depth(&mut rig.sim, 0);
    assert_eq!(rig.sim.hash(), unfinished);
    assert_eq!(unfinished.differences(&without), ["jobs"]);
}

#[test]
fn a_load_runs_pending_jobs_again_each_with_its_own_snapshot() {
    let mut rig = Rig::new(2);
    for base in [100, 200, 100] {
        rig.submit(JobRequest::new(Sum::Quick(1), Arc::new(base)).due_in(20));
    }
    let cancelled = rig.request(Sum::Quick(2), 20);
    rig.sim.run_steps(5).unwrap();
    let save = Snapshot::capture(rig.sim.world()).unwrap();

    let mut loaded = Rig::new(1);
    save.restore(loaded.sim.world_mut()).unwrap();
    assert_eq!(loaded.sim.hash(), rig.sim.hash());
    assert!(loaded.sim.get_mut::<Jobs>().cancel(cancelled), "ids outlive a load");
    loaded.request(Sum::Quick(3), 15);
    loaded.sim.run_steps(15).unwrap();
    assert_eq!(loaded.applied(), [101, 201, 101, 3].map(|sum| (20, Some(sum))));
}

#[test]
fn a_job_from_before_a_load_is_not_taken_for_one_with_its_id() {
    let mut rig = Rig::new(2);
    let save = Snapshot::capture(rig.sim.world()).unwrap();
    let old = rig.hold(1, 10);
    save.restore(rig.sim.world_mut()).unwrap();
    assert_eq!(rig.request(Sum::Quick(2), 10), old);
    rig.release();
    await_depth(&mut rig.sim, 0);
    rig.sim.run_steps(10).unwrap();
    assert_eq!(rig.applied(), [(10, Some(2))]);
}

#[test]
fn a_reset_drops_pending_jobs() {
    let mut rig = Rig::new(2);
    rig.hold(1, 10);
    rig.sim.world_mut().apply_command(Reset).unwrap();
    rig.sim.run_steps(20).unwrap();
    assert_eq!((rig.applied(), rig.sim.get::<Jobs>().pending()), (&[][..], 0));
}

#[test]
fn a_save_with_an_unknown_kind_of_job_is_refused() {
    let mut rig = Rig::new(1);
    rig.request(Sum::Quick(1), 10);
    let mut other = Harness::new();
    other.save_resource::<Applied>("test.applied");
    let save = Snapshot::capture(rig.sim.world()).unwrap();
    let error = save.restore(other.world_mut()).unwrap_err().to_string();
    assert!(error.contains("a job of the unknown kind `test.sum`"), "{error}");
}

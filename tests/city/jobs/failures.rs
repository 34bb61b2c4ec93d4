//! A full queue, cancelling, panics, and owners that are gone.

use std::sync::Arc;

use bevy_simloop::prelude::*;

use super::{Rig, Sum, await_depth};

#[test]
fn the_queue_is_full_until_a_deadline_even_if_every_job_has_finished() {
    let mut rig = Rig::new(2);
    rig.sim.get_mut::<Jobs>().set_capacity(2);
    rig.request(Sum::Quick(1), 3);
    rig.request(Sum::Quick(2), 9);
    await_depth(&mut rig.sim, 0);
    rig.sim.run_steps(2).unwrap();
    let before = rig.sim.hash();
    let refused = rig.sim.get_mut::<Jobs>().request(JobRequest::new(Sum::Quick(3), Arc::new(0)));
    assert_eq!(refused.unwrap_err().to_string(), "the job queue is full, at its limit of 2");
    assert_eq!(rig.sim.hash(), before);

    rig.sim.run_steps(1).unwrap();
    rig.request(Sum::Quick(4), 1);
    rig.sim.run_steps(10).unwrap();
    assert_eq!(rig.applied(), [(3, Some(1)), (4, Some(4)), (9, Some(2))]);
}

#[test]
fn a_cancelled_job_has_no_result_and_holds_nothing_up_whatever_its_progress() {
    let mut rig = Rig::new(2);
    let finished = rig.request(Sum::Quick(1), 5);
    rig.next_started();
    await_depth(&mut rig.sim, 0);
    let running = rig.hold(2, 5);
    let waiting = rig.request(Sum::Quick(3), 5);
    let kept = rig.request(Sum::Quick(4), 5);

    let mut jobs = rig.sim.get_mut::<Jobs>();
    for id in [finished, running, waiting] {
        assert_eq!((jobs.cancel(id), jobs.cancel(id)), (true, false));
    }
    assert_eq!((jobs.pending(), jobs.backlog().depth), (1, 1));
    rig.sim.run_steps(10).unwrap();
    assert_eq!(rig.applied(), [(5, Some(4))]);
    assert_eq!(rig.next_started().0, Sum::Quick(4), "the waiting job never ran");
    assert!(!rig.sim.get_mut::<Jobs>().cancel(kept));
}

#[test]
fn a_job_that_panics_gives_a_failed_result_and_a_fault_on_its_deadline() {
    for threads in [1, 2] {
        let mut rig = Rig::new(threads);
        rig.request(Sum::Panics, 8);
        rig.request(Sum::Quick(1), 8);
        // Nothing is late, so with a worker, that one has survived the panic.
        await_depth(&mut rig.sim, 0);
        rig.sim.run_steps(7).unwrap();
        assert_eq!(rig.sim.get::<Faults>().iter().len(), 0);
        rig.sim.run_steps(1).unwrap();
        assert_eq!(rig.applied(), [(8, None), (8, Some(1))]);
        let faults: Vec<_> = rig.sim.get::<Faults>().iter().collect();
        let [fault] = faults[..] else { panic!("{faults:?}") };
        assert_eq!((&*fault.who, fault.step, fault.count), ("test.sum", 8, 1));
        assert!(fault.message.starts_with("no sum"), "{fault:?}");
    }
}

#[test]
fn a_panic_while_a_result_is_applied_is_a_fault_and_the_next_result_still_lands() {
    let mut rig = Rig::new(1);
    rig.request(Sum::PanicsWhenApplied, 2);
    rig.request(Sum::Quick(1), 2);
    rig.sim.run_steps(2).unwrap();
    assert_eq!(rig.applied(), [(2, Some(1))]);
    assert_eq!(rig.sim.get::<Faults>().iter().next().unwrap().place, "a job's result");
}

#[test]
fn a_result_for_a_despawned_entity_is_dropped() {
    let mut rig = Rig::new(2);
    let owners = [1, 2].map(|number| {
        let owner = rig.sim.world_mut().spawn(SimId::default());
        let (entity, id) = (owner.id(), *owner.get::<SimId>().unwrap());
        rig.submit(JobRequest::new(Sum::Quick(number), Arc::new(0)).owned_by(id));
        entity
    });
    rig.sim.world_mut().despawn(owners[0]);
    rig.sim.world_mut().spawn(SimId::default());
    rig.sim.run_steps(64).unwrap();
    assert_eq!(rig.applied(), [(64, Some(2))]);
    assert_eq!(rig.sim.get::<Faults>().iter().len(), 0);
}

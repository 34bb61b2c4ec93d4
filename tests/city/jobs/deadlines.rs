//! When results land, in which order, and who works them out.

use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_simloop::commands::SetMode;
use bevy_simloop::prelude::*;
use bevy_simloop::{Mode, Stepper};
use crossbeam_channel::bounded;

use super::{Applied, FRAME, PATIENCE, Rig, Sum, await_depth};

#[test]
fn a_result_lands_64_steps_ahead_however_early_it_came() {
    for threads in [1, 4] {
        let mut rig = Rig::new(threads);
        rig.sim.run_steps(5).unwrap();
        let id = rig.submit(JobRequest::new(Sum::Quick(2), Arc::new(40)));
        assert_eq!(id.deadline(), 69);
        await_depth(&mut rig.sim, 0);
        rig.sim.run_steps(63).unwrap();
        assert_eq!((rig.applied(), rig.sim.get::<Jobs>().pending()), (&[][..], 1));
        rig.sim.run_steps(1).unwrap();
        assert_eq!((rig.applied(), rig.sim.get::<Jobs>().pending()), (&[(69, Some(42))][..], 0));
    }
}

#[test]
fn a_step_sees_the_results_that_are_due_in_it_and_no_deadline_is_sooner_than_the_next_step() {
    let mut rig = Rig::new(2);
    rig.sim.add_systems(GameSimulation, |mut jobs: ResMut<Jobs>, applied: Res<Applied>| {
        let seen = Sum::Quick(applied.0.len() as u32);
        jobs.request(JobRequest::new(seen, Arc::new(0)).due_in(0)).unwrap();
    });
    rig.sim.run_steps(4).unwrap();
    assert_eq!(rig.applied(), [(2, Some(0)), (3, Some(1)), (4, Some(2))]);
}

#[test]
fn results_land_in_request_order_whichever_finished_first() {
    let mut rig = Rig::new(3);
    rig.hold(1, 10);
    rig.request(Sum::Quick(2), 10);
    rig.request(Sum::Quick(3), 9);
    await_depth(&mut rig.sim, 1);
    rig.release();
    rig.sim.run_steps(10).unwrap();
    assert_eq!(rig.applied(), [(9, Some(3)), (10, Some(1)), (10, Some(2))]);
}

#[test]
fn results_land_in_editor_steps_too() {
    let mut rig = Rig::new(1);
    rig.request(Sum::Quick(1), 3);
    rig.sim.world_mut().apply_command(SetMode::new(Mode::Editor)).unwrap();
    rig.sim.run_steps(3).unwrap();
    assert_eq!(rig.applied(), [(3, Some(1))]);
}

#[test]
fn workers_of_their_own_take_the_earliest_deadline_first() {
    let mut rig = Rig::new(2);
    rig.hold(0, 500);
    for due_in in [300, 100, 400, 200] {
        rig.request(Sum::Quick(due_in), due_in);
    }
    rig.release();
    for due_in in [100, 200, 300, 400] {
        assert_eq!(rig.next_started(), (Sum::Quick(due_in), "simloop-job-0".to_owned()));
    }
}

#[test]
fn flat_out_a_spare_thread_helps_with_a_late_job() {
    let mut rig = Rig::new(2);
    rig.hold(0, 500);
    rig.request(Sum::Quick(1), 10);
    rig.sim.run_steps(9).unwrap();
    assert!(rig.started.is_empty(), "it is not late yet");
    rig.sim.run_steps(1).unwrap();
    assert_eq!(rig.next_started(), (Sum::Quick(1), "simloop-job-spare".to_owned()));
    assert_eq!(rig.applied(), [(10, Some(1))]);
}

#[test]
fn with_one_thread_the_spare_thread_runs_the_jobs_flat_out_and_paced() {
    let mut rig = Rig::new(1);
    rig.request(Sum::Quick(1), 64);
    rig.sim.run_steps(64).unwrap();
    rig.request(Sum::Quick(2), 64);
    assert_eq!(rig.sim.frames(64, FRAME), 64);
    assert_eq!(rig.applied(), [(64, Some(1)), (128, Some(2))]);
    for number in [1, 2] {
        assert_eq!(rig.next_started(), (Sum::Quick(number), "simloop-job-spare".to_owned()));
    }
}

#[test]
fn with_one_thread_and_no_frame_budget_a_late_job_still_runs() {
    let mut rig = Rig::new(1);
    rig.sim.get_mut::<SimSettings>().frame_budget = Duration::ZERO;
    rig.request(Sum::Quick(1), 5);
    rig.sim.get_mut::<Stepper>().request(5);
    rig.sim.frames(2, FRAME);
    assert_eq!(rig.next_started().0, Sum::Quick(1));
    rig.sim.run_steps(1).unwrap();
    assert_eq!(rig.applied(), [(5, Some(1))]);
}

#[test]
fn a_long_job_holds_up_no_parallel_pass() {
    let mut rig = Rig::new(2);
    // Each batch waits for the other, so the pass needs both of the pool's threads at once.
    rig.sim.add_systems(Tick, |pool: Res<Pool>| {
        let (send, receive) = bounded(0);
        pool.for_each(0..2, |batch| match batch {
            0 => send.send_timeout((), PATIENCE).unwrap(),
            _ => receive.recv_timeout(PATIENCE).unwrap(),
        });
    });
    rig.hold(0, 500);
    rig.sim.run_ticks(3).unwrap();
    assert_eq!(rig.sim.get::<Faults>().iter().len(), 0);
    assert_eq!(rig.sim.get::<Jobs>().backlog().depth, 1);
}

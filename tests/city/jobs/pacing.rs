//! How an unfinished job slows the simulation down, and the figures that say so.

use std::time::Duration;

use bevy_simloop::prelude::*;
use bevy_simloop::{Limit, Stepper};

use super::{FRAME, Rig, Sum, await_depth};

#[test]
fn a_held_job_stops_the_frame_index_one_short_of_its_deadline() {
    for speed in [1.0, 8.0] {
        let mut rig = Rig::new(2);
        rig.sim.get_mut::<SimSpeed>().select(speed).unwrap();
        let deadline = rig.hold(7, 64).deadline();
        rig.sim.frames(600, FRAME);
        assert_eq!(rig.frame_index(), deadline - 1);
        assert_eq!(rig.sim.get::<SimSpeed>().limited_by(), Some(Limit::JobBacklog));
        assert_eq!(Limit::JobBacklog.to_string(), "job backlog");

        rig.release();
        await_depth(&mut rig.sim, 0);
        assert!(rig.sim.frames(120, FRAME) >= 120);
        assert_eq!(rig.applied(), [(deadline, Some(7))]);
        assert_ne!(rig.sim.get::<SimSpeed>().limited_by(), Some(Limit::JobBacklog));
    }
}

#[test]
fn the_speed_falls_by_a_48th_for_each_step_of_slack_under_48() {
    for (slack, share) in [(100, 1.0), (48, 1.0), (36, 0.75), (24, 0.5), (1, 1.0 / 48.0)] {
        let mut rig = Rig::new(2);
        rig.hold(0, slack + 1);
        assert_eq!(rig.sim.frame(Duration::from_millis(10)), 0);
        let owed = rig.sim.get::<SimSpeed>().frame_time();
        assert!((owed - 0.6 * share).abs() < 1e-9, "{owed} with a slack of {slack}");
    }
}

#[test]
fn the_slack_is_that_of_the_earliest_unfinished_job() {
    let mut rig = Rig::new(4);
    rig.hold(0, 40);
    rig.hold(0, 30);
    rig.request(Sum::Quick(0), 5);
    await_depth(&mut rig.sim, 2);
    let backlog = rig.sim.get::<Jobs>().backlog();
    assert_eq!((backlog.slack, backlog.max_depth, backlog.finished), (Some(29), 3, 1));

    rig.release();
    rig.release();
    await_depth(&mut rig.sim, 0);
    let backlog = rig.sim.get::<Jobs>().backlog();
    assert_eq!((backlog.slack, backlog.finished), (None, 3));
    assert!(Duration::ZERO < backlog.mean_latency);
    assert!(backlog.mean_latency <= backlog.max_latency);
}

#[test]
fn exact_steps_wait_for_a_held_job_while_frames_go_on() {
    let mut rig = Rig::new(2);
    rig.hold(7, 10);
    rig.sim.get_mut::<Stepper>().request(20);
    rig.sim.frames(3, FRAME);
    assert_eq!((rig.frame_index(), rig.sim.get::<Stepper>().owed()), (9, 11));
    assert_eq!(rig.sim.get::<SimSpeed>().limited_by(), Some(Limit::JobBacklog));
    rig.release();
    rig.sim.run_steps(0).unwrap();
    assert_eq!((rig.frame_index(), rig.applied()), (20, &[(10, Some(7))][..]));
}

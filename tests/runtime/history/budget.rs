//! The history stays within its budget, and says so when it cannot hold anything.

use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, History, HistoryAppExt, HistoryPlugin};

use super::{frame, order};
use crate::farm::{self, Crop, Sow};
use crate::log;

fn within(bytes: usize, keyframe_every: u64) -> Harness {
    let mut sim = farm::fallow();
    // Ten minutes are then 600 steps.
    sim.insert_resource(SimClock::new(1, 2).with_loading_steps(0));
    sim.add_plugins(HistoryPlugin::with_budget(bytes).keyframe_every(keyframe_every));
    order(&mut sim, Sow { count: 12 });
    sim
}

/// How many steps a seek to `to` runs.
fn steps_to(sim: &mut Harness, counter: &farm::Counter, to: u64) -> u64 {
    let present = sim.get::<History>().newest_frame();
    sim.seek(present).unwrap();
    let before = counter.get();
    sim.seek(to).unwrap();
    counter.get() - before
}

#[test]
fn old_keyframes_thin_out_and_recent_ones_stay() {
    // The farm's commands take less than a quarter of this, so no frame is forgotten.
    let mut sim = within(600_000, 10);
    let (counter, mut hashes) = (farm::Counter::of(&mut sim, GameSimulation), Vec::new());
    for _ in 0..40 {
        sim.run_steps(99).unwrap();
        hashes.push((frame(&sim), sim.hash()));
        assert!(sim.get::<History>().bytes() <= 600_000);
    }
    let history = sim.get::<History>();
    assert!(history.oldest_frame() == 0 && history.keyframes() < 200, "{history:?}");
    for (index, (frame, hash)) in hashes.into_iter().enumerate().rev().step_by(3) {
        let steps = steps_to(&mut sim, &counter, frame);
        assert!(sim.hash() == hash && (index < 34 || steps < 10), "{steps} steps to {frame}");
        assert!(sim.get::<History>().bytes() <= 600_000);
    }
}

#[test]
fn a_flood_of_commands_pushes_the_oldest_frames_out() {
    let mut sim = within(30_000, 1000);
    for _ in 0..60 {
        (0..20).for_each(|_| order(&mut sim, Sow { count: 0 }));
        sim.run_steps(2).unwrap();
        assert!(sim.get::<History>().bytes() <= 30_000);
    }
    let (oldest, present) = (sim.get::<History>().oldest_frame(), sim.hash());
    assert!(oldest > 0 && sim.seek(oldest - 1).is_err());
    sim.seek(oldest).unwrap();
    sim.run_steps(120 - oldest).unwrap();
    assert_eq!(sim.hash(), present);
}

#[test]
fn a_part_that_has_not_changed_is_held_once() {
    let mut sim = farm::bare();
    sim.save_component::<Crop>("crop").add_plugins(HistoryPlugin::default().keyframe_every(10));
    // So many are packed on another thread, which a seek waits for.
    sim.world_mut().spawn_batch((0..5000).map(|index| Crop { height_m: f64::from(index).sqrt() }));
    sim.seek(0).unwrap();
    let one = sim.get::<History>().bytes();
    sim.run_steps(95).unwrap();
    let hash = sim.hash();
    sim.run_steps(3).unwrap();
    sim.seek(95).unwrap();
    let history = sim.get::<History>();
    assert!(history.keyframes() == 10 && history.bytes() < one * 3 / 2, "{one}, {history:?}");
    assert_eq!(sim.hash(), hash);
}

#[test]
fn a_keyframe_that_is_larger_than_the_budget_is_told_of_once() {
    log::start();
    let mut sim = within(500, 10);
    sim.run_steps(45).unwrap();
    let history = sim.get::<History>();
    assert!(history.error().unwrap().contains("more than the budget"), "{:?}", history.error());
    assert_eq!((history.bytes(), history.oldest_frame(), history.newest_frame()), (0, 45, 45));
    assert!(sim.seek(40).unwrap_err().to_string().ends_with("so there is no history"));
    assert_eq!(log::lines_with("more than the budget").len(), 1);

    let refusal = within(0, 10).seek(0).unwrap_err();
    assert_eq!(refusal.to_string(), "the history is turned off");
}

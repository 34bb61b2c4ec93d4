//! A new game warms up, and a loaded one doesn't.

use bevy_simloop::commands::{Pause, Reset, Resume, SetSpeed};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Progress, SaveError, Snapshot, SpeedError};

use crate::farm::{self, Counter, FRAME};

fn progress(sim: &Harness) -> f32 {
    sim.get::<Progress>().get("LoadSimulation")
}

#[test]
fn a_new_game_runs_1024_loading_steps_8_a_frame() {
    let mut sim = Harness::new();
    let (loading, game) =
        (Counter::of(&mut sim, LoadSimulation), Counter::of(&mut sim, GameSimulation));
    sim.get_mut::<SimSettings>().speed = 2.0;
    for frame in 1..=128 {
        assert_eq!(sim.frame(FRAME), 8);
        assert_eq!(progress(&sim), frame as f32 / 128.0);
    }
    assert_eq!((loading.get(), game.get(), sim.get::<TickCounter>().count()), (1024, 0, 0));
    assert_eq!(sim.frame(FRAME), 2);
    assert_eq!((loading.get(), game.get(), progress(&sim)), (1024, 2, 1.0));
}

#[test]
fn while_loading_speed_changes_and_saves_are_refused_and_holds_stop_nothing() {
    let mut sim = Harness::new();
    sim.frame(FRAME);
    assert_eq!(sim.get_mut::<SimSpeed>().select(4.0), Err(SpeedError::Loading));
    assert!(matches!(Snapshot::capture(sim.world()), Err(SaveError::Loading)));
    sim.world_mut().apply_command(Pause).unwrap();
    assert_eq!(sim.frames(200, FRAME), 1016);
    assert_eq!(sim.get::<SimSpeed>().selected_speed(), 1.0);
}

#[test]
fn paused_after_loading_holds_a_new_and_a_loaded_game() {
    let mut sim = Harness::new();
    sim.get_mut::<SimSettings>().paused_after_loading = true;
    assert_eq!(sim.frames(140, FRAME), 1024);
    assert_eq!(sim.get::<Holds>().paused_by(), [Hold::AfterLoading]);
    let save = farm::save(&sim);
    sim.world_mut().apply_command(Resume).unwrap();
    assert_eq!(sim.frame(FRAME), 1);
    farm::load(&mut sim, &save).unwrap();
    assert_eq!(sim.frame(FRAME), 0);
}

#[test]
fn a_loaded_game_has_no_loading_steps_and_fresh_timers_at_the_configured_speed() {
    let save = farm::save(Harness::new().finish_loading());
    for frames_before in [1, 130] {
        let mut sim = Harness::new();
        let loading = Counter::of(&mut sim, LoadSimulation);
        sim.get_mut::<SimSettings>().speed = 3.0;
        sim.frames(frames_before, FRAME / 2);
        let (before, _) = (loading.get(), sim.get_mut::<SimSpeed>().select(7.0));
        farm::load(&mut sim, &save).unwrap();
        let speed = sim.get::<SimSpeed>();
        assert_eq!((speed.frame_time(), speed.smooth_speed(), progress(&sim)), (0.0, 0.0, 1.0));
        assert_eq!((sim.frame(FRAME), loading.get()), (3, before));
    }
}

#[test]
fn a_reset_restores_the_defaults() {
    let new = || {
        let mut sim = Harness::new();
        sim.add_plugins(farm::plugin).start_simulation().unwrap();
        sim
    };
    let mut sim = new();
    sim.world_mut().apply_command(farm::Sow { count: 5 }).unwrap();
    sim.run_steps(100).unwrap();
    sim.world_mut().apply_command(SetSpeed::new(5.0)).unwrap();
    sim.world_mut().apply_command(Reset).unwrap();
    assert_eq!((sim.hash(), progress(&sim)), (new().hash(), 0.0));
    assert_eq!(sim.frames(129, FRAME), 1025);
}

//! Pause is a set of named holds.

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Resume, SetRole, SetSpeed, Step};
use bevy_simloop::prelude::*;
use bevy_simloop::{Clients, HoldRefused, PauseChanged, PauseRequested, Role, every};
use serde_json::json;

use crate::farm::{Counter, FRAME, Notes, bare, note, take_notes};
use crate::log;

#[test]
fn the_world_runs_when_the_last_hold_is_released() {
    let mut sim = bare();
    sim.frame(FRAME);
    sim.world_mut().apply_command(Pause).unwrap();
    sim.get_mut::<Holds>().hold(Hold::Saving).unwrap();
    sim.world_mut().apply_command(SetSpeed::new(0.0)).unwrap();
    let reply = sim.world_mut().apply_command(Resume).unwrap();
    assert_eq!(reply.get("paused_by"), Some(&json!(["saving", "speed 0"])));
    sim.world_mut().apply_command(SetSpeed::new(1.0)).unwrap();
    assert_eq!(sim.frames(10, FRAME), 0);
    assert!(sim.get_mut::<Holds>().release(&Hold::Saving));
    assert_eq!(sim.frame(FRAME), 1, "no time is owed for the pause");
}

#[test]
fn every_change_is_logged_and_raised_with_its_call_site() {
    log::start();
    let mut sim = bare();
    sim.init_resource::<Notes>().add_observer(|it: On<PauseChanged>, mut notes: ResMut<Notes>| {
        assert_eq!(it.caller.file(), file!());
        notes.0.push(format!("{}:{}:{}", it.hold, it.held, it.paused));
    });
    let mut holds = sim.get_mut::<Holds>();
    for hold in [Hold::Saving, Hold::Saving, Hold::Operator] {
        holds.hold(hold).unwrap();
    }
    holds.resume();
    holds.release(&Hold::Saving);
    sim.frame(FRAME);
    let events = "saving:true:true operator:true:true operator:false:true saving:false:false";
    assert_eq!(take_notes(&mut sim), events);
    assert_eq!(log::lines_with(file!()).len(), 4);
    assert_eq!(log::lines_with("`saving`").len(), 2);
}

#[test]
fn a_hold_lands_before_the_next_step_of_a_batch_and_never_splits_one() {
    let mut sim = bare();
    let hold = |mut holds: ResMut<Holds>| holds.hold(Hold::Operator).unwrap();
    sim.add_systems(bevy_app::FixedUpdate, hold.run_if(every(100, 3)));
    let finished = Counter::of(&mut sim, GameSimulation);
    sim.get_mut::<SimSettings>().speed = 8.0;
    assert_eq!((sim.frame(FRAME), finished.get()), (3, 3));
}

#[test]
fn a_change_is_raised_before_the_next_exact_step() {
    let mut sim = bare();
    let hold = |mut holds: ResMut<Holds>| holds.hold(Hold::Saving).unwrap();
    sim.init_resource::<Notes>()
        .add_systems(GameSimulation, (note("step"), hold.run_if(every(100, 2))))
        .add_observer(|_: On<PauseChanged>, mut notes: ResMut<Notes>| notes.0.push("held".into()));
    sim.run_steps(3).unwrap();
    assert_eq!(take_notes(&mut sim), "step step held step");
}

#[test]
fn single_steps_run_only_while_paused() {
    let mut sim = bare();
    let refusal = sim.world_mut().apply_command(Step::new(1)).unwrap_err();
    assert_eq!(refusal.cause(), "the world is running; `pause` it before stepping");
    sim.world_mut().apply_command(Pause).unwrap();
    sim.world_mut().apply_command(Step::new(45)).unwrap();
    assert_eq!((sim.frames(5, FRAME), sim.get::<TickCounter>().count()), (45, 1));
    assert!(sim.get::<Holds>().is_paused());
}

#[test]
fn a_panel_holds_only_a_world_with_no_clients() {
    let (mut sim, panel) = (bare(), Hold::Panel("map".into()));
    sim.get_mut::<Holds>().hold(panel.clone()).unwrap();
    assert_eq!(sim.frame(FRAME), 0);
    let client = sim.get::<Clients>().connect();
    assert_eq!(sim.frame(FRAME), 1);
    assert_eq!(sim.get_mut::<Holds>().hold(panel.clone()), Err(HoldRefused::ClientsConnected));
    drop(client);
    assert_eq!(sim.get_mut::<Holds>().hold(panel), Ok(()));
}

#[test]
fn a_replicas_pause_is_only_a_request() {
    let mut sim = bare();
    sim.init_resource::<Notes>().add_observer(
        |it: On<PauseRequested>, mut notes: ResMut<Notes>| {
            notes.0.push(format!("{}:{}", it.hold, it.held));
        },
    );
    sim.world_mut().apply_command(SetRole::new(Role::Replica)).unwrap();
    let reply = sim.world_mut().apply_command(Pause).unwrap();
    assert_eq!((reply.get("relayed"), sim.frame(FRAME)), (Some(&json!(true)), 1));
    sim.world_mut().apply_command(Resume).unwrap();
    assert_eq!(take_notes(&mut sim), "operator:true operator:false");
}

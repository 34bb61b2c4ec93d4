//! The tick's own controls, and the world's state, mode and role.

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{ControlTick, SetMode, SetRole, SetWorldState};
use bevy_simloop::prelude::*;
use bevy_simloop::{EditorSimulation, Harness, Mode, Role, RunError, TickControl, TickState};
use bevy_simloop::{WorldState, WorldStopped, is_host};

use crate::farm::{Counter, FRAME, Notes, bare, take_notes};

#[test]
fn the_tick_alone_is_paused_resumed_stopped_and_started() {
    let mut sim = bare();
    let ran = Counter::of(&mut sim, Tick);
    let after = |sim: &mut Harness, value| {
        sim.world_mut().apply_command(ControlTick::new(value))?;
        assert_eq!(sim.frames(60, FRAME), 60);
        Ok::<_, InputError>((sim.get::<TickCounter>().count(), ran.get()))
    };
    assert_eq!(after(&mut sim, TickControl::Resume), Ok((2, 2)));
    assert_eq!(after(&mut sim, TickControl::Pause), Ok((2, 2)));
    assert_eq!(after(&mut sim, TickControl::Resume), Ok((4, 4)));
    assert_eq!(after(&mut sim, TickControl::Stop), Ok((4, 4)));
    assert!(after(&mut sim, TickControl::Resume).is_err());
    assert_eq!(after(&mut sim, TickControl::Start), Ok((2, 6)));
}

#[test]
fn a_pause_asked_for_during_a_tick_lands_when_it_ends() {
    let mut sim = bare();
    let pause = |mut tick: ResMut<TickCounter>| tick.control(TickControl::Pause);
    let look = |tick: Res<TickCounter>, mut notes: ResMut<Notes>| {
        notes.0.push(format!("{:?}", tick.state()));
    };
    sim.init_resource::<Notes>().add_systems(Tick, (pause, look).chain());
    sim.run_steps(90).unwrap();
    assert_eq!(take_notes(&mut sim), "Running");
    let tick = sim.get::<TickCounter>();
    assert_eq!((tick.state(), tick.count()), (TickState::Paused, 1));
}

#[test]
fn editor_steps_replace_the_games_and_take_no_simulated_time() {
    let mut sim = bare();
    let editor = Counter::of(&mut sim, EditorSimulation);
    let game = Counter::of(&mut sim, GameSimulation);
    sim.get_mut::<Agenda>().delay(&SimClock::default(), 10, SetMode::new(Mode::Editor));
    sim.run_steps(60).unwrap();
    let clock = sim.get::<SimClock>();
    assert_eq!((game.get(), editor.get(), clock.step(), clock.frame_index()), (10, 50, 10, 60));
    assert_eq!(sim.get::<TickCounter>().count(), 0);
}

#[test]
fn only_a_running_world_steps() {
    let (mut sim, stopped) = (bare(), Counter::default());
    let count = stopped.clone();
    sim.add_observer(move |_: On<WorldStopped>| count.add());
    for (value, hold) in [(WorldState::None, Hold::NoWorld), (WorldState::Joining, Hold::Joining)] {
        sim.world_mut().apply_command(SetWorldState::new(value)).unwrap();
        assert_eq!(sim.frame(FRAME), 0);
        assert_eq!(sim.run_steps(1), Err(RunError::Held(hold)));
    }
    sim.world_mut().apply_command(SetWorldState::new(WorldState::Running)).unwrap();
    assert_eq!((sim.frame(FRAME), stopped.get()), (1, 1));
}

#[test]
fn a_replica_counts_ticks_and_skips_the_hosts_systems() {
    let (mut sim, hosted) = (bare(), Counter::default());
    sim.add_systems(Tick, hosted.system().run_if(is_host));
    sim.run_ticks(1).unwrap();
    sim.world_mut().apply_command(SetRole::new(Role::Replica)).unwrap();
    sim.run_ticks(2).unwrap();
    assert_eq!((sim.get::<TickCounter>().count(), hosted.get()), (3, 1));
}

//! Messages and states that follow steps instead of frames.

use bevy_app::{FixedUpdate, Startup, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, SetMode};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Mode, every};
use bevy_state::prelude::*;
use serde::{Deserialize, Serialize};

use crate::farm::{self, FRAME, Notes, bare, note, take_notes};

#[derive(Message, Serialize, Deserialize)]
struct Ping(u64);

#[derive(Resource, Default)]
struct Seen<const READER: u8>(Vec<u64>);

fn write(clock: Res<SimClock>, mut pings: ResMut<StepMessages<Ping>>) {
    pings.write(Ping(clock.step()));
}

fn read<const READER: u8>(mut pings: StepReader<Ping>, mut seen: ResMut<Seen<READER>>) {
    seen.0.extend(pings.read().map(|ping| ping.0));
}

/// Has a reader on every 16th step, and one on every frame.
fn pinging() -> Harness {
    let mut sim = bare();
    sim.add_step_message::<Ping>("pings")
        .init_resource::<Seen<0>>()
        .init_resource::<Seen<1>>()
        .add_systems(GameSimulation, (write, read::<0>.run_if(every(16, 0))).chain())
        .add_systems(Update, read::<1>);
    sim
}

#[test]
fn no_reader_misses_a_step_message_at_any_speed_or_interval() {
    for (speed, frames) in [(0.125, 1280), (1.0, 160), (8.0, 20)] {
        let mut sim = pinging();
        sim.get_mut::<SimSettings>().speed = speed;
        assert_eq!(sim.frames(frames, FRAME), 160);
        let all: Vec<u64> = (1..=160).collect();
        assert_eq!((&sim.get::<Seen<0>>().0, &sim.get::<Seen<1>>().0), (&all, &all));
    }
}

#[test]
fn messages_from_set_up_reach_every_reader() {
    let mut sim = pinging();
    sim.get_mut::<StepMessages<Ping>>().write(Ping(99));
    sim.add_systems(Startup, write).run_steps(16).unwrap();
    assert_eq!(sim.get::<Seen<0>>().0[..3], [99, 0, 1]);
    assert_eq!(sim.get::<Seen<1>>().0[..3], [99, 0, 1]);
}

#[test]
fn unread_messages_are_saved() {
    let mut first = pinging();
    first.run_steps(20).unwrap();
    for steps_before in [None, Some(7)] {
        let mut second = pinging();
        steps_before.inspect(|&steps| second.run_steps(steps).unwrap());
        farm::load(&mut second, &farm::save(&first)).unwrap();
        second.run_steps(12).unwrap();
        assert_eq!(second.get::<Seen<0>>().0, (17..=32).collect::<Vec<_>>());
    }
}

#[test]
fn a_save_finds_its_readers_among_others_and_in_any_order() {
    let mut first = pinging();
    first.init_resource::<Seen<2>>().add_systems(Tick, read::<2>).run_steps(35).unwrap();
    for steps_before in [None, Some(7)] {
        let mut second = bare();
        second
            .add_step_message::<Ping>("pings")
            .init_resource::<Seen<0>>()
            .init_resource::<Seen<3>>();
        let systems = (write, read::<3>, read::<0>.run_if(every(16, 0)));
        second.add_systems(GameSimulation, systems.chain());
        steps_before.inspect(|&steps| second.run_steps(steps).unwrap());
        second.insert_resource(Seen::<3>::default());
        crate::log::start();
        farm::load(&mut second, &farm::save(&first)).unwrap();
        second.run_steps(13).unwrap();
        assert_eq!(second.get::<Seen<0>>().0, (33..=48).collect::<Vec<_>>());
        assert_eq!(second.get::<Seen<3>>().0, (36..=48).collect::<Vec<_>>());
        assert_eq!(crate::log::lines_with("read<2>, which is gone").len(), 1);
    }
}

#[test]
fn bevys_messages_dont_pile_up_while_no_game_step_runs() {
    let stops: [fn(&mut Harness); 4] = [
        |sim| drop(sim.world_mut().apply_command(Pause)),
        |sim| drop(sim.world_mut().apply_command(SetMode::new(Mode::Editor))),
        |sim| _ = sim.insert_resource(SimClock::default()),
        |sim| sim.get_mut::<SimSettings>().speed = 0.001,
    ];
    for (stop, most) in stops.into_iter().zip([2, 2, 2, 32]) {
        let mut sim = bare();
        stop(&mut sim);
        sim.add_message::<Ping>().add_systems(Update, |mut pings: MessageWriter<Ping>| {
            pings.write(Ping(0));
        });
        sim.frames(100, FRAME);
        assert!((1..=most).contains(&sim.get::<Messages<Ping>>().len()));
    }
}

#[test]
fn bevys_messages_wait_for_a_fixed_reader_in_short_frames() {
    let mut sim = bare();
    sim.add_message::<Ping>().init_resource::<Seen<0>>();
    sim.add_systems(PreSimulation, |mut pings: MessageWriter<Ping>| _ = pings.write(Ping(0)));
    sim.add_systems(FixedUpdate, |mut pings: MessageReader<Ping>, mut seen: ResMut<Seen<0>>| {
        seen.0.extend(pings.read().map(|ping| ping.0));
    });
    assert_eq!(sim.frames(100, FRAME / 10 + std::time::Duration::from_nanos(1)), 10);
    assert_eq!(sim.get::<Seen<0>>().0.len(), 101, "the first frame, which starts the app, too");
}

#[derive(States, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Season {
    #[default]
    Summer,
    Winter,
}

fn seasonal() -> Harness {
    #[derive(States, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq, Hash)]
    struct Other;
    let turn = |mut next: ResMut<NextState<Season>>| next.set(Season::Winter);
    let mut sim = bare();
    sim.init_step_state::<Season>("season")
        .init_step_state::<Other>("other")
        .init_resource::<Notes>()
        .add_systems(OnEnter(Season::Summer), note("thaw"))
        .add_systems(OnExit(Season::Summer), (note("autumn"), || -> () { panic!("storm") }))
        .add_systems(OnEnter(Season::Winter), note("frost"))
        .add_systems(GameSimulation, note("sun").run_if(in_state(Season::Summer)))
        .add_systems(GameSimulation, note("snow").run_if(in_state(Season::Winter)))
        .add_systems(GameSimulation, turn.run_if(every(100, 2)));
    sim
}

#[test]
fn a_step_state_changes_within_a_batch_and_its_hooks_are_guarded() {
    let mut sim = seasonal();
    sim.get_mut::<SimSettings>().speed = 4.0;
    let leaf = sim.world_mut().spawn(DespawnOnExit(Season::Summer)).id();
    assert_eq!(sim.frame(FRAME), 4);
    assert_eq!(take_notes(&mut sim), "thaw sun sun autumn frost snow snow");
    assert!(sim.world().get_entity(leaf).is_err());
    assert_eq!(sim.get::<Faults>().iter().next().unwrap().place, "OnExit(Summer)");
}

#[test]
fn a_waiting_transition_is_saved() {
    let (mut first, mut second) = (seasonal(), seasonal());
    first.run_steps(2).unwrap();
    farm::load(&mut second, &farm::save(&first)).unwrap();
    second.run_steps(1).unwrap();
    assert_eq!(take_notes(&mut second), "autumn frost snow");
}

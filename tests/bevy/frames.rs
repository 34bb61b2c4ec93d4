//! What follows frames: Bevy's messages, removals, delays, sub-apps, and a user interface.

use std::time::Duration;

use bevy_app::{App, AppLabel, SubApp, Update};
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterStep, catch_panic};
use bevy_time::{DelayedCommandsExt, Real, Time};

use crate::checks::*;

#[derive(Message)]
struct Ping;

fn ping(mut pings: MessageWriter<Ping>) {
    pings.write(Ping);
}

fn hear(mut pings: MessageReader<Ping>, mut tally: ResMut<Tally>) {
    tally.add(pings.read().count() as u64);
}

#[test]
fn messages_within_a_step() {
    let sim = works(|app| {
        _ = app.add_message::<Ping>().add_systems(GameSimulation, (ping, hear).chain())
    });
    let mut expected = Tally::default();
    (0..40).for_each(|_| expected.add(1));
    assert_eq!(*sim.get::<Tally>(), expected);
}

#[test]
fn messages_for_a_later_step_are_named() {
    caught("ragged", &["hear in Tick", "Messages<bevy::frames::Ping>"], |app| {
        app.add_message::<Ping>().add_systems(GameSimulation, ping).add_systems(Tick, hear);
    });
}

#[test]
fn removals_are_named() {
    fn mourns(mut gone: RemovedComponents<Crop>, mut tally: ResMut<Tally>) {
        tally.add(gone.read().count() as u64);
    }
    let reap = |crops: ById<Entity>, mut commands: Commands| {
        commands.entity(crops.iter().next().unwrap().1).despawn();
    };
    caught("ragged", &["mourns in Tick", "`RemovedComponents`"], |app| {
        sow(app.add_systems(GameSimulation, reap).add_systems(Tick, mourns), 50);
    });
}

#[test]
fn delayed_commands_are_named() {
    let found = caught("ragged", &["delayed commands"], |app| {
        let later = |mut commands: Commands| _ = commands.delayed().secs(0.1).spawn(Crop(1));
        app.add_systems(GameSimulation, later.run_if(at(1)));
    });
    assert_eq!(found.system, None);
}

#[test]
fn real_time_is_named() {
    caught("ragged", &["Time<bevy_time::real::Real>"], |app| {
        app.add_systems(GameSimulation, |time: Res<Time<Real>>, mut tally: ResMut<Tally>| {
            tally.add(time.elapsed().as_millis() as u64);
        });
    });
}

#[derive(AppLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Render;

fn with_sub_app(extract: fn(&mut World, &mut World)) -> impl Fn(&mut App) {
    move |app| {
        let mut sub_app = SubApp::new();
        sub_app.set_extract(extract);
        app.add_systems(GameSimulation, count).insert_sub_app(Render, sub_app);
    }
}

#[test]
fn sub_apps() {
    let sim =
        works(with_sub_app(|main, own| own.insert_resource(main.resource::<Tally>().clone())));
    assert_eq!(sim.sub_app(Render).world().resource::<Tally>().count, 40);
    caught("ragged", &["a sub-app"], with_sub_app(|main, _| main.resource_mut::<Tally>().add(1)));
}

#[test]
fn a_simulation_in_a_sub_app_is_refused() {
    let refusal = catch_panic(|| _ = SubApp::new().add_plugins(SimLoopPlugins)).unwrap_err();
    assert!(refusal.contains("sub-app") && refusal.contains("SimHandle"), "{refusal}");
}

#[test]
fn a_reader_outside_the_steps_changes_no_hash() {
    fn read(mut numbers: StepReader<u64>, crops: ById<&Crop>) {
        assert!(numbers.read().count() + crops.iter().count() < 100);
    }
    let game = |with_interface: bool| {
        sim(|app| {
            let send = |mut numbers: ResMut<StepMessages<u64>>| numbers.write(1);
            sow(app.add_step_message::<u64>("numbers"), 2);
            if with_interface {
                app.add_systems(Update, (read, read.run_if(|| false)))
                    .add_systems(AfterStep, read)
                    .add_systems(PostSimulation, (read, || -> Result { Err("no font".into()) }))
                    .add_systems(ManagerSlowUpdate, read);
            }
            app.add_systems(GameSimulation, send).add_systems(Tick, read);
        })
    };
    let (mut bare, mut shown) = (game(false), game(true));
    for frame in 0..60 {
        let time = Duration::from_millis(frame % 5 * 10);
        assert_eq!((bare.frame(time), bare.hash()), (shown.frame(time), shown.hash()));
        if frame == 25 {
            load(&bare, &mut shown).unwrap();
            load(&shown, &mut bare).unwrap();
        }
    }
    assert!(bare.get::<TickCounter>().count() > 0);
}

//! Managers start in order, and fail alone.

use bevy_ecs::prelude::*;
use bevy_simloop::commands::{Pause, Release};
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterManagers, FaultPolicy, Managers};

use crate::farm::{Barn, Counter, FRAME, Notes, bare, ms, note, take_notes};
use crate::log;

const A: Manager = Manager("a");
const B: Manager = Manager("b");

#[test]
fn of_41_managers_40_update_every_frame_while_the_tenth_panics() {
    for (logging, policy) in [false, true].into_iter().flat_map(|logging| {
        [FaultPolicy::default(), FaultPolicy::KeepTrying].map(|policy| (logging, policy))
    }) {
        let mut sim = bare();
        if logging {
            sim.set_error_handler(bevy_ecs::error::error);
        }
        sim.insert_resource(policy);
        let updates = (1..=41).map(|number| {
            let (manager, updates) = (Manager(format!("m{number}").leak()), Counter::default());
            let count = updates.system();
            let update = move || if number == 10 { panic!("the tenth") } else { count() };
            sim.add_manager(manager).add_systems(ManagerUpdate, update.in_set(manager));
            updates
        });
        let updates: Vec<Counter> = updates.collect();
        sim.start_simulation().unwrap();
        for frame in 2..=20 {
            sim.frame(FRAME);
            assert_eq!(updates.iter().filter(|it| it.get() == frame).count(), 40);
        }
        let faults: Vec<_> = sim.get::<Faults>().iter().map(|it| (it.manager, it.count)).collect();
        assert_eq!(faults, [(Some("m10"), if policy == FaultPolicy::KeepTrying { 20 } else { 3 })]);
    }
}

#[test]
fn hooks_run_in_the_order_of_the_managers() {
    let mut sim = bare();
    sim.init_resource::<Notes>()
        .add_manager(A)
        .add_manager(Manager("with no systems"))
        .add_manager(B)
        .add_systems(ManagerUpdate, note("after").in_set(AfterManagers))
        .add_systems(ManagerUpdate, (note("b").in_set(B), note("a").in_set(A)))
        .add_systems(ManagerStart, (note("start-a").in_set(A), note("start-b").in_set(B)))
        .add_systems(ManagerAwake, (note("awake-b").in_set(B), note("awake-a").in_set(A)));
    sim.frame(FRAME);
    assert_eq!(take_notes(&mut sim), "awake-a awake-b start-a start-b a b after a b after");
}

#[test]
fn update_goes_on_in_a_pause_and_slow_update_doesnt() {
    let mut sim = bare();
    sim.start_simulation().unwrap();
    let update = Counter::of(&mut sim, ManagerUpdate);
    let slow = Counter::of(&mut sim, ManagerSlowUpdate);
    sim.frames(50, ms(20));
    assert_eq!((update.get(), slow.get()), (50, 10));
    sim.world_mut().apply_command(Pause).unwrap();
    sim.frames(50, ms(20));
    assert_eq!((update.get(), slow.get()), (100, 10));
}

#[test]
fn one_that_fails_to_start_is_quarantined_whole_and_starts_when_released() {
    log::start();
    let mut sim = bare();
    let needs_barn = |_: Res<Barn>, mut notes: ResMut<Notes>| notes.0.push("start-a".into());
    sim.init_resource::<Notes>()
        .add_manager(A)
        .add_manager(B)
        .add_systems(ManagerAwake, note("awake-a").in_set(A))
        .add_systems(ManagerStart, (needs_barn.in_set(A), note("start-b").in_set(B)))
        .add_systems(GameSimulation, (note("a").in_set(A), note("b").in_set(B)).chain());
    sim.frame(FRAME);
    assert_eq!(take_notes(&mut sim), "awake-a start-b b");
    assert_eq!(sim.get::<Managers>().failed(), [A]);
    assert_eq!(log::lines_with("managers loaded"), ["1 managers loaded, 1 failed"]);

    sim.get::<CommandSender>().send(Release::new("a")).unwrap();
    sim.frame(FRAME);
    assert_eq!(take_notes(&mut sim), "b", "it has failed again, before it could step");

    sim.init_resource::<Barn>()
        .world()
        .resource::<CommandSender>()
        .send(Release::new("a"))
        .unwrap();
    sim.frame(FRAME);
    assert_eq!(take_notes(&mut sim), "start-a a b");
    assert_eq!(sim.get::<Managers>().failed(), []);
}

#[test]
fn a_managers_name_releases_its_systems() {
    let mut sim = bare();
    sim.add_manager(A).add_systems(GameSimulation, (|| -> () { panic!("broke") }).in_set(A));
    sim.run_steps(5).unwrap();
    sim.world_mut().apply_command(Release::new("a")).unwrap();
    sim.run_steps(5).unwrap();
    assert_eq!(sim.get::<Faults>().iter().next().unwrap().count, 6);
}

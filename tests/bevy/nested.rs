//! Schedules that a step's system runs, with Bevy's multi-threaded executor.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_simloop::RunError;
use bevy_simloop::commands::Release;
use bevy_simloop::prelude::*;

use crate::checks::*;
use crate::log;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Physics;

fn run_physics(world: &mut World) {
    let _ = world.try_run_schedule(Physics);
}

fn tunnels(clock: Res<SimClock>) {
    assert!(clock.step() < 5, "tunnelled");
}

#[test]
fn systems_in_no_order_get_one() {
    let sim = works(|app| {
        for number in 0..12 {
            // The wait keeps a system from starting, so a free executor would reorder them.
            let slow =
                move || std::thread::sleep(std::time::Duration::from_micros(number % 3 * 40));
            app.add_systems(
                Physics,
                (slow, move |mut tally: ResMut<Tally>| tally.add(number)).chain(),
            );
        }
        app.add_systems(GameSimulation, run_physics);
    });
    assert_eq!(sim.get::<Tally>().count, 480);
}

#[test]
fn a_panic_is_a_fault_of_its_own_system() {
    for one_thread in [false, true] {
        let sim = fails_alike(|app| {
            app.add_systems(Physics, (tunnels, count).chain())
                .add_systems(GameSimulation, run_physics);
            if one_thread {
                app.edit_schedule(Physics, |it| _ = it.set_executor(SingleThreadedExecutor::new()));
            }
        });
        let fault = only_fault(&sim);
        assert_eq!((&*fault.who, &*fault.place), ("bevy::nested::tunnels", "Physics"));
        assert_eq!((fault.count, fault.quarantined, sim.get::<Tally>().count), (3, true, 40));
    }
}

#[test]
fn a_schedule_that_is_lost_all_the_same_halts_the_world() {
    let mut sim = sim(|app| {
        app.add_systems(Physics, count).add_systems(GameSimulation, |world: &mut World| {
            world.schedule_scope(Physics, |world, schedule| {
                schedule.run(world);
                assert!(world.resource::<SimClock>().step() != 2, "tunnelled");
            });
        });
    });
    for step in [2, 3] {
        let hold = Hold::Fault("the schedule Physics".into());
        assert_eq!(
            (sim.run_steps(9), sim.get::<SimClock>().step()),
            (Err(RunError::Held(hold)), step)
        );
        sim.world_mut().apply_command(Release::new("the schedule Physics")).unwrap();
    }
}

#[test]
fn a_schedule_that_frames_run_is_left_alone() {
    let mut sim = sim(|app| {
        app.set_error_handler(bevy_ecs::error::ignore)
            .add_systems(Physics, (|| -> Result { Err("outside".into()) }, count).chain())
            .add_systems(bevy_app::Update, run_physics);
    });
    sim.frames(5, std::time::Duration::ZERO);
    assert_eq!((sim.get::<Faults>().iter().len(), sim.get::<Tally>().count), (0, 6));
}

#[test]
fn a_step_reader_needs_guard_schedule() {
    let build = |app: &mut App| {
        let send = |mut messages: ResMut<StepMessages<u64>>| messages.write(1);
        let read = |mut all: StepReader<u64>, mut tally: ResMut<Tally>| tally.add(all.read().sum());
        app.add_step_message::<u64>("numbers")
            .add_systems(Physics, read)
            .add_systems(GameSimulation, (run_physics, send).chain());
    };
    works(|app| build(app.guard_schedule(Physics)));
    log::start();
    caught("saved", &[], build);
    assert_eq!(log::lines_with("guard_schedule").len(), 1);
}

#[test]
fn a_condition_that_panics_on_any_thread_is_a_fault() {
    fn is_stable() -> bool {
        panic!("tunnelled")
    }
    let sim = fails_alike(|app| {
        // The thread that has run a system evaluates the conditions of the next.
        let slow = || std::thread::sleep(std::time::Duration::from_micros(50));
        app.add_systems(
            Physics,
            (slow, count.run_if(is_stable), slow, count).chain_ignore_deferred(),
        )
        .add_systems(GameSimulation, run_physics);
    });
    let fault = only_fault(&sim);
    assert!(fault.who.ends_with("is_stable") && fault.message.contains(file!()), "{fault:?}");
    assert_eq!((&*fault.place, fault.count, sim.get::<Tally>().count), ("Physics", 40, 40));
}

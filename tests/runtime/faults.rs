//! A fault stays where it is.

use bevy_app::{AppExit, FixedPreUpdate, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_simloop::commands::Release;
use bevy_simloop::prelude::*;
use bevy_simloop::{Activity, Critical, Fault, FaultPolicy, Harness, RunError, run_headless};

use crate::farm::{self, Barn, Counter, Crop, FRAME, Notes, bare, take_notes};
use crate::log;

fn panics() {
    panic!("the pump is dry");
}

fn errs() -> Result {
    Err("the pipe is bent".into())
}

fn only_fault(sim: &Harness) -> &Fault {
    let faults: Vec<_> = sim.get::<Faults>().iter().collect();
    assert_eq!(faults.len(), 1, "{faults:?}");
    faults[0]
}

#[test]
fn a_failing_system_never_starves_those_after_it() {
    let places = [
        (FixedPreUpdate.intern(), 120),
        (FixedUpdate.intern(), 120),
        (GameSimulation.intern(), 120),
        (LoadSimulation.intern(), 1024),
        (Tick.intern(), 4),
    ];
    for (place, runs) in places {
        let (mut sim, after) = (Harness::new(), Counter::default());
        sim.add_systems(place, (panics, errs, after.system()).chain()).run_steps(120).unwrap();
        assert_eq!(after.get(), runs, "{place:?}");
        let faults = sim.get::<Faults>().iter().map(|it| (it.count, it.quarantined));
        assert_eq!(faults.collect::<Vec<_>>(), [(3, true); 2], "{place:?}");
    }
}

#[test]
fn a_fault_names_the_system_schedule_step_and_message_and_is_logged_once() {
    log::start();
    let mut sim = bare();
    sim.insert_resource(FaultPolicy::KeepTrying).add_systems(Tick, panics).run_ticks(10).unwrap();
    let fault = only_fault(&sim);
    assert_eq!((&*fault.who, &*fault.place), ("runtime::faults::panics", "Tick"));
    assert_eq!((fault.step, fault.count, fault.quarantined), (30, 10, false));
    assert!(fault.message.starts_with(concat!("the pump is dry (at ", file!())), "{fault:?}");
    assert_eq!(log::lines_with("the pump is dry").len(), 1);
}

#[test]
fn only_three_failures_running_quarantine_and_a_release_ends_it() {
    let mut sim = bare();
    fn flaky(clock: Res<SimClock>) {
        assert!(clock.step().is_multiple_of(3) && clock.step() < 10);
    }
    sim.add_systems(GameSimulation, flaky).run_steps(11).unwrap();
    assert_eq!((only_fault(&sim).count, only_fault(&sim).quarantined), (8, false));
    sim.run_steps(10).unwrap();
    assert_eq!((only_fault(&sim).count, only_fault(&sim).quarantined), (9, true));

    assert!(sim.world_mut().apply_command(Release::new("laky")).is_err());
    sim.world_mut().apply_command(Release::new("flaky")).unwrap();
    sim.run_steps(10).unwrap();
    assert_eq!((only_fault(&sim).count, only_fault(&sim).quarantined), (12, true));
}

#[test]
fn a_halt_holds_the_world_after_that_step_until_released() {
    for critical in [false, true] {
        let mut sim = bare();
        let breaks = panics.run_if(bevy_simloop::every(100, 5));
        if critical {
            sim.add_systems(GameSimulation, breaks.in_set(Critical));
        } else {
            sim.insert_resource(FaultPolicy::Halt).add_systems(GameSimulation, breaks);
        }
        let hold = Hold::Fault("runtime::faults::panics".into());
        assert_eq!(sim.run_steps(20), Err(RunError::Held(hold)));
        assert_eq!((sim.frames(5, FRAME), sim.get::<SimClock>().step()), (0, 5));
        sim.world_mut().apply_command(Release::new("panics")).unwrap();
        assert_eq!(sim.frames(5, FRAME), 5);
    }
}

#[test]
fn partial_writes_and_queued_commands_stay() {
    let mut sim = bare();
    let half = |mut barn: ResMut<Barn>, mut commands: Commands| {
        barn.coins += 1;
        commands.spawn(SimId::default());
        panics();
    };
    sim.init_resource::<Barn>().add_systems(GameSimulation, half).run_steps(10).unwrap();
    assert_eq!((sim.get::<Barn>().coins, sim.get::<SimIds>().iter().count()), (3, 3));
}

#[test]
fn failures_in_commands_observers_parameters_and_conditions_are_faults_too() {
    #[derive(Event)]
    struct Alarm;
    let cases: [fn(&mut Harness); 5] = [
        |sim| {
            _ = sim.add_systems(FixedUpdate, |mut it: Commands| it.queue(|_: &mut World| panics()))
        },
        |sim| {
            sim.add_observer(|_: On<Alarm>| panics());
            sim.add_systems(FixedUpdate, |mut commands: Commands| commands.trigger(Alarm));
        },
        |sim| _ = sim.add_systems(FixedUpdate, |_: &mut World| panics()),
        |sim| _ = sim.add_systems(FixedUpdate, |_: Res<Barn>| ()),
        |sim| _ = sim.add_systems(FixedUpdate, (|| ()).run_if(|| -> bool { panic!("no answer") })),
    ];
    for (case, failures) in cases.into_iter().zip([3, 3, 3, 3, 10]) {
        let mut sim = bare();
        case(&mut sim);
        let beside = Counter::of(&mut sim, FixedUpdate);
        sim.run_steps(10).unwrap();
        assert_eq!((only_fault(&sim).count, beside.get()), (failures, 10));
    }
}

#[test]
fn a_system_that_bevy_skips_has_not_failed() {
    let mut sim = bare();
    sim.add_systems(GameSimulation, |_: Single<&Crop>| panics()).run_steps(5).unwrap();
    assert_eq!(sim.get::<Faults>().iter().len(), 0);
}

#[test]
fn systems_added_later_and_schedules_of_ones_own_are_guarded() {
    #[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
    struct Substep;
    let (mut sim, after) = (bare(), Counter::default());
    sim.guard_schedule(Substep)
        .add_systems(GameSimulation, |world: &mut World| world.run_schedule(Substep));
    sim.run_steps(1).unwrap();
    sim.add_systems(Substep, (panics, after.system()).chain()).run_steps(5).unwrap();
    assert_eq!((&*only_fault(&sim).place, after.get()), ("Substep", 5));
}

#[test]
fn quarantine_and_a_run_of_failures_are_saved() {
    let new = || {
        let mut sim = bare();
        sim.add_systems(GameSimulation, panics).start_simulation().unwrap();
        sim
    };
    for steps in [2, 5] {
        let (mut first, mut second) = (new(), new());
        first.run_steps(steps).unwrap();
        farm::load(&mut second, &farm::save(&first)).unwrap();
        first.run_steps(1).and_then(|()| second.run_steps(1)).unwrap();
        assert_eq!((only_fault(&second).count, only_fault(&second).quarantined), (3, true));
        assert_eq!(first.hash(), second.hash());
    }
}

#[test]
fn a_per_frame_fault_is_no_part_of_the_state() {
    let (mut sound, mut faulty) = (bare(), bare());
    faulty.add_systems(PostSimulation, panics);
    assert_eq!((sound.frames(5, FRAME), faulty.frames(5, FRAME)), (5, 5));
    assert!(only_fault(&faulty).quarantined);
    assert_eq!(sound.hash(), faulty.hash());
}

#[test]
fn a_schedule_that_cannot_be_built_stops_start_up() {
    fn clashes(_: Query<&mut Crop>, _: Query<&Crop>) {}
    for logging in [false, true] {
        let (mut clash, mut cycle) = (bare(), bare());
        clash.add_systems(FixedUpdate, clashes);
        cycle.add_systems(Tick, (panics.after(errs), errs.after(panics)));
        for (mut sim, schedule, named) in [(clash, "FixedUpdate", "Crop"), (cycle, "Tick", "errs")]
        {
            if logging {
                sim.set_error_handler(bevy_ecs::error::error);
            }
            let Err(RunError::Build(error)) = sim.run_steps(1) else { panic!("it has started") };
            assert!(error.schedule == schedule && error.cause.contains(named), "{error}");
            assert_eq!(run_headless(&mut sim), AppExit::error());
            assert_eq!(sim.get::<SimClock>().frame_index(), 0);
        }
    }
}

#[test]
fn a_schedule_that_breaks_later_ends_the_run() {
    let mut sim = bare();
    sim.add_systems(FixedUpdate, |mut schedules: ResMut<Schedules>, clock: Res<SimClock>| {
        if clock.step() == 5 {
            schedules.add_systems(GameSimulation, |_: ResMut<Barn>, _: Res<Barn>| ());
        }
    });
    assert!(matches!(sim.run_steps(20), Err(RunError::Build(_))));
    assert_eq!((sim.get::<SimClock>().step(), sim.should_exit()), (5, Some(AppExit::error())));
}

#[test]
fn the_running_system_can_be_named() {
    fn looks(activity: Res<Activity>, mut notes: ResMut<Notes>) {
        notes.0.extend(activity.running_system());
    }
    let mut sim = bare();
    sim.init_resource::<Notes>().add_systems(Tick, looks).run_ticks(1).unwrap();
    assert!(take_notes(&mut sim).ends_with("::looks in Tick"));
    assert_eq!(sim.get::<Activity>().running_system(), None);
}

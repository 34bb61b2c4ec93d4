//! Kinds of system, their conditions and their errors.

use bevy_app::App;
use bevy_ecs::error::{BevyError, ErrorHandler, error, ignore, match_severity, panic, warn};
use bevy_ecs::prelude::*;
use bevy_simloop::commands::Release;
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, RunError};

use crate::checks::*;

#[test]
fn piped_exclusive_and_fallible() {
    let sim = works(|app| {
        let step = |clock: Res<SimClock>| clock.step();
        let add = |In(step): In<u64>, mut tally: ResMut<Tally>| tally.add(step);
        let exclusive = |world: &mut World| world.resource_mut::<Tally>().add(1);
        let mild = || -> Result { Err(BevyError::debug("only a remark")) };
        app.add_systems(GameSimulation, (step.pipe(add), exclusive, mild).chain());
    });
    assert_eq!(sim.get::<Tally>().count, 80);
}

#[test]
fn run_conditions() {
    let is_even = |tally: Res<Tally>| tally.digest.is_multiple_of(2);
    let sim = works(|app| {
        app.add_systems(GameSimulation, count.run_if(is_even.or_else(bevy_simloop::every(4, 0))));
    });
    assert!((10..40).contains(&sim.get::<Tally>().count));
}

#[test]
fn conditions_with_a_memory_are_named() {
    caught("saved", &["count in GameSimulation", "`Local`"], |app| {
        let later = |mut tally: ResMut<Tally>| tally.add(1);
        app.add_systems(GameSimulation, (count.run_if(run_once), later).chain());
    });
}

#[test]
fn local_is_named() {
    fn remembers(mut runs: Local<u64>, mut tally: ResMut<Tally>) {
        *runs += 1;
        tally.add(*runs);
    }
    let found = caught("saved", &["`Local`"], |app| {
        app.add_systems(GameSimulation, (count, remembers, count).chain());
    });
    assert!(found.system.unwrap().ends_with("::remembers in GameSimulation"));
}

#[test]
fn change_ticks_are_named() {
    fn greets(new: Query<(), Added<Crop>>, mut tally: ResMut<Tally>) {
        tally.add(new.count() as u64);
    }
    caught("saved", &["greets in", "`Added`"], |app| {
        _ = sow(app.add_systems(GameSimulation, greets), 2)
    });
}

#[test]
fn unsaved_and_non_send_data_is_named() {
    struct Script(u64);
    #[derive(Resource, Default)]
    struct Cache(u64);
    fn runs(mut script: NonSendMut<Script>, mut cache: ResMut<Cache>, mut tally: ResMut<Tally>) {
        (script.0, cache.0) = (script.0 + 1, cache.0 + 1);
        tally.add(script.0 + cache.0);
    }
    let mut found = caught("saved", &["non-send data"], |app| {
        app.insert_non_send(Script(0)).init_resource::<Cache>().add_systems(GameSimulation, runs);
    });
    found.unsaved_inputs.sort();
    let inputs = found.unsaved_inputs.iter().map(|name| name.rsplit("::").next().unwrap());
    assert_eq!(inputs.collect::<Vec<_>>(), ["Cache", "Script"]);
    works(|app| {
        let reads = |script: NonSend<Script>, mut tally: ResMut<Tally>| tally.add(script.0);
        app.insert_non_send(Script(3)).add_systems(GameSimulation, reads);
    });
}

#[test]
fn a_difference_that_heals_shows_at_every_step() {
    let build = |app: &mut App| {
        let flickers = |pool: Res<Pool>, clock: Res<SimClock>, mut tally: ResMut<Tally>| {
            tally.count = if clock.game_steps() == 5 { pool.threads() as u64 } else { 0 };
        };
        app.save_resource::<Tally>("tally").add_systems(GameSimulation, flickers);
        Ok(())
    };
    let verifier = bevy_simloop::Verifier::new(32);
    assert!(verifier.run(build).unwrap().passed());
    assert!(!verifier.every_step(true).run(build).unwrap().agrees());
}

const HANDLERS: [Option<ErrorHandler>; 6] =
    [None, Some(match_severity), Some(panic), Some(error), Some(warn), Some(ignore)];

#[test]
fn a_failing_command_is_a_fault_under_any_handler() {
    #[derive(Event)]
    struct Bell;
    fn queues(failing: fn(&mut Commands)) -> impl Fn(Commands) {
        move |mut commands| {
            failing(&mut commands);
            commands.spawn(Crop(1));
        }
    }
    let cases: [(fn(&mut Commands), &str); 4] = [
        (|commands| commands.queue(|_: &mut World| -> () { panic!("jammed") }), "jammed"),
        (|commands| commands.queue(|_: &mut World| -> Result { Err("jammed".into()) }), "jammed"),
        (|commands| _ = commands.entity(Entity::PLACEHOLDER).insert(Crop(0)), "queued command"),
        (|commands| commands.trigger(Bell), "the observer `bevy::systems"),
    ];
    for (handler, (failing, word)) in
        HANDLERS.into_iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let mut sim = sim(|app| {
            handler.into_iter().for_each(|handler| _ = app.set_error_handler(handler));
            app.add_observer(|_: On<Bell>| -> Result { Err("cracked".into()) });
            app.add_systems(GameSimulation, queues(failing));
        });
        sim.run_steps(5).unwrap();
        let fault = only_fault(&sim);
        assert!(fault.who.contains("queues") && fault.message.contains(word), "{fault:?}");
        assert_eq!((fault.count, fault.quarantined, crops(&sim)), (3, true, vec![1; 3]));
        let theirs = sim.world().get_resource::<bevy_ecs::error::FallbackErrorHandler>();
        assert_eq!(theirs.map(|it| it.0 as usize), handler.map(|it| it as usize));
    }
}

#[test]
fn one_shot() {
    let sim = works(|app| {
        let add =
            app.register_system(|In(number): In<u64>, mut tally: ResMut<Tally>| tally.add(number));
        app.add_systems(GameSimulation, move |mut commands: Commands| {
            commands.run_system_cached(count);
            commands.run_system_with(add, 3);
        });
    });
    assert_eq!(sim.get::<Tally>().count, 80);
}

#[track_caller]
fn assert_halts_at(sim: &mut Harness, step: u64) {
    assert_eq!(sim.run_steps(10), Err(RunError::Held(Hold::Fault("a one-shot system".into()))));
    assert_eq!(sim.get::<SimClock>().step(), step);
    let halt = sim.get::<Faults>().iter().find(|fault| fault.halted).unwrap();
    assert!(halt.message.starts_with("misfire"), "{halt:?}");
}

#[test]
fn a_one_shot_that_panics_halts_the_world() {
    fn misfires(clock: Res<SimClock>) {
        assert!(clock.step() != 3, "misfire");
    }
    let callers: [fn(&mut App); 2] = [
        |app| {
            _ = app.add_systems(GameSimulation, |mut it: Commands| it.run_system_cached(misfires))
        },
        |app| {
            _ = app.add_systems(GameSimulation, |it: &mut World| _ = it.run_system_cached(misfires))
        },
    ];
    for caller in callers {
        let mut sim = sim(caller);
        assert_halts_at(&mut sim, 3);
        sim.world_mut().apply_command(Release::new("a one-shot system")).unwrap();
        assert_halts_at(&mut sim, 4);
    }
    let mut with_input = sim(|app| {
        let misfires = |In(()): In<()>, clock: Res<SimClock>| misfires(clock);
        let misfires = app.register_system(misfires);
        app.add_systems(GameSimulation, move |mut it: Commands| it.run_system_with(misfires, ()));
    });
    assert_halts_at(&mut with_input, 3);
}

#[test]
fn a_one_shot_survives_a_panic_beside_it() {
    let sim = fails_alike(|app| {
        app.add_systems(GameSimulation, |world: &mut World| {
            world.run_system_cached(count).unwrap();
            assert!(world.resource::<SimClock>().step() != 3);
        });
    });
    assert_eq!((sim.get::<Tally>().count, only_fault(&sim).halted), (40, false));
}

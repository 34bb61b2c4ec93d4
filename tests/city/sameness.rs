//! What must not change a city, and what a city must not change.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_simloop::city::{Agent, Cell, City, CityPlan, CityPlugin, SetStreet};
use bevy_simloop::commands::Reset;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{MapViews, report};
use bevy_simloop::{Harness, Snapshot, verify};

use crate::town::{blocks, empty, map, set_street, town};

#[test]
fn a_city_with_closures_and_a_short_queue_passes_verify() {
    let verdict = verify(240, |app| {
        app.insert_resource(SimClock::default().with_loading_steps(40)).add_plugins(CityPlugin);
        let world = app.world_mut();
        world.resource_mut::<Jobs>().set_capacity(40);
        CityPlan::new(blocks(), 90).with_steps_per_cell(4).build(world)?;
        for tick in 0..8 {
            let command = SetStreet::new(Cell::new(5, tick as u32 % 3 * 5), tick % 2 == 1);
            world.resource_mut::<Agenda>().at_tick(tick, command);
        }
        Ok(())
    });
    let verdict = verdict.unwrap();
    assert!(verdict.passed(), "{verdict}");
    let parts: Vec<_> =
        verdict.hash.parts().map(|it| it.0).filter(|it| it.contains("city")).collect();
    assert_eq!(parts, ["city.agent", "city.countdown", "city.errand", "city.state"]);
}

#[test]
fn a_crowd_that_is_split_over_threads_and_tables_walks_as_on_one() {
    #[derive(Component)]
    struct Hat;
    let run = |threads, hat_every| {
        let plan = CityPlan::new(map(&["...", "..."]), 40_000).with_deadline_steps(2);
        let mut sim = town(threads, plan.with_steps_per_cell(4));
        let hats: Vec<_> =
            sim.get::<SimIds>().iter().step_by(hat_every).map(|it| (it.1, Hat)).collect();
        sim.world_mut().insert_batch(hats);
        sim.run_steps(12).unwrap();
        assert!(sim.get::<City>().trips() > 5000);
        sim.hash()
    };
    assert_eq!(run(4, 9), run(1, usize::MAX));
}

#[test]
fn the_seed_decides_the_city() {
    let run = |seed| {
        let mut sim = empty(1);
        sim.insert_resource(Random::new(seed));
        CityPlan::new(blocks(), 20).build(sim.world_mut()).unwrap();
        sim.run_steps(20).unwrap();
        sim.hash()
    };
    let differences = run(1).differences(&run(2));
    assert!(["city.agent", "city.errand"].iter().all(|it| differences.contains(&it.to_string())));
}

#[test]
fn a_save_with_searches_on_two_versions_of_the_map_goes_on_in_an_app_that_had_no_city() {
    let mut sim = town(2, CityPlan::new(blocks(), 200));
    sim.run_steps(8).unwrap();
    set_street(&mut sim, [5, 5], false);
    sim.run_steps(8).unwrap();
    assert_eq!(sim.get::<Jobs>().pending(), 200);

    let mut loaded = empty(1);
    loaded.run_steps(3).unwrap();
    Snapshot::capture(sim.world()).unwrap().restore(loaded.world_mut()).unwrap();
    for sim in [&mut sim, &mut loaded] {
        sim.run_steps(300).unwrap();
    }
    assert!(loaded.get::<City>().blocked() > 0);
    assert_eq!(loaded.hash(), sim.hash());
}

#[test]
fn without_a_city_the_plugin_adds_no_system_and_no_state_or_reading() {
    let mut bare = Harness::new();
    bare.insert_resource(Pool::new(1)).insert_resource(SimClock::default().with_loading_steps(0));
    bare.run_steps(40).unwrap();
    let expected = (bare.hash(), report(bare.world()));

    let mut reset = town(1, CityPlan::new(blocks(), 20));
    reset.run_steps(100).unwrap();
    reset.world_mut().apply_command(Reset).unwrap();
    for (mut sim, systems) in [(empty(1), 0), (reset, 1)] {
        sim.run_steps(40).unwrap();
        assert_eq!((sim.hash(), report(sim.world())), expected);
        assert_eq!(MapViews::of(sim.world()).count(), 0);
        assert_eq!(sim.get_schedule(GameSimulation).unwrap().systems_len(), systems);
        // An app refuses a save with state that it doesn't know.
        Snapshot::capture(sim.world()).unwrap().restore(bare.world_mut()).unwrap();
        assert_eq!(bare.hash(), expected.0);
    }
}

#[test]
fn a_disabled_agent_stands_still() {
    fn doze(world: &mut World) {
        let step = world.resource::<SimClock>().step();
        let first = world.resource::<SimIds>().iter().next().unwrap().1;
        match step {
            10 => _ = world.entity_mut(first).insert(Disabled),
            150 => _ = world.entity_mut(first).remove::<Disabled>(),
            _ => {}
        }
    }
    let build = |app: &mut bevy_app::App| {
        app.insert_resource(SimClock::default().with_loading_steps(0)).add_plugins(CityPlugin);
        app.add_systems(bevy_app::FixedUpdate, doze);
        let plan = CityPlan::new(blocks(), 5).with_steps_per_cell(1).with_deadline_steps(20);
        Ok(plan.build(app.world_mut())?)
    };
    let verdict = verify(240, build).unwrap();
    assert!(verdict.passed(), "{verdict}");

    let mut sim = Harness::new();
    build(&mut sim).unwrap();
    let mut place_after = |steps| {
        sim.run_steps(steps).unwrap();
        let first = sim.get::<SimIds>().iter().next().unwrap().1;
        sim.world().get::<Agent>(first).unwrap().at()
    };
    let asleep_at = place_after(10);
    assert!((0..139).all(|_| place_after(1) == asleep_at));
    assert!((0..90).any(|_| place_after(1) != asleep_at));
}

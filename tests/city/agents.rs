//! An agent's round: pick a goal, ask, wait, walk.

use bevy_ecs::prelude::*;
use bevy_simloop::city::{Agent, Cell, City, CityPlan, CityPlugin, CitySystems, Errand};
use bevy_simloop::commands::{SetRole, SetWorldState};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Preview, Role, WorldState};

use crate::town::{agents, blocks, empty, is_waiting, is_walking, map, step_until, town};

#[test]
fn an_agent_waits_for_the_deadline_and_then_walks_each_cell_of_its_path_at_its_pace() {
    let mut sim = town(2, CityPlan::new(blocks(), 0).with_deadline_steps(20));
    let who = sim.world_mut().spawn(Agent::new(Cell::new(0, 0)).with_steps_per_cell(10)).id();
    let mut diagonals = 0;
    for trip in 1..=4 {
        step_until(&mut sim, who, |_, errand| is_waiting(errand));
        assert_eq!(step_until(&mut sim, who, |_, errand| is_walking(errand)), 20);
        let Errand::Walking { path, .. } = agents(&sim).remove(0).1 else { unreachable!() };
        for (from, to) in path.cells().zip(path.cells().skip(1)) {
            assert_eq!(agents(&sim)[0].0.at(), to);
            let took = step_until(&mut sim, who, |it, errand| it.at() != to || !is_walking(errand));
            let diagonal = from.x != to.x && from.y != to.y;
            diagonals += u32::from(diagonal);
            assert_eq!(took, if diagonal { 14 } else { 10 });
        }
        assert_eq!((agents(&sim)[0].0.at(), sim.get::<City>().trips()), (path.goal(), trip));
    }
    assert!(diagonals > 0);
}

#[test]
fn each_step_one_bucket_in_16_picks_its_goals() {
    let mut sim = town(1, CityPlan::new(blocks(), 160));
    for step in 1..=16 {
        sim.run_steps(1).unwrap();
        assert_eq!(sim.get::<Jobs>().pending(), 10 * step);
    }
}

#[test]
fn loading_steps_warm_the_city_up() {
    let mut sim = Harness::new();
    sim.add_plugins(CityPlugin);
    CityPlan::new(blocks(), 100).build(sim.world_mut()).unwrap();
    sim.finish_loading();
    assert_eq!(sim.get::<SimClock>().game_steps(), 0);
    assert!(agents(&sim).iter().filter(|(_, errand)| is_walking(errand)).count() > 50);
    assert!(sim.get::<City>().trips() > 100);
    assert_eq!(sim.get::<City>().failed(), 0);
}

#[test]
fn a_goal_out_of_reach_is_a_failed_trip_and_the_agent_picks_another() {
    let mut sim = town(1, CityPlan::new(map(&["..@.."]), 0));
    sim.world_mut().spawn(Agent::new(Cell::new(0, 0)));
    sim.run_steps(2000).unwrap();
    let city = sim.get::<City>();
    assert!(city.failed() > 3 && city.trips() > 3, "{city:?}");
    assert!(agents(&sim)[0].0.at().x < 2);
}

#[test]
fn agents_start_in_every_large_district_and_seldom_in_a_sealed_yard() {
    let row = format!("{0}@{0}@.", ".".repeat(20));
    let homes = agents(&town(1, CityPlan::new(map(&[&row]), 4100)));
    let within = |from, to| homes.iter().filter(|it| (from..to).contains(&it.0.at().x)).count();
    // An even spread would put 100 in the yard.
    assert!(within(0, 20) > 1800 && within(21, 41) > 1800 && within(42, 43) < 30);
}

#[test]
fn with_a_full_queue_agents_get_their_paths_in_the_order_that_they_asked() {
    let mut sim = town(2, CityPlan::new(blocks(), 64).with_steps_per_cell(1));
    sim.get_mut::<Jobs>().set_capacity(16);
    sim.run_steps(16).unwrap();
    assert_eq!((sim.get::<Jobs>().pending(), sim.get::<City>().queued()), (14, 50));

    let mut served = Vec::new();
    for _ in 0..5 * 64 {
        sim.run_steps(1).unwrap();
        let walkers = agents(&sim).into_iter().enumerate().filter(|(_, it)| is_walking(&it.1));
        let new: Vec<_> = walkers.map(|it| it.0).filter(|it| !served.contains(it)).collect();
        served.extend(new);
    }
    // The index is the id less 1, so the buckets' turns go by its remainder.
    assert_eq!(served.len(), 64);
    assert!(served.chunk_by(|a, b| a % 16 == b % 16).count() < 32, "{served:?}");
    assert_eq!(served[..4], [0, 16, 32, 48]);
    assert_eq!(served[62..], [47, 63]);
}

#[test]
fn agents_can_be_despawned_or_moved_at_any_point_of_their_round() {
    let mut sim = town(2, CityPlan::new(blocks(), 60).with_steps_per_cell(2));
    let all: Vec<Entity> = sim.get::<SimIds>().iter().map(|(_, entity)| entity).collect();
    for pair in all.chunks(2) {
        sim.run_steps(7).unwrap();
        sim.world_mut().despawn(pair[0]);
        sim.world_mut().entity_mut(pair[1]).insert(Agent::new(Cell::new(21, 16)));
    }
    let before = sim.get::<City>().trips();
    for _ in 0..600 {
        sim.run_steps(1).unwrap();
        assert!(agents(&sim).iter().all(|(agent, _)| sim.get::<City>().map().is_open(agent.at())));
    }
    assert!(sim.get::<City>().trips() > before + 30);
    assert_eq!(sim.get::<Faults>().iter().len(), 0);
}

#[test]
fn change_detection_sees_the_agents_that_moved_and_few_others() {
    #[derive(Resource, Default)]
    struct Seen(Vec<Cell>);
    fn note(changed: ById<&Agent, Changed<Agent>>, mut seen: ResMut<Seen>) {
        seen.0 = changed.iter().map(|(_, agent)| agent.at()).collect();
    }
    let mut sim = town(1, CityPlan::new(blocks(), 200));
    sim.init_resource::<Seen>().add_systems(GameSimulation, note.after(CitySystems));
    sim.run_steps(100).unwrap();
    let before = agents(&sim);
    sim.run_steps(1).unwrap();
    let after = agents(&sim).into_iter().zip(before).map(|(new, old)| (new.0.at(), old.0.at()));
    let moved: Vec<Cell> = after.filter(|(new, old)| new != old).map(|it| it.0).collect();
    assert!(!moved.is_empty());
    assert_eq!(sim.get::<Seen>().0, moved);
}

#[test]
fn a_preview_and_the_agents_of_a_replica_stand_still() {
    let mut sim = town(1, CityPlan::new(blocks(), 0));
    let preview = sim.world_mut().spawn((Preview, Agent::new(Cell::new(0, 0)))).id();
    sim.run_steps(100).unwrap();
    assert_eq!(sim.world().get(preview), Some(&Errand::Idle));

    sim.world_mut().spawn(Agent::new(Cell::new(0, 0)));
    sim.world_mut().apply_command(SetRole::new(Role::Replica)).unwrap();
    sim.run_steps(100).unwrap();
    assert_eq!(agents(&sim)[0].1, Errand::Idle);
}

#[test]
fn stopping_the_world_clears_the_city_and_another_can_follow() {
    let mut sim = town(2, CityPlan::new(blocks(), 50));
    sim.run_steps(30).unwrap();
    sim.world_mut().apply_command(SetWorldState::new(WorldState::None)).unwrap();
    assert!(agents(&sim).is_empty() && !sim.world().contains_resource::<City>());

    sim.world_mut().apply_command(SetWorldState::new(WorldState::Running)).unwrap();
    CityPlan::new(map(&["...."]), 3).build(sim.world_mut()).unwrap();
    sim.run_steps(300).unwrap();
    assert!(sim.get::<City>().trips() > 0 && sim.get::<City>().failed() == 0);
    let again = CityPlan::new(blocks(), 1).build(sim.world_mut()).unwrap_err();
    assert_eq!(again.to_string(), "the world has a city already");
}

#[test]
fn a_city_cannot_be_built_from_the_schedule_that_would_run_it() {
    let mut sim = empty(1);
    sim.add_systems(GameSimulation, |world: &mut World| -> Result {
        Ok(CityPlan::new(blocks(), 1).build(world)?)
    });
    sim.run_steps(1).unwrap();
    let fault = sim.get::<Faults>().iter().next().unwrap();
    assert!(fault.message.contains("is built between steps"), "{fault:?}");
    assert!(agents(&sim).is_empty());
}

//! `set-street`, and what walkers do about it.

use bevy_ecs::prelude::*;
use bevy_simloop::Harness;
use bevy_simloop::city::{Agent, Cell, City, CityPlan, Errand};
use bevy_simloop::prelude::*;
use serde_json::json;

use crate::town::{
    agents, blocks, empty, is_waiting, is_walking, map, set_street, step_until, town,
};

const RING: [&str; 3] = [".............", ".@@@@@@@@@@@.", "............."];

/// One agent on [`RING`], who has just asked for a way along its own row. Also returns a cell
/// in the middle of that way, and the goal.
fn commuter() -> (Harness, Entity, [u32; 2], Cell) {
    let mut sim = town(2, CityPlan::new(map(&RING), 0));
    let who = sim.world_mut().spawn(Agent::new(Cell::new(0, 0)).with_steps_per_cell(4)).id();
    step_until(&mut sim, who, |agent, errand| {
        let far_along = |goal: Cell| goal.y == agent.at().y && goal.x.abs_diff(agent.at().x) >= 6;
        is_waiting(errand) && errand.goal().is_some_and(far_along)
    });
    let (agent, errand) = agents(&sim).remove(0);
    let goal = errand.goal().unwrap();
    (sim, who, [u32::midpoint(agent.at().x, goal.x), goal.y], goal)
}

fn counts(sim: &Harness) -> [u64; 3] {
    [City::trips, City::failed, City::blocked].map(|count| count(sim.get()))
}

#[test]
fn a_walker_whose_way_is_closed_asks_again_and_takes_the_detour() {
    let (mut sim, who, middle, goal) = commuter();
    step_until(&mut sim, who, |_, errand| is_walking(errand));
    let [trips, ..] = counts(&sim);
    set_street(&mut sim, middle, false);
    assert_eq!(step_until(&mut sim, who, |_, errand| is_waiting(errand)), 4);
    assert_eq!(agents(&sim)[0].1.goal(), Some(goal));
    step_until(&mut sim, who, |agent, _| agent.at().y == 2 - goal.y);
    step_until(&mut sim, who, |_, errand| !is_walking(errand));
    assert_eq!((agents(&sim)[0].0.at(), counts(&sim)), (goal, [trips + 1, 0, 1]));
}

#[test]
fn a_search_sees_the_map_of_the_step_that_asked() {
    // The street closes after the request, so the path still leads through it.
    let (mut sim, _, middle, _) = commuter();
    set_street(&mut sim, middle, false);
    sim.run_steps(63).unwrap();
    assert_eq!(counts(&sim)[2], 0);
    sim.run_steps(1).unwrap();
    assert_eq!(counts(&sim)[2], 1);

    // It opens after the second request, so that one's path still goes round.
    set_street(&mut sim, middle, true);
    sim.run_steps(64).unwrap();
    let Errand::Walking { path, .. } = agents(&sim).remove(0).1 else { panic!("no path") };
    assert!(!path.cells().any(|cell| cell == middle.into()), "{path:?}");
}

#[test]
fn closures_that_are_elsewhere_or_undone_disturb_nobody() {
    for times in [1, 40] {
        let (mut sim, who, middle, goal) = commuter();
        step_until(&mut sim, who, |_, errand| is_walking(errand));
        for open in [false, true].repeat(times) {
            set_street(&mut sim, middle, open);
        }
        set_street(&mut sim, [6, 2 - goal.y], false);
        step_until(&mut sim, who, |_, errand| !is_walking(errand));
        assert_eq!((agents(&sim)[0].0.at(), counts(&sim)[2]), (goal, 0));
    }
}

#[test]
fn a_trip_whose_goal_is_closed_fails() {
    let (mut sim, who, _, goal) = commuter();
    let [trips, ..] = counts(&sim);
    set_street(&mut sim, goal.into(), false);
    sim.run_steps(128).unwrap();
    assert_eq!(counts(&sim), [trips, 1, 1]);
    step_until(&mut sim, who, |_, errand| is_walking(errand));
}

#[test]
fn an_agent_on_a_closed_cell_steps_aside_or_waits_until_it_can() {
    let mut sim = town(1, CityPlan::new(map(&[".@."]), 0));
    let who = sim.world_mut().spawn(Agent::new(Cell::new(0, 0))).id();
    set_street(&mut sim, [0, 0], false);
    set_street(&mut sim, [2, 0], false);
    sim.run_steps(200).unwrap();
    assert_eq!((agents(&sim).remove(0).1, counts(&sim)), (Errand::Idle, [0; 3]));
    set_street(&mut sim, [1, 0], true);
    assert!(step_until(&mut sim, who, |agent, _| agent.at() == Cell::new(1, 0)) <= 16);
}

#[test]
fn under_seeded_edits_nobody_enters_a_closed_cell_or_cuts_a_corner() {
    let mut sim = town(2, CityPlan::new(blocks(), 100).with_steps_per_cell(3));
    let (mut dice, mut moves) = (Random::new(1).stream("edits").clone(), 0);
    for step in 0..900 {
        // Now and then, more at once than the city remembers one by one.
        for _ in 0..if step % 100 == 99 { 120 } else { u32::from(step % 3 == 0) } {
            let at = [dice.below(22) as u32, dice.below(17) as u32];
            set_street(&mut sim, at, dice.below(4) > 0);
        }
        let before = agents(&sim);
        sim.run_steps(1).unwrap();
        let map = sim.get::<City>().map();
        for ((old, _), (new, _)) in before.iter().zip(agents(&sim)) {
            let (from, to) = (old.at(), new.at());
            let steps_aside = !map.is_open(from) && map.is_open(to);
            assert!(from == to || map.can_move(from, to) || steps_aside, "{from} to {to}");
            moves += u32::from(from != to);
        }
    }
    assert!(moves > 2000 && counts(&sim).iter().all(|&count| count > 10), "{:?}", counts(&sim));
}

#[test]
fn a_refused_or_needless_set_street_changes_nothing() {
    let mut sim = town(1, CityPlan::new(map(&RING), 5));
    let before = sim.hash();
    let command = |at| json!({ "do": "set-street", "at": at, "open": true });
    for (at, message) in [
        (json!([13, 0]), "at: [13, 0] is outside the street map, which is 13 by 3"),
        (json!([-1, 0]), "at: [-1, 0] is outside the street map"),
        (json!([1, 1, 2]), "at: a city has only deck 0, not 2"),
        (json!([1]), "at: expected a position, such as `[3, 7]`"),
    ] {
        assert_eq!(sim.world_mut().apply_command(command(at)).unwrap_err().to_string(), message);
    }
    let reply = sim.world_mut().apply_command(command(json!([0, 0, 0]))).unwrap();
    assert_eq!((reply.get("changed"), sim.hash()), (Some(&json!(false)), before));

    let refused = empty(1).world_mut().apply_command(command(json!([0, 0])));
    assert_eq!(refused.unwrap_err().to_string(), "there is no city");
}

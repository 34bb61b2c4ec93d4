//! Walkers: their pace, doors and hatches, locks and costs, and their sameness.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::*;
use bevy_simloop::{Harness, HistoryAppExt, HistoryPlugin, verify};
use serde_json::{Value, json};

use crate::random::{Designer, NAMES, to_toml};
use crate::rig::{Heard, Rig, add_station, deck, row};

const CREW: &str = "thing = [{ kind = 'crew', name = 'c', at = [1, 1] }]";
/// Two ways from `[1, 1]` to `[7, 1]`: along the top in 6 cells, and round the bottom in 10.
const LOOP: [&str; 5] = ["#########", "#.......#", "#.#####.#", "#.......#", "#########"];

fn listen(app: &mut App) {
    Heard::<Arrived>::listen(app);
    Heard::<NoWay>::listen(app);
}

fn walk(rig: &mut Rig, to: Value) -> bool {
    let reply = rig.world_mut().apply_command(json!({ "do": "walk", "name": "c", "to": to }));
    reply.unwrap().get("reachable").unwrap().as_bool().unwrap()
}

fn at(rig: &Rig) -> [i32; 3] {
    serde_json::from_value(rig.read("c.at")).unwrap()
}

fn tile(rig: &Rig, at: impl Into<Pos>) -> char {
    rig.get::<Atmosphere>().tile(at.into()).glyph()
}

/// Runs until the walk ends. Returns each cell that it was in, and whether it arrived.
fn follow(rig: &mut Rig) -> (Vec<[i32; 3]>, bool) {
    let mut cells = vec![at(rig)];
    while rig.read("c.walking") == true {
        cells.push(at(rig.ticks(1)));
        assert!(cells.len() < 200, "{cells:?}");
    }
    cells.dedup();
    let (arrivals, no_ways) = (Heard::<Arrived>::take(rig), Heard::<NoWay>::take(rig));
    assert_eq!(arrivals.len() + no_ways.len(), 1, "{arrivals:?} {no_ways:?}");
    (cells, no_ways.is_empty())
}

#[test]
fn a_walker_covers_its_speed_and_is_drawn_without_a_jump() {
    let mut sim = Harness::new();
    sim.add_plugins((StationPlugin, listen));
    Scenario::parse("row.toml", row(&".".repeat(15), "")).unwrap().set_up(sim.world_mut()).unwrap();
    let thing =
        sim.world_mut().spawn_thing([1, 1], (Sensor::default(), Walker::to([15, 1]))).unwrap();
    let mut xs = Vec::new();
    while sim.get::<Heard<Arrived>>().0.is_empty() {
        sim.run_steps(1).unwrap();
        let (walker, place) = sim.world().entity(thing).components::<(&Walker, &Place)>();
        xs.push(walker.position(place, sim.get())[0]);
        assert!((xs[xs.len() - 1] - f64::from(place.0.x)).abs() < 0.86 && xs.len() < 2000);
    }
    let strides = xs.windows(2).map(|pair| pair[1] - pair[0]).filter(|&stride| stride.abs() > 1e-9);
    // 28 m at 1.4 m/s are 1,200 steps.
    assert!(strides.clone().all(|stride| (stride - 0.7 / 60.0).abs() < 1e-9));
    assert_eq!((strides.count(), xs[0], xs[xs.len() - 1]), (1200, 1.0, 15.0));
    assert_eq!(sim.get::<Heard<Arrived>>().0[0].at, Pos::new(15, 1, 0));
}

#[test]
fn a_walker_shuts_the_doors_that_it_opened_and_breathes_the_air_where_it_is() {
    let keys = format!(
        "{CREW}\nfill = [{{ from = [5, 1], to = [20, 1], air = {{ mix = {{ n2 = 1 }} }} }}]"
    );
    for speed in [1.4, 1e30] {
        let mut rig = Rig::with(&row(".O.D................", &keys), &listen);
        rig.send(json!({ "do": "set", "name": "c", "speed_m_per_s": speed })).ticks(1);
        assert!(rig.read("c.harmed_by").is_null() && walk(&mut rig, json!([20, 1])));
        let mut was_open = false;
        while rig.read("c.walking") == true {
            let is_open = tile(rig.ticks(1), [4, 1]) == 'O';
            assert!(speed > 2.0 || is_open == (at(&rig)[0] == 4));
            was_open |= is_open;
        }
        assert!(was_open && rig.read("c.harmed_by") == "o2");
        assert_eq!([tile(rig.ticks(1), [2, 1]), tile(&rig, [4, 1])], ['O', 'D']);
    }
}

#[test]
fn a_diagonal_between_two_doors_opens_the_cheaper_and_never_a_forbidden_one() {
    for (dear, cheap) in [([2, 1], [1, 2]), ([1, 2], [2, 1])] {
        let mut rig = Rig::with(&deck(&["####", "#.D#", "#D.#", "####"], CREW), &listen);
        rig.send(json!({ "do": "set-cost", "from": dear, "cost": 65535 }));
        walk(&mut rig, json!([2, 2]));
        let doors = Vec::from_iter((0..10).map(|_| (tile(rig.ticks(1), dear), tile(&rig, cheap))));
        assert!(doors.contains(&('D', 'O')) && doors.iter().all(|both| both.0 == 'D'), "{doors:?}");
        assert_eq!(follow(&mut rig), (vec![[2, 2, 0]], true));

        rig.send(json!({ "do": "set-cost", "from": cheap, "cost": 65535 }));
        walk(&mut rig, json!([1, 1]));
        assert_eq!(follow(&mut rig), (vec![[2, 2, 0]], false));
    }
}

#[test]
fn a_goal_that_moves_in_every_tick_is_followed() {
    let mut rig = Rig::with(&row(&".".repeat(21), CREW), &listen);
    for tick in 0..40 {
        walk(rig.ticks(1), json!([20 + tick % 2, 1]));
    }
    assert!(at(&rig)[0] > 12, "{:?}", at(&rig));
    assert_eq!(follow(&mut rig).0.last(), Some(&[21, 1, 0]));
}

#[test]
fn a_goal_that_comes_toward_a_walker_is_met_half_way() {
    let mut rig = Rig::with(&row(&".".repeat(40), CREW), &listen);
    for x in (1..=40).rev() {
        walk(rig.ticks(2), json!([x, 1]));
    }
    // On its first route it would be at 28 by now, and on its way to 40.
    assert!(at(&rig)[0] < 16, "{:?}", at(&rig));
}

#[test]
fn a_door_stays_open_on_one_who_stands_in_it_until_it_is_shut_or_they_die() {
    let shut = json!({ "do": "set-tile", "at": [2, 1], "tile": "D" });
    for ending in [shut, json!({ "do": "set", "name": "c", "health": 0 })] {
        let mut rig = Rig::new(&row(".D.", CREW));
        walk(&mut rig, json!([2, 1]));
        assert_eq!(tile(rig.ticks(20), [2, 1]), 'O');
        assert_eq!(tile(rig.send(ending).ticks(2), [2, 1]), 'D');
    }
}

#[test]
fn a_locked_door_is_a_wall_until_it_is_unlocked_opened_or_rebuilt() {
    let lock = json!({ "do": "lock-door", "at": [2, 1] });
    let set = |tile| json!({ "do": "set-tile", "at": [2, 1], "tile": tile });
    let unlock = json!({ "do": "lock-door", "at": [2, 1], "locked": false });
    for way_through in [vec![unlock], vec![set("O")], vec![set("#"), set("D")]] {
        let mut rig = Rig::with(&row(".D.", CREW), &listen).send(lock.clone()).reloaded(&listen);
        assert!(!walk(&mut rig, json!([3, 1])));
        assert_eq!(follow(&mut rig), (vec![[1, 1, 0]], false));
        way_through.into_iter().for_each(|command| _ = rig.send(command));
        assert!(walk(&mut rig, json!([3, 1])) && follow(&mut rig).1);
    }
}

#[test]
fn hatches_lead_between_decks_and_are_shut_again() {
    let decks = ["#####\n#..h#\n#####", "#####\n#h.H#\n#####", "#####\n#h..#\n#####"];
    let mut rig = Rig::with(&format!("{CREW}\nstation.layout = {decks:?}"), &listen);
    walk(&mut rig, json!([2, 1, 2]));
    while at(rig.ticks(1))[2] == 0 {}
    assert_eq!(tile(&rig, [3, 1, 0]), 'H');
    assert_eq!(follow(&mut rig).0, [[3, 1, 1], [2, 1, 1], [1, 1, 1], [1, 1, 2], [2, 1, 2]]);
    assert_eq!(
        [[3, 1, 0], [3, 1, 1], [1, 1, 1], [1, 1, 2]].map(|at| tile(&rig, at)),
        ['h', 'H', 'h', 'h']
    );

    rig.send(json!({ "do": "lock-door", "at": [1, 1, 2] }));
    assert!(!walk(&mut rig, json!([1, 1])) && !follow(&mut rig).1);
    assert!(walk(&mut rig, json!([1, 1, 2])) && follow(&mut rig).1);
}

#[test]
fn a_new_wall_or_cost_makes_a_walker_plan_again() {
    let cost = |cost| json!({ "do": "set-cost", "from": [6, 1], "cost": cost });
    let wall = |y| json!({ "do": "set-tile", "at": [6, y], "tile": "#" });
    for (edits, goes_round, arrives) in [
        (vec![cost(2)], false, true),
        (vec![cost(50)], true, true),
        (vec![wall(1)], true, true),
        (vec![cost(50), wall(3)], false, true),
        (vec![cost(65535), wall(3)], false, false),
        (vec![wall(1), wall(3)], false, false),
    ] {
        let mut rig = Rig::with(&deck(&LOOP, CREW), &listen);
        walk(&mut rig, json!([7, 1]));
        assert_eq!(at(rig.ticks(5)), [2, 1, 0]);
        edits.iter().for_each(|edit| _ = rig.send(edit.clone()));
        let (cells, arrived) = follow(&mut rig);
        assert_eq!((cells.contains(&[4, 3, 0]), arrived), (goes_round, arrives), "{edits:?}");
        assert_eq!(cells.contains(&[6, 1, 0]), arrives && !goes_round, "{edits:?}");
    }
}

#[test]
fn one_who_is_walled_in_moved_or_among_forbidden_cells_still_gets_there() {
    for mishap in [
        json!({ "do": "set-tile", "at": [2, 1], "tile": "#" }),
        json!({ "do": "set", "name": "c", "at": [3, 3] }),
        json!({ "do": "set-cost", "from": [1, 1], "to": [5, 3], "cost": 65535 }),
    ] {
        let mut rig = Rig::with(&deck(&LOOP, CREW), &listen);
        walk(&mut rig, json!([7, 1]));
        let (cells, arrived) = follow(rig.ticks(5).send(mishap));
        let is_step =
            |pair: &[[i32; 3]]| (0..3).all(|axis| pair[0][axis].abs_diff(pair[1][axis]) < 2);
        assert!(arrived && cells.windows(2).all(is_step), "{cells:?}");
    }
}

#[test]
fn a_walker_that_is_overwritten_goes_on_from_its_place() {
    let mut rig = Rig::with(&deck(&LOOP, CREW), &listen);
    walk(&mut rig, json!([7, 1]));
    let crew = rig.ticks(5).entity("c");
    *rig.world_mut().get_mut::<Walker>(crew).unwrap() = Walker::to([1, 2]);
    assert_eq!(follow(&mut rig), (vec![[2, 1, 0], [1, 1, 0], [1, 2, 0]], true));
}

#[test]
fn the_dead_and_the_stopped_walk_no_further() {
    let stop = json!({ "do": "walk", "name": "c", "wander": false });
    for ending in [stop, json!({ "do": "set", "name": "c", "health": 0 })] {
        let mut rig = Rig::with(&deck(&LOOP, CREW), &listen);
        rig.send(json!({ "do": "walk", "name": "c", "to": [7, 1], "wander": true })).ticks(5);
        rig.send(ending).ticks(40).says("c.walking", false);
        assert!(at(&rig)[0] <= 3 && Heard::<Arrived>::take(&mut rig).is_empty());
    }
}

#[test]
fn wanderers_go_everywhere_that_they_can_reach_even_with_a_small_job_queue() {
    let keys = "thing = [{ kind = 'crew', count = 12, wander = true }]
        event = [{ tick = 0, do = 'set-cost', from = [4, 1], cost = 1 }]";
    let mut rig = Rig::with(&row("..D..", keys), &listen);
    rig.get_mut::<Jobs>().set_capacity(3);
    let arrivals = Heard::<Arrived>::take(rig.ticks(200));
    let goals = std::collections::BTreeSet::from_iter(arrivals.iter().map(|it| it.at.x));
    assert_eq!(Vec::from_iter(goals), [1, 2, 5]);
}

#[test]
fn an_observer_that_panics_at_a_move_sets_that_walker_aside_alone() {
    let keys = "thing = [
        { kind = 'crew', name = 'a', at = [1, 1] }, { kind = 'crew', name = 'b', at = [1, 1] },
        { kind = 'crew', name = 'c', at = [1, 1] },
    ]";
    let mut rig = Rig::new(&row("....", keys));
    let b = rig.entity("b");
    rig.add_observer(move |moved: On<Insert<Place>>| assert!(moved.entity != b, "b trips"));
    for name in ["a", "b", "c"] {
        rig.send(json!({ "do": "walk", "name": name, "to": [4, 1] }));
    }
    let xs = ["a.at.0", "b.at.0", "c.at.0"].map(|path| rig.ticks(15).number(path));
    assert_eq!((xs, rig.read("faults.0.who")), ([4.0, 2.0, 4.0], json!("b")));
    rig.says("faults.0.quarantined", true);
}

#[test]
fn an_expectation_can_name_the_place_of_a_thing_that_an_event_walks() {
    let keys = "thing = [{ kind = 'sensor', name = 'c', at = [1, 1] }]
        event = [{ tick = 1, do = 'walk', name = 'c', to = [2, 1] }]
        expect = [{ tick = 9, value = 'things.c.at', equals = [2, 1, 0] }]";
    assert_eq!(at(Rig::new(&row("..", keys)).ticks(9)), [2, 1, 0]);
}

/// A command that sends a thing somewhere, or changes its way.
fn walking_edit(designer: &mut Designer) -> Value {
    let (at, name) = (designer.anywhere(), format!("t{}", designer.random.below(NAMES)));
    let (speed, cost) = (designer.pick(&[1.4, 5.0, 40.0]), designer.pick(&[0, 3, 65535]));
    match designer.random.below(6) {
        0 | 1 => json!({ "do": "walk", "name": name, "to": at, "speed_m_per_s": speed }),
        2 => {
            json!({ "do": "set-tile", "at": at, "tile": designer.pick(&["h", "H", "D", "#", " "]) })
        }
        3 => json!({ "do": "set-cost", "from": at, "cost": cost }),
        _ => json!({ "do": "lock-door", "at": at, "locked": !designer.one_in(4) }),
    }
}

/// A random station whose things walk, while its tiles, locks and costs change under rules and
/// events.
fn busy_station(seed: u64) -> String {
    let mut designer = Designer::new(seed, false);
    let mut keys = designer.station();
    let crew = json!({ "kind": "crew", "count": 25, "wander": true, "quickest_death_s": 200 });
    keys["thing"].as_array_mut().unwrap().push(crew);
    let event = |index: u64| {
        let mut event =
            if index.is_multiple_of(3) { designer.edit() } else { walking_edit(&mut designer) };
        match index % 16 {
            0 => event["when"] = json!({ "value": "gas.zones", "above": 5 + index / 16 }),
            _ => event["tick"] = (index / 2).into(),
        }
        event
    };
    keys["event"] = (0..160).map(event).collect();
    to_toml(&keys)
}

#[test]
fn walkers_and_rules_in_random_stations_pass_verify() {
    for seed in 0..2 {
        let scenario = Scenario::parse("random.toml", busy_station(seed)).unwrap();
        let verdict =
            verify(96, |app| Ok(scenario.set_up(add_station(app).world_mut()).map(drop)?));
        let verdict = verdict.unwrap();
        let only_refusals = verdict.faults.iter().all(|fault| fault.place == "the agenda");
        assert!(verdict.agrees() && only_refusals, "seed {seed}:\n{verdict}");
    }
}

#[test]
fn a_load_in_any_tick_changes_no_walk() {
    for seed in 4..6 {
        let [mut whole, mut loaded] = [(); 2].map(|()| Rig::with(&busy_station(seed), &listen));
        for tick in 0..90 {
            let world = loaded.world_mut();
            bevy_simloop::Snapshot::capture(world).unwrap().restore(world).unwrap();
            let parts = loaded.ticks(1).hash().differences(&whole.ticks(1).hash());
            assert!(parts.is_empty(), "seed {seed}, tick {tick}: {parts:?}");
        }
        assert!(Heard::<Arrived>::take(&mut whole).len() > 10, "seed {seed}");
    }
}

#[test]
fn walkers_and_rules_hold_across_seeks() {
    let mut straight = Rig::with(&busy_station(6), &listen);
    let hashes: Vec<_> = (0..40).map(|_| straight.ticks(1).hash()).collect();
    let with_history =
        |app: &mut App| listen(app.add_plugins(HistoryPlugin::default().keyframe_every(7)));
    let mut rig = Rig::with(&busy_station(6), &with_history);
    rig.ticks(40);
    for index in (0..20).map(|turn| turn * 23 % 40) {
        rig.seek(index as u64 + 1).unwrap();
        assert_eq!(rig.hash().differences(&hashes[index]), [""; 0], "at frame {}", index + 1);
    }
}

#[test]
fn a_crowd_has_one_hash_on_any_pool() {
    let rows = ["#########", "#...D...#", "#...#.h.#", "##D###DD#", "#.......#", "#########"];
    let scenario = deck(&rows, "thing = [{ kind = 'crew', count = 1500, wander = true }]");
    let hash = |threads| {
        let pool = |app: &mut App| _ = app.insert_resource(Pool::new(threads));
        Rig::with(&format!("{scenario}repeat = [6, 6]"), &pool).ticks(25).hash()
    };
    assert_eq!(hash(1), hash(5));
}

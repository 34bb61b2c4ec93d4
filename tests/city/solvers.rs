//! Solvers that are plugged in: slow, held and faulty ones.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bevy_simloop::city::{
    Cell, City, CityAppExt, CityPlan, CityPlugin, JumpPointSearch, Path, PathSolver, StreetMap,
};
use bevy_simloop::prelude::*;
use bevy_simloop::{Harness, Limit, Stepper};
use crossbeam_channel::unbounded;

use crate::jobs::{FRAME, PATIENCE, await_depth};
use crate::town::{blocks, set_street, town};

/// Lets a closure change what the built-in solver found, or how long that took.
struct Meddler<F>(F);

impl<F: Fn(Path) -> Option<Path> + Send + Sync + 'static> PathSolver for Meddler<F> {
    fn find_path(&self, map: &StreetMap, start: Cell, goal: Cell) -> Option<Path> {
        JumpPointSearch::default().find_path(map, start, goal).and_then(&self.0)
    }
}

#[test]
fn an_instant_solver_and_a_randomly_delayed_one_give_the_same_world_on_1_and_4_threads() {
    let run = |threads, delayed, paced| {
        let mut sim = town(threads, CityPlan::new(blocks(), 80).with_steps_per_cell(4));
        if delayed {
            let calls = AtomicU64::new(0);
            sim.set_path_solver(Meddler(move |path| {
                let mut dice = Random::new(calls.fetch_add(1, Relaxed));
                std::thread::sleep(Duration::from_micros(dice.stream("delay").below(1000)));
                Some(path)
            }));
        }
        let hashes = [[5, 5], [10, 1], [16, 10], [0, 7]].map(|street| {
            sim.get_mut::<Stepper>().allow(Some(100));
            sim.get_mut::<Stepper>().request(if paced { 0 } else { 100 });
            while sim.get::<Stepper>().allowed() != Some(0) {
                sim.frame(FRAME);
            }
            set_street(&mut sim, street, false);
            sim.hash()
        });
        assert!(sim.get::<City>().trips() > 80 && sim.get::<City>().blocked() > 0);
        hashes
    };
    let expected = run(1, false, false);
    for threads in [1, 4] {
        for (delayed, paced) in [(false, false), (true, false), (true, true)] {
            assert_eq!(run(threads, delayed, paced), expected, "{threads}, {delayed}, {paced}");
        }
    }
}

#[test]
fn a_held_search_stops_the_city_one_step_short_of_its_deadline() {
    let (release, released) = unbounded::<()>();
    let mut sim = town(2, CityPlan::new(blocks(), 16));
    sim.set_path_solver(Meddler(move |path| {
        let _ = released.recv_timeout(PATIENCE);
        Some(path)
    }));
    sim.frames(600, FRAME);
    // The first agent asks in step 1.
    assert_eq!(sim.get::<SimClock>().frame_index(), 64);
    assert_eq!(sim.get::<SimSpeed>().limited_by(), Some(Limit::JobBacklog));
    assert!(sim.get::<SimSpeed>().smooth_speed() < 0.05);

    drop(release);
    for _ in 0..400 {
        await_depth(&mut sim, 0);
        assert!(sim.frame(FRAME) >= 1);
    }
    assert_eq!(sim.get::<SimSpeed>().limited_by(), None);
    assert!(sim.get::<SimSpeed>().smooth_speed() > 0.95);
}

#[test]
fn a_solver_that_panics_or_gives_a_wrong_path_fails_those_trips_with_a_fault() {
    let faults: [(fn(Path) -> Option<Path>, &str); 3] = [
        (|_| panic!("lost"), "lost"),
        (|_| Path::new([Cell::new(99, 99)]).ok(), "the solver's path is no walkable way from"),
        (
            |path| {
                let (start, goal) = (path.start(), path.goal());
                Path::new([
                    start,
                    Cell::new(3, start.y),
                    Cell::new(3, 3),
                    Cell::new(goal.x, 3),
                    goal,
                ])
                .ok()
            },
            "the solver's path is no walkable way from",
        ),
    ];
    for (meddle, message) in faults {
        // A solver may be set before the plugin is added.
        let mut sim = Harness::new();
        sim.insert_resource(SimClock::default().with_loading_steps(0));
        sim.set_path_solver(Meddler(meddle)).add_plugins(CityPlugin);
        CityPlan::new(blocks(), 16).build(sim.world_mut()).unwrap();
        sim.run_steps(80).unwrap();
        let fault = sim.get::<Faults>().iter().next().unwrap();
        assert_eq!((&*fault.who, fault.count, sim.get::<City>().failed()), ("city.path", 16, 16));
        assert!(fault.message.starts_with(message), "{fault:?}");
    }
}

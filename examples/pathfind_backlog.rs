//! A city whose path solver turns slow and then recovers. The speed eases down as the searches
//! near their deadlines, and back up afterwards; the world ends as it does with no delay at all.
//!
//! `cargo run --release --example pathfind_backlog`

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_simloop::city::{
    Cell, CityAppExt, CityPlan, CityPlugin, JumpPointSearch, Path, PathSolver, StreetMap, parse_map,
};
use bevy_simloop::prelude::*;
use bevy_simloop::{Pacer, StateHash};

/// Each phase: its length in seconds, and the milliseconds that are added to every search.
const PHASES: [(u32, u64); 3] = [(2, 0), (5, 20), (6, 0)];

/// The built-in solver, after a delay that can be changed while it runs.
struct Slow {
    delay_ms: Arc<AtomicU64>,
}

impl PathSolver for Slow {
    fn find_path(&self, map: &StreetMap, start: Cell, goal: Cell) -> Option<Path> {
        std::thread::sleep(Duration::from_millis(self.delay_ms.load(Relaxed)));
        JumpPointSearch::default().find_path(map, start, goal)
    }
}

fn city() -> Result<App, Box<dyn Error>> {
    let mut app = App::new();
    // One thread steps, and one searches.
    app.insert_resource(Pool::new(2)).add_plugins((SimLoopPlugins, CityPlugin));
    CityPlan::new(parse_map(include_str!("../assets/city.map"))?, 5000).build(app.world_mut())?;
    Ok(app)
}

fn main() -> Result<(), Box<dyn Error>> {
    let delay_ms = Arc::new(AtomicU64::new(0));
    let mut app = city()?;
    app.set_path_solver(Slow { delay_ms: delay_ms.clone() });
    app.run_steps(0)?;

    println!("time  delay  depth  slack  speed");
    let (mut pacer, started, mut until) = (Pacer::default(), Instant::now(), Duration::ZERO);
    for (seconds, delay) in PHASES {
        delay_ms.store(delay, Relaxed);
        for _ in 0..2 * seconds {
            until += Duration::from_millis(500);
            while started.elapsed() < until {
                pacer.frame(&mut app);
            }
            print_row(&app, until, delay);
        }
    }

    let mut undelayed = city()?;
    undelayed.run_steps(app.world().resource::<SimClock>().game_steps())?;
    let (with, without) = (StateHash::of(app.world())?, StateHash::of(undelayed.world())?);
    println!("hash {with} with the delays, {without} without");
    assert_eq!(with, without, "wall time must not show in the state");
    Ok(())
}

fn print_row(app: &App, time: Duration, delay_ms: u64) {
    let (speed, jobs) = (app.world().resource::<SimSpeed>(), app.world().resource::<Jobs>());
    let (backlog, smooth) = (jobs.backlog(), speed.smooth_speed());
    println!(
        "{:4.1} {delay_ms:3} ms {:6} {:>6}   {smooth:.2} {:<20} {}",
        time.as_secs_f64(),
        backlog.depth,
        backlog.slack.map_or("-".to_owned(), |slack| slack.to_string()),
        "#".repeat((smooth * 20.0).round() as usize),
        speed.limited_by().map_or(String::new(), |limit| format!("limited by the {limit}")),
    );
}

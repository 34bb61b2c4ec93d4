//! The lived-in station with its 20,000 crew all walking, against the same with them standing.
//!
//! The walkers go to random cells that they can reach, and set off again at once. The two sides
//! take turns, and each figure is a median. A tick includes its 30 steps, and any wait for searches.

#[path = "scenes/data.rs"]
pub mod data;
#[path = "scenes/lived_in.rs"]
pub mod lived_in;
#[path = "scenes/world.rs"]
pub mod world;

use std::time::Instant;

use bevy_app::App;
use bevy_simloop::Profile;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, Crew, Tile, Walker};

const STANDING: &str = "count = 20000";
/// By then the first routes have ended at different times, as they do from there on.
const WARM_UP_TICKS: u64 = 200;
const ROUNDS: usize = 15;
const TICKS: u32 = 30;
const AIM: f64 = 1.5;

/// The milliseconds that a tick spends in each phase, and in all.
fn measure(app: &mut App) -> Vec<(&'static str, f64)> {
    app.world_mut().resource_mut::<Profile>().start();
    let start = Instant::now();
    app.run_ticks(TICKS.into()).unwrap();
    let whole = start.elapsed();
    let times = Profile::phases(app.world()).into_iter().chain([("whole tick", whole)]);
    times.map(|(name, time)| (name, (time / TICKS).as_secs_f64() * 1e3)).collect()
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn describe(app: &mut App) {
    let world = app.world_mut();
    let mut crew = world.query::<(&Crew, &Walker)>();
    let walking = crew.iter(world).filter(|(crew, walker)| crew.is_alive() && walker.is_walking());
    let walking = walking.count();
    let cells = world.resource::<Atmosphere>().chunks().flat_map(|chunk| chunk.cells());
    let open_doors = cells.filter(|&(.., tile)| tile == Tile::OpenDoor).count();
    let searches = world.resource::<Jobs>().backlog().finished;
    println!(
        "{walking} are on their way, {open_doors} doors are open, {searches} searches are done"
    );
    assert!(walking > 19_000, "nearly all should be walking");
    assert_eq!(world.resource::<Faults>().iter().count(), 0);
}

fn main() {
    let standing = lived_in::scenario(data::real_station(10));
    assert!(standing.contains(STANDING), "the crew should be listed with `{STANDING}`");
    let walking = standing.replace(STANDING, &format!("{STANDING}, wander = true"));
    let pool = Pool::default();
    let mut apps = [standing, walking].map(|scenario| {
        let mut app = world::app(pool.clone(), 30);
        world::set_up(&mut app, &scenario);
        app.run_ticks(WARM_UP_TICKS).unwrap();
        app
    });
    let rounds: Vec<_> = (0..ROUNDS).map(|_| apps.each_mut().map(measure)).collect();
    describe(&mut apps[1]);

    println!("{:<12}{:>10}{:>10}{:>8}", "ms", "standing", "walking", "ratio");
    for (row, (name, _)) in rounds[0][0].iter().enumerate() {
        let [stand, walk] = [0, 1].map(|side| median(rounds.iter().map(|it| it[side][row].1)));
        let ratio = median(rounds.iter().map(|[stand, walk]| walk[row].1 / stand[row].1));
        if walk >= 0.01 {
            println!("{name:<12}{stand:>10.2}{walk:>10.2}{ratio:>8.2}");
        }
    }
    println!("the aim for the whole tick is at most {AIM}");
}

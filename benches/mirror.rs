//! What a mirror costs a window, and how smooth it is, measured without a renderer.
//!
//! The window runs 144 frames a second beside 20,000 moving entities whose tick takes 50 ms. The
//! other side is the newest snapshot of a `SimHandle`, as a game would use it with no more glue.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_simloop::mirror::{Blend, MirrorPlugin, PresentationClock};
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterTick, SimHandle, StateHash};
use serde::{Deserialize, Serialize};

const ENTITIES: u32 = 20_000;
const FRAMES_PER_SECOND: u32 = 144;
const SECONDS: u32 = 12;
const TICK: Duration = Duration::from_millis(50);
const HASHED_TICK: u64 = 20;

#[derive(Component, Serialize, Deserialize, Clone, PartialEq)]
struct Position([f32; 2]);

impl Blend for Position {
    fn blend(&self, to: &Self, share: f32) -> Self {
        Self([0, 1].map(|axis| self.0[axis] + (to.0[axis] - self.0[axis]) * share))
    }
}

type Hash = Arc<OnceLock<StateHash>>;

fn simulation(hash: Hash) -> App {
    let walk = |mut all: Query<&mut Position>| {
        all.iter_mut().for_each(|mut at| at.0 = [at.0[0] + 0.05, at.0[1] - 0.02]);
    };
    let be_busy = || {
        let began = Instant::now();
        while began.elapsed() < TICK {
            std::hint::spin_loop();
        }
    };
    let note_hash = move |world: &mut World| {
        if world.resource::<TickCounter>().count() == HASHED_TICK {
            hash.get_or_init(|| StateHash::of(world).unwrap());
        }
    };
    let mut app = App::new();
    app.add_plugins(SimLoopPlugins).insert_resource(SimClock::default().with_loading_steps(0));
    app.save_component::<Position>("position").add_systems(GameSimulation, walk);
    app.add_systems(Tick, be_busy).add_systems(AfterTick, note_hash);
    app.world_mut().spawn_batch((0..ENTITIES).map(|row| Position([0.0, row as f32])));
    app
}

/// Runs `frame` on time, and prints its cost and how often what it returns has not moved. Frames
/// count from the first that shows any movement.
fn watch(side: &str, mut frame: impl FnMut() -> f32) {
    let (began, mut frames) = (Instant::now(), Vec::new());
    for number in 0..FRAMES_PER_SECOND * SECONDS {
        let due = began + Duration::from_secs(number.into()) / FRAMES_PER_SECOND;
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let started = Instant::now();
        let x = frame();
        frames.extend((x > 0.0).then(|| (x, started.elapsed().as_secs_f64() * 1e3)));
    }
    let count = frames.len() as f64;
    let still = frames.windows(2).filter(|pair| pair[1].0 <= pair[0].0).count() as f64;
    let mut costs: Vec<f64> = frames.iter().map(|&(_, cost_ms)| cost_ms).collect();
    costs.sort_by(f64::total_cmp);
    println!(
        "{side:<10} {:5.2}% of frames show no movement; a frame takes {:.3} ms on average, \
         {:.3} ms at p99 and {:.3} ms at most",
        100.0 * still / count,
        costs.iter().sum::<f64>() / count,
        costs[costs.len() * 99 / 100],
        costs[costs.len() - 1],
    );
}

fn main() {
    let [mirrored, alone]: [Hash; 2] = Default::default();
    let (mut window, hash) = (App::new(), mirrored.clone());
    window.add_plugins(MirrorPlugin::new(|| simulation(hash)).blended::<Position>());
    // The waits of Bevy's multi-threaded executor would be counted as the mirror's.
    for (_, schedule) in window.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    let mut positions = window.world_mut().query::<&Position>();
    watch("mirror", || {
        window.update();
        positions.iter(window.world()).next().map_or(0.0, |at| at.0[0])
    });
    assert_eq!(positions.iter(window.world()).count(), ENTITIES as usize);
    let lag_ms = window.world().resource::<PresentationClock>().lag_s() * 1e3;
    drop(window);

    let hash = alone.clone();
    let first = |world: &World| {
        let (_, first) = world.resource::<SimIds>().iter().next().unwrap();
        world.get::<Position>(first).unwrap().0[0]
    };
    let handle = SimHandle::spawn(|| simulation(hash), first).unwrap();
    watch("SimHandle", || *handle.snapshot());
    assert_eq!(mirrored.get().unwrap(), alone.get().unwrap());
    println!("the mirror ended {lag_ms:.0} ms behind, and the hashes agree");
}

//! Adds a saved component and two systems, runs them flat out, and checks that they give the same
//! result however they are run.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Component, Serialize, Deserialize, Clone)]
struct Crop {
    height_m: f64,
}

#[derive(Resource, Serialize, Deserialize, Clone, Default)]
struct Barn {
    straw_m: f64,
}

/// Runs in every step. A keyed draw is the same in whatever order the query visits the crops.
fn grow(mut crops: Query<(&SimId, &mut Crop)>, random: Res<Random>, clock: Res<SimClock>) {
    for (&id, mut crop) in &mut crops {
        crop.height_m += 0.01 * random.keyed("rain", id, clock.step()).unit();
    }
}

/// Runs in every tick. A float sum depends on its order, so it goes by id.
fn harvest(mut crops: ById<&mut Crop>, mut barn: ResMut<Barn>) {
    for (_, mut crop) in crops.iter_mut().filter(|(_, crop)| crop.height_m >= 1.0) {
        barn.straw_m += std::mem::take(&mut crop.height_m);
    }
}

fn build_farm(app: &mut App) -> Result {
    app.save_component::<Crop>("farm.crop")
        .save_resource::<Barn>("farm.barn")
        .add_systems(GameSimulation, grow)
        .add_systems(Tick, harvest);
    app.world_mut().spawn_batch(vec![Crop { height_m: 0.0 }; 20]);
    Ok(())
}

fn main() -> Result {
    let mut app = App::new();
    build_farm(app.add_plugins(SimLoopPlugins))?;
    app.run_ticks(20)?;
    println!(
        "after 20 ticks the barn holds {:.2} m of straw",
        app.world().resource::<Barn>().straw_m
    );

    let verdict = bevy_simloop::verify(600, build_farm)?;
    println!("{verdict}");
    if verdict.passed() { Ok(()) } else { Err("the farm breaks a rule".into()) }
}

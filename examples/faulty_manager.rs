//! One manager panics. It is named and quarantined, the one after it never misses a frame, and it
//! runs again once it is repaired and released.

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_simloop::Harness;
use bevy_simloop::commands::Release;
use bevy_simloop::prelude::*;

const WEATHER: Manager = Manager("weather");
const TRAFFIC: Manager = Manager("traffic");

#[derive(Resource, Default)]
struct Updates {
    weather: u32,
    traffic: u32,
}

#[derive(Resource, Default)]
struct Forecast(Option<&'static str>);

fn show_weather(forecast: Res<Forecast>, mut updates: ResMut<Updates>) {
    assert!(forecast.0.is_some(), "there is no forecast");
    updates.weather += 1;
}

fn show_traffic(mut updates: ResMut<Updates>) {
    updates.traffic += 1;
}

fn run_ten_frames(sim: &mut Harness) {
    sim.insert_resource(Updates::default());
    sim.frames(10, Duration::from_millis(16));
    let Updates { weather, traffic } = sim.get();
    println!("in 10 frames, weather updated {weather} times and traffic {traffic} times");
}

fn main() -> Result {
    let mut sim = Harness::new();
    sim.init_resource::<Updates>()
        .init_resource::<Forecast>()
        .add_manager(WEATHER)
        .add_manager(TRAFFIC)
        .add_systems(ManagerUpdate, (show_weather.in_set(WEATHER), show_traffic.in_set(TRAFFIC)))
        .start_simulation()?;

    run_ten_frames(&mut sim);
    for fault in sim.get::<Faults>().iter().filter(|fault| fault.quarantined) {
        println!("{} is quarantined after {} failures: {}", fault.who, fault.count, fault.message);
    }

    sim.insert_resource(Forecast(Some("rain")));
    sim.world_mut().apply_command(Release::new("weather"))?;
    println!("it is repaired and released");
    run_ten_frames(&mut sim);
    Ok(())
}

//! The runtime's figures, as `bevy_diagnostic` measurements.

use std::time::Duration;

use bevy_app::{App, Last, Plugin};
use bevy_diagnostic::{Diagnostic, DiagnosticMeasurement, DiagnosticPath, DiagnosticsStore};
use bevy_ecs::prelude::*;
use bevy_platform::time::Instant;

use crate::runtime::health::profile::Profile;
use crate::runtime::jobs::deadline::Jobs;
use crate::runtime::resources::DefaultResources;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::speed::SimSpeed;
use crate::runtime::stepping::tick::TickTime;

/// Measures into the `DiagnosticsStore` each frame, under `simloop/`:
///
/// | path | holds |
/// |---|---|
/// | `smooth_speed`, `steps_per_second` | the speed achieved |
/// | `frame_duration_ms`, `tick_ms` | wall time of a step, and of the last tick |
/// | `backlog/depth`, `backlog/slack`, `backlog/latency_ms` | the job backlog |
/// | `step_ms/p50`, `step_ms/p99`, `step_ms/max` | step times, while the [`Profile`] runs |
/// | `phase_ms/NAME`, `system_ms/SCHEDULE/NAME` | total times, while the [`Profile`] runs |
///
/// ```
/// # use bevy_diagnostic::{DiagnosticPath, DiagnosticsStore};
/// # use bevy_simloop::{Harness, SimDiagnosticsPlugin};
/// let mut sim = Harness::new();
/// sim.add_plugins(SimDiagnosticsPlugin);
/// sim.finish_loading().frame(std::time::Duration::from_millis(20));
/// let speed = sim.get::<DiagnosticsStore>().get(&DiagnosticPath::new("simloop/smooth_speed"));
/// assert_eq!(speed.and_then(|speed| speed.value()), Some(1.0));
/// ```
#[derive(Default, Debug)]
pub struct SimDiagnosticsPlugin;

impl Plugin for SimDiagnosticsPlugin {
    fn build(&self, app: &mut App) {
        app.ensure_resource::<DiagnosticsStore>().add_systems(Last, measure);
    }
}

fn measure(world: &mut World) {
    let ms = |time: Duration| time.as_secs_f64() * 1e3;
    let (speed, backlog) = (world.resource::<SimSpeed>(), world.resource::<Jobs>().backlog());
    let rate = f64::from(world.resource::<SimClock>().steps_per_second());
    let always = [
        ("smooth_speed", Some(speed.smooth_speed())),
        ("steps_per_second", Some(speed.smooth_speed() * rate)),
        ("frame_duration_ms", speed.frame_duration().map(ms)),
        ("tick_ms", Some(ms(world.resource::<TickTime>().last()))),
        ("backlog/depth", Some(backlog.depth as f64)),
        ("backlog/slack", backlog.slack.map(|steps| steps as f64)),
        ("backlog/latency_ms", Some(ms(backlog.mean_latency))),
    ];
    let mut figures: Vec<(String, f64)> =
        always.into_iter().filter_map(|(path, value)| Some((path.to_owned(), value?))).collect();

    let profile = world.resource::<Profile>();
    if profile.is_running() {
        for (name, quantile) in [("p50", 0.5), ("p99", 0.99), ("max", 1.0)] {
            figures.push((format!("step_ms/{name}"), ms(profile.step_time(quantile))));
        }
        for (name, total) in Profile::phases(world) {
            figures.push((format!("phase_ms/{name}"), ms(total)));
        }
        for system in profile.systems() {
            figures
                .push((format!("system_ms/{}/{}", system.schedule, system.name), ms(system.total)));
        }
    }

    let (mut store, time) = (world.resource_mut::<DiagnosticsStore>(), Instant::now());
    for (path, value) in figures {
        let path = DiagnosticPath::new(format!("simloop/{path}"));
        if store.get(&path).is_none() {
            store.add(Diagnostic::new(path.clone()));
        }
        if let Some(diagnostic) = store.get_mut(&path) {
            diagnostic.add_measurement(DiagnosticMeasurement { time, value });
        }
    }
}

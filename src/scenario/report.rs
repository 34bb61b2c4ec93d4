//! The report: what can be read from a world, as JSON.

use std::time::Duration;

use bevy_ecs::prelude::*;
use serde_json::{Map, Value, json};

use super::registry::{OWN_READINGS, Readings};
use crate::{Faults, Jobs, Pool, Profile, SimClock, StateHash, TickCounter, catch_panic};

/// One top-level key of the report, or `"hash"`.
pub fn reading(world: &World, key: &str) -> Option<Value> {
    Some(match key {
        "frame" => world.resource::<SimClock>().frame_index().into(),
        "tick" => world.resource::<TickCounter>().count().into(),
        "threads" => world.resource::<Pool>().threads().into(),
        "simd" => world.resource::<Pool>().simd().into(),
        "faults" => json!(world.resource::<Faults>().iter().collect::<Vec<_>>()),
        "hash" => match StateHash::of(world) {
            Ok(hash) => hash.to_string().into(),
            Err(error) => {
                tracing::error!("the state has no hash: {error}");
                return None;
            }
        },
        _ => {
            let (_, read) =
                world.get_resource::<Readings>()?.added.iter().find(|(added, _)| *added == key)?;
            catch_panic(|| read(world)).unwrap_or_else(|panic| Some(json!({ "error": panic })))?
        }
    })
}

/// The report of this moment. It leaves out `hash`, which costs as much as a save; take that
/// from [`reading`].
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*, scenario::{ScenarioAppExt, report}};
/// let mut sim = Harness::new();
/// sim.add_reading("answer", |_| Some(42.into())).run_ticks(3)?;
/// let report = report(sim.world());
/// assert!(report["tick"] == 3 && report["answer"] == 42);
/// # Ok::<(), bevy_simloop::RunError>(())
/// ```
pub fn report(world: &World) -> Map<String, Value> {
    let added = world.get_resource::<Readings>().into_iter().flat_map(|readings| &readings.added);
    let keys = OWN_READINGS.into_iter().chain(added.map(|(key, _)| *key));
    keys.filter_map(|key| Some((key.to_owned(), reading(world, key)?))).collect()
}

/// The [`Profile`] and the job backlog: `step_ms`, `phases`, `systems` and `backlog`. Beside them,
/// `step_s` is the simulated time of a step.
pub fn profile_report(world: &World) -> Value {
    let ms = |time: Duration| time.as_secs_f64() * 1e3;
    let (profile, backlog) = (world.resource::<Profile>(), world.resource::<Jobs>().backlog());
    let phases = Profile::phases(world).into_iter();
    let systems = profile.systems().into_iter().map(|system| {
        json!({
            "name": system.name,
            "schedule": system.schedule,
            "phase": system.phase,
            "runs": system.runs,
            "total_ms": ms(system.total),
            "max_ms": ms(system.longest),
        })
    });
    json!({
        "step_s": 1.0 / f64::from(world.resource::<SimClock>().steps_per_second()),
        "step_ms": {
            "p50": ms(profile.step_time(0.5)),
            "p99": ms(profile.step_time(0.99)),
            "max": ms(profile.step_time(1.0)),
        },
        "phases": phases.map(|(name, total)| json!({ "name": name, "total_ms": ms(total) })).collect::<Value>(),
        "systems": systems.collect::<Value>(),
        "backlog": {
            "depth": backlog.depth,
            "max_depth": backlog.max_depth,
            "slack": backlog.slack,
            "min_slack": backlog.min_slack,
            "finished": backlog.finished,
            "mean_latency_ms": ms(backlog.mean_latency),
            "max_latency_ms": ms(backlog.max_latency),
        },
    })
}

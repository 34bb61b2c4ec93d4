//! The start and the end of loading, and its progress.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;

use super::holds::{Hold, Holds};
use super::settings::SimSettings;
use super::speed::SimSpeed;
use crate::runtime::state::clock::SimClock;

/// The progress of named tasks, for a loading screen.
#[derive(Resource, Clone, Debug, Default)]
pub struct Progress(BTreeMap<&'static str, f32>);

impl Progress {
    /// The task that the loading steps report under.
    pub const LOAD_SIMULATION: &'static str = "LoadSimulation";

    /// How much of `task` is done, from 0 to 1. A task that isn't running reads 1.
    pub fn get(&self, task: &str) -> f32 {
        self.0.get(task).copied().unwrap_or(1.0)
    }

    /// Reports a task of your own.
    pub fn report(&mut self, task: &'static str, done: f32) {
        self.0.insert(task, done.clamp(0.0, 1.0));
    }
}

/// Starts a game at the configured speed: after its loading steps, if it has any left.
pub(super) fn begin(world: &mut World) {
    select_configured_speed(world);
    world.resource_mut::<SimSpeed>().loading = true;
    follow(world);
}

/// Reports progress, and ends loading once no loading step is left.
pub(super) fn follow(world: &mut World) {
    let clock = *world.resource::<SimClock>();
    world.resource_mut::<Progress>().report(Progress::LOAD_SIMULATION, clock.loading_progress());
    if clock.loading_steps_left() > 0 {
        return;
    }
    if std::mem::take(&mut world.resource_mut::<SimSpeed>().loading) {
        select_configured_speed(world);
    }
    if world.resource::<SimSettings>().paused_after_loading {
        world.resource_mut::<Holds>().set(&Hold::AfterLoading, true);
    }
}

fn select_configured_speed(world: &mut World) {
    let speed = world.resource::<SimSettings>().speed;
    let checked = SimSpeed::check(speed).inspect_err(|error| {
        tracing::error!("the configured speed is refused, so the world is held at 0: {error}");
    });
    world.resource_mut::<SimSpeed>().selected = checked.map_or(0.0, |()| speed);
}

//! How the simulation is doing, for the window to show.

use std::sync::Arc;

use bevy_ecs::prelude::*;

use crate::runtime::health::schedules::Guards;
use crate::{Fault, Faults, Hold, Holds, Limit, SimClock, SimSpeed};

/// The simulation as of its last frame. Unlike the mirror, this does not run behind.
#[derive(Resource, Clone, Debug, Default)]
#[non_exhaustive]
pub struct SimStatus {
    /// What keeps the world paused.
    pub holds: Vec<Hold>,
    /// All that has failed.
    pub faults: Arc<[Fault]>,
    /// The speed that was asked for.
    pub selected_speed: f64,
    /// Simulated seconds in a second, as measured over the last two.
    pub achieved_speed: f64,
    /// What has slowed it down within the last second.
    pub limited_by: Option<Limit>,
    /// The share of the loading steps that have run, until they all have.
    pub loading: Option<f32>,
    /// Why it cannot run, if a schedule cannot be built.
    pub(super) broken: Option<String>,
}

impl SimStatus {
    /// Takes all but the achieved speed from `world`.
    pub(super) fn update(&mut self, world: &World) {
        let (clock, speed) = (world.resource::<SimClock>(), world.resource::<SimSpeed>());
        let faults = world.resource::<Faults>();
        if !faults.iter().eq(self.faults.iter()) {
            self.faults = faults.iter().cloned().collect();
        }
        self.holds = world.resource::<Holds>().paused_by().to_vec();
        (self.selected_speed, self.limited_by) = (speed.selected_speed(), speed.limited_by());
        self.loading = (clock.loading_steps_left() > 0).then(|| clock.loading_progress());
        self.broken = Guards::check_built(world).err().map(|error| error.to_string());
    }

    /// Whether steps are running by the wall clock.
    pub fn is_running(&self) -> bool {
        self.holds.is_empty() && self.loading.is_none() && self.selected_speed > 0.0
    }
}

//! The host's choices about pacing. None of them changes what a step computes.

use std::time::Duration;

use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

/// What gives way when a frame's steps don't fit into its budget.
#[derive(Reflect, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preference {
    /// Run only the steps that fit, but at least one.
    #[serde(alias = "FrameRate", alias = "frame_rate")]
    FrameRate,
    /// Run the steps that fit, and one more for any time left over.
    #[default]
    #[serde(alias = "Balanced")]
    Balanced,
    /// Run every step that is due, up to the cap, however long the frame gets.
    #[serde(alias = "SimulationSpeed", alias = "simulation_speed")]
    SimulationSpeed,
}

/// Pacing settings. They can be changed while running, and are not saved. The step rate and the
/// tick length do change results, so they are in [`SimClock`](crate::SimClock).
#[derive(Resource, Reflect, Clone, Debug, PartialEq)]
#[reflect(Resource)]
#[non_exhaustive]
pub struct SimSettings {
    /// The speed after loading, and after a reset. 1 by default.
    pub speed: f64,
    /// Whether a new or loaded game starts under [`Hold::AfterLoading`](crate::Hold).
    pub paused_after_loading: bool,
    /// What gives way under load.
    pub preference: Preference,
    /// How long a frame should take, all work included. 1/60 s by default.
    pub frame_budget: Duration,
    /// The most steps that one frame runs, so that a long frame cannot cause a longer one. 8 by
    /// default, which allows 8× at 60 frames a second.
    pub max_steps_per_frame: u32,
    /// Whether costly systems of a step run side by side, where neither an order nor their access
    /// joins them. The result is that of running them one at a time, unless they share a lock or an
    /// atomic through `Res`. It is off by default, and is read once, when the simulation starts.
    ///
    /// ```
    /// # use bevy_simloop::{Harness, prelude::*};
    /// let mut sim = Harness::new();
    /// sim.get_mut::<SimSettings>().overlap = true;
    /// sim.add_systems(GameSimulation, (|| (), || ())).run_steps(10)?;
    /// # Ok::<(), bevy_simloop::RunError>(())
    /// ```
    pub overlap: bool,
}

impl Default for SimSettings {
    fn default() -> Self {
        Self {
            speed: 1.0,
            paused_after_loading: false,
            preference: Preference::default(),
            frame_budget: Duration::from_secs(1) / 60,
            max_steps_per_frame: 8,
            overlap: false,
        }
    }
}

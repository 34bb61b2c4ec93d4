//! A test harness that steps an app by hand-fed time, so that tests never sleep.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_time::TimeUpdateStrategy;

use crate::runtime::SimLoopPlugins;
use crate::runtime::jobs::wall_clock::WallClock;
use crate::runtime::save::hash::StateHash;
use crate::runtime::state::clock::SimClock;
use crate::runtime::stepping::run::SimAppExt;

/// An `App` whose wall time passes only when the test says so. It derefs to the app.
///
/// ```
/// # use bevy_simloop::{Harness, prelude::*};
/// # use std::time::Duration;
/// let mut sim = Harness::new();
/// sim.add_systems(GameSimulation, || ());
/// sim.finish_loading();
/// assert_eq!(sim.frame(Duration::from_millis(20)), 1);
/// sim.run_ticks(2).unwrap();
/// assert_eq!(sim.get::<TickCounter>().count(), 2);
/// ```
#[derive(Debug)]
pub struct Harness {
    app: App,
    clock: WallClock,
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

impl Harness {
    /// A new app with [`SimLoopPlugins`].
    pub fn new() -> Self {
        let mut app = App::new();
        app.add_plugins(SimLoopPlugins);
        Self::with(app)
    }

    /// Takes over an app that has [`SimLoopPlugins`] and has not run yet.
    pub fn with(mut app: App) -> Self {
        let clock = WallClock::hand_fed();
        app.insert_resource(clock.clone())
            .insert_resource(TimeUpdateStrategy::ManualInstant(clock.now()));
        Self { app, clock }
    }

    /// The wall clock. A system can advance a clone of it, to seem slow.
    pub fn wall_clock(&self) -> WallClock {
        self.clock.clone()
    }

    /// Runs the loading steps.
    ///
    /// # Panics
    /// If the app cannot run.
    pub fn finish_loading(&mut self) -> &mut Self {
        self.app.run_steps(0).unwrap_or_else(|error| panic!("{error}"));
        self
    }

    /// Lets `time` pass, runs one frame, and returns how many steps it ran.
    ///
    /// # Panics
    /// If the app cannot run.
    pub fn frame(&mut self, time: Duration) -> u64 {
        self.app.start_simulation().unwrap_or_else(|error| panic!("{error}"));
        let before = self.get::<SimClock>().frame_index();
        self.clock.advance(time);
        self.app.insert_resource(TimeUpdateStrategy::ManualInstant(self.clock.now()));
        self.app.update();
        self.get::<SimClock>().frame_index().saturating_sub(before)
    }

    /// Runs `count` frames of `time` each, and returns how many steps they ran.
    pub fn frames(&mut self, count: u32, time: Duration) -> u64 {
        (0..count).map(|_| self.frame(time)).sum()
    }

    /// A resource.
    ///
    /// # Panics
    /// If the world has none.
    pub fn get<R: Resource>(&self) -> &R {
        self.app.world().resource()
    }

    /// A resource, to change.
    ///
    /// # Panics
    /// If the world has none.
    pub fn get_mut<R: Resource<Mutability = bevy_ecs::component::Mutable>>(
        &mut self,
    ) -> Mut<'_, R> {
        self.app.world_mut().resource_mut()
    }

    /// The hash of the state.
    ///
    /// # Panics
    /// If a saved type's `Serialize` fails.
    pub fn hash(&self) -> StateHash {
        StateHash::of(self.app.world()).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Deref for Harness {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl DerefMut for Harness {
    fn deref_mut(&mut self) -> &mut App {
        &mut self.app
    }
}

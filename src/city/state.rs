//! The city as one resource, and how it enters and leaves a world.
//!
//! A world without a city has no such resource and, until it first gets one, none of its systems.

use std::collections::VecDeque;
use std::sync::Arc;

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::closures::Closures;
use super::request::PathRequest;
use super::walk;
use crate::path::StreetMap;
use crate::{SavedPart, SimId, WorldStopped};

/// The streets, and the count of what the agents have done on them. Saved.
///
/// Only a world with a city has it. Make one with a [`CityPlan`](super::CityPlan), and change its
/// streets with [`SetStreet`](super::SetStreet).
#[derive(Resource, Reflect, Serialize, Deserialize, Debug)]
#[reflect(Resource)]
pub struct City {
    #[reflect(ignore, default = "no_streets")]
    pub(super) map: Arc<StreetMap>,
    #[reflect(ignore)]
    pub(super) closures: Closures,
    /// Requests for which the job queue has had no room yet, oldest first.
    #[reflect(ignore)]
    pub(super) line: VecDeque<(SimId, PathRequest)>,
    pub(super) deadline_steps: u32,
    pub(super) trips: u64,
    pub(super) failed: u64,
    pub(super) blocked: u64,
}

/// The map of a city that was made by reflection, which doesn't see the streets.
fn no_streets() -> Arc<StreetMap> {
    Arc::new(StreetMap::from_fn(1, 1, |_| false).expect("one cell should be a valid size"))
}

impl City {
    /// The most agents that a city can start with.
    pub const MAX_AGENTS: u64 = 1 << 22;

    pub(super) fn new(map: StreetMap, deadline_steps: u32) -> Self {
        let (closures, line) = Default::default();
        let map = Arc::new(map);
        Self { map, closures, line, deadline_steps, trips: 0, failed: 0, blocked: 0 }
    }

    /// The streets as they are now. A clone of the `Arc` stays as it is, so it suits a
    /// [`Job`](crate::Job) as its snapshot.
    pub fn map(&self) -> &Arc<StreetMap> {
        &self.map
    }

    /// The steps from the start of a search to its result.
    pub fn deadline_steps(&self) -> u32 {
        self.deadline_steps
    }

    /// How many times an agent has reached its goal.
    pub fn trips(&self) -> u64 {
        self.trips
    }

    /// How many times an agent has given up its goal, because no path was found.
    pub fn failed(&self) -> u64 {
        self.failed
    }

    /// How many times a walker has found its way closed.
    pub fn blocked(&self) -> u64 {
        self.blocked
    }

    /// How many requests wait for room in the job queue.
    pub fn queued(&self) -> usize {
        self.line.len()
    }

    /// Puts the city into `world`, and makes sure that its system is scheduled.
    pub(super) fn enter(self, world: &mut World) {
        world.insert_resource(self);
        walk::schedule_once(world);
    }
}

impl SavedPart for City {
    type Saved = Self;

    fn save(world: &World) -> Option<impl Serialize> {
        world.get_resource::<Self>()
    }

    fn restore(world: &mut World, saved: Option<Self>) {
        match saved {
            Some(city) => city.enter(world),
            None => drop(world.remove_resource::<Self>()),
        }
    }
}

/// Removes the city and its agents when the world stops. Searches that are under way lose their
/// owners, so their results are dropped.
pub(super) fn clear(
    _: On<WorldStopped>,
    agents: Query<(Entity, &SimId), (With<Agent>, Allow<Disabled>)>,
    mut commands: Commands,
) {
    for (agent, _) in agents.iter().sort::<&SimId>() {
        commands.entity(agent).try_despawn();
    }
    commands.remove_resource::<City>();
}

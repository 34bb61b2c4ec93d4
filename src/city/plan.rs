//! Founding a city, from Rust or from a scenario's `[city]` section.

use bevy_ecs::prelude::*;
use serde::Deserialize;

use super::agent::Agent;
use super::moving_ai::parse_map;
use super::state::City;
use super::walk;
use crate::path::{Cell, StreetMap};
use crate::scenario::{Scenario, SectionError};
use crate::{InputError, Random, SimRng};

const DEADLINE_STEPS: u32 = 64;
/// The slowest pace that a plan may set. It leaves room for the agents whose seeded pace is a
/// quarter slower.
const MAX_STEPS_PER_CELL: u32 = Agent::MAX_STEPS_PER_CELL as u32 * 4 / 5;

/// A city that is yet to be built.
#[derive(Clone, Debug)]
#[must_use = "call `build`"]
pub struct CityPlan {
    map: StreetMap,
    agents: u64,
    deadline_steps: u32,
    steps_per_cell: u32,
}

impl CityPlan {
    /// A city on `map` with this many agents, each on a seeded open cell, seldom a sealed-off one.
    pub fn new(map: StreetMap, agents: u64) -> Self {
        let steps_per_cell = Agent::STEPS_PER_CELL.into();
        Self { map, agents, deadline_steps: DEADLINE_STEPS, steps_per_cell }
    }

    /// Sets the steps from the start of a search to its result: 64 unless changed. The speed eases
    /// down from 48 steps before an unfinished search is due, so fewer than that always cost some.
    pub fn with_deadline_steps(self, deadline_steps: u32) -> Self {
        Self { deadline_steps, ..self }
    }

    /// Sets the steps that a straight move takes, from 1 to 64: 16 unless changed. Each agent gets
    /// a seeded pace within a quarter of it.
    pub fn with_steps_per_cell(self, steps_per_cell: u32) -> Self {
        Self { steps_per_cell, ..self }
    }

    /// Puts the city into a world that has the [`CityPlugin`](super::CityPlugin). Do it before the
    /// first step, and the loading steps warm it up.
    ///
    /// # Errors
    /// If a figure is out of range, the world has a city already, or the call comes from a system
    /// in `GameSimulation` or `LoadSimulation`. The world is then unchanged.
    pub fn build(self, world: &mut World) -> Result<(), InputError> {
        self.check()?;
        if world.contains_resource::<City>() {
            return Err(InputError::new("the world has a city already"));
        } else if !walk::can_schedule(world) {
            return Err(InputError::new("a city needs `CityPlugin`, and is built between steps"));
        }
        let mut random = world.resource_mut::<Random>();
        let (random, spread) = (random.stream("city.agents"), u64::from(self.steps_per_cell / 4));
        let agents: Vec<_> = (0..self.agents)
            .filter_map(|_| {
                let at = pick_start_cell(&self.map, random)?;
                let pace = u64::from(self.steps_per_cell) - spread + random.below(2 * spread + 1);
                Some(Agent::new(at).with_steps_per_cell(pace as u8))
            })
            .collect();
        City::new(self.map, self.deadline_steps).enter(world);
        world.spawn_batch(agents);
        Ok(())
    }

    fn check(&self) -> Result<(), InputError> {
        let Self { agents, steps_per_cell, .. } = *self;
        let (key, cause) = if let Err(cause) = AgentCount::try_from(agents) {
            ("agents", cause)
        } else if agents > 0 && self.map.open_count() == 0 {
            ("agents", "the map has no open cell to put them on".to_owned())
        } else if self.deadline_steps == 0 {
            ("deadline_steps", "must be at least 1".to_owned())
        } else if !(1..=MAX_STEPS_PER_CELL).contains(&steps_per_cell) {
            ("steps_per_cell", format!("{steps_per_cell} is not from 1 to {MAX_STEPS_PER_CELL}"))
        } else {
            return Ok(());
        };
        Err(InputError::new(cause).under(key))
    }
}

/// Picks a seeded open cell from which a seeded goal can be reached, giving up after a few tries.
/// An agent that started in a sealed yard would do nothing but fail.
fn pick_start_cell(map: &StreetMap, random: &mut SimRng) -> Option<Cell> {
    const TRIES: usize = 4;
    let mut start_cell = map.pick_open(random)?;
    for _ in 0..TRIES {
        if map.connects(start_cell, map.pick_open(random)?) {
            break;
        }
        start_cell = map.pick_open(random)?;
    }
    Some(start_cell)
}

/// A number of agents within the limit. Too large a number is refused as the section is read,
/// before any map is built.
#[derive(Deserialize)]
#[serde(try_from = "u64")]
struct AgentCount(u64);

impl TryFrom<u64> for AgentCount {
    type Error = String;

    fn try_from(agents: u64) -> Result<Self, String> {
        let too_many = || format!("{agents} is past the limit of 4,194,304 agents");
        (agents <= City::MAX_AGENTS).then_some(Self(agents)).ok_or_else(too_many)
    }
}

/// The keys of `[city]`.
#[derive(Deserialize)]
pub(super) struct Section {
    map: String,
    agents: AgentCount,
    deadline_steps: Option<u32>,
    steps_per_cell: Option<u32>,
}

impl Section {
    pub(super) fn set_up(self, world: &mut World, file: &Scenario) -> Result<(), SectionError> {
        let (path, text) = file.read_file(&self.map)?;
        let map = parse_map(&text).map_err(|error| error.in_file(path, &text))?;
        let mut plan = CityPlan::new(map, self.agents.0);
        plan.deadline_steps = self.deadline_steps.unwrap_or(plan.deadline_steps);
        plan.steps_per_cell = self.steps_per_cell.unwrap_or(plan.steps_per_cell);
        Ok(plan.build(world)?)
    }
}

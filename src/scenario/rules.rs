//! Rules: events that wait for a reading instead of a tick.
//!
//! A rule hands its command to the agenda, which saves, journals and history already follow. The
//! rules themselves, and whether each test held at the last look, are saved state.

use bevy_ecs::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::expect::Expectation;
use super::values::Values;
use crate::input::read;
use crate::runtime::save::saved_types::save_part_in;
use crate::{AfterTick, Agenda, AnyCommand, InputError, SavedPart, TickCounter};

/// The readings that tell how a world is run, and so may differ between two runs of it.
const NOT_OF_THE_WORLD: [&str; 4] = ["threads", "simd", "faults", "hash"];

#[derive(Serialize, Deserialize)]
pub(super) struct Rule {
    when: Test,
    pub command: AnyCommand,
    once: bool,
    /// Whether the test held after the last tick.
    held: bool,
}

/// The table `when`. It is saved as it was written.
#[derive(Serialize, Deserialize, Clone)]
#[serde(into = "AnyCommand", try_from = "AnyCommand")]
struct Test {
    written: AnyCommand,
    expectation: Expectation,
}

impl TryFrom<AnyCommand> for Test {
    type Error = InputError;

    fn try_from(written: AnyCommand) -> Result<Self, InputError> {
        let example =
            "expected a table, such as `{ value = \"things.s.pressure_kpa\", below = 90 }`";
        let mut keys = written.as_json().as_object().ok_or(InputError::new(example))?.clone();
        if keys.insert("tick".to_owned(), 0.into()).is_some() {
            return Err(InputError::new("a rule is read after every tick").under("tick"));
        }
        Ok(Self { expectation: read(&keys.into())?, written })
    }
}

impl From<Test> for AnyCommand {
    fn from(test: Test) -> Self {
        test.written
    }
}

impl Rule {
    pub fn new(when: Value, command: AnyCommand, once: bool) -> Result<Self, InputError> {
        let when = Test::try_from(AnyCommand::from(when))?;
        let path = when.expectation.path();
        let first_key = path.split('.').next().unwrap_or_default();
        if NOT_OF_THE_WORLD.iter().any(|key| key.eq_ignore_ascii_case(first_key)) {
            let cause = format!("`{path}` is about the run, and a rule may only read the world");
            return Err(InputError::new(cause).under("value"));
        }
        Ok(Self { when, command, once, held: false })
    }

    /// The name that its command mentions.
    pub fn name(&self) -> Option<&str> {
        self.command.as_json()["name"].as_str()
    }

    pub fn test(&self) -> &Expectation {
        &self.when.expectation
    }
}

/// The rules that have not ended, in the order of the file.
#[derive(Resource, Default)]
pub(super) struct Rules {
    all: Vec<Rule>,
    is_scheduled: bool,
}

impl Rules {
    /// Lets `world` save and load rules.
    pub fn install(world: &mut World) {
        if !world.contains_resource::<Self>() {
            world.insert_resource(Self::default());
            save_part_in::<Self>(world, "scenario.rules");
        }
    }

    /// The system comes with a world's first rule, so that a world with none pays nothing.
    pub fn add(world: &mut World, rules: Vec<Rule>) {
        if rules.is_empty() {
            return;
        }
        Self::install(world);
        let mut this = world.resource_mut::<Self>();
        this.all.extend(rules);
        if !std::mem::replace(&mut this.is_scheduled, true) {
            let mut schedules = world.resource_mut::<Schedules>();
            schedules.add_systems(AfterTick, follow_rules.ambiguous_with_all());
        }
    }
}

fn follow_rules(world: &mut World) {
    let (rules, mut values) = (&world.resource::<Rules>().all, Values::of(world));
    let holding: Vec<bool> = rules.iter().map(|rule| rule.test().holds(&mut values)).collect();
    let (mut holding, mut due) = (holding.into_iter(), Vec::new());
    world.resource_mut::<Rules>().all.retain_mut(|rule| {
        let holds = holding.next().unwrap_or_default();
        let fires = !std::mem::replace(&mut rule.held, holds) && holds;
        due.extend(fires.then(|| rule.command.clone()));
        !(fires && rule.once)
    });
    let tick = world.resource::<TickCounter>().count();
    due.into_iter().for_each(|command| world.resource_mut::<Agenda>().at_tick(tick, command));
}

impl SavedPart for Rules {
    type Saved = Vec<Rule>;

    fn save(world: &World) -> Option<impl Serialize> {
        Some(&world.resource::<Self>().all).filter(|all| !all.is_empty())
    }

    fn restore(world: &mut World, saved: Option<Vec<Rule>>) {
        world.resource_mut::<Self>().all.clear();
        Self::add(world, saved.unwrap_or_default());
    }
}

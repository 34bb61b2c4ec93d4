//! Builds a world from a scenario: its seed, its sections, its events and its expectations.

use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::document::Scenario;
use super::expect::Expectation;
use super::file::FileError;
use super::registry::{SectionError, Sections, Spellings, for_each_entry};
use super::report::report;
use crate::input::{read, read_beside};
use crate::{Agenda, AnyCommand, CommandRefused, CommandRegistry, InputError, Random};

pub(super) const OWN_KEYS: [&str; 4] = ["seed", "ticks", "event", "expect"];
const DEFAULT_TICKS: u64 = 120;

#[derive(Deserialize)]
struct OwnKeys {
    #[serde(default)]
    seed: u64,
    ticks: Option<u64>,
    event: Option<Value>,
    expect: Option<Value>,
}

/// What a scenario says about its run, as opposed to its world.
#[derive(Clone, Debug, Default)]
pub struct Script {
    ticks: Option<u64>,
    events: Vec<(u64, AnyCommand)>,
    expectations: Vec<Expectation>,
}

impl Script {
    /// The tick at which the run ends, if the scenario says so or implies one: by its last
    /// expectation, or one past its last event.
    pub fn last_tick(&self) -> Option<u64> {
        let events = self.events.iter().map(|(tick, _)| tick.saturating_add(1));
        self.ticks.or(events.chain(self.expectations.iter().map(Expectation::tick)).max())
    }

    /// How many more ticks to run `world` for: to [`last_tick`](Self::last_tick), or else to one
    /// past the last event that waits in it, or else 120.
    pub fn ticks_left(&self, world: &World) -> u64 {
        let waiting = world.resource::<Agenda>().last_tick().map(|tick| tick.saturating_add(1));
        let done = world.resource::<crate::TickCounter>().count();
        self.last_tick().or(waiting).map_or(DEFAULT_TICKS, |last| last.saturating_sub(done))
    }

    /// The expectations, in the file's order.
    pub fn expectations(&self) -> &[Expectation] {
        &self.expectations
    }

    /// The error of a refused event, with the path to it, if it is one of this scenario's.
    pub fn trace(&self, refused: &CommandRefused) -> Option<InputError> {
        let is_it = |it: &(u64, AnyCommand)| Some(it.0) == refused.tick && it.1 == refused.command;
        let index = self.events.iter().rposition(is_it)?;
        Some(refused.error.clone().under(index).under("event"))
    }

    fn add_events(&mut self, events: &Value, world: &mut World) -> Result<(), InputError> {
        for_each_entry("event", events, |event| {
            let (tick, command) = read_event(event, world)?;
            world.resource_mut::<Agenda>().at_tick(tick, command.clone());
            self.events.push((tick, command));
            Ok(())
        })
    }

    fn add_expectations(&mut self, expectations: &Value, world: &World) -> Result<(), InputError> {
        let mut readings = report(world);
        readings.insert("hash".to_owned(), "".into());
        let later: Vec<&str> =
            self.events.iter().filter_map(|it| it.1.as_json()["name"].as_str()).collect();
        for_each_entry("expect", expectations, |expectation: Expectation| {
            expectation.validate(&readings, &later)?;
            self.expectations.push(expectation);
            Ok(())
        })
    }
}

impl Scenario {
    /// Builds the scenario in `world`, which has its plugins and has not run yet. After an error
    /// the world is half built, and should be dropped.
    pub fn set_up(&self, world: &mut World) -> Result<Script, FileError> {
        self.build(world).map_err(|error| match error {
            SectionError::Input(error) => self.locate(&error),
            SectionError::File(error) => error,
        })
    }

    fn build(&self, world: &mut World) -> Result<Script, SectionError> {
        let sections = world.get_resource::<Sections>().cloned().unwrap_or_default().0;
        let names: Vec<&str> = sections.iter().map(|it| it.key).collect();
        let own: OwnKeys = read_beside(&Value::Object(self.keys.clone()), &names)?;
        if self.keys.keys().all(|key| key == "seed") {
            tracing::warn!("{} is empty, so it sets nothing up", self.path().display());
        }
        world.insert_resource(Random::new(own.seed));
        let given = sections.iter().filter_map(|it| Some((it, self.get(it.key)?)));
        for (section, value) in given.clone() {
            (section.read)(value).map_err(|error| error.under(section.key))?;
        }
        for (section, value) in given {
            (section.set_up)(value, world, self).map_err(|error| error.under(section.key))?;
            world.flush();
        }

        let mut script = Script { ticks: own.ticks, ..Script::default() };
        if let Some(events) = &own.event {
            script.add_events(events, world).map_err(|error| error.under("event"))?;
        }
        if let Some(expectations) = &own.expect {
            script.add_expectations(expectations, world).map_err(|error| error.under("expect"))?;
        }
        Ok(script)
    }
}

fn read_event(
    mut keys: Map<String, Value>,
    world: &World,
) -> Result<(u64, AnyCommand), InputError> {
    let tick =
        keys.shift_remove("tick").ok_or_else(|| InputError::new("the key `tick` is missing"))?;
    let tick = read(&tick).map_err(|error| error.under("tick"))?;
    let mut command = Value::Object(keys);
    world.resource::<CommandRegistry>().check(&command.clone().into(), world)?;

    // Waiting events are hashed, so neither the order of keys nor `1` for `1.0` may show.
    drop_empty_fractions(&mut command);
    let spellings = world.get_resource::<Spellings>().into_iter().flat_map(|it| &it.0);
    spellings.for_each(|respell| respell(&mut command, world));
    command.sort_all_objects();
    Ok((tick, command.into()))
}

fn drop_empty_fractions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Value::Object(table) => table.values_mut().for_each(drop_empty_fractions),
        number if number.is_f64() => {
            let fits = |it: &f64| it.fract() == 0.0 && it.abs() < i64::MAX as f64;
            if let Some(whole) = number.as_f64().filter(fits) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

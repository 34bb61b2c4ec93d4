//! Builds a world from a scenario: its seed, its sections, its events and its expectations.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bevy_ecs::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::document::Scenario;
use super::expect::Expectation;
use super::file::FileError;
use super::registry::{
    Preparations, SectionError, Sections, Spellings, TimelineChecks, for_each_entry, no_list,
};
use super::rules::{Rule, Rules};
use super::values::{Missing, Values, splits};
use crate::input::{read, read_beside};
use crate::runtime::command::agenda::PlannedEnd;
use crate::{Agenda, AnyCommand, CommandRefused, CommandRegistry, InputError, Random};

const DEFAULT_TICKS: u64 = 120;

#[derive(Deserialize)]
struct OwnKeys {
    #[serde(default)]
    seed: u64,
    ticks: Option<u64>,
    event: Option<IgnoredAny>,
    expect: Option<IgnoredAny>,
}

/// What a scenario says about its run, as opposed to its world.
#[derive(Clone, Debug, Default)]
pub struct Script {
    ticks: Option<u64>,
    /// Each event's tick, the fingerprint of its command and its index in the file, sorted.
    events: Vec<(u64, u64, usize)>,
    /// The fingerprint of each rule's command, and its index among the file's events.
    rules: Vec<(u64, usize)>,
    expectations: Vec<Expectation>,
    /// The tick and the error of the first event that is sure to be refused.
    foreseen_refusal: Option<(u64, InputError)>,
    /// The names that events mention, which the report may not have yet.
    later: BTreeSet<String>,
}

impl Script {
    /// The tick at which the run ends, if the scenario says so or implies one: by its last
    /// expectation, or one past its last event.
    pub fn last_tick(&self) -> Option<u64> {
        let events = self.events.last().map(|(tick, ..)| tick.saturating_add(1));
        self.ticks
            .or(events.into_iter().chain(self.expectations.iter().map(Expectation::tick)).max())
    }

    /// How many more ticks to run `world` for: to [`last_tick`](Self::last_tick), or else to that
    /// of the scenario which the world came from, if it lies ahead, or else to one past the last
    /// event that waits in it, or else 120.
    pub fn ticks_left(&self, world: &World) -> u64 {
        let waiting = world.resource::<Agenda>().last_tick().map(|tick| tick.saturating_add(1));
        let done = world.resource::<crate::TickCounter>().count();
        let planned = world.get_resource::<PlannedEnd>().and_then(|end| end.0);
        let last = self.last_tick().or(planned.filter(|&last| last > done)).or(waiting);
        last.map_or(DEFAULT_TICKS, |last| last.saturating_sub(done))
    }

    /// Lets saves of `world` remember [`last_tick`](Self::last_tick), if there is one.
    pub(crate) fn plan_end(&self, world: &mut World) {
        if let Some(last) = self.last_tick() {
            world.insert_resource(PlannedEnd(Some(last)));
        }
    }

    /// The expectations, in the file's order.
    pub fn expectations(&self) -> &[Expectation] {
        &self.expectations
    }

    /// The error of a refused event, with the path to it, if it is one of this scenario's.
    pub fn trace(&self, refused: &CommandRefused) -> Option<InputError> {
        let wanted = (refused.tick?, fingerprint(&refused.command));
        let end = self.events.partition_point(|&(tick, print, _)| (tick, print) <= wanted);
        let event = self.events[..end].last().filter(|event| (event.0, event.1) == wanted);
        let rule = || self.rules.iter().find(|rule| rule.0 == wanted.1).map(|rule| rule.1);
        let index = event.map(|event| event.2).or_else(rule)?;
        Some(refused.error.clone().under(index).under("event"))
    }

    /// The error of an event that is sure to be refused within `steps` game steps of `clock`. Such
    /// a run can only end in failure.
    #[cfg(feature = "sweep")]
    pub(crate) fn refusal_within(
        &self,
        steps: u64,
        clock: &crate::SimClock,
    ) -> Option<&InputError> {
        let (tick, error) = self.foreseen_refusal.as_ref()?;
        (clock.steps_until_ticks(*tick) < steps).then_some(error)
    }

    /// Refuses a path into the report that a rule could not have either.
    #[cfg(feature = "sweep")]
    pub(crate) fn check_path(&self, path: &str, world: &World) -> Result<(), InputError> {
        let mut values = Values::of(world).with_blank_hash();
        super::expect::check_first_key(path, &mut values)?;
        super::expect::check_path(path, &mut values, &self.later)
    }

    /// Checks the events, and hands them to the agenda or the rules. Returns the names that they
    /// mention.
    fn add_events(
        &mut self,
        scenario: &Scenario,
        world: &mut World,
    ) -> Result<BTreeSet<String>, InputError> {
        let listed = scenario.tree.events().ok_or_else(|| no_list("event"))?;
        let (mut timeline, mut names, mut rules) = (Vec::new(), BTreeSet::new(), Vec::new());
        let preparations = world.get_resource::<Preparations>().cloned().unwrap_or_default().0;
        for (index, event) in listed.enumerate() {
            let event = event.and_then(|event| read_event(read(&event)?, world));
            let event = event.map_err(|error| error.under(index))?;
            preparations.iter().for_each(|prepare| prepare(event.command(), world));
            let (tick, command) = match event {
                Event::Timed(tick, command) => (tick, command),
                Event::Rule(rule) => {
                    self.rules.push((fingerprint(&rule.command), index));
                    rules.push(*rule);
                    continue;
                }
            };
            if let Some(name) = command.as_json()["name"].as_str() {
                names.insert(name.to_owned());
                timeline.push((tick, index, command.clone()));
            }
            self.events.push((tick, fingerprint(&command), index));
            world.resource_mut::<Agenda>().at_tick(tick, command);
        }
        // A rule may act at any tick, so nothing is sure about the things that rules name.
        let (mut ruled, mut named_once) = (BTreeSet::new(), BTreeSet::new());
        for name in rules.iter().filter_map(Rule::name) {
            ruled.insert(name);
            match names.insert(name.to_owned()) {
                true => named_once.insert(name),
                false => named_once.remove(name),
            };
        }
        timeline.retain(|(.., command)| {
            command.as_json()["name"].as_str().is_none_or(|name| !ruled.contains(name))
        });
        self.foreseen_refusal = foresee_refusal(&timeline, world);
        self.events.sort_unstable();

        let mut values = Values::of(world).with_blank_hash();
        for (rule, &(_, index)) in rules.iter().zip(&self.rules) {
            let checked = rule.test().validate_as_rule(&mut values, &names);
            checked.map_err(|error| error.under("when").under(index))?;
            if let Some(name) = rule.name().filter(|name| named_once.contains(name))
                && let Err(Missing { rest, error }) = values.get(rule.test().path())
                && splits(rest).any(|(key, _)| key == name)
            {
                let error = scenario.locate(&error.under("when").under(index).under("event"));
                tracing::warn!("{error}; no other event names it, so this rule may never act");
            }
            if let Some((_, error)) = foresee_refusal(&[(0, index, rule.command.clone())], world) {
                tracing::warn!("{}; this rule may be refused", scenario.locate(&error));
            }
        }
        Rules::add(world, rules);
        Ok(names)
    }

    fn add_expectations(&mut self, expectations: &Value, world: &World) -> Result<(), InputError> {
        let mut values = Values::of(world).with_blank_hash();
        for_each_entry("expect", expectations, |expectation: Expectation| {
            expectation.validate(&mut values, &self.later)?;
            self.expectations.push(expectation);
            Ok(())
        })
    }
}

/// Tells one command from another without a copy of either. It lasts only as long as the process.
fn fingerprint(command: &AnyCommand) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(command.as_json())
}

/// Takes events as their tick, their index in the file and their command.
fn foresee_refusal(
    events: &[(u64, usize, AnyCommand)],
    world: &World,
) -> Option<(u64, InputError)> {
    let mut timeline: Vec<_> = events.iter().map(|(.., command)| command).enumerate().collect();
    timeline.sort_by_key(|&(place, _)| events[place].0);
    let checks = world.get_resource::<TimelineChecks>()?.0.iter();
    let (place, error) = checks
        .filter_map(|check| check(&timeline, world))
        .min_by_key(|(place, _)| events[*place].0)?;
    let (tick, index, _) = events[place];
    Some((tick, error.under(index).under("event")))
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

    /// What to tell of a file with no section, event or expectation. It still runs, since a game's
    /// plugins may build a world by themselves.
    pub(crate) fn notice_if_empty(&self) -> Option<String> {
        let is_empty = self.tree.keys.keys().all(|key| key == "seed" || key == "ticks");
        is_empty
            .then(|| format!("{} is empty: it sets nothing up to simulate", self.path().display()))
    }

    fn build(&self, world: &mut World) -> Result<Script, SectionError> {
        let sections = world.get_resource::<Sections>().cloned().unwrap_or_default().0;
        let names: Vec<&str> = sections.iter().map(|section| section.key).collect();
        // The other keys' values are read below, and may be large.
        let own = self.tree.keys.iter().map(|(key, value)| {
            (key, if key == "seed" || key == "ticks" { value.clone() } else { Value::Bool(true) })
        });
        let own: OwnKeys = read_beside(&own.collect(), &names)?;
        if let Some(notice) = self.notice_if_empty() {
            let known = names.iter().chain(&["event", "expect"]).map(|name| format!("`{name}`"));
            tracing::warn!("{notice}. It can have {}", Vec::from_iter(known).join(", "));
        }
        world.insert_resource(Random::new(own.seed));
        let given = sections.iter().filter_map(|section| Some((section, self.get(section.key)?)));
        for (section, value) in given.clone() {
            (section.read)(value).map_err(|error| error.under(section.key))?;
        }
        for (section, value) in given {
            (section.set_up)(value, world, self).map_err(|error| error.under(section.key))?;
            world.flush();
        }

        let mut script = Script { ticks: own.ticks, ..Script::default() };
        let later = own.event.map(|_| script.add_events(self, world)).transpose();
        script.later = later.map_err(|error| error.under("event"))?.unwrap_or_default();
        if let Some(expectations) = own.expect.and(self.get("expect")) {
            script.add_expectations(expectations, world).map_err(|error| error.under("expect"))?;
        }
        if let Some((tick, error)) = &script.foreseen_refusal {
            tracing::warn!("{}; this event will be refused at tick {tick}", self.locate(error));
        }
        script.plan_end(world);
        Ok(script)
    }
}

enum Event {
    Timed(u64, AnyCommand),
    Rule(Box<Rule>),
}

impl Event {
    fn command(&self) -> &AnyCommand {
        match self {
            Self::Timed(_, command) => command,
            Self::Rule(rule) => &rule.command,
        }
    }
}

fn read_event(mut keys: Map<String, Value>, world: &World) -> Result<Event, InputError> {
    // Beside a `tick`, `when` and `once` are left to the command, since a game's may have them.
    if let Some(tick) = keys.shift_remove("tick") {
        let tick = read(&tick).map_err(|error| error.under("tick"))?;
        let command = read_command(keys, world).map_err(|error| match error.cause() {
            cause if cause.starts_with("unknown key `when`") => {
                InputError::new("give either `tick` or `when`").under("when")
            }
            _ => error,
        });
        return Ok(Event::Timed(tick, command?));
    }
    let missing = || InputError::new("the key `tick` is missing; a rule has `when` in its place");
    let mut when = keys.shift_remove("when").ok_or_else(missing)?;
    let once = keys.shift_remove("once").map_or(Ok(false), |once| read(&once));
    let once = once.map_err(|error| error.under("once"))?;
    drop_empty_fractions(&mut when);
    when.sort_all_objects();
    let rule = Rule::new(when, read_command(keys, world)?, once);
    Ok(Event::Rule(Box::new(rule.map_err(|error| error.under("when"))?)))
}

fn read_command(keys: Map<String, Value>, world: &World) -> Result<AnyCommand, InputError> {
    let mut command = Value::Object(keys);
    world.resource::<CommandRegistry>().check(&command.clone().into(), world)?;

    // Waiting events are hashed, so neither the order of keys nor `1` for `1.0` may show.
    drop_empty_fractions(&mut command);
    let spellings =
        world.get_resource::<Spellings>().into_iter().flat_map(|spellings| &spellings.0);
    spellings.for_each(|respell| respell(&mut command, world));
    command.sort_all_objects();
    Ok(command.into())
}

/// Makes each `1.0` a `1`.
pub(crate) fn drop_empty_fractions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Value::Object(table) => table.values_mut().for_each(drop_empty_fractions),
        number if number.is_f64() => {
            let fits = |float: &f64| float.fract() == 0.0 && float.abs() < i64::MAX as f64;
            if let Some(whole) = number.as_f64().filter(fits) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

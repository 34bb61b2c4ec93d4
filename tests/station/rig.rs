//! A station under test: built from scenario text, and read by paths into its report.

use std::ops::{Deref, DerefMut};

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Scenario, reading};
use bevy_simloop::station::{GAS_CONSTANT, Phase, StationPlugin};
use bevy_simloop::{Harness, Snapshot, StepMessage};
use serde_json::Value;

/// The heat capacity of a mole of the default air.
pub const AIR_CV: f64 = 0.79 * 20.8 + 0.21 * 21.1;
/// The moles of the default air in a cell.
pub const CELL_MOLES: f64 = moles(101.325, 8000.0);

/// The moles that have this pressure in this volume, at 293.15 K.
pub const fn moles(kpa: f64, litres: f64) -> f64 {
    kpa * litres / (GAS_CONSTANT * 293.15)
}

/// A scenario of `keys`, and a station of these rows. Keys for `[station]` can be appended.
pub fn deck(rows: &[&str], keys: &str) -> String {
    format!("{keys}\n[station]\nlayout = {:?}\n", rows.join("\n"))
}

/// A scenario whose station is one walled row of tiles, from `[1, 1]`.
pub fn row(tiles: &str, keys: &str) -> String {
    let wall = "#".repeat(tiles.len() + 2);
    deck(&[&wall, &format!("#{tiles}#"), &wall], keys)
}

/// Adds the station with a clock whose every step is a tick of the usual length.
pub fn add_station(app: &mut App) -> &mut App {
    app.insert_resource(SimClock::new(2, 1).with_loading_steps(0)).add_plugins(StationPlugin)
}

#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64) {
    let near = (found - expected).abs() <= 1e-9 * expected.abs();
    assert!(near, "{what} is {found}, not {expected}");
}

/// The step messages of one type that have been sent so far. [`Heard::listen`] adds it to an app.
#[derive(Resource)]
pub struct Heard<M: StepMessage>(pub Vec<M>);

impl<M: StepMessage + Clone> Heard<M> {
    pub fn listen(app: &mut App) {
        let hear = |mut messages: StepReader<M>, mut heard: ResMut<Self>| {
            heard.0.extend(messages.read().cloned());
        };
        app.insert_resource(Self(Vec::new())).add_systems(Tick, hear.in_set(Phase::Finish));
    }

    /// Takes the messages since the last call.
    pub fn take(rig: &mut Rig) -> Vec<M> {
        std::mem::take(&mut rig.get_mut::<Self>().0)
    }
}

pub struct Rig(Harness);

impl Rig {
    #[track_caller]
    pub fn new(scenario: &str) -> Self {
        Self::with(scenario, &|_| {})
    }

    /// `extend` gets the app before the scenario is set up.
    #[track_caller]
    pub fn with(scenario: &str, extend: &dyn Fn(&mut App)) -> Self {
        let mut sim = Harness::new();
        extend(add_station(&mut sim));
        let script =
            Scenario::parse("test.toml", scenario).and_then(|it| it.set_up(sim.world_mut()));
        script.unwrap_or_else(|error| panic!("{error:#}"));
        sim.finish_loading();
        Self(sim)
    }

    /// A new app that goes on from this one's save.
    pub fn reloaded(&self, extend: &dyn Fn(&mut App)) -> Self {
        let mut rig = Self::with("", extend);
        Snapshot::capture(self.world()).unwrap().restore(rig.world_mut()).unwrap();
        rig
    }

    #[track_caller]
    pub fn ticks(&mut self, ticks: u64) -> &mut Self {
        let ran = self.run_ticks(ticks);
        assert!(ran.is_ok() && !self.get::<Faults>().is_halted(), "{}", self.read("faults"));
        self
    }

    #[track_caller]
    pub fn send(&mut self, command: Value) -> &mut Self {
        self.world_mut().apply_command(command).unwrap();
        self
    }

    /// The value at a dotted path of the report. `"a.b"` is short for `"things.a.b"`.
    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        let key = path.split('.').next().unwrap();
        match reading(self.world(), key) {
            Some(part) => {
                let found = part.pointer(&path[key.len()..].replace('.', "/"));
                found.unwrap_or_else(|| panic!("no `{path}` in {part}")).clone()
            }
            None if key == "things" => panic!("there is no station"),
            None => self.read(&format!("things.{path}")),
        }
    }

    #[track_caller]
    pub fn number(&self, path: &str) -> f64 {
        self.read(path).as_f64().unwrap_or_else(|| panic!("`{path}` is no number"))
    }

    /// Asserts a reading, to 1e-9 of itself.
    #[track_caller]
    pub fn shows(&mut self, path: &str, expected: f64) -> &mut Self {
        assert_near(path, self.number(path), expected);
        self
    }

    #[track_caller]
    pub fn says(&mut self, path: &str, expected: bool) -> &mut Self {
        assert_eq!(self.read(path), expected, "{path}");
        self
    }

    pub fn entity(&mut self, name: &str) -> Entity {
        let mut named = self.world_mut().query::<(Entity, &Name)>();
        named.iter(self.world()).find(|it| it.1.as_str() == name).unwrap().0
    }
}

impl Deref for Rig {
    type Target = Harness;

    fn deref(&self) -> &Harness {
        &self.0
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Harness {
        &mut self.0
    }
}

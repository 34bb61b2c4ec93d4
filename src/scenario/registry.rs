//! What plugins add to scenario files and reports.

use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use thiserror::Error;

use super::document::Scenario;
use super::file::FileError;
use super::map::{MapView, MapViews};
use super::rules::Rules;
use crate::input::read;
use crate::runtime::resources::DefaultResources;
use crate::runtime::sealed::Sealed;
use crate::{AnyCommand, InputError};

/// The top-level keys of a scenario that belong to no section.
const OWN_KEYS: [&str; 4] = ["seed", "ticks", "event", "expect"];
/// The keys that every report has.
pub(super) const OWN_READINGS: [&str; 5] = ["frame", "tick", "threads", "simd", "faults"];

/// Why a section was refused.
#[derive(Error, Clone, Debug)]
#[non_exhaustive]
pub enum SectionError {
    /// One of its keys is wrong. The path is from the section, and is turned into a line.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A file that it names is wrong.
    #[error(transparent)]
    File(#[from] FileError),
}

impl SectionError {
    pub(super) fn under(self, key: impl std::fmt::Display) -> Self {
        match self {
            Self::Input(error) => Self::Input(error.under(key)),
            file => file,
        }
    }
}

/// Reads each entry of the list `[[key]]`, and hands it to `take`. An error gets the entry's index
/// in its path.
pub fn for_each_entry<T: DeserializeOwned>(
    key: &str,
    entries: &Value,
    mut take: impl FnMut(T) -> Result<(), InputError>,
) -> Result<(), InputError> {
    for (index, entry) in entries.as_array().ok_or_else(|| no_list(key))?.iter().enumerate() {
        read(entry).and_then(&mut take).map_err(|error| error.under(index))?;
    }
    Ok(())
}

pub(super) fn no_list(key: &str) -> InputError {
    InputError::new(format!("expected a list, such as `[[{key}]]`"))
}

#[derive(Clone)]
pub(super) struct Section {
    pub(super) key: &'static str,
    /// Reads the keys alone, which takes no time or memory to speak of.
    pub(super) read: fn(&Value) -> Result<(), InputError>,
    pub(super) set_up: SetUp,
}

type SetUp = Arc<dyn Fn(&Value, &mut World, &Scenario) -> Result<(), SectionError> + Send + Sync>;
/// Reads a table with no more of a reading than a path into it needs, or gives `None` if that takes
/// the whole. If the path leads nowhere, the table has the keys to suggest.
type Excerpt = fn(&World, &str) -> Option<Value>;
type Reading = Box<dyn Fn(&World) -> Option<Value> + Send + Sync>;

#[derive(Resource, Clone, Default)]
pub(super) struct Sections(pub(super) Vec<Section>);

impl Sections {
    fn add(app: &mut App, section: Section) -> &mut App {
        let (mut sections, key) = (app.resource_or_default::<Self>(), section.key);
        let taken = sections.0.iter().any(|other| other.key == key) || OWN_KEYS.contains(&key);
        assert!(!taken, "two sections are called `{key}`");
        sections.0.push(section);
        app
    }
}

#[derive(Resource, Default)]
pub(crate) struct Readings {
    pub(super) added: Vec<(&'static str, Reading)>,
    pub(super) excerpts: Vec<(&'static str, Excerpt)>,
    /// Keys that the layers above put beside the readings.
    reserved: Vec<&'static str>,
}

impl Readings {
    fn add<'a>(app: &'a mut App, key: &'static str, read: Reading) -> &'a mut App {
        // An app with readings must be able to load a save whose rules read them.
        Rules::install(app.world_mut());
        let mut readings = app.resource_or_default::<Self>();
        let is_own = OWN_READINGS.contains(&key) || key == "hash";
        assert!(!is_own && !readings.reserved.contains(&key), "two readings are called `{key}`");
        readings.assert_not_added(key);
        readings.added.push((key, read));
        app
    }

    /// Lets single values of the reading `key` be read without the rest of it.
    #[cfg(feature = "station")]
    pub(crate) fn add_excerpt(app: &mut App, key: &'static str, excerpt: Excerpt) {
        app.resource_or_default::<Self>().excerpts.push((key, excerpt));
    }

    /// Keeps `keys` for a layer that shows them beside the readings.
    ///
    /// # Panics
    /// If a reading has one of them, now or later.
    #[cfg(any(feature = "cli", feature = "server"))]
    pub(crate) fn reserve(app: &mut App, keys: &[&'static str]) {
        Rules::install(app.world_mut());
        let mut readings = app.resource_or_default::<Self>();
        keys.iter().for_each(|key| readings.assert_not_added(key));
        readings.reserved.extend(keys);
    }

    fn assert_not_added(&self, key: &str) {
        assert!(
            self.added.iter().all(|(added, _)| *added != key),
            "two readings are called `{key}`"
        );
    }
}

#[derive(Resource, Default)]
pub(super) struct Spellings(pub(super) Vec<fn(&mut Value, &World)>);

/// What is done to a world for each event of its scenario, once that has passed its check. It lets
/// the rest of the file count on what the event will bring.
#[derive(Resource, Clone, Default)]
pub(crate) struct Preparations(pub(super) Vec<fn(&AnyCommand, &mut World)>);

#[cfg(feature = "station")]
impl Preparations {
    pub(crate) fn add(app: &mut App, prepare: fn(&AnyCommand, &mut World)) {
        app.resource_or_default::<Self>().0.push(prepare);
    }
}

/// Checks that need the events before the one at hand, as a command's own check cannot.
#[derive(Resource, Default)]
pub(crate) struct TimelineChecks(pub(crate) Vec<TimelineCheck>);

/// Gets a scenario's commands that have a `name`, each with a number, in the order in which they fall
/// due. Returns the number of the first that is sure to be refused, and why.
type TimelineCheck = fn(&[(usize, &AnyCommand)], &World) -> Option<(usize, InputError)>;

/// Adds a simulation's own sections, readings and maps. Its commands need nothing more than
/// [`add_command`](crate::CommandAppExt::add_command) to work as events.
///
/// ```
/// # use bevy_ecs::prelude::*;
/// # use bevy_simloop::{Harness, scenario::{Scenario, ScenarioAppExt, reading}};
/// #[derive(Resource, serde::Serialize, serde::Deserialize)]
/// struct Barn { grain_kg: f64 }
///
/// let mut sim = Harness::new();
/// sim.add_section("barn", |barn: Barn, world, _| Ok(world.insert_resource(barn)))
///     .add_resource_reading::<Barn>("barn");
/// Scenario::parse("farm.toml", "barn = { grain_kg = 80 }")?.set_up(sim.world_mut())?;
/// assert_eq!(reading(sim.world(), "barn").unwrap()["grain_kg"], 80.0);
/// # Ok::<(), bevy_simloop::scenario::FileError>(())
/// ```
pub trait ScenarioAppExt: Sealed {
    /// Calls `set_up` with the value of the top-level `key`, if a scenario has it. Sections run in
    /// the order of these calls, after the seed is set and every section has been read.
    ///
    /// # Panics
    /// If the key is taken.
    fn add_section<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        set_up: impl Fn(T, &mut World, &Scenario) -> Result<(), SectionError> + Send + Sync + 'static,
    ) -> &mut Self;

    /// Like [`add_section`](Self::add_section), for each entry of a list such as `[[key]]`.
    fn add_list_section<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        set_up: impl Fn(T, &mut World) -> Result<(), InputError> + Send + Sync + 'static,
    ) -> &mut Self {
        self.add_section(key, move |entries: Value, world, _| {
            Ok(for_each_entry(key, &entries, |entry| set_up(entry, world))?)
        })
    }

    /// Adds `key` to the report, and so to expectations and the server's status. `None` leaves it
    /// out. If `read` panics, the reading is `{"error": MESSAGE}`.
    ///
    /// # Panics
    /// If the key is taken, by another reading or by the report or the status themselves. A key of
    /// your own with an object under it is safest.
    fn add_reading(
        &mut self,
        key: &'static str,
        read: impl Fn(&World) -> Option<Value> + Send + Sync + 'static,
    ) -> &mut Self;

    /// Lets `respell` rewrite each event's command, once it is checked. Events are part of the hash
    /// while they wait, so what can be written in several ways, such as a name in any case, should
    /// be brought to one.
    fn add_spelling(&mut self, respell: fn(&mut Value, &World)) -> &mut Self;

    /// Adds the resource `R` to the report under `key`, with a reading for each of its fields.
    fn add_resource_reading<R: Resource + Serialize>(&mut self, key: &'static str) -> &mut Self {
        self.add_reading(key, |world| serde_json::to_value(world.get_resource::<R>()?).ok())
    }

    /// Adds a map to pictures and the dashboard.
    fn add_map_view(&mut self, view: impl MapView) -> &mut Self;
}

impl ScenarioAppExt for App {
    fn add_section<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        set_up: impl Fn(T, &mut World, &Scenario) -> Result<(), SectionError> + Send + Sync + 'static,
    ) -> &mut Self {
        let section = Section {
            key,
            read: |value| read::<T>(value).map(drop),
            set_up: Arc::new(move |value, world, file| set_up(read(value)?, world, file)),
        };
        Sections::add(self, section)
    }

    fn add_reading(
        &mut self,
        key: &'static str,
        read: impl Fn(&World) -> Option<Value> + Send + Sync + 'static,
    ) -> &mut Self {
        Readings::add(self, key, Box::new(read))
    }

    fn add_spelling(&mut self, respell: fn(&mut Value, &World)) -> &mut Self {
        self.resource_or_default::<Spellings>().0.push(respell);
        self
    }

    fn add_map_view(&mut self, view: impl MapView) -> &mut Self {
        self.resource_or_default::<MapViews>().0.push(Box::new(view));
        self
    }
}

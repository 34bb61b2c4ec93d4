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
use crate::InputError;
use crate::input::read;
use crate::runtime::sealed::Sealed;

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
    let no_list = || InputError::new(format!("expected a list, such as `[[{key}]]`"));
    for (index, entry) in entries.as_array().ok_or_else(no_list)?.iter().enumerate() {
        read(entry).and_then(&mut take).map_err(|error| error.under(index))?;
    }
    Ok(())
}

#[derive(Clone)]
pub(super) struct Section {
    pub(super) key: &'static str,
    /// Reads the keys alone, which takes no time or memory to speak of.
    pub(super) read: fn(&Value) -> Result<(), InputError>,
    pub(super) set_up: SetUp,
}

type SetUp = Arc<dyn Fn(&Value, &mut World, &Scenario) -> Result<(), SectionError> + Send + Sync>;
type Reading = Box<dyn Fn(&World) -> Option<Value> + Send + Sync>;

#[derive(Resource, Clone, Default)]
pub(super) struct Sections(pub(super) Vec<Section>);

#[derive(Resource, Default)]
pub(super) struct Readings(pub(super) Vec<(&'static str, Reading)>);

#[derive(Resource, Default)]
pub(super) struct Spellings(pub(super) Vec<fn(&mut Value, &World)>);

/// Adds a simulation's own sections, readings and maps. Its commands need nothing more than
/// [`add_command`](crate::CommandAppExt::add_command) to work as events.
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
        let mut sections = self.world_mut().get_resource_or_init::<Sections>();
        let taken =
            sections.0.iter().any(|it| it.key == key) || super::set_up::OWN_KEYS.contains(&key);
        assert!(!taken, "two sections are called `{key}`");
        sections.0.push(Section {
            key,
            read: |value| read::<T>(value).map(drop),
            set_up: Arc::new(move |value, world, file| set_up(read(value)?, world, file)),
        });
        self
    }

    fn add_reading(
        &mut self,
        key: &'static str,
        read: impl Fn(&World) -> Option<Value> + Send + Sync + 'static,
    ) -> &mut Self {
        let mut readings = self.world_mut().get_resource_or_init::<Readings>();
        let taken = readings.0.iter().any(|it| it.0 == key) || super::report::is_reserved(key);
        assert!(!taken, "two readings are called `{key}`");
        readings.0.push((key, Box::new(read)));
        self
    }

    fn add_spelling(&mut self, respell: fn(&mut Value, &World)) -> &mut Self {
        self.world_mut().get_resource_or_init::<Spellings>().0.push(respell);
        self
    }

    fn add_map_view(&mut self, view: impl MapView) -> &mut Self {
        self.world_mut().get_resource_or_init::<MapViews>().0.push(Box::new(view));
        self
    }
}

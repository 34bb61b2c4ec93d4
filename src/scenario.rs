//! A file becomes a world, and a world becomes a report and a picture.
//!
//! This module knows no simulation. Each one registers its sections, readings and map views here,
//! as the station and the city do.

#[cfg(feature = "sweep")]
mod checks;
mod document;
mod expect;
mod file;
mod map;
mod picture;
mod pieces;
mod registry;
mod report;
mod rules;
mod set_up;
mod setting;
mod tree;
mod values;

#[cfg(feature = "sweep")]
pub(crate) use checks::Checks;
pub use document::Scenario;
pub use expect::{Expectation, Unmet};
pub use file::{FileError, read_text};
pub use map::{Action, Ground, Inspection, Layer, MapBounds, MapView, MapViews, Mark, Raster};
pub use picture::{PictureError, write_png};
#[cfg(any(feature = "cli", feature = "server", feature = "station"))]
pub(crate) use registry::Readings;
#[cfg(feature = "station")]
pub(crate) use registry::{Preparations, TimelineChecks};
pub use registry::{ScenarioAppExt, SectionError, for_each_entry};
pub use report::{profile_report, reading, report};
pub use set_up::Script;
#[cfg(feature = "sweep")]
pub(crate) use set_up::drop_empty_fractions;
pub use setting::Setting;
#[cfg(feature = "sweep")]
pub(crate) use values::Values;
#[cfg(feature = "station")]
pub(crate) use values::splits;

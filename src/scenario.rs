//! A file becomes a world, and a world becomes a report and a picture.
//!
//! This module knows no simulation. Each one registers its sections, readings and map views here,
//! as the station and the city do.

mod document;
mod expect;
mod file;
mod map;
mod picture;
mod registry;
mod report;
mod set_up;

pub use document::Scenario;
pub use expect::{Expectation, Unmet};
pub use file::{FileError, read_text};
pub use map::{Action, Ground, Inspection, Layer, MapBounds, MapView, MapViews, Mark, Raster};
pub use picture::{PictureError, write_png};
pub use registry::{ScenarioAppExt, SectionError, for_each_entry};
pub use report::{profile_report, reading, report};
pub use set_up::Script;

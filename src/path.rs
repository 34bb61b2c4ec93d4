//! Shortest paths on grids, as the station and the city find them. It needs no `App`.
//!
//! A [`StreetMap`] is one grid of open and closed cells, which [`JumpPointSearch`] searches. A
//! [`FloorPlan`] stacks such grids, joins them by stairs, and lets cells have a cost. Either can be
//! the snapshot of a deadline [`Job`](crate::Job).
//!
//! ```
//! use bevy_simloop::path::{FloorPlan, StreetMap};
//!
//! let mut mine = FloorPlan::default();
//! for level in [0, -1] {
//!     mine.insert_floor([0, 0, level], StreetMap::from_fn(8, 8, |_| true)?);
//!     mine.set_stairs([4, 0, level], true);
//! }
//! let route = mine.find_route([0, 0, 0], [4, 5, -1]).unwrap();
//! assert_eq!(route.waypoints(), [[0, 0, 0], [4, 0, 0], [4, 0, -1], [4, 5, -1]]);
//! assert_eq!(route.length(), 10.0);
//! # Ok::<(), bevy_simloop::path::MapSizeError>(())
//! ```

mod floors;
mod search;
mod streets;

pub use floors::{FloorPlan, Route};
pub use search::{JumpPointSearch, Path, PathError, PathSolver};
#[cfg(feature = "city")]
pub(crate) use streets::Heading;
#[cfg(all(test, feature = "city"))]
pub(crate) use streets::tests::TestRng;
pub use streets::{Cell, MapSizeError, OutsideMapError, StreetMap};

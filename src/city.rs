//! A city: a street map, exact path search, and agents who walk from one seeded goal to the next.
//!
//! Every search is a deadline [`Job`](crate::Job), so a slow solver slows the simulation down and
//! changes nothing in it. The city plugs in through the crate's public API alone, as a game would.
//!
//! ```
//! use bevy_app::App;
//! use bevy_simloop::city::{Cell, City, CityPlan, CityPlugin, SetStreet, StreetMap};
//! use bevy_simloop::prelude::*;
//!
//! let mut app = App::new();
//! app.add_plugins((SimLoopPlugins, CityPlugin));
//! let map = StreetMap::from_fn(21, 21, |cell| cell.x % 4 == 0 || cell.y % 4 == 0)?;
//! CityPlan::new(map, 100).build(app.world_mut())?;
//! app.run_ticks(10)?;
//! app.world_mut().apply_command(SetStreet::new(Cell::new(4, 4), false))?;
//! app.run_ticks(10)?;
//! assert!(app.world().resource::<City>().trips() > 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod closures;
mod diff;
mod moving_ai;
mod plan;
mod request;
mod state;
mod turn;
mod view;
mod walk;

use bevy_app::{App, Plugin};

pub use agent::{Agent, Errand};
pub use closures::SetStreet;
#[cfg(feature = "cli")]
pub(crate) use moving_ai::parse_waterways;
pub use moving_ai::{MovingAiError, PathQuery, parse_map, parse_queries};
pub use plan::CityPlan;
pub use request::CityAppExt;
pub use state::City;
pub use walk::CitySystems;

pub use crate::path::{
    Cell, JumpPointSearch, MapSizeError, OutsideMapError, Path, PathError, PathSolver, StreetMap,
};
use crate::scenario::ScenarioAppExt;
use crate::{CommandAppExt, GameSimulation, HealthAppExt, LoadSimulation, SaveAppExt};

/// Lets a world have a city, from a [`CityPlan`], a scenario's `[city]` section or a save.
///
/// Until it has one, the plugin runs no system and adds nothing to the hash, a save or the report.
#[derive(Default, Debug)]
pub struct CityPlugin;

impl Plugin for CityPlugin {
    fn build(&self, app: &mut App) {
        request::add_default_solver(app);
        crate::runtime::save::diff::compare_with(app, "city.state", diff::compare);
        app.register_type::<City>()
            .register_type::<Agent>()
            .register_type::<Errand>()
            .register_type::<agent::Countdown>()
            .save_part::<City>("city.state")
            .save_component::<Agent>("city.agent")
            .save_component::<Errand>("city.errand")
            .save_component::<agent::Countdown>("city.countdown")
            .configure_sets(LoadSimulation, CitySystems)
            .configure_sets(GameSimulation, CitySystems)
            .profile_phase(CitySystems, "City")
            .add_observer(state::clear)
            .add_command::<SetStreet>()
            .add_section("city", plan::Section::set_up)
            .add_reading("city", view::reading)
            .add_map_view(view::CityView);
    }
}

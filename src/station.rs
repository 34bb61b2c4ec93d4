//! A space station: gas in rooms and pipes, power, life and the sky, advanced by the tick.
//!
//! ```
//! use bevy_app::App;
//! use bevy_simloop::prelude::*;
//! use bevy_simloop::station::{self, Atmosphere, StationPlugin};
//!
//! let mut app = App::new();
//! app.add_plugins((SimLoopPlugins, StationPlugin));
//! station::demo().set_up(app.world_mut())?;
//! app.run_ticks(10)?;
//! assert!(app.world().resource::<Atmosphere>().totals().max_pressure_kpa > 100.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod air_spec;
mod atmospherics;
mod deck_plan;
mod edits;
mod elimination;
mod extent;
mod gas;
mod lattice;
mod life;
mod phases;
mod pipes;
mod plumbing;
mod pos;
mod power;
mod readings;
mod section;
mod sky;
mod spelling;
mod sum;
mod teamwork;
mod things;
mod tile_messages;
mod view;
mod walking;

use bevy_app::{App, Plugin};

pub use air_spec::AirSpec;
pub use atmospherics::{ATMOSPHERICS, Leak, ROOMS};
pub use gas::{
    Air, AirError, Atmosphere, CELL_VOLUME_L, CellId, ChangeCursor, ChunkView, FlowModel,
    GAS_CONSTANT, Gas, GasSpec, GasTable, GasTableError, GasTotals, Ledger, ReactionSpec, Tile,
    TileChanged, Walls, Wind, ZoneId,
};
pub use life::{Crew, Died, Food, Harm};
pub use phases::{Dispatch, Hook, HookAppExt, Phase};
pub use pipes::{PIPE_VOLUME_L, PipeNetwork, Pipes};
pub use plumbing::{Cooler, Pump, Radiator, Recycler, Regulator, Scrubber, Tank, Valve, Vent};
pub use pos::Pos;
pub use power::{Battery, Cables, ELECTRICITY, Generator, Load, PowerLedger, Supply, Transformer};
pub use readings::{Reads, Sensor};
pub use sky::{LIGHT, OCCLUSION, Sky, Solar, Sunlit, Turbine};
pub use things::{
    ARMSTRONG_LIMIT_KPA, Destroying, Device, Dispatcher, Effect, Intake, Needs, Newcomer, Other,
    Others, Outlet, Place, Port, Quarantined, RegisterError, Registered, Thing, ThingAppExt,
    ThingFinder, ThingWorldExt, Things, Ticking, Turn,
};
pub use walking::{Arrived, NoWay, Walker, Walkways};

use crate::SaveAppExt;
use crate::scenario::{Scenario, ScenarioAppExt};

/// The station's commands.
pub mod commands {
    pub use super::edits::{
        AddGas, CutCable, CutPipe, Extinguish, Ignite, LayCable, LayPipe, RemoveGas, SetTile,
    };
    pub use super::things::{RemoveThing, SetThing, SpawnThing};
    pub use super::walking::{LockDoor, SetCost, Walk};
}

/// The station's managers, phases, things, commands, scenario sections and readings. Add it after
/// [`SimLoopPlugins`](crate::SimLoopPlugins).
///
/// This builds a room from a scenario, breaches its wall, and reads its air:
///
/// ```
/// use bevy_simloop::prelude::*;
/// use bevy_simloop::scenario::Scenario;
/// use bevy_simloop::station::commands::SetTile;
/// use bevy_simloop::station::{Atmosphere, Pos, StationPlugin, Tile};
///
/// let mut app = bevy_app::App::new();
/// app.add_plugins((SimLoopPlugins, StationPlugin));
/// let room = "station.layout = '''####\n#..#\n####'''";
/// Scenario::parse("room.toml", room)?.set_up(app.world_mut())?;
/// let pressure_kpa =
///     |app: &bevy_app::App| app.world().resource::<Atmosphere>().pressure_kpa(Pos::new(2, 1, 0));
///
/// app.run_ticks(1)?;
/// assert!(pressure_kpa(&app) > 101.0);
/// app.world_mut().apply_command(SetTile::new([0, 1], Tile::Space))?;
/// app.run_ticks(10)?;
/// assert!(pressure_kpa(&app) < 1.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default, Debug)]
pub struct StationPlugin;

impl Plugin for StationPlugin {
    fn build(&self, app: &mut App) {
        app.add_plugins((phases::plugin, things::plugin, section::plugin, edits::plugin))
            .add_plugins((atmospherics::plugin, power::plugin, plumbing::plugin, life::plugin))
            .add_plugins((sky::plugin, readings::plugin, things::check_set_events))
            .add_plugins((walking::plugin, tile_messages::plugin))
            .save_part::<extent::Extent>("station.extent")
            .add_spelling(spelling::respell)
            .add_map_view(view::StationView);
    }
}

/// A commented scenario to begin with.
#[cfg(feature = "cli")]
pub(crate) fn starter() -> Scenario {
    let starter = Scenario::parse("scenario.toml", include_str!("../assets/starter.toml"));
    starter.expect("it is valid TOML").with_file("deck.txt", include_str!("../assets/deck.txt"))
}

/// The built-in demo: a small station that lives on its own life support, through a breach and a
/// brownout.
pub fn demo() -> Scenario {
    let demo = Scenario::parse("demo.toml", include_str!("../assets/demo.toml"));
    demo.expect("the demo is valid TOML").with_file("demo.txt", include_str!("../assets/demo.txt"))
}

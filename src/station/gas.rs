//! The air of a station: a plain Rust core that needs no `App`.
//!
//! - Nothing comes from nowhere: each gas and the energy balance against the [`Ledger`].
//! - No amount is ever negative or NaN.
//! - No result depends on the thread count, the instruction set, the order in which chunks were
//!   made, the numbering of zones, or on whether a plane of zeros is allocated.
//! - A tick costs in proportion to what is awake, and an edit to the zones that it touches.

mod active;
mod air;
mod batches;
mod cells;
mod changes;
mod chunk;
mod diff;
mod diffuse;
mod edit;
mod enclosure;
mod equalise;
mod fire;
mod floors;
mod flow;
mod grid;
mod halo;
mod heat;
mod lanes;
mod ledger;
mod mix;
mod parcels;
mod prefetch;
mod pressure;
mod raycast;
mod readings;
mod region;
mod room;
mod save;
mod small;
mod spill;
mod table;
#[cfg(test)]
mod tests;
mod tile;
mod tile_log;
mod vent;
mod walls;
mod wind;
mod zones;

use std::fmt;
use std::sync::OnceLock;

use bevy_ecs::prelude::Resource;

pub use air::{Air, AirError, GAS_CONSTANT};
pub use changes::{ChangeCursor, ChunkView};
pub(super) use diff::compare_saved;
pub use flow::FlowModel;
pub use grid::CellId;
pub(super) use heat::{DeviceState, HeatSums, Rows};
pub use ledger::Ledger;
pub(super) use parcels::{Parcel, Parcels, Volume};
pub(super) use prefetch::CELLS_AHEAD;
pub use readings::GasTotals;
pub(super) use region::{Notes, Region};
pub(super) use table::Breathed;
pub use table::{Gas, GasSpec, GasTable, GasTableError, ReactionSpec};
pub use tile::Tile;
pub use tile_log::TileChanged;
pub(super) use tile_log::TileCursor;
pub use walls::Walls;
pub(super) use walls::{IN_BALANCE, STEFAN_BOLTZMANN};
pub use wind::Wind;
pub use zones::ZoneId;

/// The volume of a cell, which is a cube of 2 m.
pub const CELL_VOLUME_L: f64 = 8_000.0;

/// The tiles of a station and the gas in them.
///
/// A tick is [`mix`](Self::mix), then [`react`](Self::react), then whatever things do to the air.
/// Its serialised form is canonical: equal states give equal bytes.
///
/// It needs no `App`. Here a walled room of two cells starts with air in only one of them:
///
/// ```
/// use bevy_simloop::Pool;
/// use bevy_simloop::station::{Air, AirSpec, Atmosphere, CELL_VOLUME_L, GasTable, Pos, Tile};
///
/// let table = GasTable::default();
/// let breathable = AirSpec::default().fill(&table, CELL_VOLUME_L)?;
/// let (west, east) = (Pos::new(1, 1, 0), Pos::new(2, 1, 0));
/// let tile = |pos| if pos == west || pos == east { Tile::Floor } else { Tile::Wall };
/// let (from, to) = (Pos::new(0, 0, 0), Pos::new(3, 2, 0));
/// let mut atmosphere = Atmosphere::from_tiles(table, from, to, tile, &Air::EMPTY);
/// atmosphere.fill(west, west, &breathable);
///
/// let pool = Pool::new(1);
/// atmosphere.mix(&pool, 0.5, &[]);
/// atmosphere.react(&pool);
/// assert!((atmosphere.pressure_kpa(east) - 101.325 / 2.0).abs() < 1e-9);
/// # Ok::<(), bevy_simloop::InputError>(())
/// ```
#[derive(Resource)]
pub struct Atmosphere {
    table: GasTable,
    /// One cell's worth of the air around the station.
    outside: Air,
    ledger: Ledger,
    grid: grid::Grid,
    zones: zones::Zones,
    fire: fire::Fire,
    tile_log: tile_log::TileLog,
    /// Counted when first needed, and again after a floor has come or gone.
    floor_counts: OnceLock<floors::FloorCounts>,
    flow: FlowModel,
    winds: wind::Winds,
    wall_pass: Option<Box<walls::WallPass>>,
    /// Working memory that is kept so that a steady tick allocates none.
    scratches: Vec<diffuse::DiffusionScratch>,
    halos: Vec<halo::Halo>,
    small_pass: small::Pass,
    flow_pass: flow::Pass,
    heated: batches::IdSet,
}

impl Atmosphere {
    /// Empty space, with vacuum outside.
    pub fn new(table: GasTable) -> Self {
        Self {
            table,
            outside: Air::EMPTY,
            ledger: Ledger::default(),
            grid: grid::Grid::new(),
            zones: zones::Zones::default(),
            fire: fire::Fire::default(),
            tile_log: tile_log::TileLog::default(),
            floor_counts: OnceLock::new(),
            flow: FlowModel::Instant,
            winds: wind::Winds::default(),
            wall_pass: None,
            scratches: Vec::new(),
            halos: Vec::new(),
            small_pass: small::Pass::default(),
            flow_pass: flow::Pass::default(),
            heated: batches::IdSet::default(),
        }
    }

    /// The gases and reactions.
    pub fn table(&self) -> &GasTable {
        &self.table
    }

    /// What has come and gone since the start.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The ledger, for those who make or destroy gas and heat.
    pub(crate) fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }
}

impl Default for Atmosphere {
    fn default() -> Self {
        Self::new(GasTable::default())
    }
}

impl fmt::Debug for Atmosphere {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Atmosphere").field("bounds", &self.bounds()).finish_non_exhaustive()
    }
}

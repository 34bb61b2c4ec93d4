//! The air of a station: a plain Rust core that needs no `App`.
//!
//! - Nothing comes from nowhere: each gas and the energy balance against the [`Ledger`].
//! - No amount is ever negative or NaN.
//! - No result depends on the thread count, the instruction set, the order in which chunks were
//!   made, the numbering of zones, or on whether a plane of zeros is allocated.
//! - A tick costs in proportion to what is awake, and an edit to the zones that it touches.

mod ahead;
mod air;
mod batches;
mod cells;
mod changes;
mod chunk;
mod diffuse;
mod edit;
mod equalise;
mod fire;
mod gauge;
mod grid;
mod halo;
mod heat;
mod lanes;
mod ledger;
mod mix;
mod readings;
mod save;
mod sight;
mod table;
#[cfg(test)]
mod tests;
mod tile;
mod vent;
mod zones;

use std::fmt;

use bevy_ecs::prelude::Resource;

pub use air::{Air, AirError, GAS_CONSTANT};
pub use changes::{ChangeCursor, ChunkView};
pub use grid::CellId;
pub(super) use heat::{Dose, HeatSums, Rows};
pub use ledger::Ledger;
pub use readings::GasTotals;
pub use table::{Gas, GasSpec, GasTable, GasTableError, ReactionSpec};
pub use tile::Tile;
pub use zones::ZoneId;

/// The volume of a cell, which is a cube of 2 m.
pub const CELL_VOLUME_L: f64 = 8_000.0;

/// The tiles of a station and the gas in them.
///
/// A tick is [`mix`](Self::mix), then [`react`](Self::react), then whatever things do to the air.
/// Its serialised form is canonical: equal states give equal bytes.
#[derive(Resource)]
pub struct Atmosphere {
    table: GasTable,
    /// One cell's worth of the air around the station.
    outside: Air,
    ledger: Ledger,
    grid: grid::Grid,
    zones: zones::Zones,
    fire: fire::Fire,
    /// Working memory that is kept so that a steady tick allocates none.
    workbenches: Vec<diffuse::Workbench>,
    halos: Vec<halo::Halo>,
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
            workbenches: Vec::new(),
            halos: Vec::new(),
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

//! An atmosphere by itself, so that a test can choose the length of its ticks.

use std::ops::{Deref, DerefMut};

use bevy_simloop::Pool;
use bevy_simloop::station::{Air, Atmosphere, CELL_VOLUME_L, FlowModel, GasTable, Pos, Tile};

#[track_caller]
pub fn assert_within(what: &str, found: f64, expected: f64, share: f64) {
    let near = (found - expected).abs() <= share * expected.abs();
    assert!(near, "{what} is {found}, and not within {share} of {expected}");
}

pub struct Bare {
    atmosphere: Atmosphere,
    pool: Pool,
    pub leaks: Vec<(Pos, f64)>,
}

impl Bare {
    /// Empty space, with finite flow.
    pub fn new(table: GasTable) -> Self {
        let mut atmosphere = Atmosphere::new(table);
        atmosphere.set_flow(FlowModel::Finite);
        Self { atmosphere, pool: Pool::new(1), leaks: Vec::new() }
    }

    /// A cell's worth of one gas.
    pub fn pure(&self, gas: &str, kpa: f64, kelvin: f64) -> Air {
        let mix = [(self.table().gas(gas).unwrap(), 1.0)];
        Air::from_pressure(self.table(), kpa, kelvin, &mix, CELL_VOLUME_L).unwrap()
    }

    /// Adds a floor between two corners, with `air` in it and a wall around it.
    pub fn add_room(&mut self, from: Pos, to: Pos, air: &Air) {
        for pos in from.offset(-1, -1, 0).unwrap().box_to(to.offset(1, 1, 0).unwrap()) {
            self.set_tile(pos, Tile::Wall);
        }
        from.box_to(to).for_each(|pos| self.set_tile(pos, Tile::Floor));
        self.fill(from, to, air);
    }

    pub fn run(&mut self, ticks: usize, dt_s: f64) -> &mut Self {
        let leaks: Vec<_> =
            self.leaks.iter().map(|&(at, area_m2)| (self.cell(at), area_m2)).collect();
        (0..ticks).for_each(|_| self.atmosphere.mix(&self.pool, dt_s, &leaks));
        self
    }

    /// The cells that have air, in the order of their chunks.
    pub fn gas_cells(&self) -> Vec<Pos> {
        let cells = self.chunks().flat_map(|chunk| chunk.cells());
        cells.filter(|cell| cell.2.holds_gas()).map(|cell| cell.0).collect()
    }
}

impl Deref for Bare {
    type Target = Atmosphere;

    fn deref(&self) -> &Atmosphere {
        &self.atmosphere
    }
}

impl DerefMut for Bare {
    fn deref_mut(&mut self) -> &mut Atmosphere {
        &mut self.atmosphere
    }
}

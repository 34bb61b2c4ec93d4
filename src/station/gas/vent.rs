//! Choked flow through a zone's holes, out to space or in from the outside air.

use super::CELL_VOLUME_L;
use super::air::{Air, GAS_CONSTANT};
use super::table::GasTable;

/// The hole that one open face to space makes.
pub(super) const FACE_M2: f64 = 4.0;
/// A zone that vents to vacuum is emptied below this many moles a cell.
pub(super) const LEAST_MOLES_A_CELL: f64 = 1e-6;
/// Flow has stopped within this share of the outside pressure.
pub(super) const STOPPED: f64 = 1e-9;
/// A leak wakes a zone beyond this share of the outside pressure. It is looser than `STOPPED`
/// because it is judged from one cell of a zone that is only nearly uniform.
const LEAK_WAKE_THRESHOLD: f64 = 1e-6;

/// What venting does to each cell of a zone in one tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Flow {
    /// The share of its gas that it keeps.
    pub keep: f64,
    /// The share of a cell of outside air that it gains.
    pub inflow: f64,
}

impl Default for Flow {
    fn default() -> Self {
        Self::NONE
    }
}

impl Flow {
    pub const NONE: Self = Self { keep: 1.0, inflow: 0.0 };

    /// The flow of a zone of `cells` that holds `held`. `hole_m2_s` is area times tick length.
    pub fn of(table: &GasTable, outside: &Air, held: &Air, cells: usize, hole_m2_s: f64) -> Self {
        let volume_l = cells as f64 * CELL_VOLUME_L;
        let kept = |air: &Air| libm::exp(-hole_m2_s * outflow_m_per_s(table, air) * 1e3 / volume_l);
        let kpa = held.pressure_kpa(table, volume_l);
        let outside_kpa = outside.pressure_kpa(table, CELL_VOLUME_L);
        if outside_kpa == 0.0 && *held != Air::EMPTY {
            let keep = if kpa > 0.0 { kept(held) } else { 1.0 };
            let lasts = held.total_moles() * keep >= LEAST_MOLES_A_CELL * cells as f64;
            Self { keep: if lasts { keep } else { 0.0 }, ..Self::NONE }
        } else if kpa > outside_kpa * (1.0 + STOPPED) {
            Self { keep: kept(held).max(outside_kpa / kpa), ..Self::NONE }
        } else if kpa < outside_kpa * (1.0 - STOPPED) {
            let room = held.share_to_reach(table, volume_l, outside, outside_kpa) / cells as f64;
            Self { inflow: room.min(1.0 - kept(outside)), ..Self::NONE }
        } else {
            Self::NONE
        }
    }
}

/// The speed of sound in `air` times the choking factor Γ: the volume lost a second for each m².
fn outflow_m_per_s(table: &GasTable, air: &Air) -> f64 {
    let moles = air.total_moles();
    let gamma = 1.0 + GAS_CONSTANT * moles / air.heat_capacity(table);
    let kg_per_mol = air.mass_kg(table) / moles;
    let sound = (gamma * GAS_CONSTANT * air.temperature_k(table) / kg_per_mol).sqrt();
    let speed = sound * libm::pow(2.0 / (gamma + 1.0), (gamma + 1.0) / (2.0 * (gamma - 1.0)));
    // A trace of gas can be too little for the quotients above to have a value.
    if speed > 0.0 { speed.min(1e9) } else { 0.0 }
}

/// Whether a leak in a sleeping cell with this pressure would let anything through.
pub(super) fn leak_wakes_zone(kpa: f64, outside_kpa: f64) -> bool {
    (kpa - outside_kpa).abs() > LEAK_WAKE_THRESHOLD * outside_kpa
}

/// `air`, or vacuum if it is too thin to count.
pub(super) fn as_outside(air: &Air) -> Air {
    if air.total_moles() >= LEAST_MOLES_A_CELL && air.energy_j() > 0.0 { *air } else { Air::EMPTY }
}

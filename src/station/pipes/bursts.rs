//! Pipes that burst under pressure, and the gas that passes through them afterwards.

use super::Pipes;
use crate::station::gas::{Air, Atmosphere, CELL_VOLUME_L, CellId};
use crate::station::pos::Pos;

/// How far a network's pressure may be above that of the air around it.
const LIMIT_KPA: f64 = 60_000.0;
const TICKS_TO_BURST: u32 = 10;
/// A burst pipe and its cell that agree to this share exchange nothing, so that the zone can sleep.
const SETTLED: f64 = 1e-9;

impl Pipes {
    /// The pipes that have burst, in order.
    pub fn bursts(&self) -> impl ExactSizeIterator<Item = Pos> + '_ {
        self.burst.iter().copied()
    }

    /// Counts a tick of strain, bursts what has had too many, and makes each burst pipe's network
    /// one volume with its cell.
    pub(in crate::station) fn strain(&mut self, atmosphere: &mut Atmosphere) {
        for network in self.lattice.networks() {
            let (contents, at) =
                (&mut self.contents[network as usize], self.lattice.first(network));
            let kpa = contents.air.pressure_kpa(atmosphere.table(), contents.volume_l);
            let over = kpa > LIMIT_KPA && kpa - atmosphere.pressure_kpa(at) > LIMIT_KPA;
            contents.strain = if over { contents.strain + 1 } else { 0 };
            if contents.strain >= TICKS_TO_BURST {
                contents.strain = 0;
                if self.burst.insert(at) {
                    tracing::info!("the pipe at {at} has burst, at {kpa:.0} kPa");
                }
            }
        }
        for &at in &self.burst {
            if let Some(network) = self.lattice.network(at) {
                let contents = &mut self.contents[network as usize];
                // Each outlet works on an equal part of the network, so that their order is no matter.
                let outlets = atmosphere.outlets(at).into_iter().flatten();
                let share = 1.0 / outlets.clone().count().max(1) as f64;
                let (part, part_l) = (contents.air.scaled(share), contents.volume_l * share);
                for cell in outlets {
                    exchange(&mut contents.air, (&part, part_l), atmosphere, cell);
                }
            }
        }
    }
}

/// Mixes a part of a network's gas with that of a cell. In space, all of that part is vented.
fn exchange(
    piped: &mut Air,
    (part, volume_l): (&Air, f64),
    atmosphere: &mut Atmosphere,
    cell: CellId,
) {
    if !atmosphere.tile_in(cell).holds_gas() {
        return atmosphere.put(cell, &piped.take(part));
    }
    let both_l = volume_l + CELL_VOLUME_L;
    let (out, back) =
        (part.scaled(CELL_VOLUME_L / both_l), atmosphere.air_in(cell).scaled(volume_l / both_l));
    let near = |a: f64, b: f64, whole: f64| (a - b).abs() <= whole * SETTLED;
    let mut gases = atmosphere.table().gases();
    if !near(out.energy_j(), back.energy_j(), out.energy_j())
        || !gases.all(|gas| near(out.moles(gas), back.moles(gas), out.total_moles()))
    {
        let out = piped.take(&out);
        *piped += atmosphere.take(cell, &back);
        atmosphere.put(cell, &out);
    }
}

//! The cells and the inner loop that the `hecs` and `flecs_ecs` sides share.
//!
//! Dense arrays, a loop over slices of small components, heat worked out beforehand and summed in one
//! array for each thread, and a parallel pass to apply it. Unlike ours, its float sums depend on
//! which thread took which batch, and a panic is not caught.

use std::sync::Mutex;

use bevy_simloop::station::ARMSTRONG_LIMIT_KPA;
use rayon::prelude::*;

use crate::devices::{HEAT_RATIO, Logic, PlainCell, Plan, TICK_S};

/// A device's cell, whether it works, and its heat in a tick. Each is a component, so that a kind
/// reads only what it needs.
pub fn socket(plan: &Plan) -> (u32, bool, f64) {
    (plan.cell, true, plan.watts * HEAT_RATIO * TICK_S)
}

/// How heat gets to the cells. Which is faster depends on how many devices share one.
#[derive(Clone, Copy)]
pub enum Adding {
    EachDevice,
    /// Devices that follow each other in one cell are summed first.
    EachRun,
}

impl Adding {
    pub const ALL: [Self; 2] = [Self::EachDevice, Self::EachRun];
}

pub struct PlainAir {
    adding: Adding,
    pub energy_j: Vec<f64>,
    pressure_kpa: Vec<f64>,
    kpa_per_j: Vec<f64>,
    /// By thread.
    heat_j: Vec<Mutex<Vec<f64>>>,
}

impl PlainAir {
    pub fn new(cells: &[PlainCell], adding: Adding) -> Self {
        let column = |pick: fn(&PlainCell) -> f64| cells.iter().map(pick).collect();
        Self {
            adding,
            energy_j: column(|cell| cell.energy_j),
            pressure_kpa: column(|cell| cell.pressure_kpa),
            kpa_per_j: column(|cell| cell.kpa_per_j),
            heat_j: (0..rayon::current_num_threads())
                .map(|_| Mutex::new(column(|_| 0.0)))
                .collect(),
        }
    }

    pub fn tick<'a, L: Logic>(
        &self,
        thread: usize,
        devices: impl Iterator<Item = (&'a mut L, (u32, bool, f64))>,
    ) {
        let (heat_j, pressures) =
            (&mut self.heat_j[thread].lock().unwrap()[..], &self.pressure_kpa[..]);
        let doses = devices.map(|(logic, (cell, working, heat_j))| {
            // With no bounds check that can panic, a kind that ignores the pressure never reads it.
            let pressure_kpa = pressures.get(cell as usize).copied().unwrap_or(0.0);
            (cell as usize, if logic.step(working, pressure_kpa) { heat_j } else { 0.0 })
        });
        match self.adding {
            Adding::EachDevice => doses.for_each(|(cell, dose)| heat_j[cell] += dose),
            Adding::EachRun => {
                let (cell, sum) = doses.fold((0, 0.0), |(last, sum), (cell, dose)| {
                    if cell == last {
                        return (cell, sum + dose);
                    }
                    heat_j[last] += sum;
                    (cell, dose)
                });
                heat_j[cell] += sum;
            }
        }
    }

    pub fn apply_heat(&mut self) {
        const BLOCK: usize = 4096;
        let mut heats: Vec<_> =
            self.heat_j.iter_mut().map(|it| it.get_mut().unwrap().chunks_mut(BLOCK)).collect();
        let cells = self.energy_j.chunks_mut(BLOCK).zip(self.pressure_kpa.chunks_mut(BLOCK));
        let with_heat =
            |cells| (cells, heats.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>());
        let blocks: Vec<_> = cells.zip(self.kpa_per_j.chunks(BLOCK)).map(with_heat).collect();
        blocks.into_par_iter().for_each(|(((energies, pressures), factors), heats)| {
            for heat in heats {
                for ((energy, heat), pressure) in energies.iter_mut().zip(heat).zip(&*pressures) {
                    let heat = std::mem::take(heat);
                    *energy += if *pressure > ARMSTRONG_LIMIT_KPA { heat } else { 0.0 };
                }
            }
            for ((pressure, energy), factor) in pressures.iter_mut().zip(energies).zip(factors) {
                *pressure = *energy * factor;
            }
        });
    }
}

//! The cells and the inner loop that the `hecs` and `flecs_ecs` sides share.
//!
//! It is the fastest plain way that we know: dense arrays, a loop over slices, heat summed in one
//! array for each thread, and a parallel pass to apply it. Unlike ours, its float sums depend on
//! which thread took which batch, and a panic is not caught.

use std::sync::Mutex;

use bevy_simloop::station::ARMSTRONG_LIMIT_KPA;
use rayon::prelude::*;

use crate::devices::{HEAT_RATIO, Logic, PlainCell, Plan, TICK_S};

/// What a tick reads of a device, worked out beforehand.
#[derive(Clone, Copy)]
pub struct Socket {
    cell: u32,
    working: bool,
    heat_w: f64,
}

impl Socket {
    pub fn new(plan: &Plan) -> Self {
        Self { cell: plan.cell, working: true, heat_w: plan.watts * HEAT_RATIO }
    }
}

pub struct PlainAir {
    pub energy_j: Vec<f64>,
    pressure_kpa: Vec<f64>,
    kpa_per_j: Vec<f64>,
    /// By thread.
    heat_j: Vec<Mutex<Vec<f64>>>,
}

impl PlainAir {
    pub fn new(cells: &[PlainCell]) -> Self {
        let column = |pick: fn(&PlainCell) -> f64| cells.iter().map(pick).collect();
        Self {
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
        devices: impl Iterator<Item = (&'a mut L, &'a Socket)>,
    ) {
        let (heat_j, pressures) =
            (&mut self.heat_j[thread].lock().unwrap()[..], &self.pressure_kpa[..]);
        devices.for_each(|(logic, socket)| {
            let pressure_kpa = pressures[socket.cell as usize];
            if logic.step(socket.working, pressure_kpa) && pressure_kpa > ARMSTRONG_LIMIT_KPA {
                heat_j[socket.cell as usize] += socket.heat_w * TICK_S;
            }
        });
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
                energies
                    .iter_mut()
                    .zip(heat)
                    .for_each(|(energy, heat)| *energy += std::mem::take(heat));
            }
            for ((pressure, energy), factor) in pressures.iter_mut().zip(energies).zip(factors) {
                *pressure = *energy * factor;
            }
        });
    }
}

//! The devices in `hecs`, with rayon over each archetype's columns.

use hecs::World;
use rayon::prelude::*;

use crate::devices::{Alarm, Lamp, Logic, Motor, Ours, Oven, Side};
use crate::plain_air::{Adding, PlainAir, socket};

pub struct Hecs {
    world: World,
    air: PlainAir,
}

impl Hecs {
    pub fn new(ours: &Ours, adding: Adding) -> Self {
        let mut world = World::new();
        for plan in &ours.plans {
            let (cell, working, heat_j) = socket(plan);
            match plan.kind {
                0 => world.spawn((Lamp::default(), cell, working, heat_j)),
                1 => world.spawn((Motor::default(), cell, working, heat_j)),
                2 => world.spawn((Oven::default(), cell, working, heat_j)),
                _ => world.spawn((Alarm::default(), cell, working, heat_j)),
            };
        }
        Self { world, air: PlainAir::new(&ours.start, adding) }
    }

    fn tick<L: Logic>(&self) {
        const BATCH: usize = 4096;
        for archetype in self.world.archetypes() {
            let Some(mut kinds) = archetype.get::<&mut L>() else { continue };
            let cells = archetype.get::<&u32>().unwrap();
            let (working, heat_j) =
                (archetype.get::<&bool>().unwrap(), archetype.get::<&f64>().unwrap());
            let sockets =
                (cells.par_chunks(BATCH), working.par_chunks(BATCH), heat_j.par_chunks(BATCH));
            kinds.par_chunks_mut(BATCH).zip(sockets).for_each(
                |(kinds, (cells, working, heat_j))| {
                    let sockets =
                        cells.iter().zip(working).zip(heat_j).map(|((a, b), c)| (*a, *b, *c));
                    self.air.tick(
                        rayon::current_thread_index().unwrap(),
                        kinds.iter_mut().zip(sockets),
                    );
                },
            );
        }
    }

    fn states<L: Logic>(&self) -> f64 {
        self.world.query::<&L>().iter().map(L::state).sum()
    }
}

impl Side for Hecs {
    fn run(&mut self, ticks: u64) {
        // From inside the pool, no pass has to wake it.
        rayon::scope(|_| {
            for _ in 0..ticks {
                self.tick::<Lamp>();
                self.tick::<Motor>();
                self.tick::<Oven>();
                self.tick::<Alarm>();
                self.air.apply_heat();
            }
        });
    }

    fn output(&mut self) -> Vec<f64> {
        let states = self.states::<Lamp>()
            + self.states::<Motor>()
            + self.states::<Oven>()
            + self.states::<Alarm>();
        self.air.energy_j.iter().copied().chain([states]).collect()
    }
}

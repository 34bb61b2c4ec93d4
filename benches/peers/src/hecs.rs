//! The devices in `hecs`, with rayon over each archetype's columns.

use hecs::World;
use rayon::prelude::*;

use crate::devices::{Alarm, Lamp, Logic, Motor, Ours, Oven, Side};
use crate::plain_air::{PlainAir, Socket};

pub struct Hecs {
    world: World,
    air: PlainAir,
}

impl Hecs {
    pub fn new(ours: &Ours) -> Self {
        let mut world = World::new();
        for plan in &ours.plans {
            match (plan.kind, Socket::new(plan)) {
                (0, socket) => world.spawn((Lamp::default(), socket)),
                (1, socket) => world.spawn((Motor::default(), socket)),
                (2, socket) => world.spawn((Oven::default(), socket)),
                (_, socket) => world.spawn((Alarm::default(), socket)),
            };
        }
        Self { world, air: PlainAir::new(&ours.start) }
    }

    fn tick<L: Logic>(&self) {
        const BATCH: usize = 4096;
        for archetype in self.world.archetypes() {
            if let Some((mut kinds, sockets)) =
                archetype.get::<&mut L>().zip(archetype.get::<&Socket>())
            {
                kinds.par_chunks_mut(BATCH).zip(sockets.par_chunks(BATCH)).for_each(
                    |(kinds, sockets)| {
                        self.air.tick(
                            rayon::current_thread_index().unwrap(),
                            kinds.iter_mut().zip(sockets),
                        );
                    },
                );
            }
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

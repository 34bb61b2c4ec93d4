//! The devices in `flecs_ecs`, with a multi-threaded system over slices for each kind.

use std::sync::{Arc, RwLock};

use flecs_ecs::prelude::*;

use crate::devices::{Alarm, Lamp, Logic, Motor, Ours, Oven, Side};
use crate::plain_air::{Adding, PlainAir, socket};

#[derive(Component)]
struct Cell(u32);

#[derive(Component)]
struct Working(bool);

#[derive(Component)]
struct HeatJ(f64);

pub struct Flecs {
    world: World,
    air: Arc<RwLock<PlainAir>>,
}

macro_rules! kinds {
    ($($index:literal $component:ident $logic:ident),*) => {
        $(#[derive(Component)] struct $component($logic);)*

        impl Flecs {
            pub fn new(ours: &Ours, adding: Adding) -> Self {
                let world = World::new();
                let air = Arc::new(RwLock::new(PlainAir::new(&ours.start, adding)));
                for plan in &ours.plans {
                    let (cell, working, heat_j) = socket(plan);
                    let device = world.entity().set(Cell(cell)).set(Working(working)).set(HeatJ(heat_j));
                    $(if plan.kind == $index {
                        device.set($component($logic::default()));
                    })*
                }
                $(
                    let shared = Arc::clone(&air);
                    world.system::<(&mut $component, &Cell, &Working, &HeatJ)>().par_run(move |mut table| {
                        while table.next() {
                            let (mut kinds, cells) = (table.field_mut::<$component>(0), table.field::<Cell>(1));
                            let (working, heat_j) = (table.field::<Working>(2), table.field::<HeatJ>(3));
                            let sockets = cells.as_slice().iter().zip(working.as_slice()).zip(heat_j.as_slice());
                            let sockets = sockets.map(|((cell, working), heat_j)| (cell.0, working.0, heat_j.0));
                            let rows = kinds.as_mut_slice().iter_mut().map(|kind| &mut kind.0).zip(sockets);
                            shared.read().unwrap().tick(table.world().stage_id() as usize, rows);
                        }
                    });
                )*
                world.set_threads(rayon::current_num_threads() as i32);
                Self { world, air }
            }

            fn states(&self) -> f64 {
                let mut sum = 0.0;
                $(self.world.each::<&$component>(|kind| sum += kind.0.state());)*
                sum
            }
        }
    };
}

kinds!(0 IsLamp Lamp, 1 IsMotor Motor, 2 IsOven Oven, 3 IsAlarm Alarm);

impl Side for Flecs {
    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.world.progress();
            self.air.write().unwrap().apply_heat();
        }
    }

    fn output(&mut self) -> Vec<f64> {
        self.air.read().unwrap().energy_j.iter().copied().chain([self.states()]).collect()
    }
}

//! The devices in `flecs_ecs`, with a multi-threaded system over slices for each kind.

use std::sync::{Arc, RwLock};

use flecs_ecs::prelude::*;

use crate::devices::{Alarm, Lamp, Logic, Motor, Ours, Oven, Side};
use crate::plain_air::{PlainAir, Socket};

#[derive(Component)]
struct Plug(Socket);

pub struct Flecs {
    world: World,
    air: Arc<RwLock<PlainAir>>,
}

macro_rules! kinds {
    ($($index:literal $component:ident $logic:ident),*) => {
        $(#[derive(Component)] struct $component($logic);)*

        impl Flecs {
            pub fn new(ours: &Ours) -> Self {
                let (world, air) = (World::new(), Arc::new(RwLock::new(PlainAir::new(&ours.start))));
                for plan in &ours.plans {
                    let device = world.entity().set(Plug(Socket::new(plan)));
                    $(if plan.kind == $index {
                        device.set($component($logic::default()));
                    })*
                }
                $(
                    let shared = Arc::clone(&air);
                    world.system::<(&mut $component, &Plug)>().par_run(move |mut table| {
                        while table.next() {
                            let (mut kinds, plugs) = (table.field_mut::<$component>(0), table.field::<Plug>(1));
                            let rows = kinds.as_mut_slice().iter_mut().zip(plugs.as_slice());
                            let rows = rows.map(|(kind, plug)| (&mut kind.0, &plug.0));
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

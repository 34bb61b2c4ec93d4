//! Powered devices of four kinds on a real station's floor, as our things and as boxed objects.
//!
//! Every side gets the same devices in the same order: by cell, as suits the cache, with the kinds
//! mixed at random. A tick runs each kind's logic, heats the cells, and updates their pressures.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::station::*;
use serde::{Deserialize, Serialize};

use super::{data, world};

/// The length of a tick.
pub const TICK_S: f64 = 0.5;
/// The share of its power that a device turns into heat.
pub const HEAT_RATIO: f64 = 0.2;

/// What a kind does in a tick, whatever stores it.
pub trait Logic: Default + Send + Sync + 'static {
    /// Changes its state, and says whether it gives its base heat in this tick.
    fn step(&mut self, working: bool, pressure_kpa: f64) -> bool;
    /// Its state, for comparing the sides.
    fn state(&self) -> f64;
}

/// Only gives heat.
#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Lamp {
    lumens: u32,
}

/// Wears while it works.
#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Motor {
    run_s: f32,
}

/// Heats in three ticks out of four.
#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Oven {
    phase: u32,
}

/// Counts the ticks with a pressure out of range.
#[derive(Component, Serialize, Deserialize, Clone, Default)]
pub struct Alarm {
    alerts: u32,
}

impl Logic for Lamp {
    fn step(&mut self, _: bool, _: f64) -> bool {
        true
    }

    fn state(&self) -> f64 {
        self.lumens.into()
    }
}

impl Logic for Motor {
    fn step(&mut self, working: bool, _: f64) -> bool {
        self.run_s += if working { TICK_S as f32 } else { 0.0 };
        true
    }

    fn state(&self) -> f64 {
        self.run_s.into()
    }
}

impl Logic for Oven {
    fn step(&mut self, _: bool, _: f64) -> bool {
        self.phase = (self.phase + 1) % 4;
        self.phase != 0
    }

    fn state(&self) -> f64 {
        self.phase.into()
    }
}

impl Logic for Alarm {
    fn step(&mut self, _: bool, pressure_kpa: f64) -> bool {
        self.alerts += u32::from(pressure_kpa < 102.0);
        true
    }

    fn state(&self) -> f64 {
        self.alerts.into()
    }
}

macro_rules! things {
    ($($kind:ident $name:literal),*) => {$(
        impl Thing for $kind {
            const KIND: &'static str = $name;
            type Needs = ();

            #[inline]
            fn tick(&mut self, (): (), turn: &mut Turn) {
                if self.step(turn.is_working(), turn.pressure_kpa()) {
                    turn.device_heat();
                }
            }
        }
    )*};
}

things!(Lamp "lamp", Motor "motor", Oven "oven", Alarm "alarm");

/// One device of the scene.
#[derive(Clone, Copy)]
pub struct Plan {
    /// Lamp, motor, oven or alarm, from 0.
    pub kind: u64,
    /// Which of the floor's cells it is in.
    pub cell: u32,
    /// What it draws.
    pub watts: f64,
}

/// A cell, as the other sides keep it. Heat doesn't change the pressure that a joule gives.
#[derive(Clone, Copy)]
pub struct PlainCell {
    /// Its energy.
    pub energy_j: f64,
    /// Its pressure.
    pub pressure_kpa: f64,
    /// The second over the first.
    pub kpa_per_j: f64,
}

/// The scene in our runtime, with guards on. Only the phases that move gas are switched off.
pub struct Ours {
    app: App,
    floor: Vec<Pos>,
    /// The devices.
    pub plans: Vec<Plan>,
    /// The cells before the first tick.
    pub start: Vec<PlainCell>,
}

impl Ours {
    /// `count` devices on the station, `times` × `times` over.
    pub fn new(count: usize, times: u32) -> Self {
        let mut app = world::app(Pool::default(), 1);
        app.add_thing::<Lamp>().add_thing::<Motor>().add_thing::<Oven>().add_thing::<Alarm>();
        app.configure_sets(Tick, (Phase::Mix, Phase::Reactions).run_if(|| false));
        world::set_up(&mut app, &world::heated(data::real_station(times), 1));
        app.world_mut().resource_mut::<Things>().set_capacity(count + 1).unwrap();

        let atmosphere = app.world().resource::<Atmosphere>();
        let cells = atmosphere.chunks().flat_map(|chunk| chunk.cells());
        let floor: Vec<Pos> = cells.filter(|it| it.2 == Tile::Floor).map(|it| it.0).collect();
        let start = floor.iter().map(|&at| {
            let (energy_j, pressure_kpa) =
                (atmosphere.air(at).energy_j(), atmosphere.pressure_kpa(at));
            PlainCell { energy_j, pressure_kpa, kpa_per_j: pressure_kpa / energy_j }
        });
        let start = start.collect();
        let mut random = Random::new(0).stream("devices").clone();
        let plan = |_| Plan {
            kind: random.below(4),
            cell: random.below(floor.len() as u64) as u32,
            watts: 50.0 + 450.0 * random.unit(),
        };
        let mut plans: Vec<Plan> = (0..count).map(plan).collect();
        plans.sort_by_key(|plan| plan.cell);
        for &Plan { kind, cell, watts } in &plans {
            let (world, at) = (app.world_mut(), floor[cell as usize]);
            let device = Device::new(watts).with_heat_ratio(HEAT_RATIO);
            let spawned = match kind {
                0 => world.spawn_thing(at, (Lamp::default(), device)),
                1 => world.spawn_thing(at, (Motor::default(), device)),
                2 => world.spawn_thing(at, (Oven::default(), device)),
                _ => world.spawn_thing(at, (Alarm::default(), device)),
            };
            spawned.unwrap();
        }
        // One tick powers them, with no dispatch, so that every side begins alike.
        let powered = |ticks: Res<TickCounter>| ticks.count() > 0;
        app.configure_sets(Tick, Phase::Things.run_if(powered)).run_ticks(1).unwrap();
        Self { app, floor, plans, start }
    }
}

/// One way to run the scene.
pub trait Side {
    /// Runs `ticks` ticks.
    fn run(&mut self, ticks: u64);
    /// The energy of each cell, and then the sum of all devices' states.
    fn output(&mut self) -> Vec<f64>;
}

impl Side for Ours {
    fn run(&mut self, ticks: u64) {
        self.app.run_ticks(ticks).unwrap();
    }

    fn output(&mut self) -> Vec<f64> {
        fn states<T: Logic + Component>(world: &mut World) -> f64 {
            world.query::<&T>().iter(world).map(T::state).sum()
        }
        let world = self.app.world_mut();
        let all = [states::<Lamp>, states::<Motor>, states::<Oven>, states::<Alarm>];
        let states = all.iter().map(|states| states(world)).sum();
        let atmosphere = world.resource::<Atmosphere>();
        self.floor.iter().map(|&at| atmosphere.air(at).energy_j()).chain([states]).collect()
    }
}

/// What every object of a class hierarchy carries. With a kind's own state it is 112 bytes.
struct Object<L> {
    cell: u32,
    on: bool,
    cabled: bool,
    powered: bool,
    received_w: f64,
    heat_ratio: f64,
    /// Its id, name, position, demand and so on, which a tick doesn't read.
    _rest: [u64; 10],
    logic: L,
}

trait Ticks {
    fn tick(&mut self, cells: &mut [PlainCell]);
    fn state(&self) -> f64;
}

impl<L: Logic> Ticks for Object<L> {
    fn tick(&mut self, cells: &mut [PlainCell]) {
        let cell = &mut cells[self.cell as usize];
        let heats = self.logic.step(self.on && self.powered, cell.pressure_kpa);
        if heats
            && self.on
            && self.cabled
            && self.powered
            && cell.pressure_kpa > ARMSTRONG_LIMIT_KPA
        {
            cell.energy_j += self.received_w * self.heat_ratio * TICK_S;
        }
    }

    fn state(&self) -> f64 {
        self.logic.state()
    }
}

/// The scene as a serial pool of boxed trait objects, allocated in the order in which they tick.
pub struct Boxed {
    pool: Vec<Box<dyn Ticks>>,
    cells: Vec<PlainCell>,
}

impl Boxed {
    /// The scene of `ours`, before its first tick.
    pub fn new(ours: &Ours) -> Self {
        fn boxed<L: Logic>(&Plan { cell, watts, .. }: &Plan) -> Box<dyn Ticks> {
            const { assert!(size_of::<Object<L>>() == 112) };
            let (on, cabled, powered, logic) = (true, true, true, L::default());
            Box::new(Object {
                cell,
                on,
                cabled,
                powered,
                received_w: watts,
                heat_ratio: HEAT_RATIO,
                _rest: [0; 10],
                logic,
            })
        }
        let kinds = [boxed::<Lamp>, boxed::<Motor>, boxed::<Oven>, boxed::<Alarm>];
        let pool = ours.plans.iter().map(|plan| kinds[plan.kind as usize](plan)).collect();
        Self { pool, cells: ours.start.clone() }
    }
}

impl Side for Boxed {
    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.pool.iter_mut().for_each(|object| object.tick(&mut self.cells));
            self.cells
                .iter_mut()
                .for_each(|cell| cell.pressure_kpa = cell.energy_j * cell.kpa_per_j);
        }
    }

    fn output(&mut self) -> Vec<f64> {
        let states = self.pool.iter().map(|object| object.state()).sum();
        self.cells.iter().map(|cell| cell.energy_j).chain([states]).collect()
    }
}

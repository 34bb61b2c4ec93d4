//! The contests of a large station against itself: on fewer threads, with no change, and as one hall.

use std::cell::RefCell;
use std::time::Instant;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::StateHash;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Atmosphere, CellId, Device, Load, Place};

use crate::contests::Figures;
use crate::data::real_station;
use crate::hall::TICK_S;
use crate::race::{Race, race, race_parts};
use crate::{lived_in, world};

const TICKS: u32 = 30;

pub fn threads() -> Figures {
    let heated = world::heated(real_station(10), 32_768);
    let scenario = lived_in::scenario(real_station(10));
    let busy = |pool| lived_in::busy(pool, &scenario);
    vec![
        ("lived_in_2_vs_1", 1.7, two_against_one(busy)),
        ("lived_in_still_2_vs_1", 1.7, two_against_one(|pool| still(pool, &scenario))),
        ("threads_2_vs_1", 1.6, two_against_one(|pool| still(pool, &heated))),
    ]
}

fn still(pool: Pool, scenario: &str) -> App {
    let mut app = world::app(pool, 30);
    world::set_up(&mut app, scenario);
    app
}

fn two_against_one(app: impl Fn(Pool) -> App) -> Race {
    let ([mut two, mut one], ticks) = ([2, 1].map(Pool::new).map(app), u64::from(TICKS));
    let result = race(TICKS, || two.run_ticks(ticks).unwrap(), || one.run_ticks(ticks).unwrap());
    assert_eq!(StateHash::of(two.world()).unwrap(), StateHash::of(one.world()).unwrap());
    let totals = two.world().resource::<Atmosphere>().totals();
    assert!(totals.awake_cells * 10 > totals.cells * 7, "most of the station should be awake");
    result
}

/// Before each tick, one load is switched, and another moves to the cell of a third. Both sides are
/// the same world.
pub fn one_change() -> Figures {
    let mut app = still(Pool::default(), &world::heated(real_station(10), 30_001));
    let world = app.world_mut();
    let loads: Vec<Entity> = world.query_filtered::<Entity, With<Load>>().iter(world).collect();
    let mut random = Random::new(0).stream("changes").clone();
    let mut change = |world: &mut World| {
        let [switched, moved, other] =
            [(); 3].map(|()| loads[random.below(loads.len() as u64) as usize]);
        let (device, place) = (world.get::<Device>(switched), world.get::<Place>(other));
        let (device, place) = (*device.unwrap(), *place.unwrap());
        world.entity_mut(switched).insert(device.switched(!device.is_on()));
        world.entity_mut(moved).insert(place);
    };
    let app = RefCell::new(app);
    let ticks = |change: &mut dyn FnMut(&mut World)| {
        let app = &mut *app.borrow_mut();
        for _ in 0..TICKS {
            change(app.world_mut());
            app.run_ticks(1).unwrap();
        }
    };
    let result = race(TICKS, || ticks(&mut change), || ticks(&mut |_| {}));
    vec![("one_change_vs_none", 0.9, result)]
}

/// A map that heat keeps awake. Only its Mix phase is timed.
struct Heated {
    atmosphere: Atmosphere,
    heaters: Vec<CellId>,
}

impl Heated {
    fn new(pool: &Pool, station: &str) -> Self {
        let mut app = still(pool.clone(), station);
        let atmosphere = std::mem::take(&mut *app.world_mut().resource_mut::<Atmosphere>());
        let cells = atmosphere.chunks().flat_map(|chunk| chunk.cells()).map(|(_, cell, _)| cell);
        let heaters = cells.step_by(3).collect();
        let mut this = Self { atmosphere, heaters };
        this.mix(pool);
        this
    }

    /// Heats the map, and returns the seconds that it then takes to mix.
    fn mix(&mut self, pool: &Pool) -> f64 {
        self.atmosphere.add_heat(pool, self.heaters.iter().map(|&cell| (cell, 1000.0)));
        let start = Instant::now();
        self.atmosphere.mix(pool, TICK_S, &[]);
        start.elapsed().as_secs_f64()
    }

    fn awake_cells(&self) -> usize {
        self.atmosphere.totals().awake_cells
    }
}

pub fn small_rooms() -> Figures {
    const PASSES: u32 = 6;
    let pool = Pool::default();
    let mut rooms = Heated::new(&pool, &real_station(20).0);
    let awake = rooms.awake_cells();
    let mut hall = Heated::new(&pool, &world::hall(awake.isqrt()).0);
    let passes = |map: &mut Heated| (0..PASSES).map(|_| map.mix(&pool)).sum();
    let result = race_parts(PASSES, || passes(&mut rooms), || passes(&mut hall));
    for map in [rooms, hall] {
        assert!(map.awake_cells().abs_diff(awake) * 200 < awake, "as many cells should be awake");
    }
    vec![("mix_rooms_vs_hall", 0.67, result)]
}

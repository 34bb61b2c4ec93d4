//! Time and memory for each gas cell, from 100,000 cells to 10 million, in one hall and in the
//! small rooms of a real station. Heat keeps every cell awake.

#[path = "scenes/data.rs"]
pub mod data;
#[path = "scenes/world.rs"]
pub mod world;

use std::alloc::System;
use std::time::Instant;

use bevy_simloop::prelude::*;
use bevy_simloop::station::Atmosphere;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn measure(name: &str, station: &str, pool: &Pool) {
    let mut app = world::app(pool.clone(), 1);
    let region = Region::new(ALLOCATOR);
    world::set_up(&mut app, station);
    let mut atmosphere = app.world_mut().resource_mut::<Atmosphere>();
    atmosphere.mix(pool, 0.5, &[]);
    let (taken, cells) = (region.change(), atmosphere.totals().cells);
    let bytes = (taken.bytes_allocated - taken.bytes_deallocated) / cells;

    let all = atmosphere.chunks().flat_map(|chunk| chunk.cells()).map(|(_, cell, _)| cell);
    let heaters: Vec<_> = all.step_by(3).collect();
    let tick = |_| {
        atmosphere.add_heat(pool, heaters.iter().map(|&cell| (cell, 1000.0)));
        let start = Instant::now();
        atmosphere.mix(pool, 0.5, &[]);
        start.elapsed()
    };
    let mut times: Vec<_> = (0..21).map(tick).collect();
    times.sort();
    let awake = atmosphere.totals().awake_cells;
    let ns = times[times.len() / 2].as_nanos() as f64 / awake as f64;
    println!("{name:<8}{cells:>12}{awake:>12}{bytes:>14}{ns:>18.2}");
}

fn main() {
    let pool = Pool::default();
    println!(
        "{:<8}{:>12}{:>12}{:>14}{:>18}",
        "map", "cells", "awake", "bytes a cell", "ns a cell to mix"
    );
    for side in [317, 1000, 3163] {
        measure("hall", &world::hall(side).0, &pool);
    }
    // A map's bounding box is limited, and a real station fills little of its own.
    for times in [6, 20, 40] {
        measure("rooms", &data::real_station(times).0, &pool);
    }
}

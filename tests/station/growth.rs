//! Ten times the input gives the right result for at most fifteen times the memory, whether that is
//! counted as all that was ever asked for or at its peak.
#![expect(unsafe_code, reason = "only an allocator can count allocations")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use bevy_app::App;
use bevy_simloop::prelude::*;
use bevy_simloop::scenario::{Scenario, reading};
use bevy_simloop::station::StationPlugin;
use serde_json::{Value, json};

use crate::scenes;

/// The bytes of one thread.
#[derive(Clone, Copy, Debug)]
struct Memory {
    asked: isize,
    held: isize,
    peak: isize,
}

const NONE: Memory = Memory { asked: 0, held: 0, peak: 0 };

thread_local! {
    static MEMORY: Cell<Memory> = const { Cell::new(NONE) };
}

fn count(change: isize) {
    let Memory { asked, held, peak } = MEMORY.get();
    let held = held + change;
    MEMORY.set(Memory { asked: asked + change.max(0), held, peak: peak.max(held) });
}

struct Counting;

// SAFETY: both methods forward their arguments to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Reads and runs a scenario, and at the end checks its expectations and takes its hash. Returns the
/// memory that this took, and the reading at `path`.
fn run(text: &str, path: &str) -> (Memory, Value) {
    let mut app = App::new();
    app.insert_resource(Pool::new(1)).add_plugins((SimLoopPlugins, StationPlugin));
    app.start_simulation().unwrap();
    MEMORY.set(NONE);
    let script = Scenario::parse("s.toml", text).unwrap().set_up(app.world_mut()).unwrap();
    app.run_ticks(script.ticks_left(app.world())).unwrap();
    script.expectations().iter().for_each(|expectation| expectation.check(app.world()).unwrap());
    reading(app.world(), "hash").unwrap();
    let (memory, (key, rest)) = (MEMORY.get(), path.split_at(path.find('/').unwrap()));
    (memory, reading(app.world(), key).unwrap().pointer(rest).unwrap().clone())
}

/// Returns the reading at `path` of the large run.
#[track_caller]
fn grows_in_proportion(scene: fn(u64) -> String, size: u64, path: &str) -> Value {
    let [(small, _), (large, value)] = [size, 10 * size].map(|size| run(&scene(size), path));
    let is_in_proportion = large.asked <= 15 * small.asked && large.peak <= 15 * small.peak;
    assert!(is_in_proportion, "{small:?}, and then {large:?}");
    value
}

#[test]
fn a_tangle_of_transformers_delivers_what_it_generates() {
    let power = grows_in_proportion(scenes::tangled_transformers, 100, "power/consumed_j");
    let (_, generated) = run(&scenes::tangled_transformers(1000), "power/generated_j");
    let ratio = power.as_f64().unwrap() / generated.as_f64().unwrap();
    assert!((ratio - 1.0).abs() < 1e-9, "{power} of {generated}");
}

#[test]
fn an_expectation_reads_only_its_own_thing() {
    let kind = grows_in_proportion(scenes::expected_sensors, 40, "things/sensor-0/kind");
    assert_eq!(kind, "sensor");
}

#[test]
fn a_cable_is_taken_up_from_its_first_cell() {
    assert_eq!(grows_in_proportion(scenes::cable_taken_up, 100, "power/networks"), 1);
}

#[test]
fn tanks_leave_a_network_one_by_one() {
    for scene in [scenes::pipes_cut_among_tanks, scenes::tanks_removed] {
        assert_eq!(grows_in_proportion(scene, 100, "gas/pipe_networks"), 1);
    }
}

#[test]
fn a_missing_name_is_compared_with_a_few_others_and_finds_the_one_that_was_meant() {
    let message = grows_in_proportion(scenes::missing_names, 60, "faults/0/message");
    assert!(message.as_str().unwrap().contains("did you mean `sensor-"), "{message}");
}

#[test]
fn a_waiting_event_takes_less_than_1200_bytes_even_while_the_state_is_hashed() {
    for scene in [scenes::inline_events, scenes::event_tables] {
        let [(few, _), (many, cells)] = [500, 2500].map(|count| run(&scene(count), "gas/cells"));
        assert!(many.peak - few.peak < 2000 * 1200, "{few:?}, and then {many:?}");
        assert_eq!(cells, json!(1));
    }
}

#[test]
fn a_thin_map_has_a_zone_for_each_of_its_cells() {
    assert_eq!(grows_in_proportion(scenes::thin_map, 100, "gas/zones"), 1000);
}

//! Steps allocate nothing, and a hostile file cannot make a load allocate much.
#![expect(unsafe_code, reason = "only an allocator can count allocations")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::{AfterStep, LoadError};

use crate::damaged_saves::{forge, forge_packed, record_header};
use crate::farm::{self, bare};

thread_local! {
    /// How many bytes this thread has asked for.
    static ASKED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: both methods forward their arguments to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ASKED.set(ASKED.get().wrapping_add(layout.size()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_step_allocates_nothing() {
    #[derive(Resource)]
    struct Asked(Vec<usize>);
    for systems in [0, 41] {
        let mut sim = bare();
        sim.insert_resource(Asked(Vec::with_capacity(1000)))
            .add_systems(AfterStep, |mut asked: ResMut<Asked>| asked.0.push(ASKED.get()));
        for _ in 0..systems {
            sim.add_systems(GameSimulation, || ()).add_systems(Tick, || ());
        }
        sim.run_steps(1000).unwrap();
        let asked = &sim.get::<Asked>().0;
        assert!(asked[40] > 0 && asked[40] == asked[999], "{} then {}", asked[40], asked[999]);
    }
}

#[test]
fn hostile_lengths_are_refused_within_bounded_memory() {
    let huge = |marker: u8| vec![marker, 0xff, 0xff, 0xff, 0xff, 0x01];
    let (array, map, text) = (huge(0xdd), huge(0xdf), huge(0xdb));
    let files = [
        [&b"SIMSAVE\x1a\x01\0\0\0"[..], &record_header(1 << 60, 0), &[0; 100]].concat(),
        forge_packed([("clock", 1 << 40, lz4_flex::compress(&[0; 100]))]),
        forge_packed([("clock", u64::MAX, Vec::new())]),
        forge([("farm.crop", array.clone())]),
        forge([("entities", [&b"\x81\xa3ids"[..], &array].concat())]),
        forge([("random", [&b"\x81\xa7streams"[..], &map].concat())]),
        forge([("name", [&b"\x91\x92\x01"[..], &text].concat())]),
        forge([("agenda", [&b"\x81\xaaafter_step\x81\x01"[..], &[0x91; 100_000]].concat())]),
    ];
    let mut sim = farm::grown(3);
    let hash = sim.hash();
    for (index, file) in files.iter().enumerate() {
        let before = ASKED.get();
        let refusal = farm::load(&mut sim, file).unwrap_err();
        assert!(ASKED.get() - before < 4 << 20, "file {index}: {} bytes", ASKED.get() - before);
        assert!(!matches!(refusal, LoadError::Foreign(_)), "file {index}: {refusal}");
        assert!(!refusal.to_string().contains("checksum"), "file {index}: {refusal}");
    }
    assert_eq!(sim.hash(), hash);
}

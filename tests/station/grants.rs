//! Draws by the thousand, which are shared out and granted in parallel.

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_simloop::prelude::*;
use bevy_simloop::station::{Air, Atmosphere, Phase, Thing, ThingAppExt, Turn};
use serde::{Deserialize, Serialize};

use crate::rig::{CELL_MOLES, Rig, assert_near, row};

/// Keeps the N2 that it draws, and heats its cell by a joule for each grant.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Sponge {
    wanted: f64,
    moles: f64,
}

/// Lets half of the O2 that it draws out again. Each is a sponge too, and so has two turns.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[require(Sponge)]
#[serde(default)]
struct Gill {
    grants: u32,
}

impl Thing for Sponge {
    const KIND: &'static str = "sponge";
    const PHASE: Phase = Phase::Life;
    const BATCH: usize = 64;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.draw(turn.table().gas("n2").unwrap(), self.wanted);
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        self.moles += air.total_moles();
        turn.heat(1.0);
    }
}

impl Thing for Gill {
    const KIND: &'static str = "gill";
    const PHASE: Phase = Phase::Life;
    const BATCH: usize = 64;
    type Needs = ();

    fn tick(&mut self, (): (), turn: &mut Turn) {
        turn.draw(turn.table().gas("o2").unwrap(), 3.0);
    }

    fn granted(&mut self, air: &Air, turn: &mut Turn) {
        self.grants += 1;
        turn.emit(&air.scaled(0.5));
    }
}

/// 720 cells in rooms of 60, with these things.
fn station(things: &str, threads: usize) -> Rig {
    let scenario = row(&".".repeat(60), &format!("thing = [{things}]")) + "repeat = [3, 4]";
    let add_kinds = |app: &mut App| {
        app.insert_resource(Pool::new(threads)).add_thing::<Sponge>().add_thing::<Gill>();
    };
    Rig::with(&scenario, &add_kinds)
}

#[test]
fn every_turn_gets_its_grant_once_on_any_number_of_threads() {
    let things = "{ kind = 'sponge', count = 700, wanted = 150 }, { kind = 'gill', count = 900 }";
    let hashes = [1, 2, 7].map(|threads| {
        let mut rig = station(things, threads);
        let world = rig.ticks(2).world_mut();
        assert!(world.query::<&Gill>().iter(world).all(|gill| gill.grants == 2));
        let kept: f64 = world.query::<&Sponge>().iter(world).map(|sponge| sponge.moles).sum();
        rig.shows("gas.moles.n2", 720.0 * 0.79 * CELL_MOLES - kept).shows("gas.heat_j", 3200.0);
        let added = rig.number("gas.added_moles");
        rig.shows("gas.total_moles", 720.0 * CELL_MOLES + added).hash()
    });
    assert!(hashes[0] == hashes[1] && hashes[0] == hashes[2]);
}

#[test]
fn the_crew_breathe_alike_whether_or_not_another_kind_is_told_of_its_draws() {
    // They ask for so much that those who share a cell run short.
    let crew = "{ kind = 'crew', count = 900, o2_mol_per_s = 60 }";
    let [alone, beside] = ["", ", { kind = 'sponge', at = [0, 0] }"].map(|other| {
        let mut rig = station(&format!("{crew}{other}"), 2);
        let atmosphere = rig.ticks(3).get::<Atmosphere>();
        let co2 = atmosphere.table().gas("co2").unwrap();
        let cells = atmosphere.chunks().flat_map(|chunk| chunk.cells());
        let airs: Vec<Air> = cells.map(|(_, cell, _)| atmosphere.air_in(cell)).collect();
        (airs, atmosphere.ledger().added_moles_of(co2))
    });
    assert!(alone.0 == beside.0 && alone.1 > 10_000.0);
    assert_near("the CO2 that was booked", alone.1, beside.1);
}

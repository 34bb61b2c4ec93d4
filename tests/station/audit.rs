//! Checks a station against its ledgers.

use bevy_ecs::world::World;
use bevy_simloop::station::{Atmosphere, Pipes, PowerLedger};

/// For each gas, the heat and the electrical energy: terms whose sum never changes.
fn accounts(world: &World) -> Vec<(String, Vec<f64>)> {
    let (atmosphere, power) = (world.resource::<Atmosphere>(), world.resource::<PowerLedger>());
    let (air, book) =
        (atmosphere.totals().air + world.resource::<Pipes>().total_air(), atmosphere.ledger());
    let gases = atmosphere.table().gases().map(|gas| {
        let came = [-book.added_moles_of(gas), -book.reacted_moles_of(gas)];
        let terms = [[air.moles(gas), book.vented_moles_of(gas)], came].concat();
        (atmosphere.table().name(gas).to_owned(), terms)
    });
    let came = [-book.added_energy_j(), -book.heat_j(), -book.reaction_j()];
    let heat = [&[air.energy_j(), book.vented_energy_j()][..], &came].concat();
    let (stored, added) = (PowerLedger::stored_j(world), PowerLedger::added_j(world));
    let power = vec![stored, power.consumed_j(), power.lost_j(), -added, -power.generated_j()];
    gases.chain([("heat".to_owned(), heat), ("power".to_owned(), power)]).collect()
}

/// Each account's sum at the start, and the largest term that it has had.
pub struct Audit(Vec<(f64, f64)>);

impl Audit {
    pub fn open(world: &World) -> Self {
        Self(accounts(world).iter().map(|it| it.1.iter().sum()).map(|sum| (sum, sum)).collect())
    }

    pub fn check(&mut self, world: &World, when: &str) {
        for ((name, terms), (start, scale)) in accounts(world).into_iter().zip(&mut self.0) {
            *scale = terms.iter().fold(*scale, |most, term| most.max(term.abs()));
            let error = (terms.iter().sum::<f64>() - *start).abs();
            assert!(error <= 1e-9 * *scale, "{when}: {name} was {start:e}, and is {terms:?}");
        }
        let air = world.resource::<Atmosphere>();
        for (at, cell, _) in air.chunks().flat_map(|chunk| chunk.cells()) {
            let held = air.air_in(cell);
            let mut amounts = air.table().gases().map(|it| held.moles(it)).chain([held.energy_j()]);
            assert!(amounts.all(|it| it.is_finite() && it >= 0.0), "{when}: {held:?} at {at}");
        }
    }
}

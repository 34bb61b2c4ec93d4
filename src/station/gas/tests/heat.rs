//! Heat from things.

use super::{Dice, air, assert_balanced, assert_near, at, bytes, map, room, run, standard};
use crate::Pool;
use crate::station::gas::{Air, CellId, HeatSums};

#[test]
fn heat_warms_a_cell_and_wakes_it() {
    let mut world = room(1, &air(101.325, 293.15, &[("n2", 1.0)]));
    let (cell, mut sums) = (world.cell(at(1, 1)), [HeatSums::default()]);
    for _ in 0..10 {
        run(&mut world, 2);
        assert_eq!(world.totals().awake_cells, 0);
        sums[0].add(cell, 100.0);
        world.apply_heat(&Pool::new(1), &mut sums);
        assert_eq!(world.totals().awake_cells, 1);
    }
    assert_near(world.temperature_k(at(1, 1)), 293.294_562, 1e-6);
    assert_eq!(world.pressures()[cell.index()], world.pressure_kpa(at(1, 1)));
    assert_eq!(world.ledger().heat_j(), 1_000.0);
}

#[test]
fn heat_needs_gas_and_cooling_stops_at_zero() {
    let mut world = map(&["#####|#.#.#|#####"], &standard());
    world.fill(at(3, 1), at(3, 1), &Air::EMPTY);
    let mut sums = [HeatSums::default()];
    for cell in [CellId::VOID, world.cell(at(2, 1)), world.cell(at(3, 1))] {
        sums[0].add(cell, 5.0);
    }
    for joules in [f64::NAN, f64::INFINITY, -1e12] {
        sums[0].add(world.cell(at(1, 1)), joules);
    }
    world.apply_heat(&Pool::new(1), &mut sums);
    assert_eq!(world.totals().air.energy_j(), 0.0);
    assert_near(world.ledger().heat_j(), -standard().energy_j(), 1e-3);
    assert_balanced(&world, &standard());
}

#[test]
fn sums_are_exact_in_any_order_and_on_any_thread() {
    let mut dice = Dice::new(3, at(1, 1), at(2, 1));
    // Enough just under the size that spills to overflow 64 bits, and others of every size.
    let mut heats: Vec<_> = (0..12_000).map(|_| (dice.pos(), 5e5 + dice.share())).collect();
    heats.extend((0..60).map(|power| (dice.pos(), (dice.share() - 0.3) * 2f64.powi(power - 30))));
    let results = [1, 2, 7].map(|threads| {
        let mut world = room(2, &standard());
        let mut sums: Vec<_> = (0..threads).map(|_| HeatSums::default()).collect();
        heats.sort_by_cached_key(|_| dice.below(1 << 20));
        heats.iter().for_each(|&(pos, it)| sums[dice.below(threads)].add(world.cell(pos), it));
        for _ in 0..2 {
            world.apply_heat(&Pool::new(1), &mut sums);
        }
        assert_near(world.ledger().heat_j(), heats.iter().map(|heat| heat.1).sum(), 1e-2);
        bytes(&world)
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

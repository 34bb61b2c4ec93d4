//! Heat from things.

use super::{Dice, air, assert_balanced, assert_near, at, bytes, map, room, run, standard};
use crate::Pool;
use crate::station::gas::{Air, Atmosphere, CellId, Dose, GasTable, HeatSums, Rows, Tile};

#[test]
fn heat_warms_a_cell_and_wakes_it() {
    let mut world = room(1, &air(101.325, 293.15, &[("n2", 1.0)]));
    let cell = world.cell(at(1, 1));
    for _ in 0..10 {
        run(&mut world, 2);
        assert_eq!(world.totals().awake_cells, 0);
        world.add_heat(&Pool::new(1), [(cell, 100.0)]);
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
    let airless = [CellId::VOID, world.cell(at(2, 1)), world.cell(at(3, 1))].map(|it| (it, 5.0));
    let absurd = [f64::NAN, f64::INFINITY, -1e12].map(|it| (world.cell(at(1, 1)), it));
    world.add_heat(&Pool::new(1), airless.into_iter().chain(absurd));
    assert_eq!(world.totals().air.energy_j(), 0.0);
    assert_near(world.ledger().heat_j(), -standard().energy_j(), 1e-3);
    assert_balanced(&world, &standard());
}

#[test]
fn sums_are_exact_in_any_order_and_on_any_thread() {
    let mut dice = Dice::new(3, at(1, 1), at(2, 1));
    // Enough that fit an entry to overflow 64 bits, and others of every size.
    let mut heats: Vec<_> = (0..12_000).map(|_| (dice.pos(), 5e5 + dice.share())).collect();
    heats.extend((0..60).map(|power| (dice.pos(), (dice.share() - 0.3) * 2f64.powi(power - 30))));
    let results = [1, 2, 7].map(|threads| {
        let mut world = room(2, &standard());
        let mut sums: Vec<_> = (0..threads).map(|_| HeatSums::default()).collect();
        heats.sort_by_cached_key(|_| dice.below(1 << 20));
        heats.iter().for_each(|&(pos, it)| sums[dice.below(threads)].add(world.cell(pos), it));
        for _ in 0..2 {
            world.apply_heat(&Pool::new(1), &mut sums, -1.0);
        }
        assert_near(world.ledger().heat_j(), heats.iter().map(|heat| heat.1).sum(), 1e-2);
        bytes(&world)
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn blocks_of_doses_heat_as_single_amounts_do() {
    let mut dice = Dice::new(6, at(0, 0), at(40, 20));
    let start = || {
        Atmosphere::from_tiles(
            GasTable::default(),
            at(0, 0),
            at(40, 20),
            |_| Tile::Floor,
            &standard(),
        )
    };
    let (mut by_block, mut singly) = (start(), start());
    for round in 0..400 {
        let (count, spread) = ([1, 63, 64, 65, 255, 256][round % 6], [1, 4, 300][round / 6 % 3]);
        let most_j = [0.0, 1e2, 32_768.0, 1e9, 1e2][round % 5];
        let mut cell = by_block.cell(dice.pos());
        let heats: Vec<_> = (0..count)
            .map(|_| {
                if dice.below(spread) == 0 {
                    cell = by_block.cell(dice.pos());
                }
                (cell, (dice.share() * most_j).floor() * dice.below(4).min(1) as f64)
            })
            .collect();
        let dose = |heat: &(_, f64)| Dose(Dose::new(heat.1).0 | (dice.below(4) as u64) << 62);
        let doses: Vec<_> = heats.iter().map(dose).collect();
        let given: Vec<_> =
            heats.iter().map(|_| dice.below(3) < [3, 2, 1, 0][round / 18 % 4]).collect();
        let cells: Vec<_> = heats.iter().map(|heat| heat.0).collect();
        let (mut sums, pool) = ([HeatSums::default()], Pool::new(1).with_simd(round % 7 < 4));
        sums[0].add_doses(&pool, Rows { cells: &cells, doses: &doses, given: &given });
        let heats = heats.into_iter().zip(given).filter(|it| it.1).map(|it| it.0);
        by_block.apply_heat(&pool, &mut sums, -1.0);
        singly.add_heat(&pool, heats);
    }
    assert!(by_block.ledger().heat_j() > 1e11);
    assert!(bytes(&by_block) == bytes(&singly));
}

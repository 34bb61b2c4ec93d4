//! Heat from things.

use super::{TestRng, air, assert_balanced, assert_near, at, bytes, map, room, run, standard};
use crate::Pool;
use crate::station::gas::{Air, Atmosphere, CellId, DeviceState, GasTable, HeatSums, Rows, Tile};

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
    let airless =
        [CellId::VOID, world.cell(at(2, 1)), world.cell(at(3, 1))].map(|cell| (cell, 5.0));
    let absurd = [f64::NAN, f64::INFINITY, -1e12].map(|joules| (world.cell(at(1, 1)), joules));
    world.add_heat(&Pool::new(1), airless.into_iter().chain(absurd));
    assert_eq!(world.totals().air.energy_j(), 0.0);
    assert_near(world.ledger().heat_j(), -standard().energy_j(), 1e-3);
    assert_balanced(&world, &standard());
}

#[test]
fn sums_are_exact_in_any_order_and_on_any_thread() {
    let mut rng = TestRng::new(3, at(1, 1), at(2, 1));
    // Enough that fit an entry to overflow 64 bits, and others of every size.
    let mut heats: Vec<_> = (0..12_000).map(|_| (rng.pos(), 5e5 + rng.share())).collect();
    heats.extend((0..60).map(|power| (rng.pos(), (rng.share() - 0.3) * 2f64.powi(power - 30))));
    let results = [1, 2, 7].map(|threads| {
        let mut world = room(2, &standard());
        let mut sums: Vec<_> = (0..threads).map(|_| HeatSums::default()).collect();
        heats.sort_by_cached_key(|_| rng.below(1 << 20));
        heats
            .iter()
            .for_each(|&(pos, joules)| sums[rng.below(threads)].add(world.cell(pos), joules));
        for _ in 0..2 {
            world.apply_heat(&Pool::new(1), &mut sums, -1.0);
        }
        assert_near(world.ledger().heat_j(), heats.iter().map(|heat| heat.1).sum(), 1e-2);
        bytes(&world)
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn blocks_of_devices_heat_as_single_amounts_do() {
    let mut rng = TestRng::new(6, at(0, 0), at(40, 20));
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
        let mut cell = by_block.cell(rng.pos());
        let heats: Vec<_> = (0..count)
            .map(|_| {
                if rng.below(spread) == 0 {
                    cell = by_block.cell(rng.pos());
                }
                (cell, (rng.share() * most_j).floor() * rng.below(4).min(1) as f64)
            })
            .collect();
        let device_state = |&(_, joules): &(_, f64)| {
            let flags = rng.below(4);
            DeviceState::new(flags & 2 != 0, flags & 1 != 0, joules)
        };
        let device_states: Vec<_> = heats.iter().map(device_state).collect();
        let given: Vec<_> =
            heats.iter().map(|_| rng.below(3) < [3, 2, 1, 0][round / 18 % 4]).collect();
        let cells: Vec<_> = heats.iter().map(|heat| heat.0).collect();
        let (mut sums, pool) = ([HeatSums::default()], Pool::new(1).with_simd(round % 7 < 4));
        sums[0].add_devices(
            &pool,
            Rows { cells: &cells, device_states: &device_states, given: &given },
        );
        let heats = heats.into_iter().zip(given).filter(|&(_, given)| given).map(|(heat, _)| heat);
        by_block.apply_heat(&pool, &mut sums, -1.0);
        singly.add_heat(&pool, heats);
    }
    assert!(by_block.ledger().heat_j() > 1e11);
    assert!(bytes(&by_block) == bytes(&singly));
}

#[test]
fn any_number_of_devices_in_one_cell_sum_exactly() {
    const BLOCKS: usize = 700;
    let (pool, heat_j) = (Pool::new(1), 32_767.0);
    for threads in [1, 3] {
        let mut world = room(2, &standard());
        let cells = &[world.cell(at(1, 1)); DeviceState::BLOCK];
        let device_states = &[DeviceState::new(true, true, heat_j); DeviceState::BLOCK];
        let rows = Rows { cells, device_states, given: &[true; DeviceState::BLOCK] };
        let mut sums: Vec<_> = (0..threads).map(|_| HeatSums::default()).collect();
        (0..BLOCKS).for_each(|block| sums[block % threads].add_devices(&pool, rows));
        world.apply_heat(&pool, &mut sums, -1.0);
        assert_eq!(world.ledger().heat_j(), (BLOCKS * DeviceState::BLOCK) as f64 * heat_j);
    }
}

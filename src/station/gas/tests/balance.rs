//! Nothing comes from nowhere, whatever is done to the map.

use super::{TICK_S, TestRng, air, assert_balanced};
use crate::Pool;
use crate::station::gas::{Air, Tile};
use crate::station::pos::Pos;

#[test]
fn random_edits_balance_over_100_000_ticks() {
    let (from, to) = (Pos::new(-3, -2, 0), Pos::new(3, 2, 1));
    let (mut rng, pool) = (TestRng::new(1, from, to), Pool::new(1));
    let mut world = rng.world("....#DH");
    let (start, outside) = (world.totals().air, air(40.0, 250.0, &[("co2", 9.0), ("o2", 1.0)]));
    let mut leak = rng.pos();
    for tick in 0..100_000 {
        if tick % 10_000 == 0 {
            world.set_outside(if tick % 20_000 == 0 { &Air::EMPTY } else { &outside });
            leak = rng.pos();
        }
        if tick % 4 == 0 {
            rng.edit_at_random(&mut world, &pool);
        }
        world.mix(&pool, TICK_S, &[(world.cell(leak), 0.001)]);
        world.react(&pool);
        if tick % 100 == 99 {
            assert_balanced(&world, &start);
            for pos in from.box_to(to) {
                let air = world.air(pos);
                assert!(
                    air.0.iter().all(|amount| amount.is_finite() && amount.is_sign_positive()),
                    "{air:?}"
                );
                assert_eq!(world.pressures()[world.cell(pos).index()], world.pressure_kpa(pos));
            }
        }
    }
    assert!(world.ledger().reaction_j() > 0.0 && world.ledger().vented_moles() != 0.0);
}

#[test]
fn a_sealed_station_keeps_its_gas_while_doors_cycle_and_walls_move() {
    let (from, to) = (Pos::new(12, 13, 0), Pos::new(19, 18, 0));
    let (mut rng, pool) = (TestRng::new(2, from, to), Pool::new(1));
    let mut world = rng.world("....#D");
    let start = world.totals().air;
    (rng.from, rng.to) = (from.offset(1, 1, 0).unwrap(), to.offset(-1, -1, 0).unwrap());
    for tick in 0..100_000 {
        if tick % 8 == 0 {
            world.set_tile(rng.pos(), rng.tile("...#DO"));
        }
        world.mix(&pool, TICK_S, &[]);
    }
    assert_eq!((world.ledger().vented_moles(), world.tile(from)), (0.0, Tile::Wall));
    assert_balanced(&world, &start);
}

//! Seeded random grids.

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Answer, Grid, NO_LIMIT, PowerFlow, assert_within, oracle};

struct Dice(Pcg64Mcg);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.0.next_u32() % bound
    }

    /// Often nothing, and often round, so that ties are common.
    fn watts(&mut self) -> f64 {
        match self.below(8) {
            0..3 => 0.0,
            3..6 => f64::from(self.below(6)) * 100.0,
            6 => f64::from(self.below(1_000_000)) / 999.0,
            _ => f64::from(self.below(1000)) / 999.0,
        }
    }

    fn order(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_cached_key(|_| self.0.next_u32());
        order
    }

    fn grid(&mut self, most: u32) -> Grid {
        let count = 1 + self.below(most);
        let plenty = [0.3, 1.0, 4.0][self.below(3) as usize];
        let networks: Vec<_> =
            (0..count).map(|_| [plenty * self.watts(), self.watts(), self.watts()]).collect();
        let demands: Vec<_> = (0..self.below(3 * count))
            .map(|_| (self.below(count), self.below(3) as i32 - 1, self.watts()))
            .collect();
        let (reach, unlimited) = (1 + self.below(count), self.below(5));
        let transformers: Vec<_> = (0..self.below(3 * count))
            .map(|_| {
                let from = self.below(count);
                let to = (from + count + self.below(2 * reach + 1) - reach) % count;
                (from, to, if self.below(4) < unlimited { NO_LIMIT } else { self.watts() })
            })
            .collect();
        Grid::new(&networks, &demands, &transformers)
    }
}

fn grids(count: u64, most: u32) -> impl Iterator<Item = (Grid, Dice)> {
    (0..count).map(Dice::new).map(move |mut dice| (dice.grid(most), dice))
}

fn small_and_large() -> impl Iterator<Item = (Grid, Dice)> {
    grids(2000, 10).chain(grids(100, 200))
}

fn rounding_w(answer: &Answer) -> f64 {
    1e-9 * answer.carried.iter().fold(1.0, |most, &watts| watts.max(most))
}

#[test]
fn shares_match_the_oracle() {
    for (grid, _) in grids(3000, 6) {
        let (got, want) = (grid.solve(), oracle::solve(&grid));
        assert_within(&got.served, &want.served, 1e-8);
        assert_within(&got.generated, &want.generated, 1e-8);
        assert_within(&got.discharged, &want.discharged, 1e-8);
        assert_within(&got.charged, &want.charged, 1e-8);
    }
}

#[test]
fn every_network_balances_within_the_limits() {
    for (grid, _) in small_and_large() {
        let answer = grid.solve();
        let mut given: Vec<_> =
            answer.generated.iter().zip(&answer.discharged).map(|(a, b)| a + b).collect();
        let mut taken = answer.charged.clone();
        for (demand, watts) in grid.demands.iter().zip(&answer.served) {
            assert!((0.0..=demand.watts).contains(watts));
            taken[demand.network as usize] += watts;
        }
        for (transformer, watts) in grid.transformers.iter().zip(&answer.passed) {
            assert!((0.0..=transformer.max_w).contains(watts));
            taken[transformer.from as usize] += watts;
            given[transformer.to as usize] += watts;
        }
        assert_within(&given, &taken, rounding_w(&answer));
        assert_within(&given, &answer.carried, rounding_w(&answer));
    }
}

#[test]
fn power_never_circles_or_runs_from_battery_to_battery() {
    for (grid, _) in small_and_large() {
        let answer = grid.solve();
        let real = |watts: f64| watts > rounding_w(&answer);
        let mut live: Vec<_> = (grid.transformers.iter().zip(&answer.passed))
            .filter(|(_, watts)| **watts > 0.0)
            .map(|(t, &watts)| (t.from as usize, t.to as usize, real(watts)))
            .collect();
        let mut from_battery: Vec<_> = answer.discharged.iter().map(|&watts| real(watts)).collect();
        while !live.is_empty() {
            let unfed = live.iter().position(|first| live.iter().all(|other| other.1 != first.0));
            let (from, to, real) = live.swap_remove(unfed.expect("power goes round in a circle"));
            from_battery[to] |= real && from_battery[from];
        }
        assert!(answer.charged.iter().zip(from_battery).all(|(&watts, fed)| !(fed && real(watts))));
    }
}

#[test]
fn the_order_of_transformers_changes_no_bit() {
    for (mut grid, mut dice) in small_and_large() {
        let mut want = grid.solve();
        let order = dice.order(grid.transformers.len());
        grid.transformers = order.iter().map(|&t| grid.transformers[t]).collect();
        want.passed = order.iter().map(|&t| want.passed[t]).collect();
        assert_eq!(format!("{:?}", grid.solve()), format!("{want:?}"));
    }
}

#[test]
fn the_numbering_of_networks_changes_only_the_rounding() {
    for (grid, mut dice) in small_and_large() {
        let number = dice.order(grid.networks.len());
        let renumber = |network: &mut u32| *network = number[*network as usize] as u32;
        let mut other = grid.clone();
        grid.networks.iter().zip(&number).for_each(|(network, &n)| other.networks[n] = *network);
        other.demands.iter_mut().for_each(|demand| renumber(&mut demand.network));
        other.transformers.iter_mut().flat_map(|t| [&mut t.from, &mut t.to]).for_each(renumber);

        let (got, want) = (other.solve(), grid.solve());
        let back = |watts: &[f64]| -> Vec<_> { number.iter().map(|&n| watts[n]).collect() };
        let within = rounding_w(&want);
        assert_within(&got.served, &want.served, within);
        assert_within(&got.passed, &want.passed, within);
        assert_within(&back(&got.generated), &want.generated, within);
        assert_within(&back(&got.discharged), &want.discharged, within);
        assert_within(&back(&got.charged), &want.charged, within);
    }
}

#[test]
fn what_was_solved_before_changes_no_bit() {
    let mut used = PowerFlow::default();
    for (mut grid, mut dice) in grids(300, 20) {
        for _ in 0..10 {
            assert_eq!(format!("{:?}", grid.solve_with(&mut used)), format!("{:?}", grid.solve()));
            let network = dice.below(grid.networks.len() as u32);
            match (dice.below(6), grid.demands.first_mut(), grid.transformers.first_mut()) {
                (0, Some(demand), _) => demand.watts = dice.watts(),
                (1, Some(demand), _) => demand.network = network,
                (2, Some(_), _) => drop(grid.demands.pop()),
                (3, _, Some(transformer)) => transformer.max_w = dice.watts(),
                _ => grid.networks[network as usize].generation_w = dice.watts(),
            }
        }
    }
}

//! Seeded random grids.

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Answer, Demand, Grid, NO_LIMIT, Network, PowerFlow, Reserve, assert_within, oracle};

struct TestRng(Pcg64Mcg);

impl TestRng {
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

fn grids(count: u64, most: u32) -> impl Iterator<Item = (Grid, TestRng)> {
    (0..count).map(TestRng::new).map(move |mut rng| (rng.grid(most), rng))
}

fn small_and_large() -> impl Iterator<Item = (Grid, TestRng)> {
    grids(2000, 10).chain(grids(100, 200)).chain(tangles())
}

/// Grids so large and dense that their potentials are approximated.
fn tangles() -> impl Iterator<Item = (Grid, TestRng)> {
    (0..4).map(TestRng::new).map(|mut rng| {
        let networks: Vec<_> = (0..400).map(|_| [rng.watts(), 0.0, 0.0]).collect();
        let demands: Vec<_> = (0..400).map(|network| (network, 0, rng.watts())).collect();
        let limited = rng.below(2) == 0;
        let transformers: Vec<_> = (0..1600)
            .map(|index| (index / 4, rng.below(400), if limited { rng.watts() } else { NO_LIMIT }))
            .collect();
        (Grid::new(&networks, &demands, &transformers), rng)
    })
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

/// A battery makes the same offer as a generator beside loads that would take its power back and
/// charge it too. Those loads come below all real ones, in the order of the reserves.
#[test]
fn reserves_fare_as_the_oracle_says_of_equivalent_loads() {
    let mut used = PowerFlow::default();
    for (mut grid, mut rng) in grids(1500, 6) {
        for network in 0..grid.networks.len() as u32 {
            for _ in 0..rng.below(3) {
                let (rank, discharge_w, charge_w) =
                    (1 + rng.below(3) as i32, rng.watts(), rng.watts());
                grid.reserves.push(Reserve { network, rank, discharge_w, charge_w });
            }
        }
        // Each rank is two loads: refilling what it gave comes before charging it further.
        let mut as_loads = Grid { reserves: Vec::new(), ..grid.clone() };
        let mut generation_w: Vec<_> = grid.networks.iter().map(|own| own.generation_w).collect();
        let lowest = (0..).zip(&grid.networks).map(|(network, own)| Reserve {
            network,
            rank: 0,
            discharge_w: own.discharge_w,
            charge_w: own.charge_w,
        });
        for Reserve { network, rank, discharge_w, charge_w } in
            grid.reserves.iter().copied().chain(lowest)
        {
            generation_w[network as usize] += discharge_w;
            for (priority, watts) in [(2 * rank - 20, charge_w), (2 * rank - 19, discharge_w)] {
                as_loads.demands.push(Demand { network, priority, watts });
            }
        }
        for (network, generation_w) in as_loads.networks.iter_mut().zip(generation_w) {
            *network = Network { generation_w, ..Network::default() };
        }
        let (got, want) = (grid.solve_with(&mut used), oracle::solve(&as_loads).served);
        let (served, stored) = want.split_at(grid.demands.len());
        let given = |(own, got): (&Reserve, &[f64])| own.discharge_w - got[0] - got[1];
        let from_reserves: Vec<_> = grid.reserves.iter().zip(stored.chunks(2)).map(given).collect();
        assert_within(&got.served, served, 1e-8);
        assert_within(&got.from_reserves, &from_reserves, 1e-8);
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
    for (mut grid, mut rng) in small_and_large() {
        let mut want = grid.solve();
        let order = rng.order(grid.transformers.len());
        grid.transformers = order.iter().map(|&t| grid.transformers[t]).collect();
        want.passed = order.iter().map(|&t| want.passed[t]).collect();
        assert_eq!(format!("{:?}", grid.solve()), format!("{want:?}"));
    }
}

#[test]
fn the_numbering_of_networks_changes_only_the_rounding() {
    for (grid, mut rng) in small_and_large() {
        let number = rng.order(grid.networks.len());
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
    for (mut grid, mut rng) in grids(300, 20).chain(tangles().take(1)) {
        for _ in 0..10 {
            assert_eq!(format!("{:?}", grid.solve_with(&mut used)), format!("{:?}", grid.solve()));
            let network = rng.below(grid.networks.len() as u32);
            match (rng.below(6), grid.demands.first_mut(), grid.transformers.first_mut()) {
                (0, Some(demand), _) => demand.watts = rng.watts(),
                (1, Some(demand), _) => demand.network = network,
                (2, Some(_), _) => drop(grid.demands.pop()),
                (3, _, Some(transformer)) => transformer.max_w = rng.watts(),
                _ => grid.networks[network as usize].generation_w = rng.watts(),
            }
        }
    }
}

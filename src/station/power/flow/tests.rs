//! The solver against worked numbers, a slow oracle, and the rules that any answer must keep.

mod oracle;
mod properties;

use super::{Demand, Network, PowerFlow, Reserve, Transformer};

const NO_LIMIT: f64 = f64::INFINITY;

#[derive(Clone, Debug, Default)]
struct Grid {
    networks: Vec<Network>,
    demands: Vec<Demand>,
    reserves: Vec<Reserve>,
    transformers: Vec<Transformer>,
}

impl Grid {
    /// Each network as generation, discharge and charge.
    fn new(
        networks: &[[f64; 3]],
        demands: &[(u32, i32, f64)],
        transformers: &[(u32, u32, f64)],
    ) -> Self {
        let network = |&[generation_w, discharge_w, charge_w]: &[f64; 3]| Network {
            generation_w,
            discharge_w,
            charge_w,
        };
        let demand = |&(network, priority, watts)| Demand { network, priority, watts };
        let transformer = |&(from, to, max_w)| Transformer { from, to, max_w };
        Self {
            networks: networks.iter().map(network).collect(),
            demands: demands.iter().map(demand).collect(),
            reserves: Vec::new(),
            transformers: transformers.iter().map(transformer).collect(),
        }
    }

    fn solve_with(&self, flow: &mut PowerFlow) -> Answer {
        flow.solve(&self.networks, &self.demands, &self.reserves, &self.transformers);
        let each = |watts: &dyn Fn(u32, &Network) -> f64| {
            self.networks.iter().zip(0..).map(|(network, n)| watts(n, network)).collect()
        };
        let served = |d: &Demand| d.watts * flow.served(d.network, d.priority);
        let from_reserve = |reserve: &Reserve| {
            let (discharge, charge) = flow.reserve(reserve.network, reserve.rank);
            reserve.discharge_w * discharge - reserve.charge_w * charge
        };
        Answer {
            generated: each(&|n, network| network.generation_w * flow.generation(n)),
            discharged: each(&|n, network| network.discharge_w * flow.discharge(n)),
            charged: each(&|n, network| network.charge_w * flow.charge(n)),
            served: self.demands.iter().map(served).collect(),
            from_reserves: self.reserves.iter().map(from_reserve).collect(),
            passed: flow.passed_w().to_vec(),
            carried: flow.carried_w().to_vec(),
        }
    }

    fn solve(&self) -> Answer {
        self.solve_with(&mut PowerFlow::default())
    }
}

/// All in watts.
#[derive(Debug, Default, PartialEq)]
struct Answer {
    generated: Vec<f64>,
    discharged: Vec<f64>,
    charged: Vec<f64>,
    served: Vec<f64>,
    /// What each reserve gives, which is negative if it charges.
    from_reserves: Vec<f64>,
    passed: Vec<f64>,
    carried: Vec<f64>,
}

#[track_caller]
fn assert_within(got: &[f64], want: &[f64], within: f64) {
    assert_eq!(got.len(), want.len());
    let near = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= within);
    assert!(near, "got {got:?}, want {want:?}");
}

#[track_caller]
fn assert_near(got: &[f64], want: &[f64]) {
    assert_within(got, want, 1e-9);
}

const BARE: [f64; 3] = [0.0; 3];

fn generator(watts: f64) -> [f64; 3] {
    [watts, 0.0, 0.0]
}

#[test]
fn a_brownout_is_shared_in_proportion() {
    let demands = [(0, 0, 200.0), (0, 0, 400.0), (1, 0, 10.0)];
    let answer = Grid::new(&[generator(200.0), BARE], &demands, &[]).solve();
    assert_near(&answer.served, &[200.0 / 3.0, 400.0 / 3.0, 0.0]);
    assert_near(&answer.carried, &[200.0, 0.0]);
}

#[test]
fn a_battery_covers_the_shortfall_and_charges_from_the_surplus() {
    let with_load = |watts| Grid::new(&[[800.0, 2e4, 4e4]], &[(0, 0, watts)], &[]).solve();
    let (short, spare) = (with_load(1000.0), with_load(200.0));
    assert_near(&[short.served[0], short.discharged[0], short.charged[0]], &[1000.0, 200.0, 0.0]);
    assert_near(&[spare.served[0], spare.discharged[0], spare.charged[0]], &[200.0, 0.0, 600.0]);
}

#[test]
fn a_chain_passes_its_smallest_limit_to_the_highest_priority_first() {
    let answer = Grid::new(
        &[generator(5000.0), BARE, BARE, BARE],
        &[(3, 0, 400.0), (3, 1, 400.0)],
        &[(2, 3, NO_LIMIT), (0, 1, NO_LIMIT), (1, 2, 600.0)],
    )
    .solve();
    assert_near(&answer.served, &[200.0, 400.0]);
    assert_near(&answer.generated, &[600.0, 0.0, 0.0, 0.0]);
    assert_near(&answer.passed, &[600.0; 3]);
    assert_near(&answer.carried, &[600.0; 4]);
}

#[test]
fn a_battery_wired_back_to_itself_does_nothing() {
    for length in 1..5 {
        let mut networks = vec![BARE; length as usize];
        networks[0] = [0.0, 1000.0, 1111.0];
        let ring: Vec<_> = (0..length).map(|n| (n, (n + 1) % length, NO_LIMIT)).collect();
        let answer = Grid::new(&networks, &[], &ring).solve();
        for watts in [answer.discharged, answer.charged, answer.passed, answer.carried] {
            assert_eq!(watts, vec![0.0; length as usize]);
        }
    }
}

#[test]
fn parallel_transformers_share_equally_up_to_their_limits() {
    let bank = [(0, 1, NO_LIMIT), (0, 1, 100.0), (1, 0, NO_LIMIT), (0, 1, 900.0)];
    let answer = Grid::new(&[generator(5000.0), BARE], &[(1, 0, 700.0)], &bank).solve();
    assert_near(&answer.passed, &[300.0, 100.0, 0.0, 300.0]);
}

#[test]
fn a_route_twice_as_long_carries_half_as_much() {
    let triangle = |direct_w| {
        let routes = [(0, 2, direct_w), (0, 1, NO_LIMIT), (1, 2, NO_LIMIT)];
        Grid::new(&[generator(5000.0), BARE, BARE], &[(2, 0, 900.0)], &routes).solve().passed
    };
    assert_near(&triangle(NO_LIMIT), &[600.0, 300.0, 300.0]);
    assert_near(&triangle(100.0), &[100.0, 800.0, 800.0]);
}

#[test]
fn supply_equal_to_demand_serves_all_of_a_very_long_chain_or_ring() {
    let length = 50_000;
    let demands: Vec<_> = (0..length).map(|n| (n, 0, 0.1)).collect();
    let mut networks = vec![BARE; length as usize];
    networks[0] = generator(5000.0);
    for links in [length - 1, length] {
        let chain: Vec<_> = (0..links).map(|n| (n, (n + 1) % length, NO_LIMIT)).collect();
        let answer = Grid::new(&networks, &demands, &chain).solve();
        assert!(answer.served.iter().all(|watts| (watts / 0.1 - 1.0).abs() < 1e-9));
        let onward: Vec<_> = (0..links).map(|n| 0.1 * f64::from(length - 1 - n)).collect();
        assert_within(&answer.passed, &onward, 5000.0 * 1e-9);
    }
}

#[test]
fn no_network_is_no_trouble() {
    assert_eq!(Grid::default().solve(), Answer::default());
}

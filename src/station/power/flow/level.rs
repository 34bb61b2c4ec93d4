//! The merit order: how scarce power is, and the level at which a set of networks balances.
//!
//! As power gets scarcer the generators rise to full, charging stops, and the batteries rise to
//! full. Then each reserve in turn, from the lowest up, stops charging and rises to full. Last, loads
//! are shed from the lowest priority up. A network's surplus never falls along this order, which is
//! all that `split` relies on.

use std::cmp::Ordering;

use super::{Demand, Network, Reserve};

/// A point in the merit order, with the share that is in use of whatever is at the margin.
#[derive(Clone, Copy, Debug)]
pub(super) enum Level {
    Generating(f64),
    Charging(f64),
    Discharging(f64),
    /// The reserves of this rank take and give these shares, of which one is 0.
    Reserve {
        rank: i32,
        charge: f64,
        discharge: f64,
    },
    Shedding {
        priority: i32,
        served: f64,
    },
}

impl Level {
    pub(super) fn generation(self) -> f64 {
        match self {
            Self::Generating(share) => share,
            _ => 1.0,
        }
    }

    pub(super) fn charge(self) -> f64 {
        match self {
            Self::Generating(_) => 1.0,
            Self::Charging(share) => share,
            _ => 0.0,
        }
    }

    pub(super) fn discharge(self) -> f64 {
        match self {
            Self::Discharging(share) => share,
            Self::Reserve { .. } | Self::Shedding { .. } => 1.0,
            _ => 0.0,
        }
    }

    /// The shares of their offers that the reserves of a rank give and take.
    pub(super) fn reserve(self, asking: i32) -> (f64, f64) {
        match self {
            Self::Reserve { rank, charge, discharge } if asking == rank => (discharge, charge),
            Self::Reserve { rank, .. } if asking < rank => (1.0, 0.0),
            Self::Shedding { .. } => (1.0, 0.0),
            _ => (0.0, 1.0),
        }
    }

    pub(super) fn served(self, asking: i32) -> f64 {
        let Self::Shedding { priority, served } = self else {
            return 1.0;
        };
        match asking.cmp(&priority) {
            Ordering::Greater => 1.0,
            Ordering::Equal => served,
            Ordering::Less => 0.0,
        }
    }
}

/// `part / whole`, kept within 0 to 1 against rounding, and 0 of nothing.
fn share(part: f64, whole: f64) -> f64 {
    if part > 0.0 && whole > 0.0 { (part / whole).min(1.0) } else { 0.0 }
}

/// Ends a network's list of demands.
const END: u32 = u32::MAX;

/// The supplies and demands of the tick, arranged by network.
#[derive(Debug, Default)]
pub(super) struct Sums {
    networks: Vec<Network>,
    demands: Vec<Demand>,
    /// For each network, the sum of its demands and the index of the first of them.
    loads: Vec<(f64, u32)>,
    /// For each demand, the index of the next of the same network.
    next: Vec<u32>,
    /// Working memory for the demand of a set of networks at each priority, highest first.
    by_priority: Vec<(i32, f64)>,
    /// In the order of their networks.
    reserves: Vec<Reserve>,
    /// Working memory for the reserves of a set of networks, summed for each rank, lowest first.
    by_rank: Vec<Reserve>,
}

impl Sums {
    /// Takes a new input, and names at least every network whose part of it has changed.
    pub(super) fn replace(
        &mut self,
        networks: &[Network],
        demands: &[Demand],
        reserves: &[Reserve],
        mut changed: impl FnMut(u32),
    ) {
        let alike = networks.len() == self.networks.len()
            && demands.len() == self.demands.len()
            && reserves.len() == self.reserves.len();
        for (index, network) in networks.iter().enumerate() {
            if !alike || *network != self.networks[index] {
                changed(index as u32);
            }
        }
        if alike {
            for (new, old) in demands.iter().zip(&self.demands).filter(|(new, old)| new != old) {
                changed(new.network);
                changed(old.network);
            }
            for (new, old) in reserves.iter().zip(&self.reserves).filter(|(new, old)| new != old) {
                changed(new.network);
                changed(old.network);
            }
        }
        reserves.clone_into(&mut self.reserves);
        networks.clone_into(&mut self.networks);
        demands.clone_into(&mut self.demands);
        self.loads.clear();
        self.loads.resize(networks.len(), (0.0, END));
        self.next.clear();
        self.next.extend(demands.iter().zip(0..).map(|(demand, index)| {
            let (load_w, first) = &mut self.loads[demand.network as usize];
            *load_w += demand.watts;
            std::mem::replace(first, index)
        }));
    }

    pub(super) fn network(&self, network: u32) -> Network {
        self.networks[network as usize]
    }

    fn demands(&self, network: u32) -> impl Iterator<Item = &Demand> {
        let mut at = self.loads[network as usize].1 as usize;
        std::iter::from_fn(move || {
            let demand = self.demands.get(at)?;
            at = self.next[at] as usize;
            Some(demand)
        })
    }

    fn reserves(&self, network: u32) -> impl Iterator<Item = &Reserve> {
        let first = self.reserves.partition_point(|reserve| reserve.network < network);
        self.reserves[first..].iter().take_while(move |reserve| reserve.network == network)
    }

    /// What a network's reserves give and take at a level.
    pub(super) fn reserves_w(&self, network: u32, level: Level) -> (f64, f64) {
        self.reserves(network).fold((0.0, 0.0), |(given_w, taken_w), reserve| {
            let (discharge, charge) = level.reserve(reserve.rank);
            (given_w + reserve.discharge_w * discharge, taken_w + reserve.charge_w * charge)
        })
    }

    /// What a network gives less what it takes, at a level.
    pub(super) fn surplus_w(&self, network: u32, level: Level) -> f64 {
        let Network { generation_w, discharge_w, charge_w } = self.network(network);
        let (given_w, taken_w) = self.reserves_w(network, level);
        let load_w = self.loads[network as usize].0 + taken_w;
        match level {
            Level::Generating(share) => generation_w * share - (load_w + charge_w),
            Level::Charging(share) => generation_w - (load_w + charge_w * share),
            Level::Discharging(share) => generation_w + discharge_w * share - load_w,
            Level::Reserve { .. } => generation_w + discharge_w + given_w - load_w,
            Level::Shedding { .. } => {
                let served = |demand: &Demand| demand.watts * level.served(demand.priority);
                generation_w + discharge_w + given_w
                    - self.demands(network).map(served).sum::<f64>()
            }
        }
    }

    /// The level at which these networks, as if they were one, use up exactly `inflow_w`.
    pub(super) fn balance(&mut self, part: &[u32], inflow_w: f64) -> Level {
        let (mut all, mut load_w) = (Network::default(), 0.0);
        for &network in part {
            let one = self.network(network);
            all.generation_w += one.generation_w;
            all.discharge_w += one.discharge_w;
            all.charge_w += one.charge_w;
            load_w += self.loads[network as usize].0;
        }
        // To the other batteries, reserves that charge are loads.
        self.sum_reserves(part);
        let (demand_w, generated_w) = (load_w, all.generation_w + inflow_w);
        load_w += self.charge_from(0);
        if generated_w >= load_w + all.charge_w {
            Level::Generating(share(load_w + all.charge_w - inflow_w, all.generation_w))
        } else if generated_w >= load_w {
            Level::Charging(share(generated_w - load_w, all.charge_w))
        } else if generated_w + all.discharge_w >= load_w {
            Level::Discharging(share(load_w - generated_w, all.discharge_w))
        } else {
            self.call_on_reserves(part, generated_w + all.discharge_w, demand_w)
        }
    }

    fn sum_reserves(&mut self, part: &[u32]) {
        let mut by_rank = std::mem::take(&mut self.by_rank);
        by_rank.clear();
        for reserve in part.iter().flat_map(|&network| self.reserves(network)) {
            let at = by_rank.partition_point(|sum| sum.rank < reserve.rank);
            match by_rank.get_mut(at).filter(|sum| sum.rank == reserve.rank) {
                Some(sum) => {
                    sum.discharge_w += reserve.discharge_w;
                    sum.charge_w += reserve.charge_w;
                }
                None => by_rank.insert(at, *reserve),
            }
        }
        self.by_rank = by_rank;
    }

    /// What the summed reserves can take, from the one at this index up.
    fn charge_from(&self, index: usize) -> f64 {
        self.by_rank[index..].iter().fold(0.0, |sum, reserve| sum + reserve.charge_w)
    }

    /// The level of a part whose generators and other batteries give `given_w`, which is too little
    /// for its loads and reserves together.
    fn call_on_reserves(&mut self, part: &[u32], mut given_w: f64, demand_w: f64) -> Level {
        for (index, &Reserve { rank, discharge_w, charge_w, .. }) in self.by_rank.iter().enumerate()
        {
            let spare_w = given_w - (demand_w + self.charge_from(index + 1));
            if spare_w + discharge_w >= 0.0 {
                let (charge, discharge) = (share(spare_w, charge_w), share(-spare_w, discharge_w));
                return Level::Reserve { rank, charge, discharge };
            }
            given_w += discharge_w;
        }
        self.shed(part, given_w)
    }

    fn shed(&mut self, part: &[u32], mut left_w: f64) -> Level {
        let mut by_priority = std::mem::take(&mut self.by_priority);
        by_priority.clear();
        for &network in part {
            for demand in self.demands(network) {
                match by_priority.binary_search_by(|(other, _)| demand.priority.cmp(other)) {
                    Ok(at) => by_priority[at].1 += demand.watts,
                    Err(at) => by_priority.insert(at, (demand.priority, demand.watts)),
                }
            }
        }
        self.by_priority = by_priority;
        for &(priority, watts) in &self.by_priority {
            if left_w < watts {
                return Level::Shedding { priority, served: share(left_w, watts) };
            }
            left_w -= watts;
        }
        // Only rounding made the power seem too little.
        let all_in_use =
            |last: &Reserve| Level::Reserve { rank: last.rank, charge: 0.0, discharge: 1.0 };
        self.by_rank.last().map_or(Level::Discharging(1.0), all_in_use)
    }
}

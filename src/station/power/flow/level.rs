//! The merit order: how scarce power is, and the level at which a set of networks balances.
//!
//! As power gets scarcer the generators rise to full, charging stops, the batteries rise to full,
//! and loads are shed from the lowest priority up. A network's surplus never falls along this
//! order, which is all that `split` relies on.

use std::cmp::Ordering;

use super::{Demand, Network};

/// A point in the merit order, with the share that is in use of whatever is at the margin.
#[derive(Clone, Copy, Debug)]
pub(super) enum Level {
    Generating(f64),
    Charging(f64),
    Discharging(f64),
    Shedding { priority: i32, served: f64 },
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
            Self::Shedding { .. } => 1.0,
            _ => 0.0,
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
    /// By network: the sum of its demands, and the first of them.
    loads: Vec<(f64, u32)>,
    /// By demand: the next of the same network.
    next: Vec<u32>,
    /// Scratch: the demand of a set of networks at each priority, highest first.
    by_priority: Vec<(i32, f64)>,
}

impl Sums {
    /// Takes a new input, and names at least every network whose part of it has changed.
    pub(super) fn replace(
        &mut self,
        networks: &[Network],
        demands: &[Demand],
        mut changed: impl FnMut(u32),
    ) {
        let alike = networks.len() == self.networks.len() && demands.len() == self.demands.len();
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
        }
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

    /// What a network gives less what it takes, at a level.
    pub(super) fn surplus_w(&self, network: u32, level: Level) -> f64 {
        let Network { generation_w, discharge_w, charge_w } = self.network(network);
        let load_w = self.loads[network as usize].0;
        match level {
            Level::Generating(share) => generation_w * share - (load_w + charge_w),
            Level::Charging(share) => generation_w - (load_w + charge_w * share),
            Level::Discharging(share) => generation_w + discharge_w * share - load_w,
            Level::Shedding { .. } => {
                let served = |demand: &Demand| demand.watts * level.served(demand.priority);
                generation_w + discharge_w - self.demands(network).map(served).sum::<f64>()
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
        let generated_w = all.generation_w + inflow_w;
        if generated_w >= load_w + all.charge_w {
            Level::Generating(share(load_w + all.charge_w - inflow_w, all.generation_w))
        } else if generated_w >= load_w {
            Level::Charging(share(generated_w - load_w, all.charge_w))
        } else if generated_w + all.discharge_w >= load_w {
            Level::Discharging(share(load_w - generated_w, all.discharge_w))
        } else {
            self.shed(part, generated_w + all.discharge_w)
        }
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
        Level::Discharging(1.0)
    }
}

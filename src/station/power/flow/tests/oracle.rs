//! The rules as they are worded, by progressive filling, with every subset of networks checked.
//!
//! It shares nothing with the solver: no levels, no flows and no splitting.

use super::{Answer, Grid};

/// Raises the shares of `claims`, each a network and watts, together. One stops when it is met, or
/// when a set of networks that holds it has used all its `room_w`. Returns the watts granted.
fn fill(room_w: &mut [f64], claims: &[(u32, f64)]) -> Vec<f64> {
    let mut granted = vec![0.0; claims.len()];
    let mut rising: Vec<usize> = (0..claims.len()).filter(|&c| claims[c].1 > 0.0).collect();
    let mut share = 0.0;
    while !rising.is_empty() {
        let rate = |set: usize| -> f64 {
            rising.iter().map(|&c| claims[c]).filter(|c| set >> c.0 & 1 == 1).map(|c| c.1).sum()
        };
        let (mut rise, mut full) = (1.0 - share, usize::MAX);
        for (set, room_w) in room_w.iter().enumerate() {
            if rate(set) > 0.0 && room_w / rate(set) < rise {
                (rise, full) = (room_w / rate(set), set);
            }
        }
        share += rise;
        room_w.iter_mut().enumerate().for_each(|(set, room_w)| *room_w -= rise * rate(set));
        rising.iter().for_each(|&c| granted[c] = share * claims[c].1);
        rising.retain(|&c| full >> claims[c].0 & 1 == 0);
    }
    granted
}

/// For each set of networks: its own watts, and what transformers can pass into it or out of it.
fn room(grid: &Grid, own_w: &[f64], inward: bool) -> Vec<f64> {
    let of_set = |set: usize| {
        let has = |network: u32| set >> network & 1 == 1;
        let own = own_w.iter().zip(0..).filter(|(_, n)| has(*n)).map(|(watts, _)| *watts);
        let edge =
            grid.transformers.iter().filter(|t| has(t.to) == inward && has(t.from) != inward);
        own.chain(edge.map(|t| t.max_w)).sum()
    };
    (0..1 << own_w.len()).map(of_set).collect()
}

/// Everything but the routes.
pub(super) fn solve(grid: &Grid) -> Answer {
    let claims = |watts: &[f64]| -> Vec<_> { (0..).zip(watts.iter().copied()).collect() };
    let sum = |a: &[f64], b: &[f64]| -> Vec<_> { a.iter().zip(b).map(|(a, b)| a + b).collect() };
    let generation: Vec<_> = grid.networks.iter().map(|n| n.generation_w).collect();
    let discharge: Vec<_> = grid.networks.iter().map(|n| n.discharge_w).collect();
    let charge: Vec<_> = grid.networks.iter().map(|n| n.charge_w).collect();

    // Loads draw on everything, a priority at a time.
    let mut supply = room(grid, &sum(&generation, &discharge), true);
    let mut served = vec![0.0; grid.demands.len()];
    let priorities: std::collections::BTreeSet<_> =
        grid.demands.iter().map(|d| d.priority).collect();
    for &priority in priorities.iter().rev() {
        let asking: Vec<_> = (grid.demands.iter())
            .map(|d| (d.network, if d.priority == priority { d.watts } else { 0.0 }))
            .collect();
        served = sum(&served, &fill(&mut supply, &asking));
    }
    let mut load = vec![0.0; grid.networks.len()];
    grid.demands.iter().zip(&served).for_each(|(d, watts)| load[d.network as usize] += watts);

    // Batteries give only what is left once generators have given those loads all they can.
    let mut outlet = room(grid, &load, false);
    fill(&mut outlet, &claims(&generation));
    let discharged = fill(&mut outlet, &claims(&discharge));

    // They charge from what is left after that, and the generators share the whole.
    let mut supply = room(grid, &sum(&generation, &discharged), true);
    fill(&mut supply, &claims(&load));
    let charged = fill(&mut supply, &claims(&charge));
    let mut outlet = room(grid, &sum(&load, &charged), false);
    fill(&mut outlet, &claims(&discharged));
    let generated = fill(&mut outlet, &claims(&generation));
    Answer { generated, discharged, charged, served, ..Answer::default() }
}

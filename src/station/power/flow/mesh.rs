//! Chooses the routes where links form loops: of all the flows that give every network the same,
//! the one with the least sum of squares.
//!
//! That flow is unique, so it cannot depend on how the networks are numbered, and nothing in it goes
//! round in a circle. It is the flow of equal resistors: each link passes the drop in potential
//! along it, clamped to its limits. Newton's method finds the potentials. No level changes here.

use super::laplacian::Laplacian;
use super::split::Link;

/// The imbalance that a network may be left with, as a share of the largest flow in the mesh.
const TOLERANCE: f64 = 1e-12;

/// Bounds the cost of a tick. Meshes of thousands of networks take a few dozen steps.
const MAX_STEPS: usize = 500;

/// How near to its range, as a share of the worst imbalance, a clamped link counts as half open.
const SOFTNESS: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
struct Branch {
    link: u32,
    /// Its networks, as rows of the matrix.
    ends: [u32; 2],
    /// Its entry in the matrix.
    entry: u32,
}

/// A branch whose flow is being chosen.
#[derive(Debug)]
struct Loose {
    branch: Branch,
    min_w: f64,
    max_w: f64,
    /// What it would pass with no limits.
    drop_w: f64,
    /// The change in `drop_w` that a whole Newton step makes.
    step_w: f64,
}

impl Loose {
    fn flow_w(&self, steps: f64) -> f64 {
        (self.drop_w + steps * self.step_w).max(self.min_w).min(self.max_w)
    }
}

/// A set of links that no single link's removal would part.
#[derive(Debug)]
pub(super) struct Mesh {
    branches: Vec<Branch>,
    matrix: Laplacian,
    loose: Vec<Loose>,
    /// By row: what the network must send out over the loose branches.
    target_w: Vec<f64>,
    /// By row: what it has yet to send, and then the change in potential that would do so.
    gap_w: Vec<f64>,
}

impl Mesh {
    /// Takes each link's number and its two networks.
    pub(super) fn new(links: Vec<(u32, [u32; 2])>) -> Self {
        let mut networks: Vec<u32> = links.iter().flat_map(|(_, ends)| *ends).collect();
        networks.sort_unstable();
        networks.dedup();
        let mut edges: Vec<[u32; 2]> = (links.iter())
            .map(|(_, ends)| ends.map(|end| networks.partition_point(|&n| n < end) as u32))
            .collect();
        let matrix = Laplacian::new(networks.len(), &mut edges);
        let branches = (links.iter().zip(edges))
            .map(|(&(link, _), ends)| Branch { link, ends, entry: matrix.entry(ends) })
            .collect();
        Self {
            branches,
            matrix,
            loose: Vec::with_capacity(links.len()),
            target_w: vec![0.0; networks.len()],
            gap_w: vec![0.0; networks.len()],
        }
    }

    /// Replaces the flow over the loose links by the least one with the same effect.
    pub(super) fn spread(&mut self, links: &mut [Link]) {
        self.loose.clear();
        self.target_w.fill(0.0);
        let mut largest_w = 0.0;
        for &branch in &self.branches {
            let Link { flow_w, min_w, max_w, loose, .. } = links[branch.link as usize];
            if loose {
                self.loose.push(Loose { branch, min_w, max_w, drop_w: 0.0, step_w: 0.0 });
                self.target_w[branch.ends[0] as usize] += flow_w;
                self.target_w[branch.ends[1] as usize] -= flow_w;
                largest_w = flow_w.abs().max(largest_w);
            }
        }
        let tolerance_w = TOLERANCE * largest_w;
        for _ in 0..MAX_STEPS {
            let worst_w = self.measure_gaps();
            if worst_w <= tolerance_w {
                break;
            }
            self.step(SOFTNESS * worst_w);
        }
        for loose in &self.loose {
            let flow_w = loose.flow_w(0.0);
            let is_noise = flow_w.abs() <= tolerance_w;
            links[loose.branch.link as usize].flow_w = if is_noise { 0.0 } else { flow_w };
        }
    }

    /// Fills `gap_w`, and returns the largest.
    fn measure_gaps(&mut self) -> f64 {
        self.gap_w.copy_from_slice(&self.target_w);
        for loose in &self.loose {
            let flow_w = loose.flow_w(0.0);
            self.gap_w[loose.branch.ends[0] as usize] -= flow_w;
            self.gap_w[loose.branch.ends[1] as usize] += flow_w;
        }
        self.gap_w.iter().fold(0.0, |worst, gap| gap.abs().max(worst))
    }

    fn step(&mut self, soft_w: f64) {
        // A clamped link has no slope. Lending it one that fades with the distance to its range
        // keeps the matrix regular, and lets one step open many links.
        let slope = |loose: &Loose| soft_w / (soft_w + (loose.drop_w - loose.flow_w(0.0)).abs());
        let weights = self.loose.iter().map(|loose| (loose.branch.entry, slope(loose)));
        self.matrix.solve(weights, &mut self.gap_w);
        let mut descent = 0.0;
        for loose in &mut self.loose {
            let [from, to] = loose.branch.ends;
            loose.step_w = self.gap_w[from as usize] - self.gap_w[to as usize];
            descent += slope(loose) * loose.step_w * loose.step_w;
        }
        // Shorten the step until it no longer goes far past the least point along its line.
        let mut steps = 1.0;
        loop {
            let rise = |loose: &Loose| loose.step_w * (loose.flow_w(steps) - loose.flow_w(0.0));
            if self.loose.iter().map(rise).sum::<f64>() > 1.25 * descent {
                steps *= 0.6;
            } else {
                break;
            }
        }
        for loose in &mut self.loose {
            loose.drop_w += steps * loose.step_w;
        }
    }
}

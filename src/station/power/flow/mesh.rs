//! Chooses the routes where links form loops: of all the flows that give every network the same,
//! the one with the least sum of squares.
//!
//! That flow is unique, so it cannot depend on how the networks are numbered, and nothing in it goes
//! round in a circle. It is the flow of equal resistors: each link passes the drop in potential
//! along it, clamped to its limits. Links in series can only change together, so each such *branch*
//! has one unknown, its *shift*, and Newton's method finds potentials for the *junctions* alone.

use std::collections::{BTreeMap, BTreeSet};

use super::laplacian::Laplacian;
use super::layout::Exit;
use super::split::{Link, sign_of};

/// The imbalance that a junction may be left with, as a share of the largest flow in the mesh.
const TOLERANCE: f64 = 1e-12;

/// Bounds the cost of a tick. Meshes of thousands of networks take a few dozen steps.
const MAX_STEPS: usize = 500;

/// How near to its range, as a share of the worst imbalance, a clamped branch counts as half open.
const SOFTNESS: f64 = 0.02;

#[derive(Debug)]
struct Branch {
    /// The arcs along the branch, in order.
    arcs: Vec<u32>,
    /// The junctions where it starts and ends, as rows of the matrix.
    ends: [u32; 2],
    /// Its entry in the matrix. A plain ring, which ends where it starts, has none.
    entry: Option<u32>,
}

/// A branch whose shift is being chosen.
#[derive(Debug)]
struct Shift {
    branch: usize,
    ends: [usize; 2],
    /// The number of its links, which is its resistance.
    links: f64,
    min_w: f64,
    max_w: f64,
    /// What the potentials would make it, with no limits.
    wanted_w: f64,
    /// The change in `wanted_w` that a whole Newton step makes.
    step_w: f64,
}

impl Shift {
    fn after(&self, steps: f64) -> f64 {
        (self.wanted_w + steps * self.step_w).max(self.min_w).min(self.max_w)
    }
}

/// A set of links that no single link's removal would part.
#[derive(Debug)]
pub(super) struct Mesh {
    branches: Vec<Branch>,
    matrix: Laplacian,
    shifts: Vec<Shift>,
    /// For each row, the imbalance that the shifts leave at its junction. A Newton step replaces
    /// these by the potentials that would clear them.
    gap_w: Vec<f64>,
}

impl Mesh {
    /// Takes each link's number and its two networks, lower first.
    pub(super) fn new(links: impl Iterator<Item = (u32, [u32; 2])>) -> Self {
        let mut exits = BTreeMap::<u32, Vec<Exit>>::new();
        for (link, [low, high]) in links {
            exits.entry(low).or_default().push(Exit { to: high, arc: 2 * link });
            exits.entry(high).or_default().push(Exit { to: low, arc: 2 * link + 1 });
        }
        let mut junctions: Vec<u32> =
            exits.iter().filter(|(_, exits)| exits.len() > 2).map(|(&at, _)| at).collect();
        if junctions.is_empty() {
            junctions.extend(exits.keys().next());
        }
        let (mut branches, mut arcs_back) = (Vec::new(), BTreeSet::new());
        for (start, junction) in junctions.iter().enumerate() {
            for mut exit in exits[junction].iter().copied() {
                if arcs_back.contains(&exit.arc) {
                    continue;
                }
                let mut arcs = Vec::new();
                let end = loop {
                    arcs.push(exit.arc);
                    if let Ok(end) = junctions.binary_search(&exit.to) {
                        break end;
                    }
                    let both = &exits[&exit.to];
                    exit = both[usize::from(both[0].arc == exit.arc ^ 1)];
                };
                arcs_back.insert(exit.arc ^ 1);
                branches.push(Branch { arcs, ends: [start as u32, end as u32], entry: None });
            }
        }
        let mut edges: Vec<_> = branches.iter().map(|branch| branch.ends).collect();
        let (matrix, entries) = Laplacian::new(junctions.len(), &mut edges);
        for ((branch, ends), entry) in branches.iter_mut().zip(edges).zip(entries) {
            (branch.ends, branch.entry) = (ends, entry);
        }
        let shifts = Vec::with_capacity(branches.len());
        Self { branches, matrix, shifts, gap_w: vec![0.0; junctions.len()] }
    }

    /// Replaces the flow over the reroutable links by the least one with the same effect.
    pub(super) fn spread(&mut self, links: &mut [Link]) {
        let tolerance_w = TOLERANCE * self.list_shifts(links);
        for _ in 0..MAX_STEPS {
            let worst_w = self.measure_gaps();
            if worst_w <= tolerance_w {
                break;
            }
            self.step(SOFTNESS * worst_w);
        }
        for shift in &self.shifts {
            for &arc in &self.branches[shift.branch].arcs {
                let link = &mut links[arc as usize / 2];
                link.push(arc, shift.after(0.0));
                if link.flow_w.abs() <= tolerance_w {
                    link.flow_w = 0.0;
                }
            }
        }
    }

    /// Lists the branches that are reroutable all along, at potentials of 0. Returns their largest
    /// flow.
    fn list_shifts(&mut self, links: &[Link]) -> f64 {
        self.shifts.clear();
        let mut largest_w = 0.0;
        for (branch, Branch { arcs, ends, .. }) in self.branches.iter().enumerate() {
            if !arcs.iter().all(|&arc| links[arc as usize / 2].reroutable) {
                continue;
            }
            let (mut min_w, mut max_w, mut sum_w) = (f64::NEG_INFINITY, f64::INFINITY, 0.0);
            for &arc in arcs {
                let (link, sign) = (links[arc as usize / 2], sign_of(arc));
                let [a, b] = [link.min_w, link.max_w].map(|limit_w| sign * (limit_w - link.flow_w));
                (min_w, max_w) = (a.min(b).max(min_w), a.max(b).min(max_w));
                sum_w += sign * link.flow_w;
                largest_w = link.flow_w.abs().max(largest_w);
            }
            let (ends, links) = (ends.map(|end| end as usize), arcs.len() as f64);
            let wanted_w = -sum_w / links;
            self.shifts.push(Shift { branch, ends, links, min_w, max_w, wanted_w, step_w: 0.0 });
        }
        largest_w
    }

    /// Works out the imbalance at each junction into `gap_w`, and returns the largest.
    fn measure_gaps(&mut self) -> f64 {
        self.gap_w.fill(0.0);
        for shift in &self.shifts {
            self.gap_w[shift.ends[0]] -= shift.after(0.0);
            self.gap_w[shift.ends[1]] += shift.after(0.0);
        }
        self.gap_w.iter().fold(0.0, |worst, gap| gap.abs().max(worst))
    }

    fn step(&mut self, soft_w: f64) {
        // A clamped branch conducts nothing. Lending it a conductance that fades with the distance
        // to its range keeps the matrix regular, and lets one step open many branches.
        let conductance = |shift: &Shift| {
            soft_w / (shift.links * (soft_w + (shift.wanted_w - shift.after(0.0)).abs()))
        };
        let weights = (self.shifts.iter())
            .filter_map(|shift| Some((self.branches[shift.branch].entry?, conductance(shift))));
        self.matrix.solve(weights, &mut self.gap_w);
        let mut descent = 0.0;
        for shift in &mut self.shifts {
            let drop = self.gap_w[shift.ends[0]] - self.gap_w[shift.ends[1]];
            shift.step_w = drop / shift.links;
            descent += conductance(shift) * drop * drop;
        }
        // Shorten the step until it no longer goes far past the least point along its line.
        let rise = |steps| -> f64 {
            let of = |s: &Shift| s.links * s.step_w * (s.after(steps) - s.after(0.0));
            self.shifts.iter().map(of).sum()
        };
        let mut steps = 1.0;
        while rise(steps) > 1.25 * descent {
            steps *= 0.6;
        }
        for shift in &mut self.shifts {
            shift.wanted_w += steps * shift.step_w;
        }
    }
}

//! The *regions* of a plan: the sets of cells that moves and stairs join.
//!
//! The runs of open cells of all floors are numbered in one sequence, from the lowest floor up. A
//! region goes by the number of its first run.

use super::{FloorPlan, Spot};
use crate::SimRng;

pub(super) struct Regions {
    /// The number of each floor's first run.
    floor_starts: Vec<u32>,
    /// The region of each run.
    regions: Vec<u32>,
    /// For each region, where its runs begin in `members`. One more entry ends the last.
    member_starts: Vec<u32>,
    /// The runs by region: the first cell of each, and the region's cells up to the run's end.
    members: Vec<(Spot, u64)>,
}

impl Regions {
    pub fn new(plan: &FloorPlan) -> Self {
        let (mut floor_starts, mut regions, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        for floor in &plan.floors {
            let first = regions.len() as u32;
            floor_starts.push(first);
            for (start, length, component) in floor.map.open_runs() {
                regions.push(first + component);
                runs.push((floor.spot(start), u64::from(length)));
            }
        }
        let mut this = Self { floor_starts, regions, member_starts: vec![], members: vec![] };
        this.join_at_stairs(plan);
        this.list_members(&runs);
        this
    }

    /// This is a union-find in which a run always points to an earlier one or to itself. One
    /// forward pass then takes every run to its root.
    fn join_at_stairs(&mut self, plan: &FloorPlan) {
        for (index, floor) in plan.floors.iter().enumerate() {
            for foot in floor.stairs().filter(|&cell| floor.map.is_open(cell)) {
                let Some(head) = plan.climb((index, foot), 1) else { continue };
                let [a, b] = [(index, foot), head].map(|(floor, cell)| {
                    self.root(self.floor_starts[floor] + plan.floors[floor].map.component(cell))
                });
                self.regions[a.max(b) as usize] = a.min(b);
            }
        }
        for run in 0..self.regions.len() {
            self.regions[run] = self.regions[self.regions[run] as usize];
        }
    }

    fn root(&mut self, mut run: u32) -> u32 {
        while self.regions[run as usize] != run {
            self.regions[run as usize] = self.regions[self.regions[run as usize] as usize];
            run = self.regions[run as usize];
        }
        run
    }

    /// Groups the runs by region with a counting sort, which keeps their order.
    fn list_members(&mut self, runs: &[(Spot, u64)]) {
        let starts = &mut self.member_starts;
        starts.resize(runs.len() + 1, 0);
        self.regions.iter().for_each(|&region| starts[region as usize + 1] += 1);
        (1..starts.len()).for_each(|region| starts[region] += starts[region - 1]);
        self.members.resize(runs.len(), Default::default());
        let mut ends = starts.clone();
        for (&region, &(start, length)) in self.regions.iter().zip(runs) {
            let end = &mut ends[region as usize];
            let is_first = *end == starts[region as usize];
            let before = if is_first { 0 } else { self.members[*end as usize - 1].1 };
            self.members[*end as usize] = (start, before + length);
            *end += 1;
        }
    }

    /// The region of one of a floor's own components.
    pub fn of(&self, floor: usize, component: u32) -> u32 {
        self.regions[(self.floor_starts[floor] + component) as usize]
    }

    pub fn pick(&self, region: u32, random: &mut SimRng) -> Spot {
        let [first, end] = [0, 1].map(|next| self.member_starts[region as usize + next] as usize);
        let runs = &self.members[first..end];
        let nth = random.below(runs[runs.len() - 1].1);
        let run = runs.partition_point(|&(_, cells)| cells <= nth);
        let before = run.checked_sub(1).map_or(0, |previous| runs[previous].1);
        let ([x, y, z], _) = runs[run];
        [x + (nth - before) as i32, y, z]
    }
}

//! The pressures of a zone's rooms over a tick, and what passes the openings between them.
//!
//! Each room has one pressure here, and one mean gas. A tick is cut into steps, as many as the error of the last
//! asks for. A step takes two implicit stages (the SDIRK2 method), which are accurate but may end a
//! little past level. So they only choose each opening's conductance for the step, and one more implicit
//! solve with those gives the result. In that one, gas flows only toward a room that ends lower.

mod link;
mod room;

use super::carry::Carry;
use super::orifice::{Medium, Side};
use crate::station::elimination::Elimination;
pub(super) use link::Link;
pub(super) use room::Room;

/// The share of a step that each stage takes implicitly.
const STAGE: f64 = 1.0 - std::f64::consts::FRAC_1_SQRT_2;
/// How far a step may be from one of first order, as a share of the widest gap in pressure. The step
/// itself is about a hundred times nearer the truth.
const STEP_TOLERANCE: f64 = 4e-3;
/// How near Newton's method must come to the law, as a share of the same.
const NEWTON_TOLERANCE: f64 = 3e-5;
const MOST_NEWTON_STEPS: usize = 25;
/// No step is shorter than this, unless the tick is. After so many, one more takes the rest of the tick.
const SHORTEST_S: f64 = 1e-3;
const MOST_STEPS: usize = 400;

pub(super) struct Network {
    /// The rooms, in the order of the matrix's rows, and then one cell of the outside.
    pub rooms: Vec<Room>,
    pub links: Vec<Link>,
    matrix: Elimination,
    /// For each room, the state that the last solve gave it.
    sides: Vec<Side>,
    /// For each room but the outside, the pressure that the next solve starts from.
    start_kpa: Vec<f64>,
    /// Working memory for a solve.
    entries: Vec<[f64; 2]>,
    grounds: Vec<f64>,
    values: Vec<f64>,
    /// The moles, heat capacity and mass of each room after a step.
    gases: Vec<[f64; 3]>,
}

impl Network {
    pub fn new(rooms: Vec<Room>, links: Vec<Link>, matrix: Elimination) -> Self {
        let inside = || vec![0.0; rooms.len() - 1];
        Self {
            sides: vec![Side::default(); rooms.len()],
            start_kpa: inside(),
            entries: vec![[0.0; 2]; matrix.entry_count()],
            grounds: inside(),
            values: inside(),
            gases: vec![[0.0; 3]; rooms.len()],
            rooms,
            links,
            matrix,
        }
    }

    pub fn outside(&self) -> usize {
        self.rooms.len() - 1
    }

    /// Runs a tick, once each room has been [filled](Room::fill). An empty one is taken to hold `usual`
    /// until gas reaches it.
    pub fn run(&mut self, dt_s: f64, usual: Medium, carry: &mut Carry) {
        self.rooms.iter_mut().for_each(|room| room.begin_tick(usual));
        self.links.iter_mut().for_each(|link| link.passed = Default::default());
        self.guess();
        // As rooms level out, the gaps that are left stop mattering.
        let highest_kpa = self.rooms.iter().fold(0.0, |most, room| room.kpa.max(most));
        let least_scale_kpa = (1e-3 * self.widest_gap_kpa()).max(1e-7 * highest_kpa);
        let (mut left_s, mut wanted_s) = (dt_s, dt_s);
        for attempt in 0..=MOST_STEPS {
            let is_forced = attempt == MOST_STEPS || wanted_s.min(left_s) <= SHORTEST_S;
            let is_last = attempt == MOST_STEPS || wanted_s * 1.01 >= left_s;
            let step_s = if is_last { left_s } else { wanted_s };
            let scale_kpa = self.widest_gap_kpa().max(least_scale_kpa);
            let allowed_kpa = STEP_TOLERANCE * scale_kpa;
            let mut error_kpa = self.run_stages(step_s, NEWTON_TOLERANCE * scale_kpa);
            if is_forced || error_kpa <= allowed_kpa {
                // This is an error of the step itself, and not just of one of first order.
                error_kpa = error_kpa.max(10.0 * self.solve_downhill(step_s));
                self.move_gas(step_s, carry);
                error_kpa = error_kpa.max(self.error_of_gases(step_s / (dt_s - left_s + 0.25)));
            }
            if is_forced || error_kpa <= allowed_kpa {
                self.accept(step_s, dt_s);
                left_s -= step_s;
                if is_last {
                    break;
                }
            }
            let growth = (0.8 * (allowed_kpa / error_kpa).sqrt()).min(4.0);
            wanted_s = (step_s * growth.max(0.1)).max(SHORTEST_S);
            self.guess();
        }
    }

    /// Takes the rooms as they are, and the flows that this gives, as the guess for a step.
    fn guess(&mut self) {
        for (side, room) in self.sides.iter_mut().zip(&self.rooms) {
            *side = Side { kpa: room.kpa, medium: room.medium };
        }
        for link in &mut self.links {
            link.flow_w = link.orifice.flow_w(link.sides(&self.sides));
        }
    }

    fn widest_gap_kpa(&self) -> f64 {
        self.links.iter().fold(0.0, |most, link| link.gap_kpa(&self.sides).abs().max(most))
    }

    /// Runs both stages of a step, and returns how far they are from a step of first order.
    fn run_stages(&mut self, step_s: f64, tolerance_kpa: f64) -> f64 {
        self.start_kpa.iter_mut().zip(&self.rooms).for_each(|(start, room)| *start = room.kpa);
        self.solve_stage(STAGE * step_s, tolerance_kpa);
        self.links.iter_mut().for_each(|link| link.first_stage_w = link.flow_w);
        // The first stage lags behind the truth. If even that is level, no shorter step ends elsewhere.
        let unlevel_kpa = 10.0 * self.widest_gap_kpa();
        for ((start, room), side) in self.start_kpa.iter_mut().zip(&mut self.rooms).zip(&self.sides)
        {
            let change_kpa = side.kpa - room.kpa;
            room.expected_kpa = room.kpa + change_kpa / STAGE;
            *start = (room.expected_kpa - change_kpa).max(0.0);
        }
        self.solve_stage(STAGE * step_s, tolerance_kpa);
        self.surprise_kpa().min(unlevel_kpa)
    }

    /// Finds the pressures whose flows, over `seconds`, lead to them from `start_kpa`.
    fn solve_stage(&mut self, seconds: f64, tolerance_kpa: f64) {
        for round in 0..MOST_NEWTON_STEPS {
            let mut worst_kpa = 0.0_f64;
            for link in &mut self.links {
                let off_kpa;
                (link.rates, off_kpa) = link.orifice.tangent(link.sides(&self.sides), link.flow_w);
                worst_kpa = worst_kpa.max(off_kpa);
            }
            if round > 0 && worst_kpa <= tolerance_kpa {
                break;
            }
            self.solve(seconds);
        }
    }

    /// Ends a step with the conductances that give the stages' mean flows at their final pressures. That
    /// changes nothing unless a flow has turned round, so this returns how far it moves a pressure.
    fn solve_downhill(&mut self, step_s: f64) -> f64 {
        for link in &mut self.links {
            let level_w = link.orifice.level_w(link.sides(&self.sides));
            let (gap_kpa, end_w) = (link.gap_kpa(&self.sides), link.flow_w);
            let mean_w = (1.0 - STAGE) * link.first_stage_w + STAGE * end_w;
            let is_level = (gap_kpa * level_w).abs() <= 1.5 * end_w.abs();
            let rate_w = (mean_w.abs().max(0.25 * end_w.abs()) / gap_kpa.abs()).min(4.0 * level_w);
            link.rates = [if is_level { level_w } else { rate_w }; 2];
        }
        for ((start, room), side) in self.start_kpa.iter_mut().zip(&mut self.rooms).zip(&self.sides)
        {
            (*start, room.expected_kpa) = (room.kpa, side.kpa);
        }
        self.solve(step_s);
        self.refine_flows(step_s);
        self.surprise_kpa()
    }

    /// How far the last solve is from what was expected of any room. A doorway follows the room upstream of
    /// it at once, and holds too little to count.
    fn surprise_kpa(&self) -> f64 {
        let rooms = self.rooms[..self.outside()].iter().zip(&self.sides);
        let rooms = rooms.filter(|(room, _)| !room.is_doorway);
        rooms.fold(0.0, |most, (room, side)| (side.kpa - room.expected_kpa).abs().max(most))
    }

    /// Solves for the pressures and the flows, with each link's `rates` as its law.
    fn solve(&mut self, seconds: f64) {
        let outside_kpa = self.rooms[self.outside()].kpa;
        self.values.copy_from_slice(&self.start_kpa);
        for (value, room) in self.values.iter_mut().zip(&self.rooms) {
            *value *= room.j_per_kpa() / seconds;
        }
        self.solve_matrix(seconds, outside_kpa);
        let Self { rooms, links, sides, values, .. } = self;
        for ((side, room), &kpa) in sides.iter_mut().zip(&*rooms).zip(&*values) {
            *side = Side { kpa, medium: room.medium.after(room.kpa, kpa) };
        }
        for link in links {
            let [first, second] = link.rooms;
            link.flow_w = link.rates[0] * sides[first].kpa - link.rates[1] * sides[second].kpa;
        }
    }

    /// Corrects the flows of the last solve. Between rooms that are all but level, a flow is a tiny
    /// difference of pressures, and so has only some of its digits.
    fn refine_flows(&mut self, seconds: f64) {
        for ((value, room), side) in self.values.iter_mut().zip(&self.rooms).zip(&self.sides) {
            *value = (room.kpa - side.kpa) * room.j_per_kpa() / seconds;
        }
        for link in &self.links {
            self.values[link.rooms[0]] -= link.flow_w;
            self.values.get_mut(link.rooms[1]).into_iter().for_each(|value| *value += link.flow_w);
        }
        self.solve_matrix(seconds, 0.0);
        for link in &mut self.links {
            let [first, second] = link.rooms.map(|room| self.values.get(room).unwrap_or(&0.0));
            link.flow_w += link.rates[0] * (first - second);
        }
    }

    /// Turns the watts in `values` into the pressures at which the links and the rooms take them up.
    fn solve_matrix(&mut self, seconds: f64, outside_kpa: f64) {
        let Self { rooms, links, matrix, entries, grounds, values, .. } = self;
        grounds
            .iter_mut()
            .zip(&*rooms)
            .for_each(|(ground, room)| *ground = room.j_per_kpa() / seconds);
        entries.fill([0.0; 2]);
        for &Link { rooms: [first, second], rates, entry, .. } in &*links {
            if let Some(entry) = entry {
                let onward = usize::from(first > second);
                entries[entry as usize][0] += rates[onward];
                entries[entry as usize][1] += rates[1 - onward];
            } else {
                grounds[first] += rates[0];
                values[first] += rates[1] * outside_kpa;
            }
        }
        matrix.solve_directed(entries, grounds, values);
    }

    /// Finds the gas that a step leaves in each room.
    fn move_gas(&mut self, step_s: f64, carry: &mut Carry) {
        let outside = self.outside();
        let Self { rooms, links, sides, gases, .. } = self;
        for ((room, side), gas) in rooms.iter_mut().zip(&*sides).zip(&mut *gases) {
            room.expand_to(side.kpa);
            *gas = room.gas;
        }
        carry.begin(rooms.iter().map(|room| room.step.volume));
        for link in &*links {
            let ((from, to), joules) = (link.ends(link.flow_w), link.flow_w.abs() * step_s);
            if from == outside {
                let cells = rooms[outside].cells_for(joules);
                gases[to]
                    .iter_mut()
                    .zip(rooms[outside].gas)
                    .for_each(|(own, gas)| *own += gas * cells);
            } else {
                carry.add(from, to, joules * rooms[from].step.volume_per_j);
            }
        }
        carry.run(gases.as_flattened_mut(), 3);
        for ((room, side), &gas) in rooms[..outside].iter_mut().zip(&*sides).zip(&*gases) {
            room.take_gas(gas, side.kpa);
        }
    }

    /// The step took each room's gas to stay of one kind. This is the error of that, as a pressure: in how
    /// hard the gas is to squeeze, and in how fast it flows, which counts by the step's `share` of the time.
    fn error_of_gases(&self, share: f64) -> f64 {
        let Self { rooms, links, sides, .. } = self;
        let in_flows = links.iter().map(|link| {
            let from = link.ends(link.flow_w).0;
            let ratio = rooms[from].step.medium.choked_w / sides[from].medium.choked_w;
            (ratio - 1.0).abs() / 2.0 * share * link.gap_kpa(sides).abs()
        });
        let in_rooms =
            rooms.iter().zip(sides).filter(|(room, _)| !room.is_doorway).map(|(room, side)| {
                let ratio = room.step.medium.density_power() / room.medium.density_power();
                5.0 * ((ratio - 1.0) * (side.kpa - room.kpa)).abs()
            });
        in_flows.chain(in_rooms).fold(0.0, f64::max)
    }

    fn accept(&mut self, step_s: f64, dt_s: f64) {
        let outside = self.outside();
        let Self { rooms, links, sides, .. } = self;
        for link in links {
            let ((from, to), joules) = (link.ends(link.flow_w), link.flow_w.abs() * step_s);
            let passed = &mut link.passed[usize::from(link.flow_w < 0.0)];
            passed.work_j += joules;
            passed.enthalpy_j += joules * (1.0 + rooms[from].medium.energy_ratio);
            passed.left += joules * rooms[from].step.volume_per_j;
            passed.entered += joules * rooms[to].step.volume_per_j;
        }
        for (room, side) in rooms[..outside].iter_mut().zip(&*sides) {
            room.accept(side.kpa, step_s / dt_s);
        }
    }
}

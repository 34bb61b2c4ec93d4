//! The whole Mix of one stirred zone, on a copy of its cells.
//!
//! The network says how much [volume](super::network) each room ends with, and how much passes each
//! opening. What each cell must then give or take is the source of a potential, whose differences are the
//! flows across the faces. Those carry the gas. A cell's energy is what gives it its room's pressure.

use super::carry::Carry;
use super::network::Room;
use super::orifice::Medium;
use super::plan::{Outcome, Plan};
use crate::station::gas::CELL_VOLUME_L;
use crate::station::gas::air::{Air, Amounts, ENERGY, GAS_CONSTANT, QUANTITIES, Quantities};
use crate::station::gas::grid::Grid;
use crate::station::gas::table::GasTable;
use crate::station::gas::vent::LEAST_MOLES_A_CELL;
use crate::station::gas::wind::squared;

/// New gas comes into a room as a jet, which stirs the heat of this many times as much. Without that, the
/// first gas in an empty room would be squeezed in its far corner until it is hot enough to burn.
const STIRRED_BY_JET: f64 = 10.0;

/// One thread's working memory.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Scratch {
    /// The amounts before they diffuse.
    before: Vec<f64>,
    /// For each cell, its energy for each unit of pressure times volume.
    energy_ratios: Vec<f64>,
    /// For each cell in turn: its pressure, its share of its room's volume, and its potential.
    values: Vec<f64>,
    /// For each cell: its moles, and then their share of its room's.
    moles: Vec<f64>,
    sums: Vec<RoomSums>,
    carry: Carry,
}

/// What the cells of a room add up to.
#[derive(Clone, Copy, Default)]
struct RoomSums {
    kpa: f64,
    energy_j: f64,
    moles: f64,
    kg: f64,
    /// What they take up once the room is level, and that weighted by their energy ratios.
    spread: f64,
    weighted_spread: f64,
    /// The share of the room's gas that is new: put into its cells since it was level, or let in now.
    added: f64,
}

/// The heat capacity and the mass of a mole of each of a zone's quantities, after the energy.
struct Gases {
    cv: Amounts,
    kg: Amounts,
}

impl Gases {
    /// The moles, heat capacity and mass of some amounts.
    #[inline]
    fn sum(&self, amounts: &[f64]) -> [f64; 3] {
        let each = amounts.iter().zip(&self.cv).zip(&self.kg).skip(1);
        each.fold([0.0; 3], |[all, capacity, mass], ((moles, cv), kg)| {
            [all + moles, capacity + moles * cv, mass + moles * kg]
        })
    }
}

/// The energy of some gas for each unit of its pressure times volume, or 0 if there is none.
#[inline]
fn energy_ratio([moles, capacity, _]: [f64; 3]) -> f64 {
    if capacity > 0.0 { capacity / (moles * GAS_CONSTANT) } else { 0.0 }
}

/// How many times larger a cell's gas gets when it goes from `ratio` times its room's pressure to that.
#[inline]
fn expansion(ratio: f64, energy_ratio: f64) -> f64 {
    let (power, excess) = (energy_ratio / (1.0 + energy_ratio), ratio - 1.0);
    if excess.abs() > 1e-3 {
        return if ratio > 0.0 { libm::pow(ratio, power) } else { 0.0 };
    }
    // Most cells are this near, where the series is right to 1e-13 and far quicker.
    let third_order = 1.0 + (power - 2.0) * (excess / 3.0);
    1.0 + power * excess * (1.0 + (power - 1.0) * (excess / 2.0) * third_order)
}

/// Evens out the temperatures in each room that gains gas, by moving each cell's share of the volume
/// toward its share of the moles. The gas itself still goes from cell to cell.
fn stir_heat(
    Plan { room_of, network, .. }: &Plan,
    Scratch { values, moles, sums, .. }: &mut Scratch,
) {
    for (sums, Room { tick, .. }) in sums.iter_mut().zip(&network.rooms) {
        if tick.end_volume > tick.start_volume {
            sums.added += 1.0 - tick.start_volume / tick.end_volume;
        }
    }
    for ((value, moles), &room) in values.iter_mut().zip(&*moles).zip(room_of) {
        *value += (moles - *value) * (STIRRED_BY_JET * sums[room as usize].added).min(1.0);
    }
}

/// What a stirred zone reads.
#[derive(Clone, Copy)]
pub(super) struct Transport<'a> {
    pub table: &'a GasTable,
    pub outside: &'a Air,
    pub grid: &'a Grid,
    /// The zone's quantities. If it has a hole, those of the outside air are among them.
    pub present: Quantities,
    pub dt_s: f64,
}

impl Transport<'_> {
    /// Works out the plan's outcome.
    pub fn run(self, plan: &mut Plan, scratch: &mut Scratch) {
        let mut gases = Gases { cv: [0.0; QUANTITIES], kg: [0.0; QUANTITIES] };
        for (at, quantity) in self.present.iter().enumerate().skip(1) {
            gases.cv[at] = self.table.cv[quantity];
            gases.kg[at] = self.table.specs()[quantity - 1].g_per_mol / 1e3;
        }
        self.read(plan);
        self.diffuse(plan, &mut scratch.before);
        let energy_j = plan.outcome.amounts.iter().step_by(self.present.len()).sum();
        let has_hole = plan.openings.iter().any(|opening| opening.cells[1] == plan.cells.len());
        if let Some(usual) = self.fill_rooms(plan, scratch, &gases, has_hole) {
            plan.network.run(self.dt_s, usual, &mut scratch.carry);
            stir_heat(plan, scratch);
            self.find_flows(plan, scratch);
            self.carry_gas(plan, &mut scratch.carry);
            self.level(plan, &gases, energy_j);
        }
        if has_hole && *self.outside == Air::EMPTY {
            self.empty_if_thin(plan);
        }
    }

    /// Copies the zone's cells into the outcome.
    fn read(self, Plan { cells, outcome, .. }: &mut Plan) {
        outcome.amounts.clear();
        for (id, cell) in cells.iter().map(|cell| cell.split()) {
            let chunk = &self.grid.chunks[id];
            let planes = chunk.present.iter().zip(&chunk.planes);
            for (_, plane) in planes.filter(|(quantity, _)| self.present.contains(*quantity)) {
                outcome.amounts.push(plane.0[cell]);
            }
        }
        outcome.winds.clear();
        outcome.winds.resize(cells.len(), [0.0; 3]);
        (outcome.vented, outcome.emptied) = (Air::EMPTY, false);
    }

    /// Diffuses as in any zone, except that the cells at an opening swap equal pressures' worth. What
    /// passes there for a difference in pressure is the orifice's to say.
    fn diffuse(self, plan: &mut Plan, before: &mut Vec<f64>) {
        let (amounts, width) = (&mut plan.outcome.amounts, self.present.len());
        before.clone_from(amounts);
        let mut swap = |[first, second]: [usize; 2], shares: [f64; 2]| {
            for (first, second) in (first * width..).zip(second * width..).take(width) {
                let moved = before[first] * shares[0] - before[second] * shares[1];
                amounts[first] -= moved;
                amounts[second] += moved;
            }
        };
        plan.faces.iter().for_each(|face| swap(face.cells.map(|cell| cell as usize), [0.125; 2]));
        for opening in plan.openings.iter().filter(|opening| opening.cells[1] < plan.cells.len()) {
            let pressures = self.grid.pressures.as_flattened();
            let kpa = opening.cells.map(|cell| pressures[plan.cells[cell].index()]);
            let lower_kpa = kpa[0].min(kpa[1]);
            swap(
                opening.cells,
                kpa.map(|own| if own > lower_kpa { lower_kpa / own } else { 1.0 } / 8.0),
            );
        }
        // Rounding of subnormal amounts could otherwise take one below zero.
        amounts.iter_mut().for_each(|amount| *amount = amount.max(0.0));
    }

    /// Tells the network what each room holds once it is level, and leaves each cell's share of that in
    /// `values`. Returns the mean of all the gas, unless none has any pressure.
    fn fill_rooms(
        self,
        Plan { room_of, network, outcome, .. }: &mut Plan,
        Scratch { energy_ratios, values, moles, sums, .. }: &mut Scratch,
        gases: &Gases,
        has_hole: bool,
    ) -> Option<Medium> {
        sums.clear();
        sums.resize(network.outside(), RoomSums::default());
        energy_ratios.clear();
        values.clear();
        moles.clear();
        for (amounts, &room) in outcome.amounts.chunks_exact(self.present.len()).zip(&*room_of) {
            let (gas, sums) = (gases.sum(amounts), &mut sums[room as usize]);
            let ratio = energy_ratio(gas);
            let kpa = if ratio > 0.0 { amounts[ENERGY] / (ratio * CELL_VOLUME_L) } else { 0.0 };
            (sums.kpa, sums.energy_j) = (sums.kpa + kpa, sums.energy_j + amounts[ENERGY]);
            (sums.moles, sums.kg) = (sums.moles + gas[0], sums.kg + gas[2]);
            energy_ratios.push(ratio);
            values.push(kpa);
            moles.push(gas[0]);
        }
        for ((value, &ratio), &room) in values.iter_mut().zip(&*energy_ratios).zip(&*room_of) {
            let (sums, cells) = (&mut sums[room as usize], network.rooms[room as usize].cells);
            *value = if *value > 0.0 { expansion(*value * cells / sums.kpa, ratio) } else { 0.0 };
            sums.spread += *value;
            sums.weighted_spread += *value * ratio;
        }
        for ((value, moles), &room) in values.iter_mut().zip(moles).zip(&*room_of) {
            let (sums, cells) = (&mut sums[room as usize], network.rooms[room as usize].cells);
            (*value, *moles) = if sums.spread > 0.0 {
                (*value / sums.spread, *moles / sums.moles)
            } else {
                (0.0, 0.0)
            };
            // Heat gives a cell only more volume, and cold only more moles. New gas gives it both.
            sums.added += (value.min(*moles) - 1.0 / cells).max(0.0);
        }
        for (room, sums) in network.rooms.iter_mut().zip(&*sums) {
            // The cells of a room stay unmixed, so it is by volume that their gases count.
            let ratio = if sums.spread > 0.0 { sums.weighted_spread / sums.spread } else { 1.0 };
            let kpa = if sums.spread > 0.0 { sums.energy_j / (ratio * room.cells) } else { 0.0 };
            room.fill(
                [sums.moles, sums.moles * GAS_CONSTANT * ratio, sums.kg],
                kpa / CELL_VOLUME_L,
            );
        }
        let (air, table) = (if has_hole { self.outside } else { &Air::EMPTY }, self.table);
        let gas = [air.total_moles(), air.heat_capacity(table), air.mass_kg(table)];
        network.rooms[sums.len()].fill(gas, air.pressure_kpa(table, CELL_VOLUME_L));

        let add = |all: [f64; 3], room: &Room| std::array::from_fn(|at| all[at] + room.gas[at]);
        let all = network.rooms.iter().fold([0.0; 3], add);
        Medium::of(all, network.rooms.iter().map(Room::work_j).sum())
    }

    /// Gives `carry` the flow across each face and opening, and finds the wind.
    fn find_flows(self, plan: &mut Plan, Scratch { values, carry, .. }: &mut Scratch) {
        let Plan { room_of, faces, potentials, openings, network, outcome, .. } = plan;
        let (rooms, winds) = (&network.rooms, &mut outcome.winds);
        let stays = |&room: &u32| rooms[room as usize].tick.end_volume / rooms[room as usize].cells;
        carry.begin(room_of.iter().map(stays).chain([0.0]));
        for (value, room) in values.iter_mut().zip(&*room_of) {
            *value = *value * rooms[*room as usize].tick.start_volume - stays(room);
        }
        for (opening, link) in openings.iter().zip(&network.links) {
            for (from, passed) in link.passed.iter().enumerate() {
                let (source, sink) = (opening.cells[from], opening.cells[1 - from]);
                for (cell, volume, sign) in
                    [(source, passed.left, -1.0), (sink, passed.entered, 1.0)]
                {
                    let Some(value) = values.get_mut(cell) else { continue };
                    *value += sign * volume;
                    if let Some(face) = opening.face {
                        winds[cell][face / 2] += volume * [-1.0, 1.0][(face ^ from) % 2];
                    }
                }
                if source < values.len() {
                    carry.add(source, sink, passed.left);
                }
            }
        }
        potentials.substitute(values);
        for face in &*faces {
            let [first, second] = face.cells.map(|cell| cell as usize);
            let volume = values[first] - values[second];
            let (from, to) = if volume > 0.0 { (first, second) } else { (second, first) };
            carry.add(from, to, volume.abs());
            winds[first][usize::from(face.axis)] += volume;
            winds[second][usize::from(face.axis)] += volume;
        }
        for (wind, &room) in winds.iter_mut().zip(&*room_of) {
            // A cell's worth of gas across each of two opposite faces is its own length of 2 m. Gas that
            // rushes into a vacuum has no density to go by, so no wind counts as faster than sound.
            let Room { cells, tick, .. } = &rooms[room as usize];
            let (swept, most) = (tick.mean_volume / cells * self.dt_s, tick.sound_m_per_s);
            let moved = wind.map(|volume| volume / swept);
            let speed = squared(moved).sqrt();
            let slowed = if speed > most { most / speed } else { 1.0 };
            *wind = if speed.is_finite() { moved.map(|part| part * slowed) } else { [0.0; 3] };
        }
    }

    /// Lets outside air in, carries all the gas, and notes what that vents.
    fn carry_gas(self, plan: &mut Plan, carry: &mut Carry) {
        let Plan { cells, openings, network, outcome: Outcome { amounts, vented, .. }, .. } = plan;
        let (width, outside) = (self.present.len(), &network.rooms[network.outside()]);
        for (opening, link) in openings.iter().zip(&network.links) {
            if opening.cells[1] == cells.len() && link.passed[1].work_j > 0.0 {
                let times = outside.cells_for(link.passed[1].work_j);
                for (own, at) in
                    amounts[opening.cells[0] * width..].iter_mut().zip(self.present.iter())
                {
                    *own += self.outside.0[at] * times;
                    vented.0[at] -= self.outside.0[at] * times;
                }
            }
        }
        amounts.resize((cells.len() + 1) * width, 0.0);
        carry.run(amounts, width);
        for (left, at) in amounts.drain(cells.len() * width..).zip(self.present.iter()) {
            vented.0[at] += left;
        }
    }

    /// Gives each cell the energy for its room's pressure, out of the `energy_j` that the zone had.
    ///
    /// The network took each room's gas as mixed, so unlike gases may need a little more energy or less.
    /// That goes with the gas through the holes if it can, and next to the rooms of lower pressure, which
    /// are where gases meet. The rest is spread over the zone. None of it takes a room past another.
    fn level(self, plan: &mut Plan, gases: &Gases, energy_j: f64) {
        let Plan { room_of, network, outcome: Outcome { amounts, vented, .. }, .. } = plan;
        let (width, rooms) = (self.present.len(), &network.rooms[..network.outside()]);
        let per_highest = rooms.iter().fold(1e-300, |most, room| room.kpa.max(most)).recip();
        let lowness = |room: u32| 1.0 - rooms[room as usize].kpa * per_highest;
        let (mut needed_j, mut low_j) = (0.0, 0.0);
        for (amounts, &room) in amounts.chunks_exact_mut(width).zip(&*room_of) {
            let kpa = rooms[room as usize].kpa;
            amounts[ENERGY] = kpa * CELL_VOLUME_L * energy_ratio(gases.sum(amounts));
            needed_j += amounts[ENERGY];
            low_j += amounts[ENERGY] * lowness(room);
        }
        let (mut spare_j, mut through_holes_j) = (energy_j - needed_j, 0.0);
        for link in network.links.iter().filter(|link| link.rooms[1] == rooms.len()) {
            let [out_j, in_j] = link.passed.map(|passed| passed.enthalpy_j);
            (spare_j, through_holes_j) =
                (spare_j - (out_j - in_j), through_holes_j + (out_j + in_j));
        }
        spare_j =
            (spare_j - spare_j.clamp(-through_holes_j / 2.0, through_holes_j / 2.0)).max(-needed_j);
        let tilt = if low_j > 0.0 { (spare_j / low_j).clamp(-0.5, 0.5) } else { 0.0 };
        if needed_j > 0.0 && spare_j != 0.0 {
            let scale = (needed_j + spare_j) / (needed_j + tilt * low_j);
            for (own, &room) in amounts.iter_mut().step_by(width).zip(&*room_of) {
                *own *= (1.0 + tilt * lowness(room)) * scale;
            }
        }
        if through_holes_j > 0.0 || needed_j == 0.0 {
            vented.0[ENERGY] = energy_j - if needed_j > 0.0 { needed_j + spare_j } else { 0.0 };
        }
    }

    /// Vents the last traces of a zone that is open to vacuum, so that it can sleep.
    fn empty_if_thin(self, Plan { cells, outcome, .. }: &mut Plan) {
        let mut held = Air::EMPTY;
        for amounts in outcome.amounts.chunks_exact(self.present.len()) {
            self.present.iter().zip(amounts).for_each(|(at, amount)| held.0[at] += amount);
        }
        if held.total_moles() < LEAST_MOLES_A_CELL * cells.len() as f64 {
            outcome.amounts.fill(0.0);
            outcome.vented += held;
            outcome.emptied = true;
        }
    }
}

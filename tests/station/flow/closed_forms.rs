//! Finite flow against closed forms, and against the textbook's equations integrated in tiny steps.

use bevy_simloop::station::{Air, GAS_CONSTANT, GasSpec, GasTable, Pos, Tile};

use super::{Bare, assert_within};

/// Each gas with its cv and its molar mass. Their γ runs from 1.1 to 1.67.
const GASES: [(&str, f64, f64); 4] =
    [("n2", 20.8, 28.013), ("he", 12.47, 4.003), ("co2", 28.8, 44.01), ("sf6", 88.7, 146.06)];
const KELVIN: f64 = 300.0;

fn bare() -> Bare {
    let specs = GASES.map(|(name, cv, g_per_mol)| GasSpec::new(name, cv, g_per_mol));
    Bare::new(GasTable::new(specs.into(), Vec::new()).unwrap())
}

fn at(x: i32, y: i32) -> Pos {
    Pos::new(x, y, 0)
}

fn gamma(gas: usize) -> f64 {
    1.0 + GAS_CONSTANT / GASES[gas].1
}

/// The volume upstream that an isentropic orifice passes in a second, for each m².
fn m_per_s(gamma: f64, kelvin: f64, g_per_mol: f64, ratio: f64) -> f64 {
    let ratio = ratio.max((2.0 / (gamma + 1.0)).powf(gamma / (gamma - 1.0)));
    let expansion = ratio.powf(2.0 / gamma) - ratio.powf((gamma + 1.0) / gamma);
    (2.0 * gamma / (gamma - 1.0) * expansion.max(0.0) * GAS_CONSTANT * kelvin / g_per_mol * 1e3)
        .sqrt()
}

#[test]
fn a_room_of_any_gas_and_shape_blows_down_adiabatically_at_any_tick_length() {
    for (gas, (name, _, g_per_mol)) in GASES.into_iter().enumerate() {
        for (width, height, area_m2) in [(3, 3, 0.01), (40, 1, 4.0), (19, 18, 4.0)] {
            for ticks in [1, 7, 40] {
                let mut air = bare();
                air.add_room(at(1, 1), at(width, height), &air.pure(name, 250.0, KELVIN));
                match area_m2 {
                    4.0 => air.set_tile(at(0, 1), Tile::Space),
                    _ => air.leaks.push((at(2, 2), area_m2)),
                }
                let (gamma, m3) = (gamma(gas), f64::from(8 * width * height));
                let tau_s = m3 / (area_m2 * m_per_s(gamma, KELVIN, g_per_mol, 0.0));
                air.run(ticks, 3.0 * tau_s / ticks as f64);
                let k = 1.0 + (gamma - 1.0) / 2.0 * 3.0;
                for pos in [at(1, 1), at(width, height)] {
                    let what = format!("{name} at {pos} of {width} × {height}, in {ticks} ticks");
                    let kpa = 250.0 * k.powf(-2.0 * gamma / (gamma - 1.0));
                    assert_within(&what, air.pressure_kpa(pos), kpa, 0.005);
                    assert_within(&what, air.temperature_k(pos), KELVIN / (k * k), 0.002);
                }
            }
        }
    }
}

#[test]
fn a_door_to_space_is_one_orifice_and_two_side_by_side_are_two() {
    for doors in [1, 2] {
        let mut air = bare();
        let full = air.pure("n2", 100.0, KELVIN);
        air.add_room(at(1, 1), at(20, 20), &full);
        (0..doors).for_each(|y| air.set_tile(at(21, 5 + y), Tile::OpenDoor));
        air.fill(at(21, 1), at(21, 20), &full);
        let m3_per_s = 4.0 * f64::from(doors) * m_per_s(gamma(0), KELVIN, GASES[0].2, 0.0);
        let k = 1.0 + (gamma(0) - 1.0) / 2.0 * 2.0 * m3_per_s / f64::from(3200 + 8 * doors);
        let kpa = 100.0 * k.powf(-2.0 * gamma(0) / (gamma(0) - 1.0));
        assert_within("the pressure", air.run(4, 0.5).pressure_kpa(at(1, 1)), kpa, 0.002);
        // The last tick's middle is at 1.75 s, and the speed of sound has fallen with k by then.
        let wind = m3_per_s / (4.0 * f64::from(doors)) / (1.0 + (k - 1.0) * 0.875);
        assert_within("the wind in the door", air.wind(at(21, 5)).x_m_per_s, wind, 0.01);
    }
}

#[test]
fn outside_air_fills_a_vacuum_steadily_and_ends_gamma_times_as_hot() {
    for (gas, (name, _, g_per_mol)) in GASES.into_iter().enumerate() {
        let mut air = bare();
        air.add_room(at(1, 1), at(10, 10), &Air::EMPTY);
        air.leaks.push((at(1, 1), 0.1));
        let outside = air.pure(name, 80.0, KELVIN);
        air.set_outside(&outside);
        let kpa_per_s =
            gamma(gas) * 80.0 * 0.1 * m_per_s(gamma(gas), KELVIN, g_per_mol, 0.0) / 800.0;
        let dt_s = 3.0 / kpa_per_s;
        assert_within(name, air.run(10, dt_s).pressure_kpa(at(9, 9)), 30.0, 1e-3);
        assert_within(name, air.run(40, dt_s).pressure_kpa(at(9, 9)), 80.0, 1e-6);
        let mean_k = air.totals().air.temperature_k(air.table());
        assert_within(name, mean_k, gamma(gas) * KELVIN, 1e-6);
    }
}

#[test]
fn the_wind_in_a_corridor_carries_all_that_lies_upstream() {
    let mut air = bare();
    air.add_room(at(1, 1), at(2, 100), &air.pure("co2", 100.0, KELVIN));
    air.leaks.extend([(at(1, 1), 0.02), (at(2, 1), 0.02)]);
    air.run(1, 0.5);
    let m3_per_s = 0.04 * m_per_s(gamma(2), KELVIN, GASES[2].2, 0.0);
    for y in [10, 50, 100] {
        let wind = air.wind(at(1, y));
        let upstream = (100.5 - f64::from(y)) / 100.0;
        assert_within("the wind", -wind.y_m_per_s, m3_per_s * upstream / 8.0, 0.002);
        assert!(wind.x_m_per_s.abs() < 1e-9 && wind.step() == Some([0, -1, 0]));
    }
}

/// A well-mixed room: its volume, and the moles of each gas followed by their energy.
#[derive(Clone, Copy)]
struct Ideal(f64, [f64; 5]);

impl Ideal {
    /// Its pressure in kPa, its temperature, its γ and its molar mass.
    fn state(self) -> [f64; 4] {
        let sum = |each: fn(usize) -> f64| (0..4).map(|gas| self.1[gas] * each(gas)).sum::<f64>();
        let (moles, capacity) = (sum(|_| 1.0), sum(|gas| GASES[gas].1));
        let kelvin = self.1[4] / capacity;
        let kpa = moles * GAS_CONSTANT * kelvin / self.0 / 1e3;
        let gamma = 1.0 + GAS_CONSTANT * moles / capacity;
        if moles > 0.0 { [kpa, kelvin, gamma, sum(|gas| GASES[gas].2) / moles] } else { [0.0; 4] }
    }
}

/// Integrates rooms joined by orifices of 4 m² with Euler's method.
fn integrate(rooms: &mut [Ideal], links: &[[usize; 2]], seconds: f64) {
    const STEPS: usize = 2000;
    for _ in 0..STEPS {
        let before = rooms.to_vec();
        for &[a, b] in links {
            let (from, to) =
                if before[a].state()[0] > before[b].state()[0] { (a, b) } else { (b, a) };
            let [kpa, kelvin, gamma, g_per_mol] = before[from].state();
            if kpa > 0.0 {
                let speed = m_per_s(gamma, kelvin, g_per_mol, before[to].state()[0] / kpa);
                let share = 4.0 * speed * seconds / STEPS as f64 / before[from].0;
                for (at, amount) in before[from].1.into_iter().enumerate() {
                    let moved = amount * share * if at == 4 { gamma } else { 1.0 };
                    rooms[from].1[at] -= moved;
                    rooms[to].1[at] += moved;
                }
            }
        }
    }
}

/// Builds rooms of 20 × 20 cells, each at a place in a grid of such rooms and with a gas at a pressure.
/// Joins them by doors, or by hatches between decks. Each pressure must then follow the equations' for
/// two seconds, to 1% of the first gap between any two.
#[track_caller]
fn assert_follows(rooms: &[([i32; 3], usize, f64)], links: &[[usize; 2]], dt_s: f64) {
    let corner = |room: usize| {
        let [x, y, deck] = rooms[room].0;
        Pos::new(21 * x, 21 * y, deck)
    };
    let (mut air, mut ideal) = (bare(), Vec::new());
    for (room, &(_, gas, kpa)) in rooms.iter().enumerate() {
        let cell = air.pure(GASES[gas].0, kpa, KELVIN);
        air.add_room(corner(room), corner(room).offset(19, 19, 0).unwrap(), &cell);
        let mut held = [0.0; 5];
        (held[gas], held[4]) = (cell.total_moles() * 400.0, cell.energy_j() * 400.0);
        ideal.push(Ideal(3200.0, held));
    }
    for &[a, b] in links {
        let (from, to) = (corner(a), corner(b));
        if from.z != to.z {
            [from, to].map(|end| end.offset(4 + from.z, 9, 0).unwrap()).into_iter().for_each(
                |hatch| {
                    air.set_tile(hatch, Tile::Hatch);
                },
            );
        } else {
            let door = Pos::new((from.x + to.x + 19) / 2, (from.y + to.y + 19) / 2, from.z);
            air.set_tile(door, Tile::OpenDoor);
            let upstream = air.air(from);
            air.fill(door, door, &upstream);
            ideal[a] =
                Ideal(ideal[a].0 + 8.0, ideal[a].1.map(|amount| amount * (1.0 + 8.0 / ideal[a].0)));
        }
    }
    let starts = rooms.iter().map(|room| room.2);
    let span_kpa = starts.clone().fold(0.0, f64::max) - starts.fold(f64::MAX, f64::min);
    for half_seconds in 1..=4 {
        air.run((0.5 / dt_s).round() as usize, dt_s);
        integrate(&mut ideal, links, 0.5);
        for (room, ideal) in ideal.iter().enumerate() {
            let (found, expected) = (air.pressure_kpa(corner(room)), ideal.state()[0]);
            let what = format!("room {room} after {half_seconds} half seconds");
            // The equations mix the gas of a room at once, and unlike gases that mix change its pressure.
            let share = if rooms[room].1 == rooms[0].1 { 0.01 } else { 0.03 };
            assert!((found - expected).abs() < share * span_kpa, "{what}: {found}, not {expected}");
        }
    }
}

#[test]
fn a_door_passes_what_an_orifice_does_above_and_below_the_critical_ratio() {
    for gas in 0..GASES.len() {
        for low_kpa in [0.0, 60.0, 90.0, 99.0] {
            assert_follows(&[([0, 0, 0], gas, 100.0), ([1, 0, 0], gas, low_kpa)], &[[0, 1]], 0.5);
        }
    }
    assert_follows(&[([0, 0, 0], 0, 100.0), ([0, 1, 0], 0, 10.0)], &[[0, 1]], 0.02);
}

#[test]
fn one_gas_flows_into_another() {
    for (from, to) in [(1, 2), (2, 1), (3, 0), (0, 2)] {
        assert_follows(&[([0, 0, 0], from, 200.0), ([1, 0, 0], to, 50.0)], &[[0, 1]], 0.5);
    }
}

#[test]
fn rooms_in_series_fill_one_after_another() {
    for kpa in [[100.0, 0.0, 0.0, 0.0], [100.0, 80.0, 95.0, 70.0]] {
        let rooms = [0, 1, 2, 3].map(|x| ([x as i32, 0, 0], 0, kpa[x]));
        assert_follows(&rooms, &[[0, 1], [1, 2], [2, 3]], 0.5);
    }
}

#[test]
fn a_loop_of_rooms_passes_gas_both_ways_round() {
    let rooms =
        [([0, 0, 0], 0, 150.0), ([1, 0, 0], 0, 100.0), ([1, 1, 0], 0, 20.0), ([0, 1, 0], 0, 60.0)];
    assert_follows(&rooms, &[[0, 1], [1, 2], [3, 2], [0, 3]], 0.5);
}

#[test]
fn a_pair_of_hatches_is_one_orifice() {
    let rooms = [([0, 0, 0], 2, 10.0), ([0, 0, 1], 2, 120.0), ([0, 0, 2], 2, 90.0)];
    assert_follows(&rooms, &[[0, 1], [1, 2]], 0.5);
}

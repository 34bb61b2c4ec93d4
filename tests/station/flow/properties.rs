//! What finite flow and walls must keep to on any station, at any pressure and tick length.

use bevy_simloop::station::{Air, GasTable, Pos, Tile, Walls};
use bevy_simloop::{Random, SimRng};

use super::{Bare, assert_within};

const TICK_LENGTHS_S: [f64; 5] = [1e-3, 0.05, 0.5, 0.5, 600.0];

/// A station of random tiles and air, which can be built in any place and facing any way.
struct Design {
    cells: Vec<(Pos, Tile, Air)>,
    leaks: Vec<(Pos, f64)>,
    outside: Air,
    dt_s: f64,
    random: SimRng,
}

impl Design {
    /// Its air has one of `gases` in each part, and pressures over so many powers of ten.
    fn new(seed: u64, gases: &[&str], decades: f64, has_holes: bool) -> Self {
        let (mut random, maker) =
            (Random::new(seed).stream("design").clone(), Bare::new(GasTable::default()));
        let scale_kpa = 10_f64.powf(6.0 * random.unit() - 2.0);
        let airs = [(); 6].map(|()| {
            let kpa =
                scale_kpa * 10_f64.powf(-decades * random.unit()) * random.below(6).min(1) as f64;
            maker.pure(
                gases[random.below(gases.len() as u64) as usize],
                kpa,
                150.0 + 500.0 * random.unit(),
            )
        });
        let (last, mut cells) = (Pos::new(19, 6, 1), Vec::new());
        for pos in Pos::default().box_to(last) {
            let is_hull = pos.x % last.x == 0 || pos.y % last.y == 0;
            let glyphs: &[u8] = match (is_hull, pos.x % 5 == 0) {
                (true, _) if has_holes && seed.is_multiple_of(2) => {
                    b"#############################O "
                }
                (true, _) => b"#",
                (_, true) => b"####OOD",
                _ => b"..........HHH#O",
            };
            let tile = Tile::from_glyph(glyphs[random.below(glyphs.len() as u64) as usize].into());
            cells.push((pos, tile.unwrap(), airs[(pos.x / 5 + 2 * pos.z) as usize]));
        }
        let leak = |_| (cells[random.below(cells.len() as u64) as usize].0, 0.1 * random.unit());
        let leaks = (0..if has_holes { 3 } else { 0 }).map(leak).collect();
        let outside =
            if seed.is_multiple_of(3) { Air::EMPTY } else { airs[0].scaled(random.unit()) };
        Self { cells, leaks, outside, dt_s: TICK_LENGTHS_S[seed as usize % 5], random }
    }

    fn build(&self, moved: fn(Pos) -> Pos) -> Bare {
        let mut air = Bare::new(GasTable::default());
        for (pos, tile, held) in &self.cells {
            air.set_tile(moved(*pos), *tile);
            air.fill(moved(*pos), moved(*pos), held);
        }
        air.leaks = self.leaks.iter().map(|&(pos, area_m2)| (moved(pos), area_m2)).collect();
        air.set_outside(&self.outside);
        air
    }
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, 0.0), |(low, high), value| (low.min(value), high.max(value)))
}

#[test]
fn the_ledger_balances_and_nothing_goes_negative() {
    for seed in 0..30 {
        let mut design = Design::new(seed, &["n2", "h2", "co2"], 12.0, true);
        let mut air = design.build(|pos| pos);
        air.set_walls((seed % 4 != 0).then(|| Walls::new(10_f64.powi(seed as i32 % 7), 0.9)));
        let start = air.totals().air;
        for tick in 0..12 {
            let (pos, ..) = design.cells[design.random.below(design.cells.len() as u64) as usize];
            air.set_tile(pos, [Tile::Wall, Tile::OpenDoor, Tile::Floor][tick % 3]);
            let now = air.run(1, design.dt_s).totals().air;
            let (ledger, when) = (air.ledger(), format!("seed {seed}, tick {tick}"));
            let gained_j = ledger.heat_j() - ledger.vented_energy_j();
            let gases = air.table().gases();
            let gases =
                gases.map(|gas| [start.moles(gas), -ledger.vented_moles_of(gas), now.moles(gas)]);
            let energy = [start.energy_j(), gained_j, now.energy_j()];
            for ([start, gained, now], also) in
                gases.map(|gas| (gas, 0.0)).chain([(energy, ledger.heat_j())])
            {
                let error = (start + gained - now).abs();
                assert!(
                    error <= 1e-11 * (start + now + also.abs()),
                    "{when}: {start} + {gained} is not {now}"
                );
            }
            for pos in air.gas_cells() {
                let held = air.air(pos);
                let amounts = air.table().gases().map(|gas| held.moles(gas));
                let mut amounts = amounts.chain([held.energy_j(), air.wind(pos).m_per_s()]);
                assert!(amounts.all(|it| it.is_finite() && it >= 0.0), "{when}: {held:?} at {pos}");
                assert_eq!(air.pressures()[air.cell(pos).index()], air.pressure_kpa(pos), "{when}");
            }
        }
    }
}

/// With one gas, no pressure can leave the range that there was. And the gas is only ever squeezed,
/// let out and mixed, so its entropy never falls below the lowest that there was.
#[test]
fn no_pressure_overshoots_and_no_gas_is_colder_than_expansion_makes_it() {
    let power = 8.314_462_618 / (20.8 + 8.314_462_618);
    for seed in 0..40 {
        let design = Design::new(seed, &["n2"], [0.01, 1.0, 8.0][seed as usize % 3], seed >= 20);
        let mut air = design.build(|pos| pos);
        let cells = air.gas_cells();
        let ranges = |air: &Bare| {
            let outside = (seed >= 20).then_some(design.outside);
            let all = cells.iter().map(|&pos| air.air(pos)).chain(outside);
            let states = all
                .map(|own| (own.pressure_kpa(air.table(), 8000.0), own.temperature_k(air.table())));
            let with_gas = states.clone().filter(|(kpa, _)| *kpa > 1e-200);
            (
                range(states.map(|(kpa, _)| kpa)),
                range(with_gas.map(|(kpa, kelvin)| kelvin / kpa.powf(power))).0,
            )
        };
        let least_entropy = ranges(&air).1;
        for tick in 0..20 {
            let ((low, high), _) = ranges(&air);
            let ((new_low, new_high), entropy) = ranges(air.run(1, design.dt_s));
            let when = format!("seed {seed}, tick {tick}");
            assert!(new_low >= low * (1.0 - 1e-7), "{when}: {low} fell to {new_low}");
            assert!(new_high <= high * (1.0 + 1e-7), "{when}: {high} rose to {new_high}");
            assert!(entropy >= least_entropy * 0.99, "{when}: {least_entropy} fell to {entropy}");
        }
    }
}

#[test]
fn two_rooms_come_level_and_never_pass_each_other() {
    for seed in 0..40 {
        let mut random = Random::new(seed).stream("rooms").clone();
        let mut air = Bare::new(GasTable::default());
        let [left, right] = [0; 2].map(|_| 1 + random.below(30) as i32);
        let high_kpa = 10_f64.powf(10.0 * random.unit() - 5.0);
        let low_kpa = high_kpa * [0.0, 0.3, 0.9, 0.99][seed as usize % 4];
        let full = air.pure("o2", high_kpa, 200.0 + 400.0 * random.unit());
        air.add_room(Pos::new(-left, 0, 0), Pos::new(-1, 3, 0), &full);
        air.add_room(Pos::new(1, 0, 0), Pos::new(right, 3, 0), &air.pure("o2", low_kpa, 300.0));
        air.set_tile(Pos::default(), Tile::OpenDoor);
        air.fill(Pos::default(), Pos::default(), &full);
        let (dt_s, mut gap_kpa) = (TICK_LENGTHS_S[1 + seed as usize / 10], high_kpa - low_kpa);
        for tick in 0..60 {
            air.run(1, dt_s);
            let now_kpa =
                air.pressure_kpa(Pos::new(-1, 3, 0)) - air.pressure_kpa(Pos::new(1, 3, 0));
            let slack_kpa = 1e-9 * high_kpa;
            let closes = (-slack_kpa..=gap_kpa.max(0.0) + slack_kpa).contains(&now_kpa);
            assert!(closes, "seed {seed}, tick {tick}: a gap of {gap_kpa} became {now_kpa}");
            gap_kpa = now_kpa;
        }
        assert!(gap_kpa < 1e-8 * high_kpa, "seed {seed}: {gap_kpa} of {high_kpa} is left");
    }
}

#[test]
fn a_mirrored_or_turned_station_reads_alike() {
    let moves: [fn(Pos) -> Pos; 3] = [
        |pos| Pos::new(5 - pos.x, pos.y, pos.z),
        |pos| Pos::new(pos.y - 3, 7 - pos.x, pos.z),
        |pos| Pos::new(pos.x + 9, -pos.y, -pos.z),
    ];
    for seed in 0..18 {
        let (design, moved) =
            (Design::new(seed, &["n2", "co2"], 2.0, seed < 12), moves[seed as usize % 3]);
        let [mut plain, mut other] = [design.build(|pos| pos), design.build(moved)];
        for air in [&mut plain, &mut other] {
            air.set_walls((seed % 4 != 0).then(Walls::default));
            air.run(6, design.dt_s.min(5.0));
        }
        for pos in plain.gas_cells() {
            let what = format!("with seed {seed}, the air at {pos}");
            assert_within(&what, other.pressure_kpa(moved(pos)), plain.pressure_kpa(pos), 1e-8);
            assert_within(&what, other.temperature_k(moved(pos)), plain.temperature_k(pos), 1e-8);
            let [found, expected] =
                [other.wind(moved(pos)), plain.wind(pos)].map(|wind| 1.0 + wind.m_per_s());
            assert_within(&what, found, expected, 1e-6);
        }
    }
}

#[test]
fn what_was_kept_from_before_an_edit_changes_no_bit() {
    for seed in 0..6 {
        let mut design = Design::new(seed, &["n2", "co2"], 1.0, true);
        // This puts a corner of four chunks in the middle of the map.
        let moved = |pos: Pos| Pos::new(pos.x - 9, pos.y - 3, pos.z);
        let mut air = design.build(moved);
        air.set_walls(Some(Walls::default()));
        for tick in 0..16 {
            let near_corner = [0; 2].map(|_| design.random.below(7) as i32 - 3);
            air.set_tile(near_corner.into(), [Tile::Wall, Tile::Floor, Tile::Space][tick % 3]);
            let saved = |air: &Bare| rmp_serde::to_vec_named(&**air).unwrap();
            let mut loaded = Bare::new(GasTable::default());
            *loaded = rmp_serde::from_slice(&saved(&air)).unwrap();
            loaded.leaks = air.leaks.iter().rev().copied().collect();
            let is_same = saved(air.run(1, 0.5)) == saved(loaded.run(1, 0.5));
            assert!(is_same, "seed {seed}, tick {tick}");
        }
    }
}

#[test]
fn walls_take_no_air_past_the_temperatures_around_it() {
    for seed in 0..20 {
        let design = Design::new(seed, &["n2"], 10.0, false);
        let mut air = design.build(|pos| pos);
        // With every other cell a wall, no gas moves at all.
        for (pos, ..) in design.cells.iter().filter(|(pos, ..)| pos.x % 2 == 0 || pos.y % 2 == 0) {
            air.set_tile(*pos, Tile::Wall);
        }
        for (pos, ..) in design.cells.iter().filter(|(_, tile, _)| *tile == Tile::Hatch) {
            air.set_tile(*pos, Tile::Wall);
        }
        air.set_outside(&Air::EMPTY);
        air.set_walls(Some(Walls::new(10_f64.powi(seed as i32 % 9), 0.0)));
        let cells = air.gas_cells();
        let temperatures = |air: &Bare| {
            range(cells.iter().map(|&pos| air.temperature_k(pos)).filter(|k| *k > 0.0))
        };
        let start_j = air.totals().air.energy_j();
        for tick in 0..20 {
            let ((low, high), (new_low, new_high)) =
                (temperatures(&air), temperatures(air.run(1, design.dt_s)));
            let is_within = new_low >= low * (1.0 - 1e-12) && new_high <= high * (1.0 + 1e-12);
            assert!(
                is_within,
                "seed {seed}, tick {tick}: {low} to {high} became {new_low} to {new_high}"
            );
        }
        assert_within("the energy", air.totals().air.energy_j(), start_j, 1e-12);
    }
}

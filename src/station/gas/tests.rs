//! Tests of the gas core through its public methods, filed by behaviour.

mod balance;
mod closed_forms;
mod edits;
mod heat;
mod parcels;
mod reference;
mod sameness;
mod saves;
mod small;
mod values;
mod zones;

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Air, Atmosphere, CELL_VOLUME_L, Gas, GasTable, Tile};
use crate::Pool;
use crate::station::pos::Pos;

const TICK_S: f64 = 0.5;

fn gas(name: &str) -> Gas {
    GasTable::default().find(name).unwrap()
}

/// A cell's worth of air.
fn air(kpa: f64, kelvin: f64, mix: &[(&str, f64)]) -> Air {
    let table = GasTable::default();
    let mix: Vec<_> = mix.iter().map(|&(name, share)| (table.find(name).unwrap(), share)).collect();
    Air::from_pressure(&table, kpa, kelvin, &mix, CELL_VOLUME_L).unwrap()
}

fn standard() -> Air {
    air(101.325, 293.15, &[("n2", 0.79), ("o2", 0.21)])
}

fn at(x: i32, y: i32) -> Pos {
    Pos::new(x, y, 0)
}

/// Decks from the lowest up, each with its rows parted by `|`.
fn map(decks: &[&str], air: &Air) -> Atmosphere {
    let tile = |pos: Pos| {
        let row = decks[pos.z as usize].split('|').nth(pos.y as usize)?;
        Tile::from_glyph(row.chars().nth(pos.x as usize)?)
    };
    let to = Pos::new(63, 15, decks.len() as i32 - 1);
    let tile = |pos| tile(pos).unwrap_or_default();
    Atmosphere::from_tiles(GasTable::default(), at(0, 0), to, tile, air)
}

/// A walled room whose floor runs from [1, 1] to [`side`, `side`].
fn room(side: i32, air: &Air) -> Atmosphere {
    let inside = |pos: Pos| pos.x.min(pos.y) > 0 && pos.x.max(pos.y) <= side;
    let tile = |pos| if inside(pos) { Tile::Floor } else { Tile::Wall };
    Atmosphere::from_tiles(GasTable::default(), at(0, 0), at(side + 1, side + 1), tile, air)
}

fn run_leaking(world: &mut Atmosphere, ticks: usize, leaks: &[(Pos, f64)]) {
    let leaks: Vec<_> = leaks.iter().map(|&(pos, area)| (world.cell(pos), area)).collect();
    let pool = Pool::new(1);
    for _ in 0..ticks {
        world.mix(&pool, TICK_S, &leaks);
        world.react(&pool);
    }
}

fn run(world: &mut Atmosphere, ticks: usize) {
    run_leaking(world, ticks, &[]);
}

fn bytes(world: &Atmosphere) -> Vec<u8> {
    rmp_serde::to_vec_named(world).unwrap()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, within: f64) {
    assert!((value - expected).abs() <= within, "{value} is not {expected} within {within}");
}

/// Checks the energy and each gas against the ledger, to 1e-9 of all that was ever there.
#[track_caller]
fn assert_balanced(world: &Atmosphere, start: &Air) {
    let (ledger, now) = (world.ledger(), world.totals().air);
    for gas in world.table().gases() {
        let (added, reacted) = (ledger.added_moles_of(gas), ledger.reacted_moles_of(gas));
        let expected = start.moles(gas) + added + reacted - ledger.vented_moles_of(gas);
        let scale = start.moles(gas) + added.abs() + reacted.abs() + now.moles(gas);
        assert_near(now.moles(gas), expected, 1e-9 * scale);
    }
    let gained = ledger.added_energy_j() + ledger.heat_j() + ledger.reaction_j();
    let expected = start.energy_j() + gained - ledger.vented_energy_j();
    assert_near(now.energy_j(), expected, 1e-9 * (start.energy_j() + now.energy_j()));
}

/// Seeded choices of maps and of what happens to them, within a box.
#[derive(Clone)]
struct TestRng {
    rng: Pcg64Mcg,
    from: Pos,
    to: Pos,
    airs: [Air; 5],
}

impl TestRng {
    fn new(seed: u64, from: Pos, to: Pos) -> Self {
        let airs = [
            standard(),
            air(250.0, 400.0, &[("n2", 1.0), ("co2", 1.0)]),
            air(90.0, 280.0, &[("ch4", 0.1), ("o2", 0.9)]),
            air(30.0, 900.0, &[("h2", 1.0)]),
            air(1e-9, 20.0, &[("pollutant", 1.0)]),
        ];
        Self { rng: Pcg64Mcg::seed_from_u64(seed), from, to, airs }
    }

    fn below(&mut self, count: usize) -> usize {
        (self.rng.next_u64() % count as u64) as usize
    }

    fn share(&mut self) -> f64 {
        self.below(1 << 30) as f64 / f64::from(1 << 30)
    }

    fn pos(&mut self) -> Pos {
        let (from, to) = (self.from, self.to);
        let mut between = |low: i32, high: i32| low + self.below((high - low + 1) as usize) as i32;
        Pos::new(between(from.x, to.x), between(from.y, to.y), between(from.z, to.z))
    }

    fn tile(&mut self, glyphs: &str) -> Tile {
        Tile::from_glyph(glyphs.as_bytes()[self.below(glyphs.len())].into()).unwrap()
    }

    fn air(&mut self) -> Air {
        let (at, times) = (self.below(self.airs.len()), 0.5 + self.share());
        self.airs[at].scaled(times)
    }

    /// A walled box of these tiles, with other air in some of them.
    fn world(&mut self, glyphs: &str) -> Atmosphere {
        let (from, to) = (self.from, self.to);
        let hull = |pos: Pos| [from.x, to.x].contains(&pos.x) || [from.y, to.y].contains(&pos.y);
        let tile = |pos| if hull(pos) { Tile::Wall } else { self.tile(glyphs) };
        let mut world = Atmosphere::from_tiles(GasTable::default(), from, to, tile, &standard());
        for _ in 0..from.box_to(to).count() / 8 {
            let pos = self.pos();
            world.fill(pos, pos, &self.air());
        }
        world
    }

    /// Does one thing of any kind to the world.
    fn edit_at_random(&mut self, world: &mut Atmosphere, pool: &Pool) {
        let (pos, other) = (self.pos(), self.pos());
        let (cell, other) = (world.cell(pos), world.cell(other));
        match self.below(10) {
            0..4 => world.set_tile(pos, self.tile("........#########DDDOOHHHH ")),
            4 => world.add_gas(cell, &self.air()),
            5 => drop(world.remove_gas(cell, &self.air())),
            6 => {
                let moved = world.take_share(cell, self.share() * 1.2);
                world.put(other, &moved);
            }
            7 => world.ignite(pos),
            _ => {
                let heat = [(cell, (self.share() - 0.4) * 4e6), (other, self.share() * 100.0)];
                world.add_heat(pool, heat);
            }
        }
    }
}

impl Atmosphere {
    /// Takes a share of a cell's air as [`Air::split`] does. The ledger is not told.
    fn take_share(&mut self, cell: super::CellId, share: f64) -> Air {
        self.take(cell, &self.air_in(cell).split(share))
    }
}

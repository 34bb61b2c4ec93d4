//! The model written as plainly as it can be, a cell at a time, to compare the tuned one with.

use std::collections::{BTreeMap, BTreeSet};

use super::{TICK_S, TestRng, assert_near, run_leaking};
use crate::station::gas::{Air, GAS_CONSTANT, GasTable, Tile};
use crate::station::pos::Pos;

const CV: [f64; 8] = [20.8, 21.1, 28.8, 27.4, 20.5, 25.3, 30.3, 24.8];
const G_PER_MOL: [f64; 8] = [28.013, 31.999, 44.010, 16.043, 2.016, 18.015, 44.013, 28.0];
/// The energy, then the moles of the eight gases.
type Cell = [f64; 9];
const O2: usize = 2;
/// The fuel, its ignition temperature, and what burning a mole of it changes.
const FUELS: [(usize, f64, Cell); 2] = [
    (4, 810.0, [802_300.0, 0.0, -2.0, 1.0, -1.0, 0.0, 2.0, 0.0, 0.0]),
    (5, 773.0, [241_800.0, 0.0, -0.5, 0.0, 0.0, -1.0, 1.0, 0.0, 0.0]),
];

fn weighted(cell: &Cell, weights: [f64; 8]) -> f64 {
    cell[1..].iter().zip(weights).map(|(moles, weight)| moles * weight).sum()
}

fn moles(cell: &Cell) -> f64 {
    weighted(cell, [1.0; 8])
}

fn kelvin(cell: &Cell) -> f64 {
    if moles(cell) > 0.0 { cell[0] / weighted(cell, CV) } else { 0.0 }
}

fn kpa(cell: &Cell) -> f64 {
    moles(cell) * GAS_CONSTANT * kelvin(cell) / 8_000.0
}

fn add(cell: &mut Cell, other: Cell, times: f64) {
    cell.iter_mut().zip(other).for_each(|(amount, more)| *amount += more * times);
}

struct Plain {
    tiles: BTreeMap<Pos, Tile>,
    cells: BTreeMap<Pos, Cell>,
    burning: BTreeSet<Pos>,
}

impl Plain {
    fn tile(&self, pos: Pos) -> Tile {
        self.tiles.get(&pos).copied().unwrap_or_default()
    }

    fn joined(&self, pos: Pos) -> Vec<Pos> {
        let beside = pos
            .neighbours()
            .filter(|&other| self.tile(pos).is_open() && self.tile(other).is_open());
        let stacked = [-1, 1].map(|dz| pos.offset(0, 0, dz).unwrap()).into_iter();
        beside
            .chain(stacked.filter(|&other| [self.tile(pos), self.tile(other)] == [Tile::Hatch; 2]))
            .collect()
    }

    fn zones(&self) -> Vec<Vec<Pos>> {
        let (mut zones, mut seen) = (Vec::new(), BTreeSet::new());
        for (&pos, _) in self.tiles.iter().filter(|(_, tile)| tile.is_open()) {
            let (mut zone, mut front) = (Vec::new(), vec![pos]);
            while let Some(pos) = front.pop() {
                if seen.insert(pos) {
                    zone.push(pos);
                    front.extend(self.joined(pos));
                }
            }
            zones.extend((!zone.is_empty()).then_some(zone));
        }
        zones
    }

    fn tick(&mut self, leak: (Pos, f64), spark: Pos) {
        let before = self.cells.clone();
        for (&pos, &here) in &before {
            for other in self.joined(pos) {
                add(self.cells.get_mut(&pos).unwrap(), here, -0.125);
                add(self.cells.get_mut(&other).unwrap(), here, 0.125);
            }
        }
        for zone in self.zones() {
            let mut cells: Vec<_> = zone.iter().map(|pos| self.cells[pos]).collect();
            let around = zone.iter().flat_map(|pos| pos.neighbours());
            let area = 4.0 * around.filter(|&pos| self.tile(pos) == Tile::Space).count() as f64;
            equalise(&mut cells);
            vent(&mut cells, area + if zone.contains(&leak.0) { leak.1 } else { 0.0 });
            self.cells.extend(zone.into_iter().zip(cells));
        }
        let mut sparks: BTreeSet<_> =
            self.burning.iter().flat_map(|&pos| self.joined(pos)).collect();
        sparks.append(&mut self.burning);
        sparks.insert(spark);
        for (&pos, cell) in &mut self.cells {
            for (fuel, ignition_k, change) in FUELS {
                let lit = sparks.contains(&pos) && cell[fuel] >= 0.01 * moles(cell);
                if cell[fuel] > 0.0 && cell[O2] > 0.0 && (lit || kelvin(cell) >= ignition_k) {
                    let most = cell[fuel].min(cell[O2] / -change[O2]);
                    let limiting = if most == cell[fuel] { cell[fuel] } else { cell[O2] };
                    add(cell, change, if limiting < 1e-4 { most } else { most / 4.0 });
                    self.burning.insert(pos);
                }
            }
        }
    }
}

fn equalise(cells: &mut [Cell]) {
    let kpas: Vec<_> = cells.iter().map(kpa).collect();
    let mean = kpas.iter().sum::<f64>() / cells.len() as f64;
    let lack: f64 = kpas.iter().map(|kpa| (mean - kpa).max(0.0)).sum();
    let mut pool = [0.0; 9];
    for (cell, &kpa) in cells.iter_mut().zip(&kpas).filter(|(_, kpa)| lack > 0.0 && **kpa > mean) {
        add(&mut pool, *cell, 1.0 - mean / kpa);
        add(cell, *cell, mean / kpa - 1.0);
    }
    for (cell, &kpa) in cells.iter_mut().zip(&kpas).filter(|(_, kpa)| **kpa < mean) {
        add(cell, pool, (mean - kpa) / lack);
    }
}

fn vent(cells: &mut [Cell], area: f64) {
    let (mut all, count) = ([0.0; 9], cells.len() as f64);
    cells.iter().for_each(|cell| add(&mut all, *cell, 1.0));
    if area > 0.0 && moles(&all) > 0.0 {
        let gamma = 1.0 + GAS_CONSTANT / (weighted(&all, CV) / moles(&all));
        let mass = weighted(&all, G_PER_MOL) / moles(&all) / 1_000.0;
        let sound = (gamma * GAS_CONSTANT * kelvin(&all) / mass).sqrt();
        let choke = (2.0 / (gamma + 1.0)).powf((gamma + 1.0) / (2.0 * (gamma - 1.0)));
        let keep = (-TICK_S / (8.0 * count / (area * sound * choke))).exp();
        let keep = if moles(&all) * keep < 1e-6 * count { 0.0 } else { keep };
        cells.iter_mut().flatten().for_each(|amount| *amount *= keep);
    }
}

fn plain(air: &Air, table: &GasTable) -> Cell {
    let mut amounts = [air.energy_j()].into_iter().chain(table.gases().map(|gas| air.moles(gas)));
    std::array::from_fn(|_| amounts.next().unwrap())
}

#[test]
fn the_tuned_passes_follow_the_plain_model() {
    let rooms = (Pos::new(-9, -8, 0), Pos::new(9, 8, 2), "......#######DHHH");
    let hall = (Pos::new(-3, -3, 0), Pos::new(19, 19, 0), ".");
    for (seed, (from, to, glyphs)) in (0..).zip([rooms, rooms, hall]) {
        let mut rng = TestRng::new(seed, from, to);
        let mut world = rng.world(glyphs);
        world.fill(Pos::new(0, 0, 0), to, &rng.airs[2]);
        world.set_tile(from.offset(0, 3, 0).unwrap(), Tile::Space);
        let tiles: BTreeMap<_, _> = from.box_to(to).map(|pos| (pos, world.tile(pos))).collect();
        let cells = tiles.keys().map(|&pos| (pos, plain(&world.air(pos), world.table()))).collect();
        let mut model = Plain { tiles, cells, burning: BTreeSet::new() };
        assert_eq!(world.totals().zones, model.zones().len());
        for _ in 0..25 {
            let (leak, spark) = ((rng.pos(), 0.05), rng.pos());
            // The plain model never sleeps.
            world.set_outside(&Air::EMPTY);
            world.ignite(spark);
            run_leaking(&mut world, 1, &[leak]);
            model.tick(leak, spark);
            for (&pos, expected) in &model.cells {
                let cell = plain(&world.air(pos), world.table());
                assert_near(cell[0], expected[0], 1e-9 * expected[0]);
                (1..9)
                    .for_each(|gas| assert_near(cell[gas], expected[gas], 1e-9 * moles(expected)));
            }
        }
        assert!(world.ledger().reaction_j() > 0.0);
    }
}

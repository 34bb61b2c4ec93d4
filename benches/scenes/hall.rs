//! A hall of 1024 × 1024 cells with three gases, and the same as entities and as a plain array.

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemId;
use bevy_simloop::Pool;
use bevy_simloop::station::{Air, Atmosphere, CELL_VOLUME_L, Gas, GasTable, Pos, Tile};
use bevy_tasks::{ComputeTaskPool, TaskPool};

const SIDE: i32 = 1024;
/// The length of a tick.
pub const TICK_S: f64 = 0.5;

fn gases(table: &GasTable) -> [Gas; 3] {
    ["n2", "o2", "co2"].map(|name| table.find(name).unwrap())
}

/// Every cell of the hall, in reading order.
pub fn floor() -> impl Iterator<Item = Pos> {
    Pos::new(0, 0, 0).box_to(Pos::new(SIDE - 1, SIDE - 1, 0))
}

/// A walled square of `tile`s, with the same three gases everywhere.
pub fn station(tile: impl Fn(Pos) -> Tile) -> Atmosphere {
    let table = GasTable::default();
    let [n2, o2, co2] = gases(&table);
    let mix = [(n2, 0.78), (o2, 0.21), (co2, 0.01)];
    let air = Air::from_pressure(&table, 101.325, 293.15, &mix, CELL_VOLUME_L).unwrap();
    let inside = |pos: Pos| (0..SIDE).contains(&pos.x) && (0..SIDE).contains(&pos.y);
    let tile = |pos| if inside(pos) { tile(pos) } else { Tile::Wall };
    Atmosphere::from_tiles(table, Pos::new(-1, -1, 0), Pos::new(SIDE, SIDE, 0), tile, &air)
}

/// One hall, with noise on slopes of gas that take millions of ticks to even out.
pub fn restless_hall() -> Atmosphere {
    let mut hall = station(|_| Tile::Floor);
    let [_, o2, co2] = gases(hall.table());
    for pos in floor() {
        let noise = f64::from((pos.x * 7919 + pos.y * 104_729) % 97);
        let moles = [(o2, f64::from(pos.x) / 8.0 + noise), (co2, f64::from(pos.y) / 8.0)];
        let air = Air::from_moles(hall.table(), moles, 280.0 + noise).unwrap();
        hall.add_gas(hall.cell(pos), &air);
    }
    hall
}

/// The energy and three gases of a cell. Passes go from one side to the other, so none copies.
#[derive(Component)]
struct Amounts<const BACK: bool>([f64; 4]);

/// The neighbours of a cell. Behind a shut face is the cell itself.
#[derive(Component)]
struct Neighbours([Entity; 4]);

fn diffuse_entities<const FROM: bool, const TO: bool>(
    mut cells: Query<(&mut Amounts<TO>, &Amounts<FROM>, &Neighbours)>,
    others: Query<&Amounts<FROM>>,
) where
    Amounts<TO>: Component<Mutability = Mutable>,
{
    cells.par_iter_mut().for_each(|(mut next, here, neighbours)| {
        let [w, e, n, s] = neighbours.0.map(|other| others.get(other).map_or(here.0, |it| it.0));
        next.bypass_change_detection().0 = std::array::from_fn(|at| {
            ((w[at] + e[at]) + (n[at] + s[at]) + 4.0 * here.0[at]) * 0.125
        });
    });
}

/// The energy and the three gases of each cell.
pub fn amounts(hall: &Atmosphere) -> Vec<[f64; 4]> {
    let [n2, o2, co2] = gases(hall.table());
    let airs = floor().map(|pos| hall.air(pos));
    airs.map(|air| [air.energy_j(), air.moles(n2), air.moles(o2), air.moles(co2)]).collect()
}

/// The hall as one entity for each cell, spawned in reading order.
pub struct Entities {
    world: World,
    cells: Vec<Entity>,
    passes: [SystemId; 2],
    /// Whether the amounts are in the back components.
    back: bool,
}

impl Entities {
    /// A copy of `hall`. Its `par_iter` gets a thread for each core.
    pub fn new(hall: &Atmosphere) -> Self {
        ComputeTaskPool::get_or_init(TaskPool::new);
        let mut world = World::new();
        let cells = amounts(hall).into_iter().map(|it| (Amounts::<false>(it), Amounts::<true>(it)));
        let cells: Vec<_> = world.spawn_batch(cells).collect();
        let cell =
            |x: i32, y: i32| cells[(y.clamp(0, SIDE - 1) * SIDE + x.clamp(0, SIDE - 1)) as usize];
        for Pos { x, y, .. } in floor() {
            let around = [cell(x - 1, y), cell(x + 1, y), cell(x, y - 1), cell(x, y + 1)];
            world.entity_mut(cell(x, y)).insert(Neighbours(around));
        }
        let passes = [
            world.register_system(diffuse_entities::<false, true>),
            world.register_system(diffuse_entities::<true, false>),
        ];
        Self { world, cells, passes, back: false }
    }

    /// One pass of diffusion.
    pub fn diffuse(&mut self) {
        self.world.run_system(self.passes[usize::from(self.back)]).unwrap();
        self.back = !self.back;
    }

    /// Like [`amounts`].
    pub fn amounts(&self) -> Vec<[f64; 4]> {
        let read = |&cell: &Entity| match self.back {
            false => self.world.get::<Amounts<false>>(cell).unwrap().0,
            true => self.world.get::<Amounts<true>>(cell).unwrap().0,
        };
        self.cells.iter().map(read).collect()
    }
}

/// The hall's state, and as much room again to copy it into.
pub struct Copies(pub [Vec<[f64; 4]>; 2]);

impl Copies {
    /// A copy of `hall`, and zeros.
    pub fn new(hall: &Atmosphere) -> Self {
        let state = amounts(hall);
        let room = vec![[0.0; 4]; state.len()];
        Self([state, room])
    }

    /// Copies the first into the second in parallel, and swaps them.
    pub fn copy(&mut self, pool: &Pool) {
        let [from, to] = &mut self.0;
        let blocks = to.chunks_mut(16_384).zip(from.chunks(16_384));
        pool.for_each(blocks, |(to, from)| to.copy_from_slice(from));
        std::mem::swap(from, to);
    }
}

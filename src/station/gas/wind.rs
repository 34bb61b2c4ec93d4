//! The wind of the last tick. Only the chunks that had any take memory.

use bevy_reflect::Reflect;

use super::Atmosphere;
use super::batches::IdSet;
use super::cells::AREA;
use super::grid::CellId;
use crate::station::pos::Pos;

/// How the air of a cell moved over the last tick, along each axis of [`Pos`]. With
/// [finite flow](super::FlowModel::Finite) it blows toward a breach; otherwise there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[non_exhaustive]
pub struct Wind {
    /// Toward higher columns.
    pub x_m_per_s: f64,
    /// Toward higher rows.
    pub y_m_per_s: f64,
    /// Toward higher decks, through a hatch.
    pub z_m_per_s: f64,
}

impl Wind {
    /// Its speed.
    pub fn m_per_s(self) -> f64 {
        squared([self.x_m_per_s, self.y_m_per_s, self.z_m_per_s]).sqrt()
    }

    /// The step to the neighbouring cell that it most blows toward, unless the air is still. Of equal
    /// parts, the earlier axis wins.
    pub fn step(self) -> Option<[i32; 3]> {
        let parts = [self.x_m_per_s, self.y_m_per_s, self.z_m_per_s];
        let axis =
            (1..3).fold(0, |most, at| if parts[at].abs() > parts[most].abs() { at } else { most });
        let mut step = [0; 3];
        step[axis] = parts[axis].signum() as i32;
        (parts[axis] != 0.0).then_some(step)
    }
}

pub(super) fn squared([x, y, z]: [f64; 3]) -> f64 {
    x * x + y * y + z * z
}

/// The wind in each cell of a chunk.
pub(super) type WindField = [[f64; 3]; AREA];

const STILL: [f64; 3] = [0.0; 3];

#[derive(Default)]
pub(super) struct Winds {
    by_chunk: Vec<Option<Box<WindField>>>,
    /// The chunks that have a field.
    windy: IdSet,
    /// Fields of still air, kept so that a steady tick allocates none.
    spare: Vec<Box<WindField>>,
}

impl Winds {
    /// The field of a chunk, if any of its air moves.
    pub fn field(&self, chunk: usize) -> Option<&WindField> {
        let field = self.by_chunk.get(chunk)?.as_deref();
        field.filter(|field| field.iter().any(|&wind| wind != STILL))
    }

    #[inline]
    fn get(&self, cell: CellId) -> [f64; 3] {
        let (chunk, cell) = cell.split();
        self.by_chunk.get(chunk).and_then(Option::as_ref).map_or(STILL, |field| field[cell])
    }

    #[inline]
    pub fn set(&mut self, cell: CellId, wind: [f64; 3]) {
        let (chunk, local) = cell.split();
        if !self.windy.contains(chunk) {
            if wind == STILL {
                return;
            }
            self.windy.insert(chunk);
            self.by_chunk.resize_with(self.by_chunk.len().max(chunk + 1), || None);
            self.by_chunk[chunk] = self.spare.pop().or_else(|| Some(Box::new([STILL; AREA])));
        }
        if let Some(field) = &mut self.by_chunk[chunk] {
            // Adding zero turns -0 into 0, which would otherwise hash differently.
            field[local] = wind.map(|part| part + 0.0);
        }
    }

    /// Each cell whose wind is faster than this, as its chunk and its place there.
    pub fn cells_above(&self, m_per_s: f64) -> impl Iterator<Item = (usize, usize)> {
        let fields = self.windy.iter().filter_map(|id| Some((id, self.by_chunk[id].as_ref()?)));
        fields.flat_map(move |(id, field)| {
            let is_fast = move |&cell: &usize| squared(field[cell]) > m_per_s * m_per_s;
            (0..AREA).filter(is_fast).map(move |cell| (id, cell))
        })
    }

    pub fn clear(&mut self) {
        for mut field in self.windy.iter().filter_map(|id| self.by_chunk[id].take()) {
            field.fill(STILL);
            self.spare.push(field);
        }
        self.windy.clear();
    }
}

impl Atmosphere {
    /// The wind in a cell over the last [`mix`](Self::mix). Walls, space and shut doors have none.
    pub fn wind(&self, pos: Pos) -> Wind {
        self.wind_in(self.cell(pos))
    }

    /// Like [`wind`](Self::wind), by slot.
    #[inline]
    pub fn wind_in(&self, cell: CellId) -> Wind {
        let [x_m_per_s, y_m_per_s, z_m_per_s] = self.winds.get(cell);
        Wind { x_m_per_s, y_m_per_s, z_m_per_s }
    }
}

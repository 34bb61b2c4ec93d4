//! Compares two saved atmospheres cell by cell. It reads the form that [`save`](super::save) writes.

use super::cells::{AREA, SIDE};
use crate::runtime::save::diff::Changes;
use crate::runtime::save::msgpack::Tree;

/// The sets of cells that a chunk has, each as four words of bits.
const SETS: [&str; 3] = ["awake", "burning", "sparks"];
const WIND: [&str; 3] = ["wind_x_m_per_s", "wind_y_m_per_s", "wind_z_m_per_s"];

/// A saved chunk. One that is left out is all space.
#[derive(Default)]
struct Chunk<'t> {
    tiles: Option<&'t [u8; AREA]>,
    sets: [[u64; 4]; SETS.len()],
    /// By quantity. A plane that is left out is all zeros.
    planes: Vec<Option<&'t [[u8; 8]; AREA]>>,
    /// Three numbers for each cell, or none if the air is still.
    wind: &'t [[u8; 8]],
}

impl<'t> Chunk<'t> {
    fn read(saved: Option<&'t Tree<'t>>) -> Option<Self> {
        let mut chunk = Self::default();
        let Some(saved) = saved else { return Some(chunk) };
        let &Tree::Bytes(tiles) = saved.field("tiles")? else { return None };
        chunk.tiles = Some(tiles.as_array()?);
        for (name, words) in SETS.into_iter().zip(&mut chunk.sets) {
            for (word, saved) in words.iter_mut().zip(saved.field(name)?.items()) {
                let &Tree::Unsigned(bits) = saved else { return None };
                *word = bits;
            }
        }
        for plane in saved.field("planes")?.items() {
            let (&Tree::Unsigned(quantity @ ..=255), &Tree::Bytes(amounts)) =
                (plane.field("quantity")?, plane.field("amounts")?)
            else {
                return None;
            };
            chunk.planes.resize(chunk.planes.len().max(quantity as usize + 1), None);
            chunk.planes[quantity as usize] = Some(amounts.as_chunks().0.as_array()?);
        }
        if let Some(&Tree::Bytes(wind)) = saved.field("wind") {
            chunk.wind = wind.as_chunks().0;
        }
        Some(chunk)
    }

    fn wind(&self, axis: usize, cell: usize) -> Tree<'t> {
        Tree::F64(self.wind.get(cell * 3 + axis).map_or(0, |&part| u64::from_le_bytes(part)))
    }

    fn tile(&self, cell: usize) -> Tree<'t> {
        Tree::Text(
            self.tiles.map_or(" ", |tiles| str::from_utf8(&tiles[cell..=cell]).unwrap_or("?")),
        )
    }

    fn amount(&self, quantity: usize, cell: usize) -> Tree<'t> {
        let plane = self.planes.get(quantity).copied().flatten();
        Tree::F64(plane.map_or(0, |plane| u64::from_le_bytes(plane[cell])))
    }
}

/// What each quantity is called: the energy, and then the amount of each gas.
fn quantity_names(sides: [Option<&Tree>; 2]) -> Vec<String> {
    let tables = sides.into_iter().filter_map(|side| side?.field("table")?.field("gases"));
    let gases = tables.map(Tree::items).max_by_key(|gases| gases.len()).unwrap_or_default();
    let moles = gases.iter().map(|gas| match gas.field("name") {
        Some(Tree::Text(name)) => format!("{}_mol", name.escape_debug()),
        _ => "mol".to_owned(),
    });
    std::iter::once("energy_j".to_owned()).chain(moles).collect()
}

pub(in crate::station) fn compare_saved(
    sides: [Option<&Tree>; 2],
    changes: &mut Changes,
) -> Option<()> {
    let names = quantity_names(sides);
    let chunks = Tree::pair_by_cell(sides.map(|side| side?.field("chunks")), "origin")?;
    for ([x, y, deck], [a, b]) in chunks.into_iter().filter(|(_, [a, b])| a != b) {
        let both = [Chunk::read(a)?, Chunk::read(b)?];
        for cell in 0..AREA {
            let (column, row) = ((cell % SIDE) as i32, (cell / SIDE) as i32);
            changes.cell = Some([x.checked_add(column)?, y.checked_add(row)?, deck]);
            let mut compare =
                |field: &str, [a, b]: [Tree; 2]| changes.compare(field, Some(&a), Some(&b));
            compare("tile", both.each_ref().map(|chunk| chunk.tile(cell)));
            for quantity in 0..both[0].planes.len().max(both[1].planes.len()) {
                compare(
                    names.get(quantity)?,
                    both.each_ref().map(|chunk| chunk.amount(quantity, cell)),
                );
            }
            for (axis, name) in WIND.into_iter().enumerate() {
                compare(name, both.each_ref().map(|chunk| chunk.wind(axis, cell)));
            }
            for (set, name) in SETS.into_iter().enumerate() {
                let has =
                    |chunk: &Chunk| Tree::Bool(chunk.sets[set][cell / 64] >> (cell % 64) & 1 == 1);
                compare(name, both.each_ref().map(has));
            }
        }
    }
    changes.cell = None;
    changes.compare_except(&["chunks"], sides);
    Some(())
}

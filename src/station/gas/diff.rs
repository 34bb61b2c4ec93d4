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

    fn amount(&self, quantity: Option<usize>, cell: usize) -> Tree<'t> {
        let plane = quantity.and_then(|quantity| *self.planes.get(quantity)?);
        Tree::F64(plane.map_or(0, |plane| u64::from_le_bytes(plane[cell])))
    }
}

/// What each quantity is called, with its number on each side that has it: the energy, and then the
/// amount of each gas. The two tables may list other gases, or the same in another order.
fn quantities(sides: [Option<&Tree>; 2]) -> Vec<(String, [Option<usize>; 2])> {
    let mut all = vec![("energy_j".to_owned(), [Some(0); 2])];
    for (side, saved) in sides.into_iter().enumerate() {
        let gases = saved.and_then(|saved| saved.field("table")?.field("gases"));
        for (gas, quantity) in gases.map_or(&[][..], Tree::items).iter().zip(1..) {
            let name = match gas.field("name") {
                Some(Tree::Text(name)) => format!("{}_mol", name.escape_debug()),
                _ => format!("gas_{quantity}_mol"),
            };
            let known = all.iter().position(|(other, _)| *other == name);
            let index = known.unwrap_or(all.len());
            all.extend(known.is_none().then_some((name, [None; 2])));
            all[index].1[side] = Some(quantity);
        }
    }
    all
}

pub(in crate::station) fn compare_saved(
    sides: [Option<&Tree>; 2],
    changes: &mut Changes,
) -> Option<()> {
    let quantities = quantities(sides);
    let is_renumbered = quantities.iter().any(|(_, [a, b])| a != b);
    let chunks = Tree::pair_by_cell(sides.map(|side| side?.field("chunks")), "origin")?;
    for ([x, y, deck], [a, b]) in chunks.into_iter().filter(|(_, [a, b])| is_renumbered || a != b) {
        let both = [Chunk::read(a)?, Chunk::read(b)?];
        for cell in 0..AREA {
            let (column, row) = ((cell % SIDE) as i32, (cell / SIDE) as i32);
            changes.cell = Some([x.checked_add(column)?, y.checked_add(row)?, deck]);
            let mut compare =
                |field: &str, [a, b]: [Tree; 2]| changes.compare(field, Some(&a), Some(&b));
            compare("tile", both.each_ref().map(|chunk| chunk.tile(cell)));
            for (name, numbers) in &quantities {
                compare(name, [0, 1].map(|side| both[side].amount(numbers[side], cell)));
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

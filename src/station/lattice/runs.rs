//! A lattice as it is saved: rows of cells with one value.

use std::sync::Arc;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use crate::runtime::save::diff::Changes;
use crate::runtime::save::msgpack::Tree;
use crate::station::pos::Pos;

/// Cells in a row with the same value. No run leaves its block.
#[derive(Serialize, Deserialize)]
pub(in crate::station) struct Run<V> {
    pub(super) from: Pos,
    pub(super) cells: u8,
    pub(super) value: V,
}

/// The runs of each block, by its origin and in no order. It is written as the list of all runs.
pub(in crate::station) struct SharedRuns<V>(pub(super) Vec<(Pos, Arc<[Run<V>]>)>);

/// The indices of `positions`, in the order of those.
fn in_order(positions: &mut dyn Iterator<Item = Pos>) -> Vec<(Pos, usize)> {
    let mut order: Vec<(Pos, usize)> = positions.zip(0..).collect();
    order.sort_unstable();
    order
}

impl<V: Serialize> Serialize for SharedRuns<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all =
            serializer.serialize_seq(Some(self.0.iter().map(|(_, runs)| runs.len()).sum()))?;
        for (_, block) in in_order(&mut self.0.iter().map(|(origin, _)| *origin)) {
            self.0[block].1.iter().try_for_each(|run| all.serialize_element(run))?;
        }
        all.end()
    }
}

/// Compares two saved lists of runs cell by cell, and calls each cell's value `field`.
pub(in crate::station) fn compare_runs(
    field: &str,
    sides: [Option<&Tree>; 2],
    changes: &mut Changes,
) -> Option<()> {
    /// A run with no value says only that its cells are there.
    static PRESENT: Tree = Tree::Bool(true);
    if sides[0] == sides[1] {
        return Some(());
    }
    let (mut cells, mut values) = (Vec::new(), Vec::new());
    for (side, runs) in sides.into_iter().enumerate() {
        for run in runs.map_or(&[][..], Tree::items) {
            let [x, y, z] = run.field("from")?.cell()?;
            let &Tree::Unsigned(length @ ..=255) = run.field("cells")? else { return None };
            let value = run.field("value").filter(|value| **value != Tree::Nil).unwrap_or(&PRESENT);
            for step in 0..length as i32 {
                cells.push(Pos::new(x, y, z).offset(step, 0, 0)?);
                values.push((side, value));
            }
        }
    }
    for same_cell in in_order(&mut cells.into_iter()).chunk_by(|a, b| a.0 == b.0) {
        let (Pos { x, y, z }, mut found) = (same_cell[0].0, [None; 2]);
        same_cell.iter().for_each(|&(_, index)| found[values[index].0] = Some(values[index].1));
        changes.cell = Some([x, y, z]);
        changes.compare(field, found[0], found[1]);
    }
    changes.cell = None;
    Some(())
}

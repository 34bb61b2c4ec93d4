//! How two saved cities differ.

use crate::runtime::save::diff::Changes;
use crate::runtime::save::msgpack::Tree;

/// Names the cells whose streets differ between two saved cities whose maps have one size.
pub(super) fn compare(sides: [Option<&Tree>; 2], changes: &mut Changes) -> Option<()> {
    let [a, b] = [sides[0]?.field("map")?, sides[1]?.field("map")?];
    let size = |name| a.field(name).filter(|size| Some(*size) == b.field(name));
    let (&Tree::Unsigned(width @ 1..), _) = (size("width")?, size("height")?) else { return None };
    let (&Tree::Bytes(a), &Tree::Bytes(b)) = (a.field("open")?, b.field("open")?) else {
        return None;
    };
    for (index, (a, b)) in (0..).zip(a.iter().zip(b)).filter(|(_, (a, b))| a != b) {
        for bit in 0..8 {
            let cell = index * 8 + bit;
            changes.cell = Some([(cell % width) as i32, (cell / width) as i32, 0]);
            let [a, b] = [a, b].map(|byte| Tree::Bool(byte >> bit & 1 == 1));
            changes.compare("open", Some(&a), Some(&b));
        }
    }
    changes.cell = None;
    changes.compare_except(&["map"], sides);
    Some(())
}

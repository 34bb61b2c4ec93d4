//! Edits against building afresh, and the cells that they touch.

use std::cell::Cell;

use super::{Lattice, Pos, split};
use crate::Random;
use crate::runtime::save::msgpack::encode;

#[test]
fn edits_give_the_networks_that_building_afresh_does() {
    let describe = |lattice: &Lattice<f64>| {
        let cells = lattice.cells().map(|(pos, network, value)| {
            (pos, lattice.first(network), lattice.size(network), lattice.weakest(network), value)
        });
        let mut cells: Vec<_> = cells.collect();
        cells.sort_by_key(|cell| cell.0);
        (cells, lattice.network_count())
    };
    let (mut random, mut lattice) = (Random::new(1).stream("edits").clone(), Lattice::default());
    for _ in 0..3000 {
        let [x, y, z] = [10, 9, 2].map(|span| random.below(span) as i32 - 4);
        if random.below(8) < 5 {
            let rating = [0.5, 2.0, 3.0, f64::INFINITY][random.below(4) as usize];
            lattice.insert(Pos::new(x, y, z), rating, |_, _| {});
        } else {
            lattice.remove(Pos::new(x, y, z), &mut |_, _| {});
        }
        assert_eq!(describe(&lattice), describe(&Lattice::from_runs(&lattice.runs())));
        assert_eq!(encode(&lattice.shared_runs()).unwrap(), encode(&lattice.runs()).unwrap());
    }
}

#[test]
fn a_cut_looks_at_the_short_side_only() {
    for at in [0, 1, 20, 99_990] {
        let (removed, looks) = (Pos::new(at, 0, 0), Cell::new(0));
        let parts = split::parted(removed, &|pos| {
            looks.set(looks.get() + 1);
            pos != removed && pos.y == 0 && (0..100_000).contains(&pos.x)
        });
        assert!(parts.len() == usize::from(at > 0) && looks.get() < 200, "{looks:?} at {at}");
    }
}

//! Street maps against plain recomputation, and the seeded maps that other tests share.

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Cell, StreetMap};

pub(crate) struct TestRng(Pcg64Mcg);

impl TestRng {
    pub fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        self.0.next_u32() % bound
    }

    pub fn cell(&mut self, map: &StreetMap) -> Cell {
        Cell::new(self.below(map.width()), self.below(map.height()))
    }

    /// Speckles or blocks, sparse or dense, and at times longer than two words of bits.
    pub fn map(&mut self) -> StreetMap {
        let (width, height) = [(6, 6), (30, 30), (200, 12), (12, 200)][self.below(4) as usize];
        let (width, height) = (1 + self.below(width), 1 + self.below(height));
        let (block, percent) = (1 + self.below(3), [0, 1, 5, 15, 30, 45][self.below(6) as usize]);
        let open: Vec<_> = (0..width * height).map(|_| self.below(100) >= percent).collect();
        let is_open = |cell: Cell| open[(cell.y / block * width + cell.x / block) as usize];
        StreetMap::from_fn(width, height, is_open).unwrap()
    }

    pub fn edit(&mut self, map: &mut StreetMap) {
        let cell = self.cell(map);
        assert_eq!(map.set_open(cell, !map.is_open(cell)), Ok(true));
    }
}

#[test]
fn an_edited_map_has_the_tables_of_a_fresh_one() {
    for mut rng in (0..300).map(TestRng::new) {
        let mut map = rng.map();
        for _ in 0..20 {
            rng.edit(&mut map);
            let fresh = StreetMap::from_fn(map.width(), map.height(), |cell| map.is_open(cell));
            assert_eq!(map, fresh.unwrap());
        }
    }
}

#[test]
fn open_cells_are_numbered_row_by_row_after_each_edit() {
    for mut rng in (0..200).map(TestRng::new) {
        let mut map = rng.map();
        for _ in 0..3 {
            let cells = (0..map.height()).flat_map(|y| (0..map.width()).map(move |x| (x, y)));
            let open: Vec<_> =
                cells.map(|(x, y)| Cell::new(x, y)).filter(|&cell| map.is_open(cell)).collect();
            assert_eq!(map.open_count() as usize, open.len());
            assert_eq!((0..).map_while(|n| map.nth_open(n)).collect::<Vec<_>>(), open);
            assert_eq!(map.nth_open(u32::MAX), None);
            rng.edit(&mut map);
        }
    }
}

#[test]
fn an_edit_leaves_earlier_copies_alone() {
    let before = StreetMap::from_fn(3, 1, |_| true).unwrap();
    let (west, east) = (Cell::new(0, 0), Cell::new(2, 0));
    assert!(before.connects(west, east));
    let mut after = before.clone();
    assert_eq!(after.set_open(Cell::new(1, 0), false), Ok(true));
    assert_eq!(after.set_open(Cell::new(1, 0), false), Ok(false));
    assert!(before.connects(west, east) && !after.connects(west, east));
    let error = after.set_open(Cell::new(3, 0), true).unwrap_err();
    assert_eq!(error.to_string(), "[3, 0] is outside the street map, which is 3 by 1");
}

#[test]
fn a_map_survives_saving() {
    for mut rng in (0..100).map(TestRng::new) {
        let map = rng.map();
        let bytes = rmp_serde::to_vec(&map).unwrap();
        assert_eq!(rmp_serde::from_slice::<StreetMap>(&bytes).unwrap(), map);
    }
    let map = StreetMap::from_fn(3, 3, |cell| cell.x == cell.y).unwrap();
    assert_eq!(serde_json::to_string(&map).unwrap(), r#"{"width":3,"height":3,"open":[17,1]}"#);
}

#[test]
fn a_damaged_save_is_refused() {
    for (json, cause) in [
        (r#"{"width":3,"height":3,"open":[17]}"#, "takes 2 bytes, but has 1"),
        (r#"{"width":3,"height":3,"open":[17,3]}"#, "past its last row"),
        (r#"{"width":0,"height":3,"open":[]}"#, "limit of 1 to 16777216 cells"),
        (r#"{"width":65536,"height":65536,"open":[]}"#, "limit of 1 to 16777216 cells"),
    ] {
        let error = serde_json::from_str::<StreetMap>(json).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

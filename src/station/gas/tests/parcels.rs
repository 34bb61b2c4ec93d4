//! The quick loops that serve things, against the methods of `Air` that they stand for.

use super::{TestRng, at};
use crate::station::gas::{Air, GasTable, Parcels, Volume};

#[test]
fn requests_get_their_shares_as_air_would_draw_them() {
    let (table, mut rng) = (GasTable::default(), TestRng::new(12, at(0, 0), at(0, 0)));
    for round in 0..2_000 {
        let held = [rng.air(), rng.air() + rng.air(), Air::EMPTY][rng.below(3)];
        let mut wanted = |_| {
            let times = [0.0, 1e-9, rng.share(), 1.0, 1e6][rng.below(5)];
            [held, rng.air()][rng.below(2)].scaled(times)
        };
        let wanted: Vec<Air> = (0..=round % 4).map(&mut wanted).collect();
        let (mut parcels, mut volume) = (Parcels::default(), Volume::of(&held));
        wanted.iter().for_each(|air| parcels.push(&table, air));
        volume.share_among(&table, (0..wanted.len()).map(|index| parcels.get(index)));

        let (asked, mut left) = (wanted.iter().fold(Air::EMPTY, |sum, air| sum + *air), held);
        for (index, mut air) in wanted.iter().copied().enumerate() {
            let is_short = |&gas: &_| wanted.len() > 1 && asked.moles(gas) > held.moles(gas);
            for gas in table.gases().filter(is_short) {
                air.set_moles(gas, air.moles(gas) / asked.moles(gas) * held.moles(gas));
            }
            assert_eq!(parcels.get(index).air(), left.draw(&table, &air), "round {round}");
        }
        assert_eq!(volume.air, left);
        assert!(volume.changed || left == held);
    }
}

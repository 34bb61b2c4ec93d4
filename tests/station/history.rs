//! A station that is lived in and rebuilt: its quick captures hold all of it, and seeks find it again.

use bevy_app::App;
use bevy_simloop::scenario::Scenario;
use bevy_simloop::station::{Atmosphere, Cables, Pos, Tile};
use bevy_simloop::{HistoryAppExt, HistoryPlugin, Verifier};

use crate::lived_in::make_busy;
use crate::rig::{Rig, add_station, row};

const TICKS: u64 = 26;

/// Each edit comes after a capture has shared its block of cables or pipes.
fn scenario() -> String {
    let map = include_str!("../../assets/demo.txt");
    format!(
        "cable = [{{ from = [0, 0], to = [70, 32], rating_w = 1e6 }}]
        pipe = [{{ from = [0, 0], to = [70, 32] }}]
        thing = [
            {{ kind = 'generator', at = [0, 0], watts = 1e6 }},
            {{ kind = 'tank', at = [0, 0], volume_l = 1e5, air = {{ pressure_kpa = 3000 }} }},
            {{ kind = 'load', count = 240, watts = 200 }},
            {{ kind = 'crew', count = 200 }},
            {{ kind = 'vent', count = 30, litres_per_s = 20, target_kpa = 102, watts = 50 }},
            {{ kind = 'scrubber', count = 30, litres_per_s = 200, gases = ['co2'], watts = 50 }},
            {{ kind = 'cooler', count = 30, cooling_w = 300, target_k = 293, watts = 100 }},
        ]
        event = [
            {{ tick = 2, do = 'cut-cable', at = [20, 9] }},
            {{ tick = 4, do = 'cut-pipe', at = [40, 20] }},
            {{ tick = 6, do = 'lay-cable', from = [20, 9], to = [20, 9] }},
            {{ tick = 8, do = 'lay-pipe', from = [40, 20], to = [40, 20] }},
            {{ tick = 10, do = 'set-tile', at = [33, 16], tile = ' ' }},
            {{ tick = 12, do = 'lay-cable', from = [50, 5], to = [50, 5], rating_w = 1 }},
        ]
        [station]
        layout = '''\n{map}'''"
    )
}

#[test]
fn quick_captures_of_a_lived_in_station_equal_full_ones() {
    let scenario = Scenario::parse("lived-in.toml", scenario()).unwrap();
    let verdict = Verifier::new(TICKS).every_step(true).run(|app| {
        make_busy(add_station(app));
        Ok(scenario.set_up(app.world_mut()).map(drop)?)
    });
    let verdict = verdict.unwrap();
    assert!(verdict.passed() && verdict.miscopied.is_empty(), "{verdict}");
}

#[test]
fn a_seek_in_a_lived_in_station_gives_the_hash_of_a_straight_run() {
    let mut straight = Rig::with(&scenario(), &make_busy);
    let hashes: Vec<_> = (0..TICKS).map(|_| straight.ticks(1).hash()).collect();
    for part in ["station.cables", "station.pipes", "station.gas", "station.place"] {
        assert!(hashes[25].differences(&hashes[0]).iter().any(|key| key == part), "{part}");
    }
    let cables = straight.get::<Cables>();
    assert_eq!(cables.rating_w(Pos::new(50, 5, 0)), None, "the weak cable should have burned");

    let with_history = |app: &mut App| {
        make_busy(app.add_plugins(HistoryPlugin::default().keyframe_every(3)));
    };
    let mut rig = Rig::with(&scenario(), &with_history);
    rig.ticks(TICKS);
    for (index, hash) in hashes.iter().enumerate().rev() {
        rig.seek(index as u64 + 1).unwrap();
        assert_eq!(rig.hash().differences(hash), [""; 0], "at frame {}", index + 1);
    }
}

/// A capture writes a chunk's tiles a kind at a time, so it must know of every kind.
#[test]
fn a_capture_holds_every_kind_of_tile() {
    let tiles: Vec<Tile> = (' '..='~').filter_map(Tile::from_glyph).collect();
    let glyphs: String = tiles.iter().map(|tile| tile.glyph()).collect();
    let rig = Rig::new(&row(&glyphs, "")).reloaded(&|_| {});
    for (x, tile) in (1..).zip(tiles) {
        assert_eq!(rig.get::<Atmosphere>().tile(Pos::new(x, 1, 0)), tile);
    }
}

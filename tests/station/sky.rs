//! The sun, shade and wind.

use bevy_simloop::Random;
use bevy_simloop::station::{Atmosphere, Place, Pos, Sky, Sunlit, Tile};
use serde_json::json;

use crate::rig::{Rig, assert_near, deck};

/// One network over a map of 5 × 5 cells, with a load that takes all there is.
fn yard(rows: [&str; 5], thing: &str, station: &str) -> String {
    let keys = format!(
        "cable = [{{ from = [0, 0], to = [4, 4] }}]
        thing = [{{ kind = 'load', at = [0, 0], watts = 1e6 }}, {{ name = 'it', {thing} }}]"
    );
    deck(&rows, &keys) + station
}

#[test]
fn the_sun_circles_from_plus_x_and_a_wall_shades_a_panel_once_a_day() {
    let rows = ["     ", "  D  ", "    #", "     ", "     "];
    let mut rig = Rig::new(&yard(rows, "kind = 'solar', at = [2, 2], watts = 70", "day_s = 20"));
    let day: Vec<f64> = (0..40).map(|_| rig.ticks(1).number("it.output_w")).collect();
    // The wall covers 18.4° to each side, and a tick turns the sun by 9°.
    assert_eq!(day, [&[0.0; 2][..], &[70.0; 35], &[0.0; 3]].concat());
    assert_near("the sun's y", rig.ticks(10).get::<Sky>().sun()[1], 1.0);
    rig.ticks(30).send(json!({ "do": "set-tile", "at": [4, 2], "tile": " " }));
    rig.ticks(1).shows("it.output_w", 70.0);
}

/// Whether the ray from the middle of `from` crosses the square of `wall`. A graze gives `None`.
fn crosses(from: Pos, sun: [f64; 2], wall: Pos) -> Option<bool> {
    let [dx, dy] = [wall.x - from.x, wall.y - from.y].map(f64::from);
    let (ahead, aside) = (dx * sun[0] + dy * sun[1], (dx * sun[1] - dy * sun[0]).abs());
    let gap = aside - (sun[0].abs() + sun[1].abs()) / 2.0;
    (gap.abs() > 1e-4).then_some(wall.z == from.z && ahead > 0.0 && gap < 0.0)
}

#[test]
fn shade_agrees_with_trying_every_wall() {
    let mut random = Random::new(3).stream("shade").clone();
    let mut anywhere = || {
        let [x, y, z] = [120, 120, 2].map(|span| random.below(span) as i32 - span as i32 / 2);
        Pos::new(x, y, z)
    };
    let mut rig = Rig::new("station = { layout = '.', day_s = 50.3 }");
    let watchers: Vec<_> =
        (0..100).map(|_| rig.world_mut().spawn((Place(anywhere()), Sunlit(true))).id()).collect();
    let (mut walls, mut seen) = (Vec::new(), [0; 2]);
    for _ in 0..200 {
        walls.push(anywhere());
        rig.get_mut::<Atmosphere>().set_tile(walls[walls.len() - 1], Tile::Wall);
        let sun = rig.ticks(1).get::<Sky>().sun();
        for watcher in watchers.iter().map(|&it| rig.world().entity(it)) {
            let at = watcher.get::<Place>().unwrap().pos();
            let hits: Option<Vec<bool>> = walls.iter().map(|&it| crosses(at, sun, it)).collect();
            if let Some(shaded) = hits.map(|hits| hits.contains(&true)) {
                assert_eq!(watcher.get(), Some(&Sunlit(!shaded)), "at {at}, toward {sun:?}");
                seen[usize::from(shaded)] += 1;
            }
        }
    }
    assert!(seen[0] > 2000 && seen[1] > 2000, "{seen:?}");
}

const HUT: [&str; 5] = ["     ", " ### ", " #.# ", " ### ", "     "];

fn turbine(at: &str, outside: &str, seed: u64) -> Vec<f64> {
    let scenario = yard(HUT, &format!("kind = 'turbine', at = {at}, watts = 1000"), outside);
    let mut rig = Rig::new(&format!("seed = {seed}\n{scenario}"));
    (0..20).map(|_| rig.ticks(30).number("it.output_w")).collect()
}

#[test]
fn a_turbine_follows_the_seeded_wind_and_the_density_outside() {
    let outside = |kpa| format!("outside = {{ pressure_kpa = {kpa} }}");
    let thin = turbine("[4, 4]", &outside(10), 1);
    assert_eq!(thin, turbine("[4, 4]", &outside(10), 1));
    assert_ne!(thin, turbine("[4, 4]", &outside(10), 2));
    assert!(thin.iter().all(|&watts| watts > 0.0) && thin[0] != thin[10]);
    for (thin, thick) in thin.iter().zip(turbine("[4, 4]", &outside(20), 1)) {
        assert_near("the power in air twice as dense", thick, 2.0 * thin);
    }
    assert_eq!(turbine("[4, 4]", &outside(100_000), 1), [1000.0; 20]);
}

#[test]
fn a_turbine_gives_nothing_in_vacuum_indoors_or_in_a_wall() {
    for (at, outside) in [("[4, 4]", ""), ("[2, 2]", "outside = {}"), ("[1, 1]", "outside = {}")] {
        assert_eq!(turbine(at, outside, 1), [0.0; 20], "at {at}");
    }
}

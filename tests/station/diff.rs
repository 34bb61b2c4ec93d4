//! A comparison of two stations names cells, and not the bytes that they are packed into.

use bevy_simloop::{Snapshot, StateDiff};
use serde_json::{Value, json};

use crate::rig::{Rig, row};

/// What `command` changes in a corridor that crosses into a second chunk.
fn changed_by(command: Value) -> String {
    let keys = "cable = [{ from = [1, 1], to = [20, 1], rating_w = 500 }]
        pipe = [{ from = [1, 1], to = [20, 1] }]
        thing = [{ kind = 'load', name = 'lamp', at = [2, 1], watts = 60 }]";
    let mut rig = Rig::new(&row(&".".repeat(20), keys));
    let before = Snapshot::capture(rig.world()).unwrap();
    let after = Snapshot::capture(rig.send(command).world()).unwrap();
    StateDiff::between(&before, &after, rig.world()).to_string()
}

#[test]
fn it_names_the_cell_or_thing_of_each_edit() {
    for (command, line) in [
        (
            json!({ "do": "set-tile", "at": [18, 0], "tile": "D" }),
            r##"cell [18, 0, 0] tile: "#" -> "D""##,
        ),
        (json!({ "do": "set-tile", "at": [18, 1], "tile": " " }), "cell [18, 1, 0] n2_mol: 262."),
        (json!({ "do": "cut-cable", "at": [17, 1] }), "cell [17, 1, 0] rating_w: 500.0 -> absent"),
        (json!({ "do": "cut-pipe", "at": [17, 1] }), "cell [17, 1, 0] pipe: true -> absent"),
        (json!({ "do": "set", "name": "lamp", "on": false }), r#"#1 "lamp" on: true -> false"#),
    ] {
        let text = changed_by(command);
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
}

#[test]
fn it_names_the_wind_of_a_cell() {
    let leak = "thing = [{ kind = 'leak', at = [1, 1], area_m2 = 0.01 }]";
    let mut rig = Rig::new(&(row("..", leak) + "flow = 'finite'"));
    let before = Snapshot::capture(rig.world()).unwrap();
    let after = Snapshot::capture(rig.ticks(1).world()).unwrap();
    let text = StateDiff::between(&before, &after, rig.world()).to_string();
    assert!(text.contains("cell [1, 1, 0] wind_x_m_per_s: 0.0 -> -0.12"), "{text}");
}

#[test]
fn it_matches_gases_by_name_whatever_their_tables_are() {
    let own = "gases = [{ name = 'o2', cv = 21.1, g_per_mol = 31.999 }]";
    let [first, second] = ["", own]
        .map(|gases| Rig::new(&format!("{}air = {{ mix = {{ o2 = 1 }} }}\n{gases}", row(".", ""))));
    let [a, b] = [&first, &second].map(|rig| Snapshot::capture(rig.world()).unwrap());
    let text = StateDiff::between(&a, &b, first.world()).to_string();
    assert!(text.contains("table") && !text.contains("2_mol"), "{text}");
}
